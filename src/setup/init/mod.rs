//! `init`: a first config, and VPAs for the workloads that have none. It yields edits, and writes nothing itself.

mod config_text;
mod environments;
mod releases;
mod roots;
mod vpas;

use std::path::Path;

use anyhow::{Context, Result};

use super::apps::Apps;
use crate::config::{self, Config};
use crate::model::{Cluster, Code, RepoPath};
use crate::plan::Scope;
use crate::render::Renderer;
use crate::tree::{Edits, Tree};

pub use vpas::Added;

/// A config for a repository that has none.
pub struct FirstConfig {
    pub text: String,
    /// What `text` says, less its hosts, which wait for the user's review.
    pub config: Config,
    pub apps: usize,
    pub environments: Vec<String>,
    pub remote_hosts: Vec<String>,
    /// What the user should check, or what was left out and why.
    pub notes: Vec<String>,
}

/// The hosts come from the repository and nobody has allowed them yet, so nothing is fetched.
pub fn draft(root: &Path, tree: &Tree, clusters: &[Cluster]) -> Result<FirstConfig> {
    let renderer = Renderer::new(&[]);
    let mut apps = Apps::read(root, tree, &renderer, &Config::default(), clusters);
    let found = releases::find(tree, &renderer, clusters);
    let failures = apps.listed.iter().flat_map(|each| &each.findings).filter(|each| each.code == Code::RenderFailed);
    let mut notes: Vec<String> = failures.map(|finding| finding.message.clone()).chain(found.notes).collect();

    // Listing one app turns discovery off for all, so apps are listed only if some cannot be discovered.
    let lists_apps = !found.releases.is_empty();
    let environments = environments::arrange(tree, &apps.listed, &found.releases);
    apps.listed.extend(found.releases.into_iter().map(|release| release.located));
    let roots = roots::suggest(tree, &apps.listed);
    if !roots.is_empty() {
        notes.push(
            "A chart here renders Argo CD's or Flux's objects, and nothing was seen to deploy it. Check the `roots` \
            that the config suggests."
                .to_owned(),
        );
    }
    let remote_hosts = Vec::from_iter(apps.refused_hosts(tree, &renderer));
    let text = config_text::write(&environments, lists_apps, &roots, &remote_hosts);
    let parsed = config::parse(&text, config::FILE_NAME);
    let mut config = parsed.context("the drafted config is not valid; please report this as a bug")?;
    config.remote_hosts.clear();
    let apps = environments.values().map(|environment| environment.apps).sum();
    Ok(FirstConfig { text, config, apps, environments: environments.into_keys().collect(), remote_hosts, notes })
}

impl FirstConfig {
    pub fn edits(&self) -> Edits {
        Edits::from([(RepoPath::root().child(config::FILE_NAME), Some(self.text.clone()))])
    }
}

pub fn add_vpas(root: &Path, tree: &Tree, config: &Config, clusters: &[Cluster], scope: &Scope) -> Added {
    let renderer = Renderer::configured(config);
    vpas::add(tree, &renderer, &config.read_only, &Apps::read(root, tree, &renderer, config, clusters), clusters, scope)
}
