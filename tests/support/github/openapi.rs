//! Checks a request and its reply against the part of GitHub's OpenAPI description that `scripts/github-openapi` keeps.
//!
//! It is stricter than OpenAPI in one way: a field or parameter that the description does not name is a mismatch,
//! since GitHub would ignore it in a request and never send it in a reply.

use std::io::Write;
use std::sync::LazyLock;

use serde_json::Value;
use url::Url;

/// Any operation can answer these, though the description lists them for only some.
const COMMON_STATUSES: [u16; 3] = [401, 403, 404];

pub struct Description(Value);

impl Description {
    /// The one that `scripts/test` names in `RIGHTSIZER_TEST_OPENAPI`.
    pub fn installed() -> Option<&'static Self> {
        static INSTALLED: LazyLock<Option<Description>> = LazyLock::new(|| {
            let Some(file) = std::env::var_os("RIGHTSIZER_TEST_OPENAPI") else {
                // Unlike `eprintln!`, this gets past the test harness.
                let notice = "\nwarning: calls are NOT checked against GitHub's API description; scripts/test does\n";
                std::io::stderr().write_all(notice.as_bytes()).unwrap();
                return None;
            };
            let bytes = std::fs::read(file).unwrap();
            Some(Description(serde_json::from_slice(&bytes).unwrap()))
        });
        INSTALLED.as_ref()
    }

    /// The mismatches. A body that is absent is `Value::Null`.
    pub fn check(&self, method: &str, url: &Url, request: &Value, status: u16, reply: &Value) -> Vec<String> {
        let path = url.path().trim_start_matches("/api/v3");
        let Some(operation) = self.operation(method, path) else {
            return vec![format!("{method} {path} is no operation")];
        };
        let mut found: Vec<_> =
            url.query_pairs().flat_map(|(name, value)| self.parameter(operation, &name, &value)).collect();
        match operation.pointer("/requestBody/content/application~1json/schema") {
            Some(schema) => found.extend(self.mismatches(schema, request, "request")),
            None if request.is_null() => {}
            None => found.push("it takes no body".into()),
        }
        // octocrab repeats the number of a pull request in the body of its update, where GitHub ignores it.
        found.retain(|mismatch| mismatch != "request.pull_number is unknown");
        let response = self.resolve(&operation["responses"][status.to_string()]);
        if let Some(schema) = response.pointer("/content/application~1json/schema") {
            found.extend(self.mismatches(schema, reply, "reply"));
        } else if response.is_null() && !COMMON_STATUSES.contains(&status) {
            found.push(format!("it never answers {status}"));
        }
        found.into_iter().map(|mismatch| format!("{method} {path}: {mismatch}")).collect()
    }

    fn operation(&self, method: &str, path: &str) -> Option<&Value> {
        let fits = |template: &str| {
            template.split('/').count() == path.split('/').count()
                && template
                    .split('/')
                    .zip(path.split('/'))
                    .all(|(part, segment)| part == segment || part.starts_with('{'))
        };
        let paths = self.0["paths"].as_object()?.iter().filter(|(template, _)| fits(template));
        paths.min_by_key(|(template, _)| template.matches('{').count())?.1.get(method.to_lowercase())
    }

    fn parameter(&self, operation: &Value, name: &str, text: &str) -> Vec<String> {
        let mut parameters = items(&operation["parameters"]).map(|parameter| self.resolve(parameter));
        let Some(parameter) = parameters.find(|parameter| parameter["name"] == name && parameter["in"] == "query")
        else {
            return vec![format!("{name} is no parameter")];
        };
        let number = text.parse::<i64>().ok().filter(|_| parameter["schema"]["type"] == "integer");
        self.mismatches(&parameter["schema"], &number.map_or(text.into(), Value::from), name)
    }

    fn resolve<'a>(&'a self, value: &'a Value) -> &'a Value {
        value["$ref"].as_str().map_or(value, |target| self.resolve(self.0.pointer(&target[1..]).unwrap()))
    }

    fn mismatches(&self, schema: &Value, value: &Value, at: &str) -> Vec<String> {
        let schema = self.resolve(schema);
        if value.is_null() && schema["nullable"] == true {
            return Vec::new();
        }
        if !has_type(schema, value) || schema["enum"].as_array().is_some_and(|allowed| !allowed.contains(value)) {
            return vec![format!("{at} may not be {value}")];
        }
        let parts: Vec<_> = items(&schema["allOf"]).map(|part| self.mismatches(part, value, at)).collect();
        // A field is known if any of the parts names it.
        let stands = |one: &&String| !one.ends_with(" is unknown") || parts.iter().all(|part| part.contains(one));
        let mut found: Vec<_> = parts.iter().flatten().filter(stands).cloned().collect();
        let choices = items(&schema["oneOf"]).chain(items(&schema["anyOf"]));
        found.extend(choices.map(|choice| self.mismatches(choice, value, at)).min_by_key(Vec::len).unwrap_or_default());
        found.extend(items(value).flat_map(|item| self.mismatches(&schema["items"], item, &format!("{at}[]"))));
        let Some(fields) = value.as_object() else { return found };
        let missing = items(&schema["required"]).filter_map(Value::as_str).filter(|name| !fields.contains_key(*name));
        found.extend(missing.map(|name| format!("{at}.{name} is missing")));
        for (name, field) in fields {
            let extra = schema.get("additionalProperties").filter(|extra| **extra != false);
            match schema["properties"].get(name).or(extra) {
                Some(schema) => found.extend(self.mismatches(schema, field, &format!("{at}.{name}"))),
                // The description requires a few fields that it does not define.
                None if items(&schema["required"]).any(|required| required == name) => {}
                None if schema.get("properties").is_some() => found.push(format!("{at}.{name} is unknown")),
                None => {}
            }
        }
        found
    }
}

fn has_type(schema: &Value, value: &Value) -> bool {
    match schema["type"].as_str() {
        Some("string") if schema["format"] == "date-time" => {
            value.as_str().is_some_and(|text| text.parse::<jiff::Timestamp>().is_ok())
        }
        Some("string") => value.is_string(),
        Some("integer") => value.is_i64(),
        Some("number") => value.is_number(),
        Some("boolean") => value.is_boolean(),
        Some("array") => value.is_array(),
        Some("object") => value.is_object(),
        _ => true,
    }
}

fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}
