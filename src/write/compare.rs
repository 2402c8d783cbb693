//! Compares two renders: sizes by value, and everything else exactly, container order included.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use serde_json::Value;

use crate::layouts::containers::{blocks, field_in, sizes_at};
use crate::model::{ContainerId, Field, FieldId, Quantity, Side, Sizes, WorkloadId};
use crate::render::helm::keys;
use crate::shapes::Block;

/// The value that each field should have afterwards. All others should stay.
pub type Intent = BTreeMap<FieldId, Option<Quantity>>;

#[derive(Debug, Default)]
pub struct Comparison {
    /// Every container of an object that differs or should: its sizes before and after.
    pub sizes: BTreeMap<ContainerId, (Sizes, Sizes)>,
    pub others: Vec<Difference>,
}

/// A difference in anything but a container's CPU or memory. It names the place and never the values.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Difference {
    /// The object's position in the render. Names are no guide, since a chart may make them up.
    pub position: usize,
    pub object: String,
    pub path: Vec<String>,
    /// One scalar became another, as opposed to something coming or going.
    pub is_scalar: bool,
}

impl fmt::Display for Difference {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.path.is_empty() {
            true => f.write_str(&self.object),
            false => write!(f, "{} of {}", self.path.join("."), self.object),
        }
    }
}

pub fn compare(before: &[Value], after: &[Value], namespace: Option<&str>, intent: &Intent) -> Comparison {
    let mut comparison = Comparison::default();
    if before.len() != after.len() {
        let object = "the number of objects".to_owned();
        comparison.others.push(Difference { position: usize::MAX, object, path: Vec::new(), is_scalar: false });
        return comparison;
    }
    let intended = BTreeSet::from_iter(intent.keys().map(|id| &id.workload));
    for (position, (before, after)) in before.iter().zip(after).enumerate() {
        let id = WorkloadId::of(before, namespace);
        let is_intended = |block: &Block| intended.contains(&WorkloadId::of_block(before, namespace, block));
        if before == after && !blocks(before).iter().any(is_intended) {
            continue;
        }
        let (mut before, mut after) = (before.clone(), after.clone());
        let (old, new) = (take_sizes(&mut before, namespace), take_sizes(&mut after, namespace));
        for (container, sizes) in old {
            let now = new.get(&container).copied().unwrap_or_default();
            comparison.sizes.insert(container, (sizes, now));
        }
        let object = format!("{} {}", id.kind, id.name);
        differences(&before, &after, &mut Vec::new(), &mut |path, is_scalar| {
            comparison.others.push(Difference { position, object: object.clone(), path: path.to_vec(), is_scalar });
        });
    }
    comparison
}

/// Removes the containers' CPU and memory, and whatever that leaves empty.
fn take_sizes(object: &mut Value, namespace: Option<&str>) -> BTreeMap<ContainerId, Sizes> {
    let mut taken = BTreeMap::new();
    for block in blocks(object) {
        let (id, block) = ((WorkloadId::of_block(object, namespace, &block), block.container), block.place);
        let Some(sizes) = sizes_at(object, &block) else { continue };
        taken.insert(id, sizes);
        Field::ALL.into_iter().for_each(|field| field_in(&block, field).remove_from(object));
        for parent in Side::ALL.map(|side| block.field(side.name())).into_iter().chain([block]) {
            if keys::get(object, &parent).is_some_and(Value::is_null) {
                parent.remove_from(object);
            }
        }
    }
    taken
}

fn differences(before: &Value, after: &Value, path: &mut Vec<String>, found: &mut impl FnMut(&[String], bool)) {
    let is_scalar = |value: &Value| !value.is_object() && !value.is_array() && !value.is_null();
    let children: Vec<(String, Option<&Value>, Option<&Value>)> = match (before, after) {
        _ if before == after => return,
        (Value::Object(old), Value::Object(new)) => {
            let keys = old.keys().chain(new.keys().filter(|key| !old.contains_key(*key)));
            keys.map(|key| (key.clone(), old.get(key), new.get(key))).collect()
        }
        (Value::Array(old), Value::Array(new)) if old.len() == new.len() => old
            .iter()
            .zip(new)
            .enumerate()
            .map(|(index, (old, new))| (index.to_string(), Some(old), Some(new)))
            .collect(),
        _ => return found(path, is_scalar(before) && is_scalar(after)),
    };
    for (key, old, new) in children {
        path.push(key);
        match (old, new) {
            (Some(old), Some(new)) => differences(old, new, path, found),
            _ => found(path, false),
        }
        path.pop();
    }
}
