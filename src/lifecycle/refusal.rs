//! Which values stay out: those that a person refused, and the cuts that would ride with an urgent change.

use std::collections::{BTreeMap, BTreeSet};

use super::group::{Group, groups};
use super::{Ended, Key, State, Target, Value};
use crate::config::ResourcePolicy;
use crate::model::{Code, Finding};

#[derive(Clone, Debug, Default)]
pub struct Withheld {
    /// Each with the number of the pull request that was closed.
    pub refused: BTreeMap<Key, u64>,
    pub refused_upkeep: BTreeMap<Target, u64>,
    /// Cuts that wait until the urgent change beside them has merged.
    pub deferred: BTreeSet<Key>,
}

impl Withheld {
    pub fn holds(&self, key: &Key) -> bool {
        self.refused.contains_key(key) || self.deferred.contains(key)
    }

    pub fn findings(&self) -> impl Iterator<Item = Finding> {
        self.refused.iter().map(|(key, number)| {
            let message = format!(
                "the new {} was refused when pull request {number} was closed; reopen it, or wait for the value to move",
                key.resource
            );
            let finding = Finding::new(Code::Refused, message).environment(&key.target.environment);
            finding.app(&key.target.app).workload(&key.target.workload).container(&key.container).resource(key.resource)
        })
    }
}

pub fn withheld(state: &State<'_>) -> Withheld {
    let mut withheld = Withheld::default();
    let history = history(state);
    let open = state.branches.iter().filter(|branch| branch.open);
    let open: BTreeMap<&str, _> = open.filter_map(|branch| Some((&*branch.name, branch.marker.as_ref()?))).collect();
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
            withheld.refused.extend(refusal.map(|number| (key.clone(), number)));
            refusal.is_none()
        });
        withheld.refused_upkeep.extend(refused_upkeep(ended, &group, &wanted));
        if wanted.values().any(|value| value.urgent) {
            let cuts = wanted.into_iter().filter(|(_, value)| value.is_cut() && !value.urgent);
            withheld.deferred.extend(cuts.map(|(key, _)| key));
        }
    }
    withheld
}

/// The merges and the refusals of each environment, newest first.
fn history<'a>(state: &State<'a>) -> BTreeMap<&'a str, Vec<&'a Ended>> {
    let mut history: BTreeMap<&str, Vec<&Ended>> = BTreeMap::new();
    for ended in state.ended.iter().rev().filter(|ended| ended.merged || !ended.marker.progress.withdrawn) {
        history.entry(&ended.marker.environment).or_default().push(ended);
    }
    history
}

/// A refusal stands until another value has been merged in its place. It does not cover an OOM kill that came later.
fn refusal_of(history: &[&Ended], key: &Key, wanted: &Value, policy: &ResourcePolicy) -> Option<u64> {
    let offers = history.iter().filter_map(|ended| Some((ended, ended.marker.values.get(key)?)));
    let mut refusals = offers.filter(|(_, value)| !value.unwritten).take_while(|(ended, _)| !ended.merged);
    let refusal = refusals.find(|(_, refused)| refused.is_like(wanted, policy) && (refused.urgent || !wanted.urgent));
    refusal.map(|(ended, _)| ended.number)
}

/// A workload's new values are decided on top of its upkeep, so the upkeep cannot stay out while they go in.
fn refused_upkeep(history: &[&Ended], group: &Group<'_>, wanted: &BTreeMap<Key, Value>) -> Vec<(Target, u64)> {
    let alone = group.upkeep.iter().filter(|target| wanted.keys().all(|key| key.target != **target));
    let refusal = |target: &Target| {
        let last = history.iter().find(|ended| ended.marker.upkeep.contains(target))?;
        (!last.merged).then(|| (target.clone(), last.number))
    };
    alone.filter_map(refusal).collect()
}
