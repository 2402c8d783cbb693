//! The result of one check.

use std::fmt::Display;

use serde::Serialize;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Status {
    Ok,
    /// A run works, but does less than it could.
    Warning,
    Failed,
}

#[derive(Debug, Serialize)]
pub struct Check {
    /// What was checked. Scripts go by these names.
    #[serde(rename = "check")]
    pub name: &'static str,
    pub status: Status,
    /// What was found and, unless all is well, what to do.
    pub message: String,
}

impl Check {
    pub(super) fn ok(name: &'static str, message: impl Display) -> Self {
        Self { name, status: Status::Ok, message: format!("{message:#}") }
    }

    pub(super) fn warning(name: &'static str, message: impl Display) -> Self {
        Self { name, status: Status::Warning, message: format!("{message:#}") }
    }

    pub(super) fn failed(name: &'static str, message: impl Display) -> Self {
        Self { name, status: Status::Failed, message: format!("{message:#}") }
    }
}
