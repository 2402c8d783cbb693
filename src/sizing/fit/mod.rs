//! Step 8: the result must be a pod that the API server admits, a node can hold, and the quota can pay for.

mod admission;
mod limit_range;
mod node;
mod placement;
pub mod quota;
mod room;
mod share;

use self::quota::Overruns;
use super::case::Case;
use super::draft::Slots;
use super::limits::Rule;
use super::noise;
use super::slot::{Note, Slot};
use crate::model::{Code, Resource, Topic};

pub use admission::{Bounds, Defaults, Pair, Qos, Rules, largest_limit};
pub use placement::{may_run_on, satisfies};
pub use room::no_free_room;

pub fn apply(case: &Case, slots: &mut Slots, overruns: &Overruns) {
    if !slots.cpu.iter().chain(&slots.memory).any(Slot::changes) {
        return;
    }
    let rules = Rules::of(case);
    for slot in slots.cpu.iter_mut().chain(&mut slots.memory).filter(|slot| slot.changes()) {
        limit_range::fit_container(case, slot, &rules);
        noise::apply(slot);
        hold_if_unreadable(case, slot);
        // Before any room is shared out, since what is held takes none.
        if let Some(overrun) = overruns[slot.resource].as_ref().filter(|_| slot.grows()) {
            overrun.hold(case, slot);
        }
    }
    node::fit(case, slots, &rules);
    for resource in Resource::ALL {
        limit_range::fit_pod(case, &mut slots[resource], &rules);
    }
}

/// Such as `The memory request stays at 1Gi instead of 2Gi`, or the same of the limit where only that moves.
fn stays(slot: &Slot) -> String {
    if slot.moves() {
        return slot.stays(slot.request);
    }
    let (old, new) = (slot.show(slot.current_limit()), slot.show(slot.new_limit()));
    let after_kill = if slot.limit.killed.is_some() { ", although it was OOM-killed there" } else { "" };
    format!("The {} limit stays at {old} instead of {new}{after_kill}", slot.resource)
}

/// For want of room for the request. The limit takes none of that, so it still answers an OOM kill.
fn hold_request(slot: &mut Slot, note: Note) {
    match slot.limit.killed {
        Some(_) if slot.direction().is_gt() => slot.hold(note),
        Some(_) => {}
        None => slot.freeze(note),
    }
}

fn hold_if_unreadable(case: &Case, slot: &mut Slot) {
    let needs_a_node = slot.direction().is_gt() && case.policy.max_pod[slot.resource].is_none();
    let protected = [
        (Topic::LimitRanges, slot.changes(), "the LimitRanges, which may refuse the pod", None),
        (
            Topic::Quotas,
            slot.grows() || slot.limit.rule == Rule::Remove,
            "the ResourceQuotas, which may refuse the pod",
            None,
        ),
        (
            Topic::Nodes,
            needs_a_node,
            "`policy.maxPod` is not set, and the nodes, which must hold the pod",
            Some("policy.maxPod"),
        ),
    ];
    let mut applying = protected.into_iter().filter(|(_, applies, ..)| *applies && slot.changes());
    let Some((gap, what, setting)) =
        applying.find_map(|(topic, _, what, key)| Some((case.unreadable(topic)?, what, key)))
    else {
        return;
    };
    let note = Note::new(Code::Unreadable, format!("{}: {what}, could not be read: {}", stays(slot), gap.reason));
    let note = Note { setting: setting.map(str::to_owned), ..note };
    if gap.topic == Topic::Nodes { hold_request(slot, note) } else { slot.freeze(note) }
}
