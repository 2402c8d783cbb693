//! The action's own steps, as a runner would run them, against the GitHub fake.

use std::collections::BTreeMap;
use std::path::Path;
use std::process::Command;

use serde_json::Value;
use sha2::{Digest, Sha256};

use super::{PROJECT, hosted_app, hungry_vpas};
use crate::harness::{Repo, Run, container, deployment, write_script, yaml};
use crate::support::forge::{OWNER, TestForge};
use crate::support::github::Github;
use crate::support::keys;

const BINARY: (&str, &str) = ("inputs.binary", env!("CARGO_BIN_EXE_rightsizer"));
const TAG: &str = concat!("v", env!("CARGO_PKG_VERSION"));
const PLATFORMS: [&str; 4] = ["linux-amd64", "linux-arm64", "darwin-amd64", "darwin-arm64"];

/// Stands in for the internet: serves each URL's last segment from the folder `downloads`.
const CURL: &str = r#"while [ $# -gt 1 ]; do [ "$1" = --output ] && output=$2; shift; done
if cp "$(dirname "$0")/../downloads/${1##*/}" "$output" 2>/dev/null; then printf 200; else printf 404; fi"#;

/// A job whose workspace is `repo`.
struct Job<'a> {
    repo: &'a Repo,
    action: Value,
    /// The values of expressions, such as `inputs.token`.
    context: BTreeMap<String, String>,
    variables: Vec<(&'static str, String)>,
}

impl<'a> Job<'a> {
    fn new(repo: &'a Repo, given: &[(&str, &str)]) -> Self {
        let action: Value =
            serde_yaml::from_slice(&std::fs::read(format!("{PROJECT}/action/action.yml")).unwrap()).unwrap();
        let inputs = action["inputs"].as_object().unwrap().iter();
        let mut context: BTreeMap<_, _> = inputs
            .map(|(name, input)| (format!("inputs.{name}"), input["default"].as_str().unwrap().to_owned()))
            .collect();
        let runner = [
            ("github.token", Github::ACTIONS_TOKEN),
            ("github.action_repository", "a/rightsizer"),
            ("github.action_ref", "main"),
        ];
        context.extend(runner.iter().chain(given).map(|(name, value)| (name.to_string(), value.to_string())));
        write_script(&repo.beside("bin/curl"), CURL);
        std::fs::create_dir_all(repo.beside("downloads")).unwrap();
        std::fs::write(repo.beside("summary"), "").unwrap();
        let path = format!("{}:{}", repo.beside("bin").display(), std::env::var("PATH").unwrap());
        Self { repo, action, context, variables: vec![("PATH", path)] }
    }

    fn on(mut self, forge: &TestForge) -> Self {
        self.variables.push(("GITHUB_SERVER_URL", forge.fake().url.clone()));
        self.variables.push(("GITHUB_REPOSITORY", format!("{OWNER}/{}", forge.name)));
        self
    }

    /// Only a whole expression that names one value, which is all that a thin action needs.
    fn evaluate(&self, expression: &Value) -> String {
        let name = expression.as_str().unwrap().strip_prefix("${{ ").unwrap().strip_suffix(" }}").unwrap();
        self.context.get(name).unwrap_or_else(|| panic!("nothing set {name}")).clone()
    }

    fn step(&mut self, index: usize) -> Run {
        let (step, outputs) = (self.action["runs"]["steps"][index].clone(), self.repo.beside("outputs"));
        std::fs::write(&outputs, "").unwrap();
        let mut bash = Command::new(which::which(step["shell"].as_str().unwrap()).unwrap());
        bash.args(["--noprofile", "--norc", "-eo", "pipefail", "-c", step["run"].as_str().unwrap()]);
        bash.current_dir(self.repo.path()).env_clear().envs(self.variables.clone()).env("GITHUB_ACTIONS", "true");
        bash.env("GITHUB_ACTION_PATH", format!("{PROJECT}/action")).env("GITHUB_WORKSPACE", self.repo.path());
        bash.env("GITHUB_OUTPUT", &outputs).env("GITHUB_STEP_SUMMARY", self.repo.beside("summary"));
        bash.env("RUNNER_TEMP", self.repo.beside("")).env("HOME", self.repo.beside(""));
        let run = Run::of(
            bash.envs(step["env"].as_object().unwrap().iter().map(|(name, value)| (name, self.evaluate(value)))),
        );
        for (name, value) in std::fs::read_to_string(outputs).unwrap().lines().map(|line| line.split_once('=').unwrap())
        {
            self.context.insert(format!("steps.{}.outputs.{name}", step["id"].as_str().unwrap()), value.to_owned());
        }
        run
    }

    fn run(&mut self) -> Run {
        self.step(0).exits(0);
        self.step(1)
    }

    fn output(&self, name: &str) -> String {
        self.evaluate(&self.action["outputs"][name]["value"])
    }

    fn summary(&self) -> String {
        std::fs::read_to_string(self.repo.beside("summary")).unwrap()
    }
}

/// Publishes a release of the commit `abc123`, whose program only says "released".
fn publish_release(repo: &Repo) {
    write_script(&repo.beside("packed/rightsizer"), "echo released");
    let (mut tar, mut sums) = (Command::new("tar"), String::new());
    Run::of(tar.current_dir(repo.beside("packed")).args(["-czf", "archive", "rightsizer"])).exits(0);
    let archive = std::fs::read(repo.beside("packed/archive")).unwrap();
    for name in PLATFORMS.map(|platform| format!("rightsizer-{platform}.tar.gz")) {
        std::fs::write(repo.beside("downloads").join(&name), &archive).unwrap();
        sums += &format!("{:x}  {name}\n", Sha256::digest(&archive));
    }
    std::fs::write(repo.beside("downloads/SHA256SUMS"), sums).unwrap();
    std::fs::write(repo.beside("downloads/COMMIT"), "abc123\n").unwrap();
}

#[test]
#[ignore = "needs kustomize and helm; run scripts/test"]
fn opens_pull_requests_and_reports_them() {
    let (forge, repo) = hosted_app();
    let args = format!("--snapshot {}\n--env prod", repo.snapshot(&hungry_vpas()));
    let mut job = Job::new(&repo, &[BINARY, ("inputs.args", &args)]).on(&forge);
    job.run().exits(0).says(&["will not start by themselves"]);

    assert!(
        matches!(&forge.pulls()[..], [pull] if pull.author == "github-actions[bot]" && pull.branch.contains("prod"))
    );
    assert_eq!(job.output("changes"), "1");
    assert_eq!(job.output("pull-requests"), format!(r#"["{}/{OWNER}/{}/pull/1"]"#, forge.fake().url, forge.name));
    let report: Value = serde_json::from_slice(&std::fs::read(job.output("report")).unwrap()).unwrap();
    assert_eq!(report["changes"][0]["to"], "400m");
    assert!(job.summary().contains("400m"), "{}", job.summary());
}

#[test]
#[ignore = "needs kustomize and helm; run scripts/test"]
fn signs_with_the_key_that_it_is_given() {
    let (forge, repo) = hosted_app();
    let key = keys::generate(&repo.beside("key"), &["-t", "ed25519"]);
    let args = format!("--snapshot {} --env prod", repo.snapshot(&hungry_vpas()));
    let inputs = [BINARY, ("inputs.args", &args), ("inputs.signing-key", &std::fs::read_to_string(&key).unwrap())];
    Job::new(&repo, &inputs).on(&forge).run().exits(0).says(&["no account that could own the key"]);
    repo.git(&["fetch", "-q", &forge.person_url(), &forge.pull(1).branch]);
    keys::verify(repo.path(), "FETCH_HEAD", &key);
}

#[test]
#[ignore = "needs kustomize and helm; run scripts/test"]
fn reviews_a_pull_request() {
    let (forge, repo) = hosted_app();
    repo.git(&["remote", "add", "origin", &forge.git_url]);
    repo.git(&["update-ref", "refs/remotes/origin/main", "main"]);
    repo.git(&["switch", "-qc", "feature"]);
    repo.write("base/app.yaml", &yaml(&[deployment("web", &[container("app", "2/512Mi", "1/-")])]))
        .commit("Ask for too much");
    forge.push(repo.path(), &["feature"]);
    let number = forge.open("feature", "main", "More CPU", "");
    std::fs::write(
        repo.beside("event.json"),
        format!(r#"{{"number": {number}, "pull_request": {{"number": {number}}}}}"#),
    )
    .unwrap();

    let mut job = Job::new(&repo, &[BINARY, ("inputs.command", "review"), ("inputs.comment", "true")]).on(&forge);
    job.variables.extend([
        ("GITHUB_BASE_REF", "main".to_owned()),
        ("GITHUB_REF", format!("refs/pull/{number}/merge")),
        ("GITHUB_EVENT_PATH", repo.beside("event.json").display().to_string()),
    ]);
    job.run().exits(3).says(&["::error file=base/app.yaml"]);
    assert_eq!((&*job.output("changes"), &*job.output("pull-requests")), ("4", "[]"));
    assert_eq!(job.summary().matches("## ").count(), forge.comments(number)[0].1.matches("## ").count());
    assert!(job.summary().contains("invalid"), "{}", job.summary());
}

#[test]
#[ignore = "needs kustomize and helm; run scripts/test"]
fn inputs_are_never_code() {
    let repo = Repo::new();
    write_script(&repo.beside("echo"), r#"printf '<%s>' "$@""#);
    let echo = repo.write("file", "").beside("echo").display().to_string();
    let inputs = [
        ("inputs.binary", &*echo),
        ("inputs.repo", "$(touch a)"),
        ("inputs.base", "-x; touch b"),
        ("inputs.args", "* `touch c`"),
    ];
    Job::new(&repo, &inputs).run().exits(0).says(&["<--repo=$(touch a)><--base=-x; touch b><*><`touch><c`>"]);
    assert_eq!(repo.git(&["status", "--porcelain"]), "?? file");
    Job::new(&repo, &[inputs[0], ("inputs.command", "apply")]).run().exits(2).says(&["run, review or plan"]);
}

#[test]
#[ignore = "needs kustomize and helm; run scripts/test"]
fn installs_the_release_of_its_own_revision_or_builds_it() {
    let repo = Repo::new();
    let job = |reference| Job::new(&repo, &[("github.action_ref", reference), ("inputs.command", "plan")]);
    let cargo = r#"while [ "$1" != --root ]; do shift; done
printf '#!/bin/sh\necho built in %s\n' "$PWD" >"$2/bin/rightsizer" && chmod +x "$2/bin/rightsizer""#;
    write_script(&repo.beside("bin/cargo"), cargo);
    job(TAG).run().exits(0).says(&[&format!("built in {PROJECT}")]);

    publish_release(&repo);
    job(TAG).run().exits(0).says(&["released"]);
    job("abc123").run().exits(0).says(&["released"]);
    job("def456").run().exits(0).says(&["built in"]);

    for platform in PLATFORMS {
        std::fs::write(repo.beside(&format!("downloads/rightsizer-{platform}.tar.gz")), "something else").unwrap();
    }
    job(TAG).step(0).exits(1).says(&["SHA-256", "nothing of it was installed"]);
}

#[test]
fn a_missing_tool_is_fetched_and_must_have_its_pinned_checksum() {
    let repo = Repo::new();
    let mut job = Job::new(&repo, &[BINARY]);
    write_script(
        &repo.beside("bin/curl"),
        r#"while [ "$1" != --output ]; do shift; done; echo other >"$2"; printf 200"#,
    );
    for program in ["bash", "dirname", "uname", "mktemp", "mkdir", "sed", "install", "rm", "sha256sum", "shasum"] {
        if let Ok(found) = which::which(program) {
            std::os::unix::fs::symlink(found, repo.beside("bin").join(program)).unwrap();
        }
    }
    job.variables = vec![("PATH", repo.beside("bin").display().to_string())];
    job.step(0).exits(1).says(&["/kustomize_v", "nothing of it was installed"]);
    write_script(&repo.beside("bin/kustomize"), "");
    job.step(0).exits(1).says(&["/helm-v", "nothing of it was installed"]);
}

#[test]
#[ignore = "needs actionlint and zizmor; run scripts/test"]
fn the_workflows_and_the_action_pass_the_linters() {
    let files =
        [".github/workflows", "templates"].map(|folder| std::fs::read_dir(Path::new(PROJECT).join(folder)).unwrap());
    let files = files.into_iter().flatten().map(|entry| entry.unwrap().path());
    let workflows: Vec<_> = files.filter(|file| file.extension().is_some_and(|extension| extension == "yml")).collect();
    assert_eq!(workflows.len(), 4);
    let mut zizmor = Command::new("zizmor");
    zizmor.args(["--offline", "--strict-collection", "--persona", "pedantic", "action/action.yml"]);
    Run::of(zizmor.args(&workflows).current_dir(PROJECT)).exits(0);

    // actionlint checks an action, and the inputs that a workflow gives it, only if the action is local.
    let repo = Repo::new();
    repo.write("action/action.yml", &std::fs::read_to_string(format!("{PROJECT}/action/action.yml")).unwrap());
    for file in workflows {
        let text = std::fs::read_to_string(&file).unwrap().replace("OWNER/rightsizer/action@COMMIT", "./action");
        repo.write(&format!(".github/workflows/{}", file.file_name().unwrap().display()), &text);
    }
    Run::of(Command::new("actionlint").current_dir(repo.path())).exits(0);
}

#[test]
#[ignore = "needs prometheus, kustomize and helm; run scripts/test"]
fn it_takes_prometheus_with_quotes_and_spaces() {
    let repo = Repo::with_overlays(&[deployment("web", &[container("app", "4/8Gi", "")])]);
    let (url, args) = (crate::prometheus::prometheus().url(), format!("--snapshot {}", repo.snapshot(&[])));
    let inputs = [
        BINARY,
        ("inputs.command", "plan"),
        ("inputs.args", &args),
        ("inputs.prometheus", &url),
        ("inputs.prometheus-selector", "cluster = \"eu\"\n"),
        ("inputs.prometheus-headers", "X-Scope-OrgID: shop\nX-Other: a b"),
        ("inputs.prometheus-token", "made-up"),
    ];
    Job::new(&repo, &inputs).run().exits(0).says(&["220m", "628Mi"]);
}
