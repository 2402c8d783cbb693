//! The recent commits of a branch and the files that each changed, read once for all apps.
//!
//! Only first parents count: a change takes effect when it reaches the branch, not when it was written.

use std::collections::{BTreeSet, HashMap};
use std::path::Path;

use anyhow::Result;
use git2::{Commit, ObjectType, Oid, Repository, TreeEntry};
use jiff::Timestamp;

use crate::model::RepoPath;

/// Commit dates can be out of order, so the walk ends only after this many old ones in a row.
const PATIENCE: usize = 20;
/// What image automation rewrites, in most of a GitOps repository's commits.
const IMAGE_KEYS: [&str; 5] = ["image", "imageTag", "newTag", "tag", "digest"];

pub struct Timeline {
    /// Newest first.
    pub revisions: Vec<BaseCommit>,
    /// The clone ends at the last revision, though the history goes on.
    pub is_cut_short: bool,
    /// By path, newest first. A directory is listed for each file that was deleted from it.
    changes: HashMap<String, Vec<FileChange>>,
}

pub struct BaseCommit {
    pub id: Oid,
    /// Never before its parent's.
    pub at: Timestamp,
    /// The directory that paths start from, if it exists yet.
    pub tree: Option<Oid>,
}

struct FileChange {
    revision: usize,
    /// The file before and after, where it was only edited.
    blobs: Option<(Oid, Oid)>,
}

impl Timeline {
    /// From `head` back to the first revision before `since`, or as far as there are any.
    pub fn read(
        repository: &Repository,
        head: Oid,
        within: &RepoPath,
        since: Timestamp,
        now: Timestamp,
    ) -> Result<Self> {
        let (mut revisions, mut old_in_a_row) = (Vec::new(), 0);
        let mut next = Some(repository.find_commit(head)?);
        while let Some(commit) = next.take().filter(|_| old_in_a_row < PATIENCE) {
            let at = Timestamp::from_second(commit.time().seconds()).unwrap_or(now);
            old_in_a_row = if at < since { old_in_a_row + 1 } else { 0 };
            revisions.push(BaseCommit { id: commit.id(), at, tree: None });
            next = commit.parent(0).ok();
        }
        let mut latest = Timestamp::MIN;
        for revision in revisions.iter_mut().rev() {
            // A date in the future is wrong, and must not be passed on.
            latest = latest.max(if revision.at > now { latest } else { revision.at });
            revision.at = revision.at.min(now).max(latest);
        }
        let recent = revisions.partition_point(|revision| revision.at >= since);
        let is_cut_short = match revisions.last() {
            Some(last) if recent == revisions.len() => names_a_parent(&repository.find_commit(last.id)?),
            _ => false,
        };
        revisions.truncate(recent + 1);

        for revision in &mut revisions {
            revision.tree = directory(&repository.find_commit(revision.id)?, within)?;
        }

        let trees: Vec<_> = revisions.iter().map(|revision| revision.tree).collect();
        let mut timeline = Self { revisions, is_cut_short, changes: HashMap::new() };
        for (revision, (&after, &before)) in trees.iter().zip(trees.iter().skip(1)).enumerate() {
            timeline.compare(repository, revision, before, after)?;
        }
        Ok(timeline)
    }

    /// libgit2's own diff opens every directory. This opens only those that differ.
    fn compare(
        &mut self,
        repository: &Repository,
        revision: usize,
        before: Option<Oid>,
        after: Option<Oid>,
    ) -> Result<()> {
        let mut pending = vec![(String::new(), before, after)];
        while let Some((directory, before, after)) = pending.pop() {
            let open = |id: Option<Oid>| id.map(|id| repository.find_tree(id)).transpose();
            let (before, after) = (open(before)?, open(after)?);
            for (name, old, new) in differences(before.as_ref(), after.as_ref()) {
                let path = if directory.is_empty() { name } else { format!("{directory}/{name}") };
                let of =
                    |kind, side: Option<(Oid, Option<ObjectType>)>| side.filter(|s| s.1 == Some(kind)).map(|s| s.0);
                let (old_file, new_file) = (of(ObjectType::Blob, old), of(ObjectType::Blob, new));
                if old_file.is_some() && new_file.is_none() {
                    self.changes.entry(directory.clone()).or_default().push(FileChange { revision, blobs: None });
                }
                if old_file.or(new_file).is_some() {
                    let change = FileChange { revision, blobs: old_file.zip(new_file) };
                    self.changes.entry(path.clone()).or_default().push(change);
                }
                let (old_tree, new_tree) = (of(ObjectType::Tree, old), of(ObjectType::Tree, new));
                if old_tree.or(new_tree).is_some() {
                    pending.push((path, old_tree, new_tree));
                }
            }
        }
        Ok(())
    }

    /// The revisions that changed one of `files`.
    pub fn touching(&self, files: &BTreeSet<RepoPath>) -> BTreeSet<usize> {
        self.changes_to(files).map(|change| change.revision).collect()
    }

    fn changes_to<'a>(&'a self, files: &'a BTreeSet<RepoPath>) -> impl Iterator<Item = &'a FileChange> {
        let directories = files.iter().map(|file| file.as_str().rsplit_once('/').map_or("", |(parent, _)| parent));
        let paths: BTreeSet<&str> = files.iter().map(RepoPath::as_str).chain(directories).collect();
        paths.into_iter().filter_map(|path| self.changes.get(path)).flatten()
    }

    /// The first revision at or after `from` that may have changed a size that comes from `files`.
    pub fn next_touching(&self, repository: &Repository, files: &BTreeSet<RepoPath>, from: usize) -> Option<usize> {
        let mut changes: Vec<&FileChange> = self.changes_to(files).filter(|change| change.revision >= from).collect();
        changes.sort_by_key(|change| change.revision);
        let matters =
            |change: &&FileChange| !change.blobs.is_some_and(|(old, new)| is_image_bump(repository, old, new));
        changes.into_iter().find(matters).map(|change| change.revision)
    }
}

fn directory(commit: &Commit, within: &RepoPath) -> Result<Option<Oid>> {
    if within.is_root() {
        return Ok(Some(commit.tree_id()));
    }
    let entry = commit.tree()?.get_path(Path::new(within.as_str())).ok();
    Ok(entry.filter(|entry| entry.kind() == Some(ObjectType::Tree)).map(|entry| entry.id()))
}

/// A shallow clone hides a commit's parents from libgit2, but its text still names them.
fn names_a_parent(commit: &Commit) -> bool {
    commit.raw_header_bytes().split(|byte| *byte == b'\n').any(|line| line.starts_with(b"parent "))
}

type EntryId = Option<(Oid, Option<ObjectType>)>;

/// The entries that differ, by name.
fn differences(before: Option<&git2::Tree>, after: Option<&git2::Tree>) -> Vec<(String, EntryId, EntryId)> {
    let side = |entry: &TreeEntry| Some((entry.id(), entry.kind()));
    let named = |tree: Option<&git2::Tree>, entry: &TreeEntry| side(&tree?.get_name_bytes(entry.name_bytes())?);
    let name = |entry: &TreeEntry| String::from_utf8_lossy(entry.name_bytes()).into_owned();
    // Most commits add and remove nothing, so that an entry keeps its position.
    let is_unmoved = |other: Option<&git2::Tree>, at: usize, entry: &TreeEntry| {
        other
            .and_then(|tree| tree.get(at))
            .is_some_and(|twin| twin.id() == entry.id() && twin.name_bytes() == entry.name_bytes())
    };
    let mut found = Vec::new();
    for (at, entry) in after.into_iter().flatten().enumerate() {
        if !is_unmoved(before, at, &entry) && named(before, &entry) != side(&entry) {
            found.push((name(&entry), named(before, &entry), side(&entry)));
        }
    }
    for (at, entry) in before.into_iter().flatten().enumerate() {
        if !is_unmoved(after, at, &entry) && named(after, &entry).is_none() {
            found.push((name(&entry), side(&entry), None));
        }
    }
    found
}

/// Whether two versions of a file differ only in the values of lines that name an image.
fn is_image_bump(repository: &Repository, old: Oid, new: Oid) -> bool {
    let (Ok(old), Ok(new)) = (repository.find_blob(old), repository.find_blob(new)) else { return false };
    let (Ok(old), Ok(new)) = (str::from_utf8(old.content()), str::from_utf8(new.content())) else { return false };
    old.lines().map(without_image).eq(new.lines().map(without_image))
}

fn without_image(line: &str) -> &str {
    match line.split_once(": ") {
        Some((key, value)) if IMAGE_KEYS.contains(&key.trim_start_matches([' ', '-'])) && is_one_word(value) => key,
        _ => line,
    }
}

/// Anything else may go on to other keys, as in a flow mapping.
fn is_one_word(value: &str) -> bool {
    let word = value.split(" #").next().unwrap_or(value).trim();
    !word.is_empty() && !word.contains([' ', ',', '{', '[', '&', '*'])
}
