//! Checks the git remote, the forge's token and the signing key, with reads only.

use anyhow::Result;

use super::check::CheckResult;
use crate::forge::{self, Forge, ForgeOptions};
use crate::git::{Mirror, Remote};
use crate::model::BRANCH_PREFIX;

pub fn check(repo: &str, options: &ForgeOptions, base: Option<&str>, may_automerge: bool) -> Vec<CheckResult> {
    let remote = match Remote::locate(repo) {
        Ok(remote) => remote,
        Err(error) => return vec![CheckResult::failed("remote", error)],
    };
    let forge = forge::connect(&remote, options, &forge::EnvVariables::from_env());
    let usable = forge.as_ref().ok().and_then(Option::as_deref);
    let mut checks = vec![access(&remote, usable, base).unwrap_or_else(|error| CheckResult::failed("remote", error))];
    match &forge {
        Ok(Some(forge)) => {
            checks.extend(token(&**forge).unwrap_or_else(|error| vec![CheckResult::failed("token", error)]))
        }
        Ok(None) => checks.push(CheckResult::ok("token", "none is needed: with no forge, `run` only pushes branches")),
        Err(error) => checks.push(CheckResult::failed("token", error)),
    }
    checks.extend(signing());
    match usable.filter(|forge| may_automerge && forge.me().is_ok()).map(Forge::automerge_warnings) {
        Some(Ok(none)) if none.is_empty() => {
            checks.push(CheckResult::ok("automerge", "the forge shows nothing in its way"))
        }
        Some(Ok(warnings)) => {
            checks.extend(warnings.into_iter().map(|warning| CheckResult::warning("automerge", warning)))
        }
        Some(Err(error)) => checks.push(CheckResult::warning("automerge", error)),
        None => {}
    }
    checks
}

fn access(remote: &Remote, forge: Option<&dyn Forge>, base: Option<&str>) -> Result<CheckResult> {
    let mirror = Mirror::new(remote.clone())?;
    mirror.authenticate(forge::git_token(remote, forge).unwrap_or_default());
    let base = mirror.base_branch(base)?;
    mirror.check_push()?;
    Ok(CheckResult::ok("remote", format!("{remote} can be read and pushed to; pull requests go into `{base}`")))
}

fn token(forge: &dyn Forge) -> Result<Vec<CheckResult>> {
    let (me, open) = (forge.me()?, forge.open_pull_requests(BRANCH_PREFIX)?.len());
    let mut checks =
        vec![CheckResult::ok("token", format!("it acts as `{me}`; open pull requests of rightsizer's: {open}"))];
    checks.extend(forge.warnings()?.into_iter().map(|warning| CheckResult::warning("token", warning)));
    Ok(checks)
}

/// `None` if no key is given.
fn signing() -> Option<CheckResult> {
    Some(match forge::signing_key(&forge::EnvVariables::from_env()).transpose()? {
        Ok(key) => CheckResult::ok("signing", format!("commits are signed with the key {}", key.fingerprint())),
        Err(error) => CheckResult::failed("signing", error),
    })
}
