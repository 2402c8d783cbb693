//! Workloads, reduced to what decides their size.

use std::collections::BTreeMap;
use std::fmt;

use serde::{Deserialize, Serialize};

use super::{Amounts, Deployer, Quantity, Side, Sizes};
use crate::shapes::{self, PodSchedule, VpaTarget};
use crate::yaml::text;

pub type Labels = BTreeMap<String, String>;

#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct WorkloadId {
    /// Empty for an object that renders with no namespace and is given none.
    pub namespace: String,
    pub kind: String,
    pub name: String,
}

impl WorkloadId {
    /// The identity of an object of any kind.
    pub fn of(object: &serde_json::Value, default_namespace: Option<&str>) -> Self {
        let namespace = object["metadata"]["namespace"].as_str().filter(|each| !each.is_empty()).or(default_namespace);
        let namespace = namespace.unwrap_or_default().to_owned();
        Self { namespace, kind: text(&object["kind"]).into(), name: text(&object["metadata"]["name"]).into() }
    }

    /// That of the workload which has this block of the object.
    pub fn of_block(object: &serde_json::Value, default_namespace: Option<&str>, block: &shapes::Block) -> Self {
        Self { name: block.workload.clone(), ..Self::of(object, default_namespace) }
    }

    pub fn runs(&self) -> PodSchedule {
        shapes::named(&self.kind).map_or(PodSchedule::Always, |shape| shape.runs)
    }
}

impl fmt::Display for WorkloadId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.namespace.as_str() {
            "" => write!(f, "{} {}", self.kind, self.name),
            namespace => write!(f, "{} {namespace}/{}", self.kind, self.name),
        }
    }
}

/// An object with a pod template, a Rollout that borrows one, or what an operator's object says of its pods.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Workload {
    pub id: WorkloadId,
    pub api_version: String,
    /// `spec.replicas`, a CronJob's parallelism, or a live DaemonSet's scheduled pods.
    pub replicas: Option<u32>,
    pub surge: Surge,
    pub update: Update,
    pub update_hold: Option<UpdateHold>,
    /// The annotation or label, as `KEY: VALUE`, for which Flux leaves it as it is.
    pub flux_skip: Option<String>,
    /// What a VPA finds its pods by. For a CronJob that is all of its pods' labels.
    pub selector: Vec<Requirement>,
    /// Empty for a Rollout with a `workload_ref`.
    pub pod: PodTemplate,
    pub workload_ref: Option<WorkloadId>,
    pub opt_out: OptOut,
    /// Who deployed it, by its labels and annotations.
    pub deployers: Vec<Deployer>,
    /// The operator's object that controls it.
    pub controller: Option<WorkloadId>,
    /// Its first owner, since not every operator marks its object as the controller.
    pub first_owner: Option<WorkloadId>,
    /// The Knative Service of which it runs a revision.
    pub knative_service: Option<String>,
    /// A Flagger Canary that is rendered beside it has it as its target.
    pub has_canary: bool,
    /// Set where it is an operator's object, or one part of that.
    pub operated: Option<Box<Operated>>,
}

/// What an operator makes of its object.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Operated {
    /// The whole object, as owner references name it.
    pub object: WorkloadId,
    /// The workloads that it may make, by their usual names.
    pub makes: Vec<WorkloadId>,
    /// The object's other parts have the same containers, so that only a name tells their workloads apart.
    pub has_twin_parts: bool,
    pub vpa_target: VpaTarget,
    pub has_defaults: bool,
    /// Those of its defaults that are known without seeing them run.
    pub default_requests: Amounts,
    /// By container: the sizes in the fields that lose to the one which is written.
    pub beneath: BTreeMap<String, Sizes>,
    /// By container: the path to its sizes, where a list on the way has no item for it.
    pub unlisted: BTreeMap<String, String>,
    pub caution: Option<String>,
}

/// The pods that exist beside `replicas` during an update. Blue-green is 100 per cent.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Surge {
    #[default]
    None,
    Pods(u32),
    Percent(u32),
}

/// What keeps a new pod template from some or all of the pods.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum UpdateHold {
    Paused,
    /// A StatefulSet's pods below this ordinal are not updated.
    Partition(u32),
}

/// How a new pod template reaches the pods.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Update {
    /// Some pods stay up, however few there are.
    #[default]
    Rolling,
    /// This many pods may be down at once. `u32::MAX` is all of them.
    Unavailable(u32),
    Recreate,
    OnDelete,
    /// A DeploymentConfig that is paused, or has no `ConfigChange` trigger.
    Manual,
}

/// The `rightsizer.dev/ignore` annotation.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum OptOut {
    #[default]
    No,
    Workload,
    Containers(Vec<String>),
}

impl OptOut {
    /// Whether it is neither `true`, `false` nor a list of containers that exist.
    pub fn is_mistyped(&self, exists: impl Fn(&str) -> bool) -> bool {
        matches!(self, Self::Containers(names) if names.is_empty() || !names.iter().all(|name| exists(name)))
    }

    /// A mistyped one covers them all.
    pub fn covers(&self, container: &str, exists: impl Fn(&str) -> bool) -> bool {
        match self {
            Self::No => false,
            Self::Workload => true,
            Self::Containers(names) => names.iter().any(|name| name == container) || self.is_mistyped(exists),
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct PodTemplate {
    /// Init containers first, each list in its own order.
    pub containers: Vec<Container>,
    pub labels: Labels,
    pub has_pod_resources: bool,
    pub overhead: Amounts,
    pub priority_class: Option<String>,
    pub has_deadline: bool,
    pub placement: Placement,
}

impl PodTemplate {
    pub fn container(&self, name: &str) -> Option<&Container> {
        self.containers.iter().find(|container| container.name == name)
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Container {
    pub name: String,
    pub role: Role,
    pub sizes: Sizes,
    /// The sizes as they were submitted, where GKE Autopilot has raised some of them.
    pub submitted: Option<Sizes>,
    pub heaps: Vec<Heap>,
    pub cpu_variables: Vec<CpuVariable>,
    /// It runs the `pause` image.
    pub is_pause: bool,
}

/// A variable that Kubernetes fills in from a container's CPU, such as `GOMAXPROCS`.
#[derive(Clone, Debug, PartialEq)]
pub struct CpuVariable {
    pub name: String,
    /// The container whose CPU it is.
    pub container: String,
    pub side: Side,
    /// The value is the CPU divided by this, rounded up.
    pub divisor: Quantity,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Role {
    #[default]
    App,
    Init,
    /// An init container with `restartPolicy: Always`.
    Sidecar,
}

/// A runtime's memory setting. `setting` is its name alone, such as `-Xmx`, and never a variable's value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Heap {
    Fixed {
        setting: &'static str,
        size: Quantity,
    },
    /// Memory beside the heap, such as the JVM's direct buffers.
    Native {
        setting: &'static str,
        size: Quantity,
    },
    ShareOfLimit {
        setting: &'static str,
    },
    ShareOfRequest {
        setting: &'static str,
    },
    /// Its value comes from a Secret, or from a variable that is not in git.
    Unknown {
        setting: &'static str,
    },
}

/// Where a pod may be scheduled.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Placement {
    pub node_name: Option<String>,
    pub node_selector: Labels,
    /// Required node affinity: any one term must hold, with all of its requirements. `matchFields` keep their key.
    pub affinity: Vec<Vec<Requirement>>,
    pub tolerations: Vec<Toleration>,
}

/// A selector's requirement, with the operator as Kubernetes spells it.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Requirement {
    pub key: String,
    pub operator: String,
    pub values: Vec<String>,
}

/// Fields that are left out are empty.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Toleration {
    pub key: String,
    pub operator: String,
    pub value: String,
    pub effect: String,
}
