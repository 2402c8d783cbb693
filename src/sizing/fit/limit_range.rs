//! A pod that breaks a LimitRange is refused only when it is created, long after its Deployment has synced.

use super::share;
use crate::model::units::{CORE, at_least, at_most};
use crate::model::{Code, Note, Quantity, Severity};
use crate::sizing::admission::{Bounds, Pair, smallest_request};
use crate::sizing::draft::ResourceDraft;
use crate::sizing::facts::WorkloadFacts;
use crate::sizing::limit::Rule;
use crate::sizing::limits;

fn capped(message: String) -> Note {
    Note::new(Code::Capped, message).setting("LimitRange")
}

pub fn fit_container(facts: &WorkloadFacts, draft: &mut ResourceDraft) {
    keep_a_required_limit(facts, draft);
    let (bounds, defaults) = (draft.rules.container[draft.resource], draft.rules.defaults[draft.resource]);
    if bounds == Bounds::default() && defaults.lowest_limit.is_none() {
        return;
    }
    cap_floor(draft);
    bound_request(draft);
    let uncapped = draft.new_limit();
    draft.limit.max = bounds.max.map(|max| at_most(max, draft.resource));
    draft.limit.max_ratio = bounds.max_ratio;
    if draft.new_limit() != uncapped {
        let (resource, limit, wanted) = (draft.resource, draft.show(draft.new_limit()), draft.show(uncapped));
        draft.report(capped(format!(
            "The {resource} limit is {limit} instead of {wanted}: {} allows no more.",
            draft.rules.label
        )));
    }
    let before = draft.rules.with_defaults(draft.resource, Pair::of(draft.container.sizes, draft.resource));
    if bounds.breaches(draft.admitted()).adds_to(bounds.breaches(before)) {
        draft.freeze(capped(format!("{}: {} would refuse the container.", draft.stays_whole(), draft.rules.label)));
    }
}

/// Without its limit, the pod would be refused or be given a default that nobody chose for it.
fn keep_a_required_limit(facts: &WorkloadFacts, draft: &mut ResourceDraft) {
    let resource = draft.resource;
    if draft.limit.rule != Rule::Remove || draft.current_limit().is_none() {
        return;
    }
    let needs_limit = |bounds: Bounds| bounds.max.or(bounds.max_ratio).is_some();
    let by_range = needs_limit(draft.rules.container[resource]) || needs_limit(draft.rules.pod[resource]);
    let mut quotas = facts.namespaces().flat_map(|namespace| &namespace.quotas);
    let owner = match quotas.find(|quota| quota.hard.limits[resource].is_some()) {
        _ if by_range || draft.rules.defaults[resource].lowest_limit.is_some() => draft.rules.label.clone(),
        Some(quota) => format!("ResourceQuota `{}`", quota.name),
        None => return,
    };
    draft.limit.rule = Rule::Margin;
    let message = format!("The {resource} limit is not removed: {owner} requires one, or would supply its own.");
    draft.report(capped(message).setting(draft.key("limit")));
    if draft.current_limit() == Some(Quantity::ZERO) {
        limits::keep_zero(draft);
    }
    limits::answer_oom_kill(facts, draft);
}

/// An OOM kill's limit stops at the maximum, and takes the request along as far as the ratio needs.
fn cap_floor(draft: &mut ResourceDraft) {
    let (resource, bounds) = (draft.resource, draft.rules.container[draft.resource]);
    let Some(wanted) = draft.limit.floor.filter(|_| draft.limit.killed.is_some()) else { return };
    if let Some(max) = bounds.max.filter(|max| *max < wanted) {
        let note = lower_floor(draft, wanted, max);
        draft.report(note);
    }
    let floor = draft.limit.floor;
    let needed = floor.zip(bounds.max_ratio).map(|(floor, ratio)| smallest_request(floor, ratio, resource));
    if let Some(needed) = needed.filter(|needed| Some(*needed) > draft.request && floor > draft.current_limit())
        && !draft.reasoning.pinned
    {
        limits::raise_for_limit(draft, needed);
    }
}

fn bound_request(draft: &mut ResourceDraft) {
    let resource = draft.resource;
    let (bounds, defaults) = (draft.rules.container[resource], draft.rules.defaults[resource]);
    let Some(wanted) = draft.request.filter(|_| draft.moves()) else { return };
    let default_limit = defaults.lowest_limit.filter(|_| draft.new_limit().is_none());
    // A limit that follows the request can be kept to the ratio. One that stays sets how far the request may fall.
    let staying_limit = match draft.limit.rule {
        Rule::Equal { .. } => None,
        Rule::Ratio if draft.current_limit().is_some() => None,
        _ if draft.current.is_some() && draft.direction().is_gt() => None,
        _ => draft.current_limit().or(defaults.highest_limit),
    };
    let by_ratio = staying_limit.zip(bounds.max_ratio).map(|(limit, ratio)| smallest_request(limit, ratio, resource));
    let least = [(bounds.min.map(|min| at_least(min, resource)), "`min`"), (by_ratio, "`maxLimitRequestRatio`")];
    let most = [(bounds.max, "`max`"), (default_limit, "default limit")];
    let kept_limit = draft.current_limit().filter(|_| draft.limit.rule == Rule::Keep);

    let (mut value, mut cause) = (wanted, None);
    for (bound, name) in least {
        if let Some(bound) = bound.filter(|bound| *bound > value) {
            let bound = if draft.limit.whole_cores { bound.round_up_to(CORE) } else { bound };
            (value, cause) = (kept_limit.map_or(bound, |limit| bound.min(limit)), Some((name, "less")));
        }
    }
    for (bound, name) in most {
        if let Some(bound) = bound.filter(|bound| *bound < value) {
            value = whole_under(draft, bound, bounds.min);
            cause = Some((name, "more"));
        }
    }
    let Some((name, further)) = cause else { return };
    // A bound stops a move. It never turns it round, since the guards have only been asked about this direction.
    let value = if Some(value).cmp(&draft.current) == draft.direction() { Some(value) } else { draft.current };
    let message = format!("{}: the {name} of {} allows no {further}.", draft.ends_at(value, wanted), draft.rules.label);
    draft.set(value, capped(message));
}

/// The largest whole request under `bound`, or `bound` itself where that would break the minimum.
fn whole_under(draft: &ResourceDraft, bound: Quantity, min: Option<Quantity>) -> Quantity {
    let whole = if draft.limit.whole_cores { bound.round_down_to(CORE) } else { at_most(bound, draft.resource) };
    if Some(whole) < min && !draft.limit.whole_cores { bound } else { whole }
}

/// Bounds of type `Pod` apply to the containers' sum.
pub fn fit_pod(facts: &WorkloadFacts, drafts: &mut [ResourceDraft]) {
    let Some(resource) = drafts.first().map(|draft| draft.resource) else { return };
    let (rules, bounds) = (&facts.rules, facts.rules.pod[resource]);
    if bounds == Bounds::default() {
        return;
    }
    let containers = &facts.subject.workload.pod.containers;
    let total = |drafts: &[ResourceDraft]| Pair::total(containers, |at| drafts[at].admitted());
    let breaches = |drafts: &[ResourceDraft]| bounds.breaches(total(drafts));
    let in_git = |at: usize| rules.with_defaults(resource, Pair::of(containers[at].sizes, resource));
    let before = bounds.breaches(Pair::total(containers, in_git));
    let note = |opening: String| capped(format!("{opening}: {} bounds the whole pod.", rules.label));

    let (rising, falling) = share::movers(drafts, 0..containers.len());
    let big_enough = |drafts: &[ResourceDraft]| !breaches(drafts).min && (before.ratio || !breaches(drafts).ratio);
    share::among(drafts, &falling, big_enough, note);
    let small_enough = |drafts: &[ResourceDraft]| !breaches(drafts).max && (before.ratio || !breaches(drafts).ratio);
    lower_floors(drafts, |drafts| Some(total(drafts).limit? - bounds.max?));
    share::among(drafts, &rising, small_enough, note);
    if breaches(drafts).adds_to(before) {
        for draft in drafts.iter_mut().filter(|draft| draft.changes()) {
            let severity = if draft.limit.killed.is_some() { Severity::Warning } else { Severity::Info };
            draft.freeze(note(draft.stays_whole()).severity(severity));
        }
    }
}

/// Where the limits that OOM kills call for pass the pod's maximum with no request rising, they take what there is.
fn lower_floors(drafts: &mut [ResourceDraft], excess: impl Fn(&[ResourceDraft]) -> Option<Quantity>) {
    let wanted: Vec<_> = drafts.iter().map(|draft| draft.request).collect();
    drafts.iter_mut().for_each(|draft| draft.request = draft.request.min(draft.current));
    let mut notes = Vec::new();
    for at in 0..drafts.len() {
        let Some(excess) = excess(drafts).filter(|excess| *excess > Quantity::ZERO) else { break };
        let draft = &mut drafts[at];
        if let Some(floor) = draft.limit.floor.filter(|_| draft.new_limit() > draft.current_limit()) {
            notes.push((at, lower_floor(draft, floor, floor - excess)));
        }
    }
    drafts.iter_mut().zip(wanted).for_each(|(draft, request)| draft.request = request);
    notes.into_iter().for_each(|(at, note)| drafts[at].report(note));
}

fn lower_floor(draft: &mut ResourceDraft, wanted: Quantity, allowed: Quantity) -> Note {
    draft.limit.floor = Some(at_most(allowed, draft.resource)).max(draft.current_limit());
    let (cause, severity) = match draft.limit.killed {
        Some(_) => ("After an OOM kill", Severity::Warning),
        None => ("By inheritance", Severity::Info),
    };
    let (resource, wanted, allowed) = (draft.resource, draft.show(wanted), draft.show(draft.limit.floor));
    let message = format!(
        "{cause} the {resource} limit should be {wanted}, but {} allows only {allowed}. Raise its `max`.",
        draft.rules.label
    );
    capped(message).severity(severity)
}
