//! Which values stay out: those that a person refused, and the cuts that would ride with an urgent change.

use std::collections::BTreeMap;

use super::branch::Ended;
use super::group::{Group, groups};
use super::marker::Marker;
use super::state::RunState;
use super::value::{Resize, ResizeKey};
use crate::config::{Policy, ResourcePolicy};
use crate::model::{Code, ContainerDecision, Decision, Finding, Resource, WorkloadKey};

#[derive(Clone, Debug, Default)]
pub struct Withheld {
    /// What sizing wanted, with the pull request that a person closed. With none, it is a cut that waits until the
    /// urgent change beside it has merged.
    pub values: BTreeMap<ResizeKey, (Resize, Option<u64>)>,
    /// Each with the number of the pull request that was closed.
    pub refused_upkeep: BTreeMap<WorkloadKey, u64>,
}

impl Withheld {
    pub fn holds(&self, key: &ResizeKey) -> bool {
        self.values.contains_key(key)
    }

    /// Each workload of which something was refused, with the pull request's number.
    pub fn refusals(&self) -> impl Iterator<Item = (&WorkloadKey, u64)> {
        let values = self.values.iter().filter_map(|(key, (_, refusal))| Some((&key.target, (*refusal)?)));
        values.chain(self.refused_upkeep.iter().map(|(target, number)| (target, *number)))
    }

    /// What each closed pull request keeps out, by its number. Only `values` and `upkeep` are set.
    pub fn by_refusal(&self) -> BTreeMap<u64, Marker> {
        let mut refusals: BTreeMap<u64, Marker> = BTreeMap::new();
        for (key, value, number) in self.values.iter().filter_map(|(key, (value, by))| Some((key, value, (*by)?))) {
            refusals.entry(number).or_default().values.insert(key.clone(), *value);
        }
        for (target, number) in &self.refused_upkeep {
            refusals.entry(*number).or_default().upkeep.insert(target.clone());
        }
        refusals
    }

    /// Adds a finding for each of its values that stays out.
    pub fn explain(&self, decision: &mut Decision) {
        let findings: Vec<Finding> = ResizeKey::all(decision).filter_map(|(key, _)| self.finding(&key)).collect();
        decision.findings.extend(findings);
    }

    fn finding(&self, key: &ResizeKey) -> Option<Finding> {
        let (value, refusal) = self.values.get(key)?;
        let change = match (value.from.request == value.to.request, value.to.limit) {
            (false, _) => format!("A request of {}", value.to.reserved().canonical(key.resource)),
            (true, Some(limit)) => format!("A limit of {}", limit.canonical(key.resource)),
            (true, None) => "Removing the limit".to_owned(),
        };
        let (code, why) = match refusal {
            Some(number) => (
                Code::Refused,
                format!("was refused by closing pull request {number}. Reopen it, or wait for the value to move"),
            ),
            None => (Code::Deferred, "waits until the urgent change beside it has merged".to_owned()),
        };
        let WorkloadKey { environment, app, workload } = &key.target;
        let finding = Finding::new(code, format!("{change} {why}.")).environment(environment).app(app);
        Some(finding.workload(workload).container(&key.container).resource(key.resource))
    }
}

pub fn withheld(state: &RunState<'_>) -> Withheld {
    let mut withheld = Withheld::default();
    let history = history(state.ended);
    let open: BTreeMap<&str, _> = state.branches.iter().filter_map(|it| Some((&*it.name, it.open_marker()?))).collect();
    for (branch, group) in groups(state) {
        let ended = history.get(&*group.environment).map_or(&[][..], Vec::as_slice);
        let offered = open.get(&*branch);
        let mut wanted = group.wanted();
        wanted.retain(|key, value| {
            let Some((_, policy)) = group.members.get(&key.target) else { return true };
            let policy = &policy.resources[key.resource];
            // What an open pull request holds stays there, though it may drift towards an older refusal.
            let is_open =
                offered.and_then(|marker| marker.values.get(key)).is_some_and(|old| old.is_like(value, policy));
            let refusal = refusal_of(ended, key, value, policy).filter(|_| !is_open);
            withheld.values.extend(refusal.map(|number| (key.clone(), (*value, Some(number)))));
            refusal.is_none()
        });
        withheld.refused_upkeep.extend(refused_upkeep(ended, &group, &wanted));
        if wanted.values().any(|value| value.urgent) {
            let cuts = wanted.into_iter().filter(|(_, value)| value.is_cut() && !value.urgent);
            withheld.values.extend(cuts.map(|(key, value)| (key, (value, None))));
        }
    }
    withheld
}

/// Tells whether a person has refused a change. Unlike [`withheld`], it also answers for another shard's.
pub fn refusal_test(ended: &[Ended]) -> impl Fn(&Decision, &ContainerDecision, Resource, &Policy) -> bool {
    let history = history(ended);
    move |decision, container, resource, policy| {
        let key = ResizeKey::of(decision, &container.name, resource);
        let mut offers = history.get(&*decision.environment).zip(Resize::of(container, resource)).into_iter();
        offers.any(|(ended, value)| refusal_of(ended, &key, &value, &policy.resources[resource]).is_some())
    }
}

/// The merges and the refusals of each environment, newest first.
fn history(ended: &[Ended]) -> BTreeMap<&str, Vec<&Ended>> {
    let mut history: BTreeMap<&str, Vec<&Ended>> = BTreeMap::new();
    for ended in ended.iter().rev().filter(|ended| ended.merged || !ended.marker.progress.withdrawn) {
        history.entry(&ended.marker.environment).or_default().push(ended);
    }
    history
}

/// A refusal stands until another value has been merged in its place. It does not cover an OOM kill that came later.
fn refusal_of(history: &[&Ended], key: &ResizeKey, wanted: &Resize, policy: &ResourcePolicy) -> Option<u64> {
    let offers = history.iter().filter_map(|ended| Some((ended, ended.marker.values.get(key)?)));
    let mut refusals = offers.filter(|(_, value)| !value.unwritten).take_while(|(ended, _)| !ended.merged);
    let refusal = refusals.find(|(_, refused)| refused.is_like(wanted, policy) && (refused.urgent || !wanted.urgent));
    refusal.map(|(ended, _)| ended.number)
}

/// A workload's new values are decided on top of its upkeep, so the upkeep cannot stay out while they go in.
fn refused_upkeep(
    history: &[&Ended],
    group: &Group<'_>,
    wanted: &BTreeMap<ResizeKey, Resize>,
) -> Vec<(WorkloadKey, u64)> {
    let alone = group.upkeep.iter().filter(|target| wanted.keys().all(|key| key.target != **target));
    let refusal = |target: &WorkloadKey| {
        let last = history.iter().find(|ended| ended.marker.upkeep.contains(target))?;
        (!last.merged).then(|| (target.clone(), last.number))
    };
    alone.filter_map(refusal).collect()
}
