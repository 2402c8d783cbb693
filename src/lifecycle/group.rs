//! Which changes share a pull request.

use std::collections::{BTreeMap, BTreeSet};

use super::action::Content;
use super::branch::label_of;
use super::marker::Marker;
use super::state::RunState;
use super::value::{Resize, ResizeKey};
use crate::config::Policy;
use crate::model::{Decision, Resource, WorkloadKey};

#[derive(Default)]
pub struct Group<'a> {
    pub environment: String,
    label: String,
    pub members: BTreeMap<WorkloadKey, (&'a Decision, &'a Policy)>,
    pub upkeep: BTreeSet<WorkloadKey>,
    /// What has been merged from its branch, oldest first.
    merged: Vec<&'a Marker>,
}

/// Every group, changed or not, by its branch.
pub fn groups<'a>(state: &RunState<'a>) -> BTreeMap<String, Group<'a>> {
    let mut groups: BTreeMap<String, Group<'a>> = BTreeMap::new();
    let decided = state.decisions.iter().map(|&member| (WorkloadKey::of(member.0), Some(member)));
    for (target, member) in decided.chain(state.upkeep.iter().map(|target| (target.clone(), None))) {
        let group = groups.entry(state.branch_of(&target)).or_insert_with(|| Group {
            environment: target.environment.clone(),
            label: label_of(
                state.config.routing(&target.environment).group_by,
                state.joins.first_of(state.config, &target),
            ),
            ..Group::default()
        });
        match member {
            Some(member) => drop(group.members.insert(target, member)),
            None => drop(group.upkeep.insert(target)),
        }
    }
    for ended in state.ended.iter().filter(|ended| ended.merged) {
        groups.entry(ended.branch.clone()).and_modify(|group| group.merged.push(&ended.marker));
    }
    groups
}

impl Group<'_> {
    /// The changes that sizing wants now.
    pub fn wanted(&self) -> BTreeMap<ResizeKey, Resize> {
        let all = self.members.values().flat_map(|(decision, _)| ResizeKey::all(decision));
        all.filter_map(|(key, container)| Resize::of(container, key.resource).map(|value| (key, value))).collect()
    }

    /// The pull request that holds just what `marker` says.
    pub fn content(&self, marker: Marker) -> Content {
        let decide = |(decision, _): &(&Decision, &Policy)| {
            let mut held = (*decision).clone();
            for container in &mut held.containers {
                container.new = container.current;
                for resource in Resource::ALL {
                    if let Some(value) = marker.values.get(&ResizeKey::of(decision, &container.name, resource)) {
                        container.new.requests[resource] = value.to.request;
                        container.new.limits[resource] = value.to.limit;
                        container.reasoning[resource].urgent = value.urgent;
                        container.reasoning[resource].regressed = value.undoes;
                    }
                }
            }
            held
        };
        let (label, needs_person) = (self.label.clone(), self.needs_person(&marker));
        Content { label, decisions: self.members.values().map(decide).collect(), marker, needs_person }
    }

    fn needs_person(&self, marker: &Marker) -> Option<&'static str> {
        let was_taken_back = |(key, value): (&ResizeKey, &Resize)| {
            let last = self.merged.iter().rev().find_map(|merged| merged.values.get(key).filter(|it| !it.unwritten));
            last.is_some_and(|last| last.from == value.from)
        };
        let wanted = self.wanted();
        // Sizing calls out a leak or an undone raise only on a change that it proposes.
        let is_unchecked = |(key, value): (&ResizeKey, &Resize)| {
            !value.unwritten && wanted.get(key).is_none_or(|wanted| wanted.is_cut() != value.is_cut())
        };
        if marker.values.iter().any(was_taken_back) {
            Some("these values were merged before, and taken back")
        } else {
            marker.values.iter().any(is_unchecked).then_some("today's evidence does not call for all of its values")
        }
    }
}
