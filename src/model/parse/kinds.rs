//! The kinds that are read, and what each tells about.

use serde_json::Value;

use crate::model::Topic;
use crate::shapes::{self, SHAPES};

#[derive(Clone, Copy, Debug)]
pub struct GroupKind {
    pub topic: Topic,
    pub group: &'static str,
    pub kind: &'static str,
    /// Whether every read of a cluster lists it, and not just one that finds a reference to it.
    pub is_listed: bool,
}

/// All but the workloads.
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
    (Topic::GitOps, "argoproj.io", "Application"),
    (Topic::GitOps, "kustomize.toolkit.fluxcd.io", "Kustomization"),
    (Topic::GitOps, "helm.toolkit.fluxcd.io", "HelmRelease"),
    (Topic::GitOps, "source.toolkit.fluxcd.io", "GitRepository"),
    (Topic::GitOps, "source.toolkit.fluxcd.io", "HelmRepository"),
    (Topic::GitOps, "source.toolkit.fluxcd.io", "OCIRepository"),
    (Topic::GitOps, "source.extensions.fluxcd.io", "ArtifactGenerator"),
];

pub fn kinds() -> impl Iterator<Item = GroupKind> {
    let workloads = SHAPES.iter().map(|it| (Topic::Workloads, it.group, it.kind, it.is_listed));
    // Only a quota that is scoped by class needs these, so most accounts need no right to them.
    let others = KINDS.iter().map(|&(topic, group, kind)| (topic, group, kind, topic != Topic::PriorityClasses));
    others.chain(workloads).map(|(topic, group, kind, is_listed)| GroupKind { topic, group, kind, is_listed })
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
