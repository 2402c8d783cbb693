//! Where the layers above a chart give it a key: a parent chart's values, a list generator's element, a git generator's
//! file, or a Flux Kustomization's variables and patches.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use serde_json::{Map, Value};

use crate::layouts::above;
use crate::layouts::layout::{Approach, Job};
use crate::layouts::site::{Site, Sites};
use crate::locate::values_files;
use crate::model::{App, Chain, Quantity, Source};
use crate::render::helm::{Install, keys};
use crate::tree::Tree;
use crate::yaml::{Key, Place};

/// Each takes a render of the parent.
const MAX_TRIALS: usize = 10;
/// What parents call the values that they hand down.
const USUAL_NAMES: [&str; 3] = ["values", "helmValues", "valuesObject"];

/// For each key that can be written above the app, a site on each of its chains.
pub fn sites(job: &Job, install: &Install, wanted: &BTreeSet<&Place>) -> Result<BTreeMap<Place, Vec<Site>>> {
    let chains = above::chains(job.app);
    let mut all: BTreeMap<Place, Vec<Site>> = BTreeMap::new();
    for chain in chains.iter().filter(|_| !wanted.is_empty()) {
        for (key, site) in on_chain(job, chain, install, wanted)? {
            all.entry(key).or_default().push(site);
        }
    }
    all.retain(|_, sites| sites.len() == chains.len() && sites.iter().all(|it| job.why_read_only(&it.file).is_none()));
    Ok(all)
}

/// Where a parent's values spell out these keys, as far as that shows with no render.
pub fn evident(tree: &Tree, app: &App, install: &Install, wanted: &BTreeSet<&Place>) -> Sites<Place> {
    let holder = above::chains(app).first().and_then(|chain| handed_down(tree, app, chain, install));
    let mut sites = holder.map(|holder| under(tree, &holder, wanted)).unwrap_or_default();
    sites.retain(|_, site| tree.documents(&site.file).is_ok_and(|documents| site.place.get(&documents).is_some()));
    sites
}

fn on_chain(job: &Job, chain: &Chain, install: &Install, wanted: &BTreeSet<&Place>) -> Result<Sites<Place>> {
    let all_are = |approach| job.wanted.iter().all(|(_, own)| *own == approach);
    // A parent of a hundred apps is dear to render, so the likely place goes to the proof untried.
    if let Some(holder) = handed_down(job.tree, job.app, chain, install).filter(|_| all_are(Approach::InPlace)) {
        return Ok(under(job.tree, &holder, wanted));
    }
    let value = |install: &Install, key: &Place| {
        Quantity::from_value(keys::get(&install.layers.get(install.last_to_set(key)?)?.values, key)?).ok()
    };
    let trace = |candidates| {
        above::trace(job, chain, candidates, |tree, source| {
            let install = job.context.renderer.install(tree, source)?;
            Ok(wanted.iter().filter_map(|&key| Some((key.clone(), value(&install, key)?))).collect())
        })
    };
    let mut sites = Sites::new();
    if job.wanted.iter().all(|(_, approach)| *approach != Approach::NewAbove) {
        sites = trace(above::holding(job, chain, &wanted.iter().filter_map(|key| value(install, key)).collect()))?;
        // One variable may stand for several keys, which would then move together.
        let uses = |site: &Site| sites.values().filter(|other| *other == site).count();
        sites = sites.iter().filter(|(_, site)| uses(site) == 1).map(|(key, it)| (key.clone(), it.clone())).collect();
    }
    let beside: BTreeSet<Site> = sites.iter().filter_map(|(key, site)| site.root_of(key)).collect();
    let guessed = holders(job.tree, job.app, chain).into_iter().map(|holder| holder.site);
    // The first that takes any key is the app's own. Those after it are likelier to be shared.
    for holder in guessed.take(MAX_TRIALS).chain(beside) {
        let missing = BTreeSet::from_iter(wanted.iter().copied().filter(|key| !sites.contains_key(*key)));
        let found = trace(under(job.tree, &holder, &missing).into_values().collect())?;
        if missing.is_empty() || !found.is_empty() {
            return Ok(found.into_iter().chain(sites).collect());
        }
    }
    Ok(sites)
}

fn under(tree: &Tree, holder: &Site, wanted: &BTreeSet<&Place>) -> Sites<Place> {
    let all = wanted.iter().map(|&key| (key.clone(), holder.under(key)));
    all.filter(|(key, site)| keys::list_of(key).is_none() || site.has_list(tree)).collect()
}

/// The largest mapping in an entry with the app's name whose keys are all among the app's inline values.
fn handed_down(tree: &Tree, app: &App, chain: &Chain, install: &Install) -> Option<Site> {
    let inline = install.layers.iter().rfind(|layer| layer.only.is_none())?.values.as_object()?;
    let is_inline = |it: &Holder| !it.keys.is_empty() && it.keys.iter().all(|key| inline.contains_key(key));
    let named = holders(tree, app, chain).into_iter().filter(|it| it.closeness == Closeness::Named && is_inline(it));
    named.min_by_key(|it| std::cmp::Reverse(it.keys.len())).map(|it| it.site)
}

/// How surely an entry of a parent's values is about the app.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Closeness {
    /// It has the app's name as its key or as a value.
    Named,
    /// It is a generator's file for this app.
    OwnFile,
    /// It has a word of the name, as `{env: prod}` has for `shop-prod`.
    PartlyNamed,
    WholeFile,
}

/// A mapping that may be handed down as values. It has no `keys` if it does not exist yet.
struct Holder {
    site: Site,
    closeness: Closeness,
    keys: Vec<String>,
}

/// The likeliest first. A HelmRelease has none.
fn holders(tree: &Tree, app: &App, chain: &Chain) -> Vec<Holder> {
    let (Source::Chart(chart), Some(deployer)) = (&app.source, chain.links.last()) else { return Vec::new() };
    let is_generated = chain.links.iter().rev().nth(1).is_some_and(|link| link.kind == "ApplicationSet");
    let names = [deployer.name.as_str(), chart.release.as_str()];
    let mut found = Vec::new();
    for file in above::files(tree, chain) {
        let documents = tree.documents(&file).unwrap_or_default();
        let mut pending =
            Vec::from_iter(documents.iter().enumerate().map(|(at, it)| (Place::root(at), it, &Value::Null)));
        while let Some((place, value, parent)) = pending.pop() {
            let items = value.as_array().into_iter().flatten().enumerate();
            pending.extend(items.map(|(index, item)| (place.index(index), item, value)));
            let Some(entry) = value.as_object() else { continue };
            let nested = entry.iter().filter(|(_, item)| item.is_object() || item.is_array());
            pending.extend(nested.map(|(key, item)| (place.field(key), item, value)));

            let words = || entry.values().filter_map(Value::as_str).chain(place.name());
            let is_element = matches!(place.path.last(), Some(Key::Index(_))) && !entry.contains_key("value");
            let closeness = if ["name", "releaseName"]
                .iter()
                .filter_map(|key| entry.get(*key)?.as_str())
                .chain(place.name())
                .any(|it| names.contains(&it))
            {
                Closeness::Named
            } else if is_generated && deployer.files.contains(&file) && place.path.len() <= usize::from(is_element) {
                Closeness::OwnFile
            } else if is_element
                && words().any(|word| names.iter().any(|it| format!("-{it}-").contains(&format!("-{word}-"))))
            {
                Closeness::PartlyNamed
            } else if place.path.is_empty() && !entry.contains_key("apiVersion") {
                Closeness::WholeFile
            } else {
                continue;
            };
            let holder = |(place, keys)| Holder { site: Site::new(&file, place), closeness, keys };
            found.extend(within(&place, entry, parent).into_iter().map(holder));
        }
    }
    let mut all = Vec::from_iter(found.iter().flat_map(|holder| in_own_values(tree, chain, holder)));
    all.extend(found);
    all.sort_by_key(|holder| holder.closeness);
    all
}

/// The same place in the environment's own values file, for an entry in general values. Helm merges no lists.
fn in_own_values(tree: &Tree, chain: &Chain, Holder { site, closeness, .. }: &Holder) -> Vec<Holder> {
    let is_merged = *closeness == Closeness::Named && site.place.path.iter().all(|key| matches!(key, Key::Field(_)));
    let links = chain.links.iter().filter(|link| is_merged && link.files.contains(&site.file));
    let holder = |file| Holder { site: Site::new(file, site.place.clone()), closeness: *closeness, keys: Vec::new() };
    links.flat_map(|link| values_files::overriding(tree, link, &site.file)).map(holder).collect()
}

/// The mappings of an entry that may be its values: those that it or its siblings call so, itself, and the usual names.
fn within(place: &Place, entry: &Map<String, Value>, parent: &Value) -> Vec<(Place, Vec<String>)> {
    let siblings = parent.as_array().into_iter().flatten().chain(parent.as_object().into_iter().flat_map(Map::values));
    let siblings = siblings.filter_map(Value::as_object).flat_map(Map::keys).map(String::as_str);
    let is_values = |name: &&str| name.to_lowercase().contains("values") && !name.to_lowercase().contains("file");
    let at = |place: Place, value: Option<&Value>| match value {
        Some(Value::Object(fields)) => Some((place, fields.keys().cloned().collect())),
        Some(Value::String(_)) => Some((place.embedded(0), Vec::new())),
        Some(Value::Null) | None => Some((place, Vec::new())),
        _ => None,
    };
    let field = |name: &str| at(place.field(name), entry.get(name));
    let mut all = Vec::from_iter(entry.keys().map(String::as_str).filter(is_values).filter_map(field));
    for (name, inner) in entry.iter().filter_map(|(name, value)| Some((name, value.as_object()?))) {
        let named = inner.iter().filter(|(key, _)| is_values(&key.as_str()) && !is_values(&name.as_str()));
        all.extend(named.filter_map(|(key, value)| at(place.field(name).field(key), Some(value))));
    }
    all.extend(BTreeSet::from_iter(siblings.filter(is_values)).into_iter().filter_map(field));
    all.push((place.clone(), entry.keys().cloned().collect()));
    all.extend(USUAL_NAMES.into_iter().filter_map(field));
    let mut seen = BTreeSet::new();
    all.retain(|(place, _)| seen.insert(place.clone()));
    all
}
