//! The bot's branches: what they are called, and what a run has seen of each.

use super::marker::Marker;
use crate::config::{Config, GroupBy};
use crate::model::{BRANCH_PREFIX, WorkloadKey, ref_part};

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

impl Branch {
    /// That of its open pull request.
    pub fn open_marker(&self) -> Option<&Marker> {
        self.marker.as_ref().filter(|_| self.open)
    }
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

/// The name, for people, of the group that a workload is in.
pub fn label_of(group_by: GroupBy, target: &WorkloadKey) -> String {
    match group_by {
        GroupBy::App => target.app.clone(),
        GroupBy::Environment => target.environment.clone(),
        GroupBy::Namespace => target.workload.namespace.clone(),
        GroupBy::Workload => target.workload.to_string(),
    }
}

/// Always three components, so that no branch is a directory of another when `groupBy` changes.
pub fn branch_of(config: &Config, target: &WorkloadKey) -> String {
    let (group_by, workload) = (config.routing(&target.environment).group_by, &target.workload);
    let name = match group_by {
        GroupBy::Environment => "all".to_owned(),
        GroupBy::Workload => format!("{}/{}/{}", workload.namespace, workload.kind, workload.name),
        GroupBy::App | GroupBy::Namespace => label_of(group_by, target),
    };
    format!("{BRANCH_PREFIX}{}/{}", ref_part(&target.environment), ref_part(&name))
}
