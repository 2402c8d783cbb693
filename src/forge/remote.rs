//! What a git remote's URL says about the server and the repository.

use url::Url;

use super::Kind;

pub struct Remote {
    /// `None` for a local path.
    url: Option<Url>,
    segments: Vec<String>,
}

/// Whether GitHub itself runs this host, as opposed to an Enterprise Server.
pub fn is_hosted_github(host: &str) -> bool {
    host == "github.com" || host.ends_with(".github.com") || host.ends_with(".ghe.com")
}

/// The kind of a forge that anyone can use, by its host.
pub fn public_forge(host: &str) -> Option<Kind> {
    match host {
        "codeberg.org" | "gitea.com" => Some(Kind::Gitea),
        _ => is_hosted_github(host).then_some(Kind::Github),
    }
}

impl Remote {
    pub fn parse(text: &str) -> Self {
        let url = match text.split_once(':') {
            Some((_, rest)) if rest.starts_with("//") => Url::parse(text).ok(),
            // As in git, a colon before any slash makes it `host:path`.
            Some((host, path)) if !host.contains('/') => Url::parse(&format!("ssh://{host}/{path}")).ok(),
            _ => None,
        };
        let path = url.as_ref().map_or(text, Url::path).trim_end_matches('/');
        let segments = path.strip_suffix(".git").unwrap_or(path).split('/').filter(|segment| !segment.is_empty());
        Self { segments: segments.map(String::from).collect(), url: url.filter(|url| url.scheme() != "file") }
    }

    pub fn host(&self) -> Option<&str> {
        // GitHub serves SSH on port 443 under a second name.
        self.url.as_ref()?.host_str().map(|host| if host == "ssh.github.com" { "github.com" } else { host })
    }

    pub fn http_url(&self) -> Option<&Url> {
        self.url.as_ref().filter(|url| matches!(url.scheme(), "http" | "https"))
    }

    /// The owner and the name.
    pub fn repository(&self) -> Option<(&str, &str)> {
        let [.., owner, name] = self.segments.as_slice() else { return None };
        Some((owner, name))
    }

    /// Where a forge of this kind has its API. Gitea may be served under a path.
    pub fn api_url(&self, kind: Kind) -> Option<Url> {
        let host = self.host()?;
        let mut root = if let Some(url) = self.http_url() {
            let mut parts = vec![url.origin().ascii_serialization()];
            parts.extend(self.segments.iter().take(self.segments.len().saturating_sub(2)).cloned());
            parts.join("/")
        } else {
            format!("https://{host}")
        };
        match kind {
            Kind::Github if is_hosted_github(host) => root = format!("https://api.{}", host.trim_start_matches("www.")),
            Kind::Github => root.push_str("/api/v3"),
            _ => root.push_str("/api/v1"),
        }
        Url::parse(&root).ok()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn finds_the_api_and_the_repository_in_every_form_of_url() {
        for (text, kind, api) in [
            ("https://github.com/acme/deploy.git", Kind::Github, "https://api.github.com/"),
            ("https://me:secret@GitHub.com/acme/deploy/", Kind::Github, "https://api.github.com/"),
            ("git@github.com:acme/deploy.git", Kind::Github, "https://api.github.com/"),
            ("ssh://git@ssh.github.com:443/acme/deploy.git", Kind::Github, "https://api.github.com/"),
            ("https://corp.ghe.com/acme/deploy", Kind::Github, "https://api.corp.ghe.com/"),
            ("https://me:secret@ghe.example:8443/acme/deploy", Kind::Github, "https://ghe.example:8443/api/v3"),
            ("ssh://git@git.example:2222/acme/deploy.git", Kind::Gitea, "https://git.example/api/v1"),
            ("http://git.example:3000/tea/acme/deploy.git", Kind::Gitea, "http://git.example:3000/tea/api/v1"),
        ] {
            let remote = Remote::parse(text);
            assert_eq!(remote.api_url(kind).unwrap().as_str(), api, "{text}");
            assert_eq!(remote.repository(), Some(("acme", "deploy")), "{text}");
        }
    }

    #[test]
    fn a_path_has_no_host() {
        for text in ["/srv/git/a.git", "../a", "./a:b", "file:///srv/a.git", ""] {
            assert_eq!(Remote::parse(text).host(), None, "{text}");
        }
    }
}
