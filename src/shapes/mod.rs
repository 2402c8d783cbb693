//! The kinds of workload, one row each. Reading an object, listing a cluster, snapshots and sizing all go by the rows.

mod shape;

use serde_json::Value;

pub use shape::{FieldPath, PodSchedule, Shape, UpdateStrategy, field, field_mut};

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
    named(kind).is_some_and(|shape| !matches!(shape.runs, PodSchedule::Once | PodSchedule::Never))
}

pub fn group_and_kind(object: &Value) -> (&str, &str) {
    let group = object["apiVersion"].as_str().and_then(|api| api.split_once('/')).map_or("", |(group, _)| group);
    (group, object["kind"].as_str().unwrap_or_default())
}

/// Where a workload's pod spec is, or `None` for any other kind.
pub fn pod_spec_path(object: &Value) -> Option<FieldPath> {
    Some(of(object)?.pod_spec)
}

/// A workload's lists of containers and of init containers.
pub fn container_lists(object: &mut Value) -> impl Iterator<Item = &mut Vec<Value>> {
    let pod = pod_spec_path(object).and_then(|path| field_mut(object, path)?.as_object_mut());
    let lists = pod.into_iter().flatten().filter(|(key, _)| matches!(key.as_str(), "initContainers" | "containers"));
    lists.filter_map(|(_, list)| list.as_array_mut())
}
