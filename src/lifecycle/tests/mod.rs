mod formats;

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;

use super::*;
use crate::config::{Config, GroupBy, Policy};
use crate::model::{
    Cluster, Code, ContainerDecision, Decision, Evidence, Finding, PendingCut, Quantity, Reasoning, Resource, Topic,
    Unreadable, WorkloadId, WorkloadKey,
};

/// A forge and a cluster in memory.
struct World {
    config: Config,
    cluster: Cluster,
    decisions: Vec<Decision>,
    branches: Vec<Branch>,
    ended: Vec<Ended>,
    gone: BTreeSet<WorkloadKey>,
    linked: Vec<BTreeSet<WorkloadKey>>,
    setbacks: BTreeMap<String, Setback>,
}

/// The CPU of a workload that is an app of its own.
fn cpu(name: &str, from: i64, to: i64) -> Decision {
    let mut container = ContainerDecision { name: "app".into(), ..Default::default() };
    container.current.requests.cpu = Some(Quantity::millis(from));
    container.new.requests.cpu = Some(Quantity::millis(to));
    container.reasoning.cpu.evidence = Some(Evidence { target: Quantity::millis(to), ..Default::default() });
    let workload = WorkloadId { namespace: "shop".into(), kind: "Deployment".into(), name: name.into() };
    let containers = vec![container];
    Decision { environment: "prod".into(), app: name.into(), workload, replicas: 1, containers, findings: vec![] }
}

fn reasoned(mut decision: Decision, change: impl FnOnce(&mut Reasoning)) -> Decision {
    change(&mut decision.containers[0].reasoning.cpu);
    decision
}

fn held(name: &str, code: Code) -> Decision {
    reasoned(cpu(name, 1000, 1000), |reasoning| reasoning.held_by = Some(code))
}

fn after_oom(mut decision: Decision) -> Decision {
    let container = &mut decision.containers[0];
    container.current.limits.memory = Some(Quantity::mebibytes(512));
    container.new.limits.memory = Some(Quantity::mebibytes(640));
    container.reasoning.memory.urgent = true;
    decision
}

impl World {
    fn new() -> Self {
        Self {
            config: Config::default(),
            cluster: Cluster { name: Some("eu".into()), ..Default::default() },
            decisions: vec![],
            branches: vec![],
            ended: vec![],
            gone: BTreeSet::new(),
            linked: vec![],
            setbacks: BTreeMap::new(),
        }
    }

    fn steps(&self) -> Vec<BranchStep> {
        let policy = Policy::default();
        let state = RunState {
            config: &self.config,
            base: "main",
            decisions: self.decisions.iter().map(|decision| (decision, &policy)).collect(),
            joins: Joins::new(&self.config, &self.linked, &self.branches, &self.decisions),
            upkeep: BTreeSet::new(),
            gone: self.gone.clone(),
            failed_apps: BTreeSet::new(),
            readings: BTreeMap::from([("prod".into(), Reading { read: vec![&self.cluster], unread: vec![] })]),
            branches: &self.branches,
            ended: &self.ended,
            setbacks: self.setbacks.clone(),
        };
        let withheld = withheld(&state);
        let mut decisions = self.decisions.clone();
        for decision in &mut decisions {
            if withheld.holds(&ResizeKey::of(decision, "app", Resource::Cpu)) {
                decision.containers[0].new.requests.cpu = decision.containers[0].current.requests.cpu;
                decision.containers[0].reasoning.cpu = Reasoning::default();
            }
        }
        let decisions = decisions.iter().map(|decision| (decision, &policy)).collect();
        steps(&RunState { decisions, ..state }, &withheld)
    }

    /// Performs a run, and tells it as `action branch cpu…`.
    fn run(&mut self, decisions: impl IntoIterator<Item = Decision>) -> Vec<String> {
        self.decisions = decisions.into_iter().collect();
        let mut told = Vec::new();
        for BranchStep { branch, action, .. } in self.steps() {
            let kind: String = format!("{action:?}").chars().take_while(char::is_ascii_alphabetic).collect();
            let containers = action.to_prove().into_iter().flat_map(|content| &content.decisions);
            let values = containers.map(|one| one.containers[0].new.requests.cpu.unwrap().canonical(Resource::Cpu));
            let name = branch.rsplit('/').next().unwrap().to_owned();
            told.push([kind, name].into_iter().chain(values).collect::<Vec<_>>().join(" "));
            match action {
                Operation::Open(content) | Operation::Update(content, _) => {
                    self.branches.retain(|other| other.name != branch);
                    let marker = Marker::in_body(&content.marker.stamp("text")).unwrap();
                    self.branches.push(Branch { name: branch, open: true, marker, hands_off: None });
                }
                Operation::Close(_) => self.end(&branch, |ended| ended.marker.progress.withdrawn = true),
                _ => {}
            }
        }
        told
    }

    fn end(&mut self, branch: &str, how: impl FnOnce(&mut Ended)) {
        let index = self.branches.iter().position(|other| other.name.ends_with(branch)).unwrap();
        let Branch { name, marker, .. } = self.branches.remove(index);
        let number = self.ended.len() as u64 + 1;
        let mut ended = Ended { number, branch: name, marker: marker.unwrap(), merged: false };
        how(&mut ended);
        self.ended.push(ended);
    }
}

#[test]
fn the_cap_admits_urgent_changes_then_rises_then_the_largest_savings() {
    let mut world = World::new();
    world.config.pull_requests.max_open = 3;
    let wanted = [cpu("a", 500, 400), cpu("b", 4000, 1000), cpu("c", 100, 150), after_oom(cpu("d", 100, 100))];
    assert_eq!(world.run(wanted.clone()), ["Open d 100m", "Open c 150m", "Open b 1", "Wait a"]);
    let more = wanted.into_iter().chain([after_oom(cpu("e", 900, 300)), cpu("f", 100, 900)]);
    let told = world.run(more);
    assert!(told.contains(&"Open e 900m".to_owned()) && told.contains(&"Wait f".to_owned()), "{told:?}");
}

#[test]
fn a_group_that_cannot_be_written_gives_up_its_place() {
    let mut world = World::new();
    world.config.pull_requests.max_open = 1;
    world.setbacks.insert("rightsizer/prod/a".into(), Setback::Unwritable);
    assert_eq!(world.run([cpu("a", 100, 900), cpu("b", 100, 200)]), ["Open b 200m"]);
}

#[test]
fn an_open_pull_request_stays_still_until_a_value_or_the_base_moves() {
    let mut world = World::new();
    world.run([cpu("web", 1000, 500)]);
    assert_eq!(world.run([cpu("web", 1000, 570)]), ["Keep web 500m"]);
    assert_eq!(world.run([cpu("web", 1000, 575)]), ["Update web 575m"]);
    assert_eq!(world.run([cpu("web", 900, 575)]), ["Update web 575m"]);
    world.setbacks.insert("rightsizer/prod/web".into(), Setback::Outdated);
    assert_eq!(world.run([cpu("web", 900, 580)]), ["Update web 580m"]);
}

#[test]
fn neither_the_noise_threshold_nor_a_restarted_soak_makes_it_flap() {
    let mut world = World::new();
    world.run([cpu("web", 1000, 840)]);
    let hovering =
        |millis| reasoned(held("web", Code::SmallChange), |why| why.too_near = Some(Quantity::millis(millis)));
    assert_eq!(world.run([hovering(870)]), ["Keep web 840m"]);
    let pending = PendingCut { to: Quantity::millis(850), opens: Timestamp::MAX };
    assert_eq!(world.run([reasoned(held("web", Code::Soaking), |why| why.soaking = Some(pending))]), ["Keep web 840m"]);
    assert_eq!(world.run([hovering(990)]), ["Close web"]);
}

#[test]
fn a_cut_that_a_guard_forbids_goes_at_once_and_that_is_no_refusal() {
    let mut world = World::new();
    world.run([cpu("web", 1000, 500)]);
    let mut floored = cpu("web", 1000, 510);
    floored.findings.push(Finding::new(Code::Capped, "").container("app").resource(Resource::Cpu));
    assert_eq!(world.run([floored]), ["Update web 510m"]);
    assert_eq!(world.run([after_oom(cpu("web", 1000, 510))]), ["Update web 1"]);
    assert_eq!(world.run([cpu("web", 1000, 510)]), ["Update web 510m"]);
    assert_eq!(world.run([held("web", Code::Hpa)]), ["Close web"]);
    assert_eq!(world.run([cpu("web", 1000, 510)]), ["Open web 510m"]);
}

#[test]
fn a_guard_withdraws_a_cut_whose_recommendation_has_vanished() {
    for (offered, after) in [(500, "Close web"), (2000, "Keep web 2")] {
        let mut world = World::new();
        world.run([cpu("web", 1000, offered)]);
        let barred = reasoned(held("web", Code::NoRecommendation), |why| why.fall_barred_by = Some(Code::LiveDrift));
        assert_eq!(world.run([barred]), [after]);
    }
}

#[test]
fn a_refusal_holds_its_own_values_until_they_move() {
    let mut world = World::new();
    world.config.pull_requests.group_by = GroupBy::Environment;
    world.run([cpu("web", 1000, 500)]);
    world.end("all", |_| ());
    assert_eq!(world.run([cpu("web", 1000, 520)]), ["Refused all"]);
    assert_eq!(world.run([cpu("api", 100, 200), cpu("web", 1000, 520)]), ["Open all 200m 1"]);
    assert_eq!(world.run([cpu("api", 100, 200), cpu("web", 1000, 420)]), ["Update all 200m 420m"]);
    assert_eq!(world.run([cpu("api", 100, 200), cpu("web", 1000, 460)]), ["Keep all 200m 420m"]);
    world.end("all", |ended| ended.merged = true);
    assert_eq!(world.run([cpu("web", 2000, 500)]), ["Open all 500m"]);
}

#[test]
fn a_value_stays_only_if_it_is_on_the_way_to_the_refused_one_that_is_wanted() {
    for (offered, after) in [(300, "Close web"), (850, "Keep web 850m"), (2000, "Close web")] {
        let mut world = World::new();
        world.run([cpu("web", 1000, 600)]);
        world.end("web", |_| ());
        world.run([cpu("web", 1000, offered)]);
        assert_eq!(world.run([cpu("web", 1000, 600)]), [after]);
    }
}

#[test]
fn a_workload_with_no_decision_holds_back_neither_an_urgent_change_nor_a_withdrawal() {
    let others = [
        (cpu("web", 1000, 300), "Leave all"),
        (cpu("web", 1000, 800), "Update all 800m"),
        (after_oom(cpu("web", 1000, 500)), "Update all 1"),
        (held("web", Code::Hpa), "Leave all"),
    ];
    for (web, after) in others {
        let mut world = World::new();
        world.config.pull_requests.group_by = GroupBy::Environment;
        world.run([cpu("api", 100, 200), cpu("web", 1000, 500)]);
        assert_eq!(world.run([web]), [after]);
    }
}

#[test]
fn thin_evidence_withdraws_only_a_cut_that_it_contradicts() {
    for code in [Code::Young, Code::Stale, Code::Unreadable, Code::UnreadCluster] {
        let mut world = World::new();
        world.run([cpu("web", 1000, 500)]);
        let wanting = |millis| {
            reasoned(held("web", code), |why| why.evidence.as_mut().unwrap().target = Quantity::millis(millis))
        };
        assert_eq!(world.run([wanting(300)]), ["Keep web 500m"]);
        assert_eq!(world.run([wanting(800)]), ["Close web"]);
    }
}

#[test]
fn only_knowledge_closes_a_pull_request() {
    let mut world = World::new();
    world.run([cpu("web", 1000, 500)]);
    assert_eq!(world.run([held("web", Code::NoRecommendation)]), ["Keep web 500m"]);
    assert_eq!(world.run([]), ["Leave web"]);
    let gap = Unreadable { topic: Topic::Pods, namespace: None, reason: String::new(), forbidden: false };
    world.cluster.unreadable.push(gap);
    assert_eq!(world.run([held("web", Code::Hpa)]), ["Leave web"]);
    world.cluster.unreadable.clear();
    world.gone.insert(WorkloadKey::of(&cpu("web", 0, 0)));
    assert_eq!(world.run([]), ["Close web"]);
}

#[test]
fn another_clusters_run_raises_but_never_lowers_or_closes() {
    let mut world = World::new();
    world.run([cpu("web", 1000, 2000)]);
    world.cluster.name = Some("us".into());
    assert_eq!(world.run([]), [""; 0]);
    assert_eq!(world.run([cpu("web", 1000, 1000)]), ["Keep web 2"]);
    assert_eq!(world.run([cpu("web", 1000, 300)]), ["Keep web 2"]);
    assert_eq!(world.run([cpu("web", 1000, 3000)]), ["Update web 3"]);
    world.cluster.name = Some("eu".into());
    assert_eq!(world.run([cpu("web", 1000, 2000)]), ["Keep web 3"]);
}

#[test]
fn a_change_of_grouping_replaces_the_pull_requests() {
    let mut world = World::new();
    world.run([cpu("web", 1000, 500)]);
    world.config.pull_requests.group_by = GroupBy::Namespace;
    assert_eq!(world.run([cpu("web", 1000, 500)]), ["Close web", "Open shop 500m"]);
}

#[test]
fn groups_that_share_a_chart_key_stay_in_the_pull_request_that_is_open() {
    let mut world = World::new();
    let all = || [cpu("a", 100, 200), cpu("b", 100, 200), cpu("c", 100, 200), cpu("d", 100, 200)];
    world.run(all().into_iter().skip(1));
    let link = |names: [&str; 2]| names.map(|name| WorkloadKey::of(&cpu(name, 0, 0))).into();
    world.linked = vec![link(["a", "b"]), link(["a", "c"])];
    assert_eq!(world.run(all()), ["Close c", "Update b 200m 200m 200m", "Keep d 200m"]);
    world.linked.clear();
    assert_eq!(world.run(all()), ["Keep b 200m 200m 200m", "Keep d 200m"]);
}

#[test]
fn the_total_cap_counts_other_shards_and_an_urgent_change_passes_it() {
    let mut world = World::new();
    world.config.pull_requests.max_open_total = Some(2);
    world.run([cpu("a", 100, 200)]);
    world.branches[0].hands_off = Some(HandsOff::OtherShard);
    assert_eq!(world.run([cpu("b", 100, 900), cpu("c", 100, 200)]), ["Open b 900m", "Wait c"]);
    assert_eq!(world.run([cpu("b", 100, 900), after_oom(cpu("c", 100, 200))]), ["Open c 200m", "Keep b 900m"]);
}

#[test]
fn the_undoing_of_a_cut_outlives_its_evidence() {
    let mut world = World::new();
    let undoing = reasoned(cpu("web", 1000, 2000), |why| (why.urgent, why.regressed) = (true, true));
    assert_eq!(world.run([undoing]), ["Open web 2"]);
    for later in [held("web", Code::SmallChange), cpu("web", 1000, 1300), cpu("web", 1000, 500)] {
        assert_eq!(world.run([later]), ["Keep web 2"]);
    }
    assert_eq!(world.run([cpu("web", 1000, 3000)]), ["Update web 3"]);
}

#[test]
fn a_first_request_below_a_limit_ranges_default_is_a_cut() {
    let mut first = cpu("a", 0, 100);
    first.containers[0].current.requests.cpu = None;
    first.containers[0].default_requests.cpu = Some(Quantity::millis(500));
    let mut world = World::new();
    assert_eq!(
        world.run([first, cpu("b", 100, 120), cpu("c", 900, 600)]),
        ["Open b 120m", "Open a 100m", "Open c 600m"]
    );
    assert!(world.branches[1].marker.as_ref().unwrap().has_cut());
}
