//! A real Gitea on loopback, which all the tests of a run share. Tests use it through `forge::TestForge`.

use std::path::{Path, PathBuf};
use std::sync::OnceLock;
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::forge::{BOT, OWNER, PERSON, request};
use super::keys;
use super::server::{self, Home};

/// Opens the API that Gitea's own subcommands call.
const INTERNAL_TOKEN: &str = "internal-token-for-tests";

#[derive(Serialize, Deserialize)]
pub struct Gitea {
    pub url: String,
    pub token: String,
    pub read_only_token: String,
    pub person_token: String,
    /// A private key whose signatures it accepts.
    pub trusted_key: PathBuf,
    repositories: PathBuf,
}

impl Gitea {
    pub fn shared() -> &'static Self {
        static GITEA: OnceLock<Gitea> = OnceLock::new();
        GITEA.get_or_init(|| server::shared("gitea", |home| Self::start(&home)))
    }

    fn start(home: &Home) -> Self {
        let [port] = server::ports();
        let trusted_key = keys::generate(&home.directory.join("key"), &["-t", "ed25519"]);
        keys::generate(&home.directory.join("own-key"), &["-t", "ed25519"]);
        std::fs::write(home.directory.join("app.ini"), settings(&home.directory, port, &keys::public(&trusted_key)))
            .unwrap();
        gitea(home, &["migrate"]);
        let person_token = create_user(home, PERSON, "all");
        let token = create_user(home, BOT, "write:repository,write:issue,read:user");
        let scopes = "read:repository,read:issue,read:user";
        let read_only_token =
            gitea(home, &["admin", "user", "generate-access-token", "-u", BOT, "-t", "read", "--scopes", scopes]);
        // Its hooks start the program again for each push, and collecting garbage is a third of that.
        home.start(&[r#"env GOGC=800 gitea --work-path "$PWD" --config "$PWD/app.ini" web"#.to_owned()]);
        let (url, repositories) = (format!("http://127.0.0.1:{port}"), home.directory.join("data/gitea-repositories"));
        let server = Self { url, token, read_only_token, person_token, trusted_key, repositories };
        wait_for("Gitea", || request("GET", &format!("{}/api/healthz", server.url), "", Value::Null).is_ok());
        server.call("POST", "orgs", json!({"username": OWNER}));
        server
    }

    /// Makes a repository that the bot may write to, and gives its name.
    pub fn new_repository(&self) -> String {
        let name = format!("deploy-{}", fastrand::u64(..));
        self.call(
            "POST",
            &format!("orgs/{OWNER}/repos"),
            json!({"name": name, "private": true, "default_branch": "main"}),
        );
        self.call("PUT", &format!("repos/{OWNER}/{name}/collaborators/{BOT}"), json!({"permission": "write"}));
        // This hook only refuses pushes to `refs/pull/`, and costs a third of every push.
        std::fs::remove_file(self.repositories.join(format!("{OWNER}/{name}.git/hooks/update"))).unwrap();
        name
    }

    /// As `gitea manager flush-queues` does, without the time that the program takes to start.
    pub fn flush(&self) {
        let url = format!("{}/api/internal/manager/flush-queues", self.url);
        let (status, reply) = request("POST", &url, INTERNAL_TOKEN, json!({"Timeout": 60_000_000_000_u64})).unwrap();
        assert_eq!(status, 200, "{reply}");
    }

    fn call(&self, method: &str, path: &str, body: Value) {
        let (status, reply) =
            request(method, &format!("{}/api/v1/{path}", self.url), &self.person_token, body).unwrap();
        assert!(status < 300, "{method} {path}: {status} {reply}");
    }
}

pub fn wait_for(what: &str, is_ready: impl Fn() -> bool) {
    let deadline = Instant::now() + Duration::from_secs(180);
    while !is_ready() {
        assert!(Instant::now() < deadline, "gave up waiting for {what}");
        std::thread::sleep(Duration::from_millis(100));
    }
}

fn create_user(home: &Home, name: &str, scopes: &str) -> String {
    let email = format!("{name}@example.com");
    let account = ["admin", "user", "create", "--username", name, "--email", &email, "--random-password"];
    let token = ["--must-change-password=false", "--access-token", "--access-token-scopes", scopes];
    gitea(home, &[&account[..], &token].concat())
}

/// Runs a subcommand and gives the last word that it printed, which is where a new token is.
fn gitea(home: &Home, arguments: &[&str]) -> String {
    let mut command = home.command("gitea");
    command.arg("--work-path").arg(&home.directory).arg("--config").arg(home.directory.join("app.ini"));
    let output = command.args(arguments).output().unwrap();
    let printed = String::from_utf8_lossy(&output.stdout);
    assert!(output.status.success(), "gitea {arguments:?}: {printed}{}", String::from_utf8_lossy(&output.stderr));
    printed.split_whitespace().last().unwrap_or_default().to_owned()
}

fn settings(directory: &Path, port: u16, trusted_key: &str) -> String {
    let directory = directory.display();
    // Containers for CI run as root. Pages are small so that a few pull requests make a second one.
    format!(
        "I_AM_BEING_UNSAFE_RUNNING_AS_ROOT = true
WORK_PATH = {directory}
[server]
HTTP_ADDR = 127.0.0.1
HTTP_PORT = {port}
ROOT_URL = http://127.0.0.1:{port}/
DISABLE_SSH = true
OFFLINE_MODE = true
[database]
DB_TYPE = sqlite3
PATH = {directory}/gitea.db
SQLITE_JOURNAL_MODE = WAL
SQLITE_TIMEOUT = 60000
[security]
INSTALL_LOCK = true
INTERNAL_TOKEN = {INTERNAL_TOKEN}
[repository.signing]
TRUSTED_SSH_KEYS = {trusted_key}
SIGNING_FORMAT = ssh
SIGNING_KEY = {directory}/own-key.pub
SIGNING_NAME = Gitea
SIGNING_EMAIL = gitea@example.com
MERGES = commitssigned
[api]
MAX_RESPONSE_ITEMS = 3
[queue]
TYPE = channel
[indexer]
ISSUE_INDEXER_TYPE = db
[actions]
ENABLED = false
[cron.update_checker]
ENABLED = false
[log]
LEVEL = Error
"
    )
}
