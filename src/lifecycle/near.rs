//! When two sizes are too near for their difference to matter.

use super::value::{Allocation, Resize};
use crate::config::ResourcePolicy;
use crate::model::Quantity;

impl Allocation {
    /// Whether neither number is as far from this one's as both `minChange` and `minDelta`.
    pub fn is_near(self, other: Self, policy: &ResourcePolicy) -> bool {
        let near = |ours: Option<Quantity>, theirs: Option<Quantity>| match (ours, theirs) {
            (Some(ours), Some(theirs)) if ours != theirs => {
                ours.max(theirs) - ours.min(theirs) < policy.min_delta.max(policy.min_change.of(ours))
            }
            _ => ours == theirs,
        };
        near(self.request, other.request) && near(self.limit, other.limit)
    }
}

impl Resize {
    /// Whether both go the same way, to about the same place.
    pub fn is_like(&self, other: &Self, policy: &ResourcePolicy) -> bool {
        self.is_cut() == other.is_cut() && self.to.is_near(other.to, policy)
    }
}
