//! The keys of a chart's values that may size a container. Names only suggest; a marker's arrival decides.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;

use super::text_block;
use crate::layouts::containers::field_in;
use crate::model::{Field, Quantity, RepoPath, Side, names_resource};
use crate::render::helm::keys;
use crate::tree::Tree;
use crate::yaml::{Key, Place};

/// Keys that hold a size now.
pub fn existing(values: &Value) -> BTreeSet<Place> {
    let is_size =
        |(key, value): &(Place, &Value)| names_size(key) && !is_blank(value) && Quantity::from_value(value).is_ok();
    let all = walk(values);
    let in_text = Vec::from_iter(all.iter().flat_map(|(key, value)| text_block::fields(key, value, false)));
    all.into_iter().filter(is_size).map(|(key, _)| key).chain(in_text).collect()
}

/// Keys that the values leave blank or a template names, and all four fields of each block of resources.
pub fn offered(values: &Value, chart: &Tree) -> BTreeSet<Place> {
    let mut named = walk(values);
    let unlisted =
        in_templates(chart).into_iter().filter(|key| can_hold(values, key) && keys::get(values, key).is_none());
    named.extend(unlisted.map(|key| (key, &Value::Null)));
    let mut found = BTreeSet::new();
    for (key, value) in named {
        found.extend(text_block::fields(&key, value, true));
        if is_block(&key, value) {
            found.extend(fields_of(&key).into_iter().filter(|field| can_hold(values, field)));
        } else if names_size(&key) && is_blank(value) {
            found.insert(key);
        }
    }
    found
}

/// A `resources` block in everything that looks like a component and has none. Library charts read keys that
/// neither their values nor their templates spell out.
pub fn guessed(values: &Value) -> BTreeSet<Place> {
    let is_component = |key: &Place, value: &Value| {
        key.path.is_empty()
            || ["image", "replicas", "replicaCount", "global"].iter().any(|sign| value.get(sign).is_some())
    };
    let components = walk(values).into_iter().filter(|(key, value)| is_component(key, value));
    let bare = components.filter(|(key, value)| value.get("resources").is_none() && name(key, 0) != "image");
    bare.flat_map(|(key, _)| fields_of(&key.field("resources"))).collect()
}

/// The same in every other mapping that could be a component, where a template reads `resources` from one that it
/// is handed or looks up.
pub fn anywhere(values: &Value, chart: &Tree) -> BTreeSet<Place> {
    const MAX_DEPTH: usize = 3;
    // Templates range over these, or copy them whole.
    const COPIED: [&str; 8] = ["annotations", "labels", "env", "selector", "context", "affinity", "probe", "resources"];
    let reads_resources = |text: &String| {
        let mut words = text.split(|c: char| c.is_whitespace() || "(){}".contains(c));
        words.any(|word| word == "\"resources\"" || word.ends_with(".resources") && !word.contains(".Values."))
    };
    if !templates(chart).any(|text| reads_resources(&text)) {
        return BTreeSet::new();
    }
    let is_copied =
        |key: &Place| (0..key.path.len()).any(|steps| COPIED.iter().any(|word| name(key, steps).ends_with(word)));
    let may_be = |(key, value): &(Place, &Value)| {
        value.is_object() && value.get("resources").is_none() && key.path.len() <= MAX_DEPTH && !is_copied(key)
    };
    // One that holds only mappings is a table of components, and a new key there would be one more.
    let is_table =
        |value: &Value| value.as_object().is_some_and(|all| !all.is_empty() && all.values().all(Value::is_object));
    let mappings = walk(values).into_iter().filter(may_be).filter(|(_, value)| !is_table(value));
    mappings.flat_map(|(key, _)| fields_of(&key.field("resources"))).collect()
}

fn fields_of(block: &Place) -> [Place; 4] {
    Field::ALL.map(|field| field_in(block, field))
}

/// Whether setting `key` would only add to the values, and replace no scalar or list on its way.
fn can_hold(values: &Value, key: &Place) -> bool {
    std::iter::successors(key.parent(), Place::parent)
        .find_map(|parent| keys::get(values, &parent))
        .is_none_or(|nearest| nearest.is_object() || is_blank(nearest))
}

/// Every value with its key, the mappings and lists too.
fn walk(values: &Value) -> Vec<(Place, &Value)> {
    let (mut found, mut pending) = (Vec::new(), vec![(Place::root(0), values)]);
    while let Some((key, value)) = pending.pop() {
        match value {
            Value::Object(entries) => pending.extend(entries.iter().map(|(name, value)| (key.field(name), value))),
            Value::Array(items) => {
                pending.extend(items.iter().enumerate().map(|(index, item)| (key.index(index), item)))
            }
            _ => {}
        }
        found.push((key, value));
    }
    found
}

/// The name that is `steps` up from the end of the key, in lower case.
fn name(key: &Place, steps: usize) -> String {
    match key.path.iter().rev().nth(steps) {
        Some(Key::Field(name)) => name.to_lowercase(),
        _ => String::new(),
    }
}

/// Whether one of the key's last two names holds `word`.
pub fn mentions(key: &Place, word: &str) -> bool {
    name(key, 0).contains(word) || name(key, 1).contains(word)
}

fn names_size(key: &Place) -> bool {
    let names_side = |name: &str| name.contains("req") || name.contains("lim");
    let is_resource =
        |steps| matches!(key.path.iter().rev().nth(steps), Some(Key::Field(name)) if names_resource(name));
    let last = name(key, 0);
    let is_share = ["utilization", "percent", "ratio", "threshold"].iter().any(|word| last.contains(word));
    !is_share && (is_resource(0) || (is_resource(1) && names_side(&last)))
}

fn is_blank(value: &Value) -> bool {
    value.is_null() || value == "" || value.as_array().is_some_and(Vec::is_empty)
}

fn is_block(key: &Place, value: &Value) -> bool {
    let is_side = |name: &str| Side::ALL.iter().any(|side| side.name() == name);
    let has_side = value.as_object().is_some_and(|entries| entries.keys().any(|name| is_side(name)));
    let is_empty = is_blank(value) || value.as_object().is_some_and(serde_json::Map::is_empty);
    let last = name(key, 0);
    let is_named = last.ends_with("resources") || last == "resource" || name(key, 1) == "resources";
    has_side || (is_empty && is_named && !is_side(&last) && !names_size(key))
}

/// Keys that the chart's own templates read, which its values may mention only in a comment.
fn in_templates(chart: &Tree) -> BTreeSet<Place> {
    static REFERENCE: LazyLock<Option<Regex>> = LazyLock::new(|| Regex::new(r"\.Values\.([A-Za-z0-9_.]+)").ok());
    let Some(reference) = REFERENCE.as_ref() else { return BTreeSet::new() };
    let mut found = BTreeSet::new();
    for text in templates(chart) {
        found.extend(reference.captures_iter(&text).filter_map(|each| keys::parse(each.get(1)?.as_str())));
    }
    found
}

/// The text of the chart's own templates.
fn templates(chart: &Tree) -> impl Iterator<Item = String> {
    chart.walk(&RepoPath::root().child("templates")).into_iter().filter_map(|template| chart.text(&template).ok())
}
