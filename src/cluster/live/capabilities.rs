//! What a chart may ask about the cluster: its version, and the APIs that it serves.

use std::collections::BTreeSet;

use serde_json::Value;

use super::api::ApiClient;
use crate::model::Capabilities;
use crate::yaml::{list, text};

/// With this, one answer has every group with its kinds. A server before 1.30 falls back on the groups alone.
const AGGREGATED: &str = "application/json;g=apidiscovery.k8s.io;v=v2;as=APIGroupDiscoveryList,application/json";

/// Every account may read both. What a server does not give is left to the config, and else to Helm's defaults.
pub async fn read(api: &ApiClient) -> Capabilities {
    let (version, apis) = futures::join!(api.json("/version"), api.json_as("/apis", AGGREGATED));
    let kube_version = version.ok().and_then(|version| plain_version(text(&version["gitVersion"])));
    Capabilities { kube_version, api_versions: api_versions(&apis.unwrap_or_default()) }
}

/// `v1.33.2-eks-4096722` would count as a pre-release, which a chart's `>=1.25.0` refuses.
fn plain_version(version: &str) -> Option<String> {
    let version = semver::Version::parse(version.trim_start_matches('v')).ok()?;
    Some(format!("{}.{}.{}", version.major, version.minor, version.patch))
}

/// Each as `GROUP/VERSION`, and with `/KIND` after that.
fn api_versions(answer: &Value) -> Vec<String> {
    let plain = list(&answer["groups"]).iter().flat_map(|group| list(&group["versions"]));
    let mut all = BTreeSet::from_iter(plain.map(|version| text(&version["groupVersion"]).to_owned()));
    for group in list(&answer["items"]) {
        for version in list(&group["versions"]) {
            let name = format!("{}/{}", text(&group["metadata"]["name"]), text(&version["version"]));
            let kinds =
                list(&version["resources"]).iter().filter_map(|resource| resource["responseKind"]["kind"].as_str());
            all.extend(kinds.map(|kind| format!("{name}/{kind}")));
            all.insert(name);
        }
    }
    all.into_iter().collect()
}
