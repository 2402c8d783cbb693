//! What has to be known of a kind of workload.

use serde_json::Value;

/// The keys that lead from an object to one of its fields.
pub type FieldPath = &'static [&'static str];

#[derive(Clone, Copy)]
pub struct Shape {
    pub group: &'static str,
    pub kind: &'static str,
    /// Each container that this lists has its own `resources`.
    pub pod_spec: FieldPath,
    pub replicas: FieldPath,
    pub runs: PodSchedule,
    pub strategy: UpdateStrategy,
    /// The kind that it makes to own its pods, each named `NAME-SUFFIX`.
    pub creates: Option<&'static str>,
    /// Whether every read of a cluster lists it, and not just one that finds a reference to it.
    pub is_listed: bool,
}

/// When and where a workload has pods.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PodSchedule {
    Always,
    OnEachNode,
    OnSchedule,
    /// So its template cannot be changed.
    Once,
    /// It only lends its template.
    Never,
}

/// The kind whose fields and defaults describe its updates.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum UpdateStrategy {
    None,
    Deployment,
    StatefulSet,
    DaemonSet,
    Rollout,
    DeploymentConfig,
}

impl Shape {
    /// A kind with `spec.replicas` and `spec.template`.
    pub const fn new(group: &'static str, kind: &'static str, strategy: UpdateStrategy) -> Self {
        Self {
            group,
            kind,
            pod_spec: &["spec", "template", "spec"],
            replicas: &["spec", "replicas"],
            runs: PodSchedule::Always,
            strategy,
            creates: None,
            is_listed: true,
        }
    }

    /// The parent of its pod spec, which has the pods' labels.
    pub fn pod_template(&self) -> FieldPath {
        self.pod_spec.split_last().map_or(&[], |(_, parent)| parent)
    }
}

/// Null for a field that is missing.
pub fn field(object: &Value, path: FieldPath) -> &Value {
    path.iter().fold(object, |parent, key| &parent[key])
}

pub fn field_mut(object: &mut Value, path: FieldPath) -> Option<&mut Value> {
    path.iter().try_fold(object, |parent, key| parent.get_mut(key))
}

pub fn group_and_kind(object: &Value) -> (&str, &str) {
    let group = object["apiVersion"].as_str().and_then(|api| api.split_once('/')).map_or("", |(group, _)| group);
    (group, object["kind"].as_str().unwrap_or_default())
}
