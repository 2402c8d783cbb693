//! From octocrab's models to the forge's plain data.

use octocrab::models::{self, issues, pulls};
use serde::Deserialize;

use crate::forge::common::with_lf;
use crate::forge::types::{Comment, Issue, PullRequest, PullState};

/// octocrab's own model demands an author, which the comment of a deleted account may lack.
#[derive(Deserialize)]
pub struct ListedComment {
    id: u64,
    user: Option<CommentAuthor>,
    body: Option<String>,
}

#[derive(Deserialize)]
struct CommentAuthor {
    login: String,
}

impl From<ListedComment> for Comment {
    fn from(ListedComment { id, user, body }: ListedComment) -> Self {
        Self { id, author: user.map(|user| user.login).unwrap_or_default(), body: with_lf(body) }
    }
}

impl From<issues::Issue> for Issue {
    fn from(issue: issues::Issue) -> Self {
        Self { number: issue.number, url: issue.html_url.into(), title: issue.title, body: with_lf(issue.body) }
    }
}

impl From<pulls::PullRequest> for PullRequest {
    fn from(pull: pulls::PullRequest) -> Self {
        let state = match (pull.merged_at, pull.state) {
            (Some(_), _) => PullState::Merged,
            (None, Some(models::IssueState::Open)) => PullState::Open,
            (None, _) => PullState::Closed,
        };
        let (head, base) = (*pull.head, *pull.base);
        Self {
            number: pull.number,
            url: pull.html_url.map(String::from).unwrap_or_default(),
            title: pull.title.unwrap_or_default(),
            body: with_lf(pull.body),
            author: pull.user.map(|user| user.login).unwrap_or_default(),
            from_fork: head.repo.zip(base.repo).is_none_or(|(head, base)| head.id != base.id),
            branch: head.ref_field,
            head_sha: head.sha,
            merge_commit: pull.merge_commit_sha.filter(|_| state == PullState::Merged),
            base: base.ref_field,
            draft: pull.draft.unwrap_or_default(),
            auto_merge: Some(pull.auto_merge.is_some()),
            state,
            created_at: pull.created_at.and_then(timestamp).unwrap_or_default(),
            closed_at: pull.closed_at.or(pull.merged_at).and_then(timestamp).filter(|_| state != PullState::Open),
            early_deletion_by: None,
            node_id: pull.node_id.unwrap_or_default(),
        }
    }
}

/// octocrab is on another major version of jiff.
fn timestamp(time: impl ToString) -> Option<jiff::Timestamp> {
    time.to_string().parse().ok()
}
