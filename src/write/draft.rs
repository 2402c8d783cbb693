//! Where layouts plug in. A layout turns a [`Job`] into a [`Draft`]: edits, and the changes that they should cause.
//!
//! A layout proves nothing. `attempt` renders its draft, and where the proof fails asks again, one workload at a time
//! and with each [`Approach`] in turn. A layout that declines a workload gives a finding and no change for it.

use std::collections::BTreeMap;

use anyhow::Result;

use super::{directory, helm, sealed};
use crate::config::PathGlob;
use crate::locate::Catalog;
use crate::locate::trace::{self, Slot};
use crate::model::{App, Cause, Change, Code, Decision, Finding, Location, RepoPath, Source};
use crate::render::{self, Renderer};
use crate::tree::{Edits, Tree};

#[derive(Clone, Copy)]
pub struct Context<'a> {
    pub renderer: &'a Renderer,
    pub catalog: &'a Catalog,
    pub read_only: &'a [PathGlob],
}

pub struct Job<'a> {
    pub context: Context<'a>,
    /// With the app's upkeep already done.
    pub tree: &'a Tree,
    pub app: &'a App,
    /// The workloads to change.
    pub wanted: &'a [(&'a Decision, Approach)],
    /// Every decision about this app, wanted or not, for a key that feeds several containers.
    pub siblings: &'a [&'a Decision],
}

impl Job<'_> {
    pub fn why_sealed(&self, file: &RepoPath) -> Option<String> {
        sealed::why_sealed(self.tree, self.context.read_only, file)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Approach {
    /// In place where the value is the app's own, and else an override.
    Natural,
    Override,
    /// An override by JSON patch, for builds in which a strategic merge has side effects.
    JsonOverride,
    /// An override that selects by labels too. A target also matches the name that an object had in its base, so the
    /// one for `web` reaches a `web-canary` that is made from the same base.
    NarrowOverride,
}

#[derive(Clone, Debug, Default)]
pub struct Draft {
    /// Whole files, over [`Job::tree`].
    pub edits: Edits,
    /// Every effective value that the edits change. The proof allows no other.
    pub changes: Vec<Change>,
    pub findings: Vec<Finding>,
    /// For [`crate::model::Proof::notes`].
    pub notes: Vec<String>,
}

pub fn draft(job: &Job) -> Result<Draft> {
    match &job.app.source {
        Source::Directory(source) => directory::draft(job, source),
        Source::Chart(_) | Source::Release(_) => helm::draft(job),
    }
}

/// The approaches that are worth a proof, best first.
pub fn approaches(tree: &Tree, app: &App) -> &'static [Approach] {
    let can_override =
        app.source.directory().is_some_and(|each| render::kustomization_file(tree, &each.path).is_some());
    match &app.source {
        Source::Directory(_) if can_override => {
            &[Approach::Natural, Approach::Override, Approach::JsonOverride, Approach::NarrowOverride]
        }
        Source::Release(_) if can_override => &[Approach::Natural, Approach::Override],
        _ => &[Approach::Natural],
    }
}

/// The line that sets each of the app's sizes today.
pub fn origins(renderer: &Renderer, tree: &Tree, app: &App) -> BTreeMap<Slot, Location> {
    match &app.source {
        Source::Directory(_) => {
            let files = render::inputs(tree, &app.source).map(|inputs| inputs.files).unwrap_or_default();
            let trace = trace::existing(renderer, tree, app, &files);
            trace.0.into_iter().map(|(slot, site)| (slot, site.location(tree))).collect()
        }
        Source::Chart(_) | Source::Release(_) => helm::origins(renderer, tree, app).unwrap_or_default(),
    }
}

/// The changes that a decision asks for. A layout fills in each one's `file`.
pub fn changes_of(decision: &Decision) -> impl Iterator<Item = Change> {
    decision.containers.iter().flat_map(move |container| {
        container.current.differences(&container.new).map(move |field| Change {
            environment: decision.environment.clone(),
            app: decision.app.clone(),
            workload: decision.workload.clone(),
            container: container.name.clone(),
            field,
            from: container.current[field],
            to: container.new[field],
            file: RepoPath::root(),
            cause: Cause::Sizing,
        })
    })
}

pub fn slot_of(change: &Change) -> Slot {
    Slot { workload: change.workload.clone(), container: change.container.clone(), field: change.field }
}

/// A finding for a workload that is left as it is, with the values that a person could set instead.
pub fn declined(code: Code, decision: &Decision, reason: &str) -> Finding {
    let describe = |change: Change| {
        let value = change.to.map_or("unset".to_owned(), |to| to.canonical(change.field.resource));
        format!("{} {} {value}", change.container, change.field)
    };
    let values: Vec<String> = changes_of(decision).map(describe).collect();
    let message = format!("{}. Recommended: {}.", reason.trim_end_matches('.'), values.join(", "));
    Finding::new(code, message).environment(&decision.environment).app(&decision.app).workload(&decision.workload)
}
