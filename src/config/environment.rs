//! Environments, and the apps that they hold.

use schemars::JsonSchema;
use serde::Deserialize;

use super::globs::{NameGlob, PathGlob};
use super::{Automerge, PolicyLayer, RoutingLayer};
use crate::model::RepoPath;

/// A place where apps run with their own sizes.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct Environment {
    /// Kube contexts, snapshot labels or Argo CD's names, as globs. The default is the cluster that a run is given.
    pub clusters: Vec<NameGlob>,
    /// Without `apps`, it takes only the workloads in these namespaces.
    pub namespaces: Vec<NameGlob>,
    /// Without `apps`, it takes only the apps whose directory, chart or values file is here.
    pub paths: Vec<PathGlob>,
    /// What was installed by hand. The Argo CD and Flux objects that each renders are followed.
    pub roots: Vec<AppEntry>,
    /// The environment whose values a container takes while it has no usable recommendation.
    pub inherit: Option<String>,
    /// The directories and releases that are deployed here.
    pub apps: Vec<AppEntry>,
    /// Which of this environment's pull requests merge by themselves.
    pub automerge: Option<Automerge>,
    /// The environment in which a workload's cuts must have proven themselves first.
    pub after: Option<String>,
    /// Replaces these keys of the top-level `pullRequests`.
    pub(super) pull_requests: RoutingLayer,
    /// Overrides the top-level policy.
    pub(super) policy: PolicyLayer,
}

impl Environment {
    pub fn has_selector(&self) -> bool {
        !self.clusters.is_empty() || self.is_narrowed()
    }

    /// Whether it takes only a part of what its clusters run.
    pub fn is_narrowed(&self) -> bool {
        !self.namespaces.is_empty() || !self.paths.is_empty()
    }

    pub fn has_cluster(&self, name: &str) -> bool {
        self.clusters.iter().any(|glob| glob.matches(name))
    }

    /// A namespace that is not known yet may match any pattern.
    pub(super) fn takes(&self, name: &str, clusters: &[&str], namespace: Option<&str>, paths: &[&RepoPath]) -> bool {
        if !self.apps.is_empty() || !self.has_selector() {
            return self.apps.is_empty() && self.roots.is_empty() && namespace == Some(name);
        }
        let has_namespace = |glob: &NameGlob| namespace.is_none_or(|it| glob.matches(it));
        (self.clusters.is_empty() || clusters.iter().any(|cluster| self.has_cluster(cluster)))
            && (self.namespaces.is_empty() || self.namespaces.iter().any(has_namespace))
            && (self.paths.is_empty() || self.paths.iter().any(|glob| paths.iter().any(|path| glob.holds(path))))
    }
}

/// A directory (`path`) or a Helm release (`chart`).
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct AppEntry {
    /// A directory with a kustomization or plain manifests, from the repository's root. It may be a glob.
    pub path: Option<String>,
    /// A chart's directory, or with `repository` its name.
    pub chart: Option<String>,
    /// The https or oci URL of the chart's repository. Its host must be in `remoteHosts`.
    pub repository: Option<String>,
    /// The version of a chart from a repository.
    pub version: Option<String>,
    /// The name of the Helm release.
    pub release: Option<String>,
    /// The namespace of objects that render without one.
    pub namespace: Option<String>,
    /// Values files from the repository's root. Later ones win, and the last may not exist yet.
    pub values: Vec<String>,
    /// `none` lets a kustomization read files outside its directory.
    pub load_restrictor: LoadRestrictor,
    /// Builds the kustomization with `--enable-helm`.
    pub enable_helm: bool,
    /// Overrides the environment's policy.
    pub(super) policy: PolicyLayer,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum LoadRestrictor {
    #[default]
    RootOnly,
    None,
}
