//! Look-ups by namespace and workload, built once, so that the cost of a subject does not grow with the cluster.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use super::Subject;
use crate::model::{
    Checkpoint, Cluster, Inventory, LimitRange, OomKill, Pod, Quota, Scaler, Vpa, Workload, WorkloadId,
};

pub struct Index<'a> {
    pub clusters: &'a [Cluster],
    /// Per cluster.
    live: Vec<Namespaces<'a>>,
    /// Per cluster.
    pub pods_by_node: Vec<PodsByNode<'a>>,
    /// Per environment.
    declared: HashMap<&'a str, Namespaces<'a>>,
    empty: Namespace<'a>,
}

pub type PodsByNode<'a> = HashMap<&'a str, Vec<&'a Pod>>;

#[derive(Default)]
struct Namespaces<'a>(HashMap<&'a str, Namespace<'a>>);

#[derive(Default)]
pub struct Namespace<'a> {
    /// By kind and name.
    targets: HashMap<(&'a str, &'a str), Target<'a>>,
    /// By VPA and container.
    checkpoints: HashMap<(&'a str, &'a str), &'a Checkpoint>,
    pub limit_ranges: Vec<&'a LimitRange>,
    pub quotas: Vec<&'a Quota>,
}

/// A workload, and the objects that refer to it.
#[derive(Default)]
pub struct Target<'a> {
    pub workload: Option<&'a Workload>,
    pub vpas: Vec<&'a Vpa>,
    pub scalers: Vec<&'a Scaler>,
    pub pods: Vec<&'a Pod>,
    pub oom_kills: Vec<&'a OomKill>,
}

impl<'a> Index<'a> {
    pub fn new(subjects: &'a [Subject], clusters: &'a [Cluster]) -> Self {
        let of_cluster = |cluster: &'a Cluster| {
            let mut namespaces = Namespaces::default();
            namespaces.add(&cluster.objects);
            namespaces
        };
        let (live, declared) = rayon::join(|| clusters.iter().map(of_cluster).collect(), || declared(subjects));
        Self {
            clusters,
            live,
            pods_by_node: clusters.iter().map(pods_by_node).collect(),
            declared,
            empty: Namespace::default(),
        }
    }

    pub fn live(&self, cluster: usize, namespace: &str) -> &Namespace<'a> {
        self.live.get(cluster).and_then(|all| all.0.get(namespace)).unwrap_or(&self.empty)
    }

    pub fn declared(&self, environment: &str, namespace: &str) -> &Namespace<'a> {
        self.declared.get(environment).and_then(|all| all.0.get(namespace)).unwrap_or(&self.empty)
    }
}

fn pods_by_node(cluster: &Cluster) -> PodsByNode<'_> {
    let mut by_node = PodsByNode::new();
    for (node, pod) in cluster.objects.pods.iter().filter_map(|pod| Some((pod.node.as_deref()?, pod))) {
        by_node.entry(node).or_default().push(pod);
    }
    by_node
}

fn declared(subjects: &[Subject]) -> HashMap<&str, Namespaces<'_>> {
    let mut environments: HashMap<&str, Namespaces> = HashMap::new();
    let mut added: HashMap<&str, HashSet<*const Inventory>> = HashMap::new();
    for Subject { environment, declared, .. } in subjects {
        let (namespaces, added) = (environments.entry(environment).or_default(), added.entry(environment).or_default());
        for inventory in declared.iter().filter(|inventory| added.insert(Arc::as_ptr(inventory))) {
            namespaces.add(inventory);
        }
    }
    environments
}

impl<'a> Namespaces<'a> {
    fn add(&mut self, objects: &'a Inventory) {
        for workload in &objects.workloads {
            self.target(&workload.id).workload = Some(workload);
        }
        for vpa in &objects.vpas {
            self.target(&vpa.target).vpas.push(vpa);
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
        for checkpoint in &objects.checkpoints {
            let key = (checkpoint.vpa.as_str(), checkpoint.container.as_str());
            self.namespace(&checkpoint.namespace).checkpoints.insert(key, checkpoint);
        }
        for range in &objects.limit_ranges {
            self.namespace(&range.namespace).limit_ranges.push(range);
        }
        for quota in &objects.quotas {
            self.namespace(&quota.namespace).quotas.push(quota);
        }
    }

    fn namespace(&mut self, name: &'a str) -> &mut Namespace<'a> {
        self.0.entry(name).or_default()
    }

    fn target(&mut self, id: &'a WorkloadId) -> &mut Target<'a> {
        self.namespace(&id.namespace).targets.entry((&id.kind, &id.name)).or_default()
    }
}

impl<'a> Namespace<'a> {
    pub fn target(&'a self, id: &'a WorkloadId) -> Option<&'a Target<'a>> {
        self.targets.get(&(id.kind.as_str(), id.name.as_str()))
    }

    pub fn workload(&'a self, id: &'a WorkloadId) -> Option<&'a Workload> {
        self.target(id)?.workload
    }

    pub fn workloads(&self) -> impl Iterator<Item = &'a Workload> {
        self.targets.values().filter_map(|target| target.workload)
    }

    pub fn checkpoint(&self, vpa: &'a str, container: &'a str) -> Option<&'a Checkpoint> {
        self.checkpoints.get(&(vpa, container)).copied()
    }
}
