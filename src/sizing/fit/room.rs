//! A pod that can run on only one node stays Pending while that node is full, whatever room the others have.

use super::admission::{Pair, Rules};
use super::placement::may_run_on;
use crate::model::units::{at_most, show};
use crate::model::{Decision, Field, Node, Pod, Quantity, Resource, Sizes, Update};
use crate::shapes::Runs;
use crate::sizing::case::{Case, Site};

pub fn no_free_room(case: &Case, decision: &Decision) -> Option<String> {
    let (template, rules) = (&case.subject.workload.pod, Rules::of(case));
    Resource::ALL.into_iter().find_map(|resource| {
        let size = |sizes: &dyn Fn(usize) -> Sizes| {
            let total = Pair::total(&template.containers, |at| rules.with_defaults(resource, Pair::of(sizes(at), resource)));
            let injected = rules.injected(case, case.live_pods(), Field::request(resource));
            total.request.unwrap_or_default() + template.overhead[resource].unwrap_or_default() + injected
        };
        let (old, new) = (size(&|at| decision.containers[at].current), size(&|at| decision.containers[at].new));
        let sites = case.sites.iter().filter(|_| new > old);
        sites.flat_map(|site| pinned_to(case, site, resource).into_iter().map(move |node| (site, node))).find_map(|(site, node)| {
            let (needed, free) = (needed(case, site, old, new), free(case, site, node, resource)?);
            (needed > free).then(|| {
                format!(
                    "A pod can run only on node `{}`{}, where the other pods leave {} of {resource} and the update needs \
                     {}. It may stay Pending; make room there first.",
                    node.name,
                    site.place(),
                    show(at_most(free.max(Quantity::ZERO), resource), resource),
                    show(needed, resource)
                )
            })
        })
    })
}

/// Each of a DaemonSet's nodes, or another workload's only one. `maxPod` says that further nodes can be added.
fn pinned_to<'a>(case: &Case, site: &Site<'a>, resource: Resource) -> Vec<&'a Node> {
    let workload = &case.subject.workload;
    let eligible = site.cluster.objects.nodes.iter().filter(|node| may_run_on(workload, node));
    if workload.id.runs() == Runs::OnEachNode {
        return eligible.collect();
    }
    let placement = &workload.pod.placement;
    let mut keys = placement.node_selector.keys().chain(placement.affinity.iter().flatten().map(|rule| &rule.key));
    let is_named =
        placement.node_name.is_some() || keys.any(|key| key == "kubernetes.io/hostname" || key == "metadata.name");
    let nodes: Vec<&Node> = eligible.take(2).collect();
    if nodes.len() == 1 && (is_named || case.policy.max_pod[resource].is_none()) { nodes } else { Vec::new() }
}

/// The most that the workload holds on the node. Where no pod may go first, the last old one runs beside the new ones.
fn needed(case: &Case, site: &Site, old: Quantity, new: Quantity) -> Quantity {
    let (workload, pods) = (&case.subject.workload, case.pods(Some(site)));
    let replicas = if workload.id.runs() == Runs::OnEachNode { 1 } else { pods.replicas };
    let overlaps = pods.surge > 0 && workload.update == Update::Rolling;
    new.times(replicas) + if overlaps { old } else { Quantity::ZERO }
}

/// What the pods of other workloads leave. `None` where none of the node's pods was seen.
fn free(case: &Case, site: &Site, node: &Node, resource: Resource) -> Option<Quantity> {
    let is_foreign = |pod: &&&Pod| case.owners().all(|owner| !pod.owners.contains(&owner.id));
    let reserved = |pod: &&Pod| {
        let own = |at: usize| Pair { request: pod.containers[at].sizes.effective_request(resource), limit: None };
        Pair::total(&pod.containers, own).request.unwrap_or_default() + pod.overhead[resource].unwrap_or_default()
    };
    let taken = site.pods_by_node.get(node.name.as_str())?.iter().filter(is_foreign).map(reserved);
    Some(node.allocatable[resource]? - taken.sum())
}
