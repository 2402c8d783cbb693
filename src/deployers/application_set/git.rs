//! The git generator: a set of parameters for each directory, or for each file or item of one.

use std::collections::BTreeSet;

use globset::{GlobBuilder, GlobMatcher};
use serde_json::{Value, json};

use super::template::{Parameters, flatten, normalize};
use crate::deployers::expander::ExpandContext;
use crate::deployers::identity::Revision;
use crate::model::RepoPath;
use crate::specs::application_set::{GitGenerator, PathPattern};
use crate::yaml;

/// Each set comes with the file that holds it.
pub fn generate(
    ExpandContext { tree, known, .. }: ExpandContext,
    spec: &GitGenerator,
    is_go: bool,
) -> Result<Vec<(Parameters, Option<RepoPath>)>, String> {
    let by_files = spec.directories.is_empty();
    let paths = match by_files {
        true => matching(&spec.files, false, tree.files().iter().cloned())?,
        false => {
            let all = tree.files().iter().flat_map(|file| file.parent().ancestors().take_while(|it| !it.is_root()));
            let shown = BTreeSet::from_iter(all).into_iter().filter(|it| !it.parts().any(|part| part.starts_with('.')));
            matching(&spec.directories, true, shown)?
        }
    };
    let checked = known.tracking.check(&spec.repo_url, Revision::of_argo(&spec.revision), !paths.is_empty());
    checked.map_err(|elsewhere| format!("has a git generator that {}", elsewhere.cause()))?;
    if !by_files {
        return Ok(paths.iter().map(|path| (of_path(spec, path, None, is_go), None)).collect());
    }
    let mut sets = Vec::new();
    for file in paths {
        let text = tree.text(&file).map_err(|error| format!("cannot read a generator's file: {error:#}"))?;
        let documents = yaml::old_values(&text).map_err(|error| format!("cannot read {file}, {error}"))?;
        let items = match documents.into_iter().find(|document| !document.is_null()) {
            Some(Value::Array(items)) => items,
            document => vec![document.unwrap_or_else(|| json!({}))],
        };
        for item in items {
            let Value::Object(own) = item else { return Err(format!("reads {file}, which holds no mappings")) };
            let mut set =
                if is_go { own } else { flatten(&own).into_iter().map(|(key, it)| (key, it.into())).collect() };
            set.extend(of_path(spec, &file.parent(), Some(file.file_name()), is_go));
            sets.push((set, Some(file.clone())));
        }
    }
    Ok(sets)
}

/// An exclusion wins in any order. In a file's pattern `*` crosses `/`, as it does for `git ls-files`.
fn matching(
    patterns: &[PathPattern],
    is_one_segment: bool,
    paths: impl Iterator<Item = RepoPath>,
) -> Result<Vec<RepoPath>, String> {
    let compile = |each: &PathPattern| {
        // Go's `path.Match` knows no `**`.
        let pattern = if is_one_segment { each.path.replace("**", "*") } else { each.path.clone() };
        let glob = GlobBuilder::new(&pattern).literal_separator(is_one_segment).build();
        Ok((glob.map_err(|error| format!("has a git generator with an {error}"))?.compile_matcher(), each.exclude))
    };
    let globs: Vec<(GlobMatcher, bool)> = patterns.iter().map(compile).collect::<Result<_, String>>()?;
    let matches = |path: &RepoPath, exclude| globs.iter().any(|it| it.1 == exclude && it.0.is_match(path.as_str()));
    Ok(paths.filter(|path| matches(path, false) && !matches(path, true)).collect())
}

fn of_path(spec: &GitGenerator, directory: &RepoPath, file: Option<&str>, is_go: bool) -> Parameters {
    let mut names = Parameters::new();
    for (key, name) in [("basename", Some(directory.file_name())), ("filename", file)] {
        let Some(name) = name else { continue };
        names.extend([(key.to_owned(), name.into()), (format!("{key}Normalized"), normalize(name).into())]);
    }
    let (prefix, path) = (&spec.path_param_prefix, Value::from(directory.to_string()));
    if is_go {
        names.extend([("path".to_owned(), path), ("segments".to_owned(), directory.parts().collect())]);
        let own = Parameters::from_iter([("path".to_owned(), names.into())]);
        return if prefix.is_empty() { own } else { Parameters::from_iter([(prefix.clone(), own.into())]) };
    }
    let stem = if prefix.is_empty() { "path".to_owned() } else { format!("{prefix}.path") };
    let segments = directory.parts().enumerate().map(|(index, part)| (format!("{stem}[{index}]"), part.into()));
    let names = names.into_iter().map(|(key, name)| (format!("{stem}.{key}"), name));
    names.chain(segments).chain([(stem.clone(), path)]).collect()
}
