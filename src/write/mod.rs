//! Turns decisions into edits, and keeps only the edits that a render proves.

mod attempt;
mod batch;
mod comments;
pub mod compare;
mod derived;
mod directory;
mod draft;
pub mod helm;
pub mod overrides;
mod own;
mod proof;
mod repair;
mod sealed;
pub mod upkeep;

pub use attempt::Order;
pub use batch::write_all;
pub use draft::{Context, changes_of, origins};
pub use repair::repairs;
pub use sealed::why_sealed;
