//! Look-ups by namespace and workload, built once, so that the cost of a subject does not grow with the cluster.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use super::subject::Subject;
use crate::evidence::{Declared, Recommenders};
use crate::model::{Cluster, Eviction, Inventory, LimitRange, OomKill, Pod, Quota, Scaler, Workload, WorkloadId};

pub struct Index<'a> {
    pub clusters: Vec<ClusterIndex<'a>>,
    /// What git renders, by environment.
    declared: HashMap<&'a str, ObjectIndex<'a>>,
    empty: ObjectIndex<'a>,
}

pub struct ClusterIndex<'a> {
    pub cluster: &'a Cluster,
    pub namespaces: ObjectIndex<'a>,
    pub recommenders: Recommenders<'a>,
    pub pods_by_node: HashMap<&'a str, Vec<&'a Pod>>,
}

#[derive(Default)]
pub struct ObjectIndex<'a> {
    by_name: HashMap<&'a str, NamespaceIndex<'a>>,
    empty: NamespaceIndex<'a>,
    /// Only of git.
    pub recommenders: Declared<'a>,
}

#[derive(Default)]
pub struct NamespaceIndex<'a> {
    /// By kind and name.
    targets: HashMap<(&'a str, &'a str), Related<'a>>,
    pub limit_ranges: Vec<&'a LimitRange>,
    pub quotas: Vec<&'a Quota>,
}

/// A workload, and the objects that refer to it.
#[derive(Default)]
pub struct Related<'a> {
    pub workload: Option<&'a Workload>,
    pub scalers: Vec<&'a Scaler>,
    pub pods: Vec<&'a Pod>,
    pub oom_kills: Vec<&'a OomKill>,
    pub evictions: Vec<&'a Eviction>,
}

impl<'a> Index<'a> {
    pub fn new(subjects: &'a [Subject], clusters: &'a [Cluster]) -> Self {
        let of_cluster = |cluster: &'a Cluster| {
            let (mut namespaces, mut pods_by_node) = (ObjectIndex::default(), HashMap::<_, Vec<_>>::new());
            namespaces.add(&cluster.objects);
            for (node, pod) in cluster.objects.pods.iter().filter_map(|pod| Some((pod.node.as_deref()?, pod))) {
                pods_by_node.entry(node).or_default().push(pod);
            }
            ClusterIndex { cluster, namespaces, recommenders: Recommenders::new(cluster), pods_by_node }
        };
        let (clusters, declared) = rayon::join(|| clusters.iter().map(of_cluster).collect(), || declared(subjects));
        Self { clusters, declared, empty: ObjectIndex::default() }
    }

    pub fn declared(&self, environment: &str) -> &ObjectIndex<'a> {
        self.declared.get(environment).unwrap_or(&self.empty)
    }
}

fn declared(subjects: &[Subject]) -> HashMap<&str, ObjectIndex<'_>> {
    let (mut environments, mut added) = (HashMap::<&str, ObjectIndex>::new(), HashSet::new());
    for Subject { environment, declared, .. } in subjects {
        let namespaces = environments.entry(environment).or_default();
        for inventory in declared.iter().filter(|inventory| added.insert((environment, Arc::as_ptr(inventory)))) {
            namespaces.add(inventory);
            namespaces.recommenders.add(inventory);
        }
    }
    environments
}

impl<'a> ObjectIndex<'a> {
    pub fn get(&self, name: &str) -> &NamespaceIndex<'a> {
        self.by_name.get(name).unwrap_or(&self.empty)
    }

    fn add(&mut self, objects: &'a Inventory) {
        for workload in &objects.workloads {
            self.target(&workload.id).workload = Some(workload);
        }
        for scaler in &objects.scalers {
            self.target(&scaler.target).scalers.push(scaler);
        }
        for pod in &objects.pods {
            for owner in &pod.owners {
                self.target(owner).pods.push(pod);
            }
        }
        for kill in &objects.oom_kills {
            for owner in &kill.owners {
                self.target(owner).oom_kills.push(kill);
            }
        }
        for eviction in &objects.evictions {
            for owner in &eviction.owners {
                self.target(owner).evictions.push(eviction);
            }
        }
        for range in &objects.limit_ranges {
            self.namespace(&range.namespace).limit_ranges.push(range);
        }
        for quota in &objects.quotas {
            self.namespace(&quota.namespace).quotas.push(quota);
        }
    }

    fn namespace(&mut self, name: &'a str) -> &mut NamespaceIndex<'a> {
        self.by_name.entry(name).or_default()
    }

    fn target(&mut self, id: &'a WorkloadId) -> &mut Related<'a> {
        self.namespace(&id.namespace).targets.entry((&id.kind, &id.name)).or_default()
    }
}

impl<'a> NamespaceIndex<'a> {
    pub fn target(&'a self, id: &'a WorkloadId) -> Option<&'a Related<'a>> {
        self.targets.get(&(id.kind.as_str(), id.name.as_str()))
    }

    pub fn workload(&'a self, id: &'a WorkloadId) -> Option<&'a Workload> {
        self.target(id)?.workload
    }

    pub fn workloads(&self) -> impl Iterator<Item = &'a Workload> {
        self.targets.values().filter_map(|target| target.workload)
    }
}
