//! What an app is rendered from: a directory, a chart or a HelmRelease.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use serde_json::{Map, Value};

use super::{Build, Capabilities, RepoPath, SourceField};

#[derive(Clone, Debug, PartialEq)]
#[allow(clippy::large_enum_variant, reason = "there is one for each app")]
pub enum Source {
    Directory(Directory),
    Chart(Chart),
    Release(Release),
}

impl Source {
    /// The directory that is rendered, or that holds the release.
    pub fn directory(&self) -> Option<&Directory> {
        match self {
            Self::Directory(directory) | Self::Release(Release { directory, .. }) => Some(directory),
            Self::Chart(_) => None,
        }
    }

    /// That directory, or the chart's if it is in this repository.
    pub fn path(&self) -> Option<&RepoPath> {
        match self {
            Self::Chart(Chart { location: ChartLocation::Local(path), .. }) => Some(path),
            other => other.directory().map(|directory| &directory.path),
        }
    }

    /// None unless it is a chart.
    pub fn layers(&self) -> &[Layer] {
        if let Self::Chart(chart) = self { &chart.layers } else { &[] }
    }
}

/// A kustomization, or plain manifests.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Directory {
    pub path: RepoPath,
    /// `--load-restrictor LoadRestrictionsNone`.
    pub unrestricted: bool,
    pub enable_helm: bool,
    /// Which files count where there is no kustomization.
    pub manifests: Manifests,
    /// Kustomization fields that Flux or Argo CD set before they build: lists and mappings grow, the rest is replaced.
    pub amendments: Map<String, Value>,
    /// Flux's `postBuild` variables; `None` turns substitution off.
    pub variables: Option<Variables>,
    /// `None` unless Flux deploys it.
    pub artifact: Option<Artifact>,
}

impl Directory {
    /// With every build option on. The load restrictor protects the machine, and a render sees nothing but the
    /// repository anyway.
    pub fn lenient(path: RepoPath) -> Self {
        Self { path, unrestricted: true, enable_helm: true, ..Self::default() }
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Variables {
    /// The values that git gives.
    pub known: BTreeMap<String, String>,
    /// The sources that are not read, such as Secrets, each described for a message.
    pub unread: Vec<String>,
    /// The names whose known value wins over every source that is not read.
    pub settled: BTreeSet<String>,
}

impl Variables {
    /// Whether Flux may have another value for it than git gives.
    pub fn is_uncertain(&self, name: &str) -> bool {
        !self.unread.is_empty() && !self.settled.contains(name)
    }
}

/// What a GitRepository says of the files that Flux sees. `.sourceignore` files apply too.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Artifact {
    /// Lines as in a `.gitignore` at the root.
    pub ignore: String,
    /// The only directories that are kept, unless there are none.
    pub sparse: Vec<RepoPath>,
    /// The directories that another repository's files are copied to.
    pub included: Vec<RepoPath>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Manifests {
    /// Flux generates a kustomization. The other fields are Argo CD's rules, and then do not apply.
    pub generated: Option<Generated>,
    /// Argo CD was told to read plain files, so a kustomization or a chart among them means nothing.
    pub is_forced: bool,
    pub recurse: bool,
    pub include: Option<String>,
    pub exclude: Option<String>,
}

/// What a generated kustomization lists.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Generated {
    /// Every manifest beneath the directory, and each kustomization there in place of its files.
    Whole,
    /// The manifests alone, where those kustomizations are apps of their own.
    Files,
}

/// A chart that `helm` or Argo CD installs.
#[derive(Clone, Debug, PartialEq)]
pub struct Chart {
    pub location: ChartLocation,
    pub release: String,
    pub namespace: Option<String>,
    /// Later layers win.
    pub layers: Vec<Layer>,
    pub capabilities: Capabilities,
}

impl Chart {
    /// For a cluster of which nothing is known.
    pub fn new(location: ChartLocation, release: String, namespace: Option<String>, layers: Vec<Layer>) -> Self {
        Self { location, release, namespace, layers, capabilities: Capabilities::default() }
    }

    pub fn values_files(&self) -> impl Iterator<Item = &RepoPath> {
        self.layers.iter().filter_map(|layer| if let Layer::File { path, .. } = layer { Some(path) } else { None })
    }
}

#[derive(Clone, Debug, PartialEq)]
pub enum ChartLocation {
    Local(RepoPath),
    /// `repository` is an `http`, `https` or `oci` URL.
    Remote {
        repository: String,
        name: String,
        version: Option<String>,
    },
    /// In another git repository. `revision` is a branch, a tag, a ref, a commit or a range of tags; empty for `HEAD`.
    Git {
        url: String,
        revision: String,
        path: RepoPath,
    },
}

impl ChartLocation {
    /// The chart's own `values.yaml`, if it is in this repository.
    pub fn defaults(&self) -> Option<RepoPath> {
        if let Self::Local(path) = self { Some(path.child("values.yaml")) } else { None }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub enum Layer {
    /// `optional` if it may not exist yet.
    File { path: RepoPath, optional: bool },
    /// A file in the archive of a remote chart, or in the git repository that holds the chart.
    Packed { path: RepoPath, optional: bool },
    /// The `values`, `valuesObject` and `parameters` of an Application that is written out in `file`.
    Application { file: RepoPath, name: String, source: SourceField, build: Build },
    /// The same `helm` block, of an Application that is generated and so cannot be edited.
    Generated { application: String, helm: Value, build: Build },
}

impl Layer {
    /// The file of this repository that it is written in.
    pub fn file(&self) -> Option<&RepoPath> {
        match self {
            Self::File { path, .. } | Self::Application { file: path, .. } => Some(path),
            Self::Packed { .. } | Self::Generated { .. } => None,
        }
    }
}

/// A Flux HelmRelease among the objects that a directory renders.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Release {
    pub directory: Directory,
    /// The HelmRelease object's own name, and its namespace or else the app's.
    pub name: String,
    pub namespace: String,
    /// Flux sources and ConfigMaps from elsewhere that it may refer to. The directory's own come first.
    pub references: Arc<[Value]>,
    /// Why its chart is not in this checkout, where the chart comes from a GitRepository.
    pub foreign_chart: Option<String>,
    /// What that GitRepository keeps of this one.
    pub chart_artifact: Artifact,
    pub capabilities: Capabilities,
}
