//! Takes what may be secret out of Argo CD's and Flux's inline values, patches, variables and URLs.
//!
//! These can decide what an app renders, and they can hold passwords. Their structure and switches are kept, and
//! text only where it is a size or a name. Other text is replaced and not dropped, so that a chart's `if` and
//! `required` go the same way.

use std::collections::BTreeSet;

use serde_json::{Map, Value};

use crate::model::{Quantity, WITHHELD_ANNOTATION};
use crate::yaml;

const PLACEHOLDER: &str = "withheld";
/// Covers replica counts, percentages and ports.
const LARGEST_PLAIN_NUMBER: f64 = 65535.0;

/// Keys that name an object or choose among a chart's variants.
const NAMING_KEYS: &[&str] = &[
    "apiversion",
    "kind",
    "name",
    "namespace",
    "$patch",
    "nameoverride",
    "fullnameoverride",
    "namespaceoverride",
    "releasename",
    "preset",
    "resourcespreset",
    "architecture",
    "type",
    "mode",
    "pullpolicy",
    "imagepullpolicy",
];
const SIZE_WORDS: &[&str] = &["cpu", "mem"];
/// Beneath a key with one of these, only sizes and switches are kept.
const SECRET_WORDS: &[&str] =
    &["pass", "pw", "secret", "token", "key", "cred", "auth", "pin", "salt", "private", "data"];

pub struct Filter<'a> {
    /// Text that the snapshot shows anyway: its objects' names and namespaces, and the words in them.
    shown: BTreeSet<&'a str>,
}

impl<'a> Filter<'a> {
    pub fn new(names: &'a BTreeSet<String>) -> Self {
        Self { shown: names.iter().flat_map(|name| name.split('-').chain([name.as_str()])).collect() }
    }

    /// Whether anything that a render may depend on was withheld. The object is then marked.
    pub fn apply(&self, object: &mut Value) -> bool {
        let withheld = object.get_mut("spec").is_some_and(|spec| self.spec(spec));
        if withheld {
            object["metadata"]["annotations"][WITHHELD_ANNOTATION] = "true".into();
        }
        withheld
    }

    fn spec(&self, value: &mut Value) -> bool {
        match value {
            Value::Array(items) => any(items.iter_mut().map(|item| self.spec(item))),
            Value::Object(fields) => any(fields.iter_mut().map(|(key, value)| match key.as_str() {
                "values" | "patch" if value.is_string() => self.embedded(value),
                "values" | "valuesObject" | "patch" | "substitute" | "parameters" => self.free(value, &[]),
                _ => self.spec(value),
            })),
            Value::String(text) => {
                strip_credentials(text);
                false
            }
            _ => false,
        }
    }

    /// YAML in a string. It is always written anew, since its comments may hold anything.
    fn embedded(&self, text: &mut Value) -> bool {
        let Ok(mut documents) = yaml::values(text.as_str().unwrap_or_default()) else {
            *text = "".into();
            return true;
        };
        documents.retain(|document| !document.is_null());
        let withheld = any(documents.iter_mut().map(|document| self.free(document, &[])));
        *text = documents.iter().map(yaml::emit).collect::<Vec<_>>().join("---\n").into();
        withheld
    }

    /// `path` holds the lower-case keys that lead to `value`.
    fn free(&self, value: &mut Value, path: &[String]) -> bool {
        match value {
            Value::Array(items) => {
                // A JSON patch's `test` would fail on a placeholder.
                items.retain(|item| !path.is_empty() || item["op"] != "test");
                any(items.iter_mut().map(|item| self.free(item, path)))
            }
            Value::Object(fields) => self.mapping(fields, path),
            _ if self.keeps(value, path) => false,
            scalar => {
                *scalar = if scalar.is_number() { 1.into() } else { PLACEHOLDER.into() };
                true
            }
        }
    }

    /// A JSON patch, a Helm parameter and a variable say in `path` or `name` what their `value` is for.
    fn mapping(&self, fields: &mut Map<String, Value>, path: &[String]) -> bool {
        let is_operation = path.is_empty() && fields.contains_key("op");
        let subject = fields.get(if is_operation { "path" } else { "name" }).and_then(Value::as_str);
        let subject: Vec<String> = subject.unwrap_or("value").split(['/', '.']).map(str::to_lowercase).collect();
        any(fields.iter_mut().map(|(key, value)| match key.as_str() {
            "op" | "path" | "from" if is_operation => false,
            "name" if path.is_empty() && value.as_str().is_some_and(is_word) => false,
            // A variable called `NAME` or `TYPE` is no chart's setting.
            "value" if !path.is_empty() => self.free(value, &[path, &subject, &["value".to_owned()]].concat()),
            "value" => self.free(value, &subject),
            _ => self.free(value, &[path, &[key.to_lowercase()]].concat()),
        }))
    }

    fn keeps(&self, scalar: &Value, path: &[String]) -> bool {
        let key = path.last().map_or("", String::as_str);
        let is_secret = path.iter().any(|key| key != "metadata" && SECRET_WORDS.iter().any(|word| key.contains(word)));
        let is_size = SIZE_WORDS.iter().any(|word| key.contains(word))
            && !SECRET_WORDS.iter().any(|word| key.contains(word))
            && Quantity::from_value(scalar).is_ok();
        let is_small = |number: Option<f64>| number.is_some_and(|number| number.abs() <= LARGEST_PLAIN_NUMBER);
        match scalar {
            _ if is_size => true,
            Value::Number(number) => !is_secret && is_small(number.as_f64()),
            Value::String(text) if matches!(text.as_str(), "" | "true" | "false" | PLACEHOLDER) => true,
            Value::String(_) if is_secret => false,
            Value::String(text) => {
                NAMING_KEYS.contains(&key) && is_word(text)
                    || self.shown.contains(text.as_str())
                    || is_small(text.parse().ok())
            }
            _ => true,
        }
    }
}

/// Unlike `Iterator::any`, it runs every step.
fn any(steps: impl Iterator<Item = bool>) -> bool {
    steps.filter(|&changed| changed).count() > 0
}

fn is_word(text: &str) -> bool {
    text.len() <= 63 && text.chars().all(|c| c.is_ascii_alphanumeric() || "-_./${}[]".contains(c))
}

/// Drops a URL's user, password and query.
fn strip_credentials(text: &mut String) {
    let Some((scheme, rest)) = text.split_once("://") else { return };
    let rest = rest.split('?').next().unwrap_or_default();
    let authority = rest.split('/').next().unwrap_or_default();
    let host = authority.rfind('@').map_or(0, |at| at + 1);
    *text = format!("{scheme}://{}", rest.get(host..).unwrap_or_default());
}
