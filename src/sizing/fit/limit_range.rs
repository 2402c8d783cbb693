//! A pod that breaks a LimitRange is refused only when it is created, long after its Deployment has synced.

use super::share;
use crate::model::units::{CORE, at_least, at_most};
use crate::model::{Code, Note, Quantity, Severity};
use crate::sizing::admission::{Bounds, Pair, smallest_request};
use crate::sizing::case::Case;
use crate::sizing::limit::Rule;
use crate::sizing::limits;
use crate::sizing::slot::Slot;

fn capped(message: String) -> Note {
    Note::new(Code::Capped, message).setting("LimitRange")
}

pub fn fit_container(case: &Case, slot: &mut Slot) {
    keep_a_required_limit(case, slot);
    let (bounds, defaults) = (slot.rules.container[slot.resource], slot.rules.defaults[slot.resource]);
    if bounds == Bounds::default() && defaults.lowest_limit.is_none() {
        return;
    }
    cap_floor(slot);
    bound_request(slot);
    let uncapped = slot.new_limit();
    slot.limit.max = bounds.max.map(|max| at_most(max, slot.resource));
    slot.limit.max_ratio = bounds.max_ratio;
    if slot.new_limit() != uncapped {
        let (resource, limit, wanted) = (slot.resource, slot.show(slot.new_limit()), slot.show(uncapped));
        slot.report(capped(format!(
            "The {resource} limit is {limit} instead of {wanted}: {} allows no more.",
            slot.rules.label
        )));
    }
    let before = slot.rules.with_defaults(slot.resource, Pair::of(slot.container.sizes, slot.resource));
    if bounds.breaches(slot.admitted()).adds_to(bounds.breaches(before)) {
        slot.freeze(capped(format!("{}: {} would refuse the container.", slot.stays_whole(), slot.rules.label)));
    }
}

/// Without its limit, the pod would be refused or be given a default that nobody chose for it.
fn keep_a_required_limit(case: &Case, slot: &mut Slot) {
    let resource = slot.resource;
    if slot.limit.rule != Rule::Remove || slot.current_limit().is_none() {
        return;
    }
    let needs_limit = |bounds: Bounds| bounds.max.or(bounds.max_ratio).is_some();
    let by_range = needs_limit(slot.rules.container[resource]) || needs_limit(slot.rules.pod[resource]);
    let mut quotas = case.namespaces().flat_map(|namespace| &namespace.quotas);
    let owner = match quotas.find(|quota| quota.hard.limits[resource].is_some()) {
        _ if by_range || slot.rules.defaults[resource].lowest_limit.is_some() => slot.rules.label.clone(),
        Some(quota) => format!("ResourceQuota `{}`", quota.name),
        None => return,
    };
    slot.limit.rule = Rule::Margin;
    let message = format!("The {resource} limit is not removed: {owner} requires one, or would supply its own.");
    slot.report(capped(message).setting(slot.key("limit")));
    if slot.current_limit() == Some(Quantity::ZERO) {
        limits::keep_zero(slot);
    }
    limits::answer_oom_kill(case, slot);
}

/// An OOM kill's limit stops at the maximum, and takes the request along as far as the ratio needs.
fn cap_floor(slot: &mut Slot) {
    let (resource, bounds) = (slot.resource, slot.rules.container[slot.resource]);
    let Some(wanted) = slot.limit.floor.filter(|_| slot.limit.killed.is_some()) else { return };
    if let Some(max) = bounds.max.filter(|max| *max < wanted) {
        let note = lower_floor(slot, wanted, max);
        slot.report(note);
    }
    let floor = slot.limit.floor;
    let needed = floor.zip(bounds.max_ratio).map(|(floor, ratio)| smallest_request(floor, ratio, resource));
    if let Some(needed) = needed.filter(|needed| Some(*needed) > slot.request && floor > slot.current_limit())
        && !slot.reasoning.pinned
    {
        limits::raise_for_limit(slot, needed);
    }
}

fn bound_request(slot: &mut Slot) {
    let resource = slot.resource;
    let (bounds, defaults) = (slot.rules.container[resource], slot.rules.defaults[resource]);
    let Some(wanted) = slot.request.filter(|_| slot.moves()) else { return };
    let default_limit = defaults.lowest_limit.filter(|_| slot.new_limit().is_none());
    // A limit that follows the request can be kept to the ratio. One that stays sets how far the request may fall.
    let staying_limit = match slot.limit.rule {
        Rule::Equal { .. } => None,
        Rule::Ratio if slot.current_limit().is_some() => None,
        _ if slot.current.is_some() && slot.direction().is_gt() => None,
        _ => slot.current_limit().or(defaults.highest_limit),
    };
    let by_ratio = staying_limit.zip(bounds.max_ratio).map(|(limit, ratio)| smallest_request(limit, ratio, resource));
    let least = [(bounds.min.map(|min| at_least(min, resource)), "`min`"), (by_ratio, "`maxLimitRequestRatio`")];
    let most = [(bounds.max, "`max`"), (default_limit, "default limit")];
    let kept_limit = slot.current_limit().filter(|_| slot.limit.rule == Rule::Keep);

    let (mut value, mut cause) = (wanted, None);
    for (bound, name) in least {
        if let Some(bound) = bound.filter(|bound| *bound > value) {
            let bound = if slot.limit.whole_cores { bound.round_up_to(CORE) } else { bound };
            (value, cause) = (kept_limit.map_or(bound, |limit| bound.min(limit)), Some((name, "less")));
        }
    }
    for (bound, name) in most {
        if let Some(bound) = bound.filter(|bound| *bound < value) {
            value = whole_under(slot, bound, bounds.min);
            cause = Some((name, "more"));
        }
    }
    let Some((name, further)) = cause else { return };
    // A bound stops a move. It never turns it round, since the guards have only been asked about this direction.
    let value = if Some(value).cmp(&slot.current) == slot.direction() { Some(value) } else { slot.current };
    let message = format!("{}: the {name} of {} allows no {further}.", slot.ends_at(value, wanted), slot.rules.label);
    slot.set(value, capped(message));
}

/// The largest whole request under `bound`, or `bound` itself where that would break the minimum.
fn whole_under(slot: &Slot, bound: Quantity, min: Option<Quantity>) -> Quantity {
    let whole = if slot.limit.whole_cores { bound.round_down_to(CORE) } else { at_most(bound, slot.resource) };
    if Some(whole) < min && !slot.limit.whole_cores { bound } else { whole }
}

/// Bounds of type `Pod` apply to the containers' sum.
pub fn fit_pod(case: &Case, slots: &mut [Slot]) {
    let Some(resource) = slots.first().map(|slot| slot.resource) else { return };
    let (rules, bounds) = (&case.rules, case.rules.pod[resource]);
    if bounds == Bounds::default() {
        return;
    }
    let containers = &case.subject.workload.pod.containers;
    let total = |slots: &[Slot]| Pair::total(containers, |at| slots[at].admitted());
    let breaches = |slots: &[Slot]| bounds.breaches(total(slots));
    let in_git = |at: usize| rules.with_defaults(resource, Pair::of(containers[at].sizes, resource));
    let before = bounds.breaches(Pair::total(containers, in_git));
    let note = |opening: String| capped(format!("{opening}: {} bounds the whole pod.", rules.label));

    let (rising, falling) = share::movers(slots, 0..containers.len());
    let big_enough = |slots: &[Slot]| !breaches(slots).min && (before.ratio || !breaches(slots).ratio);
    share::among(slots, &falling, big_enough, note);
    let small_enough = |slots: &[Slot]| !breaches(slots).max && (before.ratio || !breaches(slots).ratio);
    lower_floors(slots, |slots| Some(total(slots).limit? - bounds.max?));
    share::among(slots, &rising, small_enough, note);
    if breaches(slots).adds_to(before) {
        for slot in slots.iter_mut().filter(|slot| slot.changes()) {
            let severity = if slot.limit.killed.is_some() { Severity::Warning } else { Severity::Info };
            slot.freeze(note(slot.stays_whole()).severity(severity));
        }
    }
}

/// Where the limits that OOM kills call for pass the pod's maximum with no request rising, they take what there is.
fn lower_floors(slots: &mut [Slot], excess: impl Fn(&[Slot]) -> Option<Quantity>) {
    let wanted: Vec<_> = slots.iter().map(|slot| slot.request).collect();
    slots.iter_mut().for_each(|slot| slot.request = slot.request.min(slot.current));
    let mut notes = Vec::new();
    for at in 0..slots.len() {
        let Some(excess) = excess(slots).filter(|excess| *excess > Quantity::ZERO) else { break };
        let slot = &mut slots[at];
        if let Some(floor) = slot.limit.floor.filter(|_| slot.new_limit() > slot.current_limit()) {
            notes.push((at, lower_floor(slot, floor, floor - excess)));
        }
    }
    slots.iter_mut().zip(wanted).for_each(|(slot, request)| slot.request = request);
    notes.into_iter().for_each(|(at, note)| slots[at].report(note));
}

fn lower_floor(slot: &mut Slot, wanted: Quantity, allowed: Quantity) -> Note {
    slot.limit.floor = Some(at_most(allowed, slot.resource)).max(slot.current_limit());
    let (cause, severity) = match slot.limit.killed {
        Some(_) => ("After an OOM kill", Severity::Warning),
        None => ("By inheritance", Severity::Info),
    };
    let (resource, wanted, allowed) = (slot.resource, slot.show(wanted), slot.show(slot.limit.floor));
    let message = format!(
        "{cause} the {resource} limit should be {wanted}, but {} allows only {allowed}. Raise its `max`.",
        slot.rules.label
    );
    capped(message).severity(severity)
}
