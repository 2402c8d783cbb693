//! The bot's branches and pull requests as they are, and what may be believed of each.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use git2::Oid;

use super::Job;
use crate::config::Automerge;
use crate::forge::{PullRequest, PullState};
use crate::git::Sealed;
use crate::lifecycle::{Branch, Ended, HandsOff, Marker, Newer, Progress, Target};

pub struct Observed {
    /// The account that the token acts as. Empty without a forge.
    pub me: String,
    /// By branch.
    pub seen: BTreeMap<String, Seen>,
    /// Further open pull requests of the bot's from one branch, which a forge lets through when two runs ask at once.
    pub duplicates: Vec<PullRequest>,
}

#[derive(Default)]
pub struct Seen {
    pub head: Option<Oid>,
    /// `None` unless the head is exactly as the bot made it.
    pub sealed: Option<Sealed>,
    /// The open one, whoever opened it.
    pub pull: Option<PullRequest>,
}

/// The bot's pull requests that were closed or merged, newest first.
pub struct Closed {
    pulls: Vec<PullRequest>,
    /// The other branches that the bot has proposed changes to. One that is gone is taken for the base's former name.
    other_bases: BTreeSet<String>,
}

impl Closed {
    fn of_this_base(&self) -> impl DoubleEndedIterator<Item = &PullRequest> {
        self.pulls.iter().filter(|pull| !self.other_bases.contains(&pull.base))
    }

    fn merged(&self) -> impl Iterator<Item = &PullRequest> {
        self.pulls.iter().filter(|pull| pull.state == PullState::Merged)
    }
}

impl Observed {
    pub fn read(job: &Job<'_>, open: Vec<PullRequest>) -> Result<Self> {
        let me = job.forge.map(|forge| forge.me()).transpose()?.unwrap_or_default();
        let at = |(name, head)| (name, Seen { head: Some(head), sealed: job.mirror.sealed(head), pull: None });
        let mut seen: BTreeMap<String, Seen> = job.mirror.branches()?.into_iter().map(at).collect();
        let mut duplicates = Vec::new();
        for pull in open.into_iter().filter(|pull| !pull.from_fork) {
            let kept = &mut seen.entry(pull.branch.clone()).or_default().pull;
            match kept {
                Some(first) if first.author != me => {}
                Some(first) if pull.author == me && pull.base == first.base => duplicates.push(pull),
                Some(first) if pull.author == me && first.base != job.base.branch => {}
                _ => *kept = Some(pull),
            }
        }
        Ok(Self { me, seen, duplicates })
    }

    /// The marker in a body, which counts only on a pull request that the bot opened.
    pub fn marker_of(&self, pull: &PullRequest) -> Result<Option<Marker>, Newer> {
        if pull.author == self.me { Marker::in_body(&pull.body) } else { Ok(None) }
    }

    pub fn progress_of(&self, pull: &PullRequest) -> Progress {
        self.marker_of(pull).ok().flatten().map(|marker| marker.progress).unwrap_or_default()
    }

    /// Those from these branches.
    pub fn closed(&self, job: &Job<'_>, branches: &BTreeSet<String>) -> Result<Closed> {
        let pulls = match job.forge.filter(|_| !branches.is_empty()) {
            Some(forge) => forge.closed_pull_requests(&Vec::from_iter(branches.iter().map(String::as_str)))?,
            None => Vec::new(),
        };
        let without_pull = self.seen.values().filter(|seen| seen.pull.is_none());
        let made_for = without_pull.filter_map(|seen| Some(self.current_marker(seen).ok()??.base));
        let bases = made_for.chain(pulls.iter().map(|pull| pull.base.clone()));
        let other_bases = job.mirror.existing(bases.filter(|base| *base != job.base.branch).collect())?;
        Ok(Closed { pulls, other_bases })
    }

    /// Whether this commit of the base merged nothing but the bot's own work. A squash may keep no sign of that in git.
    pub fn is_own_merge(&self, job: &Job<'_>, closed: &Closed, commit: &str) -> bool {
        closed.merged().find(|pull| pull.merge_commit.as_deref() == Some(commit)).is_some_and(|pull| {
            let own = self.progress_of(pull).commit;
            // Gitea gives a merged pull request the head of its branch, which may have been used again since.
            let merged_head = || job.mirror.fetch(&format!("refs/pull/{}/head", pull.number)).ok().flatten();
            own == pull.head_sha || merged_head().is_some_and(|head| head.to_string() == own)
        })
    }

    pub fn branches(&self, job: &Job<'_>, closed: &Closed) -> Vec<Branch> {
        self.seen.iter().filter_map(|(name, seen)| self.branch(job, name, seen, closed)).collect()
    }

    /// `None` for a branch that is as good as absent: a person's work is on it, but all of that has been merged.
    fn branch(&self, job: &Job<'_>, name: &str, seen: &Seen, closed: &Closed) -> Option<Branch> {
        let is_head = |pull: &PullRequest| seen.head.is_some_and(|head| head.to_string() == pull.head_sha);
        let has_landed = || {
            closed.merged().any(|pull| pull.branch == name && is_head(pull))
                || seen.head.is_some_and(|head| job.mirror.contains(job.base.head, head))
        };
        if seen.sealed.is_none() && seen.pull.is_none() && has_landed() {
            return None;
        }
        let open = seen.pull.is_some() || (job.forge.is_none() && !has_landed());
        let Ok(marker) = self.current_marker(seen) else {
            return Some(Branch { name: name.to_owned(), open, marker: None, hands_off: Some(HandsOff::NewerRelease) });
        };
        let is_for_other_base = match &seen.pull {
            Some(pull) => pull.base != job.base.branch,
            None => marker.as_ref().is_some_and(|marker| closed.other_bases.contains(&marker.base)) && !has_landed(),
        };
        let hands_off = if let Some(reason) = marker.as_ref().and_then(|marker| out_of_reach(job, marker)) {
            Some(reason)
        } else if seen.pull.as_ref().is_some_and(|pull| pull.author != self.me) {
            Some(HandsOff::OtherAuthor)
        } else if is_for_other_base {
            Some(HandsOff::OtherBase)
        } else {
            (seen.sealed.is_none() || marker.is_none()).then_some(HandsOff::Edited)
        };
        Some(Branch { name: name.to_owned(), open, marker, hands_off })
    }

    /// The body's marker is the later one, unless a run was killed between its push and its edit of the body.
    fn current_marker(&self, seen: &Seen) -> Result<Option<Marker>, Newer> {
        let in_body = seen.pull.as_ref().map_or(Ok(None), |pull| self.marker_of(pull))?;
        let Some(sealed) = &seen.sealed else { return Ok(in_body) };
        let is_current = |marker: &Marker| !marker.is_empty() && marker.progress.commit.parse().ok() == seen.head;
        Ok(in_body.filter(is_current).or(Marker::decode(&sealed.note)?))
    }

    /// Oldest first.
    pub fn ended(&self, job: &Job<'_>, closed: &Closed) -> Result<Vec<Ended>> {
        let mut ended = Vec::new();
        let mut refused = BTreeSet::new();
        let last_merge =
            |branch: &str| closed.of_this_base().find(|pull| pull.state == PullState::Merged && pull.branch == branch);
        for pull in closed.of_this_base().rev().filter(|pull| !self.fell_to_late_deletion(pull)) {
            let Ok(Some(mut marker)) = self.marker_of(pull) else { continue };
            let merged = pull.state == PullState::Merged;
            if !merged && !marker.progress.withdrawn {
                refused.insert(&pull.branch);
            }
            // Values cost a fetch, and matter only from a refusal on, or to tell that a merge was taken back.
            let may_be_reverted = || {
                job.config.automerge(&marker.environment) != Automerge::Off
                    && last_merge(&pull.branch).is_some_and(|last| last.number == pull.number)
            };
            if marker.is_empty() && (refused.contains(&pull.branch) || may_be_reverted()) {
                marker = with_values_of_commit(job, pull, marker)?;
            }
            ended.push(Ended { number: pull.number, branch: pull.branch.clone(), marker, merged });
        }
        Ok(ended)
    }

    /// Gitea handles the deletion of a branch late, and then closes a new pull request from a branch of that name.
    /// A person who deletes the new branch itself does so under their own account, and it is gone afterwards.
    fn fell_to_late_deletion(&self, pull: &PullRequest) -> bool {
        let head = self.seen.get(&pull.branch).and_then(|seen| seen.head);
        let is_still_there = head.is_some_and(|head| head.to_string() == pull.head_sha);
        pull.early_deletion_by.as_ref().is_some_and(|account| *account == self.me || is_still_there)
    }
}

fn out_of_reach(job: &Job<'_>, marker: &Marker) -> Option<HandsOff> {
    let (scope, targets) = (&job.settings.scope, marker.targets());
    let group_by = job.config.pull_requests.group_by;
    let is_ours = |first: &&Target| {
        scope.shard.is_none_or(|shard| shard.holds(group_by, &first.environment, &first.app, &first.workload))
    };
    if !targets.first().is_none_or(is_ours) {
        return Some(HandsOff::OtherShard);
    }
    let in_scope = targets.iter().all(|target| scope.has_namespace(&target.workload.namespace));
    (!in_scope || !scope.has_environment(&marker.environment)).then_some(HandsOff::OutOfScope)
}

/// Values that were too many for the body are in the commit, which both forges keep after its branch has gone.
fn with_values_of_commit(job: &Job<'_>, pull: &PullRequest, marker: Marker) -> Result<Marker> {
    let sealed = || job.mirror.sealed(marker.progress.commit.parse().ok()?);
    if sealed().is_none() {
        job.mirror.fetch(&format!("refs/pull/{}/head", pull.number))?;
    }
    let whole = sealed().and_then(|sealed| Marker::decode(&sealed.note).ok().flatten());
    Ok(whole.map_or(marker.clone(), |whole| Marker { progress: marker.progress, ..whole }))
}
