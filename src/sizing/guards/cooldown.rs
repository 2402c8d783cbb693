//! A rise had a reason, and VPA may not have seen it.

use super::change::{Move, Objection};
use crate::model::units::{date, later};
use crate::model::{Code, Note};
use crate::sizing::callouts::commit_of;

pub(super) fn recent_rise(change: &Move) -> Option<Objection> {
    let Move { facts, draft, .. } = change;
    let cooldown = facts.policy.cooldown;
    if !change.falls() || cooldown.is_zero() {
        return None;
    }
    let rises = facts.past(draft.name()).into_iter().flat_map(|past| &past.rises[draft.resource]);
    let cause = match rises.filter(|rise| facts.age_of(rise.at) < cooldown).max_by_key(|rise| rise.at) {
        Some(rise) => format!(
            "it rose from {} to {} on {} ({}). It can fall from {}.",
            draft.show(rise.from),
            draft.show(rise.to),
            date(rise.at),
            commit_of(rise),
            date(later(rise.at, cooldown))
        ),
        None => {
            let gap = facts.subject.past.history_gap.as_ref().filter(|gap| facts.age_of(gap.until) < cooldown)?;
            format!("a rise up to {} cannot be ruled out: {}", date(gap.until), gap.reason)
        }
    };
    change.hold(Note::new(Code::Cooldown, cause).setting("policy.cooldown"))
}
