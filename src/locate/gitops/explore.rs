//! Follows deployers through the directories and charts that they deploy, to the objects that only a render reveals.
//!
//! A parent patches its children and fills in their variables. A file that some deployer reads is therefore seen
//! through that deployer, and as it is written only if none does.

use std::collections::{BTreeSet, HashSet};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use rayon::prelude::*;

use super::levels::{Level, Levels, View};
use super::scan::TopFile;
use crate::deployers::{self, Found, Known, MAX_APPS};
use crate::model::{App, Chain, Destination, Directory, RepoPath, Root, Source};
use crate::yaml::text;

/// How often one directory or chart may be in a chain, with other values each time, before that counts as a loop.
const MAX_REPEATS: usize = 4;
/// What one deployer needs, such as a source or a ConfigMap, may turn up only behind another.
const MAX_ROUNDS: usize = 6;

/// All that is deployed from one object on.
#[derive(Default)]
struct Descendants {
    objects: Vec<Found>,
    views: Vec<Arc<View>>,
    /// Why some of it was not followed, each as a sentence.
    refusals: Vec<String>,
}

impl Descendants {
    fn add(&mut self, other: Self) {
        self.objects.extend(other.objects);
        self.views.extend(other.views);
        self.refusals.extend(other.refusals);
    }

    fn deployed(&self) -> impl Iterator<Item = &RepoPath> {
        let mut seen = HashSet::new();
        self.views.iter().filter(move |view| seen.insert(Arc::as_ptr(view))).flat_map(|view| view.deployed.iter())
    }

    /// With those of the top files that render neither alone nor as some deployer amends them.
    fn unrendered(&self, tops: &[(RepoPath, Level)]) -> Vec<Source> {
        let is_lost = |(file, level): &&(RepoPath, Level)| {
            level.view.failure.is_some() && self.deployed().all(|each| each != file)
        };
        let (mut seen, tops) = (HashSet::new(), tops.iter().filter(is_lost).map(|(_, level)| &level.view));
        let views = self.views.iter().chain(tops).filter(|view| seen.insert(Arc::as_ptr(view)));
        views.filter_map(|view| Some(view.failure.as_ref()?.0.clone())).collect()
    }
}

/// The directory or chart that a chain keeps coming back to.
struct Loop(Option<RepoPath>);

struct Explorer<'a> {
    levels: &'a Levels<'a>,
    roots: &'a [App],
    known: &'a Known,
}

#[derive(Default)]
pub struct Explored {
    pub known: Known,
    /// Why some chains were cut short.
    pub refusals: BTreeSet<String>,
    /// The directories and charts that may hold deployers, and do not render.
    pub unrendered: Vec<Source>,
}

pub fn explore(levels: &Levels, roots: &[App], live: &[Found], index: impl Fn(Vec<Found>) -> Known) -> Explored {
    let open = |entry: &TopFile| {
        let home = entry.file.parent();
        let root = match entry.is_kustomization {
            true => Root::Rendered(Arc::new(Source::Directory(Directory::lenient(home.clone())))),
            false => Root::Manifest(entry.file.clone()),
        };
        let chain = Chain { root, home, destinations: vec![Destination::Own(None)], ..Chain::default() };
        (entry.file.clone(), levels.top(chain))
    };
    let opened: Vec<(RepoPath, Level)> = levels.scan.entries.par_iter().map(open).collect();
    let tops = opened.iter().flat_map(|(file, level)| level.objects(|_| true).map(move |found| (file.clone(), found)));
    let tops = Vec::from_iter(tops);
    let with_live = |in_git: Vec<Found>| index(in_git.into_iter().chain(live.iter().cloned()).collect());

    let known = with_live(tops.iter().map(|(_, found)| found.clone()).collect());
    let mut explored = Explored { known, ..Explored::default() };
    for _ in 0..MAX_ROUNDS {
        let all = Explorer { levels, roots, known: &explored.known }.round(&tops, live);
        let unrendered = all.unrendered(&opened);
        let known = with_live(all.objects);
        let is_settled = known.all.iter().map(key).eq(explored.known.all.iter().map(key));
        explored = Explored { known, refusals: all.refusals.into_iter().collect(), unrendered };
        if is_settled {
            return explored;
        }
    }
    tracing::warn!(
        "the search for Argo CD and Flux objects stopped after {MAX_ROUNDS} rounds; list any app that it missed in the config"
    );
    explored
}

fn key(found: &Found) -> (usize, RepoPath, Option<String>, Option<String>, Vec<Destination>) {
    let Chain { home, root_of, destinations, .. } = &*found.above;
    (Arc::as_ptr(&found.object).addr(), home.clone(), found.namespace.clone(), root_of.clone(), destinations.clone())
}

/// What makes a live object and one in git the same deployer of the same directories.
fn name_and_paths(found: &Found) -> (&str, Vec<Option<RepoPath>>) {
    (found.name(), deployers::git_sources(found).into_iter().map(|source| source.path).collect())
}

fn deploys(found: &&Found) -> bool {
    deployers::deploys(&found.object)
}

/// Whether a deployer's source is what the config calls a root.
pub fn is_root(root: &App, source: &Source) -> bool {
    match (&root.source, source) {
        (Source::Chart(own), Source::Chart(other)) => {
            own.location == other.location && own.values_files().eq(other.values_files())
        }
        (Source::Directory(own), Source::Directory(other)) => own.path == other.path,
        _ => false,
    }
}

impl Explorer<'_> {
    /// Every object in git, given what is known so far.
    fn round(&self, tops: &[(RepoPath, Found)], live: &[Found]) -> Descendants {
        let mut all = Descendants::default();
        self.roots.par_iter().map(|root| self.of_root(root)).collect::<Vec<_>>().into_iter().for_each(|it| all.add(it));
        let under_roots: HashSet<RepoPath> = all.deployed().cloned().collect();
        let tops = Vec::from_iter(tops.iter().filter(|(file, _)| !under_roots.contains(file)));
        let below: Vec<Descendants> = tops.par_iter().map(|(_, top)| self.of_object(top)).collect();
        // Git's copy of an object is followed in preference to the live one, which a snapshot holds only in part.
        let in_git = tops.iter().map(|(_, top)| top).chain(below.iter().chain([&all]).flat_map(|each| &each.objects));
        let in_git: HashSet<_> = in_git.filter(deploys).map(name_and_paths).collect();
        let only_live = live.par_iter().filter(deploys).filter(|found| !in_git.contains(&name_and_paths(found)));
        let below_live: Vec<Descendants> = only_live.map(|found| self.of_object(found)).collect();
        drop(in_git);

        let deployed: HashSet<RepoPath> =
            below.iter().chain(&below_live).flat_map(Descendants::deployed).cloned().collect();
        for ((file, top), below) in tops.into_iter().zip(below) {
            if !deployed.contains(file) {
                all.objects.push(top.clone());
                all.add(below);
            } else if below.views.iter().any(|view| view.deployed.contains(file)) {
                // It deploys itself, as after `flux bootstrap`, and so is among its own descendants.
                all.add(below);
            }
        }
        below_live.into_iter().for_each(|below| all.add(below));
        let mut seen = HashSet::new();
        all.objects.retain(|found| seen.insert(key(found)));
        all
    }

    fn of_root(&self, root: &App) -> Descendants {
        let level = self.levels.top(root.chains.first().cloned().unwrap_or_default());
        let deploys_it = |found: &Found| {
            let is_it = |each: &deployers::GitSource| each.path.as_ref() == root.source.path();
            let below = || self.levels.below(found, self.levels.context(self.known, &[]));
            deployers::git_sources(found).iter().any(is_it)
                && below().iter().flat_map(|level| &level.source).any(|source| is_root(root, source))
        };
        // Where it deploys itself, that deployer's patches and variables apply to it.
        let own_deployer = level.objects(deploys_it).next();
        match own_deployer {
            Some(deployer) => self.of_object(&deployer),
            None => self.of_level(level, &root.id, &[], &AtomicUsize::new(0)).unwrap_or_default(),
        }
    }

    fn of_object(&self, top: &Found) -> Descendants {
        self.descend(top, &[], &AtomicUsize::new(0)).unwrap_or_default()
    }

    /// Depth first, so that a loop shows before it has branched. `count` is of the objects beneath one top.
    fn descend(&self, parent: &Found, above: &[&Source], count: &AtomicUsize) -> Result<Descendants, Loop> {
        let (mut all, title) =
            (Descendants::default(), format!("{} `{}`", text(&parent.object["kind"]), parent.name()));
        for level in self.levels.below(parent, self.levels.context(self.known, &[])) {
            let is_a_root = level.source.iter().any(|source| self.roots.iter().any(|root| is_root(root, source)));
            if parent.above.root_of.is_some() || !is_a_root {
                all.add(self.of_level(level, &title, above, count)?);
            }
        }
        Ok(all)
    }

    fn of_level(&self, level: Level, title: &str, above: &[&Source], count: &AtomicUsize) -> Result<Descendants, Loop> {
        let mut all = Descendants { views: vec![level.view.clone()], ..Descendants::default() };
        // An app that manages itself or its parent adds nothing by that.
        if level.source.as_ref().is_some_and(|source| above.contains(&source)) {
            return Ok(all);
        }
        let children = Vec::from_iter(level.objects(|_| true));
        let deployers = Vec::from_iter(children.iter().filter(deploys));
        let path = level.source.as_ref().map(Source::path);
        let repeats = above.iter().filter(|source| Some(source.path()) == path).count();
        if repeats >= MAX_REPEATS && !deployers.is_empty() {
            return Err(Loop(path.flatten().cloned()));
        }
        let add = |so_far: usize| Some(so_far + deployers.len()).filter(|sum| *sum <= MAX_APPS);
        if level.view.is_refused || count.fetch_update(Ordering::Relaxed, Ordering::Relaxed, add).is_err() {
            all.refusals.push(format!(
                "What {title} deploys is not followed: its root would have more than the limit of {MAX_APPS} apps. \
                 Narrow it, or list the apps to size under `environments` in .rightsizer.yaml."
            ));
            return Ok(all);
        }
        let above = Vec::from_iter(above.iter().copied().chain(&level.source));
        let below = deployers.par_iter().map(|child| self.descend(child, &above, count));
        match below.collect::<Result<Vec<_>, Loop>>() {
            Ok(below) => {
                all.objects = children;
                below.into_iter().for_each(|each| all.add(each));
            }
            // It is cut where it first comes back, so that the apps beside it are still found.
            Err(Loop(again)) if repeats <= 1 && path == Some(again.as_ref()) => all.refusals.push(format!(
                "What {title} deploys is not followed: it loops, and comes back to {} more than {MAX_REPEATS} times. \
                 Make it stop deploying itself with new values.",
                again.map_or_else(|| "its chart".to_owned(), |path| path.to_string())
            )),
            Err(other) => return Err(other),
        }
        Ok(all)
    }
}
