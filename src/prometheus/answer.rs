//! The JSON of the query API, with only the labels that the queries group by.

use std::fmt;

use serde::de::{Error, Visitor};
use serde::{Deserialize, Deserializer};

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct QueryAnswer {
    pub status: String,
    pub data: Option<QueryData>,
    #[serde(default)]
    pub error: String,
    /// How Thanos says that a store is down.
    pub warnings: Option<Vec<String>>,
    /// How VictoriaMetrics does.
    #[serde(default)]
    pub is_partial: bool,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct QueryData {
    pub result_type: String,
    pub result: Vec<TimeSeries>,
}

#[derive(Deserialize)]
pub struct TimeSeries {
    pub metric: SeriesLabels,
    /// Each with its time, in seconds. Only a range query has them.
    #[serde(default)]
    pub values: Vec<(f64, Measured)>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct SeriesLabels {
    pub namespace: String,
    /// The object that the series is about.
    #[serde(alias = "pod", alias = "replicaset", alias = "job_name")]
    pub object: String,
    pub container: String,
    pub owner_kind: String,
    pub owner_name: String,
}

/// A number that is sent as a string. There are millions, so none is kept as one.
pub struct Measured(pub f64);

impl<'de> Deserialize<'de> for Measured {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_str(MeasuredVisitor)
    }
}

struct MeasuredVisitor;

impl Visitor<'_> for MeasuredVisitor {
    type Value = Measured;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("a number in a string")
    }

    fn visit_str<E: Error>(self, text: &str) -> Result<Measured, E> {
        text.parse().map(Measured).map_err(E::custom)
    }
}
