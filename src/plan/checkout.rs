//! The git repository behind a tree.

use std::path::{Path, PathBuf};

use crate::model::RepoPath;

#[derive(Clone, Debug)]
pub struct Checkout {
    pub git_dir: PathBuf,
    /// The commit that the tree is, or was checked out from.
    pub head: git2::Oid,
    /// Where the tree starts in the repository.
    pub within: RepoPath,
    /// The URLs by which Argo CD and Flux may know this repository.
    pub remotes: Vec<String>,
    /// The branch that they would deploy, where it is known.
    pub branch: Option<String>,
}

impl Checkout {
    /// `None` outside a repository, or in one with no commit.
    pub fn of(directory: &Path) -> Option<Self> {
        let repository = git2::Repository::discover(directory).ok()?;
        let head = repository.head().ok()?.peel_to_commit().ok()?.id();
        let url = |name: &str| Some(repository.find_remote(name).ok()?.url().ok()?.to_owned());
        let names = repository.remotes().ok()?;
        let remotes = names.iter().filter_map(|name| url(name.ok()??)).collect();
        // A person may be on a branch of their own, which is meant for the remote's default one.
        let default = repository.find_reference("refs/remotes/origin/HEAD").ok();
        let branch = default
            .and_then(|head| Some(head.symbolic_target().ok()??.strip_prefix("refs/remotes/origin/")?.to_owned()));
        let within = || {
            let (root, directory) = (repository.workdir()?.canonicalize().ok()?, directory.canonicalize().ok()?);
            RepoPath::new(directory.strip_prefix(root).ok()?.to_str()?)
        };
        Some(Self {
            git_dir: repository.path().to_owned(),
            head,
            within: within().unwrap_or_default(),
            remotes,
            branch,
        })
    }
}
