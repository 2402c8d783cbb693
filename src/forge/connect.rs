//! Chooses the forge from the remote's URL, the flags and the environment.

use std::collections::BTreeMap;

use anyhow::Result;
use secrecy::SecretString;
use url::Url;

use super::api::{Api, Login};
use super::gitea::Gitea;
use super::github::{App, Github};
use super::remote::{self, Remote};
use super::repository::Repository;
use super::{Denied, Forge};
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

/// The environment variables that hold tokens and say where a CI job runs.
#[derive(Clone, Default)]
pub struct Variables(BTreeMap<String, String>);

impl Variables {
    pub fn from_env() -> Self {
        Self::of(std::env::vars_os().filter_map(|(name, value)| name.into_string().ok().zip(value.into_string().ok())))
    }

    pub fn of(pairs: impl IntoIterator<Item = (impl Into<String>, impl Into<String>)>) -> Self {
        Self(pairs.into_iter().map(|(name, value)| (name.into(), value.into())).collect())
    }

    /// A variable that is set and not blank. Workflows pass an input that was not given as an empty string, and a
    /// Secret made from a file ends in a newline.
    fn get(&self, name: &str) -> Option<&str> {
        self.0.get(name).map(|value| value.trim()).filter(|value| !value.is_empty())
    }

    /// The server that runs this CI job. Gitea's and Forgejo's runners set GitHub's variables too.
    fn job_server(&self) -> Option<(Kind, String)> {
        let host = Url::parse(self.get("GITHUB_SERVER_URL")?).ok()?.host_str()?.to_owned();
        let is_gitea = self.get("GITEA_ACTIONS").or(self.get("FORGEJO_ACTIONS")).is_some();
        Some((if is_gitea { Kind::Gitea } else { Kind::Github }, host))
    }

    /// The token for a forge of this kind on this host, and its variable.
    fn token(&self, kind: Kind, host: Option<&str>) -> Option<(&str, &'static str)> {
        let github_token_fits = match self.job_server() {
            // In a job it is the job's own, and good only on the server that runs the job.
            Some((_, server)) => host == Some(&server),
            None => kind == Kind::Github,
        };
        [("RIGHTSIZER_TOKEN", true), ("GITEA_TOKEN", kind == Kind::Gitea), ("GITHUB_TOKEN", github_token_fits)]
            .into_iter()
            .find_map(|(name, fits)| Some((self.get(name).filter(|_| fits)?, name)))
    }

    fn app_key(&self) -> Result<String> {
        if let Some(key) = self.get("RIGHTSIZER_APP_KEY") {
            return Ok(key.to_owned());
        }
        let missing = "RIGHTSIZER_APP_ID is set, so set RIGHTSIZER_APP_KEY or RIGHTSIZER_APP_KEY_FILE too";
        let file = self.get("RIGHTSIZER_APP_KEY_FILE").ok_or_else(|| BadInput(missing.into()))?;
        // The value is not shown: it may be the key itself, put in the wrong variable.
        let unreadable = |error| BadInput(format!("cannot read the file that RIGHTSIZER_APP_KEY_FILE names: {error}"));
        Ok(std::fs::read_to_string(file).map_err(unreadable)?)
    }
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
    let repository = Repository { api: Api::new(kind, root, login)?, owner: owner.to_owned(), name: name.to_owned() };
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
    match host {
        _ if remote::is_hosted_github(host) => Some(Kind::Github),
        "codeberg.org" | "gitea.com" => Some(Kind::Gitea),
        _ => variables.job_server().filter(|(_, server)| server == host).map(|(kind, _)| kind),
    }
}

fn login(kind: Kind, remote: &Remote, root: &Url, variables: &Variables) -> Result<Login> {
    if let (Kind::Github, Some(id), Some((owner, name))) =
        (kind, variables.get("RIGHTSIZER_APP_ID"), remote.repository())
    {
        return Ok(Login::App(Box::new(App::new(id, &variables.app_key()?, owner, name)?)));
    }
    let host = remote.host().or(root.host_str());
    let Some((token, variable)) = variables.token(kind, host) else {
        let others = match (kind, variables.job_server()) {
            (Kind::Github, Some((_, server))) if host != Some(&server) => {
                format!("(GITHUB_TOKEN is sent only to {server}, which runs this job)")
            }
            (Kind::Github, _) => "or GITHUB_TOKEN, or RIGHTSIZER_APP_ID and RIGHTSIZER_APP_KEY".to_owned(),
            _ => "or GITEA_TOKEN".to_owned(),
        };
        return Err(Denied(format!("no token for {}; set RIGHTSIZER_TOKEN {others}", host.unwrap_or_default())).into());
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

    fn sent_to(kind: Kind, host: &str, variables: &[(&str, &str)]) -> Option<String> {
        Some(Variables::of(variables.iter().copied()).token(kind, Some(host))?.0.to_owned())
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
    fn a_token_goes_only_to_its_forge() {
        let both = [("GITHUB_TOKEN", "hub"), ("GITEA_TOKEN", "tea\n"), ("RIGHTSIZER_TOKEN", "")];
        assert_eq!(sent_to(Kind::Github, "github.com", &both).as_deref(), Some("hub"));
        assert_eq!(sent_to(Kind::Gitea, "codeberg.org", &both).as_deref(), Some("tea"));
        assert_eq!(sent_to(Kind::Github, "github.com", &both[1..]), None);
        assert_eq!(
            sent_to(Kind::Gitea, "codeberg.org", &[both[1], ("RIGHTSIZER_TOKEN", "own")]).as_deref(),
            Some("own")
        );
        let job = [IN_ACTIONS, ("GITHUB_TOKEN", "job")];
        assert_eq!(sent_to(Kind::Github, "ghe.example", &job).as_deref(), Some("job"));
        assert_eq!(sent_to(Kind::Github, "github.com", &job), None);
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
