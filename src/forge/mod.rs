//! The code host: one narrow trait over GitHub and Gitea/Forgejo, and how one is chosen.
//!
//! Every call pages, waits out rate limits and retries within bounds by itself, and every write is safe to repeat.

mod api;
mod connect;
mod gitea;
mod github;
mod http;
mod remote;
mod repository;
mod retry;
#[cfg(test)]
mod tests;
mod token;
mod types;

use anyhow::Result;
use secrecy::SecretString;

pub use connect::*;
pub use token::{Variables, git_token};
pub use types::*;

/// The size to keep a body or comment under, on every forge. GitHub refuses 65,536 characters.
pub const MAX_BODY_BYTES: usize = 58_000;

/// One repository on a forge.
pub trait Forge: Send + Sync {
    /// The login that the token acts as, spelled as in `PullRequest::author` and `Comment::author`.
    fn me(&self) -> Result<String>;

    /// What the user should know before pull requests are opened with this token.
    fn warnings(&self) -> Result<Vec<String>>;

    /// What the user should know before pull requests are automerged with this token.
    fn automerge_warnings(&self) -> Result<Vec<String>>;

    /// For fetching from and pushing to this repository over HTTP. Ask again for each operation: an App's expire.
    /// `None` where the remote is not on the server that the token is for.
    fn git_token(&self) -> Result<Option<SecretString>>;

    /// Everyone's open pull requests whose branch starts with `prefix`, those from forks included, oldest first.
    fn open_pull_requests(&self, prefix: &str) -> Result<Vec<PullRequest>>;

    /// The closed and merged pull requests that `me` opened from these branches of this repository, newest first.
    ///
    /// No forge filters by prefix, and a refusal has no age limit. Naming the branches keeps the answer complete
    /// without reading the whole past of a busy repository.
    fn closed_pull_requests(&self, branches: &[&str]) -> Result<Vec<PullRequest>>;

    /// One pull request as it is now.
    fn pull_request(&self, number: u64) -> Result<PullRequest>;

    /// Opens a pull request, or adopts the one that is already open from that branch into that base.
    fn create(&self, new: &NewPullRequest) -> Result<Created>;

    /// Replaces the title and body. A draft stays a draft.
    fn update(&self, pull: &PullRequest, title: &str, body: &str) -> Result<()>;

    /// Closes it and replaces its body in one request, so that a marker can say who closed it and why.
    fn close(&self, number: u64, body: &str) -> Result<()>;

    /// Oldest first.
    fn comments(&self, number: u64) -> Result<Vec<Comment>>;

    fn comment(&self, number: u64, body: &str) -> Result<()>;

    fn update_comment(&self, id: u64, body: &str) -> Result<()>;

    /// Keeps the labels that it has, and creates those that the repository lacks.
    fn add_labels(&self, number: u64, labels: &[String]) -> Result<()>;

    fn remove_label(&self, number: u64, label: &str) -> Result<()>;

    /// Logins, or `organisation/team`. `me` is left out, since forges refuse the author.
    fn request_reviews(&self, number: u64, reviewers: &[String]) -> Result<()>;

    /// Asks the forge to merge `pull.head_sha` once the base's requirements are met.
    fn enable_auto_merge(&self, pull: &PullRequest, method: MergeMethod) -> Result<AutoMerge>;

    /// Does nothing if it is off. Call it before pushing a commit that must not be merged: a push leaves it on.
    fn disable_auto_merge(&self, pull: &PullRequest) -> Result<()>;

    /// Merges now, if the head is still `pull.head_sha`.
    fn merge(&self, pull: &PullRequest, method: MergeMethod) -> Result<Merge>;
}
