//! Directories with no kustomization, read by Argo CD's rules or by Flux's.

use std::collections::{BTreeSet, HashMap};

use globset::{Glob, GlobMatcher};
use serde_json::Value;

use super::artifact::Filter;
use super::builtin::Budget;
use super::error::Error;
use super::references::kustomization_file;
use crate::model::{Code, Directory, Finding, RepoPath, WorkloadId};
use crate::tree::{Refused, Tree};
use crate::yaml::text;

const SKIP_MARKER: &str = "+argocd:skip-file-rendering";

/// The files that Argo CD reads from a directory.
pub fn select(tree: &Tree, directory: &Directory) -> Result<Vec<RepoPath>, Error> {
    let (root, rules) = (&directory.path, &directory.manifests);
    if !rules.is_forced && tree.is_chart(root) {
        return Err(Error::Failed(format!("{root} is a Helm chart; name it under `chart`, not under `path`")));
    }
    let (include, exclude) = (matcher(root, rules.include.as_deref())?, matcher(root, rules.exclude.as_deref())?);
    let mut files = if rules.recurse { tree.walk(root) } else { tree.list(root) };
    files.retain(|file| {
        let name = file.relative_to(root);
        matches!(file.extension(), Some("yaml" | "yml" | "json" | "jsonnet"))
            && !tree.is_dir(file)
            && include.as_ref().is_none_or(|include| include.is_match(name))
            && !exclude.as_ref().is_some_and(|exclude| exclude.is_match(name))
    });
    files.sort_by(|a, b| a.parts().cmp(b.parts()));
    Ok(files)
}

/// As in Argo CD, `*` matches `/` too, and `**/` is no more than `*/`: it needs a directory.
fn matcher(directory: &RepoPath, pattern: Option<&str>) -> Result<Option<GlobMatcher>, Error> {
    let compile = |pattern: &str| {
        let mut characters = Vec::from_iter(pattern.chars());
        characters.dedup_by(|next, previous| (*previous, *next) == ('*', '*'));
        Glob::new(&String::from_iter(characters))
    };
    let glob = pattern.filter(|pattern| !pattern.is_empty()).map(compile).transpose();
    let glob = glob.map_err(|cause| Error::Failed(format!("the files of {directory} cannot be chosen: {cause}")))?;
    Ok(glob.map(|glob| glob.compile_matcher()))
}

/// Of an object that is there twice, the last counts whole.
pub fn read(tree: &Tree, files: &[RepoPath], warnings: &mut Vec<Finding>) -> Result<Vec<Value>, Error> {
    let (mut objects, mut origins, budget) = (Vec::new(), Vec::new(), Budget::default());
    for file in files {
        if file.extension() == Some("jsonnet") {
            return Err(Error::Unsupported(format!("{file} is Jsonnet, which is neither run nor edited")));
        }
        if !tree.text(file)?.contains(SKIP_MARKER) && holds_objects(tree, file) {
            for document in tree.documents(file)?.iter() {
                budget.value(document, 0).map_err(|cause| Error::Failed(format!("{file}: {cause}")))?;
                flatten(document, &mut objects);
            }
            origins.resize(objects.len(), file);
        }
    }
    let identity = |object: &Value| {
        let group = text(&object["apiVersion"]).rsplit_once('/').map(|(group, _)| group.to_owned());
        (group, WorkloadId::of(object, None))
    };
    let last: HashMap<_, usize> = objects.iter().map(identity).zip(0..).collect();
    let mut kept = Vec::new();
    for (index, object) in objects.into_iter().enumerate() {
        let key = identity(&object);
        match last.get(&key).filter(|&&last| last != index && !key.1.name.is_empty()) {
            Some(&last) if crate::shapes::has_sizes(&object) => {
                let (id, earlier, later) = (key.1, origins[index], origins[last]);
                let message = format!(
                    "{id} is defined twice, in {earlier} and in {later}. Only the last counts; remove the other."
                );
                warnings.push(Finding::new(Code::Overridden, message));
            }
            Some(_) => {}
            None => kept.push(object),
        }
    }
    Ok(kept)
}

/// Other YAML, such as a values file, is passed over. A file that is broken counts if it looks like a manifest, so
/// that it is reported.
fn holds_objects(tree: &Tree, file: &RepoPath) -> bool {
    match tree.documents(file) {
        Ok(documents) => documents.iter().any(is_object),
        Err(error) if error.is::<Refused>() => true,
        Err(_) => {
            tree.text(file).is_ok_and(|text| ["apiVersion", "kind", "metadata"].iter().all(|key| text.contains(key)))
        }
    }
}

fn is_object(document: &Value) -> bool {
    document["apiVersion"].is_string() && document["kind"].is_string()
}

/// Adds a document, or the items of a List.
pub fn flatten(document: &Value, objects: &mut Vec<Value>) {
    match document["items"].as_array() {
        Some(items) if text(&document["kind"]).ends_with("List") => {
            items.iter().for_each(|item| flatten(item, objects))
        }
        _ if is_object(document) => objects.push(document.clone()),
        _ => {}
    }
}

/// The `resources` of the kustomization that Flux generates: every manifest beneath the directory, and each
/// subdirectory that has a kustomization in place of its files.
pub fn flux_resources(tree: &Tree, root: &Directory) -> Vec<RepoPath> {
    let artifact = root.artifact.clone().unwrap_or_default();
    let mut filter = Filter::new(tree, &artifact);
    let (mut found, mut entered, mut pending) = (Vec::new(), BTreeSet::new(), vec![root.path.clone()]);
    while let Some(directory) = pending.pop() {
        if !entered.insert(tree.resolve(&directory)) {
            continue;
        }
        for path in tree.list(&directory) {
            if !tree.is_dir(&path) {
                let is_yaml = matches!(path.extension(), Some("yaml" | "yml"));
                if is_yaml && !filter.drops_even_by_default(&path) && holds_objects(tree, &path) {
                    found.push(path);
                }
            } else if kustomization_file(tree, &path).is_some_and(|file| !filter.drops_even_by_default(&file)) {
                found.push(path);
            } else {
                pending.push(path);
            }
        }
    }
    found.sort_by(|a, b| a.parts().cmp(b.parts()));
    found
}
