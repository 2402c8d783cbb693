//! What an operator would make of a size cannot be proven.

use super::change::{Move, Objection};
use crate::model::{Code, Note};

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
