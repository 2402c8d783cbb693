//! Live pods: what they reserve, and the crash loops, OOM kills and evictions that their status shows.

use jiff::{SignedDuration, Timestamp};
use serde_json::Value;

use super::fields::{self, KubeObject, text};
use super::workload::{containers, sizes_of};
use crate::model::{Eviction, OomKill, Pod, WorkloadId};
use crate::shapes::{PodSchedule, SHAPES, Shape};
use crate::yaml::{list, word};

/// The kubelet forgets its back-off after a run of this length.
const HEALTHY_RUN: SignedDuration = SignedDuration::from_mins(10);
const RESTARTS_OF_A_LOOP: u32 = 3;

/// `None` for a pod that has finished.
pub fn running(pod: &KubeObject) -> Result<Option<Pod>, String> {
    let (spec, status) = (&pod.value["spec"], &pod.value["status"]);
    if status["phase"] == "Succeeded" || status["phase"] == "Failed" {
        return Ok(None);
    }
    let statuses = list(&status["initContainerStatuses"]).iter().chain(list(&status["containerStatuses"]));
    Ok(Some(Pod {
        owners: owners(pod),
        node: word(&spec["nodeName"]),
        priority_class: word(&spec["priorityClassName"]),
        containers: containers(spec).map(|read| read.map(|(container, _)| container)).collect::<Result<_, _>>()?,
        overhead: fields::amounts(spec, "overhead")?,
        short_runs: statuses.clone().filter_map(|it| Some((text(&it["name"]), end_of_short_run(it)?))).collect(),
        crashing: statuses.filter(|status| is_crashing(status)).map(|status| text(&status["name"])).collect(),
    }))
}

/// A loop shows `CrashLoopBackOff` only between its runs. During one, it is known by the short run before.
fn is_crashing(status: &Value) -> bool {
    let has_failed_again = restarts_often(status) && status["state"]["terminated"]["exitCode"].as_i64() > Some(0);
    let keeps_restarting = status["ready"] == false && (has_failed_again || end_of_short_run(status).is_some());
    status["state"]["waiting"]["reason"] == "CrashLoopBackOff" || keeps_restarting
}

fn restarts_often(status: &Value) -> bool {
    fields::count(&status["restartCount"]) >= Some(RESTARTS_OF_A_LOOP)
}

fn end_of_short_run(status: &Value) -> Option<Timestamp> {
    let time = |key: &str| fields::time(&status["lastState"]["terminated"][key]).ok().flatten();
    let end = time("finishedAt").filter(|_| restarts_often(status))?;
    (end.duration_since(time("startedAt")?) < HEALTHY_RUN).then_some(end)
}

pub fn oom_kills(pod: &KubeObject) -> Result<Vec<OomKill>, String> {
    let mut kills = Vec::new();
    for (specs, statuses) in [("initContainers", "initContainerStatuses"), ("containers", "containerStatuses")] {
        for status in list(&pod.value["status"][statuses]) {
            let ends = [&status["lastState"]["terminated"], &status["state"]["terminated"]];
            for end in ends.into_iter().filter(|end| end["reason"] == "OOMKilled") {
                // A runtime that lost the container reports the epoch, or no time at all.
                let times = [&end["finishedAt"], &end["startedAt"], &pod.value["metadata"]["creationTimestamp"]];
                let times = times.into_iter().map(fields::time).collect::<Result<Vec<_>, _>>()?;
                let Some(at) = times.into_iter().flatten().find(|at| at.as_second() > 0) else { continue };
                // After a resize in place, the status has the sizes in force and the spec those asked for.
                let spec = list(&pod.value["spec"][specs]).iter().find(|spec| spec["name"] == status["name"]);
                let sized = if status["resources"]["limits"].is_object() { Some(status) } else { spec };
                let sizes = sized.map(sizes_of).transpose().map_err(|cause| cause.to_string())?;
                let limit = sizes.and_then(|sizes| sizes.limits.memory);
                kills.push(OomKill { owners: owners(pod), container: text(&status["name"]), at, limit });
            }
        }
    }
    Ok(kills)
}

/// A pod that a node turned away as it arrived has the same reason, and says nothing of its size.
pub fn eviction(pod: &KubeObject) -> Option<Eviction> {
    let status = &pod.value["status"];
    if status["reason"] != "Evicted" || !status["message"].as_str()?.contains("low on resource: memory") {
        return None;
    }
    // No field holds the time, and a pod's last sign of life is the nearest to it.
    let conditions = list(&status["conditions"]).iter().map(|condition| &condition["lastTransitionTime"]);
    let ends = list(&status["containerStatuses"]).iter().map(|each| &each["state"]["terminated"]["finishedAt"]);
    let times = conditions.chain(ends).chain([&status["startTime"], &pod.value["metadata"]["creationTimestamp"]]);
    Some(Eviction { owners: owners(pod), at: times.filter_map(|time| fields::time(time).ok()?).max()? })
}

/// Goes by names, so that no ReplicaSet or Job has to be listed: they are `DEPLOYMENT-HASH` and `CRONJOB-MINUTE`.
fn owners(pod: &KubeObject) -> Vec<WorkloadId> {
    let Some(owner) = pod.controller().or_else(|| pod.first_owner()) else { return Vec::new() };
    let creator = |shape: &Shape| {
        let (name, suffix) = owner.name.rsplit_once('-').filter(|_| shape.creates == Some(owner.kind.as_str()))?;
        (shape.runs != PodSchedule::OnSchedule || suffix.parse::<u64>().is_ok())
            .then(|| pod.neighbour(shape.kind, name))
    };
    SHAPES.iter().filter_map(creator).chain([owner.clone()]).collect()
}
