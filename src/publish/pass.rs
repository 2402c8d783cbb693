//! What the stages of one pass over the repository share.

use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use anyhow::Result;
use jiff::Timestamp;

use crate::cluster;
use crate::config::Config;
use crate::forge::{self, Forge, PullRequest};
use crate::git::{Author, Base, Mirror};
use crate::lifecycle::{Marker, Progress};
use crate::model::RepoPath;
use crate::plan::Scope;

#[derive(Clone, Default)]
pub struct RunSettings {
    /// A URL, a bare repository or a checkout.
    pub repo: String,
    /// `None` is the remote's default branch.
    pub base: Option<String>,
    /// A file on this machine, in place of the base branch's config.
    pub config: Option<PathBuf>,
    /// Its `configured` is filled in from the config, on each run.
    pub access: cluster::Access,
    pub scope: Scope,
    pub forge: forge::ForgeOptions,
    pub dry_run: bool,
    /// Once it is set, a run finishes the pull request that it is at and leaves the rest to the next.
    pub stop: Arc<AtomicBool>,
}

pub struct Pass<'a> {
    pub settings: &'a RunSettings,
    pub mirror: &'a Mirror,
    pub forge: Option<&'a dyn Forge>,
    /// The account that the token acts as. Empty without a forge.
    pub me: String,
    pub base: Base,
    pub config: &'a Config,
    pub now: Timestamp,
}

impl Pass<'_> {
    pub fn author(&self) -> Author {
        let configured = self.config.pull_requests.author.clone();
        configured.map_or_else(Author::default, |author| Author { name: author.name, email: author.email })
    }

    /// The marker in a body, which counts only on a pull request that the bot opened.
    pub fn marker_of(&self, pull: &PullRequest) -> Option<Marker> {
        Marker::in_body(&pull.body).ok().flatten().filter(|_| pull.author == self.me)
    }

    pub fn progress_of(&self, pull: &PullRequest) -> Progress {
        self.marker_of(pull).unwrap_or_default().progress
    }

    /// Whether the remote's base branch now differs from the planned one in the config or in any of these files.
    pub fn base_has_changed<'f>(&self, mut files: impl Iterator<Item = &'f RepoPath>) -> Result<bool> {
        if !self.mirror.has_moved(&self.base)? {
            return Ok(false);
        }
        let Some(head) = self.mirror.fetch(&format!("refs/heads/{}", self.base.branch))? else { return Ok(true) };
        let changed = self.mirror.changed_files(self.base.head, head)?;
        let is_config = |file: &RepoPath| file.as_str().starts_with(".rightsizer.");
        Ok(files.any(|file| changed.contains(file)) || changed.iter().any(is_config))
    }
}
