//! What the environment says of chart repositories: their logins, and the names that `@alias` dependencies use.

use std::path::PathBuf;
use std::{env, fs};

use secrecy::SecretString;

use crate::git::GitUrl;
use crate::yaml::{self, list, text, word};

/// URLs with a user and a password in them, separated by white space.
const LOGINS: &str = "RIGHTSIZER_CHART_LOGINS";
pub const LOGIN_HINT: &str = "if it needs a login, add https://USER:PASSWORD@HOST to RIGHTSIZER_CHART_LOGINS";

#[derive(Default)]
pub struct Repositories {
    /// Each has a login.
    logins: Vec<GitUrl>,
    /// Names and URLs.
    aliases: Vec<(String, String)>,
}

impl Repositories {
    pub fn from_environment() -> Self {
        let variable = |name| env::var_os(name).filter(|path| !path.is_empty()).map(PathBuf::from);
        let home = variable("XDG_CONFIG_HOME").or_else(|| Some(variable("HOME")?.join(".config")));
        let file = variable("HELM_REPOSITORY_CONFIG").or_else(|| Some(home?.join("helm/repositories.yaml")));
        let added = file.and_then(|file| fs::read_to_string(file).ok());
        Self::parse(&env::var(LOGINS).unwrap_or_default(), &added.unwrap_or_default())
    }

    /// `added` is the file that `helm repo add` writes.
    fn parse(logins: &str, added: &str) -> Self {
        let mut known = Self::default();
        let documents = yaml::values(added).unwrap_or_else(|error| {
            tracing::warn!("Helm's repositories.yaml is not read: it is not valid YAML at line {}", error.line);
            Vec::new()
        });
        for entry in documents.iter().flat_map(|document| list(&document["repositories"])) {
            known.aliases.push((text(&entry["name"]).to_owned(), text(&entry["url"]).to_owned()));
            if let (Some(mut url), Some(user)) = (GitUrl::parse(text(&entry["url"])), word(&entry["username"])) {
                url.login = Some((user.into(), word(&entry["password"]).unwrap_or_default().into()));
                known.logins.push(url);
            }
        }
        for (index, entry) in logins.split_whitespace().enumerate() {
            match GitUrl::parse(entry).filter(|url| url.login.is_some()) {
                Some(url) => known.logins.push(url),
                None => tracing::warn!(
                    "entry {} of {LOGINS} is not used; write https://USER:PASSWORD@HOST, and percent-encode the password",
                    index + 1
                ),
            }
        }
        known
    }

    /// The user and password that were given for this scheme, host and port, and for the longest start of this path.
    pub fn login(&self, url: &str) -> Option<(SecretString, SecretString)> {
        let wanted = GitUrl::parse(url)?;
        let origin = |url: &GitUrl| {
            let usual = if url.scheme() == "https" { 443 } else { 80 };
            (url.scheme().to_owned(), url.host().to_owned(), url.port().unwrap_or(usual))
        };
        let holds = |known: &&GitUrl| {
            let is_beneath = format!("{}/", wanted.path()).starts_with(&format!("{}/", known.path()));
            origin(known) == origin(&wanted) && (known.path().is_empty() || is_beneath && !url.contains(".."))
        };
        self.logins.iter().filter(holds).max_by_key(|known| known.path().len())?.login.clone()
    }

    pub fn url_of(&self, alias: &str) -> Option<&str> {
        self.aliases.iter().find(|(name, _)| name == alias).map(|(_, url)| url.as_str())
    }
}

#[cfg(test)]
mod tests {
    use secrecy::ExposeSecret;

    use super::*;

    #[test]
    fn a_login_is_for_its_own_address_alone() {
        let added = "repositories:\n- {name: own, url: 'https://b.example/x', username: me, password: 123}\n";
        let known = Repositories::parse("https://me:a%40b@a.example\r\nhttps://me:team@a.example/team/ junk", added);
        let password = |url| known.login(url).map(|(_, password)| password.expose_secret().to_owned());
        for (url, expected) in [
            ("https://A.example:443", "a@b"),
            ("https://a.example/teams", "a@b"),
            ("https://a.example/team/charts.git", "team"),
            ("https://a.example/team/../other", "a@b"),
            ("https://b.example/x/", "123"),
        ] {
            assert_eq!(password(url).as_deref(), Some(expected), "{url}");
        }
        for url in ["http://a.example", "https://a.example:8443", "https://eu.a.example", "https://b.example/y"] {
            assert_eq!(password(url), None, "{url}");
        }
        assert_eq!((known.url_of("own"), known.url_of("other")), (Some("https://b.example/x"), None));
    }
}
