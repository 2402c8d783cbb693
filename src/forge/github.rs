//! GitHub and GitHub Enterprise Server.

use std::sync::OnceLock;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use reqwest::Method;
use serde_json::{Value, json};

use super::answer::Answer;
use super::api::{Login, RestApi, linked_page, with_query};
use super::app::PERMISSIONS;
use super::client::{Forge, ForgeKind};
use super::rest::{self, LABEL_COLOUR, RestUser};
use super::types::{AutoMerge, Denied, Issue, IssueState, Merge, NewPullRequest, PullRequest, is_refusal};
use crate::config::MergeMethod;

pub const KIND: ForgeKind = ForgeKind {
    names: &["github"],
    about: "GitHub, or GitHub Enterprise Server",
    is_public,
    write_gap: Duration::from_secs(1),
    job_server: |variables| variables.get("GITHUB_SERVER_URL"),
    api_path: "/api/v3",
    api_url: |remote| match remote.host() {
        // GitHub serves SSH on port 443 under a second name.
        host if is_public(host) => {
            format!("https://api.{}", host.trim_start_matches("www.").trim_start_matches("ssh."))
        }
        _ => rest::server_of(remote) + "/api/v3",
    },
    page_size_parameter: "per_page",
    token_variable: "GITHUB_TOKEN",
    permissions: PERMISSIONS,
    client: |api| Box::new(Github { api, me: OnceLock::new() }),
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
    api: RestApi,
    me: OnceLock<String>,
}

fn is_public(host: &str) -> bool {
    host == "github.com" || host.ends_with(".github.com") || host.ends_with(".ghe.com")
}

fn has_items(list: &Value) -> bool {
    list.as_array().is_some_and(|items| !items.is_empty())
}

impl Github {
    fn ask_who_i_am(&self) -> Result<String> {
        if let Login::App(app) = &self.api.login {
            return app.login(&self.api.http);
        }
        let answer = self.api.send(Method::GET, &self.api.http.url(&["user"]), Value::Null)?;
        if answer.status != 403 {
            return Ok(self.api.check(answer)?.json::<RestUser>()?.login);
        }
        // An installation's token, such as a workflow's, is no user. Only GraphQL tells whose it is.
        let (answer, json) = self.graphql("query { viewer { login } }", json!({}))?;
        let login = json["data"]["viewer"]["login"].as_str();
        let login = login.with_context(|| format!("GitHub does not say whose token this is: {}", answer.message()))?;
        Ok(format!("{}[bot]", login.trim_end_matches("[bot]")))
    }

    /// Every query and mutation here is safe to repeat. GraphQL reports a refusal in `errors`, with status 200.
    fn graphql(&self, query: &str, variables: Value) -> Result<(Answer, Value)> {
        let mut url = self.api.http.url(&["graphql"]);
        // Enterprise Server has it beside the REST API, not under it.
        url.set_path(&url.path().replace("/api/v3/graphql", "/api/graphql"));
        let answer =
            self.api.check(self.api.send(Method::POST, &url, json!({"query": query, "variables": variables}))?)?;
        if answer.says("not accessible") {
            bail!(Denied(format!("GitHub answered {}; give the token {PERMISSIONS}", answer.message())));
        }
        answer.json().map(|json| (answer, json))
    }

    fn head_filter(&self, branch: &str) -> String {
        format!("{}:{branch}", self.api.owner())
    }

    /// Reads the whole listing or asks for each branch, whichever takes fewer requests.
    fn closed_among_others(&self, branches: &[&str]) -> Result<Vec<PullRequest>> {
        if branches.len() > 1 {
            // Oldest first, so that a pull request that closes meanwhile pushes none out of sight.
            let url = with_query(self.api.url(&["pulls"]), &[("state", "closed"), ("direction", "asc")]);
            let first = self.api.page(&url, 1)?;
            let is_short = linked_page(&first, "last").is_some_and(|pages| pages <= branches.len() as u64);
            if is_short || linked_page(&first, "next").is_none() {
                return self.api.list_from(&url, first);
            }
        }
        let from = |branch: &&str| self.api.pulls(&[("state", "closed"), ("head", &self.head_filter(branch))]);
        Ok(branches.iter().map(from).collect::<Result<Vec<_>>>()?.concat())
    }

    fn ensure_label(&self, name: &str) -> Result<()> {
        let mut answer = self.api.send(Method::GET, &self.api.url(&["labels", name]), Value::Null)?;
        if answer.status == 404 {
            // Names are unique, so a repeat is refused and does no harm.
            let fields = json!({"name": name, "color": LABEL_COLOUR});
            answer = self.api.send(Method::POST, &self.api.url(&["labels"]), fields)?;
        }
        if answer.says("already_exists") { Ok(()) } else { self.api.check(answer).map(drop) }
    }

    /// Whether the base requires a check or a review of a pull request that is ready to merge. A branch's protection
    /// rule is for administrators to read, so this asks where any token may.
    fn has_requirements(&self, pull: &PullRequest) -> Result<bool> {
        let branch: Value = self.api.get(&self.api.url(&["branches", &pull.base]))?;
        let checks = &branch["protection"]["required_status_checks"];
        if has_items(&checks["contexts"]) && checks["enforcement_level"] != "off" {
            return Ok(true);
        }
        let rules: Vec<Value> = match self.api.list(&self.api.url(&["rules", "branches", &pull.base])) {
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
        let review = || self.graphql(REVIEW_DECISION, json!({"id": pull.node_id}));
        Ok(rules.iter().any(|rule| requires(&rule["parameters"]))
            || review()?.1["data"]["node"]["reviewDecision"] == "APPROVED")
    }
}

impl Forge for Github {
    fn api(&self) -> &RestApi {
        &self.api
    }

    fn me(&self) -> Result<String> {
        let me = self.me.get().cloned().map_or_else(|| self.ask_who_i_am(), Ok)?;
        Ok(self.me.get_or_init(|| me).clone())
    }

    fn warnings(&self) -> Result<Vec<&'static str>> {
        let warning = "this is the workflow's default token, so checks on the pull requests will not start by \
            themselves: they wait for approval, or on Enterprise Server never run. Use a GitHub App or a personal token";
        Ok(Vec::from_iter((self.me()? == ACTIONS_BOT).then_some(warning)))
    }

    fn automerge_warnings(&self) -> Result<Vec<&'static str>> {
        let no_workflows = "a merge by the workflow's default token starts no workflow on the base, so one that \
            deploys on `push` will not run. Use a GitHub App or a personal token";
        // GitHub leaves the setting out for a token that may only read.
        let is_forbidden = self.api.get::<Value>(&self.api.url(&[]))?["allow_auto_merge"] == false;
        let forbidden = is_forbidden.then_some(AUTO_MERGE_FORBIDDEN);
        Ok(forbidden.into_iter().chain((self.me()? == ACTIONS_BOT).then_some(no_workflows)).collect())
    }

    fn open_pull_requests(&self, prefix: &str) -> Result<Vec<PullRequest>> {
        Ok(self.api.pulls(&[("state", "open")])?.into_iter().filter(|pull| pull.branch.starts_with(prefix)).collect())
    }

    fn closed_pull_requests(&self, branches: &[&str]) -> Result<Vec<PullRequest>> {
        Ok(rest::own(self.closed_among_others(branches)?, &self.me()?, branches))
    }

    fn pull_request(&self, number: u64) -> Result<PullRequest> {
        self.api.get(&self.api.pull_url(number, &[]))
    }

    fn create(&self, new: &NewPullRequest) -> Result<PullRequest> {
        let fields =
            json!({"head": new.branch, "base": new.base, "title": new.title, "body": new.body, "draft": new.draft});
        self.api.create_pull(new, fields, &[("head", &self.head_filter(new.branch))])
    }

    fn update(&self, pull: &PullRequest, title: &str, body: &str) -> Result<()> {
        self.api.write(Method::PATCH, &self.api.pull_url(pull.number, &[]), json!({"title": title, "body": body}))
    }

    fn own_issues(&self, state: IssueState) -> Result<Vec<Issue>> {
        let me = self.me()?;
        self.api.issues_of(&me, state, &[("creator", &me)])
    }

    fn add_labels(&self, number: u64, labels: &[String]) -> Result<()> {
        labels.iter().try_for_each(|label| self.ensure_label(label))?;
        self.api.write(Method::POST, &self.api.issue_url(number, &["labels"]), json!({"labels": labels}))
    }

    fn remove_label(&self, number: u64, label: &str) -> Result<()> {
        self.api.delete(&self.api.issue_url(number, &["labels", label]))
    }

    fn enable_auto_merge(&self, pull: &PullRequest, method: MergeMethod) -> Result<AutoMerge> {
        let method = rest::method_name(method).to_uppercase();
        let (answer, json) =
            self.graphql(ENABLE, json!({"id": pull.node_id, "method": method, "head": pull.head_sha}))?;
        Ok(if !has_items(&json["errors"]) {
            AutoMerge::Enabled
        } else if answer.says("clean status") && self.has_requirements(pull)? {
            // It says this both where the requirements are met and where there are none.
            AutoMerge::RequirementsMet
        } else if answer.says("clean status") || answer.says("branch rules not configured") {
            AutoMerge::NothingToWaitFor
        } else if answer.says("unstable status") {
            // GitHub would let it be merged, but nobody wants that over a failing check.
            AutoMerge::Declined("checks that the base does not require are pending or failing".to_owned())
        } else if answer.says("not allowed for this repository") {
            AutoMerge::Declined(AUTO_MERGE_FORBIDDEN.to_owned())
        } else {
            AutoMerge::Declined(answer.message())
        })
    }

    fn disable_auto_merge(&self, pull: &PullRequest) -> Result<()> {
        // `pull` may be older than the last change, and the mutation fails where auto-merge is off.
        let is_on = || self.pull_request(pull.number).map(|now| now.auto_merge == Some(true));
        if is_on()? {
            let (answer, json) = self.graphql(DISABLE, json!({"id": pull.node_id}))?;
            if has_items(&json["errors"]) && is_on()? {
                bail!("cannot turn off auto-merge on {}: {}", pull.url, answer.message());
            }
        }
        Ok(())
    }

    fn merge(&self, pull: &PullRequest, method: MergeMethod) -> Result<Merge> {
        let fields = json!({"merge_method": rest::method_name(method), "sha": pull.head_sha});
        self.api.merged(pull.number, self.api.send(Method::PUT, &self.api.pull_url(pull.number, &["merge"]), fields)?)
    }
}
