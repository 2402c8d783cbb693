//! Checks the git remote and the forge's token, with reads only.

use anyhow::Result;

use super::{Check, Setup};
use crate::forge::{self, Forge};
use crate::git::{Mirror, Remote};
use crate::model::BRANCH_PREFIX;

pub fn check(setup: &Setup) -> Vec<Check> {
    let origin = match Remote::locate(setup.repo) {
        Ok(origin) => origin,
        Err(error) => return vec![Check::of("remote", Err(error))],
    };
    let forge = forge::connect(&origin, setup.forge, &forge::Variables::from_env());
    let usable = forge.as_ref().ok().and_then(Option::as_deref);
    let mut checks = vec![Check::of("remote", remote(origin, usable, setup.base))];
    match forge {
        Ok(Some(forge)) => {
            checks.extend(token(forge.as_ref()).unwrap_or_else(|error| vec![Check::of("token", Err(error))]));
            // The config of a URL is not read, so it may ask for automerge.
            let may_automerge =
                setup.checkout.is_none_or(|read| read.as_ref().is_ok_and(|(_, config)| config.has_automerge()));
            if may_automerge && forge.me().is_ok() {
                checks.extend(automerge(forge.as_ref()));
            }
        }
        Ok(None) => checks.push(Check::ok("token", "none is needed: with no forge, `run` only pushes branches")),
        Err(error) => checks.push(Check::of("token", Err(error))),
    }
    checks
}

fn remote(origin: Remote, forge: Option<&dyn Forge>, base: Option<&str>) -> Result<String> {
    let mirror = Mirror::new(origin)?;
    mirror.authenticate(forge::git_token(mirror.remote(), forge).unwrap_or_default());
    let base = mirror.base_branch(base)?;
    mirror.check_push()?;
    Ok(format!("{} can be read and pushed to; pull requests go into `{base}`", mirror.remote()))
}

fn token(forge: &dyn Forge) -> Result<Vec<Check>> {
    let (me, open) = (forge.me()?, forge.open_pull_requests(BRANCH_PREFIX)?.len());
    let found = Check::ok("token", format!("it acts as `{me}`; open pull requests of rightsizer's: {open}"));
    Ok([found]
        .into_iter()
        .chain(forge.warnings()?.into_iter().map(|warning| Check::warning("token", warning)))
        .collect())
}

fn automerge(forge: &dyn Forge) -> Vec<Check> {
    match forge.automerge_warnings() {
        Ok(warnings) if warnings.is_empty() => vec![Check::ok("automerge", "the forge shows nothing in its way")],
        Ok(warnings) => warnings.into_iter().map(|warning| Check::warning("automerge", warning)).collect(),
        Err(error) => vec![Check::warning("automerge", format!("{error:#}"))],
    }
}
