//! Locates and decides, in order. What was observed comes in; a [`Survey`] goes out, from which edits are proposed.

mod apps;
mod checkout;
mod delays;
mod environments;
mod inherit;
mod order;
mod past;
mod scope;
mod subjects;
mod survey;
mod unused;

use anyhow::Result;

pub use crate::deployers::Identity;
pub use checkout::Checkout;
pub use environments::Environments;
pub use order::OpenChange;
pub use scope::{Scope, Shard};
pub use survey::{Proposal, Survey, Upkeep};
pub use unused::unused_config;

use crate::config::Config;
use crate::history::Ledger;
use crate::model::Cluster;
use crate::render::Renderer;
use crate::sizing::{self, Mode};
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

pub fn survey(request: Request<'_>) -> Result<Survey<'_>> {
    let renderer = Renderer::new(&request.config.remote_hosts).with_time_limit(request.config.render_timeout());
    let environments = Environments::new(request.config, request.clusters, request.scope.clone())?;
    let mut apps = apps::locate(&request, &renderer, &environments)?;

    let mut roster = subjects::gather(&apps, &environments);
    inherit::pair(&mut roster, &apps, &renderer, request.tree, request.config);
    past::recall_ledger(&mut roster, &apps, &request);
    let mut decisions = sizing::decide(&roster.subjects, request.clusters, request.mode);
    // Git's history is dear, so it is read just for what would change, and for what a recent commit may have harmed.
    if past::recall_history(&mut roster, &decisions, &apps, &renderer, &request) {
        decisions = sizing::decide(&roster.subjects, request.clusters, request.mode);
    }

    let mut findings = std::mem::take(&mut apps.findings);
    findings.extend(environments.findings());
    findings.extend(sizing::data_gaps(&roster.subjects, request.clusters));
    let mut survey = Survey::new(request, renderer, environments, apps, roster, decisions, findings);
    survey.order(&[], |_, _, _, _| false);
    Ok(survey)
}
