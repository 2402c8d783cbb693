//! Steps 1 to 4, and noise.

use super::*;
use crate::config::Bound;

fn sampled(scene: Scene, first: i64, last: i64) -> Scene {
    let (namespace, vpa, container) = ("shop".into(), "web".into(), "app".into());
    let (first_sample, last_sample) = (Some(ago(first)), Some(ago(last)));
    scene.live(|live| {
        live.checkpoints.push(Checkpoint { namespace, vpa, container, first_sample, last_sample, updated: None })
    })
}

#[test]
fn a_container_that_is_right_draws_no_finding() {
    scene("1/1Gi", "1/1Gi").gives("1/1Gi", "");
    scene("1/1Gi", "1/1Gi")
        .vpa(|vpa| vpa.created = Some(now()))
        .scaled(Resource::Cpu, None)
        .killed(1, "-")
        .gives("1/1Gi", "");
}

#[test]
fn a_workload_with_no_vpa_has_a_step_but_no_finding() {
    let outcome =
        scene("1/1Gi -/1Gi", "2/2Gi").killed(1, "1Gi").live(|live| live.vpas.clear()).gives("1/1Gi -/1Gi", "");
    assert_eq!(outcome.reasoning.cpu.steps[0].rule, "no-vpa");
}

#[test]
fn an_injected_container_is_reported_and_an_init_container_is_sized() {
    scene("1/1Gi", "2/2Gi")
        .vpa(|vpa| vpa.recommendations.push(advice("proxy", "80m/200Mi")))
        .gives("2/2Gi", "not-in-git")
        .says("cpu 80m");
    let init =
        scene("1/1Gi", "2/2Gi").container("main", "1/1Gi", "1/1Gi").workload(|w| w.pod.containers[0].role = Role::Init);
    init.gives("2/2Gi, 1/1Gi", "");
}

#[test]
fn a_rollout_lends_its_vpa_its_scaler_and_its_replicas() {
    let rollout = Workload {
        id: id("Rollout", "canary"),
        replicas: Some(5),
        workload_ref: Some(id("Deployment", "web")),
        ..Workload::default()
    };
    let scene = scene("1/1Gi", "-/-")
        .vpa(|vpa| vpa.recommendations.clear())
        .live(|live| live.vpas.push(vpa(&rollout.id, "250m/512Mi")))
        .subject(|subject| subject.rollouts.push(rollout.clone()));
    scene.gives("250m/512Mi", "");
    assert_eq!(scene.decide()[0].replicas, 5);
    scene.scaled(Resource::Cpu, None).live(|live| live.scalers[0].target = rollout.id).gives("1/512Mi", "hpa");
}

#[test]
fn opted_out_unsupported_and_withheld_values_stay_even_after_an_oom_kill() {
    let killed = || scene("1/1Gi -/1Gi", "2/2Gi").killed(1, "1Gi");
    assert!(killed().workload(|w| w.opt_out = OptOut::Workload).gives("1/1Gi -/1Gi", "ignored").reasoning.cpu.pinned);
    killed().workload(|w| w.pod.has_pod_resources = true).gives("1/1Gi -/1Gi", "unsupported").says("memory 2Gi");
    scene("1/1Gi", "2/2Gi").kind("Job").gives("1/1Gi", "unsupported");
    killed().subject(|s| s.withheld = vec![("app".into(), Resource::Memory)]).gives("2/1Gi -/1Gi", "");
    killed().vpa(|vpa| vpa.policies = wildcard(|p| p.off = true)).gives("1/1Gi -/1Gi", "not-controlled");
}

#[test]
fn a_named_policy_inherits_nothing_from_the_wildcard() {
    let named = ContainerPolicy { container: "app".into(), ..ContainerPolicy::default() };
    let policies = [wildcard(|p| (p.off, p.max_allowed) = (true, pair("1/1Gi"))), vec![named]].concat();
    scene("1/1Gi", "2/2Gi").vpa(|vpa| vpa.policies = policies).gives("2/2Gi", "");
    scene("1/1Gi", "2/2Gi")
        .vpa(|vpa| vpa.policies = wildcard(|p| p.controlled_resources = Some(vec![])))
        .gives("1/1Gi", "not-controlled");
}

#[test]
fn a_field_that_the_cluster_dropped_is_obeyed() {
    let memory_only = wildcard(|p| p.controlled_resources = Some(vec![Resource::Memory]));
    let in_git = Vpa { policies: memory_only.clone(), ..vpa(&id("Deployment", "web"), "-/-") };
    let dropped = scene("1/1Gi", "2/2Gi").with(|scene| scene.git.vpas.push(in_git));
    dropped.gives("1/2Gi", "not-controlled policy-drift");
    dropped.vpa(|vpa| vpa.policies = memory_only).gives("1/2Gi", "not-controlled");
    let applied = wildcard(|p| p.requests_only = Some(true));
    scene("1/512Mi -/1Gi", "1/2Gi")
        .vpa(|vpa| vpa.applied_policies = applied)
        .gives("1/1Gi -/1Gi", "at-limit policy-drift");
}

#[test]
fn no_pods_means_no_recommendation_except_for_a_cron_job() {
    let idle = scene("1/1Gi", "2/2Gi").vpa(|vpa| vpa.conditions.push("NoPodsMatched".into()));
    assert_eq!(idle.gives("1/1Gi", "no-recommendation").findings.len(), 1);
    idle.kind("CronJob").gives("2/2Gi", "");
    scene("1/1Gi", "2/-").gives("2/1Gi", "no-recommendation");
}

#[test]
fn each_direction_needs_its_own_history() {
    let aged = |count| scene("1/1Gi", "2/512Mi").vpa(|vpa| vpa.created = Some(ago(count)));
    aged(0).gives("1/1Gi", "young").says("2030-03-21").says("2030-03-27").says("512Mi");
    aged(2).gives("2/1Gi", "young").says("2030-03-25");
    aged(7).gives("2/512Mi", "");
    sampled(aged(200), 2, 0).gives("2/1Gi", "young");
    sampled(aged(0), 9, 0).gives("2/512Mi", "");
    sampled(aged(90), 60, 8).gives("1/1Gi", "stale").says("2030-03-12");
    aged(30).vpa(|vpa| vpa.conditions.push("LowConfidence".into())).gives("1/1Gi", "young");
}

#[test]
fn bounds_count_as_no_history_only_when_all_are_wide_and_there_is_no_checkpoint() {
    let bounded = |upper| scene("1/1Gi", "2/2Gi").vpa(|vpa| vpa.recommendations[0].upper_bound = pair(upper));
    bounded("7/7Gi").gives("1/1Gi", "young");
    bounded("7/6Gi").gives("2/2Gi", "");
    sampled(bounded("7/7Gi"), 9, 0).gives("2/2Gi", "");
}

#[test]
fn a_preview_ignores_age_and_the_upper_bound() {
    let new = scene("1/1Gi", "250m/2Gi")
        .vpa(|vpa| (vpa.created, vpa.recommendations[0].upper_bound) = (Some(now()), pair("9/90Gi")));
    new.policy(|p| p.bound = Bound::UpperBound).with(|scene| scene.mode.preview = true).gives("250m/2Gi", "");
}

#[test]
fn the_recommenders_floor_causes_no_rise_but_allows_a_fall() {
    scene("-/-", "25m/250Mi").gives("-/-", "at-floor").says("--pod-recommendation-min-memory-mb");
    scene("1/1Gi", "25m/250Mi").gives("25m/250Mi", "");
    let three = scene("-/-", "8m/87381333").container("b", "1/1Gi", "1/1Gi").container("c", "1/1Gi", "1/1Gi");
    three.gives("-/-, 1/1Gi, 1/1Gi", "at-floor");
    for target in ["15m/104857600", "20m/105M", "30m/263M"] {
        scene("5m/16Mi", target).gives("5m/16Mi", "at-floor");
    }
    let seen = |target| {
        let recommender = RecommenderFlags {
            floor: PerResource { cpu: q("2m"), memory: q("20Mi") },
            round_to: pair("50m/-"),
            ..RecommenderFlags::default()
        };
        scene("-/-", target).live(|live| live.recommenders.push(recommender))
    };
    seen("25m/250Mi").gives("25m/250Mi", "qos-change");
    seen("50m/20Mi").gives("-/-", "at-floor");
    seen("25m/250Mi").policy(|p| p.recommender_floor = pair("-/250Mi")).gives("25m/-", "at-floor qos-change");
    scene("-/-", "15m/100Mi").policy(|p| p.recommender_floor = pair("25m/250Mi")).gives("15m/100Mi", "qos-change");
    scene("-/-", "25m/250Mi").container("b", "1/1Gi", "1/1Gi").gives("25m/250Mi, 1/1Gi", "");
    scene("5m/32Mi", "25m/250Mi")
        .policy(|p| p.resources.cpu.min = Some(q("100m")))
        .gives("100m/32Mi", "at-floor capped");
}

#[test]
fn the_value_is_the_bound_with_headroom_inside_the_caps() {
    let wide = scene("100m/300Mi", "1001m/1e9").vpa(|vpa| vpa.recommendations[0].upper_bound = pair("2/2Gi"));
    wide.gives("1005m/954Mi", "");
    wide.policy(|p| (p.bound, p.resources.cpu.headroom) = (Bound::UpperBound, percent("50%"))).gives("3/2Gi", "");
    let allowed = wildcard(|p| (p.min_allowed, p.max_allowed) = (pair("100m/-"), pair("-/2G")));
    let capped = scene("1/1Gi", "40m/3Gi").vpa(|vpa| vpa.policies = allowed);
    capped.gives("100m/1907Mi", "capped");
    capped.policy(|p| p.resources.cpu.max = Some(q("60m"))).gives("60m/1907Mi", "capped");
}

#[test]
fn a_target_that_vpa_has_capped_says_so() {
    let scene = scene("1/1Gi", "1/2Gi").vpa(|vpa| vpa.policies = wildcard(|p| p.max_allowed = pair("-/2Gi")));
    scene.gives("1/2Gi", "");
    scene.vpa(|vpa| vpa.recommendations[0].uncapped_target = pair("1/5Gi")).gives("1/2Gi", "capped").says("5Gi");
}

#[test]
fn each_step_down_waits_until_the_last_one_runs() {
    let stepping = scene("1/1Gi", "100m/1Gi").policy(|p| p.resources.cpu.max_decrease = Some(percent("50%")));
    stepping.gives("1/1Gi", "capped").says("seen to run");
    stepping.clone().running("500m/1Gi").gives("1/1Gi", "capped");
    stepping.running("1/1Gi").gives("500m/1Gi", "capped");
}

#[test]
fn noise_needs_both_thresholds_and_spares_a_missing_request() {
    scene("40m/1Gi", "55m/1100Mi").gives("40m/1Gi", "small-change").says("under 20m").says("under 15%");
    assert_eq!(scene("1/1Gi", "900m/1Gi").gives("1/1Gi", "small-change").reasoning.cpu.too_near, Some(q("900m")));
    scene("1/1000Mi", "850m/1150Mi").gives("850m/1150Mi", "");
    scene("-/-", "5m/1Mi").gives("5m/1Mi", "qos-change");
    scene("0/1Gi", "10m/1Gi").gives("0/1Gi", "small-change");
    scene("1/- -/1Gi", "1/1000Mi").gives("1/- -/1Gi", "small-change");
}

#[test]
fn an_annotation_on_the_cluster_opts_out_too() {
    let annotated = scene("1/1Gi", "2/2Gi").running("1/1Gi").live(|live| live.workloads[0].opt_out = OptOut::Workload);
    annotated.gives("1/1Gi", "ignored").says("the live Deployment");
}

#[test]
fn a_wait_that_ends_today_gives_the_hour() {
    let created = ago(1) + SignedDuration::from_hours(3);
    scene("1/1Gi", "2/1Gi").vpa(|vpa| vpa.created = Some(created)).gives("1/1Gi", "young").says("2030-03-20 15:00 UTC");
}

#[test]
fn a_mistyped_opt_out_covers_the_whole_workload() {
    let named = |names: &[&str]| {
        let names = names.iter().map(|name| name.to_string()).collect();
        scene("1/1Gi", "2/2Gi").container("log", "1/1Gi", "2/2Gi").workload(|w| w.opt_out = OptOut::Containers(names))
    };
    for names in [&["yes"][..], &["log", "ap"], &[]] {
        assert_eq!(named(names).gives("1/1Gi, 1/1Gi", "ignored").findings[0].severity, Severity::Warning);
    }
    let injected = named(&["log", "proxy"]).vpa(|vpa| vpa.recommendations.push(advice("proxy", "1/1Gi")));
    assert_eq!(injected.gives("2/2Gi, 1/1Gi", "ignored").findings[0].severity, Severity::Info);
}
