//! Step 7: how a limit follows its request.
//!
//! Step 8 may still move the request, so this step chooses a rule and the limit is worked out from it when asked.

use jiff::Timestamp;

use super::case::Case;
use super::draft::{self, Hindsight, Slots};
use super::fit::{self, Qos};
use super::scope::Scope;
use super::slot::{Note, Slot};
use super::units::{CORE, at_least, at_most, date, lower};
use super::{guards, noise};
use crate::config::LimitPolicy;
use crate::model::{Code, Finding, Quantity, Resource, Severity, Sizes};

/// The default keeps the limit as it is.
#[derive(Clone, Default)]
pub struct Limit {
    pub rule: Rule,
    /// The least that it must be, after an OOM kill or by inheritance.
    pub floor: Option<Quantity>,
    /// The most that a LimitRange lets it rise to, and the largest ratio to the request.
    pub max: Option<Quantity>,
    pub max_ratio: Option<Quantity>,
    /// The OOM kill at the limit in git.
    pub killed: Option<Timestamp>,
    /// The request has been raised only so that the limit can reach its floor.
    pub needs_request: bool,
    /// Git has no request, and the one that the limit implies goes up with it.
    pub carries_request: bool,
    pub whole_cores: bool,
    /// Findings that hold only if the slot ends up changing.
    if_changed: Vec<Note>,
}

#[derive(Clone, Copy, Default, PartialEq)]
pub enum Rule {
    #[default]
    Keep,
    /// Rises to keep a margin over the request, and never falls.
    Margin,
    /// Keeps its ratio to a rising request, and never falls.
    RisingRatio,
    Ratio,
    /// Rises to the request, and never falls.
    Cover,
    /// Equals a request that moves, and with `always` one that does not.
    Equal {
        always: bool,
    },
    Remove,
}

impl Limit {
    pub fn at(&self, slot: &Slot) -> Option<Quantity> {
        let old = slot.current_limit();
        let Some(request) = slot.request else { return old };
        let limit = match self.rule {
            Rule::Keep => return old,
            Rule::Remove => return None,
            Rule::Equal { always } => return if always || slot.moves() { Some(request) } else { old },
            _ if !slot.moves() => old?,
            Rule::Cover => old?.max(request),
            Rule::Ratio | Rule::RisingRatio | Rule::Margin => self.scaled(slot, old?, request),
        };
        let limit = limit.max(self.floor.unwrap_or_default());
        let by_ratio = self.max_ratio.map(|ratio| fit::largest_limit(request, ratio, slot.resource));
        // A cap stops a rise, but is no reason to lower a limit that is otherwise kept.
        let kept = old.filter(|_| self.rule != Rule::Ratio || !slot.direction().is_lt());
        let capped = lower(self.max, by_ratio).map_or(limit, |cap| limit.min(cap.max(kept.unwrap_or_default())));
        Some(if slot.moves() { capped.max(request) } else { capped })
    }

    fn scaled(&self, slot: &Slot, old: Quantity, request: Quantity) -> Quantity {
        let margin = request.scale(5, 4);
        let wanted = match slot.current.filter(|current| *current > Quantity::ZERO) {
            None => margin,
            Some(current) if self.rule == Rule::Margin => margin.min(request.scale(old.nanos(), current.nanos())),
            Some(current) => request.scale(old.nanos(), current.nanos()),
        };
        let may_fall = self.rule == Rule::Ratio && slot.direction().is_lt();
        match at_least(wanted, slot.resource) {
            whole if may_fall => whole.min(old),
            whole if wanted > old => whole,
            _ => old,
        }
    }

    /// Whether the limit is the request, so that only a higher request can raise it.
    pub fn is_request(&self) -> bool {
        matches!(self.rule, Rule::Equal { .. }) || self.carries_request
    }
}

pub fn apply(case: &Case, slot: &mut Slot, scope: &Scope, hindsight: Hindsight) {
    if slot.basis.is_none() {
        return;
    }
    let old = slot.current_limit();
    let killed = kill_at_limit(case, slot);
    let requests_only = scope.sources.iter().find(|source| source.requests_only());
    let mutating = scope.sources.iter().find_map(|source| Some((source, source.mutates()?)));
    let guaranteed = slot.policy.limit == LimitPolicy::Auto && !hindsight.loses_class && is_guaranteed(case);

    if let Some((source, mode)) = mutating.filter(|_| slot.moves() || killed.is_some()) {
        let message = format!(
            "{} has update mode `{mode}`, so it rewrites each new pod after git does, and scales limits by git's \
             ratio. Set `updateMode: \"Off\"` to let git alone decide.",
            source.label()
        );
        slot.limit.if_changed.push(Note::new(Code::VpaOverrides, message).setting("VPA updatePolicy.updateMode"));
    }
    if let Some(source) = requests_only {
        if let Some(drift) =
            source.requests_only_drift().filter(|_| old.is_some() && (slot.moves() || killed.is_some()))
        {
            slot.report(drift);
        }
        let owner = format!("{} has `controlledValues: RequestsOnly`", source.label());
        return keep(case, slot, &owner, "VPA containerPolicies[].controlledValues", killed, guaranteed);
    }
    slot.limit.rule = match slot.policy.limit {
        LimitPolicy::Keep => {
            let key = slot.key("limit");
            return keep(case, slot, &format!("`{key}` is `keep`"), &key, killed, false);
        }
        LimitPolicy::Auto if guaranteed => stay_guaranteed(slot),
        LimitPolicy::Auto if mutating.is_some() => Rule::RisingRatio,
        LimitPolicy::Auto => Rule::Margin,
        LimitPolicy::Ratio => Rule::Ratio,
        LimitPolicy::Equal => equal(case, slot, hindsight),
        LimitPolicy::Remove if is_sized(slot) && guards::heap_follows_limit(slot).is_none() => Rule::Remove,
        LimitPolicy::Remove => Rule::Margin,
    };
    if matches!(slot.limit.rule, Rule::Margin | Rule::RisingRatio) && is_sized(slot) {
        inherit_limit(slot);
    }
    if slot.limit.rule != Rule::Remove {
        answer_oom_kill(case, slot);
    }
}

/// A pod that ran with another limit, as under a VPA that mutates, says nothing of the limit in git.
fn kill_at_limit(case: &Case, slot: &Slot) -> Option<Timestamp> {
    let limit = slot.current_limit().filter(|_| slot.resource == Resource::Memory)?;
    // The API server rounds every amount up to a thousandth.
    let stored = Some(limit.round_up_to(Quantity::millis(1)));
    case.kills(slot.name()).filter(|kill| kill.limit == stored).map(|kill| kill.at).max()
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

/// A pod that spells out requests equal to limits throughout was given that class on purpose.
fn is_guaranteed(case: &Case) -> bool {
    case.subject.workload.pod.containers.iter().all(|container| spells_guaranteed(&container.sizes))
}

fn spells_guaranteed(sizes: &Sizes) -> bool {
    sizes.requests == sizes.limits
        && Resource::ALL.iter().all(|&resource| sizes.limits[resource] > Some(Quantity::ZERO))
}

pub fn loses_class(case: &Case, slots: &Slots) -> bool {
    is_guaranteed(case) && !(0..slots.cpu.len()).all(|at| spells_guaranteed(&draft::sizes(slots, at)))
}

fn stay_guaranteed(slot: &mut Slot) -> Rule {
    let setting = slot.key("limit");
    let note = |message: String| Note::new(Code::Guaranteed, message).setting(&setting);
    // Only a Guaranteed pod with whole cores can have cores to itself.
    let is_whole = |cpu: Quantity| cpu.round_up_to(CORE) == cpu;
    slot.limit.whole_cores = slot.resource == Resource::Cpu && slot.current.is_some_and(is_whole);
    if slot.resource == Resource::Memory && slot.direction().is_lt() {
        let cause = "the pod is Guaranteed, so its limit would fall too, and VPA's target is no safe limit.";
        slot.hold(note(format!("{}: {cause}", slot.stays(slot.request))));
    }
    if let Some(wanted) = slot.request.filter(|wanted| slot.limit.whole_cores && !is_whole(*wanted)) {
        let (above, below) = (wanted.round_up_to(CORE), wanted.round_down_to(CORE));
        let is_capped = slot.basis.and_then(|basis| basis.ceiling).is_some_and(|ceiling| above > ceiling);
        let whole = Some(if is_capped && slot.direction().is_gt() { below } else { above });
        slot.set(
            whole,
            note(format!("{}: the pod is Guaranteed, and whole cores stay whole.", slot.ends_at(whole, wanted))),
        );
    } else {
        let message =
            format!("The {} request and limit move together, so that the pod stays Guaranteed.", slot.resource);
        slot.limit.if_changed.push(note(message));
    }
    Rule::Equal { always: false }
}

fn equal(case: &Case, slot: &mut Slot, hindsight: Hindsight) -> Rule {
    let lowers = slot.current_limit().is_none_or(|old| Some(old) > slot.request);
    if !lowers {
        return Rule::Equal { always: false };
    }
    // A request that noise keeps just under the need is no place for a limit.
    let covers_need = slot.moves() || slot.basis.is_some_and(|basis| basis.need <= slot.request);
    if is_sized(slot) && covers_need && guards::limit_may_fall(case, slot, hindsight) {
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

pub fn answer_oom_kill(case: &Case, slot: &mut Slot) {
    let Some((old, killed)) = slot.current_limit().zip(kill_at_limit(case, slot)) else { return };
    let floor = at_least(old.scale(5, 4), slot.resource);
    slot.limit.floor = slot.limit.floor.max(Some(floor));
    slot.limit.killed = Some(killed);
    if slot.reasoning.pinned {
        slot.limit.rule = Rule::Cover;
        return;
    }
    slot.limit.carries_request = slot.container.sizes.requests[slot.resource].is_none() && !slot.moves();
    if slot.limit.is_request() && slot.request < Some(floor) {
        raise_for_limit(slot, floor);
    }
}

/// Raises the request as far as an OOM kill's new limit needs.
pub fn raise_for_limit(slot: &mut Slot, request: Quantity) {
    slot.request = Some(request);
    slot.limit.needs_request = true;
    slot.reasoning.held_by = None;
    // What held the request no longer does.
    let overruled = [Code::SmallChange, Code::Oom, Code::Guaranteed, Code::WithinBounds];
    slot.findings.retain(|finding| !overruled.contains(&finding.code));
    slot.trace(Code::Oom.name(), "The request goes up with the limit that an OOM kill calls for.".to_owned(), None);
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
            Rule::Ratio | Rule::RisingRatio => "to keep its ratio to the request",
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

pub fn class_change(case: &Case, slots: &mut Slots) -> Option<Finding> {
    if !slots.cpu.iter().chain(&slots.memory).any(Slot::changes) {
        return None;
    }
    let rules = fit::Rules::of(case);
    let before = Qos::of(case.subject.workload.pod.containers.iter().map(|container| rules.admitted(container.sizes)));
    let after = Qos::of((0..slots.cpu.len()).map(|at| rules.admitted(draft::sizes(slots, at))));
    if before == after {
        return None;
    }
    let (severity, effect) = if after < before { (Severity::Warning, "sooner") } else { (Severity::Info, "later") };
    let message = format!(
        "The pod's QoS class changes from {before:?} to {after:?}, so a node under pressure evicts it {effect}."
    );
    for slot in slots.cpu.iter_mut().chain(&mut slots.memory).filter(|slot| slot.changes()) {
        slot.trace(Code::QosChange.name(), message.clone(), Some(slot.key("limit")));
    }
    Some(Finding::new(Code::QosChange, message).severity(severity))
}
