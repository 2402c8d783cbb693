//! Reads snapshot files into one cluster.

use std::collections::{BTreeSet, HashSet};
use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use super::header::{self, SnapshotHeader};
use super::parts::{self, PrintedOutput};
use crate::cluster::collector::Collector;
use crate::cluster::items;
use crate::model::{BadInput, Capabilities, Cluster, Topic, Unreadable, WorkloadId, WorkloadUsage, kinds, topic_of};
use crate::yaml::{self, Place};

const ADVICE: &str = "save it with `rightsizer snapshot`, or with `kubectl get vpa -A -o yaml`";

/// Where two files, or two outputs in one file, hold the same object, the later one wins.
pub fn read<S: Collector>(paths: &[PathBuf]) -> Result<(Cluster, S), BadInput> {
    let mut known = HashSet::new();
    let mut all = Contents::<S> { namespaces: Some(BTreeSet::new()), ..Contents::default() };
    for path in paths.iter().rev() {
        let text = decode(path)?;
        let mut outputs = Vec::new();
        for part in parts::split(&text).iter().rev() {
            let mut output = read_part::<S>(path, part, &known)?;
            known.extend(std::mem::take(&mut output.identities));
            outputs.push(output);
        }
        for output in outputs.into_iter().rev() {
            all.objects.append(output.objects);
            all.topics.extend(output.topics);
            all.capabilities = output.capabilities.or(all.capabilities);
            all.usage.extend(output.usage);
            all.unreadable.extend(output.unreadable);
            all.namespaces = all.namespaces.zip(output.namespaces).map(|(some, more)| &some | &more);
        }
    }
    // A snapshot is taken for its VPAs, so one without any shows that there are none.
    let absent = kinds().map(|kind| kind.topic).filter(|t| *t != Topic::Vpas && !all.topics.contains(t));
    let (absent, unreadable, namespaces) = (absent.collect(), all.unreadable, all.namespaces);
    let mut usage = all.usage;
    usage.sort_by(|a, b| (&a.workload, b.until).cmp(&(&b.workload, a.until)));
    usage.dedup_by(|older, newest| older.workload == newest.workload);
    let capabilities = all.capabilities.unwrap_or_default();
    Ok((Cluster { capabilities, usage, absent, unreadable, namespaces, ..Cluster::default() }, all.objects))
}

#[derive(Default)]
struct Contents<S> {
    objects: S,
    identities: Vec<WorkloadId>,
    topics: BTreeSet<Topic>,
    capabilities: Option<Capabilities>,
    usage: Vec<WorkloadUsage>,
    unreadable: Vec<Unreadable>,
    namespaces: Option<BTreeSet<String>>,
}

enum Fault {
    Syntax { line: usize, cause: String },
    At(Place, String),
}

/// UTF-8, unless a byte order mark says otherwise.
fn decode(path: &Path) -> Result<String, BadInput> {
    let unreadable = |cause: String| BadInput(format!("cannot read snapshot {}: {cause}", path.display()));
    let bytes = std::fs::read(path).map_err(|cause| unreadable(cause.to_string()))?;
    match encoding_rs::UTF_8.decode(&bytes) {
        (text, _, false) => Ok(text.into_owned()),
        (_, encoding, true) => Err(unreadable(format!("it is not valid {}; save it as UTF-8", encoding.name()))),
    }
}

fn read_part<S: Collector>(
    path: &Path,
    part: &PrintedOutput,
    known: &HashSet<WorkloadId>,
) -> Result<Contents<S>, BadInput> {
    parse(part.text, known).map_err(|fault| {
        let (line, cause) = match fault {
            Fault::Syntax { line, cause } => (line, format!("{cause}; {ADVICE}")),
            Fault::At(place, cause) => (yaml::line(part.text, &place).unwrap_or(1), cause),
        };
        BadInput(format!("{}:{}: {cause}", path.display(), part.lines_before + line))
    })
}

fn parse<S: Collector>(text: &str, known: &HashSet<WorkloadId>) -> Result<Contents<S>, Fault> {
    if is_table(text) {
        let cause = "this is a table that `kubectl get` printed; add `-o yaml` to that command";
        return Err(Fault::At(Place::root(0), cause.to_owned()));
    }
    if !text.trim_start().starts_with('{') {
        return from_documents(yaml_documents(text)?, known);
    }
    // Nearly always one JSON List. Else it is several JSON objects in a row, or YAML that starts with a brace.
    from_json_list(text, known).unwrap_or_else(|| {
        let documents = serde_json::Deserializer::from_str(text).into_iter().collect::<Result<_, _>>();
        let json_fault = |error: serde_json::Error| Fault::Syntax { line: error.line(), cause: error.to_string() };
        from_documents(documents.or_else(|error| yaml_documents(text).map_err(|_| json_fault(error)))?, known)
    })
}

fn is_table(text: &str) -> bool {
    matches!(text.split_whitespace().next(), Some("NAME" | "NAMESPACE"))
}

fn yaml_documents(text: &str) -> Result<Vec<Value>, Fault> {
    yaml::large_values(text).map_err(|error| Fault::Syntax { line: error.line, cause: error.message })
}

/// The quick way, which never holds the whole list. `None` if the text needs the general one.
fn from_json_list<S: Collector>(text: &str, known: &HashSet<WorkloadId>) -> Option<Result<Contents<S>, Fault>> {
    let mut contents = Contents::default();
    let mut all_read = true;
    let mut each = |item| all_read = all_read && contents.object(&item, known).is_ok();
    let rest = items::stream(text.as_bytes(), &mut each).ok()?;
    (all_read && list_kind(&rest).is_some()).then(|| contents.value(rest, &Place::root(0), known).map(|()| contents))
}

fn from_documents<S: Collector>(documents: Vec<Value>, known: &HashSet<WorkloadId>) -> Result<Contents<S>, Fault> {
    // What a failed command leaves behind must not pass for a cluster without VPAs.
    if documents.iter().all(Value::is_null) {
        return Err(Fault::Syntax { line: 1, cause: "it is empty".to_owned() });
    }
    let mut contents = Contents::default();
    for (index, document) in documents.into_iter().enumerate().filter(|(_, document)| !document.is_null()) {
        contents.value(document, &Place::root(index), known)?;
    }
    Ok(contents)
}

/// The kind of a list's items, which is empty for a mixed `List`.
fn list_kind(value: &Value) -> Option<&str> {
    value["kind"].as_str()?.strip_suffix("List").filter(|kind| kind.is_empty() || value.get("items").is_some())
}

impl<S: Collector> Contents<S> {
    fn value(&mut self, mut value: Value, place: &Place, known: &HashSet<WorkloadId>) -> Result<(), Fault> {
        let Some(kind) = list_kind(&value).map(str::to_owned) else {
            return self.object(&value, known).map_err(|cause| Fault::At(place.clone(), cause));
        };
        if let Some(header) = value.get(header::FIELD) {
            self.header(SnapshotHeader::parse(header).map_err(|cause| Fault::At(place.field(header::FIELD), cause))?);
        }
        let api_version = value["apiVersion"].as_str().unwrap_or_default().to_owned();
        self.topics.extend(topic_of(&json!({"apiVersion": api_version, "kind": kind})));
        let items = match value.get_mut("items").map(Value::take) {
            Some(Value::Array(items)) => items,
            Some(Value::Null) => Vec::new(),
            _ => return Err(Fault::At(place.clone(), format!("this List has no list of `items`; {ADVICE}"))),
        };
        items.into_iter().enumerate().try_for_each(|(index, item)| {
            let item = if kind.is_empty() { item } else { items::typed(item, &api_version, &kind) };
            self.value(item, &place.field("items").index(index), known)
        })
    }

    fn header(&mut self, header: SnapshotHeader) {
        self.topics.extend(header.topics);
        let capabilities = Capabilities { kube_version: header.kube_version, api_versions: header.api_versions };
        self.capabilities = Some(capabilities).filter(|it| *it != Capabilities::default()).or(self.capabilities.take());
        self.usage.extend(header.usage);
        self.unreadable.extend(header.unreadable.into_iter().filter(|gap| gap.topic != Topic::Unknown));
        if let Some(namespaces) = header.namespaces {
            self.namespaces.get_or_insert_default().extend(namespaces);
        }
    }

    fn object(&mut self, object: &Value, known: &HashSet<WorkloadId>) -> Result<(), String> {
        // `kubectl` prints a List's own `kind` last, so this also catches a file that was cut short.
        if !object["kind"].is_string() || !object["apiVersion"].is_string() || list_kind(object).is_some() {
            return Err(format!("expected a Kubernetes object, with `apiVersion` and `kind`; {ADVICE}"));
        }
        if object["kind"] == "Status" || object["kind"] == "Table" {
            return Err(format!("this is an API server's error or table, and holds no objects; {ADVICE}"));
        }
        let Some(topic) = topic_of(object) else { return Ok(()) };
        self.topics.insert(topic);
        let identity = WorkloadId::of(object, None);
        if !known.contains(&identity) {
            self.objects.take(object)?;
            self.identities.push(identity);
        }
        Ok(())
    }
}
