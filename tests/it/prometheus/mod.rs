//! Prometheus as a source, against a real one.

mod backtest;
mod faults;

use serde_json::{Value, json};

use crate::harness::{Repo, Run, container, deployment, vpa};
use crate::support::apiserver::ApiServer;
use crate::support::prometheus::{Prometheus, Recorded};
use crate::support::server;

const DAY: i64 = Recorded::SCRAPES_PER_DAY;
const EU: [&str; 2] = ["--prometheus-selector", "cluster=\"eu\""];

/// In cluster `eu`, `prod/web` needs 220m and 628Mi.
pub fn prometheus() -> Prometheus {
    let light = |name, days| Recorded::new("prod", name, days, |_| (200, 400));
    let workloads = [
        light("web", 20),
        // An earlier pod needed more, for a single scrape.
        Recorded::new("prod", "web-api", 20, |ago| (200, if ago == 11 * DAY { 2048 } else { 400 })),
        Recorded::new("prod", "growing", 20, |ago| if ago < 6 * DAY { (900, 1600) } else { (200, 400) }),
        light("young", 2),
        Recorded { throttled: Some(0.4), ..light("throttled", 10) },
        Recorded { cluster: "us", ..Recorded::new("prod", "web", 10, |_| (800, 1600)) },
        Recorded { cluster: "flagger", ..light("web-primary", 2) },
        Recorded { cluster: "bare", has_owners: false, ..light("web", 1) },
    ];
    server::shared("prometheus", |home| Prometheus::start(&home, &workloads))
}

/// Deployments in `prod`, with 4 cores and 8Gi each.
fn repo(names: &[&str]) -> Repo {
    let repo = Repo::new();
    for name in names {
        repo.write(&format!("apps/{name}/app.yaml"), &crate::harness::yaml(&[workload(name, "4/8Gi")]));
        repo.write(&format!("apps/{name}/kustomization.yaml"), "resources:\n- app.yaml\n");
    }
    repo.commit("Add the apps");
    repo
}

fn workload(name: &str, requests: &str) -> Value {
    let mut workload = deployment(name, &[container("app", requests, "")]);
    workload["metadata"]["namespace"] = json!("prod");
    workload
}

/// Each as `NAME VALUE`.
fn changes(run: &Run) -> Vec<String> {
    let report = run.json();
    report["changes"]
        .as_array()
        .unwrap()
        .iter()
        .map(|it| format!("{} {}", it["name"], it["to"]).replace('"', ""))
        .collect()
}

#[test]
#[ignore = "needs prometheus; run scripts/test"]
fn it_sizes_with_no_vpa_and_the_same_from_a_snapshot() {
    let (url, repo) = (prometheus().url(), repo(&["throttled", "web", "web-api", "young"]));
    let empty = repo.snapshot(&[]);
    let flags = [&["--prometheus", &url, "--snapshot", &empty][..], &EU].concat();
    let run = repo.run(&[&["plan", "-o", "json"], &flags[..]].concat()).exits(0).says(&["\"young\"", "in 40% of"]);
    assert_eq!(changes(&run), ["throttled 628Mi", "web 220m", "web 628Mi", "web-api 220m", "web-api 2Gi"]);
    assert_eq!(run.json()["changes"][0]["evidence"]["source"], "prometheus");

    for name in ["saved.yaml", "saved.json"] {
        let saved = repo.beside(name).to_str().unwrap().to_owned();
        repo.run(&[&["snapshot", &saved], &flags[..]].concat()).exits(0).says(&["history of 5 workloads"]);
        let offline = repo.run(&["plan", "-o", "json", "--snapshot", &saved]).exits(0);
        assert_eq!(offline.json()["changes"], run.json()["changes"]);
    }
    let explained = repo.run(&[&["explain", "prod/web"], &flags[..]].concat()).exits(0);
    explained.says(&["95th percentile of 14 days (200m) and of 7 (200m), plus 20m", "once a week (400Mi) times 1.25"]);
    repo.run(&[&["plan", "-o", "markdown"], &flags[..]].concat()).exits(0).says(&["| Need (range) |"]);
}

#[test]
#[ignore = "needs prometheus; run scripts/test"]
fn each_cluster_of_a_shared_server_counts() {
    let (url, repo) = (prometheus().url(), repo(&["web"]));
    let [eu, us] = ["eu", "us"].map(|name| format!("--snapshot={name}={}", repo.snapshot(&[])));
    let plan = ["plan", "-o", "json", "--prometheus", &url, &eu, &us];
    repo.run(&plan).exits(2).says(&["--prometheus-selector"]);
    let selectors = ["--prometheus-selector=eu=cluster=\"eu\"", "--prometheus-selector=us=cluster=\"us\""];
    assert_eq!(changes(&repo.run(&[&plan[..], &selectors].concat()).exits(0)), ["web 820m", "web 2128Mi"]);
    // Nothing is known of `us`.
    let one = repo.run(&["plan", "-o", "json", "--prometheus", &format!("eu={url}"), &eu, &us]).exits(0);
    assert_eq!(changes(&one), [""; 0]);
}

#[test]
#[ignore = "needs prometheus; run scripts/test"]
fn review_and_init_take_it_with_no_cluster() {
    let (url, repo) = (prometheus().url(), repo(&["web"]));
    let run = |args: &[&str]| Run::of(repo.command(args).args(EU).env("RIGHTSIZER_PROMETHEUS", &url));
    repo.write("apps/web/app.yaml", &crate::harness::yaml(&[workload("web", "4/256Mi")]));
    run(&["review", "--base", "main"]).exits(3).says(&["below-usage", "lower bound of 400Mi"]);
    run(&["init"]).exits(0).says(&["history in Prometheus: 5", "rightsizer backtest"]);
}

#[test]
#[ignore = "needs prometheus and kube-apiserver; run scripts/test"]
fn a_cluster_needs_no_vpa_crd() {
    let (url, repo, cluster) = (prometheus().url(), repo(&["web"]), ApiServer::bare());
    let run = |args: &[&str]| Run::of(repo.command(args).env("KUBECONFIG", cluster.kubeconfig()));
    run(&["plan"]).exits(1).says(&["no VerticalPodAutoscaler CRD", "--prometheus"]);
    let flags = ["-o", "json", "--prometheus", &url, EU[0], EU[1]];
    assert_eq!(changes(&run(&[&["plan"], &flags[..]].concat()).exits(0)), ["web 220m", "web 628Mi"]);
    let report = run(&[&["doctor"], &flags[..]].concat()).json();
    let status =
        |name: &str| report["checks"].as_array().unwrap().iter().find(|it| it["check"] == name).map(|it| &it["status"]);
    assert_eq!((status("prometheus"), status("vpas")), (Some(&json!("ok")), None), "{report}");
}

/// One that would allow a cut of `web`.
fn light_vpa() -> Value {
    vpa("prod", "web", &[("app", "230m/640Mi")])
}
