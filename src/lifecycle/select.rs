//! One action for each branch, and which groups get the places under `maxOpen` and `maxOpenTotal`.

use std::collections::{BTreeMap, BTreeSet};

use super::action::{BranchStep, Content, OpenLimit, Operation};
use super::branch::{Branch, HandsOff};
use super::group::{Group, groups};
use super::marker::Marker;
use super::refusal::Withheld;
use super::revision::revise;
use super::state::{RunState, Setback, Visibility};
use crate::config::Prices;
use crate::model::{Quantity, Resource, WorkloadKey};

/// Without prices, a core weighs as much as this many GiB, which is about what the large clouds charge.
const GIB_PER_CORE: f64 = 8.0;

/// `state.decisions` are those made without the `withheld` values. Closings come first, then the most pressing.
pub fn steps(state: &RunState<'_>, withheld: &Withheld) -> Vec<BranchStep> {
    let mut groups = groups(state);
    groups.values_mut().for_each(|group| group.upkeep.retain(|target| !withheld.refused_upkeep.contains_key(target)));
    let branches: BTreeMap<&String, &Branch> = state.branches.iter().map(|branch| (&branch.name, branch)).collect();
    let refusals: BTreeMap<String, u64> =
        withheld.refusals().map(|(target, number)| (state.branch_of(target), number)).collect();
    let no_group = Group::default();
    let mut steps = Vec::new();
    for name in groups.keys().chain(branches.keys().copied()).collect::<BTreeSet<_>>() {
        let (group, branch) = (groups.get(name).unwrap_or(&no_group), branches.get(name).copied());
        let marker = branch.and_then(|branch| branch.marker.as_ref());
        let open = branch.and_then(Branch::open_marker);
        let action = match (branch.and_then(|branch| branch.hands_off), open) {
            (Some(reason), _) => concerns_run(state, group, open, reason).then_some(Operation::HandsOff(reason)),
            (None, Some(open)) => for_open(state, withheld, name, group, open),
            (None, None) => for_new(state, name, group, marker, refusals.get(name).copied()),
        };
        let environment = marker.map_or(&group.environment, |marker| &marker.environment);
        let Some(action) = action else { continue };
        let (caveat, objection) = match (&action, open.map(|marker| (marker, state.visibility(marker)))) {
            (Operation::Keep(_) | Operation::Update(..), Some((_, Visibility::Partial(reason)))) => {
                (Some(reason), None)
            }
            (Operation::Leave(_) | Operation::HandsOff(HandsOff::Edited), Some((marker, _))) => {
                (None, revise(state, withheld, name, group, marker, false).objection)
            }
            _ => (None, None),
        };
        steps.push(BranchStep { branch: name.clone(), environment: environment.clone(), action, caveat, objection });
    }
    steps.sort_by_cached_key(|step| rank(&step.action, state.config.prices.as_ref()));
    cap(state, steps)
}

/// Another job's branch is worth a line only where it stands in the way of this one's changes.
fn concerns_run(state: &RunState<'_>, group: &Group<'_>, open: Option<&Marker>, reason: HandsOff) -> bool {
    let is_ours = open.is_some_and(|marker| !marker.clusters.is_disjoint(&state.clusters_read(&marker.environment)));
    (reason == HandsOff::Edited && is_ours) || !group.upkeep.is_empty() || !group.wanted().is_empty()
}

fn for_new(
    state: &RunState<'_>,
    branch: &str,
    group: &Group<'_>,
    leftover: Option<&Marker>,
    refusal: Option<u64>,
) -> Option<Operation> {
    let marker = Marker {
        environment: group.environment.clone(),
        base: state.base.to_owned(),
        clusters: state.clusters_read(&group.environment),
        values: group.wanted(),
        upkeep: group.upkeep.clone(),
        ..Marker::default()
    };
    if !marker.is_empty() && !state.setbacks.contains_key(branch) {
        return Some(Operation::Open(group.content(marker)));
    }
    // A refused branch stays, so that its pull request can be reopened.
    let is_spare = leftover.is_some_and(|marker| matches!(state.visibility(marker), Visibility::Whole));
    refusal.map(Operation::Refused).or(is_spare.then_some(Operation::Delete))
}

fn for_open(
    state: &RunState<'_>,
    withheld: &Withheld,
    branch: &str,
    group: &Group<'_>,
    old: &Marker,
) -> Option<Operation> {
    let partial = match state.visibility(old) {
        Visibility::Nothing => return None,
        Visibility::Partial(reason) => Some(reason),
        Visibility::Whole => None,
    };
    let mut clusters = state.clusters_read(&old.environment);
    if group.environment.is_empty() && clusters.is_disjoint(&old.clusters) && partial.is_some() {
        return None;
    }
    clusters.extend(old.clusters.iter().filter(|_| partial.is_some()).cloned());
    let revision = revise(state, withheld, branch, group, old, partial.is_some());
    let close = |reason: String| Some(partial.clone().map_or(Operation::Close(reason), Operation::Leave));
    let kept = Marker { base: state.base.to_owned(), upkeep: group.upkeep.clone(), ..old.clone() };
    let rebuilt = Marker { clusters, values: revision.values, ..kept.clone() };

    // A rebuild loses the values of a workload that this run has no decision on, until one has. Only danger is worth that.
    let is_pressing = revision.objection.is_some() || (rebuilt.is_urgent() && revision.moved.is_some());
    let unseen =
        revision.unseen.as_ref().or_else(|| old.upkeep.iter().find(|target| state.failed_apps.contains(&target.app)));
    if let Some(target) = unseen.filter(|_| !is_pressing || partial.is_some() || rebuilt.is_empty()) {
        return Some(Operation::Leave(format!("this run has no decision on {}", target.workload)));
    }
    if rebuilt.is_empty() {
        if let Some(objection) = revision.objection.filter(|_| state.relies_on_ledgers(old)) {
            return Some(Operation::Close(objection));
        }
        return close(revision.dropped.unwrap_or_else(|| "its overrides need no more upkeep".to_owned()));
    }
    match (state.setbacks.get(branch), revision.moved) {
        (Some(Setback::RenderFailed), _) => Some(Operation::Leave("its proof did not render".to_owned())),
        (Some(Setback::Unwritable), _) => close("its changes can no longer be written and proven".to_owned()),
        (_, Some(reason)) => Some(Operation::Update(group.content(rebuilt), reason)),
        (Some(Setback::Outdated), None) => {
            Some(Operation::Update(group.content(rebuilt), "the base has changed what it renders or edits"))
        }
        (None, None) => Some(Operation::Keep(group.content(kept))),
    }
}

/// Lower goes first: urgent changes, then other rises from the largest, then savings from the largest.
fn rank(action: &Operation, prices: Option<&Prices>) -> (u8, i64) {
    let Some(Content { marker, decisions, .. }) = action.to_prove() else { return (0, 0) };
    let (per_core, per_gib) =
        prices.map_or((GIB_PER_CORE, 1.0), |prices| (prices.per_core_month, prices.per_gib_month));
    let replicas: BTreeMap<WorkloadKey, u32> =
        decisions.iter().map(|one| (WorkloadKey::of(one), one.replicas.max(1))).collect();
    let (mut added, mut freed, mut rises) = (0.0, 0.0, false);
    for (key, value) in &marker.values {
        let price = if key.resource == Resource::Cpu { per_core } else { per_gib / Quantity::mebibytes(1024).as_f64() };
        let pods = f64::from(replicas.get(&key.target).copied().unwrap_or(1));
        let worth = value.shift().as_f64().abs() * price * pods;
        *(if value.is_cut() { &mut freed } else { &mut added }) += worth;
        rises |= !value.is_cut();
    }
    let (class, worth) = match (marker.is_urgent(), rises) {
        (true, _) => (1, added),
        (false, true) => (2, added),
        (false, false) => (3, freed),
    };
    (class, (-worth * 1e6) as i64)
}

/// Open pull requests keep their places, and new ones take the rest in order.
fn cap(state: &RunState<'_>, steps: Vec<BranchStep>) -> Vec<BranchStep> {
    let closing = steps.iter().filter(|step| matches!(step.action, Operation::Close(_)));
    let closing: BTreeSet<&String> = closing.map(|step| &step.branch).collect();
    let (mut taken, mut total) = (BTreeMap::<String, usize>::new(), 0);
    for branch in state.branches.iter().filter(|branch| !closing.contains(&branch.name)) {
        let Some(marker) = branch.open_marker() else { continue };
        total += 1;
        if !matches!(branch.hands_off, Some(HandsOff::OtherShard | HandsOff::OtherBase)) {
            *taken.entry(marker.environment.clone()).or_default() += 1;
        }
    }
    let settings = &state.config.pull_requests;
    let admit = |step: BranchStep| {
        let Operation::Open(content) = step.action else { return step };
        let taken = taken.entry(step.environment.clone()).or_default();
        let of_environment = (*taken >= settings.max_open).then_some(OpenLimit::MaxOpen(settings.max_open));
        let of_repository = settings.max_open_total.filter(|most| total >= *most).map(OpenLimit::MaxOpenTotal);
        let passes = content.marker.is_urgent();
        let action = match of_environment.or(of_repository).filter(|_| !passes) {
            Some(limit) => Operation::Wait(content, limit),
            None => {
                (*taken, total) = (*taken + 1, total + 1);
                Operation::Open(content)
            }
        };
        BranchStep { action, ..step }
    };
    steps.into_iter().map(admit).collect()
}
