//! What only GitLab knows of the project, and the JSON of its replies.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use crate::support::forge::{BOT, PERSON};
use crate::support::github::Requirement;
use crate::support::github::state::{Pull, State};

pub const SERVER_PATH: &str = "/code";
pub const API_PATH: &str = "/code/api/v4";
pub const PROJECT_PATH: &str = "acme/platform/deploy";
pub const PROJECT_ID: u64 = 42;
/// An account's id is its index. The last has no access to the project.
pub const ACCOUNTS: [&str; 4] = ["root", BOT, PERSON, "outsider"];

#[derive(Default)]
pub struct Project {
    /// The status of every merge request's pipeline, where the project does not require one.
    pub optional_pipeline: Option<&'static str>,
    /// No pipeline has been created yet.
    pub pipeline_is_late: bool,
    pub has_merge_trains: bool,
    pub only_maintainers_merge: bool,
    /// The bot's role is Reporter instead of Developer.
    pub bot_is_reporter: bool,
    /// So many more times, it does not know the branch of a new merge request.
    pub unknown_branch_answers: usize,
    /// The merge requests that are being merged.
    pub locked: BTreeSet<u64>,
    pub(super) squashed: BTreeSet<u64>,
    /// The commits whose mergeability is known.
    pub(super) checked: BTreeSet<String>,
    /// Each with its merge request and its author.
    pub(super) system_notes: Vec<(u64, &'static str, &'static str)>,
}

impl Project {
    fn pipeline(&self, state: &State) -> Option<&'static str> {
        let required = if state.is_requirement_met { "success" } else { "running" };
        let status = if requires_pipeline(state) { Some(required) } else { self.optional_pipeline };
        status.filter(|_| !self.pipeline_is_late)
    }

    pub(super) fn merge_status(&self, state: &State, pull: &Pull) -> &'static str {
        match self.pipeline(state) {
            _ if pull.closed.is_some() => "not_open",
            _ if !self.checked.contains(&pull.head_sha) => "checking",
            _ if pull.title.starts_with("Draft:") => "draft_status",
            _ if state.requirement == Some(Requirement::Approval) && !state.is_requirement_met => "not_approved",
            None if requires_pipeline(state) => "ci_must_pass",
            Some("running") if requires_pipeline(state) => "ci_still_running",
            _ => "mergeable",
        }
    }

    pub(super) fn state_of(&self, pull: &Pull) -> &'static str {
        match pull.closed {
            Some(_) if pull.merged => "merged",
            Some(_) => "closed",
            None if self.locked.contains(&pull.number) => "locked",
            None => "opened",
        }
    }

    pub(super) fn json(&self, state: &State) -> Value {
        let level = if self.bot_is_reporter { 20 } else { 30 };
        json!({
            "id": PROJECT_ID, "path_with_namespace": PROJECT_PATH, "merge_trains_enabled": self.has_merge_trains,
            "only_allow_merge_if_pipeline_succeeds": requires_pipeline(state),
            "permissions": {"project_access": null, "group_access": {"access_level": level}},
        })
    }

    pub(super) fn listed_request(&self, state: &State, pull: &Pull) -> Value {
        let ended = |merged| pull.closed.filter(|_| pull.merged == merged).map(|(_, at)| format!("{at:.3}"));
        let squash = self.squashed.contains(&pull.number);
        json!({
            "id": 1000 + pull.number, "iid": pull.number, "title": pull.title, "state": self.state_of(pull),
            "description": (!pull.body.is_empty()).then_some(&pull.body), "author": user(pull.author),
            "web_url": format!("{}{SERVER_PATH}/{PROJECT_PATH}/-/merge_requests/{}", state.url, pull.number),
            "source_branch": pull.branch, "target_branch": pull.base, "sha": pull.head_sha,
            "source_project_id": PROJECT_ID + u64::from(pull.from_fork), "target_project_id": PROJECT_ID,
            "merge_commit_sha": pull.merge_commit.as_ref().filter(|_| !squash),
            "squash_commit_sha": pull.merge_commit.as_ref().filter(|_| squash), "squash": squash,
            "created_at": format!("{:.3}", pull.created_at), "closed_at": ended(false), "merged_at": ended(true),
            "labels": pull.labels, "reviewers": Vec::from_iter(pull.reviewers.iter().map(|name| user(name))),
            "merge_when_pipeline_succeeds": pull.auto_merge.is_some(),
            "detailed_merge_status": self.merge_status(state, pull),
        })
    }

    pub(super) fn request(&self, state: &State, pull: &Pull) -> Value {
        let mut request = self.listed_request(state, pull);
        request["head_pipeline"] = self.pipeline(state).map(|status| json!({"id": 1, "status": status})).into();
        request
    }
}

fn requires_pipeline(state: &State) -> bool {
    state.requirement == Some(Requirement::Check)
}

pub fn user(name: &str) -> Value {
    json!({"id": ACCOUNTS.iter().position(|it| *it == name), "username": name, "name": name, "state": "active"})
}

pub fn own_user(name: &str) -> Value {
    let mut account = user(name);
    account["email"] = format!("{name}@primary.example").into();
    account["commit_email"] = format!("{name}@example.com").into();
    account
}

pub fn note(id: u64, author: &str, body: &str, system: bool) -> Value {
    json!({"id": id, "author": user(author), "body": body, "system": system})
}

/// From the same issue as GitHub's API gives it.
pub fn issue(issue: &Value) -> Value {
    json!({
        "iid": issue["number"], "title": issue["title"], "description": issue["body"], "web_url": issue["html_url"],
        "author": user(issue["user"]["login"].as_str().unwrap()),
    })
}
