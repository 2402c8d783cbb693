//! GKE Autopilot raises a template's sizes to its minimums and ratios, and records that in an annotation.

use serde_json::Value;

use super::fields::resource_list;
use crate::model::{Container, Field, Sizes};
use crate::yaml::list;

pub const AUTOPILOT_ANNOTATION: &str = "autopilot.gke.io/resource-adjustment";

/// The container's sizes without the raises that `adjustment` records. `None` if there are none.
pub fn submitted(adjustment: &Value, container: &Container) -> Option<Sizes> {
    let (input, output) = (sizes(&adjustment["input"], container)?, sizes(&adjustment["output"], container)?);
    let mut submitted = container.sizes;
    // A value other than the mutator's output was set since, by someone else.
    for field in Field::ALL.into_iter().filter(|&field| container.sizes[field] == output[field]) {
        submitted[field] = input[field].min(output[field]);
    }
    (submitted != container.sizes).then_some(submitted)
}

fn sizes(pod: &Value, container: &Container) -> Option<Sizes> {
    let mut all = list(&pod["initContainers"]).iter().chain(list(&pod["containers"]));
    let entry = all.find(|entry| entry["name"] == container.name.as_str())?;
    Some(Sizes { requests: resource_list(&entry["requests"]).ok()?, limits: resource_list(&entry["limits"]).ok()? })
}
