use super::*;
use crate::model::{
    Amounts, Cause, Change, Container, LimitRange, LimitRule, PodTemplate, Proof, RepoPath, Sizes, Topic, Unreadable,
    Workload, WorkloadId,
};

/// A pull request that changes the workload `web` of the app `shop`.
pub struct Case {
    pub mode: Automerge,
    pub plan: Plan,
    pub findings: Vec<Finding>,
    pub subjects: Vec<Subject>,
    pub clusters: Vec<Cluster>,
}

/// CPU as `request/limit`, with `-` for none.
fn cpu(text: &str) -> Sizes {
    let (request, limit) = text.split_once('/').unwrap();
    let amounts = |text: &str| Amounts { cpu: text.parse().ok(), memory: None };
    Sizes { requests: amounts(request), limits: amounts(limit) }
}

pub fn workload(name: &str, sizes: &[Sizes]) -> Workload {
    let container = |(at, &sizes): (usize, &Sizes)| Container { name: format!("c{at}"), sizes, ..Container::default() };
    let pod = PodTemplate { containers: sizes.iter().enumerate().map(container).collect(), ..PodTemplate::default() };
    let id = WorkloadId { namespace: "prod".into(), kind: "Deployment".into(), name: name.into() };
    Workload { id, pod, ..Workload::default() }
}

pub fn subject(workload: Workload) -> Subject {
    Subject { environment: "prod".into(), app: "shop".into(), workload, clusters: vec![0], ..Subject::default() }
}

pub fn changes(workload: &WorkloadId, container: &str, from: Sizes, to: Sizes) -> Vec<Change> {
    let change = |field| Change {
        environment: "prod".into(),
        app: "shop".into(),
        workload: workload.clone(),
        container: container.into(),
        field,
        from: from[field],
        to: to[field],
        file: RepoPath::root(),
        cause: Cause::Sizing,
    };
    from.differences(&to).map(change).collect()
}

pub fn proven(changes: Vec<Change>) -> Plan {
    let proof = Proof { app: "shop".into(), renderer: Engine::Kustomize, objects: 1, derived: vec![], notes: vec![] };
    Plan { changes, proofs: vec![proof], ..Plan::default() }
}

pub fn unreadable(topic: Topic) -> Unreadable {
    Unreadable { topic, namespace: None, reason: String::new(), forbidden: true }
}

impl Case {
    fn new(from: &str, to: &str) -> Self {
        let web = workload("web", &[cpu(from)]);
        let plan = proven(changes(&web.id, "c0", cpu(from), cpu(to)));
        let (subjects, clusters) = (vec![subject(web)], vec![Cluster::default()]);
        Self { mode: Automerge::Rises, plan, findings: vec![], subjects, clusters }
    }

    fn with(mut self, edit: impl FnOnce(&mut Self)) -> Self {
        edit(&mut self);
        self
    }

    fn running(self, name: &str, sizes: &str) -> Self {
        self.with(|case| case.clusters[0].objects.workloads.push(workload(name, &[cpu(sizes)])))
    }

    pub fn verdict(&self) -> Permission {
        decide(&Facts {
            mode: self.mode,
            plan: &self.plan,
            findings: &self.findings,
            subjects: &Vec::from_iter(&self.subjects),
            clusters: &self.clusters,
            needs_person: None,
            is_draft: false,
            is_disputed: false,
            is_cancelled: false,
        })
    }

    fn is_allowed(&self) -> bool {
        self.verdict() == Permission::Allowed
    }

    #[track_caller]
    fn is_barred_for(&self, words: &str) {
        let verdict = self.verdict();
        assert!(matches!(&verdict, Permission::Barred(bar) if bar.to_string().contains(words)), "{verdict:?}");
    }
}

#[test]
fn a_rise_leaves_no_less_than_git_gives() {
    for (from, to) in [("1/-", "2/-"), ("-/-", "1/-"), ("1/2", "1/3"), ("1/2", "1/-"), ("-/2", "2/2"), ("1/0", "2/0")] {
        assert!(Case::new(from, to).is_allowed(), "{from} to {to}");
    }
    for (from, to) in [("2/-", "1/-"), ("-/2", "1/2"), ("1/-", "1/4"), ("1/0", "1/4"), ("-/2", "-/-"), ("1/4", "2/3")] {
        Case::new(from, to).is_barred_for("more than rises");
        assert!(Case::new(from, to).with(|case| case.mode = Automerge::All).is_allowed());
    }
    assert_eq!(Case::new("1/-", "2/-").with(|case| case.mode = Automerge::Off).verdict(), Permission::Off);
}

#[test]
fn a_rise_leaves_no_less_than_a_limit_range_gives() {
    let default = cpu("500m/2");
    let rule = LimitRule { default_request: default.requests, default_limit: default.limits, ..LimitRule::default() };
    let range = LimitRange { namespace: "prod".into(), container: vec![rule], ..LimitRange::default() };
    let case = |from, to| Case::new(from, to).with(|case| case.clusters[0].objects.limit_ranges.push(range.clone()));
    assert!(case("-/-", "1/-").is_allowed());
    case("-/-", "250m/-").is_barred_for("more than rises");
    case("1/4", "1/-").is_barred_for("more than rises");
}

#[test]
fn a_rise_leaves_no_workload_of_the_app_less_than_it_runs_with() {
    assert!(Case::new("1/4", "2/4").running("web", "2/4").is_allowed());
    Case::new("1/4", "2/4").running("web", "3/4").is_barred_for("`requests.cpu` of `c0` in Deployment prod/web");
    Case::new("1/4", "2/4").running("web", "1/8").is_barred_for("`limits.cpu`");
    Case::new("1/4", "2/4").running("web", "1/-").is_barred_for("`limits.cpu`");
    let beside = |case: &mut Case| case.subjects.push(subject(workload("worker", &[cpu("1/-")])));
    Case::new("1/-", "2/-").with(beside).running("worker", "2/-").is_barred_for("prod/worker");
}

#[test]
fn what_is_unread_makes_no_rise() {
    let rise = || Case::new("1/-", "2/-");
    let lacking = |topic| move |case: &mut Case| case.clusters[0].unreadable.push(unreadable(topic));
    rise().with(lacking(Topic::Workloads)).is_barred_for("the live Deployment");
    rise().with(|case| case.subjects[0].unread.push("us".into())).is_barred_for("cluster `us`");
    assert!(rise().with(lacking(Topic::LimitRanges)).is_allowed());
    Case::new("-/-", "2/-").with(lacking(Topic::LimitRanges)).is_barred_for("LimitRanges");
    let secret = |case: &mut Case| case.findings.push(Finding::new(Code::SecretValues, "").app("shop"));
    rise().with(secret).is_barred_for("a source of the values");
    assert!(rise().with(secret).running("web", "1/-").is_allowed());
}

#[test]
fn a_warning_sign_bars_only_its_own_workload_and_an_unused_environment_bars_all() {
    let case = || Case::new("1/-", "2/-").with(|case| case.mode = Automerge::All);
    let on = |code, name| Finding::new(code, "It stops all pods.").workload(&workload(name, &[]).id);
    for (code, rule) in WARNING_SIGNS {
        case().with(|case| case.plan.findings.push(on(code, "web"))).is_barred_for(rule);
        assert!(case().with(|case| case.plan.findings.push(on(code, "worker"))).is_allowed());
        assert!(case().with(|case| case.findings.push(on(code, "web").environment("staging"))).is_allowed());
    }
    case().with(|case| case.plan.findings.push(on(Code::Caution, "worker"))).is_barred_for("prod/worker");
    assert!(case().with(|case| case.findings.push(on(Code::Caution, "worker"))).is_allowed());
    case().with(|case| case.findings.push(on(Code::Caution, "web"))).is_barred_for("prod/web: It stops all pods");
    case().with(|case| case.findings.push(Finding::new(Code::Caution, "").app("shop"))).is_barred_for("side effect");
    let unread = Finding::new(Code::RenderFailed, "argocd/prod.yaml:22: not valid YAML");
    case().with(|case| case.findings.push(unread.clone())).is_barred_for("argocd/prod.yaml:22");
    assert!(case().with(|case| case.findings.push(unread.app("other"))).is_allowed());
    let unused = Finding::new(Code::UnusedConfig, "").environment("production");
    case().with(|case| case.findings.push(unused)).is_barred_for("matches nothing (`production`)");
    case().with(|case| case.plan.proofs[0].renderer = Engine::BuiltIn).is_barred_for("built-in reader");
}

#[test]
fn an_operators_object_needs_a_person_even_with_no_caution() {
    let case = Case::new("1/-", "2/-");
    assert_eq!(case.verdict(), Permission::Allowed);
    let operated = case.with(|case| case.subjects[0].workload.operated = Some(Box::default()));
    assert_eq!(operated.verdict(), Permission::Barred(Bar::new("it changes an operator's object")));
}
