//! Takes one pod through the steps, in order.

use std::collections::BTreeMap;

use super::case::Case;
use super::fit::quota::Overruns;
use super::guards::{self, drift, soak};
use super::slot::{Slot, Slots};
use super::{callouts, fit, inherit, limits, matching, need, noise, scope, value};
use crate::model::{ContainerDecision, Decision, Finding, Note, PendingCut, PerResource, Resource};

/// What only a finished draft can tell the steps of the next one. The keys are a container's position and a resource.
#[derive(Default)]
struct Corrections {
    /// The cuts that nothing but the soak holds back.
    soaking: BTreeMap<(usize, Resource), PendingCut>,
    /// The changes that would end below what runs.
    undercuts: BTreeMap<(usize, Resource), Note>,
    /// The pod loses its Guaranteed class whatever `auto` does.
    loses_class: bool,
}

pub fn decide(case: &Case, parent: Option<&Decision>, overruns: &Overruns) -> Decision {
    let mut known = Corrections::default();
    loop {
        let containers = 0..case.subject.workload.pod.containers.len();
        let sized = |at, resource| size(case, Slot::new(case, at, resource), parent, &known);
        let mut slots = Slots::from_fn(|resource| containers.clone().map(|at| sized(at, resource)).collect());
        fit::apply(case, &mut slots, overruns);
        if !known.loses_class && limits::loses_class(case, &slots) {
            known.loses_class = true;
            continue;
        }
        let key = |slot: &Slot| (slot.at, slot.resource);
        let unripe: Vec<_> = slots.all().filter_map(|it| Some((key(it), soak::waiting_cut(case, it)?))).collect();
        let below: Vec<_> = slots.all().filter_map(|it| Some((key(it), drift::undercut(case, &slots, it)?))).collect();
        if unripe.is_empty() && below.is_empty() {
            return finish(case, slots);
        }
        known.soaking.extend(unripe);
        known.undercuts.extend(below);
        known.loses_class = false;
    }
}

/// Steps 1 to 7, which look at one container at a time.
fn size<'a>(case: &Case, mut slot: Slot<'a>, parent: Option<&Decision>, known: &Corrections) -> Slot<'a> {
    if !matching::admits(case, &mut slot, parent.is_some()) {
        return slot;
    }
    let Some(control) = scope::of(case, &mut slot) else { return slot };
    slot.reasoning.fall_barred_by = guards::bar_to_any_fall(case, &slot);
    let needs = need::gather(case, &slot, &control);
    if needs.is_usable() || !inherit::apply(case, &mut slot, &control, parent) {
        need::apply(case, &mut slot, &needs);
    }
    value::limit_decrease(case, &mut slot);
    guards::apply(case, &mut slot);
    noise::apply(&mut slot);
    if let Some(cut) = known.soaking.get(&(slot.at, slot.resource)) {
        soak::wait(case, &mut slot, *cut);
    }
    limits::apply(case, &mut slot, &control, known.loses_class);
    if let Some(note) = known.undercuts.get(&(slot.at, slot.resource)) {
        slot.freeze(note.clone());
    }
    slot
}

fn finish(case: &Case, mut slots: Slots) -> Decision {
    let subject = case.subject;
    let mut findings = matching::not_in_git(case);
    for slot in slots.all_mut() {
        guards::pin(case, slot);
        inherit::report(slot);
        limits::report(case, slot);
        callouts::apply(case, slot);
    }
    let class_change = limits::class_change(case, &mut slots);
    let containers = subject.workload.pod.containers.iter().enumerate().map(|(at, container)| {
        let new = slots.sizes(at);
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
