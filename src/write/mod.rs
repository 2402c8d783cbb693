//! Turns decisions into edits through the layouts, and keeps only the edits that a render proves.

mod attempt;
mod batch;
mod comments;
pub mod compare;
mod derived;
mod joint;
mod proof;
mod readers;
mod repair;
mod search;

pub use attempt::Order;
pub use batch::write_all;
pub use repair::repairs;
