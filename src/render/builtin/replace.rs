//! Replacements: a field of one object, copied into fields of others.

use serde::Deserialize;
use serde_json::Value;

use super::budget::Budget;
use super::decode::decode;
use super::error::{Result, decline, invalid};
use super::fields::Types;
use super::files::Directory;
use super::id::or_default;
use super::lookup::{self, Step, Writer};
use super::resource::Resource;
use super::scalar;
use super::select::{Selector, WrittenSelector};

const DEFAULT_PATH: &str = "metadata.name";

#[derive(Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct Replacement {
    path: String,
    source: Option<ReplacementSource>,
    source_value: Option<String>,
    targets: Vec<Destination>,
}

#[derive(Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
struct ReplacementSource {
    group: String,
    version: String,
    kind: String,
    name: String,
    namespace: String,
    #[serde(alias = "fieldpath")]
    field_path: String,
    options: Options,
}

#[derive(Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
struct Destination {
    select: Option<WrittenSelector>,
    reject: Vec<WrittenSelector>,
    #[serde(alias = "fieldpaths")]
    field_paths: Vec<String>,
    options: Options,
}

#[derive(Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Options {
    delimiter: String,
    index: i64,
    create: bool,
}

/// Puts the replacements of each entry's file in that entry's place.
pub fn read(directory: &Directory, entries: &[Replacement]) -> Result<Vec<Replacement>> {
    let mut all = Vec::new();
    for entry in entries {
        if entry.path.is_empty() {
            all.push(entry.clone());
            continue;
        }
        if entry.source.is_some() || !entry.targets.is_empty() {
            return invalid("a replacement has both a `path` and a source or targets; keep one");
        }
        let file = directory.file(&entry.path)?;
        match directory.reader.settings(&file)?.first().unwrap_or(&Value::Null) {
            list @ Value::Array(_) => decode::<Vec<_>>(list).map(|list| all.extend(list)),
            one => decode(one).map(|one| all.push(one)),
        }
        .map_err(|error| error.within(&file))?;
    }
    Ok(all)
}

impl Replacement {
    pub fn apply(&self, resources: &mut [Resource], budget: &Budget) -> Result<()> {
        if self.targets.is_empty() {
            return decline("a replacement has no targets");
        }
        let (origin, value) = match (&self.source, &self.source_value) {
            (Some(source), None) => {
                let (index, path) = (source.select(resources)?, source.path()?);
                let found = resources.get(index).map_or(Ok(Value::Null), |object| source.read(object, &path))?;
                // Kustomize reads a whole field anew for each target, so it sees what earlier ones did to it.
                (source.options.delimiter.is_empty().then_some((index, path)), found)
            }
            (None, Some(text)) => (None, text.as_str().into()),
            _ => return invalid("a replacement needs either a `source` or a `sourceValue`"),
        };
        for destination in &self.targets {
            budget.search(resources.len().saturating_mul(1 + destination.reject.len()))?;
            destination.fill(resources, &value, budget)?;
        }
        match origin.and_then(|(index, path)| lookup::find(&resources.get(index)?.value, &path)) {
            Some(now) if *now != value => decline("a replacement changes its own source"),
            _ => Ok(()),
        }
    }
}

impl ReplacementSource {
    fn path(&self) -> Result<Vec<Step>> {
        lookup::parse(if self.field_path.is_empty() { DEFAULT_PATH } else { &self.field_path })
    }

    fn select(&self, resources: &[Resource]) -> Result<usize> {
        let types = Types { group: self.group.clone(), version: self.version.clone(), kind: self.kind.clone() };
        let is_source = |resource: &Resource| {
            let id = &resource.id;
            let fits = |kind, name: &str, scope: &str| {
                types.cover(&id.group, &id.version, kind)
                    && (self.name.is_empty() || self.name == name)
                    && (self.namespace.is_empty() || self.namespace == scope)
            };
            fits(&id.kind, &id.name, or_default(&id.namespace))
                || resource.former().any(|old| fits(old.kind, old.name, old.scope))
        };
        let mut matches = resources.iter().enumerate().filter(|(_, resource)| is_source(resource));
        match (matches.next(), matches.next()) {
            (Some((index, _)), None) => Ok(index),
            (Some(_), Some(_)) => {
                invalid(format!("several objects fit the replacement source {} {}", self.kind, self.name))
            }
            (None, _) => invalid(format!("no object fits the replacement source {} {}", self.kind, self.name)),
        }
    }

    fn read(&self, object: &Resource, path: &[Step]) -> Result<Value> {
        let Some(value) = lookup::find(&object.value, path).filter(|value| !scalar::is_empty(value)) else {
            return decline(format!("{} has no value at a replacement's source, {}", object.id, self.field_path));
        };
        // A fraction is copied as it is spelled, and kustomize's own records are among the annotations.
        if value.is_f64() || scalar::is_collection(value) && touches_records(path) {
            return decline(format!("a replacement copies {} of {}", self.field_path, object.id));
        }
        let Options { delimiter, index, .. } = &self.options;
        if delimiter.is_empty() {
            return Ok(value.clone());
        }
        let part = value.as_str().and_then(|text| text.split(delimiter).nth(usize::try_from(*index).ok()?));
        part.map_or_else(
            || decline(format!("{} of {} has no part {index}", self.field_path, object.id)),
            |part| Ok(part.into()),
        )
    }
}

fn touches_records(path: &[Step]) -> bool {
    match path {
        [Step::Field(outer)] => outer == "metadata",
        [Step::Field(outer), Step::Field(inner)] => outer == "metadata" && inner == "annotations",
        _ => false,
    }
}

impl Destination {
    fn fill(&self, resources: &mut [Resource], value: &Value, budget: &Budget) -> Result<()> {
        let Some(select) = &self.select else { return invalid("a replacement's target needs `select`") };
        let select = Selector::new(select, budget)?;
        let rejects: Vec<_> =
            self.reject.iter().map(|each| Ok((each, Selector::new(each, budget)?))).collect::<Result<_>>()?;
        let is_rejected = |resource: &Resource| {
            rejects.iter().any(|(target, selector)| {
                target.has_pairs() && selector.fits_pairs(resource)
                    || target.has_identity() && selector.fits_any_identity(resource)
            })
        };
        let default = [DEFAULT_PATH.to_owned()];
        let paths = if self.field_paths.is_empty() { &default } else { self.field_paths.as_slice() };
        for resource in resources {
            if select.fits_any_identity(resource) && select.fits_pairs(resource) && !is_rejected(resource) {
                for path in paths {
                    let filled = self.fill_path(&mut resource.value, path, value, budget);
                    filled.map_err(|error| error.within(format_args!("replacing {path} of {}", resource.id)))?;
                }
                resource.refresh()?;
            }
        }
        Ok(())
    }

    fn fill_path(&self, object: &mut Value, path: &str, value: &Value, budget: &Budget) -> Result<()> {
        let steps = lookup::parse(path)?;
        if touches_records(&steps) {
            return decline("kustomize keeps its own records there");
        }
        budget.walk(object, 1)?;
        let write = &mut |field: &mut Value, is_new| {
            budget.value(value, steps.len())?;
            *field = self.options.replaced(field, is_new, value)?;
            Ok(())
        };
        match (Writer { create: self.options.create, write }).visit(object, &steps, false)? {
            0 => invalid("the field is missing; add it, or set `options.create`"),
            _ => Ok(()),
        }
    }
}

impl Options {
    /// A scalar gets new text, and keeps its type.
    fn replaced(&self, old: &Value, is_new: bool, new: &Value) -> Result<Value> {
        if scalar::is_collection(old) || scalar::is_collection(new) {
            let fits = self.delimiter.is_empty() && (is_new || scalar::is_collection(old));
            return if fits { Ok(new.clone()) } else { decline("a list or mapping meets a single value") };
        }
        let text = self.spliced(&scalar::text(old), &scalar::text(new));
        if old.is_string() {
            return Ok(text.into());
        }
        match (old, scalar::unquoted(&text)) {
            (Value::Null, Some(new)) if is_new && !new.is_null() => Ok(new),
            (Value::Bool(_), Some(new @ Value::Bool(_))) => Ok(new),
            (Value::Number(_), Some(new)) if new.is_i64() && old.is_i64() || new.is_f64() && old.is_f64() => Ok(new),
            _ => decline("the value does not have the field's type"),
        }
    }

    fn spliced(&self, old: &str, new: &str) -> String {
        if self.delimiter.is_empty() {
            return new.into();
        }
        let mut parts: Vec<&str> = old.split(&self.delimiter).collect();
        match usize::try_from(self.index).map(|index| parts.get_mut(index)) {
            Ok(Some(part)) => *part = new,
            Ok(None) => parts.push(new),
            Err(_) => parts.insert(0, new),
        }
        parts.join(&self.delimiter)
    }
}
