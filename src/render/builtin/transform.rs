//! A kustomization's transformers, in kustomize's order, and the ones among them that only set a field.

use std::borrow::Cow;

use serde::Deserialize;
use serde_json::Value;

use super::budget::Budget;
use super::decode::Pairs;
use super::error::{Result, decline, invalid};
use super::field_lists::Config;
use super::fields::{self, FieldSpec, Leaf};
use super::files::{Directory, Reader};
use super::images::{self, Image};
use super::kustomization::{Kustomization, Labels};
use super::patch::Patch;
use super::replace::{self, Replacement};
use super::resource::{self, Resource, Tie};
use super::scalar;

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
        let budget = &reader.budget;
        budget.search(resources.len())?;
        // Definitions are large, and hold none of the fields that transformers look for.
        for resource in resources.iter().filter(|r| self.walks() > 0 && r.id.kind != "CustomResourceDefinition") {
            budget.walk(&resource.value, self.walks())?;
        }
        let mut each = resources.iter_mut();
        match self {
            Self::Patch(patch) => patch.apply(resources, reader),
            Self::Namespace(namespace, specs) => {
                each.try_for_each(|resource| namespace.apply(resource, specs, budget))?;
                resource::ensure_unique(resources)
            }
            Self::Prefix(prefix, specs) => each.try_for_each(|resource| rename(resource, prefix, "", specs, budget)),
            Self::Suffix(suffix, specs) => each.try_for_each(|resource| rename(resource, "", suffix, specs, budget)),
            Self::Pairs(pairs, specs) => each.try_for_each(|resource| add_pairs(resource, pairs, specs, budget)),
            Self::Replicas(name, count, specs) => set_replicas(resources, name, *count, specs),
            Self::Image(image, specs) => images::apply(resources, image, specs, budget),
            Self::Replace(replacements) => replacements.iter().try_for_each(|each| each.apply(resources, budget)),
        }?;
        resource::check_moves(resources)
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

    /// How often the step may go through each object, where it does not account for that itself.
    fn walks(&self) -> usize {
        match self {
            Self::Patch(_) | Self::Replace(_) => 0,
            Self::Pairs(pairs, _) => pairs.len(),
            Self::Namespace(..) | Self::Prefix(..) | Self::Suffix(..) | Self::Replicas(..) | Self::Image(..) => 1,
        }
    }
}

impl Namespace {
    fn apply(&self, resource: &mut Resource, specs: &[FieldSpec], budget: &Budget) -> Result<()> {
        resource.remember(budget)?;
        if !resource.id.cluster_scoped && (!self.unset_only || resource.id.namespace.is_empty()) {
            budget.text(&self.name)?;
            resource.set_metadata("namespace", &self.name);
        }
        let Resource { value, id, .. } = resource;
        let is_binding = |kind: &str| kind == "RoleBinding" || kind == "ClusterRoleBinding";
        if is_binding(&id.kind) {
            self.move_subjects(value, budget).map_err(|error| error.within(&id))?;
        }
        let is_skipped = |spec: &FieldSpec| match spec.path.as_str() {
            "metadata/namespace" => true,
            NAME => !id.group.is_empty() || id.version != "v1",
            "subjects/namespace" => is_binding(&spec.types.kind),
            _ => false,
        };
        for spec in specs.iter().filter(|spec| spec.types.include(id) && !is_skipped(spec)) {
            fields::visit(value, spec, Leaf::Scalar, &mut |field| self.set(field, budget))
                .map_err(|error| error.within(&id))?;
        }
        resource.refresh()
    }

    fn move_subjects(&self, binding: &mut Value, budget: &Budget) -> Result<()> {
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
        moved
            .filter_map(Value::as_object_mut)
            .try_for_each(|s| self.set(s.entry("namespace").or_insert(Value::Null), budget))
    }

    fn set(&self, field: &mut Value, budget: &Budget) -> Result<()> {
        if self.unset_only && !scalar::text(field).is_empty() {
            return Ok(());
        }
        budget.text(&self.name)?;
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

fn rename(resource: &mut Resource, prefix: &str, suffix: &str, specs: &[FieldSpec], budget: &Budget) -> Result<()> {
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
            resource.remember(budget)?;
        }
        fields::visit_all(&mut resource.value, &resource.id, std::slice::from_ref(spec), Leaf::Scalar, &mut |field| {
            let Value::String(name) = field else { return decline("it is not a string") };
            *name = format!("{prefix}{name}{suffix}");
            budget.text(name)
        })?;
        resource.refresh()?;
    }
    Ok(())
}

fn add_pairs(resource: &mut Resource, pairs: &Pairs, specs: &[FieldSpec], budget: &Budget) -> Result<()> {
    let Resource { value, id, ties, .. } = resource;
    for (key, text) in pairs {
        let mut added = Vec::new();
        for spec in specs.iter().filter(|spec| spec.types.include(id)) {
            let mut add = |field: &mut Value| match field {
                Value::Object(present) => {
                    if present.insert(key.clone(), text.as_str().into()).is_none() {
                        added.push(spec);
                    }
                    budget.text(key).and(budget.text(text))
                }
                Value::Null => Ok(()),
                _ => decline("it is not a mapping"),
            };
            fields::visit(value, spec, Leaf::Mapping, &mut add).map_err(|error| error.within(&id))?;
        }
        if added.len() > 1 {
            added.dedup_by(|one, other| std::ptr::eq(*one, *other));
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
