//! What a run is given.

use super::checkout::Checkout;
use super::scope::Scope;
use crate::config::Config;
use crate::history::Ledger;
use crate::model::Cluster;
use crate::sizing::Mode;
use crate::tree::Tree;

pub struct Request<'a> {
    pub tree: &'a Tree,
    pub config: &'a Config,
    /// None at all is an offline run, which only prunes and yields.
    pub clusters: &'a [Cluster],
    /// `None` for a directory with no history.
    pub checkout: Option<Checkout>,
    pub ledger: &'a Ledger,
    pub scope: Scope,
    pub mode: Mode,
}
