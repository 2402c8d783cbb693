//! What a forge's file gives: a client, and a row that says how the forge is recognised.

use std::time::Duration;

use anyhow::Result;
use secrecy::SecretString;

use super::connection::Connection;
use super::types::{AutoMerge, Comment, Issue, IssueState, Merge, NewPullRequest, PullRequest, PullState};
use super::variables::EnvVariables;
use crate::config::MergeMethod;
use crate::git::{Author, GitUrl};

pub struct ForgeKind {
    /// The value of `--forge`, then its aliases.
    pub names: &'static [&'static str],
    pub about: &'static str,
    /// Whether this host is known to run it, for anyone to use.
    pub is_public: fn(&str) -> bool,
    /// The pause between writes that its public hosts ask for.
    pub write_gap: Duration,
    /// The URL of the server that runs this CI job, if the job is one of this forge's.
    pub job_server: fn(&EnvVariables) -> Option<&str>,
    /// How the URL of a private server's API ends.
    pub api_path: &'static str,
    pub api_url: fn(&GitUrl, &EnvVariables) -> String,
    /// Whether a repository's owner may be more than one segment of its path.
    pub has_subgroups: bool,
    pub token_variable: &'static str,
    pub client: fn(Connection) -> Result<Box<dyn Forge>>,
}

/// One repository on a forge. Every call pages, waits out rate limits and retries within bounds by itself, and every
/// write is safe to repeat.
pub trait Forge: Send + Sync {
    /// The token, if git may send it to the remote. Ask again for each operation: an App's expire.
    fn git_token(&self) -> Result<Option<SecretString>>;

    /// The login that the token acts as, spelled as in `PullRequest::author` and `Comment::author`.
    fn me(&self) -> Result<String>;

    /// The name and address under which the forge knows the commits of `me`. `None` for an App's or a workflow's token.
    fn committer(&self) -> Result<Option<Author>>;

    /// What the user should know before pull requests are opened with this token.
    fn warnings(&self) -> Result<Vec<&'static str>>;

    /// What the user should know before pull requests are automerged with this token.
    fn automerge_warnings(&self) -> Result<Vec<&'static str>>;

    /// Everyone's open pull requests whose branch starts with `prefix`, those from forks included, oldest first.
    fn open_pull_requests(&self, prefix: &str) -> Result<Vec<PullRequest>>;

    /// The closed and merged pull requests that `me` opened from these branches of this repository, newest first.
    ///
    /// No forge filters by prefix, and a refusal has no age limit. Naming the branches keeps the answer complete
    /// without reading the whole past of a busy repository.
    fn closed_pull_requests(&self, branches: &[&str]) -> Result<Vec<PullRequest>>;

    /// One pull request as it is now.
    fn pull_request(&self, number: u64) -> Result<PullRequest>;

    /// The ref that keeps its last commit after its branch has gone.
    fn head_ref(&self, number: u64) -> String {
        format!("refs/pull/{number}/head")
    }

    /// Opens a pull request, or gives the one that is already open from that branch into that base, whoever's it is.
    fn create(&self, new: &NewPullRequest) -> Result<PullRequest>;

    /// Replaces the title and body. A draft stays a draft.
    fn update(&self, pull: &PullRequest, title: &str, body: &str) -> Result<()>;

    /// Closes it and replaces its body in one request, so that a marker can say who closed it and why.
    fn close(&self, number: u64, body: &str) -> Result<()>;

    /// Oldest first.
    fn comments(&self, number: u64) -> Result<Vec<Comment>>;

    /// Whether `me` has made this very comment.
    fn has_said(&self, number: u64, body: &str) -> Result<bool> {
        let me = self.me()?;
        Ok(self.comments(number)?.iter().any(|it| it.author == me && it.body.trim() == body.trim()))
    }

    fn comment(&self, number: u64, body: &str) -> Result<()>;

    fn update_comment(&self, number: u64, id: u64, body: &str) -> Result<()>;

    /// The issues in this state that `me` opened, oldest first. No pull request is among them.
    fn own_issues(&self, state: IssueState) -> Result<Vec<Issue>>;

    /// The oldest open one of this title that `me` opened.
    fn open_issue(&self, title: &str) -> Result<Option<Issue>> {
        Ok(self.own_issues(IssueState::Open)?.into_iter().find(|issue| issue.title == title))
    }

    /// Opens an issue. After a lost answer it gives `open_issue`, if there is one.
    fn create_issue(&self, title: &str, body: &str) -> Result<Issue>;

    /// Replaces an issue's body.
    fn update_issue(&self, number: u64, body: &str) -> Result<()>;

    /// Adds one or more. It keeps the labels that it has, and creates those that the repository lacks.
    fn add_labels(&self, number: u64, labels: &[String]) -> Result<()>;

    fn remove_label(&self, number: u64, label: &str) -> Result<()>;

    /// Logins, or `organisation/team`. `me` is left out, since forges refuse the author.
    fn request_reviews(&self, number: u64, reviewers: &[String]) -> Result<()>;

    /// Asks the forge to merge `pull.head_sha` once the base's requirements are met.
    fn enable_auto_merge(&self, pull: &PullRequest, method: MergeMethod) -> Result<AutoMerge>;

    /// Does nothing if it is off. Call it before pushing a commit that must not be merged: a push may leave it on.
    fn disable_auto_merge(&self, pull: &PullRequest) -> Result<()>;

    /// Merges now, if the head is still `pull.head_sha`.
    fn merge(&self, pull: &PullRequest, method: MergeMethod) -> Result<Merge>;

    /// What came of a merge that was declined for this `reason`: a first try whose answer was lost may have merged it.
    fn unless_merged(&self, number: u64, reason: String) -> Result<Merge> {
        Ok(if self.pull_request(number)?.state == PullState::Merged { Merge::Merged } else { Merge::Declined(reason) })
    }
}
