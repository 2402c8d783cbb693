//! Too little CPU is slow, but too little memory is fatal, and usage does not always show the need.

use super::{Move, Verdict};
use crate::model::{Code, Heap, Resource};
use crate::sizing::case::{Case, Kill, RECENT};
use crate::sizing::slot::{Note, Slot};
use crate::sizing::units::{date, later};
use crate::sizing::value::rounded;

pub(super) fn recent_oom_kill(change: &Move) -> Option<Verdict> {
    let killed = change.memory_falls().then(|| change.case.last_kill(change.slot.name()))??;
    let cause = format!("it was OOM-killed on {}. Memory can fall from {}.", date(killed), date(later(killed, RECENT)));
    change.hold(Note::new(Code::Oom, cause))
}

pub(super) fn short_lived(change: &Move) -> Option<Verdict> {
    if !change.memory_falls() || !change.case.is_cron_job() {
        return None;
    }
    let cause =
        "VPA samples once a minute and can miss the peak of a CronJob's run. Lower it by hand if you know the peak.";
    change.hold(Note::new(Code::ShortLived, cause))
}

pub(super) fn fixed_heap(change: &Move) -> Option<Verdict> {
    let slot = change.slot;
    let fixed = change.case.heaps(slot.container).filter_map(|heap| match heap {
        Heap::Fixed { setting, size } => Some((size, setting)),
        Heap::ShareOfLimit { .. } => None,
    });
    let (size, setting) = fixed.max().filter(|_| change.memory_falls())?;
    let cause = format!(
        "`{setting}` lets the heap grow to {}, and the runtime needs a quarter more. Lower the heap to go further.",
        slot.show(size)
    );
    change.no_lower_than(rounded(slot, size.scale(5, 4)), Note::new(Code::Heap, cause).setting(setting))
}

pub(super) fn share_of_limit(change: &Move) -> Option<Verdict> {
    let Move { case, slot, .. } = change;
    let setting = heap_follows_limit(case, slot)?;
    // A kill at a lower limit has been answered. Were it to back more, each rise would call for the next.
    let is_unanswered = |kill: Kill| kill.limit.is_none() || kill.limit >= slot.current_limit();
    if !change.falls() && case.kills(slot.name()).any(is_unanswered) {
        return None;
    }
    let cause = format!(
        "`{setting}` sizes the heap from the limit, so usage follows the limit and does not show the need. \
         Only an OOM kill raises it; with a fixed heap it is sized like any other."
    );
    change.hold(Note::new(Code::Heap, cause).setting(setting))
}

/// The setting that makes the heap a share of the memory limit.
pub fn heap_follows_limit(case: &Case, slot: &Slot) -> Option<&'static str> {
    if slot.resource != Resource::Memory {
        return None;
    }
    case.heaps(slot.container).find_map(|heap| match heap {
        Heap::ShareOfLimit { setting } => Some(setting),
        Heap::Fixed { .. } => None,
    })
}
