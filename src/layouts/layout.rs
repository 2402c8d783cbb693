//! What a layout is given, and what it gives back.
//!
//! A layout proves nothing. The writer renders its draft, and where the proof fails asks again, one workload at a
//! time and with each [`Approach`] in turn. A layout that declines a workload gives a finding and no change for it,
//! and the next layout that can write the app is asked.

use anyhow::{Context as _, Result};
use serde_json::Value;

use super::overrides::{OverrideUpkeep, Pruning};
use super::read_only::why_read_only;
use super::site::Sites;
use crate::config::PathGlob;
use crate::locate::Catalog;
use crate::model::{App, Change, Code, Decision, Directory, Finding, RepoPath, Severity};
use crate::render::{self, Renderer};
use crate::tree::{Edits, Tree};

pub trait Layout: Sync {
    /// Best first, and none for an app that it cannot write.
    fn approaches(&self, tree: &Tree, app: &App) -> &'static [Approach];

    /// Where its files set each of the app's sizes today: those of its candidate values whose marker a render shows.
    fn sites(&self, renderer: &Renderer, tree: &Tree, app: &App) -> Result<Sites>;

    fn draft(&self, job: &Job) -> Result<Draft>;

    /// Prunes and yields what it has put in `rightsized.yaml`.
    fn upkeep(&self, _: &Renderer, _: &Tree, _: &App, _: Pruning) -> Result<OverrideUpkeep> {
        Ok(OverrideUpkeep::default())
    }

    /// Where it edits a deployer's object, takes the edited part out of the objects that `reader` renders.
    fn hide_edited(&self, _app: &App, _reader: &App, _objects: &mut Vec<Value>) {}
}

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

impl<'a> Job<'a> {
    pub fn decisions(&self) -> impl Iterator<Item = &'a Decision> + use<'a> {
        self.wanted.iter().map(|(decision, _)| *decision)
    }

    pub fn directory(&self) -> Result<&'a Directory> {
        self.app.source.directory().with_context(|| format!("{} has no directory", self.app.id))
    }

    pub fn why_read_only(&self, file: &RepoPath) -> Option<String> {
        why_read_only(self.tree, self.context.read_only, file)
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Approach {
    /// In place where the value is the app's own, and else an override.
    #[default]
    InPlace,
    Override,
    /// An override by JSON patch, for builds in which a strategic merge has side effects.
    JsonOverride,
    /// An override that selects by labels too. A target also matches the name that an object had in its base, so the
    /// one for `web` reaches a `web-canary` that is made from the same base.
    NarrowOverride,
    /// In a layer above the app: where the value is now, and else as a new one.
    Above,
    /// As a new value in a layer above, where the one that is there is shared.
    NewAbove,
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
    /// Where each field went that is written above the app. With any, the proof follows its chains down again.
    pub above: Sites,
}

/// Why something is not written.
#[derive(Clone, Debug)]
pub struct Failure {
    pub code: Code,
    pub reason: String,
}

impl Failure {
    pub fn unverified(reason: String) -> Self {
        Self { code: Code::Unverified, reason }
    }

    /// A renderer that gave no answer says nothing against the edit, and fails the run.
    pub fn of(error: impl Into<anyhow::Error>, opening: &str) -> Self {
        let error = error.into();
        match error.downcast_ref() {
            Some(render::Error::Aborted(cause)) => {
                Self { code: Code::RenderFailed, reason: format!("The edit was not proven: {cause}") }
            }
            _ => Self::unverified(format!("{opening}: {error:#}")),
        }
    }
}

/// A finding for a workload that is left as it is, with the values that a person could set instead.
pub fn declined(decision: &Decision, Failure { code, reason }: &Failure) -> Finding {
    let describe = |change: Change| format!("{} {} {}", change.container, change.field, change.field.spell(change.to));
    let values = Vec::from_iter(decision.changes().map(describe)).join(", ");
    let finding = Finding::new(*code, format!("{}. Recommended: {values}.", reason.trim_end_matches('.')));
    let finding = finding.severity(code.severity().max(Severity::Warning));
    finding.environment(&decision.environment).app(&decision.app).workload(&decision.workload)
}
