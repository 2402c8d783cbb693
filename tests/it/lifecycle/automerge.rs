//! Automerge. The apps are plain manifests, which need no renderer for their proof.

use crate::harness::{Repo, Run, container, deployment, vpa, yaml};
use crate::publish::site::{Site, actions, wants};
use crate::support::forge::TestForge;
use crate::support::github::{Github, Requirement};

crate::on_every_forge!(
    it_is_off_by_default_and_covers_only_what_the_config_says,
    it_goes_off_before_a_cut_or_a_persons_commit_can_merge,
    it_merges_directly_only_if_the_config_says_so,
    an_environment_that_matches_nothing_takes_it_back_and_the_pull_request_says_so,
    a_rise_that_would_undo_a_raise_by_hand_needs_a_person,
    a_cut_that_another_clusters_job_disputes_is_flagged_and_needs_a_person,
    it_is_not_turned_on_for_a_commit_that_a_person_pushes_during_the_run,
    its_own_merge_is_not_taken_for_a_persons_raise,
    a_revert_of_more_values_than_a_body_holds_is_not_fought,
    a_cut_that_undoes_a_persons_raise_needs_a_person,
    it_needs_a_proof_by_the_real_renderer,
    memory_that_keeps_rising_needs_a_person,
);

fn config(automerge: &str, more: &str) -> String {
    let environment = format!("{{{automerge}apps: [{{path: 'apps/*', namespace: prod}}]}}");
    format!("policy: {{soak: 0s, cooldown: 0s}}\nenvironments: {{prod: {environment}}}\n{more}")
}

fn plain<'a>(forge: &'a TestForge, config: &str) -> Site<'a> {
    let repo = Repo::new();
    for name in ["api", "web"] {
        repo.write(&format!("apps/{name}/app.yaml"), &yaml(&[deployment(name, &[container("app", "1/1Gi", "")])]));
    }
    repo.write(".rightsizer.yaml", config).commit("Add the apps");
    Site::of(forge, repo)
}

fn it_is_off_by_default_and_covers_only_what_the_config_says(forge: &TestForge) {
    let site = plain(forge, &config("", ""));
    forge.require_approval();
    let rise_and_cut = |automerge| {
        site.write("main", ".rightsizer.yaml", &config(automerge, ""));
        site.run(&[wants("api", "2/1Gi"), wants("web", "500m/1Gi")]);
        [1, 2].map(|number| forge.auto_merges(number))
    };
    assert_eq!(rise_and_cut(""), [false, false]);
    assert_eq!(rise_and_cut("automerge: rises, "), [true, false]);
    assert_eq!(rise_and_cut("automerge: all, "), [true, true]);
    assert_eq!(rise_and_cut("automerge: off, "), [false, false]);
    assert_eq!(forge.open_pulls().len(), 2);
}

fn it_goes_off_before_a_cut_or_a_persons_commit_can_merge(forge: &TestForge) {
    let site = plain(forge, &config("automerge: rises, ", ""));
    forge.require_approval();
    let is_on_after = |target| {
        site.run(&[wants("web", target)]);
        forge.auto_merges(1)
    };
    assert_eq!(["2/1Gi", "3/1Gi", "3/512Mi", "3/1Gi"].map(is_on_after), [true, true, false, true]);
    site.write(&site.only_open().branch, "NOTES", "mine");
    assert!(!is_on_after("3/1Gi"));
}

fn an_environment_that_matches_nothing_takes_it_back_and_the_pull_request_says_so(forge: &TestForge) {
    let right = config("automerge: rises, ", "");
    let site = plain(forge, &right);
    forge.require_approval();
    let cluster = [wants("web", "2/1Gi")];
    site.run(&cluster);
    let armed = site.only_open();
    assert!(forge.auto_merges(1));

    site.write("main", ".rightsizer.yaml", &right.replace("{prod:", "{production: {automerge: off}, prod:"));
    let reasons = [&["--dry-run"][..], &[]].map(|flags| {
        let run = site.run_with(&cluster, flags).exits(0).says(&["unused-config"]);
        run.json()["pullRequests"][0]["reason"].take()
    });
    assert_eq!(reasons, ["no automerge: an environment in the config matches nothing (`production`)"; 2]);
    assert!(!forge.auto_merges(1) && site.only_open().body.contains("matches nothing (`production`)"));

    site.write("main", ".rightsizer.yaml", &right);
    site.run(&cluster);
    assert!(forge.auto_merges(1));
    assert_eq!(site.only_open(), armed);
}

fn a_rise_that_would_undo_a_raise_by_hand_needs_a_person(forge: &TestForge) {
    let site = plain(forge, &config("automerge: rises, ", "pullRequests: {mergeDirectly: true}"));
    let mut live = deployment("web", &[container("app", "1/4Gi", "")]);
    live["metadata"]["namespace"] = "prod".into();
    assert_eq!(site.run(&[wants("web", "2/1Gi"), live]), ["opened prod/web"]);
    let body = site.only_open().body;
    let reason = body.lines().find(|line| line.starts_with("**Not automerged:**"));
    assert!(reason.is_some_and(|reason| reason.contains("memory")), "{body}");
}

fn it_merges_directly_only_if_the_config_says_so(forge: &TestForge) {
    let site = plain(forge, &config("automerge: rises, ", ""));
    let cluster = [wants("api", "2/1Gi"), wants("web", "2/1Gi")];
    site.run_with(&cluster, &[]).exits(0).says(&["mergeDirectly"]);
    assert_eq!(forge.open_pulls().len(), 2);
    site.write("main", ".rightsizer.yaml", &config("automerge: rises, ", "pullRequests: {mergeDirectly: true}"));
    site.run_with(&cluster, &["--dry-run"]).exits(0).says(&["automerge is allowed, at once"]);
    site.run(&cluster);
    assert!(forge.pulls().iter().all(|pull| pull.merged), "{:?}", site.run_with(&cluster, &[]));

    // The bot does not fight a person who takes a value back.
    site.change("main", |repo| drop(repo.git(&["revert", "--no-commit", "HEAD"])));
    site.run_with(&cluster, &[]).exits(0).says(&["taken back"]);
    site.only_open();
}

fn a_cut_that_another_clusters_job_disputes_is_flagged_and_needs_a_person(forge: &TestForge) {
    let site = plain(forge, &config("automerge: all, ", ""));
    forge.require_approval();
    let run = |cluster, target| site.run_with(&[wants("web", target)], &["--cluster", cluster]).exits(0);
    run("eu", "300m/1Gi").says(&["auto-merge was turned on"]);
    for _ in 0..2 {
        run("us", "1/1Gi").says(&["do not merge its cut"]);
        run("eu", "300m/1Gi").says(&["no automerge: another run"]);
    }
    let comments = forge.comments(site.only_open().number);
    assert!(comments.len() == 1 && comments[0].1.contains("one job that reads them all"), "{comments:?}");
    assert!(!forge.auto_merges(1));
}

#[test]
fn a_dispute_that_comes_during_the_run_counts() {
    let forge = TestForge::github();
    let site = plain(&forge, &config("automerge: all, ", ""));
    forge.require_approval();
    let run = |cluster, target| site.run_with(&[wants("web", target)], &["--cluster", cluster]).exits(0);
    run("eu", "300m/1Gi");
    let raced = site.run_during(&[wants("web", "100m/1Gi")], &["--cluster", "eu"], || drop(run("us", "1/1Gi")));
    assert_eq!((actions(&raced.exits(0)).concat().as_str(), forge.auto_merges(1)), ("skipped prod/web", false));
}

fn it_is_not_turned_on_for_a_commit_that_a_person_pushes_during_the_run(forge: &TestForge) {
    let site = plain(forge, &config("", ""));
    let cluster = [wants("web", "2/1Gi")];
    site.run(&cluster);
    site.write("main", ".rightsizer.yaml", &config("automerge: rises, ", ""));
    forge.require_approval();
    let pull = site.only_open();
    let run = site.run_during(&cluster, &[], || {
        site.write(&pull.branch, "NOTES", "mine");
        forge.edit(pull.number, serde_json::json!({"body": format!("My note.\n\n{}", pull.body)}));
        forge.settle();
    });
    run.exits(0);
    assert_eq!((forge.auto_merges(pull.number), site.only_open().body.contains("My note.")), (false, true));
}

fn its_own_merge_is_not_taken_for_a_persons_raise(forge: &TestForge) {
    let site = plain(forge, &config("automerge: all, ", "pullRequests: {mergeDirectly: true}"));
    for target in ["2/1Gi", "1/1Gi"] {
        assert_eq!(site.run(&[wants("web", target)]), ["merged prod/web"]);
    }
}

fn a_revert_of_more_values_than_a_body_holds_is_not_fought(forge: &TestForge) {
    let site = plain(forge, &config("automerge: rises, ", "pullRequests: {mergeDirectly: true}"));
    let names: Vec<String> = (0..60).map(|number| format!("worker-{number}")).collect();
    let workloads: Vec<_> = names.iter().map(|name| deployment(name, &[container("app", "1/1Gi", "")])).collect();
    site.write("main", "apps/web/app.yaml", &yaml(&workloads));
    let cluster: Vec<_> = names.iter().map(|name| wants(name, "2/2Gi")).collect();
    assert_eq!(site.run(&cluster), ["merged prod/web"]);
    forge.delete_branch(&forge.pull(1).branch);

    site.write("main", "apps/web/app.yaml", &yaml(&workloads));
    site.run_with(&cluster, &[]).exits(0).says(&["taken back"]);
    site.only_open();
}

fn a_cut_that_undoes_a_persons_raise_needs_a_person(forge: &TestForge) {
    let site = plain(forge, &config("automerge: all, ", "pullRequests: {mergeDirectly: true}"));
    let raised = yaml(&[deployment("web", &[container("app", "3/1Gi", "")])]);
    let commit = site.write("main", "apps/web/app.yaml", &raised);
    site.run_with(&[wants("web", "1/1Gi")], &[]).exits(0).says(&["no automerge: it undoes"]);
    assert!(site.only_open().body.contains(&commit[..7]));

    // The pull request outlives its recommendation, and with that the finding.
    site.run_with(&[vpa("prod", "web", &[])], &[]).exits(0).says(&["no automerge: today's evidence"]);
    site.only_open();
}

fn it_needs_a_proof_by_the_real_renderer(forge: &TestForge) {
    let site = Site::new(forge, &["web"], "pullRequests: {automerge: all, mergeDirectly: true}");
    let run = Run::of(site.command(&[wants("web", "2/1Gi")], &[]).env("PATH", "")).exits(0).says(&["built-in reader"]);
    assert_eq!(actions(&run), ["opened prod/web"]);
}

fn memory_that_keeps_rising_needs_a_person(forge: &TestForge) {
    let site = plain(forge, &config("automerge: all, ", "pullRequests: {mergeDirectly: true}"));
    for target in ["1/2Gi", "1/3Gi", "1/4Gi", "1/5Gi"] {
        site.run(&[wants("web", target)]);
    }
    assert!(site.only_open().body.contains("leak") && forge.pull(1).merged);
}

#[test]
fn once_a_person_turns_it_off_it_stays_off() {
    let forge = TestForge::github();
    let site = plain(&forge, &config("automerge: all, ", ""));
    forge.require_approval();
    site.run(&[wants("web", "2/1Gi")]);
    // GitHub turns it off when a pull request is closed.
    forge.close(1);
    forge.edit(1, serde_json::json!({"state": "open"}));
    for target in ["3/1Gi", "4/1Gi"] {
        site.run_with(&[wants("web", target)], &[]).exits(0).says(&["a person turned it off"]);
        assert!(!forge.auto_merges(1));
    }
}

#[test]
fn it_merges_where_githubs_requirements_were_met_before_it_could_ask() {
    for requirement in [Requirement::Check, Requirement::CheckByRuleset, Requirement::Approval] {
        let forge = TestForge::github();
        let site = plain(&forge, &config("automerge: rises, ", ""));
        forge.fake().require(requirement, true);
        assert_eq!(site.run(&[wants("web", "2/1Gi")]), ["merged prod/web"], "{requirement:?}");
    }
}

#[test]
fn run_and_doctor_say_what_stands_in_its_way_on_github() {
    let forge = TestForge::github();
    let site = plain(&forge, &config("automerge: rises, ", ""));
    site.repo.git(&["remote", "add", "origin", &forge.git_url]);
    forge.require_approval();
    forge.fake().allow_auto_merge(false);
    let cluster = [wants("web", "2/1Gi")];
    let mut doctor = site.repo.command(&["doctor", "-o", "json", "--snapshot", &site.repo.snapshot(&cluster)]);
    doctor.args(forge.flags());
    for mut command in [doctor, site.command(&cluster, &["--dry-run"]), site.command(&cluster, &[])] {
        let run = Run::of(command.env("RIGHTSIZER_TOKEN", Github::ACTIONS_TOKEN));
        run.exits(0).says(&["Allow auto-merge", "starts no workflow"]);
    }
    assert!(!forge.auto_merges(1));
    forge.fake().allow_auto_merge(true);
    let run = Run::of(site.command(&cluster, &[]).env("RIGHTSIZER_TOKEN", Github::ACTIONS_TOKEN)).exits(0);
    assert!(forge.auto_merges(1) && !run.stderr.contains("Allow auto-merge"), "{run:?}");
}
