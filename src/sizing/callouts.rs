//! Changes that are made, but that a person should look at before they merge.

use jiff::SignedDuration;

use super::draft::ResourceDraft;
use super::facts::WorkloadFacts;
use crate::config::Policy;
use crate::model::units::{date, days};
use crate::model::{Code, Note, Resource, Rise};

const MONTH: SignedDuration = days(30);
const RISES_OF_A_LEAK: usize = 3;

/// How far back sizing wants to know of rises: the cooldown, and the month in which a cut may then undo one.
/// And of cuts: for as long as one that was undone holds anything.
pub fn look_back(policy: &Policy) -> SignedDuration {
    let undone = policy.cooldown.max(policy.soak).saturating_add(policy.watch).saturating_add(policy.watch);
    policy.cooldown.saturating_add(MONTH).max(undone)
}

pub fn apply(facts: &WorkloadFacts, draft: &mut ResourceDraft) {
    let Some(past) = facts.past(draft.name()) else { return };
    let rises = &past.rises[draft.resource];
    if let Some(note) = leak(facts, draft, rises).or_else(|| undone_raise(draft, rises)) {
        draft.report(note);
    }
}

fn leak(facts: &WorkloadFacts, draft: &ResourceDraft, rises: &[Rise]) -> Option<Note> {
    if draft.resource != Resource::Memory || !draft.grows() {
        return None;
    }
    let recent: Vec<&Rise> = rises.iter().filter(|rise| facts.age_of(rise.at) <= MONTH).collect();
    let first = recent.iter().min_by_key(|rise| rise.at)?;
    let count = recent.len() + 1;
    (count >= RISES_OF_A_LEAK).then(|| {
        let message = format!(
            "With this change, memory has been raised {count} times since {}, from {} to {}. That looks like a leak, \
             which more memory only delays: check the application before you merge.",
            date(first.at),
            draft.show(first.from),
            draft.show(draft.request)
        );
        Note::new(Code::Leak, message).setting(draft.key("max"))
    })
}

fn undone_raise(draft: &ResourceDraft, rises: &[Rise]) -> Option<Note> {
    // A raise that an earlier cut has already undone is not at stake again.
    let stands = |rise: &&Rise| !rise.by_bot && draft.request < Some(rise.to) && draft.current >= Some(rise.to);
    let rise = rises.iter().filter(stands).max_by_key(|rise| rise.at).filter(|_| draft.direction().is_lt())?;
    let message = format!(
        "The cut of {} to {} undoes a person's raise from {} to {} on {} ({}). Check that its reason has passed.",
        draft.resource,
        draft.show(draft.request),
        draft.show(rise.from),
        draft.show(rise.to),
        date(rise.at),
        commit_of(rise)
    );
    Some(Note::new(Code::UndoesRaise, message).setting(draft.key("min")))
}

pub fn commit_of(rise: &Rise) -> String {
    match &rise.commit {
        Some(commit) => format!("commit {}", commit.get(..12).unwrap_or(commit)),
        None => "not committed yet".to_owned(),
    }
}
