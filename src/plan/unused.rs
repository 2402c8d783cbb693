//! Environments of the config that match nothing, so that their settings protect nothing.

use std::collections::BTreeSet;

use super::environments::Environments;
use crate::evidence;
use crate::locate::Located;
use crate::model::{App, Cluster, Code, Finding};

/// How many of the names that do exist a finding lists.
const SHOWN: usize = 10;

/// `apps` were rendered, and `others` are known to be there for other clusters or environments.
pub fn unused_config(environments: &Environments, apps: &[Located], others: &[App]) -> Vec<Finding> {
    let listed: BTreeSet<&String> = apps.iter().filter_map(|each| each.app.environment.as_ref()).collect();
    let namespaces = Namespaces::of(environments, apps, others);
    let finding = |name: &String| {
        let settings = environments.config.environments.get(name)?;
        let cause = if listed.contains(name) {
            return None;
        } else if !settings.apps.is_empty() {
            "none of its `apps` exists. Correct their paths".to_owned()
        } else if !settings.roots.is_empty() {
            "none of its `roots` exists. Correct their paths".to_owned()
        } else if settings.has_selector() {
            let is_seen = settings.clusters.is_empty() || !environments.clusters.is_empty();
            (is_seen && namespaces.is_complete && !selects_any(environments, name, apps)).then(|| {
                "no app matches all its selectors, or an earlier environment takes each. Correct them".to_owned()
            })?
        } else if !is_visible(environments, name) {
            return None;
        } else if environments.lists_apps() {
            "it lists no `apps`, and none are discovered while another environment lists its own. List them".to_owned()
        } else {
            namespaces.cause_of_no_match(name)?
        };
        let message = format!(
            "The config's environment `{name}` matches nothing: {cause}, or remove it. Its settings protect nothing, \
             so nothing is automerged until then."
        );
        Some(Finding::new(Code::UnusedConfig, message).environment(name))
    };
    environments.config.environments.keys().filter(|name| environments.is_active(name)).filter_map(finding).collect()
}

/// An app that names no cluster may be on any that was read, and one that does not render in any namespace.
fn selects_any(environments: &Environments, name: &str, apps: &[Located]) -> bool {
    apps.iter().filter(|each| each.app.environment.is_none()).any(|located| {
        let (app, read) = (&located.app, environments.clusters.iter().map(Cluster::label));
        let rendered = located.workloads().iter().map(|workload| Some(workload.id.namespace.as_str()));
        let namespaces =
            BTreeSet::from_iter(rendered.chain(located.contents.is_none().then_some(app.namespace.as_deref())));
        app.cluster_names().into_iter().chain(read).map(Some).chain([None]).any(|cluster| {
            let selected = |namespace| environments.config.environment_of(cluster.as_slice(), namespace, &app.paths());
            namespaces.iter().any(|&namespace| selected(namespace).is_some_and(|selected| selected == name))
        })
    })
}

/// Whether the run has read the namespace that an environment of this name would stand for.
fn is_visible(environments: &Environments, name: &str) -> bool {
    let namespace = named_cluster(environments).and_then(|cluster| namespace_in(name, cluster)).unwrap_or(name);
    let covers = |cluster: &Cluster| cluster.covers(namespace);
    environments.scope.has_namespace(namespace) && environments.clusters.iter().all(covers)
}

/// The cluster whose name starts those of the discovered environments.
fn named_cluster<'a>(environments: &Environments<'a>) -> Option<&'a str> {
    if let [only] = environments.clusters { only.name.as_deref() } else { None }
}

fn namespace_in<'a>(environment: &'a str, cluster: &str) -> Option<&'a str> {
    environment.strip_prefix(cluster)?.strip_prefix('-')
}

/// The namespaces that discovered environments are named after.
struct Namespaces<'a> {
    environments: &'a Environments<'a>,
    known: BTreeSet<&'a str>,
    /// With no cluster to ask, an app that does not render or names no namespace may be in any.
    is_complete: bool,
}

impl<'a> Namespaces<'a> {
    fn of(environments: &'a Environments<'a>, apps: &'a [Located], others: &'a [App]) -> Self {
        let rendered = apps.iter().flat_map(Located::workloads).map(|workload| &workload.id.namespace);
        let declared = apps.iter().map(|each| &each.app).chain(others).flat_map(|app| &app.namespace);
        let targets = environments.clusters.iter().flat_map(evidence::targets);
        let known: BTreeSet<&str> =
            rendered.chain(declared).chain(targets.map(|target| &target.namespace)).map(String::as_str).collect();
        let is_placed = |each: &Located| each.contents.is_some() || each.app.namespace.is_some();
        let is_complete = !environments.clusters.is_empty() || (!known.contains("") && apps.iter().all(is_placed));
        Self { environments, known, is_complete }
    }

    /// `None` if an environment of this name is discovered, or may be by another run.
    fn cause_of_no_match(&self, name: &str) -> Option<String> {
        let clusters = self.environments.clusters.iter().map(|cluster| Some(cluster.label())).chain([None]);
        let on = |cluster: Option<&'a str>| {
            self.known.iter().map(move |each| self.environments.name_on(cluster.as_slice(), each, &[]))
        };
        let names: BTreeSet<String> = clusters.flat_map(on).collect();
        if names.contains(name) || !self.is_complete || self.is_for_another_cluster(name) {
            return None;
        }
        let shown = Vec::from_iter(names.iter().take(SHOWN).map(|name| format!("`{name}`"))).join(", ");
        let found = match names.len() {
            0 => "no environment was discovered".to_owned(),
            1..=SHOWN => format!("the discovered environments are {shown}"),
            _ => format!("the discovered environments include {shown}"),
        };
        Some(format!("{found}. Correct its name, give it `clusters` if it is for another cluster's job"))
    }

    /// Another cluster's job calls its environments `CLUSTER-NAMESPACE`. A run that reads an unnamed cluster may be
    /// that very job, with `--cluster` forgotten.
    fn is_for_another_cluster(&self, name: &str) -> bool {
        let may_be_elsewhere = match named_cluster(self.environments) {
            Some(cluster) => namespace_in(name, cluster).is_none(),
            None => self
                .environments
                .clusters
                .iter()
                .all(|each| each.name.as_ref().is_some_and(|it| namespace_in(name, it).is_none())),
        };
        may_be_elsewhere && self.known.iter().any(|namespace| name.ends_with(&format!("-{namespace}")))
    }
}
