//! Learns which key sizes each container, from an extra layer of values with a unique marker in every candidate.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use anyhow::Result;
use serde_json::{Map, Value};

use super::candidates;
use super::containers::Containers;
use crate::locate::trace::Slot;
use crate::model::Quantity;
use crate::render;
use crate::render::helm::{Bench, keys};
use crate::yaml::Place;

/// How many renders a probe may spend on finding the candidates that a chart refuses a marker in.
pub const MAX_RENDERS: usize = 24;

pub type Keys = BTreeMap<Slot, Place>;

pub struct Traced {
    pub keys: Keys,
    /// Some of the keys have no value yet, so setting one may displace a preset or a fallback.
    pub is_planted: bool,
    /// The chart refused so many markers that some candidates were never tried.
    pub is_incomplete: bool,
}

#[derive(Clone, Copy, PartialEq)]
enum Search {
    Offered,
    Guessed,
    Anywhere,
}

/// The keys that give containers their present sizes.
pub fn existing(bench: &Bench, values: &Value, namespace: Option<&str>) -> Result<Keys> {
    Ok(probe(bench, values, namespace, &candidates::existing(values))?.keys)
}

/// The keys to set for the `wanted` slots. It looks further only while one has no key, or shares it.
pub fn find(
    bench: &Bench,
    values: &Value,
    namespace: Option<&str>,
    before: &Containers,
    wanted: &[Slot],
) -> Result<Traced> {
    let score = |keys: &Keys| {
        let found = || wanted.iter().filter_map(|slot| keys.get(slot));
        let is_exclusive = |key: &&Place| keys.values().filter(|other| other == key).count() == 1;
        (found().count(), found().filter(is_exclusive).count())
    };
    let mut tried = candidates::existing(values);
    let mut best = probe(bench, values, namespace, &tried)?;
    for search in [Search::Offered, Search::Guessed, Search::Anywhere] {
        let (found, exclusive) = score(&best.keys);
        if exclusive == wanted.len() || (search == Search::Anywhere && found == wanted.len()) {
            break;
        }
        let known = tried.len();
        tried.extend(match search {
            Search::Offered => candidates::offered(values, &bench.files()?),
            Search::Guessed => candidates::guessed(values),
            Search::Anywhere => candidates::anywhere(values, &bench.files()?),
        });
        if tried.len() > known {
            let further = probe(bench, values, namespace, &tried)?;
            best.is_incomplete |= further.is_incomplete;
            if score(&further.keys) > score(&best.keys) {
                (best.keys, best.is_planted) = (further.keys, true);
            }
        }
    }
    // A container with no value of its own may fall back on another's key. A value can be restated to keep the two
    // apart, but the lack of one cannot, so they share that key.
    let is_bare = |slot: &Slot| {
        before.get(slot).is_none() && !wanted.contains(slot) && wanted.iter().any(|each| each.field == slot.field)
    };
    if best.is_planted && best.keys.keys().any(is_bare) {
        let written = wanted.iter().filter_map(|slot| best.keys.get(slot)).cloned().collect();
        best.keys.extend(probe(bench, values, namespace, &written)?.keys.into_iter().filter(|(slot, _)| is_bare(slot)));
    }
    Ok(best)
}

/// Where the chart refuses the markers, each half is tried alone.
fn probe(bench: &Bench, values: &Value, namespace: Option<&str>, candidates: &BTreeSet<Place>) -> Result<Traced> {
    let marked: Vec<_> = candidates.iter().enumerate().map(|(index, key)| (key, marker(index, key))).collect();
    let owners: HashMap<Quantity, &Place> =
        marked.iter().filter_map(|(key, marker)| Some((marker.parse().ok()?, *key))).collect();
    let (mut found, mut pending) = (Keys::new(), vec![marked.as_slice()]);
    for _ in 0..MAX_RENDERS {
        let Some(part) = pending.pop().filter(|part| !part.is_empty()) else { break };
        let mut layer = Value::Object(Map::new());
        part.iter().for_each(|(key, marker)| keys::put(&mut layer, values, key, marker.as_str().into()));
        match bench.try_layer(&layer) {
            Ok(objects) => {
                let containers = Containers::of(&objects, namespace);
                let owner = |slot: Slot| Some(((*owners.get(&containers.get(&slot)?)?).clone(), slot));
                found.extend(containers.slots().filter_map(owner).map(|(key, slot)| (slot, key)));
            }
            Err(error @ render::Error::Aborted(_)) => return Err(error.into()),
            Err(_) if part.len() > 1 => pending.extend(part.chunks(part.len().div_ceil(2))),
            Err(_) => {}
        }
    }
    Ok(Traced { keys: found, is_planted: false, is_incomplete: !pending.is_empty() })
}

/// A quantity that nobody would write. It has the usual unit, and a limit's is the larger, as a chart may check both.
fn marker(index: usize, key: &Place) -> String {
    let base = if candidates::mentions(key, "lim") { 8_765_001 } else { 7_654_001 };
    format!("{}{}", base + index, if candidates::mentions(key, "cpu") { "m" } else { "Mi" })
}
