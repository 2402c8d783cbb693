//! The layers above an app: the files that its deployers are made from, and the deployer's own `patches`.

use std::collections::BTreeSet;

use anyhow::{Context, Result};
use serde_json::{Value, json};

use super::layout::Job;
use super::overrides::{Beneath, BeneathObject, OverrideEntry};
use super::site::{self, Site, Sites};
use super::trace;
use crate::deployers::nearness;
use crate::model::{App, Chain, Quantity, RepoPath, Source, names_resource};
use crate::render::{self, Error};
use crate::tree::{Edits, Tree};
use crate::yaml::{self, Key, Scalar, objects};

/// For finding the candidates in which a parent refuses a marker.
const MAX_RENDERS: usize = 8;

/// An edit must reach the app by each of these. There are none if one of its deployers is not in git.
pub fn chains(app: &App) -> Vec<&Chain> {
    let (live, in_git): (Vec<&Chain>, Vec<&Chain>) = app.chains.iter().partition(|chain| chain.is_live());
    let deployer = |chain: &Chain| chain.links.last().map(|link| link.name.clone());
    let is_whole = live.iter().all(|each| in_git.iter().any(|other| deployer(other) == deployer(each)));
    in_git.into_iter().filter(|chain| is_whole && !chain.links.is_empty()).collect()
}

/// The YAML files that a chain is made from. Whether another app depends on a line of one is left to the proof.
pub fn files(tree: &Tree, chain: &Chain) -> Vec<RepoPath> {
    let is_yaml = |file: &&RepoPath| matches!(file.extension(), Some("yaml" | "yml" | "json")) && tree.is_file(file);
    Vec::from_iter(BTreeSet::from_iter(chain.files().into_iter().filter(is_yaml).filter_map(|it| tree.resolve(it))))
}

/// The places above the app that hold one of the `sizes` under a name that a size may have.
pub fn holding(job: &Job, chain: &Chain, sizes: &BTreeSet<Quantity>) -> Vec<Site> {
    let may_name_one = |key: &Key| matches!(key, Key::Field(name) if names_resource(name) || ["value", "substitute", "data"].contains(&name.as_str()));
    let may_be = |scalar: &Scalar| {
        scalar.text.trim().parse().is_ok_and(|size| sizes.contains(&size))
            && scalar.place.path.iter().rev().take(2).any(may_name_one)
    };
    let open = files(job.tree, chain).into_iter().filter(|file| !sizes.is_empty() && job.why_read_only(file).is_none());
    open.flat_map(|file| trace::candidates(&file, &trace::scalars(job.tree, &file, |_| true), may_be)).collect()
}

/// Marks the `candidates`, follows the chain down, and asks what `arrives` from the source that it then gives.
pub fn trace<K: Ord>(
    job: &Job,
    chain: &Chain,
    candidates: Vec<Site>,
    arrives: impl Fn(&Tree, &Source) -> Result<Vec<(K, Quantity)>, Error>,
) -> Result<Sites<K>, Error> {
    let marked = Vec::from_iter(candidates.into_iter().enumerate().map(|(at, site)| (site, trace::marker(at).into())));
    let render = |part: &[(Site, Value)]| {
        let tree = job.tree.with(&site::edit(job.tree, part.iter().cloned().map(|(site, it)| (site, Some(it))))?);
        let source = job.context.catalog.follower(job.context.renderer, &tree).source(job.app, chain)?;
        arrives(&tree, &source.ok_or_else(|| Error::Failed("the app is no longer deployed".to_owned()))?)
    };
    Ok(trace::run(&marked, MAX_RENDERS, render)?.found)
}

/// The `patches` of the Flux Kustomization or the Application at the end of a chain, if a file spells that out.
pub fn patches(job: &Job, chain: &Chain) -> Option<Site> {
    let (link, directory) = (chain.links.last()?, job.app.source.directory()?);
    let path = match chain.source {
        // Argo CD runs Kustomize only where there is a kustomization.
        Some(source) => {
            render::kustomization_file(job.tree, &directory.path).map(|_| source.pointer() + "/kustomize")?
        }
        None => "/spec".to_owned(),
    } + "/patches";

    let mut found = Vec::new();
    for file in link.files.iter().filter(|file| job.why_read_only(file).is_none()) {
        for (place, object) in objects(&job.tree.documents(file).unwrap_or_default()) {
            let namespace = object["metadata"]["namespace"].as_str();
            if object["kind"] == link.kind && object["metadata"]["name"] == link.name {
                let rank = (namespace == link.namespace.as_deref(), object.pointer(&path).is_some());
                let site = Site::new(&job.tree.resolve(file)?, place.pointer(&path));
                found.push(((nearness(file, &chain.home), rank), site));
            }
        }
    }
    found.into_iter().max().map(|(_, site)| site)
}

/// A patch for one of the directory's objects that changes nothing yet. A deployer's patches run before the
/// kustomization's own namespace, prefix and suffix are applied.
pub fn blank_entry(job: &Job, beneath: &Beneath, object: &BeneathObject) -> Result<OverrideEntry> {
    let (mut target, directory) = (beneath.target(object, false), job.directory()?);
    let inputs = render::inputs(job.tree, &Source::Directory(directory.clone()))?;
    let own = inputs.kustomizations.first().filter(|own| own.file.parent() == directory.path);
    let amended = |key: &str| directory.amendments.get(key).and_then(Value::as_str);
    let prefix = amended("namePrefix").or(own.map(|own| own.name_prefix.as_str())).unwrap_or_default();
    let suffix = amended("nameSuffix").or(own.map(|own| own.name_suffix.as_str())).unwrap_or_default();
    let name = target.name.strip_prefix(prefix).unwrap_or(&target.name);
    target.name = name.strip_suffix(suffix).unwrap_or(name).to_owned();
    Ok(OverrideEntry::new(target, object.blank_patch()))
}

/// Adds the entry to the end of a list of `patches`, on top of the `edits` so far. Gives the place of its patch.
pub fn append(job: &Job, patches: &Site, entry: &OverrideEntry, edits: &mut Edits) -> Result<Site> {
    let (tree, Site { file, place }) = (job.tree.with(edits), patches);
    let count = yaml::list(&place.get(&tree.documents(file)?).unwrap_or_default()).len();
    let item = json!({"target": entry.selection(), "patch": yaml::emit(&entry.patch)});
    edits.insert(file.clone(), Some(yaml::append(&tree.text(file)?, place, &item).with_context(|| file.to_string())?));
    Ok(Site::new(file, place.index(count).field("patch").embedded(0)))
}
