//! A forge's REST API as one token sees it: paging, creating exactly once, and errors that say what to grant.

use std::thread::sleep;

use anyhow::{Result, anyhow, bail};
use secrecy::SecretString;
use serde::de::DeserializeOwned;
use url::Url;

use super::github::App;
use super::http::{Http, Outcome, Reply, Request};
use super::retry::{self, ATTEMPTS};
use super::{Denied, Kind, Rejected};

/// Ends a listing that never does. With GitHub's page size this is 200,000 items.
const MAX_PAGES: u64 = 2000;

pub enum Login {
    /// A token, and the variable that it came from.
    Token(SecretString, &'static str),
    App(Box<App>),
}

pub struct Api {
    pub http: Http,
    pub login: Login,
    kind: Kind,
    root: Url,
}

/// What came of a request that creates something.
pub enum Creation<T> {
    Answered(Reply),
    /// The answer was lost, but this is what the request made.
    Found(T),
}

pub struct Page<T> {
    pub items: Vec<T>,
    /// How many pages the listing has, if there are more and the forge says.
    pub last: Option<u64>,
    pub more: bool,
    total: Option<usize>,
}

impl Api {
    pub fn new(kind: Kind, root: Url, login: Login) -> Result<Self> {
        Ok(Self { http: Http::new(kind, &root)?, login, kind, root })
    }

    /// The URL of these path segments, each of which may hold any character.
    pub fn url(&self, segments: &[&str]) -> Url {
        let mut url = self.root.clone();
        if let Ok(mut path) = url.path_segments_mut() {
            path.pop_if_empty().extend(segments);
        }
        url
    }

    pub fn token(&self) -> Result<SecretString> {
        match &self.login {
            Login::Token(token, _) => Ok(token.clone()),
            Login::App(app) => app.installation_token(self),
        }
    }

    /// Sends a request that is safe to repeat. The caller judges the status.
    pub fn send(&self, request: &Request) -> Result<Reply> {
        self.http.send(request, &self.token()?)
    }

    /// Sends a request that is safe to repeat and must succeed.
    pub fn call(&self, request: &Request) -> Result<Reply> {
        self.check(request, self.send(request)?)
    }

    pub fn get<T: DeserializeOwned>(&self, url: Url) -> Result<T> {
        self.call(&Request::get(url))?.json()
    }

    /// Sends a request that is not safe to repeat. After a lost answer, it is sent again only if `find` sees no effect.
    pub fn create<T>(&self, request: &Request, find: impl Fn() -> Result<Option<T>>) -> Result<Creation<T>> {
        let mut attempt = 0;
        loop {
            let error = match self.http.send_once(request, &self.token()?)? {
                Outcome::Answered(reply) => return Ok(Creation::Answered(reply)),
                Outcome::Unknown(error) => error,
            };
            sleep(retry::backoff(attempt));
            if let Some(found) = find()? {
                return Ok(Creation::Found(found));
            }
            attempt += 1;
            if attempt == ATTEMPTS {
                return Err(request.gave_up(error));
            }
        }
    }

    pub fn list<T: DeserializeOwned>(&self, url: &Url) -> Result<Vec<T>> {
        self.list_from(url, self.page(url, 1)?)
    }

    /// The whole listing, of which `page` is the start.
    pub fn list_from<T: DeserializeOwned>(&self, url: &Url, mut page: Page<T>) -> Result<Vec<T>> {
        let mut items = Vec::new();
        for next in 2..=MAX_PAGES {
            let was_empty = page.items.is_empty();
            items.append(&mut page.items);
            // Some of Gitea's listings give only a total. A short page proves nothing: the server caps the size.
            if !page.more && (was_empty || page.total.is_none_or(|total| items.len() >= total)) {
                return Ok(items);
            }
            page = self.page(url, next)?;
        }
        bail!("{} has more than {MAX_PAGES} pages", url.path())
    }

    /// Pages are asked for by number. A link's own URL may name a host that the token is not for.
    pub fn page<T: DeserializeOwned>(&self, url: &Url, number: u64) -> Result<Page<T>> {
        let size = if self.kind == Kind::Github { "per_page" } else { "limit" };
        let reply =
            self.call(&Request::get(with_query(url.clone(), &[(size, "100"), ("page", &number.to_string())])))?;
        let links = reply.header("link").unwrap_or_default();
        Ok(Page {
            items: reply.json()?,
            last: linked_page(links, "last"),
            more: linked_page(links, "next").is_some(),
            total: reply.header("x-total-count").and_then(|total| total.parse().ok()),
        })
    }

    pub fn check(&self, request: &Request, reply: Reply) -> Result<Reply> {
        if reply.is_success() {
            return Ok(reply);
        }
        let what = format!("{request} answered {} {}", reply.status, reply.message());
        let token = match &self.login {
            Login::Token(_, variable) => format!("the token in {variable}"),
            Login::App(_) => "the App".to_owned(),
        };
        Err(match reply.status {
            401 => Denied(format!("{what}; {token} is wrong, has expired, or is for another server")).into(),
            403 if reply.says("not permitted to create") => Denied(format!(
                "{what}; turn on Settings > Actions > General > \"Allow GitHub Actions to create and approve pull \
                 requests\", or use an App's token"
            ))
            .into(),
            403 => Denied(format!("{what}; give {token} {}", self.permissions())).into(),
            // Forges hide a private repository from a token that may not read it.
            404 => Rejected(format!(
                "{what}; check the repository's URL and --api-url, and that {token} has {}",
                self.permissions()
            ))
            .into(),
            400..=499 => Rejected(what).into(),
            300..=399 => anyhow!("{what}; the API has moved, so give its new address as --api-url"),
            _ => anyhow!(what),
        })
    }

    pub fn permissions(&self) -> &'static str {
        match self.kind {
            Kind::Github => {
                "`contents: write` and `pull-requests: write` on the repository (to comment, only the latter)"
            }
            _ => {
                "the scopes write:repository, write:issue and read:user, for an account that may write to the repository"
            }
        }
    }
}

pub fn with_query(mut url: Url, pairs: &[(&str, &str)]) -> Url {
    url.query_pairs_mut().extend_pairs(pairs);
    url
}

/// The page number that a `Link` header gives for a relation.
fn linked_page(links: &str, relation: &str) -> Option<u64> {
    let link = links.split('<').find(|link| link.contains(&format!("rel=\"{relation}\"")))?;
    let (_, query) = link.split_once('>')?.0.split_once('?')?;
    url::form_urlencoded::parse(query.as_bytes()).find(|(name, _)| name == "page")?.1.parse().ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_page_numbers_from_links() {
        let links =
            r#"<https://h/x?labels=a,b&per_page=100&page=2>; rel="next", <https://h/x?page=500&limit=1>; rel="last""#;
        assert_eq!(linked_page(links, "next"), Some(2));
        assert_eq!(linked_page(links, "last"), Some(500));
        assert_eq!(linked_page(links, "prev"), None);
        assert_eq!(linked_page("", "next"), None);
    }
}
