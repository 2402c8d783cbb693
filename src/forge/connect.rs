//! Chooses the forge from the remote's URL, the flags and the environment.

use anyhow::Result;
use secrecy::SecretString;
use url::Url;

use super::api::{Api, Login};
use super::gitea::Gitea;
use super::github::{App, Github};
use super::remote::{self, Remote};
use super::repository::Repository;
use super::{Denied, Forge, Variables};
use crate::model::BadInput;

#[derive(Debug, Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub enum Kind {
    /// GitHub, or GitHub Enterprise Server
    Github,
    /// Gitea or Forgejo
    #[value(alias = "forgejo")]
    Gitea,
    /// Push branches, and open no pull requests
    None,
}

/// The flags of every command that talks to a forge.
#[derive(Debug, Clone, Default, clap::Args)]
#[group(id = "forge-options")]
pub struct Options {
    /// Where pull requests live [default: told from the remote's URL]
    #[arg(long, value_enum, value_name = "FORGE")]
    pub forge: Option<Kind>,

    /// The forge's API, such as https://git.example.com/api/v1 [default: told from the remote's URL]
    #[arg(long, value_name = "URL")]
    pub api_url: Option<String>,
}

/// The forge that holds `remote`, without calling it yet. `None` under `--forge none`, and for a local path.
///
/// An unknown host is `BadInput`. A missing token is `Denied`.
pub fn connect(remote: &str, options: &Options, variables: &Variables) -> Result<Option<Box<dyn Forge>>> {
    let remote = Remote::parse(remote);
    let Some((kind, root)) = choose(&remote, options, variables)? else { return Ok(None) };
    let (owner, name) = remote.repository().ok_or_else(|| {
        BadInput("the remote's URL does not end in OWNER/REPOSITORY; correct it, or pass --forge none".into())
    })?;
    let login = login(kind, &remote, &root, variables)?;
    let variable = if let Login::Token(_, variable) = &login { Some(*variable) } else { None };
    let serves_git = remote.http_url().is_some_and(|url| variables.is_also_for_git(variable, kind, &root, url));
    let (owner, name) = (owner.to_owned(), name.to_owned());
    let repository = Repository { api: Api::new(kind, root, login)?, owner, name, serves_git };
    Ok(Some(if kind == Kind::Github { Box::new(Github::new(repository)) } else { Box::new(Gitea::new(repository)) }))
}

/// The kind of forge and the root of its API.
fn choose(remote: &Remote, options: &Options, variables: &Variables) -> Result<Option<(Kind, Url)>> {
    let api_url = options.api_url.as_deref().map(parse_api_url).transpose()?;
    let kind =
        options.forge.or_else(|| kind_of_api(api_url.as_ref()?)).or_else(|| kind_of_host(remote.host()?, variables));
    let kind = match (kind, remote.host()) {
        (Some(Kind::None), _) => return Ok(None),
        (Some(kind), _) => kind,
        (None, None) if api_url.is_none() => return Ok(None),
        (None, host) => {
            let host = host.unwrap_or("the remote");
            let remedy = "pass --forge github or --forge gitea, or --forge none to only push branches";
            return Err(BadInput(format!("cannot tell which forge {host} is; {remedy}")).into());
        }
    };
    let root = api_url.or_else(|| remote.api_url(kind));
    let no_host =
        || BadInput("the remote is a local path, so it names no forge; pass --api-url or --forge none".into());
    Ok(Some((kind, root.ok_or_else(no_host)?)))
}

fn parse_api_url(text: &str) -> Result<Url> {
    let is_plain = |url: &Url| url.username().is_empty() && url.password().is_none() && url.query().is_none();
    let url = Url::parse(text).ok().filter(|url| matches!(url.scheme(), "http" | "https") && is_plain(url));
    let expected = "--api-url must look like https://git.example.com/api/v1, with no credentials in it";
    Ok(url.ok_or_else(|| BadInput(expected.into()))?)
}

fn kind_of_api(url: &Url) -> Option<Kind> {
    let path = url.path().trim_end_matches('/');
    if path.ends_with("/api/v3") || url.host_str().is_some_and(remote::is_hosted_github) {
        return Some(Kind::Github);
    }
    path.ends_with("/api/v1").then_some(Kind::Gitea)
}

/// Only what is certain. A guess from a host's name could send a token to a stranger.
fn kind_of_host(host: &str, variables: &Variables) -> Option<Kind> {
    let job = variables.job_server().filter(|(_, server)| server.host_str() == Some(host));
    remote::public_forge(host).or(job.map(|(kind, _)| kind))
}

fn app_key(variables: &Variables) -> Result<String> {
    if let Some(key) = variables.get("RIGHTSIZER_APP_KEY") {
        return Ok(key.to_owned());
    }
    let missing = "RIGHTSIZER_APP_ID is set, so set RIGHTSIZER_APP_KEY or RIGHTSIZER_APP_KEY_FILE too";
    let file = variables.get("RIGHTSIZER_APP_KEY_FILE").ok_or_else(|| BadInput(missing.into()))?;
    // The value is not shown: it may be the key itself, put in the wrong variable.
    let unreadable = |error| BadInput(format!("cannot read the file that RIGHTSIZER_APP_KEY_FILE names: {error}"));
    Ok(std::fs::read_to_string(file).map_err(unreadable)?)
}

fn login(kind: Kind, remote: &Remote, root: &Url, variables: &Variables) -> Result<Login> {
    if let (Kind::Github, Some(id), Some((owner, name))) =
        (kind, variables.get("RIGHTSIZER_APP_ID"), remote.repository())
    {
        return Ok(Login::App(Box::new(App::new(id, &app_key(variables)?, owner, name)?)));
    }
    let Some((token, variable)) = variables.token(kind, root) else {
        let others = match (kind, variables.job_server()) {
            (Kind::Github, Some((_, server))) => {
                format!("(GITHUB_TOKEN is sent only to {}, which runs this job)", server.host_str().unwrap_or_default())
            }
            (Kind::Github, _) => "or GITHUB_TOKEN, or RIGHTSIZER_APP_ID and RIGHTSIZER_APP_KEY".to_owned(),
            _ => "or GITEA_TOKEN".to_owned(),
        };
        let host = root.host_str().unwrap_or_default();
        return Err(Denied(format!("no token for {host}; set RIGHTSIZER_TOKEN {others}")).into());
    };
    if !token.bytes().all(|byte| byte.is_ascii_graphic()) {
        return Err(
            BadInput(format!("{variable} holds a space or a character that no token has; copy it again")).into()
        );
    }
    Ok(Login::Token(SecretString::from(token), variable))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::forge::is_denied;

    const IN_ACTIONS: (&str, &str) = ("GITHUB_SERVER_URL", "https://ghe.example");

    fn chosen(remote: &str, forge: Option<Kind>, api_url: Option<&str>, variables: &[(&str, &str)]) -> String {
        let options = Options { forge, api_url: api_url.map(String::from) };
        match choose(&Remote::parse(remote), &options, &Variables::of(variables.iter().copied())) {
            Ok(Some((kind, url))) => format!("{kind:?} {url}"),
            Ok(None) => "none".to_owned(),
            Err(error) => error.downcast_ref::<BadInput>().unwrap().to_string(),
        }
    }

    fn refusal(remote: &str, forge: Kind, variables: &[(&str, &str)]) -> anyhow::Error {
        let options = Options { forge: Some(forge), api_url: None };
        connect(remote, &options, &Variables::of(variables.iter().copied())).err().unwrap()
    }

    #[test]
    fn tells_the_forge_from_the_remote_the_flags_or_the_job() {
        assert_eq!(chosen("git@github.com:a/b.git", None, None, &[]), "Github https://api.github.com/");
        assert_eq!(chosen("https://codeberg.org/a/b", None, None, &[]), "Gitea https://codeberg.org/api/v1");
        assert_eq!(chosen("https://ghe.example/a/b", None, None, &[IN_ACTIONS]), "Github https://ghe.example/api/v3");
        let on_gitea = [IN_ACTIONS, ("GITEA_ACTIONS", "true")];
        assert_eq!(chosen("https://ghe.example/a/b", None, None, &on_gitea), "Gitea https://ghe.example/api/v1");
        assert_eq!(
            chosen("git@x.example:a/b", None, Some("http://x:3000/api/v1/"), &[]),
            "Gitea http://x:3000/api/v1/"
        );
        assert_eq!(chosen("https://github.com/a/b", Some(Kind::None), None, &[]), "none");
        assert_eq!(chosen("/srv/git/b.git", None, None, &[]), "none");
    }

    #[test]
    fn does_not_guess() {
        assert!(chosen("https://github.example/a/b", None, None, &[]).contains("--forge github"));
        assert!(chosen("/srv/git/b.git", Some(Kind::Gitea), None, &[]).contains("--api-url"));
        assert!(!chosen("git@x.example:a/b", None, Some("https://me:secret@x/api/v1"), &[]).contains("secret"));
    }

    #[test]
    fn a_token_for_another_servers_api_is_kept_from_git() {
        let for_git = |remote, api_url: &str| {
            let options = Options { forge: None, api_url: Some(api_url.to_owned()) };
            let forge = connect(remote, &options, &Variables::of([("RIGHTSIZER_TOKEN", "own")])).unwrap().unwrap();
            forge.git_token().unwrap().is_some()
        };
        assert!(for_git("https://git.example/a/b", "https://git.example/api/v1"));
        assert!(!for_git("https://github.com/a/b", "https://git.example/api/v1"));
    }

    #[test]
    fn says_what_is_wrong_with_the_credentials_without_showing_them() {
        let error = refusal("https://git.example/a/b", Kind::Gitea, &[("GITHUB_TOKEN", "hub")]);
        assert!(is_denied(&error));
        assert_eq!(error.to_string(), "no token for git.example; set RIGHTSIZER_TOKEN or GITEA_TOKEN");
        for (variables, words) in [
            (&[("GITHUB_TOKEN", "se\ncret")][..], "GITHUB_TOKEN holds"),
            (&[("RIGHTSIZER_APP_ID", "7")], "RIGHTSIZER_APP_KEY"),
            (&[("RIGHTSIZER_APP_ID", "7"), ("RIGHTSIZER_APP_KEY", "secret")], "PEM"),
            (&[("RIGHTSIZER_APP_ID", "7"), ("RIGHTSIZER_APP_KEY_FILE", "secret")], "cannot read"),
            (&[("RIGHTSIZER_APP_ID", "Iv1.secret"), ("RIGHTSIZER_APP_KEY", "secret")], "not a number"),
        ] {
            let message = refusal("https://ghe.example/a/b", Kind::Github, variables).downcast::<BadInput>().unwrap().0;
            assert!(message.contains(words) && !message.contains("cret"), "{message}");
        }
    }
}
