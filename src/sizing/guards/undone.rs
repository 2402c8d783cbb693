//! What undid a cut, such as a crash loop, may have left no trace in the recommendations.

use super::change::{Move, Objection};
use crate::model::units::{date, later};
use crate::model::{Code, Note};
use crate::sizing::timeline::Timeline;

pub(super) fn recently_undone(change: &Move) -> Option<Objection> {
    let Move { facts, draft, .. } = change;
    let (cut, undoing) = change.falls().then(|| Timeline::of(facts, draft.name(), draft.resource).undone_cut())??;
    let ends = Some(later(undoing.at, facts.policy.soak)).filter(|ends| *ends > facts.mode.now)?;
    let cause = format!(
        "the cut of commit {:.12} was undone on {}. It can fall from {}.",
        cut.commit,
        date(undoing.at),
        date(ends)
    );
    change.hold(Note::new(Code::Soaking, cause).setting("policy.soak"))
}
