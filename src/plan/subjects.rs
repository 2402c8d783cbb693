//! Gathers, for each workload in git, all that sizing needs to know about it.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::sync::Arc;

use super::environments::Environments;
use crate::config::Policy;
use crate::locate::{Located, Matches};
use crate::model::{App, Code, Coverage, Destination, Finding, Inventory, Past, Topic, Workload, WorkloadId};
use crate::sizing::Subject;

pub fn gather(apps: &[Located], live: &Live) -> Vec<Subject> {
    let (neighbours, environments) = (Neighbours::new(apps), live.environments);
    let mut policies: HashMap<(String, Option<usize>), Arc<Policy>> = HashMap::new();
    let mut subjects = Vec::new();

    for (index, located) in apps.iter().enumerate().filter(|(_, it)| it.in_use && !environments.is_excluded(&it.app)) {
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
                made: Vec::new(),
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
        let is_hub =
            self.matches[cluster].targets.is_empty() && seen.unreadable.is_empty() && !seen.objects.gitops.is_empty();
        unknown && !is_hub || self.workloads[cluster].contains(id)
    }

    /// The clusters whose evidence counts for this app's workload, and those whose evidence is missing.
    fn clusters_for(&self, located: &Located, environment: &str, id: &WorkloadId) -> (Vec<usize>, Vec<String>) {
        let (mut clusters, mut unread) = self.environments.clusters_of(environment);
        let (app, label) = (&located.app, |cluster: usize| self.environments.clusters[cluster].label());
        let is_read = |name: &str| self.environments.clusters.iter().any(|cluster| cluster.label() == name);
        let is_configured = app.entry().is_some();
        // Once one destination is a cluster that was read, the others' names are those of clusters too.
        let named =
            app.destinations().filter_map(|it| if let Destination::Named(name) = it { Some(&**name) } else { None });
        let named = Some(BTreeSet::from_iter(named)).filter(|all| !is_configured && all.iter().any(|it| is_read(it)));
        if let Some(named) = &named {
            if app.destinations().all(|each| each.name().is_some_and(|name| named.contains(name))) {
                // One that runs the workload from no known app may be a destination that a generator did not give.
                // Where the config puts it in this environment, so may one that a mistyped label sends elsewhere.
                let settings = self.environments.config.environments.get(environment);
                let is_listed = settings.is_some_and(|it| !it.clusters.is_empty());
                let is_unexplained = |cluster: &usize| {
                    let unmatched = self.matches[*cluster].unmatched.get(id);
                    !named.contains(label(*cluster))
                        && unmatched.is_some_and(|it| is_listed || matches!(it.code, Code::NotInGit | Code::RemoteHost))
                };
                let is_generated = app.chains.iter().flat_map(|it| &it.links).any(|it| it.kind == "ApplicationSet");
                let unexplained = clusters.iter().filter(|cluster| is_generated && is_unexplained(cluster));
                unread = unexplained.map(|&cluster| label(cluster).to_owned()).collect();
                clusters.retain(|&cluster| named.contains(label(cluster)));
            }
            let missing = named.iter().filter(|name| !is_read(name) && unread.iter().all(|it| it != **name));
            unread.extend(Vec::from_iter(missing.map(ToString::to_string)));
        }
        let is_the_only = clusters.len() == 1;
        clusters.retain(|&cluster| {
            if self.matches[cluster].unmatched.contains_key(id) {
                unread.push(label(cluster).to_owned());
                false
            } else if self.is_watched(cluster, id) {
                located.matched.contains(&(label(cluster).to_owned(), id.clone()))
            } else {
                is_configured || is_the_only || self.may_run(cluster, id)
            }
        });
        // A directory that several clusters deploy is not cut on the evidence of some. The config knows better.
        let watching = clusters.iter().filter(|&&cluster| self.is_watched(cluster, id)).map(|&cluster| label(cluster));
        let counted = watching.chain(named.into_iter().flatten()).chain(unread.iter().map(String::as_str));
        let (counted, (count, names)) = (BTreeSet::from_iter(counted).len(), places(app));
        if !is_configured && count > counted.max(1) && !names.is_empty() {
            unread.push(Vec::from_iter(names).join("` or `"));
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
        let mut seen: HashSet<(String, &WorkloadId)> = HashSet::new();
        let mut unwatched = Vec::new();
        let is_active = |each: &&Located| each.app.environment.as_deref().is_none_or(|it| environments.is_active(it));
        for located in apps.iter().filter(is_active).filter(|each| !environments.is_excluded(&each.app)) {
            coverage.apps += 1;
            for id in located.templates().map(|each| &each.id).filter(|id| id.kind != "Job") {
                let environment = environments.name_of(&located.app, id);
                let clusters = environments.clusters_of(&environment).0;
                let watched = clusters.iter().any(|&cluster| self.is_watched(cluster, id));
                // A discovered app may belong to a cluster that this run does not read.
                let runs = watched
                    || located.app.entry().is_some()
                    || clusters.iter().any(|&cluster| self.may_run(cluster, id));
                if (runs || environments.clusters.is_empty())
                    && environments.is_in_scope(&environment, id)
                    && seen.insert((environment, id))
                    && !watched
                    && !clusters.is_empty()
                {
                    unwatched.push(id);
                }
            }
        }
        let vpas = environments.clusters.iter().flat_map(|cluster| &cluster.objects.vpas);
        coverage.vpas = vpas.filter(|vpa| environments.has_namespace(&vpa.target.namespace)).count();
        (Coverage { workloads: seen.len(), workloads_without_vpa: unwatched.len(), ..coverage }, no_vpa(&unwatched))
    }
}

/// How many clusters run an app, and what git calls them. A live object and its definition in git are one.
fn places(app: &App) -> (usize, BTreeSet<&str>) {
    let (mut remote, mut own) = (BTreeSet::new(), BTreeSet::new());
    for chain in &app.chains {
        for destination in &chain.destinations {
            match destination {
                Destination::Named(name) | Destination::Address(name) => drop(remote.insert(name.as_str())),
                Destination::Own(_) if chain.is_live() => {}
                Destination::Own(name) => drop(own.insert((chain.home.as_str(), name.as_deref()))),
            }
        }
    }
    own.retain(|(_, name)| name.is_none_or(|name| !remote.contains(name)));
    let live = BTreeSet::from_iter(app.live_on().filter(|name| !remote.contains(name)));
    (remote.len() + own.len().max(live.len()), own.into_iter().map(|(home, _)| home).chain(remote).collect())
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
