//! Which files may be edited in place.

use serde_json::Value;

use super::draft::Job;
use super::overrides;
use crate::model::{Directory, RepoPath};
use crate::render::Inputs;

/// Those of a directory's `inputs` that are the app's own, and open to edits.
pub fn files<'a>(job: &Job, directory: &Directory, inputs: &'a Inputs) -> Vec<&'a RepoPath> {
    let kustomizations = inputs.kustomizations.iter().map(|each| each.file.parent()).collect();
    let overrides = overrides::path(&directory.path);
    let is_own = |file: &&RepoPath| {
        **file != overrides
            && job.context.catalog.is_own(job.app, &kustomizations, file)
            && job.why_sealed(file).is_none()
    };
    inputs.files.iter().filter(is_own).collect()
}

/// Why the plain manifest that defines an object may not be edited.
pub fn why_sealed(job: &Job, inputs: &Inputs, kind: &str, name: &str) -> Option<String> {
    let is_it = |object: &Value| object["kind"] == kind && object["metadata"]["name"] == name;
    let holds_it =
        |document: &Value| is_it(document) || document["items"].as_array().is_some_and(|all| all.iter().any(is_it));
    let defines_it = |file: &&RepoPath| job.tree.documents(file).is_ok_and(|all| all.iter().any(holds_it));
    inputs.files.iter().filter(defines_it).find_map(|file| job.why_sealed(file))
}
