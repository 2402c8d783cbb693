//! Mends what a killed `apply` can leave in a working tree.

use super::overrides;
use crate::render;
use crate::tree::{self, Edits, Tree};

/// Removes staged files, and each line of a kustomization that names a `rightsized.yaml` which is not there.
pub fn repairs(tree: &Tree) -> Edits {
    let mut edits = Edits::new();
    for file in tree.files() {
        let directory = file.parent();
        if tree::is_staged(file) {
            edits.insert(file.clone(), None);
        } else if render::KUSTOMIZATION_FILES.contains(&file.file_name()) {
            // A kustomization that cannot be read is reported when it is rendered.
            edits.extend(overrides::unlist_if_missing(tree, &directory).unwrap_or_default());
        }
    }
    edits
}
