//! Writes and proves one group, and words its pull request.

use std::collections::BTreeSet;

use anyhow::Result;
use git2::Oid;

use super::observe::Seen;
use super::pass::Pass;
use crate::config::Automerge;
use crate::forge::MAX_BODY_BYTES;
use crate::lifecycle::automerge::{self, Facts, Permission};
use crate::lifecycle::{Content, Marker, Setback, Stage};
use crate::model::{Code, Plan, RepoPath};
use crate::plan::Survey;
use crate::report::{PullRequestText, Report, Templates, prose};
use crate::tree::Edits;

/// Room for what the marker gains once the pull request exists.
const PROGRESS_BYTES: usize = 300;
/// Starts the line of a description that says why it is not automerged.
const BARRED: &str = "**Not automerged:** <!-- no automerge -->";
const MAX_REASON_CHARS: usize = 600;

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
    pub automerge: Permission,
    pub text: PullRequestText,
}

pub fn build(
    pass: &Pass<'_>,
    survey: &Survey<'_>,
    templates: &Templates,
    content: &Content,
    seen: Option<&Seen>,
) -> Result<Built> {
    let asked = &content.marker;
    let proposal = survey.propose(&content.decisions, &Vec::from_iter(asked.upkeep.iter().cloned()));
    let (plan, edits): (Plan, Edits) = (proposal.plan, proposal.edits.into_iter().flatten().collect());

    let apps: BTreeSet<&String> = asked.targets().into_iter().map(|target| &target.app).collect();
    let inputs = apps.iter().flat_map(|app| survey.inputs(&asked.environment, app));
    let reads: BTreeSet<RepoPath> = inputs.chain(edits.keys().cloned()).collect();
    let in_base = |commit| pass.mirror.contains(pass.base.head, commit);
    let is_pushed = match seen.and_then(|seen| seen.sealed.as_ref().zip(seen.head)) {
        Some((sealed, head)) if in_base(sealed.parent) && !in_base(head) => {
            pass.mirror.changed_files(sealed.parent, pass.base.head)?.is_disjoint(&reads)
                && pass.mirror.tree_with(Some(sealed.parent), &edits)? == sealed.tree
        }
        _ => false,
    };

    let marker = mark_unwritten(asked.clone(), &plan);
    let pull = seen.and_then(|seen| seen.pull.as_ref());
    let progress = pull.map(|pull| pass.progress_of(pull)).unwrap_or_default();
    let (subjects, clusters) = survey.subjects(&asked.environment, &apps);
    let automerge = automerge::decide(&Facts {
        mode: if pass.forge.is_some() { pass.config.automerge(&asked.environment) } else { Automerge::Off },
        plan: &plan,
        findings: &survey.findings,
        subjects: &subjects,
        clusters,
        needs_person: content.needs_person,
        is_draft: pull.map_or(pass.config.routing(&asked.environment).draft, |pull| pull.draft),
        is_disputed: progress.disputed && marker.has_cut(),
        is_cancelled: pull.is_some_and(|pull| progress.stage(pull.auto_merge) == Some(Stage::Cancelled)),
    });

    let room = MAX_BODY_BYTES.saturating_sub(marker.stamp(&with_verdict("", &automerge)).len() + PROGRESS_BYTES);
    let text = Report::new(&plan, pass.config.prices.as_ref()).pull_request(templates, &content.label, room)?;
    let text = PullRequestText { body: with_verdict(&text.body, &automerge), ..text };
    let tree = pass.mirror.tree_with(Some(pass.base.head), &edits)?;
    Ok(Built { asked: asked.clone(), marker, plan, tree, reads, is_pushed, automerge, text })
}

/// A description that says why automerge is barred, if it is. One that gives the same rule already stays as it is.
pub fn with_verdict(body: &str, verdict: &Permission) -> String {
    let old = body.lines().find(|line| line.starts_with(BARRED));
    let rest = match old.and_then(|line| body.split_once(line)) {
        Some((above, below)) => [above, below.trim_start_matches('\n')].concat(),
        None => body.to_owned(),
    };
    match verdict {
        Permission::Barred(bar) if old.is_some_and(|line| line.contains(&prose(bar.rule))) => body.to_owned(),
        Permission::Barred(bar) => {
            let reason: String = bar.to_string().chars().take(MAX_REASON_CHARS).collect();
            format!("{BARRED} {}.\n\n{rest}", prose(&reason))
        }
        Permission::Off | Permission::Allowed => rest,
    }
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
