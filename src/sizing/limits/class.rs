//! A pod's QoS class: Guaranteed is kept, as is memory that equals its limit, and any other change is reported.

use crate::model::units::CORE;
use crate::model::{Code, Finding, Note, Quantity, Resource, Severity, Sizes};
use crate::sizing::admission::Qos;
use crate::sizing::draft::{PodDraft, ResourceDraft};
use crate::sizing::facts::WorkloadFacts;
use crate::sizing::limit::Rule;

/// A Guaranteed pod in which a container spells out requests equal to limits was given that class on purpose.
pub fn is_guaranteed(facts: &WorkloadFacts) -> bool {
    let all = || facts.subject.workload.pod.containers.iter().map(|container| &container.sizes);
    all().all(counts_as_guaranteed) && all().any(|sizes| sizes.requests == sizes.limits)
}

/// A request that is left out is the limit.
fn counts_as_guaranteed(sizes: &Sizes) -> bool {
    Resource::ALL.iter().all(|&resource| {
        let limit = sizes.limits[resource];
        limit > Some(Quantity::ZERO) && sizes.requests[resource].or(limit) == limit
    })
}

pub fn loses_class(facts: &WorkloadFacts, drafts: &PodDraft) -> bool {
    is_guaranteed(facts) && !(0..drafts.cpu.len()).all(|at| counts_as_guaranteed(&drafts.sizes(at)))
}

pub fn stay_guaranteed(draft: &mut ResourceDraft) -> Rule {
    let setting = draft.key("limit");
    let note = |message: String| Note::new(Code::Guaranteed, message).setting(&setting);
    // Only a Guaranteed pod with whole cores can have cores to itself.
    let is_whole = |cpu: Quantity| cpu.round_up_to(CORE) == cpu;
    draft.limit.whole_cores = draft.resource == Resource::Cpu && draft.current.is_some_and(is_whole);
    hold_a_fall(draft, Code::Guaranteed, "the pod is Guaranteed");
    if let Some(wanted) = draft.request.filter(|wanted| draft.limit.whole_cores && !is_whole(*wanted)) {
        let (above, below) = (wanted.round_up_to(CORE), wanted.round_down_to(CORE));
        let is_capped = draft.basis.and_then(|basis| basis.ceiling).is_some_and(|ceiling| above > ceiling);
        let whole = Some(if is_capped && draft.direction().is_gt() { below } else { above });
        draft.set(
            whole,
            note(format!("{}: the pod is Guaranteed, and whole cores stay whole.", draft.ends_at(whole, wanted))),
        );
    } else {
        let message =
            format!("The {} request and limit move together, so that the pod stays Guaranteed.", draft.resource);
        draft.limit.if_changed.push(note(message));
    }
    Rule::Equal { always: false }
}

/// Memory that is spelled out equal to its limit is meant never to be overcommitted.
pub fn has_equal_limit(draft: &ResourceDraft) -> bool {
    let sizes = draft.container.sizes;
    let limit = sizes.ceiling(Resource::Memory);
    draft.resource == Resource::Memory && limit.is_some() && sizes.requests.memory == limit
}

pub fn stay_equal(draft: &mut ResourceDraft) -> Rule {
    hold_a_fall(draft, Code::EqualLimit, "it is spelled out equal to its limit");
    Rule::Equal { always: false }
}

fn hold_a_fall(draft: &mut ResourceDraft, code: Code, cause: &str) {
    if draft.direction().is_lt() {
        let key = draft.key("limit");
        let message = format!(
            "{}: {cause}, so the limit would fall too, and a recommendation is no safe limit. Under `policy.{}`, \
             `limit: equal` lets both fall, and `limit: keep` lets the request fall alone.",
            draft.stays(draft.request),
            draft.resource
        );
        draft.hold(Note::new(code, message).setting(key));
    }
}

pub fn class_change(facts: &WorkloadFacts, drafts: &mut PodDraft) -> Option<Finding> {
    if !drafts.all().any(ResourceDraft::changes) {
        return None;
    }
    let rules = &facts.rules;
    let before = Qos::of(facts.subject.workload.pod.containers.iter().map(|container| rules.admitted(container.sizes)));
    let after = Qos::of((0..drafts.cpu.len()).map(|at| rules.admitted(drafts.sizes(at))));
    if before == after {
        return None;
    }
    let (severity, effect) = if after < before { (Severity::Warning, "sooner") } else { (Severity::Info, "later") };
    let message = format!(
        "The pod's QoS class changes from {before:?} to {after:?}, so a node under pressure evicts it {effect}."
    );
    for draft in drafts.all_mut().filter(|draft| draft.changes()) {
        draft.trace(Code::QosChange.name(), message.clone(), Some(draft.key("limit")));
    }
    Some(Finding::new(Code::QosChange, message).severity(severity))
}
