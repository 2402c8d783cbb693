//! What the bot's own commits did to the sizes, found by rendering each app on both sides of those alone.

use std::collections::BTreeSet;
use std::path::Path;
use std::sync::{Mutex, PoisonError};

use anyhow::Result;
use git2::{Oid, Repository};
use jiff::Timestamp;

use super::{Follow, GitHistory, Rendering, defining_files};
use crate::git;
use crate::model::{App, RepoPath, Sizes, Workload};
use crate::render::{self, Renderer};

pub struct OwnChanges {
    history: GitHistory,
    repository: Mutex<Repository>,
    /// The revisions of the timeline that are the bot's, each with a parent that is known.
    own: BTreeSet<usize>,
}

impl OwnChanges {
    /// `merges` are commits that a forge knows for the bot's, though a squash has left no sign of that in git.
    pub fn read(
        (git_dir, head, within): (&Path, Oid, &RepoPath),
        bot_email: Option<&str>,
        merges: &BTreeSet<String>,
        since: Timestamp,
        now: Timestamp,
    ) -> Result<Self> {
        let (history, repository) = (GitHistory::open(git_dir, head, within, since, now)?, Repository::open(git_dir)?);
        let is_own = |id: Oid| {
            merges.contains(&id.to_string()) || repository.find_commit(id).is_ok_and(|it| git::is_bot(&it, bot_email))
        };
        let revisions = &history.timeline.revisions;
        let own = (0..revisions.len().saturating_sub(1)).filter(|&at| is_own(revisions[at].id)).collect();
        Ok(Self { history, repository: Mutex::new(repository), own })
    }

    /// Each change as the position of its workload, the container's name, and the sizes before and after.
    /// A series of commits that does not render on both sides is left out.
    pub fn of(
        &self,
        renderer: &Renderer,
        app: &App,
        follow: &Follow,
        workloads: &[&Workload],
    ) -> Vec<(usize, String, [Sizes; 2])> {
        if self.own.is_empty() {
            return Vec::new();
        }
        let GitHistory { timeline, head, .. } = &self.history;
        let mut files = render::input_files(head, &app.source);
        files.extend(defining_files(app));
        let render_at = |at: usize| {
            let tree = self.history.tree(timeline.revisions.get(at)?.tree?).ok()?;
            Some(Rendering::read(&tree, renderer, app, follow, &mut BTreeSet::new()))
        };
        let mut changes = Vec::new();
        for (newest, oldest) in self.series(&files) {
            let (Some(before), Some(after)) = (render_at(oldest + 1), render_at(newest)) else { continue };
            for (position, workload) in workloads.iter().enumerate() {
                let (Some(Some(old)), Some(Some(new))) = (before.template(workload), after.template(workload)) else {
                    continue;
                };
                let pairs = new.containers.iter().filter_map(|it| Some((it, old.container(&it.name)?.sizes)));
                let changed = pairs.filter(|(container, old)| container.sizes != *old);
                changes
                    .extend(changed.map(|(container, old)| (position, container.name.clone(), [old, container.sizes])));
            }
        }
        changes
    }

    /// The newest and the oldest revision of each series of the bot's commits to `files` with no person's change between
    /// them. A series costs two renders, however long it is.
    fn series(&self, files: &BTreeSet<RepoPath>) -> Vec<(usize, usize)> {
        let timeline = &self.history.timeline;
        let repository = self.repository.lock().unwrap_or_else(PoisonError::into_inner);
        let mut series: Vec<(usize, usize)> = Vec::new();
        for &at in timeline.touching(files).intersection(&self.own) {
            match series.last_mut() {
                Some((_, oldest)) if timeline.next_touching(&repository, files, *oldest + 1) == Some(at) => {
                    *oldest = at
                }
                _ => series.push((at, at)),
            }
        }
        series
    }
}
