//! The past: earlier sizes in git, and the ledger.

mod ledger;

pub use ledger::Ledger;
