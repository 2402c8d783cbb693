//! Argo CD's and Flux's objects, and looking one up by the name that another gives it.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use serde_json::{Map, Value};

use super::identity::{Identity, Revision, Tracking};
use crate::model::{App, Origin, RepoPath, Source, Whereabouts};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Application,
    ApplicationSet,
    Kustomization,
    HelmRelease,
    ArtifactGenerator,
    /// A GitRepository, HelmRepository and so on.
    Source,
    ConfigMap,
}

impl Kind {
    pub fn of(object: &Value) -> Option<Self> {
        let group = text(&object["apiVersion"]).rsplit_once('/').map_or("", |(group, _)| group);
        Some(match (group, text(&object["kind"])) {
            ("argoproj.io", "Application") => Self::Application,
            ("argoproj.io", "ApplicationSet") => Self::ApplicationSet,
            ("kustomize.toolkit.fluxcd.io", "Kustomization") => Self::Kustomization,
            ("helm.toolkit.fluxcd.io", "HelmRelease") => Self::HelmRelease,
            ("source.extensions.fluxcd.io", "ArtifactGenerator") => Self::ArtifactGenerator,
            ("source.toolkit.fluxcd.io", _) => Self::Source,
            ("", "ConfigMap") => Self::ConfigMap,
            _ => return None,
        })
    }
}

/// An object, and where it was come upon.
#[derive(Clone, Debug)]
pub struct Found {
    pub kind: Kind,
    pub object: Arc<Value>,
    /// Its own, or else the one that it is deployed to.
    pub namespace: Option<String>,
    /// The index of the cluster that it was read from; `None` in git.
    pub cluster: Option<usize>,
    /// The directory at the top of the chain that deploys it. A repository describes several clusters with the same
    /// names, and this is all that tells them apart.
    pub home: RepoPath,
    /// The files that it may be written in.
    pub files: Arc<BTreeSet<RepoPath>>,
}

impl Found {
    pub fn new(object: Value) -> Option<Self> {
        Some(Self {
            kind: Kind::of(&object)?,
            namespace: optional(&object["metadata"]["namespace"]),
            object: Arc::new(object),
            cluster: None,
            home: RepoPath::root(),
            files: Arc::default(),
        })
    }

    pub fn live(object: &Value, cluster: usize) -> Option<Self> {
        Some(Self { cluster: Some(cluster), ..Self::new(object.clone())? })
    }

    pub fn is_live(&self) -> bool {
        self.cluster.is_some()
    }

    /// An app that this object deploys, to its own cluster unless it has another `destination`.
    pub fn app(&self, id: String, source: Source, destination: Option<String>) -> App {
        let mut whereabouts = Whereabouts::default();
        match (destination, self.cluster) {
            (Some(destination), _) => whereabouts.destinations.extend([destination]),
            (None, Some(cluster)) => whereabouts.live_on.extend([cluster]),
            (None, None) => whereabouts.homes.extend([self.home.to_string()]),
        }
        // A live object on another cluster's behalf is no evidence of what this cluster runs.
        let origin = if whereabouts.live_on.is_empty() { Origin::Declared } else { Origin::Live };
        App { id, environment: None, namespace: None, source, origin, deployers: Vec::new(), whereabouts }
    }

    pub fn name(&self) -> &str {
        text(&self.object["metadata"]["name"])
    }

    pub fn spec(&self) -> &Value {
        &self.object["spec"]
    }

    pub fn seeker(&self) -> Seeker<'_> {
        Seeker { namespace: self.namespace.as_deref(), home: &self.home }
    }
}

/// Whoever follows a reference.
#[derive(Clone, Copy)]
pub struct Seeker<'a> {
    pub namespace: Option<&'a str>,
    pub home: &'a RepoPath,
}

/// Every object that is known, live ones last.
#[derive(Default)]
pub struct Known {
    pub all: Vec<Found>,
    pub tracking: Tracking,
    /// Indices by kind and name. An ArtifactGenerator is under each ExternalArtifact that it makes.
    index: HashMap<(String, String), Vec<usize>>,
}

impl Known {
    pub fn new(all: Vec<Found>, repository: &Identity) -> Self {
        let mut index: HashMap<_, Vec<usize>> = HashMap::new();
        for (position, found) in all.iter().enumerate() {
            let mut add = |kind: &str, name: &str| index.entry((kind.into(), name.into())).or_default().push(position);
            match found.kind {
                Kind::ArtifactGenerator => {
                    list(&found.spec()["artifacts"])
                        .iter()
                        .for_each(|made| add("ExternalArtifact", text(&made["name"])));
                }
                Kind::Source | Kind::ConfigMap => add(text(&found.object["kind"]), found.name()),
                _ => {}
            }
        }
        let tracking = Tracking::new(repository, all.iter().flat_map(git_sources));
        Self { all, tracking, index }
    }

    /// What `{kind, name, namespace}` may mean, likeliest first: live objects, then those nearest to the seeker's home.
    pub fn candidates(&self, reference: &Value, seeker: Seeker) -> Vec<&Found> {
        let namespace = reference["namespace"].as_str().or(seeker.namespace);
        let key = (text(&reference["kind"]).to_owned(), text(&reference["name"]).to_owned());
        let named = self.index.get(&key).into_iter().flatten().filter_map(|&position| self.all.get(position));
        let may_be_there = |found: &&Found| found.namespace.as_deref().zip(namespace).is_none_or(|(a, b)| a == b);
        let mut candidates: Vec<&Found> = named.filter(may_be_there).collect();
        candidates.sort_by_key(|found| std::cmp::Reverse(likelihood(found, seeker)));
        candidates
    }

    pub fn find(&self, reference: &Value, seeker: Seeker) -> Option<&Found> {
        self.candidates(reference, seeker).into_iter().next()
    }

    /// The data of a ConfigMap can hold sizes, so one of several clusters' is never guessed.
    pub fn config_map(&self, reference: &Value, seeker: Seeker) -> Option<&Found> {
        let candidates = self.candidates(reference, seeker);
        let (first, others) = candidates.split_first()?;
        let mut rivals = others.iter().filter(|other| likelihood(other, seeker) == likelihood(first, seeker));
        rivals.all(|rival| rival.object["data"] == first.object["data"]).then_some(first)
    }
}

fn likelihood(found: &Found, seeker: Seeker) -> (bool, usize, bool) {
    (found.is_live(), nearness(&found.home, seeker.home), found.home == *seeker.home)
}

/// How many leading directories two paths share.
pub fn nearness(a: &RepoPath, b: &RepoPath) -> usize {
    a.parts().zip(b.parts()).take_while(|(a, b)| a == b).count()
}

fn git_sources(found: &Found) -> Vec<(&str, Revision<'_>)> {
    let spec = found.spec();
    match found.kind {
        Kind::Application => {
            let sources = application_sources(spec).into_iter();
            sources.map(|(_, source)| (text(&source["repoURL"]), Revision::of_argo(source))).collect()
        }
        Kind::Source if found.object["kind"] == "GitRepository" => vec![(text(&spec["url"]), Revision::of_flux(spec))],
        _ => Vec::new(),
    }
}

/// Each with its index in `spec.sources`, which wins over `spec.source`.
pub fn application_sources(spec: &Value) -> Vec<(Option<usize>, &Value)> {
    match list(&spec["sources"]) {
        [] => {
            let single = [&spec["sourceHydrator"]["drySource"], &spec["source"]].into_iter().find(|it| it.is_object());
            single.map(|source| (None, source)).into_iter().collect()
        }
        sources => sources.iter().enumerate().map(|(index, source)| (Some(index), source)).collect(),
    }
}

pub fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

/// A field's text, unless it is empty. A version or a variable may well be written as a number.
pub fn optional(value: &Value) -> Option<String> {
    match value {
        Value::String(text) if !text.is_empty() => Some(text.clone()),
        Value::Number(_) | Value::Bool(_) => Some(value.to_string()),
        _ => None,
    }
}

pub fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

/// A path as the controllers read it: a leading `/` is the repository's root.
pub fn repository_path(path: &str) -> Option<RepoPath> {
    RepoPath::new(path.trim_start_matches('/'))
}

/// Those of an object's fields that are set to something.
pub fn present(object: &Value, keys: &[&str]) -> Map<String, Value> {
    let is_set = |value: &Value| !text(value).is_empty() || !list(value).is_empty();
    keys.iter().filter(|&key| is_set(&object[key])).map(|&key| (key.to_owned(), object[key].clone())).collect()
}
