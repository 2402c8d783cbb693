//! GET requests to an API server, with deadlines, retries and paging.

use std::time::Duration;

use backon::{ExponentialBuilder, Retryable};
use http::{Request, StatusCode, header};
use http_body_util::BodyExt;
use kube::client::{AuthError, Body};
use serde_json::Value;

use crate::cluster::items;

const JSON: &str = "application/json";
const PAGE_SIZE: usize = 500;
const ATTEMPTS: usize = 3;
const FIRST_PAUSE: Duration = Duration::from_millis(250);
const LONGEST_PAUSE: Duration = Duration::from_secs(10);

#[derive(Debug, thiserror::Error)]
pub enum ApiFailure {
    #[error("it refused the credentials (401); log in again, or replace the token or certificate")]
    Unauthorized,
    /// With the account's name, if the server gave it.
    #[error("it forbids even the list of its API groups (403); check that the kubeconfig's user has credentials")]
    Forbidden(Option<String>),
    #[error("its continue token expired again and again; read fewer namespaces at a time with `--namespace`")]
    Expired,
    #[error("it answered {0}; try again later")]
    Status(String),
    /// With how long it asks to be left alone.
    #[error("it answered {0}; try again later")]
    Busy(String, Option<Duration>),
    #[error("{0}; check the address, the network and the certificate with `kubectl version`")]
    Unreachable(String),
    #[error("it did not answer in {0:?}; try again, or allow more with RIGHTSIZER_CLUSTER_TIMEOUT")]
    TimedOut(Duration),
    #[error("its answer is not that of a Kubernetes API server; check the address and any proxy")]
    NotKubernetes,
}

impl ApiFailure {
    /// Whether other kinds would fare no better.
    pub fn is_general(&self) -> bool {
        !matches!(self, Self::Forbidden(_) | Self::Expired | Self::Status(_) | Self::Busy(..))
    }
}

pub struct ApiClient {
    pub client: kube::Client,
    /// Whole, to be compared with destinations. It is never shown.
    pub url: String,
    /// Host and port.
    pub server: String,
    pub timeout: Duration,
}

impl ApiClient {
    pub async fn json(&self, path: &str) -> Result<Value, ApiFailure> {
        self.json_as(path, JSON).await
    }

    pub async fn json_as(&self, path: &str, accept: &str) -> Result<Value, ApiFailure> {
        serde_json::from_slice(&self.get(path, accept).await?).map_err(|_| ApiFailure::NotKubernetes)
    }

    /// Folds every item into a fresh `T`. Pages of two reads do not add up, so an expired token starts it afresh.
    pub async fn list<T: Default>(&self, path: &str, each: impl Fn(&mut T, Value)) -> Result<T, ApiFailure> {
        for _ in 0..ATTEMPTS {
            match self.pages(path, &each).await {
                Err(ApiFailure::Expired) => {}
                done => return done,
            }
        }
        Err(ApiFailure::Expired)
    }

    async fn pages<T: Default>(&self, path: &str, each: &impl Fn(&mut T, Value)) -> Result<T, ApiFailure> {
        let mut folded = T::default();
        let mut query = String::new();
        loop {
            let body = self.get(&format!("{path}?limit={PAGE_SIZE}{query}"), JSON).await?;
            let page =
                items::stream(&body, &mut |item| each(&mut folded, item)).map_err(|_| ApiFailure::NotKubernetes)?;
            let next = match page["metadata"]["continue"].as_str() {
                _ if page["items"].is_null() => return Err(ApiFailure::NotKubernetes),
                None | Some("") => return Ok(folded),
                Some(token) => {
                    format!("&continue={}", String::from_iter(url::form_urlencoded::byte_serialize(token.as_bytes())))
                }
            };
            // A proxy that drops the query would serve the first page for ever.
            if next == query {
                return Err(ApiFailure::NotKubernetes);
            }
            query = next;
        }
    }

    async fn get(&self, path: &str, accept: &str) -> Result<Vec<u8>, ApiFailure> {
        let once = || async {
            tokio::time::timeout(self.timeout, self.send(path, accept))
                .await
                .unwrap_or(Err(ApiFailure::TimedOut(self.timeout)))
        };
        once.retry(ExponentialBuilder::new().with_min_delay(FIRST_PAUSE).with_max_times(ATTEMPTS - 1))
            .sleep(tokio::time::sleep)
            .when(|failure| matches!(failure, ApiFailure::Busy(..) | ApiFailure::Unreachable(_)))
            .adjust(|failure, usual| match failure {
                ApiFailure::Busy(_, Some(asked)) => usual.and(Some(LONGEST_PAUSE.min(*asked))),
                _ => usual,
            })
            .await
    }

    async fn send(&self, path: &str, accept: &str) -> Result<Vec<u8>, ApiFailure> {
        let unreachable = |error| ApiFailure::Unreachable(describe(&error));
        let request = Request::get(path)
            .header(header::ACCEPT, accept)
            .header(header::USER_AGENT, concat!("rightsizer/", env!("CARGO_PKG_VERSION")))
            .body(Body::empty())
            .map_err(|error| unreachable(kube::Error::HttpError(error)))?;
        tracing::debug!("GET {}{path}", self.server);
        let (head, body) = self.client.send(request).await.map_err(unreachable)?.into_parts();
        let body = body.collect().await.map_err(unreachable)?.to_bytes();
        if head.status.is_success() { Ok(body.into()) } else { Err(failure(&head, &body)) }
    }
}

fn failure(head: &http::response::Parts, body: &[u8]) -> ApiFailure {
    let status: Value = serde_json::from_slice(body).unwrap_or_default();
    let message = status["message"].as_str().unwrap_or_default();
    let answer = match String::from_iter(message.chars().take(200)).as_str() {
        "" => head.status.to_string(),
        message => format!("{} ({message})", head.status),
    };
    match head.status {
        StatusCode::UNAUTHORIZED => ApiFailure::Unauthorized,
        StatusCode::FORBIDDEN => {
            let user = message.split_once("User \"").and_then(|(_, rest)| rest.split_once('"'));
            ApiFailure::Forbidden(user.map(|(name, _)| name.to_owned()))
        }
        StatusCode::GONE => ApiFailure::Expired,
        code if code == StatusCode::TOO_MANY_REQUESTS || code.is_server_error() => {
            let seconds = head.headers.get(header::RETRY_AFTER).and_then(|value| value.to_str().ok()?.parse().ok());
            ApiFailure::Busy(answer, seconds.map(Duration::from_secs))
        }
        _ => ApiFailure::Status(answer),
    }
}

/// An error's root cause. A plugin's output is left out, since that is where it prints the token.
pub fn describe(error: &kube::Error) -> String {
    let causes = || std::iter::successors(Some(error as &dyn std::error::Error), |error| error.source());
    match causes().find_map(|cause| cause.downcast_ref::<AuthError>()) {
        Some(AuthError::AuthExecRun { out, .. }) => format!("the credential plugin failed ({})", out.status),
        Some(AuthError::AuthExecParse(_)) => "the credential plugin printed no ExecCredential".to_owned(),
        _ => causes().last().map(ToString::to_string).unwrap_or_default(),
    }
}
