//! The apps of a repository with what they render, and who reads which file.

use std::collections::{BTreeSet, HashMap};
use std::sync::{Arc, OnceLock};

use rayon::prelude::*;

use super::Graph;
use super::gitops::{self, Discovered};
use crate::model::{App, Code, Finding, Inventory, Origin, RepoPath, Severity, Source};
use crate::render::{self, Renderer};
use crate::tree::Tree;

/// An app, and the little that is kept of its render.
#[derive(Clone, Debug)]
pub struct Located {
    pub app: App,
    /// `None` if it did not render; `findings` says why.
    pub contents: Option<Arc<Inventory>>,
    pub findings: Vec<Finding>,
    /// False for a directory that only a scan found, until a live workload matches it.
    pub in_use: bool,
}

/// Renders an app. The Flux HelmReleases among its objects follow it, each as an app of its own.
pub fn read(renderer: &Renderer, tree: &Tree, app: &App, gitops: &Discovered) -> Vec<Located> {
    let rendered = renderer.read(tree, &app.source);
    let releases = match (&app.source, &rendered) {
        (Source::Directory(_), Ok(rendered)) => gitops::releases(app, &rendered.objects, gitops),
        _ => Vec::new(),
    };
    let own = Located::new(app.clone(), rendered);
    let releases = releases.into_par_iter().map(|release| {
        let rendered = renderer.read(tree, &release.source);
        Located::new(release, rendered)
    });
    rayon::iter::once(own).chain(releases).collect()
}

impl Located {
    pub fn new(app: App, rendered: Result<render::Rendered, render::Error>) -> Self {
        let in_use = app.origin != Origin::Scanned;
        let (contents, findings) = match rendered {
            Ok(rendered) => {
                let (mut inventory, unreadable) = Inventory::from_objects(&rendered.objects, app.namespace.as_deref());
                inventory.gitops = Vec::new();
                let warn = |problem| Finding::new(Code::RenderFailed, problem).severity(Severity::Warning);
                (Some(Arc::new(inventory)), unreadable.into_iter().map(warn).chain(rendered.warnings).collect())
            }
            Err(error) => (None, vec![failure(&app, &error)]),
        };
        let findings = findings
            .into_iter()
            .map(|finding: Finding| Finding { environment: app.environment.clone(), ..finding.app(&app.id) });
        Self { findings: findings.collect(), app, contents, in_use }
    }

    pub fn workloads(&self) -> &[crate::model::Workload] {
        self.contents.as_ref().map_or(&[], |contents| &contents.workloads)
    }
}

fn failure(app: &App, error: &render::Error) -> Finding {
    match error {
        render::Error::RemoteHost(_) => Finding::new(Code::RemoteHost, format!("{} is skipped: {error}", app.id)),
        render::Error::Unsupported(_) => Finding::new(Code::Unwritable, format!("{} is skipped: {error}", app.id)),
        _ => {
            let severity = if app.origin == Origin::Scanned { Severity::Warning } else { Severity::Error };
            Finding::new(Code::RenderFailed, format!("{} does not render: {error}", app.id)).severity(severity)
        }
    }
}

pub struct Catalog {
    pub apps: Vec<Located>,
    pub graph: Graph,
    /// Apps that were not rendered, since they are outside this run. An edit must not change them either.
    bystanders: Vec<App>,
    tree: Tree,
    /// How many apps deploy each directory.
    deployments: HashMap<RepoPath, usize>,
    /// Indices into `apps` followed by `bystanders`. Only a run that writes needs them.
    readers: OnceLock<HashMap<RepoPath, Vec<usize>>>,
}

impl Catalog {
    pub fn new(tree: &Tree, apps: Vec<Located>, bystanders: Vec<App>, graph: Graph) -> Self {
        let mut deployments: HashMap<RepoPath, usize> = HashMap::new();
        for app in apps.iter().map(|each| &each.app).chain(&bystanders) {
            if let Source::Directory(directory) = &app.source {
                *deployments.entry(directory.path.clone()).or_default() += 1;
            }
        }
        Self { apps, graph, bystanders, deployments, tree: tree.clone(), readers: OnceLock::new() }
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
        let is_release_of = |app: &App| id.strip_prefix(&app.id).is_some_and(|rest| rest.starts_with(':'));
        self.bystanders.iter().any(|app| app.id == id || is_release_of(app))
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
            let inputs = render::inputs(&self.tree, &self.app(index).source).ok()?;
            Some((index, inputs.files))
        };
        let read: Vec<_> = (0..self.apps.len() + self.bystanders.len()).into_par_iter().filter_map(files_of).collect();
        let mut readers: HashMap<RepoPath, Vec<usize>> = HashMap::new();
        for (index, files) in read {
            for file in files {
                readers.entry(self.tree.resolve(&file).unwrap_or(file)).or_default().push(index);
            }
        }
        readers
    }
}
