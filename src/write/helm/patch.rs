//! A HelmRelease's entry in `rightsized.yaml`: a merge patch of its `spec.values`.
//!
//! Each key has two records. `feeds.KEY` lists the fields that it sets, as `Kind/name/container/requests.cpu`, and
//! `beneath.KEY` the largest value that those had without the entry. With them upkeep needs no tracing, which is
//! just as well: a container that has gone cannot be traced.

use std::collections::BTreeMap;

use anyhow::{Context, Result, ensure};
use serde_json::Value;

use super::Writes;
use super::block::{block_of, in_usual_order};
use super::containers::{ContainerId, Containers, container_of};
use super::settle::Settlement;
use crate::locate::trace::{Site, Slot};
use crate::model::{App, Field, Quantity, Release};
use crate::render::Renderer;
use crate::render::helm::{is_release, keys};
use crate::tree::{Edits, Tree};
use crate::write::draft::Job;
use crate::write::overrides::{Beneath, Entry, Object, Overrides};
use crate::yaml::{Key, Place};

/// Adds `writes` to the release's entry, and says where each went.
pub fn write(
    job: &Job,
    release: &Release,
    settlement: &Settlement,
    writes: &Writes,
    edits: &mut Edits,
) -> Result<BTreeMap<Place, Site>> {
    let (renderer, tree) = (job.context.renderer, job.tree.with(edits));
    let beneath = Beneath::render(renderer, &tree, job.app, &release.directory)?;
    let object = find(&beneath, release)?;
    let mut file = Overrides::open(&tree, &release.directory.path)?;
    let existing = file.entry_for(object).cloned();
    let rendered =
        existing.as_ref().map(|entry| render(renderer, &without(&tree, release, entry)?, job.app)).transpose()?;
    let bare = rendered.as_ref().unwrap_or(settlement.before);

    let mut entry = existing.unwrap_or_else(|| {
        let target = beneath.target(object, job.context.catalog.has_twin(job.app));
        Entry::new(target, object.blank_patch())
    });
    ensure!(entry.patch.is_object(), "{} has a JSON patch for this release; make it a merge patch", file.path);
    for (key, value) in in_usual_order(writes) {
        keys::put(&mut entry.patch, &Value::Null, &in_patch(key), value.clone());
        let slots: Vec<&Slot> = settlement.feeders(key).filter(|slot| !settlement.is_hook(slot)).collect();
        let names: Vec<String> = match slots.first() {
            Some(first) => {
                record_beneath(&mut entry, key, first.field, slots.iter().filter_map(|slot| bare.get(slot)).max());
                slots.iter().map(|slot| format!("{}/{}", name_of(&container_of(slot)), slot.field)).collect()
            }
            // It is no size, but was restated with the sizes of these containers, and goes when they do.
            None => {
                let owns = |id: &&ContainerId| {
                    block_of(settlement.keys, id).is_some_and(|block| key.path.starts_with(&block.path))
                };
                settlement.parties.keys().filter(owns).map(name_of).collect()
            }
        };
        entry.records.insert(format!("feeds.{key}"), names.join(" "));
    }
    let target = entry.target.clone();
    file.put(entry)?;
    edits.extend(file.edits(&tree)?);

    let documents = job.tree.with(edits).documents(&file.path)?;
    let is_ours = |document: &Value| Entry::parse(document).ok().flatten().is_some_and(|each| each.target == target);
    let patch = Place::root(documents.iter().rposition(is_ours).unwrap_or(0)).field("patch").embedded(0);
    let site = |key: &Place| Site { file: file.path.clone(), place: patch.join(in_patch(key).path) };
    Ok(writes.keys().map(|key| (key.clone(), site(key))).collect())
}

pub fn find<'a>(beneath: &'a Beneath, release: &Release) -> Result<&'a Object> {
    let found = beneath.objects.iter().find(|object| is_release(release, &object.value));
    found.with_context(|| format!("HelmRelease {} exists only through its overrides", release.name))
}

/// The tree as it would be without this entry.
pub fn without(tree: &Tree, release: &Release, entry: &Entry) -> Result<Tree> {
    let mut file = Overrides::open(tree, &release.directory.path)?;
    file.remove(&entry.target);
    Ok(tree.with(&file.edits(tree)?))
}

pub fn render(renderer: &Renderer, tree: &Tree, app: &App) -> Result<Containers> {
    Ok(Containers::of(&renderer.read(tree, &app.source)?.objects, app.namespace.as_deref()))
}

pub fn in_patch(key: &Place) -> Place {
    Place::root(0).field("spec").field("values").join(key.path.clone())
}

fn name_of((workload, container): &ContainerId) -> String {
    format!("{}/{}/{container}", workload.kind, workload.name)
}

pub fn record_beneath(entry: &mut Entry, key: &Place, field: Field, value: Option<Quantity>) {
    let text = value.map_or("unset".to_owned(), |value| value.canonical(field.resource));
    entry.records.insert(format!("beneath.{key}"), text);
}

/// What a key's `feeds` record names.
#[derive(Clone, Debug)]
pub struct Fed {
    pub kind: String,
    pub name: String,
    pub container: String,
    /// `None` for a key that is no size.
    pub field: Option<Field>,
}

impl Fed {
    pub fn by(entry: &Entry, key: &Place) -> Vec<Self> {
        let parse = |name: &str| {
            let mut parts = name.split('/').map(str::to_owned);
            let (kind, name, container) = (parts.next()?, parts.next()?, parts.next()?);
            Some(Self { kind, name, container, field: parts.next().and_then(|field| Field::from_name(&field)) })
        };
        let record = entry.records.get(&format!("feeds.{key}"));
        record.into_iter().flat_map(|record| record.split_whitespace()).filter_map(parse).collect()
    }

    pub fn is(&self, (workload, container): &ContainerId) -> bool {
        self.kind == workload.kind && self.name == workload.name && self.container == *container
    }
}

/// Takes a key and its records out of the entry, and whatever that leaves empty.
pub fn remove(entry: &mut Entry, key: &Place) {
    entry.records.retain(|name, _| *name != format!("feeds.{key}") && *name != format!("beneath.{key}"));
    remove_at(&mut entry.patch, &in_patch(key).path);
}

fn remove_at(parent: &mut Value, path: &[Key]) {
    let (Some(entries), Some((Key::Field(name), rest))) = (parent.as_object_mut(), path.split_first()) else { return };
    let Some(child) = entries.get_mut(name) else { return };
    remove_at(child, rest);
    if rest.is_empty() || child.as_object().is_some_and(serde_json::Map::is_empty) {
        entries.shift_remove(name);
    }
}
