//! Step 7: how a limit follows its request.
//!
//! Step 8 may still move the request, so this step chooses a rule and the limit is worked out from it when asked.

mod class;
mod kill;

use jiff::Timestamp;

use self::class::{has_equal_limit, is_guaranteed, stay_equal, stay_guaranteed};
use self::kill::kill_at_limit;
use super::case::Case;
use super::limit::Rule;
use super::scope::Control;
use super::slot::Slot;
use super::{guards, noise};
use crate::config::LimitPolicy;
use crate::model::units::{at_least, at_most, date};
use crate::model::{Code, Note, Quantity, Resource, Severity};

pub use class::{class_change, loses_class};
pub use kill::{answer_oom_kill, raise_for_limit};

pub fn apply(case: &Case, slot: &mut Slot, control: &Control, loses_class: bool) {
    if slot.basis.is_none() {
        return;
    }
    let old = slot.current_limit();
    let killed = kill_at_limit(case, slot);
    let requests_only = control.policies().find_map(|policy| Some((policy.keeps_limit.as_ref()?, &policy.drift)));
    let mutating = control.policies().find_map(|policy| policy.overrides.as_ref());
    let guaranteed = slot.policy.limit == LimitPolicy::Auto && !loses_class && is_guaranteed(case);

    let overrides = mutating.filter(|_| slot.moves() || killed.is_some());
    slot.limit.if_changed.extend(overrides.cloned());
    if old == Some(Quantity::ZERO) && (slot.policy.limit != LimitPolicy::Remove || requests_only.is_some()) {
        return keep_zero(slot);
    }
    let is_equal = slot.policy.limit == LimitPolicy::Auto && !guaranteed && has_equal_limit(slot);
    if let Some((cause, drift)) = requests_only {
        if is_equal {
            stay_equal(slot);
        }
        if let Some(drift) = drift.as_ref().filter(|_| old.is_some() && (slot.moves() || killed.is_some())) {
            slot.report(drift.clone());
        }
        return keep(case, slot, &cause.message, cause.setting.as_deref().unwrap_or_default(), killed, guaranteed);
    }
    slot.limit.rule = match slot.policy.limit {
        LimitPolicy::Keep => {
            let key = slot.key("limit");
            return keep(case, slot, &format!("`{key}` is `keep`"), &key, killed, false);
        }
        // The request has been let rise only because the limit, and so the heap, stays.
        _ if slot.moves() && guards::heap_follows(case, slot).is_some() && !guards::has_unanswered_kill(case, slot) => {
            Rule::Keep
        }
        LimitPolicy::Auto if guaranteed => stay_guaranteed(slot),
        LimitPolicy::Auto if is_equal => stay_equal(slot),
        LimitPolicy::Auto if mutating.is_some() => Rule::RisingRatio { peak: peak(case, slot) },
        LimitPolicy::Auto => Rule::Margin,
        LimitPolicy::Ratio => Rule::Ratio,
        LimitPolicy::Equal => equal(case, slot),
        LimitPolicy::Remove if is_sized(slot) && guards::heap_follows(case, slot).is_none() => Rule::Remove,
        LimitPolicy::Remove => Rule::Margin,
    };
    if matches!(slot.limit.rule, Rule::Margin | Rule::RisingRatio { .. }) && is_sized(slot) {
        inherit_limit(slot);
    }
    if slot.limit.rule != Rule::Remove {
        answer_oom_kill(case, slot);
    }
}

/// A limit of zero is no limit, and stays. The API server still compares it with the request, so a request of zero
/// beside it has to stay too. One that git already has above it shows that something takes the limit out on the way.
pub fn keep_zero(slot: &mut Slot) {
    slot.limit.rule = Rule::Keep;
    if slot.moves() && slot.current <= Some(Quantity::ZERO) {
        let message = format!(
            "{}: its limit of zero is no limit, but the API server refuses a request above it. Remove the limit.",
            slot.stays(slot.request)
        );
        slot.hold(Note::new(Code::AtLimit, message).setting(slot.key("limit")));
    }
}

/// The highest request that git's history shows, of those that today's limit covers.
fn peak(case: &Case, slot: &Slot) -> Option<Quantity> {
    let rises = &case.past(slot.name())?.rises[slot.resource];
    rises.iter().map(|rise| rise.to).filter(|request| Some(*request) <= slot.current_limit()).max()
}

/// Whether the request moves, or is already about right by evidence that can be trusted.
fn is_sized(slot: &Slot) -> bool {
    let settled = matches!(slot.reasoning.held_by, None | Some(Code::SmallChange | Code::WithinBounds | Code::Capped));
    slot.moves() || (settled && !slot.reasoning.pinned && slot.basis.is_some_and(|basis| basis.need.is_some()))
}

fn keep(case: &Case, slot: &mut Slot, owner: &str, setting: &str, killed: Option<Timestamp>, guaranteed: bool) {
    let Some(limit) = slot.current_limit() else { return };
    if guaranteed && slot.direction().is_lt() {
        let message = format!(
            "{}: the limit stays because {owner}, so the pod would stop being Guaranteed.",
            slot.stays(slot.request)
        );
        slot.hold(Note::new(Code::Guaranteed, message).setting(setting));
    }
    let last_kill = case.last_kill(slot.name()).filter(|_| slot.resource == Resource::Memory);
    let warn = |message: String, at: Timestamp| {
        let message = format!("{message} It was OOM-killed on {}: raise the limit by hand.", date(at));
        Note::new(Code::AtLimit, message).severity(Severity::Warning).setting(setting)
    };
    if slot.moves() && slot.request > Some(limit) {
        let capped = Some(at_most(limit, slot.resource)).max(slot.current);
        let message = format!(
            "{}: {owner}, so the limit of {} stays and caps it.",
            slot.ends_at(capped, slot.request),
            slot.show(limit)
        );
        let note = match last_kill {
            Some(at) => warn(message, at),
            None => {
                Note::new(Code::AtLimit, format!("{message} Raise the limit by hand to go further.")).setting(setting)
            }
        };
        slot.set(capped, note);
    } else if let Some(at) = killed {
        slot.report(warn(format!("The memory limit stays at {} because {owner}.", slot.show(limit)), at));
    }
}

fn equal(case: &Case, slot: &mut Slot) -> Rule {
    let lowers = slot.current_limit().is_none_or(|old| Some(old) > slot.request);
    if !lowers {
        return Rule::Equal { always: false };
    }
    // A request that noise keeps just under the need is no place for a limit.
    let covers_need = slot.moves() || slot.basis.is_some_and(|basis| basis.need <= slot.request);
    if is_sized(slot) && covers_need && guards::limit_may_fall(case, slot) {
        return Rule::Equal { always: !slot.moves() };
    }
    if slot.moves() {
        let reason = "The limit is not brought down to the request while a cut would be held.".to_owned();
        slot.trace("limit", reason, Some(slot.key("limit")));
    }
    Rule::Cover
}

/// The other environment may have learned a higher limit from an OOM kill that this one need not repeat.
fn inherit_limit(slot: &mut Slot) {
    let inherited = slot.basis.filter(|basis| basis.need == slot.request).and_then(|basis| basis.inherited_limit);
    if noise::is_significant(slot, slot.current_limit(), inherited) && inherited > slot.current_limit() {
        slot.limit.floor = inherited.map(|limit| at_least(limit, slot.resource));
    }
}

/// Says what became of the limit, once the request is final.
pub fn report(case: &Case, slot: &mut Slot) {
    let (old, new) = (slot.current_limit(), slot.new_limit());
    let (from, to) = (slot.show(old), slot.show(new));
    if let Some(killed) = slot.limit.killed.filter(|_| new > old) {
        let message =
            format!("It was OOM-killed at its memory limit of {from} on {}, so the limit rises to {to}.", date(killed));
        slot.report(Note::new(Code::Oom, message));
    } else if new != old {
        let how = match slot.limit.rule {
            Rule::Remove => "as the policy asks",
            Rule::Equal { .. } | Rule::Cover => "to equal the request",
            _ if new == slot.limit.floor => "as in the other environment",
            Rule::Ratio | Rule::RisingRatio { .. } => "to keep its ratio to the request",
            Rule::Margin | Rule::Keep => "to keep its margin over the request, up to a quarter",
        };
        slot.trace("limit", format!("The limit goes from {from} to {to}, {how}."), Some(slot.key("limit")));
    }
    if slot.changes() {
        for note in std::mem::take(&mut slot.limit.if_changed) {
            slot.report(note);
        }
    }
    slot.reasoning.urgent = slot.resource == Resource::Memory && slot.grows() && case.last_kill(slot.name()).is_some();
}
