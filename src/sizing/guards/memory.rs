//! Too little CPU is slow, but too little memory is fatal, and usage does not always show the need.

use std::collections::BTreeMap;

use super::change::{Move, Objection};
use crate::model::units::{RECENT, date, later};
use crate::model::{Code, Heap, Note, Quantity, Resource, Side};
use crate::shapes::PodSchedule;
use crate::sizing::draft::ResourceDraft;
use crate::sizing::facts::WorkloadFacts;
use crate::sizing::value::rounded;

pub(super) fn recent_oom_kill(change: &Move) -> Option<Objection> {
    let killed = change.memory_falls().then(|| change.facts.last_kill(change.draft.name()))??;
    let cause = format!("it was OOM-killed on {}. Memory can fall from {}.", date(killed), date(later(killed, RECENT)));
    change.hold(Note::new(Code::Oom, cause))
}

pub(super) fn short_lived(change: &Move) -> Option<Objection> {
    if !change.memory_falls() || change.facts.subject.workload.id.runs() != PodSchedule::OnSchedule {
        return None;
    }
    let cause = "samples can miss the peak of a CronJob's run. Lower it by hand if you know the peak.";
    change.hold(Note::new(Code::ShortLived, cause))
}

pub(super) fn fixed_heap(change: &Move) -> Option<Objection> {
    let draft = change.draft;
    if !change.memory_falls() {
        return None;
    }
    let (mut heap, mut beside) = (None, BTreeMap::<&str, Quantity>::new());
    for found in change.facts.heaps(draft.container) {
        match found {
            Heap::Fixed { setting, size } => heap = heap.max(Some((size, setting))),
            Heap::Native { setting, size } => {
                let largest = beside.entry(setting).or_default();
                *largest = size.max(*largest);
            }
            Heap::ShareOfLimit { .. } | Heap::ShareOfRequest { .. } => {}
            Heap::Unknown { setting } => {
                let cause = format!(
                    "`{setting}` takes its value from a Secret or from a variable that git does not show, so the heap \
                     may be of any size. Spell the heap's size out in git, or lower the memory by hand."
                );
                return change.hold(Note::new(Code::Heap, cause).setting(setting));
            }
        }
    }
    let parts: Vec<_> = heap.into_iter().chain(beside.into_iter().map(|(setting, size)| (size, setting))).collect();
    let (setting, total) = (parts.first()?.1, parts.iter().map(|(size, _)| *size).sum::<Quantity>());
    let names: Vec<String> = parts.iter().map(|(_, setting)| format!("`{setting}`")).collect();
    let cause = format!(
        "by {} it may take {}, and the runtime needs a quarter more. To go further, give `{setting}` a smaller value \
         that no chart computes from the memory.",
        names.join(" plus "),
        draft.show(total)
    );
    change.no_lower_than(rounded(draft, total.scale(5, 4)), Note::new(Code::Heap, cause).setting(setting))
}

pub(super) fn share_of_memory(change: &Move) -> Option<Objection> {
    let Move { facts, draft, .. } = change;
    let (side, setting) = heap_follows(facts, draft)?;
    let limit = draft.container.sizes.ceiling(draft.resource).or(facts.rules.defaults[draft.resource].lowest_limit);
    let leaves_the_heap = side == Side::Limits && Some(change.to) < limit;
    if !change.falls() && (leaves_the_heap || has_unanswered_kill(facts, draft)) {
        return None;
    }
    let source = if side == Side::Limits { "limit" } else { "request" };
    let cause = format!(
        "`{setting}` sizes the heap from the {source}, so usage follows the {source} and does not show the need. \
         Only an OOM kill raises the {source}; with a fixed heap it is sized like any other."
    );
    change.hold(Note::new(Code::Heap, cause).setting(setting))
}

/// A kill at a lower limit has been answered. Were it to back more, each rise would call for the next.
pub fn has_unanswered_kill(facts: &WorkloadFacts, draft: &ResourceDraft) -> bool {
    facts.kills(draft.name()).any(|(_, limit)| limit.is_none() || limit >= draft.current_limit())
}

/// The side of the memory that the heap is a share of, and the setting that makes it so.
pub fn heap_follows(facts: &WorkloadFacts, draft: &ResourceDraft) -> Option<(Side, &'static str)> {
    if draft.resource != Resource::Memory {
        return None;
    }
    let shares = facts.heaps(draft.container).filter_map(|heap| match heap {
        Heap::ShareOfRequest { setting } => Some((Side::Requests, setting)),
        Heap::ShareOfLimit { setting } => Some((Side::Limits, setting)),
        Heap::Fixed { .. } | Heap::Native { .. } | Heap::Unknown { .. } => None,
    });
    shares.min_by_key(|(side, _)| *side)
}
