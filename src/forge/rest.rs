//! The objects and URLs that the REST APIs of GitHub and Gitea have in common.

use anyhow::Result;
use jiff::Timestamp;
use serde::{Deserialize, Deserializer};
use serde_json::Value;
use url::Url;

use super::answer::Answer;
use super::api::{RestApi, with_query};
use super::types::{Comment, Issue, IssueState, Merge, NewPullRequest, PullRequest, PullState};
use crate::config::MergeMethod;
use crate::git::GitUrl;

/// For the labels that have to be created.
pub const LABEL_COLOUR: &str = "0e8a16";

#[derive(Deserialize)]
struct RestPull {
    number: u64,
    html_url: String,
    title: String,
    body: Option<String>,
    user: Option<RestUser>,
    state: String,
    head: RestBranch,
    base: RestBranch,
    draft: Option<bool>,
    auto_merge: Option<Value>,
    created_at: Timestamp,
    closed_at: Option<Timestamp>,
    merged_at: Option<Timestamp>,
    merge_commit_sha: Option<String>,
    node_id: Option<String>,
}

#[derive(Deserialize)]
struct RestBranch {
    r#ref: String,
    label: Option<String>,
    sha: String,
    /// Null once it is deleted.
    repo: Option<RestRepository>,
}

#[derive(Deserialize, PartialEq)]
struct RestRepository {
    id: u64,
}

#[derive(Clone, Default, Deserialize)]
pub struct RestUser {
    pub id: i64,
    pub login: String,
}

#[derive(Deserialize)]
struct RestComment {
    id: u64,
    user: Option<RestUser>,
    body: Option<String>,
}

#[derive(Deserialize)]
struct RestIssue {
    number: u64,
    html_url: String,
    title: String,
    body: Option<String>,
    user: Option<RestUser>,
    /// Set where the issue is a pull request.
    pull_request: Option<Value>,
}

impl From<RestIssue> for Issue {
    fn from(issue: RestIssue) -> Self {
        Self { number: issue.number, url: issue.html_url, title: issue.title, body: with_lf(issue.body) }
    }
}

impl<'de> Deserialize<'de> for Issue {
    fn deserialize<D: Deserializer<'de>>(json: D) -> Result<Self, D::Error> {
        RestIssue::deserialize(json).map(Self::from)
    }
}

impl<'de> Deserialize<'de> for PullRequest {
    fn deserialize<D: Deserializer<'de>>(json: D) -> Result<Self, D::Error> {
        let pull = RestPull::deserialize(json)?;
        let state = match (pull.merged_at, pull.state.as_str()) {
            (Some(_), _) => PullState::Merged,
            (None, "open") => PullState::Open,
            (None, _) => PullState::Closed,
        };
        Ok(Self {
            number: pull.number,
            url: pull.html_url,
            title: pull.title,
            body: with_lf(pull.body),
            author: pull.user.unwrap_or_default().login,
            from_fork: pull.head.repo.is_none() || pull.head.repo != pull.base.repo,
            // Once a branch is deleted, Gitea gives `refs/pull/N/head` and keeps the name only in the label.
            branch: pull.head.label.filter(|_| pull.head.r#ref.starts_with("refs/pull/")).unwrap_or(pull.head.r#ref),
            head_sha: pull.head.sha,
            merge_commit: pull.merge_commit_sha.filter(|_| state == PullState::Merged),
            base: pull.base.r#ref,
            draft: pull.draft.unwrap_or_default(),
            auto_merge: Some(pull.auto_merge.is_some()),
            state,
            created_at: pull.created_at,
            closed_at: pull.closed_at.or(pull.merged_at).filter(|_| state != PullState::Open),
            early_deletion_by: None,
            node_id: pull.node_id.unwrap_or_default(),
        })
    }
}

impl<'de> Deserialize<'de> for Comment {
    fn deserialize<D: Deserializer<'de>>(json: D) -> Result<Self, D::Error> {
        let RestComment { id, user, body } = RestComment::deserialize(json)?;
        Ok(Self { id, author: user.unwrap_or_default().login, body: with_lf(body) })
    }
}

fn with_lf(text: Option<String>) -> String {
    text.unwrap_or_default().replace("\r\n", "\n")
}

impl RestApi {
    pub fn owner(&self) -> &str {
        &self.path[self.path.len() - 2]
    }

    /// The URL of these segments within the repository.
    pub fn url(&self, segments: &[&str]) -> Url {
        self.http.url(&[&["repos", self.owner(), &self.path[self.path.len() - 1]], segments].concat())
    }

    pub fn pull_url(&self, number: u64, rest: &[&str]) -> Url {
        self.url(&[&["pulls", &number.to_string()], rest].concat())
    }

    pub fn issue_url(&self, number: u64, rest: &[&str]) -> Url {
        self.url(&[&["issues", &number.to_string()], rest].concat())
    }

    pub fn pulls(&self, query: &[(&str, &str)]) -> Result<Vec<PullRequest>> {
        self.list(&with_query(self.url(&["pulls"]), query)).map(oldest_first)
    }

    /// The issues that `me` opened, oldest first. `filter` only narrows the search.
    pub fn issues_of(&self, me: &str, state: IssueState, filter: &[(&str, &str)]) -> Result<Vec<Issue>> {
        let state = if state == IssueState::Open { "open" } else { "closed" };
        let url = with_query(self.url(&["issues"]), &[&[("state", state)], filter].concat());
        let is_own = |it: &RestIssue| it.pull_request.is_none() && it.user.as_ref().is_some_and(|it| it.login == me);
        let mut issues: Vec<Issue> =
            self.list::<RestIssue>(&url)?.into_iter().filter(is_own).map(Issue::from).collect();
        issues.sort_by_key(|issue| issue.number);
        Ok(issues)
    }

    /// Opens a pull request with these `fields`. `filter` narrows the search for one that is open already.
    pub fn create_pull(&self, new: &NewPullRequest, fields: Value, filter: &[(&str, &str)]) -> Result<PullRequest> {
        // GitHub ignores a filter that it does not understand, so nothing is taken on trust.
        let is_it = |pull: &PullRequest| !pull.from_fork && pull.branch == new.branch && pull.base == new.base;
        let find = || Ok(self.pulls(&[&[("state", "open")], filter].concat())?.into_iter().find(is_it));
        self.create(&self.url(&["pulls"]), fields, find)
    }

    /// What came of a request to merge. A pull request merges only once, so that request may be repeated.
    pub fn merged(&self, number: u64, answer: Answer) -> Result<Merge> {
        if !matches!(answer.status, 405 | 409 | 422) {
            return self.check(answer).map(|_| Merge::Merged);
        }
        // A first try whose answer was lost may have merged it.
        let pull: PullRequest = self.get(&self.pull_url(number, &[]))?;
        Ok(if pull.state == PullState::Merged { Merge::Merged } else { Merge::Declined(answer.message()) })
    }
}

/// Each once: a listing shifts when a pull request is opened between two pages.
pub fn oldest_first(mut pulls: Vec<PullRequest>) -> Vec<PullRequest> {
    pulls.sort_by_key(|pull| pull.number);
    pulls.dedup_by_key(|pull| pull.number);
    pulls
}

/// Those that `me` opened from one of these branches of the repository itself, newest first.
pub fn own(pulls: Vec<PullRequest>, me: &str, branches: &[&str]) -> Vec<PullRequest> {
    let is_own = |pull: &PullRequest| pull.author == me && !pull.from_fork && branches.contains(&pull.branch.as_str());
    oldest_first(pulls).into_iter().rev().filter(is_own).collect()
}

pub fn method_name(method: MergeMethod) -> String {
    format!("{method:?}").to_lowercase()
}

/// The server's own URL: all of the remote's but `OWNER/REPOSITORY`, since a forge may be served under a path.
pub fn server_of(remote: &GitUrl) -> String {
    if !remote.is_http() {
        return format!("https://{}", remote.host());
    }
    let port = remote.port().map(|port| format!(":{port}")).unwrap_or_default();
    let prefix = remote.path().rsplitn(3, '/').nth(2).map(|prefix| format!("/{prefix}")).unwrap_or_default();
    format!("{}://{}{port}{prefix}", remote.scheme(), remote.host())
}
