//! Makes an ApplicationSet's Applications from git and the known clusters, as its controller would.

mod generators;
mod git;
mod template;

use std::cell::RefCell;
use std::collections::{BTreeSet, HashSet};
use std::sync::Arc;

use serde_json::{Value, json};

pub use self::generators::MAX_APPS;
use self::generators::{Generators, kind_of, too_many};
use self::template::{Parameters, Templates};
use super::expander::{ExpandContext, is_empty};
use super::objects::Found;
use crate::render::Renderer;
use crate::specs::application_set::ApplicationSet;
use crate::specs::argo::merge_patch;
use crate::yaml::{self, list};

#[derive(Default)]
pub struct Generation {
    pub applications: Vec<Found>,
    /// Why it may have others, which only live objects can show, as the rest of a sentence about it.
    pub gap: Option<String>,
    /// It is past the limit.
    pub is_refused: bool,
}

/// One error stops the whole set, as it does in Argo CD.
pub fn generate(context: ExpandContext, renderer: &Renderer, set: &Found) -> Generation {
    try_generate(context, renderer, set).unwrap_or_else(|cause| Generation {
        applications: Vec::new(),
        is_refused: cause == too_many(),
        gap: Some(cause),
    })
}

fn try_generate(context: ExpandContext, renderer: &Renderer, set: &Found) -> Result<Generation, String> {
    let (spec, written) = (set.spec::<ApplicationSet>().map_err(|cause| cause.to_string())?, &set.object["spec"]);
    if list(&written["generators"]).is_empty() {
        return Err("has no generator".to_owned());
    }
    let is_strict = spec.go_template_options.iter().any(|option| option == "missingkey=error");
    let templates = Templates { renderer, is_go: spec.go_template, is_strict };
    let generators = Generators { context, templates, set, gap: RefCell::default() };
    let (mut applications, mut names) = (Vec::new(), HashSet::new());
    for generator in list(&written["generators"]) {
        let sets = generators.run(generator, &Parameters::new())?;
        if applications.len() + sets.len() > MAX_APPS {
            return Err(too_many());
        }
        let mut template = written["template"].clone();
        if let Some(own) = kind_of(generator).and_then(|(_, spec)| spec.get("template")) {
            merge_patch(&mut template, &without_blanks(own));
        }
        let both = json!([template, spec.template_patch]);
        let filled = templates.fill(&both, &Vec::from_iter(sets.iter().map(|set| &set.values)))?;
        for (filled, parameters) in filled.iter().zip(sets) {
            let mut object = filled[0].clone();
            let patch = yaml::old_values(filled[1].as_str().unwrap_or_default());
            let patch = patch.map_err(|error| format!("has a `templatePatch` that gives no YAML, {error}"))?;
            patch.iter().filter(|each| each.is_object()).for_each(|patch| merge_patch(&mut object, patch));
            let metadata = json!({"namespace": set.namespace});
            let head = json!({"apiVersion": "argoproj.io/v1alpha1", "kind": "Application", "metadata": metadata});
            merge_patch(&mut object, &head);
            let files = Arc::new(BTreeSet::from_iter(parameters.files));
            // Of two with one name, Argo CD makes the first.
            let found = Some(Found::new(object)).filter(|found| names.insert(found.name().to_owned()));
            applications.extend(found.map(|found| Found { files, ..found }));
        }
    }
    Ok(Generation { applications, gap: generators.gap.take(), is_refused: false })
}

/// A generator's template must spell out fields that it does not mean to set.
fn without_blanks(value: &Value) -> Value {
    let Some(fields) = value.as_object() else { return value.clone() };
    fields.iter().map(|(key, item)| (key.clone(), without_blanks(item))).filter(|(_, item)| !is_empty(item)).collect()
}
