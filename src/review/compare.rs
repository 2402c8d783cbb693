//! Lists the sizes that differ.

use std::collections::BTreeSet;

use super::blame;
use super::context::ReviewContext;
use super::pair::WorkloadPair;
use super::version::AppWorkload;
use crate::model::{Amounts, Cause, Change, ContainerDecision, Decision, Plan};

pub fn plan(context: &ReviewContext, pairs: &[WorkloadPair]) -> Plan {
    let mut plan = Plan::default();
    plan.coverage.workloads = pairs.len();
    for (decision, changes) in pairs.iter().filter_map(|pair| describe(context, pair)) {
        plan.decisions.push(decision);
        plan.changes.extend(changes);
    }
    plan
}

fn describe(context: &ReviewContext, pair: &WorkloadPair) -> Option<(Decision, Vec<Change>)> {
    let (latest, rules) = (pair.latest, &pair.rules);
    // A container that is added or removed has no pod on the other side to take a default.
    let stays = |name: &str| pair.old_container(name).and(pair.new_container(name)).is_some();
    let mut seen = BTreeSet::new();
    let all = [pair.after, pair.before].into_iter().flatten().flat_map(|found| &found.workload.pod.containers);
    let containers = all.filter(|container| seen.insert(&container.name)).map(|container| ContainerDecision {
        name: container.name.clone(),
        role: container.role,
        current: pair.old_container(&container.name).map(|old| old.sizes).unwrap_or_default(),
        new: pair.new_container(&container.name).map(|new| new.sizes).unwrap_or_default(),
        default_requests: Amounts::from_fn(|it| rules.defaults[it].request.filter(|_| stays(&container.name))),
        ..ContainerDecision::default()
    });
    let decision = Decision {
        environment: pair.environment.clone(),
        app: latest.version.app.id.clone(),
        workload: latest.workload.id.clone(),
        replicas: replicas(context, &pair.environment, latest),
        containers: containers.collect(),
        findings: Vec::new(),
    };
    let file = |container: &str, field| blame::size(context, pair, container, &[field]).file;
    let changes = decision.changes();
    let changes = changes.map(|it| Change { file: file(&it.container, it.field), cause: Cause::Edit, ..it }).collect();
    decision.changes_anything().then_some((decision, changes))
}

/// What git says, else what runs, else what an autoscaler keeps at least.
fn replicas(context: &ReviewContext, environment: &str, AppWorkload { version, workload }: AppWorkload) -> u32 {
    let contents = &version.contents;
    let borrower = contents.workloads.iter().find(|other| other.workload_ref.as_ref() == Some(&workload.id));
    let workload = borrower.unwrap_or(workload);
    let clusters = context.environments.config.clusters_of(environment).len();
    let everywhere = |each: u32| each.saturating_mul(u32::try_from(clusters.max(1)).unwrap_or(1));
    let live = context.clusters(environment).flat_map(|cluster| &cluster.objects.workloads);
    let running =
        live.filter(|live| live.id == workload.id).filter_map(|live| live.replicas).reduce(u32::saturating_add);
    let least = contents.scalers.iter().find(|scaler| scaler.target == workload.id).and_then(|it| it.min_replicas);
    workload.replicas.map(everywhere).or(running).unwrap_or_else(|| everywhere(least.unwrap_or(1)))
}
