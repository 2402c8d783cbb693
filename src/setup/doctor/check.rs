//! The result of one check.

use std::fmt::Display;

use serde::Serialize;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum CheckStatus {
    Ok,
    /// A run works, but does less than it could.
    Warning,
    Failed,
}

#[derive(Debug, Serialize)]
pub struct CheckResult {
    /// What was checked. Scripts go by these names.
    #[serde(rename = "check")]
    pub name: &'static str,
    pub status: CheckStatus,
    /// What was found and, unless all is well, what to do.
    pub message: String,
}

impl CheckResult {
    pub(super) fn ok(name: &'static str, message: impl Display) -> Self {
        Self { name, status: CheckStatus::Ok, message: format!("{message:#}") }
    }

    pub(super) fn warning(name: &'static str, message: impl Display) -> Self {
        Self { name, status: CheckStatus::Warning, message: format!("{message:#}") }
    }

    pub(super) fn failed(name: &'static str, message: impl Display) -> Self {
        Self { name, status: CheckStatus::Failed, message: format!("{message:#}") }
    }
}
