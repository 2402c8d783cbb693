//! The one way to stdout, and how a command ends.

use std::io::{ErrorKind, Write};
use std::sync::OnceLock;

use anyhow::{Result, bail};
use serde_json::Value;

use crate::inert;
use crate::model::{Finding, Severity};

/// How a command ended, short of an error.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Outcome {
    /// Exit 0.
    Done,
    /// Exit 1: a part failed, and the rest was done.
    Failed,
    /// Exit 3: a check found what it looks for.
    Found,
}

impl Outcome {
    /// Failed if any of them is an error.
    pub fn of(findings: &[Finding]) -> Self {
        if findings.iter().any(|it| it.severity == Severity::Error) { Self::Failed } else { Self::Done }
    }
}

/// Prints text, and ends its last line. Of escape sequences, only colours pass, and only where they are wanted.
pub fn print(text: &str) {
    let mut pieces = text.split('\u{1b}');
    let mut shown = inert::text(pieces.next().unwrap_or_default());
    for piece in pieces {
        let code = piece.strip_prefix('[').and_then(|rest| rest.split_once('m')).map(|(code, _)| code);
        let is_ours = matches!(code, Some("0" | "1" | "2" | "31" | "32" | "33" | "34" | "35" | "36"));
        shown.push(if is_ours && console::colors_enabled() { '\u{1b}' } else { char::REPLACEMENT_CHARACTER });
        shown += &inert::text(piece);
    }
    if !shown.is_empty() && !shown.ends_with('\n') {
        shown.push('\n');
    }
    print_verbatim(&shown);
}

pub fn print_json(value: &Value) {
    print_verbatim(&inert::json(&format!("{value:#}\n")));
}

static LOST_OUTPUT: OnceLock<std::io::Error> = OnceLock::new();

/// For text that is already escaped for its reader.
pub fn print_verbatim(text: &str) {
    let mut stdout = std::io::stdout().lock();
    match stdout.write_all(text.as_bytes()).and_then(|()| stdout.flush()) {
        // The reader has seen enough, as `head` does.
        Err(error) if error.kind() == ErrorKind::BrokenPipe => {}
        Err(error) => drop(LOST_OUTPUT.set(error)),
        Ok(()) => {}
    }
}

/// A command goes on when its output cannot be written, as on a full disk, but it does not then succeed.
pub(super) fn unless_output_was_lost(outcome: Outcome) -> Result<Outcome> {
    match LOST_OUTPUT.get() {
        Some(error) => bail!("cannot write to stdout: {error}"),
        None => Ok(outcome),
    }
}
