//! What a directory renders without its overrides. This decides which workloads and containers exist.

use anyhow::Result;
use serde_json::Value;

use super::{CONTAINER_LISTS, Target, without};
use crate::model::{App, Directory, Sizes, Source, WorkloadId, pod_spec_path, sizes_of};
use crate::render::Renderer;
use crate::tree::Tree;

pub struct Beneath {
    pub objects: Vec<Object>,
}

pub struct Object {
    /// As it is deployed.
    pub id: WorkloadId,
    /// As a transformer sees it: before Flux fills in variables, and with no default namespace.
    pub target: Target,
    pub value: Value,
}

impl Beneath {
    pub fn render(renderer: &Renderer, tree: &Tree, app: &App, directory: &Directory) -> Result<Self> {
        let tree = without(tree, &directory.path)?;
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
            Object { id, target: Target { kind: seen.kind, name: seen.name, namespace }, value }
        };
        Ok(Self { objects: objects.into_iter().enumerate().map(object).collect() })
    }

    pub fn find(&self, id: &WorkloadId) -> Option<&Object> {
        self.objects.iter().find(|object| object.id == *id)
    }

    pub fn selected_by(&self, target: &Target) -> Option<&Object> {
        self.objects.iter().find(|object| target.selects(&object.target))
    }

    /// The target for a new entry. `has_twin` says that another app deploys the same directory.
    pub fn target(&self, object: &Object, has_twin: bool) -> Target {
        let by_name = Target { namespace: None, ..object.target.clone() };
        let namesakes = self.objects.iter().filter(|other| by_name.selects(&other.target)).count();
        if has_twin || namesakes > 1 { object.target.clone() } else { by_name }
    }
}

impl Object {
    pub fn pod_path(&self) -> &'static [&'static str] {
        pod_spec_path(&self.value).unwrap_or_default()
    }

    /// One of [`CONTAINER_LISTS`].
    pub fn containers(&self, list: &str) -> &[Value] {
        let pod = self.pod_path().iter().fold(&self.value, |value, key| &value[key]);
        pod[list].as_array().map_or(&[], Vec::as_slice)
    }

    /// `None` if it has no such container.
    pub fn sizes(&self, container: &str) -> Option<Sizes> {
        let found =
            CONTAINER_LISTS.iter().flat_map(|list| self.containers(list)).find(|each| each["name"] == container)?;
        Some(sizes_of(found).unwrap_or_default())
    }
}
