//! The sizing policy: the layers that people write, and what they merge into.

use jiff::SignedDuration;
use schemars::JsonSchema;
use serde::Deserialize;

use super::scalars::{Amount, Duration, Percent};
use crate::model::units::days;
use crate::model::{Amounts, PerResource, Quantity, Resource};

/// Every layer merged.
#[derive(Clone, Debug, PartialEq)]
pub struct Policy {
    pub source: SourceChoice,
    pub bound: Bound,
    pub min_history: MinHistory,
    pub cooldown: SignedDuration,
    pub soak: SignedDuration,
    pub watch: SignedDuration,
    /// `None` leaves it to what is seen of the recommender.
    pub recommender_floor: Amounts,
    pub resources: PerResource<ResourcePolicy>,
    pub hpa: HpaPolicy,
    pub cut_operator_memory: bool,
    pub max_pod: Amounts,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct MinHistory {
    pub increase: SignedDuration,
    pub decrease: SignedDuration,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct ResourcePolicy {
    pub headroom: Percent,
    pub min_change: Percent,
    pub min_delta: Quantity,
    pub round_to: Quantity,
    pub limit: LimitPolicy,
    pub min: Option<Quantity>,
    pub max: Option<Quantity>,
    pub max_decrease: Option<Percent>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum SourceChoice {
    Auto,
    Vpa,
    Prometheus,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum Bound {
    Target,
    UpperBound,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum HpaPolicy {
    Auto,
    Hold,
    Ignore,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum LimitPolicy {
    Auto,
    Keep,
    Ratio,
    Equal,
    Remove,
}

impl Default for Policy {
    fn default() -> Self {
        let resource = |min_delta, round_to| ResourcePolicy {
            headroom: Percent::whole(0),
            min_change: Percent::whole(15),
            min_delta,
            round_to,
            limit: LimitPolicy::Auto,
            min: None,
            max: None,
            max_decrease: None,
        };
        Self {
            source: SourceChoice::Auto,
            bound: Bound::Target,
            min_history: MinHistory { increase: days(1), decrease: days(7) },
            cooldown: days(14),
            soak: days(8),
            watch: days(7),
            recommender_floor: Amounts::default(),
            resources: PerResource {
                cpu: resource(Quantity::millis(20), Quantity::millis(5)),
                memory: resource(Quantity::mebibytes(32), Quantity::mebibytes(1)),
            },
            hpa: HpaPolicy::Auto,
            cut_operator_memory: false,
            max_pod: Amounts::default(),
        }
    }
}

/// How containers are sized. What is left out comes from the layer above.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
#[schemars(rename = "Policy")]
pub(super) struct PolicyLayer {
    /// What gives the need. Default: auto, which is Prometheus where it has history, and else VPA.
    source: Option<SourceChoice>,
    /// Which of VPA's estimates becomes the request. Default: target.
    bound: Option<Bound>,
    /// How much history VPA must have before a request moves.
    min_history: MinHistoryLayer,
    /// How long after a rise in git a request does not fall. Default: 14d.
    cooldown: Option<Duration>,
    /// A request falls no lower than the highest recommendation of this span; 0s turns that off. Default: 8d.
    soak: Option<Duration>,
    /// How long after a cut in git a sign of harm undoes it; 0s turns that off. Default: 7d.
    watch: Option<Duration>,
    /// The least that VPA's recommender ever recommends for a pod. Default: as its flags say, or else 25m/250Mi and 15m/100Mi.
    pub(super) recommender_floor: AmountsLayer,
    /// Rules for CPU.
    cpu: ResourceLayer,
    /// Rules for memory.
    memory: ResourceLayer,
    /// What happens to a resource that an HPA or KEDA scales on by utilization. Default: auto.
    hpa: Option<HpaPolicy>,
    /// Whether memory may fall in an operator's object. Default: false.
    cut_operator_memory: Option<bool>,
    /// The largest pod that a node can take. Default: 90% of the largest node that the pod may run on.
    pub(super) max_pod: AmountsLayer,
}

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
#[schemars(rename = "MinHistory")]
struct MinHistoryLayer {
    /// Before a request rises. Default: 1d.
    increase: Option<Duration>,
    /// Before a request falls. Default: 7d.
    decrease: Option<Duration>,
}

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
#[schemars(rename = "Amounts")]
pub(super) struct AmountsLayer {
    cpu: Option<Amount>,
    memory: Option<Amount>,
}

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
#[schemars(rename = "ResourcePolicy")]
pub(super) struct ResourceLayer {
    /// Added to VPA's estimate. Default: 0%.
    headroom: Option<Percent>,
    /// A change under this share of the current request is not made. Default: 15%.
    min_change: Option<Percent>,
    /// A change under this amount is not made. Default: 20m of CPU, 32Mi of memory.
    pub(super) min_delta: Option<Amount>,
    /// Requests are rounded up to a multiple of this. Default: 5m of CPU, 1Mi of memory.
    pub(super) round_to: Option<Amount>,
    /// What happens to the limit when the request moves. Default: auto.
    limit: Option<LimitPolicy>,
    /// The lowest request that is written.
    pub(super) min: Option<Amount>,
    /// The highest request that is written.
    pub(super) max: Option<Amount>,
    /// The largest cut in one step, as a share of the current request.
    pub(super) max_decrease: Option<Percent>,
}

impl PolicyLayer {
    pub(super) fn apply_to(&self, policy: &mut Policy) {
        replace(&mut policy.source, self.source);
        replace(&mut policy.bound, self.bound);
        replace(&mut policy.min_history.increase, self.min_history.increase);
        replace(&mut policy.min_history.decrease, self.min_history.decrease);
        replace(&mut policy.cooldown, self.cooldown);
        replace(&mut policy.soak, self.soak);
        replace(&mut policy.watch, self.watch);
        replace(&mut policy.hpa, self.hpa);
        replace(&mut policy.cut_operator_memory, self.cut_operator_memory);
        for resource in Resource::ALL {
            replace(&mut policy.recommender_floor[resource], self.recommender_floor.of(resource));
            replace(&mut policy.max_pod[resource], self.max_pod.of(resource));
            self.resource(resource).apply_to(&mut policy.resources[resource]);
        }
    }

    pub(super) fn resource(&self, resource: Resource) -> &ResourceLayer {
        match resource {
            Resource::Cpu => &self.cpu,
            Resource::Memory => &self.memory,
        }
    }
}

impl AmountsLayer {
    pub(super) fn of(&self, resource: Resource) -> Option<Amount> {
        match resource {
            Resource::Cpu => self.cpu,
            Resource::Memory => self.memory,
        }
    }
}

impl ResourceLayer {
    fn apply_to(&self, policy: &mut ResourcePolicy) {
        replace(&mut policy.headroom, self.headroom);
        replace(&mut policy.min_change, self.min_change);
        replace(&mut policy.min_delta, self.min_delta);
        replace(&mut policy.round_to, self.round_to);
        replace(&mut policy.limit, self.limit);
        replace(&mut policy.min, self.min);
        replace(&mut policy.max, self.max);
        replace(&mut policy.max_decrease, self.max_decrease);
    }
}

fn replace<T>(merged: &mut T, written: Option<impl Into<T>>) {
    if let Some(written) = written {
        *merged = written.into();
    }
}
