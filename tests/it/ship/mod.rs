//! The ways to run it: the GitHub Action, the chart and the scheduler.

mod action;
mod chart;
mod proxy;
mod scheduler;

use serde_json::Value;

use crate::harness::{Repo, container, deployment, vpa};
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
