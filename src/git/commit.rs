//! Making the bot's commits, and knowing them again.
//!
//! A commit carries a seal in a header of its own: a hash of the rest of the commit, and a note. Amending or rebasing
//! breaks the seal, whoever does it and under whatever name. A signature is made last, so it covers the seal.

use std::collections::{BTreeMap, BTreeSet};
use std::hash::{BuildHasher, RandomState};
use std::path::Path;

use anyhow::{Context, Result};
use git2::build::TreeUpdateBuilder;
use git2::{Commit, DiffFormat, FileMode, Oid, Repository, Signature, Time};
use jiff::Timestamp;

use super::author::Author;
use super::mirror::Mirror;
use crate::model::{COMMIT_TRAILER, RepoPath, digest};

const SEAL_HEADER: &str = "rightsizer";
/// Without it two runs in one second make the same commit, and each takes the other's push for its own.
/// The name must not start with the seal's, or libgit2 leaves the line out of the content that it gives back.
const NONCE_HEADER: &str = "nonce";

/// A commit that is exactly as the bot made it.
pub struct Sealed {
    pub parent: Oid,
    pub tree: Oid,
    pub note: String,
}

/// Whether a commit of the base branch is the bot's, or merges the bot's. `configured` is the address that it commits
/// under, where that is not the default one.
pub fn is_bot(commit: &Commit<'_>, configured: Option<&str>) -> bool {
    let default = Author::default().email;
    let is_ours = |email: &str| configured.into_iter().chain([&*default]).any(|ours| ours.eq_ignore_ascii_case(email));
    let made = |commit: &Commit<'_>| {
        let message = String::from_utf8_lossy(commit.message_bytes());
        // A forge's squash may drop the message, and then names the commits' authors in this way.
        let co_authors: Vec<&str> = message.lines().filter(|line| line.starts_with("Co-authored-by:")).collect();
        message.lines().any(|line| line.trim() == COMMIT_TRAILER)
            || is_ours(&String::from_utf8_lossy(commit.author().email_bytes()))
            || matches!(co_authors[..], [only] if only.split(['<', '>']).nth(1).is_some_and(is_ours))
    };
    made(commit) || commit.parent(1).is_ok_and(|merged| made(&merged))
}

/// The file at `path` on each ref that matches `glob`, by the ref's name. It is empty where the ref lacks the file.
pub fn read_files(git_dir: &Path, glob: &str, path: &str) -> Result<BTreeMap<String, (Oid, Vec<u8>)>> {
    let repository = Repository::open(git_dir)?;
    let read = |reference: git2::Reference<'_>| {
        let entry = reference.peel_to_tree().and_then(|tree| tree.get_path(Path::new(path)));
        let content = entry.and_then(|entry| repository.find_blob(entry.id())).map(|blob| blob.content().to_vec());
        Some((reference.name().ok()?.to_owned(), (reference.target()?, content.unwrap_or_default())))
    };
    Ok(repository.references_glob(glob)?.flatten().filter_map(read).collect())
}

impl Mirror {
    /// The tree of `parent`, or an empty one, with these files written or (`None`) deleted. Files keep their modes.
    pub fn tree_with(&self, parent: Option<Oid>, files: &BTreeMap<RepoPath, Option<String>>) -> Result<Oid> {
        let repository = self.open()?;
        let before = match parent {
            Some(parent) => repository.find_commit(parent)?.tree()?,
            None => repository.find_tree(repository.treebuilder(None)?.write()?)?,
        };
        let mut update = TreeUpdateBuilder::new();
        for (path, text) in files {
            let mode = before.get_path(Path::new(path.as_str())).ok().map(|entry| entry.filemode());
            let executable = mode == Some(FileMode::BlobExecutable.into());
            if let Some(text) = text {
                let mode = if executable { FileMode::BlobExecutable } else { FileMode::Blob };
                update.upsert(path.as_str(), repository.blob(text.as_bytes())?, mode);
            } else if mode.is_some() {
                update.remove(path.as_str());
            }
        }
        update.create_updated(&repository, &before).context("cannot write the edited files to the clone")
    }

    /// `note` is one line, which [`Self::sealed`] gives back.
    pub fn commit(
        &self,
        tree: Oid,
        parent: Option<Oid>,
        message: &str,
        note: &str,
        author: &Author,
        now: Timestamp,
    ) -> Result<Oid> {
        let repository = self.open()?;
        let signer = self.signer();
        let stamp = |who: &Author| {
            Signature::new(&who.name, &who.email, &Time::new(now.as_second(), 0))
                .context("the commit's author is not valid; check pullRequests.author")
        };
        let committer = stamp(signer.as_ref().and_then(|signer| signer.committer.as_ref()).unwrap_or(author))?;
        let message = with_trailer(&message.replace('\0', ""));
        let parent = parent.map(|parent| repository.find_commit(parent)).transpose()?;
        let parents: Vec<&Commit<'_>> = parent.iter().collect();
        let tree = repository.find_tree(tree)?;
        let content = repository.commit_create_buffer(&stamp(author)?, &committer, &message, &tree, &parents)?;
        let nonce = RandomState::new().hash_one(now);
        let content = with_header(content.as_str()?, NONCE_HEADER, &format!("{nonce:016x}"));
        let seal = format!("{} {note}", digest(&[content.as_bytes(), note.as_bytes()]));
        let Some(signer) = signer else { return Ok(repository.commit_signed(&content, &seal, Some(SEAL_HEADER))?) };
        let sealed = with_header(&content, SEAL_HEADER, &seal);
        Ok(repository.commit_signed(&sealed, &signer.key.sign(&sealed)?, None)?)
    }

    /// `None` for any commit that is not provably the bot's own.
    pub fn sealed(&self, id: Oid) -> Option<Sealed> {
        let repository = self.open().ok()?;
        let (seal, content) = repository.extract_signature(&id, Some(SEAL_HEADER)).ok()?;
        let (hash, note) = seal.as_str().ok()?.split_once(' ')?;
        let commit = repository.find_commit(id).ok()?;
        let sealed = Sealed { parent: commit.parent_id(0).ok()?, tree: commit.tree_id(), note: note.to_owned() };
        (hash == digest(&[without_signature(content.as_str().ok()?).as_bytes(), note.as_bytes()])).then_some(sealed)
    }

    /// Whether `commit` is in the history of `head`, as far as the clone reaches.
    pub fn contains(&self, head: Oid, commit: Oid) -> bool {
        head == commit || self.open().is_ok_and(|repository| repository.graph_descendant_of(head, commit) == Ok(true))
    }

    pub fn changed_files(&self, from: Oid, to: Oid) -> Result<BTreeSet<RepoPath>> {
        let repository = self.open()?;
        let diff = diff(&repository, from, to)?;
        Ok(diff.deltas().filter_map(|delta| RepoPath::new(&delta.new_file().path()?.to_string_lossy())).collect())
    }

    /// As `git diff` prints it. Either side is a commit or a tree.
    pub fn patch(&self, from: Oid, to: Oid) -> Result<String> {
        let mut patch = String::new();
        diff(&self.open()?, from, to)?.print(DiffFormat::Patch, |_, _, line| {
            patch.extend(Some(line.origin()).filter(|origin| "+- ".contains(*origin)));
            patch.push_str(&String::from_utf8_lossy(line.content()));
            true
        })?;
        Ok(patch)
    }
}

fn with_header(commit: &str, name: &str, value: &str) -> String {
    commit.replacen("\n\n", &format!("\n{name} {value}\n\n"), 1)
}

/// The signature is the last header, and its further lines start with a space.
fn without_signature(commit: &str) -> String {
    let signed =
        commit.split_once("\n\n").and_then(|(headers, message)| Some((headers.split_once("\ngpgsig ")?, message)));
    match signed {
        Some(((before, signature), message)) if signature.lines().skip(1).all(|line| line.starts_with(' ')) => {
            format!("{before}\n\n{message}")
        }
        _ => commit.to_owned(),
    }
}

fn diff(repository: &Repository, from: Oid, to: Oid) -> Result<git2::Diff<'_>, git2::Error> {
    let tree = |id| repository.find_object(id, None)?.peel_to_tree();
    repository.diff_tree_to_tree(Some(&tree(from)?), Some(&tree(to)?), None)
}

/// Git reads only the last paragraph as trailers, so ours joins a template's own, such as `Signed-off-by`.
fn with_trailer(message: &str) -> String {
    let message = message.trim();
    let has_trailers = git2::message_trailers_bytes(message).is_ok_and(|trailers| trailers.len() > 0);
    format!("{message}\n{}{COMMIT_TRAILER}\n", if has_trailers { "" } else { "\n" })
}
