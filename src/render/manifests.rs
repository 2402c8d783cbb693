//! Directories with no kustomization, read by Argo CD's rules or by Flux's.

use std::collections::BTreeSet;

use globset::{Glob, GlobMatcher};
use ignore::gitignore::{Gitignore, GitignoreBuilder};
use serde_json::Value;

use super::builtin::Budget;
use super::{Error, kustomization_file, text};
use crate::model::{Directory, RepoPath};
use crate::tree::{Refused, Tree};

const SKIP_MARKER: &str = "+argocd:skip-file-rendering";

/// The files that Argo CD reads from a directory.
pub fn select(tree: &Tree, directory: &Directory) -> Result<Vec<RepoPath>, Error> {
    let (root, rules) = (&directory.path, &directory.manifests);
    if tree.is_file(&root.child("Chart.yaml")) {
        return Err(Error::Failed(format!("{root} is a Helm chart; name it under `chart`, not under `path`")));
    }
    let (include, exclude) = (matcher(root, rules.include.as_deref())?, matcher(root, rules.exclude.as_deref())?);
    let mut files = if rules.recurse { tree.walk(root) } else { tree.list(root) };
    files.retain(|file| {
        let name = relative(root, file);
        matches!(file.extension(), Some("yaml" | "yml" | "json" | "jsonnet"))
            && !tree.is_dir(file)
            && include.as_ref().is_none_or(|include| include.is_match(name))
            && !exclude.as_ref().is_some_and(|exclude| exclude.is_match(name))
    });
    Ok(files)
}

/// As in Argo CD, `*` matches `/` too.
fn matcher(directory: &RepoPath, pattern: Option<&str>) -> Result<Option<GlobMatcher>, Error> {
    let glob = pattern.filter(|pattern| !pattern.is_empty()).map(Glob::new).transpose();
    let glob = glob.map_err(|cause| Error::Failed(format!("the files of {directory} cannot be chosen: {cause}")))?;
    Ok(glob.map(|glob| glob.compile_matcher()))
}

pub fn relative<'a>(directory: &RepoPath, path: &'a RepoPath) -> &'a str {
    path.as_str().strip_prefix(directory.as_str()).unwrap_or_default().trim_start_matches('/')
}

pub fn read(tree: &Tree, files: &[RepoPath]) -> Result<Vec<Value>, Error> {
    let (mut objects, budget) = (Vec::new(), Budget::default());
    for file in files {
        if file.extension() == Some("jsonnet") {
            return Err(Error::Unsupported(format!("{file} is Jsonnet, which is neither run nor edited")));
        }
        if !tree.text(file)?.contains(SKIP_MARKER) && holds_objects(tree, file) {
            for document in tree.documents(file)?.iter() {
                budget.value(document, 0).map_err(|cause| Error::Failed(format!("{file}: {cause}")))?;
                flatten(document, &mut objects);
            }
        }
    }
    Ok(objects)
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
pub fn flux_resources(tree: &Tree, root: &RepoPath) -> Vec<RepoPath> {
    let (mut found, mut entered, mut pending) = (Vec::new(), BTreeSet::new(), vec![root.clone()]);
    while let Some(directory) = pending.pop() {
        if !entered.insert(tree.resolve(&directory)) {
            continue;
        }
        let rules = source_ignores(tree, &directory);
        let is_ignored = |path: &RepoPath| {
            let verdict = |rules: &Gitignore| {
                Some(rules.matched(path.as_str(), tree.is_dir(path)))
                    .filter(|it| !it.is_none())
                    .map(|it| it.is_ignore())
            };
            rules.iter().find_map(verdict) == Some(true)
        };
        for path in tree.list(&directory).into_iter().filter(|path| !is_ignored(path)) {
            if !tree.is_dir(&path) {
                if matches!(path.extension(), Some("yaml" | "yml")) && holds_objects(tree, &path) {
                    found.push(path);
                }
            } else if kustomization_file(tree, &path).is_some() {
                found.push(path);
            } else if !matches!(path.file_name(), ".github" | ".circleci") {
                pending.push(path);
            }
        }
    }
    found.sort_by(|a, b| a.parts().cmp(b.parts()));
    found
}

/// The `.sourceignore` files that apply in a directory, nearest first. Flux never sees what they name.
fn source_ignores(tree: &Tree, directory: &RepoPath) -> Vec<Gitignore> {
    let read = |directory: RepoPath| {
        let file = Some(directory.child(".sourceignore")).filter(|file| tree.is_file(file))?;
        let mut rules = GitignoreBuilder::new(directory.to_string());
        // As in git, a line that is no pattern matches nothing.
        tree.text(&file).ok()?.lines().for_each(|line| drop(rules.add_line(None, line)));
        rules.build().ok()
    };
    std::iter::successors(Some(directory.clone()), |each| (!each.is_root()).then(|| each.parent()))
        .filter_map(read)
        .collect()
}
