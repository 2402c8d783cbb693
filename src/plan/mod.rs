//! Locates and decides, in order. What was observed comes in; a [`Survey`] goes out, from which edits are proposed.

mod apps;
mod checkout;
mod coverage;
mod environments;
mod inherit;
mod made;
mod order;
mod other_jobs;
mod past;
mod request;
mod scope;
mod subjects;
mod survey;
mod unused;
mod upkeep;

pub use crate::deployers::Identity;
pub use checkout::Checkout;
pub use environments::Environments;
pub use order::{OpenChange, decide_in_order};
pub use request::Request;
pub use scope::{Scope, Shard};
pub use survey::{Proposal, Survey, survey, survey_without_history};
pub use unused::unused_config;
