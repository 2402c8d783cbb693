//! What a container has been seen to need, by a cluster's recommenders or else by the ledger.

use super::context::ReviewContext;
use super::pair::WorkloadPair;
use super::version::AppWorkload;
use crate::config::Policy;
use crate::evidence::{self, Advice, Declared, Question, Recommender};
use crate::model::units::{RECENT, date, later};
use crate::model::{Cluster, Container, Inventory, Owners, Past, Quantity, Resource, WorkloadId};

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Usage {
    /// The lower bound. The ledger keeps none, so there it is half of the lowest recent recommendation.
    pub least: Quantity,
    pub recommended: Quantity,
    /// Whether the recommendation is the recommender's own floor, which shows no use.
    pub at_floor: bool,
    pub from_ledger: bool,
}

/// A workload as the change leaves it, and what its use is judged by.
pub struct UsageCheck<'a> {
    pub context: &'a ReviewContext<'a>,
    pub pair: &'a WorkloadPair<'a>,
    pub policy: Policy,
}

impl<'a> UsageCheck<'a> {
    /// Of several recommenders or clusters, the largest need counts.
    pub fn usage(&self, container: &Container, resource: Resource) -> Option<Usage> {
        let own = self.recommenders();
        // A workload with no namespace is known by its name alone, if only one has it.
        if own.iter().any(|it| it.target().namespace != own[0].target().namespace) {
            return None;
        }
        // What is too young or doubtful to raise a request is no reason to refuse a cut.
        let advised =
            self.advised(&Vec::from_iter(own.iter().copied().filter(|it| !it.is_idle())), container, resource);
        let live = advised.into_iter().filter_map(|(usage, is_trusted)| is_trusted.then_some(usage)).max();
        live.or_else(|| self.recorded(&container.name, resource).filter(|_| own.is_empty()))
    }

    /// For a new container: the largest need of its namesakes in any namespace, and that namespace.
    pub fn elsewhere(&self, container: &Container, resource: Resource) -> Option<(Usage, &'a str)> {
        let namesakes = self.context.recommenders.iter().flat_map(|it| it.all()).filter(|it| self.is_namesake(*it));
        namesakes
            .filter_map(|it| Some((self.advised(&[it], container, resource).pop()?.0, it.target().namespace.as_str())))
            .max()
    }

    pub fn recommenders(&self) -> Vec<&'a dyn Recommender> {
        let (id, clusters) = (&self.pair.latest.workload.id, self.context.recommenders(&self.pair.environment));
        match id.namespace.is_empty() {
            true => clusters.flat_map(|(it, _)| it.all()).filter(|it| self.is_namesake(*it)).collect(),
            false => {
                let each = clusters.flat_map(|(recommenders, owners)| {
                    let targets = self.evidence_targets(owners);
                    let found = recommenders.of(id, targets.iter().filter(|target| *target != id));
                    found.into_iter().filter(move |it| targets.contains(it.target()))
                });
                each.collect()
            }
        }
    }

    /// The workloads whose usage speaks for it. Flagger's target has pods of its own only during a rollout.
    fn evidence_targets(&self, owners: &Owners) -> Vec<WorkloadId> {
        let AppWorkload { version, workload } = self.pair.latest;
        let mut targets = owners.made_from(workload);
        if targets.is_empty() || workload.operated.is_some() {
            targets.push(workload.id.clone());
        }
        let rollouts = version.contents.workloads.iter().filter(|it| it.workload_ref.as_ref() == Some(&workload.id));
        targets.extend(rollouts.map(|it| it.id.clone()));
        targets
    }

    fn is_namesake(&self, recommender: &dyn Recommender) -> bool {
        let (own, target) = (&self.pair.latest.workload.id, recommender.target());
        own.kind == target.kind && own.name == target.name
    }

    /// With whether its history is good enough for a rise.
    fn advised(
        &self,
        recommenders: &[&dyn Recommender],
        container: &Container,
        resource: Resource,
    ) -> Vec<(Usage, bool)> {
        // The change may lower the recommender's maximum together with the request.
        let mut declared = Declared::default();
        declared.add(&self.pair.latest.version.contents);
        let question =
            Question { container, resource, policy: &self.policy, declared: &declared, now: self.context.now };
        let judge = |advice: Advice| {
            let capped = |amount: Quantity| amount.min(advice.policy.lowest_max.unwrap_or(amount));
            let need = advice.need.as_ref().ok()?;
            let (least, recommended) = (capped(need.lower_bound.unwrap_or_default()), capped(need.target));
            let usage = Usage { least, recommended, at_floor: need.at_floor.is_some(), from_ledger: false };
            Some((usage, need.history.against_rise.is_none()))
        };
        evidence::consult(recommenders, &question).into_iter().filter_map(|(_, advice)| judge(advice)).collect()
    }

    fn recorded(&self, container: &str, resource: Resource) -> Option<Usage> {
        let ReviewContext { ledger, environments, now, .. } = self.context;
        let by_name = self.evidence_targets(&Owners::new(&Inventory::default()));
        let targets = Vec::from_iter(&by_name);
        let on = |cluster: &str| {
            let mut past = Past::default();
            ledger.fill(&mut past, &[&Cluster { name: Some(cluster.to_owned()), ..Cluster::default() }], &targets);
            let days = past.containers.get(container)?.daily_peaks.range(date(later(*now, -RECENT))..);
            let peaks = days.filter_map(|(_, amounts)| amounts[resource]);
            let (lowest, recommended) = (peaks.clone().min()?, peaks.max()?);
            let at_floor = evidence::is_floor(&self.policy, &[], past.containers.len(), resource, recommended);
            Some(Usage { least: lowest.scale(1, 2), recommended, at_floor, from_ledger: true })
        };
        match environments.config.environments.get(&self.pair.environment).filter(|it| !it.clusters.is_empty()) {
            // Which of the ledger's clusters runs this app is not known, so only what they all need counts.
            None => ledger.clusters().filter_map(on).min(),
            Some(listed) => ledger.clusters().filter(|name| listed.has_cluster(name)).filter_map(on).max(),
        }
    }
}
