//! Finds the apps of a repository, the app behind each live workload, and the line behind each value.

mod catalog;
mod configured;
mod discover;
pub mod gitops;
mod graph;
mod matching;
mod namespaces;
pub mod trace;
mod unmatched;

pub use catalog::{Catalog, Located, read};
pub use discover::{Discovery, discover};
pub use graph::Graph;
pub use matching::{Matcher, Matches, Verdict};
pub use namespaces::adopt_namespaces;
