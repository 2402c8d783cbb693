//! Renders charts with the real `helm template`.
//!
//! A source is first resolved to an [`Install`], which is plain data. Its chart is then copied to a scratch directory
//! with all its dependencies, so that `helm template` needs neither the network nor the repository.

mod argo;
mod cache;
mod chart;
mod fetch;
mod flux;
mod install;
pub mod keys;
mod post_render;
mod schema;
mod staged;
#[cfg(test)]
mod tests;

use std::collections::BTreeSet;
use std::path::PathBuf;

use self::argo::Block;
pub(super) use self::fetch::Downloads;
use self::fetch::Wanted;
pub use self::flux::is_release;
pub use self::install::{Install, Supplier, Values};
pub use self::staged::StagedChart;
use super::{Error, Inputs, Purpose, Renderer, inputs};
use crate::model::{Chart, ChartLocation, Layer, Release, RepoPath, Source};
use crate::tree::Tree;

impl Renderer {
    /// What the deployer of a chart or a release would give Helm. This runs no `helm`.
    pub fn install(&self, tree: &Tree, source: &Source) -> Result<Install, Error> {
        self.resolve(tree, source, Purpose::Read)
    }

    /// A chart that is ready to be rendered several times.
    pub fn stage(&self, tree: &Tree, source: &Source) -> Result<StagedChart<'_>, Error> {
        StagedChart::new(self, tree, self.install(tree, source)?, Purpose::Read)
    }

    pub(super) fn chart(&self, tree: &Tree, source: &Source, purpose: Purpose) -> Result<super::Rendered, Error> {
        StagedChart::new(self, tree, self.resolve(tree, source, purpose)?, purpose)?.render()
    }

    /// The files of a remote chart, where it holds one of its own values files.
    fn archive(&self, chart: &Chart) -> Result<Tree, Error> {
        match chart.location.clone() {
            ChartLocation::Remote { repository, name, version } if chart.layers.iter().any(is_packed) => {
                self.fetch(&Wanted { repository, name, version, plain_http: false })
            }
            _ => Ok(Tree::default()),
        }
    }

    fn resolve(&self, tree: &Tree, source: &Source, purpose: Purpose) -> Result<Install, Error> {
        match source {
            Source::Chart(chart) => of_chart(tree, chart, &self.archive(chart)?),
            Source::Release(release) => {
                flux::install(release, &self.directory(tree, &release.directory, purpose)?.objects)
            }
            Source::Directory(directory) => Err(Error::Failed(format!("{} is not a chart", directory.path))),
        }
    }
}

fn is_packed(layer: &Layer) -> bool {
    matches!(layer, Layer::Packed { .. })
}

fn of_chart(tree: &Tree, chart: &Chart, archive: &Tree) -> Result<Install, Error> {
    let mut install = Install::new(chart.location.clone(), chart.release.clone(), chart.namespace.clone());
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
                let text = text(archive, path, *optional).map_err(|error| error.context("in the chart's archive"))?;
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
    for layer in &chart.layers {
        if let Layer::File { path, .. } | Layer::Application { file: path, .. } = layer {
            inputs.files.extend(tree.resolve(path).into_iter().chain([path.clone()]));
        }
    }
    let mut offline = chart.clone();
    offline.layers.retain(|layer| !is_packed(layer));
    inputs.files.extend(of_chart(tree, &offline, &Tree::default()).into_iter().flat_map(|install| install.other_files));
    inputs
}

/// Nothing is fetched for this, so a chart is left out if it is known only through a remote base.
pub(super) fn inputs_of_release(tree: &Tree, release: &Release) -> Result<Inputs, Error> {
    let mut inputs = inputs::of_directory(tree, &release.directory)?;
    if let Ok(install) = Renderer::new(&[]).install(tree, &Source::Release(release.clone())) {
        add_chart(tree, &install.chart, &mut inputs);
        inputs.files.extend(install.other_files);
    }
    Ok(inputs)
}

fn add_chart(tree: &Tree, location: &ChartLocation, inputs: &mut Inputs) {
    let mut remotes = BTreeSet::from_iter(inputs.remotes.drain(..));
    match location {
        ChartLocation::Local(path) => chart::survey(tree, path, &mut inputs.files, &mut remotes),
        ChartLocation::Remote { repository, .. } => drop(remotes.insert(repository.clone())),
    }
    inputs.remotes.extend(remotes);
}

fn program() -> Result<PathBuf, Error> {
    which::which("helm")
        .map_err(|_| Error::NoProgram("it is a Helm chart; install `helm` and put it on PATH".to_owned()))
}

/// The cause that Helm gives, without the values that it quotes.
fn summary(complaint: &str) -> String {
    let cause = complaint.find("Error: ").and_then(|start| complaint.get(start..)).unwrap_or(complaint);
    let cause = cause.split("Use --debug flag").next().unwrap_or_default();
    // A schema's complaint is `- at '/a/b': 'value' does not match …`, and only the path may stay.
    let lines = cause.lines().map(|line| match line.split_once("': ") {
        Some((place, _)) if line.trim_start().starts_with("- at '") => format!("{place}'"),
        _ => line.to_owned(),
    });
    super::kustomize::summary(&lines.collect::<Vec<_>>().join("\n"))
}
