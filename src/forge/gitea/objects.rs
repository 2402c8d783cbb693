//! The objects of Gitea's API.

use jiff::Timestamp;
use serde::{Deserialize, Deserializer};

use crate::forge::common::{with_lf, without_draft_prefix};
use crate::forge::types::{Comment, Issue, PullRequest, PullState};

/// A draft is a pull request whose title starts with one of these.
const DRAFT_PREFIXES: [&str; 2] = ["WIP:", "[WIP]"];

#[derive(Deserialize)]
struct GiteaPull {
    number: u64,
    html_url: String,
    title: String,
    body: Option<String>,
    user: Option<GiteaUser>,
    state: String,
    head: GiteaBranch,
    base: GiteaBranch,
    draft: Option<bool>,
    created_at: Timestamp,
    closed_at: Option<Timestamp>,
    merged_at: Option<Timestamp>,
    merge_commit_sha: Option<String>,
}

#[derive(Deserialize)]
struct GiteaBranch {
    r#ref: String,
    label: Option<String>,
    sha: String,
    /// Null once it is deleted.
    repo: Option<GiteaRepository>,
}

#[derive(Deserialize, PartialEq)]
struct GiteaRepository {
    id: u64,
}

#[derive(Clone, Default, Deserialize)]
pub struct GiteaUser {
    pub id: i64,
    pub login: String,
    pub email: Option<String>,
}

#[derive(Deserialize)]
struct GiteaComment {
    id: u64,
    user: Option<GiteaUser>,
    body: Option<String>,
}

#[derive(Deserialize)]
pub struct GiteaIssue {
    number: u64,
    html_url: String,
    title: String,
    body: Option<String>,
    pub user: Option<GiteaUser>,
    /// Set where the issue is a pull request.
    pub pull_request: Option<serde::de::IgnoredAny>,
}

impl From<GiteaIssue> for Issue {
    fn from(issue: GiteaIssue) -> Self {
        Self { number: issue.number, url: issue.html_url, title: issue.title, body: with_lf(issue.body) }
    }
}

impl<'de> Deserialize<'de> for Issue {
    fn deserialize<D: Deserializer<'de>>(json: D) -> Result<Self, D::Error> {
        GiteaIssue::deserialize(json).map(Self::from)
    }
}

impl<'de> Deserialize<'de> for PullRequest {
    fn deserialize<D: Deserializer<'de>>(json: D) -> Result<Self, D::Error> {
        let pull = GiteaPull::deserialize(json)?;
        let state = match (pull.merged_at, pull.state.as_str()) {
            (Some(_), _) => PullState::Merged,
            (None, "open") => PullState::Open,
            (None, _) => PullState::Closed,
        };
        let draft_title = without_draft_prefix(&pull.title, &DRAFT_PREFIXES);
        Ok(Self {
            number: pull.number,
            url: pull.html_url,
            title: draft_title.unwrap_or(&pull.title).to_owned(),
            body: with_lf(pull.body),
            author: pull.user.unwrap_or_default().login,
            from_fork: pull.head.repo.is_none() || pull.head.repo != pull.base.repo,
            // Once a branch is deleted, Gitea gives `refs/pull/N/head` and keeps the name only in the label.
            branch: pull.head.label.filter(|_| pull.head.r#ref.starts_with("refs/pull/")).unwrap_or(pull.head.r#ref),
            head_sha: pull.head.sha,
            merge_commit: pull.merge_commit_sha.filter(|_| state == PullState::Merged),
            base: pull.base.r#ref,
            draft: draft_title.is_some() || pull.draft.unwrap_or_default(),
            auto_merge: None,
            state,
            created_at: pull.created_at,
            closed_at: pull.closed_at.or(pull.merged_at).filter(|_| state != PullState::Open),
            early_deletion_by: None,
            node_id: String::new(),
        })
    }
}

impl<'de> Deserialize<'de> for Comment {
    fn deserialize<D: Deserializer<'de>>(json: D) -> Result<Self, D::Error> {
        let GiteaComment { id, user, body } = GiteaComment::deserialize(json)?;
        Ok(Self { id, author: user.unwrap_or_default().login, body: with_lf(body) })
    }
}

pub fn full_title(title: &str, draft: bool) -> String {
    if draft { format!("{} {title}", DRAFT_PREFIXES[0]) } else { title.to_owned() }
}
