//! What GitLab does with each request.

use serde_json::{Value, json};

use super::parameters;
use super::shapes::{self, ACCOUNTS, API_PATH, PROJECT_ID, PROJECT_PATH, Project};
use crate::support::forge::{BOT, OWNER, PERSON, text};
use crate::support::github::rest::{self, decode, page};
use crate::support::github::state::{Comment, Pull, State, tip};
use crate::support::github::{Call, Caller, Github, Reply, Requirement};

struct Request<'a> {
    state: &'a mut State,
    project: &'a mut Project,
    caller: Caller,
    call: &'a Call,
}

pub fn answer(state: &mut State, project: &mut Project, caller: Caller, call: &Call) -> Reply {
    let segments: Vec<String> = call.url.path()[API_PATH.len()..].split('/').skip(1).map(decode).collect();
    let path: Vec<&str> = segments.iter().map(String::as_str).collect();
    state.mismatches.extend(parameters::mismatches(call, &path));
    let reply = match (call.method.as_str(), &path[..]) {
        ("GET", ["user"]) => ok(shapes::own_user(caller.login())),
        ("GET", ["users"]) => ok(ACCOUNTS
            .into_iter()
            .filter(|name| call.query("username").as_deref() == Some(*name))
            .map(shapes::user)
            .collect()),
        ("GET", ["personal_access_tokens", "self"]) => {
            ok(json!({"scopes": [if caller.writes() { "api" } else { "read_api" }]}))
        }
        ("GET", ["groups", "acme/platform", "members"]) => ok(json!([shapes::user(BOT), shapes::user(PERSON)])),
        ("GET", ["projects", PROJECT_PATH]) => ok(project.json(state)),
        (method, _) if method != "GET" && !caller.writes() => {
            let description = "The request requires higher privileges than provided by the access token.";
            Some(Reply::json(403, &json!({"error": "insufficient_scope", "error_description": description})))
        }
        (_, ["projects", id, rest @ ..]) if id.parse() == Ok(PROJECT_ID) => {
            Request { state, project, caller, call }.in_project(rest)
        }
        _ => None,
    };
    reply.unwrap_or_else(|| refusal(404, "404 Not found"))
}

fn ok(body: Value) -> Option<Reply> {
    Some(Reply::json(200, &body))
}

fn refusal(status: u16, message: impl Into<Value>) -> Reply {
    Reply::json(status, &json!({"message": (message.into())}))
}

impl Request<'_> {
    fn in_project(&mut self, path: &[&str]) -> Option<Reply> {
        match (self.call.method.as_str(), path) {
            ("GET", ["merge_requests"]) => Some(self.list()),
            ("POST", ["merge_requests"]) => Some(self.create()),
            (_, ["merge_requests", number, rest @ ..]) => {
                let index = self.state.pulls.iter().position(|pull| pull.number.to_string() == *number)?;
                self.on_request(index, rest)
            }
            (_, ["issues", ..]) => self.on_issues(path),
            _ => None,
        }
    }

    fn on_request(&mut self, index: usize, path: &[&str]) -> Option<Reply> {
        let (number, login) = (self.state.pulls[index].number, self.caller.login());
        match (self.call.method.as_str(), path) {
            ("GET", []) => {
                let reply = self.show(200, index);
                self.project.checked.insert(self.state.pulls[index].head_sha.clone());
                Some(reply)
            }
            ("PUT", []) => Some(self.edit(index)),
            ("PUT", ["merge"]) => Some(self.merge(index)),
            ("GET", ["approvals"]) => {
                ok(json!({"approvals_required": u8::from(self.state.requirement == Some(Requirement::Approval))}))
            }
            ("POST", ["cancel_merge_when_pipeline_succeeds"]) => {
                let was_on = self.state.pulls[index].auto_merge.take().is_some();
                self.project.system_notes.extend(was_on.then_some((number, login, "canceled the automatic merge")));
                Some(Reply::json(201, &json!({"status": if was_on { "success" } else { "error" }})))
            }
            ("GET", ["notes"]) => {
                let by_system = self.project.system_notes.iter().filter(|(of, ..)| *of == number);
                let by_system = by_system.map(|(_, author, body)| shapes::note(0, author, body, true));
                let written = self.state.comments.iter().filter(|comment| comment.pull == number);
                let written = written.map(|comment| shapes::note(comment.id, comment.author, &comment.body, false));
                let first = shapes::note(0, self.state.pulls[index].author, "added 1 commit", true);
                Some(self.page([first].into_iter().chain(by_system).chain(written).collect()))
            }
            ("POST", ["notes"]) => {
                let (id, body) = (self.state.comments.len() as u64 + 1, self.markdown("body")?);
                let reply = Reply::json(201, &shapes::note(id, login, &body, false));
                self.state.comments.push(Comment { id, pull: number, author: login, body });
                Some(reply)
            }
            ("PUT", ["notes", id]) => {
                let body = self.markdown("body")?;
                let note = self.state.comments.iter_mut().find(|it| it.pull == number && it.id.to_string() == *id)?;
                note.body = body;
                ok(shapes::note(note.id, note.author, &note.body, false))
            }
            _ => None,
        }
    }

    /// A description or a note as GitLab stores it. A quick action fails the test.
    fn markdown(&mut self, field: &str) -> Option<String> {
        let given = self.call.body[field].as_str()?.replace('\r', "");
        let commands = given.lines().filter(|line| line.starts_with('/'));
        self.state.mismatches.extend(commands.map(|line| format!("GitLab would run {line}")));
        Some(given.trim_end().to_owned())
    }

    fn show(&self, status: u16, index: usize) -> Reply {
        Reply::json(status, &self.project.request(self.state, &self.state.pulls[index]))
    }

    /// Of `items`, which are oldest first.
    fn page(&self, mut items: Vec<Value>) -> Reply {
        if self.call.query("sort").as_deref() != Some("asc") {
            items.reverse();
        }
        page(self.state.page_size, self.call, &items, Value::clone)
    }

    fn author(&self) -> Option<&'static str> {
        self.call.query("author_id").map(|id| ACCOUNTS[id.parse::<usize>().unwrap()])
    }

    fn list(&self) -> Reply {
        let matches = |pull: &&Pull| {
            self.call.query("state").is_none_or(|state| state == "all" || state == self.project.state_of(pull))
                && self.call.query("source_branch").is_none_or(|branch| branch == pull.branch)
                && self.author().is_none_or(|author| author == pull.author)
        };
        self.page(
            self.state.pulls.iter().filter(matches).map(|it| self.project.listed_request(self.state, it)).collect(),
        )
    }

    fn create(&mut self) -> Reply {
        let (branch, base) = (text(&self.call.body["source_branch"]), text(&self.call.body["target_branch"]));
        if self.project.unknown_branch_answers > 0 || tip(&self.state.git(), &branch).is_none() {
            self.project.unknown_branch_answers = self.project.unknown_branch_answers.saturating_sub(1);
            return refusal(400, json!({"source_branch": ["does not exist"]}));
        }
        let is_same =
            |pull: &Pull| pull.closed.is_none() && !pull.from_fork && pull.branch == branch && pull.base == base;
        if self.state.pulls.iter().any(is_same) {
            return refusal(409, json!(["Another open merge request already exists for this source branch"]));
        }
        self.state.add_pull(self.caller.login(), &branch, &base);
        self.state.follow_branches(self.caller.login());
        Reply { status: 201, ..self.edit(self.state.pulls.len() - 1) }
    }

    fn edit(&mut self, index: usize) -> Reply {
        let (description, fields) = (self.markdown("description"), &self.call.body);
        let pull = &mut self.state.pulls[index];
        if let Some(title) = fields["title"].as_str() {
            (pull.title, pull.draft) = (title.to_owned(), title.starts_with("Draft:"));
        }
        if let Some(description) = description {
            pull.body = description;
        }
        if fields["state_event"] == "close" {
            pull.close(self.caller.login());
        }
        let labels = |field: &str| {
            Vec::from_iter(fields[field].as_str().into_iter().flat_map(|it| it.split(',')).map(String::from))
        };
        let (added, removed) = (labels("add_labels"), labels("remove_labels"));
        pull.labels.retain(|label| !added.contains(label) && !removed.contains(label));
        pull.labels.extend(added);
        if let Some(ids) = fields["reviewer_ids"].as_array() {
            let is_given = |name: &&str| ids.contains(&shapes::user(name)["id"]);
            pull.reviewers = [BOT, PERSON].into_iter().filter(is_given).map(String::from).collect();
        }
        match fields["squash"].as_bool() {
            Some(true) => self.project.squashed.insert(pull.number),
            Some(false) => self.project.squashed.remove(&pull.number),
            None => false,
        };
        self.show(200, index)
    }

    fn merge(&mut self, index: usize) -> Reply {
        let (pull, fields, login) = (&self.state.pulls[index], &self.call.body, self.caller.login());
        if self.project.only_maintainers_merge && login == BOT {
            return refusal(401, "401 Unauthorized");
        }
        if fields["sha"] != pull.head_sha {
            return refusal(409, "SHA does not match HEAD of source branch");
        }
        let (number, squash) = (pull.number, self.project.squashed.contains(&pull.number));
        match self.project.merge_status(self.state, pull) {
            "mergeable" => {
                let message = fields["squash_commit_message"].as_str().filter(|_| squash);
                if !self.state.merge(index, login, !squash, message) {
                    return refusal(422, "Branch cannot be merged");
                }
            }
            "not_approved" | "ci_must_pass" | "ci_still_running" if fields["auto_merge"] == true => {
                self.state.pulls[index].auto_merge = Some(if squash { "squash" } else { "merge" }.to_owned());
                self.project.system_notes.push((
                    number,
                    login,
                    "enabled an automatic merge when all merge checks pass",
                ));
            }
            _ => return refusal(405, "405 Method Not Allowed"),
        }
        self.show(200, index)
    }

    /// The GitHub fake keeps the issues, so that the person sees the same ones.
    fn on_issues(&mut self, path: &[&str]) -> Option<Reply> {
        let mut url =
            self.call.url.join(&format!("/api/v3/repos/{OWNER}/{}/{}", Github::REPOSITORY, path.join("/"))).ok()?;
        let state = self.call.query("state").map(|state| ("state", state.replace("opened", "open")));
        url.query_pairs_mut().extend_pairs(state).extend_pairs(self.author().map(|author| ("creator", author)));
        let fields =
            [("title", self.call.body["title"].as_str().map(String::from)), ("body", self.markdown("description"))];
        let body = Value::from_iter(fields.into_iter().filter(|(_, value)| value.is_some()));
        let method = self.call.method.replace("PUT", "PATCH");
        let reply = rest::answer(self.state, self.caller, &Call { method, url, body });
        Some(match serde_json::from_slice(&reply.body).ok().filter(|_| reply.status < 300)? {
            Value::Array(mut issues) => {
                issues.retain(|issue| issue["pull_request"].is_null());
                issues.sort_by_key(|issue| issue["number"].as_u64());
                self.page(issues.iter().map(shapes::issue).collect())
            }
            issue => Reply::json(reply.status, &shapes::issue(&issue)),
        })
    }
}
