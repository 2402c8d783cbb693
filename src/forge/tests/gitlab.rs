//! GitLab's traps, on the fake.

use super::{client, new, numbers, push_branches};
use crate::config::MergeMethod::{Merge as MergeCommit, Squash};
use crate::forge::{AutoMerge, Forge, Merge, NewPullRequest, PullRequest, is_refusal};
use crate::support::forge::{PERSON, TestForge};
use crate::support::github::{Fault, Requirement};

/// A fake with the branches `bot/a` and `bot/b`, and a client.
fn fake() -> (TestForge, Box<dyn Forge>) {
    let server = TestForge::gitlab();
    push_branches(&server, &["bot/a", "bot/b"]);
    let forge = client(&server);
    (server, forge)
}

/// With a new client, since one keeps the project's settings.
fn auto_merge(server: &TestForge, pull: &PullRequest) -> AutoMerge {
    client(server).enable_auto_merge(pull, Squash).unwrap()
}

#[track_caller]
fn assert_declined(answer: AutoMerge, words: &str) {
    assert!(matches!(&answer, AutoMerge::Declined(reason) if reason.contains(words)), "{answer:?}");
}

#[test]
fn auto_merge_waits_for_a_required_pipeline_that_has_yet_to_start() {
    let (server, forge) = fake();
    server.fake().require(Requirement::Check, false);
    for (branch, is_late) in [("bot/a", true), ("bot/b", false)] {
        server.lab().project().pipeline_is_late = is_late;
        let pull = forge.create(&new(branch)).unwrap();
        assert_eq!(auto_merge(&server, &pull), AutoMerge::Enabled);
        assert!(matches!(forge.merge(&pull, Squash).unwrap(), Merge::Declined(_)));
        assert!(server.auto_merges(pull.number) && server.pull(pull.number).open);
    }
}

#[test]
fn it_is_not_asked_for_where_it_would_merge_at_once() {
    let (server, forge) = fake();
    let pull = forge.create(&new("bot/a")).unwrap();
    for status in ["running", "failed"] {
        server.lab().project().optional_pipeline = Some(status);
        assert_declined(auto_merge(&server, &pull), "pending or failing");
    }
    server.lab().project().optional_pipeline = Some("success");
    assert_eq!(auto_merge(&server, &pull), AutoMerge::NothingToWaitFor);
    for requirement in [Requirement::Check, Requirement::Approval] {
        server.fake().require(requirement, true);
        assert_eq!(auto_merge(&server, &pull), AutoMerge::RequirementsMet);
    }
    assert!(server.pull(1).open);
}

#[test]
fn it_yields_to_a_protected_branch_a_merge_train_and_a_person() {
    let (server, forge) = fake();
    server.require_approval();
    let pull = forge.create(&new("bot/a")).unwrap();
    server.lab().project().only_maintainers_merge = true;
    assert_declined(auto_merge(&server, &pull), "may not merge");
    server.lab().project().has_merge_trains = true;
    assert_declined(auto_merge(&server, &pull), "merge trains");
    *server.lab().project() = Default::default();

    assert_eq!(auto_merge(&server, &pull), AutoMerge::Enabled);
    forge.disable_auto_merge(&pull).unwrap();
    assert_eq!(auto_merge(&server, &pull), AutoMerge::Enabled);
    server.cancel_auto_merge(1);
    assert_declined(auto_merge(&server, &pull), "a person turned it off");
    assert!(!server.auto_merges(1));
}

#[test]
fn a_merge_commit_is_made_though_a_squash_was_asked_for_before() {
    let (server, forge) = fake();
    server.require_approval();
    let pull = forge.create(&new("bot/a")).unwrap();
    assert_eq!(auto_merge(&server, &pull), AutoMerge::Enabled);
    server.fake().require(Requirement::Approval, true);
    assert_eq!(forge.merge(&pull, MergeCommit).unwrap(), Merge::Merged);
    let repository = git2::Repository::open(server.fake().hooks().parent().unwrap()).unwrap();
    let merged = forge.pull_request(1).unwrap().merge_commit.unwrap();
    assert_eq!(repository.find_commit(merged.parse().unwrap()).unwrap().parent_count(), 2);
}

/// The fake fails the test on any line that GitLab would run.
#[test]
fn no_text_becomes_a_quick_action_and_all_of_it_reads_back() {
    let (_server, forge) = fake();
    let body = "/merge\nText\n/approve now";
    let pull = forge.create(&NewPullRequest { body, ..new("bot/a") }).unwrap();
    forge.update(&pull, "Again", body).unwrap();
    forge.comment(1, body).unwrap();
    forge.update_comment(1, forge.comments(1).unwrap()[0].id, body).unwrap();
    forge.close(1, body).unwrap();
    assert_eq!([forge.pull_request(1).unwrap().body, forge.comments(1).unwrap().remove(0).body], [body; 2]);
}

#[test]
fn a_branch_that_is_not_known_yet_and_a_lost_answer_leave_one_merge_request() {
    let (server, forge) = fake();
    server.lab().project().unknown_branch_answers = 1;
    assert_eq!(forge.create(&new("bot/a")).unwrap().number, 1);
    server.fake().play("POST", "/merge_requests", Fault::RetryAfter(429, 0));
    server.fake().play("POST", "/merge_requests", Fault::ErrorAfter);
    server.fake().play("POST", "/notes", Fault::ErrorAfter);
    assert_eq!(forge.create(&new("bot/b")).unwrap().number, 2);
    forge.comment(2, "Once").unwrap();
    assert_eq!((server.pulls().len(), server.comments(2).len()), (2, 1));
}

#[test]
fn a_listing_has_every_page_with_forks_and_what_is_being_merged() {
    let (server, forge) = fake();
    server.fake().set_page_size(1);
    server.fake().open_from_fork("bot/a", "");
    ["bot/a", "bot/b"].iter().for_each(|branch| drop(forge.create(&new(branch)).unwrap()));
    server.lab().project().locked.insert(2);
    let open = forge.open_pull_requests("bot/").unwrap();
    assert!(numbers(&open) == [1, 2, 3] && open[0].from_fork && !open[1].from_fork);
}

#[test]
fn a_group_is_asked_through_its_members_and_what_gitlab_would_drop_is_refused() {
    let (server, forge) = fake();
    forge.create(&new("bot/a")).unwrap();
    forge.request_reviews(1, &["acme/platform".into()]).unwrap();
    assert!(is_refusal(&forge.request_reviews(1, &["outsider".into()]).unwrap_err()));
    assert!(is_refusal(&forge.add_labels(1, &["a,b".into()]).unwrap_err()));
    assert_eq!((server.pull(1).reviewers, server.pull(1).labels), (vec![PERSON.to_owned()], vec![]));
}
