//! The kinds that are read, and what each tells about.

use std::sync::LazyLock;

use serde::Deserialize;
use serde_json::Value;

use crate::model::Topic;
use crate::shapes::{self, SHAPES};
use crate::yaml;

#[derive(Clone, Copy, Debug)]
pub struct GroupKind {
    pub topic: Topic,
    pub group: &'static str,
    pub kind: &'static str,
    /// Whether every read of a cluster lists it, and not just one that finds a reference to it.
    pub is_listed: bool,
}

#[derive(Deserialize)]
struct DeployerKind {
    group: String,
    kind: String,
    spec: Value,
}

static DEPLOYER_KINDS: LazyLock<Vec<DeployerKind>> = LazyLock::new(|| yaml::rows(include_str!("deployers.yaml")));

/// All but the workloads and the deployers'.
const KINDS: &[(Topic, &str, &str)] = &[
    (Topic::Vpas, "autoscaling.k8s.io", "VerticalPodAutoscaler"),
    (Topic::Checkpoints, "autoscaling.k8s.io", "VerticalPodAutoscalerCheckpoint"),
    (Topic::Pods, "", "Pod"),
    (Topic::Scalers, "autoscaling", "HorizontalPodAutoscaler"),
    (Topic::Scalers, "keda.sh", "ScaledObject"),
    (Topic::LimitRanges, "", "LimitRange"),
    (Topic::Quotas, "", "ResourceQuota"),
    (Topic::PriorityClasses, "scheduling.k8s.io", "PriorityClass"),
    (Topic::Nodes, "", "Node"),
];

pub fn kinds() -> impl Iterator<Item = GroupKind> {
    let workloads = SHAPES.iter().map(|it| (Topic::Workloads, it.group, it.kind, it.is_listed));
    // Only a quota that is scoped by class needs these, so most accounts need no right to them.
    let others = KINDS.iter().map(|&(topic, group, kind)| (topic, group, kind, topic != Topic::PriorityClasses));
    let deployers = DEPLOYER_KINDS.iter().map(|it| (Topic::GitOps, it.group.as_str(), it.kind.as_str(), true));
    let all = others.chain(deployers).chain(workloads);
    all.map(|(topic, group, kind, is_listed)| GroupKind { topic, group, kind, is_listed })
}

/// `None` for a kind that is not read. A kind's name counts only in its own API group.
pub fn topic_of(object: &Value) -> Option<Topic> {
    match shapes::group_and_kind(object) {
        // Also the sources that no cluster is asked for.
        ("source.toolkit.fluxcd.io" | "source.extensions.fluxcd.io", _) => Some(Topic::GitOps),
        _ if shapes::has_sizes(object) => Some(Topic::Workloads),
        found => kinds().find(|it| (it.group, it.kind) == found).map(|it| it.topic),
    }
}

/// The fields of a deployer's object that a snapshot may hold. A Flux source with no row has a GitRepository's.
pub fn saved_spec(object: &Value) -> Option<&'static Value> {
    let row = |wanted: (&str, &str)| DEPLOYER_KINDS.iter().find(|it| (&*it.group, &*it.kind) == wanted);
    Some(&row(shapes::group_and_kind(object)).or_else(|| row(("source.toolkit.fluxcd.io", "GitRepository")))?.spec)
}
