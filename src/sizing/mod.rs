//! Recommendation + current values + the past + policy → decision. Pure: the time is an argument.
//!
//! `steps` takes one pod through the steps, which have a file each: `matching`, `scope`, `need`, `value`,
//! `autoscaled`, `guards`, `noise`, `limits` and `fit`.
//! `settle` repeats that until the pod is at rest, and `cautions` looks at the result.
//! `docs/reference/sizing.md` describes them.

mod admission;
mod aftercare;
mod autoscaled;
mod callouts;
mod cautions;
mod draft;
mod facts;
mod fit;
mod gaps;
mod guards;
mod index;
mod inherit;
mod limit;
mod limits;
mod matching;
mod need;
mod noise;
mod operated;
mod placement;
mod scope;
mod settle;
mod steps;
mod subject;
#[cfg(test)]
mod tests;
mod timeline;
mod value;
mod watch;

use std::collections::BTreeMap;

use rayon::prelude::*;

use self::facts::WorkloadFacts;
use self::fit::quota::{self, Overruns};
use self::index::Index;
use crate::model::{Cluster, Decision};

pub use admission::{Bounds, Pair, Rules};
pub use autoscaled::{history_needed, most_history};
pub use callouts::look_back;
pub use gaps::data_gaps;
pub use subject::{Mode, Subject};

/// One decision per subject, in order.
pub fn decide(subjects: &[Subject], clusters: &[Cluster], mode: Mode) -> Vec<Decision> {
    let index = Index::new(subjects, clusters);
    let as_it_runs = |subject: &Subject| {
        subject
            .workload
            .operated
            .as_ref()
            .and_then(|_| operated::as_it_runs(&WorkloadFacts::new(subject, &index, mode)))
    };
    let running: Vec<Option<Subject>> = subjects.iter().map(as_it_runs).collect();
    let pairs = subjects.par_iter().zip(&running);
    let all_facts: Vec<WorkloadFacts> =
        pairs.map(|(git, running)| WorkloadFacts::new(running.as_ref().unwrap_or(git), &index, mode)).collect();
    let mut decisions: Vec<Option<Decision>> = vec![None; subjects.len()];
    for generation in inherit::generations(subjects) {
        let held = within_quotas(&all_facts, &mut decisions, &generation, |at, parent, overruns| {
            Some(settle::decide(&all_facts[at], parent, overruns))
        });
        // What a quota held may fit once the rest of its pod has changed, and the next run would find that.
        let so_far: BTreeMap<usize, _> = held.iter().map(|&at| (at, decisions[at].clone())).collect();
        within_quotas(&all_facts, &mut decisions, &held, |at, parent, overruns| {
            Some(settle::resume(&all_facts[at], parent, overruns, so_far.get(&at)?.clone()?))
        });
    }
    let finish = |((decision, facts), git): ((Option<Decision>, &WorkloadFacts), &Subject)| {
        Some(operated::against_git(
            &git.workload,
            cautions::add(facts, settle::without_repeats(aftercare::add(facts, decision?))),
        ))
    };
    decisions.into_par_iter().zip(&all_facts).zip(subjects).filter_map(finish).collect()
}

/// Sizes the `open` subjects, and again those whose rises overrun a quota. Returns the latter.
fn within_quotas(
    all_facts: &[WorkloadFacts],
    decisions: &mut [Option<Decision>],
    open: &[usize],
    size: impl Fn(usize, Option<&Decision>, &Overruns) -> Option<Decision> + Sync,
) -> Vec<usize> {
    let mut held = quota::Held::new();
    let mut due = open.to_vec();
    // Holding one container's rise can release another of its pod, so ask until nothing more is held.
    while !due.is_empty() {
        let decide = |&at: &usize| {
            let parent = all_facts[at].subject.inherits.and_then(|parent| decisions.get(parent)?.as_ref());
            (at, size(at, parent, held.get(&at).unwrap_or(&Overruns::default())))
        };
        for (at, decision) in due.par_iter().map(decide).collect::<Vec<_>>() {
            decisions[at] = decision;
        }
        due = quota::hold_more(all_facts, decisions, open, &mut held);
    }
    held.into_keys().collect()
}
