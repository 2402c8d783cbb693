//! A kustomization that is saved under a name which kustomize does not read.

use super::references::kustomization_file;
use crate::model::RepoPath;
use crate::tree::Tree;

/// The one in a directory that has no real kustomization.
pub fn misnamed_kustomization(tree: &Tree, directory: &RepoPath) -> Option<RepoPath> {
    tree.list(directory).into_iter().find(|file| is_misnamed_kustomization(tree, file))
}

/// A name that someone has put aside on purpose, such as `kustomization.yaml.bak`, is no mistake.
pub fn is_misnamed_kustomization(tree: &Tree, file: &RepoPath) -> bool {
    let name = file.file_name().trim().to_lowercase();
    let (stem, endings) = name.trim_start_matches('.').split_once('.').unwrap_or((&name, "yaml"));
    let is_like = |text: &str, word: &str, typos: usize| {
        text.len().abs_diff(word.len()) <= typos && strsim::damerau_levenshtein(text, word) <= typos
    };
    let is_ending = |ending: &str| is_like(ending, "yaml", 1) || ["json", "txt"].contains(&ending);
    // Flux's Kustomizations are often saved under such names too.
    let includes_something = |document: &serde_json::Value| {
        document["apiVersion"].as_str().is_none_or(|version| version.starts_with("kustomize.config.k8s.io/"))
            && ["resources", "bases", "components"].iter().any(|key| document[key].is_array())
    };
    (is_like(stem, "kustomization", 3) || is_like(stem, "kustomize", 1))
        && endings.split('.').all(is_ending)
        && kustomization_file(tree, &file.parent()).is_none()
        && tree.documents(file).is_ok_and(|documents| documents.iter().any(includes_something))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn is_misnamed(name: &str, text: &str) -> bool {
        misnamed_kustomization(&Tree::memory([(name, text)]), &RepoPath::root()).is_some()
    }

    #[test]
    fn the_name_and_the_content_must_both_be_like_a_kustomizations() {
        let overlay = "\u{feff}resources:\r\n- ../base\r\n";
        for name in [
            "kustomisation.yaml",
            "Kustomization.yaml",
            "customization.yml",
            "kustomize.yaml",
            "kustomization",
            "kustomization.ymal",
            "kustomization.yaml.txt",
        ] {
            assert!(is_misnamed(name, overlay), "{name}");
        }
        for name in ["kustomization.yaml", "Kustomization", "kustomization.yaml.bak", "values.yaml"] {
            assert!(!is_misnamed(name, overlay), "{name}");
        }
        assert!(!is_misnamed("kustomize.yaml", "apiVersion: kustomize.toolkit.fluxcd.io/v1\nkind: Kustomization"));
    }
}
