//! `rightsized.yaml`: overrides that only one app sees, one `PatchTransformer` per object.
//!
//! Transformers run after everything else in a kustomization, so they see final names and win over every patch.

mod beneath;
mod entry;
mod field_patch;
mod file;
mod json_patch;
mod listing;
mod merge_patch;
mod settings;
mod sync;
mod upkeep;

pub use beneath::{Beneath, BeneathObject};
pub use entry::OverrideEntry;
pub use file::Overrides;
pub use listing::{overrides_file, overrides_path, unlist_if_missing, without_overrides};
pub use settings::{Setting, fits, rewrite, set, settings};
pub use upkeep::{OverriddenValue, OverrideUpkeep, Pruning, Stale, Yield, yielding};
