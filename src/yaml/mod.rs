//! Reads YAML as kustomize and Helm do, and edits it without touching any byte that need not change.
//!
//! An edit is made on the file's values first. `reconcile` then finds the least change to the text that gives those
//! values, and the new text is read back before it is returned.

mod ambiguity;
mod edit;
mod emit;
mod error;
mod events;
mod fields;
mod find;
mod limits;
mod node;
mod place;
mod reconcile;
mod relax;
mod scalar;
mod spans;
mod splice;
mod strings;
mod values;

#[cfg(test)]
mod tests;

pub use ambiguity::Ambiguity;
pub use edit::{append, remove, remove_all, set, set_all};
pub use emit::emit;
pub use error::Error;
pub use fields::{extended, list, objects, spelled, text, word};
pub use find::{Scalar, line, lines, scalars};
pub use place::{Key, Place};
pub use values::{helm_values, large_values, old_values, overlay, rows, values, values_and_ambiguity};
