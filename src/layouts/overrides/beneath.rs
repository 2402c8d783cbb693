//! What a directory renders without its overrides. This decides which workloads and containers exist.

use std::collections::BTreeSet;

use anyhow::Result;
use serde_json::{Value, json};

use super::entry::PatchTarget;
use super::listing::without_overrides;
use crate::layouts::containers::{blocks, sizes_at};
use crate::model::{App, Change, ContainerId, Directory, Sizes, Source, WorkloadId};
use crate::render::Renderer;
use crate::shapes::{self, Block};
use crate::tree::Tree;
use crate::yaml;

pub struct Beneath {
    pub objects: Vec<BeneathObject>,
}

pub struct BeneathObject {
    /// As it is deployed.
    pub id: WorkloadId,
    /// As a transformer sees it: before Flux fills in variables, and with no default namespace.
    pub target: PatchTarget,
    pub value: Value,
}

impl Beneath {
    pub fn render(renderer: &Renderer, tree: &Tree, app: &App, directory: &Directory) -> Result<Self> {
        let tree = without_overrides(tree, &directory.path)?;
        let objects = renderer.read(&tree, &Source::Directory(directory.clone()))?.objects;
        let unsubstituted = match directory.variables {
            Some(_) => {
                renderer.read(&tree, &Source::Directory(Directory { variables: None, ..directory.clone() }))?.objects
            }
            None => Vec::new(),
        };
        let object = |(index, value): (usize, Value)| {
            let seen = WorkloadId::of(unsubstituted.get(index).unwrap_or(&value), None);
            let namespace = Some(seen.namespace).filter(|namespace| !namespace.is_empty());
            let id = WorkloadId::of(&value, app.namespace.as_deref());
            BeneathObject { id, target: PatchTarget { kind: seen.kind, name: seen.name, namespace }, value }
        };
        Ok(Self { objects: objects.into_iter().enumerate().map(object).collect() })
    }

    /// The object that is this workload, or has it as a part.
    pub fn with_workload(&self, workload: &WorkloadId) -> Option<&BeneathObject> {
        let mut of_its_kind = self.objects.iter().filter(|object| object.id.kind == workload.kind);
        of_its_kind.find(|object| object.keys().any(|((id, _), _)| id == *workload))
    }

    pub fn selected_by(&self, target: &PatchTarget) -> Option<&BeneathObject> {
        self.objects.iter().find(|object| target.selects(&object.target))
    }

    /// A selector that leaves out the objects which may once have had this one's name, where labels tell them apart.
    pub fn label_selector(&self, object: &BeneathObject) -> Option<String> {
        let (name, labels) = (&object.target.name, &object.value["metadata"]["labels"]);
        let is_rival =
            |other: &&BeneathObject| other.target.kind == object.target.kind && other.target.name.contains(name);
        let requirement = |rival: &BeneathObject| {
            let theirs = &rival.value["metadata"]["labels"];
            let differs = |(key, _): &(&String, &Value)| labels[key] != theirs[key];
            let keys = theirs.as_object().into_iter().chain(labels.as_object()).flatten();
            // A label that only one of them has is less likely to change than a value, which may be a version.
            let (key, _) =
                keys.filter(differs).min_by_key(|(key, _)| labels[key].is_string() && theirs[key].is_string())?;
            Some(match (labels[key].as_str(), theirs[key].as_str()) {
                (None, _) => format!("!{key}"),
                (_, None) => key.clone(),
                (_, Some(value)) => format!("{key}!={value}"),
            })
        };
        let requirements: BTreeSet<String> = self.objects.iter().filter(is_rival).filter_map(requirement).collect();
        (!requirements.is_empty()).then(|| Vec::from_iter(requirements).join(","))
    }

    /// The target for a new entry. `has_twin` says that another app deploys the same directory.
    pub fn target(&self, object: &BeneathObject, has_twin: bool) -> PatchTarget {
        let by_name = PatchTarget { namespace: None, ..object.target.clone() };
        let namesakes = self.objects.iter().filter(|other| by_name.selects(&other.target)).count();
        if has_twin || namesakes > 1 { object.target.clone() } else { by_name }
    }
}

impl BeneathObject {
    /// A merge patch that names it and changes nothing.
    pub fn blank_patch(&self) -> Value {
        json!({"apiVersion": self.value["apiVersion"], "kind": self.target.kind, "metadata": {"name": self.target.name}})
    }

    pub fn pod_path(&self) -> &'static [&'static str] {
        shapes::pod_spec_path(&self.value).unwrap_or_default()
    }

    /// Of a list such as `initContainers`.
    pub fn containers(&self, list: &str) -> &[Value] {
        yaml::list(&shapes::field(&self.value, self.pod_path())[list])
    }

    /// Here and in an entry, a container goes by the key of its block. `None` if it has no such container.
    pub fn sizes(&self, key: &str) -> Option<Sizes> {
        let block = blocks(&self.value).into_iter().find(|block| block.key == key)?;
        Some(sizes_at(&self.value, &block.place).unwrap_or_default())
    }

    /// Each container, with its key.
    fn keys(&self) -> impl Iterator<Item = (ContainerId, String)> {
        let each =
            |block: Block| ((WorkloadId { name: block.workload, ..self.id.clone() }, block.container), block.key);
        blocks(&self.value).into_iter().map(each)
    }

    pub fn key_of(&self, change: &Change) -> String {
        let container = change.id().container_id();
        self.keys().find(|(id, _)| *id == container).map_or_else(|| change.container.clone(), |(_, key)| key)
    }

    pub fn container_id(&self, key: &str) -> ContainerId {
        self.keys().find(|(_, own)| own == key).map_or_else(|| (self.id.clone(), key.to_owned()), |(id, _)| id)
    }
}
