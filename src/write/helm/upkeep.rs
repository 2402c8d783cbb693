//! Prunes and yields the keys of a HelmRelease's entry in `rightsized.yaml`. A key with no record is a person's,
//! and stays.

use anyhow::Result;
use serde_json::Value;

use super::containers::{Containers, slot_in};
use super::patch::{self, Fed};
use super::settle::spell;
use crate::locate::trace::Slot;
use crate::model::{App, Field, Gone, Quantity, Release, Side, WorkloadId};
use crate::render::Renderer;
use crate::render::helm::keys;
use crate::tree::{Edits, Tree};
use crate::write::overrides::{Beneath, Entry, Overrides, Setting};
use crate::write::upkeep::{Pruning, Stale, Tended, Yield};
use crate::yaml::Place;

/// A key that the bot wrote.
struct Recorded {
    key: Place,
    fed: Vec<Fed>,
    /// The fields that it sets and that still exist.
    slots: Vec<Slot>,
    setting: Setting,
    /// The largest value that those fields have without the entry.
    beneath: Option<Quantity>,
}

pub fn tend(renderer: &Renderer, tree: &Tree, app: &App, release: &Release, pruning: Pruning) -> Result<Tended> {
    let file = Overrides::open(tree, &release.directory.path)?;
    let mut tended = Tended { file: file.path.clone(), ..Tended::default() };
    let may_be_ours = |entry: &Entry| entry.target.name == release.name || entry.target.name.contains("${");
    if !file.entries().any(|entry| entry.target.kind == "HelmRelease" && may_be_ours(entry)) {
        return Ok(tended);
    }
    let beneath = Beneath::render(renderer, tree, app, &release.directory)?;
    let Some(old) = file.entry_for(patch::find(&beneath, release)?) else { return Ok(tended) };
    // A chart that is out of reach says nothing of what has left it, and the app's own render reports why.
    let Ok(bare) = patch::render(renderer, &patch::without(tree, release, old)?, app) else { return Ok(tended) };

    let recorded = recorded(old, &bare);
    let is_gone = |each: &&Recorded| {
        pruning != Pruning::Nothing && !each.fed.iter().any(|fed| bare.resources.keys().any(|id| fed.is(id)))
    };
    let (gone, yielding): (Vec<_>, _) = (recorded.iter().filter(is_gone).collect(), yielding(&recorded));
    if gone.is_empty() && yielding.is_empty() {
        return Ok(tended);
    }

    let mut entry = old.clone();
    gone.iter().chain(&yielding).for_each(|each| patch::remove(&mut entry, &each.key));
    remove_orphaned_extras(&mut entry, &recorded);
    tended.edits = store(tree, release, &entry)?;
    let mut after = patch::render(renderer, &tree.with(&tended.edits), app)?;
    // The rest of a block may still hide the value beneath, as it hides a preset. That value is then restated.
    let is_hidden = |each: &&&Recorded| each.slots.iter().any(|slot| after.get(slot) < bare.get(slot));
    let hidden: Vec<_> = yielding.iter().filter(is_hidden).collect();
    if !hidden.is_empty() {
        hidden.into_iter().for_each(|each| restate(&mut entry, old, each));
        tended.edits = store(tree, release, &entry)?;
        after = patch::render(renderer, &tree.with(&tended.edits), app)?;
    }

    let given_way = yielding.iter().flat_map(|each| each.slots.iter().map(move |slot| (slot, each.setting.value)));
    tended.yields = given_way.map(|(slot, from)| Yield { slot: slot.clone(), from, to: after.get(slot) }).collect();
    let setting = |slot: Slot| (slot.clone(), Setting { value: after.get(&slot), beneath: None, inherited: false });
    tended.kept = after.slots().filter(|slot| after.get(slot) != bare.get(slot)).map(setting).collect();
    for stale in gone.iter().flat_map(|each| &each.fed).map(|fed| stale(fed, app, &bare)) {
        if !tended.stale.contains(&stale) {
            tended.stale.push(stale);
        }
    }
    Ok(tended)
}

fn recorded(entry: &Entry, bare: &Containers) -> Vec<Recorded> {
    let read = |(key, value): (Place, &Value)| {
        let fed = Some(Fed::by(entry, &key)).filter(|fed| !fed.is_empty())?;
        let slot = |fed: &Fed| Some(slot_in(bare.resources.keys().find(|id| fed.is(id))?, fed.field?));
        let slots: Vec<Slot> = fed.iter().filter_map(slot).collect();
        let record = entry.records.get(&format!("beneath.{key}")).map(|text| text.parse().ok());
        let setting = Setting { value: Quantity::from_value(value).ok(), beneath: record, inherited: false };
        Some(Recorded { beneath: slots.iter().filter_map(|slot| bare.get(slot)).max(), key, fed, slots, setting })
    };
    keys::leaves(&entry.patch["spec"]["values"]).into_iter().filter_map(read).collect()
}

fn yielding(recorded: &[Recorded]) -> Vec<&Recorded> {
    let raised = || recorded.iter().filter(|each| each.setting.yields_to(each.beneath));
    // A limit cannot stay below a request that has given way.
    let is_outgrown = |limit: &Recorded| {
        let caps = |slot: &Slot| {
            slot.field.side == Side::Requests
                && limit.slots.contains(&Slot { field: Field::limit(slot.field.resource), ..slot.clone() })
        };
        let is_passed = |request: &Recorded| limit.setting.value.is_some() && limit.setting.value < request.beneath;
        raised().any(|request| request.slots.iter().any(caps) && is_passed(request))
    };
    recorded.iter().filter(|each| each.setting.yields_to(each.beneath) || is_outgrown(each)).collect()
}

/// What was restated beside a container's sizes goes with the last of them.
fn remove_orphaned_extras(entry: &mut Entry, recorded: &[Recorded]) {
    let is_size = |each: &&Recorded| each.fed.iter().any(|fed| fed.field.is_some());
    let staying = recorded.iter().filter(is_size).filter(|each| !Fed::by(entry, &each.key).is_empty());
    let sized: Vec<&Fed> = staying.flat_map(|each| &each.fed).collect();
    let is_sized = |fed: &Fed| {
        sized.iter().any(|other| (&other.kind, &other.name, &other.container) == (&fed.kind, &fed.name, &fed.container))
    };
    for extra in recorded.iter().filter(|each| !is_size(each) && !each.fed.iter().any(is_sized)) {
        patch::remove(entry, &extra.key);
    }
}

fn restate(entry: &mut Entry, old: &Entry, recorded: &Recorded) {
    let (key, Some(slot)) = (&recorded.key, recorded.slots.first()) else { return };
    keys::put(&mut entry.patch, &Value::Null, &patch::in_patch(key), spell(recorded.beneath, slot.field));
    patch::record_beneath(entry, key, slot.field, recorded.beneath);
    entry
        .records
        .extend(old.records.get_key_value(&format!("feeds.{key}")).map(|(name, fed)| (name.clone(), fed.clone())));
}

fn store(tree: &Tree, release: &Release, entry: &Entry) -> Result<Edits> {
    let mut file = Overrides::open(tree, &release.directory.path)?;
    let only_names_it = entry.patch.get("spec").is_none()
        && entry.patch["metadata"]
            .as_object()
            .is_none_or(|all| all.keys().all(|key| key == "name" || key == "namespace"));
    if only_names_it {
        file.remove(&entry.target);
    } else {
        file.put(entry.clone())?;
    }
    file.edits(tree)
}

fn stale(fed: &Fed, app: &App, bare: &Containers) -> Stale {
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
