//! A container that was OOM-killed at its limit gets a higher one.

use jiff::Timestamp;

use crate::model::units::at_least;
use crate::model::{Code, Note, Quantity, Resource, Severity};
use crate::sizing::case::Case;
use crate::sizing::limit::Rule;
use crate::sizing::slot::Slot;

/// A pod that ran with another limit, as under a VPA that mutates, says nothing of the limit in git.
pub fn kill_at_limit(case: &Case, slot: &Slot) -> Option<Timestamp> {
    let limit = slot.container.sizes.ceiling(slot.resource).filter(|_| slot.resource == Resource::Memory)?;
    // The API server rounds every amount up to a thousandth.
    let stored = Some(limit.round_up_to(Quantity::millis(1)));
    case.kills(slot.name()).filter(|(_, limit)| *limit == stored).map(|(at, _)| at).max()
}

pub fn answer_oom_kill(case: &Case, slot: &mut Slot) {
    let Some((old, killed)) = slot.current_limit().zip(kill_at_limit(case, slot)) else { return };
    let floor = at_least(old.scale(5, 4), slot.resource);
    slot.limit.floor = slot.limit.floor.max(Some(floor));
    slot.limit.killed = Some(killed);
    if slot.reasoning.pinned {
        slot.limit.rule = Rule::Cover;
        return;
    }
    let is_implied = slot.container.sizes.requests[slot.resource].is_none() && !slot.moves();
    slot.limit.carries_request = is_implied && within_ceiling(slot, floor) == floor;
    if slot.limit.is_request() && slot.request < Some(floor) {
        raise_for_limit(slot, floor);
    }
}

fn within_ceiling(slot: &Slot, request: Quantity) -> Quantity {
    slot.basis.and_then(|basis| basis.ceiling).map_or(request, |ceiling| request.min(ceiling))
}

/// Raises the request as far as an OOM kill's new limit needs, but not past a maximum that a person has set.
pub fn raise_for_limit(slot: &mut Slot, needed: Quantity) {
    let allowed = within_ceiling(slot, needed);
    if Some(allowed) > slot.request {
        raise(slot, allowed);
    }
    if allowed < needed {
        let key = slot.key("max");
        let message = format!(
            "After an OOM kill the limit needs a memory request of {}, but `{key}` or the VPA's `maxAllowed` allows \
             only {}. Raise that maximum.",
            slot.show(needed),
            slot.show(allowed)
        );
        slot.report(Note::new(Code::Capped, message).severity(Severity::Warning).setting(key));
    }
}

fn raise(slot: &mut Slot, request: Quantity) {
    slot.request = Some(request);
    slot.limit.needs_request = true;
    slot.reasoning.held_by = None;
    // What held the request no longer does.
    let overruled = [Code::SmallChange, Code::Oom, Code::Guaranteed, Code::EqualLimit, Code::WithinBounds];
    slot.findings.retain(|finding| !overruled.contains(&finding.code));
    slot.trace(Code::Oom.name(), "The request goes up with the limit that an OOM kill calls for.".to_owned(), None);
}
