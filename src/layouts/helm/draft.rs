//! What all layouts of values have in common. They differ only in where a key may be written.

use std::collections::BTreeSet;

use anyhow::Result;

use super::key_edit::{KeyEdit, KeyEdits};
use super::new_values::NewValues;
use super::probe::{Keys, Probe, Writes};
use super::{block, findings, heap, inherited, patch, text_block};
use crate::layouts::containers::Containers;
use crate::layouts::layout::{Draft, Failure, Job};
use crate::layouts::site::{self, Sites};
use crate::model::{Cause, Change, Code, Decision, FieldId, Resource, Source};
use crate::render;
use crate::tree::Edits;
use crate::yaml::Place;

/// `key_edits` is given the key of each field, and all keys that may have to be written.
pub fn draft(
    job: &Job,
    probe: &Probe,
    key_edits: impl FnOnce(&Keys, &BTreeSet<&Place>) -> Result<KeyEdits>,
) -> Result<Draft> {
    let objects = probe.render(&Writes::new())?;
    let before = Containers::of(&objects, probe.namespace);
    let wanted = Vec::from_iter(job.decisions().flat_map(Decision::changes).map(|change| change.id()));
    let (trace, has_new_keys) = probe.find(&before, &wanted)?;

    let extras = if has_new_keys { block::extra_keys(&trace.found, &before) } else { BTreeSet::new() };
    let stored: Keys = trace.found.iter().map(|(id, key)| (id.clone(), text_block::outer(key))).collect();
    let mut key_edits =
        key_edits(&stored, &stored.values().chain(extras.iter().filter(|it| !text_block::is_inside(it))).collect())?;
    for key in trace.found.values().filter(|key| text_block::is_inside(key)) {
        let edit = key_edits.get(&text_block::outer(key)).cloned().map(|edit| edit.and_then(not_as_an_override));
        key_edits.extend(edit.map(|edit| (key.clone(), edit)));
    }
    if wanted.iter().any(|id| id.field.resource == Resource::Memory) {
        let held = heap::held_keys(job, probe, &objects, &trace.found)?;
        key_edits.extend(held.into_iter().map(|(key, failure)| (key, Err(failure))));
    }
    let is_writable = |key: &Place| key_edits.get(key).is_some_and(Result::is_ok);
    let mut writable = trace.found.clone();
    writable.retain(|_, key| is_writable(key));

    let new = NewValues::of(&Vec::from_iter(job.decisions()), job.siblings, &before, &writable);
    let mut writes = new.writes();
    if has_new_keys && !writes.is_empty() {
        block::complete(probe, &new, &mut writes, is_writable)?;
    }
    if probe.chart.has_partial_schema && !writes.is_empty() {
        check_partial_schema(probe, &writes)?;
    }
    let findings = findings::explain(job, &probe.chart.install, &new, &trace, &key_edits);
    let (edits, sites) = store(job, &new, &key_edits, &probe.as_stored(&writes))?;
    let sites: Sites<Place> =
        writes.keys().filter_map(|key| Some((key.clone(), sites.get(&text_block::outer(key))?.clone()))).collect();
    let is_above = |key: &Place| matches!(key_edits.get(key), Some(Ok(KeyEdit::Above(_) | KeyEdit::DeployerPatch)));
    let above = new.keys.iter().filter(|(_, key)| is_above(key));
    let above = above.filter_map(|(id, key)| Some((id.clone(), sites.get(key)?.clone()))).collect();
    Ok(Draft { edits, changes: changes(job, &new, &sites), findings, notes: Vec::new(), above })
}

/// An override of the whole text would hide every later raise beneath it.
fn not_as_an_override(edit: KeyEdit) -> Result<KeyEdit, Failure> {
    let reason = "its sizes are a block of text in values that are not this app's own. Move the block there, or set";
    match edit {
        KeyEdit::Override | KeyEdit::DeployerPatch => Err(Failure { code: Code::Shared, reason: reason.to_owned() }),
        in_place => Ok(in_place),
    }
}

/// The proof's render cannot check such a schema. It counts against the edit if it allows the present values.
fn check_partial_schema(probe: &Probe, writes: &Writes) -> Result<(), render::Error> {
    match probe.chart.check_schema(&probe.layer(writes)) {
        Err(render::Error::Failed(_)) if probe.chart.check_schema(&probe.layer(&Writes::new())).is_err() => Ok(()),
        outcome => outcome,
    }
}

/// Makes the edits, and says where each key went.
fn store(job: &Job, new: &NewValues, key_edits: &KeyEdits, writes: &Writes) -> Result<(Edits, Sites<Place>)> {
    let (mut sites, mut in_place, mut overridden) = (Sites::new(), Vec::new(), Writes::new());
    let mut patched = Writes::new();
    for (key, value) in block::in_usual_order(writes) {
        match key_edits.get(key) {
            Some(Ok(KeyEdit::InPlace { site, is_alone })) => {
                // A null in the only layer that has the key would be rendered as it is.
                in_place.push((site.clone(), Some(value.clone()).filter(|value| !(value.is_null() && *is_alone))));
                sites.insert(key.clone(), site.clone());
            }
            Some(Ok(KeyEdit::Override)) => drop(overridden.insert(key.clone(), value.clone())),
            Some(Ok(KeyEdit::Above(all))) => {
                in_place.extend(all.iter().map(|site| (site.clone(), Some(value.clone()).filter(|it| !it.is_null()))));
                sites.extend(all.first().map(|site| (key.clone(), site.clone())));
            }
            Some(Ok(KeyEdit::DeployerPatch)) => drop(patched.insert(key.clone(), value.clone())),
            _ => {}
        }
    }
    let mut edits = site::edit(job.tree, in_place)?;
    if let Source::Release(release) = &job.app.source
        && !overridden.is_empty()
    {
        sites.extend(patch::write(job, release, new, &overridden, &mut edits)?);
    }
    if let Source::Release(release) = &job.app.source
        && !patched.is_empty()
    {
        sites.extend(patch::write_above(job, release, &patched, &mut edits)?);
    }
    inherited::mark(new, &sites, &mut edits);
    Ok((edits, sites))
}

fn changes(job: &Job, new: &NewValues, sites: &Sites<Place>) -> Vec<Change> {
    let change = |(id, key): (&FieldId, &Place)| {
        let container = new.container(id)?;
        let (from, to) = (container.current[id.field], new.outcome(id));
        let is_own_wish = container.is_wanted && container.goal[id.field] == to;
        let decision = container.decision.or(job.decisions().next())?;
        (from != to).then_some(Change {
            file: sites.get(key)?.file.clone(),
            cause: if is_own_wish || new.fields_of(key).count() == 1 { Cause::Sizing } else { Cause::SharedKey },
            ..Change::new(&decision.environment, &decision.app, id.clone(), from, to)
        })
    };
    new.keys.iter().filter(|(id, _)| !new.is_hook(id)).filter_map(change).collect()
}
