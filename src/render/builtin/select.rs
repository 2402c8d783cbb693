//! Which objects a patch or a replacement is aimed at.

use serde::Deserialize;
use serde_json::{Map, Value};

use super::budget::Budget;
use super::error::{Result, decline};
use super::pattern::Pattern;
use super::resource::Resource;
use super::scalar;

#[derive(Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct WrittenSelector {
    group: String,
    version: String,
    kind: String,
    pub name: String,
    namespace: String,
    label_selector: String,
    annotation_selector: String,
}

impl WrittenSelector {
    pub fn has_identity(&self) -> bool {
        [&self.group, &self.version, &self.kind, &self.name, &self.namespace].iter().any(|part| !part.is_empty())
    }

    pub fn has_pairs(&self) -> bool {
        !self.label_selector.is_empty() || !self.annotation_selector.is_empty()
    }
}

pub struct Selector {
    group: Pattern,
    version: Pattern,
    kind: Pattern,
    name: Pattern,
    namespace: Pattern,
    labels: Vec<Requirement>,
    annotations: Vec<Requirement>,
}

impl Selector {
    pub fn new(target: &WrittenSelector, budget: &Budget) -> Result<Self> {
        Ok(Self {
            group: Pattern::whole(&target.group, budget)?,
            version: Pattern::whole(&target.version, budget)?,
            kind: Pattern::whole(&target.kind, budget)?,
            name: Pattern::whole(&target.name, budget)?,
            namespace: Pattern::whole(&target.namespace, budget)?,
            labels: requirements(&target.label_selector)?,
            annotations: requirements(&target.annotation_selector)?,
        })
    }

    /// For a patch: the name and the namespace may each be the first or the present one, but none in between.
    pub fn selects(&self, resource: &Resource) -> bool {
        let either = [resource.original(), resource.id.alias()];
        self.kind.matches(&resource.id.kind)
            && either.iter().any(|alias| self.name.matches(alias.name))
            && either.iter().any(|alias| self.namespace.matches(alias.scope))
            && self.fits_api(resource)
            && self.fits_pairs(resource)
    }

    /// For a replacement: any one identity that the object has had.
    pub fn fits_any_identity(&self, resource: &Resource) -> bool {
        let fits = |kind, name, namespace| {
            self.kind.matches(kind) && self.name.matches(name) && self.namespace.matches(namespace)
        };
        let id = &resource.id;
        self.fits_api(resource)
            && (fits(&id.kind, &id.name, &id.namespace)
                || resource.former().any(|old| fits(old.kind, old.name, old.scope)))
    }

    fn fits_api(&self, resource: &Resource) -> bool {
        self.group.matches(&resource.id.group) && self.version.matches(&resource.id.version)
    }

    pub fn fits_pairs(&self, resource: &Resource) -> bool {
        self.labels.iter().all(|requirement| requirement.holds(resource.pairs("labels")))
            && self.annotations.iter().all(|requirement| requirement.holds(resource.pairs("annotations")))
    }
}

/// One term of a label selector.
struct Requirement {
    key: String,
    /// `None` asks only for the key.
    values: Option<Vec<String>>,
    negated: bool,
}

impl Requirement {
    fn parse(term: &str) -> Option<Self> {
        let term = term.trim();
        let (key, values, negated) = if let Some((head, list)) = term.split_once('(') {
            let (key, operator) = head.trim_end().rsplit_once(' ')?;
            let values: Vec<&str> = list.strip_suffix(')')?.split(',').map(str::trim).collect();
            let is_clear = !values.contains(&"") && ["in", "notin"].contains(&operator);
            (key, Some(is_clear.then_some(values)?), operator == "notin")
        } else if let Some((key, value)) = term.split_once("!=") {
            (key, Some(vec![value.trim()]), true)
        } else if let Some((key, value)) = term.split_once("==").or_else(|| term.split_once('=')) {
            (key, Some(vec![value.trim()]), false)
        } else {
            (term.strip_prefix('!').unwrap_or(term), None, term.starts_with('!'))
        };
        let key = key.trim();
        let is_valid = is_key(key) && values.iter().flatten().all(|value| value.is_empty() || is_name(value));
        let values = values.map(|values| values.into_iter().map(String::from).collect());
        is_valid.then(|| Self { key: key.into(), values, negated })
    }

    fn holds(&self, pairs: Option<&Map<String, Value>>) -> bool {
        let found = pairs.and_then(|pairs| pairs.get(&self.key)).map(scalar::text);
        let is_listed = |found: &str| self.values.as_ref().is_none_or(|values| values.iter().any(|v| v == found));
        found.is_some_and(|found| is_listed(&found)) != self.negated
    }
}

fn requirements(selector: &str) -> Result<Vec<Requirement>> {
    if selector.trim().is_empty() {
        return Ok(Vec::new());
    }
    let mut in_list = false;
    let terms = selector.split(|c| {
        in_list = c == '(' || in_list && c != ')';
        c == ',' && !in_list
    });
    match terms.map(Requirement::parse).collect() {
        Some(requirements) => Ok(requirements),
        None => decline(format!("`{selector}` is not a selector that the reader understands")),
    }
}

fn is_key(key: &str) -> bool {
    let is_label = |part: &str| is_name(part) && !part.contains(|c: char| c.is_ascii_uppercase() || c == '_');
    match key.split_once('/') {
        Some((domain, name)) => domain.split('.').all(is_label) && is_name(name),
        None => is_name(key),
    }
}

fn is_name(text: &str) -> bool {
    let is_alphanumeric = |c: char| c.is_ascii_alphanumeric();
    text.len() <= 63
        && text.starts_with(is_alphanumeric)
        && text.ends_with(is_alphanumeric)
        && text.chars().all(|c| is_alphanumeric(c) || "-_.".contains(c))
}
