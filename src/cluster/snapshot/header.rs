//! What a saved snapshot records beside its objects: without it, "none" and "not read" would look alike.

use std::collections::BTreeSet;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::model::{Cluster, Topic, Unreadable};

/// The List's field that holds it.
pub const FIELD: &str = "rightsizer";
const VERSION: u64 = 1;

pub const TOPICS: [(Topic, &str); 10] = [
    (Topic::Vpas, "vpas"),
    (Topic::Checkpoints, "checkpoints"),
    (Topic::Workloads, "workloads"),
    (Topic::Pods, "pods"),
    (Topic::Scalers, "scalers"),
    (Topic::LimitRanges, "limitRanges"),
    (Topic::Quotas, "quotas"),
    (Topic::PriorityClasses, "priorityClasses"),
    (Topic::Nodes, "nodes"),
    (Topic::GitOps, "gitops"),
];

/// Topics are kept as text, so that those of a later release are passed over.
#[derive(Serialize, Deserialize)]
pub struct Header {
    version: u64,
    taken: Option<Timestamp>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub namespaces: Option<BTreeSet<String>>,
    topics: Vec<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    unreadable: Vec<Gap>,
}

#[derive(Serialize, Deserialize)]
struct Gap {
    topic: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    namespace: Option<String>,
    reason: String,
    forbidden: bool,
}

impl Header {
    pub fn of(cluster: &Cluster, now: Timestamp) -> Self {
        let name = |topic| TOPICS.iter().find(|(known, _)| *known == topic).map_or("", |(_, name)| name).to_owned();
        let gap = |gap: &Unreadable| Gap {
            topic: name(gap.topic),
            namespace: gap.namespace.clone(),
            reason: gap.reason.clone(),
            forbidden: gap.forbidden,
        };
        let read = TOPICS.iter().filter(|(topic, _)| !cluster.absent.contains(topic));
        Self {
            version: VERSION,
            taken: Timestamp::from_second(now.as_second()).ok(),
            namespaces: cluster.namespaces.clone(),
            topics: read.map(|(_, name)| name.to_string()).collect(),
            unreadable: cluster.unreadable.iter().map(gap).collect(),
        }
    }

    pub fn parse(value: &Value) -> Result<Self, String> {
        match value["version"].as_u64() {
            Some(version) if version > VERSION => {
                Err(format!("it has format {version}, and this release reads {VERSION}; upgrade rightsizer"))
            }
            _ => Self::deserialize(value).map_err(|cause| format!("`{FIELD}`: {cause}; take the snapshot again")),
        }
    }

    pub fn topics(&self) -> impl Iterator<Item = Topic> {
        self.topics.iter().filter_map(|name| topic(name))
    }

    pub fn unreadable(&self) -> impl Iterator<Item = Unreadable> {
        self.unreadable.iter().filter_map(|gap| {
            let (namespace, reason) = (gap.namespace.clone(), gap.reason.clone());
            Some(Unreadable { topic: topic(&gap.topic)?, namespace, reason, forbidden: gap.forbidden })
        })
    }
}

fn topic(name: &str) -> Option<Topic> {
    TOPICS.iter().find(|(_, known)| *known == name).map(|(topic, _)| *topic)
}
