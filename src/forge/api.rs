//! The REST API of Gitea or GitLab as one token sees it: paging, creating exactly once, and errors that say what to grant.

use anyhow::{Result, bail};
use reqwest::Method;
use secrecy::{ExposeSecret, SecretString};
use serde::de::DeserializeOwned;
use serde_json::Value;
use url::Url;

use super::answer::{ATTEMPTS, Answer, Reply};
use super::connection::{Connection, Login};
use super::http::{Http, MAX_PAGES, PAGE_SIZE};
use super::retry;

pub struct RestApi {
    pub http: Http,
    pub owner: String,
    pub name: String,
    token: SecretString,
    /// Where the token came from.
    variable: &'static str,
    serves_git: bool,
    page_size_parameter: &'static str,
    permissions: &'static str,
}

impl RestApi {
    /// `permissions` is what the token needs, to follow "give the token".
    pub fn new(connection: Connection, page_size_parameter: &'static str, permissions: &'static str) -> Result<Self> {
        let Connection { http, login: Login::Token(token, variable), owner, name, serves_git } = connection else {
            bail!("only GitHub has Apps; set RIGHTSIZER_TOKEN");
        };
        Ok(Self { http, owner, name, token, variable, serves_git, page_size_parameter, permissions })
    }

    pub fn git_token(&self) -> Option<SecretString> {
        self.serves_git.then(|| self.token.clone())
    }

    /// A `body` of null is none.
    fn send_once(&self, method: &Method, url: &Url, body: &Value) -> Result<Answer> {
        let body = if body.is_null() { String::new() } else { body.to_string() };
        self.http.block_on(self.http.transport.send(method, url, body.as_bytes(), self.token.expose_secret()))
    }

    /// Sends a request that is safe to repeat, until its answer is sure. The caller judges the status.
    pub fn send(&self, method: Method, url: &Url, body: Value) -> Result<Answer> {
        retry::until(ATTEMPTS, || self.send_once(&method, url, &body), |answer| !answer.is_unsure())
    }

    pub fn error(&self, answer: &Answer) -> anyhow::Error {
        answer.error(&format!("the token in {}", self.variable), self.permissions)
    }

    /// The answer, if it is a success.
    pub fn check(&self, answer: Answer) -> Result<Answer> {
        answer.into_reply().map_err(|answer| self.error(&answer))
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

    /// Posts once, for `retry::create`.
    pub fn post<T: DeserializeOwned>(&self, url: &Url, body: &Value) -> Result<Reply<T>> {
        match self.send_once(&Method::POST, url, body)?.into_reply() {
            Ok(answer) => answer.json().map(Ok),
            Err(answer) => Ok(Err(answer)),
        }
    }

    /// Posts what is not safe to repeat. `find` looks for what it makes.
    pub fn create<T: DeserializeOwned>(
        &self,
        url: &Url,
        body: Value,
        find: impl Fn() -> Result<Option<T>>,
    ) -> Result<T> {
        retry::create(|| self.post(url, &body), find)?.map_err(|answer| self.error(&answer))
    }

    /// Pages are asked for by number. A link's own URL may name another host.
    pub fn list<T: DeserializeOwned>(&self, url: &Url) -> Result<Vec<T>> {
        let mut items = Vec::new();
        for number in 1..=MAX_PAGES {
            let paging = [(self.page_size_parameter, &*PAGE_SIZE.to_string()), ("page", &number.to_string())];
            let page = self.check(self.send(Method::GET, &with_query(url.clone(), &paging), Value::Null)?)?;
            let before = items.len();
            items.extend(page.json::<Vec<T>>()?);
            let has_next = page.header("link").is_some_and(|links| links.contains(r#"rel="next""#));
            // Some of Gitea's listings give only a total. A short page proves nothing: the server caps the size.
            let total = page.header("x-total-count").and_then(|total| total.parse().ok()).unwrap_or(0);
            if !has_next && (items.len() == before || items.len() >= total) {
                return Ok(items);
            }
        }
        bail!("{} has more than {MAX_PAGES} pages", url.path())
    }
}

pub fn with_query(mut url: Url, pairs: &[(&str, &str)]) -> Url {
    url.query_pairs_mut().extend_pairs(pairs);
    url
}
