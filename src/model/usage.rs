//! What a workload has used, reduced to the figures that sizing needs. Snapshots store these names.

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

use super::WorkloadId;
use super::units::days;

pub const WEEK: SignedDuration = days(7);
/// A need looks at least this far back, where there is that much history.
pub const USAGE_WINDOW: SignedDuration = days(14);
/// So that a soak can cover a monthly peak.
pub const MEMORY_WINDOW: SignedDuration = days(35);

/// The source that a need comes from.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum SourceKind {
    #[default]
    Vpa,
    Prometheus,
}

/// At each moment, it is the use of the busiest pod.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct WorkloadUsage {
    pub workload: WorkloadId,
    /// Where the windows end.
    pub until: Timestamp,
    pub containers: Vec<ContainerUsage>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ContainerUsage {
    pub name: String,
    pub cpu: Option<CpuUsage>,
    pub memory: Option<MemoryUsage>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct CpuUsage {
    pub sampled: Sampled,
    /// Percentiles of five-minute rates.
    pub week_p50_millicores: u32,
    pub week_p80_millicores: u32,
    pub week_p95_millicores: u32,
    pub window_p95_millicores: u32,
    /// Oldest first.
    pub daily_p95_millicores: Vec<Option<u32>>,
    /// The share of its periods in which it was throttled: the 95th percentile of the week's hours.
    pub throttled_percent: u32,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct MemoryUsage {
    pub sampled: Sampled,
    /// Of the working set, oldest first.
    pub daily_peak_mebibytes: Vec<Option<u32>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Sampled {
    /// From the first sample to the last, less the days that have none.
    pub hours: u32,
    pub last: Timestamp,
}

impl Sampled {
    pub fn length(self) -> SignedDuration {
        SignedDuration::from_hours(self.hours.into())
    }
}

impl ContainerUsage {
    pub fn sampled(&self) -> impl Iterator<Item = Sampled> {
        self.cpu.iter().map(|it| it.sampled).chain(self.memory.iter().map(|it| it.sampled))
    }
}
