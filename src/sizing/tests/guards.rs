//! Step 5, and the call-outs.

use super::*;
use crate::config::HpaPolicy;
use crate::model::units::date;

fn cut() -> Scene {
    scene("1/1Gi", "250m/512Mi")
}

fn rise(days_ago: i64, from: &str, to: &str, by_bot: bool) -> Rise {
    Rise { at: ago(days_ago), from: q(from), to: q(to), commit: Some("0123456789abcdef".into()), by_bot }
}

fn heap(scene: Scene, heap: Heap) -> Scene {
    scene.workload(|w| w.pod.containers[0].heaps.push(heap))
}

#[test]
fn an_autoscaler_holds_what_it_divides_by() {
    assert!(cut().scaled(Resource::Cpu, None).gives("1/512Mi", "hpa").reasoning.cpu.pinned);
    scene("-/1Gi", "2/1Gi").scaled(Resource::Cpu, None).gives("-/1Gi", "hpa");
    cut().container("log", "1/1Gi", "2/1Gi").scaled(Resource::Cpu, Some("log")).gives("250m/512Mi, 1/1Gi", "hpa");
    cut().scaled(Resource::Cpu, None).policy(|p| p.hpa = HpaPolicy::Ignore).gives("250m/512Mi", "");
    let in_git =
        cut().scaled(Resource::Memory, None).with(|s| s.git.scalers.append(&mut s.clusters[0].objects.scalers));
    in_git.gives("250m/1Gi", "hpa");
}

#[test]
fn a_request_falls_only_from_above_the_upper_bound() {
    cut().vpa(|vpa| vpa.recommendations[0].upper_bound = pair("1/1023Mi")).gives("1/512Mi", "within-bounds");
}

#[test]
fn a_rise_in_git_cools_down() {
    let raised = |count| cut().past(|past| past.rises.cpu.push(rise(count, "500m", "1", true)));
    raised(13).gives("1/512Mi", "cooldown").says("commit 0123456789ab").says("2030-03-21");
    raised(14).gives("250m/512Mi", "");
    raised(0).policy(|p| p.cooldown = OFF).gives("250m/512Mi", "");
    let gap = |count| Some(HistoryGap { until: ago(count), reason: "the clone is shallow".into() });
    scene("1/1Gi", "2/512Mi").subject(|s| s.past.history_gap = gap(3)).gives("2/1Gi", "cooldown").says("shallow");
    cut().subject(|s| s.past.history_gap = gap(20)).gives("250m/512Mi", "");
}

#[test]
fn a_cut_stops_at_the_ledgers_peak() {
    let peak = |count| cut().past(|past| _ = past.daily_peaks.insert(date(ago(count)), pair("600m/2Gi")));
    let days = peak(6).gives("600m/1Gi", "soaking").says("2030-03-14").reasoning.cpu.evidence.unwrap().recent_days;
    assert_eq!(days.iter().rev().position(|day| *day == Some(q("600m"))), Some(6));
    peak(6).policy(|p| p.resources.cpu.headroom = percent("10%")).gives("660m/1Gi", "soaking");
    peak(9).gives("250m/512Mi", "");
    peak(0).policy(|p| p.soak = OFF).gives("250m/512Mi", "");
}

#[test]
fn under_run_a_cut_waits_for_the_ledger_and_a_rise_does_not() {
    let run = |scene: Scene, count| {
        scene.with(|scene| scene.mode.require_soak = true).past(|past| past.recorded_since = Some(date(ago(count))))
    };
    let waiting = run(scene("1/1Gi", "250m/2Gi"), 3).gives("1/2Gi", "soaking").says("2030-03-25").reasoning.cpu.soaking;
    assert_eq!(waiting.unwrap().to, q("250m"));
    run(cut(), 8).gives("250m/512Mi", "");
    run(cut(), 3).policy(|p| p.soak = OFF).gives("250m/512Mi", "");
    // A cut that would not be made anyway is not promised.
    run(scene("1/1Gi", "900m/512Mi").killed(1, "-"), 3).gives("1/1Gi", "small-change oom");
}

#[test]
fn a_raise_on_the_cluster_stops_every_fall() {
    cut().running("1/4Gi").gives("1/1Gi", "live-drift").says("`requests.memory` 4Gi");
    scene("1/1Gi -/2Gi", "250m/512Mi").running("1/1Gi -/4Gi").gives("1/1Gi -/2Gi", "live-drift");
    scene("1/1Gi", "2/1Gi").running("1/4Gi").gives("2/1Gi", "caution").says("may also lower what runs");
    cut().running("500m/1Gi").gives("250m/512Mi", "");
    scene("1/-", "1/512Mi").running("1/4Gi").gives("1/-", "live-drift");
}

#[test]
fn a_rise_that_covers_the_drift_ends_it() {
    scene("1/1Gi", "250m/3Gi").running("1/2Gi").gives("250m/3Gi", "");
}

#[test]
fn a_rise_in_git_that_ends_below_what_runs_is_a_fall() {
    assert!(scene("1/256Mi", "1/2Gi").running("1/8Gi").gives("1/256Mi", "live-drift").reasoning.memory.pinned);
    scene("1/1Gi", "250m/3Gi").running("1/4Gi").gives("1/1Gi", "live-drift");
    let capped = scene("1/1Gi", "1/9Gi").running("1/4Gi").policy(|p| p.max_pod = pair("-/3Gi"));
    capped.gives("1/1Gi", "live-drift").says("3Gi would be a fall");
    let limited = |live| scene("1/1Gi -/1100Mi", "1/2Gi").running(live);
    limited("1/1Gi -/8Gi").gives("1/1Gi -/1100Mi", "live-drift").says("`limits.memory` 8Gi");
    limited("1/1Gi").gives("1/1Gi -/1100Mi", "live-drift").says("no `limits.memory`");
    limited("1/1Gi -/2Gi").gives("1/2Gi -/2200Mi", "");
    scene("1/256Mi -/1Gi", "1/256Mi").killed(0, "1Gi").running("1/256Mi -/4Gi").gives("1/256Mi -/1Gi", "live-drift");
}

#[test]
fn autopilots_raise_is_no_drift() {
    let raised = |submitted| {
        let scene = scene("100m/2Gi", "100m/700Mi").running("250m/2Gi");
        scene.live(|live| live.workloads[0].pod.containers[0].submitted = Some(sizes(submitted)))
    };
    raised("100m/2Gi").gives("100m/700Mi", "");
    raised("200m/2Gi").gives("100m/2Gi", "live-drift");
}

#[test]
fn memory_does_not_fall_after_a_kill_or_for_a_cron_job() {
    cut().killed(7, "-").gives("250m/1Gi", "oom").says("2030-03-21");
    cut().killed(8, "-").gives("250m/512Mi", "");
    cut().past(|past| past.oom_kills.push((ago(2), None))).gives("250m/1Gi", "oom");
    cut().kind("CronJob").gives("250m/1Gi", "short-lived");
}

#[test]
fn a_fixed_heap_is_a_floor_and_never_a_reason_to_rise() {
    let fixed = Heap::Fixed { setting: "-Xmx", size: q("2Gi") };
    heap(scene("1/4Gi", "1/700Mi"), fixed).gives("1/2560Mi", "heap");
    heap(scene("1/1Gi", "1/700Mi"), fixed).gives("1/1Gi", "heap");
    heap(scene("1/4Gi", "1/3Gi"), fixed).gives("1/3Gi", "");
    heap(scene("1/2600Mi", "1/700Mi"), fixed).gives("1/2600Mi", "heap small-change").says("can go only to 2560Mi");
}

#[test]
fn each_rule_is_charged_with_the_part_that_it_held() {
    let held = |current, want, codes| {
        let scene = heap(scene(current, "1/700Mi"), Heap::Fixed { setting: "-Xmx", size: q("2Gi") });
        let moves = scene.gives(want, codes).reasoning.memory.held_moves;
        Vec::from_iter(moves.iter().map(|it| (it.code, Quantity::ZERO - it.amount)))
    };
    assert_eq!(held("1/4Gi", "1/2560Mi", "heap"), [(Code::Heap, q("1860Mi"))]);
    let both = [(Code::Heap, q("1860Mi")), (Code::SmallChange, q("40Mi"))];
    assert_eq!(held("1/2600Mi", "1/2600Mi", "heap small-change"), both);
}

#[test]
fn a_heap_that_follows_the_limit_rises_only_after_a_kill() {
    let java = heap(scene("1/1Gi -/1Gi", "2/1500Mi"), Heap::ShareOfLimit { setting: "-XX:MaxRAMPercentage" });
    assert!(java.gives("2/1Gi -/1Gi", "heap").reasoning.memory.pinned);
    java.clone().killed(1, "800Mi").gives("2/1Gi -/1Gi", "heap");
    java.killed(1, "1Gi").gives("2/1500Mi -/1500Mi", "oom");
}

#[test]
fn heap_direct_memory_and_metaspace_add_up() {
    let java = heap(scene("1/8Gi", "1/1Gi"), Heap::Fixed { setting: "-Xmx", size: q("2Gi") });
    let java = heap(java, Heap::Native { setting: "-XX:MaxDirectMemorySize", size: q("1536Mi") });
    heap(java, Heap::Native { setting: "-XX:MaxMetaspaceSize", size: q("512Mi") }).gives("1/5Gi", "heap").says("4Gi");
}

#[test]
fn a_request_rises_beneath_the_limit_that_its_heap_is_a_share_of() {
    let go = |current, target| heap(scene(current, target), Heap::ShareOfLimit { setting: "GOMEMLIMIT" });
    assert!(!go("1/128Mi -/2Gi", "1/2000Mi").gives("1/2000Mi -/2Gi", "").reasoning.memory.pinned);
    go("1/128Mi -/2Gi", "1/3Gi").gives("1/128Mi -/2Gi", "heap");
    go("1/1Gi -/2Gi", "1/300Mi").gives("1/1Gi -/2Gi", "heap");
    go("1/128Mi", "1/700Mi").gives("1/128Mi", "heap");
    let of_request = Heap::ShareOfRequest { setting: "GOMEMLIMIT" };
    heap(scene("1/128Mi -/2Gi", "1/700Mi"), of_request).gives("1/128Mi -/2Gi", "heap");
}

#[test]
fn a_heap_that_only_the_cluster_shows_counts() {
    let fixed = |size| Heap::Fixed { setting: "-Xmx", size: q(size) };
    let live = scene("1/4Gi", "1/700Mi")
        .running("1/4Gi")
        .live(|it| it.workloads[0].pod.containers[0].heaps.push(fixed("2Gi")));
    live.gives("1/2560Mi", "heap");
    heap(live.clone(), fixed("1Gi")).gives("1/2560Mi", "heap");
    heap(live, fixed("2457Mi")).gives("1/3Gi", "heap");
}

#[test]
fn an_unknown_heap_stops_a_cut_unless_the_cluster_shows_it() {
    let unknown = Heap::Unknown { setting: "-Xmx" };
    heap(scene("1/4Gi", "250m/700Mi"), unknown).gives("250m/4Gi", "heap").says("from a Secret");
    heap(scene("1/4Gi", "1/6Gi"), unknown).gives("1/6Gi", "");
    let live = |found| {
        scene("1/4Gi", "1/700Mi").running("1/4Gi").live(|it| it.workloads[0].pod.containers[0].heaps.push(found))
    };
    heap(live(Heap::Fixed { setting: "-Xmx", size: q("2Gi") }), unknown).gives("1/2560Mi", "heap");
    live(unknown).gives("1/700Mi", "");
}

#[test]
fn a_kill_raises_the_limit_although_the_nodes_are_unreadable() {
    let killed = scene("1/256Mi -/1Gi", "1/2Gi").killed(0, "1Gi");
    killed.unreadable(Topic::Nodes).gives("1/256Mi -/1280Mi", "oom unreadable");
}

#[test]
fn what_an_unreadable_kind_protects_is_held() {
    let mixed = |topic| scene("1/1Gi", "2/512Mi").unreadable(topic);
    for topic in [Topic::Checkpoints, Topic::Scalers, Topic::LimitRanges] {
        mixed(topic).gives("1/1Gi", "unreadable").says("grant list.");
    }
    for topic in [Topic::Workloads, Topic::Pods] {
        mixed(topic).gives("2/1Gi", "unreadable");
    }
    for topic in [Topic::Quotas, Topic::Nodes] {
        mixed(topic).gives("1/512Mi", "unreadable");
    }
    cut().unreadable(Topic::Pods).gives("250m/1Gi", "unreadable");
    mixed(Topic::Nodes).policy(|p| p.max_pod = pair("8/8Gi")).gives("2/512Mi", "");
    mixed(Topic::Scalers).policy(|p| p.hpa = HpaPolicy::Ignore).gives("2/512Mi", "");
}

#[test]
fn the_third_rise_of_memory_in_a_month_looks_like_a_leak() {
    let raised = |first| {
        scene("1/1Gi", "1/2Gi")
            .past(|past| past.rises.memory = vec![rise(5, "700Mi", "1Gi", true), rise(first, "500Mi", "700Mi", true)])
    };
    raised(29).gives("1/2Gi", "leak").says("from 500Mi to 2Gi");
    raised(31).gives("1/2Gi", "");
}

#[test]
fn a_cut_that_undoes_a_persons_raise_names_the_commit() {
    let raised = |from, to, by_bot| cut().past(|past| past.rises.cpu.push(rise(20, from, to, by_bot)));
    raised("500m", "1", false).gives("250m/512Mi", "undoes-raise").says("commit 0123456789ab");
    raised("500m", "1", true).gives("250m/512Mi", "");
    raised("100m", "200m", false).gives("250m/512Mi", "");
}

#[test]
fn what_bars_a_fall_is_known_without_a_recommendation() {
    let bars = |scene: Scene| {
        let reasoning = scene.live(|live| live.vpas.clear()).gives("1/1Gi", "").reasoning;
        (reasoning.cpu.fall_barred_by, reasoning.memory.fall_barred_by)
    };
    assert_eq!(bars(cut()), (None, None));
    assert_eq!(bars(cut().scaled(Resource::Cpu, None).killed(1, "-")), (Some(Code::Hpa), Some(Code::Oom)));
    assert_eq!(bars(cut().running("1/2Gi")), (Some(Code::LiveDrift), Some(Code::LiveDrift)));
    assert_eq!(bars(cut().workload(|w| w.opt_out = OptOut::Workload)), (Some(Code::Ignored), Some(Code::Ignored)));
}

#[test]
fn nothing_falls_beside_a_crash_loop() {
    let crashing = |scene: Scene, owner| scene.pod(owner, "1/1Gi", |pod| pod.crashing.push("proxy".into()));
    let held = crashing(cut(), "web").gives("1/1Gi", "crashing").says("`proxy`");
    assert_eq!(held.reasoning.cpu.fall_barred_by, Some(Code::Crashing));
    crashing(scene("1/1Gi", "250m/2Gi"), "web").gives("1/2Gi", "crashing");
    crashing(cut(), "api").gives("250m/512Mi", "");
    let ended = |days| cut().pod("web", "1/1Gi", |pod| pod.short_runs.push(("app".into(), ago(days))));
    ended(0).gives("1/1Gi", "crashing");
    ended(1).gives("250m/512Mi", "");
}

#[test]
fn a_pod_that_only_holds_room_is_never_resized() {
    let paused = |scene: Scene| scene.workload(|w| w.pod.containers[0].is_pause = true);
    paused(scene("1/1Gi", "250m/2Gi")).gives("1/1Gi", "placeholder");
    paused(cut().container("main", "1/1Gi", "2/1Gi")).gives("250m/512Mi, 2/1Gi", "");
}
