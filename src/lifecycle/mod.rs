//! What to do about each pull request, given the decisions and the pull requests as they are. Pure.
//!
//! A run asks twice. [`withheld`] names the values that must stay out, and sizing decides again without them.
//! [`steps`] then gives one action for each branch, and is asked again whenever a proof turns out badly.

mod action;
pub mod automerge;
mod branch;
mod group;
mod joins;
mod marker;
mod near;
mod refusal;
mod revision;
mod select;
mod state;
#[cfg(test)]
mod tests;
mod tick;
mod value;

pub use action::{BranchStep, Content, OpenLimit, Operation};
pub use branch::{Branch, Ended, HandsOff, branch_of};
pub use joins::Joins;
pub use marker::{Marker, Newer, Progress, Stage};
pub use refusal::{Withheld, refusal_test, withheld};
pub use select::steps;
pub use state::{Reading, RunState, Setback};
pub use tick::{Ask, Tick, Ticks};
pub use value::ResizeKey;
