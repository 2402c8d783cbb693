//! Reports of hand-made plans.

use jiff::SignedDuration;
use serde_json::{Value, json};

use super::*;
use crate::config::Prices;
use crate::model::*;

fn q(text: &str) -> Quantity {
    text.parse().unwrap()
}

fn id(name: &str) -> WorkloadId {
    WorkloadId { namespace: "shop".into(), kind: "Deployment".into(), name: name.into() }
}

fn prices() -> Prices {
    Prices { per_core_month: 20.0, per_gib_month: 3.0, currency: "EUR".into() }
}

/// Each workload has three pods, whose CPU falls from 1 to 250m and whose memory rises from 1Gi to 1536Mi.
fn plan(names: impl IntoIterator<Item = String>) -> Plan {
    let mut plan = Plan::default();
    for name in names {
        let mut container = ContainerDecision { name: "app".into(), ..Default::default() };
        for (resource, from, to) in [(Resource::Cpu, "1", "250m"), (Resource::Memory, "1Gi", "1536Mi")] {
            (container.current.requests[resource], container.new.requests[resource]) = (Some(q(from)), Some(q(to)));
            container.reasoning[resource].evidence = Some(Evidence {
                target: q(to),
                lower_bound: Some(q(to).scale(4, 5)),
                upper_bound: Some(q(to).times(2)),
                history: SignedDuration::from_hours(30 * 24),
                recent_days: vec![None, Some(q(to).scale(1, 7)), None, Some(q(to).scale(4, 7)), None],
                ..Default::default()
            });
            plan.changes.push(Change {
                environment: "prod".into(),
                app: "overlays/prod".into(),
                workload: id(&name),
                container: "app".into(),
                field: Field::request(resource),
                from: Some(q(from)),
                to: Some(q(to)),
                file: RepoPath::new("overlays/prod/rightsized.yaml").unwrap(),
                cause: Cause::Sizing,
            });
        }
        let finding = Finding::new(Code::Hpa, format!("{name} scales on `cpu`"));
        plan.findings.push(finding.environment("prod").workload(&id(&name)).container("proxy"));
        let (environment, app) = ("prod".into(), "overlays/prod".into());
        let (workload, containers) = (id(&name), vec![container]);
        plan.decisions.push(Decision { environment, app, workload, replicas: 3, containers, findings: vec![] });
    }
    let app = "overlays/prod".into();
    plan.proofs.push(Proof { app, renderer: Engine::Kustomize, objects: 4, derived: vec![], notes: vec![] });
    plan
}

fn web() -> Plan {
    plan(["web".to_owned()])
}

fn pull_request(plan: &Plan, max_bytes: usize) -> PullRequestText {
    Report::new(plan, Some(&prices())).pull_request(&Templates::builtin(), "overlays/prod", max_bytes).unwrap()
}

fn assert_holds(text: &str, parts: &[&str]) {
    for part in parts {
        assert!(text.contains(part), "no {part:?} in:\n{text}");
    }
}

#[test]
fn a_pull_request_says_what_why_and_how_much() {
    let text = pull_request(&web(), 60_000);
    assert_eq!(text.title, "Resize web in prod: frees 2.25 cores and adds 1.5 GiB");
    assert_holds(
        &text.body,
        &[
            "| Deployment `shop/web` ×3 | `app` | requests.cpu | 1 | **250m** | -75% | 250m (200m–500m) | 30d | `▂·▅█` |\n",
            "saves about 40.50 EUR a month",
            "### Left alone\n\n- `hpa` **Deployment shop/web, proxy**: web scales on `cpu`\n",
            "with kustomize",
        ],
    );
    assert_holds(&text.commit_message, &[&text.title, "Deployment shop/web, app: requests.memory 1Gi -> 1536Mi\n"]);
}

#[test]
fn money_needs_prices() {
    let report = Report::new(&web(), None);
    assert_eq!(report.json()["totals"]["monthlyCost"], Value::Null);
    assert_eq!(report.json()["totals"]["cores"], json!({ "added": 0.0, "freed": 2.25, "net": -2.25 }));
    assert!(!report.text().contains("month"));
}

#[test]
fn a_first_request_counts_from_the_limit() {
    let mut plan = web();
    plan.changes[0].from = None;
    plan.decisions[0].containers[0].current.requests.cpu = None;
    plan.decisions[0].containers[0].current.limits.cpu = Some(q("2"));
    let json = Report::new(&plan, None).json();
    assert_eq!(json["changes"][0].get("from"), Some(&Value::Null));
    assert_eq!(json["totals"]["cores"]["net"], -5.25);
}

#[test]
fn an_oom_kill_comes_first() {
    let mut plan = web();
    plan.decisions[0].containers[0].reasoning.memory.urgent = true;
    plan.findings.push(Finding::new(Code::Quota, "full"));
    plan.findings.push(Finding::new(Code::Oom, "killed"));
    let text = pull_request(&plan, 60_000);
    let at = |part: &str| text.body.find(part).unwrap();
    assert!(text.title.ends_with("after an OOM kill"));
    assert!(at("Urgent") < at("killed") && at("killed") < at("full") && at("full") < at("requests.memory"));
    assert!(at("requests.memory") < at("requests.cpu"));
}

#[test]
fn soaking_cuts_have_a_worth_and_a_date() {
    let mut plan = web();
    let cut = PendingCut { to: q("512Mi"), opens: "2030-01-09T10:00:00Z".parse().unwrap() };
    plan.decisions[0].containers[0].reasoning.memory.soaking = Some(cut);
    for text in [pull_request(&plan, 60_000).body, Report::new(&plan, Some(&prices())).text()] {
        assert_holds(&text, &["frees 3 GiB", "9.00 EUR", "2030-01-09"]);
    }
}

#[test]
fn a_long_body_loses_background_first_and_only_whole_rows() {
    let plan = plan((0..100).map(|number| format!("web-{number}")));
    let whole = pull_request(&plan, usize::MAX).body;
    let trimmed = pull_request(&plan, whole.len() - 1).body;
    assert!(trimmed.len() < whole.len() && trimmed.matches("requests.cpu").count() == 100);
    let short = pull_request(&plan, 5000).body;
    assert!((4500..=5000).contains(&short.len()));
    assert!(short.lines().filter(|line| line.starts_with('|')).all(|row| whole.contains(&format!("{row}\n"))));
    assert_holds(&short, &["more changes do not fit", "frees 225 cores", "### Proof", "</sub>"]);
}

#[test]
fn hundreds_of_findings_stay_short_on_a_terminal() {
    let plan = Plan { changes: vec![], ..plan((0..300).map(|number| format!("web-{number}"))) };
    let report = Report::new(&plan, None);
    assert!(report.text().lines().count() < 20);
    assert_holds(&report.text(), &["(300)", "and 297 more"]);
    assert_holds(&report.full_text(), &["web-299"]);
}

#[test]
fn no_vpas_is_not_good_news() {
    let with =
        |vpas| Plan { coverage: Coverage { apps: 1, vpas, workloads: 1, ..Default::default() }, ..Plan::default() };
    assert_holds(&Report::new(&with(0), None).text(), &["No VerticalPodAutoscalers were found"]);
    assert_holds(&Report::new(&with(1), None).text(), &["Nothing to change"]);
}

#[test]
fn names_add_no_markup_in_any_template() {
    let plan = plan(["x` @team <!-- m --> |\n# [a](https://b) \u{1b}[2J".to_owned()]);
    let own =
        Templates::with(&[("body", "{{ subject }} {{ changes | map(attribute='name') | join(', ') }} {{ changes }}")]);
    for templates in [Templates::builtin(), own.unwrap()] {
        let text = Report::new(&plan, None).pull_request(&templates, "g", 60_000).unwrap();
        assert!(!text.body.contains("<!--") && !text.body.contains("[a]("), "{}", text.body);
        for shown in [text.title, text.commit_message] {
            assert!(!shown.contains("@team") && !shown.contains('\u{1b}') && !shown.contains("\n#"), "{shown}");
        }
    }
}

#[test]
fn a_users_template_can_wrap_the_report_and_its_mistakes_are_named() {
    let render =
        |source: &str| Report::new(&web(), None).pull_request(&Templates::with(&[("body", source)])?, "g", 9999);
    let body = render("\u{feff}cc @sre for {{ environment }}\r\n{% include 'report.md' %}").unwrap().body;
    assert!(body.starts_with("cc @sre for prod\n") && body.contains("requests.cpu"));
    for broken in ["{{ enviroment }}", "\n{% if %}"] {
        let error = render(broken).unwrap_err();
        assert!(error.is::<BadInput>() && error.to_string().contains("templates.body"), "{error}");
    }
}

#[test]
fn a_first_request_counts_from_the_limit_or_default_that_stood_in_for_it() {
    for (limit, default) in [(Some(q("2")), None), (None, Some(q("2")))] {
        let mut plan = web();
        let container = &mut plan.decisions[0].containers[0];
        (container.current.requests.cpu, plan.changes[0].from) = (None, None);
        (container.current.limits.cpu, container.default_requests.cpu) = (limit, default);
        let json = Report::new(&plan, None).json();
        let row = &json["changes"][0];
        assert_eq!((&row["from"], &row["impliedFrom"], &row["percent"]), (&Value::Null, &json!("2"), &json!(-87.5)));
        assert_eq!(json["totals"]["cores"]["freed"], 5.25);
        assert_holds(&pull_request(&plan, 60_000).body, &["-88%", "unset meant 2"]);
    }
}
