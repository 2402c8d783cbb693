//! Several VPAs, clusters and environments.

use super::*;

fn beside(scene: Scene, target: Option<&str>, edit: impl FnOnce(&mut Cluster)) -> Scene {
    let mut cluster = Cluster { name: Some("us".into()), ..Cluster::default() };
    cluster.objects.vpas.extend(target.map(|target| vpa(&id("Deployment", "web"), target)));
    edit(&mut cluster);
    scene.with(|scene| scene.clusters.push(cluster)).subject(|subject| subject.clusters.push(1))
}

/// `web` in `preview` has no VPA, and inherits from `api` in `prod`, which comes after it.
fn heir(own: &str, parent: &str, target: &str) -> Scene {
    let scene = scene(own, "-/-").and("api", parent, target).vpa(|vpa| vpa.target.name = "elsewhere".into());
    scene.subject(|subject| (subject.environment, subject.inherits) = ("preview".into(), Some(1)))
}

fn with_own_vpa(scene: Scene, target: &str, age: i64) -> Scene {
    scene.vpa(|own| *own = Vpa { created: Some(ago(age)), ..vpa(&id("Deployment", "web"), target) })
}

#[test]
fn the_largest_need_wins() {
    let outcome = beside(scene("1/1Gi", "600m/300Mi"), Some("200m/700Mi"), |_| {}).gives("600m/700Mi", "");
    assert_eq!(outcome.reasoning.memory.evidence.unwrap().cluster.as_deref(), Some("us"));
}

#[test]
fn a_fall_needs_every_cluster() {
    let mixed = || scene("1/1Gi", "2/300Mi");
    beside(mixed(), None, |_| {}).gives("2/1Gi", "no-recommendation").says("cluster `us`");
    beside(mixed(), Some("1/200Mi"), |us| us.objects.vpas[0].created = Some(ago(2))).gives("2/1Gi", "young");
    beside(mixed(), Some("1/200Mi"), |us| us.objects.vpas[0].recommendations[0].upper_bound = pair("1/2Gi"))
        .gives("2/1Gi", "within-bounds");
    beside(mixed(), None, |us| us.namespaces = Some(BTreeSet::new())).gives("2/1Gi", "unread-cluster");
    mixed().subject(|subject| subject.unread.push("us".into())).gives("2/1Gi", "unread-cluster").says("`us`");
}

#[test]
fn a_larger_need_that_is_too_young_does_not_stop_a_smaller_rise() {
    beside(scene("1/1Gi", "2/1Gi"), Some("8/1Gi"), |us| us.objects.vpas[0].created = Some(now()))
        .gives("2/1Gi", "young");
}

#[test]
fn a_vpa_that_leaves_a_resource_out_stops_its_fall_unless_another_names_it() {
    let only = |resource| wildcard(|p| p.controlled_resources = Some(vec![resource]));
    let second =
        Vpa { name: "memory".into(), policies: only(Resource::Memory), ..vpa(&id("Deployment", "web"), "-/512Mi") };
    let two = scene("1/1Gi", "250m/512Mi").live(|live| live.vpas.push(second));
    two.gives("1/512Mi", "not-controlled");
    two.vpa(|vpa| vpa.policies = only(Resource::Cpu)).gives("250m/512Mi", "");
}

#[test]
fn an_heir_takes_the_values_as_they_stand_after_this_run() {
    let outcome = heir("1/1Gi", "1/1Gi", "250m/3Gi").gives("250m/3Gi, 250m/3Gi", "inherited");
    assert_eq!(outcome.reasoning.cpu.inherited_from.as_deref(), Some("prod"));
    heir("1/1Gi", "1/1Gi", "1/1Gi").gives("1/1Gi, 1/1Gi", "");
    heir("1/1Gi -/2Gi", "1/1Gi -/3Gi", "1/1Gi").gives("1/1Gi -/3Gi, 1/1Gi -/3Gi", "inherited");
    heir("1/1Gi", "500m/1Gi", "500m/1Gi")
        .with(|scene| scene.mode.require_soak = true)
        .gives("500m/1Gi, 500m/1Gi", "inherited");
    let overrun =
        Quota { namespace: "shop".into(), hard: sizes("-/1Gi"), used: Some(sizes("-/1Gi")), ..Quota::default() };
    heir("1/1Gi", "1/1Gi", "1/3Gi").live(|live| live.quotas.push(overrun)).gives("1/1Gi, 1/1Gi", "quota");
}

#[test]
fn inheritance_passes_down_a_chain() {
    let chain = heir("1/1Gi", "1/1Gi", "-/-").and("db", "1/1Gi", "2/2Gi");
    let chain =
        chain.with(|scene| (scene.subjects[1].environment, scene.subjects[1].inherits) = ("staging".into(), Some(2)));
    chain.gives("2/2Gi, 2/2Gi, 2/2Gi", "inherited");
}

#[test]
fn an_heir_keeps_its_own_say() {
    let heir = || heir("1/1Gi", "250m/3Gi", "250m/3Gi");
    heir().subject(|s| s.hand_sized.push(("app".into(), Resource::Cpu))).gives("1/3Gi, 250m/3Gi", "inherited");
    heir().policy(|p| p.resources.memory.max = Some(q("2Gi"))).gives("250m/2Gi, 250m/3Gi", "inherited capped");
    heir().scaled(Resource::Cpu, None).gives("1/3Gi, 250m/3Gi", "inherited hpa");
    heir().subject(|s| s.clusters.clear()).gives("1/1Gi, 250m/3Gi", "");
    with_own_vpa(heir(), "2/512Mi", 0).gives("250m/3Gi, 250m/3Gi", "inherited");
    with_own_vpa(heir(), "2/512Mi", 2).gives("2/1Gi, 250m/3Gi", "young");
}
