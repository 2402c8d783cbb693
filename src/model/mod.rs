//! The plain data that stages pass forward. Nothing here does I/O.

mod allowance;
mod app;
mod cluster;
#[cfg(test)]
mod conformance;
mod decision;
mod delivery;
mod error;
mod field_id;
mod finding;
mod inventory;
mod names;
mod owners;
mod parse;
mod past;
mod path;
mod plan;
mod quantity;
mod refs;
mod resources;
mod sizes;
pub mod units;
mod usage;
mod workload;

pub use allowance::*;
pub use app::*;
pub use cluster::*;
pub use decision::*;
pub use delivery::*;
pub use error::*;
pub use field_id::*;
pub use finding::*;
pub use inventory::*;
pub use names::*;
pub use owners::*;
pub use parse::*;
pub use past::*;
pub use path::*;
pub use plan::*;
pub use quantity::*;
pub use refs::*;
pub use resources::*;
pub use sizes::*;
pub use usage::*;
pub use workload::*;
