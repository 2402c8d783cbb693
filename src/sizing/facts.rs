//! Everything that is known about one subject, and the questions that several steps ask of it.

use std::collections::HashMap;
use std::iter::once;

use jiff::{SignedDuration, Timestamp};

use super::admission::Rules;
use super::index::{ClusterIndex, Index, NamespaceIndex};
use super::placement::may_run_on;
use super::subject::{Mode, Subject};
use crate::config::Policy;
use crate::evidence::{Declared, Recommender};
use crate::model::units::RECENT;
use crate::model::{
    Cluster, Container, ContainerPast, Field, Heap, Pod, Quantity, Resource, Role, Scaler, Surge, Topic, Unreadable,
    Workload, WorkloadId,
};
use crate::shapes::PodSchedule;

pub struct WorkloadFacts<'a> {
    pub subject: &'a Subject,
    pub policy: &'a Policy,
    pub mode: Mode,
    pub views: Vec<ClusterView<'a>>,
    /// The workload's namespace as git renders it.
    pub declared: &'a NamespaceIndex<'a>,
    pub declared_recommenders: &'a Declared<'a>,
    /// Its LimitRanges, live and in git.
    pub rules: Rules,
}

/// The workload's namespace in one cluster.
#[derive(Clone)]
pub struct ClusterView<'a> {
    pub index: usize,
    pub cluster: &'a Cluster,
    pub live: &'a NamespaceIndex<'a>,
    pub recommenders: Vec<&'a dyn Recommender>,
    /// Those that target the wrong one of its workloads.
    pub misdirected: Vec<&'a dyn Recommender>,
    /// Of every namespace.
    pub pods_by_node: &'a HashMap<&'a str, Vec<&'a Pod>>,
}

/// How many pods a workload has, and how many more during an update.
#[derive(Clone, Copy, Default)]
pub struct Pods {
    pub replicas: u32,
    pub surge: u32,
}

/// VPA accepts either an operator's object or the workload that it makes, and has nothing to say of the other.
fn speaks_for(subject: &Subject, recommender: &dyn Recommender, all: &[&dyn Recommender]) -> bool {
    let is_on_it = |it: &dyn Recommender| *it.target() == subject.workload.id;
    match (subject.has_primary(), &subject.workload.operated) {
        (true, _) => !is_on_it(recommender),
        (_, Some(_)) if recommender.recommendations().is_empty() => {
            !all.iter().any(|it| is_on_it(*it) && !it.recommendations().is_empty())
        }
        _ => true,
    }
}

impl<'a> WorkloadFacts<'a> {
    pub fn new(subject: &'a Subject, index: &'a Index<'a>, mode: Mode) -> Self {
        let namespace = &subject.workload.id.namespace;
        let view = |&at: &usize| {
            let ClusterIndex { cluster, namespaces, recommenders, pods_by_node } = index.clusters.get(at)?;
            let all = recommenders.of(&subject.workload.id, subject.ids().skip(1));
            let (recommenders, misdirected) = all.iter().partition(|it| speaks_for(subject, **it, &all));
            Some(ClusterView {
                index: at,
                cluster,
                live: namespaces.get(namespace),
                recommenders,
                misdirected,
                pods_by_node,
            })
        };
        let views: Vec<ClusterView> = subject.clusters.iter().filter_map(view).collect();
        let git = index.declared(&subject.environment);
        let (declared, declared_recommenders) = (git.get(namespace), &git.recommenders);
        let namespaces = views.iter().map(|view| view.live).chain([declared]);
        let rules = Rules::from_ranges(&Vec::from_iter(namespaces.flat_map(|it| it.limit_ranges.iter().copied())));
        Self { subject, policy: &subject.policy, mode, views, declared, declared_recommenders, rules }
    }

    /// The same facts, of the same workload with other sizes.
    pub fn about<'b>(&'b self, subject: &'b Subject) -> WorkloadFacts<'b> {
        WorkloadFacts { subject, views: self.views.clone(), rules: self.rules.clone(), ..*self }
    }

    pub fn namespace(&self) -> &'a str {
        &self.subject.workload.id.namespace
    }

    pub fn recommenders(&self) -> impl Iterator<Item = &'a dyn Recommender> {
        self.views.iter().flat_map(|view| view.recommenders.iter().copied())
    }

    pub fn has_recommender(&self) -> bool {
        self.recommenders().next().is_some()
    }

    /// The workload and the Rollouts that borrow its template.
    pub fn owners(&self) -> impl Iterator<Item = &'a Workload> + use<'a> {
        once(&self.subject.workload).chain(&self.subject.rollouts)
    }

    /// The same, and what is made from them, as each cluster has them.
    pub fn live_owners(&self) -> impl Iterator<Item = &'a Workload> {
        self.views.iter().flat_map(|view| self.subject.ids().filter_map(|id| view.live.workload(id)))
    }

    /// The live workloads that have its pod template, those that are made from it first.
    pub fn templates(&self, view: &ClusterView<'a>) -> impl Iterator<Item = &'a Workload> + use<'a> {
        let (subject, live) = (self.subject, view.live);
        subject.made.iter().chain([&subject.workload.id]).filter_map(move |id| live.workload(id))
    }

    /// The containers of those templates. Some operators make pods with none, and then the pods stand in, unless
    /// a recommender rewrites them.
    pub fn live_containers(&self, view: &ClusterView<'a>) -> impl Iterator<Item = &'a Container> + use<'a> {
        let by_pods = self.subject.workload.operated.is_some()
            && self.templates(view).next().is_none()
            && !view.recommenders.iter().any(|it| it.rewrites_pods());
        let pods = self.pods_in(view).filter(move |_| by_pods).map(|pod| &pod.containers);
        self.templates(view).map(|it| &it.pod.containers).chain(pods).flatten()
    }

    /// The workload's pods in one cluster.
    pub fn pods_in(&self, view: &ClusterView<'a>) -> impl Iterator<Item = &'a Pod> + use<'a> {
        let live = view.live;
        self.subject.ids().filter_map(move |id| live.target(id)).flat_map(|target| target.pods.iter().copied())
    }

    /// Its pods in every cluster.
    pub fn live_pods(&self) -> impl Iterator<Item = &'a Pod> {
        self.views.iter().flat_map(|view| self.pods_in(view))
    }

    /// Whether its pods have a container of this name, be it an injected one.
    pub fn has_container(&self, name: &str) -> bool {
        self.owners().chain(self.live_owners()).any(|owner| owner.pod.container(name).is_some())
            || self.live_pods().flat_map(|pod| &pod.containers).any(|container| container.name == name)
            || self.recommenders().any(|it| it.recommendation(name).is_some())
    }

    /// The most that the containers which git lacks, such as a mesh's proxy, add to any one of these pods.
    pub fn injected<'p>(&self, pods: impl Iterator<Item = &'p Pod>, field: Field) -> Quantity {
        let template = &self.subject.workload.pod;
        let is_injected = |it: &&Container| it.role != Role::Init && template.container(&it.name).is_none();
        let of_pod = |pod: &Pod| -> Quantity {
            pod.containers.iter().filter(is_injected).filter_map(|it| self.rules.admitted(it.sizes)[field]).sum()
        };
        pods.map(of_pod).max().unwrap_or_default()
    }

    /// What a container with neither a request nor a limit runs with.
    pub fn default_request(&self, container: &str, resource: Resource) -> Option<Quantity> {
        let live = self.live_owners().filter_map(|owner| owner.pod.container(container));
        let filled_in = live.filter(|live| live.submitted.is_some_and(|it| it.effective_request(resource).is_none()));
        let by_operator = self.subject.workload.operated.as_ref().and_then(|it| it.default_requests[resource]);
        let by_autopilot = filled_in.filter_map(|live| live.sizes.requests[resource]).max();
        by_autopilot.or(by_operator).or(self.rules.defaults[resource].request)
    }

    /// As git shows them, and the fixed ones that run, since the deployer may take one from a value that is not in git.
    /// A live share counts only where git shows no heap.
    pub fn heaps(&self, container: &'a Container) -> impl Iterator<Item = Heap> {
        let is_no_maximum = |heap: &Heap| {
            matches!(heap, Heap::Native { .. } | Heap::Unknown { .. } | Heap::Fixed { setting: Heap::INITIAL, .. })
        };
        let shows_none = container.heaps.iter().all(is_no_maximum);
        let counts =
            |heap: &Heap| matches!(heap, Heap::Fixed { .. } | Heap::Native { .. }) || shows_none && heap.is_known();
        let live = self.live_owners().filter_map(|owner| owner.pod.container(&container.name));
        let live = Vec::from_iter(live.flat_map(|each| each.heaps.iter().copied()).filter(counts));
        let is_filled_in = shows_none && !live.iter().all(is_no_maximum);
        container.heaps.iter().copied().filter(move |it| it.is_known() || !is_filled_in).chain(live)
    }

    /// The namespace in each cluster, then in git.
    pub fn namespaces(&self) -> impl Iterator<Item = &'a NamespaceIndex<'a>> {
        self.views.iter().map(|view| view.live).chain(once(self.declared))
    }

    pub fn scalers(&self) -> impl Iterator<Item = &'a Scaler> {
        let within = |namespace: &'a NamespaceIndex<'a>| self.subject.ids().filter_map(move |id| namespace.target(id));
        self.namespaces().flat_map(within).flat_map(|target| target.scalers.iter().copied())
    }

    pub fn unreadable(&self, topic: Topic) -> Option<&'a Unreadable> {
        self.views.iter().find_map(|view| view.cluster.unreadable(topic, self.namespace()))
    }

    pub fn past(&self, container: &str) -> Option<&'a ContainerPast> {
        self.subject.past.containers.get(container)
    }

    pub fn age_of(&self, time: Timestamp) -> SignedDuration {
        self.mode.now.duration_since(time)
    }

    /// The container's recent OOM kills, from the pods and from the ledger, each with the limit of the time.
    pub fn kills(&self, container: &str) -> impl Iterator<Item = (Timestamp, Option<Quantity>)> {
        let targets = self.views.iter().flat_map(|view| self.subject.ids().filter_map(|id| view.live.target(id)));
        let seen = targets.flat_map(|target| &target.oom_kills).filter(move |kill| kill.container == container);
        let recorded = self.past(container).into_iter().flat_map(|past| past.oom_kills.iter().copied());
        seen.map(|kill| (kill.at, kill.limit)).chain(recorded).filter(|(at, _)| self.age_of(*at) < RECENT)
    }

    pub fn last_kill(&self, container: &str) -> Option<Timestamp> {
        self.kills(container).map(|(at, _)| at).max()
    }

    /// When a node last evicted one of its pods for want of memory.
    pub fn last_eviction(&self) -> Option<Timestamp> {
        let targets = self.views.iter().flat_map(|view| self.subject.ids().filter_map(|id| view.live.target(id)));
        targets.flat_map(|target| &target.evictions).map(|eviction| eviction.at).max()
    }

    /// The pods in one cluster, or by git alone.
    pub fn pods(&self, view: Option<&ClusterView<'a>>) -> Pods {
        let mut pods = Pods::default();
        for owner in self.owners() {
            let count = |id: &'a WorkloadId| view?.live.workload(id)?.replicas;
            let made = self.subject.made.iter().filter_map(count).reduce(u32::saturating_add);
            let live = made.filter(|_| owner.workload_ref.is_none()).or_else(|| count(&owner.id));
            let replicas = live.max(owner.replicas).unwrap_or_else(|| self.usual_replicas(owner, view));
            let surge = match owner.surge {
                _ if replicas == 0 => 0,
                Surge::None => 0,
                Surge::Pods(count) => count,
                Surge::Percent(percent) => replicas.saturating_mul(percent).div_ceil(100),
            };
            pods = Pods { replicas: pods.replicas.saturating_add(replicas), surge: pods.surge.saturating_add(surge) };
        }
        pods
    }

    /// For a workload whose count neither git nor the cluster gives.
    fn usual_replicas(&self, owner: &Workload, view: Option<&ClusterView>) -> u32 {
        if owner.id.runs() == PodSchedule::OnEachNode {
            let nodes = view.iter().flat_map(|view| &view.cluster.objects.nodes);
            let count = nodes.filter(|node| may_run_on(owner, node)).count();
            return u32::try_from(count).unwrap_or(u32::MAX).max(1);
        }
        let lends_its_template = owner.workload_ref.is_none() && !self.subject.rollouts.is_empty();
        let scaled = self.scalers().filter(|scaler| scaler.target == owner.id).filter_map(|scaler| scaler.min_replicas);
        scaled.max().unwrap_or(0).max((!lends_its_template).into())
    }

    pub fn replicas(&self) -> u32 {
        let each = self.views.iter().map(|view| self.pods(Some(view)).replicas);
        let recorded = self.subject.past.allowances.values().filter_map(|all| Some(all.values().next()?.replicas));
        each.chain(recorded).reduce(u32::saturating_add).unwrap_or_else(|| self.pods(None).replicas)
    }
}
