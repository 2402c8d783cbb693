//! Sizes against what containers have been seen to need.

use serde_json::{Value, json};

use super::{BASE, blamed, outline, repo, review, web};
use crate::harness::{Repo, Run, container, deployment, hours_ago, vpa, yaml};
use crate::support::apiserver::ApiServer;

#[test]
fn a_cut_below_usage_is_an_error_unless_a_cap_explains_it() {
    let repo = repo();
    let snapshot = repo.snapshot(&[vpa("prod", "web", &[("app", "900m/900Mi")])]);
    let cut = |requests, limits| review(repo.write(BASE, &yaml(&[web(requests, limits)])), &["--snapshot", &snapshot]);
    let run = cut("1/512Mi", "2/2Gi").exits(3).says(&["lower bound of 900Mi"]);
    assert_eq!(
        (outline(&run), blamed(&repo, &run)),
        (vec!["error below-usage prod".into()], format!("{BASE}: memory: 512Mi"))
    );
    cut("900m/900Mi", "1/1Gi").exits(0);
    let mut opted_out = web("1/512Mi", "2/2Gi");
    opted_out["metadata"]["annotations"] = json!({ "rightsizer.dev/ignore": "true" });
    review(repo.write(BASE, &yaml(&[opted_out])), &["--snapshot", &snapshot]).exits(3);

    repo.write(BASE, &yaml(&[web("1/1Gi", "2/2Gi")]))
        .write(".rightsizer.yaml", "policy: {memory: {max: 512Mi}}")
        .commit("Cap");
    cut("1/512Mi", "2/2Gi").exits(0);
    cut("1/400Mi", "2/2Gi").exits(3);
}

#[test]
fn a_limit_below_usage_counts_though_the_request_was_low_before() {
    let repo = Repo::with_overlays(&[web("1/128Mi", "")]);
    let snapshot = repo.snapshot(&[vpa("prod", "web", &[("app", "900m/900Mi")])]);
    review(repo.write(BASE, &yaml(&[web("1/200Mi", "")])), &["--snapshot", &snapshot]).exits(0);
    review(repo.write(BASE, &yaml(&[web("1/128Mi", "-/512Mi")])), &["--snapshot", &snapshot])
        .exits(3)
        .says(&["limits.memory"]);
}

#[test]
fn the_ledger_stands_in_for_a_cluster() {
    let repo = repo();
    let snapshot = repo.snapshot(&[vpa("prod", "web", &[("app", "950m/1Gi")])]);
    repo.run(&["run", "--forge", "none", "--snapshot", &snapshot]).exits(0);
    review(repo.write(BASE, &yaml(&[web("1/800Mi", "2/2Gi")])), &[]).exits(0);
    assert_eq!(
        outline(&review(repo.write(BASE, &yaml(&[web("1/300Mi", "2/2Gi")])), &[]).exits(3)),
        ["error below-usage prod"]
    );
}

#[test]
fn an_unsized_container_gets_a_suggestion() {
    let repo = repo();
    let snapshot = repo.snapshot(&[vpa("staging", "jobs", &[("app", "123m/300Mi")])]);
    repo.write(BASE, &yaml(&[web("1/1Gi", "2/2Gi"), deployment("jobs", &[container("app", "", "")])]));
    let run =
        review(&repo, &["--snapshot", &snapshot]).exits(0).says(&["cpu: 125m, memory: 300Mi", "use in `staging`"]);
    assert_eq!(outline(&run), ["warning unsized prod", "warning unsized staging"]);
    let last = repo.read(BASE).lines().collect::<Vec<_>>().iter().rposition(|line| line.contains("name: app")).unwrap();
    assert_eq!(run.json()["findings"][0]["line"], last + 1);
}

#[test]
fn a_cut_is_judged_by_what_sizing_would_trust() {
    let repo = repo();
    repo.write(BASE, &yaml(&[web("1/64Mi", "2/2Gi")]));
    let seen = |target: &str, lower_bound: &str| {
        let mut vpa = vpa("prod", "web", &[("app", target)]);
        vpa["status"]["recommendation"]["containerRecommendations"][0]["lowerBound"]["memory"] = lower_bound.into();
        vpa
    };
    let against = |objects: &[Value]| review(&repo, &["--snapshot", &repo.snapshot(objects)]);
    against(&[seen("1/1Gi", "250Mi")]).exits(3);
    against(&[seen("1/240Mi", "200Mi")]).exits(3);
    against(&[seen("1/250Mi", "250Mi")]).exits(0);
    let stale = json!({
        "apiVersion": "autoscaling.k8s.io/v1",
        "kind": "VerticalPodAutoscalerCheckpoint",
        "metadata": { "name": "web-app", "namespace": "prod" },
        "spec": { "vpaObjectName": "web", "containerName": "app" },
        "status": { "firstSampleStart": hours_ago(900), "lastSampleStart": hours_ago(400) },
    });
    against(&[seen("1/1Gi", "1Gi"), stale]).exits(0);
}

#[test]
fn a_snapshot_that_is_none_of_the_environments_clusters_is_pointed_out() {
    let repo = repo();
    repo.write(".rightsizer.yaml", "environments: {prod: {clusters: [eu], apps: [{path: overlays/prod}]}}")
        .commit("Configure");
    let snapshot = repo.snapshot(&[vpa("prod", "web", &[("app", "1/1Gi")])]);
    repo.write(BASE, &yaml(&[web("1/300Mi", "2/2Gi")]));
    assert_eq!(outline(&review(&repo, &["--snapshot", &snapshot]).exits(0)), ["info unread-cluster prod"]);
    assert_eq!(
        outline(&review(&repo, &["--snapshot", &format!("eu={snapshot}")]).exits(3)),
        ["error below-usage prod"]
    );
}

#[test]
#[ignore = "needs kube-apiserver; run scripts/test"]
fn a_cluster_is_read_only_with_a_context_and_a_failed_read_is_no_pass() {
    let server = ApiServer::start();
    for namespace in ["prod", "staging"] {
        server.create_namespace(namespace);
        server.apply(&vpa(namespace, "web", &[("app", "1/1Gi")]));
    }
    let token =
        server.account("reviewer", &["prod"], &json!([{"apiGroups": ["*"], "resources": ["*"], "verbs": ["list"]}]));
    let kubeconfig = server.kubeconfig_for(&json!({ "token": token }));
    let config: Value = serde_yaml::from_str(&std::fs::read_to_string(&kubeconfig).unwrap()).unwrap();
    let context = config["current-context"].as_str().unwrap();
    let repo = repo();
    // The server dates a VPA from now.
    repo.write(".rightsizer.yaml", "policy: {minHistory: {increase: 0s}}").commit("Configure");
    let review = |requests, flags: &[&str]| {
        let mut command =
            repo.write(BASE, &yaml(&[web(requests, "2/2Gi")])).command(&["review", "--base", "main", "-o", "json"]);
        Run::of(command.args(flags).env("KUBECONFIG", &kubeconfig))
    };
    assert!(outline(&review("1/300Mi", &[]).exits(0)).is_empty());
    assert_eq!(outline(&review("1/300Mi", &["--context", context, "-n", "prod"]).exits(3)), ["error below-usage prod"]);
    let partly = review("1/2Gi", &["--context", context, "-n", "prod,staging"]).exits(1);
    assert!(partly.says(&["Not every cut was compared", "`staging`"]).codes().iter().all(|code| code == "unreadable"));
}

#[test]
fn what_an_operator_or_flagger_makes_speaks_for_its_source() {
    let object = |api: &str, kind: &str, spec| json!({"apiVersion": api, "kind": kind, "metadata": {"name": "bus"}, "spec": spec});
    let rabbit = |spec| object("rabbitmq.com/v1beta1", "RabbitmqCluster", spec);
    let sized = |cpu: &str| rabbit(json!({"resources": {"requests": {"cpu": cpu}}}));
    let canary = object("flagger.app/v1beta1", "Canary", json!({"targetRef": {"kind": "Deployment", "name": "web"}}));
    let repo = Repo::with_overlays(&[sized("2"), web("1/1Gi", ""), canary.clone()]);
    let mut on_server = vpa("prod", "bus-server", &[("rabbitmq", "1500m/1Gi")]);
    on_server["spec"]["targetRef"]["kind"] = "StatefulSet".into();
    let [primary, target] =
        [("web-primary", "500m/1Gi"), ("web", "3/1Gi")].map(|(name, need)| vpa("prod", name, &[("app", need)]));
    let snapshot = repo.snapshot(&[on_server, primary, target]);
    let cut = |bus, requests| {
        review(repo.write(BASE, &yaml(&[sized(bus), web(requests, ""), canary.clone()])), &["--snapshot", &snapshot])
    };
    cut("1500m", "500m/1Gi").exits(0);
    cut("200m", "1/1Gi").exits(3).says(&["lower bound of 1500m"]);
    cut("2", "200m/1Gi").exits(3).says(&["lower bound of 500m"]);

    // The operator's defaults meet a quota that wants a request.
    let quota = object("v1", "ResourceQuota", json!({"hard": {"requests.cpu": 50}}));
    let repo = Repo::with_overlays(std::slice::from_ref(&quota));
    assert!(outline(&review(repo.write(BASE, &yaml(&[quota, rabbit(json!({}))])), &[]).exits(0)).is_empty());
}
