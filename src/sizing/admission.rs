//! What the API server makes of a pod: LimitRange defaults and bounds, totals, and the QoS class.

use crate::model::units::{at_least, lower, unit};
use crate::model::{
    Container, Field, LimitRange, LimitRule, PerResource, PodTemplate, Quantity, Resource, Role, Side, Sizes,
};

/// A namespace's LimitRanges, merged into the strictest of each bound.
#[derive(Clone, Default)]
pub struct Rules {
    pub container: PerResource<Bounds>,
    pub pod: PerResource<Bounds>,
    pub defaults: PerResource<Defaults>,
    /// Such as ``LimitRange `limits` ``.
    pub label: String,
}

#[derive(Clone, Copy, Default, PartialEq)]
pub struct Bounds {
    pub min: Option<Quantity>,
    pub max: Option<Quantity>,
    pub max_ratio: Option<Quantity>,
}

/// Which of several LimitRanges supplies a default is not defined, so both extremes must work.
#[derive(Clone, Copy, Default)]
pub struct Defaults {
    pub request: Option<Quantity>,
    pub lowest_limit: Option<Quantity>,
    pub highest_limit: Option<Quantity>,
}

/// A request and a limit of one resource.
#[derive(Clone, Copy, Default)]
pub struct Pair {
    pub request: Option<Quantity>,
    pub limit: Option<Quantity>,
}

/// The bounds that a request and limit break.
#[derive(Clone, Copy, Default, PartialEq)]
pub struct Breaches {
    pub min: bool,
    pub max: bool,
    pub ratio: bool,
}

/// From the first to be evicted to the last.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Qos {
    BestEffort,
    Burstable,
    Guaranteed,
}

impl Rules {
    pub fn from_ranges(ranges: &[&LimitRange]) -> Self {
        let mut rules = Self::default();
        for resource in Resource::ALL {
            for rule in ranges.iter().flat_map(|range| &range.container) {
                rules.container[resource].tighten(rule, resource);
                let defaults = &mut rules.defaults[resource];
                defaults.request = defaults.request.max(rule.default_request[resource]);
                defaults.lowest_limit = lower(defaults.lowest_limit, rule.default_limit[resource]);
                defaults.highest_limit = defaults.highest_limit.max(rule.default_limit[resource]);
            }
            for rule in ranges.iter().flat_map(|range| &range.pod) {
                rules.pod[resource].tighten(rule, resource);
            }
        }
        let mut names: Vec<String> = ranges.iter().map(|range| format!("`{}`", range.name)).collect();
        names.sort();
        names.dedup();
        rules.label = format!("LimitRange {}", names.join(" or "));
        rules
    }

    /// A missing request takes the container's own limit before it takes any default.
    pub fn with_defaults(&self, resource: Resource, own: Pair) -> Pair {
        let defaults = self.defaults[resource];
        Pair { request: own.request.or(own.limit).or(defaults.request), limit: own.limit.or(defaults.highest_limit) }
    }

    pub fn admitted(&self, sizes: Sizes) -> Sizes {
        let pairs = PerResource::from_fn(|resource| self.with_defaults(resource, Pair::of(sizes, resource)));
        Sizes {
            requests: PerResource::from_fn(|resource| pairs[resource].request),
            limits: PerResource::from_fn(|resource| pairs[resource].limit),
        }
    }

    /// Whether a request is high enough for the container's minimum, and, if it is its first, for the default limit.
    pub fn allows_request(&self, resource: Resource, request: Quantity, is_first: bool) -> bool {
        let Bounds { min, max_ratio, .. } = self.container[resource];
        let limit = self.defaults[resource].highest_limit.filter(|_| is_first);
        Some(request) >= min && limit.zip(max_ratio).is_none_or(|(limit, ratio)| ratio_allows(request, limit, ratio))
    }

    /// What one pod counts for, with its overhead.
    pub fn total(&self, pod: &PodTemplate, field: Field, sizes: impl Fn(usize) -> Sizes) -> Quantity {
        let resource = field.resource;
        let total = Pair::total(&pod.containers, |at| self.with_defaults(resource, Pair::of(sizes(at), resource)));
        let amount = if field.side == Side::Requests { total.request } else { total.limit };
        amount.unwrap_or_default() + pod.overhead[resource].unwrap_or_default()
    }
}

impl Pair {
    pub fn of(sizes: Sizes, resource: Resource) -> Self {
        Self { request: sizes.requests[resource], limit: sizes.limits[resource] }
    }

    /// The most that the containers need at any one time.
    pub fn total(containers: &[Container], each: impl Fn(usize) -> Pair) -> Self {
        let phases = phases(containers);
        let peak = |side: fn(Pair) -> Option<Quantity>| {
            let sum = |phase: &Vec<usize>| phase.iter().filter_map(|&at| side(each(at))).reduce(|a, b| a + b);
            phases.iter().filter_map(sum).max()
        };
        Self { request: peak(|pair| pair.request), limit: peak(|pair| pair.limit) }
    }
}

/// The positions of the containers that run together: the app containers with every sidecar, then each init
/// container with the sidecars that start before it.
pub fn phases(containers: &[Container]) -> Vec<Vec<usize>> {
    let having =
        |wanted: fn(Role) -> bool| containers.iter().enumerate().filter(move |(_, c)| wanted(c.role)).map(|(at, _)| at);
    let running = having(|role| role != Role::Init).collect();
    let starting = having(|role| role == Role::Init)
        .map(|init| having(|role| role == Role::Sidecar).take_while(|&at| at < init).chain([init]).collect());
    std::iter::once(running).chain(starting).collect()
}

impl Bounds {
    fn tighten(&mut self, rule: &LimitRule, resource: Resource) {
        self.min = self.min.max(rule.min[resource]);
        self.max = lower(self.max, rule.max[resource]);
        self.max_ratio = lower(self.max_ratio, rule.max_ratio[resource]);
    }

    pub fn breaches(&self, Pair { request, limit }: Pair) -> Breaches {
        Breaches {
            min: self.min.is_some_and(|min| request < Some(min) || limit.is_some_and(|limit| limit < min)),
            max: self.max.is_some_and(|max| request > Some(max) || limit.is_none_or(|limit| limit > max)),
            ratio: self
                .max_ratio
                .is_some_and(|ratio| !request.zip(limit).is_some_and(|(r, l)| ratio_allows(r, l, ratio))),
        }
    }
}

impl Breaches {
    pub fn adds_to(self, before: Self) -> bool {
        (self.min && !before.min) || (self.max && !before.max) || (self.ratio && !before.ratio)
    }
}

/// In floating point and thousandths, as the LimitRanger plugin has it: it refuses 1100m over 1 at a ratio of 1.1.
fn ratio_allows(request: Quantity, limit: Quantity, ratio: Quantity) -> bool {
    let milli = Quantity::millis(1);
    let thousandths = |amount: Quantity| (amount.round_up_to(milli).nanos() / milli.nanos()) as f64;
    request > Quantity::ZERO
        && limit > Quantity::ZERO
        && thousandths(limit) / thousandths(request) * 1000.0 <= thousandths(ratio)
}

pub fn largest_limit(request: Quantity, ratio: Quantity, resource: Resource) -> Quantity {
    let limit = request.scale(ratio.nanos(), Quantity::units(1).nanos()).round_down_to(unit(resource));
    if ratio_allows(request, limit, ratio) { limit } else { limit - unit(resource) }
}

pub fn smallest_request(limit: Quantity, ratio: Quantity, resource: Resource) -> Quantity {
    let request = at_least(limit.scale(Quantity::units(1).nanos(), ratio.nanos()), resource);
    if ratio_allows(request, limit, ratio) { request } else { request + unit(resource) }
}

impl Qos {
    /// Of admitted sizes. An amount of zero counts as none.
    pub fn of(containers: impl Iterator<Item = Sizes>) -> Self {
        let (mut any, mut all) = (false, true);
        for (sizes, resource) in containers.flat_map(|sizes| Resource::ALL.map(|resource| (sizes, resource))) {
            let Pair { request, limit } = Pair::of(sizes, resource);
            any |= request.max(limit) > Some(Quantity::ZERO);
            all &= request == limit && limit > Some(Quantity::ZERO);
        }
        match (any, all) {
            (false, _) => Self::BestEffort,
            (true, false) => Self::Burstable,
            (true, true) => Self::Guaranteed,
        }
    }
}
