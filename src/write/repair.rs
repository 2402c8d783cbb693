//! Mends what a killed `apply` can leave in a working tree.

use crate::config::PathGlob;
use crate::layouts::{unlist_if_missing, why_read_only};
use crate::render;
use crate::tree::{self, Edits, Tree};

/// Removes staged files, and each line of a kustomization that names a `rightsized.yaml` which is not there.
pub fn repairs(tree: &Tree, read_only: &[PathGlob]) -> Edits {
    let mut edits = Edits::new();
    for file in tree.files() {
        let directory = file.parent();
        if tree::is_staged(file) {
            edits.insert(file.clone(), None);
        } else if render::KUSTOMIZATION_FILES.contains(&file.file_name()) {
            // A kustomization that cannot be read is reported when it is rendered.
            let unlisted = unlist_if_missing(tree, &directory).unwrap_or_default();
            edits.extend(unlisted.into_iter().filter(|(file, _)| why_read_only(tree, read_only, file).is_none()));
        }
    }
    edits
}
