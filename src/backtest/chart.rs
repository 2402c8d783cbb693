//! One resource of one container, as paths for SVG.

use serde::Serialize;

use crate::model::Resource;
use crate::model::units::{show, unit};
use crate::prometheus::{Sample, percentile};

/// As in the template's `viewBox`.
const WIDTH: f64 = 480.0;
const HEIGHT: f64 = 120.0;
/// So that a page with a thousand containers stays at a few megabytes.
const MOST_BARS: usize = 240;

#[derive(Serialize)]
pub struct UsageChart {
    resource: Resource,
    /// The amount at the upper edge.
    top: String,
    used: String,
    git: String,
    rightsizer: String,
}

impl UsageChart {
    /// The requests are one for each day.
    pub fn new(resource: Resource, used: &[Sample], git: &[f64], rightsizer: &[f64]) -> Self {
        // What the rule goes by: for CPU, single spikes would hide the rest.
        let percent = if resource == Resource::Cpu { 95 } else { 100 };
        let bars = used.chunks(used.len().div_ceil(MOST_BARS).max(1));
        let bars = Vec::from_iter(bars.map(|samples| f64::from(percentile(samples, percent).unwrap_or(0))));
        let highest = bars.iter().chain(git).chain(rightsizer).copied().fold(1.0, f64::max);
        let step = if resource == Resource::Cpu { 50.0 } else { 128.0 };
        let top = (highest * 1.05 / step).ceil() * step;
        Self {
            resource,
            top: show(unit(resource).times(top as u32), resource),
            used: format!("M0 {HEIGHT}{}V{HEIGHT}Z", stairs(&bars, top)),
            git: line(git, top),
            rightsizer: line(rightsizer, top),
        }
    }
}

fn height(amount: f64, top: f64) -> f64 {
    HEIGHT * (1.0 - amount / top)
}

fn line(amounts: &[f64], top: f64) -> String {
    format!("M0 {:.1}{}", height(amounts.first().copied().unwrap_or(0.0), top), stairs(amounts, top))
}

/// Each amount takes an equal share of the width.
fn stairs(amounts: &[f64], top: f64) -> String {
    let (mut path, mut done) = (String::new(), 0);
    for level in amounts.chunk_by(|a, b| a == b) {
        done += level.len();
        path += &format!("V{:.1}H{:.1}", height(level[0], top), WIDTH * done as f64 / amounts.len() as f64);
    }
    path
}
