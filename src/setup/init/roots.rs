//! Finds the charts that render Argo CD's or Flux's objects and that nothing here deploys. Someone installs those by
//! hand, and only the config can say with which values.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use crate::locate::Located;
use crate::model::{Chart, ChartLocation, RepoPath, Source};
use crate::tree::Tree;

const DEPLOYERS: [&str; 4] = ["Application", "ApplicationSet", "HelmRelease", "Kustomization"];

/// Entries for `roots`, by environment. Each `values-NAME.yaml` in such a chart suggests an environment.
pub fn suggest(tree: &Tree, apps: &[Located]) -> BTreeMap<String, Vec<Value>> {
    let is_deployed = |chart: &RepoPath| {
        apps.iter().any(|it| matches!(&it.app.source, Source::Chart(Chart { location: ChartLocation::Local(path), .. }) if path == chart))
    };
    let charts = tree.files().iter().filter(|file| file.file_name() == "Chart.yaml").map(RepoPath::parent);
    let is_root = |chart: &RepoPath| renders_deployers(tree, chart) && !is_deployed(chart);
    let mut roots: BTreeMap<String, Vec<Value>> = BTreeMap::new();
    for chart in charts.filter(is_root) {
        let release = chart.parts().last().unwrap_or("root");
        let files = tree.list(&chart);
        let named = Vec::from_iter(files.iter().filter_map(|file| Some((environment_of(file)?, file))));
        if named.is_empty() {
            roots.entry(release.to_owned()).or_default().push(json!({"chart": chart.to_string(), "release": release}));
        }
        for (environment, file) in named {
            let root = json!({"chart": chart.to_string(), "release": release, "values": [file]});
            roots.entry(environment.to_owned()).or_default().push(root);
        }
    }
    roots
}

fn environment_of(file: &RepoPath) -> Option<&str> {
    let (stem, extension) = file.file_name().rsplit_once('.')?;
    let name = stem.strip_prefix("values")?.strip_prefix(['-', '.', '_'])?;
    (matches!(extension, "yaml" | "yml") && !name.is_empty()).then_some(name)
}

fn renders_deployers(tree: &Tree, chart: &RepoPath) -> bool {
    let names_one = |line: &str| {
        line.strip_prefix("kind:").is_some_and(|kind| DEPLOYERS.contains(&kind.trim().trim_matches(['"', '\''])))
    };
    let templates = tree.walk(&chart.child("templates"));
    templates.iter().filter_map(|file| tree.text(file).ok()).any(|text| text.lines().any(names_one))
}
