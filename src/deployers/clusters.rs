//! The clusters that the config, a run and Argo CD's Secrets know, and which of them a destination means.

use std::collections::{BTreeMap, BTreeSet};

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde_json::Value;

use crate::config::Config;
use crate::model::{Capabilities, Chain, Cluster, Destination, RepoPath, is_same_server};
use crate::yaml::word;

pub const SECRET_TYPE_LABEL: &str = "argocd.argoproj.io/secret-type";
/// What Argo CD calls the cluster that it runs on.
pub const LOCAL_NAME: &str = "in-cluster";
pub const LOCAL_SERVER: &str = "https://kubernetes.default.svc";

#[derive(Clone, Debug, Default)]
pub struct KnownCluster {
    /// In Argo CD.
    pub name: String,
    pub server: Option<String>,
    /// `None` unless the config or a Secret gives them.
    pub labels: Option<BTreeMap<String, String>>,
    pub annotations: BTreeMap<String, String>,
    pub project: String,
    /// What environments and the run call it.
    label: String,
    context: Option<String>,
    capabilities: Capabilities,
    /// Argo CD is not taken to have a Secret for it: it has no name, or runs Argo CD itself.
    is_unregistered: bool,
    /// Only the run tells of it, and so nothing says that there are no others.
    is_only_read: bool,
    /// The homes of its Secrets, if nothing else tells of it.
    secret_homes: BTreeSet<RepoPath>,
}

impl KnownCluster {
    fn named(name: &str) -> Self {
        Self { name: name.to_owned(), label: name.to_owned(), ..Self::default() }
    }

    pub fn is_local(&self) -> bool {
        self.server.as_deref().is_some_and(|url| url.starts_with(LOCAL_SERVER))
    }

    fn is(&self, address: &str) -> bool {
        self.name == address
            || self.label == address
            || self.context.as_deref() == Some(address)
            || self.server.as_deref().is_some_and(|url| is_same_server(url, address))
    }
}

#[derive(Clone, Debug, Default)]
pub struct Clusters {
    all: Vec<KnownCluster>,
    /// For each environment with `roots`, the labels of the clusters that they are installed on.
    installed: BTreeMap<String, BTreeSet<String>>,
    /// The label of the run's cluster, if it has just one.
    only: Option<String>,
    /// The names of each home's ApplicationSets.
    sets: BTreeMap<RepoPath, BTreeSet<String>>,
}

impl Clusters {
    pub fn new(config: &Config, read: &[Cluster]) -> Self {
        let only = if let [only] = read { Some(only.label().to_owned()) } else { None };
        let mut clusters = Self { only, ..Self::default() };
        for (name, settings) in &config.clusters {
            let known = clusters.entry(name, []);
            (known.server, known.labels) = (settings.server.clone(), settings.labels.clone());
            (known.annotations, known.capabilities) = (settings.annotations.clone(), settings.capabilities());
        }
        for cluster in read {
            let count = clusters.all.len();
            let runs_argo_cd = cluster.objects.gitops.iter().any(|object| object["kind"] == "Application");
            let known = clusters.entry(cluster.label(), cluster.context.iter().chain(&cluster.server));
            (known.label, known.context) = (cluster.label().to_owned(), cluster.context.clone());
            known.server = known.server.take().or_else(|| cluster.server.clone());
            if cluster.capabilities != Capabilities::default() {
                known.capabilities = cluster.capabilities.clone();
            }
            if let Some(new) = clusters.all.get_mut(count) {
                new.is_unregistered = cluster.name.is_none() || runs_argo_cd;
                new.is_only_read = true;
            }
        }
        for (name, environment) in config.environments.iter().filter(|(_, each)| !each.roots.is_empty()) {
            for cluster in config.clusters_of(name) {
                clusters.entry(cluster, []);
            }
            let labels = clusters.all.iter().map(|each| &each.label).filter(|label| environment.has_cluster(label));
            clusters.installed.insert(name.clone(), labels.cloned().collect());
        }
        clusters
    }

    /// The cluster that has this name or one of the `others`. It is added if there is none.
    fn entry<'a>(&mut self, name: &str, others: impl IntoIterator<Item = &'a String>) -> &mut KnownCluster {
        let position = |address: &str| self.all.iter().position(|each| each.is(address));
        let known = position(name).or_else(|| others.into_iter().find_map(|other| position(other)));
        let index = known.unwrap_or(self.all.len());
        self.all.extend(known.is_none().then(|| KnownCluster::named(name)));
        &mut self.all[index]
    }

    pub fn add_set(&mut self, name: &str, home: &RepoPath) {
        self.sets.entry(home.clone()).or_default().insert(name.to_owned());
    }

    /// Two homes with an ApplicationSet of one name describe two installations of Argo CD, each with its own Secrets.
    fn is_of_other_installation(&self, cluster: &KnownCluster, home: &RepoPath) -> bool {
        // A copy of the Secret with no ApplicationSet beside it, such as an unused variant, says nothing either way.
        let mut installations = cluster.secret_homes.iter().filter_map(|it| Some((it, self.sets.get(it)?))).peekable();
        let shares_a_name = |theirs: &BTreeSet<String>| self.sets.get(home).is_some_and(|own| !own.is_disjoint(theirs));
        installations.peek().is_some() && installations.all(|(other, sets)| other != home && shares_a_name(sets))
    }

    /// The config wins over a Secret. One that is encrypted says nothing.
    pub fn add_secret(&mut self, secret: &Value, home: &RepoPath) {
        let field = |key: &str| {
            let decoded = || String::from_utf8(BASE64_STANDARD.decode(secret["data"][key].as_str()?).ok()?).ok();
            word(&secret["stringData"][key]).or_else(decoded).filter(|text| !text.starts_with("ENC["))
        };
        let marks = |key: &str| {
            let all = secret["metadata"][key].as_object().into_iter().flatten();
            BTreeMap::from_iter(all.map(|(name, value)| (name.clone(), word(value).unwrap_or_default())))
        };
        let (Some(name), Some(server)) = (field("name"), field("server")) else { return };
        let is_new = !self.all.iter().any(|each| each.is(&name) || each.is(&server));
        let known = self.entry(&name, [&server]);
        if is_new || !known.secret_homes.is_empty() {
            known.secret_homes.insert(home.clone());
        }
        (known.name, known.project, known.is_unregistered) = (name, field("project").unwrap_or_default(), false);
        (known.server, known.is_only_read) = (Some(server), false);
        known.labels.get_or_insert(marks("labels"));
        known.annotations = marks("annotations").into_iter().chain(known.annotations.clone()).collect();
    }

    /// `None` for the cluster that Argo CD itself runs on.
    pub fn destination(&self, address: &str, is_name: bool) -> Option<Destination> {
        match self.all.iter().find(|each| each.is(address)) {
            _ if address == LOCAL_NAME || address.starts_with(LOCAL_SERVER) => None,
            Some(known) => (!known.is_local()).then(|| Destination::Named(known.label.clone())),
            None if is_name => Some(Destination::Named(address.to_owned())),
            None => Some(Destination::Address(address.to_owned())),
        }
    }

    /// Where an environment's roots are.
    pub fn installed(&self, environment: &str) -> Vec<Destination> {
        let named = self.installed.get(environment).into_iter().flatten().cloned().map(Destination::Named);
        Some(Vec::from_iter(named)).filter(|all| !all.is_empty()).unwrap_or_else(|| vec![Destination::Own(None)])
    }

    /// Those that a generator sees, and whether it sees Argo CD's own too. A cluster that has roots is described by
    /// them alone, since a repository often holds the ApplicationSets of several installations.
    pub fn seen_from(&self, above: &Chain) -> (Vec<&KnownCluster>, bool) {
        match above.root_of.as_ref().and_then(|name| self.installed.get(name)).filter(|labels| !labels.is_empty()) {
            Some(own) => (self.all.iter().filter(|each| own.contains(&each.label)).collect(), false),
            None => {
                let is_taken = |each: &KnownCluster| {
                    self.installed.values().any(|all| all.contains(&each.label))
                        || self.is_of_other_installation(each, &above.home)
                };
                (self.all.iter().filter(|each| !each.is_unregistered && !is_taken(each)).collect(), true)
            }
        }
    }

    /// The names of the clusters that a generator sees, unless the config, a root or a Secret tells of any.
    pub fn only_read(&self, above: &Chain) -> Vec<String> {
        let (seen, is_outside_roots) = self.seen_from(above);
        let is_open = is_outside_roots && seen.iter().all(|each| each.is_only_read);
        seen.iter().filter(|_| is_open).map(|each| each.name.clone()).collect()
    }

    /// Those of the first of these clusters that has any. An app that names no known cluster is on the run's.
    pub fn capabilities<'a>(&self, names: impl IntoIterator<Item = &'a str>) -> Capabilities {
        let find = |name: &str| self.all.iter().find(|each| each.label == name);
        let mut known = Vec::from_iter(names.into_iter().filter_map(find));
        if known.is_empty() {
            known.extend(self.only.as_deref().and_then(find));
        }
        let mut all = known.into_iter().map(|each| &each.capabilities);
        all.find(|each| **each != Capabilities::default()).cloned().unwrap_or_default()
    }
}
