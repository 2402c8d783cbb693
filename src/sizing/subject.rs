//! What sizing is asked.

use std::sync::Arc;

use jiff::Timestamp;

use crate::config::Policy;
use crate::model::{Inventory, Past, Resource, Workload, WorkloadId};

/// One workload of one app, with all that git and the config say about it.
#[derive(Clone, Debug, Default)]
pub struct Subject {
    pub environment: String,
    pub app: String,
    /// Rendered from git, overrides included, after pruning and yielding.
    pub workload: Workload,
    /// Rollouts, in git or live, whose `workloadRef` is this workload.
    pub rollouts: Vec<Workload>,
    /// The live workloads that an operator or Flagger makes from it, and that run its pods.
    pub made: Vec<WorkloadId>,
    /// What git renders into this environment and namespace, its own app first.
    pub declared: Vec<Arc<Inventory>>,
    pub policy: Arc<Policy>,
    /// The indices of this environment's clusters that were read.
    pub clusters: Vec<usize>,
    /// The names of its clusters that were not.
    pub unread: Vec<String>,
    /// The index of the paired subject in the environment that it inherits from.
    pub inherits: Option<usize>,
    /// The containers and resources that a person gave values in this environment.
    pub hand_sized: Vec<(String, Resource)>,
    /// What the caller will not change. It is held with no finding.
    pub withheld: Vec<(String, Resource)>,
    pub past: Past,
    /// Its deployer has been told to apply no change.
    pub is_suspended: bool,
    /// Why its cuts wait for another environment, as a clause.
    pub waits_for: Option<String>,
}

impl Subject {
    /// Whether Flagger runs a copy of it, and it has pods of its own only during a rollout.
    pub fn has_primary(&self) -> bool {
        self.workload.operated.is_none() && !self.made.is_empty()
    }

    /// Every workload that may have its pods.
    pub fn ids(&self) -> impl Iterator<Item = &WorkloadId> {
        std::iter::once(&self.workload).chain(&self.rollouts).map(|it| &it.id).chain(&self.made)
    }

    /// Those whose usage speaks for it.
    pub fn evidence_targets(&self) -> impl Iterator<Item = &WorkloadId> {
        self.ids().skip(usize::from(self.has_primary()))
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Mode {
    pub now: Timestamp,
    /// Ignore the age of the evidence, and `upperBound`.
    pub preview: bool,
    /// Cuts wait until the ledger spans the soak.
    pub require_soak: bool,
}
