//! Pairs each workload of an inheriting environment with its counterpart, and finds what a person sized there.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use rayon::prelude::*;

use super::apps::Apps;
use super::subjects::Roster;
use crate::config::Config;
use crate::layouts;
use crate::model::{App, FieldId, Location, RepoPath, Resource, Source};
use crate::render::{self, Inputs, Renderer};
use crate::sizing::Subject;
use crate::tree::Tree;

pub fn pair(roster: &mut Roster, apps: &Apps, renderer: &Renderer, tree: &Tree, config: &Config) {
    let parent_of = |subject: &Subject| config.environments.get(&subject.environment)?.inherit.as_deref();
    let parents: BTreeSet<&str> = roster.subjects.iter().filter_map(parent_of).collect();
    let is_involved =
        |subject: &Subject| parent_of(subject).is_some() || parents.contains(subject.environment.as_str());
    let involved: Vec<usize> =
        (0..roster.subjects.len()).filter(|&index| is_involved(&roster.subjects[index])).collect();
    let app_of = |subject: usize| roster.seats[subject].app;
    let inputs: HashMap<usize, Inputs> = BTreeSet::from_iter(involved.iter().map(|&index| app_of(index)))
        .into_par_iter()
        .filter_map(|app| Some((app, render::inputs(tree, &apps.catalog.apps[app].app.source).ok()?)))
        .collect();

    let key = |environment: &str, index: usize| {
        let id = &roster.subjects[index].workload.id;
        let name = base_name(&id.name, &apps.catalog.apps[app_of(index)].app, inputs.get(&app_of(index)));
        (environment.to_owned(), id.kind.clone(), name.to_owned())
    };
    let mut namesakes: HashMap<(String, String, String), Vec<usize>> = HashMap::new();
    for &index in &involved {
        namesakes.entry(key(&roster.subjects[index].environment, index)).or_default().push(index);
    }
    let files = |subject: usize| inputs.get(&app_of(subject)).map(|inputs| &inputs.files);
    let counterpart = |&heir: &usize| {
        let kinship = |&other: &usize| {
            let shared = files(heir).zip(files(other)).map_or(0, |(ours, theirs)| ours.intersection(theirs).count());
            (shared, roster.subjects[heir].workload.id.namespace == roster.subjects[other].workload.id.namespace)
        };
        let candidates = namesakes.get(&key(parent_of(&roster.subjects[heir])?, heir))?;
        let closest = candidates.iter().map(kinship).max()?;
        let [only] = Vec::from_iter(candidates.iter().filter(|other| kinship(other) == closest))[..] else {
            return None;
        };
        Some((heir, *only))
    };
    let pairs: Vec<(usize, usize)> = involved.iter().filter_map(counterpart).collect();

    let origins: HashMap<usize, BTreeMap<FieldId, Location>> =
        BTreeSet::from_iter(pairs.iter().map(|&(heir, _)| app_of(heir)))
            .into_par_iter()
            .map(|app| {
                (app, layouts::origins(renderer, &tree.with(&apps.upkeep[app].1.edits), &apps.catalog.apps[app].app))
            })
            .collect();
    let own_values = |heir: usize, source: usize| -> Vec<(String, Resource)> {
        let is_shared = |file: &RepoPath| files(source).is_some_and(|theirs| theirs.contains(file));
        let is_inherited =
            |slot: &FieldId| apps.upkeep[app_of(heir)].1.kept.get(slot).is_some_and(|setting| setting.inherited);
        let workload = &roster.subjects[heir].workload;
        let is_marked = |slot: &FieldId, at: &Location| {
            let value = workload.pod.container(&slot.container).and_then(|container| container.sizes[slot.field]);
            value.is_some_and(|value| layouts::is_marked_inherited(tree, at, value))
        };
        let all = origins.get(&app_of(heir)).into_iter().flatten();
        let own = all.filter(|(slot, at)| {
            slot.workload == workload.id && !is_shared(&at.file) && !is_inherited(slot) && !is_marked(slot, at)
        });
        own.map(|(slot, _)| (slot.container.clone(), slot.field.resource)).collect()
    };
    let settled: Vec<_> = pairs.into_iter().map(|(heir, source)| (heir, source, own_values(heir, source))).collect();
    for (heir, source, own) in settled {
        roster.subjects[heir].inherits = Some(source);
        roster.subjects[heir].hand_sized = own;
    }
}

/// The name before any prefix or suffix. A chart's prefix is its release.
fn base_name<'a>(mut name: &'a str, app: &App, inputs: Option<&Inputs>) -> &'a str {
    let mut strip = |prefix: &str, suffix: &str| {
        name = name.strip_prefix(prefix).unwrap_or(name);
        name = name.strip_suffix(suffix).unwrap_or(name);
    };
    if let Some(directory) = app.source.directory() {
        let amendment = |key: &str| directory.amendments.get(key).and_then(|value| value.as_str()).unwrap_or_default();
        strip(amendment("namePrefix"), amendment("nameSuffix"));
    }
    for kustomization in inputs.iter().flat_map(|inputs| &inputs.kustomizations) {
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
