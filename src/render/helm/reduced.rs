//! A chart's render for those who only read its workloads, which an earlier run may have kept.

use super::command::program;
use super::staged::StagedChart;
use crate::model::Engine;
use crate::render::cache::{RenderCache, build_of};
use crate::render::error::Error;
use crate::render::program::{Network, Outcome, Scratch};
use crate::render::tools::{Rendered, Tools};

pub fn reduced(tools: &Tools, cache: &RenderCache, chart: &StagedChart) -> Result<Rendered, Error> {
    let Ok(inputs) = chart.digest() else { return chart.render() };
    let objects = cache.objects(|| versions(tools), &inputs, || chart.render().map(|it| it.objects))?;
    Ok(Rendered { objects, engine: Engine::Helm, warnings: chart.warnings() })
}

/// Helm is asked, since what is on PATH may be a version manager's stub. Kustomize runs only for those post-renderers
/// that the built-in reader declines.
fn versions(tools: &Tools) -> Option<String> {
    let (scratch, helm) = (Scratch::new().ok()?, program().ok()?);
    let outcome = scratch.run(scratch.command(&helm, Network::Unused).arg("version"), tools.time_limit);
    let Ok(Outcome::Printed(version)) = outcome else { return None };
    let kustomize = tools.kustomize().and_then(|kustomize| build_of(&kustomize.program));
    Some(format!("{version} {} {kustomize:?}", build_of(&helm)?))
}
