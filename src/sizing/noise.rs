//! Step 6: a small change is not worth a review and a restart.

use super::draft::ResourceDraft;
use crate::model::{Code, Note, Quantity};

pub fn apply(draft: &mut ResourceDraft) {
    // The request that an OOM kill's higher limit needs is never noise, nor is the undoing of a cut.
    if !draft.moves() || draft.limit.needs_request || draft.reasoning.regressed {
        return;
    }
    let Some((least, key)) = unmet(draft, draft.current, draft.request) else { return };
    let message = format!("{}: the change is under {least}.", draft.stays(draft.request));
    draft.reasoning.too_near = draft.reasoning.too_near.or(draft.request);
    draft.hold(Note::new(Code::SmallChange, message).setting(draft.key(key)));
}

pub fn is_significant(draft: &ResourceDraft, from: Option<Quantity>, to: Option<Quantity>) -> bool {
    from != to && unmet(draft, from, to).is_none()
}

/// The threshold that the change is under, and its key. Setting a missing request always counts.
fn unmet(draft: &ResourceDraft, from: Option<Quantity>, to: Option<Quantity>) -> Option<(String, &'static str)> {
    let (from, to, policy) = (from?, to?, draft.policy);
    match from.max(to) - from.min(to) {
        change if change < policy.min_change.of(from) => Some((policy.min_change.to_string(), "minChange")),
        change => (change < policy.min_delta).then(|| (draft.show(policy.min_delta), "minDelta")),
    }
}
