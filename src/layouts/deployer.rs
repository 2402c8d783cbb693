//! The object that deploys a directory: a `postBuild` variable or its ConfigMap, or a patch in a Flux Kustomization or an
//! Argo CD Application. It serves where the directory is shared, or where that object has the last word already.

use std::collections::BTreeSet;

use anyhow::{Context, Result, ensure};

use super::containers::{Containers, written};
use super::layout::{Approach, Draft, Job, Layout};
use super::overrides::{self, Beneath, Setting};
use super::site::{self, Sites};
use super::{above, in_place};
use crate::model::{App, Change, Source};
use crate::render::Renderer;
use crate::tree::Tree;

pub struct DeployerObject;

impl Layout for DeployerObject {
    fn approaches(&self, _: &Tree, app: &App) -> &'static [Approach] {
        let applies = matches!(app.source, Source::Directory(_)) && !above::chains(app).is_empty();
        if applies { &[Approach::Above, Approach::NewAbove] } else { &[] }
    }

    fn sites(&self, _: &Renderer, _: &Tree, _: &App) -> Result<Sites> {
        Ok(Sites::new())
    }

    fn draft(&self, job: &Job) -> Result<Draft> {
        let (renderer, namespace) = (job.context.renderer, job.app.namespace.as_deref());
        let has_twin = job.context.catalog.has_twin(job.app);
        ensure!(has_twin || job.app.has_sizes_above(), "its deployer sets no size");
        let in_place = job.wanted.iter().filter(|(_, approach)| *approach == Approach::Above);
        let in_place =
            Vec::from_iter(in_place.flat_map(|(decision, _)| decision.changes()).filter(|it| it.to.is_some()));
        let sizes = BTreeSet::from_iter(in_place.iter().filter_map(|change| change.from));

        let mut draft = Draft::default();
        for chain in above::chains(job.app) {
            let traced = above::trace(job, chain, above::holding(job, chain, &sizes), |tree, source| {
                Ok(Containers::of(&renderer.read(tree, source)?.objects, namespace).values())
            })?;
            let exclusive = in_place::exclusive(&traced);
            let found = in_place.iter().filter_map(|change| Some((change, exclusive.get(&change.id())?)));
            let values = found.clone().map(|(change, site)| (site.clone(), Some(written(change.to, change.field))));
            draft.edits.extend(site::edit(&job.tree.with(&draft.edits), values)?);
            let mut sites = Sites::from_iter(found.map(|(change, site)| (change.id(), site.clone())));

            for decision in job.decisions() {
                let rest = Vec::from_iter(decision.changes().filter(|change| !sites.contains_key(&change.id())));
                if rest.is_empty() {
                    continue;
                }
                let is_sized_above = traced.keys().any(|id| id.workload == decision.workload);
                ensure!(has_twin || is_sized_above, "its deployer does not set its sizes");
                let patches = above::patches(job, chain).context("no file spells out its deployer")?;
                let beneath = Beneath::render(renderer, job.tree, job.app, job.directory()?)?;
                let object = beneath
                    .with_workload(&decision.workload)
                    .with_context(|| format!("{} exists only through its overrides", decision.workload))?;
                let setting = |it: &Change| {
                    ((object.key_of(it), it.field), Setting { value: it.to, beneath: None, inherited: false })
                };
                let target = above::blank_entry(job, &beneath, object)?.target;
                let entry = overrides::set(None, target, object, rest.iter().map(setting), false);
                let site = above::append(job, &patches, &entry, &mut draft.edits)?;
                sites.extend(rest.iter().map(|change| (change.id(), site.clone())));
            }
            draft.above.extend(sites);
        }
        let place = |change: Change| Some(Change { file: draft.above.get(&change.id())?.file.clone(), ..change });
        let changes = job.decisions().flat_map(|decision| decision.changes()).filter_map(place).collect();
        Ok(Draft { changes, ..draft })
    }
}
