//! Which of the kinds that are read a server has, and under which path.

use std::fmt;

use serde_json::Value;

use super::api::{ApiClient, ApiFailure};
use crate::model::{self, GroupKind, Topic};

/// A kind, in the version that this server prefers.
#[derive(Clone)]
pub struct Served {
    pub kind: GroupKind,
    pub plural: String,
    pub api_version: String,
}

impl Served {
    /// `None` for a custom resource: the server says whether it has it, and in which version.
    pub fn builtin(kind: GroupKind) -> Option<Self> {
        let api_version = match kind.group {
            "" => "v1".to_owned(),
            "autoscaling" => "autoscaling/v2".to_owned(),
            group @ ("apps" | "apps.openshift.io" | "batch" | "scheduling.k8s.io") => format!("{group}/v1"),
            _ => return None,
        };
        Some(Self { kind, plural: plural(kind), api_version })
    }

    pub fn path(&self, namespace: Option<&str>) -> String {
        let root = if self.kind.group.is_empty() { "api" } else { "apis" };
        let scope = namespace.map(|namespace| format!("/namespaces/{namespace}")).unwrap_or_default();
        format!("/{root}/{}{scope}/{}", self.api_version, self.plural)
    }
}

impl fmt::Display for Served {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.kind.group {
            "" => f.write_str(&self.plural),
            group => write!(f, "{}.{group}", self.plural),
        }
    }
}

fn plural(kind: GroupKind) -> String {
    let singular = kind.kind.to_lowercase();
    match singular.strip_suffix('y') {
        Some(stem) => format!("{stem}ies"),
        None => format!("{singular}{}", if singular.ends_with('s') { "es" } else { "s" }),
    }
}

/// The kinds that exist. Listing cannot tell: an account gets 403 for a kind that it may not read, installed or not.
pub async fn discover(api: &ApiClient) -> Result<Vec<Served>, ApiFailure> {
    let mut kinds: Vec<GroupKind> = model::kinds().filter(|kind| kind.is_listed).collect();
    // The longest list starts first.
    kinds.sort_by_key(|kind| (kind.topic != Topic::Pods, kind.topic));
    let index = api.json("/apis").await?;
    let groups = index["groups"].as_array().ok_or(ApiFailure::NotKubernetes)?;
    let is_ours = |group: &&Value| kinds.iter().any(|it| group["name"] == it.group && Served::builtin(*it).is_none());
    // Each group lists its preferred version first.
    let versions = groups.iter().filter(is_ours).flat_map(|group| group["versions"].as_array()).flatten();
    let versions: Vec<&str> = versions.filter_map(|version| version["groupVersion"].as_str()).collect();
    let ask = async |version: &&str| api.json(&format!("/apis/{version}")).await;
    let offers = futures::future::try_join_all(versions.iter().map(ask)).await?;
    let find = |kind: GroupKind| {
        let plural = plural(kind);
        let serves = |(version, offer): &(&&str, &Value)| {
            let mut resources = offer["resources"].as_array().into_iter().flatten();
            version.split('/').next() == Some(kind.group) && resources.any(|resource| resource["name"] == *plural)
        };
        let (version, _) = versions.iter().zip(&offers).find(serves)?;
        Some(Served { kind, plural, api_version: version.to_string() })
    };
    Ok(kinds.iter().filter_map(|&kind| Served::builtin(kind).or_else(|| find(kind))).collect())
}
