//! What each key becomes. One that feeds several containers takes the largest need, so it falls only if all may.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

use super::Writes;
use super::containers::{ContainerId, Containers, container_of, slot_in};
use super::trace::Keys;
use crate::locate::trace::Slot;
use crate::model::{Decision, Field, Quantity, Reasoning, Resource, Side, Sizes};
use crate::write::draft::Job;
use crate::yaml::Place;

/// A container of the release, whether or not anything is decided about it.
pub struct Party<'a> {
    pub current: Sizes,
    /// What it would have with keys of its own.
    pub goal: Sizes,
    /// Whether this draft is meant to bring it there.
    pub is_wanted: bool,
    pub decision: Option<&'a Decision>,
}

pub struct Settlement<'a> {
    pub before: &'a Containers,
    /// Only those that can be written.
    pub keys: &'a Keys,
    pub parties: BTreeMap<ContainerId, Party<'a>>,
    values: BTreeMap<&'a Place, Option<Quantity>>,
}

impl<'a> Settlement<'a> {
    pub fn reach(job: &Job<'a>, before: &'a Containers, keys: &'a Keys) -> Self {
        let wanted: Vec<&Decision> = job.wanted.iter().map(|(decision, _)| *decision).collect();
        Self::between(&wanted, job.siblings, before, keys)
    }

    fn between(wanted: &[&'a Decision], siblings: &[&'a Decision], before: &'a Containers, keys: &'a Keys) -> Self {
        let party = |id: &ContainerId| {
            let (workload, name) = id;
            let among = |decisions: &[&'a Decision]| decisions.iter().copied().find(|each| each.workload == *workload);
            let (decision, current) = (among(wanted).or_else(|| among(siblings)), before.sizes(id).unwrap_or_default());
            let goal = decision.and_then(|decision| decision.container(name)).map_or(current, |each| each.new);
            (id.clone(), Party { current, goal, is_wanted: among(wanted).is_some(), decision })
        };
        let mut settlement =
            Self { before, keys, parties: before.resources.keys().map(party).collect(), values: BTreeMap::new() };
        for key in keys.values().collect::<BTreeSet<_>>() {
            let value = settlement.largest_need(key);
            settlement.values.insert(key, value);
        }
        // Each step drops a key or lowers one to a limit, so this ends.
        while settlement.drop_a_needless_key() || settlement.mend_a_container() {}
        settlement
    }

    pub fn party(&self, slot: &Slot) -> Option<&Party<'a>> {
        self.parties.get(&container_of(slot))
    }

    pub fn is_hook(&self, slot: &Slot) -> bool {
        self.before.hooks.contains(&slot.workload)
    }

    pub fn reasoning(&self, slot: &Slot) -> Option<&'a Reasoning> {
        Some(&self.party(slot)?.decision?.container(&slot.container)?.reasoning[slot.field.resource])
    }

    pub fn feeders(&self, key: &Place) -> impl Iterator<Item = &'a Slot> {
        self.keys.iter().filter(move |(_, other)| *other == key).map(|(slot, _)| slot)
    }

    /// What the field will hold.
    pub fn outcome(&self, slot: &Slot) -> Option<Quantity> {
        let written = self.keys.get(slot).and_then(|key| self.values.get(key)).copied();
        written.unwrap_or_else(|| self.party(slot)?.current[slot.field])
    }

    pub fn writes(&self) -> Writes {
        let spelled = |(key, value): (&&Place, &Option<Quantity>)| {
            Some(((*key).clone(), spell(*value, self.feeders(key).next()?.field)))
        };
        self.values.iter().filter_map(spelled).collect()
    }

    fn largest_need(&self, key: &Place) -> Option<Quantity> {
        let parties = || self.feeders(key).filter_map(|slot| Some((slot.field, self.party(slot)?)));
        if parties().all(|(field, party)| party.goal[field].is_none()) {
            return None;
        }
        let need = |(field, party): (Field, &Party)| match field.side {
            Side::Requests => level(field, party.goal[field], &party.goal),
            // A limit that another container keeps is not removed.
            Side::Limits => level(field, party.goal[field].or(party.current[field]), &party.goal),
        };
        parties().map(need).max().filter(|&need| need < Quantity::MAX)
    }

    /// A key is written only if it brings a wanted field nearer its goal, and moves none that is pinned.
    fn drop_a_needless_key(&mut self) -> bool {
        let is_needless = |key: &&&Place| {
            self.feeders(key).any(|slot| self.moves(slot) && self.reasoning(slot).is_some_and(|each| each.pinned))
                || !self.feeders(key).any(|slot| self.gains(slot))
        };
        let needless = self.values.keys().find(is_needless).copied();
        needless.and_then(|key| self.values.remove(key)).is_some()
    }

    fn moves(&self, slot: &Slot) -> bool {
        self.party(slot).is_some_and(|party| party.current[slot.field] != self.outcome(slot))
    }

    fn gains(&self, slot: &Slot) -> bool {
        let Some(party) = self.party(slot).filter(|party| party.is_wanted && self.moves(slot)) else { return false };
        let (field, outcome) = (slot.field, self.outcome(slot));
        let direction = |to| level(field, to, &party.current).cmp(&level(field, party.current[field], &party.current));
        let is_nearer = outcome == party.goal[field] || direction(outcome) == direction(party.goal[field]);

        // A limit follows its request, unless it answers an OOM kill.
        let request = Slot { field: Field::request(field.resource), ..slot.clone() };
        let is_left_behind = party.goal[request.field] != party.current[request.field] && !self.moves(&request);
        let is_urgent = self.reasoning(slot).is_some_and(|each| each.urgent);
        is_nearer && party.goal[field] != party.current[field] && (is_urgent || !is_left_behind)
    }

    /// Keeps each request within its limit, and equal to it where the two are meant to move together.
    fn mend_a_container(&mut self) -> bool {
        let pairs = self.parties.keys().flat_map(|id| Resource::ALL.map(|resource| (id, resource)));
        let Some((key, value)) = pairs.into_iter().find_map(|(id, resource)| self.mending(id, resource)) else {
            return false;
        };
        match value {
            Some(limit) => self.values.insert(key, Some(limit)),
            None => self.values.remove(key),
        };
        true
    }

    /// A key to lower to the given value, or else to leave alone.
    fn mending(&self, id: &ContainerId, resource: Resource) -> Option<(&'a Place, Option<Quantity>)> {
        let party = self.parties.get(id)?;
        let (request, limit) = (slot_in(id, Field::request(resource)), slot_in(id, Field::limit(resource)));
        let moving_key = |slot: &Slot| self.keys.get(slot).filter(|_| self.moves(slot));
        let (asked, allowed) = (self.outcome(&request)?, self.outcome(&limit)?);
        let is_paired =
            |sizes: &Sizes| sizes.requests[resource].is_some() && sizes.requests[resource] == sizes.limits[resource];
        if asked > allowed && !(party.current.has_void_limit(resource) && allowed == Quantity::ZERO) {
            let falling_limit =
                moving_key(&limit).filter(|_| party.current[limit.field].is_none_or(|old| allowed < old));
            falling_limit.map(|key| (key, None)).or_else(|| Some((moving_key(&request)?, Some(allowed))))
        } else if asked < allowed && is_paired(&party.current) && is_paired(&party.goal) {
            Some((moving_key(&request).or_else(|| moving_key(&limit))?, None))
        } else {
            None
        }
    }
}

/// What a value amounts to: a missing request is its limit or else nothing, and a missing limit is no bound.
fn level(field: Field, value: Option<Quantity>, sizes: &Sizes) -> Quantity {
    match field.side {
        Side::Requests => value.or(sizes.limits[field.resource]).unwrap_or(Quantity::ZERO),
        Side::Limits => value.unwrap_or(Quantity::MAX),
    }
}

pub fn spell(value: Option<Quantity>, field: Field) -> Value {
    value.map(|value| value.canonical(field.resource)).into()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::model::{ContainerDecision, WorkloadId};

    /// CPU as `request/limit`, with `-` for none.
    fn sizes(text: &str) -> Sizes {
        let (request, limit) = text.split_once('/').unwrap();
        let mut sizes = Sizes::default();
        (sizes.requests.cpu, sizes.limits.cpu) = (request.parse().ok(), limit.parse().ok());
        sizes
    }

    /// Each container is `current goal`, then maybe `pinned`, `unwanted`, or `fixed` for a limit with no key. All
    /// share one key for the request and one for the limit. Gives what is written to those.
    fn settled(containers: &[&str]) -> String {
        let (mut decisions, mut before, mut keys) = (Vec::new(), BTreeMap::new(), Keys::new());
        for (index, text) in containers.iter().enumerate() {
            let words: Vec<_> = text.split(' ').collect();
            let workload = WorkloadId { name: index.to_string(), ..WorkloadId::default() };
            let mut container = ContainerDecision {
                name: "app".into(),
                current: sizes(words[0]),
                new: sizes(words[1]),
                ..Default::default()
            };
            container.reasoning.cpu.pinned = words.contains(&"pinned");
            let (id, now) = ((workload.clone(), "app".to_owned()), container.current);
            let [request, limit] = [Field::request(Resource::Cpu), Field::limit(Resource::Cpu)];
            let resources =
                json!({"requests": {"cpu": spell(now[request], request)}, "limits": {"cpu": spell(now[limit], limit)}});
            before.insert(id.clone(), resources);
            for field in [request, limit].into_iter().filter(|&field| field == request || !words.contains(&"fixed")) {
                keys.insert(slot_in(&id, field), Place::root(0).field(field.side.name()));
            }
            let decision = Decision { workload, containers: vec![container], ..Decision::default() };
            decisions.push((decision, !words.contains(&"unwanted")));
        }
        let wanted: Vec<_> = decisions.iter().filter(|each| each.1).map(|each| &each.0).collect();
        let all: Vec<_> = decisions.iter().map(|each| &each.0).collect();
        let writes =
            Settlement::between(&wanted, &all, &Containers { resources: before, ..Containers::default() }, &keys)
                .writes();
        let written = |(key, value): (&Place, &Value)| format!("{key}={}", value.as_str().unwrap_or("null"));
        writes.iter().rev().map(written).collect::<Vec<_>>().join(" ")
    }

    #[test]
    fn a_shared_key_takes_the_largest_need() {
        assert_eq!(settled(&["1/- 250m/-", "1/- 600m/-"]), "requests=600m");
        assert_eq!(settled(&["1/- 250m/-", "1/- 2/-"]), "requests=2");
        assert_eq!(settled(&["1/2 3/4", "1/2 1/2"]), "requests=3 limits=4");
        assert_eq!(settled(&["1/- 250m/-", "1/- 600m/- unwanted"]), "requests=600m");
    }

    #[test]
    fn it_falls_only_if_all_may_fall() {
        assert_eq!(settled(&["1/- 250m/-", "1/- 1/-"]), "");
        assert_eq!(settled(&["1/- 250m/-", "1/- 2/- unwanted"]), "");
        // The other's request is its limit.
        assert_eq!(settled(&["-/1 250m/1", "-/1 -/1"]), "");
        assert_eq!(settled(&["-/- 250m/-", "-/- -/-"]), "requests=250m");
    }

    #[test]
    fn a_pinned_container_holds_it_either_way() {
        assert_eq!(settled(&["1/2 3/4", "1/2 1/2 pinned"]), "");
    }

    #[test]
    fn a_request_never_passes_a_limit() {
        assert_eq!(settled(&["1/2 3/4 fixed"]), "requests=2");
        assert_eq!(settled(&["1/4 3/4", "1/2 1/2 fixed"]), "requests=2");
        assert_eq!(settled(&["1/4 3/4", "1/1 1/1 fixed"]), "");
    }

    #[test]
    fn a_guaranteed_pair_moves_together_or_not_at_all() {
        assert_eq!(settled(&["2/2 1/1", "2/2 1/1"]), "requests=1 limits=1");
        assert_eq!(settled(&["2/2 1/1 fixed"]), "");
        assert_eq!(settled(&["2/2 1/1", "2/2 1/2"]), "");
    }

    #[test]
    fn a_limit_is_added_or_removed_only_for_all() {
        assert_eq!(settled(&["1/2 1/-", "1/2 1/-"]), "limits=null");
        assert_eq!(settled(&["1/2 1/-", "1/2 1/2"]), "");
        assert_eq!(settled(&["1/- 1/1", "1/- 1/-"]), "");
    }
}
