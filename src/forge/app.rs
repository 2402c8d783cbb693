//! Acts as a GitHub App: signs with its key, and trades that for a token that is good for one repository.
//!
//! octocrab only signs. The token that it would fetch is good for every repository that the App is installed on.

use std::sync::{Mutex, PoisonError};

use anyhow::{Context, Result, bail};
use jiff::{SignedDuration, Timestamp};
use jsonwebtoken::EncodingKey;
use octocrab::models::AppId;
use reqwest::Method;
use secrecy::SecretString;
use serde::Deserialize;
use serde_json::{Value, json};

use super::http::Http;
use super::types::Denied;
use super::variables::EnvVariables;
use crate::model::BadInput;

/// A token with less time left might expire during a push or the wait for a rate limit.
const MIN_LIFE: SignedDuration = SignedDuration::from_mins(15);
pub const PERMISSIONS: &str =
    "`contents: write` and `pull-requests: write` on the repository (to comment, only the latter)";

pub struct GithubApp {
    id: AppId,
    key: EncodingKey,
    owner: String,
    name: String,
    issued: Mutex<Option<IssuedToken>>,
}

#[derive(Deserialize)]
struct IssuedToken {
    token: String,
    expires_at: Timestamp,
}

impl GithubApp {
    pub fn new(id: &str, variables: &EnvVariables, owner: &str, name: &str) -> Result<Self> {
        let bad = |message: &str| BadInput(message.to_owned());
        let pem = match (variables.get("RIGHTSIZER_APP_KEY"), variables.get("RIGHTSIZER_APP_KEY_FILE")) {
            (Some(key), _) => key.to_owned(),
            // The value is not shown: it may be the key itself, put in the wrong variable.
            (None, Some(file)) => std::fs::read_to_string(file)
                .map_err(|error| bad(&format!("cannot read the file that RIGHTSIZER_APP_KEY_FILE names: {error}")))?,
            _ => bail!(bad("RIGHTSIZER_APP_ID is set, so set RIGHTSIZER_APP_KEY or RIGHTSIZER_APP_KEY_FILE too")),
        };
        let id = id.parse().map_err(|_| {
            bad("RIGHTSIZER_APP_ID is not a number; use the App ID from the App's settings, not its client ID")
        })?;
        let key = EncodingKey::from_rsa_pem(pem.as_bytes()).map_err(|_| {
            bad("the App's key is not an RSA key in PEM form; give the whole .pem file that GitHub generated")
        })?;
        Ok(Self { id: AppId(id), key, owner: owner.into(), name: name.into(), issued: Mutex::default() })
    }

    pub fn login(&self, http: &Http) -> Result<String> {
        let app = self.call(http, Method::GET, &["app"], Value::Null)?;
        Ok(format!("{}[bot]", app["slug"].as_str().context("GitHub does not say what the App is called")?))
    }

    pub fn token(&self, http: &Http) -> Result<SecretString> {
        let mut issued = self.issued.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(fresh) = issued.as_ref().filter(|it| Timestamp::now().duration_until(it.expires_at) > MIN_LIFE) {
            return Ok(fresh.token.as_str().into());
        }
        let installation =
            self.call(http, Method::GET, &["repos", &self.owner, &self.name, "installation"], Value::Null)?;
        // A second token does no harm, so this POST may be repeated.
        let path = ["app", "installations", &installation["id"].to_string(), "access_tokens"];
        let answer = self.call(http, Method::POST, &path, json!({"repositories": [self.name]}))?;
        Ok(issued.insert(serde_json::from_value(answer)?).token.as_str().into())
    }

    fn call(&self, http: &Http, method: Method, path: &[&str], body: Value) -> Result<Value> {
        let jwt = octocrab::auth::create_jwt(self.id, &self.key).context("cannot sign with the App's key")?;
        let answer = http.send(&method, &http.url(path), &body, &jwt.into())?;
        let remedy = match answer.status {
            401 => format!("check that the key belongs to App {}, and this machine's clock", self.id),
            404 => format!("install App {} on {}/{}", self.id, self.owner, self.name),
            _ => return answer.check("the App", PERMISSIONS)?.json(),
        };
        bail!(Denied(format!("{answer}; {remedy}")))
    }
}
