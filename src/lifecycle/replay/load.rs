//! Simulated use of CPU and memory. It does not depend on the requests, so every strategy faces the same days.

use std::f64::consts::TAU;

use fastrand::Rng;

use crate::model::{PerResource, Resource};

pub const SAMPLES_PER_DAY: usize = 96;

#[derive(Clone, Copy, PartialEq)]
pub enum Shape {
    Steady,
    WeeklyPeak,
    Growing,
    StepChange,
    Leaking,
}

impl Shape {
    pub const ALL: [Self; 5] = [Self::Steady, Self::WeeklyPeak, Self::Growing, Self::StepChange, Self::Leaking];

    pub fn name(self) -> &'static str {
        match self {
            Self::Steady => "steady",
            Self::WeeklyPeak => "weekly peak",
            Self::Growing => "growing",
            Self::StepChange => "step change",
            Self::Leaking => "leaking",
        }
    }
}

pub struct Load {
    shape: Shape,
    /// Cores and bytes at the busiest hour of an ordinary day.
    pub base: PerResource<f64>,
    peak_day: i32,
    /// The day and the factor.
    step: (i32, f64),
    rng: Rng,
}

impl Load {
    pub fn new(shape: Shape, mut rng: Rng) -> Self {
        let base = PerResource { cpu: between(&mut rng, 0.1, 4.0), memory: between(&mut rng, 3e8, 8e9) };
        let step = (rng.i32(30..60), if rng.bool() { 2.0 } else { 0.5 });
        Self { shape, base, peak_day: rng.i32(0..7), step, rng }
    }

    /// Days before the replay are negative.
    pub fn day(&mut self, day: i32, resource: Resource) -> Vec<f64> {
        let (between_days, between_samples, night_dip) = match resource {
            Resource::Cpu => (0.08, 0.10, 0.5),
            Resource::Memory => (0.03, 0.01, 0.1),
        };
        let level = self.base[resource] * self.trend(day, resource) * self.noise(between_days);
        let sample = |at: usize| {
            let night = (1.0 + (TAU * at as f64 / SAMPLES_PER_DAY as f64).cos()) / 2.0;
            level * (1.0 - night_dip * night) * self.noise(between_samples)
        };
        (0..SAMPLES_PER_DAY).map(sample).collect()
    }

    fn trend(&self, day: i32, resource: Resource) -> f64 {
        let (elapsed, is_peak_day) = (f64::from(day.max(0)), day.rem_euclid(7) == self.peak_day);
        match (self.shape, resource) {
            (Shape::WeeklyPeak, Resource::Cpu) if is_peak_day => 2.5,
            (Shape::WeeklyPeak, Resource::Memory) if is_peak_day => 1.5,
            (Shape::Growing, _) => (elapsed / 90.0).exp2(),
            (Shape::StepChange, _) if day >= self.step.0 => self.step.1,
            (Shape::Leaking, Resource::Memory) => 1.0 + 0.03 * elapsed,
            _ => 1.0,
        }
    }

    /// A log-normal factor.
    fn noise(&mut self, deviation: f64) -> f64 {
        let normal = (-2.0 * (1.0 - self.rng.f64()).ln()).sqrt() * (TAU * self.rng.f64()).cos();
        (deviation * normal).exp()
    }
}

/// Log-uniform.
pub fn between(rng: &mut Rng, low: f64, high: f64) -> f64 {
    low * (high / low).powf(rng.f64())
}
