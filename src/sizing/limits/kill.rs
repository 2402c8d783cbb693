//! A container that was OOM-killed at its limit gets a higher one.

use jiff::Timestamp;

use crate::model::units::at_least;
use crate::model::{Code, Note, Quantity, Resource, Severity};
use crate::sizing::draft::ResourceDraft;
use crate::sizing::facts::WorkloadFacts;
use crate::sizing::limit::Rule;

/// A pod that ran with another limit, as under a VPA that mutates, says nothing of the limit in git.
pub fn kill_at_limit(facts: &WorkloadFacts, draft: &ResourceDraft) -> Option<Timestamp> {
    let limit = draft.container.sizes.ceiling(draft.resource).filter(|_| draft.resource == Resource::Memory)?;
    // The API server rounds every amount up to a thousandth.
    let stored = Some(limit.round_up_to(Quantity::millis(1)));
    facts.kills(draft.name()).filter(|(_, limit)| *limit == stored).map(|(at, _)| at).max()
}

pub fn answer_oom_kill(facts: &WorkloadFacts, draft: &mut ResourceDraft) {
    let Some((old, killed)) = draft.current_limit().zip(kill_at_limit(facts, draft)) else { return };
    let floor = at_least(old.scale(5, 4), draft.resource);
    draft.limit.floor = draft.limit.floor.max(Some(floor));
    draft.limit.killed = Some(killed);
    if draft.reasoning.pinned {
        draft.limit.rule = Rule::Cover;
        return;
    }
    let is_implied = draft.container.sizes.requests[draft.resource].is_none() && !draft.moves();
    draft.limit.carries_request = is_implied && within_ceiling(draft, floor) == floor;
    if draft.limit.is_request() && draft.request < Some(floor) {
        raise_for_limit(draft, floor);
    }
}

fn within_ceiling(draft: &ResourceDraft, request: Quantity) -> Quantity {
    draft.basis.and_then(|basis| basis.ceiling).map_or(request, |ceiling| request.min(ceiling))
}

/// Raises the request as far as an OOM kill's new limit needs, but not past a maximum that a person has set.
pub fn raise_for_limit(draft: &mut ResourceDraft, needed: Quantity) {
    let allowed = within_ceiling(draft, needed);
    if Some(allowed) > draft.request {
        raise(draft, allowed);
    }
    if allowed < needed {
        let key = draft.key("max");
        let message = format!(
            "After an OOM kill the limit needs a memory request of {}, but `{key}` or the VPA's `maxAllowed` allows \
             only {}. Raise that maximum.",
            draft.show(needed),
            draft.show(allowed)
        );
        draft.report(Note::new(Code::Capped, message).severity(Severity::Warning).setting(key));
    }
}

fn raise(draft: &mut ResourceDraft, request: Quantity) {
    draft.request = Some(request);
    draft.limit.needs_request = true;
    draft.reasoning.held_by = None;
    draft.reasoning.held_moves.clear();
    // What held the request no longer does.
    let overruled = [Code::SmallChange, Code::Oom, Code::Guaranteed, Code::EqualLimit, Code::WithinBounds];
    draft.findings.retain(|finding| !overruled.contains(&finding.code));
    draft.trace(Code::Oom.name(), "The request goes up with the limit that an OOM kill calls for.".to_owned(), None);
}
