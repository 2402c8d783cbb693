//! A pod's QoS class: Guaranteed is kept, as is memory that equals its limit, and any other change is reported.

use crate::model::units::CORE;
use crate::model::{Code, Finding, Note, Quantity, Resource, Severity, Sizes};
use crate::sizing::admission::Qos;
use crate::sizing::case::Case;
use crate::sizing::limit::Rule;
use crate::sizing::slot::{Slot, Slots};

/// A pod that spells out requests equal to limits throughout was given that class on purpose.
pub fn is_guaranteed(case: &Case) -> bool {
    case.subject.workload.pod.containers.iter().all(|container| spells_guaranteed(&container.sizes))
}

fn spells_guaranteed(sizes: &Sizes) -> bool {
    sizes.requests == sizes.limits
        && Resource::ALL.iter().all(|&resource| sizes.limits[resource] > Some(Quantity::ZERO))
}

pub fn loses_class(case: &Case, slots: &Slots) -> bool {
    is_guaranteed(case) && !(0..slots.cpu.len()).all(|at| spells_guaranteed(&slots.sizes(at)))
}

pub fn stay_guaranteed(slot: &mut Slot) -> Rule {
    let setting = slot.key("limit");
    let note = |message: String| Note::new(Code::Guaranteed, message).setting(&setting);
    // Only a Guaranteed pod with whole cores can have cores to itself.
    let is_whole = |cpu: Quantity| cpu.round_up_to(CORE) == cpu;
    slot.limit.whole_cores = slot.resource == Resource::Cpu && slot.current.is_some_and(is_whole);
    hold_a_fall(slot, Code::Guaranteed, "the pod is Guaranteed");
    if let Some(wanted) = slot.request.filter(|wanted| slot.limit.whole_cores && !is_whole(*wanted)) {
        let (above, below) = (wanted.round_up_to(CORE), wanted.round_down_to(CORE));
        let is_capped = slot.basis.and_then(|basis| basis.ceiling).is_some_and(|ceiling| above > ceiling);
        let whole = Some(if is_capped && slot.direction().is_gt() { below } else { above });
        slot.set(
            whole,
            note(format!("{}: the pod is Guaranteed, and whole cores stay whole.", slot.ends_at(whole, wanted))),
        );
    } else {
        let message =
            format!("The {} request and limit move together, so that the pod stays Guaranteed.", slot.resource);
        slot.limit.if_changed.push(note(message));
    }
    Rule::Equal { always: false }
}

/// Memory that is spelled out equal to its limit is meant never to be overcommitted.
pub fn has_equal_limit(slot: &Slot) -> bool {
    let sizes = slot.container.sizes;
    let limit = sizes.ceiling(Resource::Memory);
    slot.resource == Resource::Memory && limit.is_some() && sizes.requests.memory == limit
}

pub fn stay_equal(slot: &mut Slot) -> Rule {
    hold_a_fall(slot, Code::EqualLimit, "it is spelled out equal to its limit");
    Rule::Equal { always: false }
}

fn hold_a_fall(slot: &mut Slot, code: Code, cause: &str) {
    if slot.direction().is_lt() {
        let key = slot.key("limit");
        let message = format!(
            "{}: {cause}, so the limit would fall too, and VPA's target is no safe limit. Under `policy.{}`, \
             `limit: equal` lets both fall, and `limit: keep` lets the request fall alone.",
            slot.stays(slot.request),
            slot.resource
        );
        slot.hold(Note::new(code, message).setting(key));
    }
}

pub fn class_change(case: &Case, slots: &mut Slots) -> Option<Finding> {
    if !slots.all().any(Slot::changes) {
        return None;
    }
    let rules = &case.rules;
    let before = Qos::of(case.subject.workload.pod.containers.iter().map(|container| rules.admitted(container.sizes)));
    let after = Qos::of((0..slots.cpu.len()).map(|at| rules.admitted(slots.sizes(at))));
    if before == after {
        return None;
    }
    let (severity, effect) = if after < before { (Severity::Warning, "sooner") } else { (Severity::Info, "later") };
    let message = format!(
        "The pod's QoS class changes from {before:?} to {after:?}, so a node under pressure evicts it {effect}."
    );
    for slot in slots.all_mut().filter(|slot| slot.changes()) {
        slot.trace(Code::QosChange.name(), message.clone(), Some(slot.key("limit")));
    }
    Some(Finding::new(Code::QosChange, message).severity(severity))
}
