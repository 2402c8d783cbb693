//! Acts as a GitHub App: signs with its key, and trades that for a token that is good for one repository.

use std::sync::{Mutex, PoisonError};

use anyhow::{Context, Result};
use jiff::{SignedDuration, Timestamp};
use jsonwebtoken::EncodingKey;
use octocrab::models::AppId;
use secrecy::SecretString;
use serde::Deserialize;
use serde_json::json;

use crate::forge::Denied;
use crate::forge::api::Api;
use crate::forge::http::{Reply, Request};
use crate::model::BadInput;

/// A token with less time left might expire during a push or the wait for a rate limit.
const MIN_LIFE: SignedDuration = SignedDuration::from_mins(15);

pub struct App {
    id: AppId,
    key: EncodingKey,
    owner: String,
    repository: String,
    token: Mutex<Option<(SecretString, Timestamp)>>,
}

impl App {
    pub fn new(id: &str, pem: &str, owner: &str, repository: &str) -> Result<Self> {
        let id = id.parse().map_err(|_| {
            BadInput(
                "RIGHTSIZER_APP_ID is not a number; use the App ID from the App's settings, not its client ID".into(),
            )
        })?;
        let key = EncodingKey::from_rsa_pem(pem.as_bytes()).map_err(|_| {
            BadInput(
                "the App's key is not an RSA key in PEM form; give the whole .pem file that GitHub generated".into(),
            )
        })?;
        Ok(Self { id: AppId(id), key, owner: owner.into(), repository: repository.into(), token: Mutex::default() })
    }

    pub fn login(&self, api: &Api) -> Result<String> {
        #[derive(Deserialize)]
        struct Integration {
            slug: String,
        }
        let app: Integration = self.call(api, &Request::get(api.url(&["app"])))?.json()?;
        Ok(format!("{}[bot]", app.slug))
    }

    pub fn installation_token(&self, api: &Api) -> Result<SecretString> {
        #[derive(Deserialize)]
        struct Installation {
            id: u64,
        }
        #[derive(Deserialize)]
        struct Token {
            token: String,
            expires_at: Timestamp,
        }
        let mut cached = self.token.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some((token, _)) =
            cached.as_ref().filter(|(_, expiry)| Timestamp::now().duration_until(*expiry) > MIN_LIFE)
        {
            return Ok(token.clone());
        }
        let url = api.url(&["repos", &self.owner, &self.repository, "installation"]);
        let installation: Installation = self.call(api, &Request::get(url))?.json()?;
        // A second token does no harm, so this POST may be repeated.
        let url = api.url(&["app", "installations", &installation.id.to_string(), "access_tokens"]);
        let issued: Token = self.call(api, &Request::post(url, json!({"repositories": [self.repository]})))?.json()?;
        Ok(cached.insert((issued.token.into(), issued.expires_at)).0.clone())
    }

    fn call(&self, api: &Api, request: &Request) -> Result<Reply> {
        let jwt = octocrab::auth::create_jwt(self.id, &self.key).context("cannot sign with the App's key")?;
        let reply = api.http.send(request, &jwt.into())?;
        let remedy = match reply.status {
            401 => format!("check that the key belongs to App {}, and this machine's clock", self.id),
            404 => format!("install App {} on {}/{}", self.id, self.owner, self.repository),
            _ => return api.check(request, reply),
        };
        Err(Denied(format!("{request} answered {} {}; {remedy}", reply.status, reply.message())).into())
    }
}
