//! The unit of a pull request: the request and limit of one resource of one container.

use crate::model::{ContainerDecision, Decision, Quantity, Resource, Sizes, WorkloadId};

/// A workload as one app of one environment renders it.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Target {
    pub environment: String,
    pub app: String,
    pub workload: WorkloadId,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Key {
    pub target: Target,
    pub container: String,
    pub resource: Resource,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Size {
    pub request: Option<Quantity>,
    pub limit: Option<Quantity>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Value {
    pub from: Size,
    pub to: Size,
    /// It answers an OOM kill.
    pub urgent: bool,
    /// It was wanted but could not be written. It is remembered so that it does not look new on every run.
    pub unwritten: bool,
}

impl Target {
    pub fn of(decision: &Decision) -> Self {
        Self {
            environment: decision.environment.clone(),
            app: decision.app.clone(),
            workload: decision.workload.clone(),
        }
    }
}

impl Key {
    pub fn of(decision: &Decision, container: &str, resource: Resource) -> Self {
        Self { target: Target::of(decision), container: container.to_owned(), resource }
    }
}

impl Size {
    pub fn of(sizes: &Sizes, resource: Resource) -> Self {
        Self { request: sizes.requests[resource], limit: sizes.limits[resource] }
    }

    /// What the scheduler reserves.
    pub fn reserved(self) -> Quantity {
        self.request.or(self.limit).unwrap_or_default()
    }

    /// Whether the request or the limit is lower than the other's. No limit is the highest one.
    pub fn is_below(self, other: Self) -> bool {
        let ceiling = |size: Self| size.limit.unwrap_or(Quantity::MAX);
        self.reserved() < other.reserved() || ceiling(self) < ceiling(other)
    }
}

impl Value {
    /// `None` where the decision changes nothing.
    pub fn of(container: &ContainerDecision, resource: Resource) -> Option<Self> {
        let (from, to) = (Size::of(&container.current, resource), Size::of(&container.new, resource));
        (from != to).then_some(Self { from, to, urgent: container.reasoning[resource].urgent, unwritten: false })
    }

    /// Every change of a decision.
    pub fn all(decision: &Decision) -> impl Iterator<Item = (Key, Self)> {
        let places =
            decision.containers.iter().flat_map(|container| Resource::ALL.map(|resource| (container, resource)));
        places.filter_map(|(container, resource)| {
            Self::of(container, resource).map(|value| (Key::of(decision, &container.name, resource), value))
        })
    }

    pub fn is_cut(&self) -> bool {
        self.to.is_below(self.from)
    }
}
