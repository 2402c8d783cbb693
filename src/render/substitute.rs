//! Flux's `postBuild` substitution of `${variables}`.

use std::collections::BTreeMap;
use std::mem;

use serde_json::Value;

use super::text;
use crate::model::{Code, Directory, Finding};
use crate::yaml;

const OPT_OUT: &str = "kustomize.toolkit.fluxcd.io/substitute";

struct Substitution<'a> {
    variables: &'a BTreeMap<String, String>,
    /// More variables exist than are known. One that is unknown and has no default then stays as it is written.
    is_partial: bool,
    met_unknown: bool,
}

/// Returns a warning for each object whose size could depend on a variable that is not read.
pub fn post_build(objects: &mut [Value], directory: &Directory) -> Vec<Finding> {
    let Some(variables) = &directory.variables else { return Vec::new() };
    let hidden = &directory.hidden_variables;
    let mut substitution = Substitution { variables, is_partial: !hidden.is_empty(), met_unknown: false };
    let mut warnings = Vec::new();
    for object in objects {
        let opts_out = ["labels", "annotations"].iter().any(|key| object["metadata"][key][OPT_OUT] == "disabled");
        if !opts_out && substitution.value(object, false) && !hidden.is_empty() {
            let (kind, name, hidden) = (text(&object["kind"]), text(&object["metadata"]["name"]), hidden.join(", "));
            warnings.push(Finding::new(
                Code::SecretValues,
                format!(
                    "{kind} `{name}` takes a size from a `postBuild` variable that {hidden} may set, which is not \
                     read; set the variable under `substitute`, or in a ConfigMap in git"
                ),
            ));
        }
    }
    warnings
}

impl Substitution<'_> {
    /// Returns whether a size depends on an unknown variable.
    fn value(&mut self, value: &mut Value, is_size: bool) -> bool {
        match value {
            Value::String(written) if written.contains("${") => {
                self.met_unknown = false;
                *value = retyped(self.text(written));
                is_size && self.met_unknown
            }
            Value::Array(items) => items.iter_mut().fold(false, |found, item| self.value(item, false) | found),
            Value::Object(fields) => {
                if fields.keys().any(|key| key.contains("${")) {
                    *fields = mem::take(fields).into_iter().map(|(key, value)| (self.text(&key), value)).collect();
                }
                let names_size = |key: &str| key.starts_with("cpu") || key.starts_with("memory");
                fields.iter_mut().fold(false, |found, (key, value)| self.value(value, names_size(key)) | found)
            }
            _ => false,
        }
    }

    fn text(&mut self, text: &str) -> String {
        let (mut result, mut rest) = (String::new(), text);
        while let Some((before, after)) = rest.split_once("${") {
            result.push_str(before);
            // `$${name}` stands for `${name}`.
            if before.ends_with('$') {
                result.push('{');
                rest = after;
                continue;
            }
            let Some((expression, after)) = split_expression(after) else { return format!("{result}${{{after}") };
            result.push_str(&self.expand(expression).unwrap_or_else(|| format!("${{{expression}}}")));
            rest = after;
        }
        result + rest
    }

    /// `None` leaves the expression as it is.
    fn expand(&mut self, expression: &str) -> Option<String> {
        let name_ends = expression.find(|c: char| !c.is_ascii_alphanumeric() && c != '_').unwrap_or(expression.len());
        let (name, operation) = expression.split_at(name_ends);
        let known = self.variables.get(name).map(String::as_str);
        self.met_unknown |= known.is_none();
        if let Some(default) = [":=", ":-", "=", "-"].iter().find_map(|operator| operation.strip_prefix(operator)) {
            return Some(known.filter(|value| !value.is_empty()).map_or_else(|| self.text(default), str::to_owned));
        }
        apply(known.or((!self.is_partial && !name.is_empty()).then_some(""))?, operation)
    }
}

/// Splits at the brace that closes an expression, which may hold a few more.
fn split_expression(text: &str) -> Option<(&str, &str)> {
    const MAX_NESTING: usize = 8;
    let mut depth = 1;
    for (index, brace) in text.match_indices(['{', '}']) {
        depth = if brace == "{" { depth + 1 } else { depth - 1 };
        if depth == 0 || depth > MAX_NESTING {
            return text.get(..index).zip(text.get(index + 1..)).filter(|_| depth == 0);
        }
    }
    None
}

/// The shell's string operations, without wildcards.
fn apply(value: &str, operation: &str) -> Option<String> {
    let operand = |operators: [&str; 2]| {
        let operand = operators.into_iter().find_map(|operator| operation.strip_prefix(operator));
        operand.filter(|operand| !operand.contains(['*', '?', '[']))
    };
    if let Some(prefix) = operand(["##", "#"]) {
        return Some(value.strip_prefix(prefix).unwrap_or(value).to_owned());
    }
    if let Some(suffix) = operand(["%%", "%"]) {
        return Some(value.strip_suffix(suffix).unwrap_or(value).to_owned());
    }
    if let Some(replacement) = operand(["//", "/"]) {
        let (from, to) = replacement.split_once('/').unwrap_or((replacement, ""));
        return Some(value.replacen(from, to, if operation.starts_with("//") { value.len() } else { 1 }));
    }
    if let Some(range) = operation.strip_prefix(':') {
        let (start, length) = range.split_once(':').map_or((range, None), |(start, length)| (start, Some(length)));
        let length = length.map_or(Ok(usize::MAX), str::parse).ok()?;
        return Some(value.chars().skip(start.parse().ok()?).take(length).collect());
    }
    match operation {
        "" => Some(value.to_owned()),
        "^^" => Some(value.to_uppercase()),
        ",," => Some(value.to_lowercase()),
        _ => None,
    }
}

/// Flux substitutes in YAML text, where the string has lost its quotes, and parses the result.
fn retyped(text: String) -> Value {
    if text.is_empty() {
        return Value::Null;
    }
    let is_enclosed = [('"', '"'), ('\'', '\''), ('[', ']'), ('{', '}')]
        .iter()
        .any(|&(open, close)| text.starts_with(open) && text.ends_with(close));
    let parsed = (!text.contains('\n')).then(|| yaml::values(&text).ok()?.pop()).flatten();
    match parsed {
        Some(value) if is_enclosed || value.is_number() || value.is_boolean() => value,
        _ => Value::String(text),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn variables() -> BTreeMap<String, String> {
        [("ENV", "prod-eu"), ("COUNT", "3"), ("EMPTY", "")].map(|(name, value)| (name.into(), value.into())).into()
    }

    #[test]
    fn expands_like_a_shell() {
        for (written, expected) in [
            ("apps/${ENV}/${COUNT}", "apps/prod-eu/3"),
            ("${EMPTY:=a} ${GONE:-${ENV}} ${ENV:=b}", "a prod-eu prod-eu"),
            ("${ENV:0:4} ${ENV/-/_} ${ENV^^} ${ENV%-eu} ${ENV#prod-}", "prod prod_eu PROD-EU prod eu"),
            ("$${ENV} $ENV ${GONE} ${ENV", "${ENV} $ENV ${GONE} ${ENV"),
        ] {
            let mut substitution = Substitution { variables: &variables(), is_partial: true, met_unknown: false };
            assert_eq!(substitution.text(written), expected);
        }
    }

    #[test]
    fn values_take_the_type_of_their_text() {
        let skipped = json!({"metadata": {"annotations": {OPT_OUT: "disabled"}}, "data": "${ENV}"});
        let mut objects = [json!({"replicas": "${COUNT}", "${ENV}": "web${GONE}", "cpu": "${GONE}"}), skipped.clone()];
        let warnings = post_build(&mut objects, &Directory { variables: Some(variables()), ..Directory::default() });
        assert_eq!(objects, [json!({"replicas": 3, "prod-eu": "web", "cpu": null}), skipped]);
        assert!(warnings.is_empty());
    }

    #[test]
    fn warns_only_where_a_secret_could_set_a_size() {
        let hidden_variables = vec!["Secret cluster".to_owned()];
        let directory = Directory { variables: Some(variables()), hidden_variables, ..Directory::default() };
        let mut objects = [json!({"host": "${DOMAIN}", "cpu": "${COUNT}"}), json!({"memory": "${MEMORY:=1Gi}"})];
        let warnings = post_build(&mut objects, &directory);
        assert_eq!(objects, [json!({"host": "${DOMAIN}", "cpu": 3}), json!({"memory": "1Gi"})]);
        assert_eq!(warnings.iter().map(|warning| warning.code).collect::<Vec<_>>(), [Code::SecretValues]);
    }
}
