//! The objects that sizing looks at, from a cluster or from a render, with only the fields used.

use jiff::Timestamp;
use serde_json::Value;

use super::{Amounts, Container, Labels, PerResource, Quantity, Requirement, Resource, Sizes, Workload, WorkloadId};

#[derive(Clone, Debug, Default)]
pub struct Inventory {
    pub workloads: Vec<Workload>,
    pub vpas: Vec<Vpa>,
    pub checkpoints: Vec<Checkpoint>,
    pub recommenders: Vec<RecommenderFlags>,
    /// Those that have not finished.
    pub pods: Vec<Pod>,
    pub oom_kills: Vec<OomKill>,
    pub evictions: Vec<Eviction>,
    pub scalers: Vec<Scaler>,
    pub limit_ranges: Vec<LimitRange>,
    pub quotas: Vec<Quota>,
    /// The value and name of each PriorityClass that is a `globalDefault`. The lowest is the one that pods get.
    pub default_priorities: Vec<(i64, String)>,
    pub nodes: Vec<Node>,
    /// Argo CD's Applications, and Flux's Kustomizations, HelmReleases and sources.
    pub gitops: Vec<Value>,
}

#[derive(Clone, Debug, Default)]
pub struct Vpa {
    pub name: String,
    /// In the VPA's own namespace.
    pub target: WorkloadId,
    pub created: Option<Timestamp>,
    /// As spelled; `None` means `Recreate`.
    pub update_mode: Option<String>,
    pub policies: Vec<ContainerPolicy>,
    /// The policies in the last-applied annotation.
    pub applied_policies: Vec<ContainerPolicy>,
    pub recommendations: Vec<Recommendation>,
    /// The types of the conditions whose status is `True`.
    pub conditions: Vec<String>,
}

#[derive(Clone, Debug, Default)]
pub struct ContainerPolicy {
    /// A name, or `*`.
    pub container: String,
    pub off: bool,
    pub min_allowed: Amounts,
    pub max_allowed: Amounts,
    /// `None` means both, and an empty list neither.
    pub controlled_resources: Option<Vec<Resource>>,
    /// By `controlledValues`, where that is set.
    pub requests_only: Option<bool>,
}

#[derive(Clone, Debug, Default)]
pub struct Recommendation {
    pub container: String,
    pub target: Amounts,
    pub lower_bound: Amounts,
    pub upper_bound: Amounts,
    pub uncapped_target: Amounts,
}

#[derive(Clone, Debug, Default)]
pub struct Checkpoint {
    pub namespace: String,
    pub vpa: String,
    pub container: String,
    pub first_sample: Option<Timestamp>,
    pub last_sample: Option<Timestamp>,
    pub updated: Option<Timestamp>,
}

/// A container that runs VPA's recommender, as its flags set it up.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct RecommenderFlags {
    pub container: String,
    /// The least that it recommends for a pod.
    pub floor: PerResource<Quantity>,
    /// What it rounds each recommendation up to a multiple of.
    pub round_to: Amounts,
}

#[derive(Clone, Debug, Default)]
pub struct Pod {
    /// The workloads that it may belong to.
    pub owners: Vec<WorkloadId>,
    pub node: Option<String>,
    pub priority_class: Option<String>,
    /// With names, roles and sizes only. Injected ones are among them.
    pub containers: Vec<Container>,
    pub overhead: Amounts,
    /// The containers that are in a crash loop.
    pub crashing: Vec<String>,
    /// The containers that have restarted often and whose last run was short, each with the end of that run.
    pub short_runs: Vec<(String, Timestamp)>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct OomKill {
    /// The workloads that the pod may belong to: a ReplicaSet's name fits a Deployment and a Rollout alike.
    pub owners: Vec<WorkloadId>,
    pub container: String,
    pub at: Timestamp,
    /// The memory limit that the container ran with.
    pub limit: Option<Quantity>,
}

/// A pod that the kubelet evicted because its node ran short of memory.
#[derive(Clone, Debug, PartialEq)]
pub struct Eviction {
    pub owners: Vec<WorkloadId>,
    pub at: Timestamp,
}

/// A HorizontalPodAutoscaler or a KEDA ScaledObject.
#[derive(Clone, Debug, Default)]
pub struct Scaler {
    pub kind: String,
    pub name: String,
    pub target: WorkloadId,
    pub min_replicas: Option<u32>,
    pub max_replicas: Option<u32>,
    pub utilization: Vec<Utilization>,
    /// By one of KEDA's annotations, or by a `behavior` that never scales up.
    pub is_paused: bool,
    /// Only a live HPA that a controller has seen has one.
    pub status: Option<ScalerStatus>,
}

impl Scaler {
    /// Anything else only makes an HPA, which does the scaling.
    pub fn is_hpa(&self) -> bool {
        self.kind == "HorizontalPodAutoscaler"
    }
}

/// A metric that divides usage by requests.
#[derive(Clone, Debug, PartialEq)]
pub struct Utilization {
    pub resource: Resource,
    /// `None` is the whole pod.
    pub container: Option<String>,
    /// In per cent.
    pub target: Option<u32>,
    /// What the HPA last measured, in per cent.
    pub current: Option<u32>,
}

impl Utilization {
    pub fn covers(&self, container: &str) -> bool {
        self.container.as_ref().is_none_or(|name| name == container)
    }
}

#[derive(Clone, Copy, Debug)]
pub struct ScalerStatus {
    /// Its `ScalingActive` condition holds, and `AbleToScale` is not false.
    pub is_active: bool,
    pub replicas: u32,
    pub desired_replicas: u32,
    /// When it last scaled, or else was created.
    pub steady_since: Option<Timestamp>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct LimitRange {
    pub namespace: String,
    pub name: String,
    pub container: Vec<LimitRule>,
    pub pod: Vec<LimitRule>,
}

/// One item of a LimitRange, with the defaults that the API server fills in.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct LimitRule {
    pub min: Amounts,
    pub max: Amounts,
    pub default_limit: Amounts,
    pub default_request: Amounts,
    pub max_ratio: Amounts,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Quota {
    pub namespace: String,
    pub name: String,
    pub hard: Sizes,
    /// `None` for a quota that has no status, as in git.
    pub used: Option<Sizes>,
    /// `scopes` and `scopeSelector` together; the key is the scope's name.
    pub scopes: Vec<Requirement>,
}

#[derive(Clone, Debug, Default)]
pub struct Node {
    pub name: String,
    pub labels: Labels,
    pub taints: Vec<Taint>,
    pub allocatable: PerResource<Option<Quantity>>,
}

#[derive(Clone, Debug, Default)]
pub struct Taint {
    pub key: String,
    pub value: String,
    pub effect: String,
}
