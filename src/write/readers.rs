//! Proves that edits leave every other app that reads an edited file as it is.

use std::collections::{BTreeSet, HashSet};

use serde_json::Value;

use super::compare::{Difference, Intent, compare};
use crate::layouts::{self, Context, Failure};
use crate::model::{App, Chain, Chart, Code, Layer, Release, RepoPath, Source, WorkloadId};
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
    /// Those of them whose edit is in a layer above.
    pub above: Vec<&'a App>,
}

impl EditedTree<'_> {
    pub fn check_other_readers(&self) -> Result<(), Failure> {
        let files: BTreeSet<&RepoPath> = self.files.iter().map(|(_, file)| *file).collect();
        let mut seen: HashSet<*const App> = HashSet::new();
        if !self.above.is_empty() {
            self.check_chains(&files, &mut seen)?;
        }
        for &(app, file) in &self.files {
            for reader in self.context.catalog.other_readers(app, file) {
                let is_other = seen.insert(reader) && self.files.iter().all(|(edited, _)| *edited != reader);
                if is_other && !self.is_untouched([&reader.source; 2], &files) {
                    self.check_unchanged(reader, [&reader.source; 2], file)?;
                }
            }
        }
        Ok(())
    }

    /// Of all that is made from an edited file, only the edited apps and the links to them may differ.
    fn check_chains(&self, files: &BTreeSet<&RepoPath>, seen: &mut HashSet<*const App>) -> Result<(), Failure> {
        let Context { renderer, catalog, .. } = self.context;
        let followers = [self.before, self.after].map(|tree| catalog.follower(renderer, tree));
        let failed = |error| Failure::of(error, "What deploys the app would no longer render");
        let is_link = self.is_link();
        for chain in self.above.iter().flat_map(|app| layouts::editable_chains(app)) {
            let [before, after] = followers.each_ref().map(|follower| follower.objects_along(chain).map_err(failed));
            let [before, after] =
                [before?, after?].map(|all| Vec::from_iter(all.into_iter().filter(|it| !is_link(it))));
            let other =
                before.iter().zip(&after).find(|(old, new)| old != new).map(|(old, _)| WorkloadId::of(old, None));
            if other.is_some() || before.len() != after.len() {
                let what =
                    other.map_or_else(|| "which apps there are".to_owned(), |it| format!("{} {}", it.kind, it.name));
                let reason = format!("The edit would also change {what}; give this app a value of its own above it");
                return Err(Failure { code: Code::Shared, reason });
            }
            let [before, after] = followers.each_ref().map(|it| it.parts_with_unseen_readers(chain).map_err(failed));
            if let Some(((cause, _), _)) = before?.iter().zip(&after?).find(|(old, new)| old != new) {
                let reason =
                    format!("The edit may change other apps: {cause}. Give this app a value of its own above it");
                return Err(Failure { code: Code::Shared, reason });
            }
        }
        for &file in files {
            for other in catalog.below(file).filter(|other| self.files.iter().all(|(edited, _)| edited != other)) {
                for chain in &other.chains {
                    match followers.each_ref().map(|follower| follower.source(other, chain)) {
                        [Ok(Some(before)), Ok(Some(after))] if before == after => {}
                        [Ok(Some(before)), Ok(Some(after))] => {
                            seen.insert(other);
                            if !self.is_untouched([&before, &after], files) {
                                self.check_unchanged(other, [&before, &after], file)?;
                            }
                        }
                        [_, Err(error @ render::Error::Aborted(_))] => return Err(failed(error)),
                        // One that is pinned has no source here, and its deployer must stay as it is.
                        _ if followers[0].deployer(chain) == followers[1].deployer(chain) => {}
                        _ => return Err(shared(other, file, "the edit would change its deployer")),
                    }
                }
            }
        }
        Ok(())
    }

    /// Whether an object is on the way to an app that is edited above, and so is meant to change.
    fn is_link(&self) -> impl Fn(&Value) -> bool {
        let links = self.above.iter().flat_map(|app| &app.chains).flat_map(Chain::all_links);
        let names: HashSet<(&str, &str)> = links.map(|link| (link.kind.as_str(), link.name.as_str())).collect();
        move |object| {
            object["kind"].as_str().zip(object["metadata"]["name"].as_str()).is_some_and(|it| names.contains(&it))
        }
    }

    /// `sources` are the reader's before and after.
    fn check_unchanged(&self, reader: &App, sources: [&Source; 2], file: &RepoPath) -> Result<(), Failure> {
        let shared = |what: String| shared(reader, file, &what);
        let is_link = self.is_link();
        let render = |tree: &Tree, source: &Source| {
            let mut objects = match self.context.renderer.prove(tree, source) {
                Ok(rendered) => rendered.objects,
                Err(error @ render::Error::Aborted(_)) => return Err(Failure::of(error, &reader.id)),
                Err(error) => return Err(shared(format!("it does not render: {error}"))),
            };
            for edits in self.files.chunk_by(|a, b| a.0 == b.0) {
                layouts::hide_edited(self.before, edits[0].0, reader, &mut objects);
            }
            objects.iter_mut().filter(|object| is_link(object)).for_each(|object| *object = Value::Null);
            Ok(objects)
        };
        let before = render(self.before, sources[0])?;
        let comparison =
            compare(&before, &render(self.after, sources[1])?, reader.namespace.as_deref(), &Intent::new());
        if let Some(((workload, _), _)) = comparison.sizes.iter().find(|(_, (old, new))| old != new) {
            return Err(shared(format!("the edit would resize its {workload} too")));
        }
        match without_volatile(self.context.renderer, self.before, reader, &before, comparison.others)?.first() {
            Some(other) => Err(shared(format!("the edit would change its {other}"))),
            None => Ok(()),
        }
    }

    /// Spares running Helm for each neighbour of an edited release, whose chart may not even be within reach.
    fn is_untouched(&self, sources: [&Source; 2], files: &BTreeSet<&RepoPath>) -> bool {
        match sources {
            [Source::Release(before), Source::Release(after)] => self.release_is_untouched(before, after, files),
            [Source::Chart(before), Source::Chart(after)] => {
                before == after && self.application_is_untouched(after, files)
            }
            _ => false,
        }
    }

    fn release_is_untouched(&self, old: &Release, release: &Release, files: &BTreeSet<&RepoPath>) -> bool {
        let definition = |tree: &Tree, release: &Release| {
            let objects = self.context.renderer.around(tree, release).ok()?;
            let config_maps = layouts::values_from(&objects, |object| is_release(release, object));
            let is_named = |it: &Value| it["metadata"]["name"].as_str().is_some_and(|name| config_maps.contains(name));
            let is_part = |it: &&Value| is_release(release, it) || (it["kind"] == "ConfigMap" && is_named(it));
            Some(Vec::from_iter(objects.iter().filter(is_part).cloned()))
        };
        let inputs = |source| render::inputs(self.after, &source).map(|inputs| inputs.files);
        let own = inputs(Source::Directory(release.directory.clone()));
        // Where an edit is outside its directory, it must be outside its chart too.
        let is_chart_untouched = own.is_ok_and(|own| {
            let outside = Vec::from_iter(files.iter().filter(|file| !own.contains(**file)));
            let reads_none = |all: BTreeSet<RepoPath>| outside.iter().all(|file| !all.contains(**file));
            outside.is_empty() || old != release && inputs(Source::Release(release.clone())).is_ok_and(reads_none)
        });
        is_chart_untouched && definition(self.before, old).is_some_and(|it| Some(it) == definition(self.after, release))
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

fn shared(reader: &App, file: &RepoPath, what: &str) -> Failure {
    let remedy = "give each an overlay or values file of its own";
    Failure { code: Code::Shared, reason: format!("{} also reads {file}, and {what}; {remedy}", reader.title()) }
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
        let again = renderer.prove_again(tree, &app.source);
        let again = again.map_err(|error| Failure::of(error, "The app does not render every time"))?;
        let volatile = compare(before, &again.objects, app.namespace.as_deref(), &Intent::new()).others;
        let is_volatile = |each: &Difference| {
            volatile.iter().any(|other| other.is_scalar && other.position == each.position && other.path == each.path)
        };
        differences.retain(|each| !is_volatile(each));
    }
    Ok(differences)
}
