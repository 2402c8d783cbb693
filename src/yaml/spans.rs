//! Finds the bytes of every node. The parser gives no end marks, none for anchors or dashes, and offsets that mix
//! bytes with characters. So a cursor follows its events through the text, and each event says what comes next.

use std::collections::HashMap;
use std::ops::Range;
use std::rc::Rc;

use serde_json::Value;
use yaml_rust2::parser::{Event, Tag};
use yaml_rust2::scanner::TScalarStyle;

use super::events::{self, BOM, Sink};
use super::limits::{self, MAX_NODES};
use super::node::{Anchor, Kind, Member, Node, Notation, Role};
use super::relax::{is_break, is_indicator, is_space, line_length};
use super::scalar::{self, Dialect};
use super::values::Builder;
use super::{Error, strings};

pub struct File<'a> {
    pub text: &'a str,
    pub documents: Vec<Member>,
    /// How many aliases name each anchor.
    pub uses: HashMap<usize, usize>,
}

/// The file's nodes and its values. Reading the values enforces the limits, which makes it safe to follow aliases.
pub fn parse(text: &str) -> Result<(File<'_>, Vec<Value>), Error> {
    limits::check_size(text)?;
    let reader = events::read(text, || Reader {
        values: Builder::new(Dialect::Kustomize, MAX_NODES),
        cursor: Cursor { text, at: if text.starts_with(BOM) { BOM.len_utf8() } else { 0 } },
        file: File { text, documents: Vec::new(), uses: HashMap::new() },
        open: Vec::new(),
        anchors: HashMap::new(),
    })?;
    Ok((reader.file, reader.values.documents))
}

/// What precedes a node's content.
struct Lead {
    start: usize,
    has_colon: bool,
    anchor: Option<Anchor>,
    tag: Option<Range<usize>>,
    head: usize,
}

struct Open {
    lead: Lead,
    start: usize,
    is_list: bool,
    notation: Notation,
    members: Vec<Member>,
    /// The start of an entry, its key, and whether that is a merge key.
    key: Option<(usize, Rc<Node>, bool)>,
}

struct Reader<'a> {
    values: Builder,
    cursor: Cursor<'a>,
    file: File<'a>,
    open: Vec<Open>,
    anchors: HashMap<usize, Rc<Node>>,
}

impl Sink for Reader<'_> {
    fn take(&mut self, event: Event, line: usize) -> Result<(), Error> {
        self.values.take(event.clone(), line)?;
        match event {
            Event::DocumentStart => self.cursor.document_start(),
            Event::Scalar(text, style, anchor, tag) => {
                let lead = self.lead(anchor, tag.as_ref());
                let span = self.cursor.scalar(&text, style);
                let is_merge = scalar::is_merge_key(&text, style, tag.as_ref());
                let value = scalar::resolve(text, style, tag.as_ref(), Dialect::Kustomize);
                self.finish(lead, span, Kind::Scalar(value, style), is_merge);
            }
            Event::Alias(anchor) => {
                let lead = self.lead(0, None);
                let span = self.cursor.word();
                let target = self.anchors.get(&anchor).ok_or_else(|| Error::new(line, "an anchor contains itself"))?;
                *self.file.uses.entry(anchor).or_default() += 1;
                self.finish(lead, span, Kind::Alias(target.clone()), false);
            }
            Event::SequenceStart(anchor, tag) => self.start(true, anchor, tag.as_ref()),
            Event::MappingStart(anchor, tag) => self.start(false, anchor, tag.as_ref()),
            Event::SequenceEnd | Event::MappingEnd => self.end(),
            _ => {}
        }
        Ok(())
    }
}

impl Reader<'_> {
    fn lead(&mut self, anchor_id: usize, tag: Option<&Tag>) -> Lead {
        let cursor = &mut self.cursor;
        let parent = self.open.last();
        let wants_value = parent.is_some_and(|parent| parent.key.is_some());
        if parent.is_some_and(|parent| parent.notation == Notation::Flow) && !wants_value {
            cursor.eat(",");
        }
        let start = cursor.next();
        let has_colon = wants_value && cursor.eat(":");
        match parent {
            Some(Open { is_list: true, notation: Notation::Block, .. }) => drop(cursor.eat("-")),
            Some(Open { is_list: false, key: None, .. }) => drop(cursor.eat_word("?")),
            _ => {}
        }
        let mut lead = Lead { start, has_colon, anchor: None, tag: None, head: 0 };
        for _ in 0..usize::from(anchor_id != 0) + usize::from(tag.is_some()) {
            if cursor.ahead().starts_with('&') {
                lead.anchor = Some(Anchor { id: anchor_id, span: cursor.word() });
            } else {
                lead.tag = Some(cursor.word());
            }
        }
        Lead { head: cursor.at, ..lead }
    }

    fn start(&mut self, is_list: bool, anchor: usize, tag: Option<&Tag>) {
        let lead = self.lead(anchor, tag);
        let start = self.cursor.next();
        let notation = if self.cursor.eat(if is_list { "[" } else { "{" }) {
            Notation::Flow
        } else if self.open.last().is_some_and(|parent| parent.notation != Notation::Block) {
            Notation::Pair
        } else {
            Notation::Block
        };
        self.open.push(Open { lead, start, is_list, notation, members: Vec::new(), key: None });
    }

    fn end(&mut self) {
        let Some(Open { lead, start, is_list, notation, members, .. }) = self.open.pop() else { return };
        if notation == Notation::Flow {
            self.cursor.eat(",");
            self.cursor.eat(if is_list { "]" } else { "}" });
        }
        let kind = if is_list { Kind::List(members, notation) } else { Kind::Mapping(members, notation) };
        self.finish(lead, start..self.cursor.at, kind, false);
    }

    fn finish(&mut self, lead: Lead, span: Range<usize>, kind: Kind, is_merge: bool) {
        let Lead { start, has_colon, anchor, tag, head } = lead;
        let node = Rc::new(Node { anchor, tag, head, span, kind });
        if let Some(anchor) = &node.anchor {
            self.anchors.insert(anchor.id, node.clone());
        }
        let Some(parent) = self.open.last_mut() else {
            return self.file.documents.push(Member { start, role: Role::Document, node });
        };
        match parent.key.take() {
            None if parent.is_list => parent.members.push(Member { start, role: Role::Item, node }),
            None => parent.key = Some((start, node, is_merge)),
            Some((start, _, true)) => parent.members.push(Member { start, role: Role::Merge, node }),
            Some((start, key, false)) => {
                let name = scalar::key_name(key.value()).unwrap_or_default();
                parent.members.push(Member { start, role: Role::Field { name, key, has_colon }, node });
            }
        }
    }
}

/// Always at the end of the last token read.
struct Cursor<'a> {
    text: &'a str,
    at: usize,
}

impl<'a> Cursor<'a> {
    fn rest(&self) -> &'a str {
        self.text.get(self.at..).unwrap_or_default()
    }

    /// The text from the next token on.
    fn ahead(&self) -> &'a str {
        let mut rest = self.rest().trim_start_matches(is_space);
        while rest.starts_with('#') {
            rest = rest.trim_start_matches(|c| !is_break(c)).trim_start_matches(is_space);
        }
        rest
    }

    fn next(&self) -> usize {
        self.text.len() - self.ahead().len()
    }

    fn eat(&mut self, token: &str) -> bool {
        let rest = self.ahead().strip_prefix(token);
        rest.inspect(|rest| self.at = self.text.len() - rest.len()).is_some()
    }

    fn eat_word(&mut self, word: &str) -> bool {
        is_indicator(self.ahead(), word) && self.eat(word)
    }

    /// Moves to the next token and over its first `length` bytes.
    fn token(&mut self, length: usize) -> Range<usize> {
        let start = self.next();
        self.at = start + length;
        start..self.at
    }

    /// An anchor, an alias or a tag.
    fn word(&mut self) -> Range<usize> {
        let ahead = self.ahead();
        let end = if ahead.starts_with("!<") {
            ahead.find('>').map(|end| end + 1)
        } else {
            ahead.find(|c| is_space(c) || matches!(c, ',' | '[' | ']' | '{' | '}'))
        };
        self.token(end.unwrap_or(ahead.len()))
    }

    fn document_start(&mut self) {
        while self.eat_word("...") {}
        while self.ahead().starts_with('%') {
            self.token(line_length(self.ahead()));
        }
        self.eat_word("---");
    }

    fn scalar(&mut self, value: &str, style: TScalarStyle) -> Range<usize> {
        let ahead = self.ahead();
        match style {
            TScalarStyle::Plain if value.is_empty() => self.at..self.at,
            TScalarStyle::Plain => self.token(strings::length_of(value, ahead)),
            TScalarStyle::SingleQuoted | TScalarStyle::DoubleQuoted => self.token(strings::quoted_length(ahead)),
            TScalarStyle::Literal | TScalarStyle::Folded => self.token(block_length(value, ahead)),
        }
    }
}

/// From the header to the end of the last line that is part of the value, without that line's break.
fn block_length(value: &str, source: &str) -> usize {
    let rest_from = |at: usize| source.get(at..).unwrap_or_default();
    let header = line_length(source);
    let mut end = header + strings::length_of(value, rest_from(header));
    end += line_length(rest_from(end));
    let content = value.trim_end_matches(is_space);
    let breaks = value.get(content.len()..).unwrap_or_default().matches('\n').count();
    let last_break = usize::from(!content.is_empty() && value.ends_with('\n'));
    for _ in last_break..breaks {
        let rest = rest_from(end);
        let next = rest.strip_prefix("\r\n").or_else(|| rest.strip_prefix(is_break)).unwrap_or_default();
        if next.is_empty() || !next.get(..line_length(next)).is_some_and(|line| line.trim().is_empty()) {
            break;
        }
        end += rest.len() - next.len() + line_length(next);
    }
    end
}
