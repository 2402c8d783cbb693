//! A pod that fits no node stays Pending, however right its size.

use super::share;
use crate::model::units::{at_most, show};
use crate::model::{Code, Field, Node, Note, PerResource, Quantity, Resource};
use crate::shapes::PodSchedule;
use crate::sizing::admission::{Pair, phases};
use crate::sizing::draft::{PodDraft, ResourceDraft};
use crate::sizing::facts::{ClusterView, WorkloadFacts};
use crate::sizing::placement::may_run_on;

/// The per cent of a node that one pod may take. The rest is left to the DaemonSets, or by one to the workloads.
fn usable_percent(facts: &WorkloadFacts) -> i128 {
    if facts.subject.workload.id.runs() == PodSchedule::OnEachNode { 25 } else { 90 }
}

pub fn fit(facts: &WorkloadFacts, drafts: &mut PodDraft) {
    if !drafts.all().any(|draft| draft.direction().is_gt()) {
        return;
    }
    let pod = &facts.subject.workload.pod;
    let injected = PerResource::from_fn(|resource| facts.injected(facts.live_pods(), Field::request(resource)));
    let overhead = |resource: Resource| pod.overhead[resource].unwrap_or_default() + injected[resource];
    let total = |resource: Resource, each: &dyn Fn(&ResourceDraft) -> Pair| {
        Pair::total(&pod.containers, |at| each(&drafts[resource][at])).request.unwrap_or_default() + overhead(resource)
    };
    let without_rise = |draft: &ResourceDraft| {
        draft.rules.with_defaults(draft.resource, Pair { request: draft.request.min(draft.current), limit: None })
    };
    let least = PerResource::from_fn(|resource| total(resource, &without_rise));
    let wanted = PerResource::from_fn(|resource| total(resource, &|draft| draft.admitted()));
    let nodes: Vec<&Node> = facts.views.iter().flat_map(|view| deciding_nodes(facts, view, least, wanted)).collect();

    for resource in Resource::ALL {
        let Some((ceiling, source)) = ceiling(facts, &nodes, resource) else { continue };
        let note = |opening: String| {
            let room = show(at_most(ceiling, resource), resource);
            let message = format!("{opening}: the whole pod must fit {room}, which is {source}.");
            Note::new(Code::Capped, message).setting(format!("policy.maxPod.{resource}"))
        };
        for phase in phases(&pod.containers) {
            let fits = |drafts: &[ResourceDraft]| {
                phase.iter().filter_map(|&at| drafts[at].admitted().request).sum::<Quantity>() + overhead(resource)
                    <= ceiling
            };
            let (rising, _) = share::movers(&drafts[resource], phase.iter().copied());
            share::among(&mut drafts[resource], &rising, fits, note);
        }
    }
}

fn ceiling(facts: &WorkloadFacts, nodes: &[&Node], resource: Resource) -> Option<(Quantity, String)> {
    if let Some(max_pod) = facts.policy.max_pod[resource] {
        return Some((max_pod, format!("`policy.maxPod.{resource}`")));
    }
    let (room, name) = nodes.iter().filter_map(|node| Some((room(facts, node, resource)?, &node.name))).min()?;
    Some((
        room,
        format!("{}% of node `{name}`. Set `policy.maxPod` if a larger pod can be placed", usable_percent(facts)),
    ))
}

fn room(facts: &WorkloadFacts, node: &Node, resource: Resource) -> Option<Quantity> {
    Some(node.allocatable[resource]?.scale(usable_percent(facts), 100))
}

/// The nodes of one cluster that the pod has to fit: all of them for a DaemonSet, and otherwise the one that
/// holds the most of it. One node must do for both resources; the most CPU and the most memory may be on two.
fn deciding_nodes<'a>(
    facts: &WorkloadFacts,
    view: &ClusterView<'a>,
    least: PerResource<Quantity>,
    wanted: PerResource<Quantity>,
) -> Vec<&'a Node> {
    let workload = &facts.subject.workload;
    let eligible = view.cluster.objects.nodes.iter().filter(|node| may_run_on(workload, node));
    let room = |node: &Node, resource| {
        facts.policy.max_pod[resource].or_else(|| room(facts, node, resource)).unwrap_or(Quantity::MAX)
    };
    let can_hold = |node: &Node| Resource::ALL.iter().all(|&resource| least[resource] <= room(node, resource));
    if workload.id.runs() == PodSchedule::OnEachNode {
        return eligible.collect();
    }
    let score = |node: &&Node| {
        let held = |resource| {
            room(node, resource).min(wanted[resource]).scale(Quantity::units(1).nanos(), wanted[resource].nanos())
        };
        let (cpu, memory) = (held(Resource::Cpu), held(Resource::Memory));
        (can_hold(node), cpu.min(memory), memory, cpu)
    };
    eligible.max_by_key(score).into_iter().collect()
}
