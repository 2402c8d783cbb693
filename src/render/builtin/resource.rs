//! An object on its way through a build: its value, its identity, and the identities that it has had.

use std::collections::HashMap;

use serde_json::{Map, Value};

use super::budget::Budget;
use super::error::{Result, decline, invalid};
use super::fields::{self, FieldSpec, Leaf};
use super::id::{Alias, Id};
use super::scalar;
use crate::model::RepoPath;
use crate::yaml::Place;

const DROPPED_ANNOTATIONS: [&str; 5] = [
    "config.kubernetes.io/path",
    "config.kubernetes.io/index",
    "config.kubernetes.io/origin",
    "config.k8s.io/id",
    "alpha.config.kubernetes.io/transformations",
];

/// What kustomize remembers of an object beside its fields.
#[derive(Clone, Default)]
pub struct Record {
    /// Oldest first.
    former: Vec<Id>,
    pub prefixes: Vec<String>,
    pub suffixes: Vec<String>,
    pub is_generated: bool,
    pub needs_hash: bool,
    /// The vars that take their value from this object.
    pub vars: Vec<String>,
}

/// A label or annotation that one transformer added in several places. In kustomize these are one node, so a later
/// change to one of them changes all.
pub struct Tie {
    pub key: String,
    pub places: Vec<FieldSpec>,
}

pub struct Resource {
    pub value: Value,
    /// Kept in step with `value` by [`Self::refresh`].
    pub id: Id,
    /// Whether `id` has changed since it was last known to be unique.
    has_moved: bool,
    pub file: RepoPath,
    pub record: Record,
    pub ties: Vec<Tie>,
    /// Where the object is in `file`, while its nulls are still as they were written there.
    pub as_written: Option<Place>,
}

impl Resource {
    pub fn new(value: Value, file: &RepoPath) -> Result<Self> {
        let id = Id::of(&value)?;
        Ok(Self {
            value,
            id,
            has_moved: false,
            file: file.clone(),
            record: Record::default(),
            ties: Vec::new(),
            as_written: None,
        })
    }

    pub fn refresh(&mut self) -> Result<()> {
        let id = Id::of(&self.value)?;
        self.has_moved |= id != self.id;
        self.id = id;
        Ok(())
    }

    /// Records the present identity, so that patches and references can go on using it.
    pub fn remember(&mut self, budget: &Budget) -> Result<()> {
        let Id { group, version, kind, name, namespace, .. } = &self.id;
        [group, version, kind, name, namespace].into_iter().try_for_each(|part| budget.text(part))?;
        self.record.former.push(self.id.clone());
        self.ensure_annotations();
        Ok(())
    }

    /// Kustomize's records are annotations, so a JSON patch can add to the annotations of any object that has some.
    pub fn ensure_annotations(&mut self) {
        if let Some(metadata) = self.metadata_mut()
            && !metadata.get("annotations").is_some_and(Value::is_object)
        {
            metadata.insert("annotations".into(), Map::new().into());
        }
    }

    pub fn has_record(&self) -> bool {
        !self.record.former.is_empty() || self.record.is_generated
    }

    pub fn former(&self) -> impl Iterator<Item = Alias<'_>> {
        self.record.former.iter().map(Id::alias)
    }

    /// Oldest first, ending with the present one.
    pub fn aliases(&self) -> impl Iterator<Item = Alias<'_>> {
        self.former().chain([self.id.alias()])
    }

    pub fn original(&self) -> Alias<'_> {
        self.record.former.first().unwrap_or(&self.id).alias()
    }

    pub fn is_or_was(&self, id: &Id) -> bool {
        self.aliases().any(|alias| alias == id.alias()) && self.id.group == id.group && self.id.version == id.version
    }

    /// The labels or the annotations.
    pub fn pairs(&self, field: &str) -> Option<&Map<String, Value>> {
        self.value.get("metadata")?.get(field)?.as_object()
    }

    pub fn metadata_mut(&mut self) -> Option<&mut Map<String, Value>> {
        self.value.get_mut("metadata")?.as_object_mut()
    }

    /// Sets the name or the namespace; an empty one is removed. The caller refreshes the identity.
    pub fn set_metadata(&mut self, field: &str, text: &str) {
        let Some(metadata) = self.metadata_mut() else { return };
        if text.is_empty() {
            metadata.swap_remove(field);
        } else if metadata.get(field).is_none_or(|present| present != text) {
            metadata.insert(field.into(), text.into());
        }
    }

    /// Turns labels or annotations into strings, and removes the field if there are none.
    pub fn tidy(&mut self, field: &str) {
        let null = if self.as_written.is_some() { "" } else { "null" };
        let Some(metadata) = self.metadata_mut() else { return };
        match metadata.get_mut(field) {
            Some(Value::Object(pairs)) if !pairs.is_empty() => {
                for value in pairs.values_mut().filter(|value| !value.is_string()) {
                    *value = if value.is_null() { null.into() } else { scalar::text(value).into() };
                }
            }
            Some(_) => drop(metadata.swap_remove(field)),
            None => {}
        }
    }

    pub fn check_ties(&self) -> Result<()> {
        if self.ties.is_empty() {
            return Ok(());
        }
        let mut value = self.value.clone();
        for tie in &self.ties {
            let mut seen: Vec<Value> = Vec::new();
            for place in &tie.places {
                fields::visit(&mut value, place, Leaf::Existing, &mut |pairs| {
                    seen.extend(pairs.get(&tie.key).cloned());
                    Ok(())
                })?;
            }
            if seen.iter().any(|value| Some(value) != seen.first()) {
                return decline(format!("{}: `{}` is added in several places, then changed in some", self.id, tie.key));
            }
        }
        Ok(())
    }

    /// Kustomize writes them anew without quotes, and then cannot print one that is not a string.
    pub fn check_annotation_keys(&self) -> Result<()> {
        match self.pairs("annotations").into_iter().flat_map(Map::keys).find(|key| !scalar::is_plain_string(key)) {
            Some(key) => decline(format!("{}: YAML does not read the annotation {key} as a string", self.id)),
            None => Ok(()),
        }
    }

    /// Whether the object only serves the build, and is left out of the result.
    pub fn is_local(&self) -> bool {
        let mark = self.pairs("annotations").and_then(|pairs| pairs.get("config.kubernetes.io/local-config"));
        mark.is_some_and(|mark| scalar::text(mark) != "false")
    }

    pub fn into_output(mut self) -> Value {
        if let Some(Value::Object(pairs)) = self.metadata_mut().and_then(|metadata| metadata.get_mut("annotations")) {
            pairs.retain(|key, _| !DROPPED_ANNOTATIONS.contains(&key.as_str()));
        }
        self.tidy("annotations");
        self.value
    }
}

/// Kustomize lets two objects share an identity until it next happens to look.
pub fn check_moves(resources: &mut [Resource]) -> Result<()> {
    let moves = resources.iter_mut().map(|resource| std::mem::take(&mut resource.has_moved)).filter(|moved| *moved);
    match (moves.count() > 0).then(|| duplicate(resources)).flatten() {
        Some((_, second)) => decline(format!("two objects become {}", second.id)),
        None => Ok(()),
    }
}

/// The first object whose identity is taken, after the one that took it.
fn duplicate(resources: &[Resource]) -> Option<(&Resource, &Resource)> {
    let mut seen = HashMap::with_capacity(resources.len());
    resources.iter().find_map(|r| seen.insert((&r.id.group, &r.id.version, r.id.alias()), r).map(|first| (first, r)))
}

pub fn ensure_unique(resources: &[Resource]) -> Result<()> {
    match duplicate(resources) {
        Some((first, second)) => {
            invalid(format!("{} comes twice, from {} and from {}; keep one", second.id, first.file, second.file))
        }
        None => Ok(()),
    }
}
