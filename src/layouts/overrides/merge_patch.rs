//! Sizes as a strategic merge patch, for the kinds whose containers Kustomize merges by name.
//!
//! The merge moves the containers that it names to the front, so a patch names them all, in order, up to the last
//! one that it changes.

use serde_json::{Value, json};

use super::beneath::BeneathObject;
use crate::layouts::containers::{CONTAINER_LISTS, Spelled, field_in};
use crate::model::Field;
use crate::render::helm::keys;
use crate::shapes;
use crate::yaml::{self, Place};

/// Kustomize replaces a custom kind's lists whole, which would delete the image.
pub fn suits(object: &BeneathObject) -> bool {
    matches!(object.value["apiVersion"].as_str(), Some("v1" | "apps/v1" | "batch/v1"))
}

pub fn read(patch: &Value, object: &BeneathObject) -> Spelled {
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

pub fn fits(patch: &Value, object: &BeneathObject) -> bool {
    CONTAINER_LISTS.iter().all(|list| {
        let (named, actual) = (items(patch, object, list), object.containers(list));
        named.len() <= actual.len() && named.iter().zip(actual).all(|(named, actual)| named["name"] == actual["name"])
    })
}

/// `old` with exactly these sizes, and whatever else a person put in it.
pub fn build(old: &Value, values: &Spelled, object: &BeneathObject) -> Value {
    let (mut patch, root) = (old.clone(), Place::root(0));
    for list in CONTAINER_LISTS {
        let item = |container: &Value| {
            let name = container["name"].as_str().unwrap_or_default();
            let existing = items(old, object, list).iter().find(|item| item["name"] == name);
            let mut item = existing.cloned().unwrap_or_else(|| json!({"name": name}));
            for field in Field::ALL {
                put(
                    &mut item,
                    &field_in(&root.field("resources"), field),
                    values.get(&(name.to_owned(), field)).cloned(),
                );
            }
            item
        };
        let mut named: Vec<Value> = object.containers(list).iter().map(item).collect();
        while named.pop_if(|item| item.as_object().is_some_and(|keys| keys.len() == 1)).is_some() {}
        put(&mut patch, &root.fields(object.pod_path()).field(list), (!named.is_empty()).then(|| named.into()));
    }
    patch
}

fn items<'a>(patch: &'a Value, object: &BeneathObject, list: &str) -> &'a [Value] {
    yaml::list(&shapes::field(patch, object.pod_path())[list])
}

fn put(parent: &mut Value, place: &Place, value: Option<Value>) {
    match value {
        Some(value) => keys::put(parent, &Value::Null, place, value),
        None => place.remove_from(parent),
    }
}
