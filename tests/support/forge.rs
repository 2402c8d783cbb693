//! One repository on a test forge, and what a person can do to it. The same tests run on Gitea and on both fakes.

use std::path::Path;
use std::process::Command;

use serde_json::{Value, json};

use super::gitea::Gitea;
use super::github::{Github, Requirement};
use super::gitlab::Gitlab;

pub const OWNER: &str = "acme";
/// The account behind `TestForge::token`.
pub const BOT: &str = "sizing-bot";
/// The account that the methods of `TestForge` act as.
pub const PERSON: &str = "maintainer";

/// Makes the tests `NAME::github`, `NAME::gitlab` and `NAME::gitea` from each `fn NAME(forge: &TestForge)`.
#[macro_export]
macro_rules! on_every_forge {
    ($($name:ident),+ $(,)?) => {$(
        mod $name {
            #[test]
            fn github() {
                super::$name(&$crate::support::forge::TestForge::github());
            }

            #[test]
            fn gitlab() {
                super::$name(&$crate::support::forge::TestForge::gitlab());
            }

            #[test]
            #[ignore = "needs gitea; run scripts/test"]
            fn gitea() {
                super::$name(&$crate::support::forge::TestForge::gitea());
            }
        }
    )+};
}

/// A private, empty repository whose default branch is `main`.
pub struct TestForge {
    /// The value for `--forge`.
    pub kind: &'static str,
    pub api_url: String,
    /// Without credentials.
    pub git_url: String,
    /// The repository's name under `OWNER`.
    pub name: String,
    pub token: String,
    /// Also `BOT`'s.
    pub read_only_token: String,
    person_token: String,
    server: Server,
    gitlab: Option<Gitlab>,
}

enum Server {
    /// The fake, which stands for GitLab too.
    Github(Github),
    Gitea(&'static Gitea),
}

/// A pull request as a person sees it.
#[derive(Debug, Clone, PartialEq)]
pub struct Pull {
    pub number: u64,
    pub title: String,
    pub body: String,
    pub author: String,
    pub branch: String,
    pub head_sha: String,
    pub base: String,
    pub labels: Vec<String>,
    pub reviewers: Vec<String>,
    pub draft: bool,
    pub open: bool,
    pub merged: bool,
}

impl TestForge {
    /// On a fake of its own.
    pub fn github() -> Self {
        Self::on_fake(Github::start())
    }

    /// On a fake of its own.
    pub fn gitlab() -> Self {
        let (gitlab, fake) = Gitlab::start();
        let (api_url, git_url) = (gitlab.api_url.clone(), format!("{}.git", gitlab.project_url));
        Self { kind: "gitlab", api_url, git_url, gitlab: Some(gitlab), ..Self::on_fake(fake) }
    }

    fn on_fake(github: Github) -> Self {
        Self {
            kind: "github",
            api_url: format!("{}/api/v3", github.url),
            git_url: format!("{}/{OWNER}/{}.git", github.url, Github::REPOSITORY),
            name: Github::REPOSITORY.into(),
            token: Github::TOKEN.into(),
            read_only_token: Github::READ_ONLY_TOKEN.into(),
            person_token: Github::PERSON_TOKEN.into(),
            server: Server::Github(github),
            gitlab: None,
        }
    }

    /// On the Gitea that the tests of a run share.
    pub fn gitea() -> Self {
        let gitea = Gitea::shared();
        let name = gitea.new_repository();
        Self {
            kind: "gitea",
            api_url: format!("{}/api/v1", gitea.url),
            git_url: format!("{}/{OWNER}/{name}.git", gitea.url),
            name,
            token: gitea.token.clone(),
            read_only_token: gitea.read_only_token.clone(),
            person_token: gitea.person_token.clone(),
            server: Server::Gitea(gitea),
            gitlab: None,
        }
    }

    /// The fake, to play faults on.
    pub fn fake(&self) -> &Github {
        let Server::Github(github) = &self.server else { panic!("only a fake plays faults") };
        github
    }

    /// What only the GitLab fake has.
    pub fn lab(&self) -> &Gitlab {
        self.gitlab.as_ref().expect("this is not GitLab")
    }

    /// The flags that choose this forge.
    pub fn flags(&self) -> [&str; 4] {
        ["--forge", self.kind, "--api-url", &self.api_url]
    }

    /// The git URL with the person's credentials in it.
    pub fn person_url(&self) -> String {
        self.git_url.replace("://", &format!("://{PERSON}:{}@", self.person_token))
    }

    /// Pushes from a local repository, and waits until the forge has noticed.
    pub fn push(&self, directory: &Path, refspecs: &[&str]) {
        git(directory, &[&["push", "--quiet", &self.person_url()], refspecs].concat());
        self.settle();
    }

    /// Waits for the work that Gitea does after a push. Call it between two runs of the bot.
    pub fn settle(&self) {
        if let Server::Gitea(gitea) = self.server {
            gitea.flush();
        }
    }

    /// All of them, oldest first.
    pub fn pulls(&self) -> Vec<Pull> {
        let mut pulls = Vec::new();
        for page in 1.. {
            let listed = self.expect("GET", &format!("pulls?state=all&page={page}"), Value::Null);
            if listed.as_array().unwrap().is_empty() {
                break;
            }
            pulls.extend(listed.as_array().unwrap().iter().map(Pull::from));
        }
        pulls.sort_by_key(|pull| pull.number);
        pulls
    }

    pub fn open_pulls(&self) -> Vec<Pull> {
        self.pulls().into_iter().filter(|pull| pull.open).collect()
    }

    pub fn pull(&self, number: u64) -> Pull {
        Pull::from(&self.expect("GET", &format!("pulls/{number}"), Value::Null))
    }

    /// The author and the text of each, oldest first.
    pub fn comments(&self, number: u64) -> Vec<(String, String)> {
        let comments = self.expect("GET", &format!("issues/{number}/comments?per_page=100"), Value::Null);
        comments.as_array().unwrap().iter().map(|it| (text(&it["user"]["login"]), text(&it["body"]))).collect()
    }

    pub fn open(&self, branch: &str, base: &str, title: &str, body: &str) -> u64 {
        let fields = json!({"head": branch, "base": base, "title": title, "body": body});
        self.expect("POST", "pulls", fields)["number"].as_u64().unwrap()
    }

    pub fn comment(&self, number: u64, body: &str) {
        self.expect("POST", &format!("issues/{number}/comments"), json!({"body": body}));
    }

    /// Sets any of `title`, `body`, `base` and `state`.
    pub fn edit(&self, number: u64, fields: Value) {
        self.expect("PATCH", &format!("pulls/{number}"), fields);
    }

    pub fn close(&self, number: u64) {
        self.edit(number, json!({"state": "closed"}));
    }

    /// Squashes it onto its base with its title as the whole message, and leaves its branch.
    pub fn merge(&self, number: u64) {
        self.settle();
        let path = format!("pulls/{number}/merge");
        match self.server {
            Server::Github(_) => {
                drop(self.expect("PUT", &path, json!({"merge_method": "squash", "commit_message": ""})))
            }
            // Gitea refuses while it is still looking for conflicts.
            Server::Gitea(_) => super::gitea::wait_for("the merge", || {
                let (status, reply) = self.request("POST", &path, json!({"Do": "squash"}));
                assert!(status == 200 || reply.to_string().contains("try again later"), "{status} {reply}");
                status == 200
            }),
        }
        self.settle();
    }

    /// What the button "Update branch" does.
    pub fn update_branch(&self, number: u64) {
        match self.server {
            Server::Gitea(_) => super::gitea::wait_for("the update", || {
                self.request("POST", &format!("pulls/{number}/update"), Value::Null).0 == 200
            }),
            _ => drop(self.expect("PUT", &format!("pulls/{number}/update-branch"), json!({}))),
        }
        self.settle();
    }

    /// The number, the title and the description of each issue that is no pull request, oldest first.
    pub fn issues(&self) -> Vec<(u64, String, String)> {
        let listed = self.expect("GET", "issues?state=all", Value::Null);
        let issues = listed.as_array().unwrap().iter().filter(|issue| issue["pull_request"].is_null());
        let mut issues =
            Vec::from_iter(issues.map(|it| (it["number"].as_u64().unwrap(), text(&it["title"]), text(&it["body"]))));
        issues.sort();
        issues
    }

    pub fn open_issue(&self, title: &str, body: &str) {
        self.expect("POST", "issues", json!({"title": title, "body": body}));
    }

    /// Sets `body` or `state`.
    pub fn edit_issue(&self, number: u64, fields: Value) {
        self.expect("PATCH", &format!("issues/{number}"), fields);
    }

    /// Which closes its pull request.
    pub fn delete_branch(&self, branch: &str) {
        let scratch = tempfile::tempdir().unwrap();
        git(scratch.path(), &["init", "--quiet", "--bare"]);
        self.push(scratch.path(), &[&format!(":refs/heads/{branch}")]);
    }

    pub fn set_default_branch(&self, branch: &str) {
        match &self.server {
            Server::Github(github) => github.set_default_branch(branch),
            Server::Gitea(_) => drop(self.expect("PATCH", "", json!({"default_branch": branch}))),
        }
    }

    /// Makes merges into `main` need an approval, which gives auto-merge something to wait for. Pushes stay allowed.
    pub fn require_approval(&self) {
        match &self.server {
            Server::Github(github) => github.require(Requirement::Approval, false),
            Server::Gitea(_) => {
                let rule = json!({"rule_name": "main", "required_approvals": 1, "enable_push": true});
                self.expect("POST", "branch_protections", rule);
            }
        }
    }

    /// Whether the forge's own auto-merge is on.
    pub fn auto_merges(&self, number: u64) -> bool {
        if let Server::Github(_) = self.server {
            return !self.expect("GET", &format!("pulls/{number}"), Value::Null)["auto_merge"].is_null();
        }
        let timeline = self.expect("GET", &format!("issues/{number}/timeline?limit=50"), Value::Null);
        let mut kinds = timeline.as_array().into_iter().flatten().map(|event| text(&event["type"]));
        kinds.rfind(|kind| kind.ends_with("scheduled_merge")).is_some_and(|kind| kind == "pull_scheduled_merge")
    }

    /// Presses GitLab's "Cancel auto-merge".
    pub fn cancel_auto_merge(&self, number: u64) {
        let url =
            format!("{}/projects/42/merge_requests/{number}/cancel_merge_when_pipeline_succeeds", self.lab().api_url);
        assert_eq!(request("POST", &url, &self.person_token, Value::Null).unwrap().1["status"], "success");
    }

    /// Calls the API as the person, at a path under the repository's. `Value::Null` sends no body.
    pub fn request(&self, method: &str, path: &str, body: Value) -> (u16, Value) {
        let api_url = if self.gitlab.is_some() { format!("{}/api/v3", self.fake().url) } else { self.api_url.clone() };
        request(method, &format!("{api_url}/repos/{OWNER}/{}/{path}", self.name), &self.person_token, body).unwrap()
    }

    fn expect(&self, method: &str, path: &str, body: Value) -> Value {
        let (status, reply) = self.request(method, path, body);
        assert!(status < 300, "{method} {path}: {status} {reply}");
        reply
    }
}

impl From<&Value> for Pull {
    fn from(pull: &Value) -> Self {
        let each =
            |list: &str, key: &str| pull[list].as_array().into_iter().flatten().map(|it| text(&it[key])).collect();
        Self {
            number: pull["number"].as_u64().unwrap(),
            title: text(&pull["title"]),
            body: text(&pull["body"]),
            author: text(&pull["user"]["login"]),
            // The label outlives the branch. GitHub starts it with the owner.
            branch: text(&pull["head"]["label"]).rsplit(':').next().unwrap().to_owned(),
            head_sha: text(&pull["head"]["sha"]),
            base: text(&pull["base"]["ref"]),
            labels: each("labels", "name"),
            reviewers: each("requested_reviewers", "login"),
            draft: pull["draft"] == true,
            open: pull["state"] == "open",
            merged: !pull["merged_at"].is_null(),
        }
    }
}

pub(super) fn text(value: &Value) -> String {
    value.as_str().unwrap_or_default().to_owned()
}

/// Runs git as the person, with none of the user's settings, and gives what it printed.
pub fn git(directory: &Path, arguments: &[&str]) -> String {
    let output = Command::new("git")
        .current_dir(directory)
        .args(["-c", &format!("user.name={PERSON}"), "-c", &format!("user.email={PERSON}@example.com")])
        .args(arguments)
        .envs([
            ("GIT_CONFIG_GLOBAL", "/dev/null"),
            ("GIT_CONFIG_NOSYSTEM", "1"),
            ("GIT_TERMINAL_PROMPT", "0"),
            ("no_proxy", "*"),
        ])
        .output()
        .unwrap();
    assert!(output.status.success(), "git {arguments:?}: {}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap().trim_end().to_owned()
}

pub(super) fn request(method: &str, url: &str, token: &str, body: Value) -> reqwest::Result<(u16, Value)> {
    // Loopback needs no certificates, and loading the system's takes longer than the request.
    let client = reqwest::Client::builder().no_proxy().tls_certs_only([]).build()?;
    let request = client.request(method.parse().unwrap(), url).bearer_auth(token);
    let request = request.header("X-Gitea-Internal-Auth", format!("Bearer {token}"));
    let request = if body.is_null() { request } else { request.json(&body) };
    tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap().block_on(async {
        let response = request.send().await?;
        Ok((response.status().as_u16(), serde_json::from_slice(&response.bytes().await?).unwrap_or_default()))
    })
}
