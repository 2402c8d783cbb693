//! Finds the apps of a repository, and the app behind each live workload.

mod catalog;
mod configured;
mod damaged;
mod discover;
pub mod gitops;
mod graph;
mod located;
mod lookalike;
mod matching;
mod namespaces;
mod outline;
mod unmatched;
pub mod values_files;

pub use catalog::Catalog;
pub use discover::{Discovery, discover};
pub use graph::Graph;
pub use located::Located;
pub use lookalike::Lookalikes;
pub use matching::{Matches, match_cluster};
pub use namespaces::adopt_namespaces;
