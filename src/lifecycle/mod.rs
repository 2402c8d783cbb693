//! What to do about each pull request, given the decisions and the pull requests as they are. Pure.
//!
//! A run asks twice. [`withheld`] names the values that must stay out, and sizing decides again without them.
//! [`steps`] then gives one action for each branch, and is asked again whenever a proof turns out badly.

pub mod automerge;
mod group;
mod joins;
mod marker;
mod refusal;
#[cfg(test)]
mod replay;
mod revision;
mod select;
#[cfg(test)]
mod tests;
mod tolerance;
mod value;
mod visibility;

use std::collections::{BTreeMap, BTreeSet};

pub use group::branch_of;
pub use joins::Joins;
pub use marker::{Marker, Newer, Progress, Stage};
pub use refusal::{Withheld, withheld};
pub use select::steps;
pub use value::{Key, Target, Value};

use crate::config::{Config, Policy};
use crate::model::{Cluster, Decision};

/// All that a run has observed.
#[derive(Clone)]
pub struct State<'a> {
    pub config: &'a Config,
    pub base: &'a str,
    pub decisions: Vec<(&'a Decision, &'a Policy)>,
    pub joins: Joins,
    /// Workloads with an override to prune or yield.
    pub upkeep: BTreeSet<Target>,
    /// Workloads of open pull requests that are known to have left git.
    pub gone: BTreeSet<Target>,
    /// The ids of the apps that did not render.
    pub failed_apps: BTreeSet<String>,
    /// By environment. One that is missing was not read at all.
    pub readings: BTreeMap<String, Reading<'a>>,
    pub branches: &'a [Branch],
    /// Oldest first.
    pub ended: &'a [Ended],
    /// The branches whose proof turned out badly in this run.
    pub setbacks: BTreeMap<String, Setback>,
}

impl State<'_> {
    /// The branch that holds this workload's changes.
    fn branch_of(&self, target: &Target) -> String {
        let group_by = self.config.pull_requests.group_by;
        branch_of(group_by, self.joins.first_of(group_by, target))
    }
}

/// Which of an environment's clusters a run has read.
#[derive(Clone, Default)]
pub struct Reading<'a> {
    pub read: Vec<&'a Cluster>,
    pub unread: Vec<String>,
}

/// A branch under the bot's prefix.
#[derive(Clone, Debug, Default)]
pub struct Branch {
    pub name: String,
    /// It has an open pull request. Without a forge, the branch stands for one.
    pub open: bool,
    /// What the bot last put there.
    pub marker: Option<Marker>,
    pub hands_off: Option<HandsOff>,
}

/// Why a branch is not this run's to change.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum HandsOff {
    /// A person has added to it or amended it, or that cannot be ruled out.
    Edited,
    OtherAuthor,
    OtherBase,
    OtherShard,
    /// Outside `--env` or `--namespace`.
    OutOfScope,
    NewerRelease,
}

/// One of the bot's own pull requests that is no longer open.
#[derive(Clone, Debug)]
pub struct Ended {
    pub number: u64,
    pub branch: String,
    pub marker: Marker,
    pub merged: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Setback {
    /// The base has changed what the open pull request renders or edits.
    Outdated,
    /// None of its changes could be written and proven.
    Unwritable,
    /// A renderer failed, which says nothing about the changes.
    RenderFailed,
}

#[derive(Clone, Debug)]
pub struct Step {
    pub branch: String,
    pub environment: String,
    pub action: Action,
    /// Why this run may only raise the values of the open pull request.
    pub caveat: Option<String>,
    /// What speaks against a cut in the open pull request, where this run may not withdraw it.
    pub objection: Option<String>,
}

#[derive(Clone, Debug)]
pub enum Action {
    Open(Content),
    /// It stays still, provided that the same values still give the same edit.
    Keep(Content),
    Update(Content, &'static str),
    Close(String),
    /// A branch that a merge or a closing has left behind.
    Delete,
    /// Behind `maxOpen`.
    Wait(Content),
    /// All that the group would change was refused in this pull request.
    Refused(u64),
    HandsOff(HandsOff),
    /// This run knows too little to change it.
    Leave(String),
}

/// What one pull request is to hold.
#[derive(Clone, Debug)]
pub struct Content {
    /// The group's name for people.
    pub label: String,
    pub marker: Marker,
    /// Those of the whole group, with `new` as the marker has it.
    pub decisions: Vec<Decision>,
    /// Why it must not merge by itself, whatever its proof shows.
    pub needs_person: Option<&'static str>,
}

impl Action {
    /// What has to be written and proven before the action is taken.
    pub fn to_prove(&self) -> Option<&Content> {
        match self {
            Self::Open(content) | Self::Keep(content) | Self::Update(content, _) => Some(content),
            _ => None,
        }
    }
}
