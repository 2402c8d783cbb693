//! Reads YAML as kustomize and Helm do, and edits it without touching any byte that need not change.

mod error;
mod events;
mod limits;
mod place;
mod relax;
mod scalar;
mod values;

pub use error::Error;
pub use limits::MAX_BYTES;
pub use place::{Key, Place};
pub use values::{helm_values, large_values, old_values, overlay, values};
