//! `doctor`: checks what a run needs, and changes nothing. One failure does not hide the next.

mod check;
mod clusters;
mod fleet;
mod remote;
mod repository;

use std::path::Path;

use jiff::Timestamp;

use crate::cluster::Access;
use crate::config::Config;
use crate::forge;
use crate::plan::Scope;
use crate::tree::Tree;
pub use check::{CheckResult, CheckStatus};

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

pub fn examine(setup: &Setup, now: Timestamp) -> Vec<CheckResult> {
    let (mut checks, clusters) = clusters::check(&setup.access, now);
    let mut needs_helm = false;
    match setup.checkout {
        Some(Ok((tree, config))) => {
            needs_helm = repository::check(Path::new(setup.repo), tree, config, &clusters, &setup.scope, &mut checks);
            if !clusters.is_empty() {
                checks.extend(fleet::check(Path::new(setup.repo), tree, config, &clusters, &setup.scope, now));
            }
        }
        Some(Err(error)) => checks.push(CheckResult::failed("config", error)),
        None => checks.push(CheckResult::warning("config", "the config and the apps are checked only in a checkout")),
    }
    checks.extend([repository::kustomize(), repository::helm(needs_helm)]);
    // The config of a URL is not read, so it may ask for automerge.
    let may_automerge = setup.checkout.is_none_or(|read| read.as_ref().is_ok_and(|(_, config)| config.has_automerge()));
    checks.extend(remote::check(setup.repo, setup.forge, setup.base, may_automerge));
    checks
}
