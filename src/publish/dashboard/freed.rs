//! What the bot's merged changes have done to the requests, by git's history.

use std::collections::BTreeSet;

use anyhow::Result;
use jiff::SignedDuration;

use crate::history::OwnChanges;
use crate::model::units::{days, later};
use crate::model::{RepoPath, Resource, Role};
use crate::plan::Survey;
use crate::publish::pass::Pass;
use crate::report::Shift;

/// Every run reads the history and renders the apps that it has changed, so the span is bounded.
pub const FREED_WITHIN: SignedDuration = days(365);

/// Cuts and rises alike, at today's replicas.
pub fn shifts(pass: &Pass<'_>, survey: &Survey<'_>, merges: &BTreeSet<String>) -> Result<Vec<Shift>> {
    let (author, root) = (pass.author(), RepoPath::root());
    let base = (pass.mirror.git_dir(), pass.base.head, &root);
    let commits = OwnChanges::read(base, Some(&author.email), merges, later(pass.now, -FREED_WITHIN), pass.now)?;
    let mut shifts = Vec::new();
    for (decision, name, sizes) in survey.own_changes(&commits) {
        let Some(container) = decision.container(&name).filter(|it| it.role != Role::Init) else { continue };
        for resource in Resource::ALL {
            let [before, after] = sizes.map(|sizes| container.reserved(sizes, resource).unwrap_or_default());
            shifts.push(Shift::new(&decision.workload, decision.replicas, resource, after - before));
        }
    }
    Ok(shifts)
}
