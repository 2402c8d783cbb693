//! Runs the built program on temporary repositories, with nothing of the user's in reach.

use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Output};

use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};
use tempfile::TempDir;

/// The program with only `PATH` set: no kubeconfig, token or git identity.
pub fn rightsizer(args: &[&str]) -> Command {
    let mut command = isolated(env!("CARGO_BIN_EXE_rightsizer"));
    // The tests trust no public authority, and reading the system's would be half of a run's time.
    command.env("SSL_CERT_FILE", concat!(env!("CARGO_MANIFEST_DIR"), "/tests/support/no-authority.pem"));
    command.args(args);
    command
}

fn isolated(program: &str) -> Command {
    let home = Path::new(env!("CARGO_TARGET_TMPDIR")).join("empty-home");
    std::fs::create_dir_all(&home).unwrap();
    let mut command = Command::new(program);
    command.env_clear().env("HOME", home).env("GIT_CONFIG_NOSYSTEM", "1");
    command.envs(std::env::var_os("PATH").map(|path| ("PATH", path)));
    command
}

/// Runs git in `directory` as a person, and gives its output.
pub fn git(directory: &Path, args: &[&str]) -> String {
    let mut command = isolated("git");
    command.current_dir(directory).args(["-c", "user.name=Test", "-c", "user.email=test@example.com"]).args(args);
    Run::of(&mut command).exits(0).stdout.trim_end().to_owned()
}

/// A finished process.
#[derive(Debug)]
pub struct Run {
    pub status: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Run {
    pub fn of(command: &mut Command) -> Self {
        let Output { status, stdout, stderr } = command.output().unwrap();
        let text = |bytes| String::from_utf8(bytes).unwrap();
        Self { status: status.code(), stdout: text(stdout), stderr: text(stderr) }
    }

    #[track_caller]
    pub fn exits(self, status: i32) -> Self {
        assert_eq!(self.status, Some(status), "stdout:\n{}\nstderr:\n{}", self.stdout, self.stderr);
        self
    }

    /// Asserts that stdout or stderr holds each of these.
    #[track_caller]
    pub fn says(self, parts: &[&str]) -> Self {
        for part in parts {
            let said = self.stdout.contains(part) || self.stderr.contains(part);
            assert!(said, "no {part:?} in stdout:\n{}\nor stderr:\n{}", self.stdout, self.stderr);
        }
        self
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap_or_else(|error| panic!("{error} in {self:?}"))
    }

    /// The codes of the findings in a JSON report.
    pub fn codes(&self) -> Vec<String> {
        self.json()["findings"].as_array().unwrap().iter().map(|it| it["code"].as_str().unwrap().to_owned()).collect()
    }
}

/// A git repository on `main`, with room beside it for snapshots and remotes.
pub struct Repo {
    scratch: TempDir,
    root: PathBuf,
}

impl Repo {
    pub fn new() -> Self {
        let scratch = TempDir::new().unwrap();
        let root = scratch.path().join("repo");
        git(scratch.path(), &["init", "-q", "-b", "main", "repo"]);
        Self { scratch, root }
    }

    /// `base/app.yaml` with these objects, under `overlays/prod` and `overlays/staging` in namespaces of those names.
    pub fn with_overlays(objects: &[Value]) -> Self {
        let repo = Self::new();
        repo.write("base/app.yaml", &yaml(objects)).write("base/kustomization.yaml", "resources:\n- app.yaml\n");
        for name in ["prod", "staging"] {
            let kustomization = format!("namespace: {name}\nresources:\n- ../../base\n");
            repo.write(&format!("overlays/{name}/kustomization.yaml"), &kustomization);
        }
        repo.commit("Add the app");
        repo
    }

    pub fn path(&self) -> &Path {
        &self.root
    }

    /// A path outside the repository that is removed with it.
    pub fn beside(&self, name: &str) -> PathBuf {
        self.scratch.path().join(name)
    }

    /// Gives a `PATH` on which each of these programs first runs the shell's `line`.
    pub fn wrap(&self, programs: &[&str], line: &str) -> String {
        let (wrappers, path) = (self.beside("wrappers"), std::env::var("PATH").unwrap());
        for name in programs {
            write_script(&wrappers.join(name), &format!("PATH='{path}'\n{line}\nexec {name} \"$@\""));
        }
        format!("{}:{path}", wrappers.display())
    }

    pub fn write(&self, file: &str, text: &str) -> &Self {
        let file = self.root.join(file);
        std::fs::create_dir_all(file.parent().unwrap()).unwrap();
        std::fs::write(file, text).unwrap();
        self
    }

    pub fn read(&self, file: &str) -> String {
        std::fs::read_to_string(self.root.join(file)).unwrap()
    }

    pub fn git(&self, args: &[&str]) -> String {
        git(&self.root, args)
    }

    /// Commits everything, and gives the commit's id.
    pub fn commit(&self, message: &str) -> String {
        self.git(&["add", "-A"]);
        self.git(&["commit", "-q", "--allow-empty", "-m", message]);
        self.git(&["rev-parse", "HEAD"])
    }

    pub fn is_clean(&self) -> bool {
        self.git(&["status", "--porcelain"]).is_empty()
    }

    /// Saves objects beside the repository, and gives the path for `--snapshot`. A second call replaces them.
    pub fn snapshot(&self, objects: &[Value]) -> String {
        let file = self.beside("cluster.json");
        std::fs::write(&file, json!({ "apiVersion": "v1", "kind": "List", "items": objects }).to_string()).unwrap();
        file.to_str().unwrap().to_owned()
    }

    /// The program, with the repository as its working directory.
    pub fn command(&self, args: &[&str]) -> Command {
        let mut command = rightsizer(args);
        command.current_dir(&self.root);
        command
    }

    pub fn run(&self, args: &[&str]) -> Run {
        Run::of(&mut self.command(args))
    }
}

pub fn yaml(objects: &[Value]) -> String {
    objects.iter().map(|object| serde_yaml::to_string(object).unwrap()).collect::<Vec<_>>().join("---\n")
}

/// `250m/512Mi` as a resource list. `-` leaves one out.
pub fn amounts(pair: &str) -> Value {
    let named = ["cpu", "memory"].into_iter().zip(pair.split('/'));
    named.filter(|(_, amount)| !["", "-"].contains(amount)).collect()
}

/// `requests` and `limits` are pairs such as `250m/512Mi`, or empty.
pub fn container(name: &str, requests: &str, limits: &str) -> Value {
    let mut container = json!({ "name": name, "image": format!("example.com/{name}:1") });
    for (side, pair) in [("requests", requests), ("limits", limits)] {
        if !pair.is_empty() {
            container["resources"][side] = amounts(pair);
        }
    }
    container
}

pub fn deployment(name: &str, containers: &[Value]) -> Value {
    json!({
        "apiVersion": "apps/v1",
        "kind": "Deployment",
        "metadata": { "name": name },
        "spec": {
            "selector": { "matchLabels": { "app": name } },
            "template": { "metadata": { "labels": { "app": name } }, "spec": { "containers": containers } },
        },
    })
}

pub fn hours_ago(hours: i64) -> String {
    (Timestamp::now() - SignedDuration::from_hours(hours)).strftime("%Y-%m-%dT%H:%M:%SZ").to_string()
}

/// A 30-day-old VPA on a Deployment. Each container's target, such as `250m/512Mi`, is both of its bounds too.
pub fn vpa(namespace: &str, name: &str, targets: &[(&str, &str)]) -> Value {
    let recommendation = |(container, target): &(&str, &str)| {
        let target = amounts(target);
        json!({ "containerName": container, "target": target, "lowerBound": target, "upperBound": target })
    };
    json!({
        "apiVersion": "autoscaling.k8s.io/v1",
        "kind": "VerticalPodAutoscaler",
        "metadata": { "name": name, "namespace": namespace, "creationTimestamp": hours_ago(30 * 24) },
        "spec": {
            "targetRef": { "apiVersion": "apps/v1", "kind": "Deployment", "name": name },
            "updatePolicy": { "updateMode": "Off" },
        },
        "status": {
            "conditions": [{ "type": "RecommendationProvided", "status": "True" }],
            "recommendation": { "containerRecommendations": targets.iter().map(recommendation).collect::<Vec<_>>() },
        },
    })
}

pub fn write_script(file: &Path, body: &str) {
    std::fs::create_dir_all(file.parent().unwrap()).unwrap();
    std::fs::write(file, format!("#!/bin/sh\n{body}\n")).unwrap();
    std::fs::set_permissions(file, std::fs::Permissions::from_mode(0o755)).unwrap();
}
