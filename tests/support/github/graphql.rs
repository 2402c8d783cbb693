//! The GraphQL operations that the bot uses.

use serde_json::{Value, json};

use super::state::State;
use super::{Caller, Reply, Requirement};
use crate::support::forge::text;

pub fn answer(state: &mut State, caller: Caller, request: &Value) -> Reply {
    let body = match run(state, caller, &text(&request["query"]), &request["variables"]) {
        Ok(data) => json!({"data": data}),
        Err(message) => json!({"data": null, "errors": [{"message": message}]}),
    };
    Reply::json(200, &body)
}

fn run(state: &mut State, caller: Caller, query: &str, variables: &Value) -> Result<Value, &'static str> {
    if query.contains("viewer") {
        return Ok(json!({"viewer": {"login": caller.login()}}));
    }
    if query.contains("reviewDecision") {
        let decision = if state.is_requirement_met { "APPROVED" } else { "REVIEW_REQUIRED" };
        let is_required = state.requirement == Some(Requirement::Approval);
        return Ok(json!({"node": {"reviewDecision": is_required.then_some(decision)}}));
    }
    if !caller.writes() {
        return Err("Resource not accessible by integration");
    }
    let is_blocked = state.blocks_merges();
    let mut pulls = state.pulls.iter_mut();
    let pull =
        pulls.find(|pull| variables["id"] == format!("PR_{}", pull.number)).ok_or("Could not resolve to a node")?;
    if query.contains("disablePullRequestAutoMerge") {
        pull.auto_merge.take().ok_or("Can't disable auto-merge for this pull request.")?;
        return Ok(json!({"disablePullRequestAutoMerge": {"clientMutationId": null}}));
    }
    let method = text(&variables["method"]);
    match () {
        _ if !query.contains("enablePullRequestAutoMerge") => Err("The fake does not know this operation"),
        _ if !["MERGE", "SQUASH", "REBASE"].contains(&method.as_str()) => Err("Variable $method has an invalid value"),
        _ if pull.closed.is_some() => Err("Pull request is closed"),
        _ if pull.draft => Err("Pull request is a draft"),
        _ if variables["head"] != pull.head_sha => Err("Head branch was modified"),
        _ if !state.allows_auto_merge => Err("Auto merge is not allowed for this repository"),
        _ if !is_blocked => Err("Pull request is in clean status"),
        _ => {
            pull.auto_merge = Some(method.to_lowercase());
            Ok(json!({"enablePullRequestAutoMerge": {"clientMutationId": null}}))
        }
    }
}
