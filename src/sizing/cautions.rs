//! What the workload or its cluster makes of a change: side effects, and reasons why it may not arrive.
//!
//! A caution is a function from a finished decision to a message. To add one, write it and list it in [`CAUTIONS`].

use std::collections::BTreeSet;

use super::facts::WorkloadFacts;
use super::guards::drift;
use super::placement::satisfies;
use super::{fit, operated};
use crate::model::{
    Code, ContainerDecision, CpuVariable, Decision, Field, Finding, Resource, Sizes, Update, UpdateHold, Workload,
};
use crate::shapes::PodSchedule;

const CAUTIONS: &[fn(&WorkloadFacts, &Decision) -> Option<String>] =
    &[operated::caution, update, held_back, undeployed_raise, cpu_variable, pooled_usage, fit::no_free_room];

pub fn add(facts: &WorkloadFacts, mut decision: Decision) -> Decision {
    if decision.changes_anything() {
        let messages: Vec<String> = CAUTIONS.iter().filter_map(|caution| caution(facts, &decision)).collect();
        let Decision { environment, app, workload, findings, .. } = &mut decision;
        let finding =
            |message| Finding::new(Code::Caution, message).environment(environment).app(app).workload(workload);
        findings.extend(messages.into_iter().map(finding));
    }
    decision
}

fn update(facts: &WorkloadFacts, _: &Decision) -> Option<String> {
    let counts = facts.views.iter().map(Some).chain(facts.views.is_empty().then_some(None));
    let fewest = counts.map(|view| facts.pods(view).replicas).filter(|count| *count > 0).min()?;
    // A workload that lends its template to a Rollout runs no pods by its own strategy.
    let runs_pods = |owner: &&Workload| facts.subject.rollouts.is_empty() || owner.workload_ref.is_some();
    let is_counted = |owner: &Workload| owner.id.runs() != PodSchedule::OnEachNode || owner.replicas.is_some();
    let all_down = |cause: &str| {
        format!("{cause}, so this change takes all of its pods down at once. Merge it when that is acceptable.")
    };
    facts.owners().chain(facts.live_owners()).filter(runs_pods).find_map(|owner| match owner.update {
        Update::Recreate => Some(all_down("Its strategy is `Recreate`")),
        Update::Unavailable(u32::MAX) => Some(all_down("Its `maxUnavailable` is 100%")),
        Update::Unavailable(_) if fewest == 1 && is_counted(owner) => {
            Some(all_down("It has one replica, which may stop before the next one is ready"))
        }
        Update::Unavailable(count) if count >= fewest && is_counted(owner) => {
            Some(all_down(&format!("Its `maxUnavailable` is {count}, of {fewest} replicas")))
        }
        Update::OnDelete => {
            Some("Its update strategy is `OnDelete`, so each pod keeps its sizes until someone deletes it.".to_owned())
        }
        Update::Manual => Some(
            "It is paused or has no `ConfigChange` trigger, so its pods keep their sizes until the next rollout."
                .to_owned(),
        ),
        Update::Rolling | Update::Unavailable(_) => None,
    })
}

fn held_back(facts: &WorkloadFacts, _: &Decision) -> Option<String> {
    // A mark in git is reported with the deployer's other delays.
    let is_marked_in_git = facts.owners().any(|owner| owner.flux_skip.is_some());
    if let Some(mark) = facts.live_owners().find_map(|live| live.flux_skip.as_ref()).filter(|_| !is_marked_in_git) {
        return Some(format!(
            "The live workload has `{mark}`, so Flux may not update it. Check that the new sizes arrive."
        ));
    }
    let runs_pods = |owner: &&Workload| facts.subject.rollouts.is_empty() || owner.workload_ref.is_some();
    Some(match facts.owners().chain(facts.live_owners()).filter(runs_pods).find_map(|owner| owner.update_hold)? {
        UpdateHold::Paused => "It is paused, so its pods keep their sizes until it is resumed.".to_owned(),
        UpdateHold::Partition(first) => {
            format!("Its update has `partition: {first}`, so the pods below that ordinal keep their sizes.")
        }
    })
}

/// A deployer applies the whole manifest, so any change also takes back what was raised on the cluster.
fn undeployed_raise(facts: &WorkloadFacts, decision: &Decision) -> Option<String> {
    let mut containers = facts.subject.workload.pod.containers.iter().zip(&decision.containers);
    let excess = containers.find_map(|(container, decided)| {
        let remains =
            |old: &drift::Excess| drift::excesses(facts, container, decided.new).any(|new| new.field == old.field);
        drift::excesses(facts, container, container.sizes).find(remains)
    })?;
    Some(format!("Deploying this change may also lower what runs: {}. Put that in git first.", excess.fact()))
}

fn cpu_variable(facts: &WorkloadFacts, decision: &Decision) -> Option<String> {
    let moved = |variable: &CpuVariable| {
        let ContainerDecision { current, new, .. } = decision.container(&variable.container)?;
        let field = Field { side: variable.side, resource: Resource::Cpu };
        let value = |sizes: &Sizes| {
            let cpu = facts.rules.admitted(*sizes)[field].map(|cpu| cpu.round_up_to(variable.divisor));
            cpu.map_or_else(|| "its default".to_owned(), |cpu| (cpu.nanos() / variable.divisor.nanos()).to_string())
        };
        let (name, from, to) = (&variable.name, value(current), value(new));
        (from != to).then(|| {
            format!(
                "The variable `{name}` is filled in from `{field}` of container `{}`, so it goes from {from} to {to}. \
                 That may change how many threads the program runs.",
                variable.container
            )
        })
    };
    facts.subject.workload.pod.containers.iter().flat_map(|container| &container.cpu_variables).find_map(moved)
}

/// The recommender finds pods by labels alone, and pools the usage of their containers by name.
fn pooled_usage(facts: &WorkloadFacts, decision: &Decision) -> Option<String> {
    let changed = || decision.containers.iter().filter(|container| container.new != container.current);
    let mut all = facts.views.iter().flat_map(|view| view.recommenders.iter().map(move |it| (view, *it)));
    all.find_map(|(view, recommender)| {
        let in_git = facts.owners().filter(|owner| owner.id == *recommender.target());
        let mut targets =
            view.live.workload(recommender.target()).into_iter().chain(in_git).chain([&facts.subject.workload]);
        let selector = &targets.find(|target| !target.selector.is_empty())?.selector;
        let is_pooled = |other: &&Workload| {
            selector.iter().all(|rule| satisfies(rule, other.pod.labels.get(&rule.key)))
                && changed().any(|container| other.pod.container(&container.name).is_some())
                && facts.subject.ids().all(|id| *id != other.id)
                && other.replicas != Some(0)
        };
        // A snapshot may have the live workload without its labels.
        let is_unseen = |other: &&Workload| view.live.workload(&other.id).is_none_or(|live| live.pod.labels.is_empty());
        let others = view
            .live
            .workloads()
            .filter(is_pooled)
            .chain(facts.declared.workloads().filter(is_pooled).filter(is_unseen));
        let names: BTreeSet<String> = others.map(|other| format!("{} `{}`", other.id.kind, other.id.name)).collect();
        let (first, more) = (names.first()?, names.len() - 1);
        let more = if more > 0 { format!(" and {more} more") } else { String::new() };
        Some(format!(
            "{} also matches the pods of {first}{more}, with a container of the same name, so its \
             recommendation mixes their usage. Give the pods labels that tell them apart.",
            recommender.label()
        ))
    })
}
