//! What every check may ask.

use jiff::Timestamp;

use super::revisions::Revisions;
use crate::evidence::Recommenders;
use crate::history::Ledger;
use crate::model::{App, Cluster, Finding, Owners, WorkloadId};
use crate::plan::Environments;
use crate::render::Renderer;

pub struct ReviewContext<'a> {
    pub revisions: &'a Revisions,
    pub environments: Environments<'a>,
    /// Of each of the given clusters.
    pub recommenders: Vec<Recommenders<'a>>,
    pub owners: Vec<Owners<'a>>,
    pub ledger: &'a Ledger,
    pub renderer: Renderer,
    pub now: Timestamp,
}

impl ReviewContext<'_> {
    /// Says which workload a finding is about.
    pub fn about(&self, finding: Finding, app: &App, workload: &WorkloadId) -> Finding {
        finding.environment(&self.environments.name_of(app, workload)).app(&app.id).workload(workload)
    }

    pub fn is_in_scope(&self, finding: &Finding) -> bool {
        let scope = &self.environments.scope;
        finding.environment.as_deref().is_none_or(|name| scope.has_environment(name))
            && finding.workload.as_ref().is_none_or(|workload| self.environments.has_namespace(&workload.namespace))
    }

    /// Those of the environment's clusters that were given.
    pub fn clusters(&self, environment: &str) -> impl Iterator<Item = &Cluster> {
        self.environments.clusters_of(environment).0.into_iter().filter_map(|at| self.environments.clusters.get(at))
    }

    pub fn recommenders(&self, environment: &str) -> impl Iterator<Item = (&Recommenders<'_>, &Owners<'_>)> {
        let clusters = self.environments.clusters_of(environment).0.into_iter();
        clusters.filter_map(|at| self.recommenders.get(at).zip(self.owners.get(at)))
    }
}
