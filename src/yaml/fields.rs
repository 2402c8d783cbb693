//! Readers for a parsed object's fields. Indexing a `Value` gives null for what is missing, which these take for empty.

use serde_json::Value;

use super::place::Place;

pub fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

pub fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

/// A string that is not empty, or a number or boolean as it would be written, since those are often left unquoted.
pub fn word(value: &Value) -> Option<String> {
    match value {
        Value::String(text) if !text.is_empty() => Some(text.clone()),
        Value::Number(_) | Value::Bool(_) => Some(value.to_string()),
        _ => None,
    }
}

/// A string as it is, and anything else as JSON.
pub fn spelled(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), str::to_owned)
}

/// A mapping with the fields of `more` too, which replace its own.
pub fn extended(mut value: Value, more: Value) -> Value {
    if let (Value::Object(fields), Value::Object(more)) = (&mut value, more) {
        fields.extend(more);
    }
    value
}

/// Each document, or its items if it is a List.
pub fn objects(documents: &[Value]) -> Vec<(Place, &Value)> {
    let mut found = Vec::new();
    for (index, document) in documents.iter().enumerate() {
        let place = |item| Place::root(index).field("items").index(item);
        match document["items"].as_array() {
            Some(items) => found.extend(items.iter().enumerate().map(|(item, object)| (place(item), object))),
            None => found.push((Place::root(index), document)),
        }
    }
    found
}
