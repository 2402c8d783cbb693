//! Setting one field of an empty block makes many charts drop the rest: a preset, or a fallback to another key.
//! Whatever would be lost is written too.

use std::collections::BTreeSet;

use anyhow::Result;
use serde_json::Value;

use super::candidates::mentions;
use super::new_values::NewValues;
use super::probe::{Keys, Probe, Writes};
use crate::layouts::containers::{Containers, field_in, written};
use crate::model::{ContainerId, Field, FieldId};
use crate::render::helm::keys;
use crate::yaml::Place;

/// Restating one container's sizes can displace those of another that falls back on them.
const MAX_ROUNDS: usize = 3;

/// Adds to `writes` until a render gives every container its new values. The proof judges the rest.
pub fn complete(
    probe: &Probe,
    new: &NewValues,
    writes: &mut Writes,
    is_writable: impl Fn(&Place) -> bool,
) -> Result<()> {
    for _ in 0..MAX_ROUNDS {
        let after = Containers::of(&probe.render(writes)?, probe.namespace);

        let mut lost = Vec::new();
        for (id, key) in new.keys.iter().filter(|(id, _)| after.get(id) != new.outcome(id)) {
            lost.push((key.clone(), written(new.outcome(id), id.field)));
        }
        for (id, resources) in &new.before.resources {
            let Some(block) = block_of(new.keys, id) else { continue };
            let is_lost = |(key, value): &(Place, &Value)| {
                after.resources.get(id).and_then(|now| keys::get(now, key)) != Some(value)
            };
            lost.extend(extras(resources).filter(is_lost).map(|(key, value)| (block.join(key.path), value.clone())));
        }
        lost.retain(|(key, _)| is_writable(key) && !writes.contains_key(key));
        if lost.is_empty() {
            break;
        }
        writes.extend(lost);
    }
    Ok(())
}

/// The keys that `complete` may need beside those of CPU and memory.
pub fn extra_keys(keys: &Keys, before: &Containers) -> BTreeSet<Place> {
    let blocks = before.resources.iter().filter_map(|(id, resources)| Some((block_of(keys, id)?, resources)));
    blocks.flat_map(|(block, resources)| extras(resources).map(move |(key, _)| block.join(key.path))).collect()
}

/// The key of the container's whole `resources`, if its values have that shape.
pub fn block_of(keys: &Keys, container: &ContainerId) -> Option<Place> {
    Field::ALL.into_iter().find_map(|field| {
        let key = keys.get(&FieldId::new(container, field))?;
        let block = key.parent()?.parent()?;
        (field_in(&block, field) == *key).then_some(block)
    })
}

/// What `resources` holds beside CPU and memory, such as `ephemeral-storage`.
fn extras(resources: &Value) -> impl Iterator<Item = (Place, &Value)> {
    let is_size = |key: &Place| Field::from_name(&key.to_string()).is_some();
    keys::leaves(resources).into_iter().filter(move |(key, value)| !value.is_null() && !is_size(key))
}

/// Requests before limits, as people write them.
pub fn in_usual_order(writes: &Writes) -> Vec<(&Place, &Value)> {
    let mut ordered: Vec<_> = writes.iter().collect();
    ordered.sort_by_key(|(key, _)| mentions(key, "lim"));
    ordered
}
