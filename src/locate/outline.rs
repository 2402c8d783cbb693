//! The names and sizes in a definition, by which two definitions are told to deploy the same thing.

use std::collections::BTreeSet;

use serde_json::Value;

use crate::model::{App, WorkloadId, names_resource};
use crate::render::Renderer;
use crate::tree::Tree;

/// Paths with their values.
pub type Outline = BTreeSet<String>;

/// Of the workloads and HelmReleases that an app renders. `namespace` is for those that have none.
pub fn of_render(renderer: &Renderer, tree: &Tree, app: &App, namespace: Option<&str>) -> Option<Outline> {
    let mut outline = Outline::new();
    for object in renderer.read(tree, &app.source).ok()?.objects.iter().filter(|object| is_sized(object)) {
        let name = WorkloadId::of(object, namespace).to_string();
        add_sizes(&object["spec"], &name, &mut outline);
        outline.insert(name);
    }
    Some(outline)
}

pub fn is_sized(object: &Value) -> bool {
    crate::shapes::has_sizes(object) || object["kind"] == "HelmRelease"
}

pub fn add_sizes(value: &Value, path: &str, outline: &mut Outline) {
    match value {
        Value::Array(items) => {
            items.iter().enumerate().for_each(|(index, item)| add_sizes(item, &format!("{path}.{index}"), outline));
        }
        Value::Object(fields) => {
            fields.iter().for_each(|(key, item)| add_sizes(item, &format!("{path}.{key}"), outline))
        }
        _ => {
            let key = path.rsplit('.').next().unwrap_or_default();
            if names_resource(key) || ["preset", "nameoverride"].iter().any(|word| key.to_lowercase().contains(word)) {
                outline.insert(format!("{path}={value}"));
            }
        }
    }
}
