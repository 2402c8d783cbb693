//! The `spec` of Argo CD's and Flux's objects, with only the fields that decide what is deployed.
//!
//! As in the controllers, an empty string is a field that is not set.

pub mod application_set;
pub mod argo;
pub mod flux;

use serde::de::DeserializeOwned;
use serde_json::{Map, Value};

/// Fields that hold other people's YAML, in which a null or a number means something.
const FREE_FORM: [&str; 7] = ["values", "valuesObject", "value", "substitute", "patches", "images", "postRenderers"];

/// Reads as the rest of a sentence about the object. It quotes no value, since one may be secret.
#[derive(Debug, thiserror::Error)]
#[error("has a value of the wrong type in `{0}`")]
pub struct Malformed(String);

pub fn read<T: DeserializeOwned>(spec: &Value) -> Result<T, Malformed> {
    let spec = if spec.is_null() { Map::new().into() } else { normalized(spec) };
    serde_path_to_error::deserialize(spec).map_err(|error| Malformed(error.path().to_string()))
}

/// A null is a field that is not set, and a number is a version or a name that was left unquoted.
fn normalized(value: &Value) -> Value {
    let field = |(key, value): (&String, &Value)| {
        (key.clone(), if FREE_FORM.contains(&key.as_str()) { value.clone() } else { normalized(value) })
    };
    match value {
        Value::Object(fields) => fields.iter().filter(|(_, value)| !value.is_null()).map(field).collect(),
        Value::Array(items) => items.iter().map(normalized).collect(),
        Value::Number(number) => number.to_string().into(),
        other => other.clone(),
    }
}

pub fn given(text: &str) -> Option<String> {
    (!text.is_empty()).then(|| text.to_owned())
}
