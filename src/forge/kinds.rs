//! The forges that there are.

use url::Url;

use super::client::ForgeKind;
use super::variables::EnvVariables;

/// Where two fit a CI job or a token, the later one counts: Gitea's runners set GitHub's variables too.
pub const KINDS: &[&ForgeKind] = &[&super::github::KIND, &super::gitea::KIND, &super::gitlab::KIND];

/// The kind of a forge that anyone can use, by its host.
pub fn public_forge(host: &str) -> Option<&'static ForgeKind> {
    KINDS.iter().copied().find(|kind| (kind.is_public)(host))
}

/// The server that runs this CI job.
pub fn job_server(variables: &EnvVariables) -> Option<(&'static ForgeKind, Url)> {
    KINDS.iter().rev().find_map(|&kind| Some((kind, Url::parse((kind.job_server)(variables)?).ok()?)))
}
