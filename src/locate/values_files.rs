//! What the names of a chart's values files say of whom they are for.

use crate::model::{Link, RepoPath};
use crate::tree::Tree;

/// Words by which a file says that it is meant for more than one environment.
const GENERAL: [&str; 6] = ["base", "common", "default", "defaults", "global", "shared"];

/// By its name, or as a chart's own `values.yaml`.
pub fn is_general(tree: &Tree, file: &RepoPath) -> bool {
    tree.is_chart_defaults(file)
        || file.as_str().split(|c: char| !c.is_alphanumeric()).any(|word| GENERAL.contains(&word))
}

/// Where `file` has general values of the chart that renders a link: that chart's values files which are not general.
pub fn overriding<'a>(tree: &Tree, link: &'a Link, file: &RepoPath) -> Vec<&'a RepoPath> {
    let is_by_chart = link.files.iter().any(|each| tree.is_chart_defaults(each));
    if !is_by_chart || !is_general(tree, file) || !holds_values(tree, file) {
        return Vec::new();
    }
    link.files.iter().filter(|each| !is_general(tree, each) && holds_values(tree, each)).collect()
}

/// Whether `other` lies where the same file of another environment would: the paths differ in one name.
pub fn is_sibling(tree: &Tree, own: &RepoPath, other: &RepoPath) -> bool {
    own.parts().count() == other.parts().count()
        && own.parts().zip(other.parts()).filter(|(a, b)| a != b).count() == 1
        && !is_general(tree, other)
        && holds_values(tree, other)
}

fn holds_values(tree: &Tree, file: &RepoPath) -> bool {
    matches!(file.extension(), Some("yaml" | "yml"))
        && !file.file_name().starts_with('.')
        && !["Chart.yaml", "requirements.yaml", "kustomization.yaml"].contains(&file.file_name())
        && !tree.documents(file).is_ok_and(|all| all.iter().any(|each| each["apiVersion"].is_string()))
}
