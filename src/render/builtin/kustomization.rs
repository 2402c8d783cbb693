//! The kustomization file. A field that is not listed here makes the reader decline.

use serde::Deserialize;
use serde_json::Value;

use super::decode::{Pairs, decode};
use super::error::{Result, decline, invalid};
use super::fields::FieldSpec;
use super::files::Directory;
use super::generate::{Generator, GeneratorOptions};
use super::images::Image;
use super::patch::PatchEntry;
use super::replace::Replacement;
use super::sort::SortOptions;
use super::vars::Var;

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
