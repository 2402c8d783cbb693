//! What a run is to do about a branch.

use super::branch::HandsOff;
use super::marker::Marker;
use crate::model::Decision;

#[derive(Clone, Debug)]
pub struct BranchStep {
    pub branch: String,
    pub environment: String,
    pub action: Operation,
    /// Why this run may only raise the values of the open pull request.
    pub caveat: Option<String>,
    /// What speaks against a cut in the open pull request, where this run may not withdraw it.
    pub objection: Option<String>,
}

#[derive(Clone, Debug)]
pub enum Operation {
    Open(Content),
    /// It stays still, provided that the same values still give the same edit.
    Keep(Content),
    Update(Content, &'static str),
    Close(String),
    /// A branch that a merge or a closing has left behind.
    Delete,
    Wait(Content, OpenLimit),
    /// All that the group would change was refused in this pull request.
    Refused(u64),
    HandsOff(HandsOff),
    /// This run knows too little to change it.
    Leave(String),
}

/// The setting that a group waits behind.
#[derive(Clone, Copy, Debug)]
pub enum OpenLimit {
    MaxOpen(usize),
    MaxOpenTotal(usize),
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

impl Operation {
    /// What has to be written and proven before the action is taken.
    pub fn to_prove(&self) -> Option<&Content> {
        match self {
            Self::Open(content) | Self::Keep(content) | Self::Update(content, _) => Some(content),
            _ => None,
        }
    }
}
