//! Groups that share one pull request, because one chart key sizes a workload of each.

use std::collections::{BTreeMap, BTreeSet};

use super::branch::{Branch, branch_of};
use crate::config::Config;
use crate::model::{Decision, WorkloadKey};

/// For the branch of each joined group, a workload of the group whose branch they all use.
#[derive(Clone, Debug, Default)]
pub struct Joins(BTreeMap<String, WorkloadKey>);

impl Joins {
    /// Each of `linked` holds workloads that one edit changes.
    pub fn new(config: &Config, linked: &[BTreeSet<WorkloadKey>], branches: &[Branch], decisions: &[Decision]) -> Self {
        if linked.is_empty() && !branches.iter().any(|branch| branch.open) {
            return Self::default();
        }
        let with_branch = |target: WorkloadKey| (branch_of(config, &target), target);
        let groups: BTreeMap<String, WorkloadKey> = decisions.iter().map(WorkloadKey::of).map(with_branch).collect();
        let open: BTreeMap<&String, &Branch> = branches.iter().filter(|it| it.open).map(|it| (&it.name, it)).collect();
        let links = linked.iter().map(|targets| targets.iter().map(|target| branch_of(config, target)).collect());
        // What an open pull request has joined stays so, also on a day when only one of them has evidence.
        let held = open.values().filter(|branch| groups.contains_key(&branch.name)).filter_map(|branch| {
            let own = branch.marker.as_ref()?.values.keys().map(|key| branch_of(config, &key.target));
            Some(own.chain([branch.name.clone()]).collect())
        });
        let mut sets: Vec<BTreeSet<String>> = Vec::new();
        for mut set in links.chain(held).filter(|set: &BTreeSet<String>| set.len() > 1) {
            set.extend(Vec::from_iter(sets.extract_if(.., |other| !other.is_disjoint(&set))).into_iter().flatten());
            sets.push(set);
        }
        let mut joins = BTreeMap::new();
        for set in sets {
            let known = set.iter().filter(|name| groups.contains_key(*name));
            if let Some(first) = known.min_by_key(|name| !open.contains_key(name)).and_then(|name| groups.get(name)) {
                joins.extend(set.into_iter().map(|name| (name, first.clone())));
            }
        }
        Self(joins)
    }

    /// The workload that names the group which this one is in.
    pub fn first_of<'a>(&'a self, config: &Config, target: &'a WorkloadKey) -> &'a WorkloadKey {
        if self.0.is_empty() { target } else { self.0.get(&branch_of(config, target)).unwrap_or(target) }
    }

    pub fn has(&self, branch: &str) -> bool {
        self.0.contains_key(branch)
    }
}
