//! Proves that edits leave every other app that reads an edited file as it is.

use std::collections::{BTreeSet, HashSet};

use serde_json::Value;

use super::compare::{Difference, Intent, compare};
use crate::layouts::{self, Context, Failure};
use crate::model::{App, Chart, Code, Layer, Release, RepoPath, Source};
use crate::render::helm::is_release;
use crate::render::{self, Renderer};
use crate::tree::Tree;

/// Edits that are made for one app or several.
pub struct EditedTree<'a> {
    pub context: Context<'a>,
    pub before: &'a Tree,
    pub after: &'a Tree,
    /// Each app, with each file that is edited for it.
    pub files: Vec<(&'a App, &'a RepoPath)>,
}

impl EditedTree<'_> {
    pub fn check_other_readers(&self) -> Result<(), Failure> {
        let files: BTreeSet<&RepoPath> = self.files.iter().map(|(_, file)| *file).collect();
        let mut seen: HashSet<*const App> = HashSet::new();
        for &(app, file) in &self.files {
            for reader in self.context.catalog.other_readers(app, file) {
                let is_other = seen.insert(reader) && self.files.iter().all(|(edited, _)| *edited != reader);
                if is_other && !self.is_untouched(reader, &files) {
                    self.check_unchanged(reader, file)?;
                }
            }
        }
        Ok(())
    }

    fn check_unchanged(&self, reader: &App, file: &RepoPath) -> Result<(), Failure> {
        let shared = |what: String| {
            let remedy = "give each an overlay or values file of its own";
            let reason = format!("{} also reads {file}, and {what}; {remedy}", reader.title());
            Failure { code: Code::Shared, reason }
        };
        let render = |tree: &Tree| {
            let mut objects = match self.context.renderer.prove(tree, &reader.source) {
                Ok(rendered) => rendered.objects,
                Err(error @ render::Error::Aborted(_)) => return Err(Failure::of(error, &reader.id)),
                Err(error) => return Err(shared(format!("it does not render: {error}"))),
            };
            for edits in self.files.chunk_by(|a, b| a.0 == b.0) {
                layouts::hide_edited(self.before, edits[0].0, reader, &mut objects);
            }
            Ok(objects)
        };
        let before = render(self.before)?;
        let comparison = compare(&before, &render(self.after)?, reader.namespace.as_deref(), &Intent::new());
        if let Some(((workload, _), _)) = comparison.sizes.iter().find(|(_, (old, new))| old != new) {
            return Err(shared(format!("the edit would resize its {workload} too")));
        }
        match without_volatile(self.context.renderer, self.before, reader, &before, comparison.others)?.first() {
            Some(other) => Err(shared(format!("the edit would change its {other}"))),
            None => Ok(()),
        }
    }

    /// Spares running Helm for each neighbour of an edited release, whose chart may not even be within reach.
    fn is_untouched(&self, reader: &App, files: &BTreeSet<&RepoPath>) -> bool {
        match &reader.source {
            Source::Release(release) => self.release_is_untouched(release, files),
            Source::Chart(chart) => self.application_is_untouched(chart, files),
            Source::Directory(_) => false,
        }
    }

    fn release_is_untouched(&self, release: &Release, files: &BTreeSet<&RepoPath>) -> bool {
        let definition = |tree: &Tree| {
            let objects = self.context.renderer.around(tree, release).ok()?;
            let config_maps = layouts::values_from(&objects, |object| is_release(release, object));
            let is_named = |it: &Value| it["metadata"]["name"].as_str().is_some_and(|name| config_maps.contains(name));
            let is_part = |it: &&Value| is_release(release, it) || (it["kind"] == "ConfigMap" && is_named(it));
            Some(Vec::from_iter(objects.iter().filter(is_part).cloned()))
        };
        let directory = render::inputs(self.after, &Source::Directory(release.directory.clone()));
        directory.is_ok_and(|inputs| files.iter().all(|file| inputs.files.contains(*file)))
            && definition(self.before).is_some_and(|before| Some(before) == definition(self.after))
    }

    /// Of its files only the one with its Application is edited, and Helm would be given the same.
    fn application_is_untouched(&self, chart: &Chart, files: &BTreeSet<&RepoPath>) -> bool {
        let (source, mut rest) = (Source::Chart(chart.clone()), chart.clone());
        rest.layers.retain(|layer| !matches!(layer, Layer::Application { .. }));
        let install = |tree: &Tree| self.context.renderer.install(tree, &source).ok();
        render::inputs(self.after, &Source::Chart(rest)).is_ok_and(|it| it.files.iter().all(|it| !files.contains(it)))
            && install(self.before).is_some_and(|before| Some(before) == install(self.after))
    }
}

/// Drops what also differs between two renders of the same input, such as a generated password.
pub fn without_volatile(
    renderer: &Renderer,
    tree: &Tree,
    app: &App,
    before: &[Value],
    mut differences: Vec<Difference>,
) -> Result<Vec<Difference>, Failure> {
    if !differences.is_empty() {
        let again = renderer.prove(tree, &app.source);
        let again = again.map_err(|error| Failure::of(error, "The app does not render every time"))?;
        let volatile = compare(before, &again.objects, app.namespace.as_deref(), &Intent::new()).others;
        let is_volatile = |each: &Difference| {
            volatile.iter().any(|other| other.is_scalar && other.position == each.position && other.path == each.path)
        };
        differences.retain(|each| !is_volatile(each));
    }
    Ok(differences)
}
