//! One document of `rightsized.yaml`, and its text.

use std::collections::BTreeMap;

use anyhow::{Result, bail};
use serde_json::{Map, Value, json};

use super::sync::sync;
use crate::yaml::{self, Place, spelled};

const PREFIX: &str = "rightsizer.dev/";
const FORMAT_KEY: &str = "rightsizer.dev/format";
const FORMAT: &str = "1";

/// The object that an entry patches, as the kustomization renders it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct PatchTarget {
    pub kind: String,
    pub name: String,
    /// Left out unless it is needed, since a deployer may change it.
    pub namespace: Option<String>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct OverrideEntry {
    pub target: PatchTarget,
    /// Keeps the target from matching an object by the name that it had in its base.
    pub label_selector: Option<String>,
    /// A mapping to merge, or a list of JSON patch operations.
    pub patch: Value,
    /// The transformer's `rightsizer.dev/` annotations, without that prefix. They never reach the cluster.
    pub records: BTreeMap<String, String>,
}

impl PatchTarget {
    pub fn selects(&self, other: &Self) -> bool {
        self.kind == other.kind
            && self.name == other.name
            && (self.namespace.is_none() || self.namespace == other.namespace)
    }

    /// Kustomize reads a target's fields as regular expressions.
    fn to_value(&self) -> Value {
        let literal = |text: &str| regex::escape(text).replace("\\-", "-");
        let mut target = json!({"kind": self.kind, "name": literal(&self.name)});
        if let Some(namespace) = &self.namespace {
            target["namespace"] = literal(namespace).into();
        }
        target
    }

    /// `None` for a selector or a pattern, which only a person writes.
    fn from_value(target: &Value) -> Option<Self> {
        let text = |key: &str| target[key].as_str().map(|text| text.replace('\\', ""));
        let parsed = Self { kind: text("kind")?, name: text("name")?, namespace: text("namespace") };
        let is_pattern = parsed.name.contains(['*', '|', '+', '?', '[', '(']);
        (!is_pattern).then_some(parsed)
    }
}

impl OverrideEntry {
    pub fn new(target: PatchTarget, patch: Value) -> Self {
        Self { target, label_selector: None, patch, records: BTreeMap::new() }
    }

    /// `None` for a document that is no patch of one object. Such a document is left as it is.
    pub fn parse(document: &Value) -> Result<Option<Self>> {
        let annotations = &document["metadata"]["annotations"];
        if let Some(format) = annotations.get(FORMAT_KEY).map(spelled).filter(|format| format != FORMAT) {
            bail!("it has format {format}, which a later rightsizer wrote; upgrade rightsizer");
        }
        let (Some(target), Some(patch)) = (PatchTarget::from_value(&document["target"]), document["patch"].as_str())
        else {
            return Ok(None);
        };
        let Ok([patch]) = <[Value; 1]>::try_from(yaml::values(patch)?) else { return Ok(None) };
        let own = annotations.as_object().into_iter().flatten().filter(|(key, _)| *key != FORMAT_KEY);
        let records =
            own.filter_map(|(key, value)| Some((key.strip_prefix(PREFIX)?.to_owned(), spelled(value)))).collect();
        let label_selector = document["target"]["labelSelector"].as_str().map(str::to_owned);
        Ok((document["kind"] == "PatchTransformer").then_some(Self { target, label_selector, patch, records }))
    }

    /// A new document, with LF line ends.
    pub fn to_text(&self) -> String {
        let parts = [Some(&self.target.kind), self.target.namespace.as_ref(), Some(&self.target.name)];
        let name = parts.into_iter().flatten().map(|part| part.to_lowercase()).collect::<Vec<_>>().join(".");
        let head = json!({
            "apiVersion": "builtin",
            "kind": "PatchTransformer",
            "metadata": {"name": name, "annotations": self.annotations()},
            "target": self.selection(),
        });
        let patch: String = yaml::emit(&self.patch).lines().map(|line| format!("  {line}\n")).collect();
        format!("---\n{}\npatch: |-\n{patch}", yaml::emit(&head).trim_end())
    }

    /// Edits the document that held `old` so that it holds this entry, and keeps what a person wrote around it.
    pub fn update_text(&self, old: &Self, text: &str) -> Result<String> {
        let root = Place::root(0);
        let annotations = root.field("metadata").field("annotations");
        let patch = root.field("patch").embedded(0);
        let text = sync(text.to_owned(), &annotations, &old.annotations(), &self.annotations())?;
        let text = sync(text, &root.field("target"), &old.selection(), &self.selection())?;
        Ok(sync(text, &patch, &old.patch, &self.patch)?)
    }

    /// Whether its merge patch does no more than name the object.
    pub fn is_blank(&self) -> bool {
        let is_name = |(key, value): (&String, &Value)| match key.as_str() {
            "metadata" => value.as_object().is_none_or(|all| all.keys().all(|key| key == "name" || key == "namespace")),
            key => key == "apiVersion" || key == "kind",
        };
        self.patch.as_object().is_some_and(|patch| patch.iter().all(is_name))
    }

    pub fn selection(&self) -> Value {
        let mut target = self.target.to_value();
        if let Some(selector) = &self.label_selector {
            target["labelSelector"] = selector.as_str().into();
        }
        target
    }

    fn annotations(&self) -> Value {
        let records = self.records.iter().map(|(key, value)| (format!("{PREFIX}{key}"), value.as_str().into()));
        Value::Object([(FORMAT_KEY.to_owned(), FORMAT.into())].into_iter().chain(records).collect::<Map<_, _>>())
    }
}
