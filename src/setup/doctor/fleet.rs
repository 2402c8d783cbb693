//! What deploys to each cluster, and how many of the workloads with a recommendation a run can write to.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use jiff::Timestamp;

use super::check::CheckResult;
use crate::config::Config;
use crate::history::Ledger;
use crate::model::{App, Cluster, Deployer};
use crate::plan::{self, Checkout, Request, Scope};
use crate::report::coverage;
use crate::sizing::Mode;
use crate::tree::Tree;

const SHOWN_NAMES: usize = 3;

/// No host is allowed here, since fetching a chart would write to the cache.
pub fn check(
    root: &Path,
    tree: &Tree,
    config: &Config,
    clusters: &[Cluster],
    scope: &Scope,
    now: Timestamp,
) -> Vec<CheckResult> {
    let mut offline = config.clone();
    offline.remote_hosts.clear();
    let (checkout, mode) = (Checkout::of(root), Mode { now, preview: false, require_soak: false });
    let ledger = Ledger::default();
    let request = Request { tree, config: &offline, clusters, checkout, ledger: &ledger, scope: scope.clone(), mode };
    let survey = match plan::survey_without_history(request) {
        Ok(survey) => survey,
        Err(error) => return vec![CheckResult::failed("coverage", error)],
    };
    let mut checks = Vec::from_iter(clusters.iter().map(|cluster| deployers(cluster, &survey.apps_on(cluster))));
    checks.extend(coverage::reached(&survey.coverage).map(|reached| {
        let causes = coverage::unreached(&survey.coverage).join("; ");
        let remote = if config.remote_hosts.is_empty() {
            ""
        } else {
            ", and fetches the remote apps that count as `remote-host` here"
        };
        match causes.is_empty() {
            true => CheckResult::ok("coverage", reached),
            false => CheckResult::warning(
                "coverage",
                format!("{reached} The rest: {causes}. `rightsizer plan` names them{remote}"),
            ),
        }
    }));
    checks
}

fn deployers(cluster: &Cluster, apps: &[&App]) -> CheckResult {
    let mut by_kind: BTreeMap<String, BTreeSet<&str>> = BTreeMap::new();
    for app in apps {
        let named = app.deployers.iter().map(Deployer::kind_and_name).map(|(kind, name)| (format!("{kind}s"), name));
        for (kind, name) in named.chain(app.deployers.is_empty().then(|| ("apps with no deployer".into(), &*app.id))) {
            by_kind.entry(kind).or_default().insert(name);
        }
    }
    let describe = |(kind, names): (&String, &BTreeSet<&str>)| {
        let shown =
            Vec::from_iter(names.iter().copied().take(SHOWN_NAMES).chain((names.len() > SHOWN_NAMES).then_some("…")));
        format!("{kind}: {} ({})", names.len(), shown.join(", "))
    };
    let found = match (by_kind.is_empty(), cluster.objects.gitops.len()) {
        (true, 0) => "no app here was matched to a VPA or to usage history on it".to_owned(),
        (true, objects) => {
            format!("no app was matched to it; Argo CD's and Flux's objects on it: {objects}")
        }
        (false, _) => Vec::from_iter(by_kind.iter().map(describe)).join("; "),
    };
    CheckResult::ok("deployers", format!("cluster `{}`: {found}", cluster.label()))
}
