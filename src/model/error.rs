//! The one error that callers branch on.

/// Bad usage, config or snapshot. Wherever it sits in an error's chain, the program exits 2.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct BadInput(pub String);
