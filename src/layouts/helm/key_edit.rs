//! How a key is written, and where the layers of values have it.

use std::collections::BTreeMap;

use serde_json::Value;

use super::probe::Keys;
use crate::layouts::layout::Failure;
use crate::layouts::site::{Site, Sites};
use crate::model::{ChartLocation, Code};
use crate::render::helm::{Install, Supplier, keys};
use crate::tree::Tree;
use crate::yaml::{Key, Place};

#[derive(Clone, Debug)]
pub enum KeyEdit {
    InPlace {
        site: Site,
        /// No other layer has the key, and neither has the chart.
        is_alone: bool,
    },
    /// In the release's entry of `rightsized.yaml`.
    Override,
    /// In the layers above the app, on each of its chains.
    Above(Vec<Site>),
    /// In a new patch of the HelmRelease, in each object that deploys it.
    DeployerPatch,
}

/// A failure's reason ends in what to do, which the key and its value then follow.
pub type KeyEdits = BTreeMap<Place, Result<KeyEdit, Failure>>;

pub fn overridden_by(later: &Supplier) -> Failure {
    let later = match later {
        Supplier::File(file) | Supplier::Inline { file, .. } | Supplier::Parameter { file, .. } => format!("`{file}`"),
        Supplier::Fixed(what) => what.clone(),
        Supplier::ConfigMap(name) => format!("ConfigMap `{name}`"),
        Supplier::Release => "`spec.values`".to_owned(),
    };
    Failure { code: Code::Overridden, reason: format!("its own values would lose to {later}. There, set") }
}

/// A copy of the list would hide every later change to the original, such as a new image.
pub fn in_a_shared_list(key: &Place) -> Failure {
    let list = keys::list_of(key).unwrap_or_else(|| key.clone());
    let reason =
        format!("Helm replaces a list whole, and `{list}` is not in this app's own values. Move it there, or set");
    Failure { code: Code::Shared, reason }
}

/// For each field, its key's site among the `known` ones, or else in the last layer that sets it, or else in the chart.
pub fn sites(tree: &Tree, install: &Install, keys: Keys, known: &Sites<Place>) -> Sites {
    let site = |key: &Place| match install.last_to_set(key).and_then(|index| install.layers.get(index)) {
        Some(layer) => site_in(tree, &layer.supplier, key),
        None => default_site(tree, install, key),
    };
    keys.into_iter().filter_map(|(id, key)| Some((id, known.get(&key).cloned().or_else(|| site(&key))?))).collect()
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
