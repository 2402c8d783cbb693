//! `plan`, `apply` and `explain` on a snapshot.

use serde_json::{Value, json};

use crate::harness::{Repo, container, deployment, hours_ago, vpa, yaml};

fn web(requests: &str) -> Value {
    let mut web = deployment("web", &[container("app", requests, "")]);
    web["spec"]["replicas"] = json!(4);
    web
}

/// The repository, and a snapshot in which prod needs less than git asks for.
fn oversized() -> (Repo, String) {
    let repo = Repo::with_overlays(&[web("1/1Gi")]);
    let snapshot = repo.snapshot(&[vpa("prod", "web", &[("app", "250m/512Mi")])]);
    (repo, snapshot)
}

#[test]
fn plan_gives_the_documented_json_and_writes_nothing() {
    let (repo, snapshot) = oversized();
    let report = repo.run(&["plan", "--snapshot", &snapshot, "--output", "json"]).exits(0).json();
    let documented = json!({
        "environment": "prod", "namespace": "prod", "kind": "Deployment", "name": "web", "container": "app",
        "field": "requests.cpu", "from": "1", "to": "250m", "file": "overlays/prod/rightsized.yaml", "percent": -75.0,
    });
    for (key, value) in documented.as_object().unwrap() {
        assert_eq!(&report["changes"][0][key], value, "{key}");
    }
    assert_eq!(report["version"], 1);
    assert_eq!(
        (&report["totals"]["cores"]["net"], &report["totals"]["gibibytes"]["net"]),
        (&json!(-3.0), &json!(-2.0))
    );
    assert_eq!((&report["proofs"][0]["app"], &report["coverage"]["vpas"]), (&json!("overlays/prod"), &json!(1)));
    assert!(repo.is_clean());
}

#[test]
fn prices_add_money_to_every_form() {
    let (repo, snapshot) = oversized();
    repo.write(".rightsizer.yml", "prices: {perCoreMonth: 20, perGiBMonth: 2.5, currency: EUR}");
    for form in ["text", "markdown"] {
        let run = repo.run(&["plan", "--snapshot", &snapshot, "-o", form]).exits(0);
        assert!(!run.says(&["-75%", "frees 3 cores and 2 GiB", "65.00 EUR a month"]).stdout.contains('\u{1b}'));
    }
    assert_eq!(repo.run(&["plan", "--snapshot", &snapshot, "-o", "json"]).json()["totals"]["monthlyCost"], -65.0);
}

#[test]
fn check_fails_until_the_plan_is_applied() {
    let (repo, snapshot) = oversized();
    repo.run(&["plan", "--check", "--snapshot", &snapshot]).exits(3);
    repo.run(&["apply", "--snapshot", &snapshot]).exits(0).says(&["wrote overlays/prod/rightsized.yaml"]);
    assert!(repo.read("overlays/prod/rightsized.yaml").contains("250m"));
    repo.commit("Apply");
    repo.run(&["plan", "--check", "--snapshot", &snapshot]).exits(0).says(&["Nothing to change"]);
    repo.run(&["apply", "--snapshot", &snapshot]).exits(0);
    assert!(repo.is_clean());
}

#[test]
fn a_young_vpa_gives_provisional_values_only_on_request() {
    let repo = Repo::with_overlays(&[web("1/1Gi")]);
    let mut young = vpa("prod", "web", &[("app", "250m/512Mi")]);
    young["metadata"]["creationTimestamp"] = json!(hours_ago(1));
    let snapshot = repo.snapshot(&[young]);
    repo.run(&["plan", "--check", "--snapshot", &snapshot]).exits(0).says(&["No changes yet", "--preview"]);
    for form in ["text", "markdown"] {
        repo.run(&["plan", "--preview", "--snapshot", &snapshot, "-o", form]).exits(0).says(&["250m", "provisional"]);
    }
    assert_eq!(repo.run(&["plan", "--preview", "--snapshot", &snapshot, "-o", "json"]).json()["provisional"], true);
}

#[test]
fn no_vpas_is_said_plainly() {
    let repo = Repo::with_overlays(&[web("1/1Gi")]);
    let run = repo.run(&["plan", "--snapshot", &repo.snapshot(&[])]).exits(0).says(&["No VerticalPodAutoscalers"]);
    assert!(!run.stdout.contains("Nothing to change"));
}

#[test]
fn a_silent_recommender_and_a_held_change_are_not_good_news() {
    let repo = Repo::with_overlays(&[web("1/1Gi")]);
    let plan = |targets| repo.run(&["plan", "--snapshot", &repo.snapshot(&[vpa("prod", "web", targets)])]).exits(0);
    plan(&[]).says(&["No VerticalPodAutoscaler has a recommendation"]);
    repo.write(".rightsizer.yaml", "policy: {maxPod: {cpu: 1}}");
    plan(&[("app", "4/1Gi")]).says(&["what would change is held"]);
}

#[test]
fn offline_apply_only_prunes_and_yields() {
    let repo = Repo::with_overlays(&[web("1/1Gi"), deployment("old", &[container("app", "1/1Gi", "")])]);
    let vpas = ["web", "old"].map(|name| vpa("prod", name, &[("app", "250m/512Mi")]));
    repo.run(&["apply", "--snapshot", &repo.snapshot(&vpas)]).exits(0);
    repo.commit("Apply");
    repo.run(&["apply", "--offline"]).exits(0).says(&["No override needs"]);
    assert!(repo.is_clean());

    repo.write("base/app.yaml", &yaml(&[web("2/1Gi")])).commit("Raise web, and remove old");
    let report = repo.run(&["apply", "--offline", "-o", "json"]).exits(0).json();
    assert_eq!((report["changes"].as_array().unwrap().len(), &report["findings"]), (1, &json!([])));
    assert_eq!((&report["changes"][0]["to"], &report["changes"][0]["cause"]), (&json!("2"), &json!("yield")));
    assert_eq!((&report["pruned"][0]["name"], &report["totals"]["cores"]["net"]), (&json!("old"), &json!(7.0)));
    let overrides = repo.read("overlays/prod/rightsized.yaml");
    assert!(overrides.contains("512Mi") && !overrides.contains("250m") && !overrides.contains("name: old"));
}

#[test]
fn explain_shows_the_trace_and_the_line_in_every_form() {
    let (repo, snapshot) = oversized();
    repo.write(".rightsizer.yaml", "policy: {cpu: {headroom: 20%}}");
    let line = repo.read("base/app.yaml").lines().position(|line| line.contains("cpu:")).unwrap() + 1;
    for form in ["text", "markdown"] {
        let run = repo.run(&["explain", "prod/web", "--snapshot", &snapshot, "-o", form]).exits(0);
        run.says(&["250m", "300m", "policy.cpu.headroom", &format!("base/app.yaml:{line}"), "█"]);
    }
    let report = repo.run(&["explain", "prod/deployment/web", "--snapshot", &snapshot, "-o", "json"]).exits(0).json();
    let cpu = &report["workloads"][0]["containers"][0]["resources"][0];
    assert_eq!(cpu["request"], json!({ "from": "1", "to": "300m", "file": "base/app.yaml", "line": line }));
    assert_eq!((&cpu["steps"][0]["value"], &cpu["steps"][1]["rule"]), (&json!("250m"), &json!("headroom")));
}

#[test]
fn explain_says_what_holds_a_value_and_what_it_cannot_find() {
    let repo = Repo::with_overlays(&[web("260m/1Gi")]);
    let snapshot = repo.snapshot(&["web", "stray"].map(|name| vpa("prod", name, &[("app", "250m/1Gi")])));
    let explain = |name| repo.run(&["explain", name, "--snapshot", &snapshot]);
    explain("prod/web").exits(0).says(&["held by small-change", "policy.cpu.min"]);
    explain("prod/stray").exits(0).says(&["not-in-git"]);
    explain("prod/wbe").exits(2).says(&["did you mean `prod/web`"]);
}

#[test]
fn explain_follows_a_rollout_to_the_template_that_it_borrows() {
    let spec = json!({ "workloadRef": { "apiVersion": "apps/v1", "kind": "Deployment", "name": "web" } });
    let rollout = json!({ "apiVersion": "argoproj.io/v1alpha1", "kind": "Rollout", "metadata": { "name": "canary" }, "spec": spec });
    let repo = Repo::with_overlays(&[web("1/1Gi"), rollout]);
    let mut vpa = vpa("prod", "canary", &[("app", "250m/512Mi")]);
    vpa["spec"]["targetRef"]["kind"] = json!("Rollout");
    let run = repo.run(&["explain", "prod/canary", "--snapshot", &repo.snapshot(&[vpa])]).exits(0);
    assert!(!run.says(&["Deployment prod/web", "1 -> 250m"]).stdout.contains("staging"));
}
