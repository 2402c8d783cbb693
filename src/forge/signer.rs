//! Whether the bot's commits are signed, and under which name.

use anyhow::Result;
use tracing::warn;

use super::client::Forge;
use super::variables::EnvVariables;
use crate::git::{SIGNING_KEY, Signer, SigningKey};

const NO_ACCOUNT: &str = "commits are signed, but the token has no account that could own the key, so the forge will \
    not show them as verified; set `pullRequests.author` to the key's owner";

/// `None` if no key is given. One that cannot be used is `BadInput`.
pub fn signing_key(variables: &EnvVariables) -> Result<Option<SigningKey>> {
    Ok(variables.secret(SIGNING_KEY)?.map(|text| SigningKey::parse(&text)).transpose()?)
}

/// A forge accepts a signature only from the committer's key. So unless the config names an author, who then commits
/// too, the committer is the token's account.
pub fn signer(variables: &EnvVariables, forge: Option<&dyn Forge>, has_author: bool) -> Result<Option<Signer>> {
    let Some(key) = signing_key(variables)? else { return Ok(None) };
    let account = forge.filter(|_| !has_author).map(Forge::committer).transpose()?;
    if account == Some(None) {
        warn!("{NO_ACCOUNT}");
    }
    Ok(Some(Signer { key, committer: account.flatten() }))
}
