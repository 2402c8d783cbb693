//! One app, as one revision renders it.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::OnceLock;

use serde_json::Value;

use crate::layouts::containers::CONTAINER_LISTS;
use crate::layouts::{self, OverrideUpkeep, Pruning};
use crate::model::{App, Field, FieldId, Inventory, Location, Quantity, Workload, WorkloadId};
use crate::render::{self, Renderer};
use crate::shapes;
use crate::tree::Tree;

/// An app that the change can reach, rendered on each side where it exists.
pub struct AppPair {
    pub before: Option<Version>,
    pub after: Option<Version>,
    /// False for a neighbour, and where its files could not be listed, so that it was rendered only to be sure.
    pub touched: bool,
}

pub struct Version {
    pub app: App,
    pub tree: Tree,
    /// What would be deployed. Empty if it does not render.
    pub contents: Inventory,
    /// The kind and name of every object.
    pub objects: BTreeSet<(String, String)>,
    pub failure: Option<render::Error>,
    /// What makes a pod unacceptable whatever its sizes are.
    pub defects: Vec<Defect>,
    pub overridden: Option<Overridden>,
    /// Tracing takes a render, so it waits until a line is asked for.
    origins: OnceLock<BTreeMap<FieldId, Location>>,
}

#[derive(Clone, Copy)]
pub struct AppWorkload<'a> {
    pub version: &'a Version,
    pub workload: &'a Workload,
}

impl AppWorkload<'_> {
    pub fn field_id(&self, container: &str, field: Field) -> FieldId {
        FieldId { workload: self.workload.id.clone(), container: container.to_owned(), field }
    }
}

/// What lies beneath an app's `rightsized.yaml`.
pub struct Overridden {
    pub tree: Tree,
    pub contents: Inventory,
    /// What `apply --offline` would do.
    pub upkeep: OverrideUpkeep,
}

#[derive(PartialEq)]
pub struct Defect {
    pub workload: WorkloadId,
    pub container: String,
    pub message: String,
}

impl Version {
    pub fn render(renderer: &Renderer, tree: &Tree, app: App) -> Self {
        let overridden = Overridden::render(renderer, tree, &app);
        let mut rendered = renderer.read(tree, &app.source);
        // A stale JSON patch fails the build. It has a finding of its own, and the sizes are those after its repair.
        if let Some(beneath) = overridden.as_ref().filter(|it| rendered.is_err() && !it.upkeep.stale.is_empty()) {
            rendered = renderer.read(&tree.with(&beneath.upkeep.edits), &app.source);
        }
        let (mut objects, failure) = match rendered {
            Ok(rendered) => (rendered.objects, None),
            Err(error) => (Vec::new(), Some(error)),
        };
        let namespace = app.namespace.as_deref();
        if let Some(beneath) = &overridden {
            objects.iter_mut().for_each(|object| beneath.drop_leftovers(object, namespace));
        }
        let contents = Inventory { gitops: Vec::new(), ..Inventory::from_objects(&objects, namespace).0 };
        let defects = objects.iter().flat_map(|object| defects(object, namespace)).collect();
        let objects = objects.iter().map(|object| WorkloadId::of(object, None)).map(|id| (id.kind, id.name)).collect();
        Self { app, tree: tree.clone(), contents, objects, failure, defects, overridden, origins: OnceLock::new() }
    }

    /// The line that sets a size.
    pub fn origin(&self, renderer: &Renderer, field_id: &FieldId) -> Option<Location> {
        self.origins(renderer).get(field_id).cloned()
    }

    pub fn origins(&self, renderer: &Renderer) -> &BTreeMap<FieldId, Location> {
        self.origins.get_or_init(|| layouts::origins(renderer, &self.tree, &self.app))
    }
}

impl Overridden {
    fn render(renderer: &Renderer, tree: &Tree, app: &App) -> Option<Self> {
        let directory = app.source.directory().filter(|_| layouts::overrides_file(tree, app).is_some())?;
        let beneath = layouts::without_overrides(tree, &directory.path).ok()?;
        let objects = renderer.read(&beneath, &app.source).ok()?.objects;
        Some(Self {
            contents: Inventory::from_objects(&objects, app.namespace.as_deref()).0,
            upkeep: layouts::upkeep(renderer, tree, app, Pruning::Everything).unwrap_or_default(),
            tree: beneath,
        })
    }

    /// A stale override brings its container back, with no image. That is no container of the app's.
    fn drop_leftovers(&self, object: &mut Value, namespace: Option<&str>) {
        let id = WorkloadId::of(object, namespace);
        let Some(real) = self.contents.workloads.iter().find(|workload| workload.id == id) else { return };
        for containers in shapes::container_lists(object) {
            containers.retain(|it| it["name"].as_str().is_some_and(|name| real.pod.container(name).is_some()));
        }
    }
}

/// `None` if there is no such container, and `Some(None)` if the field is unset.
pub fn size(contents: &Inventory, field_id: &FieldId) -> Option<Option<Quantity>> {
    let workload = contents.workloads.iter().find(|workload| workload.id == field_id.workload)?;
    Some(workload.pod.container(&field_id.container)?.sizes[field_id.field])
}

fn defects(object: &Value, namespace: Option<&str>) -> Vec<Defect> {
    let Some(path) = shapes::pod_spec_path(object) else { return Vec::new() };
    let pod = shapes::field(object, path);
    let mut names = BTreeSet::new();
    let mut found = Vec::new();
    for container in CONTAINER_LISTS.iter().filter_map(|list| pod[list].as_array()).flatten() {
        let name = container["name"].as_str().unwrap_or_default();
        let problems = [
            crate::model::sizes_of(container).err().map(|error| format!("{error}.")),
            (!names.insert(name)).then(|| "Two containers have this name. Rename or remove one.".to_owned()),
            container["image"].as_str().is_none_or(str::is_empty).then(|| {
                "It has no image. If a patch names a container that was renamed or removed, update the patch."
                    .to_owned()
            }),
        ];
        let defect =
            |message| Defect { workload: WorkloadId::of(object, namespace), container: name.to_owned(), message };
        found.extend(problems.into_iter().flatten().map(defect));
    }
    found
}
