//! What a deployer gives Helm, and where each layer of values comes from.

use std::sync::Arc;

use serde_json::{Map, Value};

use super::keys;
use crate::model::{Artifact, Capabilities, ChartLocation, RepoPath};
use crate::render::error::Error;

use crate::yaml::{self, Place};

#[derive(Clone, Debug, PartialEq)]
pub struct Install {
    pub chart: ChartLocation,
    pub release: String,
    pub namespace: Option<String>,
    /// Later layers win.
    pub layers: Vec<Values>,
    /// Flux's `valuesFrom` that are not read and could set a size, by kind and name.
    pub unread: Vec<String>,
    /// Flux's `valuesFiles`, which take the place of the chart's `values.yaml`. They start at the root of the
    /// repository for a chart in git, and else at the chart's.
    pub default_files: Vec<RepoPath>,
    pub may_lack_default_files: bool,
    /// Flux's, as kustomization fields.
    pub post_renderers: Vec<Map<String, Value>>,
    /// Files that it reads beside its chart and its layers.
    pub other_files: Vec<RepoPath>,
    /// What Flux keeps of the repository that holds a chart in git.
    pub artifact: Option<Artifact>,
    pub capabilities: Capabilities,
    pub skips_schema: bool,
    /// The registry has no TLS.
    pub plain_http: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Values {
    pub supplier: Supplier,
    pub values: Value,
    /// The one key that it sets, if it is like a `--set`.
    pub only: Option<Place>,
    /// Helm reads this where there is one, so that a proof does not rest on how it was parsed here.
    pub text: Option<Arc<str>>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Supplier {
    /// It may not exist yet.
    File(RepoPath),
    /// An Application's `valuesObject`, or the document in its `values`.
    Inline { file: RepoPath, place: Place },
    /// The `value` of one of an Application's `parameters`.
    Parameter { file: RepoPath, place: Place },
    /// Something that cannot be edited, described for a finding.
    Fixed(String),
    /// A ConfigMap among a HelmRelease's `valuesFrom`.
    ConfigMap(String),
    /// A HelmRelease's `spec.values`.
    Release,
}

impl Values {
    pub fn sets(&self, key: &Place) -> bool {
        match &self.only {
            Some(only) => key.path.starts_with(&only.path),
            None => keys::get(&self.values, keys::list_of(key).as_ref().unwrap_or(key)).is_some(),
        }
    }
}

impl Install {
    pub(super) fn new(chart: ChartLocation, release: String, namespace: Option<String>) -> Self {
        Self {
            chart,
            release,
            namespace,
            layers: Vec::new(),
            unread: Vec::new(),
            default_files: Vec::new(),
            may_lack_default_files: false,
            post_renderers: Vec::new(),
            other_files: Vec::new(),
            artifact: None,
            capabilities: Capabilities::default(),
            skips_schema: false,
            plain_http: false,
        }
    }

    /// All layers as one, without the chart's own values.
    pub fn merged(&self) -> Value {
        let mut merged = Value::Object(Map::new());
        self.layers.iter().for_each(|layer| yaml::overlay(&mut merged, layer.values.clone()));
        merged
    }

    /// The index of the layer that has the last word on a key.
    pub fn last_to_set(&self, key: &Place) -> Option<usize> {
        self.layers.iter().rposition(|layer| layer.sets(key))
    }

    /// Whether a layer that gives only one value, as a `targetPath` does, sets it.
    pub fn has_target_path(&self, key: &Place) -> bool {
        self.layers.iter().any(|layer| layer.only.is_some() && layer.sets(key))
    }

    pub(super) fn add(&mut self, supplier: Supplier, values: &Value) {
        let values = values.as_object().cloned().unwrap_or_default().into();
        self.layers.push(Values { supplier, values, only: None, text: None });
    }

    /// `name` says what the text is, for an error.
    pub(super) fn add_text(&mut self, supplier: Supplier, text: &str, name: &str) -> Result<(), Error> {
        let values = yaml::helm_values(text).map_err(|error| Error::Failed(format!("{name}, {error}")))?;
        self.layers.push(Values { supplier, values, only: None, text: Some(text.into()) });
        Ok(())
    }

    pub(super) fn add_setting(&mut self, supplier: Supplier, key: Place, value: Value) {
        let beneath = if keys::list_of(&key).is_some() { self.merged() } else { Value::Null };
        let mut values = Value::Null;
        keys::put(&mut values, &beneath, &key, value);
        self.layers.push(Values { supplier, values, only: Some(key), text: None });
    }
}
