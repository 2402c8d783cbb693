//! GitHub and GitHub Enterprise Server, through octocrab.

mod api;
mod objects;

use std::sync::OnceLock;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail};
use octocrab::issues::IssueHandler;
use octocrab::params::{self, Direction, State};
use octocrab::pulls::PullRequestHandler;
use octocrab::{Octocrab, Page};
use secrecy::SecretString;
use serde_json::{Value, json};

use super::client::{Forge, ForgeKind};
use super::common::{self, LABEL_COLOUR};
use super::http::PAGE_SIZE;
use super::types::{AutoMerge, Comment, Issue, IssueState, Merge, NewPullRequest, PullRequest, Rejected, is_refusal};
use crate::config::MergeMethod;
use crate::git::Author;
use api::GithubApi;
use objects::ListedComment;

pub const KIND: ForgeKind = ForgeKind {
    names: &["github"],
    about: "GitHub, or GitHub Enterprise Server",
    is_public,
    write_gap: Duration::from_secs(1),
    job_server: |variables| variables.get("GITHUB_SERVER_URL"),
    api_path: "/api/v3",
    api_url: |remote, _| match remote.host() {
        // GitHub serves SSH on port 443 under a second name.
        host if is_public(host) => {
            format!("https://api.{}", host.trim_start_matches("www.").trim_start_matches("ssh."))
        }
        _ => common::server_of(remote) + "/api/v3",
    },
    has_subgroups: false,
    token_variable: "GITHUB_TOKEN",
    client: |connection| Ok(Box::new(Github { api: GithubApi::new(connection)?, me: OnceLock::new() })),
};

/// The account behind a workflow's default token.
const ACTIONS_BOT: &str = "github-actions[bot]";
const AUTO_MERGE_FORBIDDEN: &str = "the repository does not allow auto-merge, which is GitHub's default; turn on \
    Settings > General > Pull Requests > \"Allow auto-merge\"";

// Only GraphQL offers auto-merge.
const ENABLE: &str = "mutation($id: ID!, $method: PullRequestMergeMethod!, $head: GitObjectID!) { \
    enablePullRequestAutoMerge(input: {pullRequestId: $id, mergeMethod: $method, expectedHeadOid: $head}) \
    { clientMutationId } }";
const DISABLE: &str =
    "mutation($id: ID!) { disablePullRequestAutoMerge(input: {pullRequestId: $id}) { clientMutationId } }";
const REVIEW_DECISION: &str = "query($id: ID!) { node(id: $id) { ... on PullRequest { reviewDecision } } }";

struct Github {
    api: GithubApi,
    me: OnceLock<String>,
}

fn is_public(host: &str) -> bool {
    host == "github.com" || host.ends_with(".github.com") || host.ends_with(".ghe.com")
}

fn has_items(list: &Value) -> bool {
    list.as_array().is_some_and(|items| !items.is_empty())
}

/// As one segment of a path. octocrab puts most names into a route as they are.
fn escaped(name: &str) -> String {
    url::form_urlencoded::byte_serialize(name.as_bytes()).collect::<String>().replace('+', "%20")
}

impl Github {
    fn pulls<'a>(&self, crab: &'a Octocrab) -> PullRequestHandler<'a> {
        crab.pulls(&self.api.connection.owner, &self.api.connection.name)
    }

    fn issues<'a>(&self, crab: &'a Octocrab) -> IssueHandler<'a> {
        crab.issues(&self.api.connection.owner, &self.api.connection.name)
    }

    /// For the few calls that octocrab's builders do not serve.
    fn route(&self, rest: &str) -> String {
        format!("/repos/{}/{}/{rest}", self.api.connection.owner, self.api.connection.name)
    }

    fn raw_list<T: serde::de::DeserializeOwned>(&self, rest: &str) -> Result<Vec<T>> {
        let route = self.route(rest);
        self.api.list(async |crab, page| crab.get(&route, Some(&json!({"per_page": PAGE_SIZE, "page": page}))).await)
    }

    fn ask_who_i_am(&self) -> Result<String> {
        if let Some(login) = self.api.app_login()? {
            return Ok(login);
        }
        match self.api.attempt(async |crab| crab.current().user().await)? {
            Ok(user) => return Ok(user.login),
            Err(answer) if answer.status != 403 => return Err(self.api.error(&answer)),
            Err(_) => {}
        }
        // An installation's token, such as a workflow's, is no user. Only GraphQL tells whose it is.
        let unknown = "GitHub does not say whose token this is";
        let data =
            self.api.graphql("query { viewer { login } }", json!({}))?.map_err(|why| anyhow!("{unknown}: {why}"))?;
        Ok(format!("{}[bot]", data["viewer"]["login"].as_str().context(unknown)?.trim_end_matches("[bot]")))
    }

    /// Oldest first, so that a pull request that closes meanwhile pushes none out of sight.
    async fn page_of_pulls(
        &self,
        crab: &Octocrab,
        state: State,
        branch: Option<&str>,
        page: u32,
    ) -> octocrab::Result<Page<octocrab::models::pulls::PullRequest>> {
        let pulls = self.pulls(crab);
        let list = pulls.list().state(state).direction(Direction::Ascending).per_page(PAGE_SIZE).page(page);
        match branch {
            Some(branch) => list.head(format!("{}:{branch}", self.api.connection.owner)).send().await,
            None => list.send().await,
        }
    }

    /// GitHub ignores a filter that it does not understand, so `branch` only narrows the search.
    fn list_pulls(&self, state: State, branch: Option<&str>) -> Result<Vec<PullRequest>> {
        let pulls = self.api.list(async |crab, page| self.page_of_pulls(crab, state, branch, page).await)?;
        Ok(common::oldest_first(pulls.into_iter().map(PullRequest::from).collect()))
    }

    /// Reads the whole listing or asks for each branch, whichever takes fewer requests.
    fn closed_among_others(&self, branches: &[&str]) -> Result<Vec<PullRequest>> {
        if branches.len() > 1 {
            let first = self.api.call(async |crab| self.page_of_pulls(crab, State::Closed, None, 1).await)?;
            if first.next.is_none() || first.number_of_pages().is_some_and(|pages| pages as usize <= branches.len()) {
                let all = self
                    .api
                    .list_from(first, async |crab, page| self.page_of_pulls(crab, State::Closed, None, page).await)?;
                return Ok(all.into_iter().map(PullRequest::from).collect());
            }
        }
        let from = |branch: &&str| self.list_pulls(State::Closed, Some(branch));
        Ok(branches.iter().map(from).collect::<Result<Vec<_>>>()?.concat())
    }

    fn ensure_label(&self, name: &str) -> Result<()> {
        let mut reply = self.api.attempt(async |crab| self.issues(crab).get_label(escaped(name)).await)?;
        if reply.as_ref().is_err_and(|answer| answer.status == 404) {
            // Names are unique, so a repeat is refused and does no harm.
            reply = self.api.attempt(async |crab| self.issues(crab).create_label(name, LABEL_COLOUR, "").await)?;
        }
        match reply {
            Err(answer) if !answer.says("already_exists") => Err(self.api.error(&answer)),
            _ => Ok(()),
        }
    }

    /// Whether the base requires a check or a review of a pull request that is ready to merge. A branch's protection
    /// rule is for administrators to read, so this asks where any token may. The answers are read untyped, since a kind
    /// of rule that octocrab does not know yet must not fail them.
    fn has_requirements(&self, pull: &PullRequest) -> Result<bool> {
        let route = self.route(&format!("branches/{}", escaped(&pull.base)));
        let branch: Value = self.api.call(async |crab| crab.get(&route, None::<&()>).await)?;
        let checks = &branch["protection"]["required_status_checks"];
        if has_items(&checks["contexts"]) && checks["enforcement_level"] != "off" {
            return Ok(true);
        }
        let rules: Vec<Value> = match self.raw_list(&format!("rules/branches/{}", escaped(&pull.base))) {
            // Some plans and older servers have no rulesets.
            Err(error) if is_refusal(&error) => Vec::new(),
            rules => rules?,
        };
        let requires = |parameters: &Value| {
            has_items(&parameters["required_status_checks"])
                || has_items(&parameters["workflows"])
                || parameters["required_approving_review_count"].as_u64() > Some(0)
        };
        // The decision is null where no review is required.
        let review = || self.api.graphql(REVIEW_DECISION, json!({"id": pull.node_id}));
        Ok(rules.iter().any(|rule| requires(&rule["parameters"]))
            || review()?.is_ok_and(|data| data["node"]["reviewDecision"] == "APPROVED"))
    }
}

impl Forge for Github {
    fn git_token(&self) -> Result<Option<SecretString>> {
        self.api.connection.serves_git.then(|| self.api.token()).transpose()
    }

    fn me(&self) -> Result<String> {
        let me = self.me.get().cloned().map_or_else(|| self.ask_who_i_am(), Ok)?;
        Ok(self.me.get_or_init(|| me).clone())
    }

    fn committer(&self) -> Result<Option<Author>> {
        if self.me()?.ends_with("[bot]") {
            return Ok(None);
        }
        let user = self.api.call(async |crab| crab.current().user().await)?;
        // Every account has this address, and one that keeps its own private may push with no other.
        let host = user.html_url.host_str().unwrap_or_default();
        let email = user.email.unwrap_or_else(|| format!("{}+{}@users.noreply.{host}", user.id, user.login));
        Ok(Some(Author { name: user.login, email }))
    }

    fn warnings(&self) -> Result<Vec<&'static str>> {
        let warning = "this is the workflow's default token, so checks on the pull requests will not start by \
            themselves: they wait for approval, or on Enterprise Server never run. Use a GitHub App or a personal token";
        Ok(Vec::from_iter((self.me()? == ACTIONS_BOT).then_some(warning)))
    }

    fn automerge_warnings(&self) -> Result<Vec<&'static str>> {
        let no_workflows = "a merge by the workflow's default token starts no workflow on the base, so one that \
            deploys on `push` will not run. Use a GitHub App or a personal token";
        let (owner, name) = (&self.api.connection.owner, &self.api.connection.name);
        let repository = self.api.call(async |crab| crab.repos(owner, name).get().await)?;
        // GitHub leaves the setting out for a token that may only read.
        let forbidden = (repository.allow_auto_merge == Some(false)).then_some(AUTO_MERGE_FORBIDDEN);
        Ok(forbidden.into_iter().chain((self.me()? == ACTIONS_BOT).then_some(no_workflows)).collect())
    }

    fn open_pull_requests(&self, prefix: &str) -> Result<Vec<PullRequest>> {
        Ok(self.list_pulls(State::Open, None)?.into_iter().filter(|pull| pull.branch.starts_with(prefix)).collect())
    }

    fn closed_pull_requests(&self, branches: &[&str]) -> Result<Vec<PullRequest>> {
        Ok(common::own(self.closed_among_others(branches)?, &self.me()?, branches))
    }

    fn pull_request(&self, number: u64) -> Result<PullRequest> {
        self.api.call(async |crab| self.pulls(crab).get(number).await).map(PullRequest::from)
    }

    fn create(&self, new: &NewPullRequest) -> Result<PullRequest> {
        self.api.create(
            async |crab| {
                let pulls = self.pulls(crab);
                let create = pulls.create(new.title, new.branch, new.base).body(new.body).draft(new.draft);
                create.send().await.map(PullRequest::from)
            },
            || Ok(self.list_pulls(State::Open, Some(new.branch))?.into_iter().find(|pull| new.is(pull))),
        )
    }

    fn update(&self, pull: &PullRequest, title: &str, body: &str) -> Result<()> {
        self.api.call(async |crab| self.pulls(crab).update(pull.number).title(title).body(body).send().await).map(drop)
    }

    fn close(&self, number: u64, body: &str) -> Result<()> {
        let closed = params::pulls::State::Closed;
        self.api.call(async |crab| self.pulls(crab).update(number).state(closed).body(body).send().await).map(drop)
    }

    fn comments(&self, number: u64) -> Result<Vec<Comment>> {
        let comments: Vec<ListedComment> = self.raw_list(&format!("issues/{number}/comments"))?;
        Ok(comments.into_iter().map(Comment::from).collect())
    }

    fn comment(&self, number: u64, body: &str) -> Result<()> {
        self.api.create(
            async |crab| self.issues(crab).create_comment(number, body).await.map(drop),
            || Ok(self.has_said(number, body)?.then_some(())),
        )
    }

    fn update_comment(&self, _number: u64, id: u64, body: &str) -> Result<()> {
        // octocrab's `update_comment` sends a POST, where GitHub documents only a PATCH.
        let (route, fields) = (self.route(&format!("issues/comments/{id}")), json!({"body": body}));
        self.api.call(async |crab| crab.patch::<Value, _, _>(&route, Some(&fields)).await).map(drop)
    }

    fn own_issues(&self, state: IssueState) -> Result<Vec<Issue>> {
        let (me, state) = (self.me()?, if state == IssueState::Open { State::Open } else { State::Closed });
        let mut issues = self.api.list(async |crab, page| {
            self.issues(crab).list().state(state).creator(&me).per_page(PAGE_SIZE).page(page).send().await
        })?;
        issues.retain(|issue| issue.pull_request.is_none() && issue.user.login == me);
        issues.sort_by_key(|issue| issue.number);
        Ok(issues.into_iter().map(Issue::from).collect())
    }

    fn create_issue(&self, title: &str, body: &str) -> Result<Issue> {
        self.api.create(
            async |crab| self.issues(crab).create(title).body(body).send().await.map(Issue::from),
            || self.open_issue(title),
        )
    }

    fn update_issue(&self, number: u64, body: &str) -> Result<()> {
        self.api.call(async |crab| self.issues(crab).update(number).body(body).send().await).map(drop)
    }

    fn add_labels(&self, number: u64, labels: &[String]) -> Result<()> {
        labels.iter().try_for_each(|label| self.ensure_label(label))?;
        self.api.call(async |crab| self.issues(crab).add_labels(number, labels).await).map(drop)
    }

    fn remove_label(&self, number: u64, label: &str) -> Result<()> {
        match self.api.attempt(async |crab| self.issues(crab).remove_label(number, label).await)? {
            Err(answer) if answer.status != 404 => Err(self.api.error(&answer)),
            _ => Ok(()),
        }
    }

    fn request_reviews(&self, number: u64, reviewers: &[String]) -> Result<()> {
        let (people, teams) = common::people_and_teams(&common::other_reviewers(reviewers, &self.me()?));
        if people.is_empty() && teams.is_empty() {
            return Ok(());
        }
        // Asking the same reviewer twice changes nothing, so this POST may be repeated.
        match self.api.attempt(async |crab| self.pulls(crab).request_reviews(number, &people[..], &teams[..]).await)? {
            Ok(_) => Ok(()),
            Err(answer) if matches!(answer.status, 404 | 422) => {
                bail!(Rejected(format!("{}; a reviewer needs access to the repository", answer.message())))
            }
            Err(answer) => Err(self.api.error(&answer)),
        }
    }

    fn enable_auto_merge(&self, pull: &PullRequest, method: MergeMethod) -> Result<AutoMerge> {
        let method = common::method_name(method).to_uppercase();
        let variables = json!({"id": pull.node_id, "method": method, "head": pull.head_sha});
        let Err(reason) = self.api.graphql(ENABLE, variables)? else { return Ok(AutoMerge::Enabled) };
        let says = |words: &str| reason.to_lowercase().contains(words);
        Ok(if says("clean status") && self.has_requirements(pull)? {
            // It says this both where the requirements are met and where there are none.
            AutoMerge::RequirementsMet
        } else if says("clean status") || says("branch rules not configured") {
            AutoMerge::NothingToWaitFor
        } else if says("unstable status") {
            // GitHub would let it be merged, but nobody wants that over a failing check.
            AutoMerge::Declined("checks that the base does not require are pending or failing".to_owned())
        } else if says("not allowed for this repository") {
            AutoMerge::Declined(AUTO_MERGE_FORBIDDEN.to_owned())
        } else {
            AutoMerge::Declined(reason)
        })
    }

    fn disable_auto_merge(&self, pull: &PullRequest) -> Result<()> {
        // `pull` may be older than the last change, and the mutation fails where auto-merge is off.
        let is_on = || self.pull_request(pull.number).map(|now| now.auto_merge == Some(true));
        if is_on()?
            && let Err(reason) = self.api.graphql(DISABLE, json!({"id": pull.node_id}))?
            && is_on()?
        {
            bail!("cannot turn off auto-merge on {}: {reason}", pull.url);
        }
        Ok(())
    }

    fn merge(&self, pull: &PullRequest, method: MergeMethod) -> Result<Merge> {
        let method = match method {
            MergeMethod::Merge => params::pulls::MergeMethod::Merge,
            MergeMethod::Squash => params::pulls::MergeMethod::Squash,
            MergeMethod::Rebase => params::pulls::MergeMethod::Rebase,
        };
        // A pull request merges only once, so this may be repeated.
        match self
            .api
            .attempt(async |crab| self.pulls(crab).merge(pull.number).method(method).sha(&pull.head_sha).send().await)?
        {
            Ok(_) => Ok(Merge::Merged),
            Err(answer) if matches!(answer.status, 405 | 409 | 422) => {
                self.unless_merged(pull.number, answer.message())
            }
            Err(answer) => Err(self.api.error(&answer)),
        }
    }
}
