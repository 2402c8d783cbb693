//! Recommendation + current values + the past + policy → decision. Pure: the time is an argument.
//!
//! `draft` takes one pod through the steps, which have a file each: `matching`, `scope`, `evidence`, `value`,
//! `guards`, `noise`, `limits` and `fit`. `docs/sizing.md` describes them.

mod callouts;
mod case;
mod draft;
mod evidence;
mod fit;
mod gaps;
mod guards;
mod index;
mod inherit;
mod limits;
mod matching;
mod noise;
mod scope;
mod slot;
#[cfg(test)]
mod tests;
mod units;
mod value;

use std::sync::Arc;

use jiff::Timestamp;
use rayon::prelude::*;

use self::case::Case;
use self::fit::quota::{self, Overruns};
use self::index::Index;
use crate::config::Policy;
use crate::model::{Cluster, Decision, Inventory, Past, Resource, Workload};

pub use callouts::look_back;
pub use fit::{Bounds, Pair, Rules};
pub use gaps::data_gaps;

/// One workload of one app, with all that git and the config say about it.
#[derive(Clone, Debug, Default)]
pub struct Subject {
    pub environment: String,
    pub app: String,
    /// Rendered from git, overrides included, after pruning and yielding.
    pub workload: Workload,
    /// Rollouts, in git or live, whose `workloadRef` is this workload.
    pub rollouts: Vec<Workload>,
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
}

#[derive(Clone, Copy, Debug)]
pub struct Mode {
    pub now: Timestamp,
    /// Ignore the age of the evidence, and `upperBound`.
    pub preview: bool,
    /// Cuts wait until the ledger spans the soak.
    pub require_soak: bool,
}

/// One decision per subject, in order.
pub fn decide(subjects: &[Subject], clusters: &[Cluster], mode: Mode) -> Vec<Decision> {
    let index = Index::new(subjects, clusters);
    let cases: Vec<Case> = subjects.par_iter().map(|subject| Case::new(subject, &index, mode)).collect();
    let mut decisions: Vec<Option<Decision>> = vec![None; subjects.len()];
    let size = |decisions: &[Option<Decision>], at: usize, overruns: &Overruns| {
        let parent = subjects[at].inherits.and_then(|parent| decisions.get(parent)?.as_ref());
        (at, draft::decide(&cases[at], parent, overruns))
    };
    for generation in inherit::generations(subjects) {
        let wanted: Vec<_> = generation.par_iter().map(|&at| size(&decisions, at, &Overruns::default())).collect();
        for (at, decision) in wanted {
            decisions[at] = Some(decision);
        }
        // Holding one container's rise can release another of its pod, so ask until nothing more is held.
        let mut held = quota::Held::new();
        while let Some(newly) = quota::hold_more(&cases, &decisions, &generation, &mut held) {
            for (at, overruns) in held.iter().filter(|(at, _)| newly.contains(at)) {
                decisions[*at] = Some(size(&decisions, *at, overruns).1);
            }
        }
    }
    decisions.into_iter().flatten().collect()
}
