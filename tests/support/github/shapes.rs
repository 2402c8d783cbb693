//! The JSON of the fake's replies. Fields that GitHub always sends but the bot never reads get a filler.

use jiff::Timestamp;
use serde_json::{Value, json};

use super::state::{Comment, Pull};
use super::{Github, full_name};
use crate::support::forge::OWNER;

const SOME_URL: &str = "https://github.example/";
const SOME_TIME: &str = "2024-01-01T00:00:00Z";

trait Fill {
    /// Gives each of the space-separated names this value.
    fn fill(self, names: &str, value: impl Into<Value>) -> Value;
    /// Sets `NAME_url` for each name.
    fn urls(self, names: &str) -> Value;
}

impl Fill for Value {
    fn fill(mut self, names: &str, value: impl Into<Value>) -> Value {
        let value = value.into();
        names.split_whitespace().for_each(|name| self[name] = value.clone());
        self
    }

    fn urls(self, names: &str) -> Value {
        names.split_whitespace().fold(self, |object, name| object.fill(&format!("{name}_url"), SOME_URL))
    }
}

pub fn time(at: Timestamp) -> String {
    format!("{at:.0}")
}

fn user(login: &str) -> Value {
    let kind = if login.ends_with("[bot]") { "Bot" } else { "User" };
    json!({"login": login, "id": 1, "node_id": "U_1", "type": kind, "site_admin": false, "gravatar_id": "", "url": SOME_URL})
        .urls("avatar events followers following gists html organizations received_events repos starred subscriptions")
}

pub fn profile(login: &str) -> Value {
    user(login)
        .fill("bio blog company email hireable location name", Value::Null)
        .fill("followers following public_gists public_repos", 0)
        .fill("created_at updated_at", SOME_TIME)
}

pub fn app() -> Value {
    json!({"id": Github::APP_ID, "node_id": "A_1", "owner": user(OWNER), "permissions": {}, "events": []})
        .fill("slug name description", Github::APP_LOGIN.trim_end_matches("[bot]"))
        .fill("created_at updated_at", SOME_TIME)
        .urls("external html")
}

pub fn installation() -> Value {
    json!({"id": 1, "app_id": Github::APP_ID, "app_slug": app()["slug"], "target_id": 1, "target_type": "Organization",
           "repository_selection": "selected", "events": [], "permissions": {"contents": "write", "pull_requests": "write"}})
    // The description asks for the fields of a user and of an enterprise at once.
    .fill("account", user(OWNER).fill("name slug", OWNER).fill("created_at updated_at", SOME_TIME))
    .fill("single_file_name suspended_by suspended_at", Value::Null)
    .fill("created_at updated_at", SOME_TIME)
    .urls("access_tokens html repositories")
}

fn repository(is_fork: bool) -> Value {
    json!({"id": 1 + u8::from(is_fork), "node_id": "R_1", "name": Github::REPOSITORY, "full_name": full_name(),
           "owner": user(OWNER), "private": true, "fork": is_fork, "default_branch": "main", "url": SOME_URL})
    .urls("archive assignees blobs branches clone collaborators comments commits compare contents contributors")
    .urls("deployments downloads events forks git git_commits git_refs git_tags hooks html issue_comment issue_events")
    .urls("issues keys labels languages merges milestones mirror notifications pulls releases ssh stargazers statuses")
    .urls("subscribers subscription svn tags teams trees")
    .fill("description homepage language license", Value::Null)
    .fill("has_downloads has_issues has_projects has_wiki has_pages archived disabled", false)
    .fill("forks forks_count open_issues open_issues_count size stargazers_count watchers watchers_count", 0)
    .fill("pushed_at created_at updated_at", SOME_TIME)
}

pub fn full_repository(allows_auto_merge: bool) -> Value {
    repository(false)
        .fill("subscribers_count network_count", 0)
        .fill("has_discussions", false)
        .fill("allow_auto_merge", allows_auto_merge)
}

pub fn branch(name: &str, requires_check: bool) -> Value {
    let pointer = json!({"sha": "0".repeat(40), "url": SOME_URL});
    let content = json!({"message": "", "comment_count": 0, "tree": pointer, "url": SOME_URL});
    let commit = pointer
        .fill("node_id", "C_1")
        .fill("parents", json!([]))
        .fill("commit", content.fill("author committer", Value::Null))
        .fill("author committer", Value::Null)
        .urls("html comments");
    let checks = json!({"enforcement_level": if requires_check { "everyone" } else { "off" }, "checks": [],
                        "contexts": Vec::from_iter(requires_check.then_some("ci"))});
    json!({"name": name, "commit": commit, "_links": {"html": SOME_URL, "self": SOME_URL}, "protected": requires_check,
           "protection": {"enabled": requires_check, "required_status_checks": checks}})
    .urls("protection")
}

/// A rule against deleting the branch requires nothing of a pull request.
pub fn rules(requires_check: bool) -> Value {
    let parameters =
        json!({"required_status_checks": [{"context": "ci"}], "strict_required_status_checks_policy": false});
    let check = requires_check.then(|| json!({"type": "required_status_checks", "parameters": parameters}));
    check.into_iter().chain([json!({"type": "deletion"})]).map(|rule| rule.fill("ruleset_id", 1)).collect()
}

pub fn label(name: &str) -> Value {
    json!({"id": 1, "node_id": "L_1", "url": SOME_URL, "name": name, "description": "", "color": "ededed", "default": false})
        .fill("archived_at archived_by", Value::Null)
}

pub fn labels(pull: &Pull) -> Value {
    pull.labels.iter().map(|name| label(name)).collect()
}

pub fn comment(comment: &Comment) -> Value {
    json!({"id": comment.id, "node_id": "C_1", "user": user(comment.author), "body": comment.body, "url": SOME_URL})
        .fill("created_at updated_at", SOME_TIME)
        .urls("html issue")
}

/// What a pull request has in common with an issue.
fn common(pull: &Pull) -> Value {
    json!({
        "id": pull.number, "number": pull.number, "node_id": format!("PR_{}", pull.number), "url": SOME_URL,
        "title": pull.title, "body": (!pull.body.is_empty()).then_some(&pull.body), "user": user(pull.author),
        "labels": labels(pull), "state": if pull.closed.is_some() { "closed" } else { "open" }, "locked": false,
        "closed_at": pull.closed.map(|(_, at)| time(at)), "assignee": null, "assignees": [], "milestone": null,
    })
    .fill("created_at updated_at", time(pull.created_at))
    .urls("html comments")
}

/// Only a pull request has a branch.
pub fn issue(issue: &Pull) -> Value {
    let shape = common(issue).fill("comments", 0).urls("events labels repository");
    let links = json!({"url": SOME_URL}).urls("diff html patch");
    if issue.branch.is_empty() { shape } else { shape.fill("pull_request", links) }
}

pub fn listed_pull(server: &str, pull: &Pull) -> Value {
    let branch = |name: &str, sha: &str, is_fork| json!({"label": format!("{OWNER}:{name}"), "ref": name, "sha": sha, "repo": repository(is_fork), "user": user(OWNER)});
    let auto_merge = pull.auto_merge.as_ref().map(|method| {
        json!({"enabled_by": user(pull.author), "merge_method": method, "commit_title": "", "commit_message": ""})
    });
    let links = "comments commits statuses html issue review_comments review_comment self";
    common(pull)
        .fill("html_url", format!("{server}/{}/pull/{}", full_name(), pull.number))
        .fill("head", branch(&pull.branch, &pull.head_sha, pull.from_fork))
        .fill("base", branch(&pull.base, &"0".repeat(40), false))
        .fill("draft", pull.draft)
        .fill("auto_merge", auto_merge)
        .fill("merged_at", pull.closed.filter(|_| pull.merged).map(|(_, at)| time(at)))
        .fill("requested_reviewers", pull.reviewers.iter().map(|login| user(login)).collect::<Value>())
        .fill("merge_commit_sha", pull.merge_commit.clone())
        .fill("author_association", "MEMBER")
        .fill("_links", json!({}).fill(links, json!({"href": SOME_URL})))
        .urls("commits diff issue patch review_comment review_comments statuses")
}

pub fn pull(server: &str, pull: &Pull) -> Value {
    listed_pull(server, pull)
        .fill("merged", pull.merged)
        .fill("merged_by", pull.closed.filter(|_| pull.merged).map(|(by, _)| user(by)))
        .fill("mergeable", Value::Null)
        .fill("mergeable_state", "unknown")
        .fill("maintainer_can_modify", false)
        .fill("additions changed_files comments commits deletions review_comments", 0)
}
