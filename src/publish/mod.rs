//! One `run`: plan on the remote's base branch, select, write and prove each group, then perform the actions.

mod automerge;
mod build;
mod dashboard;
mod editor;
mod execute;
mod observe;
mod outcome;
mod pass;
mod prepare;
mod publisher;
mod record;
mod shared_keys;

pub use outcome::{Published, Run};
pub use pass::RunSettings;
pub use publisher::Publisher;
