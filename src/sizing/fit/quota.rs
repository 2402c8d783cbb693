//! A namespace's workloads draw on one ResourceQuota, so their rises are judged together.

use std::collections::{BTreeMap, BTreeSet};

use crate::model::units::show;
use crate::model::{
    Code, Decision, Field, Note, PerResource, PodTemplate, Quantity, Quota, Resource, Side, Sizes, Topic,
};
use crate::sizing::admission::{Qos, Rules};
use crate::sizing::draft::ResourceDraft;
use crate::sizing::facts::{ClusterView, Pods, WorkloadFacts};
use crate::sizing::placement::satisfies;

/// Why a workload's rises of a resource are held.
pub type Overruns = PerResource<Option<Overrun>>;
/// By the subject's index.
pub type Held = BTreeMap<usize, Overruns>;

#[derive(Clone)]
pub struct Overrun {
    cause: String,
    holds: Holds,
}

/// Each takes in those before it.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Holds {
    /// The answers to OOM kills fit by themselves.
    Ordinary,
    /// The limits that answer OOM kills still rise.
    Requests,
    Everything,
}

/// One quota in one cluster, and the subjects that draw on it.
struct QuotaUse<'c> {
    quota: &'c Quota,
    view: Option<&'c ClusterView<'c>>,
    members: Vec<usize>,
}

/// One workload's pods under one field of a quota.
struct Charge {
    at: usize,
    pods: Pods,
    /// What injected containers add to each pod. The amounts below include it.
    injected: Quantity,
    /// Per pod: in the live template, in git, and as decided.
    live: Option<Quantity>,
    current: Quantity,
    new: Quantity,
    /// As decided, without the changes that answer no OOM kill.
    urgent: Quantity,
}

impl Overrun {
    pub fn hold(&self, facts: &WorkloadFacts, draft: &mut ResourceDraft) {
        let note = Note::new(Code::Quota, format!("{}: {}", draft.stays_whole(), self.cause)).setting("ResourceQuota");
        match self.holds {
            Holds::Ordinary if draft.resource == Resource::Memory && facts.last_kill(draft.name()).is_some() => {}
            Holds::Ordinary | Holds::Requests => draft.hold_for_room(note),
            Holds::Everything => draft.freeze(note),
        }
    }
}

/// Adds to `held` the subjects among `open` whose rises overrun a quota, and returns them.
pub fn hold_more(
    all_facts: &[WorkloadFacts],
    decisions: &[Option<Decision>],
    open: &[usize],
    held: &mut Held,
) -> Vec<usize> {
    let mut newly = BTreeSet::new();
    for used in quotas(all_facts, decisions) {
        for field in Field::ALL {
            let Some((overrun, risers)) = used.overrun(all_facts, decisions, field) else { continue };
            for at in risers.into_iter().filter(|at| open.binary_search(at).is_ok()) {
                let known = &mut held.entry(at).or_default()[field.resource];
                // One hold at a time, since a request that is held takes its limit's rise with it.
                if known.as_ref().is_none_or(|known| known.holds < overrun.holds) && newly.insert((at, field.resource))
                {
                    *known = Some(overrun.clone());
                }
            }
        }
    }
    BTreeSet::from_iter(newly.into_iter().map(|(at, _)| at)).into_iter().collect()
}

fn quotas<'c>(all_facts: &'c [WorkloadFacts<'c>], decisions: &[Option<Decision>]) -> Vec<QuotaUse<'c>> {
    let mut quotas = BTreeMap::new();
    for (at, facts) in all_facts.iter().enumerate().filter(|(at, _)| decisions[*at].is_some()) {
        let views = facts.views.iter().map(Some).chain(facts.views.is_empty().then_some(None));
        for view in views {
            // The live quota comes first, and so stands for the one of the same name in git.
            for &quota in view.iter().flat_map(|view| &view.live.quotas).chain(&facts.declared.quotas) {
                let key = (view.map(|view| view.index), facts.namespace(), &quota.name);
                let used = quotas.entry(key).or_insert(QuotaUse { quota, view, members: Vec::new() });
                if used.members.last() != Some(&at) {
                    used.members.push(at);
                }
            }
        }
    }
    let changes = |at: &usize| decisions[*at].as_ref().is_some_and(Decision::changes_anything);
    quotas.into_values().filter(|used| used.members.iter().any(changes)).collect()
}

impl QuotaUse<'_> {
    fn overrun(
        &self,
        all_facts: &[WorkloadFacts],
        decisions: &[Option<Decision>],
        field: Field,
    ) -> Option<(Overrun, Vec<usize>)> {
        let hard = self.quota.hard[field]?;
        let first = &all_facts[*self.members.first()?];
        let rules = &first.rules;
        let charge = |&at: &usize| self.charge(&all_facts[at], decisions[at].as_ref()?, at, rules, field);
        let charges: Vec<Charge> = self.members.iter().filter_map(charge).collect();
        let risers: Vec<&Charge> =
            charges.iter().filter(|charge| charge.new > charge.current && charge.pods.replicas > 0).collect();

        let counted = self.quota.used.and_then(|used| used[field]);
        let used = counted.unwrap_or_else(|| self.declared_use(first, &charges, rules, field));
        // The quota's own count is of what runs, which may be more or less than git has.
        let demand = |size: fn(&Charge) -> Quantity| -> Quantity {
            let running = |charge: &Charge| charge.live.filter(|_| counted.is_some()).unwrap_or(charge.current);
            charges.iter().map(|charge| charge.cost(running(charge), size(charge))).sum()
        };
        let (wanted, left) = (demand(|charge| charge.new), hard - used);
        if risers.is_empty() || wanted <= left {
            return None;
        }
        // Without the live template, the next run could not tell that the urgent rises have yet to be counted.
        let traceable =
            risers.iter().all(|charge| charge.urgent <= charge.current || charge.live.is_some() || counted.is_none());
        let show = |amount: Quantity| show(amount.max(Quantity::ZERO), field.resource);
        let cause = format!(
            "the rises in this namespace need {} more of `{field}`, counting replicas and surge, and ResourceQuota \
             `{}`{} has {} of {} left. Raise the quota, or deploy the cuts first.",
            show(wanted),
            self.quota.name,
            self.view.map(|view| view.cluster.place()).unwrap_or_default(),
            show(left),
            show(hard)
        );
        let holds = match field.side {
            _ if traceable && demand(|charge| charge.urgent) <= left => Holds::Ordinary,
            Side::Requests => Holds::Requests,
            Side::Limits => Holds::Everything,
        };
        Some((Overrun { cause, holds }, risers.iter().map(|charge| charge.at).collect()))
    }

    fn charge(
        &self,
        facts: &WorkloadFacts,
        decision: &Decision,
        at: usize,
        rules: &Rules,
        field: Field,
    ) -> Option<Charge> {
        let workload = &facts.subject.workload;
        let containers = &decision.containers;
        let view = facts.views.iter().find(|view| Some(view.index) == self.view.map(|view| view.index));
        let pods = || view.into_iter().flat_map(|view| facts.pods_in(view));
        let given = pods().find_map(|pod| pod.priority_class.as_ref());
        if workload.workload_ref.is_some() || !self.covers(&workload.pod, given, rules, |at| containers[at].new) {
            return None;
        }
        let injected = facts.injected(pods(), field);
        let live = view.and_then(|view| view.live.workload(&workload.id)).map(|live| &live.pod);
        let urgent = |at: usize| {
            let container = &containers[at];
            let falls =
                container.new.effective_request(field.resource) < container.current.effective_request(field.resource);
            if container.reasoning[field.resource].urgent || falls { container.new } else { container.current }
        };
        Some(Charge {
            at,
            pods: facts.pods(view),
            injected,
            live: live.map(|pod| rules.total(pod, field, |at| pod.containers[at].sizes) + injected),
            current: rules.total(&workload.pod, field, |at| containers[at].current) + injected,
            new: rules.total(&workload.pod, field, |at| containers[at].new) + injected,
            urgent: rules.total(&workload.pod, field, urgent) + injected,
        })
    }

    /// For a quota with no status: all that git puts in the namespace, after this run's cuts.
    fn declared_use(&self, facts: &WorkloadFacts, charges: &[Charge], rules: &Rules, field: Field) -> Quantity {
        let in_git = facts.declared.workloads().filter_map(|workload| {
            let template = match &workload.workload_ref {
                Some(referenced) => &facts.declared.workload(referenced)?.pod,
                None => &workload.pod,
            };
            let sizes = |at: usize| template.containers[at].sizes;
            let live = self.view.and_then(|view| view.live.workload(&workload.id)?.replicas);
            let replicas = live.max(workload.replicas).unwrap_or(1);
            self.covers(template, None, rules, sizes).then(|| rules.total(template, field, sizes).times(replicas))
        });
        let freed =
            charges.iter().map(|charge| (charge.current - charge.new.min(charge.current)).times(charge.pods.replicas));
        let injected = charges.iter().map(|charge| charge.injected.times(charge.pods.replicas));
        in_git.chain(injected).sum::<Quantity>() - freed.sum()
    }

    /// Whether the quota's scopes take in such a pod. `given` is the PriorityClass that its live pods have.
    fn covers(&self, pod: &PodTemplate, given: Option<&String>, rules: &Rules, sizes: impl Fn(usize) -> Sizes) -> bool {
        let best_effort = || Qos::of((0..pod.containers.len()).map(|at| rules.admitted(sizes(at)))) == Qos::BestEffort;
        let cluster = self.view.map(|view| view.cluster);
        let default = cluster.and_then(|it| it.objects.default_priorities.iter().min()).map(|(_, name)| name);
        let class = pod.priority_class.as_ref().or(default).or(given);
        let is_unknown =
            class.is_none() && cluster.is_some_and(|it| it.unreadable(Topic::PriorityClasses, "").is_some());
        self.quota.scopes.iter().all(|scope| match scope.key.as_str() {
            "Terminating" => pod.has_deadline,
            "NotTerminating" => !pod.has_deadline,
            "BestEffort" => best_effort(),
            "NotBestEffort" => !best_effort(),
            "PriorityClass" => is_unknown || satisfies(scope, class),
            _ => true,
        })
    }
}

impl Charge {
    /// The most that the update takes beyond what runs now. Another workload's cut frees nothing for it,
    /// since that may merge later or never.
    fn cost(&self, from: Quantity, to: Quantity) -> Quantity {
        if to <= from {
            return Quantity::ZERO;
        }
        (to - from).times(self.pods.replicas) + to.times(self.pods.surge)
    }
}
