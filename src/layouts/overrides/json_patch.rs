//! Sizes as a JSON patch, for custom kinds such as Rollouts.
//!
//! Containers are addressed by index, so each group of operations starts with a `test` of the container's name: a
//! patch that no longer fits fails the build, and never sizes the wrong container.

use std::collections::HashMap;

use serde_json::{Value, json};

use super::beneath::BeneathObject;
use crate::layouts::containers::{CONTAINER_LISTS, Spelled};
use crate::model::{Field, Side};

/// An operation on a container whose name the patch tests.
struct Addressed<'a> {
    container: &'a str,
    /// The path after the container's, such as `/resources/requests/cpu`.
    rest: &'a str,
}

pub fn read(operations: &[Value]) -> Spelled {
    let mut values = Spelled::new();
    for (operation, addressed) in operations.iter().zip(addresses(operations)) {
        let Some(Addressed { container, rest }) = addressed else { continue };
        for field in Field::ALL {
            let pointer = pointer(field);
            let value = match operation["op"].as_str() {
                Some("remove") if rest == pointer => Some(&Value::Null),
                Some("add" | "replace") => {
                    pointer.strip_prefix(rest).and_then(|inner| operation["value"].pointer(inner))
                }
                _ => None,
            };
            values.extend(value.map(|value| ((container.to_owned(), field), value.clone())));
        }
    }
    values
}

/// Operations that set exactly these sizes, and whatever else a person added to `old`.
pub fn build(old: &[Value], values: &Spelled, object: &BeneathObject) -> Vec<Value> {
    let addressed = addresses(old);
    let mut operations = Vec::new();
    for list in CONTAINER_LISTS {
        for (index, container) in object.containers(list).iter().enumerate() {
            let name = container["name"].as_str().unwrap_or_default();
            let at = format!("/{}/{list}/{index}", object.pod_path().join("/"));
            let mut own = sizing(&at, container, |field| values.get(&(name.to_owned(), field)));
            for (operation, addressed) in old.iter().zip(&addressed) {
                let Some(Addressed { rest, .. }) =
                    addressed.as_ref().filter(|each| each.container == name && !is_ours(each.rest))
                else {
                    continue;
                };
                let mut moved = operation.clone();
                moved["path"] = format!("{at}{rest}").into();
                own.push(moved);
            }
            if !own.is_empty() {
                operations.push(json!({"op": "test", "path": format!("{at}/name"), "value": name}));
                operations.append(&mut own);
            }
        }
    }
    operations.extend(
        old.iter().zip(&addressed).filter(|(_, addressed)| addressed.is_none()).map(|(operation, _)| operation.clone()),
    );
    operations
}

fn sizing<'a>(at: &str, container: &Value, wanted: impl Fn(Field) -> Option<&'a Value>) -> Vec<Value> {
    let mut operations = Vec::new();
    for field in Field::ALL {
        let path = format!("{at}{}", pointer(field));
        match wanted(field) {
            None => {}
            Some(Value::Null) => {
                operations.extend(container.pointer(&pointer(field)).map(|_| json!({"op": "remove", "path": path})))
            }
            Some(value) => {
                // `add` fails under a missing parent, and would wipe one that exists.
                for parent in ["/resources".to_owned(), format!("/resources/{}", field.side.name())] {
                    let make = json!({"op": "add", "path": format!("{at}{parent}"), "value": {}});
                    if !container.pointer(&parent).is_some_and(Value::is_object) && !operations.contains(&make) {
                        operations.push(make);
                    }
                }
                operations.push(json!({"op": "add", "path": path, "value": value}));
            }
        }
    }
    operations
}

fn addresses(operations: &[Value]) -> Vec<Option<Addressed<'_>>> {
    let tested: HashMap<&str, &str> = operations
        .iter()
        .filter(|operation| operation["op"] == "test")
        .filter_map(|test| Some((test["path"].as_str()?.strip_suffix("/name")?, test["value"].as_str()?)))
        .filter(|(at, _)| at.rsplit('/').nth(1).is_some_and(|list| CONTAINER_LISTS.contains(&list)))
        .collect();
    let addresses = operations.iter().map(|operation| {
        let path = operation["path"].as_str()?;
        tested.iter().find_map(|(at, container)| {
            path.strip_prefix(at).filter(|rest| rest.starts_with('/')).map(|rest| Addressed { container, rest })
        })
    });
    addresses.collect()
}

fn is_ours(rest: &str) -> bool {
    let is_side = Side::ALL.iter().any(|side| rest.strip_prefix("/resources/") == Some(side.name()));
    matches!(rest, "/name" | "/resources") || is_side || Field::ALL.into_iter().any(|field| pointer(field) == rest)
}

fn pointer(field: Field) -> String {
    format!("/resources/{}/{}", field.side.name(), field.resource)
}
