//! Fleets: the examples of them, and what happens when they are changed as teams change theirs.

use std::path::Path;
use std::process::Command;

use serde_json::{Value, json};

use crate::harness::{Repo, Run, vpa, yaml};

const PROD: &[&str] = &["prod"];
const PROD_VALUES: &str = "charts/apps/values-prod.yaml";

fn example(name: &str) -> Repo {
    let (repo, examples) = (Repo::new(), Path::new(env!("CARGO_MANIFEST_DIR")).join("examples"));
    Run::of(Command::new("cp").arg("-R").arg(examples.join(name).join(".")).arg(repo.path())).exits(0);
    repo.commit("Copy the example");
    repo
}

fn edit(repo: &Repo, file: &str, old: &str, new: &str) {
    assert!(repo.read(file).contains(old), "{file} has no {old}");
    repo.write(file, &repo.read(file).replace(old, new));
}

/// Edits as if the example had always been so.
fn amend(repo: &Repo) {
    repo.git(&["add", "-A"]);
    repo.git(&["commit", "-q", "--amend", "--no-edit"]);
}

fn run(repo: &Repo, command: &str, clusters: &[&str]) -> Run {
    let snapshots = Vec::from_iter(clusters.iter().map(|name| format!("--snapshot={name}=snapshots/{name}.yaml")));
    repo.run(&Vec::from_iter(command.split(' ').chain(["-o", "json"]).chain(snapshots.iter().map(String::as_str))))
}

/// Each as `ENVIRONMENT NAME TO FILE`.
fn changes(run: &Run) -> Vec<String> {
    let row =
        |change: &Value| ["environment", "name", "to", "file"].map(|it| change[it].as_str().unwrap_or("-")).join(" ");
    run.json()["changes"].as_array().unwrap().iter().map(row).collect()
}

/// Applies, and checks that nothing is left for a second run.
fn apply(repo: &Repo, clusters: &[&str]) -> Vec<String> {
    let made = changes(&run(repo, "apply", clusters).exits(0));
    repo.commit("Resize");
    assert_eq!(changes(&run(repo, "plan", clusters).exits(0)), [""; 0]);
    made
}

fn rows(environment: &str, file: &str, sizes: &[&str]) -> Vec<String> {
    sizes.iter().map(|size| format!("{environment} {size} {file}")).collect()
}

#[test]
fn spokes_of_one_environment_share_the_largest_need() {
    let prod = rows("prod", "shop/prod/rightsized.yaml", &["web 600m", "web 1536Mi"]);
    let test = rows("test", "shop/test/rightsized.yaml", &["web 80m", "web 320Mi"]);
    assert_eq!(apply(&example("hub-and-spokes"), &["prod-eu", "prod-us", "test-eu"]), [prod, test].concat());
}

#[test]
fn one_spoke_alone_only_raises_what_it_shares() {
    let done = run(&example("hub-and-spokes"), "plan", &["prod-eu"]).exits(0).says(&["unread-cluster", "`prod-us`"]);
    assert_eq!(changes(&done), ["prod web 1536Mi shop/prod/rightsized.yaml"]);
}

#[test]
fn a_directory_that_a_set_sends_to_two_environments_is_shared() {
    let repo = example("hub-and-spokes");
    edit(&repo, "argocd/shop.yaml", "{{metadata.labels.env}}", "prod");
    assert_eq!(changes(&run(&repo, "plan", &["test-eu"]).exits(0).says(&["shared"])), [""; 0]);
}

#[test]
fn a_directory_that_no_deployer_tells_apart_is_shared() {
    let repo =
        Repo::with_overlays(&[crate::harness::deployment("web", &[crate::harness::container("app", "1/1Gi", "")])]);
    repo.write(".rightsizer.yaml", "environments: {live: {clusters: [a]}, trial: {clusters: [b]}}");
    for name in ["a", "b"] {
        repo.write(&format!("snapshots/{name}.yaml"), &yaml(&[vpa("prod", "web", &[("app", "2/2Gi")])]));
    }
    assert_eq!(changes(&run(&repo, "plan", &["a", "b"]).exits(0).says(&["`live` and `trial`"])), [""; 0]);
}

#[test]
fn what_is_excluded_is_neither_sized_nor_reported() {
    for exclude in ["{paths: [shop/test/**]}", "{namespaces: [sh*]}"] {
        let repo = example("hub-and-spokes");
        repo.write(".rightsizer.yaml", &format!("{}exclude: {exclude}\n", repo.read(".rightsizer.yaml")));
        let done = run(&repo, "plan", &["test-eu"]).exits(0);
        assert!(changes(&done).is_empty() && !done.stdout.contains("not-in-git"), "{}", done.stdout);
    }
}

#[test]
fn flux_takes_a_variable_or_a_patch_of_its_own() {
    let (repo, file) = (example("flux-clusters"), "clusters/prod/shop.yaml");
    assert_eq!(apply(&repo, PROD), rows("prod", file, &["web 1200m", "web 1536Mi", "worker 400m", "worker 700Mi"]));
    assert_eq!(repo.git(&["diff", "--name-only", "HEAD~"]), file);
    assert!(repo.read(file).contains("WEB_CPU: 1200m # a guess from launch day"));

    // The patch that is there now is edited, and no second one is added.
    repo.write("snapshots/prod.yaml", &yaml(&[vpa("shop", "worker", &[("app", "2/700Mi")])]));
    assert_eq!(apply(&repo, PROD), rows("prod", file, &["worker 2"]));
    assert_eq!(repo.read(file).matches("target:").count(), 1);
}

#[test]
fn a_variable_that_another_workload_takes_is_not_moved() {
    let repo = example("flux-clusters");
    edit(&repo, "apps/shop/worker.yaml", "cpu: 1", "cpu: ${WEB_CPU}");
    repo.write("snapshots/prod.yaml", &yaml(&[vpa("shop", "web", &[("app", "2/1Gi")])]));
    assert_eq!(apply(&repo, PROD), ["prod web 2 clusters/prod/shop.yaml"]);
    assert!(repo.read("clusters/prod/shop.yaml").contains("WEB_CPU: 500m"));
}

#[test]
fn a_raise_by_hand_in_a_variable_is_not_undone() {
    let repo = example("flux-clusters");
    edit(&repo, "clusters/prod/shop.yaml", "500m", "3000m");
    repo.commit("Raise it for the sale");
    let done = run(&repo, "plan", PROD).exits(0).says(&["cooldown"]);
    assert!(changes(&done).iter().all(|change| !change.contains("1200m")));
}

#[test]
#[ignore = "needs helm; run scripts/test"]
fn a_release_that_two_clusters_share_is_patched_by_its_kustomization() {
    let repo = example("flux-clusters");
    let charts = example("app-of-apps");
    Run::of(Command::new("cp").arg("-R").arg(charts.path().join("charts/service")).arg(repo.path())).exits(0);
    let chart = json!({"spec": {"chart": "./service", "sourceRef": {"kind": "GitRepository", "name": "flux-system"}}});
    let release = |name: &str| {
        let spec = json!({"releaseName": name, "chart": chart});
        json!({"apiVersion": "helm.toolkit.fluxcd.io/v2", "kind": "HelmRelease", "metadata": {"name": name}, "spec": spec})
    };
    repo.write("apps/shop/web.yaml", &yaml(&[release("web")]))
        .write("apps/shop/worker.yaml", &yaml(&[release("worker")]));
    amend(&repo);
    let sizes = ["web 1200m", "web 1536Mi", "worker 400m", "worker 700Mi"];
    assert_eq!(apply(&repo, PROD), rows("prod", "clusters/prod/shop.yaml", &sizes));
}

#[test]
#[ignore = "needs helm; run scripts/test"]
fn a_parents_values_take_its_childrens_sizes_and_review_shows_them() {
    let repo = example("app-of-apps");
    let expected = rows("prod", PROD_VALUES, &["api 400m", "api 700Mi", "web 1200m", "web 1536Mi"]);
    assert_eq!(apply(&repo, PROD), expected);
    assert_eq!(repo.git(&["diff", "--name-only", "HEAD~"]), PROD_VALUES);
    assert!(repo.read(PROD_VALUES).contains("cpu: 1200m # a guess from launch day"));

    let review = run(&repo, "review --base HEAD~", &[]).exits(0);
    assert_eq!((changes(&review), review.codes().contains(&"ineffective".to_owned())), (expected, false));
}

#[test]
#[ignore = "needs helm; run scripts/test"]
fn a_value_that_siblings_share_stays() {
    let repo = example("app-of-apps");
    edit(&repo, "charts/apps/templates/applications.yaml", "(.values | default dict)", "$.Values.common");
    repo.write(PROD_VALUES, "common: {resources: {requests: {cpu: 4}}}\napps: [{name: web}, {name: other}]\n");
    amend(&repo);
    run(&repo, "apply", PROD).exits(0).says(&["shared"]);
    assert!(repo.is_clean());
}

#[test]
#[ignore = "needs helm; run scripts/test"]
fn a_loop_is_refused_and_the_apps_beside_it_are_sized() {
    let repo = example("app-of-apps");
    let again = |side: &str| {
        let helm = json!({"values": format!("depth: {{{{ .Values.depth }}}}{side}")});
        let source = json!({"repoURL": "https://git.example.com/acme/gitops.git", "path": "charts/apps", "helm": helm});
        let metadata = json!({"name": format!("again{{{{ .Values.depth }}}}{side}")});
        json!({"apiVersion": "argoproj.io/v1alpha1", "kind": "Application", "metadata": metadata, "spec": {"source": source}})
    };
    repo.write("charts/apps/templates/again.yaml", &yaml(&[again("a"), again("b")]));
    amend(&repo);
    let done = run(&repo, "plan", PROD).exits(0).says(&["it loops, and comes back to charts/apps"]);
    assert_eq!(changes(&done).len(), 4);
}
