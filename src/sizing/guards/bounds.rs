//! A request inside the recommender's own range is one that it would leave alone too.

use super::change::{Move, Objection};
use crate::model::{Code, Note};

pub(super) fn within_bounds(change: &Move) -> Option<Objection> {
    let upper_bound = change.draft.basis?.upper_bound?;
    if change.facts.mode.preview || !change.falls() || change.from > Some(upper_bound) {
        return None;
    }
    let bound = change.draft.show(upper_bound);
    let cause = match change.draft.basis?.windowed {
        Some(_) => format!("it is not above the upper bound of {bound}, so the cut is not worth a restart."),
        None => format!("it is not above VPA's upper bound of {bound}. That bound narrows as history grows."),
    };
    change.hold(Note::new(Code::WithinBounds, cause))
}
