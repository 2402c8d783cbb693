//! Made-up history for the demo's backtest, around what its VPAs recommend today.

use std::f64::consts::TAU;

use jiff::{SignedDuration, Timestamp};

use crate::model::units::unit;
use crate::model::{Cluster, Quantity, Resource};
use crate::prometheus::{ClusterSeries, ContainerSeries};

const STEP_SECONDS: i64 = 300;
const STEPS_PER_DAY: i64 = 288;

/// The `length` before `end`. Days are busier than nights and weekends, and in its last third the load grows.
pub fn generate(cluster: &Cluster, end: Timestamp, length: SignedDuration) -> ClusterSeries {
    let (mut all, count, mut seed) = (ClusterSeries::default(), length.as_secs() / STEP_SECONDS, 1_u32);
    let mut noise = || {
        seed = seed.wrapping_mul(1_664_525).wrapping_add(1_013_904_223);
        f64::from(seed >> 8) / f64::from(1 << 24)
    };
    for vpa in &cluster.objects.vpas {
        for advice in &vpa.recommendations {
            let mut series = ContainerSeries::new(end.as_second(), length);
            let [cpu, memory] =
                Resource::ALL.map(|it| advice.target[it].map_or(0.0, Quantity::as_f64) / unit(it).as_f64());
            for step in 0..count {
                let (day, time) = (step / STEPS_PER_DAY, end.as_second() - (count - 1 - step) * STEP_SECONDS);
                let daylight = 0.5 - 0.5 * (TAU * step as f64 / STEPS_PER_DAY as f64).cos();
                let load = if day % 7 < 5 { daylight } else { 0.4 * daylight };
                let growth = 0.6 + 0.4 * (6.0 * step as f64 / count as f64 - 4.0).clamp(0.0, 1.0);
                series.millicores.raise(time, (cpu * growth * (0.3 + 0.5 * load + 0.2 * noise())) as u32);
                series.mebibytes.raise(time, (memory * growth * (0.75 + 0.1 * load + 0.05 * noise())) as u32);
            }
            all.0.entry(vpa.target.clone()).or_default().insert(advice.container.clone(), series);
        }
    }
    all
}
