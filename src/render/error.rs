//! Why an app was not rendered.

/// No message holds a rendered value or a file's content.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    #[error("{0}")]
    Failed(String),
    /// The renderer gave no verdict: it was stopped or killed, or had no scratch directory. The next try may work.
    #[error("{0}")]
    Aborted(String),
    /// The app needs a host that the config does not allow. The message names the host and the setting.
    #[error("{0}")]
    RemoteHost(String),
    /// The app may well be sound, but needs something that is never run, such as a plugin.
    #[error("{0}")]
    Unsupported(String),
    /// This machine lacks the program that renders the app. The message says which to install.
    #[error("{0}")]
    NoProgram(String),
}

impl Error {
    pub(super) fn aborted(error: anyhow::Error) -> Self {
        Self::Aborted(format!("{error:#}"))
    }
}

impl From<anyhow::Error> for Error {
    fn from(error: anyhow::Error) -> Self {
        Self::Failed(format!("{error:#}"))
    }
}
