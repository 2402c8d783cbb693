//! What came back for a request, and the error that it stands for.

use anyhow::{Context, Result, anyhow};
use reqwest::StatusCode;
use reqwest::header::HeaderMap;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::types::{Denied, Rejected};

/// How often one request is sent at most.
pub const ATTEMPTS: usize = 4;
pub const UNEXPECTED_FORM: &str = "the forge's answer has an unexpected form; check --forge and --api-url";

/// What a request gave, or the answer that was no success.
pub type Reply<T> = Result<T, Box<Answer>>;

#[derive(Debug, Default)]
pub struct Answer {
    /// The method and the URL.
    pub request: String,
    /// Zero if the connection was lost. The body is then the cause.
    pub status: u16,
    pub headers: HeaderMap,
    pub body: String,
}

impl Answer {
    /// A server's error or a lost connection: the request may have had its effect.
    pub fn is_unsure(&self) -> bool {
        self.status == 0 || self.status >= 500
    }

    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name)?.to_str().ok()
    }

    pub fn json<T: DeserializeOwned>(&self) -> Result<T> {
        serde_json::from_str(&self.body).context(UNEXPECTED_FORM)
    }

    /// The forge's own explanation on one line, or else the status's name.
    pub fn message(&self) -> String {
        let body: Value = self.json().unwrap_or_default();
        let details = body["errors"].as_array().into_iter().flatten();
        let details =
            details.filter_map(|error| error.as_str().or(error["message"].as_str()).or(error["code"].as_str()));
        // GitLab may give a list, or a list for each field, and OAuth's `error` where a scope is missing.
        let said = ["message", "error", "error_description"].into_iter().flat_map(|key| sentences(&body[key]));
        let parts: Vec<String> = said.chain(details.map(String::from)).filter(|part| !part.is_empty()).collect();
        if parts.is_empty() {
            let status = StatusCode::from_u16(self.status).ok();
            return status.and_then(|status| status.canonical_reason()).unwrap_or_default().to_owned();
        }
        parts.join(": ").split_whitespace().collect::<Vec<_>>().join(" ")
    }

    /// Whether the explanation holds these lower-case words. Forges give many refusals one status.
    pub fn says(&self, words: &str) -> bool {
        self.message().to_lowercase().contains(words)
    }

    pub fn into_reply(self) -> Reply<Self> {
        if (200..300).contains(&self.status) { Ok(self) } else { Err(Box::new(self)) }
    }

    /// The error for an answer that is no success. It says which `permissions` to give to the `login`.
    pub fn error(&self, login: &str, permissions: &str) -> anyhow::Error {
        let gave_up = |cause: &str| {
            let request = &self.request;
            anyhow!("{request} failed {ATTEMPTS} times: {cause}; check the forge's status, --api-url and HTTPS_PROXY")
        };
        match self.status {
            0 => gave_up(&self.body),
            401 => Denied(format!("{self}; {login} is wrong, has expired, or is for another server")).into(),
            403 if self.says("not permitted to create") => Denied(format!(
                "{self}; turn on Settings > Actions > General > \"Allow GitHub Actions to create and approve pull \
                 requests\", or use an App's token"
            ))
            .into(),
            403 => Denied(format!("{self}; give {login} {permissions}")).into(),
            // Forges hide a private repository from a token that may not read it.
            404 => Rejected(format!(
                "{self}; check the repository's URL and --api-url, and that {login} has {permissions}"
            ))
            .into(),
            400..=499 => Rejected(self.to_string()).into(),
            300..=399 => anyhow!("{self}; the API has moved, so give its new address as --api-url"),
            status => gave_up(&format!("{status} {}", self.message())),
        }
    }
}

fn sentences(value: &Value) -> Vec<String> {
    match value {
        Value::String(text) => vec![text.clone()],
        Value::Array(items) => items.iter().flat_map(sentences).collect(),
        Value::Object(fields) => {
            fields.iter().map(|(name, it)| format!("{name} {}", sentences(it).join(", "))).collect()
        }
        _ => Vec::new(),
    }
}

impl std::error::Error for Answer {}

impl std::fmt::Display for Answer {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(f, "{} answered {} {}", self.request, self.status, self.message())
    }
}
