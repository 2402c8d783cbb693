//! What each key becomes. One that feeds several containers takes the largest need, so it falls only if all may.

use std::collections::{BTreeMap, BTreeSet};

use super::probe::{Keys, Writes};
use crate::layouts::containers::{Containers, written};
use crate::model::{Code, ContainerId, Decision, Field, FieldId, Quantity, Reasoning, Resource, Side, Sizes};
use crate::yaml::Place;

/// A container of the release, whether or not anything is decided about it.
pub struct SizedContainer<'a> {
    pub current: Sizes,
    /// What it would have with keys of its own.
    pub goal: Sizes,
    /// Whether this draft is meant to bring it there.
    pub is_wanted: bool,
    pub decision: Option<&'a Decision>,
}

pub struct NewValues<'a> {
    pub before: &'a Containers,
    /// Only those that can be written.
    pub keys: &'a Keys,
    pub containers: BTreeMap<ContainerId, SizedContainer<'a>>,
    values: BTreeMap<&'a Place, Option<Quantity>>,
}

impl<'a> NewValues<'a> {
    pub fn of(wanted: &[&'a Decision], siblings: &[&'a Decision], before: &'a Containers, keys: &'a Keys) -> Self {
        let container = |id: &ContainerId| {
            let (workload, name) = id;
            let among = |decisions: &[&'a Decision]| decisions.iter().copied().find(|each| each.workload == *workload);
            let (decision, current) = (among(wanted).or_else(|| among(siblings)), before.sizes(id));
            let goal = decision.and_then(|decision| decision.container(name)).map_or(current, |each| each.new);
            (id.clone(), SizedContainer { current, goal, is_wanted: among(wanted).is_some(), decision })
        };
        let mut new = Self {
            before,
            keys,
            containers: before.resources.keys().map(container).collect(),
            values: BTreeMap::new(),
        };
        for key in keys.values().collect::<BTreeSet<_>>() {
            let value = new.largest_need(key);
            new.values.insert(key, value);
        }
        // Each step drops a key or lowers one to a limit, so this ends.
        while new.drop_a_needless_key() || new.mend_a_container() {}
        new
    }

    pub fn container(&self, id: &FieldId) -> Option<&SizedContainer<'a>> {
        self.containers.get(&id.container_id())
    }

    pub fn is_hook(&self, id: &FieldId) -> bool {
        self.before.hooks.contains(&id.workload)
    }

    pub fn reasoning(&self, id: &FieldId) -> Option<&'a Reasoning> {
        Some(&self.container(id)?.decision?.container(&id.container)?.reasoning[id.field.resource])
    }

    /// A Job cannot be changed once it exists, which does not matter for one that each sync makes anew.
    pub fn is_pinned(&self, id: &FieldId) -> bool {
        let is_remade = |each: &Reasoning| {
            each.fall_barred_by == Some(Code::Unsupported) && self.before.sync_hooks.contains(&id.workload)
        };
        self.reasoning(id).is_some_and(|each| each.pinned && !is_remade(each))
    }

    pub fn fields_of(&self, key: &Place) -> impl Iterator<Item = &'a FieldId> {
        self.keys.iter().filter(move |(_, other)| *other == key).map(|(id, _)| id)
    }

    /// What the field will hold.
    pub fn outcome(&self, id: &FieldId) -> Option<Quantity> {
        let value = self.keys.get(id).and_then(|key| self.values.get(key)).copied();
        value.unwrap_or_else(|| self.container(id)?.current[id.field])
    }

    pub fn writes(&self) -> Writes {
        let spelled = |(key, value): (&&Place, &Option<Quantity>)| {
            Some(((*key).clone(), written(*value, self.fields_of(key).next()?.field)))
        };
        self.values.iter().filter_map(spelled).collect()
    }

    fn largest_need(&self, key: &Place) -> Option<Quantity> {
        let containers = || self.fields_of(key).filter_map(|id| Some((id.field, self.container(id)?)));
        if containers().all(|(field, container)| container.goal[field].is_none()) {
            return None;
        }
        let need = |(field, container): (Field, &SizedContainer)| match field.side {
            Side::Requests => level(field, container.goal[field], &container.goal),
            // A limit that another container keeps is not removed.
            Side::Limits => level(field, container.goal[field].or(container.current[field]), &container.goal),
        };
        containers().map(need).max().filter(|&need| need < Quantity::MAX)
    }

    /// A key is written only if it brings a wanted field nearer its goal, and moves none that is pinned.
    fn drop_a_needless_key(&mut self) -> bool {
        let is_needless = |key: &&&Place| {
            self.fields_of(key).any(|id| self.moves(id) && self.is_pinned(id))
                || !self.fields_of(key).any(|id| self.gains(id))
        };
        let needless = self.values.keys().find(is_needless).copied();
        needless.and_then(|key| self.values.remove(key)).is_some()
    }

    fn moves(&self, id: &FieldId) -> bool {
        self.container(id).is_some_and(|container| container.current[id.field] != self.outcome(id))
    }

    fn gains(&self, id: &FieldId) -> bool {
        let Some(container) = self.container(id).filter(|container| container.is_wanted && self.moves(id)) else {
            return false;
        };
        let (field, outcome) = (id.field, self.outcome(id));
        let direction =
            |to| level(field, to, &container.current).cmp(&level(field, container.current[field], &container.current));
        let is_nearer = outcome == container.goal[field] || direction(outcome) == direction(container.goal[field]);

        // A limit follows its request, unless it answers an OOM kill.
        let request = id.with(Field::request(field.resource));
        let is_left_behind = container.goal[request.field] != container.current[request.field] && !self.moves(&request);
        let is_urgent = self.reasoning(id).is_some_and(|each| each.urgent);
        is_nearer && container.goal[field] != container.current[field] && (is_urgent || !is_left_behind)
    }

    /// Keeps each request within its limit, and equal to it where the two are meant to move together.
    fn mend_a_container(&mut self) -> bool {
        let pairs = self.containers.keys().flat_map(|id| Resource::ALL.map(|resource| (id, resource)));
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
        let container = self.containers.get(id)?;
        let (request, limit) = (FieldId::new(id, Field::request(resource)), FieldId::new(id, Field::limit(resource)));
        let moving_key = |id: &FieldId| self.keys.get(id).filter(|_| self.moves(id));
        let (asked, allowed) = (self.outcome(&request)?, self.outcome(&limit)?);
        let is_paired =
            |sizes: &Sizes| sizes.requests[resource].is_some() && sizes.requests[resource] == sizes.limits[resource];
        if asked > allowed && !(container.current.has_void_limit(resource) && allowed == Quantity::ZERO) {
            let falling_limit =
                moving_key(&limit).filter(|_| container.current[limit.field].is_none_or(|old| allowed < old));
            falling_limit.map(|key| (key, None)).or_else(|| Some((moving_key(&request)?, Some(allowed))))
        } else if asked < allowed && is_paired(&container.current) && is_paired(&container.goal) {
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

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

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
    fn keys_written(containers: &[&str]) -> String {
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
            let resources = json!({"requests": {"cpu": written(now[request], request)}, "limits": {"cpu": written(now[limit], limit)}});
            before.insert(id.clone(), resources);
            for field in [request, limit].into_iter().filter(|&field| field == request || !words.contains(&"fixed")) {
                keys.insert(FieldId::new(&id, field), Place::root(0).field(field.side.name()));
            }
            let decision = Decision { workload, containers: vec![container], ..Decision::default() };
            decisions.push((decision, !words.contains(&"unwanted")));
        }
        let wanted: Vec<_> = decisions.iter().filter(|each| each.1).map(|each| &each.0).collect();
        let all: Vec<_> = decisions.iter().map(|each| &each.0).collect();
        let writes =
            NewValues::of(&wanted, &all, &Containers { resources: before, ..Containers::default() }, &keys).writes();
        let describe = |(key, value): (&Place, &Value)| format!("{key}={}", value.as_str().unwrap_or("null"));
        writes.iter().rev().map(describe).collect::<Vec<_>>().join(" ")
    }

    #[test]
    fn a_shared_key_takes_the_largest_need() {
        assert_eq!(keys_written(&["1/- 250m/-", "1/- 600m/-"]), "requests=600m");
        assert_eq!(keys_written(&["1/- 250m/-", "1/- 2/-"]), "requests=2");
        assert_eq!(keys_written(&["1/2 3/4", "1/2 1/2"]), "requests=3 limits=4");
        assert_eq!(keys_written(&["1/- 250m/-", "1/- 600m/- unwanted"]), "requests=600m");
    }

    #[test]
    fn it_falls_only_if_all_may_fall() {
        assert_eq!(keys_written(&["1/- 250m/-", "1/- 1/-"]), "");
        assert_eq!(keys_written(&["1/- 250m/-", "1/- 2/- unwanted"]), "");
        // The other's request is its limit.
        assert_eq!(keys_written(&["-/1 250m/1", "-/1 -/1"]), "");
        assert_eq!(keys_written(&["-/- 250m/-", "-/- -/-"]), "requests=250m");
    }

    #[test]
    fn a_pinned_container_holds_it_either_way() {
        assert_eq!(keys_written(&["1/2 3/4", "1/2 1/2 pinned"]), "");
    }

    #[test]
    fn a_request_never_passes_a_limit() {
        assert_eq!(keys_written(&["1/2 3/4 fixed"]), "requests=2");
        assert_eq!(keys_written(&["1/4 3/4", "1/2 1/2 fixed"]), "requests=2");
        assert_eq!(keys_written(&["1/4 3/4", "1/1 1/1 fixed"]), "");
    }

    #[test]
    fn a_guaranteed_pair_moves_together_or_not_at_all() {
        assert_eq!(keys_written(&["2/2 1/1", "2/2 1/1"]), "requests=1 limits=1");
        assert_eq!(keys_written(&["2/2 1/1 fixed"]), "");
        assert_eq!(keys_written(&["2/2 1/1", "2/2 1/2"]), "");
    }

    #[test]
    fn a_limit_is_added_or_removed_only_for_all() {
        assert_eq!(keys_written(&["1/2 1/-", "1/2 1/-"]), "limits=null");
        assert_eq!(keys_written(&["1/2 1/-", "1/2 1/2"]), "");
        assert_eq!(keys_written(&["1/- 1/1", "1/- 1/-"]), "");
    }
}
