//! Over random mixes of git values, live templates and unread inputs, nothing that `rises` automerges leaves a running
//! container with less. Sizing and the verdict are the real ones. What a pod gets is worked out here, apart from them.

use std::sync::Arc;

use fastrand::Rng;
use jiff::{SignedDuration, Timestamp};

use super::Permission;
use super::tests::{Case, changes, proven, subject, unreadable, workload};
use crate::config::{Automerge, LimitPolicy};
use crate::model::{
    Amounts, Cluster, Decision, LimitRange, LimitRule, Quantity, Recommendation, Resource, Sizes, Topic, Vpa,
};
use crate::sizing::{self, Mode, Subject};

const CASES: u64 = 4000;

/// One cluster as it really is, whatever a run gets to read of it.
struct Truth {
    /// By workload and container.
    templates: Vec<Vec<Sizes>>,
    /// The defaults of the namespace's LimitRange.
    defaults: Sizes,
}

/// The request and the limit of a running container, with infinity for no limit.
fn running(template: Sizes, defaults: Sizes, resource: Resource) -> [f64; 2] {
    let (mut request, mut limit) = (template.requests[resource], template.limits[resource]);
    // The API server fills in a pod's own defaults first, and LimitRanger then fills in what is still missing.
    if request.is_none() {
        request = limit;
    }
    if limit.is_none() {
        limit = defaults.limits[resource];
    }
    if request.is_none() {
        request = defaults.requests[resource];
    }
    let limit = limit.map(Quantity::as_f64).filter(|limit| *limit > 0.0);
    [request.map_or(0.0, Quantity::as_f64), limit.unwrap_or(f64::INFINITY)]
}

fn one_in(rng: &mut Rng, count: u8) -> bool {
    rng.u8(..count) == 0
}

fn amount(resource: Resource, steps: i32) -> Quantity {
    match resource {
        Resource::Cpu => Quantity::millis(250 * i64::from(steps)),
        Resource::Memory => Quantity::mebibytes(512 * steps),
    }
}

fn sizes(rng: &mut Rng) -> Sizes {
    let mut sizes = Sizes::default();
    for resource in Resource::ALL {
        let request = rng.i32(1..6);
        let limit = if one_in(rng, 12) { 0 } else { request + [0, 1, 4, 12][rng.usize(..4)] };
        sizes.requests[resource] = (!one_in(rng, 4)).then(|| amount(resource, request));
        sizes.limits[resource] = rng.bool().then(|| amount(resource, limit));
    }
    sizes
}

/// Mostly what git has; else one resource, or all, as a person or a layer that git does not show has set it.
fn live_template(rng: &mut Rng, git: Sizes) -> Sizes {
    let (other, resource) = (sizes(rng), Resource::ALL[rng.usize(..2)]);
    let mut live = git;
    match rng.u8(..10) {
        0 => live = other,
        1 | 2 => (live.requests[resource], live.limits[resource]) = (other.requests[resource], other.limits[resource]),
        _ => {}
    }
    live
}

fn truth(rng: &mut Rng, subjects: &[Subject]) -> Truth {
    let mut template = |subject: &Subject| {
        subject.workload.pod.containers.iter().map(|container| live_template(rng, container.sizes)).collect()
    };
    let templates = subjects.iter().map(&mut template).collect();
    let mut defaults = Sizes::default();
    if one_in(rng, 3) {
        defaults.requests = Amounts::from_fn(|resource| Some(amount(resource, rng.i32(1..8))));
        defaults.limits = Amounts::from_fn(|resource| rng.bool().then(|| amount(resource, rng.i32(8..16))));
    }
    Truth { templates, defaults }
}

/// What a run reads of a cluster, with a VPA for each workload.
fn observe(rng: &mut Rng, truth: &Truth, subjects: &[Subject], now: Timestamp) -> Cluster {
    let mut cluster = Cluster::default();
    for (subject, templates) in subjects.iter().zip(&truth.templates) {
        let id = &subject.workload.id;
        let advice = |container: &crate::model::Container| {
            let target = Amounts::from_fn(|resource| (!one_in(rng, 3)).then(|| amount(resource, rng.i32(1..14))));
            let container = container.name.clone();
            Recommendation { container, target, lower_bound: target, upper_bound: target, uncapped_target: target }
        };
        cluster.objects.vpas.push(Vpa {
            name: id.name.clone(),
            target: id.clone(),
            created: Some(now - SignedDuration::from_hours(24 * 30)),
            update_mode: Some("Off".into()),
            recommendations: subject.workload.pod.containers.iter().map(advice).collect(),
            ..Vpa::default()
        });
        cluster.objects.workloads.push(workload(&id.name, templates));
    }
    let (default_request, default_limit) = (truth.defaults.requests, truth.defaults.limits);
    let container = vec![LimitRule { default_request, default_limit, ..LimitRule::default() }];
    cluster.objects.limit_ranges.push(LimitRange { namespace: "prod".into(), container, ..LimitRange::default() });
    if one_in(rng, 10) {
        cluster.objects.workloads.clear();
        cluster.unreadable.push(unreadable(Topic::Workloads));
    }
    if one_in(rng, 6) {
        cluster.objects.limit_ranges.clear();
        cluster.unreadable.push(unreadable(Topic::LimitRanges));
    }
    if one_in(rng, 20) { Cluster::down(None, "it does not answer") } else { cluster }
}

fn app(rng: &mut Rng) -> Vec<Subject> {
    use LimitPolicy::{Auto, Equal, Keep, Ratio, Remove};
    let names = ["web", "worker"].into_iter().take(1 + usize::from(one_in(rng, 4)));
    let of_name = |name| {
        let containers = Vec::from_iter((0..1 + usize::from(one_in(rng, 4))).map(|_| sizes(rng)));
        let mut subject = subject(workload(name, &containers));
        for resource in Resource::ALL {
            let limit = [Auto, Auto, Auto, Keep, Ratio, Equal, Remove][rng.usize(..7)];
            Arc::make_mut(&mut subject.policy).resources[resource].limit = limit;
        }
        subject
    };
    names.map(of_name).collect()
}

/// A container that gets less once the app is deployed with these decisions.
fn loser(truths: &[Truth], decisions: &[Decision]) -> Option<String> {
    for truth in truths {
        for (decision, templates) in decisions.iter().zip(&truth.templates) {
            for (container, &live) in decision.containers.iter().zip(templates) {
                for resource in Resource::ALL {
                    let [before, after] = [live, container.new].map(|sizes| running(sizes, truth.defaults, resource));
                    if after[0] < before[0] || after[1] < before[1] {
                        return Some(format!("{} {resource}: {before:?} to {after:?}", decision.workload));
                    }
                }
            }
        }
    }
    None
}

#[test]
fn nothing_that_rises_automerges_leaves_a_running_container_with_less() {
    let now: Timestamp = "2030-03-20T12:00:00Z".parse().unwrap();
    let (mut merged, mut merged_despite_drift, mut harmful) = (0, 0, 0);
    for seed in 0..CASES {
        let rng = &mut Rng::with_seed(seed);
        let mut subjects = app(rng);
        let truths = Vec::from_iter((0..1 + usize::from(one_in(rng, 4))).map(|_| truth(rng, &subjects)));
        let read = if truths.len() > 1 && rng.bool() { 1 } else { truths.len() };
        let clusters = Vec::from_iter(truths[..read].iter().map(|truth| observe(rng, truth, &subjects, now)));
        for subject in &mut subjects {
            subject.clusters = (0..read).collect();
            subject.unread = Vec::from_iter((read < truths.len()).then(|| "us".to_owned()));
        }

        let decisions = sizing::decide(&subjects, &clusters, Mode { now, preview: false, require_soak: false });
        let mut plan = proven(Vec::new());
        for decision in &decisions {
            let containers = decision.containers.iter();
            plan.changes.extend(containers.flat_map(|it| changes(&decision.workload, &it.name, it.current, it.new)));
            plan.findings.extend(decision.findings.clone());
        }
        if plan.is_empty() {
            continue;
        }
        let in_git = |subject: &Subject| Vec::from_iter(subject.workload.pod.containers.iter().map(|it| it.sizes));
        let has_drift = truths.iter().any(|truth| truth.templates != Vec::from_iter(subjects.iter().map(in_git)));
        let case = Case { mode: Automerge::Rises, plan, findings: Vec::new(), subjects, clusters };
        let loser = loser(&truths, &decisions);
        harmful += u64::from(loser.is_some());
        if case.verdict() == Permission::Allowed {
            assert_eq!(loser, None, "seed {seed}: {:#?}", case.plan.changes);
            merged += 1;
            merged_despite_drift += u64::from(has_drift);
        }
    }
    let counts = (merged, merged_despite_drift, harmful);
    assert!(merged > CASES / 8 && merged_despite_drift > CASES / 100 && harmful > CASES / 8, "{counts:?}");
}
