//! Vars: `$(NAME)` in certain fields, filled in at the very end from a field of some object.

use std::collections::HashMap;

use serde::Deserialize;
use serde_json::Value;

use super::budget::Budget;
use super::error::{Result, decline, invalid};
use super::fields::{self, FieldSpec, Leaf};
use super::resource::Resource;
use super::{lookup, scalar};

#[derive(Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Var {
    pub name: String,
    #[serde(alias = "objRef")]
    objref: Object,
    #[serde(alias = "fieldRef")]
    fieldref: Field,
}

#[derive(Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
struct Object {
    api_version: String,
    group: String,
    version: String,
    kind: String,
    name: String,
    namespace: String,
}

#[derive(Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Field {
    #[serde(alias = "fieldPath")]
    fieldpath: String,
}

impl Object {
    fn names(&self, resource: &Resource) -> bool {
        let version = if self.api_version.is_empty() { &self.version } else { &self.api_version };
        let (group, version) = self.api_version.split_once('/').unwrap_or((&self.group, version));
        let in_scope = |scope: &str| self.namespace.is_empty() || self.namespace == scope;
        resource.id.group == group
            && resource.id.version == version
            && resource
                .aliases()
                .any(|alias| alias.kind == self.kind && alias.name == self.name && in_scope(alias.scope))
    }
}

/// Ties each var to its object while that still has the name that the kustomization knows.
pub fn bind(resources: &mut [Resource], vars: &[Var]) -> Result<()> {
    for var in vars {
        let mut matches = resources.iter_mut().filter(|resource| var.objref.names(resource));
        match (matches.next(), matches.next()) {
            (Some(resource), None) => resource.record.vars.push(var.name.clone()),
            (Some(_), Some(_)) => return invalid(format!("several objects fit the var {}", var.name)),
            (None, _) => {}
        }
    }
    Ok(())
}

pub fn expand(resources: &mut [Resource], vars: &[Var], specs: &[FieldSpec], budget: &Budget) -> Result<()> {
    if vars.is_empty() {
        return Ok(());
    }
    let values = vars.iter().map(|var| Ok((var.name.as_str(), value(var, resources)?))).collect::<Result<_>>()?;
    let expander = Expander { values, budget };
    for resource in resources {
        fields::visit_all(&mut resource.value, &resource.id, specs, Leaf::Existing, &mut |field| match field {
            Value::Array(items) if !items.iter().all(Value::is_string) => decline("a list holds more than strings"),
            Value::Array(items) => items.iter_mut().try_for_each(|item| expander.fill(item)),
            Value::Object(pairs) => pairs.values_mut().try_for_each(|value| expander.fill(value)),
            _ => expander.fill(field),
        })?;
        resource.refresh()?;
    }
    Ok(())
}

fn value(var: &Var, resources: &[Resource]) -> Result<Value> {
    let Some(source) = resources.iter().find(|resource| resource.record.vars.contains(&var.name)) else {
        return invalid(format!("no object fits the var {}", var.name));
    };
    let path = if var.fieldref.fieldpath.is_empty() { "metadata.name" } else { &var.fieldref.fieldpath };
    match lookup::find(&source.value, &lookup::parse(&dotted_indices(path))?) {
        Some(value) if value.is_string() || value.is_i64() || value.is_boolean() => Ok(value.clone()),
        _ => decline(format!("the var {} is not a string, a whole number or a boolean in {}", var.name, source.id)),
    }
}

/// `ports[0].port` as `ports.0.port`.
fn dotted_indices(path: &str) -> String {
    let step = |step: &str| match step.strip_suffix(']').and_then(|rest| rest.rsplit_once('[')) {
        Some(("", index)) if index.parse::<usize>().is_ok() => index.to_owned(),
        Some((name, index)) if index.parse::<usize>().is_ok() => format!("{name}.{index}"),
        _ => step.to_owned(),
    };
    path.split('.').map(step).collect::<Vec<_>>().join(".")
}

struct Expander<'a> {
    values: HashMap<&'a str, Value>,
    budget: &'a Budget,
}

impl Expander<'_> {
    /// A reference that is the whole string takes the var's type. `$$` is one `$`, and an unknown name stays.
    fn fill(&self, field: &mut Value) -> Result<()> {
        let Some(text) = field.as_str().filter(|text| text.contains('$')) else { return Ok(()) };
        let (mut filled, mut rest) = (String::new(), text);
        while let Some((before, after)) = rest.split_once('$') {
            filled.push_str(before);
            let Some((name, tail)) = after.strip_prefix('(').and_then(|inner| inner.split_once(')')) else {
                // Kustomize garbles such a character.
                if after.starts_with(|c: char| !c.is_ascii()) {
                    return decline("a `$` comes before a character that is not ASCII");
                }
                filled.push('$');
                rest = after.strip_prefix('$').unwrap_or(after);
                continue;
            };
            match self.values.get(name) {
                Some(value) => {
                    self.budget.value(value, 0)?;
                    if text.len() == name.len() + "$()".len() {
                        *field = value.clone();
                        return Ok(());
                    }
                    filled.push_str(&scalar::text(value));
                }
                None => filled.push_str(&format!("$({name})")),
            }
            rest = tail;
        }
        *field = (filled + rest).into();
        Ok(())
    }
}
