//! Sizes as a JSON patch of an operator's object, which may have them in any field.
//!
//! Each list item on the way to a field is tested by its name first, so a patch that no longer fits fails the build.

use std::collections::HashMap;

use serde_json::{Value, json};

use super::beneath::BeneathObject;
use crate::layouts::containers::{Spelled, blocks, field_in};
use crate::model::Field;
use crate::render::helm::keys;
use crate::yaml::{Key, Place};

/// A size that belongs to no block has its path for a key, and so counts as that of a container that has gone.
pub fn read(operations: &[Value], object: &BeneathObject) -> Spelled {
    let blocks = Vec::from_iter(blocks(&object.value).into_iter().map(|it| (by_names(&it.place, object), it.key)));
    let mut values = Spelled::new();
    for (operation, path) in operations.iter().zip(paths_by_names(operations)) {
        for field in Field::ALL {
            let suffix = suffix(field);
            let spelled = |(block, key): &(String, String)| {
                let inner = format!("{block}{suffix}").strip_prefix(&path)?.to_owned();
                let value = match operation["op"].as_str()? {
                    "remove" if inner.is_empty() => &Value::Null,
                    "add" | "replace" => operation["value"].pointer(&inner)?,
                    _ => return None,
                };
                Some(((key.clone(), field), value.clone()))
            };
            let stray = || {
                let block = path.strip_suffix(&suffix)?;
                spelled(&(block.to_owned(), block.trim_start_matches('/').replace('/', ".")))
            };
            let own = Vec::from_iter(blocks.iter().filter_map(spelled));
            values.extend(if own.is_empty() { Vec::from_iter(stray()) } else { own });
        }
    }
    values
}

/// Operations that set exactly these sizes, and whatever else a person added to `old`.
pub fn build(old: &[Value], values: &Spelled, object: &BeneathObject) -> Vec<Value> {
    let mut operations = Vec::new();
    for block in blocks(&object.value) {
        for field in Field::ALL {
            let place = field_in(&block.place, field);
            let last = match values.get(&(block.key.clone(), field)) {
                Some(Value::Null) if keys::get(&object.value, &place).is_some() => {
                    json!({"op": "remove", "path": pointer(&place)})
                }
                None | Some(Value::Null) => continue,
                Some(value) => json!({"op": "add", "path": pointer(&place), "value": value}),
            };
            for operation in way_to(&place, object).chain([last]) {
                if !operations.contains(&operation) {
                    operations.push(operation);
                }
            }
        }
    }
    // A person's operation may need a test or a parent that no size does.
    let is_size = |it: &Value| Field::ALL.into_iter().any(|field| path(it).ends_with(&suffix(field)));
    let is_way = |it: &Value| {
        (it["op"] == "test" && path(it).ends_with("/name")) || (it["op"] == "add" && it["value"] == json!({}))
    };
    let sets_sizes = |it: &Value| is_size(it) || !read(std::slice::from_ref(it), object).is_empty();
    let theirs = Vec::from_iter(old.iter().filter(|it| !is_way(it) && !sets_sizes(it)));
    let is_needed = |way: &&Value| {
        let parent = format!("{}/", path(way).trim_end_matches("/name"));
        is_way(way) && !operations.contains(way) && theirs.iter().any(|it| path(it).starts_with(&parent))
    };
    let needed = Vec::from_iter(old.iter().filter(is_needed).cloned());
    operations.into_iter().chain(needed).chain(theirs.into_iter().cloned()).collect()
}

/// A test of each list item above `place`, and each parent that is missing. `add` would wipe one that exists.
fn way_to<'a>(place: &'a Place, object: &'a BeneathObject) -> impl Iterator<Item = Value> + 'a {
    (1..place.path.len()).filter_map(move |length| {
        let parent = Place::root(0).join(place.path[..length].iter().cloned());
        match (parent.path.last()?, keys::get(&object.value, &parent).filter(|it| !it.is_null())) {
            (Key::Index(_), Some(item)) => {
                Some(json!({"op": "test", "path": pointer(&parent.field("name")), "value": item["name"]}))
            }
            (_, None) => Some(json!({"op": "add", "path": pointer(&parent), "value": {}})),
            _ => None,
        }
    })
}

fn path(operation: &Value) -> &str {
    operation["path"].as_str().unwrap_or_default()
}

fn suffix(field: Field) -> String {
    format!("/{}/{}", field.side.name(), field.resource)
}

fn pointer(place: &Place) -> String {
    let step = |key: &Key| match key {
        Key::Field(name) => format!("/{name}"),
        Key::Index(index) | Key::Embedded(index) => format!("/{index}"),
    };
    place.path.iter().map(step).collect()
}

/// A pointer with each item's name in the place of its index, which stays the same when a list is rearranged.
fn by_names(place: &Place, object: &BeneathObject) -> String {
    rename(&pointer(place), |item| object.value.pointer(item)?["name"].as_str())
}

fn paths_by_names(operations: &[Value]) -> Vec<String> {
    let tests = operations.iter().filter(|it| it["op"] == "test");
    let names: HashMap<&str, &str> =
        tests.filter_map(|test| Some((path(test).strip_suffix("/name")?, test["value"].as_str()?))).collect();
    operations.iter().map(|it| rename(path(it), |item| names.get(item).copied())).collect()
}

fn rename<'a>(pointer: &str, name_of: impl Fn(&str) -> Option<&'a str>) -> String {
    let (mut original, mut renamed) = (String::new(), String::new());
    for step in pointer.split('/').skip(1) {
        original.extend(["/", step]);
        renamed.extend(["/", step.parse::<usize>().ok().and_then(|_| name_of(&original)).unwrap_or(step)]);
    }
    renamed
}
