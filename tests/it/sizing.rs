//! Sizing rules that need the whole program: git's history, objects that are only in git, and several environments.

use std::process::Command;

use serde_json::{Value, json};

use crate::harness::{Repo, Run, container, deployment, git, hours_ago, rightsizer, vpa, yaml};
use crate::support::forge::TestForge;

fn web(requests: &str) -> Value {
    deployment("web", &[container("app", requests, "")])
}

fn wants(target: &str) -> Value {
    vpa("prod", "web", &[("app", target)])
}

fn plan(repo: &Repo, cluster: &[Value]) -> Run {
    repo.run(&["plan", "--snapshot", &repo.snapshot(cluster), "--output", "json"]).exits(0)
}

/// Each change as `namespace field value`.
fn changes(run: &Run) -> Vec<String> {
    let tell = |change: &Value| ["namespace", "field", "to"].map(|key| change[key].as_str().unwrap()).join(" ");
    run.json()["changes"].as_array().unwrap().iter().map(tell).collect()
}

fn commit_days_ago(repo: &Repo, days: i64, requests: &str) -> String {
    repo.write("deploy/base/app.yaml", &yaml(&[web(requests)]))
        .write("deploy/base/kustomization.yaml", "resources: [app.yaml]\n");
    repo.write("deploy/prod/kustomization.yaml", "namespace: prod\nresources: [../base]\n").git(&["add", "-A"]);
    let mut commit = Command::new("git");
    commit
        .env_clear()
        .envs(std::env::var_os("PATH").map(|path| ("PATH", path)))
        .env("GIT_COMMITTER_DATE", hours_ago(24 * days));
    commit.current_dir(repo.path()).args([
        "-c",
        "user.name=Test",
        "-c",
        "user.email=test@example.com",
        "commit",
        "-qm",
        "Size",
    ]);
    Run::of(&mut commit).exits(0);
    repo.git(&["rev-parse", "--short=12", "HEAD"])
}

/// A person raised the CPU 20 days ago and the memory 3 days ago. Also gives those commits.
fn raised_twice() -> (Repo, String, String) {
    let repo = Repo::new();
    commit_days_ago(&repo, 90, "500m/600Mi");
    let (cpu, memory) = (commit_days_ago(&repo, 20, "1/600Mi"), commit_days_ago(&repo, 3, "1/1Gi"));
    (repo, cpu, memory)
}

#[test]
fn a_recent_raise_holds_and_an_older_one_is_named() {
    let (repo, cpu, memory) = raised_twice();
    let snapshot = repo.snapshot(&[wants("250m/512Mi")]);
    for directory in [".", "deploy"] {
        let run = repo.run(&["plan", "--repo", directory, "--snapshot", &snapshot, "--output", "json"]).exits(0);
        assert_eq!(changes(&run), ["prod requests.cpu 250m"]);
        run.says(&["cooldown", &memory, "undoes-raise", &cpu]);
    }
}

#[test]
fn a_shallow_clone_that_cannot_be_deepened_holds_falls_but_not_rises() {
    let (repo, ..) = raised_twice();
    git(&repo.beside(""), &["clone", "-q", "--depth=1", &format!("file://{}", repo.path().display()), "shallow"]);
    git(&repo.beside("shallow"), &["remote", "remove", "origin"]);
    let mut command = rightsizer(&["plan", "--snapshot", &repo.snapshot(&[wants("250m/2Gi")]), "--output", "json"]);
    let run = Run::of(command.current_dir(repo.beside("shallow"))).exits(0).says(&["cooldown", "fetch-depth: 0"]);
    assert_eq!(changes(&run), ["prod requests.memory 2Gi"]);
}

#[test]
#[ignore = "needs gitea; run scripts/test"]
fn a_shallow_clone_is_deepened() {
    let ((repo, _, memory), forge) = (raised_twice(), TestForge::gitea());
    repo.commit("Later");
    forge.push(repo.path(), &["main"]);
    git(&repo.beside(""), &["clone", "-q", "--depth=1", &forge.person_url(), "shallow"]);
    let mut command = rightsizer(&["plan", "--snapshot", &repo.snapshot(&[wants("250m/512Mi")]), "--output", "json"]);
    let run = Run::of(command.current_dir(repo.beside("shallow"))).exits(0).says(&["cooldown", &memory]);
    assert_eq!(changes(&run), ["prod requests.cpu 250m"]);
    assert_eq!(git(&repo.beside("shallow"), &["status", "--porcelain"]), "");
}

#[test]
fn a_reverted_cut_is_not_proposed_again() {
    let (repo, cut) = (Repo::with_overlays(&[web("1/1Gi")]), [wants("250m/512Mi")]);
    repo.run(&["apply", "--snapshot", &repo.snapshot(&cut)]).exits(0);
    repo.commit("Cut");
    repo.git(&["revert", "--no-edit", "HEAD"]);
    assert_eq!(changes(&plan(&repo, &cut).says(&["cooldown"])), [""; 0]);
}

#[test]
fn guards_read_what_is_only_in_git() {
    let object = |api: &str, kind: &str, spec| json!({"apiVersion": api, "kind": kind, "metadata": {"name": "rule"}, "spec": spec});
    let keda = json!({"scaleTargetRef": {"name": "web"}, "triggers": [{"type": "cpu", "metricType": "Utilization"}]});
    let cases = [
        (object("keda.sh/v1alpha1", "ScaledObject", keda), "hpa", vec!["prod requests.memory 4Gi"]),
        (object("v1", "ResourceQuota", json!({"hard": {"memory": "3Gi"}})), "quota", vec!["prod requests.cpu 250m"]),
        (
            object("v1", "LimitRange", json!({"limits": [{"type": "Container", "max": {"memory": "2Gi"}}]})),
            "capped",
            vec!["prod requests.cpu 250m", "prod requests.memory 2Gi"],
        ),
    ];
    for (rule, code, want) in cases {
        let run = plan(&Repo::with_overlays(&[web("1/1Gi"), rule]), &[wants("250m/4Gi")]);
        assert_eq!(changes(&run), want);
        assert!(run.codes().iter().any(|found| found == code), "{}", run.stdout);
    }
}

#[test]
fn an_inheriting_environment_follows_until_it_has_a_recommendation() {
    let repo = Repo::with_overlays(&[web("1/1Gi")]);
    let config = "environments:\n  prod: {apps: [{path: overlays/prod}]}\n  staging: {inherit: prod, apps: [{path: overlays/staging}]}\n";
    repo.write(".rightsizer.yaml", config);
    repo.run(&["apply", "--snapshot", &repo.snapshot(&[wants("2/1Gi")])]).exits(0);
    repo.commit("Size");
    assert_eq!(changes(&plan(&repo, &[wants("3/1Gi")])), ["prod requests.cpu 3", "staging requests.cpu 3"]);
    assert_eq!(
        changes(&plan(&repo, &[wants("3/1Gi"), vpa("staging", "web", &[("app", "2/1Gi")])])),
        ["prod requests.cpu 3"]
    );
}

#[test]
fn a_new_vpa_says_when_it_will_act_and_a_preview_shows_what() {
    let (repo, mut new) = (Repo::with_overlays(&[web("1/1Gi")]), wants("250m/1Gi"));
    new["metadata"]["creationTimestamp"] = hours_ago(1).into();
    let week_later = hours_ago(1 - 7 * 24);
    assert_eq!(changes(&plan(&repo, &[new.clone()]).says(&["young", &week_later[..10]])), [""; 0]);
    let preview = repo.run(&["plan", "--preview", "--snapshot", &repo.snapshot(&[new]), "--output", "json"]).exits(0);
    assert_eq!(changes(&preview), ["prod requests.cpu 250m"]);
}

#[test]
fn a_request_rises_beside_a_limit_of_zero() {
    let repo = Repo::with_overlays(&[deployment("web", &[container("app", "100m/1Gi", "0/-")])]);
    let run = plan(&repo, &[wants("400m/1Gi")]);
    assert_eq!(run.json()["changes"].as_array().unwrap().len(), 1, "{run:?}");
    assert_eq!(run.json()["changes"][0]["to"], "400m");
}
