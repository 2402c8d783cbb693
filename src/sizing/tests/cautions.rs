//! Changes that are made with a warning.

use super::*;

fn rise() -> Scene {
    scene("1/2Gi", "1/4Gi")
}

#[test]
fn an_update_that_stops_every_pod_or_none() {
    let under = |update, replicas| rise().workload(|w| (w.update, w.replicas) = (update, Some(replicas)));
    under(Update::Recreate, 3).gives("1/4Gi", "caution").says("`Recreate`");
    under(Update::OnDelete, 3).gives("1/4Gi", "caution").says("`OnDelete`");
    under(Update::Unavailable(3), 3).gives("1/4Gi", "caution").says("3, of 3 replicas");
    under(Update::Unavailable(1), 1).gives("1/4Gi", "caution").says("one replica");
    under(Update::Unavailable(2), 3).gives("1/4Gi", "");
    under(Update::Recreate, 0).gives("1/4Gi", "");
    rise().kind("DaemonSet").workload(|w| w.update = Update::Unavailable(1)).gives("1/4Gi", "");
    scene("1/1Gi", "1/1Gi").workload(|w| w.update = Update::Recreate).gives("1/1Gi", "");
}

#[test]
fn an_update_that_is_held_back() {
    let under = |hold| rise().workload(|w| w.update_hold = Some(hold));
    under(UpdateHold::Paused).gives("1/4Gi", "caution").says("paused");
    under(UpdateHold::Partition(2)).gives("1/4Gi", "caution").says("`partition: 2`");
    let marked = rise().running("1/2Gi").live(|live| live.workloads[0].flux_skip = Some("reconcile: disabled".into()));
    marked.gives("1/4Gi", "caution").says("`reconcile: disabled`");
}

#[test]
fn a_variable_that_the_cpu_moves() {
    let go = |current, target, side| {
        let variable = CpuVariable { name: "GOMAXPROCS".into(), container: "app".into(), side, divisor: q("1") };
        scene(current, target).workload(|w| w.pod.containers[0].cpu_variables.push(variable))
    };
    go("4/1Gi", "500m/1Gi", Side::Requests).gives("500m/1Gi", "caution").says("`GOMAXPROCS`").says("from 4 to 1");
    go("1/1Gi", "500m/1Gi", Side::Requests).gives("500m/1Gi", "");
    go("4/1Gi 8/-", "500m/1Gi", Side::Limits).gives("500m/1Gi 8/-", "");
    go("1/1Gi 2/-", "2/1Gi", Side::Limits).gives("2/1Gi 2500m/-", "caution").says("from 2 to 3");
}

#[test]
fn a_vpa_that_pools_another_workloads_usage() {
    let beside = |label: &str, container: &str| {
        rise().and("worker", "1/1Gi", "1/1Gi").with(|scene| {
            let selector = Requirement { key: "app".into(), operator: "In".into(), values: vec!["shop".into()] };
            scene.subjects[0].workload.selector = vec![selector];
            scene.subjects[0].workload.pod.labels = [("app".into(), "shop".into())].into();
            let other = &mut scene.subjects[1].workload.pod;
            (other.labels, other.containers[0].name) = ([("app".into(), label.into())].into(), container.into());
            scene.clusters[0].objects.vpas.pop();
        })
    };
    beside("shop", "app").gives("1/4Gi, 1/1Gi", "caution").says("Deployment `worker`");
    beside("shop", "main").gives("1/4Gi, 1/1Gi", "");
    beside("queue", "app").gives("1/4Gi, 1/1Gi", "");
}

#[test]
fn a_rise_that_the_only_node_has_no_room_for() {
    let node = |name: &str| Node { name: name.into(), allocatable: pair("8/8Gi"), ..Node::default() };
    let beside = |other| {
        let scene = rise().live(|live| live.nodes = vec![node("a"), node("b")]);
        scene.pod("web", "1/2Gi", |_| {}).pod("other", other, |_| {})
    };
    let pinned = |other| beside(other).workload(|w| w.pod.placement.node_name = Some("a".into()));
    pinned("1/5Gi").gives("1/4Gi", "caution").says("leave 3Gi of memory and the update needs 4Gi");
    pinned("1/4Gi").gives("1/4Gi", "");
    pinned("1/4Gi").workload(|w| w.surge = Surge::Pods(1)).gives("1/4Gi", "caution").says("needs 6Gi");
    beside("1/5Gi").gives("1/4Gi", "");
    beside("1/3Gi").kind("DaemonSet").policy(|p| p.max_pod = pair("-/4Gi")).gives("1/4Gi", "caution");
}
