//! The commits that moved one resource of one container.

use jiff::SignedDuration;

use super::facts::WorkloadFacts;
use crate::model::units::days;
use crate::model::{Quantity, Resource, SizeChange, Sizes};

/// How long a commit may take to reach the cluster.
pub const TIME_TO_DEPLOY: SignedDuration = days(1);

#[derive(Clone, Copy)]
pub struct Timeline<'t> {
    facts: &'t WorkloadFacts<'t>,
    resource: Resource,
    all: &'t [SizeChange],
}

/// What a pod gets of one resource, defaults included.
#[derive(Clone, Copy, PartialEq)]
pub struct Level {
    pub request: Option<Quantity>,
    /// `Quantity::MAX` where there is none.
    pub limit: Quantity,
}

impl Level {
    pub fn is_below(self, other: Self) -> bool {
        self.request < other.request || self.limit < other.limit
    }

    pub fn highest(self, other: Self) -> Self {
        Self { request: self.request.max(other.request), limit: self.limit.max(other.limit) }
    }
}

impl<'t> Timeline<'t> {
    pub fn of(facts: &'t WorkloadFacts<'t>, container: &str, resource: Resource) -> Self {
        Self { facts, resource, all: facts.past(container).map_or(&[], |past| &past.changes) }
    }

    /// As the API server stores it, which rounds every amount up to a thousandth.
    pub fn level(self, sizes: Sizes) -> Level {
        let (admitted, stored) = (self.facts.rules.admitted(sizes), |it: Quantity| it.round_up_to(Quantity::millis(1)));
        Level {
            request: admitted.effective_request(self.resource).map(stored),
            limit: admitted.ceiling(self.resource).map_or(Quantity::MAX, stored),
        }
    }

    /// Newest first.
    pub fn changes(self) -> impl Iterator<Item = &'t SizeChange> {
        self.all.iter().filter(move |change| self.level(change.from) != self.level(change.to))
    }

    pub fn is_cut(self, change: &SizeChange) -> bool {
        self.level(change.to).is_below(self.level(change.from))
    }

    /// Newest first.
    pub fn cuts(self) -> impl Iterator<Item = &'t SizeChange> {
        self.changes().filter(move |change| self.is_cut(change))
    }

    /// A cut that the last change undid, and that change. Its pull request may have been open for a second watch.
    pub fn undone_cut(self) -> Option<(&'t SizeChange, &'t SizeChange)> {
        let (last, watch) = (self.changes().next()?, self.facts.policy.watch);
        let is_undone = |cut: &&SizeChange| {
            let old = self.level(cut.from);
            last.at.duration_since(cut.at) < watch.saturating_add(watch)
                && self.level(last.from).is_below(old)
                && !self.level(last.to).is_below(old)
        };
        Some((self.cuts().find(is_undone)?, last))
    }
}
