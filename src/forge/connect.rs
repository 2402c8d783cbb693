//! Chooses the forge from the remote's URL, the flags and the environment.

use std::time::Duration;

use anyhow::{Result, bail};
use clap::builder::PossibleValue;
use url::Url;

use super::client::{Forge, ForgeKind};
use super::connection::{Connection, Login};
use super::http::Http;
use super::kinds::{KINDS, job_server, public_forge};
use super::token;
use super::variables::EnvVariables;
use crate::git::{GitUrl, Remote};
use crate::model::BadInput;

/// The flags of every command that talks to a forge.
#[derive(Debug, Clone, Default, clap::Args)]
pub struct ForgeOptions {
    /// Where pull requests live [default: told from the remote's URL]
    #[arg(long, value_parser = names(), value_name = "FORGE")]
    pub forge: Option<String>,

    /// The forge's API, such as https://git.example.com/api/v1 [default: told from the remote's URL]
    #[arg(long, value_name = "URL")]
    pub api_url: Option<String>,
}

fn names() -> Vec<PossibleValue> {
    let forges = KINDS.iter().map(|kind| PossibleValue::new(kind.names[0]).aliases(&kind.names[1..]).help(kind.about));
    forges.chain([PossibleValue::new("none").help("Push branches, and open no pull requests")]).collect()
}

/// The forge that holds `remote`, without calling it yet. `None` under `--forge none`, and for a local path.
///
/// An unknown host is `BadInput`. A missing token is `Denied`.
pub fn connect(remote: &Remote, options: &ForgeOptions, variables: &EnvVariables) -> Result<Option<Box<dyn Forge>>> {
    let Some((kind, root)) = choose(remote.url(), options, variables)? else { return Ok(None) };
    let Some((owner, name)) = owner_and_name(remote, kind, &root) else {
        bail!(BadInput("the remote's URL does not end in OWNER/REPOSITORY; correct it, or pass --forge none".into()));
    };
    let login = token::login(variables, kind, &root)?;
    let variable = if let Login::Token(_, variable) = &login { Some(*variable) } else { None };
    let over_http = remote.url().filter(|url| url.is_http()).and_then(|url| Url::parse(&url.to_string()).ok());
    let serves_git = over_http.is_some_and(|url| token::is_also_for_git(variables, variable, kind, &root, &url));
    let write_gap = root.host_str().and_then(public_forge).map_or(Duration::ZERO, |public| public.write_gap);
    let http = Http::new(root, write_gap)?;
    (kind.client)(Connection { http, login, owner, name, serves_git }).map(Some)
}

fn owner_and_name(remote: &Remote, kind: &ForgeKind, api: &Url) -> Option<(String, String)> {
    let local = remote.to_string();
    let path = remote.url().map_or(local.trim_end_matches(".git"), GitUrl::path);
    // Over HTTP, the path starts with the one that the server is under.
    let server_path = api.path().trim_matches('/').strip_suffix(kind.api_path.trim_start_matches('/'));
    let server_path = server_path.filter(|_| remote.url().is_some_and(GitUrl::is_http)).unwrap_or_default();
    let path = path.strip_prefix(server_path).filter(|rest| rest.contains('/')).unwrap_or(path);
    let (owner, name) = path.trim_matches('/').rsplit_once('/')?;
    let owner = if kind.has_subgroups { owner } else { owner.rsplit('/').next()? };
    Some((owner.to_owned(), name.to_owned()))
}

/// The kind of forge and the root of its API.
fn choose(
    remote: Option<&GitUrl>,
    options: &ForgeOptions,
    variables: &EnvVariables,
) -> Result<Option<(&'static ForgeKind, Url)>> {
    let api_url = options.api_url.as_deref().map(parse_api_url).transpose()?;
    let kind = match &options.forge {
        Some(name) => KINDS.iter().copied().find(|kind| kind.names.contains(&name.as_str())),
        None if remote.is_none() && api_url.is_none() => None,
        None => Some(recognise(remote.map(GitUrl::host), api_url.as_ref(), variables)?),
    };
    let Some(kind) = kind else { return Ok(None) };
    let root = api_url.or_else(|| Url::parse(&(kind.api_url)(remote?, variables)).ok());
    let no_host = "the remote is a local path, so it names no forge; pass --api-url or --forge none";
    Ok(Some((kind, root.ok_or_else(|| BadInput(no_host.into()))?)))
}

fn parse_api_url(text: &str) -> Result<Url> {
    let is_plain = |url: &Url| url.username().is_empty() && url.password().is_none() && url.query().is_none();
    let url = Url::parse(text).ok().filter(|url| matches!(url.scheme(), "http" | "https") && is_plain(url));
    let expected = "--api-url must look like https://git.example.com/api/v1, with no credentials in it";
    Ok(url.ok_or_else(|| BadInput(expected.into()))?)
}

/// Only what is certain. A guess from a host's name could send a token to a stranger.
fn recognise(host: Option<&str>, api: Option<&Url>, variables: &EnvVariables) -> Result<&'static ForgeKind, BadInput> {
    let serves = |kind: &ForgeKind, api: &Url| {
        api.path().trim_end_matches('/').ends_with(kind.api_path) || api.host_str().is_some_and(kind.is_public)
    };
    let by_api = api.and_then(|api| KINDS.iter().copied().find(|kind| serves(kind, api)));
    let by_job = job_server(variables).filter(|(_, job)| job.host_str() == host).map(|(kind, _)| kind);
    by_api.or(host.and_then(public_forge)).or(by_job).ok_or_else(|| {
        let flags = Vec::from_iter(KINDS.iter().map(|kind| format!("--forge {}", kind.names[0]))).join(" or ");
        let host = host.unwrap_or("the remote");
        BadInput(format!("cannot tell which forge {host} is; pass {flags}, or --forge none to only push branches"))
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::forge::{git_token, is_denied};

    const IN_ACTIONS: (&str, &str) = ("GITHUB_SERVER_URL", "https://ghe.example");

    fn chosen(remote: &str, forge: Option<&str>, api_url: Option<&str>, variables: &[(&str, &str)]) -> String {
        let options = ForgeOptions { forge: forge.map(String::from), api_url: api_url.map(String::from) };
        match choose(Remote::parse(remote).unwrap().url(), &options, &EnvVariables::of(variables.iter().copied())) {
            Ok(Some((kind, url))) => format!("{} {url}", kind.names[0]),
            Ok(None) => "none".to_owned(),
            Err(error) => error.downcast_ref::<BadInput>().unwrap().to_string(),
        }
    }

    fn refusal(remote: &str, forge: &str, variables: &[(&str, &str)]) -> anyhow::Error {
        let options = ForgeOptions { forge: Some(forge.to_owned()), api_url: None };
        connect(&Remote::parse(remote).unwrap(), &options, &EnvVariables::of(variables.iter().copied())).err().unwrap()
    }

    #[test]
    fn tells_the_forge_from_the_remote_the_flags_or_the_job() {
        assert_eq!(chosen("git@github.com:a/b.git", None, None, &[]), "github https://api.github.com/");
        assert_eq!(chosen("https://codeberg.org/a/b", None, None, &[]), "gitea https://codeberg.org/api/v1");
        assert_eq!(chosen("https://ghe.example/a/b", None, None, &[IN_ACTIONS]), "github https://ghe.example/api/v3");
        let on_gitea = [IN_ACTIONS, ("GITEA_ACTIONS", "true")];
        assert_eq!(chosen("https://ghe.example/a/b", None, None, &on_gitea), "gitea https://ghe.example/api/v1");
        assert_eq!(
            chosen("git@x.example:a/b", None, Some("http://x:3000/api/v1/"), &[]),
            "gitea http://x:3000/api/v1/"
        );
        assert_eq!(chosen("https://github.com/a/b", Some("none"), None, &[]), "none");
        assert_eq!(chosen("/srv/git/b.git", None, None, &[]), "none");
    }

    #[test]
    fn finds_the_api_and_the_repository_in_every_form_of_url() {
        for (text, kind, api) in [
            ("https://github.com/acme/deploy.git", "github", "https://api.github.com/"),
            ("https://me:secret@GitHub.com/acme/deploy/", "github", "https://api.github.com/"),
            ("git@github.com:acme/deploy.git", "github", "https://api.github.com/"),
            ("ssh://git@ssh.github.com:443/acme/deploy.git", "github", "https://api.github.com/"),
            ("https://corp.ghe.com/acme/deploy", "github", "https://api.corp.ghe.com/"),
            ("https://me:secret@ghe.example:8443/acme/deploy", "github", "https://ghe.example:8443/api/v3"),
            ("ssh://git@git.example:2222/acme/deploy.git", "gitea", "https://git.example/api/v1"),
            ("http://git.example:3000/tea/acme/deploy.git", "gitea", "http://git.example:3000/tea/api/v1"),
            ("git@github.com/acme/deploy", "github", "https://api.github.com/"),
            ("https://git.example/acme/deploy", "forgejo", "https://git.example/api/v1"),
        ] {
            assert!(chosen(text, Some(kind), None, &[]).ends_with(&format!(" {api}")), "{text}");
            assert_eq!(repository(text, &crate::forge::gitea::KIND, api), "acme deploy", "{text}");
        }
    }

    fn repository(remote: &str, kind: &ForgeKind, api: &str) -> String {
        let (owner, name) = owner_and_name(&Remote::parse(remote).unwrap(), kind, &api.parse().unwrap()).unwrap();
        format!("{owner} {name}")
    }

    #[test]
    fn tells_gitlabs_subgroups_from_the_path_of_its_server() {
        let job = [("GITLAB_CI", "true"), ("CI_SERVER_URL", "https://lab.example/code")];
        for (remote, api, project) in [
            ("https://gitlab.com/a/b/c.git", "https://gitlab.com/api/v4", "a/b c"),
            ("ssh://git@altssh.gitlab.com:443/a/b.git", "https://gitlab.com/api/v4", "a b"),
            ("https://lab.example/code/a/b/c.git", "https://lab.example/code/api/v4", "a/b c"),
            ("https://lab.example/code/code/c.git", "https://lab.example/code/api/v4", "code c"),
            ("git@lab.example:code/b/c.git", "https://lab.example/code/api/v4", "code/b c"),
        ] {
            assert_eq!(chosen(remote, None, None, &job), format!("gitlab {api}"));
            assert_eq!(repository(remote, &crate::forge::gitlab::KIND, api), project);
        }
        let own_server = chosen("http://lab.example:8080/a/b/c", Some("gitlab"), None, &[]);
        assert_eq!(own_server, "gitlab http://lab.example:8080/api/v4");
    }

    #[test]
    fn does_not_guess() {
        assert!(chosen("https://github.example/a/b", None, None, &[]).contains("--forge github"));
        assert!(chosen("/srv/git/b.git", Some("gitea"), None, &[]).contains("--api-url"));
        assert!(!chosen("git@x.example:a/b", None, Some("https://me:secret@x/api/v1"), &[]).contains("secret"));
    }

    #[test]
    fn a_token_for_another_servers_api_is_kept_from_git() {
        let for_git = |remote, api_url: &str| {
            let options = ForgeOptions { forge: None, api_url: Some(api_url.to_owned()) };
            let forge =
                connect(&Remote::parse(remote).unwrap(), &options, &EnvVariables::of([("RIGHTSIZER_TOKEN", "own")]))
                    .unwrap()
                    .unwrap();
            git_token(&Remote::parse(remote).unwrap(), Some(&*forge)).unwrap().is_some()
        };
        assert!(for_git("https://git.example/a/b", "https://git.example/api/v1"));
        assert!(!for_git("https://github.com/a/b", "https://git.example/api/v1"));
    }

    #[test]
    fn says_what_is_wrong_with_the_credentials_without_showing_them() {
        let error = refusal("https://git.example/a/b", "gitea", &[("GITHUB_TOKEN", "hub")]);
        assert!(is_denied(&error));
        assert_eq!(error.to_string(), "no token for git.example; set RIGHTSIZER_TOKEN or GITEA_TOKEN");
        for (variables, words) in [
            (&[("GITHUB_TOKEN", "se\ncret")][..], "GITHUB_TOKEN holds"),
            (&[("RIGHTSIZER_APP_ID", "7")], "RIGHTSIZER_APP_KEY"),
            (&[("RIGHTSIZER_APP_ID", "7"), ("RIGHTSIZER_APP_KEY", "secret")], "PEM"),
            (&[("RIGHTSIZER_APP_ID", "7"), ("RIGHTSIZER_APP_KEY_FILE", "secret")], "cannot read"),
            (&[("RIGHTSIZER_APP_ID", "Iv1.secret"), ("RIGHTSIZER_APP_KEY", "secret")], "not a number"),
        ] {
            let message = refusal("https://ghe.example/a/b", "github", variables).downcast::<BadInput>().unwrap().0;
            assert!(message.contains(words) && !message.contains("cret"), "{message}");
        }
    }
}
