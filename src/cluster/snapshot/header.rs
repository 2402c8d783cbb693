//! What a saved snapshot records beside its objects: without it, "none" and "not read" would look alike.

use std::collections::BTreeSet;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::model::{Cluster, Topic, Unreadable, WorkloadUsage, kinds};

/// The List's field that holds it.
pub const FIELD: &str = "rightsizer";
const VERSION: u64 = 1;

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct SnapshotHeader {
    version: u64,
    taken: Option<Timestamp>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub namespaces: Option<BTreeSet<String>>,
    pub topics: BTreeSet<Topic>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub unreadable: Vec<Unreadable>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub kube_version: Option<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub api_versions: Vec<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub usage: Vec<WorkloadUsage>,
}

impl SnapshotHeader {
    pub fn of(cluster: &Cluster, now: Timestamp) -> Self {
        Self {
            version: VERSION,
            taken: Timestamp::from_second(now.as_second()).ok(),
            namespaces: cluster.namespaces.clone(),
            topics: kinds().map(|kind| kind.topic).filter(|topic| !cluster.absent.contains(topic)).collect(),
            unreadable: cluster.unreadable.clone(),
            kube_version: cluster.capabilities.kube_version.clone(),
            api_versions: cluster.capabilities.api_versions.clone(),
            usage: cluster.usage.clone(),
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
}
