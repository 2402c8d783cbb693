//! Step 8.

use super::*;
use crate::config::LimitPolicy;

fn ranged(scene: Scene, for_pod: bool, edit: impl FnOnce(&mut LimitRule)) -> Scene {
    let mut rule = LimitRule::default();
    edit(&mut rule);
    let mut range = LimitRange { namespace: "shop".into(), name: "limits".into(), ..LimitRange::default() };
    (if for_pod { &mut range.pod } else { &mut range.container }).push(rule);
    scene.with(|scene| scene.git.limit_ranges.push(range))
}

fn node(name: &str, allocatable: &str) -> Node {
    Node {
        name: name.into(),
        labels: [("pool".into(), name.into())].into(),
        taints: vec![],
        allocatable: pair(allocatable),
    }
}

fn quota(hard: &str, used: Option<&str>) -> Quota {
    Quota { namespace: "shop".into(), name: "team".into(), hard: sizes(hard), used: used.map(sizes), scopes: vec![] }
}

#[test]
fn a_limit_range_bounds_requests_and_limits() {
    ranged(scene("1/300Mi", "1/2Gi"), false, |r| r.default_limit = pair("-/1Gi")).gives("1/1Gi", "capped");
    ranged(scene("1/1Gi", "20m/1Gi"), false, |r| r.min = pair("100m/-")).gives("100m/1Gi", "capped");
    let most = |target| ranged(scene("1/1Gi -/2Gi", target), false, |r| r.max = pair("-/4Gi"));
    most("1/8Gi").gives("1/4Gi -/4Gi", "capped");
    most("1/3500Mi").gives("1/3500Mi -/4Gi", "capped");
    most("1/3Gi").gives("1/3Gi -/3840Mi", "");
}

#[test]
fn a_falling_request_keeps_the_allowed_ratio() {
    ranged(scene("1/1Gi 2/-", "100m/1Gi"), false, |r| r.max_ratio = pair("4/-")).gives("500m/1Gi 2/-", "capped");
    let by_default = |r: &mut LimitRule| (r.max_ratio, r.default_limit) = (pair("4/-"), pair("2/-"));
    ranged(scene("1/1Gi", "100m/1Gi"), false, by_default).gives("500m/1Gi", "capped");
    ranged(scene("550m/1Gi 2/-", "100m/1Gi"), false, |r| r.max_ratio = pair("4/-"))
        .gives("550m/1Gi 2/-", "capped small-change");
}

#[test]
fn the_limit_after_a_kill_is_admissible_too() {
    let killed = || scene("1/256Mi -/1Gi", "1/256Mi").killed(0, "1Gi");
    ranged(killed(), false, |r| r.max_ratio = pair("-/4")).gives("1/320Mi -/1280Mi", "oom");
    ranged(killed(), false, |r| r.max = pair("-/1100Mi")).gives("1/256Mi -/1100Mi", "oom capped");
    ranged(killed(), false, |r| r.max = pair("-/1Gi")).gives("1/256Mi -/1Gi", "capped").says("OOM kill");
    ranged(killed(), true, |r| r.max = pair("-/1100Mi")).gives("1/256Mi -/1100Mi", "oom capped");
}

#[test]
fn a_limit_that_the_namespace_requires_is_not_removed() {
    let remove = || scene("2/1Gi 4/-", "1/1Gi").policy(|p| p.resources.cpu.limit = LimitPolicy::Remove);
    ranged(remove(), false, |r| r.default_limit = pair("500m/-")).gives("1/1Gi 4/-", "capped");
    remove().live(|live| live.quotas.push(quota("-/- 99/-", None))).gives("1/1Gi 4/-", "capped");
}

#[test]
fn bounds_on_the_pod_are_shared() {
    let two = |a, b| scene("1/1Gi -/1Gi", a).container("log", "1/1Gi -/1Gi", b);
    ranged(two("1/7Gi", "1/3Gi"), true, |r| r.max = pair("-/6Gi")).gives("1/4Gi -/4Gi, 1/2Gi -/2Gi", "capped");
    ranged(two("200m/1Gi", "200m/1Gi"), true, |r| r.min = pair("1/-"))
        .gives("500m/1Gi -/1Gi, 500m/1Gi -/1Gi", "capped");
}

#[test]
fn room_is_shared_in_proportion_to_each_rise() {
    let pod = |log| scene("1/1Gi", "1/19Gi").container("log", "1/256Mi", log).policy(|p| p.max_pod = pair("-/6400Mi"));
    pod("1/2304Mi").gives("1/5632Mi, 1/768Mi", "capped");
    pod("1/128Mi").gives("1/6272Mi, 1/128Mi", "capped");
    pod("1/-").gives("1/6Gi, 1/256Mi", "capped no-recommendation");
    pod("1/320Mi").gives("1/6126Mi, 1/256Mi", "capped small-change");
    scene("1/8Gi", "1/12Gi").policy(|p| p.max_pod = pair("-/6Gi")).gives("1/8Gi", "capped");
    scene("1/1Gi", "1/12Gi").policy(|p| p.max_pod = pair("-/1100Mi")).gives("1/1Gi", "capped small-change");
}

#[test]
fn sidecars_and_overhead_take_room_and_init_containers_do_not() {
    let beside = |role| {
        let scene = scene("1/1Gi", "1/1Gi").container("main", "1/1Gi", "1/9Gi").policy(|p| p.max_pod = pair("-/4Gi"));
        scene.workload(|w| w.pod.containers[0].role = role)
    };
    beside(Role::Init).gives("1/1Gi, 1/4Gi", "capped");
    beside(Role::Sidecar).gives("1/1Gi, 1/3Gi", "capped");
    beside(Role::Sidecar).workload(|w| w.pod.overhead = pair("-/1Gi")).gives("1/1Gi, 1/2Gi", "capped");
}

#[test]
fn a_pod_fits_a_node_that_it_may_run_on() {
    let nodes =
        || scene("1/1Gi", "50/1Gi").live(|live| live.nodes = vec![node("small", "4/16Gi"), node("big", "10/16Gi")]);
    nodes().gives("9/1Gi", "capped").says("node `big`");
    nodes().policy(|p| p.max_pod = pair("20/-")).gives("20/1Gi", "capped");
    nodes().kind("DaemonSet").gives("1/1Gi", "capped");
    let agent = nodes().kind("DaemonSet").workload(|w| w.pod.containers[0].sizes = sizes("100m/1Gi"));
    agent.gives("1/1Gi", "capped").says("25% of node `small`");
    agent.policy(|p| p.max_pod = pair("2/-")).gives("2/1Gi", "capped");
    let on = |pool: &str| nodes().workload(|w| w.pod.placement.node_selector = [("pool".into(), pool.into())].into());
    on("small").gives("3600m/1Gi", "capped");
    on("scaled-to-zero").gives("50/1Gi", "");
    let not_big = Requirement { key: "pool".into(), operator: "NotIn".into(), values: vec!["big".into()] };
    nodes().workload(|w| w.pod.placement.affinity = vec![vec![not_big]]).gives("3600m/1Gi", "capped");
    let taint = Taint { key: "gpu".into(), value: "yes".into(), effect: "NoSchedule".into() };
    let tainted = nodes().live(|live| live.nodes[1].taints.push(taint));
    tainted.gives("3600m/1Gi", "capped");
    let toleration = Toleration { key: "gpu".into(), operator: "Exists".into(), ..Toleration::default() };
    tainted.workload(|w| w.pod.placement.tolerations.push(toleration)).gives("9/1Gi", "capped");
}

#[test]
fn one_node_must_hold_both_resources() {
    let nodes = vec![node("compute", "20/10Gi"), node("memory", "10/100Gi")];
    scene("1/1Gi", "12/50Gi").live(|live| live.nodes = nodes).gives("9/50Gi", "capped");
}

#[test]
fn a_quota_counts_replicas_and_surge() {
    let rising = |hard, surge| {
        let scene = scene("1/1Gi", "250m/2Gi").workload(|w| (w.replicas, w.surge) = (Some(4), surge));
        scene.live(|live| live.quotas.push(quota(hard, Some("-/4Gi"))))
    };
    rising("-/8Gi", Surge::None).gives("250m/2Gi", "");
    rising("-/9Gi", Surge::Percent(25)).gives("250m/1Gi", "quota").says("need 6Gi more").says("5Gi of 9Gi left");
    rising("-/10Gi", Surge::Percent(25)).gives("250m/2Gi", "");
    let scope = Requirement { key: "Terminating".into(), operator: "Exists".into(), values: vec![] };
    rising("-/5Gi", Surge::None).live(|live| live.quotas[0].scopes.push(scope)).gives("250m/2Gi", "");
}

#[test]
fn a_quota_on_limits_holds_the_request_too() {
    let scene = scene("1/1Gi -/1Gi", "1/2Gi").live(|live| live.quotas.push(quota("-/- -/1500Mi", Some("-/- -/1Gi"))));
    scene.gives("1/1Gi -/1Gi", "quota");
}

#[test]
fn rises_that_overrun_a_quota_together_are_all_held() {
    let two = || scene("1/1Gi", "1/2Gi").and("api", "1/1Gi", "1/2Gi");
    two().live(|live| live.quotas.push(quota("-/3500Mi", Some("-/2Gi")))).gives("1/1Gi, 1/1Gi", "quota");
    two().with(|scene| scene.git.quotas.push(quota("-/3500Mi", None))).gives("1/1Gi, 1/1Gi", "quota");
    two().with(|scene| scene.git.quotas.push(quota("-/4Gi", None))).gives("1/2Gi, 1/2Gi", "");
    two()
        .running("1/1Gi")
        .killed(1, "-")
        .live(|live| live.quotas.push(quota("-/3500Mi", Some("-/2Gi"))))
        .gives("1/2Gi, 1/1Gi", "quota");
}

#[test]
fn a_kill_raises_the_limit_where_only_the_request_overruns_a_quota() {
    let killed = |hard| {
        let scene = scene("1/256Mi -/1Gi", "1/2Gi").killed(0, "1Gi");
        scene.live(|live| live.quotas.push(quota(hard, Some("-/256Mi -/1Gi"))))
    };
    killed("-/300Mi").gives("1/256Mi -/1280Mi", "oom quota");
    killed("-/300Mi -/1300Mi").gives("1/256Mi -/1280Mi", "oom quota");
    killed("-/300Mi -/1100Mi").gives("1/256Mi -/1Gi", "quota");
}

#[test]
fn a_first_request_under_the_default_is_a_cut() {
    let defaulted = |target| ranged(scene("1/-", target), false, |r| r.default_request = pair("-/2Gi"));
    defaulted("1/700Mi").gives("1/700Mi", "");
    defaulted("1/700Mi").killed(1, "-").gives("1/-", "oom");
    defaulted("1/700Mi").vpa(|vpa| vpa.created = Some(ago(2))).gives("1/-", "young");
    defaulted("1/3Gi").vpa(|vpa| vpa.created = Some(ago(2))).gives("1/3Gi", "");
    let autopilot = scene("1/-", "1/700Mi").running("1/2Gi");
    autopilot
        .live(|it| it.workloads[0].pod.containers[0].submitted = Some(sizes("1/-")))
        .killed(1, "-")
        .gives("1/-", "oom");
}

#[test]
fn an_injected_sidecar_takes_quota_and_room() {
    let proxy = |pod: &mut Pod| {
        pod.containers.push(Container { name: "proxy".into(), sizes: sizes("-/4Gi"), ..Container::default() })
    };
    let surging = scene("1/1Gi", "1/2Gi").workload(|w| w.surge = Surge::Pods(1));
    let tight = surging.live(|live| live.quotas.push(quota("-/9Gi", Some("-/5Gi"))));
    tight.gives("1/2Gi", "");
    tight.pod("web", "1/1Gi", proxy).gives("1/1Gi", "quota").says("need 7Gi more");
    scene("1/1Gi", "1/9Gi").pod("web", "1/1Gi", proxy).policy(|p| p.max_pod = pair("-/6Gi")).gives("1/2Gi", "capped");
}

#[test]
fn a_scope_sees_the_default_priority_class() {
    let scope = Requirement { key: "PriorityClass".into(), operator: "In".into(), values: vec!["normal".into()] };
    let scoped = scene("1/1Gi", "1/2Gi")
        .live(|it| it.quotas.push(Quota { scopes: vec![scope], ..quota("-/1Gi", Some("-/1Gi")) }));
    scoped.gives("1/2Gi", "");
    let defaulted = scoped.clone().live(|live| live.default_priorities.push((10, "normal".into())));
    defaulted.gives("1/1Gi", "quota");
    defaulted.workload(|w| w.pod.priority_class = Some("high".into())).gives("1/2Gi", "");
    let unreadable = scoped.unreadable(Topic::PriorityClasses);
    unreadable.gives("1/1Gi", "quota");
    unreadable.pod("web", "1/1Gi", |pod| pod.priority_class = Some("low".into())).gives("1/2Gi", "");
}
