//! The flags of VPA's recommender that decide the least that it recommends.

use serde_json::Value;

use super::fields::{KubeObject, command_line, image_name, text};
use crate::model::{Amounts, PerResource, Quantity, RecommenderFlags, Resource};
use crate::yaml::list;

/// A flag, and what one of its units is.
type Flag = (&'static str, Quantity);

const FLOOR: PerResource<Flag> = PerResource {
    cpu: ("--pod-recommendation-min-cpu-millicores", Quantity::millis(1)),
    memory: ("--pod-recommendation-min-memory-mb", Quantity::mebibytes(1)),
};
const ROUNDING: PerResource<Flag> = PerResource {
    cpu: ("--round-cpu-millicores", Quantity::millis(1)),
    memory: ("--round-memory-bytes", Quantity::units(1)),
};

impl RecommenderFlags {
    /// The floor where no flag sets one.
    pub const DEFAULT_FLOOR: PerResource<Quantity> =
        PerResource { cpu: Quantity::millis(25), memory: Quantity::mebibytes(250) };

    pub fn floor_flag(resource: Resource) -> &'static str {
        FLOOR[resource].0
    }

    /// Arguments that read as this recommender, for a snapshot to keep in place of the real ones.
    pub fn to_saved(&self) -> Value {
        let spell = |(name, unit): Flag, amount: Quantity| format!("{name}={}", amount.as_f64() / unit.as_f64());
        let floors = Resource::ALL.map(|resource| Some(spell(FLOOR[resource], self.floor[resource])));
        let rounding = Resource::ALL.map(|resource| Some(spell(ROUNDING[resource], self.round_to[resource]?)));
        floors.into_iter().chain(rounding).flatten().collect()
    }
}

pub fn recommenders(workload: &KubeObject) -> Vec<RecommenderFlags> {
    let spec = &workload.value["spec"];
    if workload.id.kind != "Deployment" || spec["replicas"] == 0 {
        return Vec::new();
    }
    list(&spec["template"]["spec"]["containers"]).iter().filter_map(recommender).collect()
}

/// `None` also where a flag's value cannot be read, as when it is a variable.
fn recommender(container: &Value) -> Option<RecommenderFlags> {
    let (line, image) = (command_line(container), image_name(container));
    let is_named = image.contains("vpa-recommender") || image.contains("vertical-pod-autoscaler-recommender");
    if !is_named && !line.contains("--pod-recommendation-min-") {
        return None;
    }
    let read = |(name, unit): Flag| match line.rsplit_once(name) {
        None => Some(None),
        Some((_, rest)) => {
            let number: Quantity = rest.trim_start_matches('=').split_whitespace().next()?.parse().ok()?;
            Some(Some(number.scale(unit.nanos(), Quantity::units(1).nanos())))
        }
    };
    let (mut floor, mut round_to) = (RecommenderFlags::DEFAULT_FLOOR, Amounts::default());
    for resource in Resource::ALL {
        floor[resource] = read(FLOOR[resource])?.unwrap_or(floor[resource]);
        round_to[resource] = read(ROUNDING[resource])?;
    }
    Some(RecommenderFlags { container: text(&container["name"]), floor, round_to })
}
