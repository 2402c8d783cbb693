//! Prunes and yields each app's overrides, so that sizes are decided on top of that.

use std::collections::HashMap;

use rayon::prelude::*;

use super::environments::Environments;
use crate::layouts::{self, OverrideUpkeep, Pruning};
use crate::locate::{Catalog, Located};
use crate::model::{App, AppKey, WorkloadKey};
use crate::render::{self, Renderer};
use crate::tree::Tree;

pub struct Upkeeps(HashMap<AppKey, (Pruning, OverrideUpkeep)>);

impl Upkeeps {
    /// Leaves each app's contents as they will be once its upkeep is done.
    pub fn apply(renderer: &Renderer, tree: &Tree, catalog: &mut Catalog, environments: &Environments) -> Self {
        let pruning = |Located { app, .. }: &Located| {
            let has_overrides = layouts::overrides_file(tree, app).is_some();
            match has_overrides && environments.is_fully_read(app.environment.as_deref()) {
                false => Pruning::Nothing,
                true if catalog.has_twin(app) => Pruning::Containers,
                true => Pruning::Everything,
            }
        };
        let prunings: Vec<Pruning> = catalog.apps.iter().map(pruning).collect();
        let apply = |(located, pruning): (&mut Located, Pruning)| {
            let upkeep = upkeep_of(renderer, tree, located, pruning);
            located.withhold_uncertain_sizes(renderer, &tree.with(&upkeep.edits));
            (located.app.key(), (pruning, upkeep))
        };
        Self(catalog.apps.par_iter_mut().zip(prunings).map(apply).collect())
    }

    /// `app` is one of the catalog's.
    pub fn of(&self, app: &App) -> &OverrideUpkeep {
        &self.0[&app.key()].1
    }

    /// `None` if there is nothing to do.
    pub fn pruning(&self, app: &App) -> Option<Pruning> {
        let (pruning, upkeep) = self.0.get(&app.key())?;
        (!upkeep.edits.is_empty()).then_some(*pruning)
    }

    pub fn due(&self, catalog: &Catalog, environments: &Environments) -> Vec<WorkloadKey> {
        let mut due = Vec::new();
        for Located { app, .. } in &catalog.apps {
            for workload in self.of(app).workloads() {
                let environment = environments.name_of(app, workload);
                if !environments.is_excluded(app) && environments.is_reported(&environment, &app.id, workload) {
                    due.push(WorkloadKey { environment, app: app.id.clone(), workload: workload.clone() });
                }
            }
        }
        due
    }
}

fn upkeep_of(renderer: &Renderer, tree: &Tree, located: &mut Located, pruning: Pruning) -> OverrideUpkeep {
    let (upkeep, rendered) = match layouts::upkeep(renderer, tree, &located.app, pruning) {
        Ok(upkeep) if upkeep.edits.is_empty() => return upkeep,
        Ok(upkeep) => {
            let rendered = renderer.read_reduced(&tree.with(&upkeep.edits), &located.app.source);
            (upkeep, rendered)
        }
        Err(_) if located.contents.is_none() => return OverrideUpkeep::default(),
        Err(error) => (OverrideUpkeep::default(), Err(render::Error::Failed(format!("{error:#}")))),
    };
    *located = Located::new(located.app.clone(), rendered);
    // Only a person or this program writes overrides, so the directory is in use.
    located.in_use = true;
    if located.contents.is_some() { upkeep } else { OverrideUpkeep::default() }
}
