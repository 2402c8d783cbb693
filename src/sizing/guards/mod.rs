//! Step 5: reasons not to move a request.
//!
//! A guard is a function from a [`Move`] to an [`Objection`]. To add one, write it and list it in [`GUARDS`].

mod bounds;
mod change;
mod cooldown;
mod crash;
pub mod drift;
mod hpa;
mod memory;
mod operator;
mod other_clusters;
pub mod soak;
mod undone;
mod unseen;

use self::change::{Move, Objection};
use super::draft::ResourceDraft;
use super::facts::WorkloadFacts;
use crate::model::{Code, Quantity};

pub use memory::{has_unanswered_kill, heap_follows};

type Guard = fn(&Move) -> Option<Objection>;

#[derive(PartialEq)]
enum Holds {
    /// A fall of any size, with no recommendation needed for it. So it also withdraws an open pull request's cut.
    AnyFall,
    /// It judges only the move that today's evidence calls for.
    ByEvidence,
}

/// In order. Each sees the value that those before it left, and none is asked once the request is held.
const GUARDS: &[(Guard, Holds)] = &[
    (hpa::scaled_by_utilization, Holds::AnyFall),
    (unseen::unreadable, Holds::ByEvidence),
    (unseen::unread_namespace, Holds::ByEvidence),
    (operator::unseen_defaults, Holds::ByEvidence),
    (bounds::within_bounds, Holds::ByEvidence),
    (cooldown::recent_rise, Holds::ByEvidence),
    (soak::recent_peak, Holds::ByEvidence),
    (undone::recently_undone, Holds::ByEvidence),
    (drift::raised_on_the_cluster, Holds::AnyFall),
    (memory::recent_oom_kill, Holds::AnyFall),
    (crash::crash_loop, Holds::AnyFall),
    (memory::short_lived, Holds::AnyFall),
    (operator::memory_of_an_operator, Holds::AnyFall),
    (memory::fixed_heap, Holds::ByEvidence),
    (memory::share_of_memory, Holds::AnyFall),
    (operator::unfit_memory_request, Holds::ByEvidence),
    // Last, so that a job which forbids a cut gives its own cluster's reason.
    (other_clusters::strictest_floor, Holds::ByEvidence),
];

pub fn apply(facts: &WorkloadFacts, draft: &mut ResourceDraft) {
    // What may not even rise must not be moved by a shared key or by its own limit either.
    draft.reasoning.pinned = objects(&Move { facts, draft, from: Some(Quantity::ZERO), to: Quantity::MAX });
    for (guard, _) in GUARDS {
        let Some(to) = draft.request.filter(|_| draft.moves()) else { return };
        if let Some(Objection { value, note }) = guard(&Move { facts, draft, from: draft.current, to }) {
            draft.set(value, note);
        }
    }
}

pub fn bar_to_any_fall(facts: &WorkloadFacts, draft: &ResourceDraft) -> Option<Code> {
    let fall = Move { facts, draft, from: Some(Quantity::MAX), to: Quantity::ZERO };
    GUARDS.iter().filter(|(_, holds)| *holds == Holds::AnyFall).find_map(|(guard, _)| Some(guard(&fall)?.note.code))
}

/// Whether the limit may be brought down to the request. That is as dangerous as a cut of the request itself.
pub fn limit_may_fall(facts: &WorkloadFacts, draft: &ResourceDraft) -> bool {
    let Some(to) = draft.request else { return false };
    let from = Some(draft.current_limit().unwrap_or(Quantity::MAX));
    draft.basis.is_some_and(|basis| basis.may_fall)
        && soak::opens(facts, draft).is_none()
        && !objects(&Move { facts, draft, from, to })
}

/// Settles whether a shared key may move the draft, once its own change is known.
pub fn pin(facts: &WorkloadFacts, draft: &mut ResourceDraft) {
    if !draft.changes() && (draft.reasoning.is_autoscaled || drift::own_excesses(facts, draft).next().is_some()) {
        draft.reasoning.pinned = true;
    } else if draft.moves() && heap_follows(facts, draft).is_some() {
        // It may not rise without bound, but it has been let rise beneath its limit.
        draft.reasoning.pinned = false;
    }
}

fn objects(change: &Move) -> bool {
    GUARDS.iter().any(|(guard, _)| guard(change).is_some())
}
