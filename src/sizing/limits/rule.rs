//! The rules by which a limit is worked out from a request.

use jiff::Timestamp;

use crate::model::Quantity;
use crate::model::units::{at_least, lower};
use crate::sizing::fit;
use crate::sizing::slot::{Note, Slot};

/// The default keeps the limit as it is.
#[derive(Clone, Default)]
pub struct Limit {
    pub rule: Rule,
    /// The least that it must be, after an OOM kill or by inheritance.
    pub floor: Option<Quantity>,
    /// The most that a LimitRange lets it rise to, and the largest ratio to the request.
    pub max: Option<Quantity>,
    pub max_ratio: Option<Quantity>,
    /// The OOM kill at the limit in git.
    pub killed: Option<Timestamp>,
    /// The request has been raised only so that the limit can reach its floor.
    pub needs_request: bool,
    /// Git has no request, and the one that the limit implies goes up with it.
    pub carries_request: bool,
    pub whole_cores: bool,
    /// Findings that hold only if the slot ends up changing.
    pub(super) if_changed: Vec<Note>,
}

#[derive(Clone, Copy, Default, PartialEq)]
pub enum Rule {
    #[default]
    Keep,
    /// Rises to keep a margin over the request, and never falls.
    Margin,
    /// Keeps its ratio to a rising request, and never falls. The limit stayed when the request fell from `peak`, so
    /// the ratio is to that; otherwise each swing would multiply the limit.
    RisingRatio {
        peak: Option<Quantity>,
    },
    Ratio,
    /// Rises to the request, and never falls.
    Cover,
    /// Equals a request that moves, and with `always` one that does not.
    Equal {
        always: bool,
    },
    Remove,
}

impl Limit {
    pub fn at(&self, slot: &Slot) -> Option<Quantity> {
        let old = slot.current_limit();
        let Some(request) = slot.request else { return old };
        let limit = match self.rule {
            Rule::Keep => return old,
            Rule::Remove => return None,
            Rule::Equal { always } => return if always || slot.moves() { Some(request) } else { old },
            _ if !slot.moves() => old?,
            Rule::Cover => old?.max(request),
            Rule::Ratio | Rule::RisingRatio { .. } | Rule::Margin => self.scaled(slot, old?, request),
        };
        let limit = limit.max(self.floor.unwrap_or_default());
        let by_ratio = self.max_ratio.map(|ratio| fit::largest_limit(request, ratio, slot.resource));
        // A cap stops a rise, but is no reason to lower a limit that is otherwise kept.
        let kept = old.filter(|_| self.rule != Rule::Ratio || !slot.direction().is_lt());
        let capped = lower(self.max, by_ratio).map_or(limit, |cap| limit.min(cap.max(kept.unwrap_or_default())));
        Some(if slot.moves() { capped.max(request) } else { capped })
    }

    fn scaled(&self, slot: &Slot, old: Quantity, request: Quantity) -> Quantity {
        let margin = request.scale(5, 4);
        let peak = if let Rule::RisingRatio { peak } = self.rule { peak } else { None };
        let wanted = match slot.current.max(peak).filter(|current| *current > Quantity::ZERO) {
            None => margin,
            Some(current) if self.rule == Rule::Margin => margin.min(request.scale(old.nanos(), current.nanos())),
            Some(current) => request.scale(old.nanos(), current.nanos()),
        };
        let may_fall = self.rule == Rule::Ratio && slot.direction().is_lt();
        match at_least(wanted, slot.resource) {
            whole if may_fall => whole.min(old),
            whole if wanted > old => whole,
            _ => old,
        }
    }

    /// Whether the limit is the request, so that only a higher request can raise it.
    pub fn is_request(&self) -> bool {
        matches!(self.rule, Rule::Equal { .. }) || self.carries_request
    }
}
