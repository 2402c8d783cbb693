//! Times `plan` on generated repositories and a real API server. Run it with `scripts/bench [SCENARIO...]`.

#![allow(clippy::unwrap_used, clippy::expect_used)]

#[allow(dead_code)]
#[path = "../../tests/support/apiserver.rs"]
mod apiserver;
mod generate;
#[allow(dead_code)]
#[path = "../../tests/support/prometheus.rs"]
mod prometheus;
#[allow(dead_code)]
#[path = "../../tests/support/server.rs"]
mod server;

use std::process::Command;
use std::time::Instant;

use rayon::prelude::*;
use serde_json::Value;

use apiserver::ApiServer;
use generate::{BUSY, Fleet, QUIET, Shape};
use prometheus::{Prometheus, Recorded};

const SCENARIOS: [(&str, fn()); 6] = [
    ("kustomize", kustomize),
    ("helm", helm),
    ("growth", growth),
    ("history", history),
    ("cluster", cluster),
    ("prometheus", usage),
];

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
    report("90 releases: nothing changes, with an empty cache", measure(&fleet, &fleet.snapshot(QUIET), 0));
    plan("90 releases: nothing changes", &fleet, fleet.snapshot(QUIET), 0);
    plan("90 releases: all change, and are proven", &fleet, fleet.snapshot(BUSY), 180);
}

/// Apps that share a file or a directory, at a usual size and at ten times that.
fn growth() {
    for (name, shape, usual) in [
        ("Deployments in one file", Shape::Deployments, 15),
        ("Applications in one file", Shape::Applications, 2),
        ("HelmReleases in one kustomization", Shape::Releases, 4),
    ] {
        for count in [usual, usual * 10] {
            let fleet = Fleet::crowded(shape, count);
            plan(&format!("{count} {name}: all change"), &fleet, fleet.snapshot(BUSY), count * 2);
        }
    }
    for commits in [10, 100] {
        let fleet = Fleet::crowded(Shape::Releases, 4);
        fleet.add_sibling_history(commits);
        plan(
            &format!("4 HelmReleases, {commits} commits to a fifth: all four change"),
            &fleet,
            fleet.snapshot(BUSY),
            8,
        );
    }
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

fn usage() {
    let (fleet, home) = (Fleet::kustomize(334, 1), server::Home::private("prometheus"));
    // Git's sizes are within the bounds of this.
    let recorded = |(name, namespace): (String, &str)| {
        Recorded::new(namespace, &name, 35, |ago| (700 + ago * 7 % 191, 600 + ago * 11 % 97))
    };
    let server = Prometheus::start(&home, &Vec::from_iter(fleet.live_names().map(recorded)));
    let spent = || -> f64 {
        let metrics = server.call("GET", "/metrics", "").unwrap().1;
        let prefix = "prometheus_http_request_duration_seconds_sum{handler=\"/api/v1/query";
        let queries = metrics.lines().filter(|line| line.starts_with(prefix));
        queries.map(|line| line.rsplit(' ').next().unwrap().parse::<f64>().unwrap()).sum()
    };
    let snapshot = home.directory.join("cluster.json");
    std::fs::write(&snapshot, r#"{"apiVersion": "v1", "kind": "List", "items": []}"#).unwrap();
    let source = Source::Prometheus(server.url(), snapshot);
    let runs = (0..3).map(|_| {
        let before = spent();
        (measure(&fleet, &source, 0), spent() - before)
    });
    let (measured, queries) = runs.min_by(|a, b| a.0.0.total_cmp(&b.0.0)).unwrap();
    println!("| 1,002 containers, 35 days: Prometheus's own time for the queries, added up | {queries:.2} | |");
    report("1,002 containers, 35 days: nothing changes", measured);
    server::stop(&home.directory);
}

enum Source {
    /// Its URL, and a snapshot with no VPAs.
    Prometheus(String, std::path::PathBuf),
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
    let runs = (0..if changes == 0 { 3 } else { 1 }).map(|_| measure(fleet, &source, changes));
    report(name, runs.min_by(|a, b| a.0.total_cmp(&b.0)).unwrap());
}

fn report(name: &str, (seconds, mebibytes): (f64, u64)) {
    println!("| {name} | {seconds:.2} | {mebibytes} |");
}

fn measure(fleet: &Fleet, source: &Source, changes: usize) -> (f64, u64) {
    let mut command = Command::new("time");
    command.args(["-f", "%M", env!("CARGO_BIN_EXE_rightsizer"), "plan", "--output", "json"]);
    command.current_dir(fleet.repository()).env("XDG_CACHE_HOME", fleet.cache());
    match source {
        Source::Snapshot(file) => command.arg("--snapshot").arg(file),
        Source::Prometheus(url, file) => command.args(["--prometheus", url, "--snapshot"]).arg(file),
        Source::Kubeconfig(file) => command.env("KUBECONFIG", file),
    };
    let start = Instant::now();
    let output = command.output().expect("GNU time is on PATH");
    let seconds = start.elapsed().as_secs_f64();

    let stderr = String::from_utf8_lossy(&output.stderr);
    assert!(output.status.success(), "{stderr}");
    let report: Value = serde_json::from_slice(&output.stdout).unwrap();
    assert_eq!(report["changes"].as_array().unwrap().len(), changes, "{}", report["findings"][0]);
    assert!(matches!(source, Source::Prometheus(..)) || report["coverage"]["workloads"] == report["coverage"]["vpas"]);
    assert_eq!(report["coverage"]["workloadsWithoutVpa"], 0);
    (seconds, stderr.lines().last().unwrap().parse::<u64>().unwrap() / 1024)
}
