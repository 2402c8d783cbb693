//! The rules by which a limit is worked out from a request.

use jiff::Timestamp;

use super::admission::{Pair, largest_limit};
use crate::model::units::{at_least, lower};
use crate::model::{Note, Quantity, Resource};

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
    /// Findings that hold only if the draft ends up changing.
    pub if_changed: Vec<Note>,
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
    /// The limit for this request. `git` has the request that counts today, and the limit as it is spelled.
    pub fn at(&self, resource: Resource, git: Pair, request: Option<Quantity>) -> Option<Quantity> {
        let (old, moves, falls) = (git.limit, request != git.request, request < git.request);
        let Some(request) = request else { return old };
        let limit = match self.rule {
            Rule::Keep => return old,
            Rule::Remove => return None,
            Rule::Equal { always } => return if always || moves { Some(request) } else { old },
            _ if !moves => old?,
            Rule::Cover => old?.max(request),
            Rule::Ratio | Rule::RisingRatio { .. } | Rule::Margin => self.scaled(resource, git.request, old?, request),
        };
        let limit = limit.max(self.floor.unwrap_or_default());
        let by_ratio = self.max_ratio.map(|ratio| largest_limit(request, ratio, resource));
        // A cap stops a rise, but is no reason to lower a limit that is otherwise kept.
        let kept = old.filter(|_| self.rule != Rule::Ratio || !falls);
        let capped = lower(self.max, by_ratio).map_or(limit, |cap| limit.min(cap.max(kept.unwrap_or_default())));
        Some(if moves { capped.max(request) } else { capped })
    }

    fn scaled(&self, resource: Resource, current: Option<Quantity>, old: Quantity, request: Quantity) -> Quantity {
        let margin = request.scale(5, 4);
        let peak = if let Rule::RisingRatio { peak } = self.rule { peak } else { None };
        let wanted = match current.max(peak).filter(|current| *current > Quantity::ZERO) {
            None => margin,
            Some(current) if self.rule == Rule::Margin => margin.min(request.scale(old.nanos(), current.nanos())),
            Some(current) => request.scale(old.nanos(), current.nanos()),
        };
        let may_fall = self.rule == Rule::Ratio && Some(request) < current;
        match at_least(wanted, resource) {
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
