//! Downloads one chart from a repository or a registry, with `helm pull`.

use std::path::Path;
use std::{env, fs};

use anyhow::Context;
use secrecy::{ExposeSecret, SecretString};
use serde_json::Value;
use url::Url;

use super::command::{program, summary};
use super::repositories::{LOGIN_HINT, Repositories};
use crate::render::error::Error;
use crate::render::program::{Network, Outcome, Scratch};
use crate::render::remote::host_of;
use crate::render::tools::Tools;
use crate::yaml::{self, list, word};

const PASSWORD_FLAG: &str = "--password-stdin";
/// Helm's own variable for the file of `helm registry login`. It reaches only the `helm` that downloads.
const REGISTRY_CONFIG: &str = "HELM_REGISTRY_CONFIG";

pub struct Wanted {
    pub repository: String,
    pub name: String,
    /// A version, a range, or in a registry also a digest.
    pub version: Option<String>,
    pub plain_http: bool,
}

impl Wanted {
    pub fn version(&self) -> &str {
        self.version.as_deref().unwrap_or("*")
    }

    /// Unpacks the chart into a directory beneath `into`.
    pub fn pull(&self, tools: &Tools, known: &Repositories, into: &Path) -> Result<(), Error> {
        Helm { tools, scratch: Scratch::new()?, chart: &self.name, login: known.login(&self.repository) }
            .pull(self, into)
    }
}

fn is_refusal(complaint: &str) -> bool {
    ["401 Unauthorized", "403 Forbidden"].iter().any(|status| complaint.contains(status))
}

struct Helm<'a> {
    tools: &'a Tools,
    scratch: Scratch,
    chart: &'a str,
    login: Option<(SecretString, SecretString)>,
}

impl Helm<'_> {
    fn run(&self, arguments: &[&str]) -> Result<String, Error> {
        let mut command = self.scratch.command(&program()?, Network::Needed);
        command.args(arguments).env("HELM_REPOSITORY_CACHE", self.scratch.home());
        command.envs(env::var_os(REGISTRY_CONFIG).map(|file| (REGISTRY_CONFIG, file)));
        if let Some((_, password)) = self.login.as_ref().filter(|_| arguments.contains(&PASSWORD_FLAG)) {
            let file = self.scratch.home().join("password");
            let written = fs::write(&file, password.expose_secret()).and_then(|()| fs::File::open(&file));
            command.stdin(written.context("cannot write to a temporary directory").map_err(Error::aborted)?);
        }
        let failed = |cause: String| Error::Failed(format!("the chart `{}` cannot be fetched: {cause}", self.chart));
        match self.scratch.run(&mut command, self.tools.time_limit).map_err(|error| failed(format!("{error:#}")))? {
            Outcome::Printed(output) => Ok(output),
            Outcome::Complained(complaint) if is_refusal(&complaint) && arguments.first() == Some(&"repo") => {
                Err(failed(format!("access was refused; {LOGIN_HINT}")))
            }
            Outcome::Complained(complaint) => Err(failed(summary(&complaint))),
        }
    }

    fn pull(&self, wanted: &Wanted, into: &Path) -> Result<(), Error> {
        let (repository, version) = (wanted.repository.trim_end_matches('/'), wanted.version());
        let (url, version) = match repository.starts_with("oci://") {
            true if version.starts_with("sha256:") => (format!("{repository}/{}@{version}", wanted.name), None),
            true => (format!("{repository}/{}", wanted.name), Some(format!("--version={version}"))),
            false => self.look_up(wanted)?,
        };
        // An index may send its readers to another host.
        self.tools.hosts.permit(&url, &format!("the chart `{}`", wanted.name))?;
        let is_loopback = host_of(&url).is_some_and(|host| host == "localhost" || host == "127.0.0.1");
        let plain_http = (url.starts_with("oci://") && (wanted.plain_http || is_loopback)).then_some("--plain-http");
        // By its name in the repository, Helm sends the login to the repository's own scheme, host and port only.
        let (url, version) = match (repository.starts_with("oci://"), &self.login) {
            (true, _) => (url, version),
            (false, Some(_)) => (format!("source/{}", wanted.name), version),
            (false, None) => (url, None),
        };
        let destination = format!("--untardir={}", into.display());
        let options = version.as_deref().into_iter().chain(plain_http);
        self.run(&["pull", "--untar", &destination].into_iter().chain(options).chain(["--", &url]).collect::<Vec<_>>())
            .map(drop)
    }

    /// The address of the chart's archive, from the index of an HTTP repository, and the flag for its version.
    fn look_up(&self, wanted: &Wanted) -> Result<(String, Option<String>), Error> {
        let Wanted { repository, name, .. } = wanted;
        let host = host_of(repository).unwrap_or_default();
        let absent =
            || Error::Failed(format!("`{host}` has no chart `{name}` of version `{}`; check both", wanted.version()));
        let user = self.login.as_ref().map(|(user, _)| format!("--username={}", user.expose_secret()));
        let login = user.iter().flat_map(|user| [user.as_str(), PASSWORD_FLAG]);
        self.run(&Vec::from_iter(["repo", "add"].into_iter().chain(login).chain(["--", "source", repository])))?;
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
        let url = base.join(entry["urls"][0].as_str().ok_or_else(absent)?).with_context(unreadable)?;
        Ok((url.into(), word(&found["version"]).map(|version| format!("--version={version}"))))
    }
}
