//! What a scalar means, by the rules of the Go libraries behind kustomize and Helm.

use serde_json::{Number, Value};
use yaml_rust2::parser::Tag;
use yaml_rust2::scanner::TScalarStyle;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Dialect {
    /// `yes` and `on` are strings, and a mapping's own keys beat merged ones.
    Kustomize,
    /// `yes` and `on` are booleans, and a merge key beats the keys above it.
    Helm,
}

pub fn resolve(text: String, style: TScalarStyle, tag: Option<&Tag>, dialect: Dialect) -> Value {
    let is_typed = match tag {
        Some(tag) => is_core(tag) && matches!(tag.suffix.as_str(), "int" | "float" | "bool" | "null"),
        None => style == TScalarStyle::Plain,
    };
    is_typed.then(|| typed(&text, dialect)).flatten().unwrap_or(Value::String(text))
}

pub fn is_merge_key(text: &str, style: TScalarStyle, tag: Option<&Tag>) -> bool {
    text == "<<" && tag.map_or(style == TScalarStyle::Plain, |tag| is_core(tag) && tag.suffix == "merge")
}

fn is_core(tag: &Tag) -> bool {
    tag.handle == "tag:yaml.org,2002:"
}

/// The name that a key has in JSON. A list or mapping has none.
pub fn key_name(key: Value) -> Option<String> {
    match key {
        Value::String(name) => Some(name),
        Value::Array(_) | Value::Object(_) => None,
        other => Some(other.to_string()),
    }
}

/// The value of unquoted text, unless it is a string. JSON has no `.inf` or `.nan`, so those stay strings.
pub fn typed(text: &str, dialect: Dialect) -> Option<Value> {
    let is_helm = dialect == Dialect::Helm;
    match text {
        "" | "~" | "null" | "Null" | "NULL" => Some(Value::Null),
        "true" | "True" | "TRUE" => Some(Value::Bool(true)),
        "false" | "False" | "FALSE" => Some(Value::Bool(false)),
        "y" | "Y" | "yes" | "Yes" | "YES" | "on" | "On" | "ON" if is_helm => Some(Value::Bool(true)),
        "n" | "N" | "no" | "No" | "NO" | "off" | "Off" | "OFF" if is_helm => Some(Value::Bool(false)),
        _ if text.starts_with(|c: char| c.is_ascii_digit() || matches!(c, '+' | '-' | '.')) => {
            let digits = text.replace('_', "");
            integer(&digits).or_else(|| float(&digits)).map(Value::Number)
        }
        _ => None,
    }
}

fn integer(text: &str) -> Option<Number> {
    let unsigned = text.strip_prefix(['+', '-']).unwrap_or(text);
    let (radix, digits) = match unsigned.split_at_checked(2) {
        Some(("0x" | "0X", digits)) => (16, digits),
        Some(("0o" | "0O", digits)) => (8, digits),
        Some(("0b" | "0B", digits)) => (2, digits),
        _ if unsigned.starts_with('0') => (8, unsigned),
        _ => (10, unsigned),
    };
    if digits.starts_with('+') {
        return None;
    }
    let magnitude = u64::from_str_radix(digits, radix).ok()?;
    if text.starts_with('-') { 0i64.checked_sub_unsigned(magnitude).map(Number::from) } else { Some(magnitude.into()) }
}

fn float(text: &str) -> Option<Number> {
    Number::from_f64(text.parse().ok()?)
}
