//! Which environment a workload is in, which clusters run that environment, and whether this run is about it.

use std::collections::BTreeSet;

use anyhow::Result;

use super::Scope;
use crate::config::{Config, Policy};
use crate::model::{App, BadInput, Cluster, Code, Finding, Severity, Topic, WorkloadId};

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
        app.environment.clone().unwrap_or_else(|| self.named_after(&workload.namespace))
    }

    /// The name of a discovered environment.
    pub fn named_after(&self, namespace: &str) -> String {
        let namespace = if namespace.is_empty() { "default" } else { namespace };
        match self.clusters {
            [Cluster { name: Some(cluster), .. }] => format!("{cluster}-{namespace}"),
            _ => namespace.to_owned(),
        }
    }

    /// The indices of the environment's clusters that were given, and the names of those that were not.
    pub fn clusters_of(&self, environment: &str) -> (Vec<usize>, Vec<String>) {
        let named = self.config.environments.get(environment).map_or(&[][..], |each| &each.clusters);
        if named.is_empty() {
            // A cluster that other environments name is theirs, unless no other was given.
            let is_named = |name: &String| self.config.environments.values().any(|each| each.clusters.contains(name));
            let all = 0..self.clusters.len();
            let free =
                Vec::from_iter(all.clone().filter(|&index| !self.clusters[index].name.as_ref().is_some_and(is_named)));
            return (if free.is_empty() { all.collect() } else { free }, Vec::new());
        }
        let index_of = |name: &String| self.clusters.iter().position(|cluster| cluster.name.as_ref() == Some(name));
        (
            named.iter().filter_map(index_of).collect(),
            named.iter().filter(|name| index_of(name).is_none()).cloned().collect(),
        )
    }

    /// Whether `--env` selects it, and it runs on a cluster that was given. Offline, no cluster is asked for.
    pub fn is_active(&self, environment: &str) -> bool {
        self.scope.has_environment(environment)
            && (self.clusters.is_empty() || !self.clusters_of(environment).0.is_empty())
    }

    pub fn is_in_scope(&self, environment: &str, workload: &WorkloadId) -> bool {
        self.is_active(environment) && self.scope.has_namespace(&workload.namespace)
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
