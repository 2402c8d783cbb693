//! Builds JSON values straight from parser events. Of two equal keys the later wins, as it does in Helm.

use std::collections::HashMap;

use serde::de::DeserializeOwned;
use serde_json::{Map, Value};
use yaml_rust2::parser::Event;
use yaml_rust2::scanner::TScalarStyle;

use super::events::{self, BOM, Sink};
use super::limits::{self, BYTES_PER_NODE, MAX_ALIAS_NODES, MAX_DEPTH, MAX_NODES};
use super::scalar::{self, Dialect};
use super::{Ambiguity, Error};

/// One value per document, `Null` for an empty one, with aliases and merge keys resolved.
pub fn values(text: &str) -> Result<Vec<Value>, Error> {
    limits::check_size(text)?;
    read(text, Dialect::Kustomize, MAX_NODES)
}

/// `values`, and the first spelling whose meaning to kustomize they do not show.
pub fn values_and_ambiguity(text: &str) -> Result<(Vec<Value>, Option<Ambiguity>), Error> {
    limits::check_size(text)?;
    let builder = events::read(text, || Builder::new(Dialect::Kustomize, MAX_NODES))?;
    Ok((builder.documents, builder.repeated_key.or_else(|| Ambiguity::find(text, &builder.blanks))))
}

/// `values` without the limits on size, for what the user supplies and no repository holds, such as a snapshot.
pub fn large_values(text: &str) -> Result<Vec<Value>, Error> {
    // The YAML scanner would hold all the tokens of a JSON file at once.
    match serde_json::from_str(text.strip_prefix(BOM).unwrap_or(text)) {
        Ok(value @ Value::Object(_)) => Ok(vec![value]),
        _ => read(text, Dialect::Kustomize, usize::MAX),
    }
}

/// The mapping that Helm reads from a values file: `yes` is a boolean, and several documents are merged.
pub fn helm_values(text: &str) -> Result<Value, Error> {
    limits::check_size(text)?;
    let mut merged = Value::Object(Map::new());
    for document in read(text, Dialect::Helm, MAX_NODES)? {
        match document {
            Value::Null => {}
            Value::Object(_) => overlay(&mut merged, document),
            _ => return Err(Error::new(1, "values must be a mapping")),
        }
    }
    Ok(merged)
}

/// `values` as YAML 1.1, in which kustomize reads its own settings and JSON patches: `yes` is a boolean.
pub fn old_values(text: &str) -> Result<Vec<Value>, Error> {
    limits::check_size(text)?;
    read(text, Dialect::Helm, MAX_NODES)
}

/// Lays `upper` over `lower` as Helm does with values files: mappings merge, and all else replaces.
pub fn overlay(lower: &mut Value, upper: Value) {
    match (lower, upper) {
        (Value::Object(lower), Value::Object(upper)) => {
            for (name, value) in upper {
                overlay(lower.entry(name).or_insert(Value::Null), value);
            }
        }
        (lower, upper) => *lower = upper,
    }
}

/// A table that is compiled into the program. Tests use each, so one that does not read is never released.
pub fn rows<T: DeserializeOwned>(text: &str) -> Vec<T> {
    values(text).ok().and_then(|mut documents| serde_json::from_value(documents.pop()?).ok()).unwrap_or_default()
}

fn read(text: &str, dialect: Dialect, max_nodes: usize) -> Result<Vec<Value>, Error> {
    Ok(events::read(text, || Builder::new(dialect, max_nodes))?.documents)
}

/// What a value costs to copy, and how deep it is.
#[derive(Clone, Copy)]
struct CopyCost {
    nodes: usize,
    depth: usize,
}

enum Next {
    Key,
    ValueOf(String),
    Merged,
}

enum Collection {
    List(Vec<Value>),
    Mapping(Map<String, Value>, Next),
}

struct Open {
    collection: Collection,
    anchor: usize,
    cost: CopyCost,
    /// Its own keys may then repeat those that it has.
    has_merged: bool,
}

pub struct Builder {
    pub documents: Vec<Value>,
    dialect: Dialect,
    open: Vec<Open>,
    anchors: HashMap<usize, (Value, CopyCost)>,
    nodes_left: usize,
    copies_left: usize,
    repeated_key: Option<Ambiguity>,
    /// The lines of empty values.
    blanks: Vec<usize>,
}

impl Sink for Builder {
    fn take(&mut self, event: Event, line: usize) -> Result<(), Error> {
        match event {
            Event::Scalar(text, style, anchor, tag) => {
                if scalar::is_merge_key(&text, style, tag.as_ref())
                    && let Some(Open { collection: Collection::Mapping(_, next @ Next::Key), .. }) =
                        self.open.last_mut()
                {
                    *next = Next::Merged;
                    return Ok(());
                }
                self.blanks.extend((text.is_empty() && style == TScalarStyle::Plain).then_some(line));
                let cost = CopyCost { nodes: 1 + text.len() / BYTES_PER_NODE, depth: 0 };
                self.finish(scalar::resolve(text, style, tag.as_ref(), self.dialect), anchor, cost, line)
            }
            Event::Alias(anchor) => self.alias(anchor, line),
            Event::SequenceStart(anchor, _) => self.start(Collection::List(Vec::new()), anchor, line),
            Event::MappingStart(anchor, _) => self.start(Collection::Mapping(Map::new(), Next::Key), anchor, line),
            Event::SequenceEnd | Event::MappingEnd => {
                let Some(Open { collection, anchor, cost, .. }) = self.open.pop() else { return Ok(()) };
                let value = match collection {
                    Collection::List(items) => Value::Array(items),
                    Collection::Mapping(entries, _) => Value::Object(entries),
                };
                self.finish(value, anchor, cost, line)
            }
            _ => Ok(()),
        }
    }
}

impl Builder {
    pub fn new(dialect: Dialect, max_nodes: usize) -> Self {
        Self {
            documents: Vec::new(),
            dialect,
            open: Vec::new(),
            anchors: HashMap::new(),
            nodes_left: max_nodes,
            copies_left: MAX_ALIAS_NODES,
            repeated_key: None,
            blanks: Vec::new(),
        }
    }

    fn start(&mut self, collection: Collection, anchor: usize, line: usize) -> Result<(), Error> {
        if self.open.len() >= MAX_DEPTH {
            return Err(limits::too_deep(line));
        }
        self.open.push(Open { collection, anchor, cost: CopyCost { nodes: 1, depth: 1 }, has_merged: false });
        Ok(())
    }

    fn alias(&mut self, anchor: usize, line: usize) -> Result<(), Error> {
        let (value, cost) = self.anchors.get(&anchor).ok_or_else(|| Error::new(line, "an anchor contains itself"))?;
        if self.open.len() + cost.depth > MAX_DEPTH {
            return Err(limits::too_deep(line));
        }
        self.copies_left = self.copies_left.checked_sub(cost.nodes).ok_or_else(|| limits::too_many_copies(line))?;
        self.finish(value.clone(), 0, *cost, line)
    }

    /// Hands a complete value to its parent. The parser numbers anchors from 1.
    fn finish(&mut self, value: Value, anchor: usize, cost: CopyCost, line: usize) -> Result<(), Error> {
        self.nodes_left = self.nodes_left.checked_sub(1).ok_or_else(|| limits::too_many_nodes(line))?;
        if anchor != 0 {
            self.copies_left = self.copies_left.checked_sub(cost.nodes).ok_or_else(|| limits::too_many_copies(line))?;
            self.anchors.insert(anchor, (value.clone(), cost));
        }
        let Some(parent) = self.open.last_mut() else {
            self.documents.push(value);
            return Ok(());
        };
        parent.cost = CopyCost { nodes: parent.cost.nodes + cost.nodes, depth: parent.cost.depth.max(cost.depth + 1) };
        match &mut parent.collection {
            Collection::List(items) => items.push(value),
            Collection::Mapping(entries, next) => match std::mem::replace(next, Next::Key) {
                Next::Key => {
                    let name = scalar::key_name(value).ok_or_else(|| {
                        Error::new(line, "a key is a list or a mapping; if this is a template, put it in quotes")
                    })?;
                    *next = Next::ValueOf(name);
                }
                Next::ValueOf(name) => {
                    if entries.insert(name, value).is_some() && !parent.has_merged {
                        self.repeated_key.get_or_insert(Ambiguity::repeated_key(line));
                    }
                }
                Next::Merged => {
                    parent.has_merged = true;
                    let merged = merged_entries(value)
                        .ok_or_else(|| Error::new(line, "`<<` needs a mapping or a list of mappings"))?;
                    for (name, value) in merged {
                        if self.dialect == Dialect::Helm || !entries.contains_key(&name) {
                            entries.insert(name, value);
                        }
                    }
                }
            },
        }
        Ok(())
    }
}

/// What the value of a merge key brings in. In a list the first mapping wins.
pub fn merged_entries(value: Value) -> Option<Map<String, Value>> {
    match value {
        Value::Object(entries) => Some(entries),
        Value::Array(sources) => {
            let mut merged = Map::new();
            for source in sources {
                let Value::Object(entries) = source else { return None };
                for (name, value) in entries {
                    merged.entry(name).or_insert(value);
                }
            }
            Some(merged)
        }
        _ => None,
    }
}
