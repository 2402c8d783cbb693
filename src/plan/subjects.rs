//! Gathers, for each workload in git, all that sizing needs to know about it.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::sync::Arc;

use super::environments::Environments;
use crate::config::Policy;
use crate::locate::{Located, Matches};
use crate::model::{Code, Coverage, Finding, Inventory, Past, Topic, Workload, WorkloadId};
use crate::sizing::Subject;

pub fn gather(apps: &[Located], live: &Live) -> Vec<Subject> {
    let (neighbours, environments) = (Neighbours::new(apps), live.environments);
    let mut policies: HashMap<(String, Option<usize>), Arc<Policy>> = HashMap::new();
    let mut subjects = Vec::new();

    for (index, located) in apps.iter().enumerate().filter(|(_, located)| located.in_use) {
        for workload in located.templates() {
            let environment = environments.name_of(&located.app, &workload.id);
            let in_scope = environments.is_in_scope(&environment, &workload.id);
            // Out of scope, it reads no cluster and so keeps the values that git has.
            let (clusters, unread) =
                if in_scope { live.clusters_for(located, &environment, &workload.id) } else { Default::default() };
            if in_scope && clusters.is_empty() && !environments.clusters.is_empty() {
                continue;
            }
            let policy = policies
                .entry((environment.clone(), located.app.entry()))
                .or_insert_with(|| Arc::new(environments.policy(&environment, Some(&located.app))));
            let mut rollouts = neighbours.rollouts(index, &workload.id);
            for rollout in clusters.iter().filter_map(|&cluster| live.rollouts[cluster].get(&workload.id)) {
                if !rollouts.iter().any(|known| known.id == rollout.id) {
                    rollouts.push((*rollout).clone());
                }
            }
            let withheld = located.withheld.iter().filter(|(id, ..)| *id == workload.id);
            subjects.push(Subject {
                app: located.app.id.clone(),
                workload: workload.clone(),
                declared: neighbours.declared(index, &workload.id),
                policy: Arc::clone(policy),
                inherits: None,
                hand_sized: Vec::new(),
                withheld: withheld.map(|(_, container, resource)| (container.clone(), *resource)).collect(),
                past: Past::default(),
                is_suspended: located.is_suspended(&workload.id),
                waits_for: None,
                environment,
                rollouts,
                clusters,
                unread,
            });
        }
    }
    subjects
}

/// The clusters' workloads, indexed. Each list has one item per cluster.
pub struct Live<'a> {
    environments: &'a Environments<'a>,
    matches: &'a [Matches],
    workloads: Vec<HashSet<&'a WorkloadId>>,
    /// By the workload whose template each borrows.
    rollouts: Vec<HashMap<&'a WorkloadId, &'a Workload>>,
}

impl<'a> Live<'a> {
    pub fn new(environments: &'a Environments, matches: &'a [Matches]) -> Self {
        let each_cluster = || environments.clusters.iter().map(|cluster| cluster.objects.workloads.iter());
        let workloads = each_cluster().map(|all| all.map(|workload| &workload.id).collect()).collect();
        let rollouts = each_cluster()
            .map(|all| all.filter_map(|workload| Some((workload.workload_ref.as_ref()?, workload))).collect())
            .collect();
        Self { environments, matches, workloads, rollouts }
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
    fn clusters_for(&self, located: &Located, environment: &str, id: &WorkloadId) -> (Vec<usize>, Vec<String>) {
        let (mut clusters, mut unread) = self.environments.clusters_of(environment);
        let is_configured = located.app.environment.is_some();
        let is_the_only = clusters.len() == 1;
        clusters.retain(|&cluster| {
            let label = self.environments.clusters[cluster].label().to_owned();
            if self.matches[cluster].unmatched.contains_key(id) {
                unread.push(label);
                false
            } else if self.is_watched(cluster, id) {
                located.matched.contains(&(label, id.clone()))
            } else {
                is_configured || is_the_only || self.may_run(cluster, id)
            }
        });
        // A directory that several clusters deploy is not cut on the evidence of some. The config knows better.
        let known = &located.app.whereabouts;
        let watching = clusters.iter().filter(|&&cluster| self.is_watched(cluster, id));
        if !is_configured && known.count() > watching.count().max(1) {
            let names = Vec::from_iter(known.homes.iter().chain(&known.destinations).map(String::as_str));
            unread.extend((!names.is_empty()).then(|| names.join("` or `")));
        }
        (clusters, unread)
    }

    fn is_watched(&self, cluster: usize, id: &WorkloadId) -> bool {
        self.matches[cluster].targets.contains(id)
    }

    /// The finding is about the workloads that no VPA targets.
    pub fn coverage(&self, apps: &[Located]) -> (Coverage, Option<Finding>) {
        let environments = self.environments;
        let mut coverage = Coverage::default();
        let mut seen: HashSet<(Option<&String>, &WorkloadId)> = HashSet::new();
        let mut unwatched = Vec::new();
        let is_active = |each: &&Located| each.app.environment.as_deref().is_none_or(|it| environments.is_active(it));
        for located in apps.iter().filter(is_active) {
            coverage.apps += 1;
            for id in located.templates().map(|each| &each.id).filter(|id| id.kind != "Job") {
                let environment = environments.name_of(&located.app, id);
                let clusters = environments.clusters_of(&environment).0;
                let watched = clusters.iter().any(|&cluster| self.is_watched(cluster, id));
                // A discovered app may belong to a cluster that this run does not read.
                let runs = watched
                    || located.app.environment.is_some()
                    || clusters.iter().any(|&cluster| self.may_run(cluster, id));
                if (runs || environments.clusters.is_empty())
                    && environments.is_in_scope(&environment, id)
                    && seen.insert((located.app.environment.as_ref(), id))
                    && !watched
                    && !clusters.is_empty()
                {
                    unwatched.push(id);
                }
            }
        }
        let vpas = environments.clusters.iter().flat_map(|cluster| &cluster.objects.vpas);
        coverage.vpas = vpas.filter(|vpa| environments.scope.has_namespace(&vpa.target.namespace)).count();
        (Coverage { workloads: seen.len(), workloads_without_vpa: unwatched.len(), ..coverage }, no_vpa(&unwatched))
    }
}

fn no_vpa(workloads: &[&WorkloadId]) -> Option<Finding> {
    const SHOWN: usize = 5;
    let names: Vec<String> = workloads.iter().take(SHOWN).map(ToString::to_string).collect();
    let more = if workloads.len() > SHOWN { ", …" } else { "" };
    let subject = match workloads.len() {
        0 => return None,
        1 => "1 workload has".to_owned(),
        count => format!("{count} workloads have"),
    };
    let message = format!(
        "{subject} no VPA ({}{more}). `rightsizer init --with-vpas` adds one in `Off` mode for each.",
        names.join(", ")
    );
    Some(Finding::new(Code::NoVpa, message))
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
        // A scanned directory of policies alone has no workload by which to be matched.
        for (index, located) in apps.iter().enumerate().filter(|(_, each)| each.in_use || each.templates().count() == 0)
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
                if !located.templates().any(|workload| workload.id.namespace == *namespace) {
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
