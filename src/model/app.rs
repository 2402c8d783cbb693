//! Apps: one deployed directory or release in one environment.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use serde_json::{Map, Value};

use super::{Build, Capabilities, Delivery, Deployer, RepoPath, SourceField};

#[derive(Clone, Debug, PartialEq)]
pub struct App {
    /// Readable and stable between runs, since branch names are made from it: the directory's path, or
    /// `PATH:RELEASE` for a release. Unique in its environment.
    pub id: String,
    /// `None` unless an environment lists it or its root. Each workload's environment is then selected.
    pub environment: Option<String>,
    /// For objects that render without one.
    pub namespace: Option<String>,
    pub source: Source,
    pub origin: Origin,
    /// What its live workloads would name as their deployer.
    pub deployers: Vec<Deployer>,
    /// One for each Argo CD or Flux object that applies it, or that applies its HelmRelease.
    pub deliveries: Vec<Delivery>,
    /// For a HelmRelease, the id of the app that renders it.
    pub parent: Option<String>,
    /// Each way by which it gets to a cluster. None for an app that only the config or a scan names.
    pub chains: Vec<Chain>,
    /// The labels of the clusters on which a live workload was matched to it.
    pub seen_on: BTreeSet<String>,
}

/// An app's environment, if that is fixed, and its id. No two apps share one.
pub type AppKey = (Option<String>, String);

/// In an id, the first comes before a release's name, and the second before what tells two deployments apart.
const ID_SEPARATORS: [char; 2] = [':', '@'];

/// The ids that `id` may have been made from, itself included. This is for an id that a pull request has stored, of
/// which nothing else is known.
pub fn id_stems(id: &str) -> impl Iterator<Item = &str> {
    let stems = id.match_indices(ID_SEPARATORS).filter_map(|(end, _)| id.get(..end));
    stems.filter(|stem| !stem.is_empty() && !stem.ends_with('/')).chain([id])
}

impl App {
    /// One that no deployer is known for.
    pub fn new(id: String, source: Source, origin: Origin) -> Self {
        Self {
            id,
            environment: None,
            namespace: None,
            source,
            origin,
            deployers: Vec::new(),
            deliveries: Vec::new(),
            parent: None,
            chains: Vec::new(),
            seen_on: BTreeSet::new(),
        }
    }

    pub fn key(&self) -> AppKey {
        (self.environment.clone(), self.id.clone())
    }

    /// Its index in the environment's `apps`, if the config lists it.
    pub fn entry(&self) -> Option<usize> {
        if let Origin::Configured(entry) = self.origin { Some(entry) } else { None }
    }

    /// Whether `id` is this app's, or one that is made from it, as that of a release in it is.
    pub fn is_behind(&self, id: &str) -> bool {
        id_stems(id).any(|stem| stem == self.id)
    }

    /// Whether both are sources of one Application, and `other` comes later.
    pub fn is_earlier_source_than(&self, other: &Self) -> bool {
        let precedes = |own: &Delivery, theirs: &Delivery| {
            own.deployer == theirs.deployer && own.source_index.zip(theirs.source_index).is_some_and(|(a, b)| a < b)
        };
        let is_followed = |own: &Delivery| other.deliveries.iter().any(|theirs| precedes(own, theirs));
        !self.deliveries.is_empty() && self.deliveries.iter().all(is_followed)
    }

    /// Whether this is one of the HelmReleases that `other` renders.
    pub fn is_held_by(&self, other: &Self) -> bool {
        matches!((&self.source, &other.source), (Source::Release(own), Source::Directory(theirs)) if own.directory == *theirs)
            && (&self.environment, &self.chains) == (&other.environment, &other.chains)
            && self.parent.as_ref() == Some(&other.id)
    }

    /// Its id and where it runs, for a message.
    pub fn title(&self) -> String {
        match self.environment.as_ref().or(self.namespace.as_ref()) {
            Some(place) => format!("{} in {place}", self.id),
            None => self.id.clone(),
        }
    }

    /// Its directory or chart, and the files that hold a chart's values.
    pub fn paths(&self) -> Vec<&RepoPath> {
        let layers = if let Source::Chart(chart) = &self.source { &chart.layers[..] } else { &[] };
        let files = layers.iter().filter_map(|layer| match layer {
            Layer::File { path, .. } | Layer::Application { file: path, .. } => Some(path),
            _ => None,
        });
        self.source.path().into_iter().chain(files).collect()
    }

    pub fn destinations(&self) -> impl Iterator<Item = &Destination> {
        self.chains.iter().flat_map(|chain| &chain.destinations)
    }

    /// The clusters that its deployers name.
    pub fn cluster_names(&self) -> BTreeSet<&str> {
        self.destinations().filter_map(Destination::name).collect()
    }

    /// The labels of the clusters whose own objects deploy it.
    pub fn live_on(&self) -> impl Iterator<Item = &str> {
        let live = self.chains.iter().filter(|chain| chain.is_live()).flat_map(|chain| &chain.destinations);
        live.filter_map(|each| if let Destination::Own(name) = each { name.as_deref() } else { None })
    }

    /// Whether a layer above it may give it sizes.
    pub fn has_sizes_above(&self) -> bool {
        match &self.source {
            Source::Chart(chart) => matches!(chart.layers.last(), Some(Layer::Generated { .. })),
            other => {
                other.directory().is_some_and(|it| it.variables.is_some() || it.amendments.contains_key("patches"))
            }
        }
    }
}

/// The layers from what someone installed down to the object that applies an app. Who else reads a line, where a size
/// may be written and what must be proven all follow from it.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Chain {
    pub root: Root,
    /// The environment that has the root among its `roots`.
    pub root_of: Option<String>,
    /// The root's directory. A repository describes several clusters with the same names, and this tells them apart.
    pub home: RepoPath,
    /// Each is made by the one before it, and the first by the root.
    pub links: Vec<Link>,
    /// Which of the last Application's sources leads on.
    pub source: Option<SourceField>,
    /// The chain of each ConfigMap that the links take variables from.
    pub config_maps: Vec<Arc<Chain>>,
    /// Where what the last link renders is applied.
    pub destinations: Vec<Destination>,
}

impl Chain {
    /// Whether all that is known of it is one object on a cluster.
    pub fn is_live(&self) -> bool {
        matches!(self.root, Root::Live(_)) && self.links.len() <= 1
    }

    /// With those of its ConfigMaps, the nearest to the app first.
    pub fn all_links(&self) -> impl Iterator<Item = &Link> {
        self.links.iter().rev().chain(self.config_maps.iter().flat_map(|each| each.links.iter().rev()))
    }

    /// The files that its objects are made from.
    pub fn files(&self) -> BTreeSet<&RepoPath> {
        self.all_links().flat_map(|link| link.files.iter()).collect()
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
pub enum Root {
    /// Of an object that has not been placed yet.
    #[default]
    Unknown,
    Manifest(RepoPath),
    Rendered(Arc<Source>),
    Live(Arc<Value>),
}

/// An Application, an ApplicationSet, a Flux Kustomization or a ConfigMap of variables.
#[derive(Clone, Debug, PartialEq)]
pub struct Link {
    pub kind: String,
    pub namespace: Option<String>,
    pub name: String,
    /// The manifests, values files or generator's files that it is made from.
    pub files: Arc<BTreeSet<RepoPath>>,
    /// Where the object itself is.
    pub clusters: Vec<Destination>,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Destination {
    /// The cluster that runs the deployer, with its name where that was read or inferred.
    Own(Option<String>),
    /// A cluster that a deployer or the config names.
    Named(String),
    /// A URL or a kubeconfig that no known cluster has.
    Address(String),
}

impl Destination {
    pub fn name(&self) -> Option<&str> {
        match self {
            Self::Own(name) => name.as_deref(),
            Self::Named(name) => Some(name),
            Self::Address(_) => None,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Origin {
    /// The index of its entry in the environment's `apps`.
    Configured(usize),
    /// Named by an Argo CD or Flux object on the cluster.
    Live,
    /// Named by an Argo CD or Flux object in git.
    Declared,
    /// A kustomization that no other includes.
    Scanned,
}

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
