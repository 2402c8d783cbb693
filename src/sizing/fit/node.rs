//! A pod that fits no node stays Pending, however right its size.

use super::share;
use crate::model::units::{at_most, show};
use crate::model::{Code, Field, Node, Note, PerResource, Quantity, Resource};
use crate::shapes::Runs;
use crate::sizing::admission::{Pair, phases};
use crate::sizing::case::{Case, Site};
use crate::sizing::placement::may_run_on;
use crate::sizing::slot::{Slot, Slots};

/// The per cent of a node that one pod may take. The rest is left to the DaemonSets, or by one to the workloads.
fn usable_percent(case: &Case) -> i128 {
    if case.subject.workload.id.runs() == Runs::OnEachNode { 25 } else { 90 }
}

pub fn fit(case: &Case, slots: &mut Slots) {
    if !slots.all().any(|slot| slot.direction().is_gt()) {
        return;
    }
    let pod = &case.subject.workload.pod;
    let injected = PerResource::from_fn(|resource| case.injected(case.live_pods(), Field::request(resource)));
    let overhead = |resource: Resource| pod.overhead[resource].unwrap_or_default() + injected[resource];
    let total = |resource: Resource, each: &dyn Fn(&Slot) -> Pair| {
        Pair::total(&pod.containers, |at| each(&slots[resource][at])).request.unwrap_or_default() + overhead(resource)
    };
    let without_rise = |slot: &Slot| {
        slot.rules.with_defaults(slot.resource, Pair { request: slot.request.min(slot.current), limit: None })
    };
    let least = PerResource::from_fn(|resource| total(resource, &without_rise));
    let wanted = PerResource::from_fn(|resource| total(resource, &|slot| slot.admitted()));
    let nodes: Vec<&Node> = case.sites.iter().flat_map(|site| deciding_nodes(case, site, least, wanted)).collect();

    for resource in Resource::ALL {
        let Some((ceiling, source)) = ceiling(case, &nodes, resource) else { continue };
        let note = |opening: String| {
            let room = show(at_most(ceiling, resource), resource);
            let message = format!("{opening}: the whole pod must fit {room}, which is {source}.");
            Note::new(Code::Capped, message).setting(format!("policy.maxPod.{resource}"))
        };
        for phase in phases(&pod.containers) {
            let fits = |slots: &[Slot]| {
                phase.iter().filter_map(|&at| slots[at].admitted().request).sum::<Quantity>() + overhead(resource)
                    <= ceiling
            };
            let (rising, _) = share::movers(&slots[resource], phase.iter().copied());
            share::among(&mut slots[resource], &rising, fits, note);
        }
    }
}

fn ceiling(case: &Case, nodes: &[&Node], resource: Resource) -> Option<(Quantity, String)> {
    if let Some(max_pod) = case.policy.max_pod[resource] {
        return Some((max_pod, format!("`policy.maxPod.{resource}`")));
    }
    let (room, name) = nodes.iter().filter_map(|node| Some((room(case, node, resource)?, &node.name))).min()?;
    Some((
        room,
        format!("{}% of node `{name}`. Set `policy.maxPod` if a larger pod can be placed", usable_percent(case)),
    ))
}

fn room(case: &Case, node: &Node, resource: Resource) -> Option<Quantity> {
    Some(node.allocatable[resource]?.scale(usable_percent(case), 100))
}

/// The nodes of one cluster that the pod has to fit: all of them for a DaemonSet, and otherwise the one that
/// holds the most of it. One node must do for both resources; the most CPU and the most memory may be on two.
fn deciding_nodes<'a>(
    case: &Case,
    site: &Site<'a>,
    least: PerResource<Quantity>,
    wanted: PerResource<Quantity>,
) -> Vec<&'a Node> {
    let workload = &case.subject.workload;
    let eligible = site.cluster.objects.nodes.iter().filter(|node| may_run_on(workload, node));
    let room = |node: &Node, resource| {
        case.policy.max_pod[resource].or_else(|| room(case, node, resource)).unwrap_or(Quantity::MAX)
    };
    let can_hold = |node: &Node| Resource::ALL.iter().all(|&resource| least[resource] <= room(node, resource));
    if workload.id.runs() == Runs::OnEachNode {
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
