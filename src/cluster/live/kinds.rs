//! The kinds that are listed, and which of them a server has.

use std::fmt;

use serde_json::Value;

use super::api::{Api, Failure};
use crate::model::Topic;

#[derive(Debug, PartialEq)]
pub struct Kind {
    pub topic: Topic,
    pub group: &'static str,
    /// `None` for a custom resource: the server says whether it has it, and in which version.
    version: Option<&'static str>,
    pub plural: &'static str,
    pub name: &'static str,
}

const fn builtin(
    topic: Topic,
    group: &'static str,
    version: &'static str,
    plural: &'static str,
    name: &'static str,
) -> Kind {
    Kind { topic, group, version: Some(version), plural, name }
}

const fn custom(topic: Topic, group: &'static str, plural: &'static str, name: &'static str) -> Kind {
    Kind { topic, group, version: None, plural, name }
}

pub const KINDS: &[Kind] = &[
    custom(Topic::Vpas, "autoscaling.k8s.io", "verticalpodautoscalers", "VerticalPodAutoscaler"),
    builtin(Topic::Pods, "", "v1", "pods", "Pod"),
    custom(
        Topic::Checkpoints,
        "autoscaling.k8s.io",
        "verticalpodautoscalercheckpoints",
        "VerticalPodAutoscalerCheckpoint",
    ),
    builtin(Topic::Workloads, "apps", "v1", "deployments", "Deployment"),
    builtin(Topic::Workloads, "apps", "v1", "statefulsets", "StatefulSet"),
    builtin(Topic::Workloads, "apps", "v1", "daemonsets", "DaemonSet"),
    builtin(Topic::Workloads, "batch", "v1", "cronjobs", "CronJob"),
    custom(Topic::Workloads, "argoproj.io", "rollouts", "Rollout"),
    builtin(Topic::Scalers, "autoscaling", "v2", "horizontalpodautoscalers", "HorizontalPodAutoscaler"),
    custom(Topic::Scalers, "keda.sh", "scaledobjects", "ScaledObject"),
    builtin(Topic::LimitRanges, "", "v1", "limitranges", "LimitRange"),
    builtin(Topic::Quotas, "", "v1", "resourcequotas", "ResourceQuota"),
    builtin(Topic::Nodes, "", "v1", "nodes", "Node"),
    custom(Topic::GitOps, "argoproj.io", "applications", "Application"),
    custom(Topic::GitOps, "kustomize.toolkit.fluxcd.io", "kustomizations", "Kustomization"),
    custom(Topic::GitOps, "helm.toolkit.fluxcd.io", "helmreleases", "HelmRelease"),
    custom(Topic::GitOps, "source.toolkit.fluxcd.io", "gitrepositories", "GitRepository"),
    custom(Topic::GitOps, "source.toolkit.fluxcd.io", "helmrepositories", "HelmRepository"),
    custom(Topic::GitOps, "source.toolkit.fluxcd.io", "ocirepositories", "OCIRepository"),
    custom(Topic::GitOps, "source.extensions.fluxcd.io", "artifactgenerators", "ArtifactGenerator"),
];

/// Listed only where a Rollout's `workloadRef` or a quota's scope names one: most clusters have ten ReplicaSets to a
/// workload, and most accounts need no right to PriorityClasses.
pub const ON_DEMAND: &[Kind] = &[
    builtin(Topic::Workloads, "apps", "v1", "replicasets", "ReplicaSet"),
    builtin(Topic::Workloads, "", "v1", "podtemplates", "PodTemplate"),
    builtin(Topic::PriorityClasses, "scheduling.k8s.io", "v1", "priorityclasses", "PriorityClass"),
];

impl fmt::Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.group {
            "" => f.write_str(self.plural),
            group => write!(f, "{}.{group}", self.plural),
        }
    }
}

/// A kind, in the version that this server prefers.
#[derive(Clone)]
pub struct Served {
    pub kind: &'static Kind,
    pub api_version: String,
}

impl Served {
    pub fn builtin(kind: &'static Kind) -> Option<Self> {
        let version = kind.version?;
        let api_version = if kind.group.is_empty() { version.to_owned() } else { format!("{}/{version}", kind.group) };
        Some(Self { kind, api_version })
    }

    pub fn path(&self, namespace: Option<&str>) -> String {
        let root = if self.kind.group.is_empty() { "api" } else { "apis" };
        let scope = namespace.map(|namespace| format!("/namespaces/{namespace}")).unwrap_or_default();
        format!("/{root}/{}{scope}/{}", self.api_version, self.kind.plural)
    }
}

/// The kinds that exist. Listing cannot tell: an account gets 403 for a kind that it may not read, installed or not.
pub async fn discover(api: &Api) -> Result<Vec<Served>, Failure> {
    let index = api.json("/apis").await?;
    let groups = index["groups"].as_array().ok_or(Failure::NotKubernetes)?;
    let is_ours = |group: &&Value| KINDS.iter().any(|kind| kind.version.is_none() && group["name"] == kind.group);
    // Each group lists its preferred version first.
    let versions = groups.iter().filter(is_ours).flat_map(|group| group["versions"].as_array()).flatten();
    let versions: Vec<&str> = versions.filter_map(|version| version["groupVersion"].as_str()).collect();
    let ask = async |version: &&str| api.json(&format!("/apis/{version}")).await;
    let offers = futures::future::try_join_all(versions.iter().map(ask)).await?;
    let find = |kind: &'static Kind| {
        let serves = |(version, offer): &(&&str, &Value)| {
            let mut resources = offer["resources"].as_array().into_iter().flatten();
            version.split('/').next() == Some(kind.group) && resources.any(|resource| resource["name"] == kind.plural)
        };
        versions.iter().zip(&offers).find(serves).map(|(version, _)| Served { kind, api_version: version.to_string() })
    };
    Ok(KINDS.iter().filter_map(|kind| Served::builtin(kind).or_else(|| find(kind))).collect())
}
