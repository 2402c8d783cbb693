//! What a broken kustomization was meant to include. Without this, nothing would name the base of an overlay with a
//! typo, and the base would pass for an app.

use std::collections::BTreeSet;

use crate::model::RepoPath;
use crate::render::{self, References};
use crate::tree::Tree;
use crate::yaml::word;

/// How many characters of a path may be mistyped.
const MAX_TYPOS: usize = 2;

/// The directory's kustomization, be it under a wrong name.
pub fn file_in(tree: &Tree, directory: &RepoPath) -> Option<RepoPath> {
    render::kustomization_file(tree, directory).or_else(|| render::misnamed_kustomization(tree, directory))
}

/// The `namespace` of the directory's kustomization, by its text if it does not parse.
pub fn namespace_in(tree: &Tree, directory: &RepoPath) -> Option<String> {
    let file = file_in(tree, directory)?;
    if let Ok(documents) = tree.documents(&file) {
        return documents.iter().find_map(|document| word(&document["namespace"]));
    }
    let text = tree.text(&file).ok()?;
    let value = text.lines().find_map(|line| line.trim_start_matches('\u{feff}').strip_prefix("namespace:"))?;
    Some(value.split_whitespace().next()?.trim_matches(['"', '\'']).to_owned())
}

/// The files and kustomizations that the text in `directory` points to, beyond those that could be `read` from it.
/// `all` are the directories that have a kustomization.
pub fn meant_by(
    tree: &Tree,
    directory: &RepoPath,
    read: Option<&References>,
    all: &BTreeSet<RepoPath>,
) -> BTreeSet<RepoPath> {
    let Some(file) = file_in(tree, directory) else { return BTreeSet::new() };
    let is_named =
        |path: &RepoPath| read.is_some_and(|read| read.directories.contains(path) || read.files.contains(path));
    let is_other = |path: &RepoPath| !directory.is_within(path) && !is_named(path);
    let names_nothing =
        |read: &References| read.files.is_empty() && read.directories.is_empty() && read.remotes.is_empty();
    let has_fields = || tree.documents(&file).is_ok_and(|documents| documents.iter().any(|each| each.is_object()));
    let is_broken = read.is_none_or(|read| {
        read.resources.iter().any(|each| !tree.is_file(each)) || names_nothing(read) && !has_fields()
    });

    let bytes = tree.bytes(&file).unwrap_or_default();
    let text = String::from_utf8_lossy(&bytes);
    let lines = text.lines().filter_map(|line| line.split('#').next());
    let words = lines.flat_map(|line| line.split(|c: char| c.is_whitespace() || ",:[]{}'\"".contains(c)));
    // A file that parses may still have its bases under a mistyped or misplaced key.
    let words = words.map(|word| word.trim_start_matches('-')).filter(|word| is_broken || word.starts_with("../"));

    let mut meant = BTreeSet::new();
    for word in words.filter(|word| !word.is_empty()) {
        // A path may also climb too many directories, or too few.
        let tail = word.trim_start_matches("../").trim_end_matches('/');
        if word.starts_with("../") && directory.join(word).is_none_or(|path| !tree.is_dir(&path)) {
            meant.extend(directory.ancestors().filter_map(|it| it.join(tail)).filter(|path| all.contains(path)));
        }
        let path = directory.join(word).and_then(|path| tree.resolve(&path));
        match path {
            Some(path) if all.contains(&path) || is_broken && tree.is_file(&path) => drop(meant.insert(path)),
            Some(path) if is_broken && word.contains('/') && !tree.is_dir(&path) => {
                let distance = |each: &&RepoPath| strsim::damerau_levenshtein(each.as_str(), path.as_str());
                meant.extend(all.iter().min_by_key(distance).filter(|each| distance(each) <= MAX_TYPOS).cloned());
            }
            _ => {}
        }
    }
    meant.retain(is_other);
    // With nothing to go by, the usual layout is the best guess.
    if is_broken && !meant.iter().any(|path| all.contains(path)) && read.is_none_or(|read| read.directories.is_empty())
    {
        let above = [directory.parent(), directory.parent().parent()];
        let bases = above.iter().flat_map(|parent| [parent.child("base"), parent.child("bases")]);
        for base in bases.filter(|base| !directory.is_within(base)) {
            let namesake = base.child(directory.file_name());
            meant.extend([base, namesake].into_iter().filter(|path| all.contains(path)));
        }
    }
    meant
}

#[cfg(test)]
mod tests {
    use crate::locate::Graph;
    use crate::tree::Tree;

    fn roots(base: &str, overlay: &str) -> Vec<String> {
        let base = format!("{base}/kustomization.yaml");
        let files = [(base.as_str(), "resources: []"), ("tools/kustomization.yaml", "resources: []")];
        let tree = Tree::memory(files.into_iter().chain([("overlays/prod/kustomization.yaml", overlay)]));
        Graph::scan(&tree).roots().map(ToString::to_string).collect()
    }

    #[test]
    fn the_base_of_a_broken_overlay_is_no_root() {
        for overlay in [
            "resources:\n\t- ../../web\n",
            "resources:\n<<<<<<< HEAD\n- ../../web\n=======\n- ../../web/\n>>>>>>> main\n",
            "resorces: [../../web]",
            "resources: [../../wbe]",
            "resources: [../web]",
            "resources: [../../../web/]",
            "resources:\r\n-../../web\r\n",
            "metadata:\n  resources: ['../../web']",
        ] {
            assert_eq!(roots("web", overlay), ["overlays/prod", "tools"], "{overlay}");
        }
        for overlay in ["", "resources: [../base]", "resources: ["] {
            assert_eq!(roots("base", overlay), ["overlays/prod", "tools"], "{overlay}");
        }
    }

    #[test]
    fn a_sound_kustomization_names_only_what_it_says() {
        assert_eq!(roots("base", "resources: [] # ../../base"), ["base", "overlays/prod", "tools"]);
    }
}
