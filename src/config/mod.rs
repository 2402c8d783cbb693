//! `.rightsizer.yaml`: its types, and reading it with errors that name the line.

mod check;
mod environment;
mod fleet;
mod globs;
mod hints;
mod kinds;
mod load;
mod policy;
mod pull_requests;
mod read;
mod scalars;
#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, BTreeSet};

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::Deserialize;

use crate::model::RepoPath;

pub use environment::*;
pub use fleet::{ClusterSettings, Exclude};
pub use globs::{NameGlob, PathGlob};
pub use hints::nearest;
pub use load::*;
pub use policy::*;
pub use pull_requests::*;
pub use scalars::Percent;

/// The configuration of rightsizer. Every key is optional.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
#[schemars(title = ".rightsizer.yaml", extend("patternProperties" = {"^x-": true}))]
pub struct Config {
    /// How containers are sized. An environment or an app can override any part.
    policy: PolicyLayer,
    /// What ApplicationSets and charts may ask about each cluster, by its name.
    pub clusters: BTreeMap<String, ClusterSettings>,
    /// Environments by name. An app goes to the first that matches it, and else to one named after its namespace.
    #[serde(deserialize_with = "fleet::in_order")]
    #[schemars(with = "BTreeMap<String, Environment>")]
    pub environments: IndexMap<String, Environment>,
    /// What is never sized.
    pub exclude: Exclude,
    /// How changes are grouped and presented.
    pub pull_requests: PullRequests,
    /// Files that are never edited, such as those that are generated without saying so.
    pub read_only: Vec<PathGlob>,
    /// Kinds of operator's object to size, beside the built-in ones.
    kinds: Vec<kinds::Kind>,
    /// Hosts that remote bases and charts may be fetched from.
    pub remote_hosts: Vec<String>,
    /// How long one run of kustomize or helm may take. The default is 120s.
    render_timeout: Option<scalars::Duration>,
    /// What requests cost. Without prices, reports give cores and GiB only.
    pub prices: Option<Prices>,
}

/// The monthly price of requested CPU and memory.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct Prices {
    /// The price of one core for a month.
    #[schemars(range(min = 0))]
    pub per_core_month: f64,
    /// The price of one GiB of memory for a month.
    #[serde(rename = "perGiBMonth")]
    #[schemars(range(min = 0))]
    pub per_gib_month: f64,
    /// The label that follows each amount, such as USD or EUR.
    pub currency: String,
}

impl Config {
    /// The environments whose `clusters` name this one.
    pub fn environments_on(&self, cluster: &str) -> impl Iterator<Item = (&String, &Environment)> {
        self.environments.iter().filter(move |(_, each)| each.has_cluster(cluster))
    }

    pub fn kinds(&self) -> Vec<crate::shapes::Operator> {
        self.kinds.iter().map(kinds::Kind::row).collect()
    }

    pub fn render_timeout(&self) -> Option<std::time::Duration> {
        self.render_timeout.map(|span| jiff::SignedDuration::from(span).unsigned_abs())
    }

    /// Whether it names the apps, as opposed to leaving them to be discovered.
    pub fn lists_apps(&self) -> bool {
        self.environments.values().any(|each| !each.apps.is_empty())
    }

    /// The first environment whose selectors take a discovered app that runs on one of these clusters.
    pub fn environment_of(&self, clusters: &[&str], namespace: Option<&str>, paths: &[&RepoPath]) -> Option<&String> {
        let mut taking = self.environments.iter().filter(|(name, each)| each.takes(name, clusters, namespace, paths));
        let (first, settings) = taking.next()?;
        // `staging` and `prod` may both say no more than that they are on one cluster. Each then keeps its namespace.
        let is_namesake = |name: &str| {
            let bare = clusters.iter().filter_map(|cluster| name.strip_prefix(cluster)?.strip_prefix('-'));
            bare.chain([name]).any(|it| Some(it) == namespace)
        };
        let has_only_clusters = !settings.clusters.is_empty() && !settings.is_narrowed() && !is_namesake(first);
        let namesake = taking.find(|(name, each)| has_only_clusters && !each.clusters.is_empty() && is_namesake(name));
        Some(namesake.map_or(first, |(name, _)| name))
    }

    /// Those of an environment's clusters that the config has a name for.
    pub fn clusters_of(&self, environment: &str) -> BTreeSet<&str> {
        let Some(settings) = self.environments.get(environment) else { return BTreeSet::new() };
        let described = self.clusters.keys().map(String::as_str).filter(|name| settings.has_cluster(name));
        settings.clusters.iter().filter_map(NameGlob::literal).chain(described).collect()
    }

    /// The `clusters` of the `selected` environments.
    pub fn cluster_globs(&self, selected: impl Fn(&str) -> bool) -> Vec<String> {
        let globs = self.environments.iter().filter(|(name, _)| selected(name)).flat_map(|(_, each)| &each.clusters);
        globs.map(|glob| glob.as_str().to_owned()).collect()
    }

    /// Each cluster that is described, with its server's URL.
    pub fn servers(&self) -> Vec<(String, Option<String>)> {
        self.clusters.iter().map(|(name, each)| (name.clone(), each.server.clone())).collect()
    }

    /// The policy of an app, by its index in the environment's `apps`. A later layer wins.
    pub fn policy(&self, environment: &str, app_entry: Option<usize>) -> Policy {
        let mut policy = Policy::default();
        self.policy.apply_to(&mut policy);
        if let Some(environment) = self.environments.get(environment) {
            environment.policy.apply_to(&mut policy);
            if let Some(app) = app_entry.and_then(|index| environment.apps.get(index)) {
                app.policy.apply_to(&mut policy);
            }
        }
        policy
    }
}
