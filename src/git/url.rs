//! The URL of a repository on a server, in every spelling that git and the deployers take.

use std::fmt;

use secrecy::SecretString;

#[derive(Clone, Debug)]
pub struct GitUrl {
    /// Holds no password, so it may be printed.
    url: gix_url::Url,
    /// The user and password that an HTTP URL was given with.
    pub login: Option<(SecretString, SecretString)>,
}

impl GitUrl {
    /// `None` for a path, a `file:` URL and anything malformed. No cause is given, since it could quote a password.
    pub fn parse(text: &str) -> Option<Self> {
        let text = text.trim();
        let text = match (text.split_once("://"), text.split_once('/')) {
            (Some((scheme, rest)), _) => format!("{}://{}", scheme.to_lowercase(), escaped(rest)),
            // Argo CD and Kustomize take `git@host/path`, with no colon, which to git is a path.
            (None, Some((start, _))) if start.find('@') > Some(0) && !start.contains(':') => format!("ssh://{text}"),
            _ => text.to_owned(),
        };
        let mut url = gix_url::parse(text.as_str()).ok().filter(|url| url.scheme != gix_url::Scheme::File)?;
        url.host = Some(url.host().filter(|host| host.starts_with('[') || !host.contains(':'))?.to_lowercase());
        let password = url.set_password(None).unwrap_or_default();
        let mut parsed = Self { url, login: None };
        if parsed.is_http() {
            parsed.login = parsed.url.set_user(None).map(|user| (user.into(), password.into()));
        }
        Some(parsed)
    }

    pub fn scheme(&self) -> &str {
        self.url.scheme.as_str()
    }

    pub fn is_http(&self) -> bool {
        matches!(self.scheme(), "http" | "https")
    }

    /// In lower case.
    pub fn host(&self) -> &str {
        self.url.host().unwrap_or_default()
    }

    pub fn port(&self) -> Option<u16> {
        self.url.port
    }

    /// Such as `owner/name`: with no query, no outer slashes and no `.git`.
    pub fn path(&self) -> &str {
        let path = str::from_utf8(&self.url.path).unwrap_or_default();
        let path = path.split_once('?').map_or(path, |(path, _)| path).trim_matches('/');
        path.strip_suffix(".git").unwrap_or(path)
    }
}

/// Git takes a space, and a `%` that starts no escape, as themselves. gix-url refuses both.
fn escaped(text: &str) -> String {
    let starts_escape =
        |at: usize| text.as_bytes().get(at + 1..at + 3).is_some_and(|it| it.iter().all(u8::is_ascii_hexdigit));
    let spell = |(at, character)| match character {
        ' ' => "%20".to_owned(),
        '%' if !starts_escape(at) => "%25".to_owned(),
        other => other.to_string(),
    };
    text.char_indices().map(spell).collect()
}

impl fmt::Display for GitUrl {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.url.to_bstring().fmt(f)
    }
}

#[cfg(test)]
mod tests {
    use secrecy::ExposeSecret;

    use super::*;

    #[test]
    fn one_repository_has_many_spellings() {
        for (text, shown) in [
            ("https://git.example/acme/deploy.git", "https://git.example/acme/deploy.git"),
            (" HTTPS://me:secret@Git.Example:8443/acme/deploy/\n", "https://git.example:8443/acme/deploy/"),
            ("https://secret@git.example/acme/deploy?ref=v1", "https://git.example/acme/deploy?ref=v1"),
            ("ssh://git:secret@git.example:2222/acme/deploy.git", "ssh://git@git.example:2222/acme/deploy.git"),
            ("git@git.example:acme/deploy.git", "git@git.example:acme/deploy.git"),
            ("git@git.example/acme/deploy", "ssh://git@git.example/acme/deploy"),
        ] {
            let url = GitUrl::parse(text).unwrap();
            assert_eq!((url.host(), url.path(), &*url.to_string()), ("git.example", "acme/deploy", shown));
            assert!(!format!("{url:?}").contains("secret"));
        }
    }

    #[test]
    fn escapes_are_decoded_and_kept() {
        let url = GitUrl::parse("https://me:a%40b+c@git.example/my project/x").unwrap();
        assert_eq!((url.path(), &*url.to_string()), ("my project/x", "https://git.example/my%20project/x"));
        assert_eq!(url.login.unwrap().1.expose_secret(), "a@b+c");
        let url = GitUrl::parse("https://me:5%z%40%@git.example/a/b").unwrap();
        assert_eq!(url.login.unwrap().1.expose_secret(), "5%z@%");
    }

    #[test]
    fn a_path_or_a_malformed_url_is_none() {
        let paths = ["/srv/git/a.git", "../a", "./a:b", "./a@b/c", "@scope/a", "file:///srv/a.git", ""];
        for text in paths.into_iter().chain(["https://", "https://me:se/cret@git.example/a", "ext::sh"]) {
            assert!(GitUrl::parse(text).is_none(), "{text}");
        }
    }
}
