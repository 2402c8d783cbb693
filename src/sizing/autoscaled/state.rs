//! What the live HPAs are doing.

use crate::model::units::{date, later, span};
use crate::model::{Resource, Scaler, ScalerStatus};
use crate::sizing::facts::{ClusterView, WorkloadFacts};

pub struct State {
    /// Why the HPAs do not all idle, as a clause.
    pub busy: Option<String>,
    /// Whether one of them can add no replica.
    pub is_at_max: bool,
}

pub fn fewest_replicas(scaler: &Scaler) -> u32 {
    scaler.min_replicas.unwrap_or(1).max(1)
}

pub fn of(facts: &WorkloadFacts) -> State {
    // Flagger itself pauses its target's ScaledObject between rollouts.
    let counts = |scaler: &Scaler| facts.subject.evidence_targets().any(|id| *id == scaler.target);
    if let Some(Scaler { kind, name, .. }) = facts.scalers().find(|it| it.is_paused && counts(it)) {
        return State { busy: Some(format!("{kind} `{name}` is paused or may not scale up")), is_at_max: false };
    }
    let mut busy = facts.views.is_empty().then(|| "no cluster was read".to_owned());
    let mut is_at_max = false;
    for view in &facts.views {
        let (hpas, place) = (live_hpas(facts, view), view.cluster.place());
        if hpas.is_empty() {
            busy.get_or_insert_with(|| format!("no live HPA was seen{place}"));
        }
        for hpa in hpas {
            let active = hpa.status.filter(|status| status.is_active);
            is_at_max |= active.zip(hpa.max_replicas).is_some_and(|(status, max)| status.replicas >= max);
            busy = busy.or_else(|| Some(format!("the HPA{place} {}", why_busy(facts, hpa)?)));
        }
    }
    State { busy, is_at_max }
}

/// Flagger leaves an HPA on its target too, which has no pods between rollouts.
fn live_hpas<'a>(facts: &WorkloadFacts<'a>, view: &ClusterView<'a>) -> Vec<&'a Scaler> {
    let targets = facts.subject.evidence_targets().filter_map(|id| view.live.target(id));
    let is_on_cpu = |it: &&Scaler| it.is_hpa() && it.utilization.iter().any(|metric| metric.resource == Resource::Cpu);
    targets.flat_map(|target| target.scalers.iter().copied()).filter(is_on_cpu).collect()
}

fn why_busy(facts: &WorkloadFacts, hpa: &Scaler) -> Option<String> {
    let Some(ScalerStatus { is_active, replicas, desired_replicas, steady_since }) = hpa.status else {
        return Some("shows no status".to_owned());
    };
    let (min, soak) = (fewest_replicas(hpa), facts.policy.soak);
    if !is_active {
        return Some("is not `ScalingActive` or not `AbleToScale`, so it only looks idle".to_owned());
    }
    if replicas != min || desired_replicas > min {
        return Some(format!("is at {} replicas, and its minimum is {min}", replicas.max(desired_replicas)));
    }
    match steady_since {
        _ if facts.mode.preview => None,
        None => Some("does not show when it last scaled".to_owned()),
        Some(since) => (facts.age_of(since) < soak).then(|| {
            format!(
                "has been at its minimum only since {}, and {} are up on {}",
                date(since),
                span(soak),
                date(later(since, soak))
            )
        }),
    }
}
