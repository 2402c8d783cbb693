//! Changes that are made, but that a person should look at before they merge.

use jiff::SignedDuration;

use super::case::Case;
use super::slot::Slot;
use crate::config::Policy;
use crate::model::units::{date, days};
use crate::model::{Code, Note, Resource, Rise};

const MONTH: SignedDuration = days(30);
const RISES_OF_A_LEAK: usize = 3;

/// How far back sizing wants to know of rises: the cooldown, and the month in which a cut may then undo one.
pub fn look_back(policy: &Policy) -> SignedDuration {
    policy.cooldown.saturating_add(MONTH)
}

pub fn apply(case: &Case, slot: &mut Slot) {
    let Some(past) = case.past(slot.name()) else { return };
    let rises = &past.rises[slot.resource];
    if let Some(note) = leak(case, slot, rises).or_else(|| undone_raise(slot, rises)) {
        slot.report(note);
    }
}

fn leak(case: &Case, slot: &Slot, rises: &[Rise]) -> Option<Note> {
    if slot.resource != Resource::Memory || !slot.grows() {
        return None;
    }
    let recent: Vec<&Rise> = rises.iter().filter(|rise| case.age_of(rise.at) <= MONTH).collect();
    let first = recent.iter().min_by_key(|rise| rise.at)?;
    let count = recent.len() + 1;
    (count >= RISES_OF_A_LEAK).then(|| {
        let message = format!(
            "With this change, memory has been raised {count} times since {}, from {} to {}. That looks like a leak, \
             which more memory only delays: check the application before you merge.",
            date(first.at),
            slot.show(first.from),
            slot.show(slot.request)
        );
        Note::new(Code::Leak, message).setting(slot.key("max"))
    })
}

fn undone_raise(slot: &Slot, rises: &[Rise]) -> Option<Note> {
    // A raise that an earlier cut has already undone is not at stake again.
    let stands = |rise: &&Rise| !rise.by_bot && slot.request < Some(rise.to) && slot.current >= Some(rise.to);
    let rise = rises.iter().filter(stands).max_by_key(|rise| rise.at).filter(|_| slot.direction().is_lt())?;
    let message = format!(
        "The cut of {} to {} undoes a person's raise from {} to {} on {} ({}). Check that its reason has passed.",
        slot.resource,
        slot.show(slot.request),
        slot.show(rise.from),
        slot.show(rise.to),
        date(rise.at),
        commit_of(rise)
    );
    Some(Note::new(Code::UndoesRaise, message).setting(slot.key("min")))
}

pub fn commit_of(rise: &Rise) -> String {
    match &rise.commit {
        Some(commit) => format!("commit {}", commit.get(..12).unwrap_or(commit)),
        None => "not committed yet".to_owned(),
    }
}
