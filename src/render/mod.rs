//! Turns an app's source into the objects that its deployer would apply.
//!
//! Repository content is untrusted. Another program sees only a scratch copy of an app's inputs, and only after they
//! have been checked against the limits and the allowed hosts.

mod artifact;
mod builtin;
mod directory;
mod envsubst;
pub mod helm;
mod inputs;
mod kustomize;
mod manifests;
mod program;
mod references;
mod remote;
mod substitute;
#[cfg(test)]
mod tests;
mod uncertain;

use std::sync::OnceLock;
use std::time::Duration;

use serde_json::Value;

pub use self::envsubst::with_defaults;
pub use self::inputs::{Inputs, inputs};
use self::kustomize::Kustomize;
pub use self::manifests::flux_resources;
pub use self::references::{KUSTOMIZATION_FILES, References, kustomization_file, references};
use self::remote::Hosts;
pub use self::remote::host_of;
use crate::model::{Engine, Finding, Source};
use crate::tree::Tree;

/// For one run of another program.
const TIME_LIMIT: Duration = Duration::from_secs(120);

#[derive(Clone, Debug)]
pub struct Rendered {
    pub objects: Vec<Value>,
    pub engine: Engine,
    pub warnings: Vec<Finding>,
}

/// No message holds a rendered value or a file's content.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    #[error("{0}")]
    Failed(String),
    /// The renderer gave no verdict: it was stopped or killed, or had no scratch directory. The next try may work.
    #[error("{0}")]
    Aborted(String),
    /// The app needs a host that the config does not allow. The message names the host and the setting.
    #[error("{0}")]
    RemoteHost(String),
    /// The app may well be sound, but needs something that is never run, such as a plugin.
    #[error("{0}")]
    Unsupported(String),
    /// This machine lacks the program that renders the app. The message says which to install.
    #[error("{0}")]
    NoProgram(String),
}

impl Error {
    fn aborted(error: anyhow::Error) -> Self {
        Self::Aborted(format!("{error:#}"))
    }
}

impl From<anyhow::Error> for Error {
    fn from(error: anyhow::Error) -> Self {
        Self::Failed(format!("{error:#}"))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Purpose {
    Read,
    Prove,
}

pub struct Renderer {
    hosts: Hosts,
    time_limit: Duration,
    kustomize: OnceLock<Option<Kustomize>>,
    downloads: helm::Downloads,
}

impl Renderer {
    pub fn new(remote_hosts: &[String]) -> Self {
        Self {
            hosts: Hosts::new(remote_hosts),
            time_limit: TIME_LIMIT,
            kustomize: OnceLock::new(),
            downloads: helm::Downloads::default(),
        }
    }

    /// `None` keeps the default.
    pub fn with_time_limit(self, limit: Option<Duration>) -> Self {
        Self { time_limit: limit.unwrap_or(self.time_limit), ..self }
    }

    /// Whether a base or chart may be fetched from this URL.
    pub fn allows(&self, url: &str) -> bool {
        self.hosts.permit(url, "").is_ok()
    }

    /// With the built-in reader, or else with the real tool.
    pub fn read(&self, tree: &Tree, source: &Source) -> Result<Rendered, Error> {
        self.render(tree, source, Purpose::Read)
    }

    /// With the real `kustomize` or `kubectl` where there is one.
    pub fn prove(&self, tree: &Tree, source: &Source) -> Result<Rendered, Error> {
        self.render(tree, source, Purpose::Prove)
    }

    fn render(&self, tree: &Tree, source: &Source, purpose: Purpose) -> Result<Rendered, Error> {
        match source {
            Source::Directory(directory) => self.directory(tree, directory, purpose),
            Source::Chart(_) | Source::Release(_) => self.chart(tree, source, purpose),
        }
    }

    fn kustomize(&self) -> Option<&Kustomize> {
        self.kustomize.get_or_init(Kustomize::find).as_ref()
    }
}

/// A field's text, or nothing.
fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}
