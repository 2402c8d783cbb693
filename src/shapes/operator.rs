//! What has to be known of a kind whose pods an operator makes.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::shape::group_and_kind;
use crate::yaml;

/// Where a rendered object of a kind from the config carries its row, so that whatever reads the object needs no config.
const ROW_FIELD: &str = "rightsizer.dev/kind";

static BUILT_IN: LazyLock<Vec<Operator>> = LazyLock::new(|| yaml::rows(include_str!("operators.yaml")));

/// One workload of an operator's object.
///
/// Paths are as `path` reads them. In paths and names, `{name}` is the object's name, `{part}` the workload's part, and
/// `{cluster}` the object's `strimzi.io/cluster` label.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct Operator {
    pub group: String,
    pub kind: String,
    /// Tells the workloads of one object apart.
    pub part: Option<String>,
    /// A list that has an item for each workload. The item's name is the part.
    pub each: Option<String>,
    /// A field, and the value with which the object makes no workload.
    pub unless: Option<(String, String)>,
    /// The fields that hold each container's `resources`. An earlier one wins, and only the last is ever added.
    pub containers: BTreeMap<String, Vec<String>>,
    /// The counts whose product is the number of pods.
    pub replicas: Vec<String>,
    /// The kinds and names that the workload may have.
    pub makes: Vec<(String, String)>,
    pub vpa_target: VpaTarget,
    /// It fills in sizes where the object has none, and stops once it has any.
    pub has_defaults: bool,
    /// The memory request that it gives a container which has none.
    pub default_memory: Option<String>,
    pub heap: Option<OperatorHeap>,
    /// Fields that, once set, make an HPA on CPU or on memory.
    pub autoscaler: Option<String>,
    pub memory_autoscaler: Option<String>,
    /// What else a reviewer should know, in whole sentences.
    pub caution: Option<String>,
}

/// What VPA accepts as a target: the topmost owner that has a scale subresource.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum VpaTarget {
    #[default]
    Object,
    Workload,
    None,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum OperatorHeap {
    /// A share of the memory, unless the container's variables fix it.
    Share,
    /// A share of the memory, unless this field fixes it.
    Xmx(String),
    /// PostgreSQL's setting, in this field.
    SharedBuffers(String),
}

impl Operator {
    /// The rows of an object's kind. One from the config takes the place of the built-in ones.
    pub fn of(object: &Value) -> Vec<Self> {
        match object.get(ROW_FIELD).and_then(|row| Self::deserialize(row).ok()) {
            Some(row) => vec![row],
            None => BUILT_IN.iter().filter(|row| row.is_for(object)).cloned().collect(),
        }
    }

    pub fn is_built_in(kind: &str) -> bool {
        BUILT_IN.iter().any(|row| row.kind == kind)
    }

    /// Gives each object of one of these kinds its row.
    pub fn attach(rows: &[Self], objects: &mut [Value]) {
        for object in objects.iter_mut().filter(|object| object.is_object()) {
            if let Some(row) = rows.iter().find(|row| row.is_for(object)) {
                object[ROW_FIELD] = serde_json::json!(row);
            }
        }
    }

    fn is_for(&self, object: &Value) -> bool {
        object["kind"] == *self.kind && group_and_kind(object).0 == self.group
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::shapes::path;

    #[test]
    fn the_built_in_rows_are_read_and_documented() {
        let (text, page) = (include_str!("operators.yaml"), include_str!("../../docs/reference/operators.md"));
        let rows: Vec<Operator> = serde_json::from_value(yaml::values(text).unwrap().remove(0)).unwrap();
        assert!(!rows.is_empty() && rows == *BUILT_IN);
        for row in rows {
            assert!(row.containers.values().flatten().chain(&row.replicas).all(|it| path::is_valid(it)), "{row:?}");
            assert!(page.contains(&format!("| {} |", row.kind)), "{} is not in the docs", row.kind);
        }
    }
}
