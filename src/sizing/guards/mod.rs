//! Step 5: reasons not to move a request.
//!
//! A guard is a function from a [`Move`] to a [`Verdict`]. To add one, write it and list it in [`GUARDS`].

mod bounds;
mod cooldown;
mod crash;
pub mod drift;
mod hpa;
mod memory;
pub mod soak;
mod unseen;

use super::case::Case;
use super::slot::{Note, Slot};
use crate::model::{Code, Quantity, Resource};

pub use memory::{has_unanswered_kill, heap_follows};

/// In order. Each sees the value that those before it left, and none is asked once the request is held.
const GUARDS: &[fn(&Move) -> Option<Verdict>] = &[
    hpa::scaled_by_utilization,
    unseen::unreadable,
    unseen::unread_cluster,
    bounds::within_bounds,
    cooldown::recent_rise,
    soak::recent_peak,
    drift::raised_on_the_cluster,
    memory::recent_oom_kill,
    crash::crash_loop,
    memory::short_lived,
    memory::fixed_heap,
    memory::share_of_memory,
];

/// Those that hold a fall of any size, and need no recommendation for it.
const BARS: &[fn(&Move) -> Option<Verdict>] = &[
    hpa::scaled_by_utilization,
    drift::raised_on_the_cluster,
    memory::recent_oom_kill,
    crash::crash_loop,
    memory::short_lived,
    memory::share_of_memory,
];

/// A change that a guard may object to.
struct Move<'m> {
    case: &'m Case<'m>,
    slot: &'m Slot<'m>,
    from: Option<Quantity>,
    to: Quantity,
}

/// Where the value ends up, and why.
struct Verdict {
    value: Option<Quantity>,
    note: Note,
}

impl Move<'_> {
    fn falls(&self) -> bool {
        Some(self.to) < self.from
    }

    fn memory_falls(&self) -> bool {
        self.slot.resource == Resource::Memory && self.falls()
    }

    fn is_inherited(&self) -> bool {
        self.slot.basis.is_some_and(|basis| basis.inherited)
    }

    /// The note's message is the cause; the numbers are put before it.
    fn hold(&self, note: Note) -> Option<Verdict> {
        Some(self.verdict(self.from, note))
    }

    /// Stops a fall at `floor`. It never causes a rise.
    fn no_lower_than(&self, floor: Quantity, note: Note) -> Option<Verdict> {
        (self.falls() && self.to < floor).then(|| self.verdict(self.from.min(Some(floor)), note))
    }

    fn verdict(&self, value: Option<Quantity>, note: Note) -> Verdict {
        let message = format!("{}: {}", self.slot.ends_at(value, self.to), note.message);
        Verdict { value, note: Note { message, ..note } }
    }
}

pub fn apply(case: &Case, slot: &mut Slot) {
    // What may not even rise must not be moved by a shared key or by its own limit either.
    slot.reasoning.pinned = objects(&Move { case, slot, from: Some(Quantity::ZERO), to: Quantity::MAX });
    for guard in GUARDS {
        let Some(to) = slot.request.filter(|_| slot.moves()) else { return };
        if let Some(Verdict { value, note }) = guard(&Move { case, slot, from: slot.current, to }) {
            slot.set(value, note);
        }
    }
}

pub fn bar_to_any_fall(case: &Case, slot: &Slot) -> Option<Code> {
    let fall = Move { case, slot, from: Some(Quantity::MAX), to: Quantity::ZERO };
    BARS.iter().find_map(|guard| Some(guard(&fall)?.note.code))
}

/// Whether the limit may be brought down to the request. That is as dangerous as a cut of the request itself.
pub fn limit_may_fall(case: &Case, slot: &Slot) -> bool {
    let Some(to) = slot.request else { return false };
    let from = Some(slot.current_limit().unwrap_or(Quantity::MAX));
    slot.basis.is_some_and(|basis| basis.may_fall)
        && soak::opens(case, slot).is_none()
        && !objects(&Move { case, slot, from, to })
}

/// Settles whether a shared key may move the slot, once its own change is known.
pub fn pin(case: &Case, slot: &mut Slot) {
    if !slot.changes() && drift::own_excesses(case, slot).next().is_some() {
        slot.reasoning.pinned = true;
    } else if slot.moves() && heap_follows(case, slot).is_some() {
        // It may not rise without bound, but it has been let rise beneath its limit.
        slot.reasoning.pinned = false;
    }
}

fn objects(change: &Move) -> bool {
    GUARDS.iter().any(|guard| guard(change).is_some())
}
