//! The unit of a pull request: the request and limit of one resource of one container.

use crate::model::{ContainerDecision, Decision, Quantity, Resource, Sizes, WorkloadKey};

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct ResizeKey {
    pub target: WorkloadKey,
    pub container: String,
    pub resource: Resource,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Allocation {
    pub request: Option<Quantity>,
    pub limit: Option<Quantity>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Resize {
    pub from: Allocation,
    pub to: Allocation,
    /// What a LimitRange reserves where `from` has neither a request nor a limit.
    pub default_request: Option<Quantity>,
    /// It answers an OOM kill, or undoes a cut.
    pub urgent: bool,
    /// It undoes a cut.
    pub undoes: bool,
    /// It was wanted but could not be written. It is remembered so that it does not look new on every run.
    pub unwritten: bool,
}

impl ResizeKey {
    pub fn of(decision: &Decision, container: &str, resource: Resource) -> Self {
        Self { target: WorkloadKey::of(decision), container: container.to_owned(), resource }
    }

    /// Those of a decision, each with its container.
    pub fn all(decision: &Decision) -> impl Iterator<Item = (Self, &ContainerDecision)> {
        decision.values().map(|(it, resource)| (Self::of(decision, &it.name, resource), it))
    }
}

impl Allocation {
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

impl Resize {
    /// `None` where the decision changes nothing.
    pub fn of(container: &ContainerDecision, resource: Resource) -> Option<Self> {
        let (from, to) = (Allocation::of(&container.current, resource), Allocation::of(&container.new, resource));
        let default_request = container.default_requests[resource].filter(|_| from == Allocation::default());
        let (urgent, undoes) = (container.reasoning[resource].urgent, container.reasoning[resource].regressed);
        (from != to).then_some(Self { from, to, default_request, urgent, undoes, unwritten: false })
    }

    fn before(&self) -> Allocation {
        Allocation { request: self.from.request.or(self.default_request), ..self.from }
    }

    pub fn is_cut(&self) -> bool {
        self.to.is_below(self.before())
    }

    /// How much more each pod reserves afterwards. Negative for a saving.
    pub fn shift(&self) -> Quantity {
        self.to.reserved() - self.before().reserved()
    }

    /// Whether it goes further from git's value than `other` does, or the other way.
    pub fn overshoots(&self, other: &Self) -> bool {
        if self.is_cut() { self.to.is_below(other.to) } else { other.to.is_below(self.to) }
    }
}
