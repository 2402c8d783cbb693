//! One CPU metric of an autoscaler, with the containers that it adds up.

use std::collections::BTreeMap;

use super::state::fewest_replicas;
use crate::model::{Quantity, Resource, Role, Scaler, Topic, Utilization};
use crate::sizing::draft::ResourceDraft;
use crate::sizing::facts::WorkloadFacts;
use crate::sizing::guards::soak;
use crate::sizing::value::{padded, rounded};

const CPU: Resource = Resource::Cpu;

pub struct Metric<'a> {
    pub scaler: &'a Scaler,
    pub utilization: &'a Utilization,
    /// Or else what is not known, as a clause.
    pub sums: Result<Sums, String>,
}

pub struct Sums {
    /// In per cent.
    pub target: u32,
    pub min_replicas: u32,
    pub max_replicas: u32,
    members: Vec<Member>,
    /// The largest sum of requests that git has had, with what is injected today.
    pub peak: Quantity,
    /// Why the requests and needs are no ground for a fall, as a clause.
    pub doubt: Option<String>,
}

struct Member {
    /// Its position in the pod. `None` for one that git lacks.
    at: Option<usize>,
    request: Quantity,
    need: Quantity,
    lower_bound: Option<Quantity>,
}

/// Those of the live autoscalers and of the ones in git, which may be about to replace them.
pub fn all<'a>(facts: &WorkloadFacts<'a>, drafts: &[ResourceDraft]) -> Vec<Metric<'a>> {
    let metrics = facts.scalers().flat_map(|scaler| scaler.utilization.iter().map(move |it| (scaler, it)));
    let mut metrics = Vec::from_iter(metrics.filter(|(_, it)| it.resource == CPU));
    // What makes an HPA need not repeat its target.
    if metrics.iter().any(|(scaler, _)| scaler.is_hpa()) {
        metrics.retain(|(scaler, it)| scaler.is_hpa() || it.target.is_some());
    }
    metrics.sort_by_key(|(scaler, it)| (it.current.is_none(), scaler.status.is_none()));
    let metric =
        |(scaler, utilization)| Metric { scaler, utilization, sums: Sums::of(facts, drafts, scaler, utilization) };
    metrics.into_iter().map(metric).collect()
}

impl Metric<'_> {
    pub fn covers(&self, draft: &ResourceDraft) -> bool {
        draft.container.role != Role::Init && self.utilization.covers(draft.name())
    }
}

impl Sums {
    fn of(
        facts: &WorkloadFacts,
        drafts: &[ResourceDraft],
        scaler: &Scaler,
        metric: &Utilization,
    ) -> Result<Self, String> {
        let positive = |number: Option<u32>| number.filter(|number| *number > 0);
        let (target, max_replicas) = positive(metric.target)
            .zip(positive(scaler.max_replicas))
            .ok_or("its target or its maximum is not known")?;
        let own = drafts.iter().filter(|it| it.container.role != Role::Init && metric.covers(it.name()));
        let running = running_requests(facts);
        let (mut members, mut doubt) = (Vec::new(), None);
        for draft in own.clone() {
            let name = draft.name();
            let mut member = Member::observed(facts, name, draft.current)?;
            if let Some(basis) = draft.basis {
                let peak = soak::peak(facts, draft).map(|(peak, ..)| padded(draft, peak));
                member.need = basis.uncapped.unwrap_or(member.need).max(peak.unwrap_or_default());
                member.lower_bound = draft.reasoning.evidence.as_ref().and_then(|it| it.lower_bound);
                if !basis.may_fall || basis.inherited {
                    doubt = Some(format!("the recommendation for container `{name}` is not sound enough for a fall"));
                }
            }
            if running.get(name).copied().flatten() > Some(member.request.round_up_to(Quantity::millis(1))) {
                doubt = Some(format!("the pods run container `{name}` with more CPU than git has"));
            }
            members.push(Member { at: Some(draft.at), ..member });
        }
        if metric.container.is_none() && facts.unreadable(Topic::Pods).is_some() {
            doubt = Some("the pods, which show the sidecars that it adds up, could not be read".to_owned());
        }
        let is_injected = |name: &str| metric.covers(name) && facts.subject.workload.pod.container(name).is_none();
        for (name, request) in running.iter().filter(|(name, _)| is_injected(name)) {
            members.push(Member::observed(facts, name, *request)?);
        }
        let injected: Quantity = members.iter().filter(|it| it.at.is_none()).map(|it| it.request).sum();
        let in_git = |requests: &BTreeMap<String, Quantity>| -> Quantity {
            let is_init = |name: &str| drafts.iter().any(|it| it.name() == name && it.container.role == Role::Init);
            requests.iter().filter(|(name, _)| metric.covers(name) && !is_init(name)).map(|(_, request)| *request).sum()
        };
        let today: Quantity = own.filter_map(|it| it.current).sum();
        let peak = facts.subject.past.cpu_requests.iter().map(in_git).fold(today, Quantity::max) + injected;
        Ok(Self { target, min_replicas: fewest_replicas(scaler), max_replicas, members, peak, doubt })
    }

    pub fn requests(&self) -> Quantity {
        self.members.iter().map(|it| it.request).sum()
    }

    pub fn needs(&self) -> Quantity {
        self.members.iter().map(|it| it.need).sum()
    }

    pub fn lower_bounds(&self) -> Option<Quantity> {
        self.members.iter().map(|it| it.lower_bound).sum()
    }

    /// The requests as the drafts now have them.
    pub fn new_requests(&self, drafts: &[ResourceDraft]) -> Quantity {
        self.members.iter().map(|it| it.at.and_then(|at| drafts[at].request).unwrap_or(it.request)).sum()
    }

    /// A target above 100% would leave the request below the need.
    pub fn share(&self) -> u32 {
        self.target.min(100)
    }

    /// The request at which this need meets the target.
    pub fn for_need(&self, need: Quantity) -> Quantity {
        need.scale(100, self.share().into())
    }

    /// The request at which the most replicas hold what the fewest once did.
    pub fn for_ceiling(&self) -> Quantity {
        self.peak.scale(self.min_replicas.into(), self.max_replicas.into())
    }

    /// The need and the lowest request of each container that git has, by its position.
    pub fn lowest(&self, drafts: &[ResourceDraft]) -> BTreeMap<usize, (Quantity, Quantity)> {
        let alone = |it: &Member| match it.at.map(|at| &drafts[at]).filter(|draft| draft.direction().is_lt()) {
            Some(draft) => rounded(draft, self.for_need(it.need)).min(it.request),
            None => it.request,
        };
        let sum: Quantity = self.members.iter().map(alone).sum();
        let cut = self.requests() - sum;
        let shortfall = (self.for_need(self.needs()).max(self.for_ceiling()) - sum).max(Quantity::ZERO).min(cut);
        let shared = |it: &Member| {
            let (at, own) = (it.at?, alone(it));
            if shortfall == Quantity::ZERO {
                return Some((at, (it.need, own)));
            }
            let back = shortfall.scale((it.request - own).nanos(), cut.nanos());
            Some((at, (it.need, rounded(&drafts[at], own + back).min(it.request))))
        };
        self.members.iter().filter_map(shared).collect()
    }
}

impl Member {
    fn observed(facts: &WorkloadFacts, name: &str, request: Option<Quantity>) -> Result<Self, String> {
        let request = request.filter(|it| *it > Quantity::ZERO);
        let request = request.ok_or_else(|| format!("container `{name}` has no known CPU request"))?;
        let advised = || facts.recommenders().filter_map(|it| it.recommendation(name));
        let need = advised().filter_map(|it| it.target.cpu.max(it.uncapped_target.cpu)).max();
        let need = need.ok_or_else(|| format!("container `{name}` has no CPU recommendation"))?;
        Ok(Self { at: None, request, need, lower_bound: advised().filter_map(|it| it.lower_bound.cpu).max() })
    }
}

/// Each container that runs, with its largest request. Without pods, only a recommendation shows an injected one.
fn running_requests<'a>(facts: &WorkloadFacts<'a>) -> BTreeMap<&'a str, Option<Quantity>> {
    let mut requests: BTreeMap<&str, Option<Quantity>> = BTreeMap::new();
    let mut containers = Vec::from_iter(facts.live_pods().flat_map(|pod| &pod.containers));
    if containers.is_empty() {
        requests
            .extend(facts.recommenders().flat_map(|it| it.recommendations()).map(|it| (it.container.as_str(), None)));
        let templates = facts.live_owners().flat_map(|it| &it.pod.containers);
        containers.extend(templates.filter(|it| facts.subject.workload.pod.container(&it.name).is_none()));
    }
    for container in containers.into_iter().filter(|it| it.role != Role::Init) {
        let largest = requests.entry(&container.name).or_default();
        *largest = container.sizes.effective_request(CPU).max(*largest);
    }
    requests
}
