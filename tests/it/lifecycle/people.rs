//! What people do to the bot's pull requests: edit them, refuse them, and imitate them.

use serde_json::json;

use crate::harness::{Run, container, deployment, yaml};
use crate::publish::site::{CONFIG, Site, actions, repository, wants};
use crate::support::forge::{BOT, TestForge, git};

crate::on_every_forge!(
    an_edited_branch_is_never_overwritten_closed_or_deleted,
    work_on_a_branch_whose_pull_request_has_merged_is_kept,
    a_cut_on_an_edited_branch_gets_a_warning_once_it_is_unsafe,
    an_amended_or_retargeted_pull_request_is_left_alone,
    a_squashed_raise_is_the_bots_unless_a_person_added_to_it,
    refused_values_stay_out_until_they_move,
    a_refusal_stands_with_its_reason_written_above_the_marker,
    a_cut_goes_when_the_need_rises_to_a_refused_value,
    a_reopened_pull_request_takes_its_refusal_back,
    a_refusal_of_more_values_than_a_body_holds_stands_without_its_branch,
    a_marker_that_someone_else_wrote_counts_for_nothing,
    a_person_can_refuse_under_the_account_that_the_bot_uses,
);

fn an_edited_branch_is_never_overwritten_closed_or_deleted(forge: &TestForge) {
    let site = Site::new(forge, &["web"], "");
    site.run(&[wants("web", "2/1Gi")]);
    let pull = site.only_open();
    let theirs = site.write(&pull.branch, "NOTES", "mine");
    forge.comment(pull.number, "<!-- rightsizer v1 edited -->");
    for target in ["4/1Gi", "1/1Gi"] {
        assert_eq!(site.run(&[wants("web", target)]), ["edited prod/web"]);
    }
    assert_eq!((site.visit(&pull.branch), site.only_open().body), (theirs.clone(), pull.body));
    assert_eq!(forge.comments(pull.number).iter().filter(|(author, _)| author == BOT).count(), 1);

    forge.close(pull.number);
    assert_eq!(site.run(&[wants("web", "4/1Gi")]), ["edited prod/web"]);
    assert_eq!(site.visit(&pull.branch), theirs);
    forge.edit(pull.number, json!({"state": "open"}));
    forge.merge(pull.number);
    assert_eq!(site.run(&[wants("web", "4/1Gi")]), ["opened prod/web"]);
}

fn work_on_a_branch_whose_pull_request_has_merged_is_kept(forge: &TestForge) {
    let site = Site::new(forge, &["web"], "");
    site.run(&[wants("web", "2/1Gi")]);
    let pull = site.only_open();
    forge.merge(pull.number);
    let theirs = site.write(&pull.branch, "NOTES", "too late for the merge");
    forge.settle();
    assert_eq!(site.run(&[wants("web", "4/1Gi")]), ["edited prod/web"]);
    assert_eq!(site.visit(&pull.branch), theirs);
}

fn a_cut_on_an_edited_branch_gets_a_warning_once_it_is_unsafe(forge: &TestForge) {
    let site = Site::new(forge, &["web"], "");
    let mut cluster = vec![wants("web", "1/512Mi")];
    site.run(&cluster);
    let theirs = site.write(&site.only_open().branch, "NOTES", "mine");
    cluster.push(super::oom_kill("web"));
    for _ in 0..2 {
        assert_eq!(site.run(&cluster), ["edited prod/web"]);
    }
    let comments = forge.comments(1);
    assert!(comments.len() == 2 && comments[1].1.contains("needs more memory"), "{comments:?}");
    assert_eq!(site.visit(&site.only_open().branch), theirs);
}

fn an_amended_or_retargeted_pull_request_is_left_alone(forge: &TestForge) {
    let site = Site::new(forge, &["api", "web"], "");
    forge.push(site.repo.path(), &["main:refs/heads/release"]);
    site.run(&[wants("api", "3/1Gi"), wants("web", "2/1Gi")]);
    // Even under the bot's own name and address.
    let branch = forge.pull(1).branch;
    site.visit(&branch);
    site.repo.write("NOTES", "mine").git(&["add", "NOTES"]);
    let identity = ["-c", "user.name=rightsizer", "-c", "user.email=rightsizer@noreply.invalid"];
    site.repo.git(&[&identity[..], &["commit", "-q", "--amend", "--no-edit"]].concat());
    forge.push(site.repo.path(), &[&format!("+HEAD:refs/heads/{branch}")]);
    forge.edit(2, json!({"base": "release"}));
    let heads = || site.refs().lines().filter(|line| line.contains("heads")).collect::<String>();
    let before = heads();
    assert_eq!(site.run(&[wants("api", "6/1Gi"), wants("web", "6/1Gi")]), ["edited prod/api", "skipped prod/web"]);
    assert_eq!(heads(), before);
}

fn refused_values_stay_out_until_they_move(forge: &TestForge) {
    let site = Site::new(forge, &["web"], "");
    site.run(&[wants("web", "500m/1Gi")]);
    forge.close(1);
    let run = site.run_with(&[wants("web", "540m/1Gi")], &[]).exits(0);
    assert!(actions(&run) == ["refused prod/web"] && run.codes().contains(&"refused".to_owned()), "{run:?}");
    assert!(!run.stdout.contains("Nothing to change"));

    assert_eq!(site.run(&[wants("web", "540m/1536Mi")]), ["opened prod/web"]);
    let second = site.only_open();
    let diff = site.diff(&second.branch);
    assert!(diff.contains("1536Mi") && !diff.contains("540m"), "{diff}");
    assert!(second.body.contains("A request of 540m was refused by closing pull request 1"), "{}", second.body);
    // Deleting its branch closes it too.
    forge.delete_branch(&second.branch);
    assert_eq!(site.run(&[wants("web", "480m/1500Mi")]), ["refused prod/web"]);
    assert_eq!(site.run(&[wants("web", "300m/1500Mi")]), ["opened prod/web"]);
    let diff = site.diff(&second.branch);
    assert!(diff.contains("300m") && !diff.contains("1500Mi"), "{diff}");
}

fn a_refusal_stands_with_its_reason_written_above_the_marker(forge: &TestForge) {
    let site = Site::new(forge, &["web"], "");
    let cluster = [wants("web", "500m/1Gi")];
    site.run(&cluster);
    forge.edit(1, json!({"body": format!("Not before the sale.\n\n{}", forge.pull(1).body)}));
    assert_eq!(site.run(&cluster), ["unchanged prod/web"]);
    assert!(site.only_open().body.starts_with("Not before the sale."));
    forge.close(1);
    assert_eq!(site.run(&cluster), ["refused prod/web"]);
}

fn a_cut_goes_when_the_need_rises_to_a_refused_value(forge: &TestForge) {
    let site = Site::new(forge, &["web"], "");
    site.run(&[wants("web", "700m/1Gi")]);
    forge.close(1);
    assert_eq!(site.run(&[wants("web", "300m/1Gi")]), ["opened prod/web"]);
    assert_eq!(site.run(&[wants("web", "700m/1Gi")]), ["closed prod/web"]);
}

fn a_reopened_pull_request_takes_its_refusal_back(forge: &TestForge) {
    let site = Site::new(forge, &["web"], "");
    let cluster = [wants("web", "2/1Gi")];
    site.run(&cluster);
    forge.close(1);
    assert_eq!(site.run(&cluster), ["refused prod/web"]);
    forge.edit(1, json!({"state": "open"}));
    assert_eq!(site.run(&cluster), ["unchanged prod/web"]);
    forge.close(1);
    forge.edit(1, json!({"body": "Closed by mistake."}));
    assert_eq!(site.run(&cluster), ["opened prod/web"]);
}

fn a_refusal_of_more_values_than_a_body_holds_stands_without_its_branch(forge: &TestForge) {
    let site = Site::new(forge, &["web"], "");
    let names: Vec<String> = (0..60).map(|number| format!("worker-{number}")).collect();
    let workloads: Vec<_> = names.iter().map(|name| deployment(name, &[container("app", "1/1Gi", "")])).collect();
    site.write("main", "apps/web/base/app.yaml", &yaml(&workloads));
    let cluster: Vec<_> = names.iter().map(|name| wants(name, "2/2Gi")).collect();
    site.run(&cluster);
    let pull = site.only_open();
    assert!(pull.body.len() <= 58_000 && pull.body.lines().next().unwrap().len() < 500);
    assert_eq!(site.run(&cluster), ["unchanged prod/web"]);
    forge.delete_branch(&pull.branch);
    assert_eq!(site.run(&cluster), ["refused prod/web"]);
}

fn a_marker_that_someone_else_wrote_counts_for_nothing(forge: &TestForge) {
    let site = Site::new(forge, &["web"], "");
    site.run(&[wants("web", "2/1Gi")]);
    let pull = site.only_open();
    site.visit(&pull.branch);
    site.run(&[wants("web", "1/1Gi")]);

    // The bot's own commit and body, in a person's pull request.
    forge.push(site.repo.path(), &[&format!("HEAD:refs/heads/{}", pull.branch)]);
    let copy = forge.open(&pull.branch, "main", &pull.title, &pull.body);
    assert_eq!(site.run(&[wants("web", "4/1Gi")]), ["skipped prod/web"]);
    site.run(&[wants("web", "1/1Gi")]);
    assert!(forge.pull(copy).open && forge.comments(copy).is_empty());
    forge.close(copy);
    assert_eq!(site.run(&[wants("web", "2/1Gi")]), ["opened prod/web"]);
}

fn a_person_can_refuse_under_the_account_that_the_bot_uses(forge: &TestForge) {
    let site = Site::new(forge, &["web"], "");
    let persons_token = url::Url::parse(&forge.person_url()).unwrap().password().unwrap().to_owned();
    let run = |target| {
        let run = Run::of(site.command(&[wants("web", target)], &[]).env("RIGHTSIZER_TOKEN", &persons_token));
        forge.settle();
        actions(&run.exits(0)).concat()
    };
    assert_eq!(["2/1Gi", "1/1Gi", "2/1Gi"].map(run), ["opened prod/web", "closed prod/web", "opened prod/web"]);
    forge.close(2);
    assert_eq!(run("2/1Gi"), "refused prod/web");
}

#[test]
#[ignore = "needs gitea; run scripts/test"]
fn giteas_late_handling_of_a_deleted_branch_is_no_refusal() {
    let forge = TestForge::gitea();
    let site = Site::new(&forge, &["web"], "");
    site.run(&[wants("web", "2/1Gi")]);
    // The race cannot be forced, but it ends like this: closed by a deletion that the bot's account made.
    let as_bot = forge.git_url.replace("://", &format!("://{BOT}:{}@", forge.token));
    git(site.repo.path(), &["push", "-q", &as_bot, &format!(":{}", site.only_open().branch)]);
    forge.settle();
    assert!(forge.open_pulls().is_empty());
    assert_eq!(site.run(&[wants("web", "2/1Gi")]), ["opened prod/web"]);
}

#[test]
fn a_fork_with_the_same_branch_name_is_not_in_the_way() {
    let forge = TestForge::github();
    let site = Site::new(&forge, &["web"], "");
    let cluster = [wants("web", "2/1Gi")];
    let planned = site.run_with(&cluster, &["--dry-run"]).json();
    forge.fake().open_from_fork(planned["pullRequests"][0]["branch"].as_str().unwrap(), "");
    assert_eq!(site.run(&cluster), ["opened prod/web"]);
}

fn a_squashed_raise_is_the_bots_unless_a_person_added_to_it(forge: &TestForge) {
    let config = CONFIG.replace("soak: 0s", "soak: 0s, cooldown: 0s");
    let site = Site::of(forge, repository(&["api", "web"], &config));
    site.run(&[wants("api", "3/1Gi"), wants("web", "2/1Gi")]);
    let file = "apps/api/prod/rightsized.yaml";
    site.change(&forge.pull(1).branch, |repo| {
        repo.write(file, &repo.read(file).replace("\"3\"", "\"4\""));
    });
    forge.merge(1);
    forge.merge(2);
    // The second run finds the branches in use again.
    for _ in 0..2 {
        let report = site.run_with(&[wants("api", "500m/1Gi"), wants("web", "500m/1Gi")], &[]).exits(0).json();
        let undone = report["findings"].as_array().unwrap().iter().filter(|it| it["code"] == "undoes-raise");
        assert_eq!(Vec::from_iter(undone.map(|it| it["name"].as_str().unwrap())), ["api"]);
    }
}

/// GitHub's default message for a squash has the message of every commit.
#[test]
fn a_persons_raise_stays_theirs_in_a_squash_that_keeps_the_bots_trailer() {
    let forge = TestForge::github();
    let config = CONFIG.replace("soak: 0s", "soak: 0s, cooldown: 0s");
    let site = Site::of(&forge, repository(&["api", "web"], &config));
    site.run(&[wants("api", "3/1Gi"), wants("web", "2/1Gi")]);
    let file = "apps/api/prod/rightsized.yaml";
    site.change(&forge.pull(1).branch, |repo| {
        repo.write(file, &repo.read(file).replace("\"3\"", "\"4\""));
    });
    let squash = json!({"merge_method": "squash", "commit_message": "* Resize\n\nGenerated-by: rightsizer\n\n* More"});
    assert_eq!(forge.request("PUT", "pulls/1/merge", squash.clone()).0, 200);
    forge.update_branch(2);
    assert_eq!(forge.request("PUT", "pulls/2/merge", squash).0, 200);
    let report = site.run_with(&[wants("api", "500m/1Gi"), wants("web", "500m/1Gi")], &[]).exits(0).json();
    let undone = report["findings"].as_array().unwrap().iter().filter(|it| it["code"] == "undoes-raise");
    assert_eq!(Vec::from_iter(undone.map(|it| it["name"].as_str().unwrap())), ["api"]);
}
