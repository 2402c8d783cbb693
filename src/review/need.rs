//! What a container has been seen to need, by a cluster's VPAs or else by the ledger.

use jiff::SignedDuration;
use jiff::tz::TimeZone;

use super::Context;
use super::compare::Found;
use crate::config::Policy;
use crate::model::{Checkpoint, Cluster, ContainerPolicy, Past, Quantity, Resource, Vpa, WorkloadId};
use crate::sizing::{Trust, is_floor};

/// Older records say little about today's load.
const RECENT: SignedDuration = SignedDuration::from_hours(8 * 24);

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Need {
    /// VPA's lower bound. The ledger keeps none, so there it is half of the lowest recent recommendation.
    pub least: Quantity,
    pub recommended: Quantity,
    /// Whether the recommendation is the recommender's own floor, which shows no use.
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
pub fn of<'a>(context: &'a Context, query: &Query) -> Option<Need> {
    let Found { version, workload } = query.found;
    let borrowers = version.contents.workloads.iter().filter(|other| other.workload_ref.as_ref() == Some(&workload.id));
    let targets: Vec<&WorkloadId> = borrowers.map(|rollout| &rollout.id).chain([&workload.id]).collect();
    // A workload with no namespace is known by its name alone, if only one has it.
    let is_own = |vpa: &&Vpa| match workload.id.namespace.is_empty() {
        true => is_namesake(vpa, &workload.id),
        false => targets.contains(&&vpa.target),
    };
    let of_cluster = |cluster: &'a Cluster| cluster.objects.vpas.iter().filter(is_own).map(move |vpa| (cluster, vpa));
    let own: Vec<(&Cluster, &Vpa)> = context.clusters(query.environment).flat_map(of_cluster).collect();
    if own.windows(2).any(|pair| matches!(pair, [(_, a), (_, b)] if a.target.namespace != b.target.namespace)) {
        return None;
    }
    let trusted = own.iter().filter(|(cluster, vpa)| is_trusted(context, query, cluster, vpa));
    let live = trusted.filter_map(|(cluster, vpa)| advice(query, cluster, vpa)).max();
    live.or_else(|| recorded(context, query, &targets).filter(|_| own.is_empty()))
}

/// For a new container: the largest need of its namesakes in any namespace, and that namespace.
pub fn elsewhere<'a>(context: &'a Context, query: &Query) -> Option<(Need, &'a str)> {
    let vpas = context
        .environments
        .clusters
        .iter()
        .flat_map(|cluster| cluster.objects.vpas.iter().map(move |vpa| (cluster, vpa)));
    let namesakes = vpas.filter(|(_, vpa)| is_namesake(vpa, &query.found.workload.id));
    namesakes.filter_map(|(cluster, vpa)| Some((advice(query, cluster, vpa)?, vpa.target.namespace.as_str()))).max()
}

fn is_namesake(vpa: &Vpa, id: &WorkloadId) -> bool {
    vpa.target.kind == id.kind && vpa.target.name == id.name
}

/// What is too young or doubtful to raise a request is no reason to refuse a cut.
fn is_trusted(context: &Context, query: &Query, cluster: &Cluster, vpa: &Vpa) -> bool {
    let is_its_own = |it: &&Checkpoint| {
        (&it.namespace, &it.vpa, it.container.as_str()) == (&vpa.target.namespace, &vpa.name, query.container)
    };
    let checkpoint = cluster.objects.checkpoints.iter().find(is_its_own);
    let trust = vpa.advice(query.container).map(|advice| Trust::of(vpa, advice, checkpoint, context.now));
    !vpa.is_idle() && trust.is_some_and(|trust| trust.doubt(query.policy.min_history.increase).is_none())
}

fn advice(query: &Query, cluster: &Cluster, vpa: &Vpa) -> Option<Need> {
    let resource = query.resource;
    let advice = vpa.advice(query.container)?;
    let ceiling = |vpa: &Vpa| {
        // VPA reads a bound of zero as none.
        ContainerPolicy::select(&vpa.policies, query.container)?.max_allowed[resource]
            .filter(|max| *max > Quantity::ZERO)
    };
    // The change may lower `maxAllowed` together with the request.
    let in_git = query.found.version.contents.vpas.iter().filter(|declared| declared.target == vpa.target);
    let allowed = in_git.chain([vpa]).filter_map(ceiling).min();
    let capped = |amount: Quantity| allowed.map_or(amount, |allowed| amount.min(allowed));
    let target = advice.target[resource]?;
    let at_floor = is_floor(query.policy, &cluster.objects.recommenders, vpa.recommendations.len(), resource, target);
    let least = capped(advice.lower_bound[resource].unwrap_or_default());
    Some(Need { least, recommended: capped(target), at_floor, from_ledger: false })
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
    let at_floor = is_floor(query.policy, &[], past.containers.len(), query.resource, recommended);
    Some(Need { least: lowest.scale(1, 2), recommended, at_floor, from_ledger: true })
}
