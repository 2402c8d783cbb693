//! Keeps overrides from trapping anyone: prunes what has left git, and yields to a raise beneath.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;

use super::overrides::{self, Beneath, Entry, Object, Overrides, Settings};
use crate::locate::trace::Slot;
use crate::model::{App, Field, Gone, Quantity, RepoPath, Resource, Source, WorkloadId, pod_spec_path};
use crate::render::Renderer;
use crate::tree::{Edits, Tree};

/// What may be removed. Yielding is always allowed, since it only raises.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Pruning {
    Nothing,
    /// An entry that matches no workload here may be another app's, on the same directory.
    Containers,
    Everything,
}

/// An app's overrides, as they should be.
#[derive(Clone, Debug, Default)]
pub struct Tended {
    pub file: RepoPath,
    /// Empty if the file is fine as it is.
    pub edits: Edits,
    pub yields: Vec<Yield>,
    pub stale: Vec<Stale>,
    /// The values that stay.
    pub kept: BTreeMap<Slot, overrides::Setting>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Yield {
    pub slot: Slot,
    pub from: Option<Quantity>,
    pub to: Option<Quantity>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Stale {
    pub workload: WorkloadId,
    pub container: Option<String>,
    pub gone: Gone,
}

impl Tended {
    pub fn workloads(&self) -> BTreeSet<&WorkloadId> {
        self.yields.iter().map(|each| &each.slot.workload).chain(self.stale.iter().map(|each| &each.workload)).collect()
    }
}

pub fn tend(renderer: &Renderer, tree: &Tree, app: &App, pruning: Pruning) -> Result<Tended> {
    let directory = match &app.source {
        Source::Directory(directory) if Overrides::exist(tree, &directory.path) => directory,
        Source::Release(release) if Overrides::exist(tree, &release.directory.path) => {
            return super::helm::tend(renderer, tree, app, release, pruning);
        }
        _ => return Ok(Tended::default()),
    };
    let mut file = Overrides::open(tree, &directory.path)?;
    let entries: Vec<Entry> = file.entries().cloned().collect();
    let mut tended = Tended { file: file.path.clone(), ..Tended::default() };
    if entries.is_empty() {
        return Ok(tended);
    }
    let beneath = Beneath::render(renderer, tree, app, directory)?;
    for entry in entries {
        match beneath.selected_by(&entry.target) {
            Some(object) if pod_spec_path(&object.value).is_some() => {
                tend_entry(&mut file, &entry, object, pruning, &mut tended)?
            }
            None if pruning == Pruning::Everything => {
                file.remove(&entry.target);
                let neighbour = beneath.objects.iter().map(|object| &object.id.namespace).find(|each| !each.is_empty());
                let namespace = entry.target.namespace.or(neighbour.cloned()).unwrap_or_default();
                let workload = WorkloadId { namespace, kind: entry.target.kind, name: entry.target.name };
                tended.stale.push(Stale { workload, container: None, gone: Gone::Workload });
            }
            _ => {}
        }
    }
    if !tended.workloads().is_empty() {
        tended.edits = file.edits(tree)?;
    }
    Ok(tended)
}

fn tend_entry(
    file: &mut Overrides,
    entry: &Entry,
    object: &Object,
    pruning: Pruning,
    tended: &mut Tended,
) -> Result<()> {
    let slot = |(container, field): &(String, Field)| Slot {
        workload: object.id.clone(),
        container: container.clone(),
        field: *field,
    };
    let mut settings = overrides::settings(entry, object);
    let fits = overrides::fits(entry, object);
    if !fits && pruning == Pruning::Nothing {
        return Ok(());
    }

    if !fits {
        let departed: BTreeSet<String> =
            settings.keys().map(|(name, _)| name.clone()).filter(|name| object.sizes(name).is_none()).collect();
        settings.retain(|(container, _), _| !departed.contains(container));
        let stale = |container, gone| Stale { workload: object.id.clone(), container, gone };
        match departed.is_empty() {
            true => tended.stale.push(stale(None, Gone::Arrangement)),
            false => tended.stale.extend(departed.into_iter().map(|name| stale(Some(name), Gone::Container))),
        }
    }
    let yielding = yielding(&settings, object);
    for key in &yielding {
        let (from, to) = (settings.remove(key).and_then(|setting| setting.value), beneath(object, key));
        tended.yields.push(Yield { slot: slot(key), from, to });
    }
    tended.kept.extend(settings.iter().map(|(key, setting)| (slot(key), *setting)));

    if !fits || !yielding.is_empty() {
        match overrides::rewrite(entry, &settings, object) {
            Some(entry) => file.put(entry)?,
            None => file.remove(&entry.target),
        }
    }
    Ok(())
}

fn yielding(settings: &Settings, object: &Object) -> BTreeSet<(String, Field)> {
    let raised = settings.iter().filter(|(key, setting)| setting.yields_to(beneath(object, key)));
    let mut keys: BTreeSet<(String, Field)> = raised.map(|(key, _)| key.clone()).collect();
    // A limit cannot stay below a request that has given way.
    for (container, field) in keys.clone() {
        let limit = (container.clone(), Field::limit(field.resource));
        let request =
            beneath(object, &(container, field)).filter(|_| Resource::ALL.map(Field::request).contains(&field));
        if settings.get(&limit).is_some_and(|setting| setting.value.is_some() && setting.value < request) {
            keys.insert(limit);
        }
    }
    keys
}

fn beneath(object: &Object, (container, field): &(String, Field)) -> Option<Quantity> {
    object.sizes(container)?[*field]
}
