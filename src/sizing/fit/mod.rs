//! Step 8: the result must be a pod that the API server admits, a node can hold, and the quota can pay for.

mod limit_range;
mod node;
pub mod quota;
mod room;
mod share;

use self::quota::Overruns;
use super::case::Case;
use super::limit::Rule;
use super::noise;
use super::slot::{Slot, Slots};
use crate::model::{Code, Note, Resource, Topic};

pub use room::no_free_room;

pub fn apply(case: &Case, slots: &mut Slots, overruns: &Overruns) {
    if !slots.all().any(Slot::changes) {
        return;
    }
    for slot in slots.all_mut().filter(|slot| slot.changes()) {
        limit_range::fit_container(case, slot);
        noise::apply(slot);
        hold_if_unreadable(case, slot);
        // Before any room is shared out, since what is held takes none.
        if let Some(overrun) = overruns[slot.resource].as_ref().filter(|_| slot.grows()) {
            overrun.hold(case, slot);
        }
    }
    node::fit(case, slots);
    for resource in Resource::ALL {
        limit_range::fit_pod(case, &mut slots[resource]);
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
    let note =
        Note::new(Code::Unreadable, format!("{}: {what}, could not be read: {}", slot.stays_whole(), gap.reason));
    let note = Note { setting: setting.map(str::to_owned), ..note };
    if gap.topic == Topic::Nodes { slot.hold_for_room(note) } else { slot.freeze(note) }
}
