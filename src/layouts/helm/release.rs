//! A Flux HelmRelease's values: in the release itself, a patch or a ConfigMap, and else in `rightsized.yaml`.
//!
//! To find a key's line, markers go in the files, and are looked for in the values that Helm would get. So no probe
//! here runs Helm.

use std::collections::BTreeSet;

use anyhow::{Result, bail, ensure};
use serde_json::Value;

use super::draft::draft;
use super::key_edit::{self, KeyEdit, KeyEdits};
use super::parent;
use super::probe::{Keys, Probe};
use super::upkeep::upkeep;
use crate::layouts::layout::{Approach, Draft, Failure, Job, Layout};
use crate::layouts::overrides::{OverrideUpkeep, Pruning};
use crate::layouts::site::{Site, Sites};
use crate::layouts::{above, in_place, trace};
use crate::model::{App, Code, FieldId, Quantity, Release, RepoPath, Source};
use crate::render::helm::{Install, Supplier, is_release, keys};
use crate::render::{self, Inputs, Renderer};
use crate::tree::Tree;
use crate::yaml::{self, Key, Place, Scalar};

pub struct ReleaseValues;

impl Layout for ReleaseValues {
    fn approaches(&self, tree: &Tree, app: &App) -> &'static [Approach] {
        let Source::Release(release) = &app.source else { return &[] };
        match (can_override(tree, release), above::chains(app).is_empty()) {
            (true, true) => &[Approach::InPlace, Approach::Override],
            (true, false) => &[Approach::InPlace, Approach::Override, Approach::Above, Approach::NewAbove],
            (false, true) => &[Approach::InPlace],
            (false, false) => &[Approach::InPlace, Approach::Above, Approach::NewAbove],
        }
    }

    fn sites(&self, renderer: &Renderer, tree: &Tree, app: &App) -> Result<Sites> {
        let (probe, inputs) = (Probe::new(renderer, tree, app)?, inputs(tree, release(app)?)?);
        let (keys, finder) = (probe.existing()?, Finder { renderer, tree, app, borrowed: BTreeSet::new() });
        let in_directory =
            finder.existing(&probe.chart.install, &Vec::from_iter(&inputs.files), &keys.values().collect());
        Ok(key_edit::sites(tree, &probe.chart.install, keys, &in_directory))
    }

    fn draft(&self, job: &Job) -> Result<Draft> {
        let probe = Probe::new(job.context.renderer, job.tree, job.app)?;
        draft(job, &probe, |traced, all_keys| key_edits(job, &probe.chart.install, traced, all_keys))
    }

    fn upkeep(&self, renderer: &Renderer, tree: &Tree, app: &App, pruning: Pruning) -> Result<OverrideUpkeep> {
        upkeep(renderer, tree, app, release(app)?, pruning)
    }

    fn hide_edited(&self, app: &App, reader: &App, objects: &mut Vec<Value>) {
        let (Source::Release(release), true) = (&app.source, app.is_held_by(reader)) else { return };
        let config_maps = values_from(objects, |object| is_release(release, object));
        let is_its_map = |it: &Value| it["metadata"]["name"].as_str().is_some_and(|name| config_maps.contains(name));
        objects.retain(|object| object["kind"] != "ConfigMap" || !is_its_map(object));
        for object in objects.iter_mut().filter(|object| is_release(release, object)) {
            if let Some(spec) = object.get_mut("spec").and_then(Value::as_object_mut) {
                spec.retain(|key, _| key != "values" && key != "valuesFrom");
            }
        }
    }
}

fn release(app: &App) -> Result<&Release> {
    let Source::Release(release) = &app.source else { bail!("{} is no HelmRelease", app.id) };
    Ok(release)
}

/// Without the chart's files.
fn inputs(tree: &Tree, release: &Release) -> Result<Inputs> {
    Ok(render::inputs(tree, &Source::Directory(release.directory.clone()))?)
}

fn can_override(tree: &Tree, release: &Release) -> bool {
    render::kustomization_file(tree, &release.directory.path).is_some()
}

/// The names in the `valuesFrom` of the chosen objects.
pub fn values_from(objects: &[Value], is_chosen: impl Fn(&Value) -> bool) -> BTreeSet<String> {
    let references = objects.iter().filter(|it| is_chosen(it)).flat_map(|it| yaml::list(&it["spec"]["valuesFrom"]));
    references.filter_map(|reference| reference["name"].as_str().map(str::to_owned)).collect()
}

fn key_edits(job: &Job, install: &Install, traced: &Keys, all_keys: &BTreeSet<&Place>) -> Result<KeyEdits> {
    let release = release(job.app)?;
    let inputs = inputs(job.tree, release)?;
    let overridden = job.wanted.iter().filter(|(_, approach)| *approach != Approach::InPlace);
    let overridden = BTreeSet::from_iter(overridden.map(|(decision, _)| &decision.workload));
    let asked = all_keys - &traced.iter().filter(|(id, _)| overridden.contains(&id.workload)).map(|it| it.1).collect();
    let borrowed = borrowed_maps(job, release)?;
    let finder = Finder { renderer: job.context.renderer, tree: job.tree, app: job.app, borrowed };
    let sites = finder.own_sites(install, &in_place::own_files(job, &inputs), &asked);

    let key_edit = |key: &Place| {
        let winner = install.last_to_set(key).and_then(|index| install.layers.get(index));
        match (sites.get(key), winner) {
            // Kustomize and the API server both drop a null from the values, so removing the key is all there is.
            (Some(site), _) => Ok(KeyEdit::InPlace { site: site.clone(), is_alone: true }),
            (None, Some(later)) if later.only.is_some() => Err(key_edit::overridden_by(&later.supplier)),
            _ if keys::list_of(key).is_some() => Err(key_edit::in_a_shared_list(key)),
            _ if can_override(job.tree, release) => Ok(KeyEdit::Override),
            _ => {
                let (code, cause) = match in_place::why_read_only(job, &inputs, "HelmRelease", &release.name) {
                    Some(cause) => (Code::Unwritable, cause),
                    None => (Code::Shared, "another app reads its HelmRelease".to_owned()),
                };
                let path = &release.directory.path;
                let reason = format!("{cause}, and {path} has no kustomization to take an override. Add one, or set");
                Err(Failure { code, reason })
            }
        }
    };
    let mut edits: KeyEdits = all_keys.iter().map(|&key| (key.clone(), key_edit(key))).collect();
    let is_above = |id: &FieldId| {
        job.wanted
            .iter()
            .any(|(it, how)| it.workload == id.workload && matches!(how, Approach::Above | Approach::NewAbove))
    };
    let asked = BTreeSet::from_iter(traced.iter().filter(|(id, _)| is_above(id)).map(|(_, key)| key));
    let refused = all_keys.iter().copied().filter(|key| edits.get(key).is_some_and(Result::is_err));
    let in_deployer = in_deployer(job, install, &refused.chain(asked.iter().copied()).collect())?;
    // An earlier approach's failure says more than that nothing was found.
    ensure!(asked.is_empty() || !in_deployer.is_empty(), "its deployer gives it no values");
    edits.extend(in_deployer);
    Ok(edits)
}

/// In a variable or a patch that the object which deploys the release has, and else in a new patch there.
fn in_deployer(job: &Job, install: &Install, wanted: &BTreeSet<&Place>) -> Result<KeyEdits> {
    let (chains, has_twin) = (above::chains(job.app), job.context.catalog.has_twin(job.app));
    if wanted.is_empty() || chains.is_empty() || !has_twin && !job.app.has_sizes_above() {
        return Ok(KeyEdits::new());
    }
    let (mut sites, borrowed) = (parent::sites(job, install, wanted)?, borrowed_maps(job, release(job.app)?)?);
    let is_sized_above = !sites.is_empty();
    sites.retain(|key, _| !is_borrowed(install, key, &borrowed));
    let can_patch = (has_twin || is_sized_above) && chains.iter().all(|it| above::patches(job, it).is_some());
    let patched =
        wanted.iter().filter(|key| can_patch && keys::list_of(key).is_none() && !install.has_target_path(key));
    let patched = patched.map(|&key| (key.clone(), Ok(KeyEdit::DeployerPatch)));
    Ok(patched.chain(sites.into_iter().map(|(key, sites)| (key, Ok(KeyEdit::Above(sites))))).collect())
}

/// The ConfigMaps that other releases take values from: those beside this one, and any from outside their own
/// directories, which no proof would see change.
fn borrowed_maps(job: &Job, own: &Release) -> Result<BTreeSet<String>> {
    let objects = job.context.renderer.around(job.tree, own)?;
    let mut names = values_from(&objects, |object| object["kind"] == "HelmRelease" && !is_release(own, object));
    for located in &job.context.catalog.apps {
        let Source::Release(other) = &located.app.source else { continue };
        let from_afar = other.references.iter().filter(|object| object["kind"] == "ConfigMap");
        names.extend(from_afar.filter_map(|map| map["metadata"]["name"].as_str().map(str::to_owned)));
    }
    Ok(names)
}

/// Whether the key's value comes from one of the `borrowed` ConfigMaps.
fn is_borrowed(install: &Install, key: &Place, borrowed: &BTreeSet<String>) -> bool {
    let layer = install.last_to_set(key).and_then(|index| install.layers.get(index));
    layer.is_some_and(|layer| matches!(&layer.supplier, Supplier::ConfigMap(name) if borrowed.contains(name)))
}

/// Finds the line that gives the release each key.
struct Finder<'a> {
    renderer: &'a Renderer,
    tree: &'a Tree,
    app: &'a App,
    borrowed: BTreeSet<String>,
}

impl Finder<'_> {
    /// A key stays where it is written. A new one goes beside the others, or else in the release's `spec.values`.
    fn own_sites(&self, install: &Install, files: &[&RepoPath], wanted: &BTreeSet<&Place>) -> Sites<Place> {
        let mut sites = self.existing(install, files, wanted);
        let beside: BTreeSet<Site> = sites.iter().filter_map(|(key, site)| site.root_of(key)).collect();

        let further = self.rounds(files).into_iter().map(|files| self.values_of_releases(&files));
        let mut rounds = std::iter::once(beside).chain(further);
        loop {
            let is_missing = |key: &&Place| !sites.contains_key(*key) && !install.has_target_path(key);
            let missing: BTreeSet<&Place> = wanted.iter().copied().filter(is_missing).collect();
            let Some(roots) = (!missing.is_empty()).then(|| rounds.next()).flatten() else { return sites };

            let trials = roots.iter().flat_map(|root| missing.iter().map(|key| root.under(key)));
            sites.extend(self.probe(trials.filter(|site| site.has_list(self.tree)), &missing));
        }
    }

    /// The files to search: first without those that seem to hold only other releases, of which there may be hundreds.
    fn rounds<'a>(&self, files: &[&'a RepoPath]) -> Vec<Vec<&'a RepoPath>> {
        let name = release(self.app).map_or("", |release| &release.name);
        let names_it =
            |text: &str| text.split(|c: char| !c.is_alphanumeric() && !"-.".contains(c)).any(|it| it == name);
        let is_near =
            |file: &&RepoPath| self.tree.text(file).is_ok_and(|it| !it.contains("HelmRelease") || names_it(&it));
        let mut rounds = vec![files.iter().copied().filter(is_near).collect(), files.to_vec()];
        rounds.dedup();
        rounds
    }

    fn existing(&self, install: &Install, files: &[&RepoPath], wanted: &BTreeSet<&Place>) -> Sites<Place> {
        let mut sites = Sites::new();
        for files in self.rounds(files) {
            let is_missing = |key: &&Place| !sites.contains_key(*key) && install.last_to_set(key).is_some();
            sites.extend(self.existing_in(&files, &wanted.iter().copied().filter(is_missing).collect()));
        }
        sites
    }

    fn existing_in(&self, files: &[&RepoPath], wanted: &BTreeSet<&Place>) -> Sites<Place> {
        // A JSON patch calls it `value`, and a ConfigMap may hold a lone value under any name.
        let may_be = |scalar: &Scalar| match scalar.place.path.as_slice() {
            [Key::Field(data), _] if data == "data" => true,
            [.., Key::Index(_), Key::Field(name)] if name == "value" => !scalar.place.to_string().contains("env["),
            path => wanted.iter().any(|key| key.path.last() == path.last()),
        };
        let in_file = |file| trace::candidates(file, &trace::scalars(self.tree, file, |_| !wanted.is_empty()), may_be);
        self.probe(files.iter().copied().flat_map(in_file), wanted)
    }

    /// `spec.values` of each HelmRelease in these files, and of each patch of one, inline patches included.
    fn values_of_releases(&self, files: &[&RepoPath]) -> BTreeSet<Site> {
        let mut roots = BTreeSet::new();
        for &file in files {
            let scalars = trace::scalars(self.tree, file, |text| text.contains("HelmRelease"));
            let kinds = scalars.iter().filter(|it| it.text == "HelmRelease" && it.place.name() == Some("kind"));
            let is_object = |place: &Place| matches!(place.path.last(), None | Some(Key::Embedded(_)));
            let objects = kinds.filter_map(|kind| kind.place.parent()).filter(is_object);
            roots.extend(objects.map(|object| Site::new(file, object.fields(&["spec", "values"]))));
        }
        roots
    }

    /// The site among `trials` that has the last word on each key.
    fn probe(&self, trials: impl Iterator<Item = Site>, wanted: &BTreeSet<&Place>) -> Sites<Place> {
        trace::in_files(self.tree, trials, |marked| {
            let install = self.renderer.install(marked, &self.app.source)?;
            let arrival = |key: &Place| {
                let layer = install.layers.get(install.last_to_set(key)?)?;
                Quantity::from_value(keys::get(&layer.values, key)?)
                    .ok()
                    .filter(|_| !is_borrowed(&install, key, &self.borrowed))
            };
            Ok(wanted.iter().filter_map(|&key| Some((key.clone(), arrival(key)?))).collect())
        })
    }
}
