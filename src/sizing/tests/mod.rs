//! A scene of one workload and one cluster, which each test bends in one way.

mod admission;
mod autoscaled;
mod cautions;
mod evidence;
mod fit;
mod generate;
mod guards;
mod limits;
mod operated;
mod properties;
mod several;
mod simulation;
mod usage;
mod watch;

use std::collections::BTreeSet;
use std::sync::Arc;

use jiff::{SignedDuration, Timestamp};

use super::*;
use crate::config::Policy;
use crate::model::units::days;
use crate::model::*;

fn q(text: &str) -> Quantity {
    text.parse().unwrap()
}

/// `250m/512Mi`; `-` leaves one out.
fn pair(text: &str) -> Amounts {
    let (cpu, memory) = text.split_once('/').unwrap();
    let each = |part| (part != "-").then(|| q(part));
    Amounts { cpu: each(cpu), memory: each(memory) }
}

/// Requests, then limits if there are any: `250m/512Mi -/1Gi`.
fn sizes(text: &str) -> Sizes {
    let (requests, limits) = text.split_once(' ').unwrap_or((text, "-/-"));
    Sizes { requests: pair(requests), limits: pair(limits) }
}

fn spell(sizes: Sizes) -> String {
    let side =
        |amounts: Amounts| Resource::ALL.map(|r| amounts[r].map_or("-".to_owned(), |a| a.canonical(r))).join("/");
    format!("{} {}", side(sizes.requests), side(sizes.limits)).replace(" -/-", "")
}

fn now() -> Timestamp {
    "2030-03-20T12:00:00Z".parse().unwrap()
}

fn ago(count: i64) -> Timestamp {
    now() - days(count)
}

fn id(kind: &str, name: &str) -> WorkloadId {
    WorkloadId { namespace: "shop".into(), kind: kind.into(), name: name.into() }
}

fn advice(container: &str, target: &str) -> Recommendation {
    let target = pair(target);
    Recommendation {
        container: container.into(),
        target,
        lower_bound: target,
        upper_bound: target,
        uncapped_target: target,
    }
}

fn vpa(on: &WorkloadId, target: &str) -> Vpa {
    Vpa {
        name: on.name.clone(),
        target: on.clone(),
        created: Some(ago(30)),
        update_mode: Some("Off".into()),
        recommendations: vec![advice("app", target)],
        ..Vpa::default()
    }
}

fn wildcard(edit: impl FnOnce(&mut ContainerPolicy)) -> Vec<ContainerPolicy> {
    let mut policy = ContainerPolicy { container: "*".into(), ..ContainerPolicy::default() };
    edit(&mut policy);
    vec![policy]
}

#[derive(Clone, Debug)]
struct Scene {
    subjects: Vec<Subject>,
    clusters: Vec<Cluster>,
    /// What git declares beside the workloads.
    git: Inventory,
    mode: Mode,
}

/// Deployment `web`, whose container `app` has `current` in git and `target` from a 30-day-old VPA.
fn scene(current: &str, target: &str) -> Scene {
    let mode = Mode { now: now(), preview: false, require_soak: false };
    Scene { subjects: Vec::new(), clusters: vec![Cluster::default()], git: Inventory::default(), mode }
        .and("web", current, target)
}

impl Scene {
    fn and(mut self, name: &str, current: &str, target: &str) -> Self {
        let containers = vec![Container { name: "app".into(), sizes: sizes(current), ..Container::default() }];
        let pod = PodTemplate { containers, ..PodTemplate::default() };
        let workload = Workload { id: id("Deployment", name), pod, ..Workload::default() };
        self.clusters[0].objects.vpas.push(vpa(&workload.id, target));
        self.subjects.push(Subject { environment: "prod".into(), workload, clusters: vec![0], ..Subject::default() });
        self
    }

    fn container(self, name: &str, current: &str, target: &str) -> Self {
        let container = Container { name: name.into(), sizes: sizes(current), ..Container::default() };
        self.workload(|w| w.pod.containers.push(container)).vpa(|vpa| vpa.recommendations.push(advice(name, target)))
    }

    fn with(mut self, edit: impl FnOnce(&mut Self)) -> Self {
        edit(&mut self);
        self
    }

    fn subject(self, edit: impl FnOnce(&mut Subject)) -> Self {
        self.with(|scene| edit(&mut scene.subjects[0]))
    }

    fn workload(self, edit: impl FnOnce(&mut Workload)) -> Self {
        self.subject(|subject| edit(&mut subject.workload))
    }

    fn kind(self, kind: &str) -> Self {
        self.workload(|w| w.id.kind = kind.into()).vpa(|vpa| vpa.target.kind = kind.into())
    }

    fn policy(self, edit: impl FnOnce(&mut Policy)) -> Self {
        self.subject(|subject| edit(Arc::make_mut(&mut subject.policy)))
    }

    fn past(self, edit: impl FnOnce(&mut ContainerPast)) -> Self {
        self.subject(|subject| edit(subject.past.containers.entry("app".into()).or_default()))
    }

    fn live(self, edit: impl FnOnce(&mut Inventory)) -> Self {
        self.with(|scene| edit(&mut scene.clusters[0].objects))
    }

    fn vpa(self, edit: impl FnOnce(&mut Vpa)) -> Self {
        self.live(|live| edit(&mut live.vpas[0]))
    }

    fn requests_only(self) -> Self {
        self.vpa(|vpa| vpa.policies = wildcard(|p| p.requests_only = Some(true)))
    }

    /// The cluster's template has these sizes.
    fn running(self, live: &str) -> Self {
        let mut workload = self.subjects[0].workload.clone();
        workload.pod.containers[0].sizes = sizes(live);
        self.live(|live| live.workloads = vec![workload])
    }

    fn killed(self, days_ago: i64, limit: &str) -> Self {
        let (owners, limit) = (vec![self.subjects[0].workload.id.clone()], (limit != "-").then(|| q(limit)));
        self.live(|live| live.oom_kills.push(OomKill { owners, container: "app".into(), at: ago(days_ago), limit }))
    }

    /// A live pod of Deployment `owner` on node `a`, with one container.
    fn pod(self, owner: &str, size: &str, edit: impl FnOnce(&mut Pod)) -> Self {
        let containers = vec![Container { name: "app".into(), sizes: sizes(size), ..Container::default() }];
        let mut pod =
            Pod { owners: vec![id("Deployment", owner)], node: Some("a".into()), containers, ..Pod::default() };
        edit(&mut pod);
        self.live(|live| live.pods.push(pod))
    }

    fn scaled(self, resource: Resource, container: Option<&str>) -> Self {
        let (target, utilization) = (
            id("Deployment", "web"),
            vec![Utilization { resource, container: container.map(str::to_owned), target: None, current: None }],
        );
        self.live(|live| live.scalers.push(Scaler { target, utilization, ..Scaler::default() }))
    }

    fn unreadable(self, topic: Topic) -> Self {
        let gap = Unreadable { topic, namespace: None, reason: "grant list.".into(), forbidden: true };
        self.with(|scene| scene.clusters[0].unreadable.push(gap))
    }

    fn decide(&self) -> Vec<Decision> {
        let mut subjects = self.subjects.clone();
        let workloads = subjects.iter().map(|subject| subject.workload.clone()).collect();
        let declared = Arc::new(Inventory { workloads, ..self.git.clone() });
        subjects.iter_mut().for_each(|subject| subject.declared = vec![declared.clone()]);
        decide(&subjects, &self.clusters, self.mode)
    }

    fn after(&self, decisions: &[Decision]) -> Self {
        let mut scene = self.clone();
        for (subject, decision) in scene.subjects.iter_mut().zip(decisions) {
            subject.past.remember(&subject.workload.pod);
            for (container, decided) in subject.workload.pod.containers.iter_mut().zip(&decision.containers) {
                container.sizes = decided.new;
            }
        }
        scene
    }

    /// Asserts every container's new sizes, parted by commas, exactly these findings, and that a second run is quiet.
    #[track_caller]
    fn gives(&self, want: &str, codes: &str) -> Outcome {
        let decisions = self.decide();
        let findings: Vec<Finding> = decisions.iter().flat_map(|decision| decision.findings.clone()).collect();
        assert_eq!(spell_all(&decisions), want, "{findings:#?}");
        let found: BTreeSet<&str> = findings.iter().map(|finding| finding.code.name()).collect();
        assert_eq!(found, codes.split_whitespace().collect(), "{findings:#?}");
        assert_eq!(spell_all(&self.after(&decisions).decide()), want, "a second run changes more");
        Outcome { reasoning: decisions[0].containers[0].reasoning.clone(), findings }
    }
}

fn spell_all(decisions: &[Decision]) -> String {
    let containers = decisions.iter().flat_map(|decision| &decision.containers);
    containers.map(|container| spell(container.new)).collect::<Vec<_>>().join(", ")
}

struct Outcome {
    findings: Vec<Finding>,
    /// Of the first container.
    reasoning: PerResource<Reasoning>,
}

impl Outcome {
    #[track_caller]
    fn says(self, words: &str) -> Self {
        assert!(self.findings.iter().any(|finding| finding.message.contains(words)), "{words}: {:#?}", self.findings);
        self
    }
}

fn percent(text: &str) -> crate::config::Percent {
    text.parse().unwrap()
}

const OFF: SignedDuration = SignedDuration::ZERO;

#[test]
fn the_trace_leads_from_the_target_to_the_result() {
    let scene = scene("1/1Gi 2/-", "2002m/1Gi").policy(|p| {
        p.resources.cpu.headroom = percent("10%");
        p.max_pod.cpu = Some(q("2"));
    });
    let steps = scene.gives("2/1Gi 2500m/-", "capped").reasoning.cpu.steps;
    let told: Vec<_> = steps.iter().map(|step| (step.rule, step.value.unwrap(), step.setting.as_deref())).collect();
    let want = [
        ("target", q("2002m"), None),
        ("headroom", q("2202.2m"), Some("policy.cpu.headroom")),
        ("round", q("2205m"), Some("policy.cpu.roundTo")),
        ("capped", q("2"), Some("policy.maxPod.cpu")),
        ("limit", q("2"), Some("policy.cpu.limit")),
    ];
    assert_eq!(told, want);
}

#[test]
fn one_finding_names_what_a_snapshot_lacks() {
    let mut scene = scene("1/1Gi", "1/1Gi");
    assert_eq!(data_gaps(&scene.subjects, &scene.clusters), []);
    scene.clusters[0].absent = [Topic::Pods, Topic::Nodes, Topic::GitOps].into();
    let [finding] = &data_gaps(&scene.subjects, &scene.clusters)[..] else { panic!() };
    assert!(finding.message.contains("has no pods, nodes, so"), "{finding:?}");
}

#[test]
fn the_docs_explain_every_finding() {
    let page = include_str!("../../../docs/reference/findings.md");
    let rows: Vec<Vec<&str>> =
        page.lines().filter(|line| line.starts_with("| `")).map(|l| l.split(" | ").collect()).collect();
    let listed: BTreeSet<&str> = rows.iter().map(|row| row[0].trim_matches(['|', ' ', '`'])).collect();
    assert_eq!(listed, Code::ALL.iter().map(|code| code.name()).collect());
    assert!(rows.iter().all(|row| row.len() == 4), "each row has a code, a severity, a meaning and a remedy");
}
