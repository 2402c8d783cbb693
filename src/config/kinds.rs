//! The kinds of operator's object that the config adds.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;

use crate::shapes::{self, Operator, path};
use crate::yaml::Place;

/// A kind of object from which an operator makes pods.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Kind {
    /// Its API group, such as example.com.
    group: String,
    /// Its kind, such as Cache.
    kind: String,
    /// For each container's name, the field that holds its requests and limits, such as spec.redis.resources.
    containers: BTreeMap<String, String>,
    /// The field that holds the number of pods, such as spec.replicas.
    #[serde(default)]
    replicas: Option<String>,
}

impl Kind {
    pub(super) fn row(&self) -> Operator {
        Operator {
            group: self.group.clone(),
            kind: self.kind.clone(),
            containers: self.containers.iter().map(|(name, path)| (name.clone(), vec![path.clone()])).collect(),
            replicas: self.replicas.iter().cloned().collect(),
            // Nothing says that it has none.
            has_defaults: true,
            ..Operator::default()
        }
    }
}

/// An error has the place of the mistake, and what to write.
pub(super) fn check(kinds: &[Kind]) -> Result<(), (Place, &'static str)> {
    for (index, Kind { group, kind, containers, replicas }) in kinds.iter().enumerate() {
        let place = Place::root(0).field("kinds").index(index);
        let fail = |key: &str, message: &'static str| Err((place.field(key), message));
        if group.is_empty() || group.contains('/') {
            return fail("group", "write the API group without its version, like example.com");
        }
        if shapes::of(&json!({"apiVersion": format!("{group}/v1"), "kind": kind})).is_some() {
            return fail("kind", "this kind is sized by its pod template; remove the entry");
        }
        if kinds[..index].iter().any(|other| (&other.group, &other.kind) == (group, kind)) {
            return fail("kind", "this kind is listed twice; put all of its containers in one entry");
        }
        if containers.is_empty() {
            return fail("containers", "name a container and its field, like `redis: spec.redis.resources`");
        }
        let fields = containers.iter().map(|(name, path)| (place.field("containers").field(name), path));
        for (place, path) in fields.chain(replicas.iter().map(|path| (place.field("replicas"), path))) {
            if !path::is_valid(path) {
                let message = "write a path from `spec`, like spec.redis.resources or spec.containers[redis].resources";
                return Err((place, message));
            }
            if containers.values().filter(|other| *other == path).count() > 1 {
                return Err((place, "two containers have this field; name only the one that needs more"));
            }
        }
    }
    Ok(())
}
