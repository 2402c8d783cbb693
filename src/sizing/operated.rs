//! An operator's object. It is sized with the values that the operator fills in, and those are then written with it.

use super::facts::WorkloadFacts;
use super::subject::Subject;
use crate::model::{Decision, Field, Resource, Side, Sizes, Workload};

/// The subject with the sizes and the placement that its pods have. `None` for one that is no operator's.
pub fn as_it_runs(facts: &WorkloadFacts) -> Option<Subject> {
    let operated = facts.subject.workload.operated.as_ref()?;
    let mut subject = facts.subject.clone();
    let pod = &mut subject.workload.pod;
    for container in &mut pod.containers {
        let beneath = operated.beneath.get(&container.name).copied().unwrap_or_default();
        let mut spelled = container.sizes;
        Field::ALL.into_iter().for_each(|field| spelled[field] = spelled[field].or(beneath[field]));
        let live =
            |field: Field| facts.live_owners().filter_map(|it| it.pod.container(&container.name)?.sizes[field]).max();
        let mut sizes = spelled;
        for field in Field::ALL {
            // Beside a request, a limit is a default only where that request is deployed. Any other is drift.
            let is_default = |request| operated.has_defaults && Some(request) == live(Field::request(field.resource));
            if field.side == Side::Requests || spelled.requests[field.resource].is_none_or(is_default) {
                sizes[field] = sizes[field].or_else(|| live(field));
            }
        }
        container.sizes = sizes;
    }
    if let Some(live) = facts.live_owners().find(|it| it.operated.is_none()) {
        (pod.placement, pod.priority_class) = (live.pod.placement.clone(), live.pod.priority_class.clone());
        subject.workload.surge = live.surge;
    }
    Some(subject)
}

/// Takes a decision on the sizes that run back to those in `git`. A container that changes keeps all of them.
pub fn against_git(git: &Workload, mut decision: Decision) -> Decision {
    for (container, decided) in git.pod.containers.iter().zip(&mut decision.containers) {
        let running: Sizes = std::mem::replace(&mut decided.current, container.sizes);
        if running == container.sizes {
            continue;
        }
        decided.is_restated = decided.new != running;
        if !decided.is_restated {
            decided.new = container.sizes;
        }
        for resource in Resource::ALL {
            decided.default_requests[resource] =
                running.effective_request(resource).or(decided.default_requests[resource]);
            // All that it runs with has to be written, even where that is held, or else none of it.
            decided.reasoning[resource].pinned = !decided.is_restated;
        }
    }
    decision
}

pub fn caution(facts: &WorkloadFacts, _: &Decision) -> Option<String> {
    let operated = facts.subject.workload.operated.as_ref()?;
    let own = operated.caution.as_ref().map(|caution| format!(" {caution}")).unwrap_or_default();
    Some(format!(
        "An operator makes the pods, and it is not run here, so the proof ends at this {}. Check how it restarts them.{own}",
        operated.object.kind
    ))
}
