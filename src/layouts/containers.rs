//! Where an object's containers have their `resources`, and what a render holds there.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value, json};

use crate::model::{ContainerId, Field, FieldId, Quantity, Sizes, WorkloadId, sizes_of};
use crate::render::helm::keys;
pub use crate::shapes::{CONTAINER_LISTS, blocks};
use crate::yaml::Place;

/// The place of a field in the `resources` at `block`.
pub fn field_in(block: &Place, field: Field) -> Place {
    block.fields(&[field.side.name(), field.resource.name()])
}

/// `None` where one of them is no quantity.
pub fn sizes_at(object: &Value, block: &Place) -> Option<Sizes> {
    sizes_of(&json!({"resources": keys::get(object, block)})).ok()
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
    /// Argo CD's hooks. They are rendered like any workload, and made anew for each sync.
    pub sync_hooks: BTreeSet<WorkloadId>,
}

impl Containers {
    pub fn of(objects: &[Value], namespace: Option<&str>) -> Self {
        let mut found = Self::default();
        for object in objects {
            for block in blocks(object) {
                let id = WorkloadId::of_block(object, namespace, &block);
                let marked = |key: &str| object["metadata"]["annotations"].get(key).map(|_| id.clone());
                found.hooks.extend(marked("helm.sh/hook"));
                found.sync_hooks.extend(marked("argocd.argoproj.io/hook"));
                found
                    .resources
                    .insert((id, block.container), keys::get(object, &block.place).cloned().unwrap_or_default());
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
