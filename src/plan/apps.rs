//! The locate stage: finds and reads the apps, tidies their overrides, and matches them to the live workloads.

use std::collections::BTreeSet;

use anyhow::Result;
use rayon::prelude::*;

use super::Request;
use super::environments::Environments;
use crate::layouts::{self, OverrideUpkeep, Pruning};
use crate::locate::gitops::Discovered;
use crate::locate::{self, Catalog, Located, Lookalikes, Matcher, Matches, Verdict};
use crate::log;
use crate::model::{App, Finding};
use crate::render::{self, Renderer};
use crate::tree::Tree;

pub struct Apps {
    /// Each app's contents are as they will be once its upkeep is done.
    pub catalog: Catalog,
    /// One for each app of the catalog.
    pub upkeep: Vec<(Pruning, OverrideUpkeep)>,
    /// One for each cluster.
    pub matches: Vec<Matches>,
    pub findings: Vec<Finding>,
}

pub fn locate(request: &Request, renderer: &Renderer, environments: &Environments) -> Result<Apps> {
    let tree = request.tree;
    let identity = request.checkout.as_ref().map(|checkout| checkout.identity.clone()).unwrap_or_default();
    let discovery = locate::discover(tree, renderer, request.config, request.clusters, &identity);

    let is_needed = |app: &App| app.environment.as_deref().is_none_or(|name| environments.is_needed(name));
    let (needed, mut bystanders): (Vec<App>, Vec<App>) = discovery.apps.into_iter().partition(is_needed);
    bystanders.extend(discovery.unlisted);
    let mut apps = read_all(renderer, tree, &needed, &discovery.gitops);
    let lookalikes = Lookalikes::find(renderer, tree, &apps);
    for (index, namespace) in locate::adopt_namespaces(&apps, &lookalikes, request.clusters) {
        let app = App { namespace: Some(namespace), ..apps[index].app.clone() };
        let rendered = renderer.read_reduced(tree, &app.source);
        apps[index] = Located::new(app, rendered);
    }
    if !environments.lists_apps() {
        environments.check_names(&discovered_names(&apps, environments))?;
    }

    let unused = super::unused_config(environments, &apps, &bystanders);
    let mut catalog = Catalog::new(tree, apps, bystanders, discovery.graph);
    let upkeep = upkeep_of_all(renderer, tree, &mut catalog, environments);
    let matches = match_all(&mut catalog, &discovery.gitops, &lookalikes, environments);
    let findings = findings_in_scope([discovery.findings, unused].concat(), &catalog, &matches, environments);
    Ok(Apps { catalog, upkeep, matches, findings })
}

fn read_all(renderer: &Renderer, tree: &Tree, apps: &[App], gitops: &Discovered) -> Vec<Located> {
    let progress = log::progress("Reading apps", apps.len());
    let read = |app: &App| {
        let located = locate::read(renderer, tree, app, gitops);
        progress.inc(1);
        located
    };
    apps.par_iter().flat_map_iter(read).collect()
}

fn discovered_names(apps: &[Located], environments: &Environments) -> BTreeSet<String> {
    if environments.scope.environments.is_empty() {
        return BTreeSet::new();
    }
    let rendered = apps
        .iter()
        .flat_map(|each| each.workloads().iter().map(|workload| &workload.id.namespace).chain(&each.app.namespace));
    let live = environments.clusters.iter().flat_map(|cluster| &cluster.objects.vpas).map(|vpa| &vpa.target.namespace);
    rendered.chain(live).map(|namespace| environments.named_after(namespace)).collect()
}

fn upkeep_of_all(
    renderer: &Renderer,
    tree: &Tree,
    catalog: &mut Catalog,
    environments: &Environments,
) -> Vec<(Pruning, OverrideUpkeep)> {
    let pruning = |located: &Located| {
        let has_overrides = layouts::overrides_file(tree, &located.app).is_some();
        match has_overrides && environments.is_fully_read(located.app.environment.as_deref()) {
            false => Pruning::Nothing,
            true if catalog.has_twin(&located.app) => Pruning::Containers,
            true => Pruning::Everything,
        }
    };
    let prunings: Vec<Pruning> = catalog.apps.iter().map(pruning).collect();
    catalog
        .apps
        .par_iter_mut()
        .zip(prunings)
        .map(|(located, pruning)| {
            let upkeep = upkeep_of(renderer, tree, located, pruning);
            located.withhold_uncertain_sizes(renderer, &tree.with(&upkeep.edits));
            (pruning, upkeep)
        })
        .collect()
}

fn upkeep_of(renderer: &Renderer, tree: &Tree, located: &mut Located, pruning: Pruning) -> OverrideUpkeep {
    let (upkeep, rendered) = match layouts::upkeep(renderer, tree, &located.app, pruning) {
        Ok(upkeep) if upkeep.edits.is_empty() => return upkeep,
        Ok(upkeep) => {
            let rendered = renderer.read_reduced(&tree.with(&upkeep.edits), &located.app.source);
            (upkeep, rendered)
        }
        Err(_) if located.contents.is_none() => return OverrideUpkeep::default(),
        Err(error) => (OverrideUpkeep::default(), Err(render::Error::Failed(format!("{error:#}")))),
    };
    *located = Located::new(located.app.clone(), rendered);
    // Only a person or this program writes overrides, so the directory is in use.
    located.in_use = true;
    if located.contents.is_some() { upkeep } else { OverrideUpkeep::default() }
}

fn match_all(
    catalog: &mut Catalog,
    gitops: &Discovered,
    lookalikes: &Lookalikes,
    environments: &Environments,
) -> Vec<Matches> {
    let matcher = Matcher::new(&catalog.apps, &gitops.unwritable, lookalikes);
    let match_cluster = |(index, cluster)| {
        let names = environments.config.environments.keys();
        let here: BTreeSet<&String> = names
            .filter(|name| environments.is_active(name) && environments.clusters_of(name).0.contains(&index))
            .collect();
        matcher.match_cluster((index, cluster), |app| app.environment.as_ref().is_none_or(|name| here.contains(name)))
    };
    let matches: Vec<Matches> = environments.clusters.iter().enumerate().map(match_cluster).collect();
    for verdict in matches.iter().flat_map(|each| each.verdicts.values()) {
        if let Verdict::App(index) = *verdict {
            catalog.apps[index].in_use = true;
        }
    }
    matches
}

fn findings_in_scope(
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
    for finding in matches.iter().flat_map(|each| &each.findings) {
        let namespace = finding.workload.as_ref().map_or("", |workload| &workload.namespace);
        if has_namespace(namespace)
            && (!narrowed || used.contains(namespace) || used.contains(""))
            && seen.insert((&finding.workload, finding.code))
        {
            let environment = (!environments.lists_apps()).then(|| environments.named_after(namespace));
            findings.push(Finding { environment, ..finding.clone() });
        }
    }
    findings
}
