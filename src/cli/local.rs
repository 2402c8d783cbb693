//! What `plan`, `apply` and `explain` read: a working tree, its config and ledger, and the clusters.

use anyhow::Result;
use jiff::Timestamp;

use super::common::Common;
use crate::config::Config;
use crate::history::Ledger;
use crate::model::Cluster;
use crate::plan::{self, Checkout, Request, Survey};
use crate::sizing::Mode;
use crate::tree::{self, Tree};
use crate::write;

#[derive(Clone, Copy)]
pub(super) enum Sources {
    RepositoryOnly,
    WithClusters,
}

pub(super) struct Local<'a> {
    common: &'a Common,
    tree: Tree,
    pub config: Config,
    clusters: Vec<Cluster>,
    ledger: Ledger,
}

impl<'a> Local<'a> {
    pub fn read(common: &'a Common, sources: Sources) -> Result<Self> {
        let (tree, config) = common.open()?;
        let clusters = match sources {
            Sources::RepositoryOnly => Vec::new(),
            Sources::WithClusters => crate::cluster::observe(&common.access(&config))?,
        };
        let ledger = Checkout::of(common.directory()?).map(|it| Ledger::local(&it.git_dir)).unwrap_or_default();
        Ok(Self { common, tree, config, clusters, ledger })
    }

    /// Mends the working tree after an `apply` that was killed.
    pub fn repair(&mut self) -> Result<()> {
        let edits = write::repairs(&self.tree, &self.config.read_only);
        tree::write(self.common.directory()?, &edits)?;
        for (file, text) in &edits {
            match text {
                Some(_) => tracing::info!("repaired {file}, which named a missing rightsized.yaml"),
                None => tracing::info!("removed {file}, which an interrupted run left"),
            }
        }
        self.tree = self.tree.with(&edits);
        Ok(())
    }

    pub fn survey(&self, preview: bool) -> Result<Survey<'_>> {
        plan::survey(Request {
            tree: &self.tree,
            config: &self.config,
            clusters: &self.clusters,
            checkout: Checkout::of(self.common.directory()?),
            ledger: &self.ledger,
            scope: self.common.scope(),
            mode: Mode { now: Timestamp::now(), preview, require_soak: false },
        })
    }
}
