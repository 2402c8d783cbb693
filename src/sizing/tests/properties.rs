//! What holds for every scene.

use fastrand::Rng;

use super::generate::{self, Generator};
use super::*;
use crate::config::LimitPolicy;
use crate::model::units::unit;

const SCENES: u64 = 3000;
/// Rare scenes in which one change frees another: by a new QoS class, a node, a pod's bounds or a quota.
const RESTLESS: [u64; 9] = [25926, 53993, 85316, 86760, 91549, 96167, 99126, 106_742, 114_362];

struct Trial {
    seed: u64,
    scene: Scene,
    decision: Decision,
}

fn trials(amount: fn(&mut Rng, Resource) -> Quantity) -> Vec<Trial> {
    let trial = |seed| {
        let scene = Generator { rng: Rng::with_seed(seed), amount }.scene();
        Trial { seed, decision: scene.decide().remove(0), scene }
    };
    (0..SCENES).into_par_iter().chain(RESTLESS).map(trial).collect()
}

fn story(decision: &Decision) -> String {
    let containers =
        decision.containers.iter().map(|c| format!("{}: {} -> {}\n", c.name, spell(c.current), spell(c.new)));
    let findings = decision.findings.iter().map(|f| format!("{} {:?}: {}\n", f.code, f.container, f.message));
    containers.chain(findings).collect()
}

/// Calls `holds` on each resource of each container.
#[track_caller]
fn check(trials: &[Trial], holds: impl Fn(&Scene, &ContainerDecision, Resource) -> bool) {
    for Trial { seed, scene, decision } in trials {
        for (container, resource) in
            decision.containers.iter().flat_map(|c| Resource::ALL.map(|resource| (c, resource)))
        {
            assert!(
                holds(scene, container, resource),
                "seed {seed}, {resource} of {}\n{}",
                container.name,
                story(decision)
            );
        }
    }
}

/// One test, since each test is a process of its own and deciding the scenes is most of the time.
#[test]
fn every_property_holds_for_ordinary_scenes() {
    let trials = trials(generate::ordinary);
    a_request_never_passes_its_limit(&trials);
    a_held_request_never_moves_and_its_limit_only_rises_after_a_kill(&trials);
    auto_adds_no_limit_and_lowers_none(&trials);
    no_request_rises_past_the_policys_maximum_unless_a_limit_range_demands_it(&trials);
    what_is_written_is_whole_unless_a_bound_that_is_not_demands_it(&trials);
    nothing_that_is_written_as_a_rise_is_below_what_runs(&trials);
    a_change_with_no_cut_and_no_caution_leaves_no_request_below_what_runs(&trials);
    the_trace_ends_at_the_result(&trials);
    deciding_again_on_the_result_changes_nothing(&trials);
}

fn a_request_never_passes_its_limit(trials: &[Trial]) {
    check(trials, |_, container, r| {
        container.new.limits[r].is_none_or(|limit| container.new.requests[r] <= Some(limit))
    });
}

fn a_held_request_never_moves_and_its_limit_only_rises_after_a_kill(trials: &[Trial]) {
    check(trials, |scene, container, r| {
        let ContainerDecision { current, new, reasoning, .. } = container;
        let by_policy = matches!(scene.subjects[0].policy.resources[r].limit, LimitPolicy::Equal | LimitPolicy::Remove);
        let is_guard = !matches!(reasoning[r].held_by, Some(Code::SmallChange | Code::WithinBounds | Code::Capped));
        let limit_stays =
            new.limits[r] == current.limits[r] || (reasoning[r].urgent && new.limits[r] > current.limits[r]);
        let stays =
            container.reserved(*new, r) == container.reserved(*current, r) && (limit_stays || (by_policy && !is_guard));
        stays || (reasoning[r].held_by.is_none() && !reasoning[r].pinned)
    });
}

fn auto_adds_no_limit_and_lowers_none(trials: &[Trial]) {
    check(trials, |scene, ContainerDecision { current, new, .. }, r| {
        let kept = new.limits[r].is_some() == current.limits[r].is_some() && new.limits[r] >= current.limits[r];
        kept || scene.subjects[0].policy.resources[r].limit != LimitPolicy::Auto
    });
}

fn no_request_rises_past_the_policys_maximum_unless_a_limit_range_demands_it(trials: &[Trial]) {
    check(trials, |scene, ContainerDecision { current, new, .. }, r| {
        let max = scene.subjects[0].policy.resources[r].max.filter(|max| *max > Quantity::ZERO);
        let most = max.max(current.effective_request(r));
        max.is_none() || new.effective_request(r) <= most || !scene.git.limit_ranges.is_empty()
    });
}

fn what_is_written_is_whole_unless_a_bound_that_is_not_demands_it(trials: &[Trial]) {
    check(trials, |scene, ContainerDecision { current, new, .. }, r| {
        let is_whole = |amount: Quantity| amount.round_up_to(unit(r)) == amount;
        let is_known = |amount| [current.requests[r], current.limits[r]].contains(&Some(amount));
        let mut written = [new.requests[r], new.limits[r]].into_iter().flatten();
        written.all(|amount| is_whole(amount) || is_known(amount)) || !scene.git.limit_ranges.is_empty()
    });
}

fn nothing_that_is_written_as_a_rise_is_below_what_runs(trials: &[Trial]) {
    check(trials, |scene, container, r| {
        let live = scene.clusters[0].objects.workloads.first().and_then(|live| live.pod.container(&container.name));
        let Some(live) = live.map(|live| live.sizes) else { return true };
        let request = |sizes: Sizes| container.reserved(sizes, r).unwrap_or_default();
        let limit = |sizes: Sizes| sizes.ceiling(r).unwrap_or(Quantity::MAX);
        let (old, new) = (container.current, container.new);
        let has_default_limit = live.limits[r].is_none() && !scene.git.limit_ranges.is_empty();
        (request(new) <= request(old) || request(new) >= request(live))
            && (limit(new) <= limit(old) || limit(new) >= limit(live) || has_default_limit)
    });
}

fn a_change_with_no_cut_and_no_caution_leaves_no_request_below_what_runs(trials: &[Trial]) {
    for Trial { seed, scene, decision } in trials {
        let Some(live) = scene.clusters[0].objects.workloads.first() else { continue };
        let is_cautioned = decision.findings.iter().any(|finding| finding.code == Code::Caution);
        for (container, live) in decision.containers.iter().zip(&live.pod.containers) {
            for r in Resource::ALL.into_iter().filter(|_| decision.changes_anything() && !is_cautioned) {
                let [old, new, live] = [container.current, container.new, live.sizes]
                    .map(|it| container.reserved(it, r).unwrap_or_default());
                assert!(new < old || new >= live, "seed {seed}\n{}", story(decision));
            }
        }
    }
}

fn the_trace_ends_at_the_result(trials: &[Trial]) {
    check(trials, |_, container, r| {
        container.reasoning[r].steps.last().is_some_and(|step| step.value == container.reserved(container.new, r))
    });
}

fn deciding_again_on_the_result_changes_nothing(trials: &[Trial]) {
    let changed: Vec<&Trial> = trials.iter().filter(|trial| trial.decision.changes_anything()).collect();
    assert!(changed.len() * 2 > trials.len(), "only {} scenes change anything", changed.len());
    let again = |Trial { seed, scene, decision }: &Trial| {
        let second = scene.after(std::slice::from_ref(decision)).decide().remove(0);
        second.changes_anything().then(|| format!("seed {seed}\n{}then\n{}", story(decision), story(&second)))
    };
    let restless: Vec<String> = changed.into_par_iter().filter_map(again).collect();
    assert!(restless.is_empty(), "{} scenes:\n{}", restless.len(), restless.join("\n"));
}

#[test]
fn no_quantity_overflows() {
    for Trial { seed, decision, .. } in trials(generate::wild) {
        for container in &decision.containers {
            let within = |r| container.new.limits[r].is_none_or(|limit| container.new.requests[r] <= Some(limit));
            assert!(Resource::ALL.into_iter().all(within), "seed {seed}\n{}", story(&decision));
        }
    }
}
