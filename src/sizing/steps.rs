//! Takes one pod through the steps, in order.

use std::collections::BTreeMap;

use super::draft::{PodDraft, ResourceDraft};
use super::facts::WorkloadFacts;
use super::fit::quota::Overruns;
use super::guards::{self, drift, soak};
use super::scope::Control;
use super::{autoscaled, callouts, fit, inherit, limits, matching, need, noise, scope, value, watch};
use crate::model::{Code, ContainerDecision, Decision, Finding, Note, PendingCut, PerResource, Resource};

/// What only a finished draft can tell the steps of the next one. The keys are a container's position and a resource.
#[derive(Default)]
struct Corrections {
    /// The cuts that nothing but the soak holds back.
    soaking: BTreeMap<(usize, Resource), PendingCut>,
    /// The changes that would end below what runs, and the cuts that wait for another environment.
    undercuts: BTreeMap<(usize, Resource), Note>,
    /// The pod loses its Guaranteed class whatever `auto` does.
    loses_class: bool,
}

pub fn decide(facts: &WorkloadFacts, parent: Option<&Decision>, overruns: &Overruns) -> Decision {
    let mut known = Corrections::default();
    loop {
        let containers = 0..facts.subject.workload.pod.containers.len();
        let blank = |resource| containers.clone().map(|at| ResourceDraft::new(facts, at, resource)).collect();
        let mut drafts = PodDraft::from_fn(blank);
        let controls = Vec::from_iter(drafts.all_mut().map(|draft| estimate(facts, draft, parent)));
        let metrics = autoscaled::apply(facts, &mut drafts.cpu);
        for (draft, control) in drafts.all_mut().zip(&controls) {
            control.iter().for_each(|control| restrain(facts, draft, control, &known));
        }
        fit::apply(facts, &mut drafts, overruns);
        if !known.loses_class && limits::loses_class(facts, &drafts) {
            known.loses_class = true;
            continue;
        }
        let key = |draft: &ResourceDraft| (draft.at, draft.resource);
        let unripe: Vec<_> = drafts.all().filter_map(|it| Some((key(it), soak::waiting_cut(facts, it)?))).collect();
        let stop =
            |it| drift::undercut(facts, &drafts, it).or_else(|| waiting(facts, it).filter(|_| unripe.is_empty()));
        let below: Vec<_> = drafts.all().filter_map(|it| Some((key(it), stop(it)?))).collect();
        if unripe.is_empty() && below.is_empty() {
            autoscaled::report(&metrics, &mut drafts.cpu);
            return finish(facts, drafts);
        }
        known.soaking.extend(unripe);
        known.undercuts.extend(below);
        known.loses_class = false;
    }
}

/// Set where a finished draft has a cut, and an earlier environment has yet to prove its own.
fn waiting(facts: &WorkloadFacts, draft: &ResourceDraft) -> Option<Note> {
    let lowers_limit = draft.new_limit().is_some_and(|new| draft.current_limit().is_none_or(|old| new < old));
    let cause = facts.subject.waits_for.as_ref().filter(|_| draft.direction().is_lt() || lowers_limit)?;
    let setting = format!("environments.{}.after", facts.subject.environment);
    Some(Note::new(Code::WaitingOn, format!("{}: {cause}.", draft.stays_whole())).setting(setting))
}

/// Steps 1 to 4, as far as the need. `None` for a draft that is left alone.
fn estimate<'a>(
    facts: &WorkloadFacts<'a>,
    draft: &mut ResourceDraft,
    parent: Option<&Decision>,
) -> Option<Control<'a>> {
    if !matching::admits(facts, draft, parent.is_some()) {
        return None;
    }
    let control = scope::of(facts, draft)?;
    let needs = need::gather(facts, draft, &control);
    if needs.is_usable() || !inherit::apply(facts, draft, &control, parent) {
        need::apply(facts, draft, &needs);
    }
    Some(control)
}

/// From there to step 7, one container at a time.
fn restrain(facts: &WorkloadFacts, draft: &mut ResourceDraft, control: &Control, known: &Corrections) {
    draft.reasoning.fall_barred_by = guards::bar_to_any_fall(facts, draft);
    value::limit_decrease(facts, draft);
    guards::apply(facts, draft);
    noise::apply(draft);
    if let Some(cut) = known.soaking.get(&(draft.at, draft.resource)) {
        soak::wait(facts, draft, *cut);
    }
    let regression = watch::restore_request(facts, draft);
    limits::apply(facts, draft, control, known.loses_class);
    if let Some(regression) = &regression {
        watch::restore_limit(draft, control, regression);
    }
    if let Some(note) = known.undercuts.get(&(draft.at, draft.resource)) {
        draft.freeze(note.clone());
    }
}

fn finish(facts: &WorkloadFacts, mut drafts: PodDraft) -> Decision {
    let subject = facts.subject;
    let mut findings = matching::not_in_git(facts);
    findings.extend(matching::misdirected(facts));
    for draft in drafts.all_mut() {
        guards::pin(facts, draft);
        inherit::report(draft);
        limits::report(facts, draft);
        watch::report(facts, draft);
        callouts::apply(facts, draft);
    }
    let class_change = limits::class_change(facts, &mut drafts);
    let containers = subject.workload.pod.containers.iter().enumerate().map(|(at, container)| {
        let new = drafts.sizes(at);
        for resource in Resource::ALL {
            findings.append(&mut drafts[resource][at].findings);
        }
        let reasoning = PerResource::from_fn(|resource| std::mem::take(&mut drafts[resource][at].reasoning));
        ContainerDecision {
            name: container.name.clone(),
            role: container.role,
            current: container.sizes,
            new,
            default_requests: PerResource::from_fn(|resource| facts.default_request(&container.name, resource)),
            is_restated: false,
            reasoning,
        }
    });
    let containers = containers.collect();
    let place =
        |finding: Finding| finding.environment(&subject.environment).app(&subject.app).workload(&subject.workload.id);
    Decision {
        environment: subject.environment.clone(),
        app: subject.app.clone(),
        workload: subject.workload.id.clone(),
        replicas: facts.replicas(),
        containers,
        findings: findings.into_iter().chain(class_change).map(place).collect(),
    }
}
