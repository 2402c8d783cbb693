//! Each fault gives a clear error, changes nothing wrongly, and is healed by the next run.

use std::fs::File;
use std::io::Write;
use std::path::Path;
use std::process::{Command, Stdio};

use serde_json::{Value, json};

use super::site::{Site, actions, wants};
use crate::harness::{Run, yaml};
use crate::support::forge::{PERSON, TestForge};
use crate::support::github::{Fault, Github};

crate::on_every_forge!(
    two_runs_at_once_open_each_pull_request_once,
    a_base_that_moves_during_a_run_is_planned_again,
    a_person_who_pushes_during_a_run_wins,
    a_pull_request_that_is_closed_during_a_run_stays_a_refusal_of_what_it_held,
    a_pull_request_that_is_reopened_during_a_run_keeps_its_branch,
    a_push_with_no_pull_request_is_finished_by_the_next_run,
    a_branch_in_the_way_fails_the_run_and_an_unknown_reviewer_only_warns,
    the_token_reaches_no_output_and_no_file,
);

/// Does `meanwhile` in the middle of a run: its snapshot is a pipe, which it reads after the forge and git.
fn interrupted(site: &Site<'_>, mut command: Command, cluster: &[Value], meanwhile: impl FnOnce()) -> Run {
    let pipe = site.repo.beside("pipe");
    Run::of(Command::new("mkfifo").arg(&pipe)).exits(0);
    let bot = std::thread::spawn({
        let pipe = pipe.clone();
        move || {
            let run = Run::of(command.arg("--snapshot").arg(&pipe));
            // Frees the writer, should the run have ended without reading.
            (run, File::options().read(true).write(true).open(pipe).unwrap())
        }
    });
    let mut writer = File::options().write(true).open(&pipe).unwrap();
    meanwhile();
    writer.write_all(yaml(cluster).as_bytes()).unwrap();
    drop(writer);
    let (run, _) = bot.join().unwrap();
    std::fs::remove_file(pipe).unwrap();
    site.forge.settle();
    run
}

fn two_runs_at_once_open_each_pull_request_once(forge: &TestForge) {
    let site = Site::new(forge, &["api", "web"], "pullRequests: {labels: [sizing]}");
    let cluster = [wants("api", "2/1Gi"), wants("web", "2/1Gi")];
    let commands = [(); 2].map(|()| site.command(&cluster, &[]));
    for mut child in commands.map(|mut command| command.stdout(Stdio::null()).spawn().unwrap()) {
        assert!(child.wait().unwrap().success());
    }
    forge.settle();
    assert_eq!(site.run(&cluster), ["unchanged prod/api", "unchanged prod/web"]);
    assert_eq!(forge.open_pulls().iter().map(|pull| pull.labels.join(" ")).collect::<Vec<_>>(), ["sizing"; 2]);
}

fn a_base_that_moves_during_a_run_is_planned_again(forge: &TestForge) {
    let site = Site::new(forge, &["web"], "");
    let manifest = site.repo.read("apps/web/base/app.yaml").replace("app:1", "app:2");
    let release = || drop(site.write("main", "apps/web/base/app.yaml", &manifest));
    interrupted(&site, site.bot(&[]), &[wants("web", "2/1Gi")], release).exits(0).says(&["main has moved"]);
    let (main, pull) = (site.visit("main"), site.only_open());
    site.visit(&pull.branch);
    assert_eq!(site.repo.git(&["rev-parse", "HEAD^"]), main);

    let run = interrupted(&site, site.bot(&[]), &[wants("web", "2/1Gi")], || forge.merge(pull.number)).exits(0);
    assert_eq!((actions(&run), forge.pulls().len()), (vec!["deleted prod/web".to_owned()], 1));
}

fn a_person_who_pushes_during_a_run_wins(forge: &TestForge) {
    let site = Site::new(forge, &["api", "web"], "");
    site.run(&[wants("api", "2/1Gi"), wants("web", "2/1Gi")]);
    let mut theirs = Vec::new();
    let add = || theirs.extend(forge.pulls().iter().map(|pull| site.write(&pull.branch, "NOTES", "mine")));
    let run = interrupted(&site, site.bot(&[]), &[wants("api", "4/1Gi"), wants("web", "1/1Gi")], add).exits(0);
    assert_eq!(actions(&run), ["skipped prod/api", "skipped prod/web"]);
    assert_eq!(forge.open_pulls().iter().map(|pull| site.visit(&pull.branch)).collect::<Vec<_>>(), theirs);
}

fn a_pull_request_that_is_closed_during_a_run_stays_a_refusal_of_what_it_held(forge: &TestForge) {
    let site = Site::new(forge, &["web"], "");
    site.run(&[wants("web", "2/1Gi")]);
    let pull = site.only_open();
    interrupted(&site, site.bot(&[]), &[wants("web", "4/1Gi")], || forge.close(pull.number)).exits(0);
    assert_eq!((forge.pull(pull.number).body, site.visit(&pull.branch)), (pull.body, pull.head_sha));
    assert_eq!(site.run(&[wants("web", "2/1Gi")]), ["refused prod/web"]);
    assert_eq!(site.run(&[wants("web", "4/1Gi")]), ["opened prod/web"]);
}

fn a_pull_request_that_is_reopened_during_a_run_keeps_its_branch(forge: &TestForge) {
    let site = Site::new(forge, &["web"], "");
    site.run(&[wants("web", "2/1Gi")]);
    forge.close(1);
    let run = interrupted(&site, site.bot(&[]), &[wants("web", "1/1Gi")], || forge.edit(1, json!({"state": "open"})))
        .exits(0);
    assert_eq!(actions(&run), ["skipped prod/web"]);
    assert_eq!(site.run(&[wants("web", "2/1Gi")]), ["unchanged prod/web"]);
}

fn a_branch_in_the_way_fails_the_run_and_an_unknown_reviewer_only_warns(forge: &TestForge) {
    let site = Site::new(forge, &["web"], &format!("pullRequests: {{reviewers: [nobody, acme/no-team, {PERSON}]}}"));
    let cluster = [wants("web", "2/1Gi")];
    forge.push(site.repo.path(), &["main:refs/heads/rightsizer"]);
    site.run_with(&cluster, &[]).exits(1).says(&["has refs/heads/rightsizer, so", "rename or delete"]);
    forge.delete_branch("rightsizer");
    site.run_with(&cluster, &[]).exits(0).says(&["warning", "review by `nobody`", "review by `acme/no-team`"]);
    assert_eq!(site.only_open().reviewers, [PERSON]);
}

/// With `--forge none` a run ends where one that is killed after its push would.
fn a_push_with_no_pull_request_is_finished_by_the_next_run(forge: &TestForge) {
    let site = Site::new(forge, &["web"], "");
    let push_only = |target| {
        let snapshot = site.repo.snapshot(&[wants("web", target)]);
        let mut command =
            site.repo.command(&["run", "--forge", "none", "--repo", &forge.git_url, "--snapshot", &snapshot]);
        Run::of(command.env("RIGHTSIZER_TOKEN", &forge.token)).exits(0);
        forge.settle();
        site.refs()
    };
    let refs = push_only("2/1Gi");
    assert_eq!(site.run(&[wants("web", "2/1Gi")]), ["opened prod/web"]);
    assert_eq!(site.refs(), refs);

    let refs = push_only("3500m/1Gi");
    site.run(&[wants("web", "3500m/1Gi")]);
    assert!(site.only_open().body.contains("3500m"));
    assert_eq!(site.refs(), refs);
}

fn the_token_reaches_no_output_and_no_file(forge: &TestForge) {
    fn holds(path: &Path, token: &str) -> bool {
        match std::fs::read_dir(path) {
            Ok(entries) => entries.flatten().any(|entry| holds(&entry.path(), token)),
            Err(_) => String::from_utf8_lossy(&std::fs::read(path).unwrap_or_default()).contains(token),
        }
    }
    let site = Site::new(forge, &["web"], "");
    let temporary = site.repo.beside("tmp");
    std::fs::create_dir(&temporary).unwrap();
    for (token, status) in [("wrong-token-0123", 1), (&*forge.read_only_token, 1), (&*forge.token, 0)] {
        for flags in [&["--forge", "none"][..], &forge.flags()] {
            let url = forge.git_url.replace("://", &format!("://bot:{token}@"));
            let mut command = site.repo.command(&["run", "--repo", &url]);
            command
                .args(flags)
                .env("TMPDIR", &temporary)
                .envs((flags.len() > 2).then_some(("RIGHTSIZER_TOKEN", token)));
            let look = || assert!(!holds(&temporary, token));
            let run = interrupted(&site, command, &[wants("web", "2/1Gi")], look).exits(status);
            assert!(!format!("{run:?}").contains(token) && (status == 0 || run.stderr.contains("token")), "{run:?}");
            assert!(!run.stderr.contains("do not support"), "{run:?}");
        }
    }
    assert!(!format!("{:?}", forge.pulls()).contains(&forge.token));
    assert_eq!(std::fs::read_dir(&temporary).unwrap().count(), 0);
}

#[test]
fn a_pull_request_that_ends_just_before_the_push_stays_as_the_person_saw_it() {
    for merges in [false, true] {
        let forge = TestForge::github();
        let site = Site::new(&forge, &["web"], "");
        site.run(&[wants("web", "2/1Gi")]);
        let seen = site.only_open();
        forge.fake().end_at_next_push(seen.number, merges);
        assert_eq!(site.run(&[wants("web", "4/1Gi")]), ["skipped prod/web"]);
        let ended = forge.pull(seen.number);
        assert_eq!((ended.open, ended.merged), (false, merges));
        assert_eq!((ended.title, ended.body, site.visit(&seen.branch)), (seen.title, seen.body, seen.head_sha));
        assert_eq!(site.run(&[wants("web", "4/1Gi")]), ["opened prod/web"]);
    }
}

#[test]
fn a_label_that_cannot_be_set_costs_neither_the_others_nor_the_run() {
    let forge = TestForge::github();
    let site = Site::new(&forge, &["web"], &format!("pullRequests: {{labels: [{}, sizing]}}", Github::FORBIDDEN_LABEL));
    site.run_with(&[wants("web", "2/1Gi")], &[]).exits(0).says(&["warning", "cannot set the label `forbidden`"]);
    assert_eq!(site.only_open().labels, ["sizing"]);
    forge.fake().take_requests();
    assert_eq!(site.run(&[wants("web", "2/1Gi")]), ["unchanged prod/web"]);
    assert!(forge.fake().take_requests().iter().all(|request| request.starts_with("GET")));
}

#[test]
fn a_forge_that_is_down_gets_no_branch() {
    let forge = TestForge::github();
    let site = Site::new(&forge, &["web"], "");
    let before = site.refs();
    forge.fake().set_down(true);
    site.run_with(&[wants("web", "2/1Gi")], &[]).exits(1).says(&["503"]);
    assert_eq!(site.refs(), before);
    forge.fake().set_down(false);
    assert_eq!(site.run(&[wants("web", "2/1Gi")]), ["opened prod/web"]);
}

#[test]
fn rate_limits_pages_and_a_lost_answer_leave_no_duplicate() {
    let forge = TestForge::github();
    let site = Site::new(&forge, &["a", "b", "c"], "");
    let cluster = ["a", "b", "c"].map(|app| wants(app, "2/1Gi"));
    forge.fake().set_page_size(2);
    forge.fake().play("GET", "/pulls", Fault::RetryAfter(403, 1));
    forge.fake().play("POST", "/pulls", Fault::RetryAfter(429, 1));
    forge.fake().play("POST", "/pulls", Fault::ErrorAfter);
    assert_eq!(site.run(&cluster), ["opened prod/a", "opened prod/b", "opened prod/c"]);
    forge.fake().take_requests();
    assert_eq!(site.run(&cluster), ["unchanged prod/a", "unchanged prod/b", "unchanged prod/c"]);
    assert!(forge.fake().take_requests().iter().all(|request| request.starts_with("GET")));
    assert_eq!(forge.pulls().len(), 3);
}

#[test]
fn a_run_that_is_killed_after_any_write_is_finished_by_the_next() {
    let stages = [("2/1Gi", true), ("4/1Gi", true), ("1/1Gi", false)];
    for writes in 1.. {
        let forge = TestForge::github();
        let site = Site::new(&forge, &["web"], &format!("pullRequests: {{labels: [sizing], reviewers: [{PERSON}]}}"));
        let mut killed = false;
        for (target, stays_open) in stages {
            let cluster = [wants("web", target)];
            killed |= kill_after(&site, site.command(&cluster, &[]), writes);
            site.run(&cluster);
            let pulls = forge.pulls();
            assert_eq!((pulls.len(), pulls[0].open), (1, stays_open), "after {writes} writes");
            assert_eq!((pulls[0].labels.join(" "), pulls[0].reviewers.join(" ")), ("sizing".into(), PERSON.into()));
            assert!(!stays_open || pulls[0].body.contains(&format!("+{}00%", target[..1].parse::<u8>().unwrap() - 1)));
        }
        assert!(!site.refs().contains("refs/heads/rightsizer") && forge.comments(1).len() == 1);
        assert_eq!(site.run(&[wants("web", "4/1Gi")]), ["opened prod/web"], "after {writes} writes");
        if !killed {
            break;
        }
    }
}

/// Lets the forge take this many writes, and kills the run at its next request. False if it finished first.
fn kill_after(site: &Site<'_>, mut command: Command, writes: usize) -> bool {
    let fake = site.forge.fake();
    fake.take_requests();
    fake.go_down_after(writes);
    let mut child =
        command.env("TMPDIR", site.repo.beside("")).stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
    let mut requests: Vec<String> = Vec::new();
    let killed = loop {
        requests.extend(fake.take_requests());
        // The requests up to the last write that is taken, and one that is not answered.
        let mut taken = requests.iter().enumerate().filter(|(_, request)| !request.starts_with("GET"));
        if child.try_wait().unwrap().is_some() {
            break false;
        } else if taken.nth(writes - 1).is_some_and(|(index, _)| index + 1 < requests.len()) {
            break true;
        }
        std::thread::sleep(std::time::Duration::from_millis(20));
    };
    child.kill().unwrap();
    child.wait().unwrap();
    fake.set_down(false);
    killed
}

#[test]
#[ignore = "needs gitea; run scripts/test"]
fn a_push_that_a_hook_refuses_fails_that_group_alone() {
    let forge = TestForge::gitea();
    let site = Site::new(&forge, &["api", "web"], "");
    let rule = json!({"rule_name": "rightsizer/prod/apps-api-*", "enable_push": false});
    assert_eq!(forge.request("POST", "branch_protections", rule).0, 201);
    let cluster = [wants("api", "2/1Gi"), wants("web", "2/1Gi")];
    let run = site.run_with(&cluster, &[]).exits(1).says(&["refused refs/heads/rightsizer/prod/apps-api", "protected"]);
    assert_eq!(actions(&run), ["failed prod/api", "opened prod/web"]);
    let rule = "branch_protections/rightsizer%2Fprod%2Fapps-api-%2A";
    assert_eq!(forge.request("DELETE", rule, json!(null)).0, 204);
    assert_eq!(site.run(&cluster), ["opened prod/api", "unchanged prod/web"]);
}
