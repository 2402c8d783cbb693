//! The changes of bytes behind an edit: replacing a value, and adding or removing members, in the file's own style.

use std::ops::Range;

use serde_json::Value;
use yaml_rust2::scanner::TScalarStyle;

use super::emit::{self, Part, Syntax, Writer};
use super::events::BOM;
use super::node::{Kind, Member, Node, Notation, Role};
use super::relax::{is_break, line_length};
use super::spans::File;
use super::strings::Spelling;

/// How far to go to keep the look of the file.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Manner {
    /// Strings keep their style and their unchanged bytes.
    Minimal,
    /// Changed strings are written anew.
    Rewrite,
    /// Changed strings are double-quoted, which nothing around them can disturb, and the file ends in a newline.
    Quote,
}

pub struct Splices<'a> {
    text: &'a str,
    writer: Writer<'a>,
    manner: Manner,
    /// A block scalar that ends a file with no final newline. A line after it would add a newline to its value.
    cut_off: Option<&'a Node>,
    changes: Vec<(Range<usize>, String)>,
}

impl<'a> Splices<'a> {
    pub fn new(file: &'a File, manner: Manner) -> Self {
        let text = file.text;
        let indent_of = |of_list| file.documents.iter().find_map(|document| indent_in(text, &document.node, of_list));
        let indent = indent_of(false).filter(|&indent| indent > 0).unwrap_or(2);
        let list_indent = indent_of(true).unwrap_or(indent);
        let writer = Writer { text, indent, list_indent, literals: manner != Manner::Quote };
        let last = std::iter::successors(file.documents.last(), |member| member.node.members().last()).last();
        let cut_off = last.map(|last| &*last.node).filter(|node| node.is_block_scalar() && node.span.end == text.len());
        Self { text, writer, manner, cut_off, changes: Vec::new() }
    }

    /// `None` if two changes overlap.
    pub fn apply(mut self) -> Option<String> {
        if self.manner == Manner::Quote && !self.text.ends_with(is_break) {
            self.insert(self.text.len(), "\n".to_owned());
        }
        let line_end = match self.text.get(line_length(self.text)..)? {
            rest if rest.starts_with("\r\n") => "\r\n",
            rest if rest.starts_with('\r') => "\r",
            _ => "\n",
        };
        // The sort is stable, so of two insertions at one position the inner one, which came first, stays first.
        self.changes.sort_by_key(|(range, _)| (range.start, range.end));
        let (mut out, mut at) = (String::with_capacity(self.text.len()), 0);
        for (range, new) in &self.changes {
            out.push_str(self.text.get(at..range.start)?);
            out.push_str(&new.replace('\n', line_end));
            at = range.end;
        }
        out.push_str(self.text.get(at..)?);
        Some(out)
    }

    /// Writes `value` instead of the member's, under `anchor` (such as `&base`) if that is given.
    pub fn replace(&mut self, member: &Member, value: &Value, syntax: Syntax, anchor: Option<&str>) {
        let node = &*member.node;
        if self.change_string(node, value) {
            return;
        }
        self.forget_cut_off(member);
        if let Some(tag) = &node.tag {
            self.delete_word(tag.clone());
        }
        let mut lead = anchor.map(|anchor| format!(" {anchor}")).unwrap_or_default();
        if matches!(member.role, Role::Field { has_colon: false, .. }) {
            lead.insert(0, ':');
        }
        let column = column(self.text, member.start);
        let was_flow = node.notation() == Some(Notation::Flow) && !node.members().is_empty();
        let has_anchor = anchor.is_some() || node.anchor.is_some();
        let (beside, below) = match member.role {
            _ if syntax != Syntax::Block || was_flow => {
                let syntax = if was_flow { syntax_in(node, syntax) } else { syntax };
                let column = (syntax == Syntax::Json && starts_line(self.text, member.start)).then_some(column);
                (format!(" {}", self.writer.flow(value, Some(node), syntax, column)), String::new())
            }
            Role::Document => return self.replace_document(member, value),
            // After a dash, an anchor on the same line would belong to the first key.
            Role::Item if has_anchor && emit::is_block(value) => {
                (String::new(), self.writer.block(value, Some(node), column + 2))
            }
            Role::Item => self.writer.after(false, value, Some(node), column),
            _ => self.writer.after(true, value, Some(node), column),
        };
        self.replace_content(node, lead + &beside, below);
    }

    /// `beside` goes on the line of the key or dash, before any comment there, and `below` after that line.
    fn replace_content(&mut self, node: &Node, beside: String, below: String) {
        let Range { start, end } = node.span;
        let head_line_end = line_end(self.text, node.head);
        if start > head_line_end && (node.notation() == Some(Notation::Block) || !below.is_empty()) {
            self.insert(node.head, beside);
            return self.changes.push((head_line_end..line_end(self.text, end), below));
        }
        match beside.strip_prefix(' ').filter(|value| start < end && !value.contains('\n')) {
            Some(value) => self.changes.push((start..end, value.to_owned())),
            None => self.changes.push((node.head..end, beside)),
        }
        self.insert(line_end(self.text, end), below);
    }

    fn replace_document(&mut self, document: &Member, value: &Value) {
        let node = &*document.node;
        let content = self.document(value, Some(node));
        let at =
            if node.span.is_empty() { document.start.max(line_end(self.text, node.head)) } else { node.span.start };
        let before = if column(self.text, at) == 0 { "" } else { "\n" };
        if !node.span.is_empty() {
            self.changes.push((node.span.clone(), format!("{before}{content}")));
        } else if before.is_empty() {
            self.insert(at, format!("{content}\n"));
        } else {
            self.insert(at, format!("\n{content}"));
        }
    }

    pub fn add_document(&mut self, value: &Value, is_first: bool) {
        let content = format!("{}{}", if is_first { "" } else { "---\n" }, self.document(value, None));
        let ends_line = column(self.text, self.text.len()) == 0;
        self.insert(self.text.len(), if ends_line { format!("{content}\n") } else { format!("\n{content}") });
    }

    fn document(&self, value: &Value, like: Option<&Node>) -> String {
        if emit::is_block(value) {
            self.writer.block(value, like, 0).trim_start().to_owned()
        } else {
            self.writer.inline(value, like, Syntax::Block)
        }
    }

    /// Changes only the part of a string that differs, where its style allows. A plain word is left to `replace`,
    /// which knows when it needs quotes.
    fn change_string(&mut self, node: &Node, value: &Value) -> bool {
        let is_one_line = line_end(self.text, node.span.start) >= node.span.end;
        if self.manner != Manner::Minimal || (node.style() == Some(TScalarStyle::Plain) && is_one_line) {
            return false;
        }
        let change = value.as_str().and_then(|new| Spelling::of(self.text, node)?.change_to(new));
        change.map(|change| self.changes.push(change)).is_some()
    }

    /// Adds members at the end of a collection that keeps `last`.
    pub fn add(&mut self, collection: &Node, last: &Member, parts: &[Part], syntax: Syntax) {
        let column = column(self.text, last.start);
        if collection.notation() == Some(Notation::Block) {
            let lines = parts.iter().map(|part| self.writer.block_member(part, column)).collect();
            return self.insert(self.past_inner_comments(line_end(self.text, collection.span.end), column), lines);
        }
        let own_lines = starts_line(self.text, last.start);
        let indent = self.text.get(last.start - column..last.start).unwrap_or_default();
        let space = if own_lines { format!("\n{indent}") } else { " ".to_owned() };
        let pretty = (own_lines && syntax == Syntax::Json).then_some(column);
        let members: Vec<_> =
            parts.iter().map(|part| format!("{space}{}", self.writer.flow_member(part, syntax, pretty))).collect();
        if members.is_empty() {
            return;
        }
        let members = members.join(",");
        let end_of_line = line_end(self.text, last.end());
        let rest = self.text.get(last.end()..end_of_line).unwrap_or_default().trim_start();
        let is_still_last = collection.members().last().is_some_and(|old| std::ptr::eq(old, last));
        // A comment stays with the member that it was written for.
        match rest.strip_prefix(',').unwrap_or(rest).trim_start().starts_with('#') && own_lines && is_still_last {
            true if rest.starts_with(',') => self.insert(end_of_line, format!("{members},")),
            true => {
                self.insert(last.end(), ",".to_owned());
                self.insert(end_of_line, members);
            }
            // A colon needs a space before the comma.
            false if last.node.span.is_empty() => self.insert(last.end(), format!(" ,{members}")),
            false => self.insert(last.end(), format!(",{members}")),
        }
    }

    /// From the end of a member at `column`, past the comments that are nested in it or are commented-out items.
    fn past_inner_comments(&self, mut end: usize, column: usize) -> usize {
        loop {
            let rest = self.text.get(end..).unwrap_or_default();
            let start = end + rest.len() - rest.trim_start().len();
            let Some(comment) = rest.trim_start().strip_prefix('#') else { return end };
            let is_nested = self::column(self.text, start) > column;
            let is_item = comment.starts_with("  ") || comment.trim_start_matches(' ').starts_with("- ");
            let is_adjacent = self.text.get(end..start).is_some_and(|gap| gap.matches('\n').count() < 2);
            if self.manner != Manner::Minimal || !(is_nested || (is_item && is_adjacent)) {
                return end;
            }
            end = line_end(self.text, start);
        }
    }

    /// Removes the members in `run` from a collection that keeps at least one other.
    pub fn remove(&mut self, collection: &Node, run: Range<usize>) {
        let members = collection.members();
        let gone = members.get(run.clone()).unwrap_or_default();
        let (Some(first), Some(last)) = (gone.first(), gone.last()) else { return };
        let previous = run.start.checked_sub(1).and_then(|index| members.get(index));
        let next = members.get(run.end).map(|next| next.start);
        self.forget_cut_off(last);
        if collection.notation() != Some(Notation::Block) {
            let to_next = next.map(|next| first.start..next);
            return self.delete(to_next.unwrap_or(previous.map_or(first.start, Member::end)..last.end()));
        }
        let line_before = |member: &Member| {
            let before = self.text.get(..member.start)?.trim_end_matches(' ');
            before.strip_suffix("\r\n").or_else(|| before.strip_suffix(is_break)).map(str::len)
        };
        let lines: Option<Vec<_>> =
            gone.iter().map(|member| Some(line_before(member)?..self.end_of_lines(member))).collect();
        // With no line break before it, the first member follows a dash or starts the file; what is next moves up.
        let after = self.text.get(line_end(self.text, last.end())..).unwrap_or_default().trim_start();
        for range in lines.unwrap_or_else(|| std::iter::once(first.start..self.text.len() - after.len()).collect()) {
            self.delete(range);
        }
    }

    /// Blank lines that a member leaves behind could join a `|+` scalar above it, so a second try takes them too.
    fn end_of_lines(&self, member: &Member) -> usize {
        let end = line_end(self.text, member.end());
        let rest = self.text.get(end..).filter(|_| self.manner != Manner::Minimal).unwrap_or_default();
        let blank = rest.get(..rest.len() - rest.trim_start().len()).unwrap_or_default();
        end + blank
            .rfind('\n')
            .and_then(|last| blank.get(..last))
            .map_or(0, |kept| kept.strip_suffix('\r').unwrap_or(kept).len())
    }

    /// Removes an anchor or a tag, with the space before it.
    pub fn delete_word(&mut self, word: Range<usize>) {
        let has_space = self.text.get(..word.start).is_some_and(|before| before.ends_with(' '));
        self.delete(word.start - usize::from(has_space)..word.end);
    }

    fn delete(&mut self, range: Range<usize>) {
        self.changes.push((range, String::new()));
    }

    fn insert(&mut self, at: usize, new: String) {
        if new.is_empty() {
            return;
        }
        if let Some(scalar) = self.cut_off.take_if(|_| at == self.text.len()) {
            let header = self.text.get(scalar.span.start + 1..).unwrap_or_default();
            let indicators = header.split(|c: char| !c.is_ascii_digit() && c != '+' && c != '-').next().unwrap_or("");
            let range = scalar.span.start + 1..scalar.span.start + 1 + indicators.len();
            self.changes.push((range, format!("{}-", indicators.replace(['+', '-'], ""))));
        }
        self.changes.push((at..at, new));
    }

    fn forget_cut_off(&mut self, gone: &Member) {
        self.cut_off.take_if(|scalar| gone.end() == scalar.span.end);
    }
}

/// The syntax of the members of `collection`, which stands in `outer`.
pub fn syntax_in(collection: &Node, outer: Syntax) -> Syntax {
    match collection.notation() {
        Some(Notation::Block) | None => outer,
        _ if outer == Syntax::Json || looks_like_json(collection) => Syntax::Json,
        _ => Syntax::Flow,
    }
}

fn looks_like_json(node: &Node) -> bool {
    let is_json = |member: &Member| match &member.role {
        Role::Field { key, .. } => looks_like_json(key),
        _ => looks_like_json(&member.node),
    };
    node.style() == Some(TScalarStyle::DoubleQuoted)
        || (!node.members().is_empty() && node.members().iter().all(is_json))
}

/// How far the first nested list, or else mapping, that has lines of its own is indented from its key.
fn indent_in(text: &str, node: &Node, of_list: bool) -> Option<usize> {
    node.members().iter().find_map(|member| {
        let is_wanted = member.name().is_some() && matches!(member.node.kind, Kind::List(..)) == of_list;
        let first = member.node.members().first().filter(|first| is_wanted && starts_line(text, first.start));
        let here = first.and_then(|first| column(text, first.start).checked_sub(column(text, member.start)));
        here.or_else(|| indent_in(text, &member.node, of_list))
    })
}

fn column(text: &str, at: usize) -> usize {
    let line = text.get(..at).and_then(|before| before.rsplit(is_break).next()).unwrap_or_default();
    line.trim_start_matches(BOM).len()
}

fn starts_line(text: &str, at: usize) -> bool {
    let before = text.get(..at).unwrap_or_default().trim_end_matches([' ', '\t']);
    before.ends_with(is_break)
}

fn line_end(text: &str, at: usize) -> usize {
    at + line_length(text.get(at..).unwrap_or_default())
}
