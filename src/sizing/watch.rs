//! A cut in git that is followed by a sign of harm is undone, whoever made it.

use jiff::Timestamp;

use super::draft::ResourceDraft;
use super::facts::WorkloadFacts;
use super::limit::Rule;
use super::scope::Control;
use super::timeline::{Level, TIME_TO_DEPLOY, Timeline};
use crate::config::LimitPolicy;
use crate::model::units::{date, lower};
use crate::model::{Code, Note, Pod, Quantity, Resource, SizeChange};

const SETTING: &str = "policy.watch";

pub struct Regression<'r> {
    /// The earliest of the cuts that did harm.
    cut: &'r SizeChange,
    /// The most that it had before any of them.
    old: Level,
    /// As a clause.
    harm: String,
}

/// The draft must have its evidence.
fn find<'r>(facts: &'r WorkloadFacts<'r>, draft: &ResourceDraft) -> Option<Regression<'r>> {
    draft.basis.filter(|_| facts.has_recommender())?;
    let timeline = Timeline::of(facts, draft.name(), draft.resource);
    let today = timeline.level(draft.container.sizes);
    let last_rise = timeline.changes().find(|change| !timeline.is_cut(change)).map(|rise| rise.at);
    let harmed = |cut: &'r SizeChange| {
        let old = Some(timeline.level(cut.from)).filter(|old| today.is_below(*old))?;
        // A later rise has answered whatever came before it.
        let answered = last_rise.filter(|at| *at > cut.at);
        let is_cut_pod = |pod: &Pod| {
            let level = pod.containers.iter().find(|it| it.name == draft.name()).map(|it| timeline.level(it.sizes));
            level.is_some_and(|level| level.is_below(old) && !(answered.is_some() && level.is_below(today)))
        };
        let is_crashing = |pod: &Pod| pod.crashing.iter().any(|name| name == draft.name()) && is_cut_pod(pod);
        // A bound has no date. Until the cut may have run, it is a reason for an ordinary rise, and no harm done.
        let mut live = facts.views.iter().flat_map(|view| facts.live_containers(view));
        let may_have_run = facts.age_of(cut.at) >= TIME_TO_DEPLOY
            || live.any(|it| it.name == draft.name() && timeline.level(it.sizes).request < old.request);
        let harm = ran_out_of_memory(facts, draft, answered.unwrap_or(cut.at))
            .or_else(|| facts.live_pods().any(is_crashing).then(|| "it is in a crash loop".to_owned()))
            .or_else(|| outgrown(draft).filter(|_| may_have_run && today.request < old.request))?;
        Some(Regression { cut, old, harm })
    };
    let watched = timeline.cuts().filter(|cut| facts.age_of(cut.at) < facts.policy.watch);
    watched.filter_map(harmed).reduce(|later, earlier| Regression { old: later.old.highest(earlier.old), ..earlier })
}

fn ran_out_of_memory(facts: &WorkloadFacts, draft: &ResourceDraft, since: Timestamp) -> Option<String> {
    let counts = |at: &Timestamp| draft.resource == Resource::Memory && *at > since;
    let killed = facts.last_kill(draft.name()).filter(counts).map(|at| format!("it was OOM-killed on {}", date(at)));
    killed.or_else(|| Some(format!("a pod was evicted for memory on {}", date(facts.last_eviction().filter(counts)?))))
}

/// Evidence that may cause no rise undoes no cut, and nor does a need that a maximum forbids to meet.
fn outgrown(draft: &ResourceDraft) -> Option<String> {
    let bound = draft.reasoning.evidence.as_ref()?.lower_bound?;
    let is_unsound = matches!(draft.reasoning.held_by, Some(Code::AtFloor | Code::Young | Code::Stale));
    let basis = draft.basis.filter(|basis| basis.need.is_some() && !basis.inherited && !is_unsound)?;
    let is_above = lower(Some(bound), basis.ceiling) > draft.current;
    is_above.then(|| format!("the lower bound of its need is now {}", draft.show(bound)))
}

/// Brings the request back, whatever held it. Only a maximum stops it. The limit follows in [`restore_limit`].
pub fn restore_request<'r>(facts: &'r WorkloadFacts<'r>, draft: &mut ResourceDraft) -> Option<Regression<'r>> {
    let regression = find(facts, draft)?;
    (draft.reasoning.regressed, draft.reasoning.pinned) = (true, false);
    let ceiling = draft.basis.and_then(|basis| basis.ceiling);
    let old = regression.old.request.and_then(|old| lower(Some(old), ceiling)).max(draft.current);
    if old > draft.request {
        // They tell of a request that it no longer gets.
        draft.findings.clear();
        draft.reasoning.held_moves.clear();
        (draft.request, draft.reasoning.held_by, draft.reasoning.too_near) = (old, None, None);
        let reason = format!("Back to what it was before commit {:.12}.", regression.cut.commit);
        draft.trace(Code::Regressed.name(), reason, Some(SETTING.to_owned()));
    }
    Some(regression)
}

/// A limit that people have told it to keep stays as it is.
pub fn restore_limit(draft: &mut ResourceDraft, control: &Control, regression: &Regression) {
    let is_kept = draft.policy.limit == LimitPolicy::Keep || control.policies().any(|it| it.keeps_limit.is_some());
    if is_kept || draft.container.sizes.ceiling(draft.resource).is_none() || draft.limit.rule == Rule::Remove {
        return;
    }
    if regression.old.limit == Quantity::MAX {
        draft.limit.rule = Rule::Remove;
        return;
    }
    draft.limit.floor = draft.limit.floor.max(Some(regression.old.limit));
    if draft.new_limit() < draft.limit.floor.max(draft.request) {
        draft.limit.rule = Rule::Cover;
    }
}

/// Says what came of it, once the draft is final.
pub fn report(facts: &WorkloadFacts, draft: &mut ResourceDraft) {
    let Some(Regression { cut, old, harm }) = draft.reasoning.regressed.then(|| find(facts, draft)).flatten() else {
        return;
    };
    let (resource, timeline) = (draft.resource, Timeline::of(facts, draft.name(), draft.resource));
    let (before, after) = (timeline.level(cut.from), timeline.level(cut.to));
    let limit = |level: Level| draft.show(Some(level.limit).filter(|limit| *limit != Quantity::MAX));
    let request = format!("request from {} to {}", draft.show(before.request), draft.show(after.request));
    let parts = [
        (after.request < before.request).then_some(request),
        (after.limit < before.limit).then(|| format!("limit from {} to {}", limit(before), limit(after))),
    ];
    let mut sizes = draft.container.sizes;
    (sizes.requests[resource], sizes.limits[resource]) = (draft.request, draft.new_limit());
    let outcome = match (draft.changes(), timeline.level(sizes).is_below(old)) {
        (true, false) => "This change undoes the cut.",
        (true, true) => "A bound lets this change undo only part of the cut; check the rest by hand.",
        (false, _) => "Another rule keeps it from being undone, so raise it by hand.",
    };
    let message = format!(
        "Commit {:.12} cut the {resource} {} on {}, and {harm}. {outcome}",
        cut.commit,
        Vec::from_iter(parts.into_iter().flatten()).join(" and the "),
        date(cut.at)
    );
    draft.reasoning.urgent = draft.changes();
    draft.report(Note::new(Code::Regressed, message).setting(SETTING));
}
