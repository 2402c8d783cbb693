//! An Argo CD Application, and the two ways in which Argo CD rewrites a source: override files and variables.

use serde::Deserialize;
use serde_json::{Map, Value};

use crate::model::SourceField;

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Application {
    pub project: String,
    pub destination: Destination,
    pub sync_policy: SyncPolicy,
    pub ignore_differences: Vec<IgnoreDifferences>,
    source: Value,
    sources: Vec<Value>,
    source_hydrator: Hydrator,
}

impl Application {
    /// The sources that Argo CD reads. Each is a [`ApplicationSource`] once its override files are merged into it.
    pub fn sources(&self) -> Vec<(SourceField, &Value)> {
        if self.source_hydrator.dry_source.is_object() {
            return vec![(SourceField::Dry, &self.source_hydrator.dry_source)];
        }
        if self.sources.is_empty() && self.source.is_object() {
            return vec![(SourceField::Single, &self.source)];
        }
        self.sources.iter().enumerate().map(|(index, source)| (SourceField::Listed(index), source)).collect()
    }
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Hydrator {
    dry_source: Value,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Destination {
    pub server: String,
    pub name: String,
    pub namespace: String,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct SyncPolicy {
    pub automated: Automated,
    pub sync_options: Vec<String>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Automated {
    pub enabled: Option<bool>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct IgnoreDifferences {
    pub kind: String,
    pub name: String,
    pub namespace: String,
    pub json_pointers: Vec<String>,
    pub jq_path_expressions: Vec<String>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct ApplicationSource {
    #[serde(rename = "repoURL")]
    pub repo_url: String,
    pub target_revision: String,
    pub path: String,
    pub chart: String,
    #[serde(rename = "ref")]
    pub alias: String,
    pub helm: Option<Helm>,
    pub kustomize: Option<Kustomize>,
    pub directory: Option<Files>,
    pub plugin: Option<Value>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Helm {
    pub release_name: String,
    pub namespace: String,
    pub value_files: Vec<String>,
    pub ignore_missing_value_files: bool,
    pub values: Option<String>,
    pub values_object: Value,
    pub parameters: Vec<Parameter>,
    pub file_parameters: Vec<Parameter>,
    pub kube_version: String,
    pub api_versions: Vec<String>,
    pub skip_schema_validation: bool,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Parameter {
    pub name: String,
    pub value: Value,
    pub force_string: bool,
    /// In `fileParameters`, in place of a value.
    pub path: String,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Kustomize {
    pub namespace: String,
    pub name_prefix: String,
    pub name_suffix: String,
    pub components: Vec<String>,
    pub ignore_missing_components: bool,
    pub patches: Vec<Value>,
    pub replicas: Vec<Replicas>,
    pub common_annotations: Map<String, Value>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Replicas {
    pub name: String,
    pub count: String,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Files {
    pub recurse: bool,
    pub include: String,
    pub exclude: String,
}

/// A JSON merge patch, as an override file is: mappings merge, a list is replaced whole, and null deletes.
pub fn merge_patch(target: &mut Value, patch: &Value) {
    let Some(changes) = patch.as_object() else { return target.clone_from(patch) };
    let mut fields = if let Value::Object(fields) = target.take() { fields } else { Map::new() };
    for (key, change) in changes {
        match change {
            Value::Null => drop(fields.shift_remove(key)),
            _ => merge_patch(fields.entry(key).or_insert(Value::Null), change),
        }
    }
    *target = fields.into();
}

/// Fills in `$NAME` and `${NAME}`; `$$` is a dollar sign. The error is the first name that has no value.
pub fn expand<'a>(text: &str, value_of: impl Fn(&str) -> Option<&'a str>) -> Result<String, String> {
    let (mut result, mut rest) = (String::new(), text);
    while let Some((before, after)) = rest.split_once('$') {
        let length = after.find(|c: char| !c.is_ascii_alphanumeric() && c != '_').unwrap_or(after.len());
        let braced = after.strip_prefix('{').and_then(|inner| inner.split_once('}'));
        let (name, after) = braced.unwrap_or_else(|| after.split_at(length));
        result.push_str(before);
        result.push_str(if name.is_empty() { "$" } else { value_of(name).ok_or_else(|| name.to_owned())? });
        rest = after.strip_prefix('$').filter(|_| name.is_empty()).unwrap_or(after);
    }
    Ok(result + rest)
}
