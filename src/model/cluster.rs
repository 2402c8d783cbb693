//! What was seen of one cluster, and what was not.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use super::{Inventory, WorkloadUsage};

#[derive(Clone, Debug, Default)]
pub struct Cluster {
    /// What the config calls it: `--cluster`, a snapshot's label, or a context that the config lists.
    pub name: Option<String>,
    /// The kube context that a flag or the config chose.
    pub context: Option<String>,
    /// The URL of its API server, where it was read live.
    pub server: Option<String>,
    /// Empty where they were not read.
    pub capabilities: Capabilities,
    pub objects: Inventory,
    /// From Prometheus.
    pub usage: Vec<WorkloadUsage>,
    /// What a snapshot does not include. Its guards are skipped, and `no-data` says so.
    pub absent: BTreeSet<Topic>,
    /// What exists but could not be read. What its guard protects is held.
    pub unreadable: Vec<Unreadable>,
    /// The namespaces that were read; `None` is all of them.
    pub namespaces: Option<BTreeSet<String>>,
}

/// What a chart may ask about the cluster that it is installed on.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Capabilities {
    pub kube_version: Option<String>,
    pub api_versions: Vec<String>,
}

/// A kind of knowledge about a cluster. Snapshots store these names.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Topic {
    Vpas,
    Checkpoints,
    Workloads,
    Pods,
    Scalers,
    LimitRanges,
    Quotas,
    PriorityClasses,
    Nodes,
    #[serde(rename = "gitops")]
    GitOps,
    /// The history in Prometheus.
    Usage,
    /// In a snapshot of a later release.
    #[serde(other)]
    Unknown,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Unreadable {
    pub topic: Topic,
    /// `None` is every namespace.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub namespace: Option<String>,
    /// The cause, and what to grant or try.
    pub reason: String,
    /// The server refused it, as opposed to failing.
    pub forbidden: bool,
}

impl Unreadable {
    /// Whether a run that meets it has failed. An account may be denied a guard's data on purpose, but not the VPAs.
    pub fn is_failure(&self) -> bool {
        !self.forbidden || self.topic == Topic::Vpas
    }
}

impl Cluster {
    /// One of several clusters, of which nothing could be read. It covers no namespace.
    pub fn down(name: Option<String>, reason: &str) -> Self {
        let gap = Unreadable { topic: Topic::Vpas, namespace: None, reason: reason.to_owned(), forbidden: false };
        Self { name, unreadable: vec![gap], ..Self::default() }
    }

    /// One whose API server is not asked.
    pub fn unseen(name: Option<String>) -> Self {
        let absent = [Topic::Workloads, Topic::Pods, Topic::Scalers, Topic::LimitRanges, Topic::Quotas, Topic::Nodes];
        Self { name, absent: absent.into(), ..Self::default() }
    }

    /// What the ledger and pull requests call it.
    pub fn label(&self) -> &str {
        self.name.as_deref().unwrap_or("default")
    }

    /// Words to follow an object's name; none for a cluster that has no name.
    pub fn place(&self) -> String {
        self.name.as_ref().map(|name| format!(" in cluster `{name}`")).unwrap_or_default()
    }

    pub fn unreadable(&self, topic: Topic, namespace: &str) -> Option<&Unreadable> {
        let applies = |gap: &&Unreadable| gap.topic == topic && gap.namespace.as_deref().is_none_or(|n| n == namespace);
        self.unreadable.iter().find(applies)
    }

    /// Whether this namespace's VPAs were read, so that a missing one is known to be missing.
    pub fn covers(&self, namespace: &str) -> bool {
        self.namespaces.as_ref().is_none_or(|read| read.contains(namespace))
            && self.unreadable(Topic::Vpas, namespace).is_none()
    }
}

/// Whether two URLs are of one API server.
pub fn is_same_server(one: &str, other: &str) -> bool {
    let bare = |url: &str| url.trim_end_matches('/').trim_end_matches(":443").to_lowercase();
    bare(one) == bare(other)
}
