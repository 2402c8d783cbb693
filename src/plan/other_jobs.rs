//! Workloads that also run on clusters which other jobs read: what this run takes from their ledgers, and what it
//! records for them.

use std::collections::{BTreeSet, HashMap};

use jiff::Timestamp;

use crate::config::{Config, Environment};
use crate::history::{Allowances, Ledger};
use crate::model::units::date;
use crate::model::{Allowance, Cluster, Code, Finding, Floor, PerResource, Severity};
use crate::sizing::{self, Mode, Subject};

pub fn recall(subjects: &mut [Subject], config: &Config, clusters: &[Cluster], ledger: &Ledger, now: Timestamp) {
    let others = Vec::from_iter(ledger.clusters().filter(|name| !is_read(name, clusters)));
    // A pattern does not say which clusters there are, but each one that has a job has a ledger.
    let named_by =
        |environment: &Environment| Vec::from_iter(others.iter().copied().filter(|name| environment.has_cluster(name)));
    let named: HashMap<&String, Vec<&str>> =
        config.environments.iter().map(|(name, it)| (name, named_by(it))).collect();
    for subject in subjects.iter_mut().filter(|subject| !subject.clusters.is_empty()) {
        let id = &subject.workload.id;
        for &name in named.get(&subject.environment).into_iter().flatten() {
            let is_seen = subject.ids().any(|id| ledger.has_seen(name, id, now));
            if !subject.unread.iter().any(|known| known == name) && is_seen {
                subject.unread.push(name.to_owned());
            }
        }
        let unread = subject.unread.iter().filter(|name| !is_read(name, clusters));
        let recorded = unread.map(|name| (name.clone(), ledger.allowances(name, id, now)));
        subject.past.allowances = recorded.filter(|(_, allowances)| !allowances.is_empty()).collect();
    }
}

fn is_read(name: &str, clusters: &[Cluster]) -> bool {
    clusters.iter().any(|cluster| cluster.label() == name)
}

/// What this cluster alone would decide of the workloads that it shares with an unread one.
pub fn allowances(subjects: &[Subject], clusters: &[Cluster], own: &Cluster, mode: Mode) -> Allowances {
    let is_own = |index: &usize| clusters.get(*index).is_some_and(|cluster| cluster.label() == own.label());
    let is_shared = |subject: &Subject| !subject.unread.is_empty() && subject.clusters.iter().any(is_own);
    let mut allowances = Allowances::new();
    if !subjects.iter().any(is_shared) {
        return allowances;
    }
    let mut alone = subjects.to_vec();
    for subject in alone.iter_mut().filter(|subject| is_shared(subject)) {
        subject.clusters.retain(is_own);
        // One that was read is here because its workload matched no app, and no ledger will speak for it.
        subject.unread.retain(|name| is_read(name, clusters));
        subject.past.allowances.clear();
    }
    for (decision, _) in sizing::decide(&alone, clusters, mode).iter().zip(subjects).filter(|(_, it)| is_shared(it)) {
        for container in &decision.containers {
            let floors = PerResource::from_fn(|resource| Floor::of(container, resource));
            let allowance = Allowance { day: date(mode.now), replicas: decision.replicas, floors };
            allowances.insert((decision.workload.clone(), container.name.clone()), allowance);
        }
    }
    allowances
}

/// An unread cluster is no warning for an environment while its own job keeps its ledger up to date.
pub fn reword(findings: &mut [Finding], subjects: &[Subject]) {
    for finding in findings.iter_mut().filter(|it| it.code == Code::UnreadCluster && it.workload.is_none()) {
        let own = || subjects.iter().filter(|subject| Some(&subject.environment) == finding.environment.as_ref());
        let recorded = BTreeSet::from_iter(own().flat_map(|it| it.past.allowances.keys()).map(String::as_str));
        if !recorded.is_empty() && own().flat_map(|it| &it.unread).all(|name| recorded.contains(name.as_str())) {
            let names = Vec::from_iter(recorded).join(", ");
            finding.message = format!(
                "This run did not read {names}. Values fall only as far as the ledger of each allows, and nothing is pruned."
            );
            finding.severity = Severity::Info;
        }
    }
}
