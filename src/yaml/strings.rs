//! Relates a string's value to its source. Folding and indentation only touch whitespace, so the nth visible
//! character of the one is the nth of the other.

use std::ops::Range;

use serde_json::Value;
use yaml_rust2::scanner::TScalarStyle;

use super::emit;
use super::node::{Kind, Node};
use super::relax::{is_break, is_space, line_length};

/// How much of `source`, which has no escapes, spells `value`.
pub fn length_of(value: &str, source: &str) -> usize {
    visible(value).zip(visible(source)).last().map_or(0, |(_, found)| found.end)
}

/// Of the quoted string that `source` starts with, quotes included.
pub fn quoted_length(source: &str) -> usize {
    let mut bytes = source.bytes().enumerate().peekable();
    let Some((_, quote)) = bytes.next() else { return 0 };
    while let Some((at, byte)) = bytes.next() {
        if quote == b'"' && byte == b'\\' {
            bytes.next();
        } else if byte == quote && bytes.next_if(|&(_, next)| quote == b'\'' && next == quote).is_none() {
            return at + 1;
        }
    }
    source.len()
}

fn visible(text: &str) -> impl Iterator<Item = Range<usize>> {
    text.char_indices().filter(|&(_, c)| !is_space(c)).map(|(at, c)| at..at + c.len_utf8())
}

/// A string node, with the bytes in the value and in the file of each visible character.
pub struct Spelling<'a> {
    pub value: &'a str,
    text: &'a str,
    style: TScalarStyle,
    characters: Vec<(Range<usize>, Range<usize>)>,
}

impl<'a> Spelling<'a> {
    pub fn of(text: &'a str, node: &'a Node) -> Option<Self> {
        let Kind::Scalar(Value::String(value), style) = &node.kind else { return None };
        let source = text.get(node.span.clone())?;
        let mut at = match style {
            TScalarStyle::Plain => 0,
            TScalarStyle::SingleQuoted | TScalarStyle::DoubleQuoted => 1,
            TScalarStyle::Literal | TScalarStyle::Folded => line_length(source),
        };
        let written = std::iter::from_fn(|| {
            loop {
                let (length, is_visible) = next_character(source.get(at..)?, *style)?;
                at += length;
                if is_visible {
                    return Some(node.span.start + at - length..node.span.start + at);
                }
            }
        });
        Some(Self { value, text, style: *style, characters: visible(value).zip(written).collect() })
    }

    /// Where in the file the first visible character from `offset` of the value on is.
    pub fn position(&self, offset: usize) -> Option<usize> {
        let index = self.characters.partition_point(|(read, _)| read.start < offset);
        self.characters.get(index).or(self.characters.last()).map(|(_, written)| written.start)
    }

    /// The bytes to replace, and by what, so that the string reads as `new` and keeps its style.
    pub fn change_to(&self, new: &str) -> Option<(Range<usize>, String)> {
        let old = self.value;
        let prefix = old.bytes().zip(new.bytes()).take_while(|(a, b)| a == b).count();
        let suffix = old.bytes().rev().zip(new.bytes().rev()).take_while(|(a, b)| a == b).count();
        let (first, last) = (self.characters.first()?, self.characters.last()?);

        let before = self.characters.iter().take_while(|(read, _)| read.end <= prefix).last();
        let (from, start) = before.map_or((first.0.start, first.1.start), |(read, written)| (read.end, written.end));
        let kept = old.len() - suffix.min(old.len().min(new.len()).checked_sub(from)?);
        let after = self.characters.iter().find(|(read, _)| read.start >= kept);
        let (to, end) = after.map_or((last.0.end, last.1.end), |(read, written)| (read.start, written.start));

        let middle = new.strip_prefix(old.get(..from)?)?.strip_suffix(old.get(to..)?)?;
        Some((start..end, self.encode(middle)?))
    }

    fn encode(&self, part: &str) -> Option<String> {
        match self.style {
            TScalarStyle::DoubleQuoted => Some(emit::escape(part)),
            TScalarStyle::Literal | TScalarStyle::Folded if emit::is_printable(part) => {
                let (read, written) = self.characters.first()?;
                let column = |text: &str, at| Some(text.get(..at)?.rsplit(is_break).next()?.len());
                let indent =
                    " ".repeat(column(self.text, written.start)?.checked_sub(column(self.value, read.start)?)?);
                let mut pieces = part.split('\n').peekable();
                let mut encoded = pieces.next()?.to_owned();
                while let Some(piece) = pieces.next() {
                    let is_blank_line = piece.is_empty() && pieces.peek().is_some();
                    encoded.extend(["\n", if is_blank_line { "" } else { &indent }, piece]);
                }
                Some(encoded)
            }
            _ if part.contains('\n') || !emit::is_printable(part) => None,
            TScalarStyle::SingleQuoted => Some(part.replace('\'', "''")),
            _ => Some(part.to_owned()),
        }
    }
}

/// The length of the character or escape that `source` starts with, and whether it stands for a visible one.
fn next_character(source: &str, style: TScalarStyle) -> Option<(usize, bool)> {
    let mut chars = source.chars();
    match (chars.next()?, style) {
        ('\'', TScalarStyle::SingleQuoted) => Some((2, true)),
        ('\\', TScalarStyle::DoubleQuoted) => {
            let length = match chars.next()? {
                'x' => 4,
                'u' => 6,
                'U' => 10,
                escape => return Some((2, !is_space(escape) && !matches!(escape, 'n' | 'r' | 't'))),
            };
            let code = u32::from_str_radix(source.get(2..length)?, 16).ok()?;
            Some((length, !char::from_u32(code).is_some_and(is_space)))
        }
        (c, _) => Some((c.len_utf8(), !is_space(c))),
    }
}
