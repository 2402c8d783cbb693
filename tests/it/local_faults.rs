//! What can go wrong on this machine. Each fault fails one app, changes nothing of it, and is healed by the next run.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;

use crate::harness::{Repo, Run, container, deployment, vpa};

const CONFIG: &str =
    "environments:\n  prod: {apps: [{path: overlays/prod}]}\n  staging: {apps: [{path: overlays/staging}]}\n";

/// Both overlays have something to change.
fn oversized() -> (Repo, String) {
    let repo = Repo::with_overlays(&[deployment("web", &[container("app", "1/1Gi", "")])]);
    repo.write(".rightsizer.yaml", CONFIG).commit("Configure");
    let snapshot = repo.snapshot(&["prod", "staging"].map(|name| vpa(name, "web", &[("app", "250m/512Mi")])));
    (repo, snapshot)
}

#[track_caller]
fn assert_only_staging_is_written(repo: &Repo) {
    assert_eq!(repo.git(&["status", "--porcelain", "overlays/prod"]), "");
    assert!(repo.read("overlays/staging/rightsized.yaml").contains("250m"));
}

#[track_caller]
fn assert_heals(repo: &Repo, snapshot: &str) {
    repo.run(&["apply", "--snapshot", snapshot]).exits(0);
    assert!(repo.read("overlays/prod/rightsized.yaml").contains("250m"));
}

#[test]
fn a_file_that_cannot_be_written() {
    let (repo, snapshot) = oversized();
    let set_mode = |mode| {
        fs::set_permissions(repo.path().join("overlays/prod/kustomization.yaml"), Permissions::from_mode(mode)).unwrap()
    };
    set_mode(0o444);
    repo.run(&["apply", "--snapshot", &snapshot])
        .exits(1)
        .says(&["overlays/prod/kustomization.yaml", "make it writable"]);
    assert_only_staging_is_written(&repo);
    set_mode(0o644);
    assert_heals(&repo, &snapshot);
}

#[test]
fn a_new_file_that_git_ignores() {
    let (repo, snapshot) = oversized();
    repo.write(".gitignore", "overlays/prod/rightsized.*\n").commit("Ignore too much");
    repo.run(&["apply", "--snapshot", &snapshot]).exits(1).says(&["git ignores overlays/prod/rightsized.yaml"]);
    assert_only_staging_is_written(&repo);
    repo.write(".gitignore", "");
    assert_heals(&repo, &snapshot);
}

#[test]
fn a_file_past_a_limit() {
    let (repo, snapshot) = oversized();
    let kustomization = repo.read("overlays/prod/kustomization.yaml");
    repo.write("overlays/prod/kustomization.yaml", &format!("{kustomization}- deep.yaml\n"));
    repo.write("overlays/prod/deep.yaml", &format!("a: {}{}", "[".repeat(201), "]".repeat(201))).commit("Nest");
    let run = repo.run(&["apply", "--snapshot", &snapshot]).exits(1);
    run.says(&["render-failed", "overlays/prod/deep.yaml:1", "limit of 200 levels"]);
    assert_only_staging_is_written(&repo);
    repo.write("overlays/prod/kustomization.yaml", &kustomization);
    assert_heals(&repo, &snapshot);
}

#[test]
fn a_renderer_that_hangs() {
    let (repo, snapshot) = oversized();
    repo.write(".rightsizer.yaml", &format!("{CONFIG}renderTimeout: 1s\n")).commit("Hurry");
    let path = repo.wrap(&["kustomize"], "sleep 1000");

    let run = Run::of(repo.command(&["apply", "--snapshot", &snapshot]).env("PATH", path)).exits(1);
    run.says(&["render-failed", "overlays/prod", "time limit of 1s", "renderTimeout"]);
    assert!(repo.is_clean());
    repo.write(".rightsizer.yaml", CONFIG);
    assert_heals(&repo, &snapshot);
}
