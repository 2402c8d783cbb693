//! Traces a path in an artifact that a Flux ArtifactGenerator assembles back to the source that it is copied from.

use super::objects::{Known, Referrer};
use crate::model::RepoPath;
use crate::specs::flux::{ArtifactGenerator, CopyOperation, Reference};
use crate::tree::Tree;

/// One `copy` operation: what is at `from` in the source called `alias` ends up at `to`.
struct Copy<'a> {
    alias: &'a str,
    from: RepoPath,
    to: RepoPath,
}

/// The directory that `path` is a copy of, and the `sourceRef` that holds it.
///
/// Several clusters' generators share a name, so the likeliest one whose directory exists counts.
pub fn trace(
    tree: &Tree,
    known: &Known,
    reference: &Reference,
    referrer: Referrer,
    path: &RepoPath,
) -> Option<(RepoPath, Reference)> {
    known.candidates(reference, referrer).into_iter().find_map(|generator| {
        let spec: ArtifactGenerator = generator.spec().ok()?;
        let artifact = spec.artifacts.iter().find(|each| each.name == reference.name)?;
        let copies: Vec<Copy> = artifact.copy.iter().map(Copy::parse).collect::<Option<_>>()?;
        let (alias, directory) = only_origin(tree, &copies, path)?;
        let source = spec.sources.iter().find(|each| each.alias == alias)?.source.clone();
        Some((directory, Reference { namespace: source.namespace.or_else(|| generator.namespace.clone()), ..source }))
    })
}

/// `None` also where several copies meet in the directory, since it is then not any one directory of the source.
fn only_origin<'a>(tree: &Tree, copies: &[Copy<'a>], path: &RepoPath) -> Option<(&'a str, RepoPath)> {
    if copies.iter().any(|copy| copy.to != *path && copy.to.is_within(path)) {
        return None;
    }
    let mut origins = copies.iter().filter(|copy| path.is_within(&copy.to)).filter_map(|copy| {
        let directory = copy.from.join(path.as_str().strip_prefix(copy.to.as_str())?.trim_start_matches('/'))?;
        tree.is_dir(&directory).then_some((copy.alias, directory))
    });
    origins.next().filter(|_| origins.next().is_none())
}

impl<'a> Copy<'a> {
    /// As with `cp`, a pattern copies what is in a directory, and a plain path copies the directory or file itself.
    fn parse(operation: &'a CopyOperation) -> Option<Self> {
        let (alias, from) = operation.from.strip_prefix('@')?.split_once('/')?;
        let written_to = operation.to.strip_prefix("@artifact")?;
        let to = RepoPath::new(written_to.trim_start_matches('/'))?;
        let fixed: Vec<&str> = from.split('/').take_while(|part| !part.contains(['*', '?', '[', '{'])).collect();
        let is_pattern = fixed.len() < from.split('/').count();
        let from = RepoPath::new(&fixed.join("/"))?;
        let is_renamed_file = !written_to.ends_with('/') && from.extension().is_some();
        let to = if is_pattern || is_renamed_file { to } else { to.child(from.file_name()) };
        Some(Self { alias, from, to })
    }
}
