//! Follows deployers through the directories that they deploy, to the objects that only a render reveals.
//!
//! A parent patches its children and fills in their variables. A file that some deployer reads is therefore seen
//! through that deployer, and as it is written only if none does.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::sync::{Arc, Mutex, PoisonError};

use rayon::prelude::*;

use super::scan::{self, Scan, TopFile};
use crate::deployers::{self, ExpandContext, Expansion, Found, Identity, Known, ObjectKind};
use crate::model::{Directory, RepoPath, Source};
use crate::render::{self, Renderer};
use crate::tree::Tree;

/// Of deployers that deploy deployers.
const MAX_GENERATIONS: usize = 10;
/// What one deployer needs, such as a source or a ConfigMap, may turn up only behind another.
const MAX_ROUNDS: usize = 6;

/// The objects of interest that a directory renders.
#[derive(Default)]
struct View {
    objects: Vec<Found>,
    /// The seeds and entries that it reads.
    files: Arc<BTreeSet<RepoPath>>,
}

/// All that is deployed from one object on.
#[derive(Default)]
struct Reach {
    objects: Vec<Found>,
    views: Vec<Arc<View>>,
}

type Views = HashMap<RepoPath, Vec<(Directory, Arc<View>)>>;

struct Explorer<'a> {
    tree: &'a Tree,
    renderer: &'a Renderer,
    scan: &'a Scan,
    entry_files: HashSet<&'a RepoPath>,
    views: Mutex<Views>,
}

pub fn explore(tree: &Tree, renderer: &Renderer, scan: &Scan, live: &[Found], repository: &Identity) -> Known {
    let entry_files = scan.entries.iter().map(|entry| &entry.file).collect();
    let explorer = Explorer { tree, renderer, scan, entry_files, views: Mutex::default() };
    let tops: Vec<(&TopFile, Found)> = scan
        .entries
        .par_iter()
        .flat_map_iter(|entry| explorer.open(entry).into_iter().map(move |found| (entry, found)))
        .collect();
    let with_live =
        |in_git: Vec<Found>| deployers::index(in_git.into_iter().chain(live.iter().cloned()).collect(), repository);

    let mut known = with_live(tops.iter().map(|(_, found)| found.clone()).collect());
    for _ in 0..MAX_ROUNDS {
        let next = with_live(explorer.round(&tops, live, &known));
        let is_settled = next.all.iter().map(key).eq(known.all.iter().map(key));
        known = next;
        if is_settled {
            return known;
        }
    }
    tracing::warn!(
        "the search for Argo CD and Flux objects stopped after {MAX_ROUNDS} rounds; list any app that it missed in the config"
    );
    known
}

/// Views are kept, so an object that is found again is the same allocation.
fn key(found: &Found) -> (usize, RepoPath, Option<String>) {
    (Arc::as_ptr(&found.object).addr(), found.home.clone(), found.namespace.clone())
}

/// What makes a live object and one in git the same deployer of the same directories.
fn name_and_paths(found: &Found) -> (&str, Vec<Option<RepoPath>>) {
    (found.name(), deployers::git_sources(found).into_iter().map(|source| source.path).collect())
}

fn deploys(found: &&Found) -> bool {
    matches!(found.kind, ObjectKind::Application | ObjectKind::Kustomization)
}

impl Explorer<'_> {
    fn open(&self, entry: &TopFile) -> Vec<Found> {
        let home = entry.file.parent();
        let objects = if entry.is_kustomization {
            self.view(&Directory::lenient(home.clone())).objects.clone()
        } else {
            let documents = self.tree.documents(&entry.file).unwrap_or_default();
            self.keep(scan::objects(&documents), &Arc::new(BTreeSet::from([entry.file.clone()])))
        };
        objects.into_iter().map(|found| Found { home: home.clone(), ..found }).collect()
    }

    fn keep<'v>(
        &self,
        objects: impl Iterator<Item = &'v serde_json::Value>,
        files: &Arc<BTreeSet<RepoPath>>,
    ) -> Vec<Found> {
        let kept = objects.filter(|object| self.scan.keeps(object)).filter_map(|object| Found::new(object.clone()));
        kept.map(|found| Found { files: files.clone(), ..found }).collect()
    }

    /// Every object in git, given what is known so far.
    fn round(&self, tops: &[(&TopFile, Found)], live: &[Found], known: &Known) -> Vec<Found> {
        let reaches: Vec<Reach> = tops.par_iter().map(|(_, top)| self.reach(top, known)).collect();
        // Git's copy of an object is followed in preference to the live one, which a snapshot holds only in part.
        let in_git = tops.iter().map(|(_, top)| top).chain(reaches.iter().flat_map(|reach| &reach.objects));
        let in_git: HashSet<_> = in_git.filter(deploys).map(name_and_paths).collect();
        let only_live = live.par_iter().filter(deploys).filter(|found| !in_git.contains(&name_and_paths(found)));
        let live_reaches: Vec<Reach> = only_live.map(|found| self.reach(found, known)).collect();

        let views = reaches.iter().chain(&live_reaches).flat_map(|reach| &reach.views);
        let deployed: HashSet<&RepoPath> = views.flat_map(|view| view.files.iter()).collect();
        let mut found: Vec<&Found> = Vec::new();
        for ((entry, top), reach) in tops.iter().zip(&reaches) {
            if !deployed.contains(&entry.file) {
                found.extend([top].into_iter().chain(&reach.objects));
            } else if reach.views.iter().any(|view| view.files.contains(&entry.file)) {
                // It deploys itself, as after `flux bootstrap`, and so is among what it reaches.
                found.extend(&reach.objects);
            }
        }
        found.extend(live_reaches.iter().flat_map(|reach| &reach.objects));
        let mut seen = HashSet::new();
        found.into_iter().filter(|found| seen.insert(key(found))).cloned().collect()
    }

    fn reach(&self, top: &Found, known: &Known) -> Reach {
        let (mut reach, mut generation, mut seen) = (Reach::default(), vec![top.clone()], HashSet::new());
        for _ in 0..MAX_GENERATIONS {
            let deployed: Vec<_> = generation.par_iter().flat_map_iter(|parent| self.children(parent, known)).collect();
            generation.clear();
            for (view, children) in deployed.into_iter().filter(|(view, _)| seen.insert(Arc::as_ptr(view))) {
                generation.extend(children.iter().filter(deploys).cloned());
                reach.objects.extend(children);
                reach.views.push(view);
            }
        }
        reach
    }

    /// For each directory that an object deploys, the view and its objects as that deployer places them.
    fn children(&self, parent: &Found, known: &Known) -> Vec<(Arc<View>, Vec<Found>)> {
        let open = |target| {
            let Expansion::App(candidate) = target else { return None };
            let Source::Directory(directory) = &candidate.app.source else { return None };
            let view = self.view(directory);
            let home = if parent.is_live() { &directory.path } else { &parent.home };
            let place = |found: &Found| {
                let namespace = found.namespace.clone().or_else(|| candidate.app.namespace.clone());
                Found { namespace, home: home.clone(), ..found.clone() }
            };
            let children = view.objects.iter().map(place).collect();
            Some((view, children))
        };
        let context = ExpandContext { tree: self.tree, known, written: &self.scan.applications };
        deployers::expand(context, parent).into_iter().filter_map(open).collect()
    }

    fn view(&self, directory: &Directory) -> Arc<View> {
        let views = || self.views.lock().unwrap_or_else(PoisonError::into_inner);
        let find = |views: &Views| {
            views.get(&directory.path)?.iter().find(|(known, _)| known == directory).map(|(_, view)| view.clone())
        };
        if let Some(view) = find(&views()) {
            return view;
        }
        let view = Arc::new(self.render(directory).unwrap_or_default());
        let mut views = views();
        find(&views).unwrap_or_else(|| {
            views.entry(directory.path.clone()).or_default().push((directory.clone(), view.clone()));
            view
        })
    }

    /// `None` if it reads no seed, or does not render. The directory is an app too, and its failure is reported there.
    fn render(&self, directory: &Directory) -> Option<View> {
        let source = Source::Directory(directory.clone());
        let mut files = (!self.scan.seeds.is_empty()).then(|| render::inputs(self.tree, &source))?.ok()?.files;
        files.retain(|file| self.scan.seeds.contains(file) || self.entry_files.contains(file));
        let rendered = (!files.is_empty()).then(|| self.renderer.read(self.tree, &source))?.ok()?;
        let files = Arc::new(files);
        Some(View { objects: self.keep(rendered.objects.iter(), &files), files })
    }
}
