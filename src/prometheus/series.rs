//! Each container's use over time, and its summary at any moment.

use std::collections::BTreeMap;
use std::num::NonZeroU32;

use jiff::{SignedDuration, Timestamp};
use rayon::prelude::*;

use crate::model::{
    ContainerUsage, CpuUsage, MEMORY_WINDOW, MemoryUsage, Sampled, USAGE_WINDOW, WEEK, WorkloadId, WorkloadUsage,
};

pub const FIVE_MINUTES: i64 = 300;
pub const HOUR: i64 = 3600;
pub const DAY: i64 = 24 * HOUR;

/// The highest of a workload's pods. Use that rounds to nothing counts as 1.
pub type Sample = Option<NonZeroU32>;

/// By workload, and then by container.
#[derive(Default)]
pub struct ClusterSeries(pub BTreeMap<WorkloadId, BTreeMap<String, ContainerSeries>>);

pub struct ContainerSeries {
    pub millicores: Samples,
    /// The peak of each hour.
    pub mebibytes: Samples,
    /// Only the hours with any throttling have one.
    pub throttled_percent: Samples,
}

/// Each sample stands for the step before its time. Times are in seconds.
pub struct Samples {
    pub(super) start: i64,
    pub(super) step: i64,
    values: Vec<Sample>,
    /// Whether any amount was above zero.
    has_use: bool,
}

/// Windows end on a whole hour, so that servers can cache the queries.
pub fn end_of_hour(time: Timestamp) -> i64 {
    (time.as_second() + HOUR - 1).div_euclid(HOUR) * HOUR
}

impl Samples {
    fn new(end: i64, length: SignedDuration, step: i64) -> Self {
        let count = usize::try_from(length.as_secs() / step).unwrap_or_default();
        Self { start: end - length.as_secs(), step, values: vec![None; count], has_use: false }
    }

    pub fn raise(&mut self, time: i64, amount: u32) {
        let at = usize::try_from(time.saturating_sub(self.start + 1).div_euclid(self.step)).ok();
        if let Some(sample) = at.and_then(|at| self.values.get_mut(at)) {
            *sample = (*sample).max(NonZeroU32::new(amount.max(1)));
            self.has_use |= amount > 0;
        }
    }

    /// Those of the `length` before `end`, and none that is later.
    pub fn before(&self, end: i64, length: SignedDuration) -> &[Sample] {
        let index = |time: i64| usize::try_from((time - self.start) / self.step).unwrap_or(0).min(self.values.len());
        &self.values[index(end - length.as_secs().max(0))..index(end)]
    }

    fn days(&self, end: i64, length: SignedDuration) -> impl Iterator<Item = &[Sample]> {
        self.before(end, length).rchunks((DAY / self.step) as usize).rev()
    }

    fn sampled(&self, end: i64, length: SignedDuration) -> Option<Sampled> {
        let samples = self.before(end, length);
        let (first, last) = (samples.iter().position(Option::is_some)?, samples.iter().rposition(Option::is_some)?);
        let days = self.days(end, length).filter(|day| day.iter().any(Option::is_some)).count();
        let seconds = ((last - first) as i64 * self.step).min(days as i64 * DAY);
        let last = Timestamp::from_second(end - (samples.len() - last) as i64 * self.step).ok()?;
        Some(Sampled { hours: u32::try_from(seconds / HOUR).ok()?, last })
    }
}

impl ContainerSeries {
    /// With room for a summary at `end`, and at any time in the `earlier` span before it.
    pub fn new(end: i64, earlier: SignedDuration) -> Self {
        Self {
            millicores: Samples::new(end, USAGE_WINDOW + earlier, FIVE_MINUTES),
            mebibytes: Samples::new(end, MEMORY_WINDOW + earlier, HOUR),
            throttled_percent: Samples::new(end, WEEK + earlier, HOUR),
        }
    }

    fn cpu(&self, end: i64) -> Option<CpuUsage> {
        let sampled = self.millicores.sampled(end, USAGE_WINDOW)?;
        let (window, week) = (self.millicores.before(end, USAGE_WINDOW), self.millicores.before(end, WEEK));
        let hours = self.mebibytes.before(end, WEEK).iter().zip(self.throttled_percent.before(end, WEEK));
        // Every hour in which it ran counts, throttled or not.
        let throttled = Vec::from_iter(hours.map(|(ran, throttled)| throttled.or(ran.and(Some(NonZeroU32::MIN)))));
        Some(CpuUsage {
            sampled,
            week_p50_millicores: percentile(week, 50).unwrap_or(0),
            week_p80_millicores: percentile(week, 80).unwrap_or(0),
            week_p95_millicores: percentile(week, 95).unwrap_or(0),
            window_p95_millicores: percentile(window, 95)?,
            daily_p95_millicores: self.millicores.days(end, USAGE_WINDOW).map(|day| percentile(day, 95)).collect(),
            throttled_percent: percentile(&throttled, 95).filter(|percent| *percent > 1).unwrap_or(0),
        })
    }

    fn memory(&self, end: i64) -> Option<MemoryUsage> {
        // No process runs in no memory. That is a runtime whose memory cAdvisor cannot measure.
        let sampled = self.mebibytes.sampled(end, MEMORY_WINDOW).filter(|_| self.mebibytes.has_use)?;
        let daily_peak_mebibytes = self.mebibytes.days(end, MEMORY_WINDOW).map(|day| percentile(day, 100)).collect();
        Some(MemoryUsage { sampled, daily_peak_mebibytes })
    }
}

impl ClusterSeries {
    /// What was known at that time.
    pub fn summary(&self, until: Timestamp) -> Vec<WorkloadUsage> {
        let end = end_of_hour(until);
        let container = |(name, series): (&String, &ContainerSeries)| {
            let (cpu, memory) = (series.cpu(end), series.memory(end));
            (cpu.is_some() || memory.is_some()).then(|| ContainerUsage { name: name.clone(), cpu, memory })
        };
        let workloads = self.0.par_iter().map(|(workload, containers)| WorkloadUsage {
            workload: workload.clone(),
            until,
            containers: containers.iter().filter_map(container).collect(),
        });
        workloads.filter(|usage| !usage.containers.is_empty()).collect()
    }
}

/// The sample that has this share of them below it.
pub fn percentile(samples: &[Sample], percent: usize) -> Option<u32> {
    let mut known: Vec<u32> = samples.iter().flatten().map(|it| it.get()).collect();
    let at = (known.len() * percent / 100).min(known.len().checked_sub(1)?);
    Some(*known.select_nth_unstable(at).1)
}
