//! Changes to Helm values and Flux HelmReleases.

use serde_json::json;

use super::{blamed, changes, outline, review};
use crate::harness::{Repo, Run, container, deployment, vpa, yaml};

const DEFAULTS: &str = "charts/shop/values.yaml";

fn values(cpu: &str) -> String {
    format!("resources:\n  requests:\n    cpu: {cpu}\n  limits:\n    cpu: '2'\n")
}

fn with_chart() -> Repo {
    let repo = Repo::new();
    let mut app = container("app", "", "");
    app["resources"] = json!("RESOURCES");
    let template = yaml(&[deployment("web", &[app])]).replace("RESOURCES", "{{ toJson .Values.resources }}");
    repo.write("charts/shop/Chart.yaml", "apiVersion: v2\nname: shop\nversion: 0.1.0\n");
    repo.write("charts/shop/templates/web.yaml", &template).write(DEFAULTS, &values("100m"));
    repo
}

fn helm() -> Repo {
    let repo = with_chart();
    let environment = |name: &str| {
        format!(
            "  {name}: {{apps: [{{chart: charts/shop, release: shop, namespace: {name}, values: [{name}.yaml]}}]}}\n"
        )
    };
    repo.write(".rightsizer.yaml", &format!("environments:\n{}{}", environment("prod"), environment("staging")));
    repo.write("prod.yaml", &values("500m")).write("staging.yaml", "replicas: 1\n").commit("Add the chart");
    repo
}

/// A HelmRelease in a base that two overlays share.
fn flux() -> Repo {
    let repo = with_chart();
    let release = "apiVersion: helm.toolkit.fluxcd.io/v2\nkind: HelmRelease\nmetadata:\n  name: shop\nspec:\n  chart:\n    spec:\n      \
                   chart: ./charts/shop\n      sourceRef: {kind: GitRepository, name: flux-system, namespace: flux-system}\n  \
                   values:\n    resources:\n      requests:\n        memory: 1Gi\n";
    repo.write("base/release.yaml", release).write("base/kustomization.yaml", "resources: [release.yaml]\n");
    for name in ["prod", "staging"] {
        repo.write(
            &format!("overlays/{name}/kustomization.yaml"),
            &format!("namespace: {name}\nresources: [../../base]\n"),
        );
    }
    repo.commit("Add the release");
    repo
}

#[test]
#[ignore = "needs helm; run scripts/test"]
fn a_charts_default_changes_only_the_environments_that_take_it() {
    let repo = helm();
    let run = review(repo.write(DEFAULTS, &values("200m")), &[]).exits(0);
    assert_eq!(
        (changes(&run), outline(&run)),
        (vec!["staging requests.cpu 100m 200m".into()], vec!["info overridden prod".into()])
    );
    assert_eq!(run.json()["changes"][0]["file"], DEFAULTS);
}

#[test]
#[ignore = "needs helm; run scripts/test"]
fn a_values_file_is_blamed_at_its_line_and_reaches_only_its_release() {
    let repo = helm();
    let run = review(repo.write("prod.yaml", &values("3000m")), &[]).exits(3);
    assert_eq!(
        (outline(&run), blamed(&repo, &run)),
        (vec!["error invalid prod".into()], "prod.yaml: cpu: 3000m".into())
    );
    assert_eq!(run.json()["coverage"]["apps"], 1);
}

#[test]
#[ignore = "needs helm; run scripts/test"]
fn a_size_under_a_key_that_the_chart_lacks_is_a_warning() {
    let repo = helm();
    let run = review(repo.write("staging.yaml", "web:\n  resources:\n    requests:\n      cpu: 300m\n"), &[]).exits(0);
    assert_eq!((run.codes(), blamed(&repo, &run)), (vec!["overridden".into()], "staging.yaml: cpu: 300m".into()));
}

#[test]
fn a_machine_without_helm_does_not_pass_a_change_to_a_chart() {
    let repo = helm();
    let review = || Run::of(repo.command(&["review", "--base", "main"]).env("PATH", ""));
    repo.write("README.md", "Hello");
    review().exits(0);
    repo.write("prod.yaml", &values("3000m"));
    review().exits(1).says(&["is not reviewed", "install `helm`"]);
}

#[test]
#[ignore = "needs helm; run scripts/test"]
fn a_broken_template_is_an_error() {
    let repo = helm();
    let run = review(repo.write("charts/shop/templates/web.yaml", "{{ if }}"), &[]).exits(3);
    assert_eq!(outline(&run), ["error render-failed prod", "error render-failed staging"]);
    assert_eq!(run.json()["findings"][0]["file"], "charts/shop/templates/web.yaml");
}

#[test]
#[ignore = "needs helm; run scripts/test"]
fn a_helm_release_is_reached_by_its_values_and_by_its_chart() {
    let repo = flux();
    let run = review(repo.write(DEFAULTS, &values("200m")), &[]).exits(0);
    assert_eq!(changes(&run), ["prod requests.cpu 100m 200m", "staging requests.cpu 100m 200m"]);
    repo.commit("Raise");
    let run =
        review(repo.write("base/release.yaml", &repo.read("base/release.yaml").replace("1Gi", "2Gi")), &[]).exits(0);
    assert_eq!(
        (changes(&run), outline(&run)),
        (vec!["prod requests.memory 1Gi 2Gi".into(), "staging requests.memory 1Gi 2Gi".into()], vec![])
    );
}

#[test]
#[ignore = "needs helm; run scripts/test"]
fn a_raise_in_a_shared_helm_release_that_the_overrides_hide() {
    let repo = flux();
    let snapshot = repo.snapshot(&[vpa("prod", "web", &[("app", "100m/512Mi")])]);
    repo.run(&["apply", "--snapshot", &snapshot]).exits(0);
    assert!(outline(&review(&repo, &["--snapshot", &snapshot]).exits(0)).is_empty());
    repo.commit("Learn");
    let run =
        review(repo.write("base/release.yaml", &repo.read("base/release.yaml").replace("1Gi", "2Gi")), &[]).exits(3);
    assert_eq!(
        (outline(&run), blamed(&repo, &run)),
        (vec!["error overridden prod".into()], "base/release.yaml: memory: 2Gi".into())
    );
    repo.run(&["apply", "--offline"]).exits(0);
    assert!(outline(&review(&repo, &[]).exits(0)).is_empty());
}

#[test]
#[ignore = "needs helm; run scripts/test"]
fn a_renamed_helm_release_leaves_a_stale_overlay() {
    let repo = flux();
    repo.run(&["apply", "--snapshot", &repo.snapshot(&[vpa("prod", "web", &[("app", "100m/512Mi")])])]).exits(0);
    repo.commit("Learn");
    repo.write("base/release.yaml", &repo.read("base/release.yaml").replace("name: shop", "name: store"));
    assert_eq!(outline(&review(&repo, &[]).exits(3).says(&["this HelmRelease"])), ["error stale-overlay prod"]);
    repo.run(&["apply", "--offline"]).exits(0);
    assert!(outline(&review(&repo, &[]).exits(0)).is_empty());
}
