//! GitHub's auto-merge, which only GraphQL offers, and only while a requirement of the base is unmet.

use anyhow::{Result, bail};
use serde_json::{Value, json};

use super::Github;
use crate::forge::http::Reply;
use crate::forge::{AutoMerge, MergeMethod, PullRequest, is_refusal, repository};

pub const FORBIDDEN: &str = "the repository does not allow auto-merge, which is GitHub's default; turn on Settings > \
    General > Pull Requests > \"Allow auto-merge\"";

const ENABLE: &str = "mutation($id: ID!, $method: PullRequestMergeMethod!, $head: GitObjectID!) { \
    enablePullRequestAutoMerge(input: {pullRequestId: $id, mergeMethod: $method, expectedHeadOid: $head}) \
    { clientMutationId } }";
const DISABLE: &str =
    "mutation($id: ID!) { disablePullRequestAutoMerge(input: {pullRequestId: $id}) { clientMutationId } }";
const REVIEW_DECISION: &str = "query($id: ID!) { node(id: $id) { ... on PullRequest { reviewDecision } } }";

/// GitHub leaves the setting out for a token that may only read, and then this is false.
pub fn is_forbidden(github: &Github) -> Result<bool> {
    let repository = &github.repository;
    Ok(repository.api.get::<Value>(repository.url(&[]))?["allow_auto_merge"] == false)
}

pub fn enable(github: &Github, pull: &PullRequest, method: MergeMethod) -> Result<AutoMerge> {
    let method = repository::method_name(method).to_uppercase();
    let reply = github.graphql(ENABLE, json!({"id": pull.node_id, "method": method, "head": pull.head_sha}))?;
    Ok(match error_of(&reply)? {
        None => AutoMerge::Enabled,
        // It says this both where the requirements are met and where there are none.
        Some(_) if reply.says("clean status") && has_requirements(github, pull)? => AutoMerge::RequirementsMet,
        Some(_) if reply.says("clean status") || reply.says("branch rules not configured") => {
            AutoMerge::NothingToWaitFor
        }
        // GitHub would let it be merged, but nobody wants that over a failing check.
        Some(_) if reply.says("unstable status") => {
            AutoMerge::Declined("checks that the base does not require are pending or failing".to_owned())
        }
        Some(_) if reply.says("not allowed for this repository") => AutoMerge::Declined(FORBIDDEN.to_owned()),
        Some(reason) => AutoMerge::Declined(reason),
    })
}

pub fn disable(github: &Github, pull: &PullRequest) -> Result<()> {
    // `pull` may be older than the last change, and the mutation fails where auto-merge is off.
    let is_on = || github.repository.pull(pull.number).map(|now| now.auto_merge == Some(true));
    if !is_on()? {
        return Ok(());
    }
    match error_of(&github.graphql(DISABLE, json!({"id": pull.node_id}))?)? {
        Some(reason) if is_on()? => bail!("cannot turn off auto-merge on {}: {reason}", pull.url),
        _ => Ok(()),
    }
}

/// Whether the base requires a check or a review of a pull request that is ready to merge. A branch's protection
/// rule is for administrators to read, so this asks where any token may.
fn has_requirements(github: &Github, pull: &PullRequest) -> Result<bool> {
    let repository = &github.repository;
    let has_items = |list: &Value| list.as_array().is_some_and(|items| !items.is_empty());
    let branch: Value = repository.api.get(repository.url(&["branches", &pull.base]))?;
    let checks = &branch["protection"]["required_status_checks"];
    if has_items(&checks["contexts"]) && checks["enforcement_level"] != "off" {
        return Ok(true);
    }
    let rules: Vec<Value> = match repository.api.list(&repository.url(&["rules", "branches", &pull.base])) {
        // Some plans and older servers have no rulesets.
        Err(error) if is_refusal(&error) => Vec::new(),
        rules => rules?,
    };
    let requires = |rule: &Value| {
        let parameters = &rule["parameters"];
        has_items(&parameters["required_status_checks"])
            || has_items(&parameters["workflows"])
            || parameters["required_approving_review_count"].as_u64() > Some(0)
    };
    if rules.iter().any(requires) {
        return Ok(true);
    }
    // It is null where no review is required.
    let answer: Value = github.graphql(REVIEW_DECISION, json!({"id": pull.node_id}))?.json()?;
    Ok(answer["data"]["node"]["reviewDecision"] == "APPROVED")
}

fn error_of(reply: &Reply) -> Result<Option<String>> {
    let failed = reply.json::<Value>()?["errors"].as_array().is_some_and(|errors| !errors.is_empty());
    Ok(failed.then(|| reply.message()))
}
