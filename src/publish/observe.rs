//! The bot's branches and pull requests as they are, and what may be believed of each.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use git2::Oid;

use super::pass::Pass;
use crate::config::Automerge;
use crate::forge::{PullRequest, PullState};
use crate::git::Sealed;
use crate::lifecycle::{Branch, Ended, HandsOff, Marker, Newer};
use crate::model::WorkloadKey;

#[derive(Default)]
pub struct Seen {
    pub head: Option<Oid>,
    /// `None` unless the head is exactly as the bot made it, or only has the base merged into it.
    pub sealed: Option<Sealed>,
    /// The open one, whoever opened it.
    pub pull: Option<PullRequest>,
    /// Further open ones of the bot's, which a forge lets through when two runs ask at once.
    pub duplicates: Vec<PullRequest>,
}

/// The bot's branches by name, each with what is open from it.
pub fn branches(pass: &Pass<'_>, open: Vec<PullRequest>) -> Result<BTreeMap<String, Seen>> {
    let at = |(name, head)| {
        (
            name,
            Seen { head: Some(head), sealed: pass.mirror.sealed_or_updated(head, pass.base.head), ..Seen::default() },
        )
    };
    let mut all: BTreeMap<String, Seen> = pass.mirror.branches()?.into_iter().map(at).collect();
    for pull in open.into_iter().filter(|pull| !pull.from_fork) {
        let seen = all.entry(pull.branch.clone()).or_default();
        match &seen.pull {
            Some(first) if first.author != pass.me => {}
            Some(first) if pull.author == pass.me && pull.base == first.base => seen.duplicates.push(pull),
            Some(first) if pull.author == pass.me && first.base != pass.base.branch => {}
            _ => seen.pull = Some(pull),
        }
    }
    Ok(all)
}

pub struct Observed<'a> {
    pass: &'a Pass<'a>,
    seen: &'a BTreeMap<String, Seen>,
    /// The bot's pull requests that were closed or merged, newest first.
    closed: Vec<PullRequest>,
    /// The other branches that the bot has proposed changes to. One that is gone is taken for the base's former name.
    other_bases: BTreeSet<String>,
}

impl<'a> Observed<'a> {
    /// Reads the pull requests that have ended from these `branches`.
    pub fn read(pass: &'a Pass<'a>, seen: &'a BTreeMap<String, Seen>, branches: &BTreeSet<String>) -> Result<Self> {
        let closed = match pass.forge.filter(|_| !branches.is_empty()) {
            Some(forge) => forge.closed_pull_requests(&Vec::from_iter(branches.iter().map(String::as_str)))?,
            None => Vec::new(),
        };
        let without_pull = seen.values().filter(|seen| seen.pull.is_none());
        let made_for = without_pull.filter_map(|seen| Some(current_marker(pass, seen).ok()??.base));
        let bases = made_for.chain(closed.iter().map(|pull| pull.base.clone()));
        let other_bases = pass.mirror.existing(bases.filter(|base| *base != pass.base.branch).collect())?;
        Ok(Self { pass, seen, closed, other_bases })
    }

    fn merged(&self) -> impl Iterator<Item = &PullRequest> {
        self.closed.iter().filter(|pull| pull.state == PullState::Merged)
    }

    pub fn closed(&self, number: u64) -> Option<PullRequest> {
        self.closed.iter().find(|pull| pull.number == number).cloned()
    }

    /// The commits that merged its pull requests.
    pub fn merges(&self) -> BTreeSet<String> {
        let own = self.merged().filter(|pull| self.pass.marker_of(pull).is_some());
        own.filter_map(|pull| pull.merge_commit.clone()).collect()
    }

    /// Whether this commit of the base merged nothing but the bot's own work. `None` if it merged no pull request of the
    /// bot's. Git cannot tell: a squash may drop the bot's trailer, or keep it above a person's changes.
    pub fn is_own_merge(&self, commit: &str) -> Option<bool> {
        let pull = self.merged().find(|pull| pull.merge_commit.as_deref() == Some(commit))?;
        let is_sealed = |head| self.pass.mirror.sealed_or_updated(head, self.pass.base.head).is_some();
        // Gitea gives a merged pull request the head of its branch, which may have been used again since.
        let merged_head = || fetch_head(self.pass, pull).ok().flatten();
        Some(self.pass.progress_of(pull).commit == pull.head_sha || merged_head().is_some_and(is_sealed))
    }

    /// Whether the branch's last pull request was merged at this very commit.
    fn was_merged_at(&self, branch: &str, head: Oid) -> bool {
        // `head_sha` may follow the branch after the merge, so the forge's ref decides for as long as it is kept.
        let agrees = |pull| fetch_head(self.pass, pull).is_ok_and(|merged| merged.is_none_or(|merged| merged == head));
        self.merged().find(|pull| pull.branch == branch && pull.head_sha == head.to_string()).is_some_and(agrees)
    }

    pub fn branches(&self) -> Vec<Branch> {
        self.seen.iter().filter_map(|(name, seen)| self.branch(name, seen)).collect()
    }

    /// `None` for a branch that is as good as absent: a person's work is on it, but all of that has been merged.
    fn branch(&self, name: &str, seen: &Seen) -> Option<Branch> {
        let is_merged = |head| self.pass.mirror.contains(self.pass.base.head, head) || self.was_merged_at(name, head);
        let has_landed = || seen.head.is_some_and(is_merged);
        if seen.sealed.is_none() && seen.pull.is_none() && has_landed() {
            return None;
        }
        let open = seen.pull.is_some() || (self.pass.forge.is_none() && !has_landed());
        let Ok(marker) = current_marker(self.pass, seen) else {
            return Some(Branch { name: name.to_owned(), open, marker: None, hands_off: Some(HandsOff::NewerRelease) });
        };
        let is_for_other_base = match &seen.pull {
            Some(pull) => pull.base != self.pass.base.branch,
            None => marker.as_ref().is_some_and(|marker| self.other_bases.contains(&marker.base)) && !has_landed(),
        };
        let hands_off = if let Some(reason) = marker.as_ref().and_then(|marker| out_of_reach(self.pass, marker)) {
            Some(reason)
        } else if seen.pull.as_ref().is_some_and(|pull| pull.author != self.pass.me) {
            Some(HandsOff::OtherAuthor)
        } else if is_for_other_base {
            Some(HandsOff::OtherBase)
        } else {
            (seen.sealed.is_none() || marker.is_none()).then_some(HandsOff::Edited)
        };
        Some(Branch { name: name.to_owned(), open, marker, hands_off })
    }

    /// Oldest first.
    pub fn ended(&self) -> Result<Vec<Ended>> {
        let mut ended = Vec::new();
        let mut refused = BTreeSet::new();
        let of_this_base = || self.closed.iter().filter(|pull| !self.other_bases.contains(&pull.base));
        let last_merge =
            |branch: &str| of_this_base().find(|pull| pull.state == PullState::Merged && pull.branch == branch);
        for pull in of_this_base().rev().filter(|pull| !self.fell_to_late_deletion(pull)) {
            let Some(mut marker) = self.pass.marker_of(pull) else { continue };
            let merged = pull.state == PullState::Merged;
            if !merged && !marker.progress.withdrawn {
                refused.insert(&pull.branch);
            }
            // Values cost a fetch, and matter only from a refusal on, or to tell that a merge was taken back.
            let may_be_reverted = || {
                self.pass.config.automerge(&marker.environment) != Automerge::Off
                    && last_merge(&pull.branch).is_some_and(|last| last.number == pull.number)
            };
            if marker.is_empty() && (refused.contains(&pull.branch) || may_be_reverted()) {
                marker = with_values_of_commit(self.pass, pull, marker)?;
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
        pull.early_deletion_by.as_ref().is_some_and(|account| *account == self.pass.me || is_still_there)
    }
}

/// The body's marker is the later one, unless a run was killed between its push and its edit of the body.
fn current_marker(pass: &Pass<'_>, seen: &Seen) -> Result<Option<Marker>, Newer> {
    let own = seen.pull.as_ref().filter(|pull| pull.author == pass.me);
    let in_body = own.map_or(Ok(None), |pull| Marker::in_body(&pull.body))?;
    let Some(sealed) = &seen.sealed else { return Ok(in_body) };
    let is_current = |marker: &Marker| !marker.is_empty() && marker.progress.commit.parse().ok() == seen.head;
    Ok(in_body.filter(is_current).or(Marker::decode(&sealed.note)?))
}

fn out_of_reach(pass: &Pass<'_>, marker: &Marker) -> Option<HandsOff> {
    let (scope, targets) = (&pass.settings.scope, marker.targets());
    let group_by = pass.config.routing(&marker.environment).group_by;
    let is_ours = |first: &&WorkloadKey| {
        scope.shard.is_none_or(|shard| shard.holds(group_by, &first.environment, &first.app, &first.workload))
    };
    if !targets.first().is_none_or(is_ours) {
        return Some(HandsOff::OtherShard);
    }
    let in_scope = targets.iter().all(|target| scope.has_namespace(&target.workload.namespace));
    (!in_scope || !scope.has_environment(&marker.environment)).then_some(HandsOff::OutOfScope)
}

fn fetch_head(pass: &Pass<'_>, pull: &PullRequest) -> Result<Option<Oid>> {
    pass.forge.map_or(Ok(None), |forge| pass.mirror.fetch(&forge.head_ref(pull.number)))
}

/// Values that were too many for the body are in the commit, which the forges keep after its branch has gone.
fn with_values_of_commit(pass: &Pass<'_>, pull: &PullRequest, marker: Marker) -> Result<Marker> {
    let sealed = || pass.mirror.sealed_or_updated(marker.progress.commit.parse().ok()?, pass.base.head);
    if sealed().is_none() {
        fetch_head(pass, pull)?;
    }
    let whole = sealed().and_then(|sealed| Marker::decode(&sealed.note).ok().flatten());
    Ok(whole.map_or(marker.clone(), |whole| Marker { progress: marker.progress, ..whole }))
}
