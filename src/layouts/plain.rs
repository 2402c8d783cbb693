//! Plain manifests. They have no place for an override, so a workload is written in place or not at all.

use anyhow::Result;

use super::in_place;
use super::layout::{Approach, Draft, Failure, Job, Layout, declined};
use super::site::Sites;
use crate::model::{App, Code, Decision, RepoPath, Source, WorkloadId};
use crate::render::{self, Renderer};
use crate::tree::Tree;

pub struct Plain;

impl Layout for Plain {
    fn approaches(&self, tree: &Tree, app: &App) -> &'static [Approach] {
        match &app.source {
            Source::Directory(own) if render::kustomization_file(tree, &own.path).is_none() => &[Approach::InPlace],
            _ => &[],
        }
    }

    fn sites(&self, renderer: &Renderer, tree: &Tree, app: &App) -> Result<Sites> {
        in_place::all_sites(renderer, tree, app)
    }

    fn draft(&self, job: &Job) -> Result<Draft> {
        let sites = in_place::own_sites(job, &Vec::from_iter(job.decisions().flat_map(Decision::changes)))?;
        let has_sites = |decision: &&Decision| decision.changes().all(|change| sites.contains_key(&change.id()));
        let (own, rest): (Vec<&Decision>, Vec<&Decision>) = job.decisions().partition(has_sites);
        let mut draft = in_place::draft(job.tree, &sites, own.into_iter().flat_map(Decision::changes))?;
        for decision in rest {
            draft.findings.push(declined(decision, &why_not_in_place(job, &decision.workload)?));
        }
        Ok(draft)
    }
}

fn why_not_in_place(job: &Job, workload: &WorkloadId) -> Result<Failure> {
    let inputs = render::inputs(job.tree, &job.app.source)?;
    let remedy = format!("give {} a kustomization to take an override", job.directory()?.path);
    if let Some(cause) = in_place::why_read_only(job, &inputs, &workload.kind, &workload.name) {
        let reason = format!("{cause}; set the sizes at its source, or {remedy}");
        return Ok(Failure { code: Code::Unwritable, reason });
    }
    let shared = |file: &RepoPath| {
        let other = job.context.catalog.other_readers(job.app, file).first()?.title();
        Some(format!("{other} also reads {file}; give each an overlay of its own"))
    };
    let otherwise = || format!("Its sizes are in a file that a kustomization reads, or feed several fields; {remedy}");
    Ok(Failure { code: Code::Shared, reason: inputs.files.iter().find_map(shared).unwrap_or_else(otherwise) })
}
