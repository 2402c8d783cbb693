//! A chart's render for those who only read its workloads, which an earlier run may have kept.

use std::cell::LazyCell;

use serde_json::Value;

use super::command::program;
use super::staged::StagedChart;
use crate::model::Engine;
use crate::render::cache::{RenderCache, build_of};
use crate::render::error::Error;
use crate::render::program::{Network, Outcome, Scratch};
use crate::render::tools::{Rendered, Tools};

/// `around` is what a HelmRelease's directory renders. A ConfigMap or a Canary there counts as one of the chart's.
pub fn reduced(tools: &Tools, cache: &RenderCache, chart: &StagedChart, around: &[Value]) -> Result<Rendered, Error> {
    let values = LazyCell::new(|| chart.install.merged().to_string());
    // With all of them in its key, a change to any would have every release of the directory rendered again.
    let is_meant = |name: &str| values.contains(name) || name.starts_with(&chart.install.release);
    let beside = around.iter().filter(|it| it["kind"] == "ConfigMap" || it["kind"] == "Canary");
    let beside = Vec::from_iter(beside.filter(|it| it["metadata"]["name"].as_str().is_some_and(is_meant)));
    let render = || chart.render().map(|it| beside.iter().copied().cloned().chain(it.objects).collect());
    let objects = match chart.digest() {
        Ok(inputs) => cache.objects(|| versions(tools), &format!("{inputs} {beside:?}"), render)?,
        Err(_) => render()?,
    };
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
