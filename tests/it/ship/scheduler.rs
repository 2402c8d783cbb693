//! `run --schedule`, as a process.

use std::io::{BufRead, BufReader, Lines, Read, Write};
use std::net::TcpStream;
use std::process::{Child, ChildStderr, Command, Stdio};

use serde_json::Value;

use super::{hosted_app, hungry_vpas};
use crate::harness::{Repo, Run, rightsizer, write_script};
use crate::support::forge::TestForge;
use crate::support::gitea::wait_for;

struct Scheduler {
    process: Child,
    log: Lines<BufReader<ChildStderr>>,
    address: String,
}

impl Scheduler {
    fn start(forge: &TestForge, repo: &Repo, snapshot: &str, more: &[&str]) -> Self {
        let mut command = rightsizer(&["run", "--repo", &forge.git_url, "--snapshot", snapshot]);
        command.args(["--schedule", "@every 1s", "--listen", "127.0.0.1:0", "--log-format", "json"]);
        command.args(forge.flags()).args(more).env("RIGHTSIZER_TOKEN", &forge.token);
        std::fs::create_dir(repo.beside("tmp")).unwrap();
        let mut process =
            command.env("TMPDIR", repo.beside("tmp")).stdout(Stdio::null()).stderr(Stdio::piped()).spawn().unwrap();
        let log = BufReader::new(process.stderr.take().unwrap()).lines();
        let mut scheduler = Self { process, log, address: String::new() };
        scheduler.address = scheduler.logs("Serving").rsplit(' ').next().unwrap().to_owned();
        scheduler
    }

    /// Reads on to the message that starts so. Every line must be JSON.
    fn logs(&mut self, start: &str) -> String {
        let mut seen = Vec::new();
        for line in self.log.by_ref().take(100) {
            let record: Value = serde_json::from_str(&line.unwrap()).unwrap();
            match record["message"].as_str().unwrap() {
                message if message.starts_with(start) => return message.to_owned(),
                message => seen.push(message.to_owned()),
            }
        }
        panic!("no {start:?} in {seen:#?}");
    }

    fn get(&self, path: &str) -> String {
        let (mut stream, mut answer) = (TcpStream::connect(&self.address).unwrap(), String::new());
        write!(stream, "GET {path} HTTP/1.1\r\nHost: localhost\r\n\r\n").unwrap();
        stream.read_to_string(&mut answer).unwrap();
        answer
    }

    fn terminate(&self) {
        Run::of(Command::new("sh").args(["-c", &format!("kill -TERM {}", self.process.id())])).exits(0);
    }
}

impl Drop for Scheduler {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}

fn clones(repo: &Repo) -> Vec<String> {
    let names =
        std::fs::read_dir(repo.beside("tmp")).unwrap().map(|entry| entry.unwrap().file_name().into_string().unwrap());
    names.filter(|name| name.contains("clone")).collect()
}

#[test]
fn outlives_a_failed_run_keeps_its_clone_and_reports_on_itself() {
    let (forge, repo) = hosted_app();
    let snapshot = repo.beside("later.json");
    let mut scheduler = Scheduler::start(&forge, &repo, snapshot.to_str().unwrap(), &[]);
    scheduler.logs("the run failed");
    assert!(scheduler.get("/healthz").starts_with("HTTP/1.1 200"));
    assert!(scheduler.get("/metrics").contains("\nrightsizer_last_success_timestamp_seconds 0\n"));
    assert!(scheduler.get("/").starts_with("HTTP/1.1 404"));

    std::fs::rename(repo.snapshot(&hungry_vpas()), &snapshot).unwrap();
    scheduler.logs("The run succeeded");
    let (clone, pulls) = (clones(&repo), forge.pulls());
    scheduler.logs("The run succeeded");
    assert_eq!((clone.len(), pulls.len()), (1, 2));
    assert_eq!((clones(&repo), forge.pulls()), (clone, pulls));
    let metrics = scheduler.get("/metrics");
    for sample in ["changes 2", "reached_workloads 2", "open_pull_requests 2", "findings{code=\"no-data\"} 1"] {
        assert!(metrics.contains(&format!("\nrightsizer_{sample}\n")), "no {sample} in {metrics}");
    }

    scheduler.terminate();
    assert!(scheduler.process.wait().unwrap().success());
    assert_eq!(clones(&repo), [""; 0]);
}

#[test]
fn a_slow_push_is_never_overlapped_and_finishes_after_sigterm() {
    let (forge, repo) = hosted_app();
    let (pushes, gate) = (repo.beside("pushes"), repo.beside("gate"));
    std::fs::write(&gate, "").unwrap();
    let hold = format!(
        "grep refs/heads/ >>'{}' || exit 0\nwhile [ -e '{}' ]; do sleep 0.1; done",
        pushes.display(),
        gate.display()
    );
    write_script(&forge.fake().hooks().join("pre-receive"), &hold);
    let pushed = || std::fs::read_to_string(&pushes).unwrap_or_default().lines().count();

    let mut scheduler = Scheduler::start(&forge, &repo, &repo.snapshot(&hungry_vpas()), &["--deadline", "3s"]);
    wait_for("the push", || pushed() > 0);
    // By then, more runs have fallen due.
    wait_for("the deadline", || scheduler.get("/healthz").starts_with("HTTP/1.1 503"));
    scheduler.terminate();
    scheduler.logs("Stopping after the push");
    std::fs::remove_file(&gate).unwrap();
    assert!(scheduler.process.wait().unwrap().success());
    assert_eq!((pushed(), forge.open_pulls().len()), (1, 1));
}

#[test]
fn a_bad_schedule_is_bad_usage() {
    let repo = Repo::new();
    let run = |flags: &[&str]| repo.run(&[&["run"], flags].concat()).exits(2);
    run(&["--schedule", "0 0 6 * * *"]).says(&["minute, hour, day of month"]);
    run(&["--schedule", "0 0 30 2 *", "--listen", "127.0.0.1:0"]).says(&["never comes"]);
    run(&["--schedule", "@daily", "--timezone", "Berlin"]).says(&["Europe/Berlin"]);
    run(&["--timezone", "UTC"]).says(&["--schedule"]);
}
