//! The repositories in `examples/` do what their README says.

use std::path::Path;
use std::process::Command;

use serde_json::Value;

use crate::harness::{Repo, Run};

fn try_example(name: &str) {
    let examples = Path::new(env!("CARGO_MANIFEST_DIR")).join("examples");
    let readme = std::fs::read_to_string(examples.join("README.md")).unwrap();
    let row = readme.lines().find(|line| line.starts_with(&format!("| `{name}`"))).unwrap();
    let [.., prod, _, staging, _] = row.split('`').collect::<Vec<_>>()[..] else { panic!("{row}") };
    let repo = Repo::new();
    Run::of(Command::new("cp").arg("-R").arg(examples.join(name).join(".")).arg(repo.path())).exits(0);
    repo.commit("Copy the example");

    let apply = ["apply", "--snapshot", "cluster.yaml", "--output", "json"];
    let report = repo.run(&apply).exits(0).json();
    let row = |change: &Value| ["environment", "to", "file"].map(|key| change[key].as_str().unwrap().to_owned());
    let changes: Vec<_> = report["changes"].as_array().unwrap().iter().map(row).collect();
    let expected =
        [["prod", "1200m", prod], ["prod", "1536Mi", prod], ["staging", "80m", staging], ["staging", "320Mi", staging]];
    assert_eq!(changes, expected);
    assert!(repo.read(prod).contains("# a guess from launch day"));
    repo.commit("Resize");
    repo.run(&apply).exits(0);
    assert!(repo.is_clean());
}

#[test]
fn kustomize() {
    try_example("kustomize");
}

#[test]
#[ignore = "needs helm; run scripts/test"]
fn helm_with_argo_cd() {
    try_example("helm-argocd");
}

#[test]
#[ignore = "needs helm; run scripts/test"]
fn flux() {
    try_example("flux");
}
