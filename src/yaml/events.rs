//! The stream of parser events, corrected where yaml-rust2 and Go's YAML libraries disagree.

use yaml_rust2::parser::{Event, Parser};
use yaml_rust2::scanner::{Marker, ScanError, TScalarStyle};

use super::{Error, limits, relax};

pub const BOM: char = '\u{feff}';

pub trait Sink {
    fn take(&mut self, event: Event, line: usize) -> Result<(), Error>;
}

/// Feeds all of `text` to a sink. A second sink is made if the text parses only after `relax`.
pub fn read<S: Sink>(text: &str, new_sink: impl Fn() -> S) -> Result<S, Error> {
    let text = text.strip_prefix(BOM).unwrap_or(text);
    // The scanner takes a NUL for the end of the file, and would drop the rest in silence.
    if let Some((before, _)) = text.split_once('\0') {
        return Err(Error::new(before.matches('\n').count() + 1, "the file holds a NUL byte; save it as UTF-8"));
    }
    match feed(text, new_sink()) {
        Err(error) if !error.is_limit() => match relax::whitespace(text) {
            Some(relaxed) => feed(&relaxed, new_sink()),
            None => Err(error),
        },
        result => result,
    }
}

fn feed<S: Sink>(text: &str, mut sink: S) -> Result<S, Error> {
    let mut parser = Parser::new_from_str(text);
    loop {
        let (mut event, mark) = parser.next_token().map_err(|error| syntax(text, &error))?;
        match &mut event {
            Event::StreamEnd => return Ok(sink),
            Event::Scalar(value, TScalarStyle::Literal | TScalarStyle::Folded, ..) if is_cut_off(text, value, mark) => {
                value.pop();
            }
            _ => {}
        }
        sink.take(event, mark.line())?;
    }
}

/// Whether a block scalar runs to the end of a file with no final newline. yaml-rust2 then adds one; Go does not.
fn is_cut_off(text: &str, value: &str, content: Marker) -> bool {
    let Some(body) = value.strip_suffix('\n') else { return false };
    if text.ends_with(['\n', '\r']) {
        return false;
    }
    let indent = " ".repeat(content.col());
    let lines_inside = text.lines().rev().take_while(|line| line.starts_with(&indent) || line.trim().is_empty());
    // The first test is cheap, and nearly always settles it.
    let last_word = body.split_whitespace().next_back();
    last_word == text.split_whitespace().next_back()
        && text.rsplit('\n').next().is_some_and(|line| line.starts_with(&indent))
        && text.lines().count() - lines_inside.count() < content.line()
}

fn syntax(text: &str, error: &ScanError) -> Error {
    let line = error.marker().line();
    // Text that was copied from a web page has these, and no editor shows them.
    let is_pasted = |line: &str| line.contains(":\u{a0}") || line.trim_start_matches([' ', '-']).starts_with('\u{a0}');
    match (error.info(), text.lines().take(line).position(is_pasted)) {
        ("recursion limit exceeded", _) => limits::too_deep(line),
        (info, Some(index)) => {
            Error::new(line, format!("not valid YAML: {info}; replace the no-break space in line {}", index + 1))
        }
        (info, None) => Error::new(line, format!("not valid YAML: {info}")),
    }
}
