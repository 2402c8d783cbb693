//! When each size changed in git, and each request went up, found by rendering the app at the commits that touched it.

mod own;
#[cfg(test)]
mod tests;

use std::collections::BTreeSet;
use std::path::Path;

use anyhow::Result;
use git2::{Oid, Repository};
use jiff::Timestamp;
use rayon::prelude::*;

use super::timeline::{BaseCommit, Timeline};
use crate::model::{
    App, ChartLocation, HistoryGap, Inventory, Layer, Past, PodTemplate, Quantity, RepoPath, Resource, Rise,
    SizeChange, Source, Workload,
};
use crate::render::{self, Renderer};
use crate::tree::Tree;
use crate::{forge, git};

pub use own::OwnChanges;

pub struct RiseQuery<'a> {
    pub app: &'a App,
    /// With today's values, which may not be committed yet.
    pub workloads: Vec<&'a Workload>,
    pub since: Timestamp,
    /// The address that the config gives the bot's commits.
    pub bot_email: Option<&'a str>,
    pub follow: &'a Follow<'a>,
}

/// An app's source as the layers above it give it in another tree. `None` if they do not deploy it there.
pub type Follow<'a> = dyn Fn(&Tree, &App) -> Result<Option<Source>, render::Error> + Sync + 'a;

/// For each query and each of its workloads, the `changes`, the `rises` and the `history_gap`.
/// The apps' paths start from the directory `within` the repository.
pub fn rises(
    git_dir: &Path,
    head: Oid,
    within: &RepoPath,
    renderer: &Renderer,
    queries: &[RiseQuery],
    now: Timestamp,
) -> Vec<Vec<Past>> {
    let unknown = |query: &RiseQuery, error: &anyhow::Error| {
        let gap = HistoryGap { until: now, reason: format!("git's history could not be read: {error:#}") };
        vec![Past { history_gap: Some(gap), ..Past::default() }; query.workloads.len()]
    };
    let Some(since) = queries.iter().map(|query| query.since).min() else { return Vec::new() };
    let history = match GitHistory::open(git_dir, head, within, since, now) {
        Ok(history) => history,
        Err(error) => return queries.iter().map(|query| unknown(query, &error)).collect(),
    };
    let answer = |repository: &mut Result<Repository>, query: &RiseQuery| match repository {
        Ok(repository) => {
            history.answer(repository, renderer, query, now).unwrap_or_else(|error| unknown(query, &error))
        }
        Err(error) => unknown(query, error),
    };
    queries.par_iter().map_init(|| Ok(Repository::open(git_dir)?), answer).collect()
}

struct GitHistory {
    timeline: Timeline,
    head: Tree,
    /// Why the timeline ends too soon, if it does.
    shortfall: Option<String>,
}

/// What an app rendered at one revision.
enum Rendering {
    Rendered {
        objects: Box<Inventory>,
        is_complete: bool,
    },
    /// It had not been added yet.
    Absent,
    Broken,
}

/// One workload, followed back in time.
struct WorkloadHistory<'a> {
    workload: &'a Workload,
    /// The earliest template that is known so far.
    known: Option<PodTemplate>,
    /// The revision that brought it in, or `None` for the working tree. Whatever happened at revisions that do not
    /// render is put down to this one, the latest that it can have been.
    since: Option<Option<usize>>,
    past: Past,
}

impl GitHistory {
    fn open(git_dir: &Path, head: Oid, within: &RepoPath, since: Timestamp, now: Timestamp) -> Result<Self> {
        let read = || Timeline::read(&Repository::open(git_dir)?, head, within, since, now);
        let mut timeline = read()?;
        let mut cause = "git has no earlier commit here".to_owned();
        if timeline.is_cut_short {
            match git::deepen(git_dir, forge::token_without_forge) {
                Ok(()) => timeline = read()?,
                Err(error) => cause = format!("{error:#}"),
            }
        }
        let advice = "Fetch the whole history; in GitHub Actions, check out with `fetch-depth: 0`.";
        let shortfall = timeline.is_cut_short.then(|| format!("{cause}. {advice}"));
        let head = Tree::commit(git_dir, timeline.revisions.first().and_then(|head| head.tree).unwrap_or(head))?;
        Ok(Self { timeline, head, shortfall })
    }

    fn answer(
        &self,
        repository: &Repository,
        renderer: &Renderer,
        query: &RiseQuery,
        now: Timestamp,
    ) -> Result<Vec<Past>> {
        let revisions = &self.timeline.revisions;
        let recent = revisions.partition_point(|revision| revision.at >= query.since);
        let start = |&workload: &_| WorkloadHistory::new(workload);
        let mut workloads: Vec<WorkloadHistory> = query.workloads.iter().map(start).collect();
        let mut inputs = BTreeSet::new();
        let rise = |at, from, to| {
            let revision = self.revision(at);
            let commit = revision.and_then(|revision| repository.find_commit(revision.id).ok());
            Rise {
                at: revision.map_or(now, |revision| revision.at),
                from,
                to,
                commit: revision.map(|revision| revision.id.to_string()),
                by_bot: commit.is_some_and(|commit| git::is_bot(&commit, query.bot_email)),
            }
        };
        // The revision whose parent is looked at next. The working tree's parent is the head.
        let mut child: Option<usize> = None;
        loop {
            let at = child.map_or(0, |child| child + 1);
            let state = match revisions[at].tree {
                Some(tree) => Rendering::read(&self.tree(tree)?, renderer, query.app, query.follow, &mut inputs),
                None => Rendering::Absent,
            };
            for workload in &mut workloads {
                workload.step(&state, child, revisions, rise);
            }
            if matches!(state, Rendering::Absent) {
                return Ok(workloads.into_iter().map(|workload| workload.past).collect());
            }
            // What broke it may be a file that is not known to be an input.
            let is_unsure = workloads.iter().any(|workload| workload.since.is_some());
            let last_resort = recent.min(revisions.len() - 1).checked_sub(1).filter(|last| is_unsure && *last >= at);
            child = self.timeline.next_touching(repository, &inputs, at).filter(|next| *next < recent).or(last_resort);
            if child.is_none() {
                let finish =
                    |workload: WorkloadHistory| Past { history_gap: self.gap(&workload, recent, now), ..workload.past };
                return Ok(workloads.into_iter().map(finish).collect());
            }
        }
    }

    /// Every app starts at the head, so they share its directory listings.
    fn tree(&self, id: Oid) -> Result<Tree> {
        if self.revision(Some(0)).is_some_and(|head| head.tree == Some(id)) {
            Ok(self.head.clone())
        } else {
            self.head.at(id)
        }
    }

    fn revision(&self, at: Option<usize>) -> Option<&BaseCommit> {
        self.timeline.revisions.get(at?)
    }

    /// `recent` is the number of revisions that the query asks about.
    fn gap(&self, workload: &WorkloadHistory, recent: usize, now: Timestamp) -> Option<HistoryGap> {
        let sees_the_end = recent == self.timeline.revisions.len();
        // An app that has never rendered before has no earlier value.
        if let Some(since) = workload.since.filter(|_| !sees_the_end || self.shortfall.is_some()) {
            let revision = self.revision(since);
            let name = revision
                .map_or_else(|| "the uncommitted change".to_owned(), |r| format!("commit {:.12}", r.id.to_string()));
            let reason = format!("the app did not render before {name}.");
            return Some(HistoryGap { until: revision.map_or(now, |revision| revision.at), reason });
        }
        let reason = self.shortfall.clone().filter(|_| sees_the_end)?;
        Some(HistoryGap { until: self.timeline.revisions.last()?.at, reason })
    }
}

impl Rendering {
    /// Also brings `inputs` to this revision. Where it is broken, those of the later one still count.
    fn read(tree: &Tree, renderer: &Renderer, app: &App, follow: &Follow, inputs: &mut BTreeSet<RepoPath>) -> Self {
        // Files of its own have a past from before its deployer was made or moved.
        let has_own_files = !matches!(&app.source, Source::Chart(chart) if chart.values_files().next().is_none());
        let source = match follow(tree, app) {
            Ok(Some(source)) => source,
            _ if has_own_files => app.source.clone(),
            Ok(None) => return Self::Absent,
            Err(_) => {
                inputs.extend(defining_files(app));
                return Self::Broken;
            }
        };
        let Some(source) = source_then(tree, &source) else { return Self::Absent };
        let rendered = renderer.read_reduced(tree, &source);
        if let Ok(now) = render::inputs(tree, &source) {
            if rendered.is_ok() {
                inputs.clear();
            }
            inputs.extend(now.files);
        }
        inputs.extend(defining_files(app));
        rendered.map_or(Self::Broken, |rendered| {
            let (objects, problems) = Inventory::from_objects(&rendered.objects, app.namespace.as_deref());
            Self::Rendered { objects: Box::new(objects), is_complete: problems.is_empty() }
        })
    }

    /// `None` if that cannot be told, and `Some(None)` if there was no such workload.
    fn template(&self, workload: &Workload) -> Option<Option<&PodTemplate>> {
        let Self::Rendered { objects, is_complete } = self else { return matches!(self, Self::Absent).then_some(None) };
        let id = &workload.id;
        let namesakes =
            || objects.workloads.iter().filter(|other| (&other.id.kind, &other.id.name) == (&id.kind, &id.name));
        let moved = || namesakes().next().filter(|_| namesakes().count() == 1);
        let found = namesakes().find(|other| other.id == *id).or_else(moved).map(|other| &other.pod);
        (found.is_some() || *is_complete).then_some(found)
    }
}

/// Its values files, and those of the layers above it. Some may not exist at a revision.
fn defining_files(app: &App) -> Vec<RepoPath> {
    let above = app.chains.iter().filter(|_| app.has_sizes_above()).flat_map(|chain| chain.files());
    app.source.layers().iter().filter_map(Layer::file).chain(above).cloned().collect()
}

/// The source without the values files that came later, or `None` if the app itself came later.
fn source_then(tree: &Tree, source: &Source) -> Option<Source> {
    let chart = match source {
        Source::Directory(directory) => return tree.is_dir(&directory.path).then(|| source.clone()),
        Source::Release(release) => return tree.is_dir(&release.directory.path).then(|| source.clone()),
        Source::Chart(chart) => chart,
    };
    if matches!(&chart.location, ChartLocation::Local(path) if !tree.is_dir(path) && !tree.is_file(path)) {
        return None;
    }
    let is_missing = |layer: &Layer| match layer {
        Layer::File { optional: true, .. } => false,
        _ => layer.file().is_some_and(|file| !tree.is_file(file)),
    };
    let is_undefined = chart.layers.iter().any(|layer| matches!(layer, Layer::Application { .. }) && is_missing(layer));
    let mut then = chart.clone();
    then.layers.retain(|layer| !is_missing(layer));
    (!is_undefined && (chart.layers.is_empty() || !then.layers.is_empty())).then_some(Source::Chart(then))
}

impl<'a> WorkloadHistory<'a> {
    fn new(workload: &'a Workload) -> Self {
        Self { workload, known: Some(workload.pod.clone()), since: None, past: Past::default() }
    }

    /// Compares what is known with `state`, which is that of the parent of `child`.
    fn step(
        &mut self,
        state: &Rendering,
        child: Option<usize>,
        revisions: &[BaseCommit],
        rise: impl Fn(Option<usize>, Quantity, Quantity) -> Rise,
    ) {
        let revision = self.since.take().unwrap_or(child);
        let Some(earlier) = state.template(self.workload) else {
            self.since = self.known.is_some().then_some(revision);
            return;
        };
        for container in self.known.iter().flat_map(|pod| &pod.containers) {
            let Some(before) = earlier.and_then(|pod| pod.container(&container.name)) else { continue };
            if let Some(commit) = revision.and_then(|at| revisions.get(at)).filter(|_| before.sizes != container.sizes)
            {
                let change = SizeChange {
                    at: commit.at,
                    from: before.sizes,
                    to: container.sizes,
                    commit: commit.id.to_string(),
                };
                self.past.containers.entry(container.name.clone()).or_default().changes.push(change);
            }
            for resource in Resource::ALL {
                let change = before.sizes.effective_request(resource).zip(container.sizes.effective_request(resource));
                if let Some((from, to)) = change.filter(|(from, to)| to > from) {
                    let past = self.past.containers.entry(container.name.clone()).or_default();
                    past.rises[resource].push(rise(revision, from, to));
                }
            }
        }
        earlier.into_iter().for_each(|pod| self.past.remember(pod));
        self.known = earlier.cloned();
    }
}
