//! A forge's REST API as one token sees it: paging, creating exactly once, and errors that say what to grant.

use anyhow::{Result, bail};
use reqwest::Method;
use secrecy::SecretString;
use serde::de::DeserializeOwned;
use serde_json::Value;
use url::Url;

use super::answer::Answer;
use super::app::GithubApp;
use super::http::Http;
use super::retry::{self, ATTEMPTS};

/// Ends a listing that never does. With GitHub's page size this is 200,000 items.
const MAX_PAGES: u64 = 2000;

pub enum Login {
    /// A token, and the variable that it came from.
    Token(SecretString, &'static str),
    App(Box<GithubApp>),
}

pub struct RestApi {
    pub http: Http,
    pub login: Login,
    /// The segments of the remote's path. There are at least two.
    pub path: Vec<String>,
    /// Whether git may send the token to the remote.
    pub serves_git: bool,
    pub page_size_parameter: &'static str,
    pub permissions: &'static str,
}

impl RestApi {
    pub fn token(&self) -> Result<SecretString> {
        match &self.login {
            Login::Token(token, _) => Ok(token.clone()),
            Login::App(app) => app.token(&self.http),
        }
    }

    /// Sends a request that is safe to repeat. The caller judges the status.
    pub fn send(&self, method: Method, url: &Url, body: Value) -> Result<Answer> {
        self.http.send(&method, url, &body, &self.token()?)
    }

    pub fn check(&self, answer: Answer) -> Result<Answer> {
        match &self.login {
            Login::Token(_, variable) => answer.check(&format!("the token in {variable}"), self.permissions),
            Login::App(_) => answer.check("the App", self.permissions),
        }
    }

    pub fn get<T: DeserializeOwned>(&self, url: &Url) -> Result<T> {
        self.check(self.send(Method::GET, url, Value::Null)?)?.json()
    }

    /// Sends a write that is safe to repeat and must succeed.
    pub fn write(&self, method: Method, url: &Url, body: Value) -> Result<()> {
        self.check(self.send(method, url, body)?).map(drop)
    }

    /// Deletes something that may be gone already.
    pub fn delete(&self, url: &Url) -> Result<()> {
        let answer = self.send(Method::DELETE, url, Value::Null)?;
        if answer.status == 404 { Ok(()) } else { self.check(answer).map(drop) }
    }

    /// Posts what is not safe to repeat. After an unsure answer, it is sent again only if `find` sees no effect.
    pub fn create<T: DeserializeOwned>(
        &self,
        url: &Url,
        body: Value,
        find: impl Fn() -> Result<Option<T>>,
    ) -> Result<T> {
        let (mut is_repeat, mut found) = (false, None);
        let post = || {
            found = if std::mem::replace(&mut is_repeat, true) { find()? } else { None };
            found.is_none().then(|| self.http.send_once(&Method::POST, url, &body, &self.token()?)).transpose()
        };
        let answer = retry::until(ATTEMPTS, post, |answer| !answer.as_ref().is_some_and(Answer::is_unsure))?;
        let answer = answer.unwrap_or_default();
        if found.is_none() && (answer.is_unsure() || answer.status == 409 || answer.says("already exists")) {
            found = find()?;
        }
        found.map_or_else(|| self.check(answer)?.json(), Ok)
    }

    pub fn list<T: DeserializeOwned>(&self, url: &Url) -> Result<Vec<T>> {
        self.list_from(url, self.page(url, 1)?)
    }

    /// The whole listing, of which `page` is the start.
    pub fn list_from<T: DeserializeOwned>(&self, url: &Url, mut page: Answer) -> Result<Vec<T>> {
        let mut items = Vec::new();
        for next in 2..=MAX_PAGES {
            let before = items.len();
            items.extend(page.json::<Vec<T>>()?);
            // Some of Gitea's listings give only a total. A short page proves nothing: the server caps the size.
            let total = page.header("x-total-count").and_then(|total| total.parse().ok()).unwrap_or(0);
            if linked_page(&page, "next").is_none() && (items.len() == before || items.len() >= total) {
                return Ok(items);
            }
            page = self.page(url, next)?;
        }
        bail!("{} has more than {MAX_PAGES} pages", url.path())
    }

    /// Pages are asked for by number. A link's own URL, which octocrab would follow, may name another host.
    pub fn page(&self, url: &Url, number: u64) -> Result<Answer> {
        let url = with_query(url.clone(), &[(self.page_size_parameter, "100"), ("page", &number.to_string())]);
        self.check(self.send(Method::GET, &url, Value::Null)?)
    }
}

pub fn with_query(mut url: Url, pairs: &[(&str, &str)]) -> Url {
    url.query_pairs_mut().extend_pairs(pairs);
    url
}

/// The page number that the `Link` header gives for a relation.
pub fn linked_page(page: &Answer, relation: &str) -> Option<u64> {
    let link = page.header("link")?.split('<').find(|link| link.contains(&format!("rel=\"{relation}\"")))?;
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
        let mut page = Answer::default();
        assert_eq!(linked_page(&page, "next"), None);
        page.headers.insert("link", links.parse().unwrap());
        assert_eq!(linked_page(&page, "next"), Some(2));
        assert_eq!(linked_page(&page, "last"), Some(500));
        assert_eq!(linked_page(&page, "prev"), None);
    }
}
