//! A HelmRelease's entry in `rightsized.yaml`: a merge patch of its `spec.values`.
//!
//! Each key has two records. `feeds.KEY` lists the fields that it sets, as `Kind/name/container/requests.cpu`, and
//! `beneath.KEY` the largest value that those had without the entry. With them upkeep needs no tracing, which is
//! just as well: a container that has gone cannot be traced.

use anyhow::{Context, Result, ensure};
use serde_json::Value;

use super::block::{block_of, in_usual_order};
use super::new_values::NewValues;
use super::probe::Writes;
use crate::layouts::above;
use crate::layouts::containers::Containers;
use crate::layouts::layout::Job;
use crate::layouts::overrides::{Beneath, BeneathObject, OverrideEntry, Overrides};
use crate::layouts::site::{Site, Sites};
use crate::model::{App, ContainerId, Field, FieldId, Quantity, Release};
use crate::render::Renderer;
use crate::render::helm::{is_release, keys};
use crate::tree::{Edits, Tree};
use crate::yaml::Place;

/// Adds `writes` to the release's entry, and says where each went.
pub fn write(
    job: &Job,
    release: &Release,
    new: &NewValues,
    writes: &Writes,
    edits: &mut Edits,
) -> Result<Sites<Place>> {
    let (renderer, tree) = (job.context.renderer, job.tree.with(edits));
    let beneath = Beneath::render(renderer, &tree, job.app, &release.directory)?;
    let object = find(&beneath, release)?;
    let mut file = Overrides::open(&tree, &release.directory.path)?;
    let existing = file.entry_for(object).cloned();
    let rendered =
        existing.as_ref().map(|entry| render(renderer, &without(&tree, release, entry)?, job.app)).transpose()?;
    let bare = rendered.as_ref().unwrap_or(new.before);

    let mut entry = existing.unwrap_or_else(|| {
        let target = beneath.target(object, job.context.catalog.has_twin(job.app));
        OverrideEntry::new(target, object.blank_patch())
    });
    ensure!(entry.patch.is_object(), "{} has a JSON patch for this release; make it a merge patch", file.path);
    for (key, value) in in_usual_order(writes) {
        keys::put(&mut entry.patch, &Value::Null, &in_patch(key), value.clone());
        let fields: Vec<&FieldId> = new.fields_of(key).filter(|id| !new.is_hook(id)).collect();
        let names: Vec<String> = match fields.first() {
            Some(first) => {
                record_beneath(&mut entry, key, first.field, fields.iter().filter_map(|id| bare.get(id)).max());
                fields.iter().map(|id| format!("{}/{}", name_of(&id.container_id()), id.field)).collect()
            }
            // It is no size, but was restated with the sizes of these containers, and goes when they do.
            None => {
                let owns =
                    |id: &&ContainerId| block_of(new.keys, id).is_some_and(|block| key.path.starts_with(&block.path));
                new.containers.keys().filter(owns).map(name_of).collect()
            }
        };
        entry.records.insert(format!("feeds.{key}"), names.join(" "));
    }
    let target = entry.target.clone();
    file.put(entry)?;
    edits.extend(file.edits(&tree)?);

    let documents = job.tree.with(edits).documents(&file.path)?;
    let is_ours =
        |document: &Value| OverrideEntry::parse(document).ok().flatten().is_some_and(|each| each.target == target);
    let patch = Place::root(documents.iter().rposition(is_ours).unwrap_or(0)).field("patch").embedded(0);
    let site = |key: &Place| Site::new(&file.path, patch.join(in_patch(key).path));
    Ok(writes.keys().map(|key| (key.clone(), site(key))).collect())
}

/// The same as a new patch in each object that deploys the release. It has no records, and so no upkeep.
pub fn write_above(job: &Job, release: &Release, writes: &Writes, edits: &mut Edits) -> Result<Sites<Place>> {
    let beneath = Beneath::render(job.context.renderer, job.tree, job.app, &release.directory)?;
    let mut entry = above::blank_entry(job, &beneath, find(&beneath, release)?)?;
    for (key, value) in in_usual_order(writes) {
        keys::put(&mut entry.patch, &Value::Null, &in_patch(key), value.clone());
    }
    let mut sites = Sites::new();
    for patches in above::chains(job.app).into_iter().filter_map(|chain| above::patches(job, chain)) {
        let Site { file, place } = above::append(job, &patches, &entry, edits)?;
        sites.extend(writes.keys().map(|key| (key.clone(), Site::new(&file, place.join(in_patch(key).path)))));
    }
    Ok(sites)
}

pub fn find<'a>(beneath: &'a Beneath, release: &Release) -> Result<&'a BeneathObject> {
    let found = beneath.objects.iter().find(|object| is_release(release, &object.value));
    found.with_context(|| format!("HelmRelease {} exists only through its overrides", release.name))
}

/// The tree as it would be without this entry.
pub fn without(tree: &Tree, release: &Release, entry: &OverrideEntry) -> Result<Tree> {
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

pub fn record_beneath(entry: &mut OverrideEntry, key: &Place, field: Field, value: Option<Quantity>) {
    entry.records.insert(format!("beneath.{key}"), field.spell(value));
}

/// What a key's `feeds` record names.
#[derive(Clone, Debug)]
pub struct FedField {
    pub kind: String,
    pub name: String,
    pub container: String,
    /// `None` for a key that is no size.
    pub field: Option<Field>,
}

impl FedField {
    pub fn by(entry: &OverrideEntry, key: &Place) -> Vec<Self> {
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
pub fn remove(entry: &mut OverrideEntry, key: &Place) {
    entry.records.retain(|name, _| *name != format!("feeds.{key}") && *name != format!("beneath.{key}"));
    in_patch(key).remove_from(&mut entry.patch);
}
