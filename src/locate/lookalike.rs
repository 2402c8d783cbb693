//! An app that does not render may still be the one that a live workload comes from. While it is broken, its twin
//! for another cluster must not be taken for it.

use std::collections::{HashMap, HashSet};

use rayon::prelude::*;

use super::{Located, outline};
use crate::model::{App, Directory, RepoPath, Source};
use crate::render::{self, Renderer};
use crate::tree::Tree;

/// For each app that rendered, those that did not and would likely render the same workloads. Both are indices.
#[derive(Default)]
pub struct Lookalikes(HashMap<usize, Vec<usize>>);

/// Two apps that share one of these give their workloads the same identities.
#[derive(PartialEq, Eq, Hash)]
enum Mark {
    Base { path: RepoPath, namespace: Option<String>, affixes: String },
    Release { name: String, namespace: Option<String> },
}

impl Lookalikes {
    pub fn find(renderer: &Renderer, tree: &Tree, apps: &[Located]) -> Self {
        let (rendered, failed): (Vec<_>, Vec<_>) =
            apps.iter().enumerate().partition(|(_, each)| each.contents.is_some());
        let mut suspects: HashMap<Mark, Vec<usize>> = HashMap::new();
        for (index, Located { app, .. }) in failed {
            // A release that fails leaves no doubt about the rest of its directory.
            let marks = release_mark(app).map_or_else(|| base_marks(tree, app), |mark| vec![mark]);
            marks.into_iter().for_each(|mark| suspects.entry(mark).or_default().push(index));
        }
        if suspects.is_empty() {
            return Self::default();
        }
        let alike = |(index, Located { app, .. }): (usize, &Located)| {
            let marks = base_marks(tree, app).into_iter().chain(release_mark(app));
            let shared = marks.filter(|mark| suspects.contains_key(mark) && has_workloads(renderer, tree, mark));
            (index, shared.flat_map(|mark| suspects[&mark].clone()).collect())
        };
        Self(rendered.into_par_iter().map(alike).collect())
    }

    pub fn of(&self, app: usize) -> &[usize] {
        self.0.get(&app).map_or(&[], Vec::as_slice)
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
fn base_marks(tree: &Tree, app: &App) -> Vec<Mark> {
    let Some(directory) = app.source.directory() else { return Vec::new() };
    let amended = |key: &str| directory.amendments.get(key).and_then(|value| value.as_str()).map(str::to_owned);
    let affixes = ["namePrefix", "nameSuffix"].into_iter().filter_map(amended).collect();
    let mut pending: Vec<(RepoPath, Option<String>, String)> =
        vec![(directory.path.clone(), amended("namespace"), affixes)];
    let (mut marks, mut entered) = (Vec::new(), HashSet::new());
    while let Some((path, namespace, affixes)) = pending.pop() {
        let Some(own) = render::references(tree, &path).ok().flatten().filter(|_| entered.insert(path.clone())) else {
            continue;
        };
        let declared = || Some(tree.documents(&own.file).ok()?.first()?["namespace"].as_str()?.to_owned());
        let (namespace, affixes) = (namespace.or_else(declared), affixes + &own.name_prefix + &own.name_suffix);
        pending.extend(own.directories.iter().map(|base| (base.clone(), namespace.clone(), affixes.clone())));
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
