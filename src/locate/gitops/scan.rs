//! Finds the files that hold Argo CD's and Flux's objects. Only a file that mentions one is parsed.

use std::collections::{BTreeSet, HashSet};
use std::sync::Arc;

use rayon::prelude::*;
use serde_json::Value;

use crate::deployers::{self, Found, ObjectKind, WrittenApplications};
use crate::locate::damaged;
use crate::locate::graph::Graph;
use crate::model::{Code, Finding, RepoPath, Severity};
use crate::render::KUSTOMIZATION_FILES;
use crate::tree::Tree;
use crate::yaml::{list, objects, text};

#[derive(Default)]
pub struct Scan {
    /// Files that hold, patch or generate an object that [`Self::keeps`].
    pub seeds: BTreeSet<RepoPath>,
    /// Where to start reading.
    pub entries: Vec<TopFile>,
    pub applications: WrittenApplications,
    pub findings: Vec<Finding>,
    /// Each file that does not parse, with a directory that it seems to deploy.
    pub unparsed: Vec<(RepoPath, RepoPath)>,
    /// The names that a `substituteFrom` or a `valuesFrom` gives.
    config_maps: BTreeSet<String>,
}

/// A seed that no kustomization names, or the outermost kustomization above one.
pub struct TopFile {
    pub file: RepoPath,
    pub is_kustomization: bool,
}

impl Scan {
    pub fn of(tree: &Tree, graph: &Graph, live: &[Found]) -> Self {
        let mut scan = Self::default();
        live.iter().for_each(|found| scan.note_config_maps(&found.object));
        for (file, documents) in read_matching(tree, deployers::is_mentioned) {
            match documents {
                Ok(documents) => scan.add(&file, &documents),
                Err(error) => {
                    let message =
                        format!("{error:#}. It mentions Argo CD or Flux; any app that it defines is not known.");
                    scan.findings.push(Finding::new(Code::RenderFailed, message).severity(Severity::Warning));
                    scan.unparsed.extend(named_directories(tree, &file).into_iter().map(|it| (file.clone(), it)));
                }
            }
        }
        scan.add_config_maps(tree);
        scan.entries = entries(tree, graph, &scan.seeds);
        scan
    }

    /// HelmReleases are left for later, when each directory is rendered as an app.
    pub fn keeps(&self, object: &Value) -> bool {
        match ObjectKind::of(object) {
            ObjectKind::HelmRelease => false,
            ObjectKind::ConfigMap => self.config_maps.contains(text(&object["metadata"]["name"])),
            ObjectKind::Other => deployers::deploys(object),
            _ => true,
        }
    }

    fn add(&mut self, file: &RepoPath, documents: &[Value]) {
        for (_, object) in objects(documents) {
            self.note_config_maps(object);
            if self.keeps(object) {
                self.seeds.insert(file.clone());
            }
            if ObjectKind::of(object) == ObjectKind::Application {
                let written = self.applications.entry(text(&object["metadata"]["name"]).to_owned()).or_default();
                written.push((file.clone(), Arc::new(object.clone())));
            }
        }
    }

    fn note_config_maps(&mut self, object: &Value) {
        let references = [&object["spec"]["postBuild"]["substituteFrom"], &object["spec"]["valuesFrom"]];
        let names = references.into_iter().flat_map(list).filter(|each| each["kind"] == "ConfigMap");
        self.config_maps.extend(names.filter_map(|each| each["name"].as_str()).map(str::to_owned));
    }

    fn add_config_maps(&mut self, tree: &Tree) {
        if self.config_maps.is_empty() {
            return;
        }
        let mentions =
            |text: &str| text.contains("onfigMap") && self.config_maps.iter().any(|name| text.contains(name));
        for (file, documents) in read_matching(tree, mentions) {
            let defines = |document: &Value| {
                let mut generated = list(&document["configMapGenerator"]).iter();
                self.keeps(document) || generated.any(|each| self.config_maps.contains(text(&each["name"])))
            };
            if documents.is_ok_and(|documents| objects(&documents).iter().any(|(_, it)| defines(it))) {
                self.seeds.insert(file);
            }
        }
    }
}

/// What follows `path` or `chart` in the text of a file that does not parse.
pub fn named_directories(tree: &Tree, file: &RepoPath) -> Vec<RepoPath> {
    let text = tree.text(file).unwrap_or_default();
    let words = text.split(|c: char| c.is_whitespace() || ",:[]{}'\"".contains(c)).filter(|word| !word.is_empty());
    let named = words.clone().zip(words.skip(1)).filter(|(key, _)| matches!(*key, "path" | "chart"));
    named.filter_map(|(_, path)| RepoPath::new(path)).filter(|path| tree.is_dir(path)).collect()
}

/// A template is no object yet, so one that does not parse is passed over.
fn read_matching(tree: &Tree, wanted: impl Fn(&str) -> bool + Sync) -> Vec<(RepoPath, anyhow::Result<Arc<[Value]>>)> {
    let read = |file: &RepoPath| {
        let text = tree.text(file).ok().filter(|text| wanted(text) && !is_in_chart(tree, file))?;
        let documents = tree.documents(file);
        (documents.is_ok() || !is_template(&text)).then(|| (file.clone(), documents))
    };
    let is_yaml = |file: &&RepoPath| matches!(file.extension(), Some("yaml" | "yml" | "json"));
    tree.files().par_iter().filter(is_yaml).filter_map(read).collect()
}

/// An ApplicationSet has braces of its own.
fn is_template(text: &str) -> bool {
    text.contains("{{") && (!text.contains("kind: ApplicationSet") || text.contains(".Values"))
}

fn is_in_chart(tree: &Tree, file: &RepoPath) -> bool {
    file.parent().ancestors().any(|path| path.file_name() == "templates" && tree.is_chart(&path.parent()))
}

fn entries(tree: &Tree, graph: &Graph, seeds: &BTreeSet<RepoPath>) -> Vec<TopFile> {
    let (mut loose, mut above, mut pending) = (Vec::new(), HashSet::new(), Vec::new());
    for seed in seeds {
        let real = tree.real(seed);
        match graph.naming(&real) {
            [] if real == *seed && !KUSTOMIZATION_FILES.contains(&seed.file_name()) => loose.push(real),
            directories => pending.extend(directories),
        }
    }
    while let Some(directory) = pending.pop() {
        if above.insert(directory) {
            pending.extend(graph.naming(directory));
        }
    }
    let roots = graph.roots().filter(|root| above.contains(root)).filter_map(|root| damaged::file_in(tree, root));
    let loose = loose.into_iter().map(|file| TopFile { file, is_kustomization: false });
    roots.map(|file| TopFile { file, is_kustomization: true }).chain(loose).collect()
}
