//! Prunes and yields the keys of a HelmRelease's entry in `rightsized.yaml`. A key with no record is a person's,
//! and stays.

use anyhow::Result;
use serde_json::Value;

use super::patch::{self, FedField};
use crate::layouts::containers::{Containers, written};
use crate::layouts::overrides::{
    Beneath, OverriddenValue, OverrideEntry, OverrideUpkeep, Overrides, Pruning, Setting, Stale, Yield, yielding,
};
use crate::model::{App, FieldId, Gone, Quantity, Release, WorkloadId};
use crate::render::Renderer;
use crate::render::helm::keys;
use crate::tree::{Edits, Tree};
use crate::yaml::Place;

/// A key that the bot wrote.
type Recorded = OverriddenValue<Place>;

pub fn upkeep(
    renderer: &Renderer,
    tree: &Tree,
    app: &App,
    release: &Release,
    pruning: Pruning,
) -> Result<OverrideUpkeep> {
    let file = Overrides::open(tree, &release.directory.path)?;
    let mut upkeep = OverrideUpkeep { file: file.path.clone(), ..OverrideUpkeep::default() };
    let may_be_ours = |entry: &OverrideEntry| entry.target.name == release.name || entry.target.name.contains("${");
    if !file.entries().any(|entry| entry.target.kind == "HelmRelease" && may_be_ours(entry)) {
        return Ok(upkeep);
    }
    let beneath = Beneath::render(renderer, tree, app, &release.directory)?;
    let Some(old) = file.entry_for(patch::find(&beneath, release)?) else { return Ok(upkeep) };
    // A chart that is out of reach says nothing of what has left it, and the app's own render reports why.
    let Ok(bare) = patch::render(renderer, &patch::without(tree, release, old)?, app) else { return Ok(upkeep) };

    let recorded = recorded(old, &bare);
    let fed = |each: &Recorded| FedField::by(old, &each.key);
    let is_gone = |each: &&Recorded| {
        pruning != Pruning::Nothing && !fed(each).iter().any(|fed| bare.resources.keys().any(|id| fed.is(id)))
    };
    let (gone, yielding): (Vec<_>, _) = (recorded.iter().filter(is_gone).collect(), yielding(&recorded));
    if gone.is_empty() && yielding.is_empty() {
        return Ok(upkeep);
    }

    let mut entry = old.clone();
    gone.iter().chain(&yielding).for_each(|each| patch::remove(&mut entry, &each.key));
    remove_orphaned_extras(&mut entry, &recorded);
    upkeep.edits = store(tree, release, &entry)?;
    let mut after = patch::render(renderer, &tree.with(&upkeep.edits), app)?;
    // The rest of a block may still hide the value beneath, as it hides a preset. That value is then restated.
    let is_hidden = |each: &&&Recorded| each.fields.iter().any(|id| after.get(id) < bare.get(id));
    let hidden: Vec<_> = yielding.iter().filter(is_hidden).collect();
    if !hidden.is_empty() {
        hidden.into_iter().for_each(|each| restate(&mut entry, old, each));
        upkeep.edits = store(tree, release, &entry)?;
        after = patch::render(renderer, &tree.with(&upkeep.edits), app)?;
    }

    let given_way = yielding.iter().flat_map(|each| each.fields.iter().map(move |id| (id, each.setting.value)));
    upkeep.yields = given_way.map(|(id, from)| Yield { id: id.clone(), from, to: after.get(id) }).collect();
    let setting = |id: FieldId| (id.clone(), Setting { value: after.get(&id), beneath: None, inherited: false });
    upkeep.kept = after.fields().filter(|id| after.get(id) != bare.get(id)).map(setting).collect();
    for stale in gone.iter().flat_map(|each| fed(each)).map(|fed| stale(&fed, app, &bare)) {
        if !upkeep.stale.contains(&stale) {
            upkeep.stale.push(stale);
        }
    }
    Ok(upkeep)
}

fn recorded(entry: &OverrideEntry, bare: &Containers) -> Vec<Recorded> {
    let read = |(key, value): (Place, &Value)| {
        let fed = Some(FedField::by(entry, &key)).filter(|fed| !fed.is_empty())?;
        let id = |fed: &FedField| Some(FieldId::new(bare.resources.keys().find(|id| fed.is(id))?, fed.field?));
        let fields: Vec<FieldId> = fed.iter().filter_map(id).collect();
        let record = entry.records.get(&format!("beneath.{key}")).map(|text| text.parse().ok());
        let setting = Setting { value: Quantity::from_value(value).ok(), beneath: record, inherited: false };
        Some(Recorded { beneath: fields.iter().filter_map(|id| bare.get(id)).max(), key, fields, setting })
    };
    keys::leaves(&entry.patch["spec"]["values"]).into_iter().filter_map(read).collect()
}

/// What was restated beside a container's sizes goes with the last of them.
fn remove_orphaned_extras(entry: &mut OverrideEntry, recorded: &[Recorded]) {
    let fed = Vec::from_iter(recorded.iter().map(|each| (&each.key, FedField::by(entry, &each.key))));
    let sizes = || fed.iter().flat_map(|(_, all)| all).filter(|it| it.field.is_some());
    let is_sized = |own: &FedField| {
        sizes().any(|other| (&other.kind, &other.name, &other.container) == (&own.kind, &own.name, &own.container))
    };
    fed.iter().filter(|(_, all)| !all.iter().any(is_sized)).for_each(|(key, _)| patch::remove(entry, key));
}

fn restate(entry: &mut OverrideEntry, old: &OverrideEntry, recorded: &Recorded) {
    let (key, Some(id)) = (&recorded.key, recorded.fields.first()) else { return };
    keys::put(&mut entry.patch, &Value::Null, &patch::in_patch(key), written(recorded.beneath, id.field));
    patch::record_beneath(entry, key, id.field, recorded.beneath);
    let feeds = format!("feeds.{key}");
    entry.records.extend(old.records.get(&feeds).map(|fed| (feeds, fed.clone())));
}

fn store(tree: &Tree, release: &Release, entry: &OverrideEntry) -> Result<Edits> {
    let mut file = Overrides::open(tree, &release.directory.path)?;
    if entry.is_blank() {
        file.remove(&entry.target);
    } else {
        file.put(entry.clone())?;
    }
    file.edits(tree)
}

fn stale(fed: &FedField, app: &App, bare: &Containers) -> Stale {
    match bare.resources.keys().find(|(workload, _)| workload.kind == fed.kind && workload.name == fed.name) {
        Some((workload, _)) => {
            Stale { workload: workload.clone(), container: Some(fed.container.clone()), gone: Gone::Container }
        }
        None => {
            let namespace = app.namespace.clone().unwrap_or_default();
            let workload = WorkloadId { namespace, kind: fed.kind.clone(), name: fed.name.clone() };
            Stale { workload, container: None, gone: Gone::Workload }
        }
    }
}
