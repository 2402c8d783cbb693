//! What the config says of clusters, and what it leaves out.

use std::collections::BTreeMap;
use std::marker::PhantomData;

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::de::{MapAccess, Visitor};
use serde::{Deserialize, Deserializer};

use super::globs::{NameGlob, PathGlob};
use crate::model::{Capabilities, RepoPath};

/// What ApplicationSets and charts may ask about a cluster.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct ClusterSettings {
    /// The URL of its API server, as Argo CD's destinations spell it.
    pub server: Option<String>,
    /// The labels of its cluster Secret in Argo CD.
    pub labels: Option<BTreeMap<String, String>>,
    /// The annotations of that Secret.
    pub annotations: BTreeMap<String, String>,
    /// The Kubernetes version that charts see, in quotes, such as "1.33".
    kube_version: Option<String>,
    /// The API versions that charts see beside the built-in ones, such as argoproj.io/v1alpha1.
    api_versions: Vec<String>,
}

impl ClusterSettings {
    pub fn capabilities(&self) -> Capabilities {
        Capabilities { kube_version: self.kube_version.clone(), api_versions: self.api_versions.clone() }
    }
}

/// What is never sized. It still counts as a reader of the files that it shares.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Exclude {
    /// Apps whose directory or chart is here.
    paths: Vec<PathGlob>,
    /// Workloads in these namespaces.
    namespaces: Vec<NameGlob>,
}

impl Exclude {
    pub fn has_path(&self, path: &RepoPath) -> bool {
        self.paths.iter().any(|glob| glob.holds(path))
    }

    pub fn has_namespace(&self, namespace: &str) -> bool {
        self.namespaces.iter().any(|glob| glob.matches(namespace))
    }
}

/// Environments keep the order in which they are written.
pub(super) fn in_order<'de, D: Deserializer<'de>, T: Deserialize<'de>>(
    reader: D,
) -> Result<IndexMap<String, T>, D::Error> {
    struct InOrder<T>(PhantomData<T>);
    impl<'de, T: Deserialize<'de>> Visitor<'de> for InOrder<T> {
        type Value = IndexMap<String, T>;

        fn expecting(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
            f.write_str("environments by name")
        }

        fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Self::Value, A::Error> {
            std::iter::from_fn(|| map.next_entry().transpose()).collect()
        }
    }
    reader.deserialize_map(InOrder(PhantomData))
}
