//! Sorts the apps that were found into environments, as entries of the config.

use std::collections::{BTreeMap, BTreeSet};

use super::releases::HelmInstall;
use crate::config::{AppEntry, LoadRestrictor};
use crate::locate::Located;
use crate::model::{Chart, ChartLocation, Code, Directory, Origin, RepoPath, Source};
use crate::render;
use crate::tree::Tree;

#[derive(Default)]
pub struct FoundEnvironment {
    pub cluster: Option<String>,
    /// Whether its name is a namespace that some app renders into.
    pub is_namespace: bool,
    pub entries: Vec<AppEntry>,
    /// More than `entries`, where one is a pattern.
    pub apps: usize,
}

/// As without a config, an environment is named after its namespace.
pub fn arrange(tree: &Tree, discovered: &[Located], releases: &[HelmInstall]) -> BTreeMap<String, FoundEnvironment> {
    let mut environments: BTreeMap<String, FoundEnvironment> = BTreeMap::new();
    let mut add = |name: String, cluster: Option<&String>, entry: AppEntry| {
        let environment = environments.entry(name).or_default();
        environment.cluster = cluster.cloned();
        environment.entries.push(entry);
        environment.apps += 1;
    };
    for located in discovered {
        let app = &located.app;
        match &app.source {
            Source::Directory(directory) if matters(located, directory, discovered) => {
                let namespace = app.namespace.as_deref().or_else(|| namespace_of(directory, discovered));
                let name = namespace.or(directory.path.parts().last()).unwrap_or("default");
                add(name.to_owned(), None, directory_entry(tree, located, directory));
            }
            Source::Chart(Chart { location: ChartLocation::Git { .. }, .. }) => {}
            Source::Chart(chart) => {
                add(chart.namespace.as_ref().unwrap_or(&chart.release).clone(), None, chart_entry(chart))
            }
            // A HelmRelease comes with the directory that holds it.
            _ => {}
        }
    }
    for HelmInstall { located, cluster } in releases {
        if let Source::Chart(chart) = &located.app.source {
            let name = Vec::from_iter([cluster, &chart.namespace].into_iter().flatten().cloned()).join("-");
            add(name, cluster.as_ref(), chart_entry(chart));
        }
    }
    let directories: BTreeSet<RepoPath> = tree.files().iter().map(RepoPath::parent).collect();
    let of_workloads = discovered.iter().flat_map(Located::workloads).map(|workload| &workload.id.namespace);
    let namespaces: BTreeSet<&String> = of_workloads.collect();
    for (name, environment) in &mut environments {
        environment.is_namespace =
            namespaces.contains(name) && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '-');
        environment.entries = condense(std::mem::take(&mut environment.entries), &directories);
    }
    environments
}

fn on_directory<'a>(directory: &Directory, all: &'a [Located]) -> impl Iterator<Item = &'a Located> {
    all.iter().filter(move |each| each.app.source.directory() == Some(directory))
}

/// Whether it has workloads or may have some. What only a scan found, and does not render, would be an error once listed.
fn matters(located: &Located, directory: &Directory, all: &[Located]) -> bool {
    let is_remote = located.findings.iter().any(|finding| finding.code == Code::RemoteHost);
    match &located.contents {
        Some(contents) => {
            !contents.workloads.is_empty()
                || on_directory(directory, all).any(|each| matches!(each.app.source, Source::Release(_)))
        }
        None => is_remote || located.app.origin != Origin::Scanned,
    }
}

fn namespace_of<'a>(directory: &Directory, all: &'a [Located]) -> Option<&'a str> {
    let of =
        |each: &'a Located| each.workloads().iter().map(|workload| &workload.id.namespace).chain(&each.app.namespace);
    on_directory(directory, all).flat_map(of).map(String::as_str).find(|namespace| !namespace.is_empty())
}

/// A scan allows everything. An entry asks only for what its directory needs.
fn directory_entry(tree: &Tree, located: &Located, directory: &Directory) -> AppEntry {
    let inputs = render::inputs(tree, &located.app.source).unwrap_or_default();
    let reaches_out = |each: &render::References| each.files.iter().any(|file| !file.is_within(&each.file.parent()));
    let mut entry = AppEntry::default();
    entry.path = Some(directory.path.to_string());
    entry.namespace = located.app.namespace.clone();
    entry.enable_helm = inputs.kustomizations.iter().any(|each| each.uses_helm);
    if inputs.kustomizations.iter().any(reaches_out) {
        entry.load_restrictor = LoadRestrictor::None;
    }
    entry
}

fn chart_entry(chart: &Chart) -> AppEntry {
    let mut entry = AppEntry::default();
    (entry.chart, entry.repository, entry.version) = match &chart.location {
        ChartLocation::Local(path) | ChartLocation::Git { path, .. } => (Some(path.to_string()), None, None),
        ChartLocation::Remote { repository, name, version } => {
            (Some(name.clone()), Some(without_login(repository)), version.clone())
        }
    };
    entry.release = Some(chart.release.clone());
    entry.namespace = chart.namespace.clone();
    entry.values = chart.values_files().map(ToString::to_string).collect();
    entry
}

/// A live Application's URL may hold a password, and the config is committed.
fn without_login(repository: &str) -> String {
    match (repository.split_once("://"), repository.rsplit_once('@')) {
        (Some((scheme, _)), Some((_, rest))) => format!("{scheme}://{rest}"),
        _ => repository.to_owned(),
    }
}

/// Replaces entries that differ in one part of their path by a pattern, where that takes in no other directory.
fn condense(entries: Vec<AppEntry>, directories: &BTreeSet<RepoPath>) -> Vec<AppEntry> {
    let alike = |a: &AppEntry, b: &AppEntry| {
        (&a.namespace, a.load_restrictor, a.enable_helm) == (&b.namespace, b.load_restrictor, b.enable_helm)
    };
    let mut condensed: Vec<AppEntry> = Vec::new();
    for entry in &entries {
        let Some(path) = &entry.path else {
            condensed.push(entry.clone());
            continue;
        };
        if condensed
            .iter()
            .any(|done| alike(done, entry) && done.path.as_ref().is_some_and(|pattern| fits(pattern, path)))
        {
            continue;
        }
        let peers: BTreeSet<&str> =
            entries.iter().filter(|other| alike(other, entry)).filter_map(|other| other.path.as_deref()).collect();
        let is_exact = |pattern: &String| {
            let matched = Vec::from_iter(directories.iter().map(RepoPath::as_str).filter(|each| fits(pattern, each)));
            matched.len() > 2 && matched.iter().all(|each| peers.contains(each))
        };
        let mut entry = entry.clone();
        entry.path = Some(patterns(path).find(is_exact).unwrap_or_else(|| path.clone()));
        condensed.push(entry);
    }
    condensed
}

fn patterns(path: &str) -> impl Iterator<Item = String> {
    let wild =
        move |at| Vec::from_iter(path.split('/').enumerate().map(|(index, part)| if index == at { "*" } else { part }));
    let parts = if path.contains(['*', '?', '[', '{', '\\']) { 0 } else { path.split('/').count() };
    (0..parts).map(move |at| wild(at).join("/"))
}

fn fits(pattern: &str, path: &str) -> bool {
    let mut parts = path.split('/');
    pattern.split('/').all(|wanted| parts.next().is_some_and(|part| wanted == "*" || wanted == part))
        && parts.next().is_none()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pattern_stands_for_directories_only_if_it_takes_in_no_other() {
        let paths = ["a", "b", "c", "d"].map(|name| format!("apps/{name}/prod"));
        let directories = BTreeSet::from_iter(paths.iter().filter_map(|path| RepoPath::new(path)));
        let condensed = |paths: &[String]| {
            let entry = |path: &String| {
                let mut entry = AppEntry::default();
                entry.path = Some(path.clone());
                entry
            };
            Vec::from_iter(
                condense(paths.iter().map(entry).collect(), &directories).into_iter().filter_map(|it| it.path),
            )
        };
        assert_eq!(condensed(&paths), ["apps/*/prod"]);
        assert_eq!(condensed(&paths[..3]), paths[..3]);
    }
}
