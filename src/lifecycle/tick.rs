//! What people ask for by ticking a box on the dashboard. A tick whose reason has passed does nothing.

use std::collections::BTreeSet;

use super::action::{BranchStep, Operation};
use super::branch::{Branch, Ended, HandsOff};

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Tick {
    pub ask: Ask,
    pub branch: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Ask {
    /// Open what waits for a place.
    Open,
    /// Take a refusal back.
    Retry,
    /// Let the bot have an edited branch again.
    HandBack,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Ticks(pub BTreeSet<Tick>);

impl Ticks {
    pub fn has(&self, ask: Ask, branch: &str) -> bool {
        self.0.iter().any(|tick| tick.ask == ask && tick.branch == branch)
    }

    /// Gives the names of the branches that are the bot's again.
    pub fn hand_back(&self, branches: &mut [Branch]) -> BTreeSet<String> {
        let is_asked = |it: &&mut Branch| it.hands_off == Some(HandsOff::Edited) && self.has(Ask::HandBack, &it.name);
        let release = |branch: &mut Branch| {
            branch.hands_off = None;
            branch.name.clone()
        };
        branches.iter_mut().filter(is_asked).map(release).collect()
    }

    /// Gives the numbers of the pull requests whose closing no longer counts.
    pub fn take_refusals_back(&self, ended: &mut [Ended]) -> Vec<u64> {
        let is_asked =
            |it: &&mut Ended| !it.merged && !it.marker.progress.withdrawn && self.has(Ask::Retry, &it.branch);
        let withdraw = |ended: &mut Ended| {
            ended.marker.progress.withdrawn = true;
            ended.number
        };
        ended.iter_mut().filter(is_asked).map(withdraw).collect()
    }

    /// What a person has asked for needs no place under `maxOpen` or `maxOpenTotal`.
    pub fn admit(&self, step: BranchStep) -> BranchStep {
        match step.action {
            Operation::Wait(content, _) if self.0.iter().any(|tick| tick.branch == step.branch) => {
                BranchStep { action: Operation::Open(content), ..step }
            }
            _ => step,
        }
    }
}
