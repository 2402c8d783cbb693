//! `rightsized.yaml`: overrides that only one app sees, one `PatchTransformer` per object.
//!
//! Transformers run after everything else in a kustomization, so they see final names and win over every patch.

mod beneath;
mod entry;
mod file;
mod json_patch;
mod merge_patch;
mod settings;
mod sync;

pub use beneath::{Beneath, Object};
pub use entry::{Entry, Target};
pub use file::{Overrides, path, unlist_if_missing, without};
pub use settings::{Setting, Settings, fits, rewrite, set, settings};

/// In the order in which their containers start.
pub const CONTAINER_LISTS: [&str; 2] = ["initContainers", "containers"];
