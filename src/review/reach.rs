//! The apps that a change can reach.

use std::collections::{BTreeMap, BTreeSet};

use rayon::iter::Either;
use rayon::prelude::*;

use super::context::ReviewContext;
use crate::config::Config;
use crate::locate::gitops::{self, Discovered};
use crate::locate::{self, Discovery};
use crate::model::{App, AppKey, ChartLocation, Origin, RepoPath, Source};
use crate::render;
use crate::tree::Tree;

pub struct Reached {
    pub before: Option<App>,
    pub after: Option<App>,
    pub touched: bool,
}

/// An app that reads no changed file.
pub struct Unreached {
    pub app: App,
    pub files: BTreeSet<RepoPath>,
}

/// `proposed` is the config as the change leaves it, where it edits that. The other apps come second.
pub fn apps(context: &ReviewContext, proposed: Option<&Config>) -> (Vec<Reached>, Vec<Unreached>) {
    let (base, head) = (&context.revisions.base, &context.revisions.head);
    if context.revisions.changed.is_empty() {
        return Default::default();
    }
    let config = context.environments.config;
    let (mut before, mut after) = rayon::join(|| discover(context, base, config), || discover(context, head, config));
    if let Some(proposed) = proposed.filter(|_| context.environments.lists_apps()) {
        follow_config(&mut after.apps, discover(context, head, proposed).apps, head);
    }
    add_scanned(&mut before.apps, &after.apps, base);
    add_scanned(&mut after.apps, &before.apps, head);

    let (before, after) = rayon::join(|| with_releases(context, base, before), || with_releases(context, head, after));
    let mut pairs: BTreeMap<AppKey, (Option<App>, Option<App>)> = BTreeMap::new();
    for app in before {
        pairs.entry(app.key()).or_default().0.get_or_insert(app);
    }
    for app in after {
        pairs.entry(app.key()).or_default().1.get_or_insert(app);
    }
    pairs.into_par_iter().partition_map(|(_, (before, after))| reached(context, before, after))
}

/// Live Argo CD and Flux objects show apps that git does not, but they know nothing of the change.
fn discover(context: &ReviewContext, tree: &Tree, config: &Config) -> Discovery {
    let (identity, clusters) = (&context.revisions.checkout.identity, context.environments.clusters);
    let mut found = locate::discover(tree, &context.renderer, config, &[], identity);
    if clusters.iter().any(|cluster| !cluster.objects.gitops.is_empty()) {
        let mut seen = locate::discover(tree, &context.renderer, config, clusters, identity);
        let declared: Vec<App> = found.apps.into_iter().filter(|app| app.origin == Origin::Declared).collect();
        let is_declared = |app: &App| {
            declared.iter().any(|it| it.id == app.id || !app.deployers.is_empty() && it.deployers == app.deployers)
        };
        seen.apps.retain(|app| !is_declared(app) && is_present(tree, app));
        seen.apps.extend(declared);
        found = seen;
    }
    found.apps.retain(|app| !context.environments.is_excluded(app));
    found
        .apps
        .retain(|app| app.environment.as_deref().is_none_or(|name| context.environments.scope.has_environment(name)));
    found
}

fn is_present(tree: &Tree, app: &App) -> bool {
    match &app.source {
        Source::Directory(directory) => tree.is_dir(&directory.path),
        Source::Chart(chart) => {
            !matches!(&chart.location, ChartLocation::Local(path) if !tree.is_dir(path) && !tree.is_file(path))
        }
        Source::Release(_) => true,
    }
}

/// A change may add, move or redefine an app in the config. It cannot hide one that is still there.
fn follow_config(apps: &mut Vec<App>, proposed: Vec<App>, head: &Tree) {
    let proposed = proposed.into_iter().filter(|app| matches!(app.origin, Origin::Configured(_)));
    let mut proposed: BTreeMap<AppKey, App> = proposed.map(|app| (app.key(), app)).collect();
    apps.retain_mut(|app| match proposed.remove(&app.key()) {
        Some(redefined) => {
            // The origin selects the policy, which stays the base's.
            *app = App { origin: app.origin, ..redefined };
            true
        }
        None => is_present(head, app),
    });
    apps.extend(proposed.into_values().map(|app| App { origin: Origin::Configured(usize::MAX), ..app }));
}

/// A kustomization becomes a root when its last overlay goes, and stops being one when it gets its first. Neither
/// makes its workloads new.
fn add_scanned(apps: &mut Vec<App>, other_side: &[App], tree: &Tree) {
    let known: BTreeSet<AppKey> = apps.iter().map(App::key).collect();
    let is_here =
        |app: &App| app.source.directory().is_some_and(|it| render::kustomization_file(tree, &it.path).is_some());
    let missing = other_side.iter().filter(|app| app.origin == Origin::Scanned && !known.contains(&app.key()));
    apps.extend(missing.filter(|app| is_here(app)).cloned());
}

/// A HelmRelease's chart can change while its directory does not, so every one is listed.
fn with_releases(context: &ReviewContext, tree: &Tree, discovery: Discovery) -> Vec<App> {
    let releases: Vec<App> =
        discovery.apps.par_iter().flat_map_iter(|app| releases(context, tree, app, &discovery.gitops)).collect();
    discovery.apps.into_iter().chain(releases).collect()
}

fn releases(context: &ReviewContext, tree: &Tree, app: &App, gitops: &Discovered) -> Vec<App> {
    let may_hold_one = |inputs: render::Inputs| {
        let mentions_one = |file| tree.text(file).is_ok_and(|text| text.contains("HelmRelease"));
        !inputs.remotes.is_empty() || inputs.files.iter().any(mentions_one)
    };
    if !matches!(app.source, Source::Directory(_)) || !render::inputs(tree, &app.source).is_ok_and(may_hold_one) {
        return Vec::new();
    }
    let rendered = context.renderer.read(tree, &app.source);
    rendered.map(|rendered| gitops::releases(app, &rendered.objects, gitops)).unwrap_or_default()
}

fn reached(context: &ReviewContext, before: Option<App>, after: Option<App>) -> Either<Reached, Unreached> {
    let revisions = context.revisions;
    let (Some(old), Some(new)) = (&before, &after) else {
        return Either::Left(Reached { before, after, touched: true });
    };
    let inputs = [render::inputs(&revisions.base, &old.source), render::inputs(&revisions.head, &new.source)];
    // A changed path may be a link to a directory, or a submodule.
    let is_changed = |file: &RepoPath| {
        std::iter::successors(Some(file.clone()), |path| Some(path.parent()).filter(|it| !it.is_root()))
            .any(|path| revisions.changed.contains(&path))
    };
    let is_unknown = inputs.iter().any(Result::is_err);
    let holds_a_change = |directory: &RepoPath| revisions.changed.iter().any(|file| file.is_within(directory));
    let touched = (&old.source, &old.namespace) != (&new.source, &new.namespace)
        || inputs.iter().flatten().any(|inputs| inputs.files.iter().any(is_changed))
        || (is_unknown && new.source.directory().is_some_and(|directory| holds_a_change(&directory.path)));
    match (after, inputs) {
        (Some(app), [Ok(_), Ok(head)]) if !touched => Either::Right(Unreached { app, files: head.files }),
        (after, _) => Either::Left(Reached { before, after, touched }),
    }
}
