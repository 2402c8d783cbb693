//! Downloads charts from allowed hosts.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, OnceLock, PoisonError};
use std::time::{SystemTime, UNIX_EPOCH};
use std::{env, fs};

use anyhow::Context;
use serde_json::Value;
use sha2::{Digest, Sha256};
use url::Url;

use super::cache::Cache;
use super::command::{program, summary};
use super::install::{list, word};
use crate::render::error::Error;
use crate::render::program::{Network, Outcome, Scratch};
use crate::render::remote::host_of;
use crate::render::tools::Tools;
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
    cache: OnceLock<Option<Cache>>,
}

/// The way to the charts that are not in the repository.
#[derive(Clone, Copy)]
pub struct Charts<'a> {
    pub tools: &'a Tools,
    pub downloads: &'a Downloads,
}

impl Charts<'_> {
    /// The chart's files, with its Chart.yaml at the root.
    pub(super) fn fetch(&self, wanted: &Wanted) -> Result<Tree, Error> {
        self.tools.hosts.permit(&wanted.repository, &format!("the chart `{}`", wanted.name))?;
        let download = {
            let mut charts = self.downloads.charts.lock().unwrap_or_else(PoisonError::into_inner);
            Arc::clone(charts.entry(wanted.clone()).or_default())
        };
        Ok(Tree::working(&download.get_or_init(|| self.cached(wanted)).clone()?)?)
    }

    fn cached(&self, wanted: &Wanted) -> Result<PathBuf, Error> {
        let missing = || Error::Failed("there is no place to keep charts; set XDG_CACHE_HOME or TMPDIR".to_owned());
        let cache = self.downloads.cache.get_or_init(Cache::open).as_ref().ok_or_else(missing)?;
        cache.chart(wanted.cache_key(SystemTime::now()), |into| {
            Helm { tools: self.tools, scratch: Scratch::new()?, chart: &wanted.name }.pull(wanted, into)
        })
    }
}

/// Whether a version leaves a choice, as `^1.2`, `1.x` and `1.2` do. Helm itself then makes that choice.
pub fn is_range(version: &str) -> bool {
    semver::Version::parse(version.strip_prefix('v').unwrap_or(version)).is_err()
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
    tools: &'a Tools,
    scratch: Scratch,
    chart: &'a str,
}

impl Helm<'_> {
    fn run(&self, arguments: &[&str]) -> Result<String, Error> {
        let mut command = self.scratch.command(&program()?, Network::Needed);
        command.args(arguments).env("HELM_REPOSITORY_CACHE", self.scratch.home());
        command.envs(env::var_os(REGISTRY_CONFIG).map(|file| (REGISTRY_CONFIG, file)));
        let failed = |cause: String| Error::Failed(format!("the chart `{}` cannot be fetched: {cause}", self.chart));
        match self.scratch.run(&mut command, self.tools.time_limit).map_err(|error| failed(format!("{error:#}")))? {
            Outcome::Printed(output) => Ok(output),
            Outcome::Complained(complaint) => Err(failed(summary(&complaint))),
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
        self.tools.hosts.permit(&url, &format!("the chart `{}`", wanted.name))?;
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
