//! Runtime memory settings, found in a container's variables, command, arguments and mounted ConfigMaps.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::LazyLock;

use regex::{Captures, Regex};
use serde_json::{Value, json};

use super::fields::{self, KubeObject, text};
use crate::model::{Heap, Quantity, Resource};
use crate::shapes::group_and_kind;
use crate::yaml::list;

/// Where a saved snapshot lists a container's heaps, since it keeps no variables or arguments.
pub const HEAPS_FIELD: &str = "rightsizer.dev/heaps";

/// Stand for the values of variables that Kubernetes fills in from the container's own memory.
const OWN_LIMIT: &str = "\u{1}";
const OWN_REQUEST: &str = "\u{2}";
/// Stands for a value that cannot be read, such as a Secret's.
const UNKNOWN: &str = "\u{3}";
/// How often a variable is followed to another, and the longest text that could still be a size.
const MOST_HOPS: usize = 4;
const LONGEST_VALUE: usize = 256;

#[derive(Clone, Copy, PartialEq)]
enum HeapSyntax {
    /// Bytes, or `k`, `m`, `g` or `t` in powers of 1024.
    Java,
    /// The same, of memory beside the heap.
    JavaOffHeap,
    /// The same, of the heap to start with. It counts only where no other setting gives the heap.
    JavaInitial,
    /// Whatever an image's start script takes: a size with any unit, mebibytes without one, or a percentage.
    Script,
    /// Bytes, or `B`, `KiB`, `MiB`, `GiB` or `TiB`.
    Go,
    Mebibytes,
    Gibibytes,
    Hexadecimal,
    Share,
    /// A share that the JVM disregards when it is also given a size.
    JavaShare,
}

/// Options start with a dash; the rest are variables, in which `*` stands for any prefix.
const SETTINGS: &[(&str, HeapSyntax)] = &[
    ("-Xmx", HeapSyntax::Java),
    ("-XX:MaxHeapSize", HeapSyntax::Java),
    ("-XX:MaxRAMPercentage", HeapSyntax::JavaShare),
    ("-XX:MaxRAMFraction", HeapSyntax::JavaShare),
    ("JAVA_MAX_MEM_RATIO", HeapSyntax::JavaShare),
    ("-XX:MaxDirectMemorySize", HeapSyntax::JavaOffHeap),
    ("-XX:MaxMetaspaceSize", HeapSyntax::JavaOffHeap),
    ("*DIRECT_MEMORY", HeapSyntax::JavaOffHeap),
    ("*DIRECT_MEMORY_SIZE", HeapSyntax::JavaOffHeap),
    ("*MAXDIRECTMEMORYSIZE", HeapSyntax::JavaOffHeap),
    ("*METASPACE_SIZE", HeapSyntax::JavaOffHeap),
    (Heap::INITIAL, HeapSyntax::JavaInitial),
    ("*HEAP", HeapSyntax::Script),
    ("*HEAP_MAX", HeapSyntax::Script),
    ("*HEAP_MAX_SIZE", HeapSyntax::Script),
    ("*HEAP_MB", HeapSyntax::Script),
    ("*HEAP_MEMORY", HeapSyntax::Script),
    ("*HEAP_OPTS", HeapSyntax::Script),
    ("*HEAP_SIZE", HeapSyntax::Script),
    ("*HEAP_SIZE_GB", HeapSyntax::Gibibytes),
    ("*HEAP_SIZE_MAX", HeapSyntax::Script),
    ("*HEAP_SIZE_MB", HeapSyntax::Script),
    ("*HEAPSIZE", HeapSyntax::Script),
    ("*HEAPSIZE_MAX", HeapSyntax::Script),
    ("*XMX", HeapSyntax::Script),
    ("*heap_max__size", HeapSyntax::Script),
    ("*heap.max_size", HeapSyntax::Script),
    ("GOMEMLIMIT", HeapSyntax::Go),
    ("AUTOMEMLIMIT", HeapSyntax::Share),
    ("--max-old-space-size-percentage", HeapSyntax::Share),
    ("--max-old-space-size", HeapSyntax::Mebibytes),
    ("DOTNET_GCHeapHardLimitPercent", HeapSyntax::Share),
    ("DOTNET_GCHeapHardLimit", HeapSyntax::Hexadecimal),
];

/// Variables that hold a runtime's options, of which the heap may be one.
const OPTION_VARIABLES: &[&str] =
    &["*JAVA_OPTS", "*JAVA_OPTIONS", "JAVA_TOOL_OPTIONS", "*JVM_OPTS", "*JVM_ARGS", "CATALINA_OPTS", "NODE_OPTIONS"];

/// The data of the ConfigMaps that were rendered beside a workload, by namespace and name.
#[derive(Default)]
pub struct ConfigMaps<'a>(BTreeMap<(String, String), &'a Value>);

impl<'a> ConfigMaps<'a> {
    pub fn among(objects: &'a [Value], default_namespace: Option<&str>) -> Self {
        let maps = objects.iter().filter(|value| group_and_kind(value) == ("", "ConfigMap"));
        let maps = maps.map(|value| KubeObject::new(value, default_namespace));
        Self(maps.map(|map| ((map.id.namespace, map.id.name), &map.value["data"])).collect())
    }

    fn data(&self, namespace: &str, reference: &Value) -> &Value {
        let within = |namespace: &str| self.0.get(&(namespace.to_owned(), text(&reference["name"]))).copied();
        // One that names no namespace goes wherever the app is applied.
        within(namespace).or_else(|| within("")).unwrap_or(&Value::Null)
    }
}

impl Heap {
    /// The setting that gives only the least that a heap takes.
    pub const INITIAL: &'static str = "-Xms";

    /// PostgreSQL's setting, which its operator compares with the request.
    pub const SHARED_BUFFERS: &'static str = "shared_buffers";

    pub fn is_known(self) -> bool {
        !matches!(self, Self::Unknown { .. })
    }

    /// An item of [`HEAPS_FIELD`]. A live workload's ConfigMaps are not read, so what it leaves unknown says nothing.
    pub fn to_saved(self) -> Option<Value> {
        Some(match self {
            Self::Fixed { setting, size } | Self::Native { setting, size } => {
                json!({"setting": setting, "size": size.canonical(Resource::Memory)})
            }
            Self::ShareOfLimit { setting } => json!({"setting": setting}),
            Self::ShareOfRequest { setting } => json!({"setting": setting, "of": "request"}),
            Self::Unknown { .. } => return None,
        })
    }

    fn from_saved(saved: &Value) -> Self {
        // A setting that only a later version knows still guards.
        let known = SETTINGS.iter().find(|(name, _)| saved["setting"] == *name);
        let (setting, syntax) = known.copied().unwrap_or(("heap", HeapSyntax::Script));
        match fields::quantity(&saved["size"]) {
            Ok(Some(size)) if syntax == HeapSyntax::JavaOffHeap => Self::Native { setting, size },
            Ok(Some(size)) => Self::Fixed { setting, size },
            _ if saved["of"] == "request" => Self::ShareOfRequest { setting },
            _ => Self::ShareOfLimit { setting },
        }
    }
}

pub fn heaps(container: &Value, pod: &Value, namespace: &str, config_maps: &ConfigMaps) -> Vec<Heap> {
    if let Some(saved) = container[HEAPS_FIELD].as_array() {
        return saved.iter().map(Heap::from_saved).collect();
    }
    let variables = variables(container, namespace, config_maps);
    let mut lines: Vec<String> = variables.iter().map(|(name, value)| format!("{name}={value}")).collect();
    lines.push(fields::command_line(container));
    let files = mounted_files(container, pod, namespace, config_maps);
    let is_comment = |line: &&str| line.trim_start().starts_with('#');
    lines.extend(files.iter().flat_map(|file| file.lines()).filter(|line| !is_comment(line)).map(str::to_owned));
    // Node.js takes underscores for dashes.
    let all = lines.join("\n").replace("--max_old_space_size", "--max-old-space-size");

    let mut found: Vec<(Heap, HeapSyntax)> = Vec::new();
    for &(setting, syntax) in SETTINGS {
        let read = |value: String| {
            heap(setting, syntax, &value).or_else(|| value.contains(UNKNOWN).then_some(Heap::Unknown { setting }))
        };
        for heap in values_of(setting, &all).map(|value| expand(value, &variables)).filter_map(read) {
            // A variable that an option takes its size from is the same memory.
            let repeats_an_option = |(other, _): &(Heap, HeapSyntax)| match (heap, *other) {
                (Heap::Native { size, .. }, Heap::Native { size: known, setting: option }) => {
                    size == known && setting.starts_with('*') && option.contains("Direct") == setting.contains("DIRECT")
                }
                _ => false,
            };
            if !found.contains(&(heap, syntax)) && !found.iter().any(repeats_an_option) {
                found.push((heap, syntax));
            }
        }
    }
    for &setting in OPTION_VARIABLES {
        if variables.iter().any(|(name, value)| value == UNKNOWN && name.ends_with(setting.trim_start_matches('*'))) {
            found.push((Heap::Unknown { setting }, HeapSyntax::Script));
        }
    }
    let known = || found.iter().filter(|(heap, _)| heap.is_known()).map(|(_, syntax)| *syntax);
    let java_is_sized = known().any(|syntax| syntax == HeapSyntax::Java);
    let has_maximum = known().any(|syntax| !matches!(syntax, HeapSyntax::JavaInitial | HeapSyntax::JavaOffHeap));
    found
        .into_iter()
        .filter(|(heap, syntax)| !has_maximum || heap.is_known() || *syntax == HeapSyntax::JavaOffHeap)
        .filter(|(_, syntax)| !has_maximum || *syntax != HeapSyntax::JavaInitial)
        .filter(|(_, syntax)| !java_is_sized || *syntax != HeapSyntax::JavaShare)
        .map(|(heap, _)| heap)
        .collect()
}

/// The variables whose names can be known. As in Kubernetes, `env` wins over `envFrom`, and later over earlier.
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
            _ if from["resourceFieldRef"]["resource"] == "limits.memory" => OWN_LIMIT.to_owned(),
            _ if from["resourceFieldRef"]["resource"] == "requests.memory" => OWN_REQUEST.to_owned(),
            _ if from["secretKeyRef"].is_object() => UNKNOWN.to_owned(),
            Value::Null => text(&variable["value"]),
            reference => match config_maps.data(namespace, reference) {
                Value::Null => UNKNOWN.to_owned(),
                data => text(&data[text(&reference["key"])]),
            },
        };
        variables.insert(text(&variable["name"]), value);
    }
    variables
}

/// The ConfigMaps' entries that the container sees as files.
fn mounted_files<'a>(container: &Value, pod: &Value, namespace: &str, config_maps: &'a ConfigMaps) -> Vec<&'a str> {
    let mut files = Vec::new();
    for mount in list(&container["volumeMounts"]) {
        let Some(volume) = list(&pod["volumes"]).iter().find(|volume| volume["name"] == mount["name"]) else {
            continue;
        };
        let projected = list(&volume["projected"]["sources"]).iter();
        let sub_path = text(&mount["subPath"]);
        for source in projected.chain([volume]).filter_map(|source| source.get("configMap")) {
            let is_mounted = |key: &str| {
                let path = match list(&source["items"]) {
                    [] => Some(key),
                    items => items.iter().find(|item| item["key"] == key).and_then(|item| item["path"].as_str()),
                };
                path.is_some_and(|path| sub_path.is_empty() || Path::new(path).starts_with(&sub_path))
            };
            let entries = config_maps.data(namespace, source).as_object().into_iter().flatten();
            files.extend(entries.filter(|(key, _)| is_mounted(key)).filter_map(|(_, file)| file.as_str()));
        }
    }
    files
}

/// What follows each mention of a setting, up to the end of the word.
fn values_of<'a>(setting: &'a str, all: &'a str) -> impl Iterator<Item = &'a str> {
    all.split(setting.trim_start_matches('*')).skip(1).filter_map(move |rest| {
        let value = match setting {
            "-Xmx" | "-Xms" => rest,
            // A file may spell it as a shell, a properties file, YAML or JSON does.
            _ if setting.starts_with('*') => {
                let rest = rest.trim_start_matches(['"', ' ']);
                rest.strip_prefix('=').or_else(|| rest.strip_prefix(": "))?.trim_start_matches(' ')
            }
            _ => rest.strip_prefix(['=', ' '])?,
        };
        value.trim_start_matches(['"', '\'']).split(|c: char| c.is_whitespace() || "\"';,\\".contains(c)).next()
    })
}

/// Fills in Kubernetes' `$(NAME)`, and a shell's `$NAME`, `${NAME}` and `${NAME:-default}`.
fn expand(value: &str, variables: &BTreeMap<String, String>) -> String {
    static VARIABLE: LazyLock<Option<Regex>> =
        LazyLock::new(|| Regex::new(r"\$[({]?([A-Za-z0-9_]+)(?::-([^}]*))?[)}]?").ok());
    // What a script works out cannot be known. Where it is given the container's memory, that is what it starts from.
    let own_memory = [OWN_REQUEST, OWN_LIMIT].into_iter().find(|own| variables.values().any(|value| value == own));
    let lookup = |found: &Captures| {
        let default = found.get(2).map(|default| default.as_str()).or(own_memory).unwrap_or(UNKNOWN);
        variables.get(&found[1]).map_or(default, String::as_str).to_owned()
    };
    let mut value = if value.starts_with("$((") { own_memory.unwrap_or(UNKNOWN) } else { value }.to_owned();
    for _ in 0..MOST_HOPS {
        let Some(pattern) = VARIABLE.as_ref().filter(|_| value.contains('$') && value.len() <= LONGEST_VALUE) else {
            break;
        };
        value = pattern.replace_all(&value, lookup).into_owned();
    }
    value
}

fn heap(setting: &'static str, syntax: HeapSyntax, value: &str) -> Option<Heap> {
    if value.contains(OWN_REQUEST) {
        return Some(Heap::ShareOfRequest { setting });
    }
    if value.contains(OWN_LIMIT) || (syntax == HeapSyntax::Script && value.ends_with('%')) {
        return Some(Heap::ShareOfLimit { setting });
    }
    let (digits, rest) = value.split_at(value.find(|c: char| !c.is_ascii_digit() && c != '.').unwrap_or(value.len()));
    let unit: String = rest.chars().take_while(char::is_ascii_alphabetic).collect();
    let spelled = match syntax {
        HeapSyntax::Share | HeapSyntax::JavaShare => {
            let is_on = value.contains(UNKNOWN) || value.contains(|c| matches!(c, '1'..='9'));
            return is_on.then_some(Heap::ShareOfLimit { setting });
        }
        // No heap is a million mebibytes, nor under a million bytes.
        HeapSyntax::Script if unit.is_empty() && digits.len() <= 6 => format!("{digits}Mi"),
        HeapSyntax::Java | HeapSyntax::JavaOffHeap | HeapSyntax::JavaInitial | HeapSyntax::Script => {
            match unit.chars().next() {
                Some(prefix) => format!("{digits}{}i", prefix.to_ascii_uppercase()),
                None => digits.to_owned(),
            }
        }
        HeapSyntax::Go => format!("{digits}{}", unit.trim_end_matches('B')),
        HeapSyntax::Mebibytes => format!("{digits}Mi"),
        HeapSyntax::Gibibytes => format!("{digits}Gi"),
        HeapSyntax::Hexadecimal => u64::from_str_radix(value.trim_start_matches("0x"), 16).ok()?.to_string(),
    };
    let size = spelled.parse().ok().filter(|size| *size > Quantity::ZERO)?;
    Some(if syntax == HeapSyntax::JavaOffHeap { Heap::Native { setting, size } } else { Heap::Fixed { setting, size } })
}
