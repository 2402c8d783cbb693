//! What an operator would make of a size cannot be proven.

use super::change::{Move, Objection};
use crate::model::{Code, Heap, Note, Resource};

pub(super) fn memory_of_an_operator(change: &Move) -> Option<Objection> {
    let facts = change.facts;
    if !change.memory_falls() || facts.subject.workload.operated.is_none() || facts.policy.cut_operator_memory {
        return None;
    }
    let cause = "the programs that operators run size their caches by their memory, so usage does not show what a cut \
                 would cost. Set `policy.cutOperatorMemory: true` to allow it.";
    change.hold(Note::new(Code::Operator, cause).setting("policy.cutOperatorMemory"))
}

pub(super) fn unseen_defaults(change: &Move) -> Option<Objection> {
    let Move { facts, draft, .. } = change;
    let is_bare = draft.container.sizes.effective_request(draft.resource).is_none();
    let is_seen = || facts.live_owners().any(|it| it.operated.is_none() && it.pod.container(draft.name()).is_some());
    if !facts.subject.workload.operated.as_ref()?.has_defaults || !is_bare || is_seen() {
        return None;
    }
    let cause = "git gives it no size, and no live workload shows the operator's defaults, which a first value would \
                 drop. Write today's sizes into the object.";
    change.hold(Note::new(Code::Operator, cause))
}

/// Even a rise can break an operator's program.
pub(super) fn unfit_memory_request(change: &Move) -> Option<Objection> {
    let Move { facts, draft, .. } = change;
    facts.subject.workload.operated.as_ref().filter(|_| draft.resource == Resource::Memory)?;
    let cause = facts.heaps(draft.container).find_map(|heap| match heap {
        Heap::Fixed { setting: Heap::SHARED_BUFFERS, size } if change.to < size => Some(format!(
            "the operator refuses a request under `shared_buffers`, which is {}. Set one above that by hand.",
            draft.show(size)
        )),
        Heap::ShareOfLimit { .. } if change.from.is_none() => Some(
            "with a request and no limit, the operator takes the heap from the node's memory. Set both by hand."
                .to_owned(),
        ),
        _ => None,
    })?;
    change.hold(Note::new(Code::Heap, cause))
}
