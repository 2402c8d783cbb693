//! Gives each workload that has no VPA one in mode `Off`, which only recommends.

mod manifest;
mod proof;

use std::collections::{BTreeSet, HashSet};

use anyhow::{Result, anyhow, bail};

use crate::config::PathGlob;
use crate::layouts::why_read_only;
use crate::locate::Located;
use crate::log;
use crate::model::{App, Cluster, Code, OptOut, Source, Workload, WorkloadId};
use crate::plan::Scope;
use crate::render::Renderer;
use crate::setup::apps::Apps;
use crate::shapes;
use crate::tree::{Edits, Tree};
use proof::{VpaProver, with_releases};

#[derive(Default)]
pub struct Added {
    pub edits: Edits,
    pub workloads: Vec<WorkloadId>,
    /// The apps that got none, and why.
    pub notes: Vec<String>,
}

/// App by app, each on top of the edits so far: apps may share a directory or a chart.
pub fn add(
    tree: &Tree,
    renderer: &Renderer,
    read_only: &[PathGlob],
    apps: &Apps,
    clusters: &[Cluster],
    scope: &Scope,
) -> Added {
    let elsewhere = watched_from_elsewhere(&apps.listed, clusters);
    let prover = VpaProver::new(tree, renderer, apps);
    let mut added = Added::default();
    let progress = log::progress("Adding VPAs", apps.listed.len());
    for located in progress.wrap_iter(apps.listed.iter()) {
        let app = &located.app;
        let is_wanted = |id: &WorkloadId| {
            scope.has_environment(app.environment.as_ref().unwrap_or(&id.namespace))
                && scope.has_namespace(&id.namespace)
        };
        if located.contents.is_none() {
            added.notes.extend(located.findings.first().map(|finding| match finding.code {
                Code::RemoteHost => format!("{} is remote; run this again once `remoteHosts` allows its host.", app.id),
                _ => finding.message.clone(),
            }));
            continue;
        }
        // A HelmRelease's VPAs go into the directory that holds it.
        if matches!(app.source, Source::Release(_)) {
            continue;
        }
        let mut lacking = unwatched(&with_releases(app, &apps.listed));
        lacking.retain(|workload| !elsewhere.contains(&workload.id) && is_wanted(&workload.id));
        let lacking = Vec::from_iter(&lacking);
        match add_to(&tree.with(&added.edits), &prover, read_only, app, &lacking) {
            Ok(edits) => {
                added.edits.extend(edits);
                added.workloads.extend(lacking.iter().map(|workload| workload.id.clone()));
            }
            Err(error) => added.notes.push(format!("{} gets no VPAs: {error:#}.", app.id)),
        }
    }
    added
}

fn add_to(tree: &Tree, prover: &VpaProver, read_only: &[PathGlob], app: &App, lacking: &[&Workload]) -> Result<Edits> {
    if lacking.is_empty() {
        return Ok(Edits::new());
    }
    let watched = prover.watched(tree, app)?;
    let lacking = Vec::from_iter(lacking.iter().copied().filter(|workload| !watched.contains(&workload.id)));
    if lacking.is_empty() {
        return Ok(Edits::new());
    }
    // A name goes into a chart's template as it is.
    let is_plain = |name: &str| name.chars().all(|c| c.is_ascii_alphanumeric() || "-.".contains(c));
    if let Some(odd) = lacking.iter().find(|each| !is_plain(&each.id.name) || !is_plain(&each.id.namespace)) {
        bail!("{} has no valid name", odd.id);
    }
    let wanted: BTreeSet<&WorkloadId> = lacking.iter().map(|workload| &workload.id).collect();
    let mut failure = anyhow!("there is no place for them");
    for edits in manifest::candidates(tree, &app.source, &lacking)? {
        if let Some(cause) = edits.keys().find_map(|file| why_read_only(tree, read_only, file)) {
            bail!("{cause}; add them at its source");
        }
        match prover.prove(tree, &edits, app, &wanted) {
            Ok(()) => return Ok(edits),
            Err(error) => failure = error,
        }
    }
    Err(failure)
}

fn targets(located: &Located) -> impl Iterator<Item = &WorkloadId> {
    located.contents.iter().flat_map(|contents| &contents.vpas).map(|vpa| &vpa.target)
}

/// A Rollout gets the VPA, and not the workload whose template it borrows, since the pods are the Rollout's.
/// So does whatever runs the pods of an operator's object or of a Canary's target.
fn unwatched(with_releases: &[&Located]) -> Vec<Workload> {
    let workloads = || with_releases.iter().flat_map(|each| each.workloads());
    let borrowed = workloads().filter_map(|workload| workload.workload_ref.as_ref());
    let taken: HashSet<&WorkloadId> = with_releases.iter().flat_map(|each| targets(each)).chain(borrowed).collect();
    let is_ignored = |each: &Workload| {
        let exists = |name: &str| each.workload_ref.is_some() || each.pod.container(name).is_some();
        each.opt_out == OptOut::Workload || each.opt_out.is_mistyped(exists)
    };
    let is_sized =
        |each: &&Workload| !is_ignored(each) && (each.operated.is_some() || shapes::is_resizable(&each.id.kind));
    let target = |workload: &Workload| {
        let (id, api_version) = workload.vpa_target()?;
        Some(Workload { id, api_version: api_version.to_owned(), ..Workload::default() })
    };
    workloads().filter(is_sized).filter_map(target).filter(|target| !taken.contains(&target.id)).collect()
}

/// By a live VPA, or by an app that holds VPAs for others. One that renders the workload too is for another cluster.
fn watched_from_elsewhere<'a>(apps: &'a [Located], clusters: &'a [Cluster]) -> HashSet<&'a WorkloadId> {
    let foreign =
        |located: &'a Located| targets(located).filter(|id| located.workloads().iter().all(|own| own.id != **id));
    let live = clusters.iter().flat_map(|cluster| &cluster.objects.vpas).map(|vpa| &vpa.target);
    apps.iter().flat_map(foreign).chain(live).collect()
}
