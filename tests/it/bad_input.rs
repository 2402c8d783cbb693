//! Mistakes in flags and files, hostile names, and readers that go away.

use std::process::Stdio;

use crate::harness::{Repo, Run, container, deployment, rightsizer, vpa};

fn repo() -> (Repo, String) {
    let repo = Repo::with_overlays(&[deployment("web", &[container("app", "1/1Gi", "")])]);
    let snapshot = repo.snapshot(&[vpa("prod", "web", &[("app", "250m/512Mi")])]);
    (repo, snapshot)
}

#[test]
fn a_broken_config_exits_2_with_its_line_and_writes_nothing() {
    let (repo, snapshot) = repo();
    repo.write(".rightsizer.yaml", "\u{feff}policy:\r\n  cpu:\r\n    headrom: 10%\r\n").commit("Configure");
    for command in [&["plan"][..], &["apply"], &["explain", "prod/web"]] {
        let run = repo.run(&[command, &["--snapshot", &snapshot, "-o", "json"]].concat()).exits(2);
        assert_eq!(run.says(&[".rightsizer.yaml:3", "did you mean `headroom`"]).stdout, "");
    }
    assert!(repo.is_clean());
}

#[test]
fn wrong_flags_exit_2_and_say_what_to_try() {
    let (repo, snapshot) = repo();
    let plan = |flags: &[&str]| repo.run(&[&["plan", "--snapshot", &snapshot], flags].concat()).exits(2);
    plan(&["--config", "missing.yaml"]).says(&["missing.yaml"]);
    plan(&["--snapshot", "other=missing.json"]).says(&["missing.json"]);
    plan(&["--repo", "nowhere"]).says(&["nowhere is not a directory"]);
    plan(&["--env", "prd"]).says(&["prd", "prod"]);
    assert!(!plan(&["--repo", "https://x:secret@example.com/a.git"]).says(&["only `run`"]).stderr.contains("secret"));
    repo.run(&["apply", "--offline", "--snapshot", &snapshot]).exits(2);
    repo.write(".rightsizer.yaml", "").write(".rightsizer.yml", "");
    plan(&[]).says(&["keep one"]);
}

#[test]
fn a_subdirectory_and_a_config_without_its_dot_give_a_warning() {
    let (repo, snapshot) = repo();
    let plan = ["plan", "--snapshot", &snapshot];
    let in_prod = |args: &[&str]| Run::of(repo.command(args).current_dir(repo.path().join("overlays/prod")));
    for command in [&plan[..], &["review", "--base", "main"]] {
        in_prod(command).exits(0).says(&["overlays/prod is not the repository's root", "`--repo ../..`"]);
    }
    assert_eq!(in_prod(&[&plan[..], &["--repo", "../.."]].concat()).exits(0).stderr, "");

    repo.write("rightsizer.yaml", "apiVersion: v1\nkind: Namespace\nmetadata: {name: rightsizer}\n");
    assert_eq!(repo.run(&plan).exits(0).stderr, "");
    repo.write("rightsizer.yaml", "policy: {soak: 35d}\n");
    repo.run(&plan).exits(0).says(&["rename it to .rightsizer.yaml"]);
}

#[test]
fn a_plan_that_judges_nothing_names_the_mistake() {
    let (repo, snapshot) = repo();
    let plan = |flags: &[&str]| repo.run(&[&["plan", "--snapshot", &snapshot], flags].concat()).exits(0);
    plan(&["--namespace", "prd"]).says(&["nor any of this repository's workloads", "`--namespace`"]);
    repo.write(".rightsizer.yaml", "environments: {prod: {clusters: [eu], apps: [{path: overlays/prod}]}}");
    plan(&[]).says(&["the config names other clusters"]);
    repo.write(".rightsizer.yaml", "environments: {prod: {apps: [{path: overlays/prod/kustomization.yaml}]}}");
    plan(&[]).says(&["names a file; give its directory, overlays/prod"]);
}

#[test]
fn a_broken_app_exits_1_and_the_others_are_written() {
    let (repo, snapshot) = repo();
    let config =
        "environments:\n  prod: {apps: [{path: overlays/prod}]}\n  staging: {apps: [{path: overlays/staging}]}\n";
    repo.write(".rightsizer.yaml", config).write("overlays/staging/kustomization.yaml", "resources: [gone.yaml]");
    repo.run(&["apply", "--snapshot", &snapshot]).exits(1).says(&["render-failed", "gone.yaml"]);
    assert!(repo.read("overlays/prod/rightsized.yaml").contains("250m"));
}

#[test]
fn names_cannot_act_on_a_terminal_or_a_runner() {
    const NAME: &str = "x\u{1b}]0;title\u{7}\u{1b}[31m\n::error::a ##[error]b";
    let repo = Repo::with_overlays(&[deployment("web", &[container(NAME, "1/1Gi", "")])]);
    let snapshot = repo.snapshot(&["web", NAME].map(|name| vpa("prod", name, &[(NAME, "250m/512Mi")])));
    let mut runs = Vec::new();
    for form in ["text", "json", "markdown"] {
        runs.push(repo.run(&["plan", "--snapshot", &snapshot, "-o", form]));
        runs.push(repo.run(&["explain", "prod/web", "--snapshot", &snapshot, "-o", form]));
    }
    repo.write(".rightsizer.yaml", &serde_json::json!({ NAME: 1 }).to_string());
    runs.push(repo.run(&["plan", "--snapshot", &snapshot]).exits(2));
    for run in runs {
        let all = format!("{}\n{}", run.stdout, run.stderr);
        assert!(all.contains("title") && !all.contains(['\u{1b}', '\u{7}']) && !all.contains("##["), "{all}");
        assert!(!all.lines().any(|line| line.trim_start().starts_with("::")), "{all}");
    }
}

#[test]
fn a_closed_pipe_is_no_failure() {
    let (repo, snapshot) = repo();
    for args in [&["plan", "--snapshot", &snapshot][..], &["completions", "zsh"]] {
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        assert_eq!(Run::of(repo.command(args).stdout(Stdio::from(writer))).exits(0).stderr, "");
    }
}

#[cfg(target_os = "linux")]
#[test]
fn a_full_disk_is_a_failure() {
    let full = std::fs::OpenOptions::new().write(true).open("/dev/full").unwrap();
    Run::of(rightsizer(&["completions", "bash"]).stdout(full)).exits(1).says(&["cannot write to stdout"]);
}
