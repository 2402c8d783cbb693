//! Finds the namespace of an app that renders without one, where the cluster leaves no doubt.

use std::collections::{BTreeSet, HashMap, HashSet};

use super::{Located, Lookalikes};
use crate::evidence;
use crate::model::{Cluster, WorkloadId};

/// Each app, by index, whose workloads run in exactly one namespace that no other app accounts for.
///
/// A cluster that was read only in part settles nothing: the same directory may serve a namespace that was not read.
pub fn adopt_namespaces(apps: &[Located], lookalikes: &Lookalikes, clusters: &[Cluster]) -> Vec<(usize, String)> {
    let mut unplaced: HashMap<(&str, &str), Vec<usize>> = HashMap::new();
    for (index, located) in apps.iter().enumerate() {
        for workload in located.workloads().iter().filter(|workload| workload.id.namespace.is_empty()) {
            unplaced.entry((&workload.id.kind, &workload.id.name)).or_default().push(index);
        }
    }
    let is_partial = |cluster: &Cluster| cluster.namespaces.is_some() || !cluster.covers("");
    if unplaced.is_empty() || clusters.iter().any(is_partial) {
        return Vec::new();
    }

    let rendered: HashSet<&WorkloadId> = apps.iter().flat_map(Located::workloads).map(|each| &each.id).collect();
    let live = clusters.iter().flat_map(|cluster| {
        let targets = evidence::targets(cluster);
        targets.chain(cluster.objects.workloads.iter().map(|workload| &workload.id))
    });
    // A deployer's label means that it comes from an app whose namespace is known.
    let deployed: BTreeSet<&WorkloadId> = clusters
        .iter()
        .flat_map(|cluster| &cluster.objects.workloads)
        .filter(|workload| !workload.deployers.is_empty() || workload.controller.is_some())
        .map(|workload| &workload.id)
        .collect();

    let mut claims: HashMap<usize, BTreeSet<Option<&str>>> = HashMap::new();
    for id in live.filter(|id| !rendered.contains(id)) {
        let candidates = unplaced.get(&(id.kind.as_str(), id.name.as_str())).map_or(&[][..], Vec::as_slice);
        let certain = matches!(candidates, [only] if lookalikes.of(*only).is_empty()) && !deployed.contains(id);
        for &index in candidates {
            claims.entry(index).or_default().insert(certain.then_some(&id.namespace));
        }
    }
    let settled = |(index, namespaces): (usize, BTreeSet<Option<&str>>)| match Vec::from_iter(namespaces)[..] {
        [Some(only)] => Some((index, only.to_owned())),
        _ => None,
    };
    claims.into_iter().filter_map(settled).collect()
}
