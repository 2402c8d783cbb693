//! Edits YAML text from one value to another in the smallest steps, so that comments between them survive.

use serde_json::Value;

use crate::yaml::{self, Place};

pub fn sync(mut text: String, place: &Place, old: &Value, new: &Value) -> Result<String, yaml::Error> {
    match (old, new) {
        _ if old == new => {}
        (Value::Object(old), Value::Object(new)) if !new.is_empty() => {
            for (key, value) in new {
                let place = place.field(key);
                text = match old.get(key) {
                    Some(before) => sync(text, &place, before, value)?,
                    None => yaml::set(&text, &place, value)?,
                };
            }
            for key in old.keys().filter(|key| !new.contains_key(*key)) {
                text = yaml::remove(&text, &place.field(key))?;
            }
        }
        (Value::Array(old), Value::Array(new)) if !new.is_empty() => text = sync_items(text, place, old, new)?,
        _ => text = yaml::set(&text, place, new)?,
    }
    Ok(text)
}

fn sync_items(mut text: String, place: &Place, old: &[Value], new: &[Value]) -> Result<String, yaml::Error> {
    // An item is a container or an operation. Those that have gone are removed first, so that the rest stay put.
    let is_same = |a: &Value, b: &Value| a["name"] == b["name"] && a["path"] == b["path"];
    let mut kept: Vec<&Value> = old.iter().collect();
    for (index, item) in old.iter().enumerate().rev() {
        if kept.len() > new.len() && !new.iter().any(|wanted| is_same(item, wanted)) {
            text = yaml::remove(&text, &place.index(index))?;
            kept.remove(index);
        }
    }
    for (index, item) in new.iter().enumerate() {
        text = match kept.get(index) {
            Some(before) => sync(text, &place.index(index), before, item)?,
            None => yaml::append(&text, place, item)?,
        };
    }
    for index in (new.len()..kept.len()).rev() {
        text = yaml::remove(&text, &place.index(index))?;
    }
    Ok(text)
}
