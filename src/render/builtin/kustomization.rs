//! The kustomization file. A field that is not listed here makes the reader decline.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::fields::FieldSpec;
use super::files::Directory;
use super::generate::{Generator, GeneratorOptions};
use super::images::Image;
use super::kinds::SortOptions;
use super::patch::PatchEntry;
use super::replace::Replacement;
use super::vars::Var;
use super::{Error, Result, decline, invalid, scalar};

pub type Pairs = BTreeMap<String, String>;

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct Kustomization {
    api_version: String,
    kind: String,
    #[serde(rename = "metadata")]
    _metadata: Metadata,
    pub resources: Vec<String>,
    pub bases: Vec<String>,
    pub components: Vec<String>,
    pub configurations: Vec<String>,
    pub config_map_generator: Vec<Generator>,
    pub secret_generator: Vec<Generator>,
    pub generator_options: GeneratorOptions,
    pub patches_strategic_merge: Vec<String>,
    pub patches: Vec<PatchEntry>,
    pub namespace: String,
    pub name_prefix: String,
    pub name_suffix: String,
    pub labels: Vec<Labels>,
    pub common_labels: Pairs,
    pub common_annotations: Pairs,
    pub patches_json6902: Vec<PatchEntry>,
    pub replicas: Vec<Replicas>,
    pub images: Vec<Image>,
    pub image_tags: Vec<Image>,
    pub replacements: Vec<Replacement>,
    pub transformers: Vec<String>,
    pub vars: Vec<Var>,
    pub sort_options: Option<SortOptions>,
    pub build_metadata: Vec<String>,
    // Harmless while they are empty.
    crds: Vec<Value>,
    generators: Vec<Value>,
    helm_charts: Vec<Value>,
    #[serde(rename = "helmGlobals")]
    _helm_globals: Value,
    validators: Vec<Value>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Metadata {
    #[serde(rename = "name")]
    _name: String,
    #[serde(rename = "namespace")]
    _namespace: String,
    #[serde(rename = "labels")]
    _labels: Pairs,
    #[serde(rename = "annotations")]
    _annotations: Pairs,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct Labels {
    pub pairs: Pairs,
    pub include_selectors: bool,
    pub include_templates: bool,
    pub fields: Vec<FieldSpec>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Replicas {
    pub name: String,
    pub count: i64,
}

impl Kustomization {
    pub fn is_component(&self) -> bool {
        self.kind == "Component"
    }

    fn check(&self) -> Result<()> {
        let version = match self.kind.as_str() {
            "" | "Kustomization" => "kustomize.config.k8s.io/v1beta1",
            "Component" => "kustomize.config.k8s.io/v1alpha1",
            _ => return invalid("`kind` must be Kustomization or Component"),
        };
        if !self.api_version.is_empty() && self.api_version != version {
            return invalid(format!("`apiVersion` must be {version}"));
        }
        let unsupported = [
            ("helmCharts", &self.helm_charts),
            ("generators", &self.generators),
            ("validators", &self.validators),
            ("crds", &self.crds),
        ];
        match unsupported.iter().find(|(_, entries)| !entries.is_empty()) {
            Some((field, _)) => decline(format!("uses `{field}`")),
            None => Ok(()),
        }
    }
}

pub fn read(directory: &Directory) -> Result<Kustomization> {
    let documents = directory.reader.settings(&directory.file)?;
    parse(documents.first().unwrap_or(&Value::Null)).map_err(|error| error.within(&directory.file))
}

fn parse(document: &Value) -> Result<Kustomization> {
    let says_nothing =
        |(key, value): (&String, &Value)| key == "apiVersion" || key == "kind" || value.is_null() || value == "";
    if document.is_null() || document.as_object().is_some_and(|fields| fields.iter().all(says_nothing)) {
        return invalid("it is empty; give it `resources: []` at least");
    }
    let kustomization: Kustomization = decode(document)?;
    kustomization.check()?;
    Ok(kustomization)
}

/// Reads settings as Go does, for which a null field is one that was left out.
pub fn decode<T: DeserializeOwned>(value: &Value) -> Result<T> {
    let decoded = match scalar::any(value, &Value::is_null) {
        true => T::deserialize(&without_nulls(value)),
        false => T::deserialize(value),
    };
    // Serde's other messages quote the value, which may be a secret.
    decoded.map_err(|error| match error.to_string().strip_prefix("unknown field `").and_then(|e| e.split_once('`')) {
        Some((field, _)) => Error::Declined(format!("uses `{field}`")),
        None => Error::Declined("a field has a value of an unexpected type".into()),
    })
}

fn without_nulls(value: &Value) -> Value {
    // Among these a null is an empty value, not a missing one.
    const PAIRS: [&str; 5] = ["commonLabels", "commonAnnotations", "pairs", "labels", "annotations"];
    let field = |(key, value): (&String, &Value)| match value {
        Value::Object(pairs) if PAIRS.contains(&key.as_str()) => {
            let pair = |(key, value): (&String, &Value)| {
                (key.clone(), if value.is_null() { "".into() } else { value.clone() })
            };
            (key.clone(), Value::Object(pairs.iter().map(pair).collect()))
        }
        _ => (key.clone(), without_nulls(value)),
    };
    match value {
        Value::Object(fields) => {
            Value::Object(fields.iter().filter(|(_, value)| !value.is_null()).map(field).collect())
        }
        Value::Array(items) => items.iter().map(without_nulls).collect(),
        _ => value.clone(),
    }
}
