//! `demo`, on a machine with nothing else.

use tempfile::TempDir;

use crate::harness::{Run, git, rightsizer};

fn bare(args: &[&str]) -> Run {
    Run::of(rightsizer(args).env("PATH", "").env_remove("HOME"))
}

#[test]
fn it_shows_the_table_the_diff_the_pull_request_and_what_to_type_next() {
    let scratch = TempDir::new().unwrap();
    let run = Run::of(rightsizer(&["demo"]).env("PATH", "").env("TMPDIR", scratch.path())).exits(0);
    let run = run.says(&["Rollout shop-prod/web", "# comments and quotes survive", "# Resize", "▅", "hpa"]);
    let run = run.says(&["live-drift", "caution", "Recreate", "Cores reserved", "backtest.html"]);
    let run = run.says(&[
        "undoes the cut",
        "### Needs you",
        "**Urgent:**",
        "- `live-drift`: `shop-prod/search` (adds",
        "frees 4.4 cores and 4 GiB",
    ]);
    assert_eq!(run.stderr, "");

    let suggested = run.stdout.lines().find_map(|line| line.strip_prefix("  rightsizer explain ")).unwrap();
    let args: Vec<&str> = ["explain"].into_iter().chain(suggested.split(' ')).collect();
    bare(&args).exits(0).says(&["2 -> 620m", "overlays/prod/kustomization.yaml"]);
}

#[test]
fn each_app_gets_a_branch_that_passes_review_and_settles_it() {
    let scratch = TempDir::new().unwrap();
    let report = bare(&["demo", "--dir", scratch.path().to_str().unwrap(), "-o", "json"]).exits(0).json();
    let (checkout, snapshot) = (scratch.path().join("shop"), scratch.path().join("cluster.yaml"));
    let flags = ["--repo", checkout.to_str().unwrap(), "--snapshot", snapshot.to_str().unwrap()];
    let branches = report["pullRequests"].as_array().unwrap();
    assert_eq!(branches.len(), 3);
    assert!(report["backtest"]["pullRequests"].as_array().unwrap().iter().any(|it| it["cuts"] != 0));
    assert!(std::fs::read_to_string(scratch.path().join("backtest.html")).unwrap().contains("class=\"used\""));
    for published in branches {
        let (branch, environment) = (published["branch"].as_str().unwrap(), published["environment"].as_str().unwrap());
        git(&checkout, &["checkout", "-q", branch]);
        let changed = git(&checkout, &["diff", "--name-only", "main"]);
        assert!(changed.lines().all(|file| file.contains(&format!("/{environment}/"))), "{changed}");
        let review = bare(&[&["review", "--base", "main", "-o", "json"], &flags[..]].concat()).exits(0);
        assert!(review.codes().is_empty() && review.json()["changes"][0]["environment"] == environment);
        let left = bare(&[&["plan", "-o", "json"], &flags[..]].concat()).exits(0).json();
        assert!(left["changes"].as_array().unwrap().iter().all(|it| it["app"] != review.json()["changes"][0]["app"]));
    }
}

#[test]
fn it_never_writes_among_other_files() {
    let scratch = TempDir::new().unwrap();
    std::fs::write(scratch.path().join("cluster.yaml"), "mine").unwrap();
    bare(&["demo", "--dir", scratch.path().to_str().unwrap()]).exits(2).says(&["not empty"]);
    assert_eq!(std::fs::read_to_string(scratch.path().join("cluster.yaml")).unwrap(), "mine");
}
