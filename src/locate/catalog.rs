//! The apps of a repository, and who reads which file.

use std::collections::{BTreeSet, HashMap};
use std::sync::OnceLock;

use rayon::prelude::*;

use super::gitops::{Discovered, Follower};
use super::graph::Graph;
use super::located::Located;
use super::values_files;
use crate::model::{App, Chain, Change, Code, Directory, Finding, RepoPath, Source};
use crate::render::{self, Renderer};
use crate::tree::Tree;

pub struct Catalog {
    pub apps: Vec<Located>,
    pub graph: Graph,
    gitops: Discovered,
    /// Apps that were not rendered, since they are outside this run. An edit must not change them either.
    bystanders: Vec<App>,
    tree: Tree,
    /// Indices into `apps`.
    by_id: HashMap<String, Vec<usize>>,
    /// How many apps deploy each directory.
    deployments: HashMap<RepoPath, usize>,
    /// Indices into `apps` followed by `bystanders`. Only a run that writes needs them.
    readers: OnceLock<HashMap<RepoPath, Vec<usize>>>,
}

impl Catalog {
    pub fn new(tree: &Tree, apps: Vec<Located>, bystanders: Vec<App>, graph: Graph, gitops: Discovered) -> Self {
        let mut deployments: HashMap<RepoPath, usize> = HashMap::new();
        for app in apps.iter().map(|each| &each.app).chain(&bystanders) {
            if let Source::Directory(directory) = &app.source {
                *deployments.entry(directory.path.clone()).or_default() += 1;
            }
        }
        let mut by_id: HashMap<String, Vec<usize>> = HashMap::new();
        apps.iter().enumerate().for_each(|(index, each)| by_id.entry(each.app.id.clone()).or_default().push(index));
        Self { apps, graph, gitops, bystanders, by_id, deployments, tree: tree.clone(), readers: OnceLock::new() }
    }

    /// The app that decisions and pull requests know by these two names.
    pub fn find(&self, environment: &str, id: &str) -> Option<&Located> {
        let mut namesakes = self.by_id.get(id)?.iter().map(|&index| &self.apps[index]);
        namesakes.find(|each| each.app.environment.as_deref().is_none_or(|name| name == environment))
    }

    /// Builds the index of readers with every core. Call it before asking from parallel work, which would wait.
    pub fn index_readers(&self) {
        if self.readers.get().is_none() {
            let _ = self.readers.set(self.find_readers());
        }
    }

    /// The other apps whose render reads `file`, less the unused directories that do nothing but gather this app.
    pub fn other_readers(&self, app: &App, file: &RepoPath) -> Vec<&App> {
        self.index_readers();
        let indices = self.readers.get().and_then(|readers| readers.get(file)).into_iter().flatten();
        let is_unused = |index: usize| self.apps.get(index).is_some_and(|located| !located.in_use);
        let counts = |&&index: &&usize| !is_unused(index) || !self.only_gathers(self.app(index), app);
        indices.filter(counts).map(|&index| self.app(index)).filter(|other| *other != app).collect()
    }

    /// The apps whose chain has a link that is made from `file`.
    pub fn below<'a>(&'a self, file: &'a RepoPath) -> impl Iterator<Item = &'a App> {
        let all = self.apps.iter().map(|each| &each.app).chain(&self.bystanders);
        all.filter(move |app| app.chains.iter().flat_map(Chain::all_links).any(|link| link.files.contains(file)))
    }

    pub fn follower<'a>(&'a self, renderer: &'a Renderer, tree: &'a Tree) -> Follower<'a> {
        self.gitops.follower(renderer, tree)
    }

    /// The app's source as the layers above it give it in another tree. `None` if they do not deploy it there.
    pub fn source_in(&self, renderer: &Renderer, tree: &Tree, app: &App) -> Result<Option<Source>, render::Error> {
        match app.chains.iter().find(|chain| !chain.is_live()) {
            Some(chain) if app.has_sizes_above() => self.follower(renderer, tree).source(app, chain),
            _ => Ok(Some(app.source.clone())),
        }
    }

    /// What its deployers and those above them make of changes that are sound in git: one for each workload and cause.
    pub fn cautions(&self, located: &Located, changes: &[Change]) -> Vec<Finding> {
        let mut all = BTreeSet::new();
        for change in changes {
            let above = self.gitops.parents.cautions(&located.app, &change.file);
            let messages = located.cautions(change).into_iter().chain(above);
            all.extend(messages.map(|message| (&change.environment, &change.workload, message)));
        }
        let caution = |(environment, workload, message): (&String, _, String)| {
            Finding::new(Code::Caution, message).environment(environment).app(&located.app.id).workload(workload)
        };
        all.into_iter().map(caution).collect()
    }

    /// Why an edit of `file` for this app may change something that cannot be rendered, and what to do about that.
    pub fn unseen_reader(&self, app: &App, file: &RepoPath) -> Option<String> {
        self.gitops.unseen.reader(app, file).or_else(|| {
            let stray = self.values_of_unknown_parent(app, file)?;
            Some(format!(
                "No known app is made from {stray}, and whatever is may read {file} too; list that under `roots`, or \
                 move this app's entry to its environment's values file"
            ))
        })
    }

    /// A values file that no app is made from, and that lies where another environment's would, if `file` holds the
    /// defaults of a parent chart that has values of its own.
    fn values_of_unknown_parent(&self, app: &App, file: &RepoPath) -> Option<&RepoPath> {
        let links = app.chains.iter().flat_map(|chain| &chain.links).filter(|link| link.files.contains(file));
        let own = Vec::from_iter(links.flat_map(|link| values_files::overriding(&self.tree, link, file)));
        let is_used = |other: &RepoPath| {
            let lists_it = |app: &&App| app.paths().contains(&other);
            self.below(other).next().is_some() || self.other_readers(app, other).iter().any(lists_it)
        };
        let beside = |own: &&RepoPath| {
            self.tree.files().iter().find(|other| values_files::is_sibling(&self.tree, own, other) && !is_used(other))
        };
        own.iter().find_map(beside)
    }

    pub fn is_read(&self, file: &RepoPath) -> bool {
        self.index_readers();
        self.readers.get().is_some_and(|readers| readers.contains_key(file))
    }

    /// Whether `file` is this app's own: under its directory, and read by no other app or kustomization.
    /// `kustomizations` are the directories that the app itself includes.
    pub fn is_own(&self, app: &App, kustomizations: &BTreeSet<RepoPath>, file: &RepoPath) -> bool {
        let Some(directory) = app.source.directory() else { return false };
        // A directory and the releases in it are one deployment.
        let is_kin = |other: &&App| {
            other.source.directory() == Some(directory)
                && other.environment == app.environment
                && matches!((&app.source, &other.source), (Source::Release(_), _) | (_, Source::Release(_)))
        };
        file.is_within(&directory.path)
            && self.tree.resolve(file).as_ref() == Some(file)
            && self.graph.readers_around(file, &directory.path).is_subset(kustomizations)
            && self.other_readers(app, file).iter().all(is_kin)
    }

    /// Whether another app deploys the same directory, to another namespace or cluster.
    pub fn has_twin(&self, app: &App) -> bool {
        app.source.directory().and_then(|each| self.deployments.get(&each.path)).is_some_and(|&count| count > 1)
    }

    /// Whether there is an app with this id that this run leaves aside.
    pub fn has_bystander(&self, id: &str) -> bool {
        self.bystanders.iter().any(|app| app.is_behind(id))
    }

    fn app(&self, index: usize) -> &App {
        self.apps.get(index).map_or_else(|| &self.bystanders[index - self.apps.len()], |located| &located.app)
    }

    fn only_gathers(&self, outer: &App, inner: &App) -> bool {
        let directories = outer.source.directory().zip(inner.source.directory());
        directories.is_some_and(|(outer, inner)| self.graph.only_gathers(&self.tree, &outer.path, &inner.path))
    }

    fn find_readers(&self) -> HashMap<RepoPath, Vec<usize>> {
        let files_of = |index: usize| {
            let source = &self.app(index).source;
            // A broken kustomization reads its bases again once it is mended.
            let guessed = source.directory().into_iter().flat_map(|own| self.graph.guessed_bases(&own.path));
            let guessed =
                guessed.map(|path| Source::Directory(Directory { path: path.clone(), ..Directory::default() }));
            let inputs = |source: &Source| render::input_files(&self.tree, source);
            let mut files = inputs(source);
            files.extend(guessed.flat_map(|base| inputs(&base)));
            (index, files)
        };
        let read: Vec<_> = (0..self.apps.len() + self.bystanders.len()).into_par_iter().map(files_of).collect();
        let mut readers: HashMap<RepoPath, Vec<usize>> = HashMap::new();
        for (index, files) in read {
            for file in files {
                readers.entry(self.tree.real(&file)).or_default().push(index);
            }
        }
        readers
    }
}
