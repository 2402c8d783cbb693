//! Renders charts with the real `helm template`.
//!
//! A source is first resolved to an [`Install`], which is plain data. Its chart is then copied to a scratch directory
//! with all its dependencies, so that `helm template` needs neither the network nor the repository.

mod argo;
mod cache;
mod chart;
mod command;
mod fetch;
mod flux;
mod install;
pub mod keys;
mod package;
mod post_render;
mod pull;
mod reduced;
mod repositories;
mod schema;
mod staged;
#[cfg(test)]
mod tests;

use std::collections::BTreeSet;
use std::sync::Arc;

use serde_json::Value;

use self::argo::Block;
pub(super) use self::fetch::{Charts, Downloads};
pub use self::flux::is_release;
pub use self::install::{Install, Supplier, Values};
pub(super) use self::reduced::reduced;
pub use self::staged::StagedChart;
use super::directory;
use super::error::Error;
use super::inputs::Inputs;
use super::tools::{Purpose, Tools};
use crate::model::{Chart, ChartLocation, Layer, OVERRIDE_FILE_STEM, Release, RepoPath, Source};
use crate::tree::Tree;

pub(super) fn stage<'a>(
    charts: Charts<'a>,
    tree: &Tree,
    source: &Source,
    purpose: Purpose,
) -> Result<StagedChart<'a>, Error> {
    StagedChart::new(charts, tree, resolve(charts, tree, source, purpose)?, purpose)
}

pub(super) fn resolve(charts: Charts, tree: &Tree, source: &Source, purpose: Purpose) -> Result<Install, Error> {
    match source {
        Source::Chart(chart) => of_chart(tree, chart, &archive(charts, chart)?),
        Source::Release(release) => flux::install(release, &around(charts.tools, tree, release, purpose)?),
        Source::Directory(directory) => Err(Error::Failed(format!("{} is not a chart", directory.path))),
    }
}

/// The releases of one directory share its render.
pub(super) fn around(tools: &Tools, tree: &Tree, release: &Release, purpose: Purpose) -> Result<Arc<[Value]>, Error> {
    let name = format!("{purpose:?} {:?} {:?}", tools.hosts, release.directory);
    tree.derived(name, || Ok(directory::render(tools, tree, &release.directory, purpose)?.objects))
}

/// The files of a remote chart, where it holds one of its own values files.
fn archive(charts: Charts, chart: &Chart) -> Result<Tree, Error> {
    match &chart.location {
        ChartLocation::Remote { .. } if chart.layers.iter().any(is_packed) => {
            Ok(charts.open(&Tree::default(), &chart.location, false)?.0)
        }
        ChartLocation::Git { path, .. } => {
            let (files, _) = charts.open(&Tree::default(), &chart.location, false)?;
            match files.list(path).into_iter().find(|file| file.file_name().starts_with(OVERRIDE_FILE_STEM)) {
                Some(file) => Err(Error::Unsupported(format!(
                    "its chart's repository has {file}, which may override its values and is not read from there"
                ))),
                None => Ok(files),
            }
        }
        _ => Ok(Tree::default()),
    }
}

fn is_packed(layer: &Layer) -> bool {
    matches!(layer, Layer::Packed { .. })
}

fn of_chart(tree: &Tree, chart: &Chart, archive: &Tree) -> Result<Install, Error> {
    let mut install = Install::new(chart.location.clone(), chart.release.clone(), chart.namespace.clone());
    install.capabilities = chart.capabilities.clone();
    let text = |tree: &Tree, path: &RepoPath, optional: bool| {
        if optional && !tree.is_file(path) { Ok(String::new()) } else { tree.text(path) }
    };
    for layer in &chart.layers {
        match layer {
            Layer::File { path, optional } => {
                install.add_text(Supplier::File(path.clone()), &text(tree, path, *optional)?, path.as_str())?;
            }
            Layer::Packed { path, optional } => {
                let name = format!("the chart's own {path}");
                let text =
                    text(archive, path, *optional).map_err(|error| error.context("among the chart's own files"))?;
                install.add_text(Supplier::Fixed(name.clone()), &text, &name)?;
            }
            Layer::Application { file, name, source, build } => {
                Block::read(tree, file, name, *source, build)?.add_to(&mut install, tree)?;
            }
            Layer::Generated { application, helm, build } => {
                Block { application, build, helm: helm.clone(), written: None }.add_to(&mut install, tree)?;
            }
        }
    }
    Ok(install)
}

pub(super) fn inputs_of_chart(tree: &Tree, chart: &Chart) -> Inputs {
    let mut inputs = Inputs::default();
    add_chart(tree, &chart.location, &mut inputs);
    for path in chart.layers.iter().filter_map(Layer::file) {
        inputs.files.extend([tree.real(path), path.clone()]);
    }
    let mut offline = chart.clone();
    offline.layers.retain(|layer| !is_packed(layer));
    inputs.files.extend(of_chart(tree, &offline, &Tree::default()).into_iter().flat_map(|install| install.other_files));
    inputs
}

/// Nothing is fetched for this, so a chart is left out if it is known only through a remote base.
pub(super) fn inputs_of_release(tree: &Tree, release: &Release) -> Result<Inputs, Error> {
    let mut inputs = directory::inputs(tree, &release.directory)?;
    let objects = around(&Tools::new(&[]), tree, release, Purpose::Read);
    if let Ok(install) = objects.and_then(|objects| flux::install(release, &objects)) {
        add_chart(tree, &install.chart, &mut inputs);
        inputs.files.extend(install.other_files);
    }
    Ok(inputs)
}

fn add_chart(tree: &Tree, location: &ChartLocation, inputs: &mut Inputs) {
    let mut remotes = BTreeSet::from_iter(inputs.remotes.drain(..));
    match location {
        ChartLocation::Local(path) => chart::survey(tree, path, &mut inputs.files, &mut remotes),
        ChartLocation::Remote { repository, .. } | ChartLocation::Git { url: repository, .. } => {
            remotes.extend([repository.clone()])
        }
    }
    inputs.remotes.extend(remotes);
}
