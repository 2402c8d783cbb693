//! Step 8: the result must be a pod that the API server admits, a node can hold, and the quota can pay for.

mod limit_range;
mod node;
pub mod quota;
mod room;
mod share;

use self::quota::Overruns;
use super::draft::{PodDraft, ResourceDraft};
use super::facts::WorkloadFacts;
use super::limit::Rule;
use super::noise;
use crate::model::{Code, Note, Resource, Topic};

pub use room::no_free_room;

pub fn apply(facts: &WorkloadFacts, drafts: &mut PodDraft, overruns: &Overruns) {
    if !drafts.all().any(ResourceDraft::changes) {
        return;
    }
    for draft in drafts.all_mut().filter(|draft| draft.changes()) {
        limit_range::fit_container(facts, draft);
        noise::apply(draft);
        hold_if_unreadable(facts, draft);
        // Before any room is shared out, since what is held takes none.
        if let Some(overrun) = overruns[draft.resource].as_ref().filter(|_| draft.grows()) {
            overrun.hold(facts, draft);
        }
    }
    node::fit(facts, drafts);
    for resource in Resource::ALL {
        limit_range::fit_pod(facts, &mut drafts[resource]);
    }
}

fn hold_if_unreadable(facts: &WorkloadFacts, draft: &mut ResourceDraft) {
    let needs_a_node = draft.direction().is_gt() && facts.policy.max_pod[draft.resource].is_none();
    let protected = [
        (Topic::LimitRanges, draft.changes(), "the LimitRanges, which may refuse the pod", None),
        (
            Topic::Quotas,
            draft.grows() || draft.limit.rule == Rule::Remove,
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
    let mut applying = protected.into_iter().filter(|(_, applies, ..)| *applies && draft.changes());
    let Some((gap, what, setting)) =
        applying.find_map(|(topic, _, what, key)| Some((facts.unreadable(topic)?, what, key)))
    else {
        return;
    };
    let note =
        Note::new(Code::Unreadable, format!("{}: {what}, could not be read: {}", draft.stays_whole(), gap.reason));
    let note = Note { setting: setting.map(str::to_owned), ..note };
    if gap.topic == Topic::Nodes { draft.hold_for_room(note) } else { draft.freeze(note) }
}
