//! Puts parameters into an ApplicationSet's templates. Helm runs the Go templates, since it has Sprig as Argo CD does.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::LazyLock;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use regex::{Captures, Regex};
use serde_json::{Map, Value, json};

use crate::model::{Chart, ChartLocation, RepoPath, Source};
use crate::render::Renderer;
use crate::tree::Tree;
use crate::yaml::spelled;

/// Nested under `goTemplate`, and else flat, with dots in their names.
pub type Parameters = Map<String, Value>;

/// What Go prints for a key that is missing.
const NO_VALUE: &str = "<no value>";
const NORMALIZE: &str =
    r#"{{ define "normalize" }}{{ regexReplaceAll "[^a-z0-9.-]" (lower .) "-" | trunc 253 | trimAll "-." }}{{ end }}"#;
/// Takes a list: optionally a length and then whether to cut only between words, and last the text.
const SLUGIFY: &str = r#"{{ define "slugify" }}
{{- $length := ternary (first .) 50 (gt (len .) 1) }}
{{- $keepsWords := or (lt (len .) 3) (index . 1) }}
{{- $slug := include "normalize" (last .) }}
{{- if not $keepsWords }}{{ $slug = trunc $length $slug }}{{ end }}
{{- $slug = regexReplaceAll "[.-]+" $slug "-" | trimAll "-" }}
{{- if and (gt $length 0) (gt (len $slug) $length) }}
{{- $slug = regexReplaceAll "-[^-]*$" (trunc (int (add1 $length)) $slug) "" | trunc $length }}
{{- end }}
{{- $slug }}{{ end }}"#;
/// Prints each text with each set of parameters. They are encoded, so that Helm and YAML leave them as they are.
const PRINTER: &str = r#"apiVersion: v1
kind: Texts
metadata: {name: all}
texts:
{{- $given := .Files.Get "given.json" | fromJson }}
{{- range $set := $given.sets }}{{ range $given.names }}
- "{{ include . $set | b64enc }}"
{{- end }}{{ end }}
"#;

static ACTION: LazyLock<Option<Regex>> = LazyLock::new(|| Regex::new(r"(?s)\{\{(.*?)\}\}").ok());
/// In an action: a comment, a quoted text, a field, a word, or what starts or ends a command.
static TOKEN: LazyLock<Option<Regex>> =
    LazyLock::new(|| Regex::new(r#"(?s)/\*.*?\*/|"(?:[^"\\]|\\.)*"|`[^`]*`|[.$]?\w+|[(|)]|(?:\s-)?\}\}$"#).ok());

#[derive(Clone, Copy)]
pub struct Templates<'a> {
    pub renderer: &'a Renderer,
    pub is_go: bool,
    /// `missingkey=error`.
    pub is_strict: bool,
}

impl Templates<'_> {
    /// `template` once for each set. Each string and each key is filled in on its own, and stays a string. An error is
    /// the rest of a sentence about the ApplicationSet.
    pub fn fill(self, template: &Value, sets: &[&Parameters]) -> Result<Vec<Value>, String> {
        let mut texts = BTreeSet::new();
        map_texts(template, &mut |text| {
            texts.insert(text.to_owned());
            String::new()
        });
        if !self.is_go || texts.is_empty() || sets.is_empty() {
            return Ok(sets.iter().map(|set| map_texts(template, &mut |text| look_up(text, set))).collect());
        }
        let printed = self.run_helm(&texts, sets)?;
        if self.is_strict && printed.iter().any(|text| text.contains(NO_VALUE)) {
            return Err("prints a parameter that is missing, which `missingkey=error` refuses".to_owned());
        }
        let fill = |printed: &[String]| {
            let filled = BTreeMap::from_iter(texts.iter().map(String::as_str).zip(printed));
            map_texts(template, &mut |text| filled.get(text).map(ToString::to_string).unwrap_or_default())
        };
        Ok(printed.chunks(texts.len()).map(fill).collect())
    }

    /// One run for all texts and all sets.
    fn run_helm(self, texts: &BTreeSet<String>, sets: &[&Parameters]) -> Result<Vec<String>, String> {
        let chart = RepoPath::root().child("set");
        let template = |name: &str| chart.child("templates").child(name);
        let names = Vec::from_iter((0..texts.len()).map(|index| template(&format!("_{index}"))));
        let given = json!({"sets": sets, "names": Vec::from_iter(names.iter().map(RepoPath::as_str))});
        let own = [
            (chart.child("Chart.yaml"), "{apiVersion: v2, name: set, version: 0.1.0}".to_owned()),
            (chart.child("given.json"), given.to_string()),
            (template("_functions"), [NORMALIZE, SLUGIFY].concat()),
            (template("texts.yaml"), PRINTER.to_owned()),
        ];
        let files = names.into_iter().zip(texts.iter().map(|text| with_includes(text))).chain(own);
        let tree = Tree::default().with(&files.map(|(file, text)| (file, Some(text))).collect());
        let source =
            Source::Chart(Chart::new(ChartLocation::Local(chart), "applicationset".to_owned(), None, Vec::new()));
        let rendered = self.renderer.read(&tree, &source);
        let objects = rendered.map_err(|error| format!("has Go templates, which Helm did not run: {error}"))?.objects;
        let decode = |text: &Value| String::from_utf8(BASE64_STANDARD.decode(text.as_str()?).ok()?).ok();
        let printed = objects.first().and_then(|object| object["texts"].as_array()?.iter().map(decode).collect());
        printed.ok_or_else(|| "has Go templates that do not print text".to_owned())
    }
}

/// Only the texts with an action in them are changed.
fn map_texts(value: &Value, change: &mut impl FnMut(&str) -> String) -> Value {
    match value {
        Value::String(text) if text.contains("{{") => change(text).into(),
        Value::Array(items) => items.iter().map(|item| map_texts(item, change)).collect(),
        Value::Object(fields) => {
            let field = |(key, item): (&String, &Value)| {
                (if key.contains("{{") { change(key) } else { key.clone() }, map_texts(item, change))
            };
            fields.iter().map(field).collect()
        }
        other => other.clone(),
    }
}

fn replace(pattern: &Option<Regex>, text: &str, by: impl FnMut(&Captures) -> String) -> String {
    pattern.as_ref().map_or_else(|| text.to_owned(), |pattern| pattern.replace_all(text, by).into_owned())
}

/// The default syntax. An unknown name stays as it is written.
fn look_up(text: &str, set: &Parameters) -> String {
    replace(&ACTION, text, |action| set.get(action[1].trim()).map_or_else(|| action[0].to_owned(), spelled))
}

/// Helm lacks Argo CD's `normalize` and `slugify`, and has a `fromJson` of its own that reads only mappings.
fn with_includes(text: &str) -> String {
    replace(&ACTION, text, |action| {
        // An `include` takes one argument, so those of `slugify` go into a list that is piped to it. For each open
        // parenthesis, this holds what must follow its present command.
        let mut endings = vec![""];
        replace(&TOKEN, &action[0], |token| match &token[0] {
            "normalize" => r#"include "normalize""#.to_owned(),
            "fromJson" => "mustFromJson".to_owned(),
            "slugify" => {
                endings.pop();
                endings.push(r#" | include "slugify" "#);
                "list".to_owned()
            }
            "(" => {
                endings.push("");
                "(".to_owned()
            }
            "|" => format!("{}|", endings.last_mut().map(std::mem::take).unwrap_or_default()),
            end if end == ")" || end.ends_with("}}") => format!("{}{end}", endings.pop().unwrap_or_default()),
            other => other.to_owned(),
        })
    })
}

/// As Argo CD makes a name of any text.
pub fn normalize(text: &str) -> String {
    let valid = text.to_lowercase().replace(|c: char| !c.is_ascii_alphanumeric() && c != '.', "-");
    String::from_iter(valid.chars().take(253)).trim_matches(['-', '.']).to_owned()
}

/// Each scalar, by its keys and indices joined with dots.
pub fn flatten(set: &Parameters) -> BTreeMap<String, String> {
    let (mut flat, mut pending) = (BTreeMap::new(), Vec::from_iter(set.iter().map(|(key, it)| (key.clone(), it))));
    while let Some((name, value)) = pending.pop() {
        match value {
            Value::Object(fields) => pending.extend(fields.iter().map(|(key, it)| (format!("{name}.{key}"), it))),
            Value::Array(items) => {
                pending.extend(items.iter().enumerate().map(|(at, it)| (format!("{name}.{at}"), it)))
            }
            _ => drop(flat.insert(name, spelled(value))),
        }
    }
    flat
}
