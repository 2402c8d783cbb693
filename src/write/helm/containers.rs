//! The containers of a render, by workload and name.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

use crate::locate::trace::Slot;
use crate::model::{Field, Quantity, Sizes, WorkloadId, pod_spec_path};
use crate::write::overrides::CONTAINER_LISTS;

pub type ContainerId = (WorkloadId, String);

pub fn container_of(slot: &Slot) -> ContainerId {
    (slot.workload.clone(), slot.container.clone())
}

pub fn slot_in((workload, container): &ContainerId, field: Field) -> Slot {
    Slot { workload: workload.clone(), container: container.clone(), field }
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
        for (object, path) in objects.iter().filter_map(|object| Some((object, pod_spec_path(object)?))) {
            let (id, pod) = (WorkloadId::of(object, namespace), path.iter().fold(object, |value, key| &value[key]));
            for container in CONTAINER_LISTS.iter().filter_map(|list| pod[list].as_array()).flatten() {
                let name = container["name"].as_str().unwrap_or_default().to_owned();
                found.resources.insert((id.clone(), name), container["resources"].clone());
            }
            found.hooks.extend(object["metadata"]["annotations"].get("helm.sh/hook").map(|_| id));
        }
        found
    }

    /// A field that is no quantity counts as unset, so that one garbled marker does not hide the others.
    pub fn sizes(&self, container: &ContainerId) -> Option<Sizes> {
        let (resources, mut sizes) = (self.resources.get(container)?, Sizes::default());
        for field in Field::ALL {
            let value = resources[field.side.name()].get(field.resource.name()).filter(|value| !value.is_null());
            sizes[field] = value.and_then(|value| Quantity::from_value(value).ok());
        }
        Some(sizes)
    }

    pub fn get(&self, slot: &Slot) -> Option<Quantity> {
        self.sizes(&container_of(slot))?[slot.field]
    }

    pub fn slots(&self) -> impl Iterator<Item = Slot> {
        self.resources.keys().flat_map(|container| Field::ALL.map(|field| slot_in(container, field)))
    }
}
