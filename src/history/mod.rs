//! The past: earlier sizes in git, and the ledger.

mod ledger;
mod rises;
mod timeline;

pub use ledger::{Allowances, Ledger};
pub use rises::{OwnChanges, RiseQuery, rises};
