//! Whether a run has seen enough to close or lower a pull request.

use std::collections::BTreeSet;

use super::{Marker, State};
use crate::model::Cluster;

pub enum Visibility {
    Whole,
    /// It may only raise values, for this reason.
    Partial(String),
    /// It has read none of the environment's clusters.
    Nothing,
}

pub fn clusters_read(state: &State<'_>, environment: &str) -> BTreeSet<String> {
    let read = state.readings.get(environment).into_iter().flat_map(|reading| &reading.read);
    read.map(|cluster| cluster.label().to_owned()).collect()
}

pub fn visibility(state: &State<'_>, marker: &Marker) -> Visibility {
    let Some(reading) = state.readings.get(&marker.environment).filter(|reading| !reading.read.is_empty()) else {
        return Visibility::Nothing;
    };
    // A list of clusters in the config is the last word, so that one which is taken off it holds nothing for ever.
    let listed = state.config.environments.get(&marker.environment).is_some_and(|listed| !listed.clusters.is_empty());
    let read = clusters_read(state, &marker.environment);
    let unread: Vec<&String> =
        if listed { reading.unread.iter().collect() } else { marker.clusters.difference(&read).collect() };
    if !unread.is_empty() {
        let names = unread.iter().map(|name| format!("`{name}`")).collect::<Vec<_>>().join(", ");
        return Visibility::Partial(format!(
            "this run did not read cluster {names}; an environment that spans clusters needs one job that reads them all"
        ));
    }
    let mut namespaces = marker.targets().into_iter().map(|target| &target.workload.namespace);
    match namespaces.find(|namespace| reading.read.iter().any(|cluster| has_gap(cluster, namespace))) {
        Some(namespace) => Visibility::Partial(format!("this run could not read all of namespace `{namespace}`")),
        None => Visibility::Whole,
    }
}

/// A kind that the account may never read is no gap: its guard holds single values, and the rest goes on.
fn has_gap(cluster: &Cluster, namespace: &str) -> bool {
    let mut failures = cluster.unreadable.iter().filter(|gap| !gap.forbidden);
    !cluster.covers(namespace) || failures.any(|gap| gap.namespace.as_deref().is_none_or(|name| name == namespace))
}
