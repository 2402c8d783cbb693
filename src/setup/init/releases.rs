//! Finds the releases that plain `helm` installed from this repository's charts. Only their live workloads tell.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

use crate::locate::Located;
use crate::model::{App, Chart, ChartLocation, Cluster, Deployer, Layer, Origin, RepoPath, Source, Workload};
use crate::render::Renderer;
use crate::tree::Tree;

pub struct HelmInstall {
    pub located: Located,
    pub cluster: Option<String>,
}

#[derive(Default)]
pub struct FoundReleases {
    pub releases: Vec<HelmInstall>,
    pub notes: Vec<String>,
}

/// A release as its workloads name it.
struct LiveRelease<'a> {
    cluster: Option<&'a str>,
    namespace: &'a str,
    name: &'a str,
    /// Each `helm.sh/chart` label, which is `NAME-VERSION` of the chart or of a subchart.
    labels: BTreeSet<&'a str>,
    workloads: Vec<&'a Workload>,
}

struct LocalChart {
    path: RepoPath,
    /// Its own name first, then those of its dependencies.
    names: Vec<String>,
}

pub fn find(tree: &Tree, renderer: &Renderer, clusters: &[Cluster]) -> FoundReleases {
    let charts = local_charts(tree);
    let all: Vec<LiveRelease> = clusters.iter().flat_map(live_releases).collect();
    let mut found = FoundReleases::default();
    let mut foreign = Vec::new();
    for live in &all {
        let title = format!("{}/{}", live.namespace, live.name);
        let is_alone = all
            .iter()
            .filter(|other| {
                (other.cluster, other.namespace) == (live.cluster, live.namespace) && other.labels == live.labels
            })
            .count()
            == 1;
        let mut candidates = candidates(tree, renderer, &charts, live, is_alone);
        match candidates.len() {
            0 => foreign.push(title),
            1 => {
                let located = candidates.remove(0);
                found.notes.extend(doubt(&located, live).map(|doubt| {
                    format!("Release {title} {doubt}. Under its `values`, list first the files that you pass to helm.")
                }));
                found.releases.push(HelmInstall { located, cluster: live.cluster.map(str::to_owned) });
            }
            _ => {
                let ids = Vec::from_iter(candidates.iter().map(|each| each.app.id.as_str())).join(", ");
                found
                    .notes
                    .push(format!("Release {title} fits several charts ({ids}); add the right one to the config."));
            }
        }
    }
    if !foreign.is_empty() {
        found.notes.push(format!(
            "No chart here fits these Helm releases: {}. To size one, add it to the config with `chart`, \
             `repository`, `version` and `values`.",
            foreign.join(", ")
        ));
    }
    found
}

fn live_releases(cluster: &Cluster) -> Vec<LiveRelease<'_>> {
    let mut releases: BTreeMap<(&str, &str), LiveRelease> = BTreeMap::new();
    for workload in cluster.objects.workloads.iter().filter(|workload| workload.controller.is_none()) {
        // Flux installs with Helm too, and then leaves its own mark beside Helm's.
        if let [Deployer::Helm { namespace, release: name, chart }] = workload.deployers.as_slice() {
            let cluster = cluster.name.as_deref();
            let new = LiveRelease { cluster, namespace, name, labels: BTreeSet::new(), workloads: Vec::new() };
            let release = releases.entry((namespace, name)).or_insert(new);
            release.labels.extend(chart.as_deref());
            release.workloads.push(workload);
        }
    }
    releases.into_values().collect()
}

/// The charts that are not another's subchart.
fn local_charts(tree: &Tree) -> Vec<LocalChart> {
    let paths =
        Vec::from_iter(tree.files().iter().filter(|file| file.file_name() == "Chart.yaml").map(RepoPath::parent));
    let parent_of = |path: &RepoPath| paths.iter().find(|other| other.child("charts") == path.parent());
    let read = |path: &RepoPath| {
        let chart = tree.documents(&path.child("Chart.yaml")).ok()?.first()?.clone();
        let dependencies = chart["dependencies"].as_array().into_iter().flatten();
        let names = [&chart["name"]].into_iter().chain(dependencies.flat_map(|each| [&each["name"], &each["alias"]]));
        let bundled = paths.iter().filter(|other| parent_of(other) == Some(path)).map(RepoPath::file_name);
        let names = names.filter_map(Value::as_str).chain(bundled).map(str::to_owned).collect();
        Some(LocalChart { path: path.clone(), names })
    };
    paths.iter().filter(|path| parent_of(path).is_none()).filter_map(read).collect()
}

fn is_label_of(label: &str, name: &str) -> bool {
    let version = label.strip_prefix(name).and_then(|rest| rest.strip_prefix('-'));
    version.is_some_and(|version| version.trim_start_matches('v').starts_with(|c: char| c.is_ascii_digit()))
}

/// The charts that fit best: by how many of the release's workloads they render, and then by name.
fn candidates(
    tree: &Tree,
    renderer: &Renderer,
    charts: &[LocalChart],
    live: &LiveRelease,
    is_alone: bool,
) -> Vec<Located> {
    let is_named = |name: &String| live.labels.iter().any(|label| is_label_of(label, name));
    let rate = |chart: &LocalChart| {
        let app = app(&chart.path, live, is_alone);
        let rendered = renderer.read(tree, &app.source);
        let located = Located::new(app, rendered);
        let shared = live.workloads.iter().filter(|each| located.workloads().iter().any(|own| own.id == each.id));
        ((shared.count(), chart.names.first().is_some_and(is_named)), located)
    };
    let possible = charts.iter().filter(|chart| live.labels.is_empty() || chart.names.iter().any(is_named));
    let rated: Vec<_> = possible.map(rate).filter(|(fit, _)| *fit > (0, false)).collect();
    let best = rated.iter().map(|(fit, _)| *fit).max();
    rated.into_iter().filter(|(fit, _)| Some(*fit) == best).map(|(_, located)| located).collect()
}

fn app(chart: &RepoPath, live: &LiveRelease, is_alone: bool) -> App {
    let words = [Some("values"), live.cluster, Some(live.namespace), (!is_alone).then_some(live.name)];
    let stem = Vec::from_iter(words.into_iter().flatten()).join("-").replace(|c: char| !c.is_ascii_alphanumeric(), "-");
    let layers = vec![Layer::File { path: chart.child(&format!("{stem}.yaml")), optional: true }];
    let (release, namespace) = (live.name.to_owned(), Some(live.namespace.to_owned()));
    let id = format!("{chart}:{release}");
    let chart = Chart::new(ChartLocation::Local(chart.clone()), release, namespace.clone(), layers);
    App { namespace, ..App::new(id, Source::Chart(chart), Origin::Live) }
}

/// A sign that the release was installed with values that we do not know of.
fn doubt(located: &Located, live: &LiveRelease) -> Option<String> {
    if let (None, Some(failure)) = (&located.contents, located.findings.first()) {
        return Some(format!("could not be checked: {}", failure.message));
    }
    let sizes = |workload: &Workload| Vec::from_iter(workload.pod.containers.iter().map(|container| container.sizes));
    let is_rendered =
        |live: &&&Workload| located.workloads().iter().any(|own| own.id == live.id && sizes(own) == sizes(live));
    let other = live.workloads.iter().find(|each| !is_rendered(each))?;
    Some(format!("runs {} otherwise than its chart renders it", other.id))
}
