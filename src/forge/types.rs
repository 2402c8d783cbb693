//! The plain data that a forge takes and gives.

use jiff::Timestamp;

/// The size to keep a body or comment under, on every forge. GitHub refuses 65,536 characters.
pub const MAX_BODY_BYTES: usize = 58_000;

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct PullRequest {
    pub number: u64,
    /// The page that people open.
    pub url: String,
    /// Without the prefix that marks a draft on Gitea and GitLab.
    pub title: String,
    /// With LF line ends, even after an edit in a browser.
    pub body: String,
    /// Empty if the account was deleted.
    pub author: String,
    /// The head branch, without `refs/heads/`.
    pub branch: String,
    /// Forges learn of a push a moment late, so git has the last word on an open pull request's head.
    pub head_sha: String,
    /// The commit that its merge put on the base.
    pub merge_commit: Option<String>,
    /// Whether the head is in another repository, or in one that was deleted.
    pub from_fork: bool,
    pub base: String,
    pub draft: bool,
    /// Whether the forge's auto-merge is on. Gitea does not say, and GitLab only if it is.
    pub auto_merge: Option<bool>,
    pub state: PullState,
    pub created_at: Timestamp,
    /// When it was closed or merged.
    pub closed_at: Option<Timestamp>,
    /// The account whose deletion of a branch of this name made Gitea close it just after it was opened. With a
    /// personal token, `me` may be the person too. Always `None` elsewhere.
    pub early_deletion_by: Option<String>,
    /// Its name in GitHub's GraphQL API.
    pub node_id: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum PullState {
    Open,
    /// Closed without a merge.
    Closed,
    Merged,
}

pub struct NewPullRequest<'a> {
    pub branch: &'a str,
    pub base: &'a str,
    pub title: &'a str,
    pub body: &'a str,
    pub draft: bool,
}

impl NewPullRequest<'_> {
    /// Whether `pull` is from the same branch into the same base.
    pub fn is(&self, pull: &PullRequest) -> bool {
        !pull.from_fork && pull.branch == self.branch && pull.base == self.base
    }
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Comment {
    pub id: u64,
    pub author: String,
    /// With LF line ends.
    pub body: String,
}

/// An issue that is no pull request.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Issue {
    pub number: u64,
    /// The page that people open.
    pub url: String,
    pub title: String,
    /// With LF line ends, even after an edit in a browser.
    pub body: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum IssueState {
    Open,
    Closed,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum AutoMerge {
    /// The forge merges it when the base's requirements are met.
    Enabled,
    /// The checks and reviews that the base requires have passed already. Only `Forge::merge` can merge it.
    RequirementsMet,
    /// The base requires no check or review. Only `Forge::merge` can merge it.
    NothingToWaitFor,
    /// The forge declined, for this reason.
    Declined(String),
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Merge {
    Merged,
    /// The forge declined, for this reason: a missing review, a conflict, or a head that has moved.
    Declined(String),
}

/// The forge refused the token, or the token lacks a permission. The message says what to grant.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Denied(pub String);

/// Whether `Denied` caused this error, as it does with the read-only token of a pull request from a fork.
pub fn is_denied(error: &anyhow::Error) -> bool {
    error.chain().any(|cause| cause.is::<Denied>())
}

/// The forge understood the request and will not do it, so a repeat would not help.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Rejected(pub String);

/// Whether the forge said no, as opposed to failing.
pub fn is_refusal(error: &anyhow::Error) -> bool {
    is_denied(error) || error.chain().any(|cause| cause.is::<Rejected>())
}
