//! Argo CD's and Flux's objects, and looking one up by the name that another gives it.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use serde::de::DeserializeOwned;
use serde_json::Value;

use super::clusters::{Clusters, SECRET_TYPE_LABEL};
use super::identity::Tracking;
use crate::model::{App, Chain, Destination, Link, Origin, RepoPath, Root, Source};
use crate::shapes::group_and_kind;
use crate::specs::flux::{ArtifactGenerator, Reference, Repository};
use crate::specs::{self, Malformed};
use crate::yaml::{text, word};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ObjectKind {
    Application,
    ApplicationSet,
    Kustomization,
    HelmRelease,
    ArtifactGenerator,
    /// A GitRepository, HelmRepository and so on.
    Source,
    ConfigMap,
    ClusterSecret,
    /// Any other kind, such as a further deployer's. Nothing looks one up.
    Other,
}

impl ObjectKind {
    pub fn of(object: &Value) -> Self {
        match group_and_kind(object) {
            ("argoproj.io", "Application") => Self::Application,
            ("argoproj.io", "ApplicationSet") => Self::ApplicationSet,
            ("kustomize.toolkit.fluxcd.io", "Kustomization") => Self::Kustomization,
            ("helm.toolkit.fluxcd.io", "HelmRelease") => Self::HelmRelease,
            ("source.extensions.fluxcd.io", "ArtifactGenerator") => Self::ArtifactGenerator,
            ("source.toolkit.fluxcd.io", _) => Self::Source,
            ("", "ConfigMap") => Self::ConfigMap,
            ("", "Secret") if object["metadata"]["labels"][SECRET_TYPE_LABEL] == "cluster" => Self::ClusterSecret,
            _ => Self::Other,
        }
    }
}

/// An object, and where it was come upon.
#[derive(Clone, Debug)]
pub struct Found {
    pub kind: ObjectKind,
    pub object: Arc<Value>,
    /// Its own, or else the one that it is deployed to.
    pub namespace: Option<String>,
    /// All that is above it. Its destinations are where this object is.
    pub above: Arc<Chain>,
    /// The files that it may be written in.
    pub files: Arc<BTreeSet<RepoPath>>,
}

impl Found {
    pub fn new(object: Value) -> Self {
        Self {
            kind: ObjectKind::of(&object),
            namespace: word(&object["metadata"]["namespace"]),
            object: Arc::new(object),
            above: Arc::default(),
            files: Arc::default(),
        }
    }

    pub fn live(object: &Value, cluster: &str) -> Self {
        let found = Self::new(object.clone());
        let destinations = vec![Destination::Own(Some(cluster.to_owned()))];
        let above = Chain { root: Root::Live(found.object.clone()), destinations, ..Chain::default() };
        Self { above: Arc::new(above), ..found }
    }

    pub fn is_live(&self) -> bool {
        matches!(self.above.root, Root::Live(_)) && self.above.links.is_empty()
    }

    pub fn home(&self) -> &RepoPath {
        &self.above.home
    }

    pub fn is(&self, link: &Link) -> bool {
        self.name() == link.name && self.object["kind"] == link.kind && self.namespace == link.namespace
    }

    /// The chain that ends with this object.
    pub fn chain(&self) -> Chain {
        let mut chain = Chain { source: None, ..Chain::clone(&self.above) };
        chain.links.push(Link {
            kind: text(&self.object["kind"]).to_owned(),
            namespace: self.namespace.clone(),
            name: self.name().to_owned(),
            files: self.files.clone(),
            clusters: chain.destinations.clone(),
        });
        chain
    }

    /// An app that this object deploys, to its own cluster unless it has another `destination`.
    pub fn app(&self, id: String, source: Source, destination: Option<Destination>) -> App {
        // A live object on another cluster's behalf is no evidence of what this cluster runs.
        let origin = if self.is_live() && destination.is_none() { Origin::Live } else { Origin::Declared };
        let mut chain = self.chain();
        if let Some(destination) = destination {
            chain.destinations = vec![destination];
        }
        App { chains: vec![chain], ..App::new(id, source, origin) }
    }

    pub fn name(&self) -> &str {
        text(&self.object["metadata"]["name"])
    }

    pub fn annotation(&self, key: &str) -> &Value {
        &self.object["metadata"]["annotations"][key]
    }

    pub fn spec<T: DeserializeOwned>(&self) -> Result<T, Malformed> {
        specs::read(&self.object["spec"])
    }

    /// `None` for an object of another kind, or one that is malformed.
    pub fn spec_of<T: DeserializeOwned>(&self, kind: ObjectKind) -> Option<T> {
        (self.kind == kind).then(|| self.spec().ok()).flatten()
    }

    pub fn referrer(&self) -> Referrer<'_> {
        Referrer { namespace: self.namespace.as_deref(), home: self.home() }
    }
}

/// Whoever follows a reference.
#[derive(Clone, Copy)]
pub struct Referrer<'a> {
    pub namespace: Option<&'a str>,
    pub home: &'a RepoPath,
}

/// Every object that is known, live ones last.
#[derive(Default)]
pub struct Known {
    pub all: Vec<Found>,
    pub tracking: Tracking,
    pub clusters: Clusters,
    /// Indices by kind and name. An ArtifactGenerator is under each ExternalArtifact that it makes.
    index: HashMap<(String, String), Vec<usize>>,
    /// For each namespace with a live Application, the one that its Argo CD runs in.
    controller_namespaces: HashMap<String, String>,
}

impl Known {
    pub fn new(all: Vec<Found>, tracking: Tracking, mut clusters: Clusters) -> Self {
        let mut index: HashMap<_, Vec<usize>> = HashMap::new();
        for (position, found) in all.iter().enumerate() {
            let mut add = |kind: &str, name: &str| index.entry((kind.into(), name.into())).or_default().push(position);
            match found.kind {
                ObjectKind::ArtifactGenerator => {
                    let spec: ArtifactGenerator = found.spec().unwrap_or_default();
                    spec.artifacts.iter().for_each(|made| add("ExternalArtifact", &made.name));
                }
                ObjectKind::Source | ObjectKind::ConfigMap | ObjectKind::HelmRelease => {
                    add(text(&found.object["kind"]), found.name())
                }
                ObjectKind::Application if !found.is_live() => add("Application", found.name()),
                ObjectKind::ClusterSecret => clusters.add_secret(&found.object, found.home()),
                ObjectKind::ApplicationSet => clusters.add_set(found.name(), found.home()),
                _ => {}
            }
        }
        let controller =
            |found: &Found| found.namespace.clone().zip(word(&found.object["status"]["controllerNamespace"]));
        let controller_namespaces = all.iter().filter_map(controller).collect();
        Self { all, tracking, clusters, index, controller_namespaces }
    }

    /// Whether git holds or generates an Application of this name.
    pub fn has_application(&self, name: &str) -> bool {
        self.index.contains_key(&("Application".to_owned(), name.to_owned()))
    }

    pub fn controller_namespace(&self, of_application: &str) -> Option<&str> {
        self.controller_namespaces.get(of_application).map(String::as_str)
    }

    /// What `{kind, name, namespace}` may mean, likeliest first: live objects, then those nearest to the referrer's home.
    pub fn candidates(&self, reference: &Reference, referrer: Referrer) -> Vec<&Found> {
        let namespace = reference.namespace.as_deref().or(referrer.namespace);
        let key = (reference.kind.clone(), reference.name.clone());
        let named = self.index.get(&key).into_iter().flatten().filter_map(|&position| self.all.get(position));
        let may_be_there = |found: &&Found| found.namespace.as_deref().zip(namespace).is_none_or(|(a, b)| a == b);
        let mut candidates: Vec<&Found> = named.filter(may_be_there).collect();
        candidates.sort_by_key(|found| std::cmp::Reverse(likelihood(found, referrer)));
        candidates
    }

    pub fn find(&self, reference: &Reference, referrer: Referrer) -> Option<&Found> {
        self.candidates(reference, referrer).into_iter().next()
    }

    /// A source as it is live, and then as git defines it.
    pub fn repositories(&self, reference: &Reference, referrer: Referrer) -> Vec<Repository> {
        let mut candidates = self.candidates(reference, referrer);
        candidates.dedup_by_key(|found| found.is_live());
        candidates.into_iter().filter_map(|found| found.spec().ok()).collect()
    }

    /// The data of a ConfigMap can hold sizes, so one of several clusters' is never guessed.
    pub fn config_map(&self, reference: &Reference, referrer: Referrer) -> Option<&Found> {
        let candidates = self.candidates(reference, referrer);
        let (first, others) = candidates.split_first()?;
        let mut rivals = others.iter().filter(|other| likelihood(other, referrer) == likelihood(first, referrer));
        rivals.all(|rival| rival.object["data"] == first.object["data"]).then_some(first)
    }
}

fn likelihood(found: &Found, referrer: Referrer) -> (bool, usize, bool) {
    (found.is_live(), nearness(found.home(), referrer.home), found.home() == referrer.home)
}

/// How many leading directories two paths share.
pub fn nearness(a: &RepoPath, b: &RepoPath) -> usize {
    a.parts().zip(b.parts()).take_while(|(a, b)| a == b).count()
}
