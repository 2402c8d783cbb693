//! Gathers, for each workload in git, all that sizing needs to know about it.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::sync::Arc;

use super::apps::Apps;
use super::delays;
use super::environments::Environments;
use crate::config::Policy;
use crate::locate::{Located, Verdict};
use crate::model::{Coverage, Inventory, Origin, Past, Topic, Workload, WorkloadId};
use crate::sizing::Subject;

pub struct Roster {
    pub subjects: Vec<Subject>,
    /// One for each subject.
    pub seats: Vec<Seat>,
    pub coverage: Coverage,
    /// The workloads that no VPA targets.
    pub unwatched: Vec<WorkloadId>,
}

#[derive(Clone, Copy)]
pub struct Seat {
    /// An index into the catalog.
    pub app: usize,
    /// False for a subject that is there only for others to inherit from or to share a quota with.
    pub reported: bool,
}

pub fn gather(apps: &Apps, environments: &Environments) -> Roster {
    let neighbours = Neighbours::new(&apps.catalog.apps);
    let live = Live::new(environments);
    let mut policies: HashMap<(String, Option<usize>), Arc<Policy>> = HashMap::new();
    let (mut subjects, mut seats) = (Vec::new(), Vec::new());

    for (index, located) in apps.catalog.apps.iter().enumerate().filter(|(_, located)| located.in_use) {
        for workload in located.workloads().iter().filter(|workload| workload.workload_ref.is_none()) {
            let environment = environments.name_of(&located.app, &workload.id);
            let in_scope = environments.is_in_scope(&environment, &workload.id);
            // Out of scope, it reads no cluster and so keeps the values that git has.
            let (clusters, unread) =
                if in_scope { live.clusters_for(apps, index, &environment, &workload.id) } else { Default::default() };
            if in_scope && clusters.is_empty() && !environments.clusters.is_empty() {
                continue;
            }
            let entry = if let Origin::Configured(entry) = located.app.origin { Some(entry) } else { None };
            let policy = policies
                .entry((environment.clone(), entry))
                .or_insert_with(|| Arc::new(environments.config.policy(&environment, entry)));
            let mut rollouts = neighbours.rollouts(index, &workload.id);
            for rollout in clusters.iter().filter_map(|&cluster| live.rollouts[cluster].get(&workload.id)) {
                if !rollouts.iter().any(|known| known.id == rollout.id) {
                    rollouts.push((*rollout).clone());
                }
            }
            let shard = environments.scope.shard;
            let in_shard = shard.is_none_or(|shard| {
                shard.holds(
                    environments.config.routing(&environment).group_by,
                    &environment,
                    &located.app.id,
                    &workload.id,
                )
            });
            let withheld = located.withheld.iter().filter(|(id, ..)| *id == workload.id);
            seats.push(Seat { app: index, reported: in_scope && in_shard });
            subjects.push(Subject {
                app: located.app.id.clone(),
                workload: workload.clone(),
                declared: neighbours.declared(index, &workload.id),
                policy: Arc::clone(policy),
                inherits: None,
                hand_sized: Vec::new(),
                withheld: withheld.map(|(_, container, resource)| (container.clone(), *resource)).collect(),
                past: Past::default(),
                is_suspended: delays::is_suspended(located, &workload.id),
                waits_for: None,
                environment,
                rollouts,
                clusters,
                unread,
            });
        }
    }
    let (coverage, unwatched) = live.coverage(apps);
    Roster { subjects, seats, coverage, unwatched }
}

/// The clusters' workloads, indexed. Each list has one item per cluster.
struct Live<'a> {
    environments: &'a Environments<'a>,
    workloads: Vec<HashSet<&'a WorkloadId>>,
    /// By the workload whose template each borrows.
    rollouts: Vec<HashMap<&'a WorkloadId, &'a Workload>>,
}

impl<'a> Live<'a> {
    fn new(environments: &'a Environments) -> Self {
        let each_cluster = || environments.clusters.iter().map(|cluster| cluster.objects.workloads.iter());
        let workloads = each_cluster().map(|all| all.map(|workload| &workload.id).collect()).collect();
        let rollouts = each_cluster()
            .map(|all| all.filter_map(|workload| Some((workload.workload_ref.as_ref()?, workload))).collect())
            .collect();
        Self { environments, workloads, rollouts }
    }

    /// Whether the cluster runs the workload, or may for all that was seen of it.
    fn may_run(&self, cluster: usize, id: &WorkloadId) -> bool {
        let seen = &self.environments.clusters[cluster];
        let unknown = seen.absent.contains(&Topic::Workloads)
            || seen.unreadable(Topic::Workloads, &id.namespace).is_some()
            || !seen.covers(&id.namespace);
        unknown || self.workloads[cluster].contains(id)
    }

    /// The clusters whose evidence counts for this app's workload, and those whose evidence is missing.
    fn clusters_for(&self, apps: &Apps, app: usize, environment: &str, id: &WorkloadId) -> (Vec<usize>, Vec<String>) {
        let (mut clusters, mut unread) = self.environments.clusters_of(environment);
        let is_configured = apps.catalog.apps[app].app.environment.is_some();
        let is_the_only = clusters.len() == 1;
        clusters.retain(|&cluster| match apps.matches[cluster].verdicts.get(id) {
            Some(Verdict::App(matched)) => *matched == app,
            Some(Verdict::Unmatched) => {
                unread.push(self.environments.clusters[cluster].label().to_owned());
                false
            }
            None => is_configured || is_the_only || self.may_run(cluster, id),
        });
        // A directory that several clusters deploy is not cut on the evidence of some. The config knows better.
        let known = &apps.catalog.apps[app].app.whereabouts;
        let watching = clusters.iter().filter(|&&cluster| apps.matches[cluster].verdicts.contains_key(id));
        if !is_configured && known.count() > watching.count().max(1) {
            let names = Vec::from_iter(known.homes.iter().chain(&known.destinations).map(String::as_str));
            unread.extend((!names.is_empty()).then(|| names.join("` or `")));
        }
        (clusters, unread)
    }

    fn coverage(&self, apps: &Apps) -> (Coverage, Vec<WorkloadId>) {
        let environments = self.environments;
        let mut coverage = Coverage::default();
        let mut seen: HashSet<(Option<&String>, &WorkloadId)> = HashSet::new();
        let mut unwatched = Vec::new();
        for located in apps
            .catalog
            .apps
            .iter()
            .filter(|each| each.app.environment.as_deref().is_none_or(|name| environments.is_active(name)))
        {
            coverage.apps += 1;
            for workload in
                located.workloads().iter().filter(|each| each.workload_ref.is_none() && each.id.kind != "Job")
            {
                let (id, environment) = (&workload.id, environments.name_of(&located.app, &workload.id));
                let clusters = environments.clusters_of(&environment).0;
                let watched = clusters.iter().any(|&cluster| apps.matches[cluster].verdicts.contains_key(id));
                // A discovered app may belong to a cluster that this run does not read.
                let runs = watched
                    || located.app.environment.is_some()
                    || clusters.iter().any(|&cluster| self.may_run(cluster, id));
                if runs
                    && environments.is_in_scope(&environment, id)
                    && seen.insert((located.app.environment.as_ref(), id))
                    && !watched
                    && !clusters.is_empty()
                {
                    unwatched.push(id.clone());
                }
            }
        }
        let vpas = environments.clusters.iter().flat_map(|cluster| &cluster.objects.vpas);
        coverage.vpas = vpas.filter(|vpa| environments.scope.has_namespace(&vpa.target.namespace)).count();
        (Coverage { workloads: seen.len(), workloads_without_vpa: unwatched.len(), ..coverage }, unwatched)
    }
}

type ByEnvironment<'a, K, V> = HashMap<(Option<&'a String>, K), V>;

/// What the other apps of an environment declare about a workload or its namespace.
struct Neighbours<'a> {
    apps: &'a [Located],
    /// By environment and namespace: apps with rules or scalers there, but no subject of their own to bring them.
    ruling: ByEnvironment<'a, &'a str, BTreeSet<usize>>,
    /// By environment and the workload whose template they borrow, each with its app.
    rollouts: ByEnvironment<'a, &'a WorkloadId, Vec<(usize, &'a Workload)>>,
}

impl<'a> Neighbours<'a> {
    fn new(apps: &'a [Located]) -> Self {
        let mut neighbours = Self { apps, ruling: HashMap::new(), rollouts: HashMap::new() };
        let templates = |located: &'a Located| located.workloads().iter().filter(|each| each.workload_ref.is_none());
        // A scanned directory of policies alone has no workload by which to be matched.
        for (index, located) in apps.iter().enumerate().filter(|(_, each)| each.in_use || templates(each).count() == 0)
        {
            let (Some(contents), environment) = (&located.contents, located.app.environment.as_ref()) else { continue };
            let rules = contents
                .limit_ranges
                .iter()
                .map(|each| &each.namespace)
                .chain(contents.quotas.iter().map(|each| &each.namespace));
            let targets =
                contents.vpas.iter().map(|each| &each.target).chain(contents.scalers.iter().map(|each| &each.target));
            for namespace in rules.chain(targets.map(|target| &target.namespace)) {
                if !templates(located).any(|workload| workload.id.namespace == *namespace) {
                    neighbours.ruling.entry((environment, namespace)).or_default().insert(index);
                }
            }
            for rollout in &contents.workloads {
                if let Some(borrowed) = &rollout.workload_ref {
                    neighbours.rollouts.entry((environment, borrowed)).or_default().push((index, rollout));
                }
            }
        }
        neighbours
    }

    fn rollouts(&self, own: usize, id: &WorkloadId) -> Vec<Workload> {
        // Another app that renders this very workload is its twin on another cluster.
        let is_twin = |app: usize| app != own && self.apps[app].workloads().iter().any(|workload| workload.id == *id);
        let all = self.rollouts.get(&(self.apps[own].app.environment.as_ref(), id)).into_iter().flatten();
        all.filter(|(app, _)| !is_twin(*app)).map(|(_, rollout)| (*rollout).clone()).collect()
    }

    fn declared(&self, own: usize, id: &WorkloadId) -> Vec<Arc<Inventory>> {
        let others = self.ruling.get(&(self.apps[own].app.environment.as_ref(), &id.namespace)).into_iter().flatten();
        [&own].into_iter().chain(others).filter_map(|&index| self.apps[index].contents.clone()).collect()
    }
}
