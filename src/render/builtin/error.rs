//! Why the reader gives no objects.

use std::fmt::Display;

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    /// The reader cannot be sure of kustomize's result.
    #[error("{0}")]
    Declined(String),
    /// Kustomize would refuse it too.
    #[error("{0}")]
    Invalid(String),
    /// It must not be handed to kustomize either.
    #[error("{0}")]
    PastLimit(String),
}

pub type Result<T> = std::result::Result<T, Error>;

impl Error {
    pub fn within(self, place: impl Display) -> Self {
        match self {
            Self::Declined(reason) => Self::Declined(format!("{place}: {reason}")),
            Self::Invalid(reason) => Self::Invalid(format!("{place}: {reason}")),
            Self::PastLimit(reason) => Self::PastLimit(format!("{place}: {reason}")),
        }
    }
}

pub fn decline<T>(reason: impl Into<String>) -> Result<T> {
    Err(Error::Declined(reason.into()))
}

pub fn invalid<T>(reason: impl Into<String>) -> Result<T> {
    Err(Error::Invalid(reason.into()))
}
