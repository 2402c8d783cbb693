//! What follows a merge: the undoing of a cut, `not-deployed`, and cuts that wait for another environment.

use super::*;
use crate::config::LimitPolicy;

const OLD: &str = "1/2Gi -/3Gi";
const CUT: &str = "1/512Mi -/768Mi";

impl Scene {
    /// Call it for the oldest commit first.
    fn merged(self, days_ago: i64, from: &str, to: &str) -> Self {
        let (from, to, commit) = (sizes(from), sizes(to), format!("c0ffee{days_ago}"));
        self.past(|past| past.changes.insert(0, SizeChange { at: ago(days_ago), from, to, commit }))
    }

    fn evicted(self, days_ago: i64) -> Self {
        self.live(|live| live.evictions.push(Eviction { owners: vec![id("Deployment", "web")], at: ago(days_ago) }))
    }

    fn crashing(self, size: &str) -> Self {
        self.pod("web", size, |pod| pod.crashing = vec!["app".into()])
    }

    /// As `gives`, but git's history has the change in it for the second run.
    #[track_caller]
    fn undoes_to(&self, want: &str) -> Outcome {
        let decisions = self.decide();
        let Decision { findings, containers, .. } = decisions[0].clone();
        assert_eq!(spell_all(&decisions), want, "{findings:#?}");
        assert!(findings.iter().any(|finding| finding.code == Code::Regressed), "{findings:#?}");
        let next = self.after(&decisions).merged(0, &spell(containers[0].current), want).policy(|p| p.cooldown = OFF);
        let second = next.decide();
        assert!(second[0].findings.iter().all(|finding| finding.code != Code::Regressed), "{second:#?}");
        assert_eq!(spell_all(&second), want, "the cut comes back");
        Outcome { reasoning: containers[0].reasoning.clone(), findings }
    }

    fn codes(&self) -> Vec<&'static str> {
        self.decide()[0].findings.iter().map(|finding| finding.code.name()).collect()
    }
}

fn cut(days_ago: i64, target: &str) -> Scene {
    scene(CUT, target).merged(days_ago, OLD, CUT)
}

#[test]
fn each_sign_of_harm_undoes_a_cut() {
    let harmed = [
        (cut(3, "1/512Mi").killed(1, "768Mi"), "OOM-killed"),
        (cut(3, "1/512Mi").evicted(1), "evicted"),
        (cut(3, "1/512Mi").crashing(CUT), "crash loop"),
        (cut(3, "1/520Mi"), "lower bound"),
    ];
    for (scene, harm) in harmed {
        let reasoning = scene.undoes_to(OLD).says("Commit c0ffee3 cut").says(harm).says("undoes the cut").reasoning;
        assert!(reasoning.memory.urgent && !reasoning.cpu.urgent);
    }
}

#[test]
fn harm_counts_only_after_the_cut_and_during_the_watch() {
    let unharmed = [
        cut(3, "1/512Mi"),
        cut(3, "1/512Mi").killed(4, "3Gi").evicted(4).crashing(OLD),
        cut(7, "1/700Mi").killed(1, "768Mi"),
        cut(3, "1/700Mi").policy(|p| p.watch = OFF),
        cut(3, "1/700Mi").policy(|p| p.resources.memory.max = Some(q("512Mi"))),
        cut(3, "1/700Mi").vpa(|vpa| vpa.created = Some(now())),
        scene("1/64Mi", "1/250Mi").merged(3, "1/1Gi", "1/64Mi"),
        scene("1/1Gi", "1/1Gi").merged(4, "1/2Gi", "1/512Mi").merged(2, "1/512Mi", "1/1Gi").killed(3, "-"),
        scene("500m/1Gi", "500m/1Gi").merged(3, "1/1Gi", "500m/1Gi").killed(1, "-").evicted(1),
        cut(3, "1/700Mi").workload(|workload| workload.opt_out = OptOut::Workload),
    ];
    for (at, scene) in unharmed.iter().enumerate() {
        assert!(!scene.codes().contains(&"regressed"), "case {at}");
    }
}

#[test]
fn a_lower_bound_undoes_only_a_cut_that_may_have_run() {
    cut(0, "1/700Mi").gives("1/700Mi -/875Mi", "");
    assert!(!cut(0, "1/700Mi").running(OLD).codes().contains(&"regressed"));
    assert!(cut(0, "1/700Mi").running(CUT).codes().contains(&"regressed"));
    cut(1, "1/700Mi").undoes_to(OLD);
}

#[test]
fn it_goes_back_to_before_the_first_cut_or_to_a_higher_need() {
    let twice = scene(CUT, "1/512Mi").merged(5, OLD, "1/1Gi -/3Gi").merged(2, "1/1Gi -/3Gi", CUT);
    twice.evicted(1).undoes_to(OLD).says("c0ffee5");
    cut(3, "1/4Gi").undoes_to("1/4Gi -/5Gi");
    scene("1/1Gi -/1Gi", "1/512Mi").merged(3, OLD, "1/1Gi -/1Gi").evicted(1).undoes_to(OLD);
    scene("1/2Gi -/2Gi", "1/1Gi").merged(3, "1/2Gi", "1/2Gi -/2Gi").killed(1, "2Gi").undoes_to("1/2560Mi");
    scene("1/1Gi 1/1Gi", "1500m/1Gi").merged(3, "2/1Gi 2/1Gi", "1/1Gi 1/1Gi").undoes_to("2/1Gi 2/1Gi");
}

#[test]
fn what_people_have_bounded_stays_so_and_is_said() {
    let outcome = |scene: Scene| {
        let decisions = scene.evicted(1).decide();
        let regressed = decisions[0].findings.iter().find(|finding| finding.code == Code::Regressed).unwrap();
        (spell_all(&decisions), regressed.message.contains("by hand"))
    };
    let kept = cut(3, "1/512Mi").policy(|p| p.resources.memory.limit = LimitPolicy::Keep);
    assert_eq!(outcome(kept), ("1/768Mi -/768Mi".into(), true));
    let capped = cut(3, "1/512Mi").policy(|p| p.resources.memory.max = Some(q("1Gi")));
    assert_eq!(outcome(capped), ("1/1Gi -/3Gi".into(), true));
    assert_eq!(outcome(cut(3, "1/512Mi").running("1/8Gi -/8Gi")), (CUT.into(), true));
}

#[test]
fn an_undone_cut_comes_back_after_the_soak() {
    let undone = |days_ago| {
        let scene = scene("1/2Gi", "1/512Mi").policy(|p| p.cooldown = OFF);
        scene.merged(days_ago + 2, "1/2Gi", "1/512Mi").merged(days_ago, "1/512Mi", "1/2Gi")
    };
    let held = undone(7).gives("1/2Gi", "soaking").says("was undone");
    assert_eq!(held.reasoning.memory.merged_cut, Some(MergedCut::Regressed));
    undone(8).gives("1/512Mi", "");
}

#[test]
fn a_value_that_is_not_live_after_a_day_is_a_warning() {
    let warns = |scene: Scene| scene.codes().contains(&"not-deployed");
    let raised = |days_ago| scene(OLD, "1/2Gi").merged(days_ago, CUT, OLD);
    assert!(warns(cut(2, "1/512Mi").running(OLD)) && warns(raised(1).running(CUT)));
    assert!(!warns(cut(2, "1/512Mi").running(CUT)) && !warns(raised(0).running(CUT)) && !warns(raised(2)));
    assert!(!warns(scene(OLD, "1/2Gi").merged(5, "1/1Gi", CUT).merged(0, CUT, OLD).running(CUT)));
    assert!(!warns(cut(2, "1/512Mi").running(OLD).subject(|subject| subject.is_suspended = true)));
}

#[test]
fn a_cut_is_unproven_until_it_runs_and_is_two_days_old() {
    let state = |scene: Scene| scene.decide()[0].containers[0].reasoning.memory.merged_cut;
    assert_eq!(state(cut(1, "1/512Mi").running(CUT)), Some(MergedCut::NewUntil(ago(-1))));
    assert_eq!(state(cut(9, "1/512Mi").running(OLD)), Some(MergedCut::Undeployed));
    assert_eq!(state(cut(3, "1/600Mi").running(CUT)), Some(MergedCut::Regressed));
    assert_eq!(state(cut(2, "1/512Mi").running(CUT)), None);
}

#[test]
fn a_cut_waits_for_an_earlier_environment_and_a_rise_does_not() {
    let waiting = |target| scene("1/1Gi", target).subject(|subject| subject.waits_for = Some("it comes after".into()));
    waiting("2/512Mi").gives("2/1Gi", "waiting-on").says("stays at 1Gi instead of 512Mi");
    waiting("1/1000Mi").gives("1/1Gi", "small-change");
    waiting("1/512Mi").with(|scene| scene.mode.require_soak = true).gives("1/1Gi", "soaking");
}

#[test]
fn an_hpa_that_left_its_minimum_after_a_cut_only_warns() {
    let at = |replicas, since| {
        let status =
            ScalerStatus { is_active: true, replicas, desired_replicas: replicas, steady_since: Some(ago(since)) };
        let cut = scene("290m/1Gi", "290m/1Gi").merged(3, "1/1Gi", "290m/1Gi");
        cut.hpa(70, 10).live(|live| live.scalers[0].status = Some(status))
    };
    at(4, 2).gives("290m/1Gi", "regressed").says("c0ffee3");
    at(4, 0).gives("290m/1Gi", "");
    at(2, 2).gives("290m/1Gi", "");
}
