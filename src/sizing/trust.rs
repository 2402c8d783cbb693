//! How far one recommendation can be trusted. `review` goes by the same rules, so that it passes what sizing proposes.

use jiff::{SignedDuration, Timestamp};

use super::case::RECENT;
use crate::config::Policy;
use crate::model::units::span;
use crate::model::{Checkpoint, PerResource, Quantity, Recommendation, Recommender, Resource, Vpa};

#[derive(Clone, Copy)]
pub struct Trust {
    history: History,
    /// The last sample, if that was too long ago.
    stale_since: Option<Timestamp>,
    low_confidence: bool,
}

#[derive(Clone, Copy)]
enum History {
    Samples(SignedDuration),
    Age(SignedDuration),
    /// The bounds are as wide as they are in VPA's first hours, whatever the object's age.
    WideBounds,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Doubt {
    /// The checkpoints could not be listed.
    Unreadable,
    /// With the time of the last sample.
    Stale(Timestamp),
    LowConfidence,
    Young,
    AtFloor,
}

impl Trust {
    pub fn of(vpa: &Vpa, advice: &Recommendation, checkpoint: Option<&Checkpoint>, now: Timestamp) -> Self {
        let is_wide = |resource| Some(advice.upper_bound[resource] > Some(advice.target[resource]?.times(3)));
        let history = match checkpoint {
            Some(checkpoint) => {
                let samples = checkpoint.last_sample.zip(checkpoint.first_sample);
                History::Samples(samples.map(|(last, first)| last.duration_since(first)).unwrap_or_default())
            }
            None if Resource::ALL.into_iter().filter_map(is_wide).all(|wide| wide) => History::WideBounds,
            None => History::Age(vpa.created.map(|created| now.duration_since(created)).unwrap_or_default()),
        };
        let last_sample = checkpoint.and_then(|checkpoint| checkpoint.last_sample);
        let stale_since = last_sample.filter(|last| now.duration_since(*last) >= RECENT);
        Self { history, stale_since, low_confidence: vpa.has("LowConfidence") }
    }

    /// What speaks against a change that needs this much history.
    pub fn doubt(self, needed: SignedDuration) -> Option<Doubt> {
        match self.stale_since {
            Some(last) => Some(Doubt::Stale(last)),
            None if self.low_confidence => Some(Doubt::LowConfidence),
            None => (self.history() < needed).then_some(Doubt::Young),
        }
    }

    pub fn history(self) -> SignedDuration {
        match self.history {
            History::Samples(length) | History::Age(length) => length.max(SignedDuration::ZERO),
            History::WideBounds => SignedDuration::ZERO,
        }
    }

    /// To follow a sentence on what the VPA recommends.
    pub fn words(self) -> String {
        match self.history {
            History::Samples(length) => format!("from {} of samples", span(length)),
            History::Age(length) => format!("and is {} old", span(length)),
            History::WideBounds => "with bounds so wide that its history counts as none".to_owned(),
        }
    }
}

/// The floor that the common Helm charts of VPA set.
const CHART_FLOOR: PerResource<Quantity> = PerResource { cpu: Quantity::millis(15), memory: Quantity::mebibytes(100) };

/// What a recommender whose flags are unknown may round up to.
const USUAL_ROUNDING: PerResource<&[Quantity]> = PerResource {
    cpu: &[Quantity::millis(1), Quantity::millis(5), Quantity::millis(10)],
    memory: &[Quantity::units(1_000_000), Quantity::mebibytes(1)],
};

/// The recommender divides its floor among the containers, truncates to millicores or bytes, and may round up.
pub fn is_floor(
    policy: &Policy,
    seen: &[Recommender],
    containers: usize,
    resource: Resource,
    target: Quantity,
) -> bool {
    let grain = match resource {
        Resource::Cpu => Quantity::millis(1),
        Resource::Memory => Quantity::units(1),
    };
    let gives_target = |floor: Quantity, rounding: &[Quantity]| {
        let share = floor.scale(1, i128::try_from(containers.max(1)).unwrap_or(i128::MAX));
        let least = share.round_down_to(grain);
        (least..=share).contains(&target) || rounding.iter().any(|step| least.round_up_to(*step) == target)
    };
    let configured = policy.recommender_floor[resource];
    match (configured, seen) {
        (Some(floor), []) => gives_target(floor, &[]),
        (None, []) => [Recommender::DEFAULT_FLOOR, CHART_FLOOR]
            .iter()
            .any(|it| gives_target(it[resource], USUAL_ROUNDING[resource])),
        _ => seen
            .iter()
            .any(|it| gives_target(configured.unwrap_or(it.floor[resource]), it.round_to[resource].as_slice())),
    }
}
