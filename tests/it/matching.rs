//! Which app a live workload belongs to.

use serde_json::{Value, json};

use crate::harness::{Repo, Run, container, deployment, vpa, yaml};

fn repo() -> Repo {
    Repo::with_overlays(&[deployment("web", &[container("app", "1/1Gi", "")])])
}

fn plan(repo: &Repo, flags: &[&str], namespaces: &[&str]) -> Run {
    let cluster: Vec<Value> = namespaces.iter().map(|namespace| vpa(namespace, "web", &[("app", "2/1Gi")])).collect();
    repo.run(&[&["plan", "--output", "json", "--snapshot", &repo.snapshot(&cluster)], flags].concat())
}

/// Each change's environment and file.
fn changed(run: &Run) -> Vec<String> {
    let describe =
        |change: &Value| format!("{} {}", change["environment"].as_str().unwrap(), change["file"].as_str().unwrap());
    run.json()["changes"].as_array().unwrap().iter().map(describe).collect()
}

#[test]
fn environments_are_named_after_namespaces_and_the_cluster() {
    let repo = repo();
    let both = ["prod overlays/prod/rightsized.yaml", "staging overlays/staging/rightsized.yaml"];
    assert_eq!(changed(&plan(&repo, &[], &["prod", "staging"])), both);
    assert_eq!(changed(&plan(&repo, &["--env", "staging"], &["prod", "staging"])), both[1..]);
    assert_eq!(changed(&plan(&repo, &["--namespace", "prod"], &["prod", "staging"])), both[..1]);
    assert_eq!(changed(&plan(&repo, &["--cluster", "eu"], &["prod"])), ["eu-prod overlays/prod/rightsized.yaml"]);
    plan(&repo, &["--env", "prd"], &["prod"]).exits(2).says(&["prd", "prod, staging"]);
}

#[test]
fn a_workload_that_git_lacks_gets_its_values_in_a_finding() {
    let run =
        plan(&repo(), &[], &["other"]).exits(0).says(&["cpu 2 and memory 1Gi for app", "2 workloads have no VPA"]);
    assert!(run.codes().contains(&"not-in-git".to_owned()));
    assert!(changed(&run).is_empty());
}

#[test]
fn twin_overlays_are_told_apart_by_env_or_by_cluster() {
    let repo = repo();
    repo.write("overlays/prod-us/kustomization.yaml", "namespace: prod\nresources: [../../base]\n");
    let config = |eu: &str, us: &str| {
        format!(
            "environments:\n  eu: {{{eu}apps: [{{path: overlays/prod}}]}}\n  us: {{{us}apps: [{{path: overlays/prod-us}}]}}\n"
        )
    };
    repo.write(".rightsizer.yaml", &config("", ""));
    assert!(plan(&repo, &[], &["prod"]).says(&["overlays/prod-us"]).codes().contains(&"ambiguous".to_owned()));
    assert_eq!(changed(&plan(&repo, &["--env", "us"], &["prod"])), ["us overlays/prod-us/rightsized.yaml"]);
    repo.write(".rightsizer.yaml", &config("clusters: [a], ", "clusters: [b], "));
    assert_eq!(changed(&plan(&repo, &["--cluster", "a"], &["prod"]).exits(0)), ["eu overlays/prod/rightsized.yaml"]);
}

#[test]
fn an_environment_without_clusters_leaves_named_ones_to_others() {
    let repo = repo();
    repo.write("overlays/staging/kustomization.yaml", "namespace: prod\nresources: [../../base]\n");
    let config = "environments:\n  prod: {clusters: [eu], apps: [{path: overlays/prod}]}\n  staging: {apps: [{path: overlays/staging}]}\n";
    repo.write(".rightsizer.yaml", config);
    let eu = format!("eu={}", repo.beside("cluster.json").display());
    let both = ["prod overlays/prod/rightsized.yaml", "staging overlays/staging/rightsized.yaml"];
    assert_eq!(changed(&plan(&repo, &["--snapshot", &eu], &["prod"])), both);
}

#[test]
fn an_overlay_with_no_namespace_is_matched_only_where_there_is_no_doubt() {
    let repo = repo();
    repo.write("overlays/prod/kustomization.yaml", "resources: [../../base]\n");
    assert_eq!(changed(&plan(&repo, &[], &["shop"])), ["shop overlays/prod/rightsized.yaml"]);
    let twice = plan(&repo, &[], &["shop", "outlet"]).exits(0);
    assert!(changed(&twice).is_empty() && twice.codes().contains(&"ambiguous".to_owned()));
}

#[test]
fn a_pattern_takes_in_each_matching_directory() {
    let repo = repo();
    repo.write(".rightsizer.yaml", "environments:\n  all: {apps: [{path: overlays/*}, {path: gone/*}]}\n");
    let run = plan(&repo, &[], &["prod", "staging"]).exits(0).says(&["gone/*` matches no directory"]);
    assert_eq!(changed(&run), ["all overlays/prod/rightsized.yaml", "all overlays/staging/rightsized.yaml"]);
}

#[test]
fn a_broken_directory_is_a_warning_unless_it_is_configured() {
    let repo = repo();
    repo.write("overlays/staging/kustomization.yaml", "resources: [gone.yaml]\n");
    assert_eq!(changed(&plan(&repo, &[], &["prod"]).exits(0).says(&["gone.yaml"])).len(), 1);
    repo.write(".rightsizer.yaml", "environments:\n  all: {apps: [{path: overlays/*}]}\n");
    assert_eq!(changed(&plan(&repo, &[], &["prod"]).exits(1).says(&["gone.yaml"])).len(), 1);
}

#[test]
fn a_scaler_in_another_app_of_the_environment_counts() {
    let repo = repo();
    let target = json!({"apiVersion": "apps/v1", "kind": "Deployment", "name": "web"});
    let hpa = json!({"apiVersion": "autoscaling/v2", "kind": "HorizontalPodAutoscaler", "metadata": {"name": "web"}, "spec": {"scaleTargetRef": target, "maxReplicas": 5}});
    repo.write("scaling/hpa.yaml", &yaml(&[hpa]))
        .write("scaling/kustomization.yaml", "namespace: prod\nresources: [hpa.yaml]\n");
    let run = plan(&repo, &[], &["prod", "staging"]).exits(0);
    assert_eq!(changed(&run), ["staging overlays/staging/rightsized.yaml"]);
    assert!(run.codes().contains(&"hpa".to_owned()));
}

#[test]
fn an_overlay_is_not_taken_for_its_twin_while_that_is_broken() {
    for namespace in ["namespace: prod\n", ""] {
        let repo = repo();
        repo.write("overlays/prod/kustomization.yaml", &format!("{namespace}resources: [../../base]\n"));
        repo.write("overlays/prod-us/kustomization.yaml", &format!("{namespace}resources: [../../base, gone.yaml]\n"));
        let run = plan(&repo, &[], &["prod"]).exits(0);
        assert!(changed(&run).is_empty() && run.codes().contains(&"ambiguous".to_owned()), "{run:?}");
    }
}

#[test]
fn a_broken_app_casts_no_doubt_on_one_with_other_workloads() {
    let repo = repo();
    repo.write("policy/kustomization.yaml", "configMapGenerator: [{name: policy}]\n");
    repo.write("overlays/prod/kustomization.yaml", "namespace: prod\nresources: [../../base, ../../policy]\n");
    repo.write("api/kustomization.yaml", "namespace: prod\nresources: [../policy, gone.yaml]\n");
    assert_eq!(changed(&plan(&repo, &[], &["prod"]).exits(0)), ["prod overlays/prod/rightsized.yaml"]);
}

#[test]
fn a_kustomization_that_only_lists_the_overlays_beneath_it_is_no_app() {
    let repo = repo();
    repo.write("overlays/kustomization.yaml", "resources: [prod, staging]\n");
    assert_eq!(changed(&plan(&repo, &[], &["prod"]).exits(0)), ["prod overlays/prod/rightsized.yaml"]);
    repo.write("overlays/kustomization.yaml", "resources: [prod, staging]\nlabels: [{pairs: {team: shop}}]\n");
    assert_eq!(changed(&plan(&repo, &[], &["prod"]).exits(0)), ["prod overlays/rightsized.yaml"]);
}

#[test]
fn an_overlay_under_a_misspelled_name_keeps_its_base_and_says_why() {
    let repo = repo();
    repo.git(&["rm", "-rq", "overlays/staging"]);
    repo.git(&["mv", "overlays/prod/kustomization.yaml", "overlays/prod/kustomisation.yaml"]);
    repo.write("overlays/prod/patch.yaml", &yaml(&[deployment("web", &[container("app", "500m/1Gi", "")])]));
    let said = ["overlays/prod/kustomisation.yaml", "rename it to kustomization.yaml", "may come from overlays/prod,"];
    assert_eq!(changed(&plan(&repo, &[], &["prod"]).exits(0).says(&said)), [""; 0]);
    repo.write(".rightsizer.yaml", "environments:\n  prod: {apps: [{path: overlays/prod, namespace: prod}]}\n");
    assert_eq!(changed(&plan(&repo, &[], &["prod"]).exits(1).says(&said)), [""; 0]);
}

#[test]
fn a_workload_of_a_broken_overlay_is_not_said_to_be_missing_from_git() {
    for overlay in ["namespace: prod\nresources: [../../base", "namePrefix: ''\nresources: [../../base, gone.yaml]\n"] {
        let repo = repo();
        repo.write("overlays/prod/kustomization.yaml", overlay);
        let run = plan(&repo, &[], &["prod"]).exits(0).says(&["It may come from overlays/prod, which was not"]);
        assert!(!run.stdout.contains("No app in this repository"), "{run:?}");
    }
    let repo = repo();
    repo.write("overlays/prod/kustomization.yaml", "namespace: prod\nresources: [../../base");
    plan(&repo, &[], &["other"]).exits(0).says(&["No app in this repository"]);
}

#[test]
fn an_overlay_is_not_taken_for_a_twin_that_cannot_be_read() {
    for (name, end) in [("kustomization.yaml", ""), ("kustomisation.yaml", "]")] {
        let repo = repo();
        repo.write(&format!("overlays/prod-us/{name}"), &format!("namespace: prod\nresources: [../../base{end}"));
        let run = plan(&repo, &[], &["prod", "staging"]).exits(0).says(&["ambiguous"]);
        assert_eq!(changed(&run), ["staging overlays/staging/rightsized.yaml"]);
    }
}
