//! GitLab, hosted or self-managed. It calls a pull request a merge request, and a comment a note.

mod merging;
mod objects;
mod project;

use std::time::Duration;

use anyhow::{Result, bail};
use reqwest::Method;
use secrecy::SecretString;
use serde_json::{Value, json};
use url::Url;

use super::answer::{ATTEMPTS, Reply};
use super::api::with_query;
use super::client::{Forge, ForgeKind};
use super::common;
use super::retry;
use super::types::{AutoMerge, Comment, Issue, IssueState, Merge, NewPullRequest, PullRequest, PullState, Rejected};
use super::variables::EnvVariables;
use crate::config::MergeMethod;
use crate::git::{Author, GitUrl};
use objects::{GitlabIssue, GitlabUser, MergeRequest, as_written, full_title, without_quick_actions};
use project::ProjectApi;

pub const KIND: ForgeKind = ForgeKind {
    names: &["gitlab"],
    about: "GitLab",
    is_public: |host| host == "gitlab.com" || host.ends_with(".gitlab.com"),
    // GitLab.com takes 60 new notes a minute.
    write_gap: Duration::from_secs(1),
    job_server,
    api_path: "/api/v4",
    api_url,
    has_subgroups: true,
    token_variable: "GITLAB_TOKEN",
    client: |connection| Ok(Box::new(Gitlab { api: ProjectApi::new(connection)? })),
};

/// The access level of the lowest role that may push and open merge requests.
const DEVELOPER: u64 = 30;

struct Gitlab {
    api: ProjectApi,
}

fn job_server(variables: &EnvVariables) -> Option<&str> {
    variables.get("GITLAB_CI").and(variables.get("CI_SERVER_URL"))
}

/// A remote's URL cannot tell a server's path from a group. A job on that server can.
fn api_url(remote: &GitUrl, variables: &EnvVariables) -> String {
    let is_remotes = |server: &&str| Url::parse(server).is_ok_and(|url| url.host_str() == Some(remote.host()));
    match job_server(variables).filter(is_remotes) {
        Some(server) => format!("{}/api/v4", server.trim_end_matches('/')),
        // GitLab.com serves SSH on port 443 under a second name.
        None => common::origin_of(remote).replace("//altssh.gitlab.com", "//gitlab.com") + "/api/v4",
    }
}

impl Gitlab {
    /// The account of this name, or the direct members of the group of this path.
    fn accounts(&self, name: &str) -> Result<Vec<u64>> {
        let rest = &self.api.rest;
        let accounts: Vec<GitlabUser> = match name.contains('/') {
            true => rest.list(&rest.http.url(&["groups", name, "members"]))?,
            false => rest.get(&with_query(rest.http.url(&["users"]), &[("username", name)]))?,
        };
        let me = self.api.account()?.id;
        Ok(accounts.iter().map(|account| account.id).filter(|id| *id != me).collect())
    }

    fn edit_labels(&self, number: u64, field: &str, labels: &[String]) -> Result<()> {
        if labels.iter().any(|label| label.contains(',')) {
            bail!(Rejected("a label on GitLab cannot hold a comma".to_owned()));
        }
        self.api.edit(number, json!({field: labels.join(",")})).map(drop)
    }
}

impl Forge for Gitlab {
    fn git_token(&self) -> Result<Option<SecretString>> {
        Ok(self.api.rest.git_token())
    }

    fn me(&self) -> Result<String> {
        Ok(self.api.account()?.username.clone())
    }

    fn committer(&self) -> Result<Option<Author>> {
        let GitlabUser { username, name, email, commit_email, .. } = self.api.account()?.clone();
        Ok(commit_email.or(email).map(|email| Author { name: name.unwrap_or(username), email }))
    }

    fn warnings(&self) -> Result<Vec<&'static str>> {
        let rest = &self.api.rest;
        // An OAuth token cannot ask this, and a fine-grained one has permissions in place of scopes.
        let answer = rest.send(Method::GET, &rest.http.url(&["personal_access_tokens", "self"]), Value::Null)?;
        let token: Value = answer.json().unwrap_or_default();
        let has = |scope: &str| token["scopes"].as_array().is_some_and(|scopes| scopes.iter().any(|it| it == scope));
        let no_scope = (has("read_api") && !has("api"))
            .then_some("the token lacks the scope `api`, so it cannot open merge requests; make one that has it");
        let no_role = (self.api.project()?.access_level().is_some_and(|level| level < DEVELOPER))
            .then_some("the token's account cannot push or open merge requests; give it the Developer role");
        Ok(no_scope.into_iter().chain(no_role).collect())
    }

    fn automerge_warnings(&self) -> Result<Vec<&'static str>> {
        Ok(Vec::from_iter((self.api.project()?.merge_trains_enabled == Some(true)).then_some(merging::MERGE_TRAINS)))
    }

    fn open_pull_requests(&self, prefix: &str) -> Result<Vec<PullRequest>> {
        // One that is being merged still holds its branch, and must not be opened a second time.
        let pulls = [self.api.list(&[("state", "opened")])?, self.api.list(&[("state", "locked")])?].concat();
        Ok(common::oldest_first(pulls).into_iter().filter(|pull| pull.branch.starts_with(prefix)).collect())
    }

    fn closed_pull_requests(&self, branches: &[&str]) -> Result<Vec<PullRequest>> {
        let me = self.api.account()?;
        let author = me.id.to_string();
        // `closed` would leave out those that were merged.
        let mut query = vec![("state", "all"), ("author_id", &author)];
        if let [only] = branches {
            query.push(("source_branch", only));
        }
        let ended = self.api.list(&query)?.into_iter().filter(|pull| pull.state != PullState::Open);
        Ok(common::own(ended.collect(), &me.username, branches))
    }

    fn pull_request(&self, number: u64) -> Result<PullRequest> {
        // A merge that is under way takes seconds, and nothing may be pushed meanwhile.
        let request = retry::until(ATTEMPTS + 1, || self.api.read(number), |request| request.state != "locked")?;
        if request.state == "locked" {
            bail!("GitLab is still merging !{number}; the next run finishes the job");
        }
        Ok(request.into())
    }

    fn head_ref(&self, number: u64) -> String {
        format!("refs/merge-requests/{number}/head")
    }

    fn create(&self, new: &NewPullRequest) -> Result<PullRequest> {
        let (rest, url) = (&self.api.rest, self.api.url(&["merge_requests"])?);
        let fields = json!({
            "source_branch": new.branch,
            "target_branch": new.base,
            "title": full_title(new.title, new.draft),
            "description": without_quick_actions(new.body),
        });
        let post = || Ok(rest.post::<MergeRequest>(&url, &fields)?.map(PullRequest::from));
        let open = || self.api.list(&[("state", "opened"), ("source_branch", new.branch)]);
        let create = || retry::create(post, || Ok(open()?.into_iter().find(|pull| new.is(pull))));
        // For a moment after a push, GitLab does not know the branch, or holds a lock.
        let is_early = |reply: &Reply<PullRequest>| {
            reply.as_ref().is_err_and(|answer| answer.says("does not exist") || answer.says("resource lock"))
        };
        retry::until(ATTEMPTS + 1, create, |reply| !is_early(reply))?.map_err(|answer| rest.error(&answer))
    }

    fn update(&self, pull: &PullRequest, title: &str, body: &str) -> Result<()> {
        let fields = json!({"title": full_title(title, pull.draft), "description": without_quick_actions(body)});
        self.api.edit(pull.number, fields).map(drop)
    }

    fn close(&self, number: u64, body: &str) -> Result<()> {
        self.api.edit(number, json!({"state_event": "close", "description": without_quick_actions(body)})).map(drop)
    }

    fn comments(&self, number: u64) -> Result<Vec<Comment>> {
        let notes = self.api.notes(number)?.into_iter().filter(|note| !note.system);
        let comments = notes.map(|note| Comment {
            id: note.id,
            author: note.author.unwrap_or_default().username,
            body: as_written(note.body),
        });
        Ok(comments.collect())
    }

    fn comment(&self, number: u64, body: &str) -> Result<()> {
        let (url, fields) = (self.api.request_url(number, &["notes"])?, json!({"body": without_quick_actions(body)}));
        self.api.rest.create(&url, fields, || Ok(self.has_said(number, body)?.then_some(Value::Null))).map(drop)
    }

    fn update_comment(&self, number: u64, id: u64, body: &str) -> Result<()> {
        let url = self.api.request_url(number, &["notes", &id.to_string()])?;
        self.api.rest.write(Method::PUT, &url, json!({"body": without_quick_actions(body)}))
    }

    fn own_issues(&self, state: IssueState) -> Result<Vec<Issue>> {
        let state = if state == IssueState::Open { "opened" } else { "closed" };
        let query = [("state", state), ("author_id", &self.api.account()?.id.to_string()), ("sort", "asc")];
        let issues: Vec<GitlabIssue> = self.api.rest.list(&with_query(self.api.url(&["issues"])?, &query))?;
        Ok(issues.into_iter().map(Issue::from).collect())
    }

    fn create_issue(&self, title: &str, body: &str) -> Result<Issue> {
        let (rest, url) = (&self.api.rest, self.api.url(&["issues"])?);
        let fields = json!({"title": title, "description": without_quick_actions(body)});
        let post = || Ok(rest.post::<GitlabIssue>(&url, &fields)?.map(Issue::from));
        retry::create(post, || self.open_issue(title))?.map_err(|answer| rest.error(&answer))
    }

    fn update_issue(&self, number: u64, body: &str) -> Result<()> {
        let url = self.api.url(&["issues", &number.to_string()])?;
        self.api.rest.write(Method::PUT, &url, json!({"description": without_quick_actions(body)}))
    }

    fn add_labels(&self, number: u64, labels: &[String]) -> Result<()> {
        self.edit_labels(number, "add_labels", labels)
    }

    fn remove_label(&self, number: u64, label: &str) -> Result<()> {
        self.edit_labels(number, "remove_labels", &[label.to_owned()])
    }

    fn request_reviews(&self, number: u64, reviewers: &[String]) -> Result<()> {
        let names = common::other_reviewers(reviewers, &self.me()?);
        let wanted = names.iter().map(|name| self.accounts(name)).collect::<Result<Vec<_>>>()?;
        let ids_of = |request: MergeRequest| Vec::from_iter(request.reviewers.into_iter().flatten().map(|it| it.id));
        // The list replaces the one that is there.
        let mut ids = ids_of(self.api.read(number)?);
        let missing: Vec<u64> = wanted.iter().flatten().copied().filter(|id| !ids.contains(id)).collect();
        if !missing.is_empty() {
            ids = ids_of(self.api.edit(number, json!({"reviewer_ids": ([ids, missing].concat())}))?);
        }
        // GitLab drops those that it does not take, and says nothing.
        if !wanted.iter().all(|accounts| accounts.iter().any(|id| ids.contains(id))) {
            bail!(Rejected("a reviewer needs access to the project, and GitLab's Free tier takes only one".to_owned()));
        }
        Ok(())
    }

    fn enable_auto_merge(&self, pull: &PullRequest, method: MergeMethod) -> Result<AutoMerge> {
        self.api.enable_auto_merge(pull, method)
    }

    fn disable_auto_merge(&self, pull: &PullRequest) -> Result<()> {
        self.api.disable_auto_merge(pull)
    }

    fn merge(&self, pull: &PullRequest, method: MergeMethod) -> Result<Merge> {
        match self.api.merge(pull, method)? {
            Merge::Declined(reason) => self.unless_merged(pull.number, reason),
            Merge::Merged => Ok(Merge::Merged),
        }
    }
}
