//! From a container's history of use to its need. `docs/reference/prometheus.md` gives the rule and its reasons.

use jiff::SignedDuration;

use crate::model::units::{show, span};
use crate::model::{ContainerUsage, CpuUsage, MemoryUsage, Quantity, Resource, Sampled, USAGE_WINDOW};

// Fixed amounts, because small containers make most of the changes and large ones most of the cost.
const CPU_MARGIN: Quantity = Quantity::millis(20);
const MEMORY_MARGIN: Quantity = Quantity::mebibytes(128);
const CPU_WORTH_A_CUT: Quantity = Quantity::millis(250);
const MEMORY_WORTH_A_CUT: Quantity = Quantity::mebibytes(1024);

pub const DAYS_OF_WEEKLY_PEAKS: usize = 28;

/// What the rule makes of one resource.
pub struct Estimated {
    pub need: Quantity,
    /// A request under this rises.
    pub enough: Quantity,
    /// A request under this is too low even in usual times. A single spike does not move it.
    pub lower_bound: Quantity,
    /// A request over this falls.
    pub upper_bound: Quantity,
    /// The high use that the need starts from.
    pub busy: Quantity,
    pub sampled: Sampled,
    /// That high use for each day, oldest first.
    pub days: Vec<Option<Quantity>>,
    /// How the need comes about.
    pub words: String,
}

pub fn estimate(usage: &ContainerUsage, resource: Resource, soak: SignedDuration) -> Option<Estimated> {
    match resource {
        Resource::Cpu => usage.cpu.as_ref().map(cpu),
        Resource::Memory => memory(usage.memory.as_ref()?, soak),
    }
}

fn cpu(usage: &CpuUsage) -> Estimated {
    let amount = |millicores: u32| Quantity::millis(millicores.into());
    let (week, window) = (amount(usage.week_p95_millicores), amount(usage.window_p95_millicores));
    let busy = week.max(window);
    let need = busy + CPU_MARGIN;
    let [week, window, margin] = [week, window, CPU_MARGIN].map(|it| show(it, Resource::Cpu));
    // The median alone would never raise what is busy only in office hours.
    let enough = amount(usage.week_p50_millicores.max(usage.week_p80_millicores / 4));
    Estimated {
        need,
        enough,
        lower_bound: enough,
        upper_bound: need + need.min(CPU_WORTH_A_CUT),
        busy,
        sampled: usage.sampled,
        days: usage.daily_p95_millicores.iter().map(|day| day.map(amount)).collect(),
        words: format!("the higher 95th percentile of 14 days ({window}) and of 7 ({week}), plus {margin}"),
    }
}

fn memory(usage: &MemoryUsage, soak: SignedDuration) -> Option<Estimated> {
    let amount = |mebibytes: u32| Quantity::mebibytes(1).times(mebibytes);
    let days: Vec<_> = usage.daily_peak_mebibytes.iter().map(|day| day.map(amount)).collect();
    let recent = |count: usize| days.iter().rev().take(count).flatten().copied();
    let mut peaks = Vec::from_iter(recent(DAYS_OF_WEEKLY_PEAKS));
    peaks.sort_unstable_by(|a, b| b.cmp(a));
    // The fourth highest of four weeks, the highest of one.
    let weekly = *peaks.get(peaks.len().checked_sub(1)? / 7)?;
    let count = (soak.max(USAGE_WINDOW).as_hours().unsigned_abs().div_ceil(24) as usize).min(days.len());
    let peak = recent(count).max().unwrap_or(weekly);
    let usual = weekly.scale(5, 4) + MEMORY_MARGIN;
    let need = usual.max(peak);
    let [weekly, margin, shown] = [weekly, MEMORY_MARGIN, peak].map(|it| show(it, Resource::Memory));
    let window = span(SignedDuration::from_hours(24 * count as i64));
    let words = match peak > usual {
        true => format!("the highest peak of {window}, far above the one that comes once a week ({weekly})"),
        false => format!(
            "the peak that comes once a week ({weekly}) times 1.25 plus {margin}, which covers the highest of {window} \
             ({shown})"
        ),
    };
    let mut week = Vec::from_iter(recent(7));
    week.sort_unstable();
    let lower_bound = week.get(week.len() / 2).copied().unwrap_or_default();
    let upper_bound = need + need.min(MEMORY_WORTH_A_CUT);
    Some(Estimated { need, enough: peak, lower_bound, upper_bound, busy: peak, sampled: usage.sampled, days, words })
}
