//! Drafts edits to a chart's values.
//!
//! `trace` learns which key sizes each container, `home` and `release` where each key may be written, and `settle`
//! what a key that feeds several containers becomes. `block` then restates whatever those keys would displace.

mod block;
mod candidates;
mod containers;
mod findings;
mod heap;
mod home;
pub mod inherited;
mod layers;
mod patch;
mod release;
mod settle;
mod trace;
mod upkeep;

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use serde_json::Value;

use self::containers::Containers;
use self::home::{Home, Homes};
use self::settle::Settlement;
use self::trace::Keys;
pub use self::upkeep::tend;
use super::draft::{Draft, Job, changes_of, slot_of};
use crate::locate::trace::{Site, Slot};
use crate::model::{App, Cause, Change, Location, RepoPath, Resource, Source};
use crate::render::helm::{Bench, Install};
use crate::render::{self, Renderer};
use crate::tree::Tree;
use crate::yaml::Place;

/// New values by key. Null unsets one.
type Writes = BTreeMap<Place, Value>;

pub fn draft(job: &Job) -> Result<Draft> {
    let namespace = job.app.namespace.as_deref();
    let bench = job.context.renderer.bench(job.tree, &job.app.source)?;
    let objects = bench.try_layer(&serde_json::Map::new().into())?;
    let before = Containers::of(&objects, namespace);
    let values = bench.values()?;
    let wanted: Vec<Slot> =
        job.wanted.iter().flat_map(|(decision, _)| changes_of(decision)).map(|change| slot_of(&change)).collect();
    let traced = trace::find(&bench, &values, namespace, &before, &wanted)?;

    let extras = block::extra_keys(&traced, &before);
    let all_keys: BTreeSet<&Place> = traced.keys.values().chain(&extras).collect();
    let mut homes = match &job.app.source {
        Source::Release(source) => release::homes(job, source, &bench.install, &traced.keys, &all_keys)?,
        _ => home::of_chart(job, &bench.install, &all_keys),
    };
    if wanted.iter().any(|slot| slot.field.resource == Resource::Memory) {
        let held = heap::held_keys(job, &bench, &values, &objects, &traced.keys)?;
        homes.extend(held.into_iter().map(|(key, obstacle)| (key, Err(obstacle))));
    }
    let has_home = |key: &Place| homes.get(key).is_some_and(Result::is_ok);
    let writable: Keys =
        traced.keys.iter().filter(|(_, key)| has_home(key)).map(|(slot, key)| (slot.clone(), key.clone())).collect();

    let settlement = Settlement::reach(job, &before, &writable);
    let mut writes = settlement.writes();
    if traced.is_planted && !writes.is_empty() {
        block::complete(&bench, &values, namespace, &settlement, &mut writes, has_home)?;
    }

    let findings = findings::explain(job, &bench.install, &settlement, &traced, &homes);
    let mut draft = Draft { findings, ..Draft::default() };
    if bench.has_partial_schema && !writes.is_empty() {
        check_partial_schema(&bench, &values, &writes)?;
    }
    let files = store(job, &settlement, &homes, &writes, &mut draft)?;
    draft.changes = changes(job, &settlement, &files);
    draft.notes = home::notes(job, &bench.install, &draft.edits);
    Ok(draft)
}

/// The proof's render cannot check such a schema. It counts against the edit if it allows the present values.
fn check_partial_schema(bench: &Bench, values: &Value, writes: &Writes) -> Result<(), render::Error> {
    match bench.check_schema(&block::layer(values, writes)) {
        Err(render::Error::Failed(_)) if bench.check_schema(&block::layer(values, &Writes::new())).is_err() => Ok(()),
        verdict => verdict,
    }
}

/// Makes the edits, and says in which file each key went.
fn store(
    job: &Job,
    settlement: &Settlement,
    homes: &Homes,
    writes: &Writes,
    draft: &mut Draft,
) -> Result<BTreeMap<Place, RepoPath>> {
    let (mut sites, mut overridden) = (BTreeMap::new(), Writes::new());
    let mut in_place: Vec<(Site, Option<Value>)> = Vec::new();
    for (key, value) in block::in_usual_order(writes) {
        match homes.get(key) {
            Some(Ok(Home::Text { site, is_alone })) => {
                // A null in the only layer that has the key would be rendered as it is.
                in_place.push((site.clone(), Some(value.clone()).filter(|value| !(value.is_null() && *is_alone))));
                sites.insert(key.clone(), site.clone());
            }
            Some(Ok(Home::Override)) => drop(overridden.insert(key.clone(), value.clone())),
            _ => {}
        }
    }
    draft.edits = home::edit(job.tree, in_place)?;
    if let Source::Release(source) = &job.app.source
        && !overridden.is_empty()
    {
        sites.extend(patch::write(job, source, settlement, &overridden, &mut draft.edits)?);
    }
    inherited::mark(settlement, &sites, &mut draft.edits);
    Ok(sites.into_iter().map(|(key, site)| (key, site.file)).collect())
}

fn changes(job: &Job, settlement: &Settlement, files: &BTreeMap<Place, RepoPath>) -> Vec<Change> {
    let change = |(slot, key): (&Slot, &Place)| {
        let party = settlement.party(slot)?;
        let (from, to) = (party.current[slot.field], settlement.outcome(slot));
        let is_own_wish = party.is_wanted && party.goal[slot.field] == to;
        let decision = party.decision.or(job.wanted.first().map(|(decision, _)| *decision))?;
        (from != to).then_some(Change {
            environment: decision.environment.clone(),
            app: decision.app.clone(),
            workload: slot.workload.clone(),
            container: slot.container.clone(),
            field: slot.field,
            from,
            to,
            file: files.get(key)?.clone(),
            cause: if is_own_wish || settlement.feeders(key).count() == 1 { Cause::Sizing } else { Cause::SharedKey },
        })
    };
    settlement.keys.iter().filter(|(slot, _)| !settlement.is_hook(slot)).filter_map(change).collect()
}

/// The line that sets each of the app's sizes today. One that a remote chart sets has none.
pub fn origins(renderer: &Renderer, tree: &Tree, app: &App) -> Result<BTreeMap<Slot, Location>> {
    let bench = renderer.bench(tree, &app.source)?;
    let keys = trace::existing(&bench, &bench.values()?, app.namespace.as_deref())?;
    let mut sites = match &app.source {
        Source::Release(_) => release::origins(renderer, tree, app, &keys.values().collect())?,
        _ => BTreeMap::new(),
    };
    for key in keys.values() {
        if !sites.contains_key(key) {
            sites.extend(site_of(tree, &bench.install, key).map(|site| (key.clone(), site)));
        }
    }
    Ok(keys.into_iter().filter_map(|(slot, key)| Some((slot, sites.get(&key)?.location(tree)))).collect())
}

fn site_of(tree: &Tree, install: &Install, key: &Place) -> Option<Site> {
    match install.last_to_set(key).and_then(|index| install.layers.get(index)) {
        Some(layer) => home::site_in(tree, &layer.supplier, key),
        None => home::default_site(tree, install, key),
    }
}
