//! How much a run says that it can write to, and what it does about a cluster that it has not read.

use serde_json::json;

use crate::harness::{Repo, container, deployment, vpa};

fn repo(names: &[&str]) -> Repo {
    Repo::with_overlays(&Vec::from_iter(names.iter().map(|name| deployment(name, &[container("app", "1/1Gi", "")]))))
}

#[test]
fn workloads_with_a_recommendation_are_counted_by_cause() {
    let repo = repo(&["web", "steady", "new", "bare"]);
    let mut cluster = vec![vpa("prod", "web", &[("app", "250m/512Mi")]), vpa("prod", "steady", &[("app", "1/1Gi")])];
    cluster.extend([vpa("prod", "new", &[]), vpa("elsewhere", "new", &[])]);
    cluster.extend((0..30).map(|number| vpa("elsewhere", &format!("lost-{number}"), &[("app", "1/1Gi")])));
    let snapshot = repo.snapshot(&cluster);
    let coverage = || repo.run(&["plan", "-o", "json", "--snapshot", &snapshot]).exits(0).json()["coverage"].take();
    assert_eq!([&coverage()["reached"], &coverage()["unreached"]], [&json!(2), &json!({"not-in-git": 30})]);

    let lines = ["Can write to 2 of 32 workloads", "not-in-git: 30 workloads"];
    for command in [&["plan"][..], &["plan", "-o", "markdown"], &["doctor", "-o", "json"]] {
        let run = repo.run(&[command, &["--snapshot", &snapshot]].concat()).says(&lines);
        assert!(run.stdout.matches("No app in this repository").count() <= 1, "{}", run.stdout);
    }
    repo.run(&["doctor", "--snapshot", &snapshot]).says(&["cluster `default`: apps with no deployer: 1"]);

    repo.write(".rightsizer.yaml", "readOnly: ['**']\n");
    assert_eq!([&coverage()["reached"], &coverage()["unreached"]["unwritable"]], [1, 1]);
}

#[test]
fn an_offline_run_counts_the_workloads_in_git() {
    repo(&["web"]).run(&["apply", "--offline"]).exits(0).says(&["Looked at 2 workloads in 2 apps."]);
}

#[test]
fn an_environment_with_clusters_and_no_apps_is_not_cut_on_one_clusters_word() {
    let repo = repo(&["web"]);
    repo.write(".rightsizer.yaml", "environments: {prod: {clusters: [eu, us]}}\n");
    let snapshot = format!("eu={}", repo.snapshot(&[vpa("prod", "web", &[("app", "250m/2Gi")])]));
    let run = repo.run(&["plan", "-o", "json", "--snapshot", &snapshot]).exits(0).says(&["cluster `us` was not read"]);
    let changes = run.json()["changes"].take();
    let changes = Vec::from_iter(changes.as_array().unwrap().iter().map(|it| [&it["environment"], &it["field"]]));
    assert_eq!(changes, [["prod", "requests.memory"]]);
}
