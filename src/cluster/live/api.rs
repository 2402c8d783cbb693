//! GET requests to an API server, with deadlines, retries and paging.

use std::time::Duration;

use http::{Request, StatusCode, header};
use http_body_util::BodyExt;
use kube::client::Body;
use serde_json::Value;

use super::connect::describe;
use crate::cluster::items;

const PAGE_SIZE: usize = 500;
const ATTEMPTS: u32 = 3;
const FIRST_PAUSE: Duration = Duration::from_millis(250);
const LONGEST_PAUSE: Duration = Duration::from_secs(10);

#[derive(Debug, thiserror::Error)]
pub enum Failure {
    #[error("it refused the credentials (401); log in again, or replace the token or certificate")]
    Unauthorized,
    /// With the account's name, if the server gave it.
    #[error("it forbids even the list of its API groups (403); check that the kubeconfig's user has credentials")]
    Forbidden(Option<String>),
    #[error("its continue token expired again and again; read fewer namespaces at a time with `--namespace`")]
    Expired,
    #[error("it answered {0}; try again later")]
    Status(String),
    #[error("{0}; check the address, the network and the certificate with `kubectl version`")]
    Unreachable(String),
    #[error("it did not answer in {0:?}; try again, or allow more with RIGHTSIZER_CLUSTER_TIMEOUT")]
    TimedOut(Duration),
    #[error("its answer is not that of a Kubernetes API server; check the address and any proxy")]
    NotKubernetes,
}

impl Failure {
    /// Whether other kinds would fare no better.
    pub fn is_general(&self) -> bool {
        !matches!(self, Self::Forbidden(_) | Self::Expired | Self::Status(_))
    }
}

pub struct Api {
    client: kube::Client,
    /// Host and port.
    pub server: String,
    timeout: Duration,
}

impl Api {
    pub fn new(client: kube::Client, server: String, timeout: Duration) -> Self {
        Self { client, server, timeout }
    }

    pub async fn json(&self, path: &str) -> Result<Value, Failure> {
        serde_json::from_slice(&self.get(path).await?).map_err(|_| Failure::NotKubernetes)
    }

    /// Folds every item into a fresh `T`. Pages of two reads do not add up, so an expired token starts it afresh.
    pub async fn list<T: Default>(&self, path: &str, each: impl Fn(&mut T, Value)) -> Result<T, Failure> {
        for _ in 0..ATTEMPTS {
            match self.pages(path, &each).await {
                Err(Failure::Expired) => {}
                done => return done,
            }
        }
        Err(Failure::Expired)
    }

    async fn pages<T: Default>(&self, path: &str, each: &impl Fn(&mut T, Value)) -> Result<T, Failure> {
        let mut folded = T::default();
        let mut query = String::new();
        loop {
            let body = self.get(&format!("{path}?limit={PAGE_SIZE}{query}")).await?;
            let page = items::stream(&body, &mut |item| each(&mut folded, item)).map_err(|_| Failure::NotKubernetes)?;
            let next = match page["metadata"]["continue"].as_str() {
                _ if page["items"].is_null() => return Err(Failure::NotKubernetes),
                None | Some("") => return Ok(folded),
                Some(token) => {
                    format!("&continue={}", String::from_iter(url::form_urlencoded::byte_serialize(token.as_bytes())))
                }
            };
            // A proxy that drops the query would serve the first page for ever.
            if next == query {
                return Err(Failure::NotKubernetes);
            }
            query = next;
        }
    }

    async fn get(&self, path: &str) -> Result<Vec<u8>, Failure> {
        let mut attempt = 1;
        loop {
            let reply = tokio::time::timeout(self.timeout, self.send(path)).await;
            let (failure, asked) = match reply.map_err(|_| Failure::TimedOut(self.timeout))? {
                Ok(reply) if reply.status.is_success() => return Ok(reply.body),
                Ok(reply) if reply.is_passing() => (reply.failure(), reply.retry_after),
                Ok(reply) => return Err(reply.failure()),
                Err(error) => (Failure::Unreachable(describe(&error)), None),
            };
            if attempt == ATTEMPTS {
                return Err(failure);
            }
            tokio::time::sleep(asked.unwrap_or(FIRST_PAUSE * attempt).min(LONGEST_PAUSE)).await;
            attempt += 1;
        }
    }

    async fn send(&self, path: &str) -> Result<Reply, kube::Error> {
        let request = Request::get(path)
            .header(header::ACCEPT, "application/json")
            .header(header::USER_AGENT, concat!("rightsizer/", env!("CARGO_PKG_VERSION")))
            .body(Body::empty());
        let (head, body) = self.client.send(request.map_err(kube::Error::HttpError)?).await?.into_parts();
        let seconds = head.headers.get(header::RETRY_AFTER).and_then(|value| value.to_str().ok()?.parse().ok());
        let body = body.collect().await?.to_bytes().into();
        Ok(Reply { status: head.status, retry_after: seconds.map(Duration::from_secs), body })
    }
}

struct Reply {
    status: StatusCode,
    retry_after: Option<Duration>,
    body: Vec<u8>,
}

impl Reply {
    fn is_passing(&self) -> bool {
        self.status == StatusCode::TOO_MANY_REQUESTS || self.status.is_server_error()
    }

    fn failure(&self) -> Failure {
        let status: Value = serde_json::from_slice(&self.body).unwrap_or_default();
        let message = status["message"].as_str().unwrap_or_default();
        match self.status {
            StatusCode::UNAUTHORIZED => Failure::Unauthorized,
            StatusCode::FORBIDDEN => {
                let user = message.split_once("User \"").and_then(|(_, rest)| rest.split_once('"'));
                Failure::Forbidden(user.map(|(name, _)| name.to_owned()))
            }
            StatusCode::GONE => Failure::Expired,
            other if message.is_empty() => Failure::Status(other.to_string()),
            other => Failure::Status(format!("{other} ({})", String::from_iter(message.chars().take(200)))),
        }
    }
}
