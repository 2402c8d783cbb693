//! Gitea and Forgejo.

mod objects;

use std::collections::BTreeSet;
use std::sync::OnceLock;
use std::time::Duration;

use anyhow::{Result, bail};
use jiff::{SignedDuration, Timestamp};
use reqwest::Method;
use secrecy::SecretString;
use serde::Deserialize;
use serde_json::{Value, json};
use url::Url;

use super::answer::{ATTEMPTS, Answer};
use super::api::{RestApi, with_query};
use super::client::{Forge, ForgeKind};
use super::common::{self, LABEL_COLOUR};
use super::retry;
use super::types::{AutoMerge, Comment, Issue, IssueState, Merge, NewPullRequest, PullRequest, PullState, Rejected};
use crate::config::MergeMethod;
use crate::git::Author;
use crate::model::COMMIT_TRAILER;
use objects::{GiteaIssue, GiteaUser, full_title};

pub const KIND: ForgeKind = ForgeKind {
    names: &["gitea", "forgejo"],
    about: "Gitea or Forgejo",
    is_public: |host| matches!(host, "codeberg.org" | "gitea.com"),
    write_gap: Duration::ZERO,
    job_server: |job| job.get("GITEA_ACTIONS").or(job.get("FORGEJO_ACTIONS")).and(job.get("GITHUB_SERVER_URL")),
    api_path: "/api/v1",
    api_url: |remote, _| common::server_of(remote) + "/api/v1",
    has_subgroups: false,
    token_variable: "GITEA_TOKEN",
    client: |connection| {
        Ok(Box::new(Gitea { api: RestApi::new(connection, "limit", PERMISSIONS)?, me: OnceLock::new() }))
    },
};

const PERMISSIONS: &str =
    "the scopes write:repository, write:issue and read:user, for an account that may write to the repository";
/// How late Gitea may handle the deletion of a branch.
const LATE_DELETION: SignedDuration = SignedDuration::from_mins(2);

struct Gitea {
    api: RestApi,
    me: OnceLock<GiteaUser>,
}

#[derive(Deserialize)]
struct GiteaLabel {
    id: u64,
    name: String,
}

#[derive(Deserialize)]
struct TimelineEvent {
    r#type: String,
    created_at: Timestamp,
    user: Option<GiteaUser>,
}

impl Gitea {
    /// The URL of these segments within the repository.
    fn url(&self, segments: &[&str]) -> Url {
        self.api.http.url(&[&["repos", &self.api.owner, &self.api.name], segments].concat())
    }

    fn pull_url(&self, number: u64, rest: &[&str]) -> Url {
        self.url(&[&["pulls", &number.to_string()], rest].concat())
    }

    fn issue_url(&self, number: u64, rest: &[&str]) -> Url {
        self.url(&[&["issues", &number.to_string()], rest].concat())
    }

    fn pulls(&self, query: &[(&str, &str)]) -> Result<Vec<PullRequest>> {
        self.api.list(&with_query(self.url(&["pulls"]), query)).map(common::oldest_first)
    }

    fn account(&self) -> Result<&GiteaUser> {
        let me = self.me.get().cloned().map_or_else(|| self.api.get(&self.api.http.url(&["user"])), Ok)?;
        Ok(self.me.get_or_init(|| me))
    }

    /// Gitea gives a negative id to the account behind a workflow's default token.
    fn has_default_token(&self) -> Result<bool> {
        Ok(self.account()?.id < 0)
    }

    fn with_early_deletion(&self, mut pull: PullRequest) -> Result<PullRequest> {
        let closed_early = pull.closed_at.filter(|at| at.duration_since(pull.created_at) <= LATE_DELETION);
        let (PullState::Closed, Some(closed_at)) = (pull.state, closed_early) else { return Ok(pull) };
        // The timeline says nothing of further pages, so ask only for the moment that matters.
        let after = |seconds| closed_at.checked_add(SignedDuration::from_secs(seconds)).map(|at| at.to_string());
        let url = self.issue_url(pull.number, &["timeline"]);
        let events: Option<Vec<TimelineEvent>> =
            self.api.get(&with_query(url, &[("since", &after(-10)?), ("before", &after(10)?)]))?;
        let is_deletion = |event: &TimelineEvent| {
            event.r#type == "delete_branch" && event.created_at.duration_since(closed_at).as_secs().abs() <= 2
        };
        if events.iter().flatten().any(is_deletion) {
            let closing = events.into_iter().flatten().rfind(|event| event.r#type == "close");
            pull.early_deletion_by = Some(closing.and_then(|event| event.user).unwrap_or_default().login);
        }
        Ok(pull)
    }

    /// The repository's labels, and its organisation's where the token may read them.
    fn known_labels(&self) -> Result<Vec<GiteaLabel>> {
        let mut labels = self.api.list(&self.url(&["labels"]))?;
        labels.extend(self.api.list(&self.api.http.url(&["orgs", &self.api.owner, "labels"])).unwrap_or_default());
        Ok(labels)
    }

    /// Gitea allows two labels of one name, so this POST is never repeated blindly.
    fn create_label(&self, name: &str) -> Result<GiteaLabel> {
        let find = || Ok(self.known_labels()?.into_iter().find(|label| label.name == name));
        self.api.create(&self.url(&["labels"]), json!({"name": name, "color": format!("#{LABEL_COLOUR}")}), find)
    }

    fn ask_to_merge(&self, pull: &PullRequest, method: MergeMethod, when_checks_succeed: bool) -> Result<Answer> {
        let fields = json!({
            "Do": common::method_name(method),
            // Gitea's own message for a squash has only the title, and the commit would then count as a person's.
            "MergeMessageField": COMMIT_TRAILER,
            "head_commit_id": pull.head_sha,
            "merge_when_checks_succeed": when_checks_succeed,
        });
        let ask = || self.api.send(Method::POST, &self.pull_url(pull.number, &["merge"]), fields.clone());
        // For some seconds after a push, Gitea refuses to merge while it looks for conflicts.
        retry::until(ATTEMPTS + 1, ask, |answer| !answer.says("try again later"))
    }
}

impl Forge for Gitea {
    fn git_token(&self) -> Result<Option<SecretString>> {
        Ok(self.api.git_token())
    }

    fn me(&self) -> Result<String> {
        Ok(self.account()?.login.clone())
    }

    fn committer(&self) -> Result<Option<Author>> {
        let GiteaUser { id, login, email } = self.account()?.clone();
        Ok(email.filter(|email| id > 0 && !email.is_empty()).map(|email| Author { name: login, email }))
    }

    fn warnings(&self) -> Result<Vec<&'static str>> {
        let warning = "this is the workflow's default token, so checks on the pull requests will not start by \
            themselves. Use the token of an account";
        Ok(Vec::from_iter(self.has_default_token()?.then_some(warning)))
    }

    fn automerge_warnings(&self) -> Result<Vec<&'static str>> {
        let warning = "a merge by the workflow's default token starts no workflow on the base, so one that deploys on \
            `push` will not run. Use the token of an account";
        Ok(Vec::from_iter(self.has_default_token()?.then_some(warning)))
    }

    fn open_pull_requests(&self, prefix: &str) -> Result<Vec<PullRequest>> {
        let pulls = self.pulls(&[("state", "open")])?;
        Ok(pulls.into_iter().filter(|pull| pull.branch.starts_with(prefix)).collect())
    }

    fn closed_pull_requests(&self, branches: &[&str]) -> Result<Vec<PullRequest>> {
        // There is no filter by branch. The one by author knows only real accounts.
        let me = self.me()?;
        let mut query = vec![("state", "closed"), ("sort", "oldest")];
        query.extend((!self.has_default_token()?).then_some(("poster", me.as_str())));
        let pulls = common::own(self.pulls(&query)?, &me, branches);
        pulls.into_iter().map(|pull| self.with_early_deletion(pull)).collect()
    }

    fn pull_request(&self, number: u64) -> Result<PullRequest> {
        self.api.get(&self.pull_url(number, &[]))
    }

    fn create(&self, new: &NewPullRequest) -> Result<PullRequest> {
        let title = full_title(new.title, new.draft);
        let fields = json!({"head": new.branch, "base": new.base, "title": title, "body": new.body});
        let find = || Ok(self.pulls(&[("state", "open")])?.into_iter().find(|pull| new.is(pull)));
        self.api.create(&self.url(&["pulls"]), fields, find)
    }

    fn update(&self, pull: &PullRequest, title: &str, body: &str) -> Result<()> {
        let fields = json!({"title": full_title(title, pull.draft), "body": body});
        self.api.write(Method::PATCH, &self.pull_url(pull.number, &[]), fields)
    }

    fn close(&self, number: u64, body: &str) -> Result<()> {
        self.api.write(Method::PATCH, &self.pull_url(number, &[]), json!({"state": "closed", "body": body}))
    }

    fn comments(&self, number: u64) -> Result<Vec<Comment>> {
        self.api.list(&self.issue_url(number, &["comments"]))
    }

    fn comment(&self, number: u64, body: &str) -> Result<()> {
        let find = || Ok(self.has_said(number, body)?.then_some(Value::Null));
        self.api.create(&self.issue_url(number, &["comments"]), json!({"body": body}), find).map(drop)
    }

    fn update_comment(&self, _number: u64, id: u64, body: &str) -> Result<()> {
        self.api.write(Method::PATCH, &self.url(&["issues", "comments", &id.to_string()]), json!({"body": body}))
    }

    fn own_issues(&self, state: IssueState) -> Result<Vec<Issue>> {
        let me = self.me()?;
        let mut query = vec![("state", if state == IssueState::Open { "open" } else { "closed" }), ("type", "issues")];
        query.extend((!self.has_default_token()?).then_some(("created_by", me.as_str())));
        let listed: Vec<GiteaIssue> = self.api.list(&with_query(self.url(&["issues"]), &query))?;
        let is_own = |it: &GiteaIssue| it.pull_request.is_none() && it.user.as_ref().is_some_and(|it| it.login == me);
        let mut issues: Vec<Issue> = listed.into_iter().filter(is_own).map(Issue::from).collect();
        issues.sort_by_key(|issue| issue.number);
        Ok(issues)
    }

    fn create_issue(&self, title: &str, body: &str) -> Result<Issue> {
        self.api.create(&self.url(&["issues"]), json!({"title": title, "body": body}), || self.open_issue(title))
    }

    fn update_issue(&self, number: u64, body: &str) -> Result<()> {
        self.api.write(Method::PATCH, &self.issue_url(number, &[]), json!({"body": body}))
    }

    fn add_labels(&self, number: u64, labels: &[String]) -> Result<()> {
        let known = self.known_labels()?;
        let id = |name: &String| match known.iter().find(|label| label.name == *name) {
            Some(label) => Ok(label.id),
            None => self.create_label(name).map(|label| label.id),
        };
        let ids = BTreeSet::from_iter(labels).into_iter().map(id).collect::<Result<Vec<_>>>()?;
        self.api.write(Method::POST, &self.issue_url(number, &["labels"]), json!({"labels": ids}))
    }

    fn remove_label(&self, number: u64, label: &str) -> Result<()> {
        let attached: Vec<GiteaLabel> = self.api.get(&self.issue_url(number, &["labels"]))?;
        let mut named = attached.iter().filter(|attached| attached.name == label);
        named.try_for_each(|label| self.api.delete(&self.issue_url(number, &["labels", &label.id.to_string()])))
    }

    fn request_reviews(&self, number: u64, reviewers: &[String]) -> Result<()> {
        let (people, teams) = common::people_and_teams(&common::other_reviewers(reviewers, &self.me()?));
        if people.is_empty() && teams.is_empty() {
            return Ok(());
        }
        // Asking the same reviewer twice changes nothing, so this POST may be repeated.
        let fields = json!({"reviewers": people, "team_reviewers": teams});
        let answer = self.api.send(Method::POST, &self.pull_url(number, &["requested_reviewers"]), fields)?;
        if matches!(answer.status, 404 | 422) {
            bail!(Rejected(format!("{}; a reviewer needs access to the repository", answer.message())));
        }
        self.api.check(answer).map(drop)
    }

    fn enable_auto_merge(&self, pull: &PullRequest, method: MergeMethod) -> Result<AutoMerge> {
        let segments: Vec<&str> = ["branches"].into_iter().chain(pull.base.split('/')).collect();
        let base: Value = self.api.get(&self.url(&segments))?;
        // With nothing to wait for, Gitea would merge at once.
        if base["required_approvals"].as_u64().unwrap_or(0) == 0 && base["enable_status_check"] != true {
            return Ok(AutoMerge::NothingToWaitFor);
        }
        let answer = self.ask_to_merge(pull, method, true)?;
        match answer.status {
            409 if answer.says("already scheduled") => Ok(AutoMerge::Enabled),
            405 | 409 | 422 => Ok(AutoMerge::Declined(answer.message())),
            _ => self.api.check(answer).map(|_| AutoMerge::Enabled),
        }
    }

    fn disable_auto_merge(&self, pull: &PullRequest) -> Result<()> {
        self.api.delete(&self.pull_url(pull.number, &["merge"]))
    }

    fn merge(&self, pull: &PullRequest, method: MergeMethod) -> Result<Merge> {
        // A pull request merges only once, so this may be repeated.
        let answer = self.ask_to_merge(pull, method, false)?;
        match answer.status {
            405 | 409 | 422 => self.unless_merged(pull.number, answer.message()),
            _ => self.api.check(answer).map(|_| Merge::Merged),
        }
    }
}
