//! Snapshot files: whatever `kubectl get` prints as YAML or JSON, and the List that `rightsizer snapshot` saves.

mod allow;
mod header;
mod parts;
mod read;
#[cfg(test)]
mod tests;
mod withhold;

use std::collections::BTreeSet;

use jiff::Timestamp;
use serde_json::{Value, json};

use super::collector::Collector;
use crate::model::{Cluster, Inventory, Topic, Unreadable, WorkloadId, topic_of};
use header::SnapshotHeader;
use withhold::Filter;

pub use allow::fields as allowed_fields;
pub(super) use read::read;

pub struct SavedSnapshot {
    /// A `v1` List, with the header beside its items.
    pub list: Value,
    pub vpas: usize,
    /// How many workloads have usage history.
    pub histories: usize,
    pub unreadable: Vec<Unreadable>,
    /// The objects whose inline values or patches lost some text, as `Kind namespace/name`.
    pub withheld: Vec<String>,
}

/// The allowed fields of the objects that matter.
#[derive(Default)]
pub struct Allowed(Vec<Value>);

impl Collector for Allowed {
    fn take(&mut self, object: &Value) -> Result<(), String> {
        let mut read = Inventory::default();
        read.add(object, None)?;
        self.0.extend(allow::fields(object, &read));
        Ok(())
    }

    fn append(&mut self, other: Self) {
        self.0.extend(other.0);
    }
}

pub fn save(cluster: Cluster, Allowed(mut items): Allowed, now: Timestamp) -> SavedSnapshot {
    allow::drop_unselected_labels(&mut items);
    let names = |item: &Value| ["name", "namespace"].map(|key| item["metadata"][key].as_str().map(str::to_owned));
    let names: BTreeSet<String> = items.iter().filter(|item| item["kind"] != "Pod").flat_map(names).flatten().collect();
    let filter = Filter::new(&names);
    let gitops = items.iter_mut().filter(|item| topic_of(item) == Some(Topic::GitOps));
    let withheld =
        gitops.filter_map(|item| filter.apply(item).then(|| WorkloadId::of(item, None).to_string())).collect();
    let vpas = items.iter().filter(|item| topic_of(item) == Some(Topic::Vpas)).count();
    let mut list = json!({"apiVersion": "v1", "kind": "List", header::FIELD: SnapshotHeader::of(&cluster, now)});
    list["items"] = Value::Array(items);
    SavedSnapshot { list, vpas, histories: cluster.usage.len(), unreadable: cluster.unreadable, withheld }
}
