//! The objects under `transformers`, where they configure one of kustomize's own transformers.

use serde::Deserialize;
use serde_json::Value;

use super::decode::{Pairs, decode};
use super::error::{Result, decline};
use super::fields::FieldSpec;
use super::files::Directory;
use super::images::Image;
use super::kustomization::Replicas;
use super::patch::{Options, Patch, PatchEntry};
use super::replace::{self, Replacement};
use super::resource::Resource;
use super::select::WrittenSelector;
use super::transform::{Namespace, Specs, Step, Subjects};

/// The settings of all the transformers. Like kustomize, each reads its own and ignores the rest.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
struct Settings {
    path: String,
    patch: String,
    json_op: String,
    target: Option<WrittenSelector>,
    options: Options,
    paths: Vec<String>,
    patches: String,
    field_specs: Option<Vec<FieldSpec>>,
    unset_only: bool,
    set_role_binding_subjects: Subjects,
    prefix: String,
    suffix: String,
    labels: Pairs,
    annotations: Pairs,
    replica: Replicas,
    image_tag: Image,
    replacements: Vec<Replacement>,
}

/// Paths in the settings start from the kustomization that lists the transformer, wherever its file is.
pub fn steps<'a>(directory: &Directory, transformer: &Resource) -> Result<Vec<Step<'a>>> {
    let id = &transformer.id;
    if !id.group.is_empty() || id.version != "builtin" {
        return decline("it is a plugin");
    }
    let is_setting = |key: &str| !["apiVersion", "kind", "metadata"].contains(&key);
    let fields = transformer.value.as_object().into_iter().flatten().filter(|(key, _)| is_setting(key));
    let settings: Settings = decode(&Value::Object(fields.map(|(key, value)| (key.clone(), value.clone())).collect()))?;
    let has_specs = settings.field_specs.is_some();
    let specs = Specs::from(settings.field_specs.unwrap_or_default());
    let Settings { path, target, options, .. } = settings;
    let in_own_file = |mut patch: Patch| {
        patch.file.get_or_insert_with(|| transformer.file.clone());
        Step::from(patch)
    };
    Ok(match id.kind.as_str() {
        "PatchTransformer" => {
            vec![in_own_file(Patch::any(directory, &PatchEntry { path, patch: settings.patch, target, options })?)]
        }
        "PatchJson6902Transformer" => {
            vec![in_own_file(Patch::json(directory, &PatchEntry { path, patch: settings.json_op, target, options })?)]
        }
        "PatchStrategicMergeTransformer" if !settings.paths.is_empty() || !settings.patches.is_empty() => {
            let mut entries = settings.paths;
            entries.extend(Some(settings.patches).filter(|inline| !inline.is_empty()));
            Patch::strategic(directory, &entries)?.into_iter().map(in_own_file).collect()
        }
        "NamespaceTransformer" => {
            let (unset_only, subjects) = (settings.unset_only, settings.set_role_binding_subjects);
            vec![Step::Namespace(Namespace { name: id.namespace.clone(), unset_only, subjects }, specs)]
        }
        "PrefixTransformer" if has_specs => vec![Step::Prefix(settings.prefix, specs)],
        "SuffixTransformer" if has_specs => vec![Step::Suffix(settings.suffix, specs)],
        "PrefixSuffixTransformer" if has_specs => {
            vec![Step::Prefix(settings.prefix, specs.clone()), Step::Suffix(settings.suffix, specs)]
        }
        "LabelTransformer" => vec![Step::Pairs(settings.labels, specs)],
        "AnnotationsTransformer" => vec![Step::Pairs(settings.annotations, specs)],
        "ReplicaCountTransformer" => vec![Step::Replicas(settings.replica.name, settings.replica.count, specs)],
        "ImageTagTransformer" => vec![Step::Image(settings.image_tag, specs)],
        "ReplacementTransformer" => vec![Step::Replace(replace::read(directory, &settings.replacements)?)],
        _ => return decline("the reader does not reproduce this transformer"),
    })
}
