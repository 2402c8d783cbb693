//! A chart's values files, and the values in the Argo CD Application that installs it. A key is written to the last
//! layer that is the app's own.

use std::collections::BTreeSet;

use anyhow::{Result, ensure};
use serde_json::Value;

use super::draft::draft;
use super::key_edit::{self, KeyEdit, KeyEdits, default_site, in_a_shared_list, overridden_by, site_in};
use super::parent;
use super::probe::Probe;
use crate::layouts::above;
use crate::layouts::layout::{Approach, Draft, Failure, Job, Layout};
use crate::layouts::site::{Site, Sites};
use crate::locate::values_files;
use crate::model::{App, ChartLocation, Code, Layer, OVERRIDE_FILE_STEM, RepoPath, Source};
use crate::render::Renderer;
use crate::render::helm::{Install, Supplier, Values, keys};
use crate::tree::{Edits, Tree};
use crate::yaml::Place;

pub struct ChartValues;

impl Layout for ChartValues {
    fn approaches(&self, _: &Tree, app: &App) -> &'static [Approach] {
        match app.source {
            Source::Chart(_) if has_parent(app) => &[Approach::InPlace, Approach::Above, Approach::NewAbove],
            Source::Chart(_) => &[Approach::InPlace],
            _ => &[],
        }
    }

    fn sites(&self, renderer: &Renderer, tree: &Tree, app: &App) -> Result<Sites> {
        let probe = Probe::new(renderer, tree, app)?;
        let (install, keys) = (&probe.chart.install, probe.existing()?);
        let wanted = keys.values().collect();
        let above = if has_parent(app) { parent::evident(tree, app, install, &wanted) } else { Sites::new() };
        Ok(key_edit::sites(tree, install, keys, &above))
    }

    fn draft(&self, job: &Job) -> Result<Draft> {
        let probe = Probe::new(job.context.renderer, job.tree, job.app)?;
        let draft = draft(job, &probe, |_, all_keys| {
            let mut edits = key_edits(job, &probe.chart.install, all_keys);
            let is_above = job.wanted.iter().any(|(_, approach)| *approach != Approach::InPlace);
            let mut rest = all_keys.clone();
            rest.retain(|key| has_parent(job.app) && (is_above || edits.get(key).is_some_and(Result::is_err)));
            let above = parent::sites(job, &probe.chart.install, &rest)?;
            // The first approach's failure says more than that nothing was found.
            ensure!(!is_above || !above.is_empty(), "no layer above it gives it values");
            edits.extend(above.into_iter().map(|(key, sites)| (key, Ok(KeyEdit::Above(sites)))));
            Ok(edits)
        })?;
        Ok(Draft { notes: notes(job, &probe.chart.install, &draft.edits), ..draft })
    }

    fn hide_edited(&self, app: &App, _: &App, objects: &mut Vec<Value>) {
        for layer in app.source.layers() {
            let Layer::Application { name, source, .. } = layer else { continue };
            let named = objects.iter_mut().filter(|it| it["kind"] == "Application" && it["metadata"]["name"] == *name);
            for source in named.filter_map(|application| application.pointer_mut(&source.pointer())?.as_object_mut()) {
                source.remove("helm");
            }
        }
    }
}

/// Whether its Application is made from something in git.
fn has_parent(app: &App) -> bool {
    app.has_sizes_above() && !above::chains(app).is_empty()
}

fn key_edits(job: &Job, install: &Install, all_keys: &BTreeSet<&Place>) -> KeyEdits {
    let own: Vec<(usize, &Values)> =
        install.layers.iter().enumerate().filter(|(_, layer)| is_own(job, &layer.supplier)).collect();
    let files = || own.iter().copied().filter(|(_, layer)| matches!(layer.supplier, Supplier::File(_)));
    let inline = own.iter().rfind(|(_, layer)| matches!(layer.supplier, Supplier::Inline { .. })).copied();
    let has_sizes = |layer: &Values| all_keys.iter().any(|key| layer.sets(key));
    let last_file = files().next_back();
    // A last file that holds only an image's tag, say, does not draw the sizes away from where they are.
    let is_in_place = |(_, layer): &(usize, &Values)| {
        last_file.is_some_and(|(_, last)| is_as_specific(job, &layer.supplier, &last.supplier))
    };
    let file = files().rfind(|(_, layer)| has_sizes(layer)).filter(is_in_place).or(last_file);
    let defaults = own_defaults(job, install);

    let key_edit = |key: &Place| {
        let winner = install.last_to_set(key);
        let can_win = |(index, _): &(usize, &Values)| winner.is_none_or(|winner| winner <= *index);
        let in_place =
            own.iter().copied().find(|(index, layer)| Some(*index) == winner && layer.only.as_ref() == Some(key));
        // Inline values are the later layer, but sizes stay together, and an Application that has none gets none.
        let prefers_inline = file
            .zip(inline)
            .is_some_and(|((_, file), (_, inline))| has_sizes(inline) || (!has_sizes(file) && !is_empty(inline)));
        let order =
            if prefers_inline { [in_place, inline, file, last_file] } else { [in_place, file, last_file, inline] };
        let chosen = order.into_iter().flatten().find(can_win).filter(|_| defaults.is_none());

        let supplier = chosen.map(|(_, layer)| &layer.supplier).or(defaults.as_ref());
        let site = supplier.and_then(|supplier| site_in(job.tree, supplier, key));
        let holds_list = |site: &Site| {
            keys::list_of(key).is_none() || chosen.map_or_else(|| site.has_list(job.tree), |(_, layer)| layer.sets(key))
        };
        match site {
            Some(site) if holds_list(&site) => {
                let setters = install.layers.iter().filter(|layer| layer.sets(key)).count();
                let is_alone = chosen
                    .is_some_and(|(_, layer)| layer.only.is_none() && setters == usize::from(layer.sets(key)))
                    && matches!(install.chart, ChartLocation::Local(_))
                    && default_site(job.tree, install, key).is_none();
                Ok(KeyEdit::InPlace { site, is_alone: is_alone || chosen.is_none() })
            }
            Some(_) => Err(in_a_shared_list(key)),
            None => Err(why_unwritable(job, install, winner, !own.is_empty())),
        }
    };
    all_keys.iter().map(|&key| (key.clone(), key_edit(key))).collect()
}

fn why_unwritable(job: &Job, install: &Install, winner: Option<usize>, has_own_layer: bool) -> Failure {
    let layers = job.app.source.layers();
    let generated = layers.iter().find_map(|layer| match layer {
        Layer::Generated { application, .. } => Some(application),
        _ => None,
    });
    // An override file's `values` take the place of the Application's, and a new `valuesObject` would hide them all.
    let is_overridden =
        |layer: &Layer| matches!(layer, Layer::Application { build, .. } if !build.overrides.is_empty());
    if let Some(Supplier::Fixed(values)) = install.layers.last().map(|layer| &layer.supplier)
        && !has_own_layer
        && layers.iter().any(is_overridden)
    {
        let reason =
            format!("its only values of its own are {values}. Add a file for it alone to `valueFiles`, or set");
        return Failure { code: Code::Unwritable, reason };
    }
    match (winner.and_then(|index| install.layers.get(index)).filter(|_| has_own_layer), generated) {
        (Some(later), _) => overridden_by(&later.supplier),
        (None, Some(application)) => Failure {
            code: Code::Shared,
            reason: format!(
                "Application `{application}` is generated and has no values file of its own. Where it is generated, add \
                 one to `valueFiles`, or add to its values"
            ),
        },
        (None, None) => {
            let is_file =
                |layer: &Values| if let Supplier::File(file) = &layer.supplier { Some(file.clone()) } else { None };

            let file = install.layers.iter().rev().find_map(is_file).or(install.chart.defaults());
            let inline = install.layers.iter().find_map(|layer| match &layer.supplier {
                Supplier::Inline { file, .. } => job.why_read_only(file),
                _ => None,
            });
            if let Some(cause) = inline.or_else(|| job.why_read_only(file.as_ref()?)) {
                let reason = format!("{cause}. At its source, or in a later values file for this app alone, set");
                return Failure { code: Code::Unwritable, reason };
            }
            let cause = file.and_then(|file| objection(job, &file));
            let reason = format!(
                "{}. Name a file for this app alone, last under `values` in .rightsizer.yaml (it is then created), to hold",
                cause.as_deref().unwrap_or("it has no values of its own that can be edited")
            );
            Failure { code: Code::Shared, reason }
        }
    }
}

fn is_empty(layer: &Values) -> bool {
    layer.values.as_object().is_none_or(serde_json::Map::is_empty)
}

fn is_own(job: &Job, supplier: &Supplier) -> bool {
    match supplier {
        Supplier::File(path) => objection(job, path).is_none(),
        // The proof finds out if the Application is deployed twice.
        Supplier::Inline { file, .. } | Supplier::Parameter { file, .. } => job.why_read_only(file).is_none(),
        Supplier::Fixed(_) | Supplier::ConfigMap(_) | Supplier::Release => false,
    }
}

/// Why a values file is not the app's own, as a clause.
fn objection(job: &Job, path: &RepoPath) -> Option<String> {
    let (tree, catalog) = (job.tree, job.context.catalog);
    let real = tree.real(path);
    if real.file_name().starts_with(OVERRIDE_FILE_STEM) {
        return Some(format!("{path} is Argo CD's override file"));
    }
    let is_defaults = tree.is_chart_defaults(&real);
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
    job.why_read_only(path)
}

/// The chart's own `values.yaml`, if that is all that the app has and no other app uses the chart.
fn own_defaults(job: &Job, install: &Install) -> Option<Supplier> {
    let ChartLocation::Local(chart) = &install.chart else { return None };
    let is_sole = job.tree.is_dir(chart)
        && install.layers.iter().all(|layer| !matches!(layer.supplier, Supplier::File(_)) && is_empty(layer));
    let is_unshared = || job.context.catalog.other_readers(job.app, &chart.child("Chart.yaml")).is_empty();
    Some(Supplier::File(chart.child("values.yaml"))).filter(|file| is_sole && is_unshared() && is_own(job, file))
}

/// Whether an own file is as much this environment's as the `last` one. Nothing in git shows which files plain `helm`
/// is given for an environment that the config leaves out, so a file that no app reads counts as a sign of one.
fn is_as_specific(job: &Job, earlier: &Supplier, last: &Supplier) -> bool {
    let (Supplier::File(earlier), Supplier::File(last)) = (earlier, last) else { return false };
    let is_stray =
        |file: &RepoPath| matches!(file.extension(), Some("yaml" | "yml")) && !job.context.catalog.is_read(file);
    let directory = earlier.parent();
    directory == last.parent()
        && !values_files::is_general(job.tree, earlier)
        && !job.tree.walk(&directory).iter().any(is_stray)
}

/// Nothing deploys a new values file until a person passes it, unless an Application already names it.
fn notes(job: &Job, install: &Install, edits: &Edits) -> Vec<String> {
    let is_plain_helm = install.layers.iter().all(|layer| matches!(layer.supplier, Supplier::File(_)));
    let is_new = |file: &RepoPath| is_plain_helm && edits.contains_key(file) && !job.tree.is_file(file);
    let created = install.layers.iter().filter_map(|layer| match &layer.supplier {
        Supplier::File(file) if is_new(file) => Some(file),
        _ => None,
    });
    let place = install.namespace.as_ref().map(|namespace| format!(" in `{namespace}`")).unwrap_or_default();
    let note = |file| {
        format!(
            "`{file}` is new. It takes effect once you add `-f {file}` to the `helm upgrade` of release `{}`{place}, \
             after any other values file.",
            install.release
        )
    };
    created.map(note).collect()
}
