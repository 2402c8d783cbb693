//! A kustomization: in place where the value is the app's own, and else in `rightsized.yaml`.

use std::collections::BTreeSet;

use anyhow::{Context, Result};

use super::in_place;
use super::layout::{Approach, Draft, Job, Layout};
use super::overrides::{
    self, Beneath, BeneathObject, OverriddenValue, OverrideEntry, OverrideUpkeep, Overrides, Pruning, Setting, Stale,
    Yield,
};
use super::site::Sites;
use crate::model::{App, Change, Decision, Field, FieldId, Gone, Source, WorkloadId};
use crate::render::{self, Renderer};
use crate::shapes;
use crate::tree::Tree;

pub struct Kustomize;

impl Layout for Kustomize {
    fn approaches(&self, tree: &Tree, app: &App) -> &'static [Approach] {
        match &app.source {
            Source::Directory(own) if render::kustomization_file(tree, &own.path).is_some() => {
                &[Approach::InPlace, Approach::Override, Approach::JsonOverride, Approach::NarrowOverride]
            }
            _ => &[],
        }
    }

    fn sites(&self, renderer: &Renderer, tree: &Tree, app: &App) -> Result<Sites> {
        in_place::all_sites(renderer, tree, app)
    }

    fn draft(&self, job: &Job) -> Result<Draft> {
        // An inherited value goes to the override, where it can later be told from one that a person chose.
        let asked = job.wanted.iter().filter(|(_, approach)| *approach == Approach::InPlace);
        let asked = asked.flat_map(|&(decision, _)| decision.changes().filter(move |it| !is_inherited(decision, it)));
        let asked = Vec::from_iter(asked);
        let mut draft = in_place::draft(job.tree, &in_place::own_sites(job, &asked)?, asked)?;

        let made: BTreeSet<FieldId> = draft.changes.iter().map(Change::id).collect();
        let mut rest = Vec::new();
        for &(decision, approach) in job.wanted {
            let changes = Vec::from_iter(decision.changes().filter(|change| !made.contains(&change.id())));
            rest.extend((!changes.is_empty()).then_some((decision, approach, changes)));
        }
        if !rest.is_empty() {
            add_overrides(job, rest, &mut draft)?;
        }
        Ok(draft)
    }

    fn upkeep(&self, renderer: &Renderer, tree: &Tree, app: &App, pruning: Pruning) -> Result<OverrideUpkeep> {
        let Some(directory) = app.source.directory() else { return Ok(OverrideUpkeep::default()) };
        let mut file = Overrides::open(tree, &directory.path)?;
        let entries: Vec<OverrideEntry> = file.entries().cloned().collect();
        let mut upkeep = OverrideUpkeep { file: file.path.clone(), ..OverrideUpkeep::default() };
        if entries.is_empty() {
            return Ok(upkeep);
        }
        let beneath = Beneath::render(renderer, tree, app, directory)?;
        for entry in entries {
            match beneath.selected_by(&entry.target) {
                Some(object) if shapes::has_sizes(&object.value) => {
                    refit(&mut file, &entry, object, pruning, &mut upkeep)?
                }
                None if pruning == Pruning::Everything => {
                    file.remove(&entry.target);
                    let neighbour = beneath.objects.iter().map(|it| &it.id.namespace).find(|each| !each.is_empty());
                    let namespace = entry.target.namespace.or(neighbour.cloned()).unwrap_or_default();
                    let workload = WorkloadId { namespace, kind: entry.target.kind, name: entry.target.name };
                    upkeep.stale.push(Stale { workload, container: None, gone: Gone::Workload });
                }
                _ => {}
            }
        }
        if !upkeep.workloads().is_empty() {
            upkeep.edits = file.edits(tree)?;
        }
        Ok(upkeep)
    }
}

fn is_inherited(decision: &Decision, change: &Change) -> bool {
    decision
        .container(&change.container)
        .is_some_and(|each| each.reasoning[change.field.resource].inherited_from.is_some())
}

fn add_overrides(job: &Job, wanted: Vec<(&Decision, Approach, Vec<Change>)>, draft: &mut Draft) -> Result<()> {
    let (tree, directory) = (job.tree.with(&draft.edits), job.directory()?);
    let mut file = Overrides::open(&tree, &directory.path)?;
    let beneath = Beneath::render(job.context.renderer, &tree, job.app, directory)?;
    let has_twin = job.context.catalog.has_twin(job.app);
    for (decision, approach, changes) in wanted {
        let object = beneath.with_workload(&decision.workload);
        let object = object.with_context(|| format!("{} exists only through {}", decision.workload, file.path))?;
        let setting = |change: &Change| {
            let setting = Setting { value: change.to, beneath: None, inherited: is_inherited(decision, change) };
            ((object.key_of(change), change.field), setting)
        };
        let (target, as_json) = (beneath.target(object, has_twin), approach == Approach::JsonOverride);
        let mut entry = overrides::set(file.entry_for(object), target, object, changes.iter().map(setting), as_json);
        if approach == Approach::NarrowOverride {
            entry.label_selector = beneath.label_selector(object);
        }
        file.put(entry)?;
        draft.changes.extend(changes.into_iter().map(|change| Change { file: file.path.clone(), ..change }));
    }
    draft.edits.extend(file.edits(&tree)?);
    Ok(())
}

/// Takes from an entry the containers that have gone, and the values that yield.
fn refit(
    file: &mut Overrides,
    entry: &OverrideEntry,
    object: &BeneathObject,
    pruning: Pruning,
    upkeep: &mut OverrideUpkeep,
) -> Result<()> {
    let id = |(container, field): &(String, Field)| FieldId::new(&object.container_id(container), *field);
    let mut settings = overrides::settings(entry, object);
    let fits = overrides::fits(entry, object);
    if !fits && pruning == Pruning::Nothing {
        return Ok(());
    }

    if !fits {
        let departed: BTreeSet<String> =
            settings.keys().map(|(name, _)| name.clone()).filter(|name| object.sizes(name).is_none()).collect();
        settings.retain(|(container, _), _| !departed.contains(container));
        let stale = |container, gone| Stale { workload: object.id.clone(), container, gone };
        match departed.is_empty() {
            true => upkeep.stale.push(stale(None, Gone::Arrangement)),
            false => upkeep.stale.extend(departed.into_iter().map(|name| stale(Some(name), Gone::Container))),
        }
    }
    let overridden = Vec::from_iter(settings.iter().map(|(key, &setting)| {
        let beneath = object.sizes(&key.0).and_then(|sizes| sizes[key.1]);
        OverriddenValue { key: key.clone(), fields: vec![id(key)], setting, beneath }
    }));
    let yielding = overrides::yielding(&overridden);
    for each in &yielding {
        settings.remove(&each.key);
        upkeep.yields.push(Yield { id: id(&each.key), from: each.setting.value, to: each.beneath });
    }
    upkeep.kept.extend(settings.iter().map(|(key, setting)| (id(key), *setting)));

    if !fits || !yielding.is_empty() {
        match overrides::rewrite(entry, &settings, object) {
            Some(entry) => file.put(entry)?,
            None => file.remove(&entry.target),
        }
    }
    Ok(())
}
