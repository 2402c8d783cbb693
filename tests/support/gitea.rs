//! A real Gitea on loopback, started once for each test binary. Tests use it through `forge::TestForge`.

use std::net::TcpListener;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::OnceLock;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, Instant};

use serde_json::{Value, json};

use super::forge::{BOT, OWNER, PERSON, request};

/// Statics are never dropped. This shell outlives the tests just long enough to see its input close, and clean up.
const SUPERVISOR: &str = r#"trap '' INT
gitea --config "$1/app.ini" web >"$1/web.log" 2>&1 &
read -r _; kill -9 $!; wait; rm -rf "$1""#;

pub struct Gitea {
    pub url: String,
    pub token: String,
    pub read_only_token: String,
    pub person_token: String,
    directory: PathBuf,
    repositories: AtomicUsize,
    supervisor: Child,
}

impl Gitea {
    pub fn shared() -> &'static Self {
        static GITEA: OnceLock<Gitea> = OnceLock::new();
        GITEA.get_or_init(Self::start)
    }

    fn start() -> Self {
        which::which("gitea").expect("gitea is not on PATH; run scripts/test");
        let directory = tempfile::Builder::new().prefix("rightsizer-gitea-").tempdir().unwrap().keep();
        let port = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
        std::fs::write(directory.join("app.ini"), settings(&directory, port)).unwrap();
        gitea(&directory, &["migrate"]);
        let person_token = create_user(&directory, PERSON, "all");
        let token = create_user(&directory, BOT, "write:repository,write:issue,read:user");
        let scopes = "read:repository,read:issue,read:user";
        let read_only_token =
            gitea(&directory, &["admin", "user", "generate-access-token", "-u", BOT, "-t", "read", "--scopes", scopes]);
        let mut supervisor = command("sh", &directory);
        supervisor.args(["-c", SUPERVISOR, "sh"]).arg(&directory);
        let supervisor = supervisor.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
        let url = format!("http://127.0.0.1:{port}");
        let server = Self { url, token, read_only_token, person_token, directory, repositories: 0.into(), supervisor };
        wait_for("Gitea", || request("GET", &format!("{}/api/healthz", server.url), "", Value::Null).is_ok());
        server.call("POST", "orgs", json!({"username": OWNER}));
        server
    }

    /// Makes a repository that the bot may write to, and gives its name.
    pub fn new_repository(&self) -> String {
        let name = format!("deploy-{}", self.repositories.fetch_add(1, Ordering::Relaxed));
        self.call(
            "POST",
            &format!("orgs/{OWNER}/repos"),
            json!({"name": name, "private": true, "default_branch": "main"}),
        );
        self.call("PUT", &format!("repos/{OWNER}/{name}/collaborators/{BOT}"), json!({"permission": "write"}));
        name
    }

    pub fn flush(&self) {
        gitea(&self.directory, &["manager", "flush-queues"]);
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

fn create_user(directory: &Path, name: &str, scopes: &str) -> String {
    let email = format!("{name}@example.com");
    let account = ["admin", "user", "create", "--username", name, "--email", &email, "--random-password"];
    let token = ["--must-change-password=false", "--access-token", "--access-token-scopes", scopes];
    gitea(directory, &[&account[..], &token].concat())
}

/// Runs a subcommand and gives the last word that it printed, which is where a new token is.
fn gitea(directory: &Path, arguments: &[&str]) -> String {
    let output =
        command("gitea", directory).arg("--config").arg(directory.join("app.ini")).args(arguments).output().unwrap();
    let printed = String::from_utf8_lossy(&output.stdout);
    assert!(output.status.success(), "gitea {arguments:?}: {printed}{}", String::from_utf8_lossy(&output.stderr));
    printed.split_whitespace().last().unwrap_or_default().to_owned()
}

fn command(program: &str, directory: &Path) -> Command {
    let mut command = Command::new(program);
    command.current_dir(directory).env_clear().env("HOME", directory).env("GITEA_WORK_DIR", directory);
    command.envs(["PATH", "USER"].into_iter().filter_map(|name| Some((name, std::env::var_os(name)?))));
    command
}

fn settings(directory: &Path, port: u16) -> String {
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
