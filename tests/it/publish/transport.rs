//! The bot's clone over HTTP: how deep it goes, and what is logged of it.

use std::fmt::Write as _;
use std::process::Command;

use super::site::{Site, wants};
use crate::harness::{Repo, Run};
use crate::support::forge::TestForge;

crate::on_every_forge!(
    a_rise_behind_hundreds_of_commits_still_starts_a_cooldown,
    a_long_history_is_published_to_from_its_last_commits
);

/// Adds empty commits to `main`, quickly.
fn add_commits(repo: &Repo, count: usize, days_ago: i64) {
    let at = jiff::Timestamp::now().as_second() - days_ago * 86_400;
    let mut stream = format!("reset refs/heads/main\nfrom {}\n", repo.git(&["rev-parse", "main"]));
    for _ in 0..count {
        writeln!(stream, "commit refs/heads/main\ncommitter A <a@example.com> {at} +0000\ndata 1\nx").unwrap();
    }
    std::fs::write(repo.beside("stream"), stream).unwrap();
    let stream = std::fs::File::open(repo.beside("stream")).unwrap();
    Run::of(Command::new("git").current_dir(repo.path()).args(["fast-import", "--quiet"]).stdin(stream)).exits(0);
}

fn a_rise_behind_hundreds_of_commits_still_starts_a_cooldown(forge: &TestForge) {
    let site = Site::new(forge, &["api", "web"], "");
    let raised = site.repo.read("apps/web/base/app.yaml").replace("cpu: '1'", "cpu: '3'");
    site.repo.write("apps/web/base/app.yaml", &raised).commit("Raise the CPU");
    add_commits(&site.repo, 400, 0);
    forge.push(site.repo.path(), &["main"]);
    let cluster = [wants("api", "500m/1Gi"), wants("web", "500m/1Gi")];
    assert!(site.run_with(&cluster, &[]).exits(0).codes().contains(&"cooldown".to_owned()));
    assert!(site.only_open().branch.contains("api"));

    // A checkout as CI makes one.
    let shallow = site.repo.beside("shallow");
    crate::support::forge::git(site.repo.path(), &["clone", "-q", "--depth=1", &forge.person_url(), "../shallow"]);
    let plan = ["plan", "-o", "json", "--repo", shallow.to_str().unwrap(), "--snapshot", &site.repo.snapshot(&cluster)];
    let refs = || crate::harness::git(&shallow, &["for-each-ref"]);
    let (before, planned) = (refs(), site.repo.run(&plan).exits(0));
    assert!(planned.json()["changes"].as_array().unwrap().iter().map(|it| &it["name"]).eq(["api"]), "{planned:?}");
    assert_eq!(refs(), before);
    crate::harness::git(&shallow, &["fsck"]);
}

fn a_long_history_is_published_to_from_its_last_commits(forge: &TestForge) {
    let site = Site::new(forge, &["web"], "");
    add_commits(&site.repo, 400, 100);
    forge.push(site.repo.path(), &["main"]);
    assert_eq!(site.run(&[wants("web", "500m/1Gi")]), ["opened prod/web"]);
    site.write("main", "README", "unrelated");
    assert_eq!(site.run(&[wants("web", "500m/1Gi")]), ["unchanged prod/web"]);
    assert_eq!(site.run(&[wants("web", "300m/1Gi")]), ["updated prod/web"]);
    assert_eq!(site.run(&[wants("web", "1/1Gi")]), ["closed prod/web"]);
}

#[test]
fn the_debug_log_shows_each_request_and_transfer_but_no_token() {
    let forge = TestForge::github();
    let run = Site::new(&forge, &["web"], "").run_with(&[wants("web", "500m/1Gi")], &["-vv"]).exits(0);
    for words in ["debug: POST http", "/pulls: 201", "debug: git fetch +refs/heads/main", "debug: git push refs/heads/"]
    {
        assert!(run.stderr.contains(words), "{}", run.stderr);
    }
    assert!(!run.stderr.contains(&forge.token));
}
