//! The four numbers that size a container.

use std::ops::{Index, IndexMut};

use super::{Field, PerResource, Quantity, Resource, Side};

/// The CPU and memory of a Kubernetes resource list.
pub type Amounts = PerResource<Option<Quantity>>;

/// A container's requests and limits, as they are spelled out.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Sizes {
    pub requests: Amounts,
    pub limits: Amounts,
}

impl Sizes {
    /// What the scheduler reserves: a missing request with a limit counts as that limit.
    pub fn effective_request(&self, resource: Resource) -> Option<Quantity> {
        self.requests[resource].or(self.limits[resource])
    }

    /// The limit that is enforced: one of zero is none.
    pub fn ceiling(&self, resource: Resource) -> Option<Quantity> {
        self.limits[resource].filter(|limit| *limit != Quantity::ZERO)
    }

    /// Whether it has a request beside a limit of zero. That deploys only where the zero is taken for no limit.
    pub fn has_void_limit(&self, resource: Resource) -> bool {
        self.limits[resource] == Some(Quantity::ZERO) && self.requests[resource] > Some(Quantity::ZERO)
    }

    /// The fields in which the two differ.
    pub fn differences(&self, other: &Self) -> impl Iterator<Item = Field> {
        Field::ALL.into_iter().filter(move |&field| self[field] != other[field])
    }
}

impl Index<Field> for Sizes {
    type Output = Option<Quantity>;

    fn index(&self, field: Field) -> &Option<Quantity> {
        match field.side {
            Side::Requests => &self.requests[field.resource],
            Side::Limits => &self.limits[field.resource],
        }
    }
}

impl IndexMut<Field> for Sizes {
    fn index_mut(&mut self, field: Field) -> &mut Option<Quantity> {
        match field.side {
            Side::Requests => &mut self.requests[field.resource],
            Side::Limits => &mut self.limits[field.resource],
        }
    }
}
