//! Learns which line sizes a container: puts a unique marker in each candidate, renders once, and sees which
//! marker arrives where.

use std::collections::{BTreeMap, HashMap};

use serde_json::Value;

use crate::model::{App, Field, Inventory, Location, Quantity, RepoPath, WorkloadId, names_resource};
use crate::render::Renderer;
use crate::tree::{Edits, Tree};
use crate::yaml::{self, Key, Place, Scalar};

/// One field of one container.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Slot {
    pub workload: WorkloadId,
    pub container: String,
    pub field: Field,
}

/// A place in a file that holds, or could hold, a size.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Site {
    pub file: RepoPath,
    pub place: Place,
}

impl Site {
    pub fn location(&self, tree: &Tree) -> Location {
        let line = tree.text(&self.file).ok().and_then(|text| yaml::line(&text, &self.place));
        Location { file: self.file.clone(), line }
    }
}

/// Where each traced field gets its value.
#[derive(Clone, Debug, Default)]
pub struct Trace(pub BTreeMap<Slot, Site>);

impl Trace {
    /// The slot's site, unless that also feeds another slot.
    pub fn exclusive(&self, slot: &Slot) -> Option<&Site> {
        self.0.get(slot).filter(|site| self.0.values().filter(|other| other == site).count() == 1)
    }
}

/// The `index`th marker: a valid quantity of either resource that nobody would write.
pub fn marker(index: usize) -> Quantity {
    Quantity::units(7_654_000 + index as i64)
}

/// Traces the sizes that `files` set in a directory's render.
pub fn existing<'a>(
    renderer: &Renderer,
    tree: &Tree,
    app: &App,
    files: impl IntoIterator<Item = &'a RepoPath>,
) -> Trace {
    let sites: Vec<Site> = files.into_iter().flat_map(|file| candidates(tree, file)).collect();
    probe(renderer, tree, app, &sites)
}

/// Plants a marker at each site, whether or not it has a value yet. A probe that does not render finds nothing.
pub fn probe(renderer: &Renderer, tree: &Tree, app: &App, sites: &[Site]) -> Trace {
    if sites.is_empty() {
        return Trace::default();
    }
    let Ok(rendered) = renderer.read(&tree.with(&with_markers(tree, sites)), &app.source) else {
        return Trace::default();
    };
    let planted: HashMap<Quantity, &Site> =
        sites.iter().enumerate().map(|(index, site)| (marker(index), site)).collect();
    let (inventory, _) = Inventory::from_objects(&rendered.objects, app.namespace.as_deref());
    Trace(slots(&inventory).filter_map(|(slot, value)| Some((slot, (*planted.get(&value)?).clone()))).collect())
}

/// Every field that has a value.
pub fn slots(inventory: &Inventory) -> impl Iterator<Item = (Slot, Quantity)> {
    inventory.workloads.iter().flat_map(|workload| {
        workload.pod.containers.iter().flat_map(move |container| {
            Field::ALL.into_iter().filter_map(move |field| {
                let value = container.sizes[field]?;
                Some((Slot { workload: workload.id.clone(), container: container.name.clone(), field }, value))
            })
        })
    })
}

fn with_markers(tree: &Tree, sites: &[Site]) -> Edits {
    let mut by_file: BTreeMap<&RepoPath, Vec<(Place, Value)>> = BTreeMap::new();
    for (index, site) in sites.iter().enumerate() {
        let text = marker(index).canonical(crate::model::Resource::Cpu);
        by_file.entry(&site.file).or_default().push((site.place.clone(), text.into()));
    }
    let mark = |(file, markers): (&RepoPath, Vec<(Place, Value)>)| {
        let text = yaml::set_all(&tree.text(file).ok()?, &markers).ok()?;
        Some((file.clone(), Some(text)))
    };
    by_file.into_iter().filter_map(mark).collect()
}

/// The values in a file that may be a CPU or memory size.
fn candidates(tree: &Tree, file: &RepoPath) -> Vec<Site> {
    let text = tree.text(file).unwrap_or_default();
    if !names_resource(&text) {
        return Vec::new();
    }
    let scalars = yaml::scalars(&text).unwrap_or_default();
    // A JSON patch keeps the name in `path`, beside the `value`.
    let patches_a_size = |value: &Scalar| {
        let operation = value.place.path.split_last().map(|(_, parent)| parent);
        scalars.iter().any(|path| {
            path.place.document == value.place.document
                && matches!(path.place.path.split_last(), Some((Key::Field(key), parent)) if key == "path" && Some(parent) == operation)
                && path.text.rsplit('/').next().is_some_and(names_resource)
        })
    };
    let is_candidate = |scalar: &&Scalar| match scalar.place.path.last() {
        Some(Key::Field(key)) if scalar.text.trim().parse::<Quantity>().is_ok() => {
            names_resource(key) || (key == "value" && patches_a_size(scalar))
        }
        _ => false,
    };
    scalars.iter().filter(is_candidate).map(|scalar| Site { file: file.clone(), place: scalar.place.clone() }).collect()
}
