//! The OOM kills that a pod's status shows.

use super::fields::{self, Object, list, text};
use super::workload::sizes_of;
use crate::model::{OomKill, WorkloadId};

pub fn oom_kills(pod: &Object) -> Result<Vec<OomKill>, String> {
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

/// Goes by names, so that no ReplicaSet or Job has to be listed: they are `DEPLOYMENT-HASH` and `CRONJOB-MINUTE`.
fn owners(pod: &Object) -> Vec<WorkloadId> {
    let first = || list(&pod.value["metadata"]["ownerReferences"]).first().map(|owner| pod.referent(owner));
    let Some(owner) = pod.controller().or_else(first) else { return Vec::new() };
    let mut owners = match (owner.kind.as_str(), owner.name.rsplit_once('-')) {
        ("ReplicaSet", Some((name, _))) => vec![pod.neighbour("Deployment", name), pod.neighbour("Rollout", name)],
        ("Job", Some((name, minute))) if minute.parse::<u64>().is_ok() => vec![pod.neighbour("CronJob", name)],
        _ => Vec::new(),
    };
    owners.push(owner);
    owners
}
