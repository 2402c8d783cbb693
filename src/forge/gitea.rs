//! Gitea and Forgejo.

use std::collections::BTreeSet;
use std::sync::OnceLock;
use std::time::Duration;

use anyhow::Result;
use jiff::{SignedDuration, Timestamp};
use reqwest::Method;
use serde::Deserialize;
use serde_json::{Value, json};

use super::answer::Answer;
use super::api::{RestApi, with_query};
use super::client::{Forge, ForgeKind};
use super::rest::{self, LABEL_COLOUR, RestUser};
use super::retry::{self, ATTEMPTS};
use super::types::{AutoMerge, Issue, IssueState, Merge, NewPullRequest, PullRequest, PullState};
use crate::config::MergeMethod;
use crate::model::COMMIT_TRAILER;

pub const KIND: ForgeKind = ForgeKind {
    names: &["gitea", "forgejo"],
    about: "Gitea or Forgejo",
    is_public: |host| matches!(host, "codeberg.org" | "gitea.com"),
    write_gap: Duration::ZERO,
    job_server: |job| job.get("GITEA_ACTIONS").or(job.get("FORGEJO_ACTIONS")).and(job.get("GITHUB_SERVER_URL")),
    api_path: "/api/v1",
    api_url: |remote| rest::server_of(remote) + "/api/v1",
    page_size_parameter: "limit",
    token_variable: "GITEA_TOKEN",
    permissions: "the scopes write:repository, write:issue and read:user, for an account that may write to the repository",
    client: |api| Box::new(Gitea { api, me: OnceLock::new() }),
};

/// A draft is a pull request whose title starts with one of these.
const DRAFT_PREFIXES: [&str; 2] = ["WIP:", "[WIP]"];
/// How late Gitea may handle the deletion of a branch.
const LATE_DELETION: SignedDuration = SignedDuration::from_mins(2);

struct Gitea {
    api: RestApi,
    me: OnceLock<RestUser>,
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
    user: Option<RestUser>,
}

impl Gitea {
    fn account(&self) -> Result<&RestUser> {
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
        let url = self.api.issue_url(pull.number, &["timeline"]);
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
        let mut labels = self.api.list(&self.api.url(&["labels"]))?;
        labels.extend(self.api.list(&self.api.http.url(&["orgs", self.api.owner(), "labels"])).unwrap_or_default());
        Ok(labels)
    }

    /// Gitea allows two labels of one name, so this POST is never repeated blindly.
    fn create_label(&self, name: &str) -> Result<GiteaLabel> {
        let find = || Ok(self.known_labels()?.into_iter().find(|label| label.name == name));
        self.api.create(&self.api.url(&["labels"]), json!({"name": name, "color": format!("#{LABEL_COLOUR}")}), find)
    }

    fn ask_to_merge(&self, pull: &PullRequest, method: MergeMethod, when_checks_succeed: bool) -> Result<Answer> {
        let fields = json!({
            "Do": rest::method_name(method),
            // Gitea's own message for a squash has only the title, and the commit would then count as a person's.
            "MergeMessageField": COMMIT_TRAILER,
            "head_commit_id": pull.head_sha,
            "merge_when_checks_succeed": when_checks_succeed,
        });
        let ask = || self.api.send(Method::POST, &self.api.pull_url(pull.number, &["merge"]), fields.clone());
        // For some seconds after a push, Gitea refuses to merge while it looks for conflicts.
        retry::until(ATTEMPTS + 1, ask, |answer| !answer.says("try again later"))
    }
}

/// Turns the title's prefix into the flag that it stands for.
fn normalised(mut pull: PullRequest) -> PullRequest {
    let is_prefix =
        |prefix: &&str| pull.title.get(..prefix.len()).is_some_and(|start| start.eq_ignore_ascii_case(prefix));
    if let Some(prefix) = DRAFT_PREFIXES.into_iter().find(is_prefix) {
        pull.title = pull.title.split_off(prefix.len()).trim_start().to_owned();
        pull.draft = true;
    }
    PullRequest { auto_merge: None, ..pull }
}

fn full_title(title: &str, draft: bool) -> String {
    if draft { format!("{} {title}", DRAFT_PREFIXES[0]) } else { title.to_owned() }
}

impl Forge for Gitea {
    fn api(&self) -> &RestApi {
        &self.api
    }

    fn me(&self) -> Result<String> {
        Ok(self.account()?.login.clone())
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
        let pulls = self.api.pulls(&[("state", "open")])?;
        Ok(pulls.into_iter().filter(|pull| pull.branch.starts_with(prefix)).map(normalised).collect())
    }

    fn closed_pull_requests(&self, branches: &[&str]) -> Result<Vec<PullRequest>> {
        // There is no filter by branch. The one by author knows only real accounts.
        let me = self.me()?;
        let mut query = vec![("state", "closed"), ("sort", "oldest")];
        query.extend((!self.has_default_token()?).then_some(("poster", me.as_str())));
        let pulls = rest::own(self.api.pulls(&query)?, &me, branches);
        pulls.into_iter().map(|pull| self.with_early_deletion(normalised(pull))).collect()
    }

    fn pull_request(&self, number: u64) -> Result<PullRequest> {
        self.api.get(&self.api.pull_url(number, &[])).map(normalised)
    }

    fn create(&self, new: &NewPullRequest) -> Result<PullRequest> {
        let title = full_title(new.title, new.draft);
        let fields = json!({"head": new.branch, "base": new.base, "title": title, "body": new.body});
        self.api.create_pull(new, fields, &[]).map(normalised)
    }

    fn update(&self, pull: &PullRequest, title: &str, body: &str) -> Result<()> {
        let fields = json!({"title": full_title(title, pull.draft), "body": body});
        self.api.write(Method::PATCH, &self.api.pull_url(pull.number, &[]), fields)
    }

    fn own_issues(&self, state: IssueState) -> Result<Vec<Issue>> {
        let me = self.me()?;
        let mut filter = vec![("type", "issues")];
        filter.extend((!self.has_default_token()?).then_some(("created_by", me.as_str())));
        self.api.issues_of(&me, state, &filter)
    }

    fn add_labels(&self, number: u64, labels: &[String]) -> Result<()> {
        let known = self.known_labels()?;
        let id = |name: &String| match known.iter().find(|label| label.name == *name) {
            Some(label) => Ok(label.id),
            None => self.create_label(name).map(|label| label.id),
        };
        let ids = BTreeSet::from_iter(labels).into_iter().map(id).collect::<Result<Vec<_>>>()?;
        self.api.write(Method::POST, &self.api.issue_url(number, &["labels"]), json!({"labels": ids}))
    }

    fn remove_label(&self, number: u64, label: &str) -> Result<()> {
        let attached: Vec<GiteaLabel> = self.api.get(&self.api.issue_url(number, &["labels"]))?;
        let mut named = attached.iter().filter(|attached| attached.name == label);
        named.try_for_each(|label| self.api.delete(&self.api.issue_url(number, &["labels", &label.id.to_string()])))
    }

    fn enable_auto_merge(&self, pull: &PullRequest, method: MergeMethod) -> Result<AutoMerge> {
        let segments: Vec<&str> = ["branches"].into_iter().chain(pull.base.split('/')).collect();
        let base: Value = self.api.get(&self.api.url(&segments))?;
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
        self.api.delete(&self.api.pull_url(pull.number, &["merge"]))
    }

    fn merge(&self, pull: &PullRequest, method: MergeMethod) -> Result<Merge> {
        self.api.merged(pull.number, self.ask_to_merge(pull, method, false)?)
    }
}
