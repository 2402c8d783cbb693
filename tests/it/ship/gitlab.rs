//! The scripts of the `.gitlab-ci.yml` template, as a runner would start them, against the GitLab fake.

use std::path::Path;
use std::process::Command;

use serde_json::{Value, json};

use super::{PROJECT, hungry_vpas};
use crate::harness::{Repo, Run, container, deployment, yaml};
use crate::support::forge::{BOT, TestForge};

fn hosted_app() -> (TestForge, Repo) {
    let repo = Repo::with_overlays(&[deployment("web", &[container("app", "100m/512Mi", "")])]);
    let forge = TestForge::gitlab();
    forge.push(repo.path(), &["main"]);
    (forge, repo)
}

/// `flags` go at the end of the script.
fn job(name: &str, flags: &str, forge: &TestForge, repo: &Repo) -> Command {
    let template = std::fs::read(format!("{PROJECT}/templates/gitlab/.gitlab-ci.yml")).unwrap();
    let jobs: Value = serde_yaml::from_slice(&template).unwrap();
    let script: Vec<&str> =
        jobs[name]["script"].as_array().unwrap().iter().map(|line| line.as_str().unwrap()).collect();
    let programs = Path::new(env!("CARGO_BIN_EXE_rightsizer")).parent().unwrap().display();
    let mut shell = Command::new("sh");
    shell.args(["-ec", &format!("{} {flags}", script.join("\n"))]).current_dir(repo.path()).env_clear();
    shell.env("PATH", format!("{programs}:{}", std::env::var("PATH").unwrap())).env("HOME", repo.beside(""));
    shell.env("GITLAB_CI", "true").env("CI_PROJECT_DIR", repo.path());
    shell.env("CI_SERVER_URL", &forge.lab().server_url).env("CI_PROJECT_URL", &forge.lab().project_url);
    shell
}

#[test]
fn the_scheduled_job_needs_only_a_token() {
    let (forge, repo) = hosted_app();
    let mut job = job("rightsizer-run", &format!("--snapshot {}", repo.snapshot(&hungry_vpas())), &forge, &repo);
    Run::of(job.env("CI_JOB_TOKEN", "of-the-job")).exits(1).says(&["GITLAB_TOKEN"]);
    Run::of(job.env("GITLAB_TOKEN", &forge.token)).exits(0);
    assert_eq!(forge.open_pulls().len(), 2);
}

#[test]
fn the_review_job_writes_its_report_with_or_without_a_token() {
    let (forge, repo) = hosted_app();
    repo.git(&["remote", "add", "origin", &forge.git_url.replace("acme/platform", "a-fork")]);
    repo.git(&["update-ref", "refs/remotes/origin/main", "main"]);
    repo.git(&["switch", "-qc", "feature"]);
    repo.write("base/app.yaml", &yaml(&[deployment("web", &[container("app", "2/512Mi", "1/-")])])).commit("Too much");
    forge.push(repo.path(), &["feature"]);
    let number = forge.open("feature", "main", "More CPU", "");
    let mut job = job("rightsizer-review", "", &forge, &repo);
    job.env("CI_MERGE_REQUEST_IID", number.to_string()).env("CI_MERGE_REQUEST_TARGET_BRANCH_NAME", "main");
    job.env("CI_MERGE_REQUEST_PROJECT_URL", &forge.lab().project_url);

    Run::of(&mut job).exits(3).says(&["no comment was posted"]);
    let report: Value = serde_json::from_str(&repo.read("gl-code-quality-report.json")).unwrap();
    let item = &report[0];
    assert_eq!([&item["check_name"], &item["severity"]], [&json!("rightsizer/invalid"), &json!("critical")]);
    assert!(item["location"]["path"] == "base/app.yaml" && item["location"]["lines"]["begin"].as_u64() > Some(1));

    Run::of(job.env("RIGHTSIZER_REVIEW_TOKEN", &forge.token)).exits(3);
    assert!(matches!(&forge.comments(number)[..], [(author, body)] if author == BOT && body.contains("invalid")));
}

#[test]
fn doctor_says_what_a_token_lacks() {
    let (forge, repo) = hosted_app();
    forge.lab().project().bot_is_reporter = true;
    let mut doctor = repo.command(&["doctor", "-o", "json", "--repo", &forge.git_url]);
    doctor.args(["--snapshot", &repo.snapshot(&hungry_vpas())]).args(forge.flags());
    Run::of(doctor.env("GITLAB_TOKEN", &forge.read_only_token))
        .exits(1)
        .says(&["lacks the scope `api`", "Developer role"]);
}
