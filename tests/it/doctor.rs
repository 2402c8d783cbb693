//! `rightsizer doctor`: every failure is found in one run, with its fix, and nothing is written.

use serde_json::json;

use crate::harness::{Repo, Run, container, deployment, hours_ago, rightsizer, vpa};
use crate::support::apiserver::ApiServer;
use crate::support::forge::TestForge;

fn repo() -> Repo {
    Repo::with_overlays(&[deployment("web", &[container("app", "1/1Gi", "")])])
}

/// The checks that did not pass, as `NAME STATUS`.
fn troubles(run: &Run) -> Vec<String> {
    let checks = run.json()["checks"].take();
    let troubled = checks.as_array().unwrap().iter().filter(|check| check["status"] != "ok");
    troubled.map(|check| format!("{} {}", check["check"], check["status"]).replace('"', "")).collect()
}

#[test]
fn one_failure_does_not_hide_the_next() {
    let repo = repo();
    repo.write(".rightsizer.yaml", "policy: {cooldwn: 1d}\n").git(&["remote", "add", "origin", "../gone.git"]);
    let run = Run::of(repo.command(&["doctor", "-o", "json"]).env("PATH", "")).exits(1);
    assert_eq!(troubles(&run), ["cluster failed", "config failed", "kustomize warning", "remote failed"]);
    run.says(&["KUBECONFIG", "cooldown", "install kustomize", "gone.git"]);
}

#[test]
fn helm_and_hosts_are_missed_only_where_an_app_needs_them() {
    let repo = repo();
    let snapshot = repo.snapshot(&[vpa("prod", "web", &[])]);
    let doctor = || Run::of(repo.command(&["doctor", "-o", "json", "--snapshot", &snapshot]).env("PATH", ""));
    assert_eq!(troubles(&doctor().exits(0)), ["kustomize warning"]);

    let apps = "[{chart: shop, repository: 'http://127.0.0.1:9', version: 1.0.0}]";
    repo.write(".rightsizer.yaml", &format!("environments: {{prod: {{apps: {apps}}}}}\n"));
    let run = doctor().exits(1).says(&["install `helm`", "fetch from 127.0.0.1 are skipped"]);
    assert!(troubles(&run).contains(&"helm failed".to_owned()));
}

#[test]
fn a_version_managers_shim_is_named_as_a_cause() {
    let repo = repo();
    let path = repo.wrap(&["kustomize"], "echo 'No version is set' >&2; exit 1");
    let snapshot = repo.snapshot(&[vpa("prod", "web", &[])]);
    let run = Run::of(repo.command(&["doctor", "-o", "json", "--snapshot", &snapshot]).env("PATH", path));
    assert!(troubles(&run.exits(1).says(&["No version is set", "shim"])).contains(&"kustomize failed".to_owned()));
}

#[test]
#[ignore = "needs kube-apiserver and kustomize; run scripts/test"]
fn it_leads_from_a_bare_cluster_to_a_working_one() {
    let (server, repo) = (ApiServer::bare(), repo());
    let doctor = |kubeconfig| Run::of(repo.command(&["doctor", "-o", "json"]).env("KUBECONFIG", kubeconfig));
    assert_eq!(troubles(&doctor(server.kubeconfig()).exits(1).says(&["install VPA's CRDs"])), ["vpas failed"]);

    server.install_crd("autoscaling.k8s.io", "v1", "VerticalPodAutoscaler");
    server.install_crd("autoscaling.k8s.io", "v1", "VerticalPodAutoscalerCheckpoint");
    assert_eq!(troubles(&doctor(server.kubeconfig()).exits(0).says(&["init --with-vpas"])), ["vpas warning"]);

    server.create_namespace("prod");
    server.apply(&vpa("prod", "web", &[("app", "250m/512Mi")]));
    let checkpoint = |hours| {
        let status = json!({"lastSampleStart": hours_ago(hours), "lastUpdateTime": hours_ago(hours)});
        let (api, metadata) = ("autoscaling.k8s.io/v1", json!({"name": "web-app", "namespace": "prod"}));
        json!({"apiVersion": api, "kind": "VerticalPodAutoscalerCheckpoint", "metadata": metadata, "status": status})
    };
    server.apply(&checkpoint(30));
    assert_eq!(troubles(&doctor(server.kubeconfig()).exits(1).says(&["silent since"])), ["recommender failed"]);
    server.apply(&checkpoint(0));
    assert_eq!(troubles(&doctor(server.kubeconfig()).exits(0)), [""; 0]);

    let groups = ["autoscaling.k8s.io", "apps", "autoscaling", ""];
    let token = server.account("bot", &[], &json!([{"apiGroups": groups, "resources": ["*"], "verbs": ["list"]}]));
    let run = doctor(server.kubeconfig_for(&json!({"token": token}))).exits(0).says(&["`list` on `cronjobs`"]);
    assert_eq!(troubles(&run), ["rbac warning"]);
    assert!(repo.is_clean());
}

crate::on_every_forge!(the_token_is_tried_and_nothing_is_pushed);

fn the_token_is_tried_and_nothing_is_pushed(forge: &TestForge) {
    let repo = repo();
    forge.push(repo.path(), &["main"]);
    let snapshot = repo.snapshot(&[vpa("prod", "web", &[])]);
    let refs = || repo.git(&["ls-remote", &forge.person_url()]);
    let before = refs();
    let failures = |token: &str| {
        let mut command = rightsizer(&["doctor", "-o", "json", "--repo", &forge.git_url, "--snapshot", &snapshot]);
        let run = Run::of(command.args(forge.flags()).env("RIGHTSIZER_TOKEN", token));
        assert!(token.is_empty() || !format!("{run:?}").contains(token));
        Vec::from_iter(troubles(&run).into_iter().filter(|trouble| trouble.ends_with("failed")))
    };
    assert_eq!(failures(&forge.token), [""; 0]);
    assert_eq!(failures(&forge.read_only_token), ["remote failed"]);
    assert_eq!(failures("not-a-valid-token"), ["remote failed", "token failed"]);
    assert_eq!(failures(""), ["remote failed", "token failed"]);
    assert_eq!(refs(), before);
}
