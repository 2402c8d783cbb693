//! From YAML documents to objects: lists are unwrapped, and empty documents dropped.

use std::collections::{HashMap, VecDeque};

use serde_json::Value;

use super::error::{Result, decline, invalid};
use super::files::{Directory, Documents, Reader};
use super::resource::Resource;
use super::scalar;
use crate::model::RepoPath;
use crate::yaml::{Key, Place, Scalar};

/// Kustomize keeps its own records under this prefix, so an object that brings some steers the build.
const INTERNAL_PREFIX: &str = "internal.config.kubernetes.io/";

pub fn from_file(reader: &Reader, file: &RepoPath) -> Result<Vec<Resource>> {
    let mut resources = objects(reader, file, &reader.documents(file)?).map_err(|error| error.within(file))?;
    if resources.iter().filter_map(|resource| resource.pairs("annotations")).any(|pairs| pairs.values().any(is_unclear))
    {
        respell(&mut resources, "annotations", &reader.scalars(file)?);
    }
    Ok(resources)
}

/// Objects written in a string of the kustomization.
pub fn from_text(directory: &Directory, text: &str) -> Result<Vec<Resource>> {
    objects(directory.reader, &directory.file, &Documents::inline(text)?)
}

/// Whether an entry that may be a path or YAML is the latter.
pub fn is_inline(entry: &str) -> bool {
    entry.contains(['\n', '{']) || entry.contains(": ")
}

pub fn objects(reader: &Reader, file: &RepoPath, documents: &Documents) -> Result<Vec<Resource>> {
    if let Some(ambiguity) = documents.ambiguity {
        return decline(ambiguity.to_string());
    }
    let documents = &*documents.values;
    let mut pending: VecDeque<(&Value, Option<Place>)> =
        documents.iter().enumerate().map(|(index, document)| (document, Some(Place::root(index)))).collect();
    let mut resources = Vec::new();
    while let Some((value, place)) = pending.pop_front() {
        if scalar::is_empty(value) {
            continue;
        }
        let kind = scalar::field(value, "kind");
        match value.get("items").filter(|_| kind.ends_with("List")) {
            Some(Value::Null) => {}
            Some(Value::Array(items)) => {
                // Any list but a plain one that is alone in its file goes through JSON, which spells out its nulls.
                let list = place.filter(|_| documents.len() == 1 && kind == "List").map(|place| place.field("items"));
                pending
                    .extend(items.iter().enumerate().map(|(i, item)| (item, list.clone().map(|list| list.index(i)))));
            }
            Some(_) => return invalid(format!("the `items` of a {kind} is not a list")),
            None => resources.push(object(reader, file, value, place)?),
        }
    }
    Ok(resources)
}

fn object(reader: &Reader, file: &RepoPath, value: &Value, place: Option<Place>) -> Result<Resource> {
    let kind = scalar::field(value, "kind");
    if kind.is_empty() {
        return invalid("a document has no `kind`");
    }
    if !kind.ends_with("List") && value.get("metadata").is_none_or(|meta| scalar::field(meta, "name").is_empty()) {
        return invalid(format!("a {kind} has no `metadata.name`"));
    }
    reader.budget.value(value, 0)?;
    let mut resource = Resource::new(value.clone(), file)?;
    resource.as_written = place;
    if resource.pairs("annotations").is_some_and(|pairs| pairs.keys().any(|key| key.starts_with(INTERNAL_PREFIX))) {
        return decline(format!("{} has one of kustomize's internal annotations", resource.id));
    }
    Ok(resource)
}

/// Whether a value has spellings that make different strings.
pub fn is_unclear(value: &Value) -> bool {
    value.is_null() || value.is_f64()
}

/// Gives labels or annotations the text that they were written with: `1.10` keeps its zero. A key with no
/// value stays null, since a merge may yet drop it.
pub fn respell(resources: &mut [Resource], field: &str, scalars: &[Scalar]) {
    let mut by_place: HashMap<Place, &mut Resource> =
        resources.iter_mut().filter_map(|resource| Some((resource.as_written.clone()?, resource))).collect();
    for written in scalars.iter().filter(|written| !written.text.is_empty()) {
        let [object @ .., Key::Field(outer), Key::Field(inner), Key::Field(key)] = written.place.path.as_slice() else {
            continue;
        };
        if outer != "metadata" || inner != field {
            continue;
        }
        if let Some(resource) = by_place.get_mut(&Place { document: written.place.document, path: object.to_vec() })
            && let Some(value) = resource.metadata_mut().and_then(|metadata| metadata.get_mut(field)?.get_mut(key))
        {
            *value = written.text.as_str().into();
        }
    }
}
