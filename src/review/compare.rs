//! Pairs each workload with what it was, and lists the sizes that differ.

use std::collections::{BTreeMap, BTreeSet};

use super::namespaces::Namespaces;
use super::version::Version;
use super::{Comparison, Context, blame};
use crate::locate::trace::Slot;
use crate::model::{Amounts, Cause, Change, Container, ContainerDecision, Decision, Field, Plan, Workload, WorkloadId};

/// A workload of one environment, on each side where it exists.
pub struct Pair<'a> {
    pub environment: String,
    pub before: Option<Found<'a>>,
    pub after: Option<Found<'a>>,
}

#[derive(Clone, Copy)]
pub struct Found<'a> {
    pub version: &'a Version,
    pub workload: &'a Workload,
}

impl<'a> Pair<'a> {
    pub fn old_container(&self, name: &str) -> Option<&'a Container> {
        self.before?.workload.pod.container(name)
    }

    pub fn new_container(&self, name: &str) -> Option<&'a Container> {
        self.after?.workload.pod.container(name)
    }
}

impl Found<'_> {
    pub fn slot(&self, container: &str, field: Field) -> Slot {
        Slot { workload: self.workload.id.clone(), container: container.to_owned(), field }
    }
}

/// An app that does not render on one side says nothing about what changes, so it is left out.
pub fn workloads<'a>(context: &Context, comparisons: &'a [Comparison]) -> Vec<Pair<'a>> {
    let failed = |version: &Option<Version>| version.as_ref().is_some_and(|version| version.failure.is_some());
    let broken: Vec<_> = comparisons.iter().filter(|it| failed(&it.before) || failed(&it.after)).collect();
    let in_broken_directory = |version: &Version| {
        let mut directories = broken.iter().filter_map(|it| it.after.as_ref()?.app.source.directory());
        directories.any(|directory| Some(directory) == version.app.source.directory())
    };
    // A HelmRelease is missing from the side on which its directory does not render.
    let is_known = |it: &&Comparison| match (&it.before, &it.after) {
        (Some(only), None) | (None, Some(only)) => only.failure.is_none() && !in_broken_directory(only),
        (before, after) => !failed(before) && !failed(after),
    };

    let mut namesakes: BTreeMap<(String, &WorkloadId), [Vec<Found>; 2]> = BTreeMap::new();
    for comparison in comparisons.iter().filter(is_known) {
        for (side, version) in [&comparison.before, &comparison.after].into_iter().enumerate() {
            let Some(version) = version else { continue };
            for workload in &version.contents.workloads {
                let environment = context.environments.name_of(&version.app, &workload.id);
                let scope = &context.environments.scope;
                if scope.has_environment(&environment) && scope.has_namespace(&workload.id.namespace) {
                    namesakes.entry((environment, &workload.id)).or_default()[side].push(Found { version, workload });
                }
            }
        }
    }
    namesakes.into_iter().flat_map(|((environment, _), [before, after])| pair(&environment, before, after)).collect()
}

/// Namesakes pair by app. Those left over pair in order, since a workload that moves to another app is not new.
fn pair<'a>(environment: &str, mut before: Vec<Found<'a>>, after: Vec<Found<'a>>) -> Vec<Pair<'a>> {
    let mut pairs = Vec::new();
    for new in after {
        let same_app = before.iter().position(|old| old.version.app.id == new.version.app.id);
        let old = same_app.map(|at| before.remove(at));
        pairs.push(Pair { environment: environment.to_owned(), before: old, after: Some(new) });
    }
    let mut moved = before.into_iter();
    for pair in pairs.iter_mut().filter(|pair| pair.before.is_none()) {
        pair.before = moved.next();
    }
    pairs.extend(moved.map(|old| Pair { environment: environment.to_owned(), before: Some(old), after: None }));
    pairs
}

pub fn plan(context: &Context, pairs: &[Pair], namespaces: &Namespaces) -> Plan {
    let described: Vec<_> = pairs.iter().filter_map(|pair| describe(context, pair, namespaces)).collect();
    let mut plan = Plan::default();
    plan.coverage.workloads = pairs.len();
    for (decision, changes) in described {
        plan.decisions.push(decision);
        plan.changes.extend(changes);
    }
    plan
}

fn describe(context: &Context, pair: &Pair, namespaces: &Namespaces) -> Option<(Decision, Vec<Change>)> {
    let latest = pair.after.or(pair.before)?;
    let rules = namespaces.rules(context, pair, latest);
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
    let changes = crate::write::changes_of(&decision);
    let changes = changes.map(|it| Change { file: file(&it.container, it.field), cause: Cause::Edit, ..it }).collect();
    decision.changes_anything().then_some((decision, changes))
}

/// What git says, else what runs, else what an autoscaler keeps at least.
fn replicas(context: &Context, environment: &str, Found { version, workload }: Found) -> u32 {
    let contents = &version.contents;
    let borrower = contents.workloads.iter().find(|other| other.workload_ref.as_ref() == Some(&workload.id));
    let workload = borrower.unwrap_or(workload);
    let clusters = context.environments.config.environments.get(environment).map_or(0, |it| it.clusters.len());
    let everywhere = |each: u32| each.saturating_mul(u32::try_from(clusters.max(1)).unwrap_or(1));
    let live = context.clusters(environment).flat_map(|cluster| &cluster.objects.workloads);
    let running =
        live.filter(|live| live.id == workload.id).filter_map(|live| live.replicas).reduce(u32::saturating_add);
    let least = contents.scalers.iter().find(|scaler| scaler.target == workload.id).and_then(|it| it.min_replicas);
    workload.replicas.map(everywhere).or(running).unwrap_or_else(|| everywhere(least.unwrap_or(1)))
}
