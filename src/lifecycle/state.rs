//! All that a run has observed, and whether that is enough to close or lower a pull request.

use std::collections::{BTreeMap, BTreeSet};

use super::branch::{Branch, Ended, branch_of};
use super::joins::Joins;
use super::marker::Marker;
use crate::config::{Config, Policy};
use crate::model::{Cluster, Decision, WorkloadKey};

pub struct RunState<'a> {
    pub config: &'a Config,
    pub base: &'a str,
    pub decisions: Vec<(&'a Decision, &'a Policy)>,
    pub joins: Joins,
    /// Workloads with an override to prune or yield.
    pub upkeep: BTreeSet<WorkloadKey>,
    /// Workloads of open pull requests that are known to have left git.
    pub gone: BTreeSet<WorkloadKey>,
    /// The ids of the apps that did not render.
    pub failed_apps: BTreeSet<String>,
    /// By environment. One that is missing was not read at all.
    pub readings: BTreeMap<String, Reading<'a>>,
    pub branches: &'a [Branch],
    /// Oldest first.
    pub ended: &'a [Ended],
    /// The branches whose proof turned out badly in this run.
    pub setbacks: BTreeMap<String, Setback>,
}

/// Which of an environment's clusters a run has read.
pub struct Reading<'a> {
    pub read: Vec<&'a Cluster>,
    pub unread: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Setback {
    /// The base has changed what the open pull request renders or edits.
    Outdated,
    /// None of its changes could be written and proven.
    Unwritable,
    /// A renderer failed, which says nothing about the changes.
    RenderFailed,
}

pub enum Visibility {
    Whole,
    /// It may only raise values, for this reason.
    Partial(String),
    /// It has read none of the environment's clusters.
    Nothing,
}

impl RunState<'_> {
    /// The branch that holds this workload's changes.
    pub(super) fn branch_of(&self, target: &WorkloadKey) -> String {
        branch_of(self.config, self.joins.first_of(self.config, target))
    }

    pub(super) fn clusters_read(&self, environment: &str) -> BTreeSet<String> {
        let read = self.readings.get(environment).into_iter().flat_map(|reading| &reading.read);
        read.map(|cluster| cluster.label().to_owned()).collect()
    }

    /// Whether all that this run lacks is clusters that the config names. Sizing then cuts only as far as their ledgers
    /// allow, and their jobs learn from this one's ledger what it forbids.
    pub(super) fn relies_on_ledgers(&self, marker: &Marker) -> bool {
        let listed = self.config.environments.get(&marker.environment).is_some_and(|it| !it.clusters.is_empty());
        let sees_all = |cluster: &&Cluster| !marker.targets().iter().any(|it| has_gap(cluster, &it.workload.namespace));
        let reading = self.readings.get(&marker.environment);
        listed && reading.is_some_and(|reading| !reading.unread.is_empty() && reading.read.iter().all(sees_all))
    }

    pub(super) fn visibility(&self, marker: &Marker) -> Visibility {
        let Some(reading) = self.readings.get(&marker.environment).filter(|reading| !reading.read.is_empty()) else {
            return Visibility::Nothing;
        };
        // A list of clusters in the config is the last word, so that one which is taken off it holds nothing for ever.
        let named = self.config.environments.get(&marker.environment).map_or(&[][..], |each| &each.clusters);
        let listed = !named.is_empty() && named.iter().all(|glob| glob.literal().is_some());
        let read = self.clusters_read(&marker.environment);
        let unread: Vec<&String> =
            if listed { reading.unread.iter().collect() } else { marker.clusters.difference(&read).collect() };
        if !unread.is_empty() {
            let names = unread.iter().map(|name| format!("`{name}`")).collect::<Vec<_>>().join(", ");
            let remedy = match listed {
                true => "it may withdraw a cut, and nothing else",
                false => "list them in the environment's `clusters`, or use one job that reads them all",
            };
            return Visibility::Partial(format!("this run did not read cluster {names}; {remedy}"));
        }
        let mut namespaces = marker.targets().into_iter().map(|target| &target.workload.namespace);
        match namespaces.find(|namespace| reading.read.iter().any(|cluster| has_gap(cluster, namespace))) {
            Some(namespace) => Visibility::Partial(format!("this run could not read all of namespace `{namespace}`")),
            None => Visibility::Whole,
        }
    }
}

/// A kind that the account may never read is no gap: its guard holds single values, and the rest goes on.
fn has_gap(cluster: &Cluster, namespace: &str) -> bool {
    let mut failures = cluster.unreadable.iter().filter(|gap| !gap.forbidden);
    !cluster.covers(namespace) || failures.any(|gap| gap.namespace.as_deref().is_none_or(|name| name == namespace))
}
