//! Which layers of a chart's values are the app's own.

use crate::model::{App, ChartLocation, OVERRIDE_FILE_STEM, RepoPath, Source};
use crate::render::helm::{Install, Supplier, Values};
use crate::write::draft::Job;

/// Words by which a file says that it is meant for more than one environment.
const GENERAL: [&str; 6] = ["base", "common", "default", "defaults", "global", "shared"];

pub fn is_empty(layer: &Values) -> bool {
    layer.values.as_object().is_none_or(serde_json::Map::is_empty)
}

pub fn is_own(job: &Job, supplier: &Supplier) -> bool {
    match supplier {
        Supplier::File(path) => objection(job, path).is_none(),
        // The proof finds out if the Application is deployed twice.
        Supplier::Inline { file, .. } | Supplier::Parameter { file, .. } => job.why_sealed(file).is_none(),
        Supplier::Fixed(_) | Supplier::ConfigMap(_) | Supplier::Release => false,
    }
}

/// Why a values file is not the app's own, as a clause.
pub fn objection(job: &Job, path: &RepoPath) -> Option<String> {
    let (tree, catalog) = (job.tree, job.context.catalog);
    let real = tree.resolve(path).unwrap_or_else(|| path.clone());
    if real.file_name().starts_with(OVERRIDE_FILE_STEM) {
        return Some(format!("{path} is Argo CD's override file"));
    }
    let is_defaults = real.file_name() == "values.yaml" && tree.is_file(&real.parent().child("Chart.yaml"));
    let is_it = |file: &RepoPath| tree.resolve(file).as_ref() == Some(&real);
    // Another release of the chart also reads a file that merely lies in the chart's directory.
    let uses_it =
        |other: &&App| is_defaults || matches!(&other.source, Source::Chart(chart) if chart.values_files().any(is_it));
    if let Some(other) = catalog.other_readers(job.app, &real).into_iter().find(uses_it) {
        return Some(format!("{} reads {path} too", other.title()));
    }
    if let Some(directory) = catalog.graph.naming(&real).first() {
        return Some(format!("the kustomization in {directory} reads {path} too"));
    }
    job.why_sealed(path)
}

/// The chart's own `values.yaml`, if that is all that the app has and no other app uses the chart.
pub fn own_defaults(job: &Job, install: &Install) -> Option<Supplier> {
    let ChartLocation::Local(chart) = &install.chart else { return None };
    let is_sole = install.layers.iter().all(|layer| !matches!(layer.supplier, Supplier::File(_)) && is_empty(layer));
    let is_unshared = || job.context.catalog.other_readers(job.app, &chart.child("Chart.yaml")).is_empty();
    Some(Supplier::File(chart.child("values.yaml"))).filter(|file| is_sole && is_unshared() && is_own(job, file))
}

/// Whether an own file is as much this environment's as the `last` one. Nothing in git shows which files plain `helm`
/// is given for an environment that the config leaves out, so a file that no app reads counts as a sign of one.
pub fn is_as_specific(job: &Job, earlier: &Supplier, last: &Supplier) -> bool {
    let (Supplier::File(earlier), Supplier::File(last)) = (earlier, last) else { return false };
    let is_general = earlier.as_str().split(|c: char| !c.is_alphanumeric()).any(|word| GENERAL.contains(&word));
    let is_stray =
        |file: &RepoPath| matches!(file.extension(), Some("yaml" | "yml")) && !job.context.catalog.is_read(file);
    let directory = earlier.parent();
    let is_defaults = earlier.file_name() == "values.yaml" && job.tree.is_file(&directory.child("Chart.yaml"));
    directory == last.parent() && !is_general && !is_defaults && !job.tree.walk(&directory).iter().any(is_stray)
}
