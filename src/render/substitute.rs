//! Flux's `postBuild` substitution in the objects of a build, where some sources of variables may be unread.

use std::collections::BTreeSet;
use std::mem;

use serde_json::{Value, json};

use super::envsubst::{self, Lookup, Refused};
use super::error::Error;
use crate::model::{UNCERTAIN_ANNOTATION, Variables, names_resource};
use crate::specs::argo::merge_patch;
use crate::yaml::{self, text};

const OPT_OUT: &str = "kustomize.toolkit.fluxcd.io/substitute";
const PATH_KEYS: [&str; 6] = ["path", "components", "chart", "valuesFile", "valuesFiles", "valueFiles"];
const SIZE_WORDS: [&str; 3] = ["resources", "preset", "size"];

/// What a value is for, by the keys that lead to it.
#[derive(Clone, Copy, PartialEq)]
enum Role {
    /// Part of an Argo CD or Flux object.
    Deployer,
    /// A path that such an object reads.
    Path,
    /// A variable that a Flux Kustomization hands on.
    Variable,
    /// It may decide a size.
    Size,
    Other,
}

impl Role {
    fn beneath(self, key: &str, names_size: fn(&str) -> bool) -> Self {
        match self {
            Self::Deployer if key == "substitute" => Self::Variable,
            // Another ConfigMap may hold other sizes.
            Self::Deployer if key == "valuesFrom" => Self::Size,
            Self::Deployer if matches!(key, "values" | "valuesObject" | "patches" | "postRenderers") => Self::Other,
            // A HelmRelease's `chart` holds the chart's path, and more.
            Self::Deployer | Self::Path => {
                if PATH_KEYS.contains(&key) {
                    Self::Path
                } else {
                    Self::Deployer
                }
            }
            Self::Other if names_size(key) => Self::Size,
            role => role,
        }
    }
}

/// It errs on the side of more, since a trial render then shows which sizes really move.
fn may_name_size(text: &str) -> bool {
    let lowered = text.to_ascii_lowercase();
    names_resource(text) || SIZE_WORDS.iter().any(|word| lowered.contains(word))
}

/// Returns the uncertain variables that may decide a size.
pub fn post_build(objects: &mut [Value], variables: &Variables) -> Result<BTreeSet<String>, Error> {
    let mut in_sizes = BTreeSet::new();
    for object in objects {
        if ["labels", "annotations"].iter().any(|key| object["metadata"][key][OPT_OUT] == "disabled") {
            continue;
        }
        let is_read_by_others = ["Kustomization", "Application", "ConfigMap"].contains(&text(&object["kind"]));
        let original = (is_read_by_others && !variables.unread.is_empty()).then(|| object.clone());
        in_sizes.extend(substitute(object, variables, may_name_size)?);
        // No trial follows the variable into another app, so here a key has to name CPU or memory.
        if let Some(mut original) = original
            && let Some(name) = substitute(&mut original, variables, names_resource)?.pop_first()
        {
            merge_patch(object, &json!({"metadata": {"annotations": {UNCERTAIN_ANNOTATION: name}}}));
        }
    }
    Ok(in_sizes)
}

fn substitute(
    object: &mut Value,
    variables: &Variables,
    names_size: fn(&str) -> bool,
) -> Result<BTreeSet<String>, Error> {
    let is_deployer = text(&object["apiVersion"]).contains(".fluxcd.io/") || object["kind"] == "Application";
    let mut substitution = Substitution { variables, names_size, in_sizes: BTreeSet::new() };
    substitution.value(object, if is_deployer { Role::Deployer } else { Role::Other }).map_err(|Refused(variable)| {
        let (kind, name) = (text(&object["kind"]), text(&object["metadata"]["name"]));
        Error::Unsupported(format!(
            "Flux cannot substitute `{variable}` in {kind} `{name}`; write its default after `:=`, or escape it as `$$`"
        ))
    })?;
    Ok(substitution.in_sizes)
}

struct Substitution<'a> {
    variables: &'a Variables,
    names_size: fn(&str) -> bool,
    in_sizes: BTreeSet<String>,
}

impl Substitution<'_> {
    fn value(&mut self, value: &mut Value, role: Role) -> Result<(), Refused> {
        match value {
            Value::String(written) if written.contains('$') => {
                let new = self.text(written, role)?;
                *value = if written.contains("${") { retyped(new) } else { new.into() };
            }
            Value::Array(items) => items.iter_mut().try_for_each(|item| self.value(item, role))?,
            Value::Object(fields) => {
                if fields.keys().any(|key| key.contains('$')) {
                    let renamed = |(key, value): (String, Value)| Ok((self.text(&key, Role::Other)?, value));
                    *fields = mem::take(fields).into_iter().map(renamed).collect::<Result<_, Refused>>()?;
                }
                fields.iter_mut().try_for_each(|(key, value)| self.value(value, role.beneath(key, self.names_size)))?;
            }
            _ => {}
        }
        Ok(())
    }

    fn text(&mut self, text: &str, role: Role) -> Result<String, Refused> {
        let (variables, mut uncertain) = (self.variables, Vec::new());
        let has_defaults = [":=", ":-"].iter().any(|operator| text.contains(operator));
        let expanded = envsubst::expand(text, &mut |name| {
            uncertain.extend(variables.is_uncertain(name).then(|| name.to_owned()));
            match variables.known.get(name) {
                Some(value) => Lookup::Value(value),
                // Without the variable, a path would be that of another directory or file, which may well exist.
                None if role == Role::Path && (!variables.unread.is_empty() || !has_defaults) => Lookup::Keep,
                None if variables.unread.is_empty() => Lookup::Unset,
                None => Lookup::Unknown,
            }
        })?;
        // The child then takes the value as a default, and so knows that it is not certain.
        if let Some(name) = uncertain.first().filter(|_| role == Role::Variable && !expanded.contains(['$', '{', '}']))
        {
            return Ok(format!("${{{name}:={expanded}}}"));
        }
        // Values and patches are often YAML in a string, where a JSON patch has its `path` on the line before.
        let lines = Vec::from_iter(text.lines());
        let is_on_a_size_line = |name: &String| {
            let is_size = |index: usize| lines.get(index).is_some_and(|line| (self.names_size)(line));
            let mut own = lines.iter().enumerate().filter(|(_, line)| line.contains(name.as_str()));
            own.any(|(index, line)| is_size(index) || line.contains("value:") && is_size(index.wrapping_sub(1)))
        };
        self.in_sizes.extend(
            uncertain.into_iter().filter(|name| role == Role::Size || role == Role::Other && is_on_a_size_line(name)),
        );
        Ok(expanded)
    }
}

/// Flux substitutes in YAML text, where the string has lost its quotes, and parses the result.
fn retyped(text: String) -> Value {
    if text.is_empty() {
        return Value::Null;
    }
    let is_enclosed = [('"', '"'), ('\'', '\''), ('[', ']'), ('{', '}')]
        .iter()
        .any(|&(open, close)| text.starts_with(open) && text.ends_with(close));
    let parsed = (!text.contains('\n')).then(|| yaml::values(&text).ok()?.pop()).flatten();
    match parsed {
        Some(value) if is_enclosed || value.is_number() || value.is_boolean() => value,
        _ => Value::String(text),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// `COUNT` is settled, and `ENV` comes from a source that an unread one would beat.
    fn variables(unread: &[&str]) -> Variables {
        Variables {
            known: [("ENV", "prod-eu"), ("COUNT", "3")].map(|(name, value)| (name.into(), value.into())).into(),
            unread: unread.iter().map(ToString::to_string).collect(),
            settled: ["COUNT".to_owned()].into(),
        }
    }

    #[test]
    fn values_take_the_type_of_their_text() {
        let skipped = json!({"metadata": {"annotations": {OPT_OUT: "disabled"}}, "data": "${ENV}"});
        let mut objects = [json!({"replicas": "${COUNT}", "${ENV}": "web${GONE}", "cpu": "${GONE}"}), skipped.clone()];
        assert_eq!(post_build(&mut objects, &variables(&[])), Ok(BTreeSet::new()));
        assert_eq!(objects, [json!({"replicas": 3, "prod-eu": "web", "cpu": null}), skipped]);
    }

    #[test]
    fn names_the_variables_by_which_a_secret_could_set_a_size() {
        let mut objects = [json!({"host": "${DOMAIN}", "cpu": "${COUNT}"}), json!({"memory": "${LARGE:=1Gi}"})];
        assert_eq!(post_build(&mut objects, &variables(&["Secret"])), Ok(["LARGE".to_owned()].into()));
        assert_eq!(objects, [json!({"host": "${DOMAIN}", "cpu": 3}), json!({"memory": "1Gi"})]);
    }

    #[test]
    fn a_variable_that_chooses_a_releases_values_may_set_a_size() {
        let spec = json!({"valuesFrom": [{"kind": "ConfigMap", "name": "shop-${TIER:=small}"}]});
        let mut objects = [json!({"apiVersion": "helm.toolkit.fluxcd.io/v2", "kind": "HelmRelease", "spec": spec})];
        assert_eq!(post_build(&mut objects, &variables(&["Secret"])), Ok(["TIER".to_owned()].into()));
    }

    #[test]
    fn a_child_learns_what_is_not_certain() {
        let child = |spec: Value, unread: &[&str]| {
            let mut objects = [json!({"apiVersion": "kustomize.toolkit.fluxcd.io/v1", "spec": spec})];
            post_build(&mut objects, &variables(unread)).unwrap();
            objects[0]["spec"].take()
        };
        assert_eq!(child(json!({"path": "a/${ENV}/${GONE}"}), &[])["path"], "a/prod-eu/${GONE}");
        assert_eq!(child(json!({"path": "a/${GONE:=dev}"}), &[])["path"], "a/dev");
        assert_eq!(child(json!({"path": "a/${GONE:=dev}"}), &["Secret"])["path"], "a/${GONE:=dev}");
        let handed_on = child(json!({"substitute": {"A": "${ENV}", "B": "x${COUNT}"}}), &["Secret"]);
        assert_eq!(handed_on["substitute"], json!({"A": "${ENV:=prod-eu}", "B": "x3"}));
    }

    #[test]
    fn a_deployer_is_marked_if_it_patches_in_an_uncertain_size() {
        let mark = |path: &str| {
            let spec = json!({"patches": [{"patch": format!("- op: add\n  path: {path}\n  value: ${{LARGE:=1Gi}}")}]});
            let mut objects =
                [json!({"apiVersion": "kustomize.toolkit.fluxcd.io/v1", "kind": "Kustomization", "spec": spec})];
            post_build(&mut objects, &variables(&["Secret"])).unwrap();
            objects[0]["metadata"]["annotations"][UNCERTAIN_ANNOTATION].clone()
        };
        assert_eq!(mark("/resources/requests/memory"), "LARGE");
        assert_eq!(mark("/resources/requests/storage"), Value::Null);
    }
}
