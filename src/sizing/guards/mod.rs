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

/// In order. Each sees the value that those before it left, and none is asked once the request is held.
const GUARDS: &[fn(&Move) -> Option<Objection>] = &[
    hpa::scaled_by_utilization,
    unseen::unreadable,
    unseen::unread_namespace,
    operator::unseen_defaults,
    bounds::within_bounds,
    cooldown::recent_rise,
    soak::recent_peak,
    undone::recently_undone,
    drift::raised_on_the_cluster,
    memory::recent_oom_kill,
    crash::crash_loop,
    memory::short_lived,
    operator::memory_of_an_operator,
    memory::fixed_heap,
    memory::share_of_memory,
    // Last, so that a job which forbids a cut gives its own cluster's reason.
    other_clusters::strictest_floor,
];

/// Those that hold a fall of any size, and need no recommendation for it.
const BARS: &[fn(&Move) -> Option<Objection>] = &[
    hpa::scaled_by_utilization,
    drift::raised_on_the_cluster,
    memory::recent_oom_kill,
    crash::crash_loop,
    memory::short_lived,
    operator::memory_of_an_operator,
    memory::share_of_memory,
];

pub fn apply(facts: &WorkloadFacts, draft: &mut ResourceDraft) {
    // What may not even rise must not be moved by a shared key or by its own limit either.
    draft.reasoning.pinned = objects(&Move { facts, draft, from: Some(Quantity::ZERO), to: Quantity::MAX });
    for guard in GUARDS {
        let Some(to) = draft.request.filter(|_| draft.moves()) else { return };
        if let Some(Objection { value, note }) = guard(&Move { facts, draft, from: draft.current, to }) {
            draft.set(value, note);
        }
    }
}

pub fn bar_to_any_fall(facts: &WorkloadFacts, draft: &ResourceDraft) -> Option<Code> {
    let fall = Move { facts, draft, from: Some(Quantity::MAX), to: Quantity::ZERO };
    BARS.iter().find_map(|guard| Some(guard(&fall)?.note.code))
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
    GUARDS.iter().any(|guard| guard(change).is_some())
}
