//! The ways to run it: the GitHub Action, the chart and the scheduler.

mod action;
mod chart;
mod gitlab;
mod proxy;
mod scheduler;

use serde_json::Value;

use crate::harness::{Repo, Run, container, deployment, vpa};
use crate::support::forge::TestForge;

const PROJECT: &str = env!("CARGO_MANIFEST_DIR");

/// A forge that holds one app in `prod` and `staging`, and the checkout that it was pushed from.
fn hosted_app() -> (TestForge, Repo) {
    let (forge, repo) =
        (TestForge::github(), Repo::with_overlays(&[deployment("web", &[container("app", "100m/512Mi", "")])]));
    forge.push(repo.path(), &["main"]);
    (forge, repo)
}

/// Each asks for one change: more CPU.
fn hungry_vpas() -> [Value; 2] {
    ["prod", "staging"].map(|namespace| vpa(namespace, "web", &[("app", "400m/512Mi")]))
}

#[test]
#[ignore = "needs promtool; run scripts/test"]
fn the_alert_rules_fire_when_they_should_and_only_then() {
    let mut promtool = std::process::Command::new("promtool");
    Run::of(promtool.args(["test", "rules", &format!("{PROJECT}/tests/it/ship/alerts-test.yaml")])).exits(0);
}
