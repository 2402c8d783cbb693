//! Needs that come from usage history.

use super::*;
use crate::config::SourceChoice;
use crate::model::units::date;
use crate::prometheus::{ClusterSeries, ContainerSeries};

/// From hours ago to millicores and MiB. Zero is no sample.
type Use = fn(i64) -> (u32, u32);

/// It needs 220m and 628Mi.
const STEADY: Use = |_| (200, 400);

impl Scene {
    /// The last cluster has this many days of history.
    fn used(self, count: i64, usage: Use) -> Self {
        let (end, mut series) = (now().as_second(), ContainerSeries::new(now().as_second(), OFF));
        for step in (0..count * 288).filter(|step| usage(step / 12).0 > 0) {
            series.millicores.raise(end - step * 300, usage(step / 12).0);
            series.mebibytes.raise(end - step * 300, usage(step / 12).1);
        }
        let all = ClusterSeries([(self.subjects[0].workload.id.clone(), [("app".into(), series)].into())].into());
        self.with(|scene| scene.clusters.last_mut().unwrap().usage = all.summary(now()))
    }

    fn recorded(self, days_ago: i64, need: &str) -> Self {
        self.past(|past| past.daily_peaks.extend([(date(ago(days_ago)), pair(need))]))
    }
}

fn history(current: &str, count: i64, usage: Use) -> Scene {
    scene(current, "1/1Gi").live(|live| live.vpas.clear()).used(count, usage)
}

#[test]
fn a_request_moves_only_from_outside_the_bounds() {
    history("4/8Gi", 30, STEADY).gives("220m/628Mi", "");
    history("100m/256Mi", 30, STEADY).gives("220m/628Mi", "");
    history("-/-", 30, STEADY).gives("220m/628Mi", "qos-change");
    history("440m/1256Mi", 30, STEADY).gives("440m/1256Mi", "within-bounds").says("not worth a restart");
    history("200m/400Mi", 30, STEADY).gives("200m/400Mi", "within-bounds").says("from under 400Mi");
}

#[test]
fn a_minimum_headroom_a_near_limit_and_office_hours_each_cause_a_rise() {
    let enough = || history("220m/420Mi", 30, STEADY);
    enough().policy(|p| p.resources.memory.min = Some(q("512Mi"))).gives("220m/628Mi", "");
    enough().policy(|p| p.resources.memory.headroom = percent("25%")).gives("220m/785Mi", "");
    let near_limit = history("220m/420Mi -/420Mi", 30, STEADY).decide();
    assert_eq!(near_limit[0].containers[0].new.requests.memory, Some(q("628Mi")));
    history("100m/628Mi", 30, |hour| (if hour % 24 < 8 { 800 } else { 20 }, 400)).gives("820m/628Mi", "");
}

#[test]
fn a_peak_counts_for_two_weeks_or_for_a_longer_soak() {
    history("220m/8Gi", 35, |hour| (200, if hour == 13 * 24 { 3072 } else { 400 })).gives("220m/3Gi", "");
    let monthly = || history("220m/8Gi", 35, |hour| (200, if hour == 30 * 24 { 3072 } else { 400 }));
    monthly().gives("220m/628Mi", "");
    monthly().policy(|p| p.soak = days(35)).gives("220m/3Gi", "");
    // One that comes every week gets the margin.
    history("220m/8Gi", 35, |hour| (200, if hour % 168 == 0 { 1024 } else { 400 })).gives("220m/1408Mi", "");
}

#[test]
fn after_a_cut_a_spike_is_covered_and_only_lasting_growth_undoes_it() {
    let cut = SizeChange { at: ago(5), from: sizes("220m/8Gi"), to: sizes("220m/628Mi"), commit: "abc".into() };
    let after = |usage: Use| history("220m/628Mi", 30, usage).past(|past| past.changes.push(cut.clone()));
    after(|hour| (200, if hour == 3 { 1024 } else { 400 })).gives("220m/1Gi", "");
    let grown = after(|hour| (200, if hour < 4 * 24 { 1024 } else { 400 })).decide();
    assert_eq!(spell_all(&grown), "220m/8Gi");
    assert!(grown[0].findings.iter().any(|finding| finding.code == Code::Regressed));
}

#[test]
fn short_sparse_or_old_history_allows_no_cut() {
    history("4/8Gi", 6, STEADY).gives("4/8Gi", "young");
    history("4/8Gi", 30, |hour| if hour / 24 % 13 == 0 { (200, 400) } else { (0, 0) }).gives("4/8Gi", "young");
    let resumed: Use = |hour| if (2..28 * 24).contains(&hour) { (0, 0) } else { (200, 400) };
    history("4/8Gi", 35, resumed).gives("4/8Gi", "young");
    let stopped = history("4/8Gi", 30, |hour| if hour < 48 { (0, 0) } else { (200, 400) });
    let forget = |scene: &mut Scene| crate::evidence::forget_deleted(&mut scene.clusters[0]);
    stopped.clone().running("4/8Gi").with(forget).gives("4/8Gi", "stale");
    assert_eq!(stopped.with(forget).clusters[0].usage, []);
    history("4/8Gi", 30, STEADY).with(|scene| scene.mode.now = ago(-9)).gives("4/8Gi", "stale");
    history("4/8Gi", 30, STEADY).policy(|p| p.min_history.decrease = days(21)).gives("220m/628Mi", "");
}

#[test]
fn the_ledger_counts_only_where_the_windows_fall_short() {
    let run = |count| history("4/8Gi", count, STEADY).with(|scene| scene.mode.require_soak = true);
    run(30).recorded(5, "1/2Gi").recorded(12, "1/2Gi").gives("220m/628Mi", "");
    run(10).recorded(5, "1/2Gi").gives("220m/628Mi", "");
    run(10).recorded(12, "1/2Gi").gives("1/2Gi", "soaking");
    let monthly = || run(30).policy(|p| p.soak = days(35));
    monthly().gives("4/8Gi", "soaking");
    monthly().recorded(20, "1/2Gi").past(|past| past.recorded_since = Some(date(ago(22)))).gives("1/2Gi", "soaking");
}

#[test]
fn a_vpa_beside_it_gives_its_policy_and_the_need_that_it_lacks() {
    let both = || scene("4/8Gi", "1/1Gi").used(30, STEADY);
    both().gives("220m/628Mi", "");
    both().policy(|p| p.source = SourceChoice::Vpa).gives("1/1Gi", "");
    both().vpa(|vpa| vpa.policies = wildcard(|p| p.off = true)).gives("4/8Gi", "not-controlled");
    both().vpa(|vpa| vpa.policies = wildcard(|p| p.min_allowed = pair("500m/-"))).gives("500m/628Mi", "capped");
    let with_proxy = || both().container("proxy", "2/2Gi", "1/1Gi");
    with_proxy().gives("220m/628Mi, 1/1Gi", "");
    with_proxy().policy(|p| p.source = SourceChoice::Prometheus).gives("220m/628Mi, 2/2Gi", "no-recommendation");
    history("4/8Gi", 30, STEADY).policy(|p| p.source = SourceChoice::Vpa).gives("4/8Gi", "no-recommendation");
    scene("4/100Mi", "1/1Gi").unreadable(Topic::Usage).gives("4/1Gi", "unreadable");
}

#[test]
fn throttling_is_told_and_stops_a_cut_of_cpu() {
    let throttled = |current| {
        let cpu =
            |scene: &mut Scene| scene.clusters[0].usage[0].containers[0].cpu.as_mut().unwrap().throttled_percent = 30;
        history(current, 30, STEADY).with(cpu)
    };
    throttled("4/8Gi").gives("4/628Mi", "throttled");
    let beside = throttled("4/8Gi").live(|live| live.vpas.push(vpa(&id("Deployment", "web"), "1/1Gi")));
    beside.policy(|p| p.source = SourceChoice::Vpa).gives("4/1Gi", "throttled");
    throttled("200m/628Mi").policy(|p| p.resources.cpu.min_change = percent("1%")).gives("220m/628Mi", "throttled");
}

#[test]
fn a_working_set_that_is_always_zero_is_no_history() {
    history("4/8Gi", 30, |_| (200, 0)).gives("220m/8Gi", "no-recommendation");
}
