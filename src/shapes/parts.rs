//! The workloads that one operator's object makes, and where it has their sizes.

use serde_json::Value;

use super::operator::Operator;
use super::path::{self, Missing};
use crate::yaml::Place;

pub struct Part<'a> {
    pub row: Operator,
    object: &'a Value,
    /// Empty where the object makes one workload.
    pub part: String,
}

/// A container of a part.
pub struct PartContainer<'a> {
    pub name: String,
    /// The field to write: the first that has sizes, or else the last. `Err` is the path of one whose list lacks the item.
    pub block: Result<Place, String>,
    /// What that field holds.
    pub resources: &'a Value,
    /// What the fields that lose to it hold.
    pub beneath: Vec<&'a Value>,
    /// The parent of the last field. In a pod template, that has the container's variables.
    pub entry: &'a Value,
}

/// None for an object that is no operator's.
pub fn parts(object: &Value) -> Vec<Part<'_>> {
    let mut parts = Vec::new();
    for row in Operator::of(object) {
        if row.unless.as_ref().is_some_and(|(field, value)| path::get(object, field, "") == value.as_str()) {
            continue;
        }
        let names: Vec<String> = match &row.each {
            Some(list) => {
                let items = path::get(object, list, "").as_array().into_iter().flatten();
                items.filter_map(|item| Some(item["name"].as_str()?.to_owned())).collect()
            }
            None => vec![row.part.clone().unwrap_or_default()],
        };
        parts.extend(names.into_iter().map(|part| Part { row: row.clone(), object, part }));
    }
    parts
}

impl<'a> Part<'a> {
    /// The object's name, and then `:PART` where it makes several workloads.
    pub fn name(&self) -> String {
        self.fill(if self.part.is_empty() { "{name}" } else { "{name}:{part}" })
    }

    pub fn fill(&self, template: &str) -> String {
        let metadata = &self.object["metadata"];
        let (name, cluster) = (metadata["name"].as_str(), metadata["labels"]["strimzi.io/cluster"].as_str());
        let named = template.replace("{part}", &self.part).replace("{cluster}", cluster.unwrap_or_default());
        named.replace("{name}", name.unwrap_or_default())
    }

    pub fn get(&self, path: &str) -> &'a Value {
        path::get(self.object, path, &self.part)
    }

    pub fn containers(&self) -> impl Iterator<Item = PartContainer<'a>> {
        self.row.containers.iter().filter_map(|(name, paths)| self.container(name, paths))
    }

    fn container(&self, name: &str, paths: &[String]) -> Option<PartContainer<'a>> {
        let resolve = |path: &String| path::resolve(self.object, path, &self.part);
        let has_sizes =
            |(_, value): &(Place, &Value)| !value.is_null() && value.as_object().is_none_or(|it| !it.is_empty());
        let last = paths.last()?;
        let mut sized = paths.iter().filter_map(|path| resolve(path).ok()).filter(has_sizes);
        let (block, resources) = match (sized.next(), resolve(last)) {
            (_, Err(Missing::Required)) => return None,
            (Some((place, value)), _) | (None, Ok((place, value))) => (Ok(place), value),
            (None, Err(Missing::Item)) => (Err(self.fill(last)), &Value::Null),
        };
        let entry = last.rsplit_once('.').map_or(&Value::Null, |(parent, _)| self.get(parent));
        Some(PartContainer {
            name: self.fill(name),
            block,
            resources,
            beneath: sized.map(|(_, it)| it).collect(),
            entry,
        })
    }
}
