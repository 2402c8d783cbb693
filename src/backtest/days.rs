//! One run at each midnight, which sees only earlier samples.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use serde::Serialize;

use crate::config::Config;
use crate::history::Ledger;
use crate::lifecycle::{self, Joins, Operation, Reading, RunState, Withheld};
use crate::log;
use crate::model::units::{days, later};
use crate::model::{Amounts, Cluster, Decision, Resource, Rise, SizeChange, Topic, WorkloadId, WorkloadKey};
use crate::plan::{self, Survey};
use crate::prometheus::ClusterSeries;
use crate::sizing::{self, Mode, Subject};

pub struct Replayed {
    pub workloads: Vec<ReplayedWorkload>,
    pub pull_requests: Vec<MergedPullRequest>,
}

pub struct ReplayedWorkload {
    pub key: WorkloadKey,
    pub replicas: u32,
    /// The indices of the clusters that it runs on.
    pub clusters: Vec<usize>,
    /// Those whose usage speaks for it: itself, a Rollout that borrows its template, or what is made from it.
    pub pod_owners: Vec<WorkloadId>,
    /// Each container's requests at the start, and after each change.
    pub steps: BTreeMap<String, Vec<(Timestamp, Amounts)>>,
}

#[derive(Serialize)]
pub struct MergedPullRequest {
    pub at: Timestamp,
    pub environment: String,
    pub group: String,
    pub rises: usize,
    pub cuts: usize,
}

pub fn replay(
    survey: &Survey,
    config: &Config,
    histories: &[(Option<String>, ClusterSeries)],
    from: Timestamp,
    to: Timestamp,
) -> Replayed {
    let mut subjects = survey.all_subjects().to_vec();
    let places: BTreeMap<WorkloadKey, usize> = subjects.iter().enumerate().map(|(at, it)| (key(it), at)).collect();
    let start = |decision: &Decision| {
        let key = WorkloadKey::of(decision);
        let subject = &subjects[*places.get(&key)?];
        let (clusters, pod_owners) = (subject.clusters.clone(), pod_owners(subject));
        let first = decision
            .containers
            .iter()
            .map(|it| (it.name.clone(), vec![(from, Amounts::from_fn(|resource| it.reserved(it.current, resource)))]));
        Some((
            key.clone(),
            ReplayedWorkload { key, replicas: decision.replicas, clusters, pod_owners, steps: first.collect() },
        ))
    };
    let mut workloads: BTreeMap<_, _> = survey.decisions.iter().filter_map(start).collect();
    let soak = subjects.iter().map(|it| it.policy.soak).max().unwrap_or_default();
    let (mut ledger, mut pull_requests) = (Ledger::default(), Vec::new());

    let count = to.duration_since(from).as_hours() / 24 + 1;
    let progress = log::progress("Deciding day by day", count as usize);
    for now in (0..count).map(|day| later(from, days(day))) {
        let (clusters, mode) = (observe(&subjects, histories, now), Mode { now, preview: false, require_soak: true });
        subjects.iter_mut().for_each(|subject| recall(subject, &ledger, &clusters));
        let decisions = plan::decide_in_order(&mut subjects, config, &clusters, mode);
        clusters.iter().for_each(|cluster| ledger.record(cluster, |_| true, now, soak));

        let withheld = lifecycle::withheld(&state(survey, config, &decisions, &subjects));
        let redecided =
            (!withheld.values.is_empty()).then(|| sizing::decide(&without(&subjects, &withheld), &clusters, mode));
        let decisions = redecided.unwrap_or(decisions);
        let steps = lifecycle::steps(&state(survey, config, &decisions, &subjects), &withheld);
        for step in steps {
            let Operation::Open(content) = step.action else { continue };
            for decision in &content.decisions {
                let key = WorkloadKey::of(decision);
                if let Some((&at, workload)) = places.get(&key).zip(workloads.get_mut(&key)) {
                    merge(decision, &mut subjects[at], workload, now);
                }
            }
            let cuts = content.marker.values.values().filter(|value| value.is_cut()).count();
            let (environment, group, rises) = (step.environment, content.label, content.marker.values.len() - cuts);
            pull_requests.push(MergedPullRequest { at: now, environment, group, rises, cuts });
        }
        progress.inc(1);
    }
    Replayed { workloads: workloads.into_values().collect(), pull_requests }
}

/// A run that finds no pull request open. Only the workloads that the survey reports are its business.
fn state<'a>(
    survey: &'a Survey,
    config: &'a Config,
    decisions: &'a [Decision],
    subjects: &'a [Subject],
) -> RunState<'a> {
    let reported: BTreeSet<WorkloadKey> = survey.decisions.iter().map(WorkloadKey::of).collect();
    let decided = decisions.iter().zip(subjects).filter(|(it, _)| reported.contains(&WorkloadKey::of(it)));
    let reading = |environment: &String| {
        let (read, unread) = survey.clusters(environment);
        (environment.clone(), Reading { read, unread })
    };
    let environments = BTreeSet::from_iter(reported.iter().map(|key| &key.environment));
    RunState {
        config,
        base: "",
        decisions: decided.map(|(decision, subject)| (decision, &*subject.policy)).collect(),
        joins: Joins::default(),
        upkeep: BTreeSet::new(),
        gone: BTreeSet::new(),
        failed_apps: BTreeSet::new(),
        readings: environments.into_iter().map(reading).collect(),
        branches: &[],
        ended: &[],
        setbacks: BTreeMap::new(),
    }
}

/// The subjects without the cuts that wait for an urgent change beside them.
fn without(subjects: &[Subject], withheld: &Withheld) -> Vec<Subject> {
    let mut subjects = subjects.to_vec();
    for subject in &mut subjects {
        let own = key(subject);
        let values = withheld.values.keys().filter(|it| it.target == own);
        subject.withheld.extend(values.map(|it| (it.container.clone(), it.resource)));
    }
    subjects
}

fn key(subject: &Subject) -> WorkloadKey {
    let Subject { environment, app, workload, .. } = subject;
    WorkloadKey { environment: environment.clone(), app: app.clone(), workload: workload.id.clone() }
}

/// Each cluster at that time, running what has been merged.
fn observe(subjects: &[Subject], histories: &[(Option<String>, ClusterSeries)], now: Timestamp) -> Vec<Cluster> {
    let each = histories.iter().enumerate().map(|(index, (name, series))| {
        let mut cluster = Cluster { usage: series.summary(now), ..Cluster::unseen(name.clone()) };
        let running = subjects.iter().filter(|subject| subject.clusters.contains(&index));
        let running = running.flat_map(|subject| [&subject.workload].into_iter().chain(&subject.rollouts));
        cluster.objects.workloads = running.cloned().collect();
        cluster.absent.remove(&Topic::Workloads);
        cluster
    });
    each.collect()
}

fn recall(subject: &mut Subject, ledger: &Ledger, clusters: &[Cluster]) {
    let own = Vec::from_iter(subject.clusters.iter().filter_map(|&index| clusters.get(index)));
    let owners = pod_owners(subject);
    ledger.fill(&mut subject.past, &own, &Vec::from_iter(&owners));
}

fn pod_owners(subject: &Subject) -> Vec<WorkloadId> {
    subject.evidence_targets().cloned().collect()
}

/// Changes the subject as a merge changes git and its history.
fn merge(decision: &Decision, subject: &mut Subject, workload: &mut ReplayedWorkload, now: Timestamp) {
    for container in &mut subject.workload.pod.containers {
        let Some(decided) = decision.container(&container.name).filter(|it| it.new != it.current) else { continue };
        container.sizes = decided.new;
        let past = subject.past.containers.entry(container.name.clone()).or_default();
        past.changes.insert(0, SizeChange { at: now, from: decided.current, to: decided.new, commit: String::new() });
        let [old, new] = [decided.current, decided.new].map(|sizes| Amounts::from_fn(|it| decided.reserved(sizes, it)));
        for resource in Resource::ALL {
            if let Some((from, to)) = old[resource].zip(new[resource]).filter(|(from, to)| to > from) {
                past.rises[resource].insert(0, Rise { at: now, from, to, commit: None, by_bot: true });
            }
        }
        if new != old {
            workload.steps.entry(container.name.clone()).or_default().push((now, new));
        }
    }
}
