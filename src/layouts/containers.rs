//! Where an object's containers have their `resources`, and what a render holds there.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value, json};

use crate::model::{ContainerId, Field, FieldId, Quantity, Sizes, WorkloadId, sizes_of};
use crate::render::helm::keys;
use crate::shapes;
use crate::yaml::Place;

/// In the order in which their containers start.
pub const CONTAINER_LISTS: [&str; 2] = ["initContainers", "containers"];

/// Each container's name, and the place in the object where its `resources` are or would be.
pub fn blocks(object: &Value) -> Vec<(String, Place)> {
    let Some(shape) = shapes::of(object) else { return Vec::new() };
    let (root, mut found) = (Place::root(0), Vec::new());
    for list in CONTAINER_LISTS {
        for (index, container) in items(&shapes::field(object, shape.pod_spec)[list]).iter().enumerate() {
            let name = container["name"].as_str().unwrap_or_default().to_owned();
            found.push((name, root.fields(shape.pod_spec).field(list).index(index).field("resources")));
        }
    }
    found.extend(shape.named_containers.iter().map(|(name, path)| (name.to_string(), root.fields(path))));
    found
}

/// The place of a field in the `resources` at `block`.
pub fn field_in(block: &Place, field: Field) -> Place {
    block.fields(&[field.side.name(), field.resource.name()])
}

/// `None` where one of them is no quantity.
pub fn sizes_at(object: &Value, block: &Place) -> Option<Sizes> {
    sizes_of(&json!({"resources": keys::get(object, block)})).ok()
}

pub fn items(list: &Value) -> &[Value] {
    list.as_array().map_or(&[], Vec::as_slice)
}

/// Sizes as a patch spells them, by container and field: a quantity, or null to remove the field.
pub type Spelled = BTreeMap<(String, Field), Value>;

/// A size as it is written. Null unsets it.
pub fn written(value: Option<Quantity>, field: Field) -> Value {
    value.map(|value| value.canonical(field.resource)).into()
}

#[derive(Default)]
pub struct Containers {
    /// Each one's `resources`, as rendered.
    pub resources: BTreeMap<ContainerId, Value>,
    /// The workloads that are Helm hooks. They have no recommendation, and are in no proof.
    pub hooks: BTreeSet<WorkloadId>,
}

impl Containers {
    pub fn of(objects: &[Value], namespace: Option<&str>) -> Self {
        let mut found = Self::default();
        for object in objects {
            for (name, block) in blocks(object) {
                let id = WorkloadId::of(object, namespace);
                found.hooks.extend(object["metadata"]["annotations"].get("helm.sh/hook").map(|_| id.clone()));
                found.resources.insert((id, name), keys::get(object, &block).cloned().unwrap_or_default());
            }
        }
        found
    }

    /// A field that is no quantity counts as unset, so that one garbled marker does not hide the others.
    pub fn get(&self, id: &FieldId) -> Option<Quantity> {
        let value = &self.resources.get(&id.container_id())?[id.field.side.name()][id.field.resource.name()];
        Quantity::from_value(Some(value).filter(|value| !value.is_null())?).ok()
    }

    pub fn sizes(&self, container: &ContainerId) -> Sizes {
        let mut sizes = Sizes::default();
        Field::ALL.into_iter().for_each(|field| sizes[field] = self.get(&FieldId::new(container, field)));
        sizes
    }

    pub fn fields(&self) -> impl Iterator<Item = FieldId> {
        self.resources.keys().flat_map(|container| Field::ALL.map(|field| FieldId::new(container, field)))
    }

    /// The fields that have a value.
    pub fn values(&self) -> Vec<(FieldId, Quantity)> {
        self.fields().filter_map(|id| self.get(&id).map(|value| (id, value))).collect()
    }
}
