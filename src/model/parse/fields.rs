//! Readers for the shapes of field that all kinds share.

use jiff::Timestamp;
use serde_json::Value;

use crate::model::{Amounts, BadQuantity, Labels, Quantity, Requirement, WorkloadId};
use crate::yaml::{list, word};

pub struct KubeObject<'a> {
    pub id: WorkloadId,
    pub value: &'a Value,
}

impl<'a> KubeObject<'a> {
    pub fn new(value: &'a Value, default_namespace: Option<&str>) -> Self {
        let metadata = &value["metadata"];
        let namespace = word(&metadata["namespace"]).or(default_namespace.map(str::to_owned)).unwrap_or_default();
        Self { id: WorkloadId { namespace, kind: text(&value["kind"]), name: text(&metadata["name"]) }, value }
    }

    /// An object in the same namespace.
    pub fn neighbour(&self, kind: &str, name: &str) -> WorkloadId {
        WorkloadId { namespace: self.id.namespace.clone(), kind: kind.to_owned(), name: name.to_owned() }
    }

    /// What a `targetRef`, `scaleTargetRef`, `workloadRef` or owner reference names.
    pub fn referent(&self, reference: &Value) -> WorkloadId {
        self.neighbour(reference["kind"].as_str().unwrap_or("Deployment"), &text(&reference["name"]))
    }

    pub fn controller(&self) -> Option<WorkloadId> {
        let owners = list(&self.value["metadata"]["ownerReferences"]);
        owners.iter().find(|owner| owner["controller"] == true).map(|owner| self.referent(owner))
    }

    pub fn first_owner(&self) -> Option<WorkloadId> {
        list(&self.value["metadata"]["ownerReferences"]).first().map(|owner| self.referent(owner))
    }

    pub fn annotation(&self, key: &str) -> &'a Value {
        &self.value["metadata"]["annotations"][key]
    }
}

/// Any scalar as text, since an unquoted `8080` or `true` reaches us as a number or a boolean.
pub fn text(value: &Value) -> String {
    word(value).unwrap_or_default()
}

pub fn count(value: &Value) -> Option<u32> {
    text(value).parse().ok()
}

pub fn labels(value: &Value) -> Labels {
    value.as_object().into_iter().flatten().map(|(key, value)| (key.clone(), text(value))).collect()
}

pub fn time(value: &Value) -> Result<Option<Timestamp>, String> {
    let parse = |text: String| text.parse().map_err(|_| format!("`{text}` is not a time like 2026-01-31T12:00:00Z"));
    word(value).map(parse).transpose()
}

pub fn quantity(value: &Value) -> Result<Option<Quantity>, BadQuantity> {
    match value {
        Value::Null => Ok(None),
        Value::Array(_) => Err(BadQuantity("[…]".to_owned())),
        Value::Object(_) => Err(BadQuantity("{…}".to_owned())),
        scalar => Quantity::from_value(scalar).map(Some),
    }
}

/// Anything else where a mapping belongs, such as a variable that was not substituted, hides an unknown amount.
pub fn mapping(value: &Value) -> Result<&Value, BadQuantity> {
    match value {
        Value::Null | Value::Object(_) => Ok(value),
        Value::Array(_) => Err(BadQuantity("[…]".to_owned())),
        scalar => Err(BadQuantity(text(scalar).chars().take(40).collect())),
    }
}

pub fn resource_list(value: &Value) -> Result<Amounts, BadQuantity> {
    let value = mapping(value)?;
    Ok(Amounts { cpu: quantity(&value["cpu"])?, memory: quantity(&value["memory"])? })
}

/// The resource list under `key`, which an error names.
pub fn amounts(parent: &Value, key: &str) -> Result<Amounts, String> {
    resource_list(&parent[key]).map_err(|cause| format!("{key}: {cause}"))
}

/// The JSON in an annotation, or null.
pub fn embedded(annotation: &Value) -> Value {
    annotation.as_str().and_then(|json| serde_json::from_str(json).ok()).unwrap_or_default()
}

/// A container's command and arguments, as one line.
pub fn command_line(container: &Value) -> String {
    list(&container["command"]).iter().chain(list(&container["args"])).map(text).collect::<Vec<_>>().join(" ")
}

/// The last part of a container's image, without its tag or digest.
pub fn image_name(container: &Value) -> &str {
    let last = container["image"].as_str().and_then(|image| image.rsplit('/').next());
    last.and_then(|last| last.split([':', '@']).next()).unwrap_or_default()
}

pub fn requirement(value: &Value, key_field: &str) -> Requirement {
    Requirement {
        key: text(&value[key_field]),
        operator: text(&value["operator"]),
        values: list(&value["values"]).iter().map(text).collect(),
    }
}
