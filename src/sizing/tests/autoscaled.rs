//! CPU under an HPA.

use super::*;
use crate::config::HpaPolicy;

impl Scene {
    /// An HPA on CPU that has idled at two replicas for 30 days.
    pub(super) fn hpa(self, target: u32, max: u32) -> Self {
        let status = ScalerStatus { is_active: true, replicas: 2, desired_replicas: 2, steady_since: Some(ago(30)) };
        let hpa = Scaler {
            kind: "HorizontalPodAutoscaler".into(),
            name: "web".into(),
            target: self.subjects[0].workload.id.clone(),
            min_replicas: Some(2),
            max_replicas: Some(max),
            utilization: vec![Utilization {
                resource: Resource::Cpu,
                container: None,
                target: Some(target),
                current: None,
            }],
            is_paused: false,
            status: Some(status),
        };
        self.live(|live| live.scalers.push(hpa))
    }

    fn status(self, edit: impl FnOnce(&mut ScalerStatus)) -> Self {
        self.live(|live| edit(live.scalers[0].status.as_mut().unwrap()))
    }
}

fn idle() -> Scene {
    scene("1/1Gi", "200m/1Gi").hpa(70, 10)
}

#[test]
fn an_idle_hpa_lets_cpu_fall_to_the_need_over_the_target() {
    let outcome = idle().gives("290m/1Gi", "hpa").says("from 20% to 69%").says("stay at 2 of 2–10");
    assert_eq!((outcome.reasoning.cpu.pinned, outcome.reasoning.cpu.fall_barred_by), (false, None));
    assert!(outcome.reasoning.cpu.steps.iter().any(|step| step.reason.contains("200m ÷ 70%")));
    scene("1/1Gi", "300m/1Gi").hpa(150, 10).gives("300m/1Gi", "hpa");
    idle().hpa(50, 10).gives("400m/1Gi", "hpa");
    idle().policy(|p| p.hpa = HpaPolicy::Hold).gives("1/1Gi", "hpa");
    idle().past(|past| past.daily_peaks.extend([(units::date(ago(3)), pair("350m/-"))])).gives("500m/1Gi", "hpa");
}

#[test]
fn the_most_replicas_still_hold_what_the_fewest_did() {
    let small = || scene("1/1Gi", "50m/1Gi").hpa(70, 4);
    small().gives("500m/1Gi", "hpa");
    let earlier = [("app".to_owned(), q("1600m"))];
    small().subject(|it| it.past.cpu_requests.extend([earlier.into()])).gives("800m/1Gi", "hpa");
    let gap = HistoryGap { until: ago(100), reason: "it is shallow.".into() };
    small().subject(|it| it.past.history_gap = Some(gap)).gives("1/1Gi", "hpa").says("it is shallow");
    idle().policy(|p| p.resources.cpu.max = Some(q("100m"))).gives("290m/1Gi", "capped hpa");
}

#[test]
fn every_container_of_the_pod_counts() {
    let app = || scene("1/1Gi", "300m/1Gi").hpa(60, 10);
    app().container("proxy", "100m/1Gi", "160m/1Gi").gives("670m/1Gi, 100m/1Gi", "hpa");
    let proxy = Container { name: "proxy".into(), sizes: sizes("100m/1Gi"), ..Container::default() };
    let advised = |scene: Scene| scene.vpa(|vpa| vpa.recommendations.push(advice("proxy", "160m/1Gi")));
    let injected = || app().pod("web", "1/1Gi", |pod| pod.containers.push(proxy.clone()));
    advised(injected()).gives("670m/1Gi", "hpa not-in-git");
    injected().gives("1/1Gi", "hpa").says("`proxy` has no CPU recommendation");
    advised(app()).gives("1/1Gi", "hpa not-in-git").says("`proxy` has no known CPU request");
}

#[test]
fn an_hpa_that_only_looks_idle_holds() {
    let held = [
        idle().status(|it| it.replicas = 3),
        idle().status(|it| it.desired_replicas = 3),
        idle().status(|it| it.is_active = false),
        idle().status(|it| it.steady_since = Some(ago(5))),
        idle().live(|live| live.scalers[0].status = None),
        idle().live(|live| live.scalers[0].is_paused = true),
        idle().with(|s| s.git.scalers.append(&mut s.clusters[0].objects.scalers)),
        idle().pod("web", "2/1Gi", |_| {}),
        idle().unreadable(Topic::Pods),
    ];
    for scene in held {
        assert!(scene.gives("1/1Gi", "hpa").reasoning.cpu.pinned);
    }
}

#[test]
fn cpu_rises_only_at_the_maximum_and_under_the_lower_bound() {
    let starved = |replicas| scene("200m/1Gi", "600m/1Gi").hpa(70, 10).status(|it| it.replicas = replicas);
    starved(10).gives("600m/1Gi", "hpa").says("from 300% to 100%");
    starved(9).gives("200m/1Gi", "hpa");
    starved(10).vpa(|vpa| vpa.recommendations[0].lower_bound = pair("150m/1Gi")).gives("200m/1Gi", "hpa");
}

#[test]
fn a_cut_that_the_hpas_own_figure_contradicts_has_a_caution() {
    let measuring = |percent| idle().live(|live| live.scalers[0].utilization[0].current = Some(percent));
    measuring(22).gives("290m/1Gi", "hpa");
    measuring(60).gives("290m/1Gi", "caution hpa").says("that is 207%");
}

#[test]
fn flaggers_pause_of_its_target_holds_nothing() {
    let primary = id("Deployment", "web-primary");
    let paused = Scaler { target: id("Deployment", "web"), is_paused: true, ..Scaler::default() };
    let flagged = idle().subject(|it| it.made.push(primary.clone())).vpa(|vpa| vpa.target = primary.clone());
    let flagged = flagged.live(|live| live.scalers[0].target = primary).live(|live| live.scalers.push(paused));
    flagged.gives("290m/1Gi", "hpa");
    flagged.live(|live| live.scalers[0].is_paused = true).gives("1/1Gi", "hpa");
}

#[test]
fn an_hpa_that_cannot_scale_up_is_not_idle() {
    let read = |behavior: &str, is_able: &str| {
        let conditions = [("ScalingActive", "True"), ("AbleToScale", is_able)];
        let conditions = conditions.map(|(name, status)| serde_json::json!({"type": name, "status": status}));
        let hpa = serde_json::json!({
            "apiVersion": "autoscaling/v2",
            "kind": "HorizontalPodAutoscaler",
            "metadata": {"name": "web", "creationTimestamp": ago(30)},
            "spec": {"scaleTargetRef": {"name": "web"}, "maxReplicas": 9, "behavior": {"scaleUp": {"selectPolicy": behavior}}},
            "status": {"currentReplicas": 1, "conditions": conditions},
        });
        scene("1/1Gi", "200m/1Gi").live(|live| live.add(&hpa, Some("shop")).unwrap())
    };
    read("Max", "True").gives("250m/1Gi", "hpa");
    read("Disabled", "True").gives("1/1Gi", "hpa").says("may not scale up");
    read("Max", "False").gives("1/1Gi", "hpa").says("only looks idle");
}
