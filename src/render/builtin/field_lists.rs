//! The lists of fields that a file under `configurations` holds.

use serde::Deserialize;

use super::fields::{FieldSpec, Types};

#[derive(Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct Config {
    pub name_prefix: Vec<FieldSpec>,
    pub name_suffix: Vec<FieldSpec>,
    pub namespace: Vec<FieldSpec>,
    pub common_labels: Vec<FieldSpec>,
    pub labels: Vec<FieldSpec>,
    pub template_labels: Vec<FieldSpec>,
    pub common_annotations: Vec<FieldSpec>,
    pub name_reference: Vec<Referrers>,
    pub var_reference: Vec<FieldSpec>,
    pub images: Vec<FieldSpec>,
    pub replicas: Vec<FieldSpec>,
}

/// The fields that name objects of some type.
#[derive(Clone, Deserialize)]
#[serde(from = "WrittenReferrers")]
pub struct Referrers {
    pub target: Types,
    pub fields: Vec<FieldSpec>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
struct WrittenReferrers {
    group: String,
    version: String,
    kind: String,
    field_specs: Vec<FieldSpec>,
}

impl From<WrittenReferrers> for Referrers {
    fn from(WrittenReferrers { group, version, kind, field_specs }: WrittenReferrers) -> Self {
        Self { target: Types { group, version, kind }, fields: field_specs }
    }
}
