//! Respaces what Go's YAML libraries accept and the YAML specification does not: continuation lines of flow
//! collections and quoted strings that are not indented, a tab after a colon, and a comment with no space before it.
//! Only insignificant whitespace changes, and every line keeps its number.

use super::limits::MAX_BYTES;

/// `None` if there is nothing to respace.
pub fn whitespace(text: &str) -> Option<String> {
    let mut lexer = Lexer { out: String::with_capacity(text.len()), ..Lexer::default() };
    for line in text.split_inclusive('\n') {
        lexer.line(line);
        if lexer.out.len() > text.len() + MAX_BYTES {
            return None;
        }
    }
    (lexer.out != text).then_some(lexer.out)
}

#[derive(Default)]
struct Lexer {
    out: String,
    /// The least indentation of a line that belongs to the latest key or dash.
    inside: usize,
    /// Within a block scalar, or a plain one that may go on.
    in_text: bool,
    quote: Option<char>,
    flow_depth: usize,
    /// Within a plain scalar of a flow collection, where a quote is an ordinary character.
    in_word: bool,
}

impl Lexer {
    fn line(&mut self, line: &str) {
        let indent = line.len() - line.trim_start_matches(' ').len();
        let mut rest = line;
        if is_indicator(line, "---") || is_indicator(line, "...") {
            *self = Self { out: std::mem::take(&mut self.out), ..Self::default() };
            rest = self.copy(line, 3);
        } else if line.trim().is_empty() || (self.in_text && indent >= self.inside) {
            self.out.push_str(line);
            return;
        } else if self.is_open() {
            self.out.push_str(&" ".repeat((self.inside + 1).saturating_sub(indent)));
        }
        self.in_text = false;
        let mut node_column = None;
        while !rest.is_empty() {
            let column = line.len() - rest.len();
            rest = match self.quote {
                Some(quote) => self.quoted(rest, quote),
                None if self.flow_depth > 0 => self.flow(rest),
                None => self.block(rest, column, &mut node_column),
            };
        }
    }

    fn is_open(&self) -> bool {
        self.quote.is_some() || self.flow_depth > 0
    }

    /// `node_column` is where the node that may turn out to be a key began.
    fn block<'a>(&mut self, rest: &'a str, column: usize, node_column: &mut Option<usize>) -> &'a str {
        if rest.starts_with(is_space) {
            return self.copy(rest, 1);
        }
        if rest.starts_with('#') {
            return self.comment(rest);
        }
        if ["-", "?", ":"].iter().any(|indicator| is_indicator(rest, indicator)) {
            self.inside = node_column.take().unwrap_or(column) + 1;
            self.in_text = false;
            return self.indicator(rest);
        }
        node_column.get_or_insert(column);
        if rest.starts_with(['"', '\'', '[', '{']) {
            self.in_word = false;
            return self.flow(rest);
        }
        if rest.starts_with(['&', '!', '*']) {
            return self.copy(rest, rest.find(is_space).unwrap_or(rest.len()));
        }
        self.in_text = true;
        let ends = |&(at, _): &(usize, &str)| {
            rest.split_at_checked(at).is_some_and(|(before, after)| {
                is_indicator(after, ":") || (after.starts_with('#') && before.ends_with(is_space))
            })
        };
        self.copy(rest, rest.match_indices([':', '#']).find(ends).map_or(rest.len(), |(at, _)| at))
    }

    fn flow<'a>(&mut self, rest: &'a str) -> &'a str {
        let Some(next) = rest.chars().next() else { return rest };
        match next {
            '#' if !self.in_word || self.out.ends_with(is_space) => return self.comment(rest),
            ':' if !self.in_word || is_indicator(rest, ":") => {
                self.in_word = false;
                return self.indicator(rest);
            }
            '&' | '!' if !self.in_word => {
                let end = rest.find(|c| is_space(c) || matches!(c, ',' | ']' | '}'));
                return self.copy(rest, end.unwrap_or(rest.len()));
            }
            '"' | '\'' if !self.in_word => self.quote = Some(next),
            '[' | '{' => (self.flow_depth, self.in_word) = (self.flow_depth + 1, false),
            ']' | '}' => (self.flow_depth, self.in_word) = (self.flow_depth.saturating_sub(1), false),
            ',' => self.in_word = false,
            _ => self.in_word |= !is_space(next),
        }
        self.copy(rest, next.len_utf8())
    }

    /// A doubled single quote needs no care: it closes the string and opens it again.
    fn quoted<'a>(&mut self, rest: &'a str, quote: char) -> &'a str {
        let mut chars = rest.char_indices();
        while let Some((at, next)) = chars.next() {
            if next == quote {
                self.quote = None;
                return self.copy(rest, at + 1);
            }
            if next == '\\' && quote == '"' {
                chars.next();
            }
        }
        self.copy(rest, rest.len())
    }

    fn indicator<'a>(&mut self, rest: &'a str) -> &'a str {
        let rest = self.copy(rest, 1);
        if rest.starts_with('\t') {
            self.out.push(' ');
        }
        rest
    }

    fn comment<'a>(&mut self, rest: &'a str) -> &'a str {
        if !self.out.is_empty() && !self.out.ends_with(is_space) {
            self.out.push(' ');
        }
        self.copy(rest, rest.len())
    }

    fn copy<'a>(&mut self, text: &'a str, length: usize) -> &'a str {
        let (head, rest) = text.split_at_checked(length).unwrap_or((text, ""));
        self.out.push_str(head);
        rest
    }
}

pub fn is_space(c: char) -> bool {
    matches!(c, ' ' | '\t' | '\r' | '\n')
}

pub fn is_break(c: char) -> bool {
    matches!(c, '\r' | '\n')
}

pub fn line_length(text: &str) -> usize {
    text.find(is_break).unwrap_or(text.len())
}

/// Whether `text` starts with `indicator` as a word of its own.
pub fn is_indicator(text: &str, indicator: &str) -> bool {
    text.strip_prefix(indicator).is_some_and(|rest| rest.is_empty() || rest.starts_with(is_space))
}
