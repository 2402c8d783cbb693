//! Edits in the manifests and patches that are a directory's own.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use anyhow::Result;
use serde_json::Value;

use super::containers::{Containers, blocks, field_in};
use super::layout::{Draft, Job};
use super::overrides::overrides_path;
use super::site::{self, Site, Sites};
use super::trace;
use crate::model::{App, Change, Field, RepoPath, Side, names_resource};
use crate::render::{self, Inputs, Renderer};
use crate::shapes::{Block, Operator};
use crate::tree::Tree;
use crate::yaml::{Place, Scalar, objects};

/// Where any of the directory's files set each size.
pub fn all_sites(renderer: &Renderer, tree: &Tree, app: &App) -> Result<Sites> {
    let files = render::inputs(tree, &app.source)?.files;
    Ok(probe(renderer, tree, app, files.iter().flat_map(|file| sizes_in(tree, file))))
}

/// Where the app's own files set each wanted field, or could, and set no other field with it.
pub fn own_sites(job: &Job, wanted: &[Change]) -> Result<Sites> {
    if wanted.is_empty() {
        return Ok(Sites::new());
    }
    let (renderer, tree, inputs) = (job.context.renderer, job.tree, render::inputs(job.tree, &job.app.source)?);
    let own = own_files(job, &inputs);
    let mut found = probe(renderer, tree, job.app, own.iter().flat_map(|file| sizes_in(tree, file)));

    let (mut further, mut unplaced, neighbours) = (BTreeSet::new(), BTreeSet::new(), exclusive(&found));
    for change in wanted.iter().filter(|change| change.to.is_some() && !found.contains_key(&change.id())) {
        match beside(&neighbours, change) {
            Some(site) => further.insert(site),
            None => unplaced.insert((change.workload.kind.as_str(), change.container.as_str(), change.field)),
        };
    }
    let is_patch = |file: &RepoPath| {
        inputs.kustomizations.iter().any(|each| each.files.contains(file) && !each.resources.contains(file))
    };
    further.extend(own.iter().filter(|file| !is_patch(file)).flat_map(|file| in_manifest(job, file, &unplaced)));
    for (id, site) in probe(renderer, tree, job.app, &further - &found.values().cloned().collect()) {
        found.entry(id).or_insert(site);
    }
    Ok(exclusive(&found))
}

/// Makes those of the changes that have a site.
pub fn draft(tree: &Tree, sites: &Sites, changes: impl IntoIterator<Item = Change>) -> Result<Draft> {
    let (mut values, mut draft) = (Vec::new(), Draft::default());
    for (site, change) in changes.into_iter().filter_map(|change| Some((sites.get(&change.id())?, change))) {
        values.push((site.clone(), change.to.map(|to| to.canonical(change.field.resource).into())));
        draft.changes.push(Change { file: site.file.clone(), ..change });
    }
    Ok(Draft { edits: site::edit(tree, values)?, ..draft })
}

/// Those of a directory's `inputs` that are the app's own, and open to edits.
pub fn own_files<'a>(job: &Job, inputs: &'a Inputs) -> Vec<&'a RepoPath> {
    let kustomizations = inputs.kustomizations.iter().map(|each| each.file.parent()).collect();
    let overrides = job.app.source.directory().map(|directory| overrides_path(&directory.path));
    let is_own = |file: &&RepoPath| {
        Some(*file) != overrides.as_ref()
            && job.context.catalog.is_own(job.app, &kustomizations, file)
            && job.why_read_only(file).is_none()
    };
    inputs.files.iter().filter(is_own).collect()
}

/// Why the plain manifest that defines an object may not be edited.
pub fn why_read_only(job: &Job, inputs: &Inputs, kind: &str, name: &str) -> Option<String> {
    let is_it = |(_, object): &(Place, &Value)| object["kind"] == kind && object["metadata"]["name"] == name;
    let defines_it = |file: &&RepoPath| job.tree.documents(file).is_ok_and(|all| objects(&all).iter().any(is_it));
    inputs.files.iter().filter(defines_it).find_map(|file| job.why_read_only(file))
}

fn probe(renderer: &Renderer, tree: &Tree, app: &App, candidates: impl IntoIterator<Item = Site>) -> Sites {
    trace::in_files(tree, candidates, |marked| {
        Ok(Containers::of(&renderer.read(marked, &app.source)?.objects, app.namespace.as_deref()).values())
    })
}

/// Without the sites that feed several fields.
pub fn exclusive(sites: &Sites) -> Sites {
    let mut uses: BTreeMap<&Site, usize> = BTreeMap::new();
    sites.values().for_each(|site| *uses.entry(site).or_default() += 1);
    sites.iter().filter(|(_, site)| uses.get(site) == Some(&1)).map(|(id, site)| (id.clone(), site.clone())).collect()
}

/// The values in a file that may be a CPU or memory size.
fn sizes_in(tree: &Tree, file: &RepoPath) -> Vec<Site> {
    let scalars = trace::scalars(tree, file, names_resource);
    // A JSON patch keeps the name in `path`, beside the `value`.
    let patched = |path: &Scalar| {
        let is_size = path.place.name() == Some("path") && path.text.rsplit('/').next().is_some_and(names_resource);
        is_size.then(|| Some(path.place.parent()?.field("value")))?
    };
    let patched: HashSet<Place> = scalars.iter().filter_map(patched).collect();
    trace::candidates(file, &scalars, |it| it.place.name().is_some_and(names_resource) || patched.contains(&it.place))
}

/// The place for a field next to one that the app's own files already set for the same container.
fn beside(found: &Sites, change: &Change) -> Option<Site> {
    Field::ALL.into_iter().find_map(|field| {
        let site = found.get(&change.id().with(field)).filter(|it| it.place.name() == Some(field.resource.name()))?;
        let side = site.place.parent()?;
        // A JSON patch may set just the requests or the limits, as its `value`.
        let place = match (side.parent()?, Side::ALL.iter().any(|each| side.name() == Some(each.name()))) {
            (block, true) => field_in(&block, change.field),
            _ if field.side == change.field.side => side.field(change.field.resource.name()),
            _ => return None,
        };
        Some(Site::new(&site.file, place))
    })
}

/// The place of each wanted field in every container of that kind and name. A probe picks the right one.
fn in_manifest(job: &Job, file: &RepoPath, wanted: &BTreeSet<(&str, &str, Field)>) -> Vec<Site> {
    let (mut documents, mut sites) = (job.tree.documents(file).unwrap_or_default().to_vec(), Vec::new());
    Operator::attach(job.context.renderer.kinds(), &mut documents);
    for (place, object) in objects(&documents) {
        let kind = object["kind"].as_str().unwrap_or_default();
        for Block { container: name, place: block, .. } in blocks(object) {
            let fields = Field::ALL.into_iter().filter(|&field| wanted.contains(&(kind, name.as_str(), field)));
            sites.extend(fields.map(|field| Site::new(file, place.join(field_in(&block, field).path))));
        }
    }
    sites
}
