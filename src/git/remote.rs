//! Where the repository that the bot publishes to lives.

use std::collections::BTreeMap;
use std::fmt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use git2::{Oid, Repository};

use super::url::GitUrl;
use crate::model::BadInput;

#[derive(Clone, Debug)]
pub enum Remote {
    /// The git directory of a repository on this machine.
    Local(PathBuf),
    Network(GitUrl),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Pushed {
    Done,
    /// Someone else moved the ref first, and it stays as they left it.
    Overtaken,
}

/// A remote's refs by their full names, and the one that its `HEAD` names.
pub struct RefListing {
    pub refs: BTreeMap<String, Oid>,
    pub head: Option<String>,
}

impl Remote {
    /// Reads `--repo`: a URL, a bare repository, or a checkout. A checkout stands for its remote, if it has one.
    pub fn locate(repo: &str) -> Result<Self> {
        let path = match Self::parse(repo)? {
            Self::Local(path) => path,
            network => return Ok(network),
        };
        let mut repository = Repository::discover(&path).map_err(|error| {
            let cause = error.message();
            BadInput(format!("{} is not a git repository ({cause}); give --repo a checkout or a URL", path.display()))
        })?;
        if let (Some(workdir), Some(remote)) = (repository.workdir(), remote_url(&repository)) {
            let path = match Self::parse(&remote)? {
                Self::Local(path) => workdir.join(path),
                network => return Ok(network),
            };
            repository =
                Repository::open(&path).with_context(|| format!("cannot open the remote {}", path.display()))?;
        }
        Ok(Self::Local(std::path::absolute(repository.commondir())?))
    }

    /// A path is taken as it is, and is not opened.
    pub fn parse(text: &str) -> Result<Self> {
        let file = url::Url::parse(text).ok().filter(|url| url.scheme() == "file");
        match (file, GitUrl::parse(text).filter(|_| !Path::new(text).exists())) {
            (Some(file), _) => Ok(Self::Local(file.to_file_path().unwrap_or_else(|()| text.into()))),
            (None, Some(url)) => Ok(Self::Network(url)),
            // The text may hold a token, so the error does not repeat it.
            _ if text.contains("://") => bail!(BadInput(
                "the repository's URL is not valid; check its host and port, and percent-encode any password".into()
            )),
            _ => Ok(Self::Local(text.into())),
        }
    }

    /// `None` for a repository on this machine.
    pub fn url(&self) -> Option<&GitUrl> {
        if let Self::Network(url) = self { Some(url) } else { None }
    }
}

impl fmt::Display for Remote {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Local(path) => path.components().as_path().display().fmt(f),
            Self::Network(url) => url.fmt(f),
        }
    }
}

/// The URL of the current branch's remote, else of `origin`, else of the first remote.
pub fn remote_url(repository: &Repository) -> Option<String> {
    let upstream = repository.head().ok().and_then(|head| repository.branch_upstream_remote(head.name().ok()?).ok());
    let remotes = repository.remotes().ok()?;
    let names = [upstream.as_ref().and_then(|name| name.as_str().ok()), Some("origin"), remotes.get(0).ok().flatten()];
    let remote = names.into_iter().flatten().find_map(|name| repository.find_remote(name).ok())?;
    remote.url().ok().map(str::to_owned)
}
