//! Runtime memory settings, found in a container's variables, command and arguments.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use regex::{Captures, Regex};
use serde_json::{Value, json};

use super::fields::{self, Object, list, text};
use crate::model::{Heap, Quantity, Resource};

/// Where a saved snapshot lists a container's heaps, since it keeps no variables or arguments.
pub const HEAPS_FIELD: &str = "rightsizer.dev/heaps";

/// Stands for the value of a variable that Kubernetes fills in from the container's own memory size.
const OWN_MEMORY: &str = "\u{1}";

#[derive(Clone, Copy, PartialEq)]
enum Syntax {
    /// Bytes, or `k`, `m`, `g` or `t` in powers of 1024.
    Java,
    /// Bytes, or `B`, `KiB`, `MiB`, `GiB` or `TiB`.
    Go,
    Mebibytes,
    Hexadecimal,
    Share,
    /// A share that the JVM disregards when it is also given a size.
    JavaShare,
}

/// Options start with a dash; the rest are variables.
const SETTINGS: &[(&str, Syntax)] = &[
    ("-Xmx", Syntax::Java),
    ("-XX:MaxHeapSize", Syntax::Java),
    ("-XX:MaxRAMPercentage", Syntax::JavaShare),
    ("-XX:MaxRAMFraction", Syntax::JavaShare),
    ("JAVA_MAX_MEM_RATIO", Syntax::JavaShare),
    ("GOMEMLIMIT", Syntax::Go),
    ("AUTOMEMLIMIT", Syntax::Share),
    ("--max-old-space-size-percentage", Syntax::Share),
    ("--max-old-space-size", Syntax::Mebibytes),
    ("DOTNET_GCHeapHardLimitPercent", Syntax::Share),
    ("DOTNET_GCHeapHardLimit", Syntax::Hexadecimal),
];

/// The data of the ConfigMaps that were rendered beside a workload, by namespace and name.
#[derive(Default)]
pub struct ConfigMaps<'a>(BTreeMap<(String, String), &'a Value>);

impl<'a> ConfigMaps<'a> {
    pub fn among(objects: &'a [Value], default_namespace: Option<&str>) -> Self {
        let maps = objects.iter().filter(|value| fields::group_and_kind(value) == ("", "ConfigMap"));
        let maps = maps.map(|value| Object::new(value, default_namespace));
        Self(maps.map(|map| ((map.id.namespace, map.id.name), &map.value["data"])).collect())
    }

    fn data(&self, namespace: &str, reference: &Value) -> &Value {
        self.0.get(&(namespace.to_owned(), text(&reference["name"]))).copied().unwrap_or(&Value::Null)
    }
}

impl Heap {
    /// An item of [`HEAPS_FIELD`].
    pub fn to_saved(self) -> Value {
        match self {
            Self::Fixed { setting, size } => json!({"setting": setting, "size": size.canonical(Resource::Memory)}),
            Self::ShareOfLimit { setting } => json!({"setting": setting}),
        }
    }

    fn from_saved(saved: &Value) -> Self {
        // A setting that only a later version knows still guards.
        let setting = SETTINGS.iter().find(|(name, _)| saved["setting"] == *name).map_or("heap", |(name, _)| name);
        match fields::quantity(&saved["size"]) {
            Ok(Some(size)) => Self::Fixed { setting, size },
            _ => Self::ShareOfLimit { setting },
        }
    }
}

pub fn heaps(container: &Value, namespace: &str, config_maps: &ConfigMaps) -> Vec<Heap> {
    if let Some(saved) = container[HEAPS_FIELD].as_array() {
        return saved.iter().map(Heap::from_saved).collect();
    }
    let variables = variables(container, namespace, config_maps);
    let mut lines: Vec<String> = variables.iter().map(|(name, value)| format!("{name}={value}")).collect();
    lines.push(fields::command_line(container));
    // Node.js takes underscores for dashes.
    let all = lines.join("\n").replace("--max_old_space_size", "--max-old-space-size");

    let mut found: Vec<(Heap, Syntax)> = Vec::new();
    for &(setting, syntax) in SETTINGS {
        for heap in values_of(setting, &all).filter_map(|value| heap(setting, syntax, &expand(value, &variables))) {
            if !found.contains(&(heap, syntax)) {
                found.push((heap, syntax));
            }
        }
    }
    let java_is_sized = found.iter().any(|(_, syntax)| *syntax == Syntax::Java);
    found
        .into_iter()
        .filter(|(_, syntax)| !java_is_sized || *syntax != Syntax::JavaShare)
        .map(|(heap, _)| heap)
        .collect()
}

/// The variables whose values can be known. As in Kubernetes, `env` wins over `envFrom`, and later over earlier.
fn variables(container: &Value, namespace: &str, config_maps: &ConfigMaps) -> BTreeMap<String, String> {
    let mut variables = BTreeMap::new();
    for source in list(&container["envFrom"]) {
        let prefix = text(&source["prefix"]);
        let data = fields::labels(config_maps.data(namespace, &source["configMapRef"]));
        variables.extend(data.into_iter().map(|(key, value)| (format!("{prefix}{key}"), value)));
    }
    for variable in list(&container["env"]) {
        let from = &variable["valueFrom"];
        let value = match &from["configMapKeyRef"] {
            _ if text(&from["resourceFieldRef"]["resource"]).ends_with(".memory") => OWN_MEMORY.to_owned(),
            Value::Null => text(&variable["value"]),
            reference => text(&config_maps.data(namespace, reference)[text(&reference["key"])]),
        };
        variables.insert(text(&variable["name"]), value);
    }
    variables
}

/// What follows each mention of a setting, up to the end of the word.
fn values_of<'a>(setting: &'a str, all: &'a str) -> impl Iterator<Item = &'a str> {
    all.split(setting).skip(1).filter_map(move |rest| {
        let value = if setting == "-Xmx" { rest } else { rest.strip_prefix(['=', ' '])? };
        value.trim_start_matches(['"', '\'']).split(|c: char| c.is_whitespace() || "\"';,\\".contains(c)).next()
    })
}

/// Fills in Kubernetes' `$(NAME)`, and a shell's `$NAME`, `${NAME}` and `${NAME:-default}`.
fn expand(value: &str, variables: &BTreeMap<String, String>) -> String {
    static VARIABLE: LazyLock<Option<Regex>> =
        LazyLock::new(|| Regex::new(r"\$[({]?([A-Za-z0-9_]+)(?::-([^}]*))?[)}]?").ok());
    let lookup = |found: &Captures| {
        let default = found.get(2).map_or("", |default| default.as_str());
        variables.get(&found[1]).map_or(default, String::as_str).to_owned()
    };
    match value.contains('$').then(|| VARIABLE.as_ref()).flatten() {
        Some(pattern) => pattern.replace_all(value, lookup).into_owned(),
        None => value.to_owned(),
    }
}

fn heap(setting: &'static str, syntax: Syntax, value: &str) -> Option<Heap> {
    if value.contains(OWN_MEMORY) {
        return Some(Heap::ShareOfLimit { setting });
    }
    let (digits, rest) = value.split_at(value.find(|c: char| !c.is_ascii_digit()).unwrap_or(value.len()));
    let unit: String = rest.chars().take_while(char::is_ascii_alphabetic).collect();
    let spelled = match syntax {
        Syntax::Share | Syntax::JavaShare => {
            let is_on = value.contains(|c| matches!(c, '1'..='9'));
            return is_on.then_some(Heap::ShareOfLimit { setting });
        }
        Syntax::Java if unit.is_empty() => digits.to_owned(),
        Syntax::Java => format!("{digits}{}i", unit.to_ascii_uppercase()),
        Syntax::Go => format!("{digits}{}", unit.trim_end_matches('B')),
        Syntax::Mebibytes => format!("{digits}Mi"),
        Syntax::Hexadecimal => u64::from_str_radix(value.trim_start_matches("0x"), 16).ok()?.to_string(),
    };
    let size = spelled.parse().ok().filter(|size| *size > Quantity::ZERO)?;
    Some(Heap::Fixed { setting, size })
}
