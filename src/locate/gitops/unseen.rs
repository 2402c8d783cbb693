//! Deployers that are known to be there, but not what they deploy. No proof can show that an edit leaves that alone.

use std::collections::BTreeSet;

use super::levels::link_files;
use super::scan::{Scan, named_directories};
use crate::locate::graph::Graph;
use crate::model::{App, Chain, RepoPath, Source};
use crate::tree::Tree;

#[derive(Default)]
pub struct UnseenReaders {
    /// Each file that does not parse, with a directory that it seems to deploy.
    unparsed: Vec<(RepoPath, RepoPath)>,
    /// The same for each directory of deployers that does not render.
    directories: Vec<(RepoPath, RepoPath)>,
    charts: Vec<UnrenderedChart>,
}

struct UnrenderedChart {
    /// Its `values.yaml`, which is among the files of each link that the chart renders.
    defaults: RepoPath,
    values: BTreeSet<RepoPath>,
    title: String,
}

impl UnseenReaders {
    /// `unrendered` are the parents that do not render.
    pub fn new(tree: &Tree, graph: &Graph, scan: &Scan, unrendered: &[Source]) -> Self {
        let mut unseen = Self { unparsed: scan.unparsed.clone(), ..Self::default() };
        for source in unrendered {
            let Some(path) = source.path() else { continue };
            if let Source::Chart(chart) = source {
                let own = chart.values_files().last();
                let title = own.map_or_else(|| path.to_string(), |file| format!("{path} with {file}"));
                let (defaults, values) = (path.child("values.yaml"), link_files(tree, source));
                unseen.charts.push(UnrenderedChart { defaults, values, title });
                continue;
            }
            let mut files = graph.files_beneath(tree, path);
            if crate::render::kustomization_file(tree, path).is_none() {
                files.extend(tree.walk(path));
            }
            let named = files.intersection(&scan.seeds).flat_map(|file| named_directories(tree, file));
            let named = BTreeSet::from_iter(named.filter(|each| !path.is_within(each)));
            unseen.directories.extend(named.into_iter().map(|each| (path.clone(), each)));
        }
        unseen
    }

    /// Why `file` may not be edited for this app, and what to do about that.
    pub fn reader(&self, app: &App, file: &RepoPath) -> Option<String> {
        if let Some((reader, _)) = self.unparsed.iter().find(|(_, directory)| file.is_within(directory)) {
            return Some(format!("{reader} does not parse, and may deploy {file} with other settings; mend it"));
        }
        // An app with no other deployer in git is likely the broken parent's own.
        let chains = || app.chains.iter().filter(|chain| !chain.is_live());
        chains().next()?;
        let is_in = |directory: &RepoPath| {
            file.is_within(directory) && app.source.path().is_some_and(|own| own.is_within(directory))
        };
        let directory = self.directories.iter().find(|(_, directory)| is_in(directory));
        let has = |file: &RepoPath| chains().flat_map(Chain::all_links).any(|link| link.files.contains(file));
        let chart = self.charts.iter().find(|it| has(&it.defaults) && (!has(file) || it.values.contains(file)));
        let parent = directory.map(|(parent, _)| parent.to_string()).or_else(|| Some(chart?.title.clone()))?;
        Some(format!("{parent} does not render, and may deploy {file} to another cluster; make it render"))
    }
}
