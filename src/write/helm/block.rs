//! Setting one field of an empty block makes many charts drop the rest: a preset, or a fallback to another key.
//! Whatever would be lost is written too.

use std::collections::BTreeSet;

use anyhow::Result;
use serde_json::{Map, Value};

use super::Writes;
use super::candidates::mentions;
use super::containers::{ContainerId, Containers, slot_in};
use super::settle::{Settlement, spell};
use super::trace::{Keys, Traced};
use crate::model::Field;
use crate::render::helm::{Bench, keys};
use crate::yaml::Place;

/// Restating one container's sizes can displace those of another that falls back on them.
const MAX_ROUNDS: usize = 3;

/// Adds to `writes` until a render gives every container what the settlement says. The proof judges the rest.
pub fn complete(
    bench: &Bench,
    values: &Value,
    namespace: Option<&str>,
    settlement: &Settlement,
    writes: &mut Writes,
    has_home: impl Fn(&Place) -> bool,
) -> Result<()> {
    for _ in 0..MAX_ROUNDS {
        let after = Containers::of(&bench.try_layer(&layer(values, writes))?, namespace);

        let mut lost = Vec::new();
        for (slot, key) in settlement.keys.iter().filter(|(slot, _)| after.get(slot) != settlement.outcome(slot)) {
            lost.push((key.clone(), spell(settlement.outcome(slot), slot.field)));
        }
        for (id, resources) in &settlement.before.resources {
            let Some(block) = block_of(settlement.keys, id) else { continue };
            let is_lost = |(key, value): &(Place, &Value)| {
                after.resources.get(id).and_then(|now| keys::get(now, key)) != Some(value)
            };
            lost.extend(extras(resources).filter(is_lost).map(|(key, value)| (block.join(key.path), value.clone())));
        }
        lost.retain(|(key, _)| has_home(key) && !writes.contains_key(key));
        if lost.is_empty() {
            break;
        }
        writes.extend(lost);
    }
    Ok(())
}

/// The `writes` as a layer over `values`.
pub fn layer(values: &Value, writes: &Writes) -> Value {
    let mut layer = Value::Object(Map::new());
    writes.iter().for_each(|(key, value)| keys::put(&mut layer, values, key, value.clone()));
    layer
}

/// The keys that `complete` may need beside those of CPU and memory.
pub fn extra_keys(traced: &Traced, before: &Containers) -> BTreeSet<Place> {
    let blocks = before.resources.iter().filter_map(|(id, resources)| Some((block_of(&traced.keys, id)?, resources)));
    let blocks = blocks.filter(|_| traced.is_planted);
    blocks.flat_map(|(block, resources)| extras(resources).map(move |(key, _)| block.join(key.path))).collect()
}

/// The key of the container's whole `resources`, if its values have that shape.
pub fn block_of(keys: &Keys, container: &ContainerId) -> Option<Place> {
    Field::ALL.into_iter().find_map(|field| {
        let key = keys.get(&slot_in(container, field))?;
        let block = key.parent()?.parent()?;
        (block.field(field.side.name()).field(field.resource.name()) == *key).then_some(block)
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
