//! Writes today's recommendations to each cluster's ledger.

use std::collections::{BTreeSet, HashSet};

use jiff::SignedDuration;

use super::pass::Pass;
use crate::history::Ledger;
use crate::model::{Cluster, WorkloadId};
use crate::plan::Survey;

/// Gives what failed. The pull requests do not depend on it, so the run goes on.
pub fn record(pass: &Pass<'_>, survey: &Survey<'_>, clusters: &[Cluster], soak: SignedDuration) -> Vec<String> {
    let publish = |cluster: &Cluster| {
        let ours = workloads(survey, cluster);
        let result = Ledger::publish(
            pass.mirror,
            &pass.author(),
            cluster,
            |id| ours.contains(id),
            &survey.allowances(cluster),
            pass.now,
            soak,
        );
        result.err().map(|error| format!("cannot record the ledger of cluster `{}`: {error:#}", cluster.label()))
    };
    clusters.iter().filter_map(publish).collect()
}

/// What this run sizes on the cluster, and the workloads that stand for it. The names of anything else stay out of git.
fn workloads<'a>(survey: &'a Survey<'_>, cluster: &'a Cluster) -> HashSet<&'a WorkloadId> {
    let mut environments: BTreeSet<&String> = survey.decisions.iter().map(|decision| &decision.environment).collect();
    environments.retain(|name| survey.clusters(name).0.iter().any(|read| read.label() == cluster.label()));
    let decisions = || survey.decisions.iter().filter(|decision| environments.contains(&decision.environment));
    let sized: HashSet<&WorkloadId> = decisions().map(|decision| &decision.workload).collect();

    let live = cluster.objects.workloads.iter();
    let rollouts = live.filter(|rollout| rollout.workload_ref.as_ref().is_some_and(|id| sized.contains(id)));
    // A snapshot may lack the Rollout, and then only the evidence names its VPA.
    let mut cited = HashSet::new();
    for decision in decisions() {
        let reasons = decision.containers.iter().flat_map(|one| [&one.reasoning.cpu, &one.reasoning.memory]);
        cited.extend(reasons.filter_map(|reason| Some((&decision.workload.namespace, &reason.evidence.as_ref()?.vpa))));
    }
    let vpas = cluster.objects.vpas.iter().filter(|vpa| cited.contains(&(&vpa.target.namespace, &vpa.name)));
    let made = survey.made().filter(|(source, _)| sized.contains(source)).map(|(_, made)| made);
    rollouts
        .map(|rollout| &rollout.id)
        .chain(made)
        .chain(vpas.map(|vpa| &vpa.target))
        .chain(sized.iter().copied())
        .collect()
}
