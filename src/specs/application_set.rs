//! An Argo CD ApplicationSet's generators and selectors.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::{Map, Value};

use super::argo::IgnoreDifferences;
use crate::yaml::spelled;

/// Without its generators and its template, which hold other people's YAML.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct ApplicationSet {
    pub go_template: bool,
    pub go_template_options: Vec<String>,
    pub template_patch: String,
    pub sync_policy: SyncPolicy,
    pub ignore_application_differences: Vec<IgnoreDifferences>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct SyncPolicy {
    pub applications_sync: String,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct GitGenerator {
    #[serde(rename = "repoURL")]
    pub repo_url: String,
    pub revision: String,
    pub directories: Vec<PathPattern>,
    pub files: Vec<PathPattern>,
    pub path_param_prefix: String,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct PathPattern {
    pub path: String,
    pub exclude: bool,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct ClusterGenerator {
    pub selector: LabelSelector,
    pub flat_list: bool,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct MergeGenerator {
    pub merge_keys: Vec<String>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct LabelSelector {
    match_labels: Map<String, Value>,
    match_expressions: Vec<LabelRequirement>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct LabelRequirement {
    key: String,
    operator: String,
    values: Vec<Value>,
}

impl LabelSelector {
    pub fn keys(&self) -> impl Iterator<Item = &String> {
        self.match_labels.keys().chain(self.match_expressions.iter().map(|each| &each.key))
    }

    pub fn selects(&self, labels: &BTreeMap<String, String>) -> bool {
        let has = |key: &String, value: &Value| labels.get(key).is_some_and(|own| *own == spelled(value));
        let holds = |LabelRequirement { key, operator, values }: &LabelRequirement| match operator.as_str() {
            "In" => values.iter().any(|value| has(key, value)),
            "NotIn" => !values.iter().any(|value| has(key, value)),
            "Exists" => labels.contains_key(key),
            "DoesNotExist" => !labels.contains_key(key),
            _ => false,
        };
        self.match_labels.iter().all(|(key, value)| has(key, value)) && self.match_expressions.iter().all(holds)
    }
}
