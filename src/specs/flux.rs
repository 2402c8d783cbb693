//! Flux's Kustomizations, HelmReleases and sources.

use serde::Deserialize;
use serde_json::{Map, Value};

#[derive(Clone, Default, Deserialize)]
#[serde(default)]
pub struct Reference {
    pub kind: String,
    pub name: String,
    pub namespace: Option<String>,
}

impl Reference {
    /// Whether `object` is the one that is meant, by a referrer in `namespace`.
    pub fn names(&self, object: &Value, namespace: Option<&str>) -> bool {
        let (metadata, wanted) = (&object["metadata"], self.namespace.as_deref().or(namespace));
        object["kind"] == self.kind
            && metadata["name"] == self.name
            && metadata["namespace"].as_str().zip(wanted).is_none_or(|(own, wanted)| own == wanted)
    }

    /// For a message.
    pub fn title(&self) -> String {
        format!("{} `{}`", self.kind, self.name)
    }
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Kustomization {
    pub path: String,
    pub source_ref: Option<Reference>,
    pub target_namespace: String,
    pub name_prefix: String,
    pub name_suffix: String,
    pub components: Vec<String>,
    pub ignore_missing_components: bool,
    pub patches: Vec<Value>,
    pub images: Vec<Value>,
    pub common_metadata: CommonMetadata,
    pub post_build: PostBuild,
    pub kube_config: KubeConfig,
    pub suspend: bool,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct CommonMetadata {
    pub annotations: Map<String, Value>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct PostBuild {
    pub substitute: Map<String, Value>,
    pub substitute_from: Vec<Reference>,
    pub substitute_strategy: String,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct KubeConfig {
    pub secret_ref: Reference,
    pub config_map_ref: Reference,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct HelmRelease {
    pub release_name: String,
    pub target_namespace: String,
    pub chart: ChartTemplate,
    pub chart_ref: Option<Reference>,
    pub values: Value,
    pub values_from: Vec<ValuesFrom>,
    pub post_renderers: Vec<Value>,
    pub common_metadata: CommonMetadata,
    pub upgrade: Action,
    pub suspend: bool,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct ChartTemplate {
    pub spec: HelmChart,
}

#[derive(Clone, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct HelmChart {
    pub chart: String,
    pub version: String,
    pub source_ref: Reference,
    pub values_file: String,
    pub values_files: Vec<String>,
    pub ignore_missing_values_files: bool,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct ValuesFrom {
    #[serde(flatten)]
    pub object: Reference,
    pub values_key: String,
    pub target_path: String,
    pub optional: bool,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Action {
    pub disable_schema_validation: bool,
}

/// A GitRepository, HelmRepository or OCIRepository.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Repository {
    pub url: String,
    #[serde(rename = "ref")]
    pub revision: GitRef,
    pub insecure: bool,
    pub ignore: String,
    pub sparse_checkout: Vec<String>,
    pub include: Vec<Include>,
    pub suspend: bool,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct GitRef {
    pub branch: String,
    pub tag: String,
    pub semver: String,
    pub name: String,
    pub commit: String,
    pub digest: String,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Include {
    pub repository: Reference,
    pub to_path: String,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct ArtifactGenerator {
    pub sources: Vec<AliasedSource>,
    pub artifacts: Vec<GeneratedArtifact>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct AliasedSource {
    pub alias: String,
    #[serde(flatten)]
    pub source: Reference,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct GeneratedArtifact {
    pub name: String,
    pub copy: Vec<CopyOperation>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct CopyOperation {
    pub from: String,
    pub to: String,
}
