//! Paths into Helm values. A key is a [`Place`] in document 0.

use serde_json::{Map, Value};

use crate::yaml::{Key, Place};

/// Helm's own limit on an index in `--set`.
const MAX_INDEX: usize = 65_536;
const MAX_DEPTH: usize = 30;

pub fn get<'a>(values: &'a Value, key: &Place) -> Option<&'a Value> {
    key.path.iter().try_fold(values, |value, step| match step {
        Key::Field(name) => value.get(name),
        Key::Index(index) => value.get(index),
        Key::Embedded(_) => None,
    })
}

/// The outermost list that the key leads into. A layer replaces a list whole.
pub fn list_of(key: &Place) -> Option<Place> {
    let length = key.path.iter().position(|step| matches!(step, Key::Index(_)))?;
    Some(Place::root(0).join(key.path.iter().take(length).cloned()))
}

/// Sets a key in a `layer` that lies over `beneath`, and so changes nothing else.
pub fn put(layer: &mut Value, beneath: &Value, key: &Place, value: Value) {
    if let Some(list) = list_of(key).filter(|list| get(layer, list).is_none()) {
        insert(layer, &list.path, get(beneath, &list).cloned().unwrap_or_default());
    }
    insert(layer, &key.path, value);
}

fn insert(parent: &mut Value, path: &[Key], value: Value) {
    match (path.split_first(), parent) {
        (Some((Key::Field(name), rest)), Value::Object(entries)) => {
            insert(entries.entry(name).or_insert(Value::Null), rest, value);
        }
        (Some((Key::Index(index), rest)), Value::Array(items)) => {
            items.resize(items.len().max(index + 1), Value::Null);
            if let Some(item) = items.get_mut(*index) {
                insert(item, rest, value);
            }
        }
        (Some((step, _)), parent) if !matches!(step, Key::Embedded(_)) => {
            *parent = if matches!(step, Key::Index(_)) { Vec::<Value>::new().into() } else { Map::new().into() };
            insert(parent, path, value);
        }
        (_, parent) => *parent = value,
    }
}

/// Every value that is no mapping, with its key. A list is one value.
pub fn leaves(values: &Value) -> Vec<(Place, &Value)> {
    let (mut found, mut pending) = (Vec::new(), vec![(Place::root(0), values)]);
    while let Some((key, value)) = pending.pop() {
        match value {
            Value::Object(entries) => {
                pending.extend(entries.iter().rev().map(|(name, value)| (key.field(name), value)))
            }
            _ => found.push((key, value)),
        }
    }
    found
}

/// A key as `--set` spells it: `a.b[0].c`, with `\.` for a dot in a name.
pub fn parse(text: &str) -> Option<Place> {
    let (mut path, mut name, mut chars) = (Vec::new(), String::new(), text.chars());
    let end_name = |name: &mut String| (!name.is_empty()).then(|| Key::Field(std::mem::take(name)));
    while let Some(next) = chars.next() {
        match next {
            '\\' => name.push(chars.next()?),
            '.' => path.extend(end_name(&mut name)),
            '[' => {
                path.extend(end_name(&mut name));
                let digits: String = chars.by_ref().take_while(|&c| c != ']').collect();
                path.push(Key::Index(digits.parse().ok().filter(|&index| index <= MAX_INDEX)?));
            }
            _ => name.push(next),
        }
    }
    path.extend(end_name(&mut name));
    (matches!(path.first(), Some(Key::Field(_))) && path.len() <= MAX_DEPTH).then_some(Place { document: 0, path })
}

/// A value as `--set` reads it, or as `--set-string` does. It has lists and whole numbers, but no fractions.
pub fn parse_value(text: &str, as_string: bool) -> Value {
    if let Some(items) = text.strip_prefix('{').and_then(|rest| rest.strip_suffix('}')) {
        return items.split(',').map(|item| parse_scalar(item, as_string)).collect();
    }
    parse_scalar(text, as_string)
}

fn parse_scalar(text: &str, as_string: bool) -> Value {
    match text.to_ascii_lowercase().as_str() {
        _ if as_string => text.replace("\\,", ",").into(),
        "true" => true.into(),
        "false" => false.into(),
        "null" => Value::Null,
        digits => match digits.parse::<i64>() {
            Ok(number) if digits == "0" || !digits.starts_with('0') => number.into(),
            _ => parse_scalar(text, true),
        },
    }
}
