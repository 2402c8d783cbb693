//! The repository's apps as `init` and `doctor` see them: found and rendered, with no sizing.

use std::collections::BTreeSet;
use std::path::Path;

use rayon::prelude::*;

use crate::config::Config;
use crate::locate::{self, Located};
use crate::model::{App, Cluster};
use crate::plan::Checkout;
use crate::render::{self, Renderer};
use crate::tree::Tree;

pub struct Apps {
    pub listed: Vec<Located>,
    /// Those that Argo CD or Flux deploy and the config leaves out.
    pub unlisted: Vec<App>,
}

impl Apps {
    pub fn read(root: &Path, tree: &Tree, renderer: &Renderer, config: &Config, clusters: &[Cluster]) -> Self {
        let identity = Checkout::of(root).map(|each| each.identity);
        let discovery = locate::discover(tree, renderer, config, clusters, &identity.unwrap_or_default());
        Self { listed: discovery.read(renderer, tree), unlisted: discovery.unlisted }
    }

    /// The hosts of the remote bases and charts that the apps name and `renderer` refuses. Nothing is fetched.
    pub fn refused_hosts(&self, tree: &Tree, renderer: &Renderer) -> BTreeSet<String> {
        let inputs = self.listed.par_iter().filter_map(|each| render::inputs(tree, &each.app.source).ok());
        let refused = inputs.flat_map_iter(|inputs| inputs.remotes).filter(|url| !renderer.allows(url));
        refused.filter_map(|url| render::host_of(&url)).collect()
    }
}
