//! Proves that edits add VPAs in mode `Off` and change nothing else, in every app that reads them.

use std::collections::BTreeSet;

use anyhow::{Context, Result, bail, ensure};
use rayon::prelude::*;
use serde_json::Value;

use crate::locate::Located;
use crate::model::{App, Inventory, RepoPath, Source, Topic, Vpa, WorkloadId, topic_of};
use crate::render::{self, Renderer};
use crate::setup::apps::Apps;
use crate::tree::{Edits, Tree};
use crate::write::compare::{Intent, compare};

pub struct VpaProver<'a> {
    renderer: &'a Renderer,
    apps: &'a Apps,
    /// Each app, and the directories in which it reads files.
    readers: Vec<(&'a App, BTreeSet<RepoPath>)>,
}

impl<'a> VpaProver<'a> {
    pub fn new(tree: &Tree, renderer: &'a Renderer, apps: &'a Apps) -> Self {
        let all = Vec::from_iter(apps.listed.iter().map(|each| &each.app).chain(&apps.unlisted));
        let directories = |app: &'a App| {
            let files = render::input_files(tree, &app.source);
            (app, files.iter().map(RepoPath::parent).collect())
        };
        Self { renderer, apps, readers: all.into_par_iter().map(directories).collect() }
    }

    /// The workloads for which the app renders a VPA by now.
    pub fn watched(&self, tree: &Tree, app: &App) -> Result<BTreeSet<WorkloadId>> {
        Ok(vpas(&self.renderer.read(tree, &app.source)?.objects, app).into_iter().map(|vpa| vpa.target).collect())
    }

    pub fn prove(&self, tree: &Tree, edits: &Edits, app: &App, wanted: &BTreeSet<&WorkloadId>) -> Result<()> {
        let edited = tree.with(edits);
        let gained = self.gains(tree, &edited, app)?;
        if let Some(missed) = wanted.iter().find(|id| !gained.contains(id)) {
            bail!("the one for {missed} would not reach its render");
        }
        let is_affected = |(other, directories): &&(&App, BTreeSet<RepoPath>)| {
            // A VPA beside a HelmRelease is no input of its chart.
            let is_beside = matches!((&other.source, &app.source), (Source::Release(_), Source::Directory(_)));
            *other != app && !is_beside && edits.keys().any(|file| directories.contains(&file.parent()))
        };
        for (other, _) in self.readers.iter().filter(is_affected) {
            self.gains(tree, &edited, other).with_context(|| format!("{} reads the same files", other.id))?;
        }
        Ok(())
    }

    /// The workloads that get a VPA. Any other difference is an error.
    fn gains(&self, tree: &Tree, edited: &Tree, app: &App) -> Result<BTreeSet<WorkloadId>> {
        let before = self.renderer.prove(tree, &app.source)?.objects;
        let after = self.renderer.prove(edited, &app.source)?.objects;
        let is_new = |object: &Value| topic_of(object) == Some(Topic::Vpas) && !before.contains(object);
        let (new, rest): (Vec<Value>, Vec<Value>) = after.into_iter().partition(is_new);
        self.check_unchanged(tree, app, &before, &rest)?;

        let own = Inventory::from_objects(&before, app.namespace.as_deref()).0;
        let with_releases = with_releases(app, &self.apps.listed);
        let workloads = || own.workloads.iter().chain(with_releases.iter().flat_map(|each| each.workloads()));
        let mut known = own.vpas.clone();
        for vpa in vpas(&new, app) {
            let (name, target) = (&vpa.name, &vpa.target);
            ensure!(vpa.update_mode.as_deref() == Some("Off"), "a patch would take VPA {name} out of mode Off");
            ensure!(
                workloads().filter_map(|each| each.vpa_target()).any(|(id, _)| id == *target),
                "VPA {name} would watch {target}, which is not there"
            );
            let clashes = |other: &Vpa| {
                other.target == *target || (&other.name, &other.target.namespace) == (name, &target.namespace)
            };
            ensure!(!known.iter().any(clashes), "there would be two VPAs called {name}, or two for {target}");
            known.push(vpa);
        }
        Ok(known.into_iter().skip(own.vpas.len()).map(|vpa| vpa.target).collect())
    }

    /// What also differs between two renders of the same input, such as a generated password, does not count.
    fn check_unchanged(&self, tree: &Tree, app: &App, before: &[Value], after: &[Value]) -> Result<()> {
        if before == after {
            return Ok(());
        }
        let against = |other: &[Value]| compare(before, other, app.namespace.as_deref(), &Intent::new());
        let (changed, volatile) =
            (against(after), against(&self.renderer.prove_again(tree, &app.source)?.objects).others);
        ensure!(changed.sizes.values().all(|(old, new)| old == new), "they would change a container's size");
        match changed.others.iter().find(|each| !each.is_scalar || !volatile.contains(each)) {
            Some(other) => bail!("they would change {other}"),
            None => Ok(()),
        }
    }
}

/// The app, and the HelmReleases that it holds.
pub fn with_releases<'a>(app: &App, all: &'a [Located]) -> Vec<&'a Located> {
    all.iter().filter(|each| each.app == *app || each.app.is_held_by(app)).collect()
}

fn vpas(objects: &[Value], app: &App) -> Vec<Vpa> {
    Inventory::from_objects(objects, app.namespace.as_deref()).0.vpas
}
