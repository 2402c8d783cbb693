//! The objects of GitLab's API, and the text that goes into them.

use jiff::Timestamp;
use serde::Deserialize;

use crate::forge::common::{with_lf, without_draft_prefix};
use crate::forge::types::{Issue, PullRequest, PullState};

/// A draft is a merge request whose title starts with one of these.
const DRAFT_PREFIXES: [&str; 3] = ["Draft:", "[Draft]", "(Draft)"];
/// A slash after a zero-width space. It looks the same, also in a code block, and starts no quick action.
const INERT_SLASH: &str = "\u{200b}/";

#[derive(Clone, Default, Deserialize)]
pub struct GitlabUser {
    pub id: u64,
    pub username: String,
    pub name: Option<String>,
    /// Only for the token's own account.
    pub email: Option<String>,
    pub commit_email: Option<String>,
}

#[derive(Clone, Deserialize)]
pub struct GitlabProject {
    pub id: u64,
    pub only_allow_merge_if_pipeline_succeeds: Option<bool>,
    pub merge_trains_enabled: Option<bool>,
    permissions: Option<Memberships>,
}

#[derive(Clone, Deserialize)]
struct Memberships {
    project_access: Option<Membership>,
    group_access: Option<Membership>,
}

#[derive(Clone, Deserialize)]
struct Membership {
    access_level: u64,
}

impl GitlabProject {
    /// That of the token's account. GitLab gives none for an account that is in only through a shared group.
    pub fn access_level(&self) -> Option<u64> {
        let Memberships { project_access, group_access } = self.permissions.as_ref()?;
        project_access.iter().chain(group_access).map(|membership| membership.access_level).max()
    }
}

#[derive(Deserialize)]
pub struct MergeRequest {
    iid: u64,
    web_url: String,
    title: String,
    description: Option<String>,
    author: Option<GitlabUser>,
    /// `opened`, `closed`, `merged`, or `locked` while it is being merged.
    pub state: String,
    source_branch: String,
    target_branch: String,
    /// Null once the fork is deleted.
    source_project_id: Option<u64>,
    target_project_id: u64,
    pub sha: Option<String>,
    merge_commit_sha: Option<String>,
    squash_commit_sha: Option<String>,
    created_at: Timestamp,
    closed_at: Option<Timestamp>,
    merged_at: Option<Timestamp>,
    pub reviewers: Option<Vec<GitlabUser>>,
    pub squash: Option<bool>,
    pub merge_when_pipeline_succeeds: Option<bool>,
    /// From GitLab 15.6 on.
    pub detailed_merge_status: Option<String>,
    /// Listings leave it out.
    pub head_pipeline: Option<Pipeline>,
}

#[derive(Deserialize)]
pub struct Pipeline {
    pub status: String,
}

#[derive(Deserialize)]
pub struct Note {
    pub id: u64,
    pub author: Option<GitlabUser>,
    pub body: Option<String>,
    /// GitLab wrote it, to record what its author did.
    pub system: bool,
}

#[derive(Deserialize)]
pub struct GitlabIssue {
    iid: u64,
    web_url: String,
    title: String,
    description: Option<String>,
}

impl From<MergeRequest> for PullRequest {
    fn from(request: MergeRequest) -> Self {
        let state = match request.state.as_str() {
            "merged" => PullState::Merged,
            "closed" => PullState::Closed,
            _ => PullState::Open,
        };
        let draft_title = without_draft_prefix(&request.title, &DRAFT_PREFIXES);
        // A fast-forward makes no commit of its own.
        let merge_commit = request.merge_commit_sha.or(request.squash_commit_sha).or(request.sha.clone());
        Self {
            number: request.iid,
            url: request.web_url,
            title: draft_title.unwrap_or(&request.title).to_owned(),
            body: as_written(request.description),
            author: request.author.unwrap_or_default().username,
            branch: request.source_branch,
            head_sha: request.sha.unwrap_or_default(),
            merge_commit: merge_commit.filter(|_| state == PullState::Merged),
            from_fork: request.source_project_id != Some(request.target_project_id),
            base: request.target_branch,
            draft: draft_title.is_some(),
            // A push turns it off too, so "off" does not show that a person objected.
            auto_merge: request.merge_when_pipeline_succeeds.filter(|is_on| *is_on),
            state,
            created_at: request.created_at,
            closed_at: request.merged_at.or(request.closed_at).filter(|_| state != PullState::Open),
            early_deletion_by: None,
            node_id: String::new(),
        }
    }
}

impl From<GitlabIssue> for Issue {
    fn from(issue: GitlabIssue) -> Self {
        Self { number: issue.iid, url: issue.web_url, title: issue.title, body: as_written(issue.description) }
    }
}

pub fn full_title(title: &str, draft: bool) -> String {
    if draft { format!("{} {title}", DRAFT_PREFIXES[0]) } else { title.to_owned() }
}

/// A description or a note as it is sent. GitLab would run a line such as `/merge` with the bot's rights, and it drops
/// carriage returns before it looks for one. It refuses NUL.
pub fn without_quick_actions(text: &str) -> String {
    replace_line_start(&text.replace(['\r', '\0'], ""), "/", INERT_SLASH)
}

/// The text that `without_quick_actions` was given, so that an unchanged body compares as equal.
pub fn as_written(text: Option<String>) -> String {
    replace_line_start(&with_lf(text), INERT_SLASH, "/")
}

fn replace_line_start(text: &str, old: &str, new: &str) -> String {
    let replaced = |line: &str| match line.trim_start().starts_with(old) {
        true => line.replacen(old, new, 1),
        false => line.to_owned(),
    };
    text.split_inclusive('\n').map(replaced).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_line_is_left_to_start_with_a_slash() {
        let text = "/merge\nsee a/b\n  /close now\n```\n/etc/app\n```\n";
        let sent = without_quick_actions(&format!("{text}\r/approve\n\0/merge"));
        assert!(sent.lines().all(|line| !line.trim_start().starts_with('/')), "{sent}");
        assert_eq!(as_written(Some(without_quick_actions(text))), text);
    }
}
