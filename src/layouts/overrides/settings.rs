//! The sizes that an entry sets, each with its record of the value beneath.

use std::collections::BTreeMap;

use serde_json::Value;

use super::beneath::BeneathObject;
use super::entry::{OverrideEntry, PatchTarget};
use super::{field_patch, json_patch, merge_patch};
use crate::layouts::containers::{Spelled, written};
use crate::model::{Field, Quantity};

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Setting {
    /// `None` removes the field.
    pub value: Option<Quantity>,
    /// What lay beneath when it was written. The outer `None` is a value that a person added, with no record.
    pub beneath: Option<Option<Quantity>>,
    /// It was taken from another environment, and nobody has edited it since.
    pub inherited: bool,
}

/// By container and field.
pub type FieldSettings = BTreeMap<(String, Field), Setting>;

pub fn settings(entry: &OverrideEntry, object: &BeneathObject) -> FieldSettings {
    let setting = |((container, field), spelled): ((String, Field), Value)| {
        let record = |kind: &str| entry.records.get(&record_key(kind, &container, field)).map(|text| text.parse().ok());
        let value = if spelled.is_null() { None } else { Some(Quantity::from_value(&spelled).ok()?) };
        let setting = Setting { value, beneath: record("beneath"), inherited: record("inherited") == Some(value) };
        Some(((container, field), setting))
    };
    spelled(&entry.patch, object).into_iter().filter_map(setting).collect()
}

/// Whether the patch still reaches the right containers, and disturbs nothing else.
pub fn fits(entry: &OverrideEntry, object: &BeneathObject) -> bool {
    match &entry.patch {
        Value::Array(operations) => operations_for(operations, &spelled(&entry.patch, object), object) == *operations,
        patch => merge_patch::fits(patch, object),
    }
}

/// The entry with these values added, each recording what now lies beneath it.
pub fn set(
    existing: Option<&OverrideEntry>,
    target: PatchTarget,
    object: &BeneathObject,
    changes: impl Iterator<Item = ((String, Field), Setting)>,
    as_json: bool,
) -> OverrideEntry {
    let mut wanted = existing.map(|entry| settings(entry, object)).unwrap_or_default();
    wanted.extend(changes.map(|(key, setting)| (key, Setting { beneath: None, ..setting })));
    for ((container, field), setting) in &mut wanted {
        setting.beneath.get_or_insert(object.sizes(container).and_then(|sizes| sizes[*field]));
    }
    let blank = if as_json || !merge_patch::suits(object) { Value::Array(Vec::new()) } else { object.blank_patch() };
    let mut entry = existing.cloned().unwrap_or_else(|| OverrideEntry::new(target, blank.clone()));
    if as_json && !entry.patch.is_array() {
        entry.patch = blank;
    }
    rewrite(&entry, &wanted, object).unwrap_or(entry)
}

/// The entry with exactly these settings, fitted to the object's containers. `None` if it would do nothing.
pub fn rewrite(entry: &OverrideEntry, settings: &FieldSettings, object: &BeneathObject) -> Option<OverrideEntry> {
    let old = spelled(&entry.patch, object);
    let mut records = entry.records.clone();
    records.retain(|key, _| !key.starts_with("beneath.") && !key.starts_with("inherited."));
    let mut values = Spelled::new();
    for (key @ (container, field), setting) in settings {
        let unchanged = old.get(key).filter(|old| Quantity::from_value(old).ok() == setting.value).cloned();
        values.insert(key.clone(), unchanged.unwrap_or_else(|| written(setting.value, *field)));
        records.extend(setting.beneath.map(|beneath| (record_key("beneath", container, *field), field.spell(beneath))));
        records.extend(
            setting.inherited.then(|| (record_key("inherited", container, *field), field.spell(setting.value))),
        );
    }
    let patch = match &entry.patch {
        Value::Array(operations) => {
            Some(operations_for(operations, &values, object)).filter(|all| !all.is_empty())?.into()
        }
        patch => merge_patch::build(patch, &values, object),
    };
    Some(OverrideEntry { patch, records, ..entry.clone() }).filter(|entry| !entry.is_blank())
}

fn operations_for(old: &[Value], values: &Spelled, object: &BeneathObject) -> Vec<Value> {
    if object.pod_path().is_empty() {
        field_patch::build(old, values, object)
    } else {
        json_patch::build(old, values, object)
    }
}

fn spelled(patch: &Value, object: &BeneathObject) -> Spelled {
    match patch {
        Value::Array(operations) if object.pod_path().is_empty() => field_patch::read(operations, object),
        Value::Array(operations) => json_patch::read(operations),
        patch => merge_patch::read(patch, object),
    }
}

fn record_key(kind: &str, container: &str, field: Field) -> String {
    format!("{kind}.{container}.{field}")
}
