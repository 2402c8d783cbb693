//! Pods against the LimitRanges of their namespace.

use serde_json::{Value, json};

use super::{BASE, blamed, outline, repo, review, web};
use crate::harness::{Repo, container, deployment, yaml};

fn range(max: &str) -> Value {
    let limits = json!([{ "type": "Container", "max": { "cpu": max } }]);
    json!({ "apiVersion": "v1", "kind": "LimitRange", "metadata": { "name": "caps", "namespace": "prod" }, "spec": { "limits": limits } })
}

/// An app of its own that holds prod's LimitRange.
fn add_rules(repo: &Repo, directory: &str, max: &str) {
    repo.write(&format!("{directory}/kustomization.yaml"), "resources: [caps.yaml]\n");
    repo.write(&format!("{directory}/caps.yaml"), &yaml(&[range(max)])).commit("Add the rules");
}

#[test]
fn a_limit_range_counts_live_or_in_git() {
    let repo = repo();
    let snapshot = repo.snapshot(&[range("3")]);
    let run = review(repo.write(BASE, &yaml(&[web("1/1Gi", "4/2Gi")])), &["--snapshot", &snapshot]).exits(3);
    assert_eq!(outline(&run.says(&["LimitRange `caps`", "at most 3"])), ["error invalid prod"]);
    review(repo.write(BASE, &yaml(&[web("1/1Gi", "4/2Gi"), range("4")])), &["--snapshot", &snapshot]).exits(0);
    review(repo.write(BASE, &yaml(&[web("1/1Gi", "2/2Gi"), range("1")])), &[]).exits(3);
}

#[test]
fn a_limit_range_in_another_app_counts_whichever_of_the_two_changes() {
    let repo = repo();
    add_rules(&repo, "rules", "3");
    assert_eq!(
        outline(&review(repo.write(BASE, &yaml(&[web("1/1Gi", "4/2Gi")])), &[]).exits(3)),
        ["error invalid prod"]
    );
    repo.git(&["checkout", "."]);
    let run = review(repo.write("rules/caps.yaml", &yaml(&[range("1500m")])), &[]).exits(3);
    assert_eq!(
        (outline(&run), blamed(&repo, &run)),
        (vec!["error invalid prod".into()], "rules/caps.yaml: cpu: 1500m".into())
    );
    assert_eq!(run.json()["coverage"]["apps"], 2, "staging is in another namespace");
}

#[test]
fn the_limit_range_of_another_cluster_does_not_count() {
    let repo = repo();
    add_rules(&repo, "rules/eu", "3");
    add_rules(&repo, "rules/us", "8");
    review(repo.write(BASE, &yaml(&[web("1/1Gi", "4/2Gi")])), &[]).exits(0);

    let repo = super::repo();
    repo.write("overlays/small/kustomization.yaml", "namespace: prod\nresources: [../../base, caps.yaml]\n");
    repo.write("overlays/small/caps.yaml", &yaml(&[range("3")])).commit("Add a small cluster");
    let run = review(repo.write(BASE, &yaml(&[web("1/1Gi", "4/2Gi")])), &[]).exits(3);
    assert_eq!((run.codes().len(), &run.json()["findings"][0]["app"]), (1, &json!("overlays/small")));
}

#[test]
fn an_unsized_container_is_told_of_the_defaults_that_it_gets() {
    let repo = repo();
    add_rules(&repo, "rules", "3");
    repo.write(BASE, &yaml(&[web("1/1Gi", "2/2Gi"), deployment("jobs", &[container("app", "", "")])]));
    review(&repo, &["--env", "prod"]).exits(0).says(&["gets the defaults of LimitRange `caps`"]);
}
