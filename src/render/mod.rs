//! Turns an app's source into the objects that its deployer would apply.
//!
//! Repository content is untrusted. Another program sees only a scratch copy of an app's inputs, and only after they
//! have been checked against the limits and the allowed hosts.

mod artifact;
mod builtin;
mod cache;
mod confirm;
mod directory;
mod envsubst;
mod error;
pub mod helm;
mod inputs;
mod kustomize;
mod manifests;
mod misnamed;
mod outputs;
mod program;
mod references;
mod remote;
mod substitute;
#[cfg(test)]
mod tests;
mod tools;
mod uncertain;

use std::collections::BTreeSet;
use std::sync::Arc;

use serde_json::Value;

use self::cache::RenderCache;
pub use self::envsubst::with_defaults;
pub use self::error::Error;
use self::helm::{Charts, Downloads, Install, StagedChart};
pub use self::inputs::Inputs;
pub use self::manifests::flux_resources;
pub use self::misnamed::{is_misnamed_kustomization, misnamed_kustomization};
pub use self::references::{KUSTOMIZATION_FILES, References, kustomization_file, references};
pub use self::remote::host_of;
pub use self::tools::Rendered;
use self::tools::{Purpose, Tools};
use crate::config::Config;
use crate::model::{Release, RepoPath, Source};
use crate::shapes::Operator;
use crate::tree::Tree;

pub struct Renderer {
    tools: Tools,
    downloads: Downloads,
    cache: RenderCache,
}

impl Renderer {
    pub fn new(remote_hosts: &[String]) -> Self {
        Self { tools: Tools::new(remote_hosts), downloads: Downloads::default(), cache: RenderCache::default() }
    }

    /// With the config's hosts and time limit. Each rendered object of one of its `kinds` carries that kind's row.
    pub fn configured(config: &Config) -> Self {
        let mut renderer = Self::new(&config.remote_hosts);
        renderer.tools.time_limit = config.render_timeout().unwrap_or(renderer.tools.time_limit);
        renderer.tools.kinds = config.kinds();
        renderer
    }

    pub fn kinds(&self) -> &[Operator] {
        &self.tools.kinds
    }

    /// Whether a base or chart may be fetched from this URL.
    pub fn allows(&self, url: &str) -> bool {
        self.tools.hosts.permit(url, "").is_ok()
    }

    /// With the built-in reader, or else with the real tool.
    pub fn read(&self, tree: &Tree, source: &Source) -> Result<Rendered, Error> {
        self.render(tree, source, Purpose::Read)
    }

    /// With the real `kustomize` or `kubectl` where there is one.
    pub fn prove(&self, tree: &Tree, source: &Source) -> Result<Rendered, Error> {
        self.render(tree, source, Purpose::Prove)
    }

    /// As [`Self::prove`], but never from an earlier run of Helm, so that what a chart makes up at random differs.
    pub fn prove_again(&self, tree: &Tree, source: &Source) -> Result<Rendered, Error> {
        match source {
            Source::Directory(_) => self.prove(tree, source),
            _ => helm::stage(self.charts(), tree, source, Purpose::Prove)?.afresh().render(),
        }
    }

    /// As [`Self::read`], but a chart's objects may hold only what an inventory takes from them, and come from an
    /// earlier run. They are whole if a deployer's object is among them.
    pub fn read_reduced(&self, tree: &Tree, source: &Source) -> Result<Rendered, Error> {
        let around = match source {
            Source::Directory(_) => return self.read(tree, source),
            Source::Release(release) => self.around(tree, release)?,
            Source::Chart(_) => Arc::default(),
        };
        helm::reduced(&self.tools, &self.cache, &self.stage(tree, source)?.afresh(), &around)
    }

    /// For each, what [`Self::prove`] would give, or `None` if that must be asked. This takes fewer runs of kustomize.
    pub fn confirm(&self, wanted: &[(Tree, &Source)]) -> Vec<Option<Rendered>> {
        confirm::all(&self.tools, wanted)
    }

    /// What the directory of a release renders.
    pub fn around(&self, tree: &Tree, release: &Release) -> Result<Arc<[Value]>, Error> {
        helm::around(&self.tools, tree, release, Purpose::Read)
    }

    /// What the deployer of a chart or a release would give Helm. This runs no `helm template`.
    pub fn install(&self, tree: &Tree, source: &Source) -> Result<Install, Error> {
        helm::resolve(self.charts(), tree, source, Purpose::Read)
    }

    /// A chart that is ready to be rendered several times.
    pub fn stage(&self, tree: &Tree, source: &Source) -> Result<StagedChart<'_>, Error> {
        helm::stage(self.charts(), tree, source, Purpose::Read)
    }

    fn render(&self, tree: &Tree, source: &Source, purpose: Purpose) -> Result<Rendered, Error> {
        match source {
            Source::Directory(directory) => directory::render(&self.tools, tree, directory, purpose),
            Source::Chart(_) | Source::Release(_) => helm::stage(self.charts(), tree, source, purpose)?.render(),
        }
    }

    fn charts(&self) -> Charts<'_> {
        Charts { tools: &self.tools, downloads: &self.downloads }
    }
}

pub fn inputs(tree: &Tree, source: &Source) -> Result<Inputs, Error> {
    match source {
        Source::Directory(directory) => directory::inputs(tree, directory),
        Source::Chart(chart) => Ok(helm::inputs_of_chart(tree, chart)),
        Source::Release(release) => helm::inputs_of_release(tree, release),
    }
}

/// The files among its inputs. None if those cannot be listed.
pub fn input_files(tree: &Tree, source: &Source) -> BTreeSet<RepoPath> {
    inputs(tree, source).unwrap_or_default().files
}
