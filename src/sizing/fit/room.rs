//! A pod that can run on only one node stays Pending while that node is full, whatever room the others have.

use crate::model::units::{at_most, show};
use crate::model::{Decision, Field, Node, Pod, Quantity, Resource, Update};
use crate::shapes::PodSchedule;
use crate::sizing::admission::Pair;
use crate::sizing::facts::{ClusterView, WorkloadFacts};
use crate::sizing::placement::may_run_on;

pub fn no_free_room(facts: &WorkloadFacts, decision: &Decision) -> Option<String> {
    let in_cluster = |view: &ClusterView, resource| {
        let (template, field) = (&facts.subject.workload.pod, Field::request(resource));
        let injected = facts.injected(facts.live_pods(), field);
        let old = facts.rules.total(template, field, |at| decision.containers[at].current) + injected;
        let new = facts.rules.total(template, field, |at| decision.containers[at].new) + injected;
        let needed = (new > old).then(|| needed(facts, view, old, new))?;
        let room = |node: &Node| Some((node.name.clone(), free(facts, view, node, resource)?));
        let (node, free) =
            pinned_to(facts, view, resource).into_iter().filter_map(room).find(|(_, free)| needed > *free)?;
        let (free, needed) = (show(at_most(free.max(Quantity::ZERO), resource), resource), show(needed, resource));
        Some(format!(
            "A pod can run only on node `{node}`{}, where the other pods leave {free} of {resource} and the update needs \
             {needed}. It may stay Pending; make room there first.",
            view.cluster.place()
        ))
    };
    Resource::ALL.into_iter().find_map(|resource| facts.views.iter().find_map(|view| in_cluster(view, resource)))
}

/// Each of a DaemonSet's nodes, or another workload's only one. `maxPod` says that further nodes can be added.
fn pinned_to<'a>(facts: &WorkloadFacts, view: &ClusterView<'a>, resource: Resource) -> Vec<&'a Node> {
    let workload = &facts.subject.workload;
    let eligible = view.cluster.objects.nodes.iter().filter(|node| may_run_on(workload, node));
    if workload.id.runs() == PodSchedule::OnEachNode {
        return eligible.collect();
    }
    let placement = &workload.pod.placement;
    let mut keys = placement.node_selector.keys().chain(placement.affinity.iter().flatten().map(|rule| &rule.key));
    let is_named =
        placement.node_name.is_some() || keys.any(|key| key == "kubernetes.io/hostname" || key == "metadata.name");
    let nodes: Vec<&Node> = eligible.take(2).collect();
    if nodes.len() == 1 && (is_named || facts.policy.max_pod[resource].is_none()) { nodes } else { Vec::new() }
}

/// The most that the workload holds on the node. Where no pod may go first, the last old one runs beside the new ones.
fn needed(facts: &WorkloadFacts, view: &ClusterView, old: Quantity, new: Quantity) -> Quantity {
    let (workload, pods) = (&facts.subject.workload, facts.pods(Some(view)));
    let replicas = if workload.id.runs() == PodSchedule::OnEachNode { 1 } else { pods.replicas };
    let overlaps = pods.surge > 0 && workload.update == Update::Rolling;
    new.times(replicas) + if overlaps { old } else { Quantity::ZERO }
}

/// What the pods of other workloads leave. `None` where none of the node's pods was seen.
fn free(facts: &WorkloadFacts, view: &ClusterView, node: &Node, resource: Resource) -> Option<Quantity> {
    let is_foreign = |pod: &&&Pod| facts.owners().all(|owner| !pod.owners.contains(&owner.id));
    let reserved = |pod: &&Pod| {
        let own = |at: usize| Pair { request: pod.containers[at].sizes.effective_request(resource), limit: None };
        Pair::total(&pod.containers, own).request.unwrap_or_default() + pod.overhead[resource].unwrap_or_default()
    };
    let taken = view.pods_by_node.get(node.name.as_str())?.iter().filter(is_foreign).map(reserved);
    Some(node.allocatable[resource]? - taken.sum())
}
