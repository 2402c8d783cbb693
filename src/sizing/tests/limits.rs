//! Step 7.

use super::*;
use crate::config::LimitPolicy;

fn under(limit: LimitPolicy, scene: Scene) -> Scene {
    scene.policy(|p| (p.resources.cpu.limit, p.resources.memory.limit) = (limit, limit))
}

#[test]
fn auto_keeps_a_margin_and_never_adds_or_lowers() {
    scene("1/512Mi 2/1Gi", "250m/2Gi").gives("250m/2Gi 2/2560Mi", "");
    scene("1/1000Mi -/1100Mi", "2/2000Mi").gives("2/2000Mi -/2200Mi", "");
    scene("1/512Mi -/1Gi", "1/900Mi").gives("1/900Mi -/1125Mi", "");
    scene("1/512Mi -/4Gi", "1/2Gi").gives("1/2Gi -/4Gi", "");
    scene("0/1Gi 100m/-", "1/1Gi").gives("1/1Gi 1250m/-", "");
    scene("1/- -/1Gi", "1/2Gi").gives("1/2Gi -/2Gi", "");
}

#[test]
fn a_kill_at_the_very_limit_raises_it_whatever_the_evidence() {
    let killed = |target, limit| scene("1/256Mi -/1Gi", target).killed(0, limit);
    assert!(killed("1/400Mi", "1Gi").gives("1/400Mi -/1280Mi", "oom").reasoning.memory.urgent);
    killed("1/270Mi", "1Gi").gives("1/256Mi -/1280Mi", "oom small-change");
    killed("1/-", "1Gi").gives("1/256Mi -/1280Mi", "oom no-recommendation");
    killed("1/400Mi", "1Gi").vpa(|vpa| vpa.created = Some(now())).gives("1/256Mi -/1280Mi", "oom young");
    killed("1/2Gi", "1Gi").gives("1/2Gi -/2560Mi", "oom");
    killed("1/400Mi", "1Gi").scaled(Resource::Memory, None).gives("1/256Mi -/1280Mi", "oom hpa");
    killed("1/256Mi", "512Mi").gives("1/256Mi -/1Gi", "");
    scene("1/256Mi -/1Gi", "1/256Mi").killed(9, "1Gi").gives("1/256Mi -/1Gi", "");
}

#[test]
fn a_request_that_is_its_limit_goes_up_with_it_after_a_kill() {
    scene("1/1Gi 1/1Gi", "1/1100Mi").killed(0, "1Gi").gives("1/1280Mi 1/1280Mi", "oom guaranteed");
    scene("1/- -/1Gi", "1/512Mi").killed(0, "1Gi").gives("1/- -/1280Mi", "oom");
    scene("1/- -/1Gi", "1/1Gi").killed(0, "1Gi").scaled(Resource::Memory, None).gives("1/1Gi -/1280Mi", "oom");
}

#[test]
fn a_guaranteed_pod_stays_guaranteed() {
    scene("4/4Gi 4/4Gi", "1300m/800Mi").gives("4/4Gi 4/4Gi", "guaranteed").says("`limit: equal`").says("`limit: keep`");
    scene("4/4Gi 4/4Gi", "5300m/800Mi").gives("6/4Gi 6/4Gi", "guaranteed");
    under(LimitPolicy::Equal, scene("800m/2Gi 800m/2Gi", "200m/700Mi")).gives("200m/700Mi 200m/700Mi", "");
    scene("1500m/1Gi 1500m/1Gi", "700m/2Gi").gives("1500m/2Gi 1500m/2Gi", "guaranteed");
    scene("2/1Gi 2/1Gi", "1300m/1Gi").gives("2/1Gi 2/1Gi", "guaranteed");
    scene("1/1Gi 1/1Gi", "9/1Gi")
        .policy(|p| p.resources.cpu.max = Some(q("2500m")))
        .gives("2/1Gi 2/1Gi", "guaranteed capped");
    scene("1/1Gi 1/1Gi", "9/1Gi").policy(|p| p.max_pod = pair("3500m/-")).gives("3/1Gi 3/1Gi", "guaranteed capped");
    scene("4/4Gi 4/4Gi", "1/1Gi").requests_only().gives("4/4Gi 4/4Gi", "guaranteed");
}

#[test]
fn a_container_with_only_limits_leaves_its_pod_guaranteed() {
    let beside = |target| scene("4/4Gi 4/4Gi", "1/1Gi").container("log", "-/- 1/1Gi", target);
    beside("100m/300Mi").gives("4/4Gi 4/4Gi, -/- 1/1Gi", "guaranteed");
    beside("1/2Gi").gives("4/4Gi 4/4Gi, -/2Gi 1/2Gi", "guaranteed");
}

#[test]
fn a_pod_is_guaranteed_only_if_it_spells_that_out() {
    scene("4/4Gi 4/4Gi", "1/1Gi").container("log", "1/1Gi", "1/1Gi").gives("1/4Gi 4/4Gi, 1/1Gi", "equal-limit");
    let outcome =
        scene("-/- 2/500Mi", "100m/300Mi").gives("100m/300Mi 2/500Mi", "qos-change").says("Guaranteed to Burstable");
    assert_eq!(outcome.findings[0].severity, Severity::Warning);
    under(LimitPolicy::Keep, scene("4/4Gi 4/4Gi", "1/1Gi")).gives("1/1Gi 4/4Gi", "qos-change");
    scene("4/4Gi 4/4Gi", "1/1Gi")
        .policy(|p| p.resources.cpu.limit = LimitPolicy::Remove)
        .gives("1/4Gi -/4Gi", "qos-change equal-limit");
}

#[test]
fn a_limit_that_stays_caps_the_request() {
    let capped = scene("1/300Mi -/1G", "1/2Gi");
    assert_eq!(capped.clone().requests_only().gives("1/953Mi -/1G", "at-limit").findings[0].severity, Severity::Info);
    let killed = under(LimitPolicy::Keep, capped).killed(1, "1G");
    assert_eq!(killed.gives("1/953Mi -/1G", "at-limit").findings[0].severity, Severity::Warning);
    scene("1/300Mi -/1Gi", "1/300Mi")
        .requests_only()
        .killed(1, "1Gi")
        .gives("1/300Mi -/1Gi", "at-limit")
        .says("OOM-killed");
    under(LimitPolicy::Remove, scene("1/300Mi -/1Gi", "1/600Mi")).requests_only().gives("1/600Mi -/1Gi", "");
}

#[test]
fn under_a_vpa_that_mutates_a_rise_keeps_the_ratio() {
    let mutated = |target| scene("1/300Mi 4/1200Mi", target).vpa(|vpa| vpa.update_mode = None);
    mutated("500m/800Mi").gives("500m/800Mi 4/3200Mi", "vpa-overrides").says("`Recreate`");
    mutated("1/300Mi").gives("1/300Mi 4/1200Mi", "");
    // The pod ran with the limit that the VPA gave it.
    mutated("1/100Mi").killed(1, "400Mi").gives("1/300Mi 4/1200Mi", "oom");
}

#[test]
fn ratio_follows_both_ways() {
    under(LimitPolicy::Ratio, scene("1/1Gi 2/3Gi", "250m/2Gi")).gives("250m/2Gi 500m/6Gi", "");
    under(LimitPolicy::Ratio, scene("1/1Gi", "250m/2Gi")).gives("250m/2Gi", "");
}

#[test]
fn equal_lowers_a_limit_only_where_a_cut_would_be_allowed() {
    let equal = |current, target| under(LimitPolicy::Equal, scene(current, target));
    equal("1/1Gi -/4Gi", "250m/2Gi").gives("250m/2Gi 250m/2Gi", "qos-change");
    equal("1/1Gi 1/4Gi", "1/1Gi").gives("1/1Gi 1/1Gi", "qos-change");
    equal("1/1Gi 1/4Gi", "1/2Gi").killed(1, "-").gives("1/2Gi 1/4Gi", "");
    equal("1/1Gi 1/4Gi", "1/1100Mi").gives("1/1Gi 1/4Gi", "small-change");
}

#[test]
fn remove_takes_the_limit_of_what_is_sized_and_keeps_its_request() {
    let remove = |current| scene(current, "1/1Gi").policy(|p| p.resources.cpu.limit = LimitPolicy::Remove);
    remove("2/1Gi 4/2Gi").gives("1/1Gi -/2Gi", "");
    remove("-/1Gi 1/2Gi").gives("1/1Gi -/2Gi", "");
    remove("2/1Gi 4/2Gi").scaled(Resource::Cpu, None).gives("2/1Gi 4/2Gi", "hpa");
}

#[test]
fn a_kill_takes_no_request_past_its_maximum() {
    let killed = |current, target, max| {
        scene(current, target).killed(0, "1Gi").policy(|p| p.resources.memory.max = Some(q(max)))
    };
    killed("1/1Gi 1/1Gi", "1/1Gi", "1100Mi").gives("1/1100Mi 1/1100Mi", "oom capped guaranteed");
    let full = killed("1/1Gi 1/1Gi", "1/-", "1Gi").gives("1/1Gi 1/1Gi", "capped no-recommendation").says("OOM kill");
    assert!(full.findings.iter().any(|finding| finding.severity == Severity::Warning));
    killed("1/- -/1Gi", "1/1Gi", "1Gi").gives("1/1Gi -/1280Mi", "oom");
}

#[test]
fn memory_equal_to_its_limit_rises_with_it_and_does_not_fall() {
    let equal = |target| scene("1/2Gi -/2Gi", target);
    equal("250m/700Mi").gives("250m/2Gi -/2Gi", "equal-limit").says("`limit: equal`").says("`limit: keep`");
    equal("1/700Mi").requests_only().gives("1/2Gi -/2Gi", "equal-limit");
    equal("1/3Gi").gives("1/3Gi -/3Gi", "");
    equal("1/2Gi").killed(0, "2Gi").gives("1/2560Mi -/2560Mi", "oom");
    let under = |limit| equal("1/700Mi").policy(|p| p.resources.memory.limit = limit);
    under(LimitPolicy::Keep).gives("1/700Mi -/2Gi", "");
    under(LimitPolicy::Equal).gives("1/700Mi -/700Mi", "");
}

#[test]
fn a_limit_of_zero_stays_zero() {
    for limit in [LimitPolicy::Auto, LimitPolicy::Keep, LimitPolicy::Ratio, LimitPolicy::Equal] {
        under(limit, scene("100m/- 0/-", "400m/-")).gives("400m/- 0/-", "no-recommendation");
        under(limit, scene("0/- 0/-", "400m/-")).gives("0/- 0/-", "no-recommendation at-limit");
    }
    under(LimitPolicy::Remove, scene("0/1Gi 0/-", "400m/1Gi")).gives("400m/1Gi", "");
}

#[test]
fn a_request_that_swings_under_a_vpa_that_mutates_raises_its_limit_once() {
    let rise = Rise { at: ago(20), from: q("300m"), to: q("800m"), commit: None, by_bot: true };
    let again = |current, target| {
        let scene = scene(current, target).vpa(|vpa| vpa.update_mode = Some("Initial".into()));
        scene.past(|past| past.rises.cpu.push(rise.clone()))
    };
    again("300m/1Gi 3200m/-", "800m/1Gi").gives("800m/1Gi 3200m/-", "vpa-overrides");
    again("300m/1Gi 3200m/-", "1/1Gi").gives("1/1Gi 4/-", "vpa-overrides");
    // Someone has lowered the limit since.
    again("300m/1Gi 600m/-", "800m/1Gi").gives("800m/1Gi 1600m/-", "vpa-overrides");
}
