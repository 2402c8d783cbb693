//! Lists a repository's apps: those of the config, or else those that Argo CD, Flux and a scan reveal.

use std::collections::{BTreeSet, HashMap};

use rayon::prelude::*;

use super::gitops::{self, Discovered};
use super::{Graph, Located, configured};
use crate::config::Config;
use crate::deployers::Identity;
use crate::log;
use crate::model::{App, Cluster, Directory, Finding, Origin, RepoPath, Source};
use crate::render::{self, Renderer};
use crate::tree::Tree;

pub struct Discovery {
    /// Flux HelmReleases are not among them; [`Self::read`] finds those in each directory's render.
    pub apps: Vec<App>,
    /// Apps that Argo CD or Flux deploy and the config leaves out, that other clusters run, or that are unwritable.
    /// They are never sized, and never disturbed.
    pub unlisted: Vec<App>,
    pub gitops: Discovered,
    pub graph: Graph,
    pub findings: Vec<Finding>,
}

impl Discovery {
    /// Renders each app. The Flux HelmReleases among its objects follow it, each as an app of its own.
    pub fn read(&self, renderer: &Renderer, tree: &Tree) -> Vec<Located> {
        let progress = log::progress("Reading apps", self.apps.len());
        let read = |app: &App| {
            let rendered = renderer.read_reduced(tree, &app.source);
            let releases = gitops::releases(app, rendered.as_ref().map_or(&[], |it| &it.objects), &self.gitops);
            let releases = releases.into_par_iter().map(|release| {
                let rendered = renderer.read_reduced(tree, &release.source);
                Located::new(release, rendered)
            });
            progress.inc(1);
            let located = Located::if_left_over(app, tree).unwrap_or_else(|| Located::new(app.clone(), rendered));
            rayon::iter::once(located).chain(releases)
        };
        self.apps.par_iter().flat_map(read).collect()
    }
}

pub fn discover(
    tree: &Tree,
    renderer: &Renderer,
    config: &Config,
    clusters: &[Cluster],
    repository: &Identity,
) -> Discovery {
    let graph = Graph::scan(tree);
    let gitops = gitops::discover(tree, renderer, &graph, config, clusters, repository);
    let (mut apps, unlisted, findings) = if config.lists_apps() {
        let deployed = [gitops.apps.as_slice(), &gitops.of_other_clusters, &gitops.read_only].concat();
        let (mut apps, mut findings) = configured::apps(tree, config, &deployed);
        let mut unlisted = configured::unlisted(tree, renderer, &apps, deployed);
        if config.environments.values().any(|it| !it.roots.is_empty() || it.apps.is_empty() && it.has_selector()) {
            findings.extend(gitops.findings.iter().cloned());
            let mut scanned = scanned(tree, &graph, &gitops);
            scanned.retain(|each| apps.iter().all(|listed| listed.source.path() != each.source.path()));
            let is_taken = |app: &mut App| gitops.apps.contains(app) && select(app, config, clusters);
            apps.extend(unlisted.extract_if(.., is_taken));
            apps.extend(scanned.extract_if(.., |app| select(app, config, clusters)));
        }
        (apps, unlisted, findings)
    } else {
        let apps = gitops.apps.iter().cloned().chain(scanned(tree, &graph, &gitops)).collect();
        (apps, [gitops.of_other_clusters.as_slice(), &gitops.read_only].concat(), gitops.findings.clone())
    };
    tell_ids_apart(&mut apps);
    for app in &mut apps {
        let mut names = Vec::from_iter(app.cluster_names());
        names.extend(app.environment.iter().flat_map(|name| config.clusters_of(name)));
        let capabilities = gitops.clusters().capabilities(names);
        if let Source::Chart(chart) = &mut app.source {
            chart.capabilities = capabilities;
        }
    }
    Discovery { apps, unlisted, gitops, graph, findings }
}

/// Where some environments list their apps, an app that is not listed needs a root or a selector to be taken.
fn select(app: &mut App, config: &Config, clusters: &[Cluster]) -> bool {
    let mut names = Vec::from_iter(app.cluster_names());
    if let ([], [only]) = (&names[..], clusters) {
        names.push(only.label());
    }
    let selected = config.environment_of(&names, Some(app.namespace.as_deref().unwrap_or_default()), &app.paths());
    let selected = selected.filter(|name| config.environments[*name].has_selector()).cloned();
    app.environment = app.environment.take().or(selected);
    app.environment.is_some()
}

/// Kustomizations that no other includes and no deployed app reads.
fn scanned(tree: &Tree, graph: &Graph, gitops: &Discovered) -> Vec<App> {
    let read: BTreeSet<RepoPath> = gitops
        .apps
        .par_iter()
        .chain(&gitops.of_other_clusters)
        .flat_map_iter(|app| {
            let inputs = render::inputs(tree, &app.source).into_iter().flat_map(|inputs| inputs.kustomizations);
            inputs.map(|each| each.file.parent()).chain(app.source.directory().map(|each| each.path.clone()))
        })
        .chain(gitops.unwritable.par_iter().filter_map(|each| each.path.clone()))
        .collect();
    let app = |path: RepoPath| App::new(path.to_string(), Source::Directory(Directory::lenient(path)), Origin::Scanned);
    let roots = graph.roots().filter(|root| !read.contains(*root));
    roots.flat_map(|root| members(tree, graph, root)).filter(|path| !read.contains(path)).map(app).collect()
}

/// A kustomization that only lists several of its subdirectories may be there for a linter alone, and an override
/// beside it would then reach no cluster. One in each subdirectory takes effect either way.
fn members(tree: &Tree, graph: &Graph, root: &RepoPath) -> Vec<RepoPath> {
    let is_member =
        |each: &RepoPath| each.is_within(root) && graph.naming(each).len() == 1 && graph.only_gathers(tree, root, each);
    match render::references(tree, root) {
        Ok(Some(own))
            if own.directories.len() > 1
                && own.files.is_empty()
                && own.remotes.is_empty()
                && own.directories.iter().all(is_member) =>
        {
            own.directories.iter().flat_map(|each| members(tree, graph, each)).collect()
        }
        _ => vec![root.clone()],
    }
}

/// One directory or chart may be deployed to several namespaces of an environment.
fn tell_ids_apart(apps: &mut [App]) {
    let mut uses: HashMap<_, usize> = HashMap::new();
    for app in apps.iter() {
        *uses.entry(app.key()).or_default() += 1;
    }
    let fixed: BTreeSet<String> = apps.iter().filter(|it| it.environment.is_some()).map(|it| it.id.clone()).collect();
    for app in apps {
        let repeated = uses[&app.key()] > 1 || app.environment.is_none() && fixed.contains(&app.id);
        if let Some(namespace) = app.namespace.as_ref().filter(|_| repeated) {
            app.id = format!("{}@{namespace}", app.id);
        }
    }
}
