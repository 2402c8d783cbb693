//! The kinds of workload, one row each. Reading an object, listing a cluster, snapshots and sizing all go by the rows.
//!
//! A kind with a pod template is a [`Shape`]. One whose pods an operator makes is an [`Operator`].

mod operator;
mod parts;
pub mod path;
mod shape;

use serde_json::Value;

pub use operator::{Operator, OperatorHeap, VpaTarget};
pub use parts::{Part, PartContainer, parts};
pub use shape::{FieldPath, PodSchedule, Shape, UpdateStrategy, field, field_mut, group_and_kind};

use crate::yaml::Place;

/// In the order in which their containers start.
pub const CONTAINER_LISTS: [&str; 2] = ["initContainers", "containers"];

pub const SHAPES: &[Shape] = &[
    Shape { creates: Some("ReplicaSet"), ..Shape::new("apps", "Deployment", UpdateStrategy::Deployment) },
    Shape::new("apps", "StatefulSet", UpdateStrategy::StatefulSet),
    Shape {
        replicas: &["status", "desiredNumberScheduled"],
        runs: PodSchedule::OnEachNode,
        ..Shape::new("apps", "DaemonSet", UpdateStrategy::DaemonSet)
    },
    Shape {
        pod_spec: &["spec", "jobTemplate", "spec", "template", "spec"],
        replicas: &["spec", "jobTemplate", "spec", "parallelism"],
        runs: PodSchedule::OnSchedule,
        creates: Some("Job"),
        ..Shape::new("batch", "CronJob", UpdateStrategy::None)
    },
    Shape { creates: Some("ReplicaSet"), ..Shape::new("argoproj.io", "Rollout", UpdateStrategy::Rollout) },
    // Only OpenShift has these, and an account there that has none to size needs no right to them.
    Shape {
        creates: Some("ReplicationController"),
        is_listed: false,
        ..Shape::new("apps.openshift.io", "DeploymentConfig", UpdateStrategy::DeploymentConfig)
    },
    // Most clusters have ten of these to a workload.
    Shape { is_listed: false, ..Shape::new("apps", "ReplicaSet", UpdateStrategy::None) },
    Shape {
        replicas: &["spec", "parallelism"],
        runs: PodSchedule::Once,
        is_listed: false,
        ..Shape::new("batch", "Job", UpdateStrategy::None)
    },
    Shape {
        pod_spec: &["template", "spec"],
        runs: PodSchedule::Never,
        is_listed: false,
        ..Shape::new("", "PodTemplate", UpdateStrategy::None)
    },
];

/// `None` for an object that is no workload. A kind's name counts only in its own API group.
pub fn of(object: &Value) -> Option<&'static Shape> {
    let (group, kind) = group_and_kind(object);
    // Before Kubernetes 1.16, the kinds of `apps` were also there.
    let group = if group == "extensions" { "apps" } else { group };
    SHAPES.iter().find(|shape| shape.group == group && shape.kind == kind)
}

/// For a reference, of which the group is not kept.
pub fn named(kind: &str) -> Option<&'static Shape> {
    SHAPES.iter().find(|shape| shape.kind == kind)
}

/// Whether it is a kind that keeps making pods, so that a new size can take effect.
pub fn is_resizable(kind: &str) -> bool {
    let makes_pods = |shape: &Shape| !matches!(shape.runs, PodSchedule::Once | PodSchedule::Never);
    named(kind).map_or_else(|| Operator::is_built_in(kind), makes_pods)
}

/// Whether it is a workload, or an operator's object.
pub fn has_sizes(object: &Value) -> bool {
    of(object).is_some() || !Operator::of(object).is_empty()
}

/// Where an object has, or would have, the `resources` of one container.
pub struct Block {
    /// The name of the workload, which an operator's object may have several of.
    pub workload: String,
    pub container: String,
    /// No other block of the object has it. It is the container's name wherever that will do.
    pub key: String,
    pub place: Place,
}

pub fn blocks(object: &Value) -> Vec<Block> {
    let mut found = Vec::new();
    if let Some(shape) = of(object) {
        let (pod, workload) = (Place::root(0).fields(shape.pod_spec), object["metadata"]["name"].as_str());
        for list in CONTAINER_LISTS {
            for (index, container) in field(object, shape.pod_spec)[list].as_array().into_iter().flatten().enumerate() {
                let container = container["name"].as_str().unwrap_or_default().to_owned();
                let (workload, place) = (workload.unwrap_or_default().to_owned(), pod.field(list).index(index));
                found.push(Block { workload, key: container.clone(), container, place: place.field("resources") });
            }
        }
        return found;
    }
    for part in parts(object) {
        for PartContainer { name, block, .. } in part.containers() {
            let key = if part.row.each.is_some() { format!("{}.{name}", part.part) } else { name.clone() };
            found.extend(block.ok().map(|place| Block { workload: part.name(), container: name, key, place }));
        }
    }
    found
}

/// Where a workload's pod spec is, or `None` for any other kind.
pub fn pod_spec_path(object: &Value) -> Option<FieldPath> {
    Some(of(object)?.pod_spec)
}

/// A workload's lists of containers and of init containers.
pub fn container_lists(object: &mut Value) -> impl Iterator<Item = &mut Vec<Value>> {
    let pod = pod_spec_path(object).and_then(|path| field_mut(object, path)?.as_object_mut());
    let lists = pod.into_iter().flatten().filter(|(key, _)| CONTAINER_LISTS.contains(&key.as_str()));
    lists.filter_map(|(_, list)| list.as_array_mut())
}
