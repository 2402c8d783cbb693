//! Gets the files of charts that are not in the repository, from allowed hosts and through the cache.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, OnceLock, PoisonError};
use std::time::{SystemTime, UNIX_EPOCH};

use super::cache::Cache;
use super::pull::Wanted;
use super::repositories::{LOGIN_HINT, Repositories};
use crate::git::{self, GitUrl};
use crate::model::{ChartLocation, RepoPath, digest};
use crate::render::error::Error;
use crate::render::tools::Tools;
use crate::tree::Tree;

/// How long the chart for a version range, a branch or a git tag is used before asking again.
const RANGE_LIFETIME_SECONDS: u64 = 3600;

type Download = Arc<OnceLock<Result<PathBuf, Error>>>;

/// Within one run each chart is asked for once, so both sides of a proof see the same one.
#[derive(Default)]
pub struct Downloads {
    by_name: Mutex<HashMap<String, Download>>,
    cache: OnceLock<Option<Cache>>,
    repositories: OnceLock<Repositories>,
}

/// The way to the charts that are not in the repository.
#[derive(Clone, Copy)]
pub struct Charts<'a> {
    pub tools: &'a Tools,
    pub downloads: &'a Downloads,
}

impl Charts<'_> {
    /// The files that a chart is among, which for a local one are `tree`, and its path there.
    pub fn open(&self, tree: &Tree, location: &ChartLocation, plain_http: bool) -> Result<(Tree, RepoPath), Error> {
        match location.clone() {
            ChartLocation::Local(path) => Ok((tree.clone(), path)),
            ChartLocation::Remote { repository, name, version } => {
                Ok((self.pull(&Wanted { repository, name, version, plain_http })?, RepoPath::root()))
            }
            ChartLocation::Git { url, revision, path } => {
                self.tools.hosts.permit(&url, &format!("the chart `{path}`"))?;
                Ok((self.clone_repository(&url, &revision)?, path))
            }
        }
    }

    /// The chart's files, with its Chart.yaml at the root.
    pub fn pull(&self, wanted: &Wanted) -> Result<Tree, Error> {
        self.tools.hosts.permit(&wanted.repository, &format!("the chart `{}`", wanted.name))?;
        let version = wanted.version();
        let name = format!("{}\n{}\n{version}", wanted.repository.trim_end_matches('/'), wanted.name);
        let is_pinned = version.starts_with("sha256:") || !is_range(version);
        Ok(Tree::working(&self.cached(name, is_pinned, |into| wanted.pull(self.tools, self.repositories(), into))?)?)
    }

    pub fn repositories(&self) -> &Repositories {
        self.downloads.repositories.get_or_init(Repositories::from_environment)
    }

    /// All charts of one revision share one copy.
    fn clone_repository(&self, url: &str, revision: &str) -> Result<Tree, Error> {
        let invalid = || Error::Failed("the URL of its chart's git repository is not valid".to_owned());
        let mut address = GitUrl::parse(url).ok_or_else(invalid)?;
        let is_commit = revision.len() == 40 && revision.chars().all(|c| c.is_ascii_hexdigit());
        let git_dir = self.cached(format!("{address}\n{revision}"), is_commit, |into| {
            address.login = self.repositories().login(url).or(address.login.take());
            let cloned = git::clone_revision(address, revision, &into.join("git"), LOGIN_HINT);
            Ok(cloned.map_err(|error| error.context("its chart cannot be fetched"))?)
        })?;
        Ok(Tree::commit(&git_dir, git::cloned_commit(&git_dir)?)?)
    }

    /// `name` says what is asked for. What is pinned is kept for ever, and the rest for a period.
    fn cached(
        &self,
        name: String,
        is_pinned: bool,
        fetch: impl FnOnce(&Path) -> Result<(), Error>,
    ) -> Result<PathBuf, Error> {
        let key = digest(&[name.as_bytes()]);
        let download = {
            let mut all = self.downloads.by_name.lock().unwrap_or_else(PoisonError::into_inner);
            Arc::clone(all.entry(name).or_default())
        };
        let download = download.get_or_init(|| {
            let missing = || Error::Failed("there is no place to keep charts; set XDG_CACHE_HOME or TMPDIR".to_owned());
            let cache = self.downloads.cache.get_or_init(Cache::open).as_ref().ok_or_else(missing)?;
            let seconds = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_secs();
            cache.chart((key, if is_pinned { 0 } else { seconds / RANGE_LIFETIME_SECONDS }), fetch)
        });
        download.clone()
    }
}

/// Whether a version leaves a choice, as `^1.2`, `1.x` and `1.2` do. Helm itself then makes that choice.
pub fn is_range(version: &str) -> bool {
    semver::Version::parse(version.strip_prefix('v').unwrap_or(version)).is_err()
}
