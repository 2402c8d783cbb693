//! Finds and reads the apps that a run is about, and matches them to the live workloads.

use std::collections::BTreeSet;

use anyhow::Result;

use super::environments::Environments;
use super::request::Request;
use super::unused::unused_config;
use crate::deployers::Unwritable;
use crate::evidence;
use crate::locate::{self, Catalog, Located, Lookalikes, Matches};
use crate::model::{App, Finding};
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
    let lookalikes = Lookalikes::find(renderer, tree, &apps);
    for (index, namespace) in locate::adopt_namespaces(&apps, &lookalikes, request.clusters) {
        let app = App { namespace: Some(namespace), ..apps[index].app.clone() };
        let rendered = renderer.read_reduced(tree, &app.source);
        apps[index] = Located::new(app, rendered);
    }
    if !environments.lists_apps() {
        environments.check_names(&discovered_names(&apps, environments))?;
    }
    let findings = [discovery.findings, unused_config(environments, &apps, &bystanders)].concat();
    let doubts = Doubts { unwritable: discovery.gitops.unwritable, lookalikes };
    Ok((Catalog::new(tree, apps, bystanders, discovery.graph), doubts, findings))
}

fn discovered_names(apps: &[Located], environments: &Environments) -> BTreeSet<String> {
    if environments.scope.environments.is_empty() {
        return BTreeSet::new();
    }
    let rendered = apps
        .iter()
        .flat_map(|each| each.workloads().iter().map(|workload| &workload.id.namespace).chain(&each.app.namespace));
    let live = environments.clusters.iter().flat_map(evidence::targets).map(|target| &target.namespace);
    rendered.chain(live).map(|namespace| environments.named_after(namespace)).collect()
}

/// One for each cluster.
pub fn match_all(catalog: &mut Catalog, doubts: &Doubts, environments: &Environments) -> Vec<Matches> {
    let match_cluster = |(index, cluster)| {
        let names = environments.config.environments.keys();
        let here: BTreeSet<&String> = names
            .filter(|name| environments.is_active(name) && environments.clusters_of(name).0.contains(&index))
            .collect();
        let runs_here = |app: &App| app.environment.as_ref().is_none_or(|name| here.contains(name));
        locate::match_cluster(&mut catalog.apps, (index, cluster), &doubts.unwritable, &doubts.lookalikes, runs_here)
    };
    environments.clusters.iter().enumerate().map(match_cluster).collect()
}

pub fn findings_in_scope(
    mut findings: Vec<Finding>,
    catalog: &Catalog,
    matches: &[Matches],
    environments: &Environments,
) -> Vec<Finding> {
    let scope = &environments.scope;
    let has_namespace = |namespace: &str| {
        scope.has_namespace(namespace)
            && (environments.lists_apps() || scope.has_environment(&environments.named_after(namespace)))
    };
    let is_active =
        |environment: &Option<String>| environment.as_deref().is_none_or(|name| environments.is_active(name));
    findings.retain(|finding| is_active(&finding.environment));

    let apps = || {
        catalog
            .apps
            .iter()
            .filter(|each| is_active(&each.app.environment) && each.app.namespace.as_deref().is_none_or(has_namespace))
    };
    findings.extend(apps().flat_map(|each| each.findings.iter().cloned()));

    // Under `--env`, a workload in a namespace that those environments do not use is another one's business.
    let narrowed = environments.lists_apps() && !scope.environments.is_empty();
    let used: BTreeSet<&str> =
        apps().flat_map(Located::workloads).map(|workload| workload.id.namespace.as_str()).collect();
    let mut seen = BTreeSet::new();
    for (workload, finding) in matches.iter().flat_map(|each| &each.unmatched) {
        let namespace = workload.namespace.as_str();
        if has_namespace(namespace)
            && (!narrowed || used.contains(namespace) || used.contains(""))
            && seen.insert((workload, finding.code))
        {
            let environment = (!environments.lists_apps()).then(|| environments.named_after(namespace));
            findings.push(Finding { environment, ..finding.clone() });
        }
    }
    findings
}
