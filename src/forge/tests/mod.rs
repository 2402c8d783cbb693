//! The clients, against a real Gitea and the fakes of GitHub and GitLab.

mod gitlab;

use secrecy::ExposeSecret;
use serde_json::{Value, json};

use super::*;
use crate::config::MergeMethod;
use crate::git::Remote;
use crate::support::forge::{BOT, PERSON, TestForge, git};
use crate::support::gitea::wait_for;
use crate::support::github::openapi::Description;
use crate::support::github::{Fault, Github};

crate::on_every_forge!(
    opens_updates_and_adopts,
    lists_its_own_closed_pull_requests,
    keeps_comments_labels_and_reviewers,
    merges_only_what_it_was_shown,
    auto_merge_never_merges_at_once,
    says_what_a_token_lacks,
);

fn client_with(server: &TestForge, variables: &[(&str, &str)]) -> Box<dyn Forge> {
    let options = ForgeOptions { forge: None, api_url: Some(server.api_url.clone()) };
    connect(&Remote::parse(&server.git_url).unwrap(), &options, &EnvVariables::of(variables.iter().copied()))
        .unwrap()
        .unwrap()
}

fn client(server: &TestForge) -> Box<dyn Forge> {
    client_with(server, &[("RIGHTSIZER_TOKEN", &server.token)])
}

/// Pushes `main`, and these branches with a file of their own each.
fn push_branches(server: &TestForge, branches: &[&str]) {
    let directory = tempfile::tempdir().unwrap();
    let git = |arguments: &[&str]| git(directory.path(), arguments);
    git(&["init", "--quiet", "--initial-branch", "main"]);
    git(&["commit", "--allow-empty", "--message", "Start"]);
    server.push(directory.path(), &["main"]);
    for (index, branch) in branches.iter().enumerate() {
        git(&["switch", "--create", branch, "main"]);
        std::fs::write(directory.path().join(index.to_string()), branch).unwrap();
        git(&["add", "."]);
        git(&["commit", "--message", branch]);
    }
    server.push(directory.path(), branches);
}

fn new(branch: &str) -> NewPullRequest<'_> {
    NewPullRequest { branch, base: "main", title: "Resize", body: "Why", draft: false }
}

fn numbers(pulls: &[PullRequest]) -> Vec<u64> {
    pulls.iter().map(|pull| pull.number).collect()
}

/// A fake with the branch `bot/a`, and a client.
fn fake() -> (TestForge, Box<dyn Forge>) {
    let server = TestForge::github();
    push_branches(&server, &["bot/a"]);
    let forge = client(&server);
    (server, forge)
}

fn opens_updates_and_adopts(server: &TestForge) {
    push_branches(server, &["bot/a", "bot/b", "bot/c", "bot/d", "other"]);
    let forge = client(server);
    assert_eq!(forge.me().unwrap(), BOT);
    assert!(forge.warnings().unwrap().is_empty());

    let pull = forge.create(&NewPullRequest { draft: true, ..new("bot/a") }).unwrap();
    assert!(pull.draft && !pull.from_fork);
    assert_eq!((&*pull.title, &*pull.author, &*pull.branch, &*pull.base), ("Resize", BOT, "bot/a", "main"));
    let token = git_token(&Remote::parse(&server.git_url).unwrap(), Some(&*forge)).unwrap().unwrap();
    let url = server.git_url.replace("://", &format!("://x-access-token:{}@", token.expose_secret()));
    assert!(git(&std::env::temp_dir(), &["ls-remote", &url, "bot/a"]).starts_with(&pull.head_sha));

    forge.update(&pull, "Resize again", "One\r\ntwo").unwrap();
    server.open("other", "main", "Other", "");
    server.open("bot/b", "main", "By hand", "");
    forge.create(&new("bot/c")).unwrap();
    forge.create(&new("bot/d")).unwrap();
    let again = forge.create(&new("bot/a")).unwrap();
    assert!(again.draft);
    assert_eq!((again.number, &*again.title, &*again.body), (1, "Resize again", "One\ntwo"));

    let open = forge.open_pull_requests("bot/").unwrap();
    assert_eq!(numbers(&open), [1, 3, 4, 5]);
    assert_eq!(open[1].author, PERSON);
}

fn lists_its_own_closed_pull_requests(server: &TestForge) {
    let branches = ["bot/refused", "bot/withdrawn", "bot/merged", "bot/deleted", "bot/open", "bot/theirs"];
    push_branches(server, &branches);
    let forge = client(server);
    branches[..5].iter().for_each(|branch| drop(forge.create(&new(branch)).unwrap()));
    server.close(1);
    forge.close(2, "No longer needed").unwrap();
    server.delete_branch("bot/withdrawn");
    server.merge(3);
    server.delete_branch("bot/deleted");
    wait_for("the closing", || !server.pull(4).open);
    server.close(server.open("bot/theirs", "main", "Theirs", ""));

    let closed = forge.closed_pull_requests(&branches).unwrap();
    let seen: Vec<_> = closed.iter().map(|pull| (&*pull.branch, pull.state)).collect();
    let expected = [
        ("bot/deleted", PullState::Closed),
        ("bot/merged", PullState::Merged),
        ("bot/withdrawn", PullState::Closed),
        ("bot/refused", PullState::Closed),
    ];
    assert_eq!(seen, expected);
    let on_gitea = server.flags().contains(&"gitea");
    assert_eq!(closed[0].early_deletion_by.as_deref(), on_gitea.then_some(PERSON));
    assert_eq!(closed[3].early_deletion_by, None);
    assert!(closed.iter().all(|pull| pull.closed_at >= Some(pull.created_at) && !pull.head_sha.is_empty()));
    assert_eq!(closed[2].body, "No longer needed");
    assert_eq!(forge.pull_request(1).unwrap(), closed[3]);
    assert_eq!(numbers(&forge.closed_pull_requests(&["bot/refused"]).unwrap()), [1]);
    assert_eq!(forge.create(&new("bot/refused")).unwrap().number, 7);
}

fn keeps_comments_labels_and_reviewers(server: &TestForge) {
    push_branches(server, &["bot/a"]);
    let forge = client(server);
    forge.create(&new("bot/a")).unwrap();
    forge.comment(1, "First").unwrap();
    (0..4).for_each(|index| server.comment(1, &format!("Reply {index}")));
    let comments = forge.comments(1).unwrap();
    assert_eq!(
        comments.iter().map(|comment| &*comment.author).collect::<Vec<_>>(),
        [BOT, PERSON, PERSON, PERSON, PERSON]
    );
    forge.update_comment(1, comments[0].id, "Edited").unwrap();
    assert_eq!(server.comments(1)[0], (BOT.into(), "Edited".into()));

    let labels = ["a", "b", "c", "d", "kind/very urgent?"].map(String::from);
    forge.add_labels(1, &labels[1..]).unwrap();
    forge.add_labels(1, &labels).unwrap();
    let mut seen = server.pull(1).labels;
    seen.sort();
    assert_eq!(seen, labels);
    forge.remove_label(1, &labels[4]).unwrap();
    forge.remove_label(1, &labels[4]).unwrap();
    assert_eq!(server.pull(1).labels.len(), 4);

    let reviewers = [format!("@{PERSON}"), BOT.to_owned()];
    forge.request_reviews(1, &reviewers).unwrap();
    forge.request_reviews(1, &reviewers).unwrap();
    assert_eq!(server.pull(1).reviewers, [PERSON]);
    assert!(forge.request_reviews(1, &["nobody".into()]).is_err());
}

fn merges_only_what_it_was_shown(server: &TestForge) {
    push_branches(server, &["bot/a"]);
    let forge = client(server);
    let pull = forge.create(&new("bot/a")).unwrap();
    server.settle();
    let moved = PullRequest { head_sha: "1".repeat(40), ..pull.clone() };
    assert!(matches!(forge.merge(&moved, MergeMethod::Squash).unwrap(), Merge::Declined(_)));
    assert!(server.pull(1).open);
    assert_eq!(forge.merge(&pull, MergeMethod::Squash).unwrap(), Merge::Merged);
    assert_eq!(forge.merge(&pull, MergeMethod::Squash).unwrap(), Merge::Merged);
    assert!(server.pull(1).merged);
}

fn auto_merge_never_merges_at_once(server: &TestForge) {
    push_branches(server, &["bot/a"]);
    let forge = client(server);
    let pull = forge.create(&new("bot/a")).unwrap();
    assert_eq!(forge.enable_auto_merge(&pull, MergeMethod::Squash).unwrap(), AutoMerge::NothingToWaitFor);

    server.require_approval();
    server.settle();
    assert!(matches!(forge.merge(&pull, MergeMethod::Merge).unwrap(), Merge::Declined(_)));
    for _ in 0..2 {
        assert_eq!(forge.enable_auto_merge(&pull, MergeMethod::Squash).unwrap(), AutoMerge::Enabled);
    }
    assert!(server.auto_merges(1));
    for _ in 0..2 {
        forge.disable_auto_merge(&pull).unwrap();
    }
    assert!(!server.auto_merges(1) && server.pull(1).open);
}

fn says_what_a_token_lacks(server: &TestForge) {
    push_branches(server, &["bot/a"]);
    server.open("bot/a", "main", "By hand", "");
    let reader = client_with(server, &[("RIGHTSIZER_TOKEN", &server.read_only_token)]);
    assert_eq!(reader.comments(1).unwrap(), []);
    let error = reader.comment(1, "Hello").unwrap_err();
    assert!(is_denied(&error) && error.to_string().contains("give the token in RIGHTSIZER_TOKEN"), "{error}");

    let error = client_with(server, &[("RIGHTSIZER_TOKEN", "mistyped")]).me().unwrap_err();
    assert!(is_denied(&error) && error.to_string().contains("is wrong, has expired"), "{error}");
    assert!(!format!("{error:?}").contains("mistyped"));
}

#[test]
#[ignore = "needs gitea; run scripts/test"]
fn a_write_follows_a_renamed_repository() {
    let mut server = TestForge::gitea();
    push_branches(&server, &["bot/a"]);
    let (forge, name) = (client(&server), format!("{}-renamed", server.name));
    assert_eq!(server.request("PATCH", "", json!({"name": name})).0, 200);
    server.name = name;
    forge.create(&new("bot/a")).unwrap();
    forge.comment(1, "Still here").unwrap();
    assert_eq!(server.comments(1).len(), 1);
}

#[test]
fn a_refusal_that_quotes_the_token_is_shown_without_it() {
    let server = tiny_http::Server::http("127.0.0.1:0").unwrap();
    let options = ForgeOptions { forge: Some("gitea".to_owned()), api_url: None };
    let remote = format!("http://{}/acme/deploy", server.server_addr());
    let forge = connect(&Remote::parse(&remote).unwrap(), &options, &EnvVariables::of([("GITEA_TOKEN", "hunter2")]))
        .unwrap()
        .unwrap();
    let error = std::thread::scope(|scope| {
        let refusal = tiny_http::Response::from_string(r#"{"message": "no such token [sha: hunter2]"}"#);
        scope.spawn(|| server.recv().unwrap().respond(refusal.with_status_code(401)).unwrap());
        forge.me().unwrap_err().to_string()
    });
    assert!(error.contains("no such token [sha: ***]"), "{error}");
}

#[test]
fn a_create_whose_answer_is_lost_is_not_sent_again() {
    let (server, forge) = fake();
    server.fake().play("POST", "/pulls", Fault::ErrorAfter);
    server.fake().play("POST", "/comments", Fault::ErrorAfter);
    assert_eq!(forge.create(&new("bot/a")).unwrap().number, 1);
    forge.comment(1, "Once").unwrap();
    assert_eq!(server.fake().take_requests().iter().filter(|request| request.starts_with("POST")).count(), 2);
    assert_eq!((server.pulls().len(), server.comments(1).len()), (1, 1));
}

#[test]
fn a_request_that_had_no_effect_is_sent_again() {
    let (server, forge) = fake();
    for fault in [Fault::RetryAfter(403, 0), Fault::RetryAfter(429, 1), Fault::ErrorBefore, Fault::QuotaSpent(0)] {
        server.fake().play("POST", "/pulls", fault);
    }
    server.fake().play("GET", "/pulls", Fault::ErrorBefore);
    assert_eq!(forge.create(&new("bot/a")).unwrap().number, 1);
    assert_eq!(server.fake().take_requests().iter().filter(|request| request.starts_with("POST")).count(), 5);
}

#[test]
fn a_long_rate_limit_ends_all_requests() {
    let (server, forge) = fake();
    server.fake().play("GET", "/user", Fault::QuotaSpent(3000));
    for error in [forge.me().unwrap_err(), forge.create(&new("bot/a")).unwrap_err()] {
        assert!(error.to_string().contains("limits this token's requests until") && !is_denied(&error), "{error}");
    }
    assert_eq!(server.fake().take_requests(), ["GET /user"]);
}

#[test]
fn gives_up_on_a_forge_that_is_down() {
    let (server, forge) = fake();
    server.fake().set_down(true);
    assert!(forge.open_pull_requests("bot/").unwrap_err().to_string().contains("failed 4 times: 503"));
    assert_eq!(server.fake().take_requests().len(), 4);
}

#[test]
fn follows_pages_and_marks_forks() {
    let (server, forge) = fake();
    server.fake().set_page_size(1);
    server.fake().open_from_fork("bot/a", "");
    assert_eq!(forge.create(&new("bot/a")).unwrap().number, 2);
    let open = forge.open_pull_requests("bot/").unwrap();
    assert_eq!(open.iter().map(|pull| pull.from_fork).collect::<Vec<_>>(), [true, false]);
}

#[test]
fn a_long_past_costs_no_more_requests_than_there_are_branches() {
    let (server, forge) = fake();
    forge.create(&new("bot/a")).unwrap();
    server.close(1);
    forge.me().unwrap();
    let requests_for = |branches: &[&str]| {
        server.fake().take_requests();
        assert_eq!(numbers(&forge.closed_pull_requests(branches).unwrap()), [1]);
        server.fake().take_requests().len()
    };
    assert_eq!(requests_for(&["bot/a", "bot/b", "bot/c"]), 1);
    server.fake().add_history(50_000);
    assert_eq!(requests_for(&["bot/a", "bot/b", "bot/c"]), 4);
}

#[test]
fn warns_of_the_default_token_of_a_workflow() {
    let server = TestForge::github();
    let forge = client_with(&server, &[("GITHUB_TOKEN", Github::ACTIONS_TOKEN)]);
    assert_eq!(forge.me().unwrap(), "github-actions[bot]");
    assert!(forge.warnings().unwrap()[0].contains("will not start by themselves"));
}

#[test]
#[ignore = "needs openssl; run scripts/test"]
fn acts_as_an_app() {
    let (server, _) = fake();
    let key = tempfile::NamedTempFile::new().unwrap();
    let path = key.path().to_str().unwrap();
    let openssl = |arguments: &[&str]| std::process::Command::new("openssl").args(arguments).output().unwrap().stdout;
    openssl(&["genrsa", "-out", path, "2048"]);
    let id = Github::APP_ID.to_string();
    let forge = client_with(
        &server,
        &[("RIGHTSIZER_APP_ID", &id), ("RIGHTSIZER_APP_KEY_FILE", path), ("GITHUB_TOKEN", "unused")],
    );
    assert!(forge.me().unwrap_err().to_string().contains("check that the key belongs to App 7"));

    server.fake().install_app(&openssl(&["rsa", "-in", path, "-pubout"]));
    assert_eq!(forge.me().unwrap(), Github::APP_LOGIN);
    assert_eq!(forge.create(&new("bot/a")).unwrap().author, Github::APP_LOGIN);
    git_token(&Remote::parse(&server.git_url).unwrap(), Some(&*forge)).unwrap().unwrap();
    assert_eq!(server.fake().take_requests().iter().filter(|request| request.ends_with("access_tokens")).count(), 1);
}

#[test]
#[ignore = "needs GitHub's OpenAPI description; run scripts/test"]
fn the_description_is_installed_and_catches_mismatches() {
    let description = Description::installed().expect("RIGHTSIZER_TEST_OPENAPI is not set");
    let check = |method, path: &str, request: Value, status, reply: Value| {
        let url = format!("http://localhost/api/v3/repos/a/b/{path}").parse().unwrap();
        description.check(method, &url, &request, status, &reply).join("\n")
    };
    assert_eq!(check("GET", "pulls?state=closed&page=2", Value::Null, 200, json!([])), "");
    assert!(check("GET", "pulls?state=merged", Value::Null, 200, json!([])).contains("state may not be"));
    assert!(check("GET", "pulls?limit=5", Value::Null, 200, json!([])).contains("limit is no parameter"));
    assert!(check("POST", "pulls/1/merge", json!({}), 200, json!({})).contains("no operation"));
    let found = check("POST", "pulls", json!({"head": 1, "labels": []}), 201, json!({"number": 1}));
    for words in
        ["request.head may not be 1", "request.base is missing", "request.labels is unknown", "reply.head is missing"]
    {
        assert!(found.contains(words), "{found}");
    }
}
