//! Drafts edits for a kustomization or for plain manifests: in place where the value is the app's own, and else in
//! `rightsized.yaml`.

use std::collections::BTreeSet;

use anyhow::{Context, Result};
use serde_json::Value;

use super::draft::{Approach, Draft, Job, changes_of, declined, slot_of};
use super::overrides::{self, Beneath, Overrides, Setting};
use super::own;
use crate::locate::trace::{self, Site, Trace};
use crate::model::{Change, Code, Decision, Directory, Field, RepoPath, Severity, Side, WorkloadId, pod_spec_path};
use crate::render;
use crate::tree::{Edits, Tree};
use crate::yaml::{self, Key, Place};

pub fn draft(job: &Job, directory: &Directory) -> Result<Draft> {
    let sites = find_sites(job, directory)?;
    let can_override = render::kustomization_file(job.tree, &directory.path).is_some();
    let mut draft = Draft::default();
    let mut overridden: Vec<(&Decision, Approach, Vec<Change>)> = Vec::new();

    for &(decision, approach) in job.wanted {
        let site_of = |change: &Change| {
            sites.exclusive(&slot_of(change)).filter(|_| in_place(decision, approach, change, can_override))
        };
        let (own, rest): (Vec<Change>, Vec<Change>) =
            changes_of(decision).partition(|change| site_of(change).is_some());
        if !rest.is_empty() && !can_override {
            let (code, reason) = why_not_in_place(job, directory, &decision.workload)?;
            draft.findings.push(declined(code, decision, &reason).severity(Severity::Warning));
            continue;
        }
        for change in own {
            let Some(site) = site_of(&change) else { continue };
            edit(job.tree, &mut draft.edits, site, &change)?;
            draft.changes.push(Change { file: site.file.clone(), ..change });
        }
        if !rest.is_empty() {
            overridden.push((decision, approach, rest));
        }
    }
    if !overridden.is_empty() {
        add_overrides(job, directory, overridden, &mut draft)?;
    }
    Ok(draft)
}

/// For plain manifests, which have no place for an override.
fn why_not_in_place(job: &Job, directory: &Directory, workload: &WorkloadId) -> Result<(Code, String)> {
    let inputs = render::inputs(job.tree, &job.app.source)?;
    let remedy = format!("give {} a kustomization to take an override", directory.path);
    if let Some(cause) = own::why_sealed(job, &inputs, &workload.kind, &workload.name) {
        return Ok((Code::Unwritable, format!("{cause}; set the sizes at its source, or {remedy}")));
    }
    let shared = |file: &RepoPath| {
        let other = job.context.catalog.other_readers(job.app, file).first()?.title();
        Some(format!("{other} also reads {file}; give each an overlay of its own"))
    };
    let otherwise = || format!("Its sizes are in a file that a kustomization reads, or feed several fields; {remedy}");
    Ok((Code::Shared, inputs.files.iter().find_map(shared).unwrap_or_else(otherwise)))
}

/// An inherited value goes to the override, where it can later be told from one that a person chose.
fn in_place(decision: &Decision, approach: Approach, change: &Change, can_override: bool) -> bool {
    approach == Approach::Natural && !(can_override && is_inherited(decision, change))
}

fn is_inherited(decision: &Decision, change: &Change) -> bool {
    decision
        .container(&change.container)
        .is_some_and(|each| each.reasoning[change.field.resource].inherited_from.is_some())
}

fn add_overrides(
    job: &Job,
    directory: &Directory,
    wanted: Vec<(&Decision, Approach, Vec<Change>)>,
    draft: &mut Draft,
) -> Result<()> {
    let tree = job.tree.with(&draft.edits);
    let mut file = Overrides::open(&tree, &directory.path)?;
    let beneath = Beneath::render(job.context.renderer, &tree, job.app, directory)?;
    let has_twin = job.context.catalog.has_twin(job.app);
    for (decision, approach, changes) in wanted {
        let object = beneath
            .find(&decision.workload)
            .with_context(|| format!("{} exists only through {}", decision.workload, file.path))?;
        let setting = |change: &Change| {
            let setting = Setting { value: change.to, beneath: None, inherited: is_inherited(decision, change) };
            ((change.container.clone(), change.field), setting)
        };
        let target = beneath.target(object, has_twin);
        let mut entry = overrides::set(
            file.entry_for(object),
            target,
            object,
            changes.iter().map(setting),
            approach == Approach::JsonOverride,
        );
        if approach == Approach::NarrowOverride {
            entry.label_selector = beneath.label_selector(object);
        }
        file.put(entry)?;
        draft.changes.extend(changes.into_iter().map(|change| Change { file: file.path.clone(), ..change }));
    }
    draft.edits.extend(file.edits(&tree)?);
    Ok(())
}

fn edit(tree: &Tree, edits: &mut Edits, site: &Site, change: &Change) -> Result<()> {
    let text = match edits.get(&site.file) {
        Some(Some(edited)) => edited.clone(),
        _ => tree.text(&site.file)?,
    };
    let edited = match change.to {
        Some(value) => yaml::set(&text, &site.place, &value.canonical(change.field.resource).into()),
        None => yaml::remove(&text, &site.place),
    };
    edits.insert(site.file.clone(), Some(edited.with_context(|| site.file.to_string())?));
    Ok(())
}

/// Where the app's own files set each wanted field, or could.
fn find_sites(job: &Job, directory: &Directory) -> Result<Trace> {
    let natural = job.wanted.iter().filter(|(_, approach)| *approach == Approach::Natural);
    let wanted: Vec<Change> = natural.flat_map(|(decision, _)| changes_of(decision)).collect();
    if wanted.is_empty() {
        return Ok(Trace::default());
    }
    let (renderer, inputs) = (job.context.renderer, render::inputs(job.tree, &job.app.source)?);
    let own = own::files(job, directory, &inputs);
    let mut found = trace::existing(renderer, job.tree, job.app, own.iter().copied());

    let missing: Vec<&Change> =
        wanted.iter().filter(|change| change.to.is_some() && !found.0.contains_key(&slot_of(change))).collect();
    let is_patch = |file: &RepoPath| {
        inputs.kustomizations.iter().any(|each| each.files.contains(file) && !each.resources.contains(file))
    };
    let manifests: Vec<&RepoPath> = own.into_iter().filter(|file| !is_patch(file)).collect();
    let taken: BTreeSet<&Site> = found.0.values().collect();
    let homes: BTreeSet<Site> = missing
        .iter()
        .flat_map(|change| {
            beside(&found, change).map_or_else(|| in_manifests(job.tree, &manifests, change), |site| vec![site])
        })
        .filter(|site| !taken.contains(site))
        .collect();
    let planted = trace::probe(renderer, job.tree, job.app, &Vec::from_iter(homes));
    for (slot, site) in planted.0 {
        found.0.entry(slot).or_insert(site);
    }
    Ok(found)
}

/// The place for a field next to one that the app's own files already set for the same container.
fn beside(found: &Trace, change: &Change) -> Option<Site> {
    Field::ALL.into_iter().find_map(|field| {
        let site = found.exclusive(&trace::Slot { field, ..slot_of(change) })?;
        let named = |key: &Key, name: &str| matches!(key, Key::Field(key) if key == name);
        let [parent @ .., side, resource] = &site.place.path[..] else { return None };
        if !named(resource, field.resource.name()) {
            return None;
        }
        // A JSON patch may set just the requests or the limits, as its `value`.
        let side = match Side::ALL.iter().any(|each| named(side, each.name())) {
            true => Key::Field(change.field.side.name().to_owned()),
            false if field.side == change.field.side => side.clone(),
            false => return None,
        };
        let path = parent.iter().cloned().chain([side, Key::Field(change.field.resource.name().to_owned())]).collect();
        Some(Site { file: site.file.clone(), place: Place { document: site.place.document, path } })
    })
}

/// The field's place in every container of that name that the app's own manifests define. A probe picks the right one.
fn in_manifests(tree: &Tree, manifests: &[&RepoPath], change: &Change) -> Vec<Site> {
    let mut sites = Vec::new();
    for &file in manifests {
        let Ok(documents) = tree.documents(file) else { continue };
        for (place, object) in
            documents.iter().enumerate().flat_map(|(index, document)| objects(Place::root(index), document))
        {
            let Some(path) = pod_spec_path(object).filter(|_| object["kind"] == change.workload.kind) else { continue };
            let (place, pod) =
                path.iter().fold((place, object), |(place, value), key| (place.field(*key), &value[key]));
            for list in overrides::CONTAINER_LISTS {
                let index =
                    pod[list].as_array().and_then(|all| all.iter().position(|each| each["name"] == change.container));
                let resources = index.map(|index| place.field(list).index(index).field("resources"));
                let place =
                    resources.map(|place| place.field(change.field.side.name()).field(change.field.resource.name()));
                sites.extend(place.map(|place| Site { file: file.clone(), place }));
            }
        }
    }
    sites
}

/// A document's objects: itself, or the items of a List.
fn objects(place: Place, document: &Value) -> Vec<(Place, &Value)> {
    match document["items"].as_array() {
        Some(items) => {
            items.iter().enumerate().map(|(index, item)| (place.field("items").index(index), item)).collect()
        }
        None => vec![(place, document)],
    }
}
