//! Pairs each workload of an inheriting environment with its counterpart, and finds what a person sized there.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use rayon::prelude::*;

use super::upkeep::Upkeeps;
use crate::config::Config;
use crate::layouts;
use crate::locate::Catalog;
use crate::model::{App, AppKey, FieldId, Location, RepoPath, Resource, Source};
use crate::render::{self, Inputs, Renderer};
use crate::sizing::Subject;
use crate::tree::Tree;

pub fn pair(
    subjects: &mut [Subject],
    catalog: &Catalog,
    upkeeps: &Upkeeps,
    renderer: &Renderer,
    tree: &Tree,
    config: &Config,
) {
    let parent_of = |subject: &Subject| config.environments.get(&subject.environment)?.inherit.as_deref();
    let parents: BTreeSet<&str> = subjects.iter().filter_map(parent_of).collect();
    let involved = subjects.iter().enumerate();
    let involved = involved.filter(|(_, it)| parent_of(it).is_some() || parents.contains(it.environment.as_str()));
    let apps: BTreeMap<usize, &App> =
        involved.filter_map(|(index, it)| Some((index, &catalog.find(&it.environment, &it.app)?.app))).collect();
    let inputs = for_each_app(apps.values().copied(), |app| render::inputs(tree, &app.source).unwrap_or_default());
    let inputs = |subject: usize| &inputs[&apps[&subject].key()];

    let key = |environment: &str, index: usize| {
        let id = &subjects[index].workload.id;
        (environment.to_owned(), &id.kind, base_name(&id.name, apps[&index], inputs(index)))
    };
    let mut namesakes: HashMap<_, Vec<usize>> = HashMap::new();
    for &index in apps.keys() {
        namesakes.entry(key(&subjects[index].environment, index)).or_default().push(index);
    }
    let counterpart = |&heir: &usize| {
        let closeness = |&other: &usize| {
            let shared = inputs(heir).files.intersection(&inputs(other).files).count();
            (shared, subjects[heir].workload.id.namespace == subjects[other].workload.id.namespace)
        };
        let candidates = namesakes.get(&key(parent_of(&subjects[heir])?, heir))?;
        let closest = candidates.iter().map(closeness).max()?;
        let [only] = Vec::from_iter(candidates.iter().filter(|other| closeness(other) == closest))[..] else {
            return None;
        };
        Some((heir, *only))
    };
    let pairs: Vec<(usize, usize)> = apps.keys().filter_map(counterpart).collect();

    let origins = |app: &App| layouts::origins(renderer, &tree.with(&upkeeps.of(app).edits), app);
    let origins = for_each_app(pairs.iter().map(|(heir, _)| apps[heir]), origins);
    for (heir, source) in pairs {
        let (app, workload) = (apps[&heir], &subjects[heir].workload);
        let is_shared = |file: &RepoPath| inputs(source).files.contains(file);
        let is_inherited =
            |field_id: &FieldId| upkeeps.of(app).kept.get(field_id).is_some_and(|setting| setting.inherited);
        let is_marked = |field_id: &FieldId, at: &Location| {
            let value =
                workload.pod.container(&field_id.container).and_then(|container| container.sizes[field_id.field]);
            value.is_some_and(|value| layouts::is_marked_inherited(tree, at, value))
        };
        let own = origins[&app.key()].iter().filter(|(field_id, at)| {
            field_id.workload == workload.id
                && !is_shared(&at.file)
                && !is_inherited(field_id)
                && !is_marked(field_id, at)
        });
        let own: Vec<(String, Resource)> =
            own.map(|(field_id, _)| (field_id.container.clone(), field_id.field.resource)).collect();
        (subjects[heir].inherits, subjects[heir].hand_sized) = (Some(source), own);
    }
}

/// Once for each, on every core.
fn for_each_app<'a, T: Send>(
    apps: impl Iterator<Item = &'a App>,
    work: impl Fn(&App) -> T + Sync,
) -> HashMap<AppKey, T> {
    let distinct: HashMap<AppKey, &App> = apps.map(|app| (app.key(), app)).collect();
    distinct.into_par_iter().map(|(key, app)| (key, work(app))).collect()
}

/// The name before any prefix or suffix. A chart's prefix is its release.
fn base_name<'a>(mut name: &'a str, app: &App, inputs: &Inputs) -> &'a str {
    let mut strip = |prefix: &str, suffix: &str| {
        name = name.strip_prefix(prefix).unwrap_or(name);
        name = name.strip_suffix(suffix).unwrap_or(name);
    };
    if let Some(directory) = app.source.directory() {
        let amendment = |key: &str| directory.amendments.get(key).and_then(|value| value.as_str()).unwrap_or_default();
        strip(amendment("namePrefix"), amendment("nameSuffix"));
    }
    for kustomization in &inputs.kustomizations {
        strip(&kustomization.name_prefix, &kustomization.name_suffix);
    }
    match &app.source {
        Source::Chart(chart) => strip(&chart.release, ""),
        Source::Release(release) => {
            strip(&format!("{}-", release.namespace), "");
            strip(&release.name, "");
        }
        Source::Directory(_) => {}
    }
    name
}
