//! The two sides of a review: the working tree, and its merge base with the base branch.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, bail};
use git2::{DiffOptions, Oid, Repository};

use crate::config::{self, Config};
use crate::forge::token_without_forge;
use crate::git;
use crate::model::{BadInput, RepoPath};
use crate::plan::Checkout;
use crate::tree::Tree;

const FETCH_MORE: &str = "Set `fetch-depth: 0` on actions/checkout, or run `git fetch --unshallow`";

pub struct Revisions {
    /// The merge base.
    pub base: Tree,
    /// The working tree.
    pub head: Tree,
    /// Every file that differs between the two, under both names if it has moved.
    pub changed: BTreeSet<RepoPath>,
    pub checkout: Checkout,
    /// The base as it is now. A branch from an older commit does not get that commit's rules.
    tip: Tree,
    directory: PathBuf,
}

impl Revisions {
    pub fn open(directory: &Path, base: &str) -> Result<Self> {
        let not_a_checkout = || BadInput(format!("{} is not a git checkout with a commit", directory.display()));
        let checkout = Checkout::of(directory).ok_or_else(not_a_checkout)?;
        let (tip, merge_base) = find_base(&checkout, base)?;

        let repository = Repository::discover(directory)?;
        repository.workdir().ok_or_else(not_a_checkout)?;
        let prefix = PathBuf::from(checkout.within.as_str());
        let tree = |commit| subtree(&repository, commit, &prefix);
        Ok(Self {
            base: tree(merge_base)?,
            head: Tree::working(directory)?,
            changed: changed_files(&repository, merge_base, &prefix).context("cannot list the changed files")?,
            tip: tree(tip)?,
            directory: directory.to_owned(),
            checkout,
        })
    }

    /// The base's config. A `file` inside the checkout is read from the base too, since the change could edit it.
    pub fn config(&self, file: Option<&Path>) -> Result<Config> {
        match file.and_then(|file| self.inside(file)) {
            Some(file) if !self.tip.is_file(&file) => {
                bail!(BadInput(format!("--config {file} is not on the base, where `review` reads its config")))
            }
            Some(file) => config::load_from(&self.tip, &file),
            None => config::load(&self.tip, file),
        }
        .context("the base's config")
    }

    /// The repository's own config, if the change adds or edits it.
    pub(super) fn proposed_config(&self) -> Option<(RepoPath, Result<Config>)> {
        let names = config::FILE_NAMES.map(|name| RepoPath::root().child(name));
        let file = names.into_iter().find(|file| self.changed.contains(file) && self.head.is_file(file))?;
        Some((file, config::load(&self.head, None)))
    }

    /// The path as it is written counts first: a link in the checkout must not lead out of it.
    fn inside(&self, file: &Path) -> Option<RepoPath> {
        let roots = [std::path::absolute(&self.directory), self.directory.canonicalize()];
        let spellings = [std::path::absolute(file), file.canonicalize()];
        let within = |file: &PathBuf| {
            let mut relative = roots.iter().flatten().filter_map(|root| file.strip_prefix(root).ok());
            relative.find_map(|path| RepoPath::new(path.to_str()?))
        };
        spellings.iter().flatten().find_map(within)
    }
}

/// The base's commit, and the merge base.
fn find_base(checkout: &Checkout, base: &str) -> Result<(Oid, Oid)> {
    let repository = Repository::open(&checkout.git_dir)?;
    let commit = |name: &str| Some(repository.revparse_single(name).ok()?.peel_to_commit().ok()?.id());
    let tip = commit(base).or_else(|| commit(&format!("origin/{base}")));
    let with_merge_base =
        |repository: &Repository, tip: Oid| Some((tip, repository.merge_base(tip, checkout.head).ok()?));
    match (tip.and_then(|tip| with_merge_base(&repository, tip)), tip) {
        (Some(found), _) => return Ok(found),
        _ if repository.is_shallow() => {}
        (None, Some(_)) => bail!(BadInput(format!("--base {base} shares no history with HEAD"))),
        (None, None) => bail!(BadInput(format!("--base {base} names no branch or commit here; fetch it first"))),
    }

    let fetch = || {
        git::deepen(&checkout.git_dir, token_without_forge)?;
        let branch = ["refs/heads/", "refs/remotes/origin/", "origin/"].iter().find_map(|it| base.strip_prefix(it));
        match tip.or_else(|| commit(base)) {
            Some(tip) => Ok(Some(tip)),
            None => git::fetch_branch(&checkout.git_dir, branch.unwrap_or(base), token_without_forge),
        }
    };
    let shallow = format!("the checkout is shallow, and has no merge base with {base}. {FETCH_MORE}");
    let tip = fetch().map_err(|error| anyhow!("{shallow}. Deepening it failed: {error:#}"))?;
    let tip = tip.ok_or_else(|| BadInput(format!("--base {base} names no branch or commit, here or on the remote")))?;
    // An open repository remembers where its history was cut.
    with_merge_base(&Repository::open(&checkout.git_dir)?, tip).context(shallow)
}

/// `--repo` may name a directory inside a larger repository, and that directory may be new.
fn subtree(repository: &Repository, commit: Oid, prefix: &Path) -> Result<Tree> {
    if prefix.as_os_str().is_empty() {
        return Tree::commit(repository.path(), commit);
    }
    match repository.find_commit(commit)?.tree()?.get_path(prefix) {
        Ok(entry) => Tree::commit(repository.path(), entry.id()),
        Err(_) => Ok(Tree::default()),
    }
}

fn changed_files(repository: &Repository, base: Oid, prefix: &Path) -> Result<BTreeSet<RepoPath>> {
    let mut options = DiffOptions::new();
    options.include_untracked(true).recurse_untracked_dirs(true).include_typechange(true);
    let diff =
        repository.diff_tree_to_workdir_with_index(Some(&repository.find_commit(base)?.tree()?), Some(&mut options))?;
    let paths = diff.deltas().flat_map(|delta| [delta.old_file().path(), delta.new_file().path()]).flatten();
    Ok(paths.filter_map(|path| RepoPath::new(path.strip_prefix(prefix).ok()?.to_str()?)).collect())
}
