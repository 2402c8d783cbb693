//! Environments, and the apps that they hold.

use schemars::JsonSchema;
use serde::Deserialize;

use super::{Automerge, PolicyLayer, RoutingLayer};

/// A place where apps run with their own sizes.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct Environment {
    /// Kube contexts or snapshot labels. The default is the cluster that a run is given.
    pub clusters: Vec<String>,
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
