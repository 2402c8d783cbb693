//! Downloads charts from allowed hosts, and keeps them unpacked between runs.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, OnceLock, PoisonError};
use std::time::{SystemTime, UNIX_EPOCH};
use std::{env, fs};

use anyhow::Context;
use serde_json::Value;
use sha2::{Digest, Sha256};
use tempfile::TempDir;
use url::Url;

use super::chart::is_range;
use super::install::{list, word};
use crate::render::program::{Network, Outcome, Scratch};
use crate::render::{Error, Renderer, host_of};
use crate::tree::Tree;
use crate::yaml;

/// How long the chart for a version range is used before asking again.
const RANGE_LIFETIME_SECONDS: u64 = 3600;
/// Helm's own variable for the file of `helm registry login`. It reaches only the `helm` that downloads.
const REGISTRY_CONFIG: &str = "HELM_REGISTRY_CONFIG";

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Wanted {
    pub repository: String,
    pub name: String,
    /// A version, a range, or in a registry also a digest.
    pub version: Option<String>,
    pub plain_http: bool,
}

type Download = Arc<OnceLock<Result<PathBuf, Error>>>;

/// Within one run each chart is asked for once, so both sides of a proof see the same one.
#[derive(Default)]
pub struct Downloads {
    charts: Mutex<HashMap<Wanted, Download>>,
    /// The cache, and its guard if it is only temporary.
    cache: OnceLock<Option<(PathBuf, Option<TempDir>)>>,
}

impl Downloads {
    fn cache(&self) -> Result<&Path, Error> {
        let lasting = || {
            let variable = |name| env::var_os(name).map(PathBuf::from).filter(|path| path.is_absolute());
            let base = variable("XDG_CACHE_HOME").or_else(|| Some(variable("HOME")?.join(".cache")))?;
            let directory = base.join("rightsizer").join("charts-v1");
            fs::create_dir_all(&directory).and_then(|()| TempDir::new_in(&directory)).ok()?;
            Some((directory, None))
        };
        let temporary = || TempDir::with_prefix("rightsizer-").ok().map(|guard| (guard.path().to_owned(), Some(guard)));
        let cache = self.cache.get_or_init(|| lasting().or_else(temporary));
        let missing = || Error::Failed("there is no place to keep charts; set XDG_CACHE_HOME or TMPDIR".to_owned());
        cache.as_ref().map(|(directory, _)| directory.as_path()).ok_or_else(missing)
    }
}

impl Renderer {
    /// The chart's files, with its Chart.yaml at the root.
    pub(super) fn fetch(&self, wanted: &Wanted) -> Result<Tree, Error> {
        self.hosts.permit(&wanted.repository, &format!("the chart `{}`", wanted.name))?;
        let download = {
            let mut charts = self.downloads.charts.lock().unwrap_or_else(PoisonError::into_inner);
            Arc::clone(charts.entry(wanted.clone()).or_default())
        };
        Ok(Tree::working(&download.get_or_init(|| self.cached(wanted)).clone()?)?)
    }

    /// An entry appears by one rename, so that no run sees half of one.
    fn cached(&self, wanted: &Wanted) -> Result<PathBuf, Error> {
        let cache = self.downloads.cache()?;
        let (name, period) = wanted.cache_key(SystemTime::now());
        let entry = cache.join(&name).join(period.to_string());
        if entry.is_dir() {
            return Ok(entry);
        }
        let failed = || format!("cannot keep the chart `{}` in {}", wanted.name, cache.display());
        let incoming = TempDir::new_in(cache).with_context(failed)?;
        Helm { renderer: self, scratch: Scratch::new()?, chart: &wanted.name }.pull(wanted, incoming.path())?;
        let mut unpacked = fs::read_dir(incoming.path()).with_context(failed)?.flatten().map(|each| each.path());
        let chart = unpacked.find(|path| path.join("Chart.yaml").is_file()).with_context(failed)?;
        let kept = fs::create_dir_all(cache.join(&name)).and_then(|()| fs::rename(chart, &entry));
        // Another run may have been first.
        if !entry.is_dir() {
            kept.with_context(failed)?;
        }
        forget_old_periods(&cache.join(name), period);
        Ok(entry)
    }
}

/// The period before this one stays, since a run that began in it may still be reading.
fn forget_old_periods(directory: &Path, period: u64) {
    for entry in fs::read_dir(directory).into_iter().flatten().flatten() {
        if entry.file_name().to_str().and_then(|name| name.parse::<u64>().ok()).is_some_and(|old| old + 1 < period) {
            // What cannot be removed only takes up room.
            let _ = fs::remove_dir_all(entry.path());
        }
    }
}

impl Wanted {
    fn version(&self) -> &str {
        self.version.as_deref().unwrap_or("*")
    }

    /// A name for what is asked for, and the period for which the answer holds. A pinned chart has only one.
    fn cache_key(&self, now: SystemTime) -> (String, u64) {
        let identity = format!("{}\n{}\n{}", self.repository.trim_end_matches('/'), self.name, self.version());
        let is_pinned = self.version().starts_with("sha256:") || !is_range(self.version());
        let seconds = now.duration_since(UNIX_EPOCH).unwrap_or_default().as_secs();
        (format!("{:x}", Sha256::digest(identity)), if is_pinned { 0 } else { seconds / RANGE_LIFETIME_SECONDS })
    }
}

struct Helm<'a> {
    renderer: &'a Renderer,
    scratch: Scratch,
    chart: &'a str,
}

impl Helm<'_> {
    fn run(&self, arguments: &[&str]) -> Result<String, Error> {
        let mut command = self.scratch.command(&super::program()?, Network::Needed);
        command.args(arguments).env("HELM_REPOSITORY_CACHE", self.scratch.home());
        command.envs(env::var_os(REGISTRY_CONFIG).map(|file| (REGISTRY_CONFIG, file)));
        let failed = |cause: String| Error::Failed(format!("the chart `{}` cannot be fetched: {cause}", self.chart));
        match self.scratch.run(&mut command, self.renderer.time_limit).map_err(|error| failed(format!("{error:#}")))? {
            Outcome::Printed(output) => Ok(output),
            Outcome::Complained(complaint) => Err(failed(super::summary(&complaint))),
        }
    }

    fn pull(&self, wanted: &Wanted, into: &Path) -> Result<(), Error> {
        let (repository, version) = (wanted.repository.trim_end_matches('/'), wanted.version());
        let (url, version) = match repository.starts_with("oci://") {
            true if version.starts_with("sha256:") => (format!("{repository}/{}@{version}", wanted.name), None),
            true => (format!("{repository}/{}", wanted.name), Some(format!("--version={version}"))),
            false => (self.look_up(wanted)?, None),
        };
        // An index may send its readers to another host.
        self.renderer.hosts.permit(&url, &format!("the chart `{}`", wanted.name))?;
        let is_loopback = host_of(&url).is_some_and(|host| host == "localhost" || host == "127.0.0.1");
        let plain_http = (url.starts_with("oci://") && (wanted.plain_http || is_loopback)).then_some("--plain-http");
        let destination = format!("--untardir={}", into.display());
        let options = version.as_deref().into_iter().chain(plain_http);
        self.run(&["pull", "--untar", &destination].into_iter().chain(options).chain(["--", &url]).collect::<Vec<_>>())
            .map(drop)
    }

    /// The address of the chart's archive, from the index of an HTTP repository.
    fn look_up(&self, wanted: &Wanted) -> Result<String, Error> {
        let Wanted { repository, name, .. } = wanted;
        let host = host_of(repository).unwrap_or_default();
        let absent =
            || Error::Failed(format!("`{host}` has no chart `{name}` of version `{}`; check both", wanted.version()));
        self.run(&["repo", "add", "--", "source", repository])?;
        let (range, full_name) = (format!("--version={}", wanted.version()), format!("source/{name}"));
        let matches = self.run(&["search", "repo", "--output=json", &range, "--", &full_name])?;
        let matches: Value = serde_json::from_str(&matches).map_err(|_| absent())?;
        let found = list(&matches).iter().find(|each| each["name"] == full_name).ok_or_else(absent)?;

        let unreadable = || format!("the index of `{host}` cannot be read");
        let index = fs::read_to_string(self.scratch.home().join("source-index.yaml")).with_context(unreadable)?;
        let index = yaml::large_values(&index).with_context(unreadable)?;
        let mut versions = index.iter().flat_map(|index| list(&index["entries"][name]));
        let entry = versions.find(|entry| word(&entry["version"]) == word(&found["version"])).ok_or_else(absent)?;
        let base = Url::parse(&format!("{}/", repository.trim_end_matches('/'))).with_context(unreadable)?;
        Ok(base.join(entry["urls"][0].as_str().ok_or_else(absent)?).with_context(unreadable)?.into())
    }
}
