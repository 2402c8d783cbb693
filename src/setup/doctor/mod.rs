//! `doctor`: checks what a run needs, and changes nothing. One failure does not hide the next.

mod clusters;
mod remote;
mod repository;

use std::path::Path;

use jiff::Timestamp;
use serde::Serialize;

use crate::cluster::Access;
use crate::config::Config;
use crate::forge;
use crate::plan::Scope;
use crate::tree::Tree;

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
    fn ok(name: &'static str, message: impl Into<String>) -> Self {
        Self { name, status: Status::Ok, message: message.into() }
    }

    fn warning(name: &'static str, message: impl Into<String>) -> Self {
        Self { name, status: Status::Warning, message: message.into() }
    }

    fn failed(name: &'static str, message: impl Into<String>) -> Self {
        Self { name, status: Status::Failed, message: message.into() }
    }

    fn of(name: &'static str, result: anyhow::Result<String>) -> Self {
        result.map_or_else(|error| Self::failed(name, format!("{error:#}")), |message| Self::ok(name, message))
    }
}

pub struct Setup<'a> {
    /// A directory or a URL.
    pub repo: &'a str,
    /// The working tree and its config. `None` for a URL.
    pub checkout: Option<&'a anyhow::Result<(Tree, Config)>>,
    pub access: Access,
    pub scope: Scope,
    pub forge: &'a forge::ForgeOptions,
    pub base: Option<&'a str>,
}

pub fn examine(setup: &Setup, now: Timestamp) -> Vec<Check> {
    let (mut checks, clusters) = clusters::check(&setup.access, now);
    let mut needs_helm = false;
    match setup.checkout {
        Some(Ok((tree, config))) => {
            let found = repository::check(Path::new(setup.repo), tree, config, &clusters, &setup.scope);
            checks.extend(found.checks);
            needs_helm = found.needs_helm;
        }
        Some(Err(error)) => checks.push(Check::failed("config", format!("{error:#}"))),
        None => checks.push(Check::warning("config", "the config and the apps are checked only in a checkout")),
    }
    checks.extend([repository::kustomize(), repository::helm(needs_helm)]);
    checks.extend(remote::check(setup));
    checks
}
