//! The apps of a repository with what they render, and who reads which file.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::sync::{Arc, OnceLock};

use rayon::prelude::*;

use super::Graph;
use super::gitops::{self, Discovered};
use crate::deployers::skipped_by_flux;
use crate::model::{
    App, Code, Directory, Finding, Inventory, Origin, RepoPath, Resource, Severity, Source, WorkloadId,
};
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
    /// The containers' resources whose size in git is not certain, and so must stay. `findings` says why.
    pub withheld: Vec<(WorkloadId, String, Resource)>,
    /// The objects that Flux never updates, each with the annotation that says so.
    pub skipped: Vec<(WorkloadId, String)>,
}

/// Renders an app. The Flux HelmReleases among its objects follow it, each as an app of its own.
pub fn read(renderer: &Renderer, tree: &Tree, app: &App, gitops: &Discovered) -> Vec<Located> {
    let rendered = renderer.read_reduced(tree, &app.source);
    let releases = match (&app.source, &rendered) {
        (Source::Directory(_), Ok(rendered)) => gitops::releases(app, &rendered.objects, gitops),
        _ => Vec::new(),
    };
    let own = Located::new(app.clone(), rendered);
    let releases = releases.into_par_iter().map(|release| {
        let rendered = renderer.read_reduced(tree, &release.source);
        Located::new(release, rendered)
    });
    rayon::iter::once(own).chain(releases).collect()
}

impl Located {
    pub fn new(app: App, rendered: Result<render::Rendered, render::Error>) -> Self {
        let in_use = app.origin != Origin::Scanned;
        let mut located =
            Self { app, contents: None, findings: Vec::new(), in_use, withheld: Vec::new(), skipped: Vec::new() };
        match rendered {
            Ok(rendered) => located.take_in(rendered),
            Err(error) => located.note(failure(&located.app, &error)),
        }
        located
    }

    fn take_in(&mut self, rendered: render::Rendered) {
        let namespace = self.app.namespace.as_deref();
        let (mut inventory, unreadable) = Inventory::from_objects(&rendered.objects, namespace);
        inventory.gitops = Vec::new();
        if matches!(self.app.source, Source::Directory(_)) {
            let skipped = |object| skipped_by_flux(object).map(|mark| (WorkloadId::of(object, namespace), mark));
            self.skipped = rendered.objects.iter().filter_map(skipped).collect();
        }
        let warn = |problem| Finding::new(Code::RenderFailed, problem).severity(Severity::Warning);
        unreadable.into_iter().map(warn).chain(rendered.warnings).for_each(|finding| self.note(finding));

        let (mut seen, mut repeated) = (HashSet::new(), BTreeSet::new());
        inventory.workloads.retain(|workload| {
            let is_first = workload.id.name.is_empty() || seen.insert(workload.id.clone());
            repeated.extend((!is_first).then(|| workload.id.clone()));
            is_first
        });
        for workload in inventory.workloads.iter().filter(|workload| repeated.contains(&workload.id)) {
            let all = workload.pod.containers.iter().flat_map(|each| Resource::ALL.map(|it| (each.name.clone(), it)));
            self.withheld.extend(all.map(|(container, resource)| (workload.id.clone(), container, resource)));
            let message = format!("{} renders it twice, so it is not sized; remove one of the two.", self.app.id);
            self.note(Finding::new(Code::Unwritable, message).workload(&workload.id));
        }
        self.contents = Some(Arc::new(inventory));
    }

    /// Withholds each size that comes from a `postBuild` variable which an unread source may set.
    pub fn withhold_uncertain_sizes(&mut self, renderer: &Renderer, tree: &Tree) {
        let variables = self.app.source.directory().and_then(|directory| directory.variables.as_ref());
        let Some(unread) = variables.filter(|_| self.contents.is_some()).map(|all| all.unread.join(" or ")) else {
            return;
        };
        for (workload, container, resource) in renderer.uncertain_sizes(tree, &self.app) {
            let message = format!(
                "Its {resource} stays: it comes from a `postBuild` variable that {unread} may set, which is not read. \
                 Set the variable under `substitute`, or in a ConfigMap in git that comes last in `substituteFrom`."
            );
            let finding = Finding::new(Code::SecretValues, message).workload(&workload);
            self.note(finding.container(&container).resource(resource));
            self.withheld.push((workload, container, resource));
        }
    }

    fn note(&mut self, finding: Finding) {
        self.findings.push(Finding { environment: self.app.environment.clone(), ..finding.app(&self.app.id) });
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
            let inputs = |source: &Source| render::inputs(&self.tree, source).unwrap_or_default().files;
            let mut files = inputs(source);
            files.extend(guessed.flat_map(|base| inputs(&base)));
            (index, files)
        };
        let read: Vec<_> = (0..self.apps.len() + self.bystanders.len()).into_par_iter().map(files_of).collect();
        let mut readers: HashMap<RepoPath, Vec<usize>> = HashMap::new();
        for (index, files) in read {
            for file in files {
                readers.entry(self.tree.resolve(&file).unwrap_or(file)).or_default().push(index);
            }
        }
        readers
    }
}
