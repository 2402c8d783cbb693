//! Scalars as kustomize sees them: text first, with a type that is worked out when the result is printed.

use std::borrow::Cow;

use serde_json::{Map, Value};

/// Empty for null, a list or a mapping.
pub fn text(value: &Value) -> Cow<'_, str> {
    match value {
        Value::String(text) => Cow::Borrowed(text),
        Value::Number(_) | Value::Bool(_) => Cow::Owned(value.to_string()),
        Value::Null | Value::Array(_) | Value::Object(_) => Cow::Borrowed(""),
    }
}

/// Empty if the field is missing.
pub fn field<'a>(value: &'a Value, name: &str) -> Cow<'a, str> {
    value.get(name).map(text).unwrap_or_default()
}

pub fn is_collection(value: &Value) -> bool {
    value.is_array() || value.is_object()
}

/// Null, `[]` or `{}`.
pub fn is_empty(value: &Value) -> bool {
    value.is_null() || value.as_array().is_some_and(Vec::is_empty) || value.as_object().is_some_and(Map::is_empty)
}

/// Whether the test holds for the value or for any value inside it.
pub fn any(value: &Value, test: &impl Fn(&Value) -> bool) -> bool {
    test(value)
        || match value {
            Value::Array(items) => items.iter().any(|item| any(item, test)),
            Value::Object(fields) => fields.values().any(|field| any(field, test)),
            _ => false,
        }
}

/// What the text means without quotes. `None` if it may be a date, or a number in other than its plainest form.
pub fn unquoted(text: &str) -> Option<Value> {
    match text {
        "" | "~" | "null" | "Null" | "NULL" => return Some(Value::Null),
        "true" | "True" | "TRUE" => return Some(Value::Bool(true)),
        "false" | "False" | "FALSE" => return Some(Value::Bool(false)),
        _ => {}
    }
    if let Some(number) = text.parse::<serde_json::Number>().ok().filter(|number| number.to_string() == text) {
        return Some(Value::Number(number));
    }
    let digits = text.trim_start_matches(['+', '-']).replace('_', "").to_ascii_lowercase();
    let is_number = digits.starts_with(|c: char| c.is_ascii_digit() || c == '.')
        && (digits.parse::<f64>().is_ok() || ["0x", "0o", "0b", ".inf", ".nan"].iter().any(|p| digits.starts_with(p)));
    let is_date = text.split_once('-').is_some_and(|(year, _)| year.len() == 4 && year.parse::<u16>().is_ok());
    (!is_number && !is_date).then(|| text.into())
}

pub fn is_plain_string(text: &str) -> bool {
    unquoted(text).is_some_and(|value| value.is_string())
}

/// Kustomize writes a new value in the old one's quotes, which makes a string of it.
pub fn overwrite(old: &mut Value, new: &Value) {
    *old = if old.as_str().is_some_and(needs_quotes) { text(new).into() } else { new.clone() };
}

/// Whether a file must have had this string in quotes.
fn needs_quotes(text: &str) -> bool {
    !unquoted(text).map_or(text.parse::<f64>().is_err(), |value| value.is_string())
}

/// A string that YAML 1.1 reads as a boolean when it has no quotes.
pub fn is_old_boolean(value: &Value) -> bool {
    let words = ["y", "n", "yes", "no", "on", "off"];
    value.as_str().is_some_and(|text| words.iter().any(|word| word.eq_ignore_ascii_case(text)))
}
