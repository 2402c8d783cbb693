//! Where a key may be written: the last layer of values that is the app's own.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Context, Result};
use serde_json::Value;

use super::layers::{is_as_specific, is_empty, is_own, objection, own_defaults};
use crate::locate::trace::Site;
use crate::model::{ChartLocation, Code, Layer, RepoPath, Source};
use crate::render::helm::{Install, Supplier, Values, keys};
use crate::tree::{Edits, Tree};
use crate::write::draft::Job;
use crate::yaml::{self, Key, Place};

#[derive(Clone, Debug)]
pub enum Home {
    Text {
        site: Site,
        /// No other layer has the key, and neither has the chart.
        is_alone: bool,
    },
    /// The release's entry in `rightsized.yaml`.
    Override,
}

/// Why a key cannot be written.
#[derive(Clone, Debug)]
pub struct Obstacle {
    pub code: Code,
    /// It ends in what to do, which the key and its value then follow.
    pub reason: String,
}

pub type Homes = BTreeMap<Place, Result<Home, Obstacle>>;

pub fn of_chart(job: &Job, install: &Install, all_keys: &BTreeSet<&Place>) -> Homes {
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

    let home = |key: &Place| {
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
            keys::list_of(key).is_none()
                || chosen.map_or_else(|| has_list(job.tree, site), |(_, layer)| layer.sets(key))
        };
        match site {
            Some(site) if holds_list(&site) => {
                let setters = install.layers.iter().filter(|layer| layer.sets(key)).count();
                let is_alone = chosen
                    .is_some_and(|(_, layer)| layer.only.is_none() && setters == usize::from(layer.sets(key)))
                    && matches!(install.chart, ChartLocation::Local(_))
                    && default_site(job.tree, install, key).is_none();
                Ok(Home::Text { site, is_alone: is_alone || chosen.is_none() })
            }
            Some(_) => Err(in_a_shared_list(key)),
            None => Err(obstacle(job, install, winner, !own.is_empty())),
        }
    };
    all_keys.iter().map(|&key| (key.clone(), home(key))).collect()
}

fn obstacle(job: &Job, install: &Install, winner: Option<usize>, has_own_layer: bool) -> Obstacle {
    let layers = if let Source::Chart(chart) = &job.app.source { chart.layers.as_slice() } else { &[] };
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
        return Obstacle { code: Code::Unwritable, reason };
    }
    match (winner.and_then(|index| install.layers.get(index)).filter(|_| has_own_layer), generated) {
        (Some(later), _) => overridden_by(&later.supplier),
        (None, Some(application)) => Obstacle {
            code: Code::Shared,
            reason: format!(
                "Application `{application}` is generated and has no values file of its own. Where it is generated, add \
                 one to `valueFiles`, or add to its values"
            ),
        },
        (None, None) => {
            let is_file =
                |layer: &Values| if let Supplier::File(file) = &layer.supplier { Some(file.clone()) } else { None };
            let defaults =
                if let ChartLocation::Local(chart) = &install.chart { Some(chart.child("values.yaml")) } else { None };
            let file = install.layers.iter().rev().find_map(is_file).or(defaults);
            let inline = install.layers.iter().find_map(|layer| match &layer.supplier {
                Supplier::Inline { file, .. } => job.why_sealed(file),
                _ => None,
            });
            if let Some(cause) = inline.or_else(|| job.why_sealed(file.as_ref()?)) {
                let reason = format!("{cause}. At its source, or in a later values file for this app alone, set");
                return Obstacle { code: Code::Unwritable, reason };
            }
            let cause = file.and_then(|file| objection(job, &file));
            let reason = format!(
                "{}. Name a file for this app alone, last under `values` in .rightsizer.yaml (it is then created), to hold",
                cause.as_deref().unwrap_or("it has no values of its own that can be edited")
            );
            Obstacle { code: Code::Shared, reason }
        }
    }
}

pub fn overridden_by(later: &Supplier) -> Obstacle {
    let later = match later {
        Supplier::File(file) | Supplier::Inline { file, .. } | Supplier::Parameter { file, .. } => format!("`{file}`"),
        Supplier::Fixed(what) => what.clone(),
        Supplier::ConfigMap(name) => format!("ConfigMap `{name}`"),
        Supplier::Release => "`spec.values`".to_owned(),
    };
    Obstacle { code: Code::Overridden, reason: format!("its own values would lose to {later}. There, set") }
}

/// A copy of the list would hide every later change to the original, such as a new image.
pub fn in_a_shared_list(key: &Place) -> Obstacle {
    let list = keys::list_of(key).unwrap_or_else(|| key.clone());
    let reason =
        format!("Helm replaces a list whole, and `{list}` is not in this app's own values. Move it there, or set");
    Obstacle { code: Code::Shared, reason }
}

/// Whether the list items on the way to a site exist.
pub fn has_list(tree: &Tree, site: &Site) -> bool {
    let length = site.place.path.iter().rposition(|step| matches!(step, Key::Index(_))).map_or(0, |last| last + 1);
    let item = Place::root(site.place.document).join(site.place.path.iter().take(length).cloned());
    tree.documents(&site.file).is_ok_and(|documents| item.get(&documents).is_some())
}

/// Where a layer has the key, or would.
pub fn site_in(tree: &Tree, supplier: &Supplier, key: &Place) -> Option<Site> {
    let (file, place) = match supplier {
        Supplier::File(file) => {
            let documents = tree.documents(file).unwrap_or_default();
            let has_key = documents.iter().rposition(|document| keys::get(document, key).is_some());
            let document = has_key.or_else(|| documents.iter().rposition(Value::is_object)).unwrap_or(0);
            (file, Place { document, ..key.clone() })
        }
        Supplier::Inline { file, place } => (file, place.join(key.path.clone())),
        Supplier::Parameter { file, place } => (file, place.clone()),
        Supplier::Fixed(_) | Supplier::ConfigMap(_) | Supplier::Release => return None,
    };
    Some(Site { file: tree.resolve(file)?, place })
}

/// Where a local chart, or a subchart in its `charts` directory, gives the key its default.
pub fn default_site(tree: &Tree, install: &Install, key: &Place) -> Option<Site> {
    let ChartLocation::Local(chart) = &install.chart else { return None };
    let own =
        if install.default_files.is_empty() { vec![chart.child("values.yaml")] } else { install.default_files.clone() };
    let of_subchart = match key.path.split_first() {
        Some((Key::Field(name), rest)) => {
            chart.join(&format!("charts/{name}/values.yaml")).map(|file| (file, Place::root(0).join(rest.to_vec())))
        }
        _ => None,
    };
    own.into_iter().rev().map(|file| (file, key.clone())).chain(of_subchart).find_map(|(file, key)| {
        let site = site_in(tree, &Supplier::File(file), &key)?;
        site.place.get(&tree.documents(&site.file).ok()?).map(|_| site)
    })
}

/// Sets each site, or removes it where there is no value. A file that is missing is made.
pub fn edit(tree: &Tree, values: impl IntoIterator<Item = (Site, Option<Value>)>) -> Result<Edits> {
    let mut by_file: BTreeMap<RepoPath, (Vec<_>, Vec<_>)> = BTreeMap::new();
    for (Site { file, place }, value) in values {
        let (settings, removals) = by_file.entry(file).or_default();
        match value {
            Some(value) => settings.push((place, value)),
            None => removals.push(place),
        }
    }
    let mut edits = Edits::new();
    for (file, (settings, removals)) in by_file {
        let text = if tree.is_file(&file) { tree.text(&file)? } else { String::new() };
        let text = yaml::set_all(&text, &settings)
            .and_then(|text| removals.iter().try_fold(text, |text, place| yaml::remove(&text, place)))
            .with_context(|| file.to_string())?;
        edits.insert(file, Some(text));
    }
    Ok(edits)
}

/// Nothing deploys a new values file until a person passes it, unless an Application already names it.
pub fn notes(job: &Job, install: &Install, edits: &Edits) -> Vec<String> {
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
