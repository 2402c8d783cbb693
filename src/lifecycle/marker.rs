//! The record of what a pull request holds, kept in its commit and hidden at the start of its body.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Not;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde::{Deserialize, Serialize};

use super::value::{Allocation, Resize, ResizeKey};
use crate::model::{BadQuantity, Quantity, Resource, WorkloadId, WorkloadKey};

const VERSION: u32 = 1;
const OPENING: &str = "<!-- rightsizer ";
const CLOSING: &str = " -->";
/// A longer marker would crowd out the text, so its values are left to the commit.
const MAX_BYTES_IN_BODY: usize = 16_000;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Marker {
    pub environment: String,
    pub base: String,
    /// The clusters that the values were made from.
    pub clusters: BTreeSet<String>,
    pub values: BTreeMap<ResizeKey, Resize>,
    pub upkeep: BTreeSet<WorkloadKey>,
    pub progress: Progress,
}

/// How far the bot has got with a pull request, so that the next run can finish what a killed one began.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Progress {
    /// The commit that the body describes.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub commit: String,
    /// Its labels and reviewers are still to be set.
    #[serde(skip_serializing_if = "Not::not")]
    pub unfinished: bool,
    #[serde(skip_serializing_if = "Not::not")]
    pub labelled_urgent: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub automerge: Option<Stage>,
    /// A run found against one of its cuts and could not withdraw it, so no other run may automerge a cut in it.
    #[serde(skip_serializing_if = "Not::not")]
    pub disputed: bool,
    /// The bot closed it, so that is no refusal.
    #[serde(skip_serializing_if = "Not::not")]
    pub withdrawn: bool,
}

impl Progress {
    /// Its stage, given whether the forge says that auto-merge is on: a person may have turned it off since.
    pub fn stage(&self, is_on: Option<bool>) -> Option<Stage> {
        self.automerge
            .map(|stage| if stage == Stage::Enabled && is_on == Some(false) { Stage::Cancelled } else { stage })
    }
}

/// How far the bot has got with the forge's auto-merge.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Stage {
    /// It may be on. Each run asks again.
    Asked,
    Enabled,
    /// A person turned it off, and it stays off.
    #[serde(other)]
    Cancelled,
}

/// A marker of a later version, which this release must not act on.
#[derive(Debug, PartialEq, Eq)]
pub struct Newer;

#[derive(Serialize, Deserialize)]
struct Stored {
    environment: String,
    base: String,
    clusters: BTreeSet<String>,
    workloads: Vec<StoredWorkload>,
    #[serde(flatten)]
    progress: Progress,
}

#[derive(Serialize, Deserialize)]
struct StoredWorkload {
    app: String,
    #[serde(flatten)]
    workload: WorkloadId,
    #[serde(default, skip_serializing_if = "Not::not")]
    upkeep: bool,
    values: Vec<StoredValue>,
}

#[derive(Serialize, Deserialize)]
struct StoredValue {
    container: String,
    resource: Resource,
    /// The request, then the limit.
    from: [Option<String>; 2],
    to: [Option<String>; 2],
    #[serde(default, skip_serializing_if = "Option::is_none")]
    default: Option<String>,
    #[serde(default, skip_serializing_if = "Not::not")]
    urgent: bool,
    #[serde(default, skip_serializing_if = "Not::not")]
    undoes: bool,
    #[serde(default, skip_serializing_if = "Not::not")]
    unwritten: bool,
}

impl Marker {
    pub fn is_empty(&self) -> bool {
        self.values.is_empty() && self.upkeep.is_empty()
    }

    pub fn is_urgent(&self) -> bool {
        self.values.values().any(|value| value.urgent && !value.unwritten)
    }

    pub fn has_cut(&self) -> bool {
        self.values.values().any(|value| value.is_cut() && !value.unwritten)
    }

    pub fn targets(&self) -> BTreeSet<&WorkloadKey> {
        self.values.keys().map(|key| &key.target).chain(&self.upkeep).collect()
    }

    /// One line, which no name in it can break out of.
    pub fn encode(&self) -> String {
        let json = serde_json::to_vec(&self.stored()).unwrap_or_default();
        format!("v{VERSION} {}", BASE64_STANDARD.encode(json))
    }

    /// `Ok(None)` for text that is no marker.
    pub fn decode(text: &str) -> Result<Option<Self>, Newer> {
        let Some((version, data)) = text.strip_prefix('v').and_then(|rest| rest.split_once(' ')) else {
            return Ok(None);
        };
        if version.parse::<u32>().is_ok_and(|version| version > VERSION) {
            return Err(Newer);
        }
        let stored = BASE64_STANDARD.decode(data).ok().and_then(|json| serde_json::from_slice(&json).ok());
        Ok(stored.and_then(|stored| Self::from_stored(stored).ok()))
    }

    /// People and other bots write above it, so it may be anywhere. Only the first counts, so that nothing which a
    /// template prints can pass for it.
    pub fn in_body(body: &str) -> Result<Option<Self>, Newer> {
        split(body).map_or(Ok(None), |(_, marker, _)| Self::decode(marker))
    }

    /// `body` with this marker at its start, and without the one that it had. One that is too long goes in empty.
    pub fn stamp(&self, body: &str) -> String {
        let mut encoded = self.encode();
        if encoded.len() > MAX_BYTES_IN_BODY {
            encoded = Self { values: BTreeMap::new(), upkeep: BTreeSet::new(), ..self.clone() }.encode();
        }
        format!("{OPENING}{encoded}{CLOSING}\n\n{}", Self::strip(body))
    }

    pub fn strip(body: &str) -> String {
        let joined = |(above, _, below): (&str, &str, &str)| [above, below.trim_start_matches(['\r', '\n'])].concat();
        split(body).map_or_else(|| body.to_owned(), joined)
    }

    fn stored(&self) -> Stored {
        let blank = |target: &WorkloadKey| StoredWorkload {
            app: target.app.clone(),
            workload: target.workload.clone(),
            upkeep: self.upkeep.contains(target),
            values: Vec::new(),
        };
        let mut workloads: BTreeMap<&WorkloadKey, _> =
            self.upkeep.iter().map(|target| (target, blank(target))).collect();
        for (key, value) in &self.values {
            let spell =
                |size: Allocation| [size.request, size.limit].map(|amount| Some(amount?.canonical(key.resource)));
            workloads.entry(&key.target).or_insert_with(|| blank(&key.target)).values.push(StoredValue {
                container: key.container.clone(),
                resource: key.resource,
                from: spell(value.from),
                to: spell(value.to),
                default: value.default_request.map(|amount| amount.canonical(key.resource)),
                urgent: value.urgent,
                undoes: value.undoes,
                unwritten: value.unwritten,
            });
        }
        Stored {
            environment: self.environment.clone(),
            base: self.base.clone(),
            clusters: self.clusters.clone(),
            workloads: workloads.into_values().collect(),
            progress: self.progress.clone(),
        }
    }

    fn from_stored(stored: Stored) -> Result<Self, BadQuantity> {
        let Stored { environment, base, clusters, workloads, progress } = stored;
        let mut marker = Self { environment, base, clusters, progress, ..Self::default() };
        let amount = |text: Option<String>| text.map(|text| text.parse::<Quantity>()).transpose();
        let size =
            |[request, limit]: [Option<String>; 2]| Ok(Allocation { request: amount(request)?, limit: amount(limit)? });
        for StoredWorkload { app, workload, upkeep, values } in workloads {
            let target = WorkloadKey { environment: marker.environment.clone(), app, workload };
            for StoredValue { container, resource, from, to, default, urgent, undoes, unwritten } in values {
                let key = ResizeKey { target: target.clone(), container, resource };
                let (from, to, default_request) = (size(from)?, size(to)?, amount(default)?);
                marker.values.insert(key, Resize { from, to, default_request, urgent, undoes, unwritten });
            }
            marker.upkeep.extend(upkeep.then_some(target));
        }
        Ok(marker)
    }
}

/// The text above the marker, the marker, and the text below it.
fn split(body: &str) -> Option<(&str, &str, &str)> {
    let (above, rest) = body.split_once(OPENING)?;
    rest.split_once(CLOSING).map(|(marker, below)| (above, marker, below))
}
