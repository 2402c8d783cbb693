//! Gitea and Forgejo.

use std::sync::OnceLock;
use std::thread::sleep;

use anyhow::Result;
use jiff::SignedDuration;
use secrecy::SecretString;
use serde::Deserialize;
use serde_json::json;

use super::api::{Creation, with_query};
use super::http::Request;
use super::repository::{self, LABEL_COLOUR, Label, Repository, User};
use super::retry::{self, ATTEMPTS};
use super::{AutoMerge, Comment, Created, Forge, Merge, MergeMethod, NewPullRequest, PullRequest, State};
use crate::model::COMMIT_TRAILER;

/// A draft is a pull request whose title starts with one of these.
const DRAFT_PREFIXES: [&str; 2] = ["WIP:", "[WIP]"];
/// How late Gitea may handle the deletion of a branch.
const LATE_DELETION: SignedDuration = SignedDuration::from_mins(2);

pub struct Gitea {
    repository: Repository,
    me: OnceLock<User>,
}

impl Gitea {
    pub fn new(repository: Repository) -> Self {
        Self { repository, me: OnceLock::new() }
    }

    fn user(&self) -> Result<&User> {
        if let Some(me) = self.me.get() {
            return Ok(me);
        }
        let me = self.repository.api.get(self.repository.api.url(&["user"]))?;
        Ok(self.me.get_or_init(|| me))
    }

    fn with_early_deletion(&self, mut pull: PullRequest) -> Result<PullRequest> {
        #[derive(Deserialize)]
        struct Event {
            r#type: String,
            created_at: jiff::Timestamp,
            user: Option<User>,
        }
        let closed_early = pull.closed_at.filter(|at| at.duration_since(pull.created_at) <= LATE_DELETION);
        if let (State::Closed, Some(closed_at)) = (pull.state, closed_early) {
            // The timeline says nothing of further pages, so ask only for the moment that matters.
            let margin = SignedDuration::from_secs(10);
            let (since, before) =
                (closed_at.checked_sub(margin)?.to_string(), closed_at.checked_add(margin)?.to_string());
            let url = self.repository.issue_url(pull.number, &["timeline"]);
            let events: Option<Vec<Event>> =
                self.repository.api.get(with_query(url, &[("since", &since), ("before", &before)]))?;
            let is_deletion = |event: &Event| {
                event.r#type == "delete_branch" && event.created_at.duration_since(closed_at).as_secs().abs() <= 2
            };
            if events.iter().flatten().any(is_deletion) {
                let closing = events.into_iter().flatten().rfind(|event| event.r#type == "close");
                let account = closing.and_then(|event| event.user).map(|user| user.login);
                pull.early_deletion_by = Some(account.unwrap_or_default());
            }
        }
        Ok(pull)
    }

    /// The repository's labels, and its organisation's where the token may read them.
    fn known_labels(&self) -> Result<Vec<Label>> {
        let api = &self.repository.api;
        let mut labels = api.list(&self.repository.url(&["labels"]))?;
        labels.extend(api.list(&api.url(&["orgs", &self.repository.owner, "labels"])).unwrap_or_default());
        Ok(labels)
    }

    /// Gitea allows two labels of one name, so this POST is never repeated blindly.
    fn create_label(&self, name: &str) -> Result<Label> {
        let api = &self.repository.api;
        let request =
            Request::post(self.repository.url(&["labels"]), json!({"name": name, "color": format!("#{LABEL_COLOUR}")}));
        match api.create(&request, || Ok(self.known_labels()?.into_iter().find(|label| label.name == name)))? {
            Creation::Found(label) => Ok(label),
            Creation::Answered(reply) => api.check(&request, reply)?.json(),
        }
    }

    fn base_has_requirements(&self, base: &str) -> Result<bool> {
        #[derive(Deserialize)]
        struct Branch {
            required_approvals: u64,
            enable_status_check: bool,
        }
        let segments: Vec<&str> = ["branches"].into_iter().chain(base.split('/')).collect();
        let branch: Branch = self.repository.api.get(self.repository.url(&segments))?;
        Ok(branch.required_approvals > 0 || branch.enable_status_check)
    }

    fn merge_request(&self, pull: &PullRequest, method: MergeMethod, when_checks_succeed: bool) -> Request {
        let fields = json!({
            "Do": repository::method_name(method),
            // Gitea's own message for a squash has only the title, and the commit would then count as a person's.
            "MergeMessageField": COMMIT_TRAILER,
            "head_commit_id": pull.head_sha,
            "merge_when_checks_succeed": when_checks_succeed,
        });
        Request::post(self.repository.pull_url(pull.number, &["merge"]), fields)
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

/// For some seconds after a push, Gitea refuses to merge while it looks for conflicts.
fn once_checked<T>(attempt_merge: impl Fn() -> Result<T>, reason: impl Fn(&T) -> Option<&String>) -> Result<T> {
    for attempt in 0..ATTEMPTS {
        let outcome = attempt_merge()?;
        if !reason(&outcome).is_some_and(|reason| reason.contains("try again later")) {
            return Ok(outcome);
        }
        sleep(retry::backoff(attempt));
    }
    attempt_merge()
}

impl Forge for Gitea {
    fn me(&self) -> Result<String> {
        Ok(self.user()?.login.clone())
    }

    fn warnings(&self) -> Result<Vec<String>> {
        let warning = "this is the workflow's default token, so checks on the pull requests will not start by \
            themselves. Use the token of an account";
        Ok(self.user()?.is_built_in().then(|| warning.to_owned()).into_iter().collect())
    }

    fn automerge_warnings(&self) -> Result<Vec<String>> {
        let warning = "a merge by the workflow's default token starts no workflow on the base, so one that deploys on \
            `push` will not run. Use the token of an account";
        Ok(self.user()?.is_built_in().then(|| warning.to_owned()).into_iter().collect())
    }

    fn git_token(&self) -> Result<Option<SecretString>> {
        self.repository.git_token()
    }

    fn open_pull_requests(&self, prefix: &str) -> Result<Vec<PullRequest>> {
        let pulls = self.repository.pulls(&[("state", "open")])?;
        Ok(pulls.into_iter().filter(|pull| pull.branch.starts_with(prefix)).map(normalised).collect())
    }

    fn closed_pull_requests(&self, branches: &[&str]) -> Result<Vec<PullRequest>> {
        if branches.is_empty() {
            return Ok(Vec::new());
        }
        // There is no filter by branch. The one by author knows only real accounts.
        let me = self.user()?;
        let mut query = vec![("state", "closed"), ("sort", "oldest")];
        query.extend((!me.is_built_in()).then_some(("poster", me.login.as_str())));
        let pulls = repository::own(self.repository.pulls(&query)?, &me.login, branches);
        pulls.into_iter().map(|pull| self.with_early_deletion(normalised(pull))).collect()
    }

    fn pull_request(&self, number: u64) -> Result<PullRequest> {
        self.repository.pull(number).map(normalised)
    }

    fn create(&self, new: &NewPullRequest) -> Result<Created> {
        let title = full_title(&new.title, new.draft);
        let fields = json!({"head": new.branch, "base": new.base, "title": title, "body": new.body});
        let created = self.repository.create(new, fields, &[])?;
        Ok(Created { pull: normalised(created.pull), ..created })
    }

    fn update(&self, pull: &PullRequest, title: &str, body: &str) -> Result<()> {
        self.repository.edit(pull.number, json!({"title": full_title(title, pull.draft), "body": body}))
    }

    fn close(&self, number: u64, body: &str) -> Result<()> {
        self.repository.close(number, body)
    }

    fn comments(&self, number: u64) -> Result<Vec<Comment>> {
        self.repository.comments(number)
    }

    fn comment(&self, number: u64, body: &str) -> Result<()> {
        self.repository.comment(number, body, || self.me())
    }

    fn update_comment(&self, id: u64, body: &str) -> Result<()> {
        self.repository.update_comment(id, body)
    }

    fn add_labels(&self, number: u64, labels: &[String]) -> Result<()> {
        if labels.is_empty() {
            return Ok(());
        }
        let known = self.known_labels()?;
        let id = |name: &String| match known.iter().find(|label| label.name == *name) {
            Some(label) => Ok(label.id),
            None => self.create_label(name).map(|label| label.id),
        };
        let names: std::collections::BTreeSet<&String> = labels.iter().collect();
        let ids = names.into_iter().map(id).collect::<Result<Vec<_>>>()?;
        let request = Request::post(self.repository.issue_url(number, &["labels"]), json!({"labels": ids}));
        self.repository.api.call(&request).map(drop)
    }

    fn remove_label(&self, number: u64, label: &str) -> Result<()> {
        let attached: Vec<Label> = self.repository.api.get(self.repository.issue_url(number, &["labels"]))?;
        let mut named = attached.iter().filter(|attached| attached.name == label);
        named.try_for_each(|label| {
            self.repository.delete(self.repository.issue_url(number, &["labels", &label.id.to_string()]))
        })
    }

    fn request_reviews(&self, number: u64, reviewers: &[String]) -> Result<()> {
        self.repository.request_reviews(number, reviewers, &self.me()?)
    }

    fn enable_auto_merge(&self, pull: &PullRequest, method: MergeMethod) -> Result<AutoMerge> {
        // With nothing to wait for, Gitea would merge at once.
        if !self.base_has_requirements(&pull.base)? {
            return Ok(AutoMerge::NothingToWaitFor);
        }
        let request = self.merge_request(pull, method, true);
        let schedule = || {
            let reply = self.repository.api.send(&request)?;
            match reply.status {
                409 if reply.says("already scheduled") => Ok(AutoMerge::Enabled),
                405 | 409 | 422 => Ok(AutoMerge::Declined(reply.message())),
                _ => self.repository.api.check(&request, reply).map(|_| AutoMerge::Enabled),
            }
        };
        once_checked(schedule, |outcome| if let AutoMerge::Declined(reason) = outcome { Some(reason) } else { None })
    }

    fn disable_auto_merge(&self, pull: &PullRequest) -> Result<()> {
        self.repository.delete(self.repository.pull_url(pull.number, &["merge"]))
    }

    fn merge(&self, pull: &PullRequest, method: MergeMethod) -> Result<Merge> {
        let request = self.merge_request(pull, method, false);
        once_checked(
            || self.repository.merge(pull.number, &request),
            |outcome| if let Merge::Declined(reason) = outcome { Some(reason) } else { None },
        )
    }
}
