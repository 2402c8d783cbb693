//! A request inside VPA's own range is one that VPA would leave alone too.

use super::change::{Move, Objection};
use crate::model::{Code, Note};

pub(super) fn within_bounds(change: &Move) -> Option<Objection> {
    let upper_bound = change.draft.basis?.upper_bound?;
    if change.facts.mode.preview || !change.falls() || change.from > Some(upper_bound) {
        return None;
    }
    let cause = format!(
        "it is not above VPA's upper bound of {}. That bound narrows as history grows.",
        change.draft.show(upper_bound)
    );
    change.hold(Note::new(Code::WithinBounds, cause))
}
