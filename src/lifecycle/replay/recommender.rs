//! A model of VPA's recommender with its default flags, for one resource of one container.

use super::load::SAMPLES_PER_DAY;
use crate::model::Resource;

const BUCKETS: usize = 176;
const GROWTH: f64 = 1.05;
const MARGIN: f64 = 1.15;

pub struct Recommender {
    resource: Resource,
    weights: [f64; BUCKETS],
    days: f64,
}

impl Recommender {
    pub fn new(resource: Resource) -> Self {
        Self { resource, weights: [0.0; BUCKETS], days: 0.0 }
    }

    /// CPU counts every sample, and memory the day's peak. A weight halves each day.
    pub fn observe(&mut self, day: &[f64]) {
        self.weights.iter_mut().for_each(|weight| *weight /= 2.0);
        match self.resource {
            Resource::Cpu => {
                for (at, &sample) in day.iter().enumerate() {
                    self.add(sample, (at as f64 / SAMPLES_PER_DAY as f64).exp2());
                }
            }
            Resource::Memory => self.add(day.iter().copied().fold(0.0, f64::max), 1.0),
        }
        self.days += 1.0;
    }

    pub fn target(&self) -> f64 {
        self.estimate(0.9, 1.0)
    }

    pub fn upper_bound(&self) -> f64 {
        self.estimate(0.95, 1.0 + 1.0 / self.days)
    }

    /// The size of the first bucket, and the least that is ever recommended.
    fn scale(&self) -> (f64, f64) {
        match self.resource {
            Resource::Cpu => (0.01, 0.025),
            Resource::Memory => (1e7, 262_144e3),
        }
    }

    fn add(&mut self, sample: f64, weight: f64) {
        let bucket = (sample * (GROWTH - 1.0) / self.scale().0 + 1.0).log(GROWTH) as usize;
        self.weights[bucket.min(BUCKETS - 1)] += weight;
    }

    /// A percentile is the end of its bucket.
    fn estimate(&self, percentile: f64, confidence: f64) -> f64 {
        let (first_bucket, floor) = self.scale();
        let mut rest = percentile * self.weights.iter().sum::<f64>();
        let below = self.weights.iter().take_while(|weight| {
            rest -= *weight;
            rest > 0.0
        });
        let end = first_bucket * (GROWTH.powi(below.count() as i32 + 1) - 1.0) / (GROWTH - 1.0);
        (end * MARGIN * confidence).max(floor)
    }
}
