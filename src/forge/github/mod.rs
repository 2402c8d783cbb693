//! GitHub and GitHub Enterprise Server.

mod app;
mod auto_merge;

use std::sync::OnceLock;

use anyhow::{Context, Result};
use secrecy::SecretString;
use serde_json::{Value, json};

use super::api::Login;
use super::http::{Reply, Request};
use super::repository::{self, LABEL_COLOUR, Repository, User};
use super::{AutoMerge, Comment, Created, Denied, Forge, Merge, MergeMethod, NewPullRequest, PullRequest};
pub use app::App;

/// The account behind a workflow's default token.
const ACTIONS_BOT: &str = "github-actions[bot]";

pub struct Github {
    repository: Repository,
    me: OnceLock<String>,
}

impl Github {
    pub fn new(repository: Repository) -> Self {
        Self { repository, me: OnceLock::new() }
    }

    fn ask_who_i_am(&self) -> Result<String> {
        let api = &self.repository.api;
        if let Login::App(app) = &api.login {
            return app.login(api);
        }
        let request = Request::get(api.url(&["user"]));
        let reply = api.send(&request)?;
        if reply.status != 403 {
            return Ok(api.check(&request, reply)?.json::<User>()?.login);
        }
        // An installation's token, such as a workflow's, is no user. Only GraphQL tells whose it is.
        let reply = self.graphql("query { viewer { login } }", json!({}))?;
        let answer: Value = reply.json()?;
        let login = answer["data"]["viewer"]["login"].as_str();
        let login = login.with_context(|| format!("GitHub does not say whose token this is: {}", reply.message()))?;
        Ok(format!("{}[bot]", login.trim_end_matches("[bot]")))
    }

    /// Every query and mutation here is safe to repeat. GraphQL reports a refusal in `errors`, with status 200.
    fn graphql(&self, query: &str, variables: Value) -> Result<Reply> {
        let api = &self.repository.api;
        let mut url = api.url(&["graphql"]);
        // Enterprise Server has it beside the REST API, not under it.
        url.set_path(&url.path().replace("/api/v3/graphql", "/api/graphql"));
        let reply = api.call(&Request::post(url, json!({"query": query, "variables": variables})))?;
        if reply.says("not accessible") {
            return Err(
                Denied(format!("GitHub answered {}; give the token {}", reply.message(), api.permissions())).into()
            );
        }
        Ok(reply)
    }

    fn head_filter(&self, branch: &str) -> String {
        format!("{}:{branch}", self.repository.owner)
    }

    /// Reads the whole listing or asks for each branch, whichever takes fewer requests.
    fn closed_among_others(&self, branches: &[&str]) -> Result<Vec<PullRequest>> {
        let repository = &self.repository;
        if branches.len() > 1 {
            // Oldest first, so that a pull request that closes meanwhile pushes none out of sight.
            let url = repository.pulls_url(&[("state", "closed"), ("direction", "asc")]);
            let first = repository.api.page(&url, 1)?;
            if !first.more || first.last.is_some_and(|pages| pages <= branches.len() as u64) {
                return Ok(repository::in_order(repository.api.list_from(&url, first)?));
            }
        }
        let mut pulls = Vec::new();
        for branch in branches {
            pulls.extend(repository.pulls(&[("state", "closed"), ("head", &self.head_filter(branch))])?);
        }
        Ok(pulls)
    }

    fn ensure_label(&self, name: &str) -> Result<()> {
        let api = &self.repository.api;
        let lookup = Request::get(self.repository.url(&["labels", name]));
        let reply = api.send(&lookup)?;
        if reply.status != 404 {
            return api.check(&lookup, reply).map(drop);
        }
        // Names are unique, so a repeat is refused and does no harm.
        let request = Request::post(self.repository.url(&["labels"]), json!({"name": name, "color": LABEL_COLOUR}));
        let reply = api.send(&request)?;
        if reply.says("already_exists") { Ok(()) } else { api.check(&request, reply).map(drop) }
    }
}

impl Forge for Github {
    fn me(&self) -> Result<String> {
        if let Some(me) = self.me.get() {
            return Ok(me.clone());
        }
        let me = self.ask_who_i_am()?;
        Ok(self.me.get_or_init(|| me).clone())
    }

    fn warnings(&self) -> Result<Vec<String>> {
        let warning = "this is the workflow's default token, so checks on the pull requests will not start by \
            themselves: they wait for approval, or on Enterprise Server never run. Use a GitHub App or a personal token";
        Ok((self.me()? == ACTIONS_BOT).then(|| warning.to_owned()).into_iter().collect())
    }

    fn automerge_warnings(&self) -> Result<Vec<String>> {
        let no_workflows = "a merge by the workflow's default token starts no workflow on the base, so one that \
            deploys on `push` will not run. Use a GitHub App or a personal token";
        let warnings =
            [(auto_merge::is_forbidden(self)?, auto_merge::FORBIDDEN), (self.me()? == ACTIONS_BOT, no_workflows)];
        Ok(warnings.into_iter().filter(|(applies, _)| *applies).map(|(_, warning)| warning.to_owned()).collect())
    }

    fn git_token(&self) -> Result<Option<SecretString>> {
        self.repository.git_token()
    }

    fn open_pull_requests(&self, prefix: &str) -> Result<Vec<PullRequest>> {
        let mut pulls = self.repository.pulls(&[("state", "open")])?;
        pulls.retain(|pull| pull.branch.starts_with(prefix));
        Ok(pulls)
    }

    fn closed_pull_requests(&self, branches: &[&str]) -> Result<Vec<PullRequest>> {
        Ok(repository::own(self.closed_among_others(branches)?, &self.me()?, branches))
    }

    fn pull_request(&self, number: u64) -> Result<PullRequest> {
        self.repository.pull(number)
    }

    fn create(&self, new: &NewPullRequest) -> Result<Created> {
        let fields =
            json!({"head": new.branch, "base": new.base, "title": new.title, "body": new.body, "draft": new.draft});
        self.repository.create(new, fields, &[("head", &self.head_filter(&new.branch))])
    }

    fn update(&self, pull: &PullRequest, title: &str, body: &str) -> Result<()> {
        self.repository.edit(pull.number, json!({"title": title, "body": body}))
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
        labels.iter().try_for_each(|label| self.ensure_label(label))?;
        let request = Request::post(self.repository.issue_url(number, &["labels"]), json!({"labels": labels}));
        self.repository.api.call(&request).map(drop)
    }

    fn remove_label(&self, number: u64, label: &str) -> Result<()> {
        self.repository.delete(self.repository.issue_url(number, &["labels", label]))
    }

    fn request_reviews(&self, number: u64, reviewers: &[String]) -> Result<()> {
        self.repository.request_reviews(number, reviewers, &self.me()?)
    }

    fn enable_auto_merge(&self, pull: &PullRequest, method: MergeMethod) -> Result<AutoMerge> {
        auto_merge::enable(self, pull, method)
    }

    fn disable_auto_merge(&self, pull: &PullRequest) -> Result<()> {
        auto_merge::disable(self, pull)
    }

    fn merge(&self, pull: &PullRequest, method: MergeMethod) -> Result<Merge> {
        let fields = json!({"merge_method": repository::method_name(method), "sha": pull.head_sha});
        self.repository.merge(pull.number, &Request::put(self.repository.pull_url(pull.number, &["merge"]), fields))
    }
}
