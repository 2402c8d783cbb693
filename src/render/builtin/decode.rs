//! Settings, as Go reads them into its types.

use std::collections::BTreeMap;

use serde::de::DeserializeOwned;
use serde_json::Value;

use super::error::{Error, Result};
use super::scalar;

pub type Pairs = BTreeMap<String, String>;

/// Reads settings as Go does, for which a null field is one that was left out.
pub fn decode<T: DeserializeOwned>(value: &Value) -> Result<T> {
    let decoded = match scalar::any(value, &Value::is_null) {
        true => T::deserialize(&without_nulls(value)),
        false => T::deserialize(value),
    };
    // Serde's other messages quote the value, which may be a secret.
    decoded.map_err(|error| match error.to_string().strip_prefix("unknown field `").and_then(|e| e.split_once('`')) {
        Some((field, _)) => Error::Declined(format!("uses `{field}`")),
        None => Error::Declined("a field has a value of an unexpected type".into()),
    })
}

fn without_nulls(value: &Value) -> Value {
    // Among these a null is an empty value, not a missing one.
    const PAIRS: [&str; 5] = ["commonLabels", "commonAnnotations", "pairs", "labels", "annotations"];
    let field = |(key, value): (&String, &Value)| match value {
        Value::Object(pairs) if PAIRS.contains(&key.as_str()) => {
            let pair = |(key, value): (&String, &Value)| {
                (key.clone(), if value.is_null() { "".into() } else { value.clone() })
            };
            (key.clone(), Value::Object(pairs.iter().map(pair).collect()))
        }
        _ => (key.clone(), without_nulls(value)),
    };
    match value {
        Value::Object(fields) => {
            Value::Object(fields.iter().filter(|(_, value)| !value.is_null()).map(field).collect())
        }
        Value::Array(items) => items.iter().map(without_nulls).collect(),
        _ => value.clone(),
    }
}
