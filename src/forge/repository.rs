//! The part of the REST API that GitHub and Gitea have in common.

use anyhow::Result;
use jiff::Timestamp;
use secrecy::SecretString;
use serde::Deserialize;
use serde_json::{Value, json};
use url::Url;

use super::api::{Api, Creation, with_query};
use super::http::Request;
use super::{Comment, Created, Merge, MergeMethod, NewPullRequest, PullRequest, Rejected, State};

/// For the labels that have to be created.
pub const LABEL_COLOUR: &str = "0e8a16";

pub struct Repository {
    pub api: Api,
    pub owner: String,
    pub name: String,
    /// Whether git may send the API's token to the remote.
    pub serves_git: bool,
}

#[derive(Deserialize)]
pub struct Pull {
    number: u64,
    html_url: String,
    title: String,
    body: Option<String>,
    user: Option<User>,
    state: String,
    head: Branch,
    base: Branch,
    labels: Option<Vec<Label>>,
    draft: Option<bool>,
    auto_merge: Option<Value>,
    created_at: Timestamp,
    closed_at: Option<Timestamp>,
    merged_at: Option<Timestamp>,
    merge_commit_sha: Option<String>,
    node_id: Option<String>,
}

#[derive(Deserialize)]
struct Branch {
    r#ref: String,
    label: Option<String>,
    sha: String,
    repo: Option<RepositoryId>,
}

#[derive(Deserialize, PartialEq)]
struct RepositoryId {
    id: u64,
}

#[derive(Deserialize)]
pub struct User {
    id: i64,
    pub login: String,
}

impl User {
    /// Gitea gives a negative id to the account behind a workflow's default token.
    pub fn is_built_in(&self) -> bool {
        self.id < 0
    }
}

#[derive(Deserialize)]
pub struct Label {
    pub id: u64,
    pub name: String,
}

#[derive(Deserialize)]
struct IssueComment {
    id: u64,
    user: Option<User>,
    body: Option<String>,
}

impl From<Pull> for PullRequest {
    fn from(pull: Pull) -> Self {
        let state = match (pull.merged_at, pull.state.as_str()) {
            (Some(_), _) => State::Merged,
            (None, "open") => State::Open,
            (None, _) => State::Closed,
        };
        Self {
            number: pull.number,
            url: pull.html_url,
            title: pull.title,
            body: with_lf(pull.body),
            author: login(pull.user),
            from_fork: pull.head.repo.is_none() || pull.head.repo != pull.base.repo,
            // Once a branch is deleted, Gitea gives `refs/pull/N/head` and keeps the name only in the label.
            branch: pull.head.label.filter(|_| pull.head.r#ref.starts_with("refs/pull/")).unwrap_or(pull.head.r#ref),
            head_sha: pull.head.sha,
            merge_commit: pull.merge_commit_sha.filter(|_| state == State::Merged),
            base: pull.base.r#ref,
            labels: pull.labels.into_iter().flatten().map(|label| label.name).collect(),
            draft: pull.draft.unwrap_or_default(),
            auto_merge: Some(pull.auto_merge.is_some()),
            state,
            created_at: pull.created_at,
            closed_at: pull.closed_at.or(pull.merged_at).filter(|_| state != State::Open),
            early_deletion_by: None,
            node_id: pull.node_id.unwrap_or_default(),
        }
    }
}

fn login(user: Option<User>) -> String {
    user.map(|user| user.login).unwrap_or_default()
}

fn with_lf(text: Option<String>) -> String {
    text.unwrap_or_default().replace("\r\n", "\n")
}

impl Repository {
    pub fn url(&self, segments: &[&str]) -> Url {
        self.api.url(&[&["repos", &self.owner, &self.name], segments].concat())
    }

    pub fn pull_url(&self, number: u64, rest: &[&str]) -> Url {
        self.url(&[&["pulls", &number.to_string()], rest].concat())
    }

    pub fn issue_url(&self, number: u64, rest: &[&str]) -> Url {
        self.url(&[&["issues", &number.to_string()], rest].concat())
    }

    pub fn pulls_url(&self, query: &[(&str, &str)]) -> Url {
        with_query(self.url(&["pulls"]), query)
    }

    pub fn git_token(&self) -> Result<Option<SecretString>> {
        self.serves_git.then(|| self.api.token()).transpose()
    }

    pub fn pulls(&self, query: &[(&str, &str)]) -> Result<Vec<PullRequest>> {
        Ok(in_order(self.api.list(&self.pulls_url(query))?))
    }

    pub fn pull(&self, number: u64) -> Result<PullRequest> {
        Ok(self.api.get::<Pull>(self.pull_url(number, &[]))?.into())
    }

    /// Opens a pull request with these `fields`. `filter` narrows the search for one that is open already.
    pub fn create(&self, new: &NewPullRequest, fields: Value, filter: &[(&str, &str)]) -> Result<Created> {
        let find = || {
            // GitHub ignores a filter that it does not understand, so nothing is taken on trust.
            let open = self.pulls(&[&[("state", "open")], filter].concat())?;
            Ok(open.into_iter().find(|pull| !pull.from_fork && pull.branch == new.branch && pull.base == new.base))
        };
        let request = Request::post(self.url(&["pulls"]), fields);
        let reply = match self.api.create(&request, find)? {
            Creation::Found(pull) => return Ok(Created { adopted: pull.body.trim() != new.body.trim(), pull }),
            Creation::Answered(reply) => reply,
        };
        if (reply.status == 409 || reply.says("pull request already exists"))
            && let Some(pull) = find()?
        {
            return Ok(Created { pull, adopted: true });
        }
        Ok(Created { pull: self.api.check(&request, reply)?.json::<Pull>()?.into(), adopted: false })
    }

    pub fn edit(&self, number: u64, fields: Value) -> Result<()> {
        self.api.call(&Request::patch(self.pull_url(number, &[]), fields)).map(drop)
    }

    pub fn close(&self, number: u64, body: &str) -> Result<()> {
        self.edit(number, json!({"state": "closed", "body": body}))
    }

    pub fn comments(&self, number: u64) -> Result<Vec<Comment>> {
        let comments: Vec<IssueComment> = self.api.list(&self.issue_url(number, &["comments"]))?;
        Ok(comments
            .into_iter()
            .map(|it| Comment { id: it.id, author: login(it.user), body: with_lf(it.body) })
            .collect())
    }

    pub fn comment(&self, number: u64, body: &str, me: impl Fn() -> Result<String>) -> Result<()> {
        let find = || {
            let me = me()?;
            Ok(self.comments(number)?.into_iter().find(|it| it.author == me && it.body.trim() == body.trim()))
        };
        let request = Request::post(self.issue_url(number, &["comments"]), json!({"body": body}));
        match self.api.create(&request, find)? {
            Creation::Found(_) => Ok(()),
            Creation::Answered(reply) => self.api.check(&request, reply).map(drop),
        }
    }

    pub fn update_comment(&self, id: u64, body: &str) -> Result<()> {
        let url = self.url(&["issues", "comments", &id.to_string()]);
        self.api.call(&Request::patch(url, json!({"body": body}))).map(drop)
    }

    /// Deletes something that may be gone already.
    pub fn delete(&self, url: Url) -> Result<()> {
        let request = Request::delete(url);
        let reply = self.api.send(&request)?;
        if reply.status == 404 { Ok(()) } else { self.api.check(&request, reply).map(drop) }
    }

    pub fn request_reviews(&self, number: u64, reviewers: &[String], me: &str) -> Result<()> {
        let names = reviewers.iter().map(|name| name.trim_start_matches('@'));
        let (teams, people): (Vec<_>, Vec<_>) =
            names.filter(|name| !name.eq_ignore_ascii_case(me)).partition(|name| name.contains('/'));
        let teams: Vec<_> = teams.iter().filter_map(|team| team.rsplit('/').next()).collect();
        if teams.is_empty() && people.is_empty() {
            return Ok(());
        }
        // Asking the same reviewer twice changes nothing, so this POST may be repeated.
        let fields = json!({"reviewers": people, "team_reviewers": teams});
        let request = Request::post(self.pull_url(number, &["requested_reviewers"]), fields);
        let reply = self.api.send(&request)?;
        if matches!(reply.status, 404 | 422) {
            return Err(Rejected(format!("{}; a reviewer needs access to the repository", reply.message())).into());
        }
        self.api.check(&request, reply).map(drop)
    }

    /// Sends a request to merge. A pull request merges only once, so it may be repeated.
    pub fn merge(&self, number: u64, request: &Request) -> Result<Merge> {
        let reply = self.api.send(request)?;
        if !matches!(reply.status, 405 | 409 | 422) {
            return self.api.check(request, reply).map(|_| Merge::Merged);
        }
        // A first try whose answer was lost may have merged it.
        Ok(if self.pull(number)?.state == State::Merged { Merge::Merged } else { Merge::Declined(reply.message()) })
    }
}

/// Oldest first, and each once: a listing shifts when a pull request is opened between two pages.
pub fn in_order(pulls: Vec<Pull>) -> Vec<PullRequest> {
    let mut pulls: Vec<PullRequest> = pulls.into_iter().map(PullRequest::from).collect();
    pulls.sort_by_key(|pull| pull.number);
    pulls.dedup_by_key(|pull| pull.number);
    pulls
}

/// Those that `me` opened from one of these branches of the repository itself, newest first.
pub fn own(mut pulls: Vec<PullRequest>, me: &str, branches: &[&str]) -> Vec<PullRequest> {
    pulls.retain(|pull| pull.author == me && !pull.from_fork && branches.contains(&pull.branch.as_str()));
    pulls.sort_by_key(|pull| std::cmp::Reverse(pull.number));
    pulls.dedup_by_key(|pull| pull.number);
    pulls
}

pub fn method_name(method: MergeMethod) -> &'static str {
    match method {
        MergeMethod::Merge => "merge",
        MergeMethod::Squash => "squash",
        MergeMethod::Rebase => "rebase",
    }
}
