//! Paths into an operator's object, such as `spec.containers[redis].resources`.
//!
//! `[NAME]` is the item of a list that has this `name`. A key that ends in `?` must be there, where any other may be added.

use serde_json::Value;

use crate::yaml::{Key, Place};

struct Step<'a> {
    key: &'a str,
    item: Option<&'a str>,
    is_required: bool,
}

/// Why a path leads nowhere.
#[derive(Debug, PartialEq, Eq)]
pub enum Missing {
    Required,
    Item,
}

fn steps(path: &str) -> impl Iterator<Item = Step<'_>> {
    path.split('.').map(|text| {
        let (text, is_required) = text.strip_suffix('?').map_or((text, false), |text| (text, true));
        let indexed = text.strip_suffix(']').and_then(|text| text.split_once('['));
        Step { key: indexed.map_or(text, |(key, _)| key), item: indexed.map(|(_, item)| item), is_required }
    })
}

pub fn is_valid(path: &str) -> bool {
    let is_word =
        |text: &str| !text.is_empty() && text.chars().all(|c| c.is_ascii_alphanumeric() || "-_{}".contains(c));
    path.starts_with("spec.") && steps(path).all(|step| is_word(step.key) && step.item.is_none_or(is_word))
}

/// Where the field is or would be, and its value. `part` stands for `[{part}]`.
pub fn resolve<'a>(object: &'a Value, path: &str, part: &str) -> Result<(Place, &'a Value), Missing> {
    let (mut place, mut value) = (Place::root(0), object);
    for Step { key, item, is_required } in steps(path) {
        place.path.push(Key::Field(key.to_owned()));
        value = &value[key];
        if is_required && value.is_null() {
            return Err(Missing::Required);
        }
        if let Some(name) = item.map(|name| if name == "{part}" { part } else { name }) {
            let index = value.as_array().and_then(|items| items.iter().position(|it| it["name"] == name));
            let index = index.ok_or(Missing::Item)?;
            place.path.push(Key::Index(index));
            value = &value[index];
        }
    }
    Ok((place, value))
}

/// Null for a field that is missing.
pub fn get<'a>(object: &'a Value, path: &str, part: &str) -> &'a Value {
    resolve(object, path, part).map_or(&Value::Null, |(_, value)| value)
}
