//! An app that does not render may still be the one that a live workload comes from. While it is broken, its twin
//! for another cluster must not be taken for it.

use std::collections::{HashMap, HashSet};

use rayon::prelude::*;

use super::{Graph, Located, damaged, outline};
use crate::model::{App, Directory, RepoPath, Source, WorkloadId};
use crate::render::{self, Renderer};
use crate::tree::Tree;

/// Apps are known by their indices.
#[derive(Default)]
pub struct Lookalikes {
    /// For each app that rendered, those that did not and would likely render the same workloads.
    alike: HashMap<usize, Vec<usize>>,
    broken: Vec<BrokenDirectory>,
}

/// What the files of a directory that does not render still show.
struct BrokenDirectory {
    app: usize,
    namespace: Option<String>,
    /// As their manifests name them, before any prefix or suffix.
    workloads: Vec<WorkloadId>,
}

impl BrokenDirectory {
    fn of(tree: &Tree, graph: &Graph, index: usize, app: &App) -> Option<Self> {
        let Source::Directory(Directory { path, .. }) = &app.source else { return None };
        let mut workloads = Vec::new();
        for documents in graph.files_beneath(tree, path).iter().filter_map(|file| tree.documents(file).ok()) {
            workloads.extend(documents.iter().filter(|it| outline::is_sized(it)).map(|it| WorkloadId::of(it, None)));
        }
        let namespace = damaged::namespace_in(tree, path).or_else(|| app.namespace.clone());
        Some(Self { app: index, namespace, workloads })
    }
}

/// Two apps that share one of these give their workloads the same identities.
#[derive(PartialEq, Eq, Hash)]
enum Mark {
    Base { path: RepoPath, namespace: Option<String>, affixes: String },
    Release { name: String, namespace: Option<String> },
}

impl Lookalikes {
    pub fn find(renderer: &Renderer, tree: &Tree, graph: &Graph, apps: &[Located]) -> Self {
        let (rendered, failed): (Vec<_>, Vec<_>) =
            apps.iter().enumerate().partition(|(_, each)| each.contents.is_some());
        let broken = failed.par_iter().filter_map(|(index, each)| BrokenDirectory::of(tree, graph, *index, &each.app));
        let broken = broken.collect();
        let mut suspects: HashMap<Mark, Vec<usize>> = HashMap::new();
        for (index, Located { app, .. }) in failed {
            // A release that fails leaves no doubt about the rest of its directory.
            let marks = release_mark(app).map_or_else(|| base_marks(tree, graph, app), |mark| vec![mark]);
            marks.into_iter().for_each(|mark| suspects.entry(mark).or_default().push(index));
        }
        if suspects.is_empty() {
            return Self { broken, ..Self::default() };
        }
        let alike = |(index, Located { app, .. }): (usize, &Located)| {
            let marks = base_marks(tree, graph, app).into_iter().chain(release_mark(app));
            let shared = marks.filter(|mark| suspects.contains_key(mark) && has_workloads(renderer, tree, mark));
            (index, shared.flat_map(|mark| suspects[&mark].clone()).collect())
        };
        Self { alike: rendered.into_par_iter().map(alike).collect(), broken }
    }

    pub fn of(&self, app: usize) -> &[usize] {
        self.alike.get(&app).map_or(&[], Vec::as_slice)
    }

    /// The broken directory that a workload most likely comes from, by its namespace and by the names in it.
    pub fn suspect(&self, id: &WorkloadId) -> Option<usize> {
        let signs = |each: &BrokenDirectory| {
            let is_it = |own: &WorkloadId| own.kind == id.kind && !own.name.is_empty() && id.name.contains(&own.name);
            (each.workloads.iter().any(is_it), each.namespace.is_some())
        };
        let possible = self.broken.iter().filter(|each| each.namespace.as_ref().is_none_or(|it| *it == id.namespace));
        possible.filter(|each| signs(each) != (false, false)).max_by_key(|each| signs(each)).map(|each| each.app)
    }
}

fn release_mark(app: &App) -> Option<Mark> {
    let name = match &app.source {
        Source::Chart(chart) => &chart.release,
        Source::Release(release) => &release.name,
        Source::Directory(_) => return None,
    };
    Some(Mark::Release { name: name.clone(), namespace: app.namespace.clone() })
}

/// Each kustomization that the app includes, with what those on the way do to the names in it.
fn base_marks(tree: &Tree, graph: &Graph, app: &App) -> Vec<Mark> {
    let Some(directory) = app.source.directory() else { return Vec::new() };
    let amended = |key: &str| directory.amendments.get(key).and_then(|value| value.as_str()).map(str::to_owned);
    let affixes = ["namePrefix", "nameSuffix"].into_iter().filter_map(amended).collect();
    let mut pending: Vec<(RepoPath, Option<String>, String)> =
        vec![(directory.path.clone(), amended("namespace"), affixes)];
    let (mut marks, mut entered) = (Vec::new(), HashSet::new());
    while let Some((path, namespace, affixes)) = pending.pop() {
        let own = render::references(tree, &path).ok().flatten();
        let guessed = Vec::from_iter(graph.guessed_by(&path).filter(|base| tree.is_dir(base)).cloned());
        if own.is_none() && guessed.is_empty() || !entered.insert(path.clone()) {
            continue;
        }
        let (own, namespace) = (own.unwrap_or_default(), namespace.or_else(|| damaged::namespace_in(tree, &path)));
        let affixes = affixes + &own.name_prefix + &own.name_suffix;
        let bases = own.directories.into_iter().chain(guessed);
        pending.extend(bases.map(|base| (base, namespace.clone(), affixes.clone())));
        marks.push(Mark::Base { path, namespace: namespace.or_else(|| app.namespace.clone()), affixes });
    }
    marks
}

/// Apps that share only labels or policies are not alike.
fn has_workloads(renderer: &Renderer, tree: &Tree, mark: &Mark) -> bool {
    let Mark::Base { path, .. } = mark else { return true };
    let base = Directory::lenient(path.clone());
    renderer.read(tree, &Source::Directory(base)).is_ok_and(|rendered| rendered.objects.iter().any(outline::is_sized))
}
