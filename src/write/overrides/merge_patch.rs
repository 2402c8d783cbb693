//! Sizes as a strategic merge patch, for the kinds whose containers Kustomize merges by name.
//!
//! The merge moves the containers that it names to the front, so a patch names them all, in order, up to the last
//! one that it changes.

use serde_json::{Value, json};

use super::settings::Spelled;
use super::{CONTAINER_LISTS, Object};
use crate::model::Field;

/// Kustomize replaces a custom kind's lists whole, which would delete the image.
pub fn suits(object: &Object) -> bool {
    matches!(object.value["apiVersion"].as_str(), Some("v1" | "apps/v1" | "batch/v1"))
}

pub fn read(patch: &Value, object: &Object) -> Spelled {
    let mut values = Spelled::new();
    for item in CONTAINER_LISTS.iter().flat_map(|list| items(patch, object, list)) {
        let Some(name) = item["name"].as_str() else { continue };
        for field in Field::ALL {
            let value = item["resources"][field.side.name()].get(field.resource.name());
            values.extend(value.map(|value| ((name.to_owned(), field), value.clone())));
        }
    }
    values
}

pub fn fits(patch: &Value, object: &Object) -> bool {
    CONTAINER_LISTS.iter().all(|list| {
        let (named, actual) = (items(patch, object, list), object.containers(list));
        named.len() <= actual.len() && named.iter().zip(actual).all(|(named, actual)| named["name"] == actual["name"])
    })
}

/// `old` with exactly these sizes, and whatever else a person put in it. `None` if nothing is left.
pub fn build(old: &Value, values: &Spelled, object: &Object) -> Option<Value> {
    let mut patch = old.clone();
    for list in CONTAINER_LISTS {
        let item = |container: &Value| {
            let name = container["name"].as_str().unwrap_or_default();
            let existing = items(old, object, list).iter().find(|item| item["name"] == name);
            let mut item = existing.cloned().unwrap_or_else(|| json!({"name": name}));
            for field in Field::ALL {
                let path = ["resources", field.side.name(), field.resource.name()];
                put(&mut item, &path, values.get(&(name.to_owned(), field)).cloned());
            }
            item
        };
        let mut named: Vec<Value> = object.containers(list).iter().map(item).collect();
        while named.pop_if(|item| item.as_object().is_some_and(|keys| keys.len() == 1)).is_some() {}
        put(&mut patch, &[object.pod_path(), &[list]].concat(), (!named.is_empty()).then(|| named.into()));
    }
    let does_something = |(key, value): (&String, &Value)| match key.as_str() {
        "apiVersion" | "kind" => false,
        "metadata" => value.as_object().is_some_and(|all| all.keys().any(|key| key != "name" && key != "namespace")),
        _ => true,
    };
    patch.as_object()?.iter().any(does_something).then_some(patch)
}

fn items<'a>(patch: &'a Value, object: &Object, list: &str) -> &'a [Value] {
    let pod = object.pod_path().iter().fold(patch, |value, key| &value[key]);
    pod[list].as_array().map_or(&[], Vec::as_slice)
}

/// Sets or removes a nested key. Parents are made as needed, and go when they become empty.
fn put(parent: &mut Value, path: &[&str], value: Option<Value>) {
    if value.is_some() && !parent.is_object() {
        *parent = json!({});
    }
    let (Some(map), Some((&key, rest))) = (parent.as_object_mut(), path.split_first()) else { return };
    match (value, rest.is_empty()) {
        (Some(value), true) => drop(map.insert(key.to_owned(), value)),
        (Some(value), false) => put(map.entry(key).or_insert(Value::Null), rest, Some(value)),
        (None, true) => drop(map.shift_remove(key)),
        (None, false) => {
            let Some(child) = map.get_mut(key) else { return };
            put(child, rest, None);
            if child.as_object().is_some_and(serde_json::Map::is_empty) {
                map.shift_remove(key);
            }
        }
    }
}
