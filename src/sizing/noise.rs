//! Step 6: a small change is not worth a review and a restart.

use super::draft::ResourceDraft;
use crate::model::{Code, Note, Quantity};

pub fn apply(draft: &mut ResourceDraft) {
    // The request that an OOM kill's higher limit needs is never noise.
    if !draft.moves() || draft.limit.needs_request {
        return;
    }
    let Some(threshold) = unmet(draft, draft.current, draft.request) else { return };
    let (least, key) = match threshold {
        Threshold::Share => (draft.policy.min_change.to_string(), "minChange"),
        Threshold::Amount => (draft.show(draft.policy.min_delta), "minDelta"),
    };
    let message = format!("{}: the change is under {least}.", draft.stays(draft.request));
    draft.reasoning.too_near = draft.reasoning.too_near.or(draft.request);
    draft.hold(Note::new(Code::SmallChange, message).setting(draft.key(key)));
}

pub fn is_significant(draft: &ResourceDraft, from: Option<Quantity>, to: Option<Quantity>) -> bool {
    from != to && unmet(draft, from, to).is_none()
}

enum Threshold {
    Share,
    Amount,
}

/// Setting a missing request always counts.
fn unmet(draft: &ResourceDraft, from: Option<Quantity>, to: Option<Quantity>) -> Option<Threshold> {
    let (from, to) = (from?, to?);
    let change = from.max(to) - from.min(to);
    if change < draft.policy.min_change.of(from) {
        Some(Threshold::Share)
    } else {
        (change < draft.policy.min_delta).then_some(Threshold::Amount)
    }
}
