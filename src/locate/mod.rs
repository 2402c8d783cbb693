//! Finds the apps of a repository, and the app behind each live workload.

mod catalog;
mod configured;
mod damaged;
mod discover;
pub mod gitops;
mod graph;
mod lookalike;
mod matching;
mod namespaces;
mod outline;
mod unmatched;

pub use catalog::{Catalog, Located, read};
pub use discover::{Discovery, discover};
pub use graph::Graph;
pub use lookalike::Lookalikes;
pub use matching::{Matcher, Matches, Verdict};
pub use namespaces::adopt_namespaces;
