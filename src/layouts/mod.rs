//! The places where a size can be written. Each is a [`Layout`], and a line of [`LAYOUTS`].

mod above;
pub mod containers;
mod deployer;
mod helm;
mod in_place;
mod kustomize;
mod layout;
mod overrides;
mod plain;
mod read_only;
mod site;
pub mod trace;

use std::collections::BTreeMap;

use anyhow::Result;

pub use self::above::chains as editable_chains;
pub use self::helm::{is_marked_inherited, values_from};
use self::layout::{Approach, Job, Layout};
pub use self::layout::{Context, Draft, Failure, declined};
pub use self::overrides::{
    OverrideUpkeep, Pruning, Stale, overrides_file, overrides_path, unlist_if_missing, without_overrides,
};
pub use self::read_only::why_read_only;
pub use self::site::locations;
use crate::model::{App, Decision, FieldId, Location};
use crate::render::Renderer;
use crate::tree::Tree;

/// Of those that can write an app, the one that is nearest to its pods comes first.
const LAYOUTS: &[&dyn Layout] =
    &[&plain::Plain, &kustomize::Kustomize, &helm::ChartValues, &helm::ReleaseValues, &deployer::DeployerObject];

/// One way to write a workload.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Method {
    /// Its line in [`LAYOUTS`].
    pub layout: usize,
    pub approach: Approach,
}

/// Those that are worth a proof, best first.
pub fn methods(tree: &Tree, app: &App) -> Vec<Method> {
    let of = |(layout, each): (usize, &&dyn Layout)| {
        each.approaches(tree, app).iter().map(move |&approach| Method { layout, approach })
    };
    LAYOUTS.iter().enumerate().flat_map(of).collect()
}

fn of(tree: &Tree, app: &App) -> impl Iterator<Item = &'static dyn Layout> {
    LAYOUTS.iter().copied().filter(|layout| !layout.approaches(tree, app).is_empty())
}

/// Each layout drafts its workloads on top of the edits of those before it. `siblings` are all decisions about the app.
pub fn draft(
    context: Context,
    tree: &Tree,
    app: &App,
    wanted: &[(&Decision, Method)],
    siblings: &[&Decision],
) -> Result<Draft> {
    let mut draft = Draft::default();
    for (line, layout) in LAYOUTS.iter().enumerate() {
        let own = wanted.iter().filter(|(_, method)| method.layout == line);
        let own = Vec::from_iter(own.map(|(decision, method)| (*decision, method.approach)));
        if !own.is_empty() {
            let part = layout.draft(&Job { context, tree: &tree.with(&draft.edits), app, wanted: &own, siblings })?;
            draft.edits.extend(part.edits);
            draft.changes.extend(part.changes);
            draft.findings.extend(part.findings);
            draft.notes.extend(part.notes);
            draft.above.extend(part.above);
        }
    }
    Ok(draft)
}

/// The line that sets each of the app's sizes today. One that a remote chart sets has none.
pub fn origins(renderer: &Renderer, tree: &Tree, app: &App) -> BTreeMap<FieldId, Location> {
    let sites = of(tree, app).flat_map(|layout| layout.sites(renderer, tree, app).unwrap_or_default());
    site::locations(tree, sites.collect())
}

/// The app's overrides as they should be.
pub fn upkeep(renderer: &Renderer, tree: &Tree, app: &App, pruning: Pruning) -> Result<OverrideUpkeep> {
    match overrides_file(tree, app).and_then(|_| of(tree, app).next()) {
        Some(layout) => layout.upkeep(renderer, tree, app, pruning),
        None => Ok(OverrideUpkeep::default()),
    }
}

/// Takes what holds the sizes of `app` out of the objects that `reader` renders, since that is meant to change.
pub fn hide_edited(tree: &Tree, app: &App, reader: &App, objects: &mut Vec<serde_json::Value>) {
    of(tree, app).for_each(|layout| layout.hide_edited(app, reader, objects));
}
