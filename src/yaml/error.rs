//! Why a text could not be read or edited.

/// Callers add the file's name. The message never quotes the file.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("line {line}: {message}")]
pub struct Error {
    /// From 1.
    pub line: usize,
    pub message: String,
    limit: bool,
}

impl Error {
    pub(super) fn new(line: usize, message: impl Into<String>) -> Self {
        Self { line, message: message.into(), limit: false }
    }

    pub(super) fn limit(line: usize, message: String) -> Self {
        Self { line, message, limit: true }
    }

    /// Whether the text is too large or too deep, as opposed to malformed. No other program may be given such a text.
    pub fn is_limit(&self) -> bool {
        self.limit
    }
}
