//! Writes and proves one group, and words its pull request.

use std::collections::BTreeSet;

use anyhow::Result;
use git2::Oid;

use super::Job;
use super::observe::Seen;
use crate::forge::MAX_BODY_BYTES;
use crate::lifecycle::{Content, Marker, Setback};
use crate::model::{Code, Plan, RepoPath};
use crate::plan::{Survey, Upkeep};
use crate::report::{PullRequestText, Report, Templates};
use crate::tree::Edits;

/// Room for what the marker gains once the pull request exists.
const PROGRESS_BYTES: usize = 300;

pub struct Built {
    /// What was asked for.
    pub asked: Marker,
    /// The same, with the values that could not be written marked so.
    pub marker: Marker,
    pub plan: Plan,
    /// The base's tree with the edits.
    pub tree: Oid,
    /// The files that it renders or edits.
    pub reads: BTreeSet<RepoPath>,
    /// The branch already holds these very edits, on a base that has not changed any of those files since.
    pub is_pushed: bool,
    pub needs_person: Option<&'static str>,
    pub text: PullRequestText,
}

pub fn build(
    job: &Job<'_>,
    survey: &Survey<'_>,
    templates: &Templates,
    content: &Content,
    seen: Option<&Seen>,
) -> Result<Built> {
    let asked = &content.marker;
    let upkeep = asked.upkeep.iter().cloned().map(|target| Upkeep {
        environment: target.environment,
        app: target.app,
        workload: target.workload,
    });
    let proposal = survey.propose(&content.decisions, &upkeep.collect::<Vec<_>>());
    let (plan, edits): (Plan, Edits) = (proposal.plan, proposal.edits.into_iter().flatten().collect());

    let apps: BTreeSet<&String> = asked.targets().into_iter().map(|target| &target.app).collect();
    let inputs = apps.into_iter().flat_map(|app| survey.inputs(&asked.environment, app));
    let reads: BTreeSet<RepoPath> = inputs.chain(edits.keys().cloned()).collect();
    let in_base = |commit| job.mirror.contains(job.base.head, commit);
    let is_pushed = match seen.and_then(|seen| seen.sealed.as_ref().zip(seen.head)) {
        Some((sealed, head)) if in_base(sealed.parent) && !in_base(head) => {
            job.mirror.changed_files(sealed.parent, job.base.head)?.is_disjoint(&reads)
                && job.mirror.tree_with(Some(sealed.parent), &edits)? == sealed.tree
        }
        _ => false,
    };

    let marker = mark_unwritten(asked.clone(), &plan);
    let room = MAX_BODY_BYTES.saturating_sub(marker.stamp("").len() + PROGRESS_BYTES);
    let text = Report::new(&plan, job.config.prices.as_ref()).pull_request(templates, &content.label, room)?;
    let tree = job.mirror.tree_with(Some(job.base.head), &edits)?;
    Ok(Built { asked: asked.clone(), marker, plan, tree, reads, is_pushed, needs_person: content.needs_person, text })
}

fn mark_unwritten(mut marker: Marker, plan: &Plan) -> Marker {
    let written: BTreeSet<_> =
        plan.changes.iter().map(|change| (&change.workload, &change.container, change.field.resource)).collect();
    for (key, value) in &mut marker.values {
        value.unwritten = !written.contains(&(&key.target.workload, &key.container, key.resource));
    }
    marker
}

impl Built {
    /// A new pull request may go ahead with the apps that rendered; an open one must not lose the others to a fault.
    pub fn setback(&self, is_open: bool, is_kept: bool) -> Option<Setback> {
        let failed = self.plan.findings.iter().any(|finding| finding.code == Code::RenderFailed);
        if failed && is_open {
            Some(Setback::RenderFailed)
        } else if self.plan.is_empty() {
            Some(Setback::Unwritable)
        } else {
            (is_kept && !self.is_pushed).then_some(Setback::Outdated)
        }
    }
}
