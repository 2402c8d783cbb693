//! The name of one request or limit of one container.

use super::{Field, Finding, Inventory, Quantity, WorkloadId};

/// A workload, and the name of one of its containers.
pub type ContainerId = (WorkloadId, String);

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct FieldId {
    pub workload: WorkloadId,
    pub container: String,
    pub field: Field,
}

impl FieldId {
    pub fn new((workload, container): &ContainerId, field: Field) -> Self {
        Self { workload: workload.clone(), container: container.clone(), field }
    }

    pub fn container_id(&self) -> ContainerId {
        (self.workload.clone(), self.container.clone())
    }

    /// Another field of the same container.
    pub fn with(&self, field: Field) -> Self {
        Self { field, ..self.clone() }
    }
}

impl Field {
    /// A value of this field, for a message or a record.
    pub fn spell(self, value: Option<Quantity>) -> String {
        value.map_or("unset".to_owned(), |value| value.canonical(self.resource))
    }
}

impl Finding {
    pub fn field(self, id: &FieldId) -> Self {
        self.workload(&id.workload).container(&id.container).resource(id.field.resource)
    }
}

impl Inventory {
    /// Every field that has a value.
    pub fn fields(&self) -> impl Iterator<Item = (FieldId, Quantity)> {
        let containers = self.workloads.iter().flat_map(|it| it.pod.containers.iter().map(|each| (&it.id, each)));
        containers.flat_map(|(workload, container)| {
            let id = (workload.clone(), container.name.clone());
            Field::ALL.into_iter().filter_map(move |field| Some((FieldId::new(&id, field), container.sizes[field]?)))
        })
    }
}
