//! Which token may be sent where. Nothing else reads a forge's token from the environment.

use std::collections::BTreeMap;

use anyhow::Result;
use secrecy::SecretString;
use url::Url;

use super::{Forge, Kind, remote};

/// For the repository that the command was given, wherever that is.
const OWN: &str = "RIGHTSIZER_TOKEN";
const GITEA: &str = "GITEA_TOKEN";
const GITHUB: &str = "GITHUB_TOKEN";

/// The environment variables that hold tokens and say where a CI job runs.
#[derive(Clone, Default)]
pub struct Variables(BTreeMap<String, String>);

/// The token that git may send to `remote`: the forge's if there is a forge, and else one from the environment.
pub fn git_token(remote: &str, forge: Option<&dyn Forge>) -> Result<Option<SecretString>> {
    match forge {
        Some(forge) => forge.git_token(),
        None => Ok(Variables::from_env().token_without_forge(remote).map(SecretString::from)),
    }
}

impl Variables {
    pub fn from_env() -> Self {
        Self::of(std::env::vars_os().filter_map(|(name, value)| name.into_string().ok().zip(value.into_string().ok())))
    }

    pub fn of(pairs: impl IntoIterator<Item = (impl Into<String>, impl Into<String>)>) -> Self {
        Self(pairs.into_iter().map(|(name, value)| (name.into(), value.into())).collect())
    }

    /// A variable that is set and not blank. Workflows pass an input that was not given as an empty string, and a
    /// Secret made from a file ends in a newline.
    pub(super) fn get(&self, name: &str) -> Option<&str> {
        self.0.get(name).map(|value| value.trim()).filter(|value| !value.is_empty())
    }

    /// The server that runs this CI job. Gitea's and Forgejo's runners set GitHub's variables too.
    pub(super) fn job_server(&self) -> Option<(Kind, Url)> {
        let is_gitea = self.get("GITEA_ACTIONS").or(self.get("FORGEJO_ACTIONS")).is_some();
        Some((if is_gitea { Kind::Gitea } else { Kind::Github }, Url::parse(self.get("GITHUB_SERVER_URL")?).ok()?))
    }

    /// The token for a request to `url`, which belongs to a forge of this kind, and its variable.
    pub(super) fn token(&self, kind: Kind, url: &Url) -> Option<(&str, &'static str)> {
        let mut fitting = [OWN, GITEA, GITHUB].into_iter().filter(|name| self.may_send(name, kind, url));
        fitting.find_map(|name| Some((self.get(name)?, name)))
    }

    /// Whether the token for the API at `api` is also for git at `remote`. An App's token has no `variable`.
    pub(super) fn is_also_for_git(&self, variable: Option<&str>, kind: Kind, api: &Url, remote: &Url) -> bool {
        // A private server may have a second name for its API. A public one is never another name of anything.
        let is_public = |url: &Url| url.host_str().and_then(remote::public_forge).is_some();
        let may_be_one_server = server(api) == server(remote) || !(is_public(api) || is_public(remote));
        may_be_one_server && variable.is_none_or(|name| self.may_send(name, kind, remote))
    }

    /// With no forge to say whose host this is, a forge's own variable goes only to github.com or the job's server.
    fn token_without_forge(&self, remote: &str) -> Option<&str> {
        let url = Url::parse(remote).ok()?;
        let kind = match self.job_server().filter(|_| self.is_job_server(&url)) {
            Some((kind, _)) => kind,
            None if url.host_str() == Some("github.com") => Kind::Github,
            None => Kind::None,
        };
        Some(self.token(kind, &url)?.0)
    }

    fn may_send(&self, variable: &str, kind: Kind, url: &Url) -> bool {
        let kind = url.host_str().and_then(remote::public_forge).filter(|_| kind != Kind::None).unwrap_or(kind);
        match variable {
            GITEA => kind == Kind::Gitea,
            // In a job it is the job's own, and good only on the server that runs the job.
            GITHUB if self.get("GITHUB_SERVER_URL").is_some() => self.is_job_server(url),
            GITHUB => kind == Kind::Github,
            _ => true,
        }
    }

    fn is_job_server(&self, url: &Url) -> bool {
        let named = ["GITHUB_SERVER_URL", "GITHUB_API_URL"].into_iter().filter_map(|name| self.get(name));
        named.filter_map(|text| Url::parse(text).ok()).any(|job| server(&job) == server(url))
    }
}

/// The host and the port. GitHub's hosted service has its API under a name of its own.
fn server(url: &Url) -> (&str, Option<u16>) {
    let host = url.host_str().unwrap_or_default();
    let bare = host.strip_prefix("api.").or(host.strip_prefix("www.")).filter(|bare| remote::is_hosted_github(bare));
    (bare.unwrap_or(host), url.port_or_known_default())
}

#[cfg(test)]
mod tests {
    use super::*;

    const BOTH: [(&str, &str); 3] = [(GITHUB, "hub"), (GITEA, "tea\n"), (OWN, "")];
    const ENTERPRISE_JOB: [(&str, &str); 2] = [("GITHUB_SERVER_URL", "https://ghe.example"), (GITHUB, "job")];
    const GITEA_JOB: [(&str, &str); 4] =
        [("GITHUB_SERVER_URL", "https://tea.example"), ("GITEA_ACTIONS", "true"), (GITHUB, "job"), (GITEA, "tea")];

    fn url(text: &str) -> Url {
        Url::parse(&format!("https://{text}")).unwrap()
    }

    fn variables(pairs: &[(&str, &str)]) -> Variables {
        Variables::of(pairs.iter().copied())
    }

    #[test]
    fn an_api_gets_only_the_token_that_is_for_it() {
        let hosted_job = [("GITHUB_SERVER_URL", "https://github.com"), (GITHUB, "job")];
        for (kind, api, set, sent) in [
            (Kind::Github, "api.github.com", &BOTH[..], Some("hub")),
            (Kind::Github, "ghe.example/api/v3", &BOTH, Some("hub")),
            (Kind::Gitea, "codeberg.org/api/v1", &BOTH, Some("tea")),
            (Kind::Gitea, "codeberg.org/api/v1", &[BOTH[1], (OWN, "own")], Some("own")),
            (Kind::Github, "api.github.com", &BOTH[1..], None),
            (Kind::Gitea, "github.com/api/v1", &BOTH[1..], None),
            (Kind::Github, "codeberg.org/api/v3", &BOTH[..1], None),
            (Kind::Github, "api.github.com", &hosted_job, Some("job")),
            (Kind::Github, "ghe.example/api/v3", &hosted_job, None),
            (Kind::Github, "ghe.example/api/v3", &ENTERPRISE_JOB, Some("job")),
            (Kind::Github, "ghe.example:8443/api/v3", &ENTERPRISE_JOB, None),
            (Kind::Github, "api.github.com", &ENTERPRISE_JOB, None),
            (Kind::Github, "api.github.com", &GITEA_JOB, None),
        ] {
            assert_eq!(variables(set).token(kind, &url(api)).map(|(token, _)| token), sent, "{api} {set:?}");
        }
    }

    #[test]
    fn git_without_a_forge_gets_only_the_token_that_is_for_its_host() {
        for (host, set, sent) in [
            ("github.com", &BOTH[..], Some("hub")),
            ("codeberg.org", &BOTH, None),
            ("git.example", &BOTH, None),
            ("git.example", &[(OWN, "own")], Some("own")),
            ("ghe.example", &ENTERPRISE_JOB, Some("job")),
            ("ghe.example", &[ENTERPRISE_JOB[0], (GITEA, "tea")], None),
            ("github.com", &ENTERPRISE_JOB, None),
            ("tea.example", &GITEA_JOB, Some("tea")),
            ("github.com", &GITEA_JOB, None),
        ] {
            assert_eq!(variables(set).token_without_forge(&format!("https://{host}/a/b.git")), sent, "{host} {set:?}");
        }
    }

    #[test]
    fn git_gets_a_forges_token_only_on_that_forge() {
        for (variable, api, remote, is_sent) in [
            (Some(OWN), "api.github.com", "github.com", true),
            (None, "api.corp.ghe.com", "corp.ghe.com", true),
            (Some(OWN), "forge.internal:3000/api/v3", "git.example", true),
            (Some(OWN), "ghe.example/api/v3", "github.com", false),
            (None, "api.corp.ghe.com", "github.com", false),
            (Some(OWN), "api.github.com", "git.example", false),
            (Some(GITHUB), "ghe.example/api/v3", "ghe.example", true),
            (Some(GITHUB), "ghe.example/api/v3", "git.example", false),
        ] {
            let sent = variables(&ENTERPRISE_JOB).is_also_for_git(variable, Kind::Github, &url(api), &url(remote));
            assert_eq!(sent, is_sent, "{variable:?} {api} {remote}");
        }
    }
}
