//! Which kustomization names which file or directory, across the whole repository.

use std::collections::{BTreeSet, HashMap};

use rayon::prelude::*;

use super::damaged;
use crate::model::RepoPath;
use crate::render;
use crate::tree::Tree;

#[derive(Debug, Default)]
pub struct Graph {
    /// The directories of kustomizations that are not components, sorted.
    buildable: Vec<RepoPath>,
    /// For each file or directory, the directories whose kustomization names it.
    named_by: HashMap<RepoPath, Vec<RepoPath>>,
    /// Each broken kustomization's directory, with a file or base that it seems meant to name. These are in `named_by`.
    guessed: Vec<(RepoPath, RepoPath)>,
}

impl Graph {
    pub fn scan(tree: &Tree) -> Self {
        let is_kustomization = |file: &&RepoPath| {
            render::KUSTOMIZATION_FILES.contains(&file.file_name()) || render::is_misnamed_kustomization(tree, file)
        };
        let directories: BTreeSet<RepoPath> =
            tree.files().iter().filter(is_kustomization).map(RepoPath::parent).collect();
        let read = |directory: &RepoPath| {
            let references = render::references(tree, directory).ok().flatten();
            let guessed = damaged::meant_by(tree, directory, references.as_ref(), &directories);
            (references, guessed, directory.clone())
        };
        let scanned: Vec<_> = directories.par_iter().map(read).collect();

        let mut graph = Self::default();
        for (references, guessed, directory) in scanned {
            // One that cannot be read stays a candidate, so that its render reports why.
            if references.as_ref().is_none_or(|references| !references.is_component) {
                graph.buildable.push(directory.clone());
            }
            let named = references.into_iter().flat_map(|r| [r.file].into_iter().chain(r.files).chain(r.directories));
            graph.guessed.extend(guessed.iter().map(|path| (directory.clone(), path.clone())));
            for path in named.chain(guessed) {
                let path = tree.real(&path);
                graph.named_by.entry(path).or_default().push(directory.clone());
            }
        }
        graph
    }

    /// Kustomizations that no other includes.
    pub fn roots(&self) -> impl Iterator<Item = &RepoPath> {
        self.buildable.iter().filter(|directory| self.naming(directory).is_empty())
    }

    /// The directories whose kustomization names `path` itself.
    pub fn naming(&self, path: &RepoPath) -> &[RepoPath] {
        self.named_by.get(path).map_or(&[], Vec::as_slice)
    }

    /// What the broken kustomizations at or beneath the one in `directory` seem meant to name.
    pub fn guessed_bases<'a>(&'a self, directory: &'a RepoPath) -> impl Iterator<Item = &'a RepoPath> {
        let is_reached =
            move |broken: &RepoPath| broken == directory || self.readers_around(broken, broken).contains(directory);
        self.guessed.iter().filter(move |(broken, _)| is_reached(broken)).map(|(_, base)| base)
    }

    /// What the broken kustomization in `directory` itself seems meant to name.
    pub fn guessed_by<'a>(&'a self, directory: &'a RepoPath) -> impl Iterator<Item = &'a RepoPath> {
        self.guessed.iter().filter(move |(broken, _)| broken == directory).map(|(_, path)| path)
    }

    /// The files that a kustomization reads or seems meant to, however broken it and its bases are.
    pub fn files_beneath(&self, tree: &Tree, directory: &RepoPath) -> BTreeSet<RepoPath> {
        let (mut seen, mut pending) = (BTreeSet::new(), vec![directory.clone()]);
        while let Some(path) = pending.pop() {
            if seen.insert(path.clone()) && tree.is_dir(&path) {
                let own = render::references(tree, &path).ok().flatten().unwrap_or_default();
                pending.extend(own.files.into_iter().chain(own.directories).chain(self.guessed_by(&path).cloned()));
            }
        }
        seen.retain(|path| tree.is_file(path));
        seen
    }

    /// Whether `outer` includes `inner`, and no kustomization on the way does more than list others.
    pub fn only_gathers(&self, tree: &Tree, outer: &RepoPath, inner: &RepoPath) -> bool {
        let only_lists = |directory: &RepoPath| {
            let documents = render::kustomization_file(tree, directory).and_then(|file| tree.documents(&file).ok());
            let mut keys = documents.iter().flat_map(|all| all.iter()).filter_map(|each| each.as_object()).flatten();
            documents.is_some()
                && keys.all(|(key, _)| ["apiVersion", "kind", "metadata", "resources", "bases"].contains(&key.as_str()))
        };
        let above = self.readers_around(inner, inner);
        let is_on_the_way = |each: &&RepoPath| *each == outer || self.readers_around(each, each).contains(outer);
        above.contains(outer) && above.iter().filter(is_on_the_way).all(only_lists)
    }

    /// The kustomizations that read `file` by some way that does not lead through `directory`.
    pub fn readers_around(&self, file: &RepoPath, directory: &RepoPath) -> BTreeSet<RepoPath> {
        let mut readers = BTreeSet::new();
        let mut pending: Vec<&RepoPath> = self.naming(file).iter().collect();
        while let Some(reader) = pending.pop() {
            if reader != directory && readers.insert(reader.clone()) {
                pending.extend(self.naming(reader));
            }
        }
        readers
    }
}
