//! The REST operations that the bot and the person use.

use serde_json::{Value, json};

use super::state::{Comment, FIRST_ISSUE, Pull, State, is_ahead, tip};
use super::{Call, Caller, Github, Reply, Requirement, full_name, shapes};
use crate::support::forge::{BOT, OWNER, PERSON, text};

const MAX_BODY_CHARACTERS: usize = 65_536;
const MAX_TITLE_CHARACTERS: usize = 256;

pub fn answer(state: &mut State, caller: Caller, call: &Call) -> Reply {
    let segments: Vec<String> = call.path().split('/').skip(1).map(decode).collect();
    let segments: Vec<&str> = segments.iter().map(String::as_str).collect();
    match (caller, call.method.as_str(), &segments[..]) {
        (Caller::App, "GET", ["app"]) => Reply::json(200, &shapes::app()),
        (Caller::App, "GET", ["repos", OWNER, Github::REPOSITORY, "installation"]) => {
            Reply::json(200, &shapes::installation())
        }
        (Caller::App, "POST", ["app", "installations", "1", "access_tokens"]) => {
            if call.body["repositories"] != json!([Github::REPOSITORY]) {
                state.mismatches.push("the App's token is not narrowed to the repository".to_owned());
            }
            let expires_at = shapes::time(jiff::Timestamp::now() + jiff::SignedDuration::from_hours(1));
            Reply::json(201, &json!({"token": Github::INSTALLATION_TOKEN, "expires_at": expires_at, "permissions": {}}))
        }
        (Caller::App, ..) => not_found(),
        (Caller::User { login, .. }, "GET", ["user"]) => Reply::json(200, &shapes::profile(login)),
        (_, "GET", ["user"]) => forbidden(),
        (_, method, _) if method != "GET" && !caller.writes() => forbidden(),
        _ if text(&call.body["body"]).chars().count() > MAX_BODY_CHARACTERS => invalid("custom", "Body is too long"),
        _ if text(&call.body["title"]).chars().count() > MAX_TITLE_CHARACTERS => invalid("custom", "Title is too long"),
        (_, _, ["repos", OWNER, Github::REPOSITORY, rest @ ..]) => {
            in_repository(state, caller.login(), call, rest).unwrap_or_else(not_found)
        }
        _ => not_found(),
    }
}

fn in_repository(state: &mut State, login: &'static str, call: &Call, path: &[&str]) -> Option<Reply> {
    Some(match (call.method.as_str(), path) {
        ("GET", []) => Reply::json(200, &shapes::full_repository(state.allows_auto_merge)),
        ("GET", ["branches", name]) => {
            Reply::json(200, &shapes::branch(name, state.requirement == Some(Requirement::Check)))
        }
        ("GET", ["rules", "branches", _]) => {
            Reply::json(200, &shapes::rules(state.requirement == Some(Requirement::CheckByRuleset)))
        }
        ("POST", ["labels"]) if call.body["name"] == Github::FORBIDDEN_LABEL => forbidden(),
        ("GET", ["pulls"]) => list(state, call),
        ("POST", ["pulls"]) => create(state, login, &call.body),
        ("GET", ["labels", name]) => Reply::json(200, &shapes::label(state.labels.iter().find(|label| label == name)?)),
        ("POST", ["labels"]) if state.labels.contains(&text(&call.body["name"])) => {
            invalid("already_exists", "already_exists")
        }
        ("POST", ["labels"]) => {
            state.labels.push(text(&call.body["name"]));
            Reply::json(201, &shapes::label(state.labels.last()?))
        }
        ("PATCH", ["issues", "comments", id]) => {
            let comment = state.comments.iter_mut().find(|comment| comment.id.to_string() == *id)?;
            comment.body = text(&call.body["body"]);
            Reply::json(200, &shapes::comment(comment))
        }
        ("GET", ["issues"]) => list_issues(state, call),
        ("POST", ["issues"]) => {
            let (number, created_at) = (FIRST_ISSUE + state.issues.len() as u64, jiff::Timestamp::now());
            let (title, body) = (text(&call.body["title"]), text(&call.body["body"]));
            state.issues.push(Pull { number, author: login, title, body, created_at, ..Pull::default() });
            Reply::json(201, &shapes::issue(state.issues.last()?))
        }
        ("PATCH", ["issues", number]) => {
            let issue = state.issues.iter_mut().find(|issue| issue.number.to_string() == *number)?;
            match call.body["state"].as_str() {
                Some("open") => issue.closed = None,
                Some(_) => issue.close(login),
                None => {}
            }
            issue.body = call.body["body"].as_str().unwrap_or(&issue.body).to_owned();
            Reply::json(200, &shapes::issue(issue))
        }
        (_, [kind, number, rest @ ..]) => {
            let index = number.parse::<usize>().ok()?.checked_sub(1).filter(|index| *index < state.pulls.len())?;
            if *kind == "pulls" {
                on_pull(state, index, login, call, rest)?
            } else {
                on_issue(state, index, login, call, rest)?
            }
        }
        _ => return None,
    })
}

fn on_pull(state: &mut State, index: usize, login: &'static str, call: &Call, path: &[&str]) -> Option<Reply> {
    Some(match (call.method.as_str(), path) {
        ("GET", []) => Reply::json(200, &shapes::pull(&state.url, &state.pulls[index])),
        ("PATCH", []) => edit(state, index, login, &call.body),
        ("PUT", ["merge"]) => merge(state, index, login, &call.body),
        ("PUT", ["update-branch"]) => {
            state.update_branch(index, login);
            Reply::json(202, &json!({"message": "Updating pull request branch."}))
        }
        ("POST", ["requested_reviewers"]) => {
            let (pull, reviewers) = (&mut state.pulls[index], names(&call.body["reviewers"]));
            if !names(&call.body["team_reviewers"]).is_empty() {
                return Some(Reply::error(422, "Could not resolve to a node with the global id of the team."));
            }
            if reviewers.iter().any(|name| name == pull.author || ![BOT, PERSON].contains(&name.as_str())) {
                return Some(Reply::error(
                    422,
                    "Reviews may only be requested from collaborators other than the author.",
                ));
            }
            add_new(&mut pull.reviewers, &reviewers);
            Reply::json(201, &shapes::listed_pull(&state.url, pull))
        }
        _ => return None,
    })
}

fn on_issue(state: &mut State, index: usize, login: &'static str, call: &Call, path: &[&str]) -> Option<Reply> {
    let pull = &mut state.pulls[index];
    Some(match (call.method.as_str(), path) {
        ("GET", ["comments"]) => {
            let comments: Vec<_> = state.comments.iter().filter(|comment| comment.pull == pull.number).collect();
            page(state.page_size, call, &comments, |comment| shapes::comment(comment))
        }
        ("POST", ["comments"]) => {
            let id = state.comments.len() as u64 + 1;
            state.comments.push(Comment { id, pull: pull.number, author: login, body: text(&call.body["body"]) });
            Reply::json(201, &shapes::comment(state.comments.last()?))
        }
        ("POST", ["labels"]) => {
            add_new(&mut state.labels, &names(&call.body["labels"]));
            add_new(&mut pull.labels, &names(&call.body["labels"]));
            Reply::json(200, &shapes::labels(pull))
        }
        ("DELETE", ["labels", name]) => {
            pull.labels.remove(pull.labels.iter().position(|label| label == name)?);
            Reply::json(200, &shapes::labels(pull))
        }
        _ => return None,
    })
}

fn list(state: &State, call: &Call) -> Reply {
    let wanted = call.query("state").unwrap_or("open".into());
    // GitHub ignores a filter that names no owner.
    let head = call.query("head").and_then(|head| Some(head.split_once(':')?.1.to_owned()));
    let matches = |pull: &&Pull| {
        (wanted == "all" || (wanted == "open") == pull.closed.is_none())
            && head.as_ref().is_none_or(|head| *head == pull.branch && !pull.from_fork)
    };
    let mut pulls: Vec<_> = state.pulls.iter().filter(matches).collect();
    if call.query("direction").as_deref() != Some("asc") {
        pulls.reverse();
    }
    page(state.page_size, call, &pulls, |pull| shapes::listed_pull(&state.url, pull))
}

/// GitHub lists pull requests among the issues.
fn list_issues(state: &State, call: &Call) -> Reply {
    let (wanted, creator) = (call.query("state").unwrap_or("open".into()), call.query("creator"));
    let matches = |issue: &&Pull| {
        (wanted == "all" || (wanted == "open") == issue.closed.is_none())
            && creator.as_ref().is_none_or(|creator| creator == issue.author)
    };
    let issues: Vec<_> = state.issues.iter().chain(&state.pulls).filter(matches).rev().collect();
    page(state.page_size, call, &issues, |issue| shapes::issue(issue))
}

pub fn page<T>(max_size: usize, call: &Call, items: &[T], shape: impl Fn(&T) -> Value) -> Reply {
    let number = |name, default| call.query(name).map_or(default, |text| text.parse().unwrap());
    let (size, current) = (number("per_page", 30).min(max_size), number("page", 1));
    let reply = Reply::json(200, &items.iter().skip((current - 1) * size).take(size).map(shape).collect());
    let link = |page: usize, relation| {
        let mut url = call.url.clone();
        let others = call.url.query_pairs().filter(|(name, _)| name != "page");
        url.query_pairs_mut().clear().extend_pairs(others).append_pair("page", &page.to_string());
        format!("<{url}>; rel=\"{relation}\"")
    };
    let last = items.len().div_ceil(size);
    if current < last {
        reply.with("Link", format!("{}, {}", link(current + 1, "next"), link(last, "last")))
    } else {
        reply
    }
}

fn create(state: &mut State, login: &'static str, fields: &Value) -> Reply {
    let (git, branch, base) = (state.git(), text(&fields["head"]), text(&fields["base"]));
    let (Some(head), Some(base_tip)) = (tip(&git, &branch), tip(&git, &base)) else {
        return invalid("invalid", "head or base is not a branch");
    };
    if state
        .pulls
        .iter()
        .any(|pull| pull.closed.is_none() && !pull.from_fork && pull.branch == branch && pull.base == base)
    {
        return invalid("custom", &format!("A pull request already exists for {OWNER}:{branch}."));
    }
    if !is_ahead(&git, head, base_tip) {
        return invalid("custom", &format!("No commits between {base} and {branch}"));
    }
    let pull = state.add_pull(login, &branch, &base);
    (pull.title, pull.body, pull.draft) = (text(&fields["title"]), text(&fields["body"]), fields["draft"] == true);
    state.follow_branches(login);
    Reply::json(201, &shapes::pull(&state.url, state.pulls.last().unwrap()))
}

fn edit(state: &mut State, index: usize, login: &'static str, fields: &Value) -> Reply {
    let (git, pull) = (state.git(), &mut state.pulls[index]);
    match fields["state"].as_str() {
        Some("open") if pull.merged || tip(&git, &pull.branch).is_none() => {
            return invalid("custom", "state cannot be changed");
        }
        Some("open") => pull.closed = None,
        Some(_) => pull.close(login),
        None => {}
    }
    for (name, field) in [("title", &mut pull.title), ("body", &mut pull.body), ("base", &mut pull.base)] {
        if let Some(value) = fields[name].as_str() {
            *field = value.to_owned();
        }
    }
    Reply::json(200, &shapes::pull(&state.url, pull))
}

/// The person is an administrator, whom a missing approval does not stop.
fn merge(state: &mut State, index: usize, login: &'static str, fields: &Value) -> Reply {
    let pull = &state.pulls[index];
    if fields["sha"].as_str().is_some_and(|sha| sha != pull.head_sha) {
        return Reply::error(409, "Head branch was modified. Review and try the merge again.");
    }
    if state.blocks_merges() && login != PERSON {
        return Reply::error(405, "At least 1 approving review is required by reviewers with write access.");
    }
    let keep_commits = fields["merge_method"].as_str().is_none_or(|method| method == "merge");
    if pull.closed.is_some()
        || pull.draft
        || !state.merge(index, login, keep_commits, fields["commit_message"].as_str())
    {
        return Reply::error(405, "Pull Request is not mergeable");
    }
    let sha = tip(&state.git(), &state.pulls[index].base).unwrap().to_string();
    Reply::json(200, &json!({"sha": sha, "merged": true, "message": "Pull Request successfully merged"}))
}

pub fn decode(segment: &str) -> String {
    let protected = segment.replace('+', "%2B").replace('&', "%26").replace('=', "%3D");
    url::form_urlencoded::parse(protected.as_bytes()).map(|(name, _)| name).collect()
}

fn names(list: &Value) -> Vec<String> {
    list.as_array().into_iter().flatten().map(text).collect()
}

fn add_new(list: &mut Vec<String>, names: &[String]) {
    for name in names {
        if !list.contains(name) {
            list.push(name.clone());
        }
    }
}

fn not_found() -> Reply {
    Reply::error(404, "Not Found")
}

fn forbidden() -> Reply {
    Reply::error(403, "Resource not accessible by integration")
}

fn invalid(code: &str, message: &str) -> Reply {
    let errors = json!([{"resource": full_name(), "code": code, "message": message}]);
    Reply::json(
        422,
        &json!({"message": "Validation Failed", "errors": errors, "documentation_url": "https://docs.github.com/rest"}),
    )
}
