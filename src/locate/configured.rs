//! Turns the config's `apps` and `roots` into apps.

use std::collections::BTreeSet;
use std::sync::Arc;

use globset::GlobBuilder;
use rayon::prelude::*;

use super::outline;
use crate::config::{AppEntry, Config, LoadRestrictor};
use crate::deployers::Clusters;
use crate::model::{
    App, Chain, Chart, ChartLocation, Code, Destination, Directory, Finding, Generated, Layer, Manifests, Origin,
    RepoPath, Root, Severity, Source,
};
use crate::render::{self, Renderer};
use crate::tree::Tree;

/// `deployed` is what Argo CD and Flux say; an entry that names one of those apps is rendered as they render it.
pub fn apps(tree: &Tree, config: &Config, deployed: &[App]) -> (Vec<App>, Vec<Finding>) {
    let (mut apps, mut findings) = (Vec::<App>::new(), Vec::new());
    for (environment, settings) in &config.environments {
        let first = apps.len();
        for (index, entry) in settings.apps.iter().enumerate() {
            let sources = sources(tree, entry).unwrap_or_else(|finding| {
                findings.push(finding.environment(environment));
                Vec::new()
            });
            for (id, source) in sources {
                let (environment, namespace) = (Some(environment.clone()), entry.namespace.clone());
                let app = App { environment, namespace, ..App::new(id, source, Origin::Configured(index)) };
                let app = as_deployed(app, deployed);
                // A later entry refines what a pattern above it already took in.
                match apps[first..]
                    .iter_mut()
                    .find(|earlier| earlier.id == app.id && earlier.namespace == app.namespace)
                {
                    Some(earlier) => *earlier = app,
                    None => apps.push(app),
                }
            }
        }
    }
    (apps, findings)
}

/// Each has a chain with no links, from which those beneath it start.
pub fn roots(tree: &Tree, config: &Config, clusters: &Clusters) -> (Vec<App>, Vec<Finding>) {
    let (mut roots, mut findings) = (Vec::new(), Vec::new());
    for (name, entry) in config.environments.iter().flat_map(|(name, it)| it.roots.iter().map(move |it| (name, it))) {
        let sources = sources(tree, entry).map_err(|finding| findings.push(finding.environment(name)));
        for (id, mut source) in sources.unwrap_or_default() {
            let destinations = clusters.installed(name);
            let mut home = source.path().cloned().unwrap_or_default();
            match &mut source {
                Source::Chart(chart) => {
                    chart.capabilities = clusters.capabilities(destinations.iter().filter_map(Destination::name));
                    // With a mistyped values file it would render its defaults, and nobody would be told.
                    for layer in &mut chart.layers {
                        if let Layer::File { path, optional } = layer {
                            (home, *optional) = (path.parent(), false);
                        }
                    }
                }
                // As Flux reads a cluster's directory, which for Argo CD's files comes to `kubectl apply -R`.
                _ => {
                    let manifests = Manifests { generated: Some(Generated::Whole), ..Manifests::default() };
                    source = Source::Directory(Directory { manifests, ..Directory::lenient(home.clone()) });
                }
            }
            let (root, environment) = (Root::Rendered(Arc::new(source.clone())), Some(name.clone()));
            let chains = vec![Chain { root, root_of: environment.clone(), home, destinations, ..Chain::default() }];
            let namespace = entry.namespace.clone();
            roots.push(App { environment, namespace, chains, ..App::new(id, source, Origin::Declared) });
        }
    }
    (roots, findings)
}

fn sources(tree: &Tree, entry: &AppEntry) -> Result<Vec<(String, Source)>, Box<Finding>> {
    if let Some(chart) = &entry.chart {
        return Ok(vec![chart_source(chart, entry)?]);
    }
    let source = |path: RepoPath| {
        let unrestricted = entry.load_restrictor == LoadRestrictor::None;
        let id = path.to_string();
        (
            id,
            Source::Directory(Directory { path, unrestricted, enable_helm: entry.enable_helm, ..Directory::default() }),
        )
    };
    Ok(directories(tree, entry.path.as_deref().unwrap_or_default())?.into_iter().map(source).collect())
}

fn chart_source(chart: &str, entry: &AppEntry) -> Result<(String, Source), Box<Finding>> {
    let (location, name) = match &entry.repository {
        Some(repository) => {
            let (repository, name, version) = (repository.clone(), chart.to_owned(), entry.version.clone());
            (ChartLocation::Remote { repository, name, version }, chart.to_owned())
        }
        None => {
            let path = inside(chart)?;
            (ChartLocation::Local(path.clone()), path.to_string())
        }
    };
    let release = entry.release.clone().unwrap_or_else(|| name.rsplit('/').next().unwrap_or_default().to_owned());
    let layer = |(index, file): (usize, &String)| {
        inside(file).map(|path| Layer::File { path, optional: index + 1 == entry.values.len() })
    };
    let layers = entry.values.iter().enumerate().map(layer).collect::<Result<_, _>>()?;
    let id = format!("{name}:{release}");
    Ok((id, Source::Chart(Chart::new(location, release, entry.namespace.clone(), layers))))
}

fn directories(tree: &Tree, pattern: &str) -> Result<BTreeSet<RepoPath>, Box<Finding>> {
    let path = inside(pattern)?;
    if render::KUSTOMIZATION_FILES.contains(&path.file_name()) {
        let message = format!("the config's `path: {pattern}` names a file; give its directory, {}", path.parent());
        return Err(Finding::new(Code::RenderFailed, message).severity(Severity::Warning).into());
    }
    if !pattern.contains(['*', '?', '[', '{']) || tree.is_dir(&path) {
        return Ok(BTreeSet::from([path]));
    }
    let glob = GlobBuilder::new(path.as_str()).literal_separator(true).build();
    let glob = glob.map_err(|error| Finding::new(Code::RenderFailed, format!("the config's `path`: {error}")))?;
    let glob = glob.compile_matcher();
    let all: BTreeSet<RepoPath> = tree.files().iter().map(RepoPath::parent).collect();
    let matched: BTreeSet<RepoPath> = all.into_iter().filter(|directory| glob.is_match(directory.as_str())).collect();
    if matched.is_empty() {
        let message = format!("the config's `path: {pattern}` matches no directory with files; correct or remove it");
        return Err(Finding::new(Code::RenderFailed, message).severity(Severity::Warning).into());
    }
    Ok(matched)
}

fn inside(path: &str) -> Result<RepoPath, Box<Finding>> {
    let message = || format!("the config names {path}, which is outside the repository; give a path from its root");
    RepoPath::new(path).ok_or_else(|| Finding::new(Code::RenderFailed, message()).into())
}

/// Takes over what the one Argo CD or Flux object that deploys this app adds to it.
fn as_deployed(app: App, deployed: &[App]) -> App {
    let matching: Vec<&App> = deployed.iter().filter(|other| names_the_same(&app, other)).collect();
    let deployers = matching.iter().flat_map(|other| other.deployers.iter().cloned()).collect();
    let deliveries = matching.iter().flat_map(|other| other.deliveries.iter().cloned()).collect();
    let app = App { deployers, deliveries, ..app };
    let [only] = matching[..] else { return app };
    let source = match (&app.source, &only.source) {
        (Source::Directory(own), Source::Directory(theirs)) => Source::Directory(Directory {
            unrestricted: own.unrestricted || theirs.unrestricted,
            enable_helm: own.enable_helm || theirs.enable_helm,
            ..theirs.clone()
        }),
        (Source::Chart(own), Source::Chart(theirs)) => {
            // Both name the same files, but only the config's last one may be missing.
            let mut listed = own.layers.iter();
            let layers = theirs.layers.iter().map(|layer| match layer {
                Layer::File { .. } => listed.next().unwrap_or(layer).clone(),
                _ => layer.clone(),
            });
            Source::Chart(Chart { layers: layers.collect(), ..theirs.clone() })
        }
        _ => app.source,
    };
    let namespace = app.namespace.or_else(|| only.namespace.clone());
    App { source, namespace, chains: only.chains.clone(), ..app }
}

/// Those of the `deployed` apps that are neither a `listed` one nor the way by which listed ones get to the cluster.
pub fn unlisted(tree: &Tree, renderer: &Renderer, listed: &[App], deployed: Vec<App>) -> Vec<App> {
    let took_over = |app: &App, other: &App| {
        names_the_same(app, other) && app.deployers == other.deployers && app.chains == other.chains
    };
    let is_listed = |other: &App| listed.iter().any(|app| took_over(app, other));
    deployed.into_par_iter().filter(|other| !is_listed(other) && !carries(tree, renderer, other, listed)).collect()
}

/// Whether `outer` includes listed apps that nothing else deploys, and leaves their names and sizes as they are.
fn carries(tree: &Tree, renderer: &Renderer, outer: &App, listed: &[App]) -> bool {
    let included = render::inputs(tree, &outer.source).unwrap_or_default().kustomizations;
    let is_included = |app: &&App| {
        app.source.directory().is_some_and(|own| included.iter().any(|each| each.file.parent() == own.path))
    };
    let inner = Vec::from_iter(listed.iter().filter(is_included));
    if inner.is_empty() || inner.iter().any(|app| !app.deployers.is_empty()) {
        return false;
    }
    let outline =
        |app: &App| outline::of_render(renderer, tree, app, app.namespace.as_deref().or(outer.namespace.as_deref()));
    outline(outer).is_some_and(|whole| inner.iter().all(|app| outline(app).is_none_or(|part| part.is_subset(&whole))))
}

fn names_the_same(configured: &App, deployed: &App) -> bool {
    match (&configured.source, &deployed.source) {
        _ if configured.namespace.as_ref().zip(deployed.namespace.as_ref()).is_some_and(|(a, b)| a != b) => false,
        (Source::Directory(a), Source::Directory(b)) => a.path == b.path,
        (Source::Chart(a), Source::Chart(b)) => {
            a.location == b.location && a.release == b.release && a.values_files().eq(b.values_files())
        }
        _ => false,
    }
}
