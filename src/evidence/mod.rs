//! The sources of evidence, and the one choice of those that speak for a workload.

mod advice;
mod choice;
mod prometheus;
mod rule;
mod vpa;

use std::collections::BTreeMap;

use self::advice::EvidenceSource;
use crate::model::{Cluster, WorkloadId};

pub use advice::{Advice, Cap, Declared, Need, Question, Recommender, SourcePolicy};
pub use choice::consult;
pub use prometheus::forget_deleted;
pub use vpa::is_floor;

const SOURCES: &[EvidenceSource] = &[vpa::SOURCE, prometheus::SOURCE];

/// The workloads that have a recommender in this cluster.
pub fn targets(cluster: &Cluster) -> impl Iterator<Item = &WorkloadId> {
    SOURCES.iter().flat_map(|source| (source.targets)(cluster))
}

/// Those of one cluster.
pub struct Recommenders<'a>(BTreeMap<WorkloadId, Vec<Box<dyn Recommender + 'a>>>);

impl<'a> Recommenders<'a> {
    pub fn new(cluster: &'a Cluster) -> Self {
        let mut by_target: BTreeMap<_, Vec<_>> = BTreeMap::new();
        for recommender in SOURCES.iter().flat_map(|source| (source.recommenders)(cluster)) {
            by_target.entry(recommender.target().clone()).or_default().push(recommender);
        }
        Self(by_target)
    }

    pub fn all(&'a self) -> impl Iterator<Item = &'a dyn Recommender> {
        self.0.values().flatten().map(|it| &**it)
    }

    /// Those of a workload, and of the Rollouts that borrow its template.
    pub fn of<'i>(
        &'a self,
        workload: &WorkloadId,
        rollouts: impl Iterator<Item = &'i WorkloadId>,
    ) -> Vec<&'a dyn Recommender> {
        let mut found: Vec<_> = rollouts.flat_map(|rollout| self.on(rollout)).collect();
        // The Rollout owns the pods, so a recommender on the workload that it refers to usually sees none.
        let is_borrowed = !found.is_empty();
        found.extend(self.on(workload).filter(|it| !is_borrowed || !(it.is_idle() || it.recommendations().is_empty())));
        found
    }

    fn on(&'a self, target: &WorkloadId) -> impl Iterator<Item = &'a dyn Recommender> + use<'a> {
        self.0.get(target).into_iter().flatten().map(|it| &**it)
    }
}
