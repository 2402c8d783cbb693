//! Which paths of a working directory are no part of its repository.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use anyhow::{Result, bail};
use git2::Repository;

use crate::model::RepoPath;

pub struct Ignored {
    root: PathBuf,
    checkout: Option<Checkout>,
}

struct Checkout {
    repository: Repository,
    /// The tree's root, from the repository's.
    prefix: PathBuf,
    /// Tracked files and the directories that hold them, from the tree's root. Git ignores none of them, and
    /// asking it about every path takes longer than reading them all.
    tracked: HashSet<Box<[u8]>>,
}

impl Ignored {
    pub fn open(root: &Path) -> Self {
        Self { root: root.to_owned(), checkout: Checkout::around(root) }
    }

    pub fn contains(&self, path: &RepoPath, is_directory: bool) -> bool {
        if self.checkout.as_ref().is_some_and(|checkout| checkout.tracked.contains(path.as_str().as_bytes())) {
            return false;
        }
        let is_nested_repository = is_directory && self.root.join(path.as_str()).join(".git").exists();
        is_nested_repository || self.checkout.as_ref().is_some_and(|checkout| checkout.ignores(path.as_str()))
    }

    /// Fails where a commit would hold only some of these edits, such as a kustomization without the file that it names.
    pub fn check_committable<'a>(&self, written: impl Iterator<Item = &'a RepoPath>) -> Result<()> {
        let (ignored, kept): (Vec<_>, Vec<_>) = written.partition(|file| self.contains(file, false));
        match (ignored.first(), kept.first()) {
            (Some(ignored), Some(kept)) => bail!(
                "git ignores {ignored}, so a commit would hold {kept} without it; change the rule that \
                 `git check-ignore -v` shows for that file"
            ),
            _ => Ok(()),
        }
    }
}

impl Checkout {
    /// `None` also where the whole directory is ignored: it then only happens to lie inside a repository.
    fn around(root: &Path) -> Option<Self> {
        let repository = Repository::discover(root).ok()?;
        let prefix = root.strip_prefix(repository.workdir()?.canonicalize().ok()?).ok()?.to_owned();
        let lead = prefix.iter().map(|part| format!("{}/", part.to_string_lossy())).collect::<String>();
        let mut tracked = HashSet::new();
        for entry in repository.index().iter().flat_map(git2::Index::iter) {
            let is_submodule = entry.mode == u32::from(git2::FileMode::Commit);
            let mut path = entry.path.strip_prefix(lead.as_bytes()).filter(|_| !is_submodule);
            while let Some(new) = path.filter(|path| tracked.insert(Box::from(*path))) {
                path = new.iter().rposition(|&byte| byte == b'/').and_then(|end| new.get(..end));
            }
        }
        let checkout = Self { repository, prefix, tracked };
        (lead.is_empty() || !checkout.tracked.is_empty() || !checkout.ignores("")).then_some(checkout)
    }

    fn ignores(&self, path: &str) -> bool {
        self.repository.is_path_ignored(self.prefix.join(path)).unwrap_or(false)
    }
}
