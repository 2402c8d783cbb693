//! Where the repository that the bot publishes to lives.

use std::fmt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use git2::Repository;
use secrecy::SecretString;
use url::Url;

use crate::model::BadInput;

#[derive(Clone, Debug)]
pub enum Origin {
    /// The git directory of a repository on this machine.
    Local(PathBuf),
    Network(Address),
}

#[derive(Clone, Debug)]
pub struct Address {
    /// Holds no password, so it may be printed.
    pub(super) url: String,
    /// The user and password that an HTTP URL was given with.
    pub(super) login: Option<(SecretString, SecretString)>,
}

impl Origin {
    /// Reads `--repo`: a URL, a bare repository, or a checkout. A checkout stands for its remote, if it has one.
    pub fn locate(repo: &str) -> Result<Self> {
        if let Some(address) = Address::parse(repo)? {
            return Ok(Self::Network(address));
        }
        let path = local_path(repo);
        let repository = Repository::discover(&path).map_err(|error| {
            let cause = error.message();
            BadInput(format!("{} is not a git repository ({cause}); give --repo a checkout or a URL", path.display()))
        })?;
        let (Some(workdir), Some(remote)) = (repository.workdir(), remote_url(&repository)) else {
            return Self::local(&repository);
        };
        if let Some(address) = Address::parse(&remote)? {
            return Ok(Self::Network(address));
        }
        let path = workdir.join(local_path(&remote));
        let remote = Repository::open(&path).with_context(|| format!("cannot open the remote {}", path.display()))?;
        Self::local(&remote)
    }

    fn local(repository: &Repository) -> Result<Self> {
        Ok(Self::Local(std::path::absolute(repository.commondir())?))
    }

    /// `None` for a repository on this machine.
    pub fn url(&self) -> Option<&str> {
        match self {
            Self::Local(_) => None,
            Self::Network(address) => Some(&address.url),
        }
    }
}

impl fmt::Display for Origin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Local(path) => path.components().as_path().display().fmt(f),
            Self::Network(address) => f.write_str(&address.url),
        }
    }
}

impl Address {
    /// `None` for a path or a `file:` URL.
    pub(super) fn parse(text: &str) -> Result<Option<Self>> {
        let Some((scheme, _)) = text.split_once("://") else {
            let like_scp = text.split_once(':').is_some_and(|(host, _)| !host.contains('/'));
            return Ok((like_scp && !Path::new(text).exists()).then(|| Self { url: text.to_owned(), login: None }));
        };
        if scheme == "file" {
            return Ok(None);
        }
        // The text may hold a token, so the error does not repeat it.
        let mut url =
            Url::parse(text).map_err(|error| BadInput(format!("the repository's URL is not valid: {error}")))?;
        let mut login = None;
        if matches!(url.scheme(), "http" | "https") && (!url.username().is_empty() || url.password().is_some()) {
            login = Some((decoded(url.username()), decoded(url.password().unwrap_or_default())));
            let _ = url.set_username("");
        }
        let _ = url.set_password(None);
        Ok(Some(Self { url: url.into(), login }))
    }
}

fn decoded(text: &str) -> SecretString {
    let query = text.replace('+', "%2B").replace('&', "%26").replace('=', "%3D");
    url::form_urlencoded::parse(query.as_bytes()).map(|(key, _)| key).collect::<String>().into()
}

fn local_path(text: &str) -> PathBuf {
    Url::parse(text)
        .ok()
        .filter(|url| url.scheme() == "file")
        .and_then(|url| url.to_file_path().ok())
        .unwrap_or_else(|| text.into())
}

/// The URL of the current branch's remote, else of `origin`, else of the first remote.
pub fn remote_url(repository: &Repository) -> Option<String> {
    let upstream = repository.head().ok().and_then(|head| repository.branch_upstream_remote(head.name().ok()?).ok());
    let remotes = repository.remotes().ok()?;
    let names = [upstream.as_ref().and_then(|name| name.as_str().ok()), Some("origin"), remotes.get(0).ok().flatten()];
    let remote = names.into_iter().flatten().find_map(|name| repository.find_remote(name).ok())?;
    remote.url().ok().map(str::to_owned)
}
