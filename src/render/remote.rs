//! Which references reach the network, and whether the config allows their hosts.

use super::error::Error;
use crate::git::GitUrl;

/// The config's `remoteHosts`. An entry is `host`, for any port, or `host:port`; `*.domain` stands for its subdomains.
#[derive(Debug)]
pub struct Hosts(Vec<String>);

impl Hosts {
    pub fn new(hosts: &[String]) -> Self {
        Self(hosts.iter().map(|host| host.to_ascii_lowercase()).collect())
    }

    /// `user` is what needs the URL, such as a file's name. The URL is never shown: it may hold a password.
    pub fn permit(&self, url: &str, user: &str) -> Result<(), Error> {
        let Some((host, port)) = authority(url) else {
            return Err(Error::Failed(format!(
                "{user} refers to an address that is not an http, https, ssh or oci URL with a plain host name"
            )));
        };
        let allows = |entry: &String| {
            let name = port.and_then(|port| entry.strip_suffix(&format!(":{port}"))).unwrap_or(entry);
            name == host
                || name.strip_prefix('*').is_some_and(|domain| domain.starts_with('.') && host.ends_with(domain))
        };
        if self.0.iter().any(allows) {
            return Ok(());
        }
        Err(Error::RemoteHost(format!(
            "{user} fetches from `{host}`, which is not allowed; add it to `remoteHosts` in .rightsizer.yaml"
        )))
    }
}

/// What to list under `remoteHosts` to allow a URL.
pub fn host_of(url: &str) -> Option<String> {
    authority(url).map(|(host, _)| host)
}

pub fn is_url(reference: &str) -> bool {
    reference.contains("://") && !reference.contains('\n')
}

/// The forms without a scheme that kustomize clones: `git::…`, `github.com/…` and `user@host…`.
pub fn is_git_shorthand(reference: &str) -> bool {
    let is_user = |name: &str| !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '-');
    ["git::", "github.com/", "github.com:"].iter().any(|prefix| strip_prefix(reference, prefix).is_some())
        || reference.split_once('@').is_some_and(|(name, _)| is_user(name))
}

fn strip_prefix<'a>(text: &'a str, prefix: &str) -> Option<&'a str> {
    text.split_at_checked(prefix.len()).filter(|(start, _)| start.eq_ignore_ascii_case(prefix)).map(|(_, rest)| rest)
}

/// The host and port. `None` for anything that git, Go and this function might not all read alike.
fn authority(url: &str) -> Option<(String, Option<u16>)> {
    let url = strip_prefix(url, "git::").unwrap_or(url);
    let spelled = url.split_once("://").map_or(url.split(['/', ':']).next(), |(_, rest)| rest.split('/').next())?;
    let is_plain =
        spelled.chars().all(|c| c.is_ascii_alphanumeric() || "-._~:@".contains(c)) && spelled.matches('@').count() <= 1;
    // `github.com/acme/base` has no scheme.
    let parsed = GitUrl::parse(url).or_else(|| GitUrl::parse(&format!("https://{url}")).filter(|_| !is_url(url)))?;
    let is_usual = matches!(parsed.scheme(), "https" | "http" | "ssh" | "oci")
        && parsed.host().starts_with(|c: char| c.is_ascii_alphanumeric());
    (is_plain && is_usual).then(|| (parsed.host().to_owned(), parsed.port()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn finds_the_host_in_each_spelling() {
        for url in [
            "https://Git.Example.com/acme/base//deploy?ref=v1",
            "https://user:password@git.example.com:8443/base.yaml",
            "git::https://git.example.com/acme/base",
            "ssh://git@git.example.com:2222/acme/base.git",
            "git@git.example.com:acme/base.git",
            "git@git.example.com/acme/base.git",
            "git.example.com/acme/base",
            "oci://git.example.com/charts",
        ] {
            assert_eq!(host_of(url).as_deref(), Some("git.example.com"), "{url}");
        }
        for url in ["file:///srv/base", "https://a.example\\@b.example/x", "https://a.example?@b.example", "https://"] {
            assert_eq!(host_of(url), None, "{url}");
        }
    }

    #[test]
    fn allows_only_what_is_listed() {
        let hosts = Hosts::new(&["Example.com", "ported.example:8443", "*.charts.example"].map(String::from));
        let allowed = |host: &str| hosts.permit(&format!("https://{host}/x"), "a.yaml").is_ok();
        for host in ["example.com", "example.com:444", "ported.example:8443", "eu.charts.example"] {
            assert!(allowed(host), "{host}");
        }
        for host in ["notexample.com", "example.com.other.example", "ported.example", "mycharts.example"] {
            assert!(!allowed(host), "{host}");
        }
    }
}
