//! Chooses the forge from the remote's URL, the flags and the environment.

use std::collections::BTreeMap;

use anyhow::{Result, bail};

use super::{Forge, GitCredentials};

#[derive(Debug, Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub enum Kind {
    /// GitHub, or GitHub Enterprise Server
    Github,
    /// Gitea or Forgejo
    #[value(alias = "forgejo")]
    Gitea,
    /// Push branches, and open no pull requests
    None,
}

/// The flags of every command that talks to a forge.
#[derive(Debug, Clone, Default, clap::Args)]
#[group(id = "forge-options")]
pub struct Options {
    /// Where pull requests live [default: told from the remote's URL]
    #[arg(long, value_enum, value_name = "FORGE")]
    pub forge: Option<Kind>,

    /// The forge's API, such as https://git.example.com/api/v1 [default: told from the remote's URL]
    #[arg(long, value_name = "URL")]
    pub api_url: Option<String>,
}

/// The environment variables that hold tokens and say where a CI job runs.
#[derive(Clone, Default)]
pub struct Variables(BTreeMap<String, String>);

impl Variables {
    pub fn from_env() -> Self {
        Self::of(std::env::vars_os().filter_map(|(name, value)| name.into_string().ok().zip(value.into_string().ok())))
    }

    pub fn of(pairs: impl IntoIterator<Item = (impl Into<String>, impl Into<String>)>) -> Self {
        Self(pairs.into_iter().map(|(name, value)| (name.into(), value.into())).collect())
    }
}

/// The forge that holds `remote`, without calling it yet. `None` under `--forge none`, and for a local path.
///
/// An unknown host is `BadInput`. A missing token is `Denied`.
pub fn connect(remote: &str, options: &Options, variables: &Variables) -> Result<Option<Box<dyn Forge>>> {
    if options.forge == Some(Kind::None) || (options.forge.is_none() && std::path::Path::new(remote).exists()) {
        return Ok(None);
    }
    bail!("no client for this forge is built in")
}

/// What git may send to `remote` where no forge is connected: under `--forge none`, or to deepen a checkout.
pub fn git_credentials(remote: &str, variables: &Variables) -> Option<GitCredentials> {
    let token = variables.0.get("RIGHTSIZER_TOKEN").filter(|_| remote.starts_with("http"))?;
    Some(GitCredentials { username: "x-access-token".into(), password: token.clone().into() })
}
