//! A GitHub on loopback with one repository: git over HTTP, and the part of the API that the bot uses.
//!
//! It has Enterprise Server's paths. Under `scripts/test`, each REST request and reply is checked against GitHub's
//! OpenAPI description, and a mismatch fails the test when the fake is dropped. GraphQL has no such check.

mod cgi;
mod graphql;
pub mod openapi;
pub(super) mod rest;
mod shapes;
pub(super) mod state;

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use base64::prelude::*;
use serde_json::{Value, json};
use tiny_http::{Header, Response, Server};
use url::Url;

use super::forge::{BOT, OWNER, PERSON};
use state::State;

pub struct Github {
    pub url: String,
    server: Arc<Server>,
    state: Arc<Mutex<State>>,
}

/// What the fake does with one request instead of just answering it.
#[derive(Debug, Clone, Copy)]
pub enum Fault {
    /// This status, 403 or 429, with `retry-after` in seconds.
    RetryAfter(u16, u64),
    /// 403 with an empty quota that is reset in this many seconds.
    QuotaSpent(i64),
    /// 502, with no effect.
    ErrorBefore,
    /// 502, after the request has had its effect.
    ErrorAfter,
}

/// What the base requires of a pull request.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Requirement {
    Approval,
    Check,
    CheckByRuleset,
}

/// Whose credentials a request carries.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Caller {
    User {
        login: &'static str,
        writes: bool,
    },
    Installation {
        login: &'static str,
    },
    /// The App itself, with a signed token.
    App,
}

pub(super) struct Call {
    pub method: String,
    pub url: Url,
    pub body: Value,
}

pub(super) struct Reply {
    pub status: u16,
    pub headers: Vec<(String, String)>,
    pub body: Vec<u8>,
}

type Api = Arc<dyn Fn(&mut State, Caller, &Call) -> Reply + Send + Sync>;

/// What differs when the fake stands for another forge.
pub(super) struct Dialect {
    /// Where git finds the repository.
    pub repository_path: String,
    /// Where the last commit of each pull request is kept.
    pub head_refs: &'static str,
    pub push_ends_auto_merge: bool,
    /// A second API, and the path that it is under.
    pub api: Option<(&'static str, Api)>,
}

impl Default for Dialect {
    fn default() -> Self {
        Self {
            repository_path: format!("/{}", full_name()),
            head_refs: "refs/pull",
            push_ends_auto_merge: false,
            api: None,
        }
    }
}

impl Github {
    pub const REPOSITORY: &str = "deploy";
    pub const TOKEN: &str = "fake-bot-token";
    pub const READ_ONLY_TOKEN: &str = "fake-read-only-token";
    pub const PERSON_TOKEN: &str = "fake-person-token";
    /// A workflow's default token, which acts as `github-actions[bot]`.
    pub const ACTIONS_TOKEN: &str = "fake-actions-token";
    /// A label of this name cannot be created.
    pub const FORBIDDEN_LABEL: &str = "forbidden";
    pub const APP_ID: u64 = 7;
    pub const APP_LOGIN: &str = "sizing-app[bot]";
    const INSTALLATION_TOKEN: &str = "fake-installation-token";

    pub fn start() -> Self {
        let server = Arc::new(Server::http("127.0.0.1:0").unwrap());
        let url = format!("http://{}", server.server_addr());
        let state = Arc::new(Mutex::new(State::new(&url)));
        let (listener, shared) = (server.clone(), state.clone());
        std::thread::spawn(move || {
            for request in listener.incoming_requests() {
                let state = shared.clone();
                std::thread::spawn(move || serve(&state, request));
            }
        });
        Self { url, server, state }
    }

    pub(super) fn speak(&self, dialect: Dialect) {
        self.state().dialect = dialect;
    }

    /// Plays a fault once, on the bot's next API request with this method whose path ends so.
    pub fn play(&self, method: &str, path_end: &str, fault: Fault) {
        self.state().faults.push((method.into(), path_end.into(), fault));
    }

    /// Makes the API answer the bot with 503. Git and the person are still served.
    pub fn set_down(&self, down: bool) {
        self.state().writes_left = down.then_some(0);
    }

    /// Goes down after the bot's next `writes` API writes, as if the run had been killed there.
    pub fn go_down_after(&self, writes: usize) {
        self.state().writes_left = Some(writes);
    }

    /// Has the person merge or close a pull request just as the next push to its branch arrives.
    pub fn end_at_next_push(&self, number: u64, merges: bool) {
        self.state().ends_at_push = Some((number as usize - 1, merges));
    }

    /// The hooks of the bare repository, which run on a push.
    pub fn hooks(&self) -> std::path::PathBuf {
        self.state().directory.path().join("hooks")
    }

    /// Caps the size of a page.
    pub fn set_page_size(&self, size: usize) {
        self.state().page_size = size;
    }

    /// Adds this many merged pull requests by the person.
    pub fn add_history(&self, pulls: usize) {
        self.state().add_history(pulls);
    }

    /// Opens a pull request as the person, from a branch of this name in a fork.
    pub fn open_from_fork(&self, branch: &str, body: &str) -> u64 {
        let mut state = self.state();
        let pull = state.add_pull(PERSON, branch, "main");
        (pull.from_fork, pull.body) = (true, body.into());
        pull.number
    }

    pub fn set_default_branch(&self, branch: &str) {
        self.state().git().set_head(&format!("refs/heads/{branch}")).unwrap();
    }

    pub fn require(&self, requirement: Requirement, is_met: bool) {
        let mut state = self.state();
        (state.requirement, state.is_requirement_met) = (Some(requirement), is_met);
    }

    /// The repository's setting "Allow auto-merge". Unlike on GitHub, it starts on.
    pub fn allow_auto_merge(&self, allows: bool) {
        self.state().allows_auto_merge = allows;
    }

    /// Installs the App whose public key this is.
    pub fn install_app(&self, public_key_pem: &[u8]) {
        self.state().app_key = Some(jsonwebtoken::DecodingKey::from_rsa_pem(public_key_pem).unwrap());
    }

    /// The API requests, as `METHOD /path`, that anyone but the person has made since the last call.
    pub fn take_requests(&self) -> Vec<String> {
        std::mem::take(&mut self.state().requests)
    }

    fn state(&self) -> MutexGuard<'_, State> {
        lock(&self.state)
    }
}

impl Drop for Github {
    fn drop(&mut self) {
        self.server.unblock();
        let mismatches = &self.state().mismatches;
        assert!(mismatches.is_empty() || std::thread::panicking(), "not as the forge describes it: {mismatches:#?}");
    }
}

fn lock(state: &Mutex<State>) -> MutexGuard<'_, State> {
    state.lock().unwrap_or_else(PoisonError::into_inner)
}

fn serve(state: &Mutex<State>, mut request: tiny_http::Request) {
    let mut body = Vec::new();
    if request.as_reader().read_to_end(&mut body).is_err() {
        return;
    }
    // Of a request to a proxy, the target is a whole URL.
    let url = Url::parse(&lock(state).url).unwrap().join(request.url()).unwrap();
    let caller = header(&request, "Authorization").and_then(|value| identify(&lock(state), value));
    let reply = if url.path().contains("/api/") {
        let call =
            Call { method: request.method().to_string(), url, body: serde_json::from_slice(&body).unwrap_or_default() };
        answer(&mut lock(state), caller, &call)
    } else {
        cgi::serve(state, caller, &request, &url, body)
    };
    let mut response = Response::from_data(reply.body).with_status_code(reply.status);
    for (name, value) in reply.headers {
        response.add_header(Header::from_bytes(name, value).unwrap());
    }
    // A client that was killed reads no answer.
    let _ = request.respond(response);
}

fn header<'a>(request: &'a tiny_http::Request, name: &'static str) -> Option<&'a str> {
    request.headers().iter().find(|header| header.field.equiv(name)).map(|header| header.value.as_str())
}

fn identify(state: &State, authorization: &str) -> Option<Caller> {
    let (scheme, value) = authorization.split_once(' ')?;
    let token = if scheme.eq_ignore_ascii_case("basic") {
        String::from_utf8(BASE64_STANDARD.decode(value).ok()?).ok()?.split_once(':')?.1.to_owned()
    } else {
        value.to_owned()
    };
    match token.as_str() {
        Github::TOKEN => Some(Caller::User { login: BOT, writes: true }),
        Github::READ_ONLY_TOKEN => Some(Caller::User { login: BOT, writes: false }),
        Github::PERSON_TOKEN => Some(Caller::User { login: PERSON, writes: true }),
        Github::ACTIONS_TOKEN => Some(Caller::Installation { login: "github-actions[bot]" }),
        Github::INSTALLATION_TOKEN => Some(Caller::Installation { login: Github::APP_LOGIN }),
        signed => {
            let rules = jsonwebtoken::Validation::new(jsonwebtoken::Algorithm::RS256);
            let claims = jsonwebtoken::decode::<Value>(signed, state.app_key.as_ref()?, &rules).ok()?.claims;
            (claims["iss"].to_string().trim_matches('"').parse() == Ok(Github::APP_ID)).then_some(Caller::App)
        }
    }
}

fn answer(state: &mut State, caller: Option<Caller>, call: &Call) -> Reply {
    let Some(caller) = caller else { return Reply::error(401, "Bad credentials") };
    let mut fault = None;
    if caller.login() != PERSON {
        state.requests.push(format!("{} {}", call.method, call.path()));
        match &mut state.writes_left {
            Some(0) => return Reply::error(503, "Service Unavailable"),
            Some(left) if call.method != "GET" => *left -= 1,
            _ => {}
        }
        let index =
            state.faults.iter().position(|(method, end, _)| *method == call.method && call.path().ends_with(end));
        fault = index.map(|index| state.faults.remove(index).2);
    }
    match fault {
        None => perform(state, caller, call),
        Some(Fault::ErrorBefore) => Reply::error(502, "Server Error"),
        Some(Fault::ErrorAfter) => Reply { status: 502, body: Vec::new(), ..perform(state, caller, call) },
        Some(Fault::RetryAfter(status, seconds)) => {
            Reply::error(status, "You have exceeded a secondary rate limit").with("retry-after", seconds)
        }
        Some(Fault::QuotaSpent(seconds)) => Reply::error(403, "API rate limit exceeded")
            .with("x-ratelimit-remaining", 0)
            .with("x-ratelimit-reset", jiff::Timestamp::now().as_second() + seconds),
    }
}

fn perform(state: &mut State, caller: Caller, call: &Call) -> Reply {
    if let Some((_, api)) = state.dialect.api.clone().filter(|(path, _)| call.url.path().starts_with(path)) {
        return api(state, caller, call);
    }
    if call.url.path() == "/api/graphql" {
        return graphql::answer(state, caller, &call.body);
    }
    let reply = rest::answer(state, caller, call);
    if let Some(description) = openapi::Description::installed() {
        let body = serde_json::from_slice(&reply.body).unwrap_or_default();
        state.mismatches.extend(description.check(&call.method, &call.url, &call.body, reply.status, &body));
    }
    reply
}

impl Caller {
    pub fn login(self) -> &'static str {
        match self {
            Self::User { login, .. } | Self::Installation { login } => login,
            Self::App => Github::APP_LOGIN,
        }
    }

    pub fn writes(self) -> bool {
        matches!(self, Self::User { writes: true, .. } | Self::Installation { .. })
    }
}

impl Call {
    fn path(&self) -> &str {
        self.url.path().trim_start_matches("/api/v3")
    }

    pub fn query(&self, name: &str) -> Option<String> {
        self.url.query_pairs().find(|(key, _)| key == name).map(|(_, value)| value.into_owned())
    }
}

impl Reply {
    pub fn json(status: u16, body: &Value) -> Self {
        Self { status, headers: Vec::new(), body: body.to_string().into() }.with("Content-Type", "application/json")
    }

    fn error(status: u16, message: &str) -> Self {
        Self::json(status, &json!({"message": message, "documentation_url": "https://docs.github.com/rest"}))
    }

    fn with(mut self, name: &str, value: impl ToString) -> Self {
        self.headers.push((name.into(), value.to_string()));
        self
    }
}

fn full_name() -> String {
    format!("{OWNER}/{}", Github::REPOSITORY)
}
