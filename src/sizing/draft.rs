//! Takes one pod through the steps, in order.

use super::case::Case;
use super::fit::quota::Overruns;
use super::guards::{self, drift, soak};
use super::slot::{Note, Slot};
use super::{callouts, evidence, fit, inherit, limits, matching, noise, scope, value};
use crate::model::{ContainerDecision, Decision, Finding, PendingCut, PerResource, Resource, Sizes};

/// A slot per container, in the pod's order, for each resource.
pub type Slots<'a> = PerResource<Vec<Slot<'a>>>;

/// What only a finished draft can tell the steps of the next one.
#[derive(Clone, Copy)]
pub struct Hindsight<'a> {
    pub overruns: &'a Overruns,
    /// The cuts that nothing but the soak holds back, by container.
    pub soaking: &'a [(usize, Resource, PendingCut)],
    /// The changes that would end below what runs, by container.
    pub undercuts: &'a [(usize, Resource, Note)],
    /// The pod loses its Guaranteed class whatever `auto` does.
    pub loses_class: bool,
}

pub fn decide(case: &Case, parent: Option<&Decision>, overruns: &Overruns) -> Decision {
    let (mut soaking, mut undercuts) = (Vec::new(), Vec::new());
    loop {
        let hindsight = Hindsight { overruns, soaking: &soaking, undercuts: &undercuts, loses_class: false };
        let mut slots = draft(case, parent, hindsight);
        if limits::loses_class(case, &slots) {
            slots = draft(case, parent, Hindsight { loses_class: true, ..hindsight });
        }
        let (unripe, below) = (soak::unripe_cuts(case, &slots), drift::undercuts(case, &slots));
        if unripe.is_empty() && below.is_empty() {
            return finish(case, slots);
        }
        soaking.extend(unripe);
        undercuts.extend(below);
    }
}

fn draft<'a>(case: &Case<'a>, parent: Option<&Decision>, hindsight: Hindsight) -> Slots<'a> {
    let containers = &case.subject.workload.pod.containers;
    let mut slots = PerResource::from_fn(|resource| {
        let sized = containers.iter().enumerate().map(|(at, container)| {
            let mut slot = Slot::new(case, container, resource);
            size(case, &mut slot, at, parent, hindsight);
            slot
        });
        sized.collect()
    });
    fit::apply(case, &mut slots, hindsight.overruns);
    slots
}

/// Steps 1 to 7, which look at one container at a time.
fn size<'a>(case: &Case<'a>, slot: &mut Slot<'a>, at: usize, parent: Option<&Decision>, hindsight: Hindsight) {
    if !matching::admits(case, slot, parent.is_some()) {
        return;
    }
    let Some(scope) = scope::of(case, slot) else { return };
    slot.reasoning.fall_barred_by = guards::bar_to_any_fall(case, slot);
    let poll = evidence::poll(case, slot, &scope);
    if poll.is_usable() || !inherit::apply(case, slot, &scope, parent) {
        evidence::apply(case, slot, &poll);
    }
    value::limit_decrease(case, slot);
    guards::apply(case, slot);
    noise::apply(slot);
    soak::wait(case, slot, at, hindsight);
    limits::apply(case, slot, &scope, hindsight);
    if let Some((.., note)) = hindsight.undercuts.iter().find(|held| (held.0, held.1) == (at, slot.resource)) {
        slot.freeze(note.clone());
    }
}

/// The container's sizes as git will spell them.
pub fn sizes(slots: &Slots, at: usize) -> Sizes {
    let request = |slot: &Slot| {
        let spelled = slot.container.sizes.requests[slot.resource];
        // A request that was only implied by its limit stays so while they still agree and it was not itself sized.
        let implied = slot.request == slot.new_limit() && (!slot.moves() || slot.limit.carries_request);
        let defaulted = !slot.moves() && slot.container.sizes.limits[slot.resource].or(slot.new_limit()).is_none();
        if spelled.is_none() && (implied || defaulted) { None } else { slot.request }
    };
    Sizes {
        requests: PerResource::from_fn(|resource| request(&slots[resource][at])),
        limits: PerResource::from_fn(|resource| slots[resource][at].new_limit()),
    }
}

fn finish(case: &Case, mut slots: Slots) -> Decision {
    let subject = case.subject;
    let mut findings = matching::strangers(case);
    for slot in slots.cpu.iter_mut().chain(&mut slots.memory) {
        guards::pin(case, slot);
        inherit::report(slot);
        limits::report(case, slot);
        callouts::apply(case, slot);
    }
    let class_change = limits::class_change(case, &mut slots);
    let containers = subject.workload.pod.containers.iter().enumerate().map(|(at, container)| {
        let new = sizes(&slots, at);
        for resource in Resource::ALL {
            findings.append(&mut slots[resource][at].findings);
        }
        let reasoning = PerResource::from_fn(|resource| std::mem::take(&mut slots[resource][at].reasoning));
        ContainerDecision {
            name: container.name.clone(),
            role: container.role,
            current: container.sizes,
            new,
            default_requests: PerResource::from_fn(|resource| case.default_request(&container.name, resource)),
            reasoning,
        }
    });
    let containers = containers.collect();
    let place =
        |finding: Finding| finding.environment(&subject.environment).app(&subject.app).workload(&subject.workload.id);
    Decision {
        environment: subject.environment.clone(),
        app: subject.app.clone(),
        workload: subject.workload.id.clone(),
        replicas: case.replicas(),
        containers,
        findings: findings.into_iter().chain(class_change).map(place).collect(),
    }
}
