//! A heap that a chart computes from a memory value is a share of it. One render shows only a fixed heap, so the value
//! is doubled to see whether the heap follows.

use std::collections::BTreeMap;

use anyhow::Result;
use serde_json::Value;

use super::probe::{Keys, Probe};
use crate::layouts::containers::{Containers, written};
use crate::layouts::layout::{Failure, Job};
use crate::model::{Code, ContainerDecision, ContainerId, Field, FieldId, Heap, Inventory, Resource, Side};
use crate::render;
use crate::yaml::Place;

const REQUEST: Field = Field::request(Resource::Memory);
const LIMIT: Field = Field::limit(Resource::Memory);

/// The keys that must stay as they are. `objects` are the chart's render as it is.
pub fn held_keys(job: &Job, probe: &Probe, objects: &[Value], keys: &Keys) -> Result<Vec<(Place, Failure)>> {
    let namespace = probe.namespace;
    let (before, mut held) = (Containers::of(objects, namespace), Vec::new());
    for (id, heaps) in heaps_in(objects, namespace) {
        let key_of = |field| keys.get(&FieldId::new(&id, field));
        for field in [REQUEST, LIMIT] {
            let (Some(key), Some(size)) = (key_of(field), before.get(&FieldId::new(&id, field))) else { continue };
            let doubled = BTreeMap::from([(key.clone(), written(Some(size.times(2)), field))]);
            match probe.render(&doubled) {
                Ok(after) if heaps_in(&after, namespace).get(&id) != Some(&heaps) => {}
                Err(error @ render::Error::Aborted(_)) => return Err(error.into()),
                // If the heap does move with the edit, the proof refuses that.
                _ => continue,
            }
            let decision = job.decisions().find(|each| each.workload == id.0);
            let fields = held_fields(field.side, decision.and_then(|each| each.container(&id.1)));
            let reason = format!(
                "the chart computes the heap of `{}` from `{key}`, so usage follows that and does not show the need. \
                 Give it a fixed heap, or set by hand",
                id.1
            );
            let failure = Failure { code: Code::Heap, reason };
            held.extend(fields.iter().filter_map(|&field| Some((key_of(field)?.clone(), failure.clone()))));
            break;
        }
    }
    Ok(held)
}

/// Nothing falls, and only an OOM kill raises what the heap is a share of. Under a share of the limit, the request may
/// rise while it stays below that limit.
fn held_fields(share_of: Side, container: Option<&ContainerDecision>) -> &'static [Field] {
    let Some(ContainerDecision { current, new, reasoning, .. }) = container else { return &[REQUEST, LIMIT] };
    let request = new.effective_request(Resource::Memory);
    if request < current.effective_request(Resource::Memory) {
        &[REQUEST, LIMIT]
    } else if reasoning.memory.urgent {
        &[]
    } else if share_of == Side::Limits && request < current[LIMIT] {
        &[LIMIT]
    } else {
        &[REQUEST, LIMIT]
    }
}

/// Only the containers that have any.
fn heaps_in(objects: &[Value], namespace: Option<&str>) -> BTreeMap<ContainerId, Vec<Heap>> {
    let mut found = BTreeMap::new();
    for workload in Inventory::from_objects(objects, namespace).0.workloads {
        let containers = workload.pod.containers.into_iter().filter(|each| !each.heaps.is_empty());
        found.extend(containers.map(|each| ((workload.id.clone(), each.name), each.heaps)));
    }
    found
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_share_rises_only_after_a_kill() {
        let held = |side, request: &str, urgent| {
            let mut container = ContainerDecision::default();
            (container.current[REQUEST], container.current[LIMIT]) = ("1Gi".parse().ok(), "4Gi".parse().ok());
            (container.new[REQUEST], container.reasoning.memory.urgent) = (request.parse().ok(), urgent);
            held_fields(side, Some(&container)).to_vec()
        };
        assert_eq!(held(Side::Requests, "2Gi", false), [REQUEST, LIMIT]);
        assert_eq!(held(Side::Limits, "2Gi", false), [LIMIT]);
        assert_eq!(held(Side::Limits, "4Gi", false), [REQUEST, LIMIT]);
        assert_eq!(held(Side::Limits, "512Mi", false), [REQUEST, LIMIT]);
        assert!(held(Side::Requests, "5Gi", true).is_empty());
    }
}
