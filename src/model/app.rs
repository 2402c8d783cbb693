//! Apps: one deployed directory or release in one environment.

use std::collections::BTreeSet;
use std::sync::Arc;

use serde_json::Value;

use super::{Delivery, Deployer, Layer, RepoPath, Source, SourceField};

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
        self.source.path().into_iter().chain(self.source.layers().iter().filter_map(Layer::file)).collect()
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
