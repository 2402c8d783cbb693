//! Finds the apps that Argo CD and Flux deploy, from their objects on the cluster and in git.
//!
//! [`scan`] finds the files that hold such objects, [`explore`] follows them through the directories that they
//! deploy, [`crate::deployers`] turns each into an app, and [`merge`] leaves one app for each thing deployed.

mod explore;
mod follow;
mod levels;
mod merge;
mod notes;
mod parents;
mod placement;
mod scan;
#[cfg(test)]
mod tests;
mod unseen;

use std::collections::{HashMap, HashSet};

use rayon::prelude::*;
use serde_json::Value;

use self::explore::Explored;
pub use self::follow::Follower;
use self::levels::Levels;
use self::parents::Parents;
use self::scan::Scan;
use self::unseen::UnseenReaders;
use super::configured;
use super::graph::Graph;
use crate::config::Config;
use crate::deployers::{
    self, Candidate, Clusters, ExpandContext, Expansion, Found, Identity, Known, ObjectKind, Unwritable,
};
use crate::model::{self, App, Cluster, Deployer, Finding, RepoPath};
use crate::render::Renderer;
use crate::specs::flux::HelmRelease;
use crate::specs::given;
use crate::tree::Tree;

#[derive(Default)]
pub struct Discovered {
    /// Without the HelmReleases; [`releases`] finds those in a directory's render.
    pub apps: Vec<App>,
    /// Apps that git declares for a cluster which the live objects show to be another one.
    pub of_other_clusters: Vec<App>,
    /// Unwritable apps that read files here, as one that is pinned to a tag will once its pin moves.
    pub read_only: Vec<App>,
    pub unwritable: Vec<Unwritable>,
    pub findings: Vec<Finding>,
    pub parents: Parents,
    pub unseen: UnseenReaders,
    tree: Tree,
    known: Known,
    scan: Scan,
    /// The [`Found::home`] of each directory that is deployed, for an app of the config that has no chain.
    homes: HashMap<RepoPath, RepoPath>,
}

impl Discovered {
    pub fn follower<'a>(&'a self, renderer: &'a Renderer, tree: &'a Tree) -> Follower<'a> {
        Follower { levels: Levels::new(tree, renderer, &self.scan), known: &self.known }
    }

    pub fn clusters(&self) -> &Clusters {
        &self.known.clusters
    }
}

/// An app for each HelmRelease among the `objects` that `parent` renders.
pub fn releases(parent: &App, objects: &[Value], discovered: &Discovered) -> Vec<App> {
    let Some(directory) = parent.source.directory() else { return Vec::new() };
    let home = parent.chains.first().map(|chain| &chain.home).or(discovered.homes.get(&directory.path));
    let home = home.unwrap_or(&directory.path);
    deployers::releases(&discovered.tree, &discovered.known, parent, home, objects)
}

pub fn discover(
    tree: &Tree,
    renderer: &Renderer,
    graph: &Graph,
    config: &Config,
    clusters: &[Cluster],
    repository: &Identity,
) -> Discovered {
    let objects = clusters.iter().flat_map(|each| each.objects.gitops.iter().map(move |it| (it, each.label())));
    let live: Vec<Found> = objects.map(|(object, cluster)| Found::live(object, cluster)).collect();
    let (scan, described) = (Scan::of(tree, graph, &live), Clusters::new(config, clusters));
    let (roots, mut findings) = configured::roots(tree, config, &described);
    let levels = Levels::new(tree, renderer, &scan);
    let Explored { mut known, refusals, unrendered } =
        explore::explore(&levels, &roots, &live, |all| deployers::index(all, repository, &described));
    let of_sets = notes::unseen_sets(&known, &levels);
    let (mut parents, unseen) =
        (Parents::of_sets(&known, &levels), UnseenReaders::new(tree, graph, &scan, &unrendered));
    drop(levels);

    let resolve = |found| targets(tree, &scan, &known, found).into_iter().map(move |target| (found.is_live(), target));
    let resolved: Vec<(bool, Expansion)> = known.all.par_iter().flat_map_iter(resolve).collect();
    let (mut candidates, mut on_cluster, mut in_git) = (Vec::new(), Vec::new(), Vec::new());
    for (is_live, target) in resolved {
        match target {
            Expansion::App(candidate) => candidates.push((is_live, *candidate)),
            Expansion::Unwritable(each, _) => (if is_live { &mut on_cluster } else { &mut in_git }).push(each),
        }
    }
    let_the_cluster_decide(&mut candidates, &mut in_git, &on_cluster);
    let mut unwritable: Vec<Unwritable> = on_cluster.into_iter().chain(in_git).collect();
    unwritable.extend(unwritable_releases(&live, &unwritable));
    unwritable.sort();
    unwritable.dedup();
    let read_only = read_only_apps(tree, &scan, &mut known, &unwritable);

    candidates.iter().for_each(|(_, each)| parents.add_if_suspended(tree, each));
    add_roots(&mut candidates, roots);
    placement::place(&mut candidates, config, clusters);
    let candidates = merge::merge(tree, renderer, candidates);
    let candidates: Vec<Candidate> = candidates.into_iter().flat_map(|each| deployers::split(tree, each)).collect();
    let candidates = merge::name_apart(merge::merge(tree, renderer, candidates.into_iter().map(|each| (false, each))));
    let homes = candidates.iter().filter_map(|each| Some((each.app.source.directory()?.path.clone(), each.home())));
    let homes = homes.collect();
    let (theirs, ours): (Vec<_>, Vec<_>) = candidates.into_iter().partition(|each| each.is_for_another_cluster);
    let notes = notes::skipped(&unwritable)
        .chain(notes::refused(refusals))
        .chain(of_sets)
        .chain(notes::other_clusters(&theirs));
    findings.extend(scan.findings.iter().cloned().chain(notes).chain(notes::withheld(&ours)));
    let [apps, of_other_clusters] = [ours, theirs].map(|list| list.into_iter().map(|each| each.app).collect());
    Discovered {
        apps,
        of_other_clusters,
        read_only,
        unwritable,
        findings,
        parents,
        unseen,
        tree: tree.clone(),
        known,
        scan,
        homes,
    }
}

fn targets(tree: &Tree, scan: &Scan, known: &Known, found: &Found) -> Vec<Expansion> {
    deployers::expand(ExpandContext { tree, known, written: &scan.applications, edited: &[] }, found)
}

/// What the unwritable deployers read here, or will read once their pins move.
fn read_only_apps(tree: &Tree, scan: &Scan, known: &mut Known, unwritable: &[Unwritable]) -> Vec<App> {
    if unwritable.is_empty() {
        return Vec::new();
    }
    let apps = |known: &Known, with_declined: bool| -> Vec<App> {
        let all = known.all.par_iter().flat_map_iter(|found| targets(tree, scan, known, found));
        let apps = all.filter_map(|target| match target {
            Expansion::App(each) => Some(each.app),
            Expansion::Unwritable(_, app) => app.filter(|_| with_declined).map(|app| *app),
        });
        apps.filter(|app| unwritable.iter().any(|each| app.deployers.contains(&each.deployer))).collect()
    };
    let following = apps(known, false);
    known.tracking.accepts_pins = true;
    let all = apps(known, true);
    known.tracking.accepts_pins = false;

    // One that is both in git and live is there twice.
    let mut seen = HashSet::new();
    let is_new = |app: &App| !following.contains(app) && seen.insert((app.id.clone(), app.namespace.clone()));
    all.into_iter().filter(is_new).collect()
}

/// Where git and the cluster disagree on whether a deployer reads this branch, the cluster is right.
fn let_the_cluster_decide(apps: &mut Vec<(bool, Candidate)>, in_git: &mut Vec<Unwritable>, on_cluster: &[Unwritable]) {
    let live_apps = apps.iter().filter(|(is_live, _)| *is_live);
    let writable: HashSet<Deployer> = live_apps.flat_map(|(_, each)| each.app.deployers.clone()).collect();
    let refused: HashSet<&Deployer> = on_cluster.iter().map(|each| &each.deployer).collect();
    in_git.retain(|each| !writable.contains(&each.deployer) && !refused.contains(&each.deployer));
    apps.retain(|(_, each)| each.app.deployers.iter().all(|it| writable.contains(it) || !refused.contains(it)));
}

/// A root is an app too. It takes the place of what deploys it from outside, and gives way to what does from within.
fn add_roots(candidates: &mut Vec<(bool, Candidate)>, roots: Vec<App>) {
    for root in roots {
        let is_it = |each: &Candidate| explore::is_root(&root, &each.app.source);
        let root_of = |each: &Candidate| each.app.chains.first().and_then(|chain| chain.root_of.clone());
        let within = candidates.iter().filter(|(_, each)| is_it(each) && root_of(each).is_some());
        let within = Vec::from_iter(within.flat_map(|(_, each)| each.app.deployers.clone()));
        // The live copy of that one tells which of an environment's roots a cluster runs.
        let is_copy = |is_live: bool, each: &Candidate| is_live && Deployer::overlap(&each.app.deployers, &within);
        candidates.retain(|(is_live, each)| root_of(each).is_some() || !is_it(each) || is_copy(*is_live, each));
        if !candidates.iter().any(|(_, each)| is_it(each) && root_of(each) == root.environment) {
            candidates.push((false, Candidate::new(root)));
        }
    }
}

/// A live HelmRelease cannot be written if the object that deploys it cannot.
fn unwritable_releases(live: &[Found], unwritable: &[Unwritable]) -> Vec<Unwritable> {
    let inherit = |release: &Found| {
        let deployers = model::deployers_of(&release.object, None);
        let parent = unwritable.iter().find(|each| deployers.iter().any(|label| label.is_same(&each.deployer)))?;
        let namespace = release.namespace.clone()?;
        let target = given(&release.spec::<HelmRelease>().unwrap_or_default().target_namespace);
        Some(Unwritable {
            namespace: Some(target.unwrap_or_else(|| namespace.clone())),
            deployer: Deployer::Object { kind: Deployer::HELM_RELEASE, namespace, name: release.name().to_owned() },
            reason: parent.reason.clone(),
            path: None,
        })
    };
    live.iter().filter(|found| found.kind == ObjectKind::HelmRelease).filter_map(inherit).collect()
}
