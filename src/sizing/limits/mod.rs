//! Step 7: how a limit follows its request.
//!
//! Step 8 may still move the request, so this step chooses a rule and the limit is worked out from it when asked.

mod class;
mod kill;

use jiff::Timestamp;

use self::class::{has_equal_limit, is_guaranteed, stay_equal, stay_guaranteed};
use self::kill::kill_at_limit;
use super::draft::ResourceDraft;
use super::facts::WorkloadFacts;
use super::limit::Rule;
use super::scope::Control;
use super::{guards, noise};
use crate::config::LimitPolicy;
use crate::model::units::{at_least, at_most, date};
use crate::model::{Code, Note, Quantity, Resource, Severity};

pub use class::{class_change, loses_class};
pub use kill::{answer_oom_kill, raise_for_limit};

pub fn apply(facts: &WorkloadFacts, draft: &mut ResourceDraft, control: &Control, loses_class: bool) {
    if draft.basis.is_none() {
        return;
    }
    let old = draft.current_limit();
    let killed = kill_at_limit(facts, draft);
    let requests_only = control.policies().find_map(|policy| Some((policy.keeps_limit.as_ref()?, &policy.drift)));
    let mutating = control.policies().find_map(|policy| policy.overrides.as_ref());
    let guaranteed = draft.policy.limit == LimitPolicy::Auto && !loses_class && is_guaranteed(facts);

    let overrides = mutating.filter(|_| draft.moves() || killed.is_some());
    draft.limit.if_changed.extend(overrides.cloned());
    if old == Some(Quantity::ZERO) && (draft.policy.limit != LimitPolicy::Remove || requests_only.is_some()) {
        return keep_zero(draft);
    }
    let is_equal = draft.policy.limit == LimitPolicy::Auto && !guaranteed && has_equal_limit(draft);
    if let Some((cause, drift)) = requests_only {
        if is_equal {
            stay_equal(draft);
        }
        if let Some(drift) = drift.as_ref().filter(|_| old.is_some() && (draft.moves() || killed.is_some())) {
            draft.report(drift.clone());
        }
        return keep(facts, draft, &cause.message, cause.setting.as_deref().unwrap_or_default(), killed, guaranteed);
    }
    draft.limit.rule = match draft.policy.limit {
        LimitPolicy::Keep => {
            let key = draft.key("limit");
            return keep(facts, draft, &format!("`{key}` is `keep`"), &key, killed, false);
        }
        // The request has been let rise only because the limit, and so the heap, stays.
        _ if draft.moves()
            && guards::heap_follows(facts, draft).is_some()
            && !guards::has_unanswered_kill(facts, draft) =>
        {
            Rule::Keep
        }
        LimitPolicy::Auto if guaranteed => stay_guaranteed(draft),
        LimitPolicy::Auto if is_equal => stay_equal(draft),
        LimitPolicy::Auto if mutating.is_some() => Rule::RisingRatio { peak: peak(facts, draft) },
        LimitPolicy::Auto => Rule::Margin,
        LimitPolicy::Ratio => Rule::Ratio,
        LimitPolicy::Equal => equal(facts, draft),
        LimitPolicy::Remove if is_sized(draft) && guards::heap_follows(facts, draft).is_none() => Rule::Remove,
        LimitPolicy::Remove => Rule::Margin,
    };
    if matches!(draft.limit.rule, Rule::Margin | Rule::RisingRatio { .. }) && is_sized(draft) {
        inherit_limit(draft);
    }
    if draft.limit.rule != Rule::Remove {
        answer_oom_kill(facts, draft);
    }
}

/// A limit of zero is no limit, and stays. The API server still compares it with the request, so a request of zero
/// beside it has to stay too. One that git already has above it shows that something takes the limit out on the way.
pub fn keep_zero(draft: &mut ResourceDraft) {
    draft.limit.rule = Rule::Keep;
    if draft.moves() && draft.current <= Some(Quantity::ZERO) {
        let message = format!(
            "{}: its limit of zero is no limit, but the API server refuses a request above it. Remove the limit.",
            draft.stays(draft.request)
        );
        draft.hold(Note::new(Code::AtLimit, message).setting(draft.key("limit")));
    }
}

/// The highest request that git's history shows, of those that today's limit covers.
fn peak(facts: &WorkloadFacts, draft: &ResourceDraft) -> Option<Quantity> {
    let rises = &facts.past(draft.name())?.rises[draft.resource];
    rises.iter().map(|rise| rise.to).filter(|request| Some(*request) <= draft.current_limit()).max()
}

/// Whether the request moves, or is already about right by evidence that can be trusted.
fn is_sized(draft: &ResourceDraft) -> bool {
    let settled = matches!(draft.reasoning.held_by, None | Some(Code::SmallChange | Code::WithinBounds | Code::Capped));
    draft.moves() || (settled && !draft.reasoning.pinned && draft.basis.is_some_and(|basis| basis.need.is_some()))
}

fn keep(
    facts: &WorkloadFacts,
    draft: &mut ResourceDraft,
    owner: &str,
    setting: &str,
    killed: Option<Timestamp>,
    guaranteed: bool,
) {
    let Some(limit) = draft.current_limit() else { return };
    if guaranteed && draft.direction().is_lt() {
        let message = format!(
            "{}: the limit stays because {owner}, so the pod would stop being Guaranteed.",
            draft.stays(draft.request)
        );
        draft.hold(Note::new(Code::Guaranteed, message).setting(setting));
    }
    let last_kill = facts.last_kill(draft.name()).filter(|_| draft.resource == Resource::Memory);
    let warn = |message: String, at: Timestamp| {
        let message = format!("{message} It was OOM-killed on {}: raise the limit by hand.", date(at));
        Note::new(Code::AtLimit, message).severity(Severity::Warning).setting(setting)
    };
    if draft.moves() && draft.request > Some(limit) {
        let capped = Some(at_most(limit, draft.resource)).max(draft.current);
        let message = format!(
            "{}: {owner}, so the limit of {} stays and caps it.",
            draft.ends_at(capped, draft.request),
            draft.show(limit)
        );
        let note = match last_kill {
            Some(at) => warn(message, at),
            None => {
                Note::new(Code::AtLimit, format!("{message} Raise the limit by hand to go further.")).setting(setting)
            }
        };
        draft.set(capped, note);
    } else if let Some(at) = killed {
        draft.report(warn(format!("The memory limit stays at {} because {owner}.", draft.show(limit)), at));
    }
}

fn equal(facts: &WorkloadFacts, draft: &mut ResourceDraft) -> Rule {
    let lowers = draft.current_limit().is_none_or(|old| Some(old) > draft.request);
    if !lowers {
        return Rule::Equal { always: false };
    }
    // A request that noise keeps just under the need is no place for a limit.
    let covers_need = draft.moves() || draft.basis.is_some_and(|basis| basis.need <= draft.request);
    if is_sized(draft) && covers_need && guards::limit_may_fall(facts, draft) {
        return Rule::Equal { always: !draft.moves() };
    }
    if draft.moves() {
        let reason = "The limit is not brought down to the request while a cut would be held.".to_owned();
        draft.trace("limit", reason, Some(draft.key("limit")));
    }
    Rule::Cover
}

/// The other environment may have learned a higher limit from an OOM kill that this one need not repeat.
fn inherit_limit(draft: &mut ResourceDraft) {
    let inherited = draft.basis.filter(|basis| basis.need == draft.request).and_then(|basis| basis.inherited_limit);
    if noise::is_significant(draft, draft.current_limit(), inherited) && inherited > draft.current_limit() {
        draft.limit.floor = inherited.map(|limit| at_least(limit, draft.resource));
    }
}

/// Says what became of the limit, once the request is final.
pub fn report(facts: &WorkloadFacts, draft: &mut ResourceDraft) {
    let (old, new) = (draft.current_limit(), draft.new_limit());
    let (from, to) = (draft.show(old), draft.show(new));
    if let Some(killed) = draft.limit.killed.filter(|_| new > old) {
        let message =
            format!("It was OOM-killed at its memory limit of {from} on {}, so the limit rises to {to}.", date(killed));
        draft.report(Note::new(Code::Oom, message));
    } else if new != old {
        let how = match draft.limit.rule {
            _ if draft.reasoning.regressed => "to undo the cut",
            Rule::Remove => "as the policy asks",
            Rule::Equal { .. } | Rule::Cover => "to equal the request",
            _ if new == draft.limit.floor => "as in the other environment",
            Rule::Ratio | Rule::RisingRatio { .. } => "to keep its ratio to the request",
            Rule::Margin | Rule::Keep => "to keep its margin over the request, up to a quarter",
        };
        draft.trace("limit", format!("The limit goes from {from} to {to}, {how}."), Some(draft.key("limit")));
    }
    if draft.changes() {
        for note in std::mem::take(&mut draft.limit.if_changed) {
            draft.report(note);
        }
    }
    draft.reasoning.urgent =
        draft.resource == Resource::Memory && draft.grows() && facts.last_kill(draft.name()).is_some();
}
