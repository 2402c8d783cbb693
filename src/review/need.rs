//! What a container has been seen to need, by a cluster's VPAs or else by the ledger.

use jiff::SignedDuration;
use jiff::tz::TimeZone;

use super::Context;
use super::compare::Found;
use crate::config::Policy;
use crate::model::{Cluster, Past, Quantity, Resource, Vpa, WorkloadId};

/// Older records say little about today's load.
const RECENT: SignedDuration = SignedDuration::from_hours(8 * 24);

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Need {
    /// VPA's lower bound. The ledger keeps none, so there it is half of the lowest recent recommendation.
    pub least: Quantity,
    pub recommended: Quantity,
    /// Whether the recommender's own floor, and not any use, may be all that `least` shows.
    pub at_floor: bool,
    pub from_ledger: bool,
}

pub struct Query<'a> {
    pub environment: &'a str,
    pub found: Found<'a>,
    pub policy: &'a Policy,
    pub container: &'a str,
    pub resource: Resource,
}

/// Of several VPAs or clusters, the largest need counts.
pub fn of(context: &Context, query: &Query) -> Option<Need> {
    let Found { version, workload } = query.found;
    let borrowers = version.contents.workloads.iter().filter(|other| other.workload_ref.as_ref() == Some(&workload.id));
    let targets: Vec<&WorkloadId> = borrowers.map(|rollout| &rollout.id).chain([&workload.id]).collect();
    let vpas = || context.clusters(query.environment).flat_map(|cluster| &cluster.objects.vpas);
    let mut own: Vec<&Vpa> = vpas().filter(|vpa| targets.contains(&&vpa.target)).collect();
    if workload.id.namespace.is_empty() {
        own = vpas().filter(|vpa| is_namesake(vpa, &workload.id)).collect();
        if own.windows(2).any(|pair| matches!(pair, [a, b] if a.target != b.target)) {
            return None;
        }
    }
    let live = own.iter().filter(|vpa| is_trusted(context, query, vpa)).filter_map(|vpa| advice(query, vpa)).max();
    live.or_else(|| recorded(context, query, &targets).filter(|_| own.is_empty()))
}

/// For a new container: the largest need of its namesakes in any namespace, and that namespace.
pub fn elsewhere<'a>(context: &'a Context, query: &Query) -> Option<(Need, &'a str)> {
    let vpas = context.environments.clusters.iter().flat_map(|cluster| &cluster.objects.vpas);
    let namesakes = vpas.filter(|vpa| is_namesake(vpa, &query.found.workload.id));
    namesakes.filter_map(|vpa| Some((advice(query, vpa)?, vpa.target.namespace.as_str()))).max()
}

fn is_namesake(vpa: &Vpa, id: &WorkloadId) -> bool {
    vpa.target.kind == id.kind && vpa.target.name == id.name
}

/// What is too young or doubtful to raise a request is no reason to refuse a cut.
fn is_trusted(context: &Context, query: &Query, vpa: &Vpa) -> bool {
    let has = |condition: &str| vpa.conditions.iter().any(|it| it == condition);
    let is_young =
        vpa.created.is_some_and(|created| context.now.duration_since(created) < query.policy.min_history.increase);
    let has_checkpoint = || {
        let mut checkpoints = context.clusters(query.environment).flat_map(|cluster| &cluster.objects.checkpoints);
        checkpoints.any(|it| {
            let span = it.first_sample.zip(it.last_sample).map(|(first, last)| last.duration_since(first));
            (&it.namespace, &it.vpa) == (&vpa.target.namespace, &vpa.name)
                && span >= Some(query.policy.min_history.increase)
        })
    };
    let is_idle = has("NoPodsMatched") && vpa.target.kind != "CronJob";
    !is_idle && !has("LowConfidence") && (!is_young || has_checkpoint())
}

fn advice(query: &Query, vpa: &Vpa) -> Option<Need> {
    let resource = query.resource;
    let advice = vpa.recommendations.iter().find(|advice| advice.container == query.container)?;
    let ceiling = |vpa: &Vpa| {
        let named = |name: &str| vpa.policies.iter().find(|policy| policy.container == name);
        named(query.container).or_else(|| named("*"))?.max_allowed[resource]
    };
    // The change may lower `maxAllowed` together with the request.
    let in_git = query.found.version.contents.vpas.iter().filter(|declared| declared.target == vpa.target);
    let allowed = in_git.chain([vpa]).filter_map(ceiling).min();
    let capped = |amount: Quantity| allowed.map_or(amount, |allowed| amount.min(allowed));
    let recommended = capped(advice.target[resource]?);
    let least = capped(advice.lower_bound[resource].unwrap_or_default());
    Some(Need { least, recommended, at_floor: least <= floor(query, vpa.recommendations.len()), from_ledger: false })
}

fn recorded(context: &Context, query: &Query, targets: &[&WorkloadId]) -> Option<Need> {
    let need = |cluster: &str| recorded_on(context, query, targets, cluster);
    match context.environments.config.environments.get(query.environment).map_or(&[][..], |it| &it.clusters) {
        // Which of the ledger's clusters runs this app is not known, so only what they all need counts.
        [] => context.ledger.clusters().filter_map(need).min(),
        listed => listed.iter().map(String::as_str).filter_map(need).max(),
    }
}

fn recorded_on(context: &Context, query: &Query, targets: &[&WorkloadId], cluster: &str) -> Option<Need> {
    let mut past = Past::default();
    context.ledger.fill(&mut past, &[&Cluster { name: Some(cluster.to_owned()), ..Cluster::default() }], targets);
    let since = TimeZone::UTC.to_datetime(context.now.checked_sub(RECENT).ok()?).date();
    let peaks = || {
        Some(past.containers.get(query.container)?.daily_peaks.range(since..).filter_map(|(_, it)| it[query.resource]))
    };
    let (lowest, recommended) = (peaks()?.min()?, peaks()?.max()?);
    let at_floor = lowest <= floor(query, past.containers.len());
    Some(Need { least: lowest.scale(1, 2), recommended, at_floor, from_ledger: true })
}

/// The recommender shares its floor among a pod's containers.
fn floor(query: &Query, containers: usize) -> Quantity {
    query.policy.recommender_floor[query.resource].scale(1, containers.max(1) as i128)
}
