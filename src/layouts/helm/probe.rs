//! Learns which key sizes each container, by rendering the chart with one more layer of values.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use serde_json::{Map, Value};

use super::{candidates, text_block};
use crate::layouts::containers::Containers;
use crate::layouts::trace::{self, Trace};
use crate::model::{App, FieldId};
use crate::render::helm::{StagedChart, keys};
use crate::render::{Error, Renderer};
use crate::tree::Tree;
use crate::yaml::Place;

/// How many renders a probe may spend on finding the candidates that a chart refuses a marker in.
pub const MAX_RENDERS: usize = 24;

pub type Keys = BTreeMap<FieldId, Place>;
pub type KeyTrace = Trace<FieldId, Place>;
/// New values by key. Null unsets one.
pub type Writes = BTreeMap<Place, Value>;

pub struct Probe<'a> {
    pub chart: StagedChart<'a>,
    pub namespace: Option<&'a str>,
    /// As the templates see them.
    values: Value,
}

#[derive(Clone, Copy, PartialEq)]
enum KeySearch {
    Offered,
    Guessed,
    Anywhere,
}

impl<'a> Probe<'a> {
    pub fn new(renderer: &'a Renderer, tree: &Tree, app: &'a App) -> Result<Self> {
        let chart = renderer.stage(tree, &app.source)?;
        Ok(Self { values: chart.values()?, chart, namespace: app.namespace.as_deref() })
    }

    /// The `writes` as a layer over the present values.
    pub fn layer(&self, writes: &Writes) -> Value {
        let mut layer = Value::Object(Map::new());
        self.as_stored(writes).into_iter().for_each(|(key, value)| keys::put(&mut layer, &self.values, &key, value));
        layer
    }

    /// The writes as a layer holds them, in which a block of text is one value.
    pub fn as_stored(&self, writes: &Writes) -> Writes {
        text_block::whole(writes, &self.values)
    }

    pub fn render(&self, writes: &Writes) -> Result<Vec<Value>, Error> {
        self.chart.try_layer(&self.layer(writes))
    }

    /// The keys that give containers their present sizes.
    pub fn existing(&self) -> Result<Keys> {
        let found = self.trace(&candidates::existing(&self.values))?.found;
        Ok(found.into_iter().map(|(id, key)| (id, text_block::outer(&key))).collect())
    }

    /// The keys to set for the `wanted` fields. It looks further only while one has no key, or shares it. The flag says
    /// that some of the keys have no value yet, so that setting one may displace a preset or a fallback.
    pub fn find(&self, before: &Containers, wanted: &[FieldId]) -> Result<(KeyTrace, bool)> {
        let score = |keys: &Keys| {
            let found = || wanted.iter().filter_map(|id| keys.get(id));
            let is_exclusive = |key: &&Place| keys.values().filter(|other| other == key).count() == 1;
            (found().count(), found().filter(is_exclusive).count())
        };
        let mut tried = candidates::existing(&self.values);
        let (mut best, mut has_new_keys) = (self.trace(&tried)?, false);
        for search in [KeySearch::Offered, KeySearch::Guessed, KeySearch::Anywhere] {
            let (found, exclusive) = score(&best.found);
            if exclusive == wanted.len() || (search == KeySearch::Anywhere && found == wanted.len()) {
                break;
            }
            let known = tried.len();
            tried.extend(match search {
                KeySearch::Offered => candidates::offered(&self.values, &self.chart.files()?),
                KeySearch::Guessed => candidates::guessed(&self.values),
                KeySearch::Anywhere => candidates::anywhere(&self.values, &self.chart.files()?),
            });
            if tried.len() > known {
                let further = self.trace(&tried)?;
                best.is_incomplete |= further.is_incomplete;
                if score(&further.found) > score(&best.found) {
                    (best.found, has_new_keys) = (further.found, true);
                }
            }
        }
        // A container with no value of its own may fall back on another's key. A value can be restated to keep the two
        // apart, but the lack of one cannot, so they share that key.
        let is_bare = |id: &FieldId| {
            before.get(id).is_none() && !wanted.contains(id) && wanted.iter().any(|each| each.field == id.field)
        };
        if has_new_keys && best.found.keys().any(is_bare) {
            let written = wanted.iter().filter_map(|id| best.found.get(id)).cloned().collect();
            best.found.extend(self.trace(&written)?.found.into_iter().filter(|(id, _)| is_bare(id)));
        }
        Ok((best, has_new_keys))
    }

    fn trace(&self, candidates: &BTreeSet<Place>) -> Result<KeyTrace, Error> {
        let marked =
            Vec::from_iter(candidates.iter().enumerate().map(|(index, key)| (key.clone(), marker(index, key))));
        trace::run(&marked, MAX_RENDERS, |part| {
            Ok(Containers::of(&self.render(&part.iter().cloned().collect())?, self.namespace).values())
        })
    }
}

/// A quantity that nobody would write. It has the usual unit, and a limit's is the larger, as a chart may check both.
fn marker(index: usize, key: &Place) -> Value {
    let base = if candidates::mentions(key, "lim") { 8_765_001 } else { 7_654_001 };
    format!("{}{}", base + index, if candidates::mentions(key, "cpu") { "m" } else { "Mi" }).into()
}
