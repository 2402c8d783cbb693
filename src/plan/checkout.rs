//! The git repository behind a tree.

use std::path::{Path, PathBuf};

use crate::deployers::Identity;
use crate::model::RepoPath;

#[derive(Clone, Debug)]
pub struct Checkout {
    pub git_dir: PathBuf,
    /// The commit that the tree is, or was checked out from.
    pub head: git2::Oid,
    /// Where the tree starts in the repository.
    pub within: RepoPath,
    /// How Argo CD and Flux may know it.
    pub identity: Identity,
}

impl Checkout {
    /// `None` outside a repository, or in one with no commit.
    pub fn of(directory: &Path) -> Option<Self> {
        let repository = git2::Repository::discover(directory).ok()?;
        let head = repository.head().ok()?.peel_to_commit().ok()?.id();
        let url = |name: &str| Some(repository.find_remote(name).ok()?.url().ok()?.to_owned());
        let names = repository.remotes().ok()?;
        let remotes = names.iter().filter_map(|name| url(name.ok()??)).collect();
        let named_by = |reference: &str, prefix: &str| {
            Some(repository.find_reference(reference).ok()?.symbolic_target().ok()??.strip_prefix(prefix)?.to_owned())
        };
        let branch = named_by("HEAD", "refs/heads/");
        let default_branch = named_by("refs/remotes/origin/HEAD", "refs/remotes/origin/");
        let within = || {
            let (root, directory) = (repository.workdir()?.canonicalize().ok()?, directory.canonicalize().ok()?);
            RepoPath::new(directory.strip_prefix(root).ok()?.to_str()?)
        };
        Some(Self {
            git_dir: repository.path().to_owned(),
            head,
            within: within().unwrap_or_default(),
            identity: Identity { remotes, branch, default_branch },
        })
    }
}
