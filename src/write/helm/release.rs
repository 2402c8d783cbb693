//! Which line of a directory gives a HelmRelease each key: of the release itself, a patch or a ConfigMap.
//!
//! Markers go in the files, and are looked for in the values that Helm would get. So no probe here runs Helm.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use serde_json::Value;

use super::home::{self, Home, Homes, Obstacle};
use super::trace::Keys;
use crate::locate::trace::{Site, marker};
use crate::model::{App, Code, Quantity, Release, RepoPath, Resource, Source};
use crate::render::helm::{Install, Supplier, is_release, keys};
use crate::render::{self, Renderer};
use crate::tree::Tree;
use crate::write::draft::{Approach, Job};
use crate::write::own;
use crate::yaml::{self, Key, Place};

type Sites = BTreeMap<Place, Site>;

pub fn homes(
    job: &Job,
    release: &Release,
    install: &Install,
    traced: &Keys,
    all_keys: &BTreeSet<&Place>,
) -> Result<Homes> {
    let path = &release.directory.path;
    let inputs = render::inputs(job.tree, &Source::Directory(release.directory.clone()))?;
    let own = own::files(job, &release.directory, &inputs);

    let overridden = |key: &Place| {
        let is_asked =
            |workload| job.wanted.iter().any(|(each, how)| each.workload == workload && *how != Approach::Natural);
        traced.iter().any(|(slot, other)| other == key && is_asked(slot.workload.clone()))
    };
    let natural: BTreeSet<&Place> = all_keys.iter().copied().filter(|key| !overridden(key)).collect();
    let borrowed = borrowed_maps(job, release)?;
    let prober = Prober { renderer: job.context.renderer, tree: job.tree, app: job.app, borrowed };
    let sites = prober.own_sites(install, &own, &natural);

    let can_override = render::kustomization_file(job.tree, path).is_some();
    let sealed = || own::why_sealed(job, &inputs, "HelmRelease", &release.name);
    let home = |key: &Place| {
        let winner = install.last_to_set(key).and_then(|index| install.layers.get(index));
        match (sites.get(key), winner) {
            // Kustomize and the API server both drop a null from the values, so removing the key is all there is.
            (Some(site), _) => Ok(Home::Text { site: site.clone(), is_alone: true }),
            (None, Some(later)) if later.only.is_some() => Err(home::overridden_by(&later.supplier)),
            _ if keys::list_of(key).is_some() => Err(home::in_a_shared_list(key)),
            _ if can_override => Ok(Home::Override),
            _ => {
                let shared = (Code::Shared, "another app reads its HelmRelease".to_owned());
                let (code, cause) = sealed().map_or(shared, |cause| (Code::Unwritable, cause));
                let reason = format!("{cause}, and {path} has no kustomization to take an override. Add one, or set");
                Err(Obstacle { code, reason })
            }
        }
    };
    Ok(all_keys.iter().map(|&key| (key.clone(), home(key))).collect())
}

/// The line that sets each key, in any file of the directory.
pub fn origins(renderer: &Renderer, tree: &Tree, app: &App, wanted: &BTreeSet<&Place>) -> Result<Sites> {
    let Some(directory) = app.source.directory() else { return Ok(Sites::new()) };
    let files = render::inputs(tree, &Source::Directory(directory.clone()))?.files;
    Ok(Prober { renderer, tree, app, borrowed: BTreeSet::new() }.existing(&Vec::from_iter(&files), wanted))
}

/// The ConfigMaps that other releases take values from: those beside this one, and any from outside their own
/// directories, which no proof would see change.
fn borrowed_maps(job: &Job, release: &Release) -> Result<BTreeSet<String>> {
    let references = job.context.catalog.apps.iter().filter_map(|located| match &located.app.source {
        Source::Release(release) => Some(release.references.iter()),
        _ => None,
    });
    let from_afar = references.flatten().filter(|object| object["kind"] == "ConfigMap").map(|map| &map["metadata"]);
    let objects = job.context.renderer.read(job.tree, &Source::Directory(release.directory.clone()))?.objects;
    let neighbours = objects.iter().filter(|object| object["kind"] == "HelmRelease" && !is_release(release, object));
    let beside = neighbours.filter_map(|object| object["spec"]["valuesFrom"].as_array()).flatten();
    Ok(from_afar.chain(beside).filter_map(|named| named["name"].as_str().map(str::to_owned)).collect())
}

struct Prober<'a> {
    renderer: &'a Renderer,
    tree: &'a Tree,
    app: &'a App,
    borrowed: BTreeSet<String>,
}

impl Prober<'_> {
    /// A key stays where it is written. A new one goes beside the others, or else in the release's `spec.values`.
    fn own_sites(&self, install: &Install, files: &[&RepoPath], wanted: &BTreeSet<&Place>) -> Sites {
        let mut sites = self.existing(files, wanted);
        let root_of = |(key, site): (&Place, &Site)| {
            let path = site.place.path.strip_suffix(key.path.as_slice())?.to_vec();
            Some(Site { file: site.file.clone(), place: Place { document: site.place.document, path } })
        };
        let beside: BTreeSet<Site> = sites.iter().filter_map(root_of).collect();
        let has_target_path = |key: &Place| install.layers.iter().any(|layer| layer.only.is_some() && layer.sets(key));
        for roots in [beside, self.values_of_releases(files)] {
            let is_missing = |key: &&Place| !sites.contains_key(*key) && !has_target_path(key);
            let missing: BTreeSet<&Place> = wanted.iter().copied().filter(is_missing).collect();
            let under =
                |root: &Site, key: &Place| Site { file: root.file.clone(), place: root.place.join(key.path.clone()) };
            let trials = roots.iter().flat_map(|root| missing.iter().map(|key| under(root, key)));
            sites.extend(self.probe(trials.filter(|site| home::has_list(self.tree, site)).collect(), &missing));
        }
        sites
    }

    fn existing(&self, files: &[&RepoPath], wanted: &BTreeSet<&Place>) -> Sites {
        // A JSON patch calls it `value`, and a ConfigMap may hold a lone value under any name.
        let may_be = |scalar: &yaml::Scalar| match scalar.place.path.as_slice() {
            [Key::Field(data), _] if data == "data" => true,
            [.., Key::Index(_), Key::Field(name)] if name == "value" => !scalar.place.to_string().contains("env["),
            path => wanted.iter().any(|key| key.path.last() == path.last()),
        };
        let mut trials = Vec::new();
        for &file in files {
            let scalars = self.tree.text(file).ok().and_then(|text| yaml::scalars(&text).ok()).unwrap_or_default();
            let sizes = scalars.into_iter().filter(|scalar| scalar.text.parse::<Quantity>().is_ok() && may_be(scalar));
            trials.extend(sizes.map(|scalar| Site { file: file.clone(), place: scalar.place }));
        }
        self.probe(trials, wanted)
    }

    /// `spec.values` of each HelmRelease in these files, and of each patch of one, inline patches included.
    fn values_of_releases(&self, files: &[&RepoPath]) -> BTreeSet<Site> {
        let mut roots = BTreeSet::new();
        for &file in files {
            let text = self.tree.text(file).ok().filter(|text| text.contains("HelmRelease")).unwrap_or_default();
            for kind in yaml::scalars(&text).unwrap_or_default().into_iter().filter(|each| each.text == "HelmRelease") {
                let is_object = |place: &Place| {
                    matches!(place.path.last(), None | Some(Key::Embedded(_))) && place.field("kind") == kind.place
                };
                let values = kind.place.parent().filter(is_object).map(|object| object.field("spec").field("values"));
                roots.extend(values.map(|place| Site { file: file.clone(), place }));
            }
        }
        roots
    }

    /// The site among `trials` that has the last word on each key. A probe that does not render finds nothing.
    fn probe(&self, trials: Vec<Site>, wanted: &BTreeSet<&Place>) -> Sites {
        if trials.is_empty() || wanted.is_empty() {
            return Sites::new();
        }
        let markers: BTreeMap<Quantity, Site> =
            trials.into_iter().enumerate().map(|(index, site)| (marker(index), site)).collect();
        let marked =
            markers.iter().map(|(marker, site)| (site.clone(), Some(Value::from(marker.canonical(Resource::Cpu)))));
        let edits = home::edit(self.tree, marked).unwrap_or_default();
        let Ok(install) = self.renderer.install(&self.tree.with(&edits), &self.app.source) else { return Sites::new() };
        let arrival = |key: &Place| {
            let layer = install.layers.get(install.last_to_set(key)?)?;
            let is_borrowed = matches!(&layer.supplier, Supplier::ConfigMap(name) if self.borrowed.contains(name));
            markers.get(&Quantity::from_value(keys::get(&layer.values, key)?).ok()?).filter(|_| !is_borrowed)
        };
        wanted.iter().filter_map(|&key| Some((key.clone(), arrival(key)?.clone()))).collect()
    }
}
