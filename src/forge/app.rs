//! Reads a GitHub App's ID and key.

use anyhow::{Result, bail};
use jsonwebtoken::EncodingKey;
use octocrab::auth::AppAuth;
use octocrab::models::AppId;

use super::variables::EnvVariables;
use crate::model::BadInput;

pub fn credentials(id: &str, variables: &EnvVariables) -> Result<AppAuth> {
    let bad = |message: &str| BadInput(message.to_owned());
    let Some(pem) = variables.secret("RIGHTSIZER_APP_KEY")? else {
        bail!(bad("RIGHTSIZER_APP_ID is set, so set RIGHTSIZER_APP_KEY or RIGHTSIZER_APP_KEY_FILE too"));
    };
    let id = id.parse().map_err(|_| {
        bad("RIGHTSIZER_APP_ID is not a number; use the App ID from the App's settings, not its client ID")
    })?;
    let key = EncodingKey::from_rsa_pem(pem.as_bytes()).map_err(|_| {
        bad("the App's key is not an RSA key in PEM form; give the whole .pem file that GitHub generated")
    })?;
    Ok(AppAuth { app_id: AppId(id), key })
}
