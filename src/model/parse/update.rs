//! A workload's update strategy: how many pods it adds, and how many it takes down.

use serde_json::Value;

use super::fields::{count, text};
use crate::model::{Surge, Update, UpdateHold};
use crate::shapes::UpdateStrategy::{self, DaemonSet, Deployment, DeploymentConfig, Rollout, StatefulSet};

pub fn surge(like: UpdateStrategy, spec: &Value) -> Surge {
    const DEFAULT: Surge = Surge::Percent(25);
    let strategy = &spec["strategy"];
    let canary = &strategy["canary"];
    match like {
        Deployment | DeploymentConfig if strategy["type"] == "Recreate" => Surge::None,
        DeploymentConfig => max_surge(&strategy["rollingParams"]).unwrap_or(DEFAULT),
        Deployment => max_surge(&strategy["rollingUpdate"]).unwrap_or(DEFAULT),
        DaemonSet => max_surge(&spec["updateStrategy"]["rollingUpdate"]).unwrap_or_default(),
        Rollout if strategy["blueGreen"].is_object() => Surge::Percent(100),
        // With traffic routing, the stable pods all stay until the canary is complete.
        Rollout if canary["trafficRouting"].is_object() && canary["dynamicStableScale"] != true => Surge::Percent(100),
        Rollout => max_surge(canary).unwrap_or(DEFAULT),
        _ => Surge::None,
    }
}

pub fn update_hold(like: UpdateStrategy, spec: &Value) -> Option<UpdateHold> {
    if matches!(like, Deployment | Rollout) && spec["paused"] == true {
        return Some(UpdateHold::Paused);
    }
    count(&spec["updateStrategy"]["rollingUpdate"]["partition"]).filter(|it| *it > 0).map(UpdateHold::Partition)
}

fn max_surge(update: &Value) -> Option<Surge> {
    let spelled = text(&update["maxSurge"]);
    let number = spelled.trim_end_matches('%').parse().ok()?;
    Some(match number {
        0 => Surge::None,
        _ if spelled.ends_with('%') => Surge::Percent(number),
        _ => Surge::Pods(number),
    })
}

pub fn update(like: UpdateStrategy, spec: &Value) -> Update {
    let strategy = &spec[if matches!(like, StatefulSet | DaemonSet) { "updateStrategy" } else { "strategy" }];
    let rolling = match like {
        Rollout => "canary",
        DeploymentConfig => "rollingParams",
        _ => "rollingUpdate",
    };
    let spelled = text(&strategy[rolling]["maxUnavailable"]);
    let lacks_trigger =
        spec["triggers"].as_array().is_some_and(|all| all.iter().all(|it| it["type"] != "ConfigChange"));
    // With no pod to spare, one has to go before the next comes.
    let one_goes_first =
        matches!(like, Deployment | DeploymentConfig | StatefulSet | Rollout) && surge(like, spec) == Surge::None;
    match (strategy["type"].as_str(), spelled.parse()) {
        _ if like == DeploymentConfig && (lacks_trigger || spec["paused"] == true) => Update::Manual,
        (Some("Recreate"), _) => Update::Recreate,
        (Some("OnDelete"), _) => Update::OnDelete,
        (_, Ok(count @ 1..)) => Update::Unavailable(count),
        _ if spelled == "100%" => Update::Unavailable(u32::MAX),
        _ if one_goes_first => Update::Unavailable(1),
        _ => Update::Rolling,
    }
}
