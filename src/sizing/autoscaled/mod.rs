//! CPU that an HPA scales on. The HPA divides usage by the request, so the request moves only where the HPA cannot
//! answer: down while it idles at its minimum, and up while it is stuck at its maximum.

mod metric;
mod state;

use jiff::SignedDuration;

use self::metric::{Metric, Sums};
use self::state::State;
use super::callouts::look_back;
use super::draft::ResourceDraft;
use super::facts::WorkloadFacts;
use super::subject::Subject;
use crate::config::{HpaPolicy, Policy};
use crate::model::units::{date, days, show};
use crate::model::{Cluster, Code, ContainerDecision, Decision, Note, Quantity, Resource, Scaler};

const SETTING: &str = "policy.hpa";
/// How long a request in git bounds the cuts that follow it.
const YEAR: SignedDuration = days(365);

/// The most of git's history that a decision on these clusters can take.
pub fn most_history(policy: &Policy, clusters: &[Cluster]) -> SignedDuration {
    let mut scalers = clusters.iter().flat_map(|cluster| &cluster.objects.scalers);
    let may_cut = policy.hpa == HpaPolicy::Auto && scalers.any(|it| it.status.is_some() && !it.utilization.is_empty());
    if may_cut { look_back(policy).max(YEAR) } else { look_back(policy) }
}

/// How much of git's history it takes to check this decision.
pub fn history_needed(subject: &Subject, decision: &Decision) -> SignedDuration {
    let is_cut = |it: &ContainerDecision| {
        it.reasoning.cpu.soaking.is_some()
            || it.reserved(it.new, Resource::Cpu) < it.reserved(it.current, Resource::Cpu)
    };
    let is_autoscaled = |it: &&ContainerDecision| it.reasoning.cpu.is_autoscaled;
    let usual = look_back(&subject.policy);
    if decision.containers.iter().filter(is_autoscaled).any(is_cut) { usual.max(YEAR) } else { usual }
}

/// Turns each covered draft's need into a request that suits the HPA, or holds it.
pub fn apply<'a>(facts: &WorkloadFacts<'a>, drafts: &mut [ResourceDraft]) -> Vec<Metric<'a>> {
    if facts.policy.hpa != HpaPolicy::Auto {
        return Vec::new();
    }
    let metrics = metric::all(facts, drafts);
    if metrics.is_empty() {
        return metrics;
    }
    let state = state::of(facts);
    let verdict = |draft: &ResourceDraft| {
        let covering = Vec::from_iter(metrics.iter().filter(|it| it.covers(draft)));
        let first = *covering.first().filter(|_| draft.moves())?;
        let outcome = match draft.direction().is_gt() {
            true => rise(&state, &covering, draft),
            false => fall(facts, &state, &covering, drafts, draft),
        };
        Some((draft.at, first, outcome))
    };
    for (at, metric, outcome) in Vec::from_iter(drafts.iter().filter_map(verdict)) {
        let draft = &mut drafts[at];
        match outcome {
            Ok((request, arithmetic)) => {
                (draft.request, draft.reasoning.is_autoscaled) = (Some(request), true);
                draft.trace(Code::Hpa.name(), arithmetic, Some(SETTING.to_owned()));
            }
            Err(cause) => {
                let level = metric.sums.as_ref().map(|sums| {
                    let utilization = percent(sums.needs(), sums.requests());
                    format!(
                        " At the recommended need, utilization stays at {utilization}%, against a target of {}%.",
                        sums.target
                    )
                });
                let message = format!(
                    "{}: {} `{}` scales on cpu utilization, and {cause}.{}",
                    draft.stays(draft.request),
                    metric.scaler.kind,
                    metric.scaler.name,
                    level.unwrap_or_default()
                );
                draft.hold(Note::new(Code::Hpa, message).setting(SETTING));
            }
        }
    }
    metrics
}

/// The new request and its arithmetic, or else why there is none, as a clause.
type Outcome = Result<(Quantity, String), String>;

fn sums<'m>(metrics: &[&'m Metric]) -> Result<Vec<&'m Sums>, String> {
    metrics.iter().map(|it| it.sums.as_ref().map_err(Clone::clone)).collect()
}

fn rise(state: &State, metrics: &[&Metric], draft: &ResourceDraft) -> Outcome {
    let all = sums(metrics)?;
    if !state.is_at_max {
        return Err("the request rises only while a live, active HPA is at `maxReplicas`".to_owned());
    }
    let starved = all.into_iter().find(|sums| sums.lower_bounds() > Some(sums.requests()));
    let (sums, need) = starved.zip(draft.request).ok_or("the lower bounds do not add up to more than the requests")?;
    let arithmetic = format!(
        "The HPA is at its maximum of {} replicas, and the lower bounds add up to {}, above the requests' {}. \
         So the request rises to the need.",
        sums.max_replicas,
        draft.show(sums.lower_bounds()),
        draft.show(sums.requests())
    );
    Ok((need, arithmetic))
}

fn fall(
    facts: &WorkloadFacts,
    state: &State,
    metrics: &[&Metric],
    drafts: &[ResourceDraft],
    draft: &ResourceDraft,
) -> Outcome {
    if let Some(busy) = &state.busy {
        return Err(format!("the request falls only while that idles at `minReplicas`, but {busy}"));
    }
    let all = sums(metrics)?;
    if let Some(doubt) = all.iter().find_map(|sums| sums.doubt.clone()) {
        return Err(doubt);
    }
    if let Some(gap) = facts.subject.past.history_gap.as_ref().filter(|gap| facts.age_of(gap.until) < YEAR) {
        let reason = gap.reason.trim_end_matches('.');
        return Err(format!(
            "the year's largest request, which bounds a cut, is not known up to {}: {reason}",
            date(gap.until)
        ));
    }
    let each = all.into_iter().filter_map(|sums| Some((sums, *sums.lowest(drafts).get(&draft.at)?)));
    let (sums, (need, request)) = each.max_by_key(|(_, (_, request))| *request).ok_or("its need is not known")?;
    let cpu = |amount| show(amount, Resource::Cpu);
    let arithmetic = format!(
        "a need of {} ÷ {share}% is {}, and the requests that the metric adds up stay at least {} (their needs of {} ÷ \
         {share}%) and {} (the year's largest, {}, × {} ÷ {} replicas)",
        cpu(need),
        cpu(sums.for_need(need)),
        cpu(sums.for_need(sums.needs())),
        cpu(sums.needs()),
        cpu(sums.for_ceiling()),
        cpu(sums.peak),
        sums.min_replicas,
        sums.max_replicas,
        share = sums.share(),
    );
    match Some(request) < draft.current {
        true => Ok((request, format!("The HPA idles at its minimum: {arithmetic}."))),
        false => Err(arithmetic),
    }
}

/// Says what to expect of the HPA, once the requests are final.
pub fn report(metrics: &[Metric], drafts: &mut [ResourceDraft]) {
    let note = |draft: &ResourceDraft| {
        let covering = metrics.iter().filter(|it| it.covers(draft));
        let known = covering.filter_map(|it| Some((it, it.sums.as_ref().ok()?)));
        let pressure = |sums: &Sums| percent(sums.needs(), sums.new_requests(drafts)).saturating_mul(100) / sums.target;
        let (metric, sums) = known.min_by_key(|(_, sums)| std::cmp::Reverse(pressure(sums)))?;
        let new = sums.new_requests(drafts);
        Some((draft.at, Note::new(Code::Hpa, expectation(metric, sums, new)), contradiction(metric, sums, new)))
    };
    let moved = drafts.iter().filter(|it| it.reasoning.is_autoscaled && it.moves());
    for (at, note, caution) in Vec::from_iter(moved.filter_map(note)) {
        drafts[at].report(note);
        caution.into_iter().for_each(|caution| drafts[at].report(caution));
    }
}

/// Where the HPA measures more use than the needs allow for, by more than its tolerance of a tenth.
fn contradiction(metric: &Metric, sums: &Sums, new: Quantity) -> Option<Note> {
    let after = percent(sums.requests().times(metric.utilization.current?), new.times(100));
    (new < sums.requests() && after.saturating_mul(10) > sums.target.saturating_mul(11)).then(|| {
        let Scaler { kind, name, .. } = metric.scaler;
        let message = format!(
            "{kind} `{name}` measures more use now than the recommendation allows for. After this cut that is {after}%, \
             against a target of {}%, so it would add replicas. Check that this load is brief.",
            sums.target
        );
        Note::new(Code::Caution, message)
    })
}

fn expectation(metric: &Metric, sums: &Sums, new: Quantity) -> String {
    let Sums { target, min_replicas: min, max_replicas: max, .. } = *sums;
    let (old, needs) = (sums.requests(), sums.needs());
    let (before, after) = (percent(needs, old), percent(needs, new));
    let measured = metric.utilization.current.map(|now| {
        format!(" The {now}% that the HPA measures now becomes {}%.", percent(old.times(now), new.times(100)))
    });
    let replicas = match new < old {
        true => format!(
            "Expect it to stay at {min} of {min}–{max} replicas at that load, and to scale up sooner in a peak."
        ),
        false if after.saturating_mul(10) >= target.saturating_mul(9) => {
            format!(
                "Expect it to stay at its maximum of {max} replicas at that load; raise `maxReplicas` to give it room."
            )
        }
        false => format!(
            "Expect about {} of {min}–{max} replicas at that load.",
            max.saturating_mul(after).div_ceil(target).max(min)
        ),
    };
    format!(
        "{} `{}` aims at {target}% cpu utilization. At the recommended need, that goes from {before}% to {after}%.{} {replicas}",
        metric.scaler.kind,
        metric.scaler.name,
        measured.unwrap_or_default()
    )
}

fn percent(part: Quantity, whole: Quantity) -> u32 {
    (part.as_f64() / whole.as_f64() * 100.0).round() as u32
}
