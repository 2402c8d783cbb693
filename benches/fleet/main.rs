//! Times `plan` on generated repositories and a real API server. Run it with `scripts/bench [SCENARIO...]`.

#![allow(clippy::unwrap_used, clippy::expect_used)]

#[allow(dead_code)]
#[path = "../../tests/support/apiserver.rs"]
mod apiserver;
mod generate;
#[allow(dead_code)]
#[path = "../../tests/support/server.rs"]
mod server;

use std::path::Path;
use std::process::Command;
use std::time::Instant;

use rayon::prelude::*;
use serde_json::Value;

use apiserver::ApiServer;
use generate::{BUSY, Fleet, QUIET};

const SCENARIOS: [(&str, fn()); 4] =
    [("kustomize", kustomize), ("helm", helm), ("history", history), ("cluster", cluster)];

fn main() {
    let named: Vec<String> = std::env::args().skip(1).filter(|argument| !argument.starts_with("--")).collect();
    println!("{} cores\n\n| Scenario | Seconds | Peak MiB |\n|---|--:|--:|", rayon::current_num_threads());
    for (_, run) in SCENARIOS.iter().filter(|(name, _)| named.is_empty() || named.iter().any(|each| each == name)) {
        run();
    }
}

fn kustomize() {
    let fleet = Fleet::kustomize(100, 1);
    baseline("300 overlays: `kustomize build` of each", &fleet, "kustomize", |app, environment| {
        vec!["build".to_owned(), format!("apps/{app}/{environment}")]
    });
    plan("300 overlays: nothing changes", &fleet, fleet.snapshot(QUIET), 0);
    plan("300 overlays: all change, and are proven", &fleet, fleet.snapshot(BUSY), 600);
    let fleet = Fleet::kustomize(1000, 1);
    plan("3,000 overlays: nothing changes", &fleet, fleet.snapshot(QUIET), 0);
}

fn helm() {
    let fleet = Fleet::helm(30);
    baseline("90 releases: `helm template` of each", &fleet, "helm", |app, environment| {
        ["template", app, "chart", "--values", &format!("values/{app}-{environment}.yaml")].map(str::to_owned).to_vec()
    });
    plan("90 releases: nothing changes", &fleet, fleet.snapshot(QUIET), 0);
    plan("90 releases: all change, and are proven", &fleet, fleet.snapshot(BUSY), 180);
}

fn history() {
    let fleet = Fleet::kustomize(100, 1);
    fleet.add_history(50_000);
    plan("300 overlays, 50,000 commits in a year: nothing changes", &fleet, fleet.snapshot(QUIET), 0);
    plan("300 overlays, 50,000 commits in a year: all change", &fleet, fleet.snapshot(BUSY), 600);
}

fn cluster() {
    // Three environments of 167 apps, each with ten workloads of four pods.
    let fleet = Fleet::kustomize(167, 10);
    let server = ApiServer::start();
    generate::ENVIRONMENTS.iter().for_each(|name| server.create_namespace(name));
    server.apply_all(&fleet.live_objects(4));
    let source = Source::Kubeconfig(server.kubeconfig());
    plan("Live cluster, 5,010 workloads and VPAs, 20,040 pods: nothing changes", &fleet, source, 0);
}

enum Source {
    Snapshot(std::path::PathBuf),
    Kubeconfig(std::path::PathBuf),
}

/// One run of a renderer for each app in each environment, on every core.
fn baseline(name: &str, fleet: &Fleet, program: &str, arguments: impl Fn(&str, &str) -> Vec<String> + Sync) {
    let start = Instant::now();
    fleet.deployments().par_iter().for_each(|(app, environment)| {
        let output = Command::new(program).args(arguments(app, environment)).current_dir(fleet.repository()).output();
        assert!(output.expect("run this with scripts/bench").status.success());
    });
    println!("| {name} | {:.2} | |", start.elapsed().as_secs_f64());
}

/// A quiet run is short, so it gets the best of three.
fn plan(name: &str, fleet: &Fleet, source: Source, changes: usize) {
    let runs = (0..if changes == 0 { 3 } else { 1 }).map(|_| measure(&fleet.repository(), &source, changes));
    let (seconds, mebibytes) = runs.min_by(|a, b| a.0.total_cmp(&b.0)).unwrap();
    println!("| {name} | {seconds:.2} | {mebibytes} |");
}

fn measure(repository: &Path, source: &Source, changes: usize) -> (f64, u64) {
    let mut command = Command::new("time");
    command.args(["-f", "%M", env!("CARGO_BIN_EXE_rightsizer"), "plan", "--output", "json"]).current_dir(repository);
    match source {
        Source::Snapshot(file) => command.arg("--snapshot").arg(file),
        Source::Kubeconfig(file) => command.env("KUBECONFIG", file),
    };
    let start = Instant::now();
    let output = command.output().expect("GNU time is on PATH");
    let seconds = start.elapsed().as_secs_f64();

    let stderr = String::from_utf8_lossy(&output.stderr);
    assert!(output.status.success(), "{stderr}");
    let report: Value = serde_json::from_slice(&output.stdout).unwrap();
    assert_eq!(report["changes"].as_array().unwrap().len(), changes, "{}", report["findings"][0]);
    assert_eq!(report["coverage"]["workloads"], report["coverage"]["vpas"]);
    assert_eq!(report["coverage"]["workloadsWithoutVpa"], 0);
    (seconds, stderr.lines().last().unwrap().parse::<u64>().unwrap() / 1024)
}
