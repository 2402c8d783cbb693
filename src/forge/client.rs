//! What a forge's file gives: a client, and a row that says how the forge is recognised.

use std::time::Duration;

use anyhow::{Result, bail};
use reqwest::Method;
use serde_json::json;

use super::api::RestApi;
use super::types::{AutoMerge, Comment, Issue, IssueState, Merge, NewPullRequest, PullRequest, Rejected};
use super::variables::EnvVariables;
use crate::config::MergeMethod;
use crate::git::GitUrl;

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
    pub api_url: fn(&GitUrl) -> String,
    pub page_size_parameter: &'static str,
    pub token_variable: &'static str,
    /// What the token needs, to follow "give the token".
    pub permissions: &'static str,
    pub client: fn(RestApi) -> Box<dyn Forge>,
}

/// One repository on a forge. Every call pages, waits out rate limits and retries within bounds by itself, and every
/// write is safe to repeat. The provided methods are the requests that GitHub and Gitea share.
pub trait Forge: Send + Sync {
    fn api(&self) -> &RestApi;

    /// The login that the token acts as, spelled as in `PullRequest::author` and `Comment::author`.
    fn me(&self) -> Result<String>;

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

    /// Opens a pull request, or gives the one that is already open from that branch into that base, whoever's it is.
    fn create(&self, new: &NewPullRequest) -> Result<PullRequest>;

    /// Replaces the title and body. A draft stays a draft.
    fn update(&self, pull: &PullRequest, title: &str, body: &str) -> Result<()>;

    /// Closes it and replaces its body in one request, so that a marker can say who closed it and why.
    fn close(&self, number: u64, body: &str) -> Result<()> {
        self.api().write(Method::PATCH, &self.api().pull_url(number, &[]), json!({"state": "closed", "body": body}))
    }

    /// Oldest first.
    fn comments(&self, number: u64) -> Result<Vec<Comment>> {
        self.api().list(&self.api().issue_url(number, &["comments"]))
    }

    fn comment(&self, number: u64, body: &str) -> Result<()> {
        let find = || {
            let me = self.me()?;
            Ok(self.comments(number)?.into_iter().find(|it| it.author == me && it.body.trim() == body.trim()))
        };
        self.api().create(&self.api().issue_url(number, &["comments"]), json!({"body": body}), find).map(drop)
    }

    fn update_comment(&self, id: u64, body: &str) -> Result<()> {
        let url = self.api().url(&["issues", "comments", &id.to_string()]);
        self.api().write(Method::PATCH, &url, json!({"body": body}))
    }

    /// The issues in this state that `me` opened, oldest first. No pull request is among them.
    fn own_issues(&self, state: IssueState) -> Result<Vec<Issue>>;

    /// Opens an issue. After a lost answer it gives the open one of this title that `me` opened, if there is one.
    fn create_issue(&self, title: &str, body: &str) -> Result<Issue> {
        let find = || Ok(self.own_issues(IssueState::Open)?.into_iter().find(|issue| issue.title == title));
        self.api().create(&self.api().url(&["issues"]), json!({"title": title, "body": body}), find)
    }

    /// Replaces an issue's body.
    fn update_issue(&self, number: u64, body: &str) -> Result<()> {
        self.api().write(Method::PATCH, &self.api().issue_url(number, &[]), json!({"body": body}))
    }

    /// Adds one or more. It keeps the labels that it has, and creates those that the repository lacks.
    fn add_labels(&self, number: u64, labels: &[String]) -> Result<()>;

    fn remove_label(&self, number: u64, label: &str) -> Result<()>;

    /// Logins, or `organisation/team`. `me` is left out, since forges refuse the author.
    fn request_reviews(&self, number: u64, reviewers: &[String]) -> Result<()> {
        let (api, me) = (self.api(), self.me()?);
        let names = reviewers.iter().map(|name| name.trim_start_matches('@'));
        let (teams, people): (Vec<_>, Vec<_>) =
            names.filter(|name| !name.eq_ignore_ascii_case(&me)).partition(|name| name.contains('/'));
        let teams: Vec<_> = teams.iter().filter_map(|team| team.rsplit('/').next()).collect();
        if teams.is_empty() && people.is_empty() {
            return Ok(());
        }
        // Asking the same reviewer twice changes nothing, so this POST may be repeated.
        let fields = json!({"reviewers": people, "team_reviewers": teams});
        let answer = api.send(Method::POST, &api.pull_url(number, &["requested_reviewers"]), fields)?;
        if matches!(answer.status, 404 | 422) {
            bail!(Rejected(format!("{}; a reviewer needs access to the repository", answer.message())));
        }
        api.check(answer).map(drop)
    }

    /// Asks the forge to merge `pull.head_sha` once the base's requirements are met.
    fn enable_auto_merge(&self, pull: &PullRequest, method: MergeMethod) -> Result<AutoMerge>;

    /// Does nothing if it is off. Call it before pushing a commit that must not be merged: a push leaves it on.
    fn disable_auto_merge(&self, pull: &PullRequest) -> Result<()>;

    /// Merges now, if the head is still `pull.head_sha`.
    fn merge(&self, pull: &PullRequest, method: MergeMethod) -> Result<Merge>;
}
