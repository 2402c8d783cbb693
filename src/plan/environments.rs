//! Which environment a workload is in, which clusters run that environment, and whether this run is about it.

use std::collections::BTreeSet;

use anyhow::Result;

use super::scope::Scope;
use crate::config::{Config, Environment, NameGlob, Policy};
use crate::model::{App, BadInput, Cluster, Code, Finding, RepoPath, Severity, Topic, WorkloadId};

pub struct Environments<'a> {
    pub config: &'a Config,
    pub clusters: &'a [Cluster],
    pub scope: Scope,
}

impl<'a> Environments<'a> {
    pub fn new(config: &'a Config, clusters: &'a [Cluster], scope: Scope) -> Result<Self> {
        let environments = Self { config, clusters, scope };
        if environments.lists_apps() {
            environments.check_names(&config.environments.keys().cloned().collect())?;
        }
        Ok(environments)
    }

    pub fn lists_apps(&self) -> bool {
        self.config.lists_apps()
    }

    pub fn check_names(&self, known: &BTreeSet<String>) -> Result<(), BadInput> {
        let Some(unknown) = self.scope.environments.iter().find(|name| !known.contains(*name)) else { return Ok(()) };
        let known = Vec::from_iter(known.iter().map(String::as_str)).join(", ");
        Err(BadInput(format!("--env {unknown} names no environment; the environments here are: {known}")))
    }

    pub fn name_of(&self, app: &App, workload: &WorkloadId) -> String {
        self.name_in(app, &workload.namespace)
    }

    pub fn name_in(&self, app: &App, namespace: &str) -> String {
        app.environment.clone().unwrap_or_else(|| {
            let mut clusters = app.cluster_names();
            clusters.extend(app.seen_on.iter().map(String::as_str));
            if let (true, [only]) = (clusters.is_empty(), self.clusters) {
                clusters.insert(only.label());
            }
            self.name_on(&Vec::from_iter(clusters), namespace, &app.paths())
        })
    }

    /// The environment of what runs in a namespace of these clusters. One that the config does not select is named
    /// after its namespace, and after its cluster where that is a single one with a name.
    pub fn name_on(&self, clusters: &[&str], namespace: &str, paths: &[&RepoPath]) -> String {
        let namespace = if namespace.is_empty() { "default" } else { namespace };
        if let Some(name) = self.config.environment_of(clusters, Some(namespace), paths).filter(|_| !self.lists_apps())
        {
            return name.clone();
        }
        let is_there = |each: &&Cluster| self.clusters.len() == 1 || clusters.contains(&each.label());
        let name = match Vec::from_iter(self.clusters.iter().filter(is_there))[..] {
            [Cluster { name: Some(cluster), .. }] => format!("{cluster}-{namespace}"),
            _ => namespace.to_owned(),
        };
        // It must not fall under the settings of a namesake that has turned it down.
        let is_taken = self.config.environments.get(&name).is_some_and(|it| it.is_narrowed() || !it.roots.is_empty());
        if is_taken { format!("{name}-other") } else { name }
    }

    /// The environments of the config that the clusters which run an app are in, if they are not all in the same.
    pub fn rivals(&self, app: &App, namespace: &str) -> Option<BTreeSet<String>> {
        let clusters = BTreeSet::from_iter(app.seen_on.iter().map(String::as_str).chain(app.live_on()));
        if app.environment.is_some() || clusters.len() < 2 {
            return None;
        }
        let paths = app.paths();
        let selected = clusters.iter().map(|each| self.config.environment_of(&[*each], Some(namespace), &paths));
        let names = clusters.iter().map(|each| self.name_on(&[*each], namespace, &paths));
        (BTreeSet::from_iter(selected).len() > 1).then(|| names.collect())
    }

    /// The indices of the environment's clusters that were given, and the names of those that were not.
    pub fn clusters_of(&self, environment: &str) -> (Vec<usize>, Vec<String>) {
        let all = 0..self.clusters.len();
        let is_in = |index: usize, settings: &Environment| {
            self.clusters[index].name.as_ref().is_some_and(|name| settings.has_cluster(name))
        };
        let Some(settings) = self.config.environments.get(environment).filter(|each| !each.clusters.is_empty()) else {
            // A cluster that other environments list apps for is theirs, unless no other was given.
            let is_taken = |index| self.lists_apps() && self.config.environments.values().any(|it| is_in(index, it));
            let free = Vec::from_iter(all.clone().filter(|&index| !is_taken(index)));
            return (if free.is_empty() { all.collect() } else { free }, Vec::new());
        };
        let read = Vec::from_iter(all.filter(|&index| is_in(index, settings)));
        let mut unread = self.config.clusters_of(environment);
        unread.retain(|name| self.clusters.iter().all(|cluster| cluster.name.as_deref() != Some(*name)));
        if read.is_empty() && unread.is_empty() {
            unread.extend(settings.clusters.iter().map(NameGlob::as_str));
        }
        (read, unread.into_iter().map(str::to_owned).collect())
    }

    /// Whether `exclude` names its directory or chart.
    pub fn is_excluded(&self, app: &App) -> bool {
        app.source.path().is_some_and(|path| self.config.exclude.has_path(path))
    }

    pub fn has_namespace(&self, namespace: &str) -> bool {
        self.scope.has_namespace(namespace) && !self.config.exclude.has_namespace(namespace)
    }

    /// Whether `--env` selects it, and it runs on a cluster that was given. Offline, no cluster is asked for.
    pub fn is_active(&self, environment: &str) -> bool {
        self.scope.has_environment(environment)
            && (self.clusters.is_empty() || !self.clusters_of(environment).0.is_empty())
    }

    pub fn is_in_scope(&self, environment: &str, workload: &WorkloadId) -> bool {
        self.is_active(environment) && self.has_namespace(&workload.namespace)
    }

    /// Others are decided only to be inherited from, or to share a quota with.
    pub fn is_reported(&self, environment: &str, app: &str, workload: &WorkloadId) -> bool {
        let group_by = self.config.routing(environment).group_by;
        self.is_in_scope(environment, workload)
            && self.scope.shard.is_none_or(|shard| shard.holds(group_by, environment, app, workload))
    }

    pub fn policy(&self, environment: &str, app: Option<&App>) -> Policy {
        self.config.policy(environment, app.and_then(App::entry))
    }

    /// Whether it is active, or an active one inherits from it or comes after it.
    pub fn is_needed(&self, environment: &str) -> bool {
        let parent = |name: &&'a String| self.config.environments.get(*name)?.inherit.as_ref();
        let lineage = |name: &'a String| std::iter::successors(Some(name), parent).take(self.config.environments.len());
        self.config
            .environments
            .keys()
            .filter(|name| self.is_active(name))
            .flat_map(|name| lineage(name).map(String::as_str).chain(self.config.after(name)))
            .any(|name| name == environment)
    }

    /// Nothing is pruned from an environment while one of its clusters is unread.
    pub fn is_fully_read(&self, environment: Option<&str>) -> bool {
        let (read, unread) = self.clusters_of(environment.unwrap_or_default());
        let failed = |&index: &usize| self.clusters[index].unreadable(Topic::Vpas, "").is_some();
        self.clusters.is_empty() || (unread.is_empty() && !read.iter().any(failed))
    }

    pub fn findings(&self) -> Vec<Finding> {
        let selected = self
            .config
            .environments
            .keys()
            .filter(|name| self.scope.has_environment(name) && !self.clusters.is_empty());
        let finding = |name: &String| {
            let (read, unread) = self.clusters_of(name);
            let names = unread.join(", ");
            let how = "Give each with `--context`, `--cluster NAME` or `--snapshot NAME=FILE`.";
            let finding = match (read.is_empty(), unread.is_empty()) {
                (_, true) => return None,
                (true, _) => Finding::new(
                    Code::UnreadCluster,
                    format!("Skipped: none of its clusters ({names}) was given. {how}"),
                )
                .severity(Severity::Info),
                (false, _) => Finding::new(
                    Code::UnreadCluster,
                    format!(
                        "Nothing falls or is pruned, since {names} was not read and has no recent ledger. {how} Or run a job there."
                    ),
                ),
            };
            Some(finding.environment(name))
        };
        let mut findings: Vec<Finding> = selected.filter_map(finding).collect();
        for gap in self.clusters.iter().flat_map(|cluster| &cluster.unreadable) {
            // An account may be meant to lack a guard's data. A read that fails, or no VPAs, is never meant.
            let severity = if gap.forbidden && gap.topic != Topic::Vpas { Severity::Warning } else { Severity::Error };
            findings.push(Finding::new(Code::Unreadable, &gap.reason).severity(severity));
        }
        findings
    }
}
