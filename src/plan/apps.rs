//! Finds and reads the apps that a run is about, and matches them to the live workloads.

use std::collections::BTreeSet;
use std::iter::repeat;

use anyhow::Result;

use super::environments::Environments;
use super::request::Request;
use super::unused::unused_config;
use crate::deployers::Unwritable;
use crate::evidence;
use crate::locate::{self, Catalog, Located, Lookalikes, Matches};
use crate::model::{App, Cluster, Code, Destination, Finding, Severity};
use crate::render::Renderer;

/// Where else a live workload may come from than an app that renders it.
pub struct Doubts {
    unwritable: Vec<Unwritable>,
    lookalikes: Lookalikes,
}

pub fn read(
    request: &Request,
    renderer: &Renderer,
    environments: &Environments,
) -> Result<(Catalog, Doubts, Vec<Finding>)> {
    let tree = request.tree;
    let identity = request.checkout.as_ref().map(|checkout| checkout.identity.clone()).unwrap_or_default();
    let mut discovery = locate::discover(tree, renderer, request.config, request.clusters, &identity);

    let is_needless = |app: &mut App| app.environment.as_deref().is_some_and(|name| !environments.is_needed(name));
    let mut bystanders: Vec<App> = discovery.apps.extract_if(.., is_needless).collect();
    let mut apps = discovery.read(renderer, tree);
    bystanders.extend(discovery.unlisted);
    let lookalikes = Lookalikes::find(renderer, tree, &discovery.graph, &apps);
    for (index, namespace) in locate::adopt_namespaces(&apps, &lookalikes, request.clusters) {
        let app = App { namespace: Some(namespace), ..apps[index].app.clone() };
        let rendered = renderer.read_reduced(tree, &app.source);
        apps[index] = Located::new(app, rendered);
    }
    if !environments.lists_apps() {
        environments.check_names(&discovered_names(&apps, environments))?;
    }
    let findings = [discovery.findings, unused_config(environments, &apps, &bystanders)].concat();
    let doubts = Doubts { unwritable: std::mem::take(&mut discovery.gitops.unwritable), lookalikes };
    Ok((Catalog::new(tree, apps, bystanders, discovery.graph, discovery.gitops), doubts, findings))
}

fn discovered_names(apps: &[Located], environments: &Environments) -> BTreeSet<String> {
    if environments.scope.environments.is_empty() {
        return BTreeSet::new();
    }
    let mut names = BTreeSet::from_iter(environments.config.environments.keys().cloned());
    for located in apps {
        for namespace in located.workloads().iter().map(|each| &each.id.namespace).chain(&located.app.namespace) {
            names.insert(environments.name_in(&located.app, namespace));
        }
    }
    for cluster in environments.clusters {
        names.extend(evidence::targets(cluster).map(|id| environments.name_on(&[cluster.label()], &id.namespace, &[])));
    }
    names
}

/// One for each cluster.
pub fn match_all(catalog: &mut Catalog, doubts: &Doubts, environments: &Environments) -> Vec<Matches> {
    let named = catalog.apps.iter().flat_map(|each| each.app.destinations());
    let named: BTreeSet<Destination> = named.filter(|each| matches!(each, Destination::Named(_))).cloned().collect();
    // A run may call its cluster otherwise than Argo CD does, so another name alone proves nothing.
    let is_named = |cluster: &Cluster| named.contains(&Destination::Named(cluster.label().to_owned()));
    let has_deployers_names = environments.clusters.iter().any(is_named);
    let match_cluster = |(index, cluster): (usize, &Cluster)| {
        let (config, label) = (environments.config, cluster.label());
        let is_here =
            |name: &&String| environments.is_active(name) && environments.clusters_of(name).0.contains(&index);
        let here: BTreeSet<&String> = config.environments.keys().filter(is_here).collect();
        let environments_of = |name: &str| BTreeSet::from_iter(config.environments_on(name).map(|(it, _)| it.clone()));
        let own_environments = environments_of(label);
        let is_elsewhere = |destination: &Destination| {
            let Destination::Named(name) = destination else { return false };
            let are_both_described = config.clusters.contains_key(name) && config.clusters.contains_key(label);
            let is_in_other_environment = || {
                let theirs = environments_of(name);
                !own_environments.is_empty() && !theirs.is_empty() && theirs.is_disjoint(&own_environments)
            };
            name != label && (has_deployers_names || are_both_described || is_in_other_environment())
        };
        let runs_here = |app: &App| {
            app.environment.as_ref().is_none_or(|name| here.contains(name))
                && (app.entry().is_some() || app.chains.is_empty() || !app.destinations().all(is_elsewhere))
        };
        locate::match_cluster(&mut catalog.apps, cluster, &doubts.unwritable, &doubts.lookalikes, runs_here)
    };
    let matches = environments.clusters.iter().enumerate().map(match_cluster).collect();
    catalog.apps.iter_mut().for_each(|located| withhold_if_shared(located, environments));
    matches
}

/// Clusters of different environments need a layer that tells them apart, and one app has none.
fn withhold_if_shared(located: &mut Located, environments: &Environments) {
    let matched = BTreeSet::from_iter(located.matched.iter().map(|(_, id)| id.clone()));
    for id in matched {
        let Some(names) = environments.rivals(&located.app, &id.namespace) else { continue };
        let message = format!(
            "{} runs in the environments `{}`, and nothing in git tells them apart. Give each its own overlay, \
             Application or Flux Kustomization, or name each cluster's directory under `roots`.",
            located.app.id,
            Vec::from_iter(names).join("` and `")
        );
        located.withhold(&id, Finding::new(Code::Shared, message).severity(Severity::Warning));
    }
}

pub fn findings_in_scope(
    mut findings: Vec<Finding>,
    catalog: &Catalog,
    matches: &[Matches],
    environments: &Environments,
) -> Vec<Finding> {
    let scope = &environments.scope;
    // `name` is that of its environment, if it was discovered.
    let is_asked = |namespace: &str, name: &str| {
        environments.has_namespace(namespace) && (environments.lists_apps() || scope.has_environment(name))
    };
    let is_active =
        |environment: &Option<String>| environment.as_deref().is_none_or(|name| environments.is_active(name));
    findings.retain(|finding| is_active(&finding.environment));

    let is_placed = |app: &App| app.namespace.as_deref().is_none_or(|it| is_asked(it, &environments.name_in(app, it)));
    let apps = || {
        let all = catalog.apps.iter().filter(|each| !environments.is_excluded(&each.app));
        all.filter(|each| is_active(&each.app.environment) && is_placed(&each.app))
    };
    findings.extend(apps().flat_map(|each| each.findings.iter().cloned()));

    // Under `--env`, a workload in a namespace that those environments do not use is another one's business.
    let narrowed = environments.lists_apps() && !scope.environments.is_empty();
    let used: BTreeSet<&str> =
        apps().flat_map(Located::workloads).map(|workload| workload.id.namespace.as_str()).collect();
    let mut seen = BTreeSet::new();
    let unmatched = matches.iter().zip(environments.clusters);
    for (cluster, (workload, finding)) in unmatched.flat_map(|(all, it)| repeat(it).zip(&all.unmatched)) {
        let namespace = workload.namespace.as_str();
        let name = environments.name_on(&[cluster.label()], namespace, &[]);
        if is_asked(namespace, &name)
            && (!narrowed || used.contains(namespace) || used.contains(""))
            && seen.insert((workload, finding.code))
        {
            let environment = (!environments.lists_apps()).then_some(name);
            findings.push(Finding { environment, ..finding.clone() });
        }
    }
    findings
}
