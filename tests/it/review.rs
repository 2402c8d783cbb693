//! `review` on a working tree whose change is not committed, unless a test says otherwise.

mod charts;
mod ci;
mod evidence;
mod namespaces;

use serde_json::{Value, json};

use crate::harness::{Repo, Run, container, deployment, vpa, yaml};

const BASE: &str = "base/app.yaml";
const OVERRIDES: &str = "overlays/prod/rightsized.yaml";

fn web(requests: &str, limits: &str) -> Value {
    deployment("web", &[container("app", requests, limits)])
}

fn repo() -> Repo {
    Repo::with_overlays(&[web("1/1Gi", "2/2Gi")])
}

/// Prod has learned 250m and 512Mi.
fn learned() -> Repo {
    let repo = repo();
    repo.run(&["apply", "--snapshot", &repo.snapshot(&[vpa("prod", "web", &[("app", "250m/512Mi")])])]).exits(0);
    repo.commit("Learn");
    repo
}

fn review(repo: &Repo, flags: &[&str]) -> Run {
    repo.run(&[&["review", "--base", "main", "--output", "json"], flags].concat())
}

/// Each finding as `severity code environment`.
fn outline(run: &Run) -> Vec<String> {
    let line = |it: &Value| ["severity", "code", "environment"].map(|key| it[key].as_str().unwrap_or("-")).join(" ");
    run.json()["findings"].as_array().unwrap().iter().map(line).collect()
}

/// Each change as `environment field from to`.
fn changes(run: &Run) -> Vec<String> {
    let line = |it: &Value| ["environment", "field", "from", "to"].map(|key| it[key].as_str().unwrap_or("-")).join(" ");
    run.json()["changes"].as_array().unwrap().iter().map(line).collect()
}

/// The first finding's file, and the text of its line.
fn blamed(repo: &Repo, run: &Run) -> String {
    let finding = &run.json()["findings"][0];
    let (file, line) = (finding["file"].as_str().unwrap(), finding["line"].as_u64().unwrap() as usize);
    format!("{file}: {}", repo.read(file).lines().nth(line - 1).unwrap().trim())
}

#[test]
fn a_harmless_change_is_quiet() {
    let repo = learned();
    repo.write(BASE, &repo.read(BASE).replace("app:1", "app:2")).write("README.md", "Hello");
    let run = repo.run(&["review", "--base", "main"]).exits(0);
    assert!(run.stdout.starts_with("No size changes in any environment.") && run.stderr.is_empty(), "{run:?}");
    assert!(outline(&review(&repo, &[])).is_empty());
}

#[test]
fn it_lists_each_environments_effective_sizes_with_totals() {
    let repo = repo();
    repo.write(".rightsizer.yaml", "prices: {perCoreMonth: 20, perGiBMonth: 3, currency: EUR}").commit("Price");
    repo.write(BASE, &yaml(&[web("1500m/1Gi", "2/2Gi")]));
    let run = review(&repo, &[]).exits(0);
    assert_eq!(changes(&run), ["prod requests.cpu 1 1500m", "staging requests.cpu 1 1500m"]);
    assert_eq!((&run.json()["totals"]["monthlyCost"], &run.json()["changes"][0]["file"]), (&json!(20.0), &json!(BASE)));
    repo.run(&["review", "--base", "main", "-o", "markdown"]).says(&["#### prod", "#### staging", "adds 1 core"]);
    assert_eq!(changes(&review(&repo, &["--env", "prod"])), ["prod requests.cpu 1 1500m"]);
}

#[test]
fn only_what_the_change_reaches_and_brings_in_counts() {
    let repo = Repo::with_overlays(&[web("3/1Gi", "2/2Gi"), deployment("bare", &[container("app", "", "")])]);
    repo.git(&["branch", "work"]);
    repo.write(BASE, &yaml(&[web("4/4Gi", "")])).commit("Move main on");
    repo.git(&["checkout", "-q", "work"]);
    let file = "overlays/prod/kustomization.yaml";
    repo.write(file, &(repo.read(file) + "commonAnnotations: {team: shop}\n")).commit("Annotate");
    let run = review(&repo, &[]).exits(0);
    assert!(outline(&run).is_empty() && changes(&run).is_empty());
    assert_eq!(run.json()["coverage"]["apps"], 1);
}

#[test]
fn invalid_points_at_the_value_that_moved() {
    let repo = repo();
    for (edited, line) in [
        (web("1/3Gi", "2/2Gi"), "memory: 3Gi"),
        (web("1/1Gi", "500m/2Gi"), "cpu: 500m"),
        (web("1/512MB", "2/2Gi"), "memory: 512MB"),
    ] {
        let run = review(repo.write(BASE, &yaml(&[edited])), &[]).exits(3);
        assert_eq!(outline(&run), ["error invalid prod", "error invalid staging"]);
        assert_eq!(blamed(&repo, &run), format!("{BASE}: {line}"));
    }
}

#[test]
fn a_patch_for_a_renamed_container_is_invalid() {
    let repo = repo();
    let patch = "{apiVersion: apps/v1, kind: Deployment, metadata: {name: web}, spec: {template: {spec: {containers: [{name: app, args: [a]}]}}}}";
    repo.write(
        "overlays/prod/kustomization.yaml",
        &format!("namespace: prod\nresources: [../../base]\npatches:\n- patch: '{patch}'\n"),
    );
    repo.commit("Patch prod");
    repo.write(BASE, &yaml(&[deployment("web", &[container("server", "1/1Gi", "2/2Gi")])]));
    assert_eq!(outline(&review(&repo, &[]).exits(3).says(&["no image"])), ["error invalid prod"]);
}

#[test]
fn a_hidden_raise_names_both_lines_and_offline_apply_fixes_it() {
    let repo = learned();
    let run = review(repo.write(BASE, &yaml(&[web("1500m/1Gi", "2/2Gi")])), &[]).exits(3);
    let line = repo.read(OVERRIDES).lines().position(|line| line.contains("cpu: 250m")).unwrap() + 1;
    assert_eq!(blamed(&repo, &run), format!("{BASE}: cpu: 1500m"));
    assert_eq!(outline(&run.says(&[&format!("{OVERRIDES}:{line}"), "apply --offline"])), ["error overridden prod"]);

    repo.run(&["apply", "--offline"]).exits(0);
    let run = review(&repo, &[]).exits(0);
    assert!(outline(&run).is_empty() && changes(&run).contains(&"prod requests.cpu 250m 1500m".to_owned()));
}

#[test]
fn a_raise_below_the_transformers_keeps_its_line() {
    let repo = learned();
    let file = "overlays/prod/kustomization.yaml";
    let patch = "patches:\n- target: {name: web}\n  patch: |-\n    - op: replace\n      path: /spec/template/spec/containers/0/resources/requests/cpu\n      value: 1800m\n";
    let run = review(repo.write(file, &(repo.read(file) + patch)), &[]).exits(3);
    assert_eq!(blamed(&repo, &run), format!("{file}: value: 1800m"));
}

#[test]
fn a_hidden_cut_is_a_warning_and_an_edit_of_the_overrides_is_none() {
    let repo = learned();
    let run = review(repo.write(BASE, &yaml(&[web("800m/1Gi", "2/2Gi")])), &[]).exits(0);
    assert_eq!(
        (outline(&run), changes(&run)),
        (vec!["warning overridden prod".into()], vec!["staging requests.cpu 1 800m".into()])
    );
    repo.git(&["checkout", "."]);
    let run = review(repo.write(OVERRIDES, &repo.read(OVERRIDES).replace("250m", "400m")), &[]).exits(0);
    assert_eq!((outline(&run), changes(&run)), (vec![], vec!["prod requests.cpu 250m 400m".into()]));
}

#[test]
fn a_limit_that_is_removed_beneath_the_overrides_is_a_warning() {
    let repo = repo();
    repo.run(&["apply", "--snapshot", &repo.snapshot(&[vpa("prod", "web", &[("app", "1/3Gi")])])]).exits(0);
    repo.commit("Learn");
    let run = review(repo.write(BASE, &yaml(&[web("1/1Gi", "2/-")])), &[]).exits(0);
    assert_eq!(outline(&run.says(&["removes limits.memory", "keeps it at 3840Mi"])), ["warning overridden prod"]);
}

#[test]
fn a_deployers_patch_is_blamed_at_its_line() {
    let repo = repo();
    let sync = "apiVersion: kustomize.toolkit.fluxcd.io/v1\nkind: Kustomization\nmetadata: {name: apps, namespace: flux-system}\n\
                spec:\n  path: ./overlays/prod\n  sourceRef: {kind: GitRepository, name: flux-system}\n";
    repo.write("clusters/prod.yaml", sync).commit("Deploy with Flux");
    let patch = "  patches:\n  - target: {name: web}\n    patch: |-\n      - op: replace\n        \
                 path: /spec/template/spec/containers/0/resources/requests/cpu\n        value: 3000m\n";
    let run = review(repo.write("clusters/prod.yaml", &format!("{sync}{patch}")), &[]).exits(3);
    assert_eq!(blamed(&repo, &run), "clusters/prod.yaml: value: 3000m");
}

#[test]
fn an_edit_that_every_overlay_patches_over_is_a_warning() {
    let repo = repo();
    let patch_overlay = |name: &str| {
        repo.write(&format!("overlays/{name}/size.yaml"), &yaml(&[web("300m/-", "")]));
        let file = format!("overlays/{name}/kustomization.yaml");
        repo.write(&file, &(repo.read(&file) + "patches: [{path: size.yaml}]\n"))
            .write(BASE, &yaml(&[web("1/1Gi", "2/2Gi")]));
        repo.commit("Patch");
        review(repo.write(BASE, &yaml(&[web("1500m/1Gi", "2/2Gi")])), &[]).exits(0)
    };
    assert_eq!(outline(&patch_overlay("prod").says(&["overlays/prod/size.yaml:"])), ["info overridden prod"]);
    let run = patch_overlay("staging").says(&["overlays/prod/size.yaml:"]);
    assert_eq!((run.codes(), blamed(&repo, &run)), (vec!["overridden".into()], format!("{BASE}: cpu: 1500m")));
}

#[test]
fn a_stale_overlay_is_one_finding_and_offline_apply_fixes_it() {
    let renamed = deployment("web", &[container("server", "1/1Gi", "2/2Gi")]);
    let moved = deployment("site", &[container("app", "1/1Gi", "2/2Gi")]);
    for (edited, line) in [(renamed, "- name: app"), (moved, "name: web")] {
        let repo = learned();
        let run = review(repo.write(BASE, &yaml(&[edited])), &[]).exits(3);
        assert_eq!(
            (outline(&run), blamed(&repo, &run)),
            (vec!["error stale-overlay prod".into()], format!("{OVERRIDES}: {line}"))
        );
        repo.run(&["apply", "--offline"]).exits(0);
        assert!(outline(&review(&repo, &[]).exits(0)).is_empty());
    }
}

#[test]
fn a_rollouts_stale_json_patch_is_no_broken_render() {
    let rollout = |name: &str| {
        let mut rollout = deployment("web", &[container(name, "1/1Gi", "")]);
        (rollout["apiVersion"], rollout["kind"]) = (json!("argoproj.io/v1alpha1"), json!("Rollout"));
        rollout
    };
    let repo = Repo::with_overlays(&[rollout("app")]);
    let mut vpa = vpa("prod", "web", &[("app", "250m/512Mi")]);
    vpa["spec"]["targetRef"]["kind"] = json!("Rollout");
    repo.run(&["apply", "--snapshot", &repo.snapshot(&[vpa])]).exits(0);
    repo.commit("Learn");
    assert_eq!(
        outline(&review(repo.write(BASE, &yaml(&[rollout("server")])), &[]).exits(3)),
        ["error stale-overlay prod"]
    );
}

#[test]
fn breaking_an_app_is_an_error_and_finding_it_broken_is_not() {
    let repo = repo();
    let file = "overlays/prod/kustomization.yaml";
    let run = review(repo.write(file, "resources: [gone.yaml]\n"), &[]).exits(3).says(&["gone.yaml"]);
    assert_eq!(
        (outline(&run), changes(&run), &run.json()["findings"][0]["file"]),
        (vec!["error render-failed -".into()], vec![], &json!(file))
    );
    repo.commit("Break");
    assert_eq!(
        outline(&review(repo.write(file, "resources: [still-gone.yaml]\n"), &[]).exits(0)),
        ["info render-failed -"]
    );
}

#[test]
fn moving_or_removing_an_app_is_no_finding() {
    let repo = Repo::with_overlays(&[deployment("web", &[container("app", "", "")])]);
    let config = |path: &str| format!("environments:\n  prod: {{apps: [{{path: {path}}}]}}\n");
    repo.write(".rightsizer.yaml", &config("overlays/prod")).commit("Configure");
    repo.git(&["mv", "overlays/prod", "overlays/live"]);
    assert!(outline(&review(repo.write(".rightsizer.yaml", &config("overlays/live")), &[]).exits(0)).is_empty());

    let repo = Repo::with_overlays(&[deployment("web", &[container("app", "", "")])]);
    repo.git(&["rm", "-qr", "overlays"]);
    assert!(outline(&review(&repo, &[]).exits(0)).is_empty());
}

#[test]
fn a_directory_inside_a_larger_repository_is_reviewed_by_itself() {
    let repo = repo();
    std::fs::create_dir(repo.path().join("deploy")).unwrap();
    repo.git(&["mv", "base", "overlays", "deploy"]);
    repo.commit("Move");
    repo.write("deploy/base/app.yaml", &yaml(&[web("3/1Gi", "2/2Gi")]));
    let mut command = repo.command(&["review", "--base", "main", "--repo", "deploy"]);
    Run::of(command.env("GITHUB_ACTIONS", "true")).exits(3).says(&["::error file=deploy/base/app.yaml,line="]);
}

#[test]
fn the_change_cannot_alter_the_rules() {
    let repo = repo();
    let config = "environments:\n  prod: {apps: [{path: overlays/prod}]}\n";
    repo.write(".rightsizer.yaml", config).write("ci/sizes.yaml", config).commit("Configure");
    let snapshot = repo.snapshot(&[vpa("prod", "web", &[("app", "900m/900Mi")])]);
    repo.write(BASE, &yaml(&[web("1/300Mi", "2/2Gi")]));
    let capped = "environments:\n  prod: {apps: [{path: overlays/prod, policy: {memory: {max: 300Mi}}}]}\n";
    for proposed in [capped, "environments:\n  staging: {apps: [{path: overlays/staging}]}\n", "nonsense: ["] {
        repo.write(".rightsizer.yaml", proposed).write("ci/sizes.yaml", proposed);
        for flags in [&["--snapshot", &snapshot][..], &["--snapshot", &snapshot, "--config", "ci/sizes.yaml"]] {
            assert_eq!(outline(&review(&repo, flags).exits(3))[0], "error below-usage prod");
        }
    }
    review(&repo, &[]).exits(0).says(&["would stop on this config"]);
}

#[cfg(unix)]
#[test]
fn the_change_cannot_read_outside_the_checkout_or_run_code() {
    let repo = repo();
    let (outside, ran) = (repo.beside("outside.yaml"), repo.beside("ran"));
    std::fs::write(&outside, yaml(&[deployment("confidential", &[container("app", "1/1Gi", "")])])).unwrap();
    std::os::unix::fs::symlink(&outside, repo.path().join("overlays/prod/link.yaml")).unwrap();
    repo.write("overlays/prod/kustomization.yaml", "resources: [../../base, link.yaml]\n");
    let function = format!("exec: {{path: /usr/bin/touch, args: ['{}']}}", ran.display());
    let plugin = json!({ "apiVersion": "example.com/v1", "kind": "Run", "metadata": { "name": "run", "annotations": { "config.kubernetes.io/function": function } } });
    repo.write("overlays/staging/plugin.yaml", &yaml(&[plugin]));
    repo.write("overlays/staging/kustomization.yaml", "resources: [../../base]\ngenerators: [plugin.yaml]\n");
    let run = review(&repo, &[]).exits(3);
    assert!(run.codes().len() == 2 && !run.stdout.contains("confidential") && !ran.exists(), "{run:?}");
}

#[test]
fn a_wrong_base_is_bad_usage() {
    repo().run(&["review", "--base", "trunk"]).exits(2).says(&["trunk names no branch"]);
}
