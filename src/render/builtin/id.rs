//! An object's identity.

use std::fmt;

use serde_json::Value;

use super::error::{Result, decline};
use super::kinds;

/// What kustomize takes as the namespace of a cluster-scoped object. A patch's target can match it.
pub const CLUSTER_SCOPE: &str = "_non_namespaceable_";

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Id {
    pub group: String,
    pub version: String,
    pub kind: String,
    pub name: String,
    pub namespace: String,
    pub cluster_scoped: bool,
}

/// The parts of an identity that can change. Two objects clash when these and their API versions are equal.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Alias<'a> {
    pub kind: &'a str,
    pub name: &'a str,
    /// As [`Id::scope`] gives it.
    pub scope: &'a str,
}

impl Id {
    pub fn of(object: &Value) -> Result<Self> {
        let string = |value: Option<&Value>| match value {
            Some(Value::String(text)) => Ok(text.clone()),
            None => Ok(String::new()),
            Some(_) => decline("an object's apiVersion, kind, name or namespace is not a string"),
        };
        let metadata = |field: &str| object.get("metadata").and_then(|metadata| metadata.get(field));
        let (api_version, kind) = (string(object.get("apiVersion"))?, string(object.get("kind"))?);
        let (name, namespace) = (string(metadata("name"))?, string(metadata("namespace"))?);
        if kind.is_empty() || name.is_empty() || name.contains(',') || namespace.contains(',') {
            return decline("an object has no usable kind or name");
        }
        let cluster_scoped = kinds::is_cluster_scoped(&api_version, &kind);
        let (group, version) = api_version.split_once('/').unwrap_or(("", &api_version));
        Ok(Self { group: group.into(), version: version.into(), kind, name, namespace, cluster_scoped })
    }

    /// The namespace as kustomize compares it.
    pub fn scope(&self) -> &str {
        if self.cluster_scoped { CLUSTER_SCOPE } else { or_default(&self.namespace) }
    }

    pub fn alias(&self) -> Alias<'_> {
        Alias { kind: &self.kind, name: &self.name, scope: self.scope() }
    }
}

pub fn or_default(namespace: &str) -> &str {
    if namespace.is_empty() { "default" } else { namespace }
}

impl fmt::Display for Id {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let slash = if self.namespace.is_empty() { "" } else { "/" };
        write!(f, "{} {}{slash}{}", self.kind, self.namespace, self.name)
    }
}
