//! Sends one request to a forge: timeouts, proxies, redirects, rate limits and bounded retries.

use std::sync::{Mutex, PoisonError};
use std::thread::sleep;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow, bail};
use http::{HeaderMap, HeaderValue, Method, header};
use http_body_util::BodyExt;
use jiff::Timestamp;
use octocrab::Octocrab;
use octocrab::service::middleware::retry::RetryConfig;
use secrecy::{ExposeSecret, SecretString};
use serde::de::DeserializeOwned;
use serde_json::Value;
use url::Url;

use super::retry::{self, ATTEMPTS, LONGEST_WAIT};
use super::{Kind, remote};
use crate::log;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
const REQUEST_TIMEOUT: Duration = Duration::from_secs(60);
const MAX_REDIRECTS: usize = 3;
/// GitHub's hosted service asks for this between writes, to stay under its secondary limits.
const WRITE_GAP: Duration = Duration::from_secs(1);

#[derive(Clone)]
pub struct Request {
    pub method: Method,
    pub url: Url,
    pub body: Option<Value>,
}

pub struct Reply {
    pub status: u16,
    pub headers: HeaderMap,
    pub body: Vec<u8>,
}

/// What came of a request that was sent once.
pub enum Outcome {
    Answered(Reply),
    /// A server's error or a lost connection: the request may have had its effect.
    Unknown(anyhow::Error),
}

pub struct Http {
    transport: Transport,
    runtime: tokio::runtime::Runtime,
    write_gap: Duration,
    /// Held for the whole of a request, since forges ask for one at a time.
    pace: Mutex<Pace>,
}

enum Transport {
    Octocrab(Box<Octocrab>),
    Reqwest(reqwest::Client),
}

#[derive(Default)]
struct Pace {
    last_write: Option<Instant>,
    /// The end of a rate limit that was too long to wait for. Calling on regardless risks a ban.
    limited_until: Option<Timestamp>,
}

impl Http {
    pub fn new(kind: Kind, api: &Url) -> Result<Self> {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        let entered = runtime.enter();
        // reqwest reads HTTPS_PROXY and NO_PROXY. It would follow a 301 with a GET, and so lose a write.
        let client = reqwest::Client::builder()
            .connect_timeout(CONNECT_TIMEOUT)
            .timeout(REQUEST_TIMEOUT)
            .redirect(reqwest::redirect::Policy::none())
            .build()
            .context("cannot set up TLS; install CA certificates, or name a bundle in SSL_CERT_FILE")?;
        let transport = if kind == Kind::Github {
            // octocrab's own retries replay a POST at once.
            let builder = Octocrab::builder().add_retry_config(RetryConfig::None);
            let builder = builder.base_uri(api.origin().ascii_serialization())?;
            Transport::Octocrab(Box::new(builder.build_with_reqwest(client)?))
        } else {
            Transport::Reqwest(client)
        };
        drop(entered);
        let hosted = api.host_str().is_some_and(remote::is_hosted_github);
        Ok(Self {
            transport,
            runtime,
            write_gap: if hosted { WRITE_GAP } else { Duration::ZERO },
            pace: Mutex::default(),
        })
    }

    /// Sends a request that does no harm when repeated, until the forge gives an answer below 500.
    pub fn send(&self, request: &Request, token: &SecretString) -> Result<Reply> {
        let mut attempt = 0;
        loop {
            match self.send_once(request, token)? {
                Outcome::Answered(reply) => return Ok(reply),
                Outcome::Unknown(error) if attempt + 1 == ATTEMPTS => return Err(request.gave_up(error)),
                Outcome::Unknown(_) => sleep(retry::backoff(attempt)),
            }
            attempt += 1;
        }
    }

    /// Repeats the request only after a rate limit, which says that it had no effect.
    pub fn send_once(&self, request: &Request, token: &SecretString) -> Result<Outcome> {
        let mut pace = self.pace.lock().unwrap_or_else(PoisonError::into_inner);
        let host = request.url.host_str().unwrap_or_default();
        let mut attempt = 0;
        loop {
            if let Some(until) = pace.limited_until.filter(|until| *until > Timestamp::now()) {
                bail!("{host} limits this token's requests until {until:.0}; a run after that finishes the job");
            }
            if request.method != Method::GET {
                sleep(pace.last_write.map_or(Duration::ZERO, |last| self.write_gap.saturating_sub(last.elapsed())));
                pace.last_write = Some(Instant::now());
            }
            let reply = match self.runtime.block_on(self.follow(request, token)) {
                Ok(reply) if reply.status < 500 => reply,
                Ok(reply) => return Ok(Outcome::Unknown(anyhow!("{} {}", reply.status, reply.message()))),
                Err(error) => return Ok(Outcome::Unknown(error)),
            };
            let now = Timestamp::now();
            let Some(wait) = retry::rate_limit(&reply, attempt, now) else { return Ok(Outcome::Answered(reply)) };
            attempt += 1;
            if wait > LONGEST_WAIT || attempt >= ATTEMPTS {
                pace.limited_until = Some(now.checked_add(wait.max(LONGEST_WAIT)).unwrap_or(Timestamp::MAX));
            } else {
                log::info(&format!("{host} limits this token's requests; waiting {} s", wait.as_secs()));
                sleep(wait);
            }
        }
    }

    /// Follows a renamed repository, but takes the token to no other server.
    async fn follow(&self, request: &Request, token: &SecretString) -> Result<Reply> {
        let mut request = request.clone();
        let mut reply = self.exchange(&request, token).await?;
        for _ in 0..MAX_REDIRECTS {
            let location = reply.header("location").filter(|_| matches!(reply.status, 301 | 307 | 308));
            match location.and_then(|location| request.url.join(location).ok()) {
                Some(url) if url.origin() == request.url.origin() => request.url = url,
                _ => break,
            }
            reply = self.exchange(&request, token).await?;
        }
        // Some forges and proxies quote the token that they refuse, and a refusal's words reach the log.
        if !reply.is_success() {
            reply.body = String::from_utf8_lossy(&reply.body).replace(token.expose_secret(), "***").into();
        }
        Ok(reply)
    }

    async fn exchange(&self, request: &Request, token: &SecretString) -> Result<Reply> {
        let mut authorization = HeaderValue::try_from(format!("Bearer {}", token.expose_secret()))?;
        authorization.set_sensitive(true);
        let message = http::Request::builder()
            .method(&request.method)
            .uri(request.url.as_str())
            .header(header::AUTHORIZATION, authorization)
            .header(header::USER_AGENT, concat!("rightsizer/", env!("CARGO_PKG_VERSION")))
            .header(header::ACCEPT, "application/json")
            .header(header::CONTENT_TYPE, "application/json")
            .body(request.body.as_ref().map(Value::to_string).unwrap_or_default())?;
        match &self.transport {
            Transport::Octocrab(client) => {
                let (head, body) = client.execute(message).await.map_err(root_cause)?.into_parts();
                let body = body.collect().await.map_err(root_cause)?.to_bytes().into();
                Ok(Reply { status: head.status.as_u16(), headers: head.headers, body })
            }
            Transport::Reqwest(client) => {
                let response = client.execute(message.try_into()?).await.map_err(root_cause)?;
                let (status, headers) = (response.status().as_u16(), response.headers().clone());
                Ok(Reply { status, headers, body: response.bytes().await.map_err(root_cause)?.into() })
            }
        }
    }
}

/// The layers above the cause repeat the URL, and octocrab's add a backtrace.
fn root_cause(error: impl Into<anyhow::Error>) -> anyhow::Error {
    anyhow!("{}", error.into().root_cause())
}

impl Request {
    pub fn get(url: Url) -> Self {
        Self { method: Method::GET, url, body: None }
    }

    pub fn delete(url: Url) -> Self {
        Self { method: Method::DELETE, url, body: None }
    }

    pub fn post(url: Url, body: Value) -> Self {
        Self { method: Method::POST, url, body: Some(body) }
    }

    pub fn patch(url: Url, body: Value) -> Self {
        Self { method: Method::PATCH, url, body: Some(body) }
    }

    pub fn put(url: Url, body: Value) -> Self {
        Self { method: Method::PUT, url, body: Some(body) }
    }

    pub fn gave_up(&self, cause: anyhow::Error) -> anyhow::Error {
        anyhow!("{self} failed {ATTEMPTS} times: {cause:#}; check the forge's status, --api-url and HTTPS_PROXY")
    }
}

impl std::fmt::Display for Request {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(f, "{} {}", self.method, &self.url[..url::Position::AfterPath])
    }
}

impl Reply {
    pub fn is_success(&self) -> bool {
        (200..300).contains(&self.status)
    }

    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name)?.to_str().ok()
    }

    pub fn json<T: DeserializeOwned>(&self) -> Result<T> {
        serde_json::from_slice(&self.body)
            .context("the forge's answer has an unexpected form; check --forge and --api-url")
    }

    /// The forge's own explanation on one line, or else the status's name.
    pub fn message(&self) -> String {
        let body: Value = self.json().unwrap_or_default();
        let details = body["errors"].as_array().into_iter().flatten();
        let details =
            details.filter_map(|error| error.as_str().or(error["message"].as_str()).or(error["code"].as_str()));
        let parts: Vec<&str> =
            body["message"].as_str().into_iter().chain(details).filter(|part| !part.is_empty()).collect();
        if parts.is_empty() {
            let status = http::StatusCode::from_u16(self.status).ok();
            return status.and_then(|status| status.canonical_reason()).unwrap_or_default().to_owned();
        }
        parts.join(": ").split_whitespace().collect::<Vec<_>>().join(" ")
    }

    /// Whether the explanation holds these lower-case words. Forges give many refusals one status.
    pub fn says(&self, words: &str) -> bool {
        self.message().to_lowercase().contains(words)
    }
}
