//! Checks each cluster by reading it as a run would.

use std::collections::BTreeSet;

use jiff::{SignedDuration, Timestamp};

use super::check::CheckResult;
use crate::cluster::{self, Access, Attempt, Required};
use crate::model::units::{days, span};
use crate::model::{Cluster, Inventory, Topic, USAGE_WINDOW};

/// The recommender works through all VPAs every minute, and their checkpoints a few at a time.
const SILENCE: SignedDuration = SignedDuration::from_hours(1);
const FIRST_RECOMMENDATION: SignedDuration = SignedDuration::from_mins(10);
const LOOK: &str = "look at the pod and the log of `vpa-recommender`, and install it if there is none";

pub fn check(access: &Access, now: Timestamp) -> (Vec<CheckResult>, Vec<Cluster>) {
    let attempts = match cluster::attempt(access, Required::Anything) {
        Ok(attempts) => attempts,
        Err(error) => return (vec![CheckResult::failed("cluster", error)], Vec::new()),
    };
    let is_missing = |name: &&String| {
        attempts.iter().all(|attempt| {
            !attempt.name.as_ref().is_some_and(|own| cluster::is_among(std::slice::from_ref(*name), own))
        })
    };
    let missing = BTreeSet::from_iter(access.configured.iter().filter(is_missing));
    let (mut checks, mut clusters) = (Vec::new(), Vec::new());
    for Attempt { source, is_live, result, .. } in attempts {
        match result {
            Ok(cluster) => {
                let name = cluster.name.as_ref().map(|name| format!(" as `{name}`")).unwrap_or_default();
                let version = cluster
                    .capabilities
                    .kube_version
                    .as_ref()
                    .map(|it| format!(", Kubernetes {it}"))
                    .unwrap_or_default();
                checks.push(CheckResult::ok("cluster", format!("read {source}{name}{version}")));
                checks.extend(contents(&cluster, is_live.then_some(now)));
                clusters.push(cluster);
            }
            Err(error) => checks.push(CheckResult::failed("cluster", format!("{source}: {error:#}"))),
        }
    }
    let unread = |name| {
        let remedy = format!("add a kube context of that name, or pass `--snapshot {name}=FILE`");
        CheckResult::warning("cluster", format!("`{name}` is not read, so nothing falls in its environments; {remedy}"))
    };
    checks.extend(missing.into_iter().map(unread));
    (checks, clusters)
}

/// `now` is `None` for a snapshot, whose age says nothing about the recommender.
fn contents(cluster: &Cluster, now: Option<Timestamp>) -> Vec<CheckResult> {
    let mut checks: Vec<CheckResult> = Vec::new();
    for gap in &cluster.unreadable {
        let name = match gap.topic {
            _ if gap.forbidden => "rbac",
            Topic::Vpas => "vpas",
            Topic::Usage => "prometheus",
            _ => "cluster",
        };
        checks.push(match gap.topic {
            _ if gap.is_failure() => CheckResult::failed(name, &gap.reason),
            Topic::GitOps => {
                CheckResult::warning(name, format!("{}. Until then, apps are found in git alone", gap.reason))
            }
            Topic::PriorityClasses => CheckResult::warning(
                name,
                format!("{}. Until then, a quota may be charged with too many pods", gap.reason),
            ),
            _ => CheckResult::warning(name, format!("{}. Until then, the changes that it guards are held", gap.reason)),
        });
    }
    if now.is_some() && !cluster.unreadable.iter().any(|gap| gap.forbidden) {
        checks.push(CheckResult::ok("rbac", "the account may list every kind that is read"));
    }
    checks.extend(history(cluster));
    let (vpas, workloads) = (cluster.objects.vpas.len(), cluster.objects.workloads.len());
    if vpas > 0 {
        checks.push(CheckResult::ok("vpas", format!("VPAs: {vpas}; workloads: {workloads}")));
        checks.extend(now.map(|now| recommender(&cluster.objects, now)));
    } else if cluster.usage.is_empty()
        && !cluster.unreadable.iter().any(|gap| matches!(gap.topic, Topic::Vpas | Topic::Usage))
    {
        checks.push(CheckResult::warning(
            "vpas",
            "there are none; add them with `rightsizer init --with-vpas`, or pass `--prometheus`",
        ));
    }
    checks
}

/// The longest history shows how much the server keeps.
fn history(cluster: &Cluster) -> Option<CheckResult> {
    const NAME: &str = "prometheus";
    let containers = || cluster.usage.iter().flat_map(|usage| &usage.containers);
    let longest = containers().flat_map(|it| it.sampled()).map(|it| it.length()).max()?;
    let found = format!("workloads with history: {}; the longest is {}", cluster.usage.len(), span(longest));
    Some(if containers().all(|it| it.cpu.is_none()) {
        CheckResult::warning(NAME, format!("{found}, but none has cpu; scrape the kubelets at least every 2 minutes"))
    } else if longest + days(1) < USAGE_WINDOW {
        let remedy =
            "a cut needs `policy.minHistory.decrease`, and the rule uses up to 28 days, so check its retention";
        CheckResult::warning(NAME, format!("{found}; {remedy}"))
    } else {
        CheckResult::ok(NAME, found)
    })
}

/// A VPA's status has no time on it, and a dead recommender leaves it looking well. Only checkpoints tell.
fn recommender(objects: &Inventory, now: Timestamp) -> CheckResult {
    const NAME: &str = "recommender";
    let minutes = |at: Timestamp| at.strftime("%Y-%m-%d %H:%M UTC");
    let is_past = |at: Timestamp, span| now.duration_since(at) > span;
    let updated = objects.checkpoints.iter().filter_map(|each| each.updated).max();
    let sampled = objects.checkpoints.iter().filter_map(|each| each.last_sample).max();
    let recommends = objects.vpas.iter().any(|vpa| !vpa.recommendations.is_empty());
    match updated {
        Some(at) if is_past(at, SILENCE) => {
            CheckResult::failed(NAME, format!("it has been silent since {}; {LOOK}", minutes(at)))
        }
        Some(_) if sampled.is_none_or(|at| is_past(at, SILENCE)) => CheckResult::failed(
            NAME,
            "it runs, but has had no sample for an hour; check metrics-server with `kubectl top pods`",
        ),
        Some(at) => CheckResult::ok(NAME, format!("it saved a checkpoint at {}", minutes(at))),
        None if recommends => CheckResult::warning(
            NAME,
            "it has recommended, but without checkpoints nothing shows that it still runs; that is usual on GKE \
             and with Prometheus storage",
        ),
        None if objects.vpas.iter().filter_map(|vpa| vpa.created).any(|at| is_past(at, FIRST_RECOMMENDATION)) => {
            CheckResult::failed(NAME, format!("no VPA has a recommendation; {LOOK}"))
        }
        None => CheckResult::warning(NAME, "no VPA has a recommendation yet; check again in ten minutes"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::{Checkpoint, Recommendation, Vpa};
    use crate::setup::doctor::CheckStatus;

    #[test]
    fn only_fresh_checkpoints_show_a_living_recommender() {
        let now = Timestamp::UNIX_EPOCH + SignedDuration::from_hours(1000);
        let ago = |minutes| Some(now - SignedDuration::from_mins(minutes));
        let cases = [
            (Some((1, 2)), true, 600, CheckStatus::Ok, "checkpoint"),
            (Some((90, 90)), true, 600, CheckStatus::Failed, "silent since"),
            (Some((1, 90)), true, 600, CheckStatus::Failed, "metrics-server"),
            (None, true, 600, CheckStatus::Warning, "without checkpoints"),
            (None, false, 600, CheckStatus::Failed, "vpa-recommender"),
            (None, false, 2, CheckStatus::Warning, "yet"),
        ];
        for (checkpoint, recommends, age, status, words) in cases {
            let checkpoint = checkpoint.map(|(updated, sampled)| Checkpoint {
                updated: ago(updated),
                last_sample: ago(sampled),
                ..Checkpoint::default()
            });
            let recommendations = Vec::from_iter(recommends.then(Recommendation::default));
            let vpas = vec![Vpa { created: ago(age), recommendations, ..Vpa::default() }];
            let check =
                recommender(&Inventory { vpas, checkpoints: Vec::from_iter(checkpoint), ..Inventory::default() }, now);
            assert!(check.status == status && check.message.contains(words), "{check:?}");
        }
    }
}
