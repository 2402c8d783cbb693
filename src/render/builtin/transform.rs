//! A kustomization's transformers, in kustomize's order, and the ones among them that only set a field.

use std::borrow::Cow;

use serde::Deserialize;
use serde_json::Value;

use super::config::Config;
use super::fields::{self, FieldSpec, Leaf};
use super::files::{Directory, Reader};
use super::images::{self, Image};
use super::kustomization::{Kustomization, Labels, Pairs};
use super::patch::Patch;
use super::replace::{self, Replacement};
use super::resource::{self, Resource, Tie};
use super::{Result, decline, invalid, scalar};

const NAME: &str = "metadata/name";

pub type Specs<'a> = Cow<'a, [FieldSpec]>;

pub enum Step<'a> {
    Patch(Box<Patch>),
    Namespace(Namespace, Specs<'a>),
    Prefix(String, Specs<'a>),
    Suffix(String, Specs<'a>),
    /// Labels or annotations.
    Pairs(Pairs, Specs<'a>),
    Replicas(String, i64, Specs<'a>),
    Image(Image, Specs<'a>),
    Replace(Vec<Replacement>),
}

#[derive(Default)]
pub struct Namespace {
    pub name: String,
    pub unset_only: bool,
    pub subjects: Subjects,
}

/// Which subjects of a role binding move with it.
#[derive(Clone, Copy, Default, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Subjects {
    #[default]
    DefaultOnly,
    AllServiceAccounts,
    None,
}

impl From<Patch> for Step<'_> {
    fn from(patch: Patch) -> Self {
        Self::Patch(patch.into())
    }
}

/// Every step but those under `transformers`, which follow these.
pub fn steps<'a>(directory: &Directory, own: &Kustomization, config: &'a Config) -> Result<Vec<Step<'a>>> {
    let mut steps: Vec<Step> =
        Patch::strategic(directory, &own.patches_strategic_merge)?.into_iter().map(Step::from).collect();
    for entry in &own.patches {
        steps.push(Patch::any(directory, entry)?.into());
    }
    steps.push(Step::Namespace(
        Namespace { name: own.namespace.clone(), ..Namespace::default() },
        Cow::from(&config.namespace),
    ));
    steps.push(Step::Prefix(own.name_prefix.clone(), Cow::from(&config.name_prefix)));
    steps.push(Step::Suffix(own.name_suffix.clone(), Cow::from(&config.name_suffix)));
    for labels in &own.labels {
        steps.push(Step::Pairs(labels.pairs.clone(), label_specs(labels, config)?.into()));
    }
    steps.push(Step::Pairs(own.common_labels.clone(), Cow::from(&config.common_labels)));
    steps.push(Step::Pairs(own.common_annotations.clone(), Cow::from(&config.common_annotations)));
    for entry in &own.patches_json6902 {
        steps.push(Patch::json(directory, entry)?.into());
    }
    steps.extend(
        own.replicas.iter().map(|each| Step::Replicas(each.name.clone(), each.count, Cow::from(&config.replicas))),
    );
    steps.extend(
        own.images.iter().chain(&own.image_tags).map(|each| Step::Image(each.clone(), Cow::from(&config.images))),
    );
    steps.push(Step::Replace(replace::read(directory, &own.replacements)?));
    Ok(steps)
}

fn label_specs(labels: &Labels, config: &Config) -> Result<Vec<FieldSpec>> {
    let mut specs = labels.fields.clone();
    fields::extend(&mut specs, &config.labels)?;
    if labels.include_selectors {
        fields::extend(&mut specs, &config.common_labels)?;
        return Ok(specs);
    }
    if labels.include_templates {
        fields::extend(&mut specs, &config.template_labels)?;
    }
    fields::extend(&mut specs, &[FieldSpec::new("", "metadata/labels", true)])?;
    Ok(specs)
}

impl Step<'_> {
    pub fn run(&self, resources: &mut Vec<Resource>, reader: &Reader) -> Result<()> {
        if self.is_idle() {
            return Ok(());
        }
        reader.budget.visits(resources.len())?;
        reader.budget.values(self.weight().saturating_mul(resources.len()))?;
        match self {
            Self::Patch(patch) => patch.apply(resources, reader),
            Self::Namespace(namespace, specs) => {
                resources.iter_mut().try_for_each(|resource| namespace.apply(resource, specs))?;
                resource::ensure_unique(resources)
            }
            Self::Prefix(prefix, specs) => resources.iter_mut().try_for_each(|r| rename(r, prefix, "", specs)),
            Self::Suffix(suffix, specs) => resources.iter_mut().try_for_each(|r| rename(r, "", suffix, specs)),
            Self::Pairs(pairs, specs) => resources.iter_mut().try_for_each(|r| add_pairs(r, pairs, specs)),
            Self::Replicas(name, count, specs) => set_replicas(resources, name, *count, specs),
            Self::Image(image, specs) => images::apply(resources, image, specs),
            Self::Replace(replacements) => {
                replacements.iter().try_for_each(|each| each.apply(resources, &reader.budget))
            }
        }
    }

    fn is_idle(&self) -> bool {
        match self {
            Self::Namespace(Namespace { name: text, .. }, _) | Self::Prefix(text, _) | Self::Suffix(text, _) => {
                text.is_empty()
            }
            Self::Pairs(pairs, _) => pairs.is_empty(),
            Self::Replace(replacements) => replacements.is_empty(),
            Self::Patch(_) | Self::Replicas(..) | Self::Image(..) => false,
        }
    }

    /// What the step adds to each object, where it does not account for that itself.
    fn weight(&self) -> usize {
        match self {
            Self::Namespace(Namespace { name: text, .. }, _) | Self::Prefix(text, _) | Self::Suffix(text, _) => {
                scalar::text_weight(text)
            }
            Self::Pairs(pairs, _) => {
                pairs.iter().map(|(key, value)| scalar::text_weight(key) + scalar::text_weight(value)).sum()
            }
            Self::Image(image, _) => image.weight(),
            Self::Patch(_) | Self::Replicas(..) | Self::Replace(_) => 0,
        }
    }
}

impl Namespace {
    fn apply(&self, resource: &mut Resource, specs: &[FieldSpec]) -> Result<()> {
        resource.remember();
        if !resource.id.cluster_scoped && (!self.unset_only || resource.id.namespace.is_empty()) {
            resource.set_metadata("namespace", &self.name);
        }
        let Resource { value, id, .. } = resource;
        let is_binding = |kind: &str| kind == "RoleBinding" || kind == "ClusterRoleBinding";
        if is_binding(&id.kind) {
            self.move_subjects(value).map_err(|error| error.within(&id))?;
        }
        let is_skipped = |spec: &FieldSpec| match spec.path.as_str() {
            "metadata/namespace" => true,
            NAME => !id.group.is_empty() || id.version != "v1",
            "subjects/namespace" => is_binding(&spec.types.kind),
            _ => false,
        };
        for spec in specs.iter().filter(|spec| spec.types.include(id) && !is_skipped(spec)) {
            fields::visit(value, spec, Leaf::Scalar, &mut |field| self.set(field))
                .map_err(|error| error.within(&id))?;
        }
        resource.refresh()
    }

    fn move_subjects(&self, binding: &mut Value) -> Result<()> {
        let (field, wanted) = match self.subjects {
            Subjects::DefaultOnly => ("name", "default"),
            Subjects::AllServiceAccounts => ("kind", "ServiceAccount"),
            Subjects::None => return Ok(()),
        };
        let subjects = match binding.get_mut("subjects") {
            None | Some(Value::Null) => return Ok(()),
            Some(Value::Array(subjects)) if subjects.iter().all(Value::is_object) => subjects,
            Some(_) => return decline("`subjects` is not a list of mappings"),
        };
        let moved = subjects.iter_mut().filter(|subject| scalar::field(subject, field) == wanted);
        moved.filter_map(Value::as_object_mut).try_for_each(|s| self.set(s.entry("namespace").or_insert(Value::Null)))
    }

    fn set(&self, field: &mut Value) -> Result<()> {
        if self.unset_only && !scalar::text(field).is_empty() {
            return Ok(());
        }
        set_scalar(field, self.name.as_str().into())
    }
}

fn set_scalar(field: &mut Value, new: Value) -> Result<()> {
    if scalar::is_collection(field) {
        return decline("it is not a single value");
    }
    scalar::overwrite(field, &new);
    Ok(())
}

fn rename(resource: &mut Resource, prefix: &str, suffix: &str, specs: &[FieldSpec]) -> Result<()> {
    let kind = resource.original().kind.to_owned();
    let is_api_service = kind == "APIService" && resource.id.group == "apiregistration.k8s.io";
    if kind == "CustomResourceDefinition" || kind == "Namespace" || is_api_service {
        return Ok(());
    }
    for spec in specs {
        if !spec.types.cover(&resource.id.group, &resource.id.version, &kind) {
            continue;
        }
        if spec.path == NAME {
            resource.record.prefixes.extend(prefix.split(',').filter(|part| !part.is_empty()).map(String::from));
            resource.record.suffixes.extend(suffix.split(',').filter(|part| !part.is_empty()).map(String::from));
            resource.remember();
        }
        fields::visit_all(&mut resource.value, &resource.id, std::slice::from_ref(spec), Leaf::Scalar, &mut |field| {
            let Value::String(name) = field else { return decline("it is not a string") };
            *name = format!("{prefix}{name}{suffix}");
            Ok(())
        })?;
        resource.refresh()?;
    }
    Ok(())
}

fn add_pairs(resource: &mut Resource, pairs: &Pairs, specs: &[FieldSpec]) -> Result<()> {
    let Resource { value, id, ties, .. } = resource;
    for (key, text) in pairs {
        let mut added = Vec::new();
        for spec in specs.iter().filter(|spec| spec.types.include(id)) {
            let mut add = |field: &mut Value| match field {
                Value::Object(present) => {
                    if present.insert(key.clone(), text.as_str().into()).is_none() {
                        added.push(spec);
                    }
                    Ok(())
                }
                Value::Null => Ok(()),
                _ => decline("it is not a mapping"),
            };
            fields::visit(value, spec, Leaf::Mapping, &mut add).map_err(|error| error.within(&id))?;
        }
        if added.len() > 1 {
            ties.push(Tie { key: key.clone(), places: added.into_iter().cloned().collect() });
        }
    }
    Ok(())
}

fn set_replicas(resources: &mut [Resource], name: &str, count: i64, specs: &[FieldSpec]) -> Result<()> {
    let mut found = false;
    for resource in resources {
        for spec in specs {
            let covers = |kind| spec.types.cover(&resource.id.group, &resource.id.version, kind);
            if resource.aliases().any(|alias| alias.name == name && covers(alias.kind)) {
                found = true;
                // A field that has just been created is blank, and has no quotes to pass on.
                let mut set = |field: &mut Value| {
                    if *field == "" {
                        field.take();
                    }
                    set_scalar(field, count.into())
                };
                fields::visit_all(
                    &mut resource.value,
                    &resource.id,
                    std::slice::from_ref(spec),
                    Leaf::Scalar,
                    &mut set,
                )?;
            }
        }
    }
    if found { Ok(()) } else { invalid(format!("`replicas` names {name}, but there is no such workload")) }
}
