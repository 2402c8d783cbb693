//! Step 6: a small change is not worth a review and a restart.

use super::slot::Slot;
use crate::model::{Code, Note, Quantity};

pub fn apply(slot: &mut Slot) {
    // The request that an OOM kill's higher limit needs is never noise.
    if !slot.moves() || slot.limit.needs_request {
        return;
    }
    let Some(threshold) = unmet(slot, slot.current, slot.request) else { return };
    let (least, key) = match threshold {
        Threshold::Share => (slot.policy.min_change.to_string(), "minChange"),
        Threshold::Amount => (slot.show(slot.policy.min_delta), "minDelta"),
    };
    let message = format!("{}: the change is under {least}.", slot.stays(slot.request));
    slot.reasoning.too_near = slot.reasoning.too_near.or(slot.request);
    slot.hold(Note::new(Code::SmallChange, message).setting(slot.key(key)));
}

pub fn is_significant(slot: &Slot, from: Option<Quantity>, to: Option<Quantity>) -> bool {
    from != to && unmet(slot, from, to).is_none()
}

enum Threshold {
    Share,
    Amount,
}

/// Setting a missing request always counts.
fn unmet(slot: &Slot, from: Option<Quantity>, to: Option<Quantity>) -> Option<Threshold> {
    let (from, to) = (from?, to?);
    let change = from.max(to) - from.min(to);
    if change < slot.policy.min_change.of(from) {
        Some(Threshold::Share)
    } else {
        (change < slot.policy.min_delta).then_some(Threshold::Amount)
    }
}
