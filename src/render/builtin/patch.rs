//! Patches: reading one, telling its kind, and applying it to its targets.

use serde::Deserialize;
use serde_json::Value;

use super::error::{Error, Result, decline, invalid};
use super::files::{self, Directory, Documents, Reader};
use super::merge::{self, Outcome};
use super::resource::Resource;
use super::schema::Schema;
use super::select::{Selector, WrittenSelector};
use super::{json_patch, load, scalar};
use crate::model::RepoPath;

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct PatchEntry {
    pub path: String,
    pub patch: String,
    pub target: Option<WrittenSelector>,
    pub options: Options,
}

#[derive(Clone, Copy, Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct Options {
    allow_name_change: bool,
    allow_kind_change: bool,
}

pub struct Patch {
    /// Where it is written, unless that is the kustomization.
    pub file: Option<RepoPath>,
    action: Action,
}

enum Action {
    /// Each goes to the object that it names.
    Named(Vec<Resource>, Options),
    Merge(Selector, Box<Resource>, Options),
    Json {
        selector: Selector,
        operations: Vec<Value>,
        remembers: bool,
    },
}

/// A patch's text, in a file or inline.
enum PatchText<'a> {
    File(RepoPath),
    Inline(&'a str),
}

impl<'a> PatchText<'a> {
    fn of(directory: &Directory, path: &str, inline: &'a str) -> Result<Self> {
        match (path, inline) {
            ("", "") => invalid("a patch needs a `path` or a `patch`"),
            ("", text) => Ok(Self::Inline(text)),
            (path, "") => directory.file(path).map(Self::File),
            _ => invalid("a patch has both `path` and `patch`; keep one"),
        }
    }

    fn file(&self) -> Option<RepoPath> {
        if let Self::File(file) = self { Some(file.clone()) } else { None }
    }

    fn locate(&self, error: Error) -> Error {
        if let Self::File(file) = self { error.within(file) } else { error }
    }

    fn documents(&self, reader: &Reader) -> Result<Documents> {
        match self {
            Self::File(file) => reader.documents(file),
            Self::Inline(text) => Documents::inline(text),
        }
    }

    fn text(&self, reader: &Reader) -> Result<String> {
        match self {
            Self::File(file) => reader.text(file),
            Self::Inline(text) => Ok((*text).into()),
        }
    }

    fn objects(&self, directory: &Directory, documents: &Documents) -> Result<Vec<Resource>> {
        let file = self.file().unwrap_or_else(|| directory.file.clone());
        load::objects(directory.reader, &file, documents).map_err(|error| self.locate(error))
    }

    fn operations(&self, reader: &Reader, documents: &Documents) -> Result<Vec<Value>> {
        let text = self.text(reader)?;
        let list = match documents.values.split_first() {
            Some((_, rest)) if !rest.iter().all(Value::is_null) => Ok(Value::Null),
            _ if text.starts_with('[') => Ok(serde_json::from_str(&text).unwrap_or_default()),
            Some((list, _)) if scalar::any(list, &scalar::is_old_boolean) => files::old_yaml(&text),
            first => Ok(first.map(|(list, _)| list.clone()).unwrap_or_default()),
        };
        match list.map_err(|error| self.locate(error))? {
            Value::Array(operations) if !operations.is_empty() && operations.iter().all(Value::is_object) => {
                Ok(operations)
            }
            _ => decline("a JSON patch is not one list of operations").map_err(|error| self.locate(error)),
        }
    }

    /// Where kustomize turns a patch's labels and annotations into strings, a null becomes the text that spells it.
    fn tidy(&self, reader: &Reader, patch: &mut Resource, field: &str) -> Result<()> {
        if patch.pairs(field).is_some_and(|pairs| pairs.values().any(load::is_unclear)) {
            let scalars = files::scalars(&self.text(reader)?)?;
            load::respell(std::slice::from_mut(patch), field, &scalars);
        }
        patch.tidy(field);
        Ok(())
    }
}

impl Patch {
    /// An entry of `patches`.
    pub fn any(directory: &Directory, entry: &PatchEntry) -> Result<Self> {
        let reader = directory.reader;
        let source = PatchText::of(directory, &entry.path, entry.patch.trim())?;
        let documents = source.documents(reader)?;
        let selector = entry.target.as_ref().map(|target| Selector::new(target, &reader.budget)).transpose()?;
        if documents.values.iter().any(|document| document.as_array().is_some_and(|list| !list.is_empty())) {
            let Some(selector) = selector else { return invalid("a JSON patch needs a `target`") };
            let operations = source.operations(reader, &documents)?;
            return Ok(Self { file: source.file(), action: Action::Json { selector, operations, remembers: true } });
        }
        let mut patches = source.objects(directory, &documents)?;
        for patch in &mut patches {
            if selector.is_some() {
                source.tidy(reader, patch, "labels")?;
            }
            if selector.is_some() || entry.options.renames() {
                source.tidy(reader, patch, "annotations")?;
            }
        }
        let action = match selector {
            Some(_) if patches.len() > 1 => return invalid("a patch with a `target` must be a single document"),
            Some(selector) if let Some(patch) = patches.pop() => Action::Merge(selector, patch.into(), entry.options),
            _ => Action::Named(patches, entry.options),
        };
        Ok(Self { file: source.file(), action })
    }

    /// An entry of `patchesJson6902`.
    pub fn json(directory: &Directory, entry: &PatchEntry) -> Result<Self> {
        let Some(target) = entry.target.as_ref().filter(|target| !target.name.is_empty()) else {
            return invalid("an entry of `patchesJson6902` needs a `target` with a name");
        };
        let source = PatchText::of(directory, &entry.path, &entry.patch)?;
        let operations = source.operations(directory.reader, &source.documents(directory.reader)?)?;
        let action =
            Action::Json { selector: Selector::new(target, &directory.reader.budget)?, operations, remembers: false };
        Ok(Self { file: source.file(), action })
    }

    /// The entries of `patchesStrategicMerge`, each a path or a patch.
    pub fn strategic(directory: &Directory, entries: &[String]) -> Result<Vec<Self>> {
        let (mut all, mut count) = (Vec::new(), 0);
        for entry in entries {
            let source =
                if load::is_inline(entry) { PatchText::Inline(entry) } else { PatchText::of(directory, entry, "")? };
            let mut patches = source.objects(directory, &source.documents(directory.reader)?)?;
            for patch in &mut patches {
                source.tidy(directory.reader, patch, "labels")?;
                source.tidy(directory.reader, patch, "annotations")?;
            }
            count += patches.len();
            all.push(Self { file: source.file(), action: Action::Named(patches, Options::default()) });
        }
        if count == 0 && !entries.is_empty() {
            return invalid("`patchesStrategicMerge` holds no patch; remove it");
        }
        Ok(all)
    }

    pub fn apply(&self, resources: &mut Vec<Resource>, reader: &Reader) -> Result<()> {
        let applied = match &self.action {
            Action::Named(patches, options) => patches.iter().try_for_each(|patch| {
                reader.budget.search(resources.len())?;
                let target = named_target(resources, patch)?;
                if let Some(resource) = resources.get_mut(target)
                    && merge_into(resource, &patch.value, *options, reader)? == Outcome::Deleted
                {
                    resources.remove(target);
                }
                Ok(())
            }),
            Action::Merge(selector, patch, options) => merge_selected(resources, selector, patch, *options, reader),
            Action::Json { selector, operations, remembers } => {
                let mut targets = resources.iter_mut().filter(|resource| selector.selects(resource));
                targets.try_for_each(|resource| patch_json(resource, operations, *remembers, reader))
            }
        };
        applied.map_err(|error| if let Some(file) = &self.file { error.within(file) } else { error })
    }
}

impl Options {
    fn renames(self) -> bool {
        self.allow_name_change || self.allow_kind_change
    }
}

fn named_target(resources: &[Resource], patch: &Resource) -> Result<usize> {
    let mut matches = resources.iter().enumerate().filter(|(_, resource)| resource.is_or_was(&patch.id));
    match (matches.next(), matches.next()) {
        (Some((index, _)), None) => Ok(index),
        (Some(_), Some(_)) => invalid(format!("the patch for {} fits several objects; give it a `target`", patch.id)),
        (None, _) => invalid(format!("the patch for {} has no target; correct its name or remove it", patch.id)),
    }
}

fn merge_selected(
    resources: &mut Vec<Resource>,
    selector: &Selector,
    patch: &Resource,
    options: Options,
    reader: &Reader,
) -> Result<()> {
    let mut patch = patch.value.clone();
    let mut kept = Vec::with_capacity(resources.len());
    for mut resource in resources.drain(..) {
        if selector.selects(&resource) {
            match (&mut patch, resource.value.get("apiVersion")) {
                (Value::Object(fields), Some(version)) => fields.insert("apiVersion".into(), version.clone()),
                _ => return decline(format!("{} has no `apiVersion`", resource.id)),
            };
            if merge_into(&mut resource, &patch, options, reader)? == Outcome::Deleted {
                continue;
            }
        }
        kept.push(resource);
    }
    *resources = kept;
    Ok(())
}

fn merge_into(resource: &mut Resource, patch: &Value, options: Options, reader: &Reader) -> Result<Outcome> {
    reader.budget.value(patch, 0)?;
    [&resource.value, patch].into_iter().try_for_each(|side| reader.budget.merge(side))?;
    if options.renames() {
        resource.remember(&reader.budget)?;
    }
    let metadata = patch.get("metadata").unwrap_or(&Value::Null);
    let annotations = metadata.get("annotations");
    if metadata.get("$patch").is_some()
        || resource.has_record() && annotations.is_some_and(|given| given.is_null() || given.get("$patch").is_some())
    {
        return decline(format!("a patch drops the annotations in which kustomize tracks {}", resource.id));
    }
    drop_blanks(resource, reader)?;
    if merge::apply(&mut resource.value, patch).map_err(|error| error.within(&resource.id))? == Outcome::Deleted {
        return Ok(Outcome::Deleted);
    }
    let id = resource.id.clone();
    if let Some(kind) = resource.value.get_mut("kind").filter(|_| !options.allow_kind_change) {
        *kind = id.kind.into();
    }
    if !options.allow_name_change {
        resource.set_metadata("name", &id.name);
    }
    resource.set_metadata("namespace", &id.namespace);
    resource.refresh().map(|()| Outcome::Kept)
}

/// A merge drops a key that has no value, but keeps one that spells out `null`. To Helm those differ, since a null
/// removes a chart's default.
fn drop_blanks(resource: &mut Resource, reader: &Reader) -> Result<()> {
    let Some(object) = resource.as_written.take() else { return Ok(()) };
    if scalar::any(&resource.value, &Value::is_null) {
        let blanks = reader.blanks(&resource.file)?;
        reader.budget.steps(blanks.len())?;
        for blank in blanks.iter().filter(|blank| blank.document == object.document) {
            let path = blank.path.strip_prefix(object.path.as_slice()).unwrap_or_default();
            merge::remove_null(&mut resource.value, path, Schema::Unknown);
        }
    }
    Ok(())
}

fn patch_json(resource: &mut Resource, operations: &[Value], remembers: bool, reader: &Reader) -> Result<()> {
    if remembers {
        resource.remember(&reader.budget)?;
    }
    // The object goes through JSON, which parts shared nodes and spells out nulls.
    resource.check_ties()?;
    resource.ties.clear();
    resource.as_written = None;
    json_patch::apply(&mut resource.value, operations, &reader.budget).map_err(|error| error.within(&resource.id))?;
    resource.tidy("annotations");
    if resource.has_record() {
        resource.ensure_annotations();
    }
    resource.refresh()
}
