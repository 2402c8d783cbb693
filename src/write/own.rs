//! Which files may be edited in place.

use super::draft::Job;
use super::overrides;
use crate::model::{Directory, RepoPath};
use crate::render::Inputs;
use crate::tree::Tree;

/// Those of a directory's `inputs` that are the app's own, and open to edits.
pub fn files<'a>(job: &Job, directory: &Directory, inputs: &'a Inputs) -> Vec<&'a RepoPath> {
    let kustomizations = inputs.kustomizations.iter().map(|each| each.file.parent()).collect();
    let overrides = overrides::path(&directory.path);
    let is_own = |file: &&RepoPath| {
        **file != overrides && job.context.catalog.is_own(job.app, &kustomizations, file) && !is_sealed(job.tree, file)
    };
    inputs.files.iter().filter(is_own).collect()
}

/// An edit to a generated file would be lost when it is next generated, and one to a SOPS file breaks its signature.
pub fn is_sealed(tree: &Tree, file: &RepoPath) -> bool {
    let text = tree.text(file).unwrap_or_default();
    let header =
        text.trim_start_matches('\u{feff}').lines().take_while(|line| line.starts_with(['#', '-']) || line.is_empty());
    let forbids = |line: String| line.contains("do not edit") || line.contains("do not modify");
    header.map(str::to_lowercase).any(forbids)
        || text.contains("sops")
            && tree.documents(file).is_ok_and(|all| all.iter().any(|it| it["sops"]["mac"].is_string()))
}
