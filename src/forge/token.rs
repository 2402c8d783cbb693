//! Which token may be sent where. Nothing else reads a forge's token from the environment.

use anyhow::{Result, bail};
use secrecy::SecretString;
use url::Url;

use super::app;
use super::client::{Forge, ForgeKind};
use super::connection::Login;
use super::github;
use super::kinds::{KINDS, job_server, public_forge};
use super::types::Denied;
use super::variables::EnvVariables;
use crate::git::{GitUrl, Remote};
use crate::model::BadInput;

/// For the repository that the command was given, wherever that is.
const OWN: &str = "RIGHTSIZER_TOKEN";
const GITHUB: &str = github::KIND.token_variable;

/// The token that git may send to `remote`. Ask again for each operation: an App's expire.
pub fn git_token(remote: &Remote, forge: Option<&dyn Forge>) -> Result<Option<SecretString>> {
    match forge {
        Some(forge) => forge.git_token(),
        None => Ok(remote.url().and_then(token_without_forge)),
    }
}

pub fn token_without_forge(remote: &GitUrl) -> Option<SecretString> {
    token_for_git(&EnvVariables::from_env(), &Url::parse(&remote.to_string()).ok()?).map(SecretString::from)
}

/// Who to be at the API at `root`.
pub fn login(variables: &EnvVariables, kind: &ForgeKind, root: &Url) -> Result<Login> {
    let is_github = kind.token_variable == GITHUB;
    if let Some(id) = variables.get("RIGHTSIZER_APP_ID").filter(|_| is_github) {
        return Ok(Login::App(Box::new(app::credentials(id, variables)?)));
    }
    let Some((token, variable)) = token(variables, Some(kind), root) else {
        let others = match variables.get("GITHUB_SERVER_URL").and_then(|text| Url::parse(text).ok()) {
            _ if !is_github => format!("or {}", kind.token_variable),
            Some(job) => format!("({GITHUB} is sent only to {}, which runs this job)", host(&job)),
            None => format!("or {GITHUB}, or RIGHTSIZER_APP_ID and RIGHTSIZER_APP_KEY"),
        };
        bail!(Denied(format!("no token for {}; set {OWN} {others}", host(root))));
    };
    if !token.bytes().all(|byte| byte.is_ascii_graphic()) {
        bail!(BadInput(format!("{variable} holds a space or a character that no token has; copy it again")));
    }
    Ok(Login::Token(token.into(), variable))
}

/// Whether the token for the API at `api` is also for git at `remote`. An App's token has no `variable`.
pub fn is_also_for_git(
    variables: &EnvVariables,
    variable: Option<&str>,
    kind: &ForgeKind,
    api: &Url,
    remote: &Url,
) -> bool {
    // A private server may have a second name for its API. A public one is never another name of anything.
    let are_private = [api, remote].iter().all(|url| public_forge(host(url)).is_none());
    (server(api) == server(remote) || are_private)
        && variable.is_none_or(|name| may_send(variables, name, Some(kind), remote))
}

/// With no forge to say whose host this is, a forge's own variable goes only to github.com or the job's server.
fn token_for_git<'a>(variables: &'a EnvVariables, url: &Url) -> Option<&'a str> {
    let of_job = job_server(variables).filter(|(_, job)| server(job) == server(url)).map(|(kind, _)| kind);
    Some(token(variables, of_job.or((host(url) == "github.com").then_some(&github::KIND)), url)?.0)
}

/// The token for a request to `url`, which belongs to a forge of this kind, and its variable.
fn token<'a>(variables: &'a EnvVariables, kind: Option<&ForgeKind>, url: &Url) -> Option<(&'a str, &'static str)> {
    let names = [OWN].into_iter().chain(KINDS.iter().rev().map(|kind| kind.token_variable));
    names.filter(|name| may_send(variables, name, kind, url)).find_map(|name| Some((variables.get(name)?, name)))
}

fn may_send(variables: &EnvVariables, variable: &str, kind: Option<&ForgeKind>, url: &Url) -> bool {
    match variable {
        OWN => true,
        // In a job it is the job's own, and good only on the server that runs the job.
        GITHUB if variables.get("GITHUB_SERVER_URL").is_some() => runs_workflow(variables, url),
        _ => kind.is_some_and(|kind| public_forge(host(url)).unwrap_or(kind).token_variable == variable),
    }
}

fn runs_workflow(variables: &EnvVariables, url: &Url) -> bool {
    let named = ["GITHUB_SERVER_URL", "GITHUB_API_URL"].map(|name| Url::parse(variables.get(name)?).ok());
    named.iter().flatten().any(|job| server(job) == server(url))
}

/// The host and the port. GitHub's hosted service has its API under a name of its own.
fn server(url: &Url) -> (&str, Option<u16>) {
    let bare = ["api.", "www."].iter().find_map(|prefix| host(url).strip_prefix(prefix));
    (bare.filter(|bare| (github::KIND.is_public)(bare)).unwrap_or(host(url)), url.port_or_known_default())
}

fn host(url: &Url) -> &str {
    url.host_str().unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::forge::{gitea, gitlab};

    const GITEA: &str = gitea::KIND.token_variable;
    const BOTH: [(&str, &str); 3] = [(GITHUB, "hub"), (GITEA, "tea\n"), (OWN, "")];
    const ENTERPRISE_JOB: [(&str, &str); 2] = [("GITHUB_SERVER_URL", "https://ghe.example"), (GITHUB, "job")];
    const GITEA_JOB: [(&str, &str); 4] =
        [("GITHUB_SERVER_URL", "https://tea.example"), ("GITEA_ACTIONS", "true"), (GITHUB, "job"), (GITEA, "tea")];

    const GITLAB_JOB: [(&str, &str); 4] = [
        ("GITLAB_CI", "true"),
        ("CI_SERVER_URL", "https://lab.example/code"),
        ("GITLAB_TOKEN", "lab"),
        (GITHUB, "hub"),
    ];

    fn url(text: &str) -> Url {
        Url::parse(&format!("https://{text}")).unwrap()
    }

    fn variables(pairs: &[(&str, &str)]) -> EnvVariables {
        EnvVariables::of(pairs.iter().copied())
    }

    #[test]
    fn an_api_gets_only_the_token_that_is_for_it() {
        let hosted_job = [("GITHUB_SERVER_URL", "https://github.com"), (GITHUB, "job")];
        for (kind, api, set, sent) in [
            (&github::KIND, "api.github.com", &BOTH[..], Some("hub")),
            (&github::KIND, "ghe.example/api/v3", &BOTH, Some("hub")),
            (&gitea::KIND, "codeberg.org/api/v1", &BOTH, Some("tea")),
            (&gitea::KIND, "codeberg.org/api/v1", &[BOTH[1], (OWN, "own")], Some("own")),
            (&github::KIND, "api.github.com", &BOTH[1..], None),
            (&gitea::KIND, "github.com/api/v1", &BOTH[1..], None),
            (&github::KIND, "codeberg.org/api/v3", &BOTH[..1], None),
            (&github::KIND, "api.github.com", &hosted_job, Some("job")),
            (&github::KIND, "ghe.example/api/v3", &hosted_job, None),
            (&github::KIND, "ghe.example/api/v3", &ENTERPRISE_JOB, Some("job")),
            (&github::KIND, "ghe.example:8443/api/v3", &ENTERPRISE_JOB, None),
            (&github::KIND, "api.github.com", &ENTERPRISE_JOB, None),
            (&github::KIND, "api.github.com", &GITEA_JOB, None),
            (&gitlab::KIND, "gitlab.com/api/v4", &GITLAB_JOB, Some("lab")),
            (&gitlab::KIND, "lab.example/api/v4", &BOTH, None),
            (&gitlab::KIND, "github.com/api/v4", &GITLAB_JOB[..3], None),
        ] {
            assert_eq!(token(&variables(set), Some(kind), &url(api)).map(|(token, _)| token), sent, "{api} {set:?}");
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
            ("lab.example", &GITLAB_JOB, Some("lab")),
            ("git.example", &GITLAB_JOB, None),
        ] {
            assert_eq!(token_for_git(&variables(set), &url(&format!("{host}/a/b.git"))), sent, "{host} {set:?}");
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
            let sent = is_also_for_git(&variables(&ENTERPRISE_JOB), variable, &github::KIND, &url(api), &url(remote));
            assert_eq!(sent, is_sent, "{variable:?} {api} {remote}");
        }
    }
}
