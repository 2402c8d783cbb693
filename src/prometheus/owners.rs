//! Which workload each pod belonged to, by kube-state-metrics' series. A prefix would give `web` the pods of `web-api`.

use std::collections::{BTreeSet, HashMap, HashSet};

use super::answer::SeriesLabels;
use crate::model::WorkloadId;
use crate::shapes::{PodSchedule, SHAPES};

/// Each kind that has an owner, its series, and the label that names it.
pub const OWNER_SERIES: [(&str, &str, &str); 3] = [
    ("Pod", "kube_pod_owner", "pod"),
    ("ReplicaSet", "kube_replicaset_owner", "replicaset"),
    ("Job", "kube_job_owner", "job_name"),
];

/// The owners of each object. An object that has none is there too.
#[derive(Default)]
pub struct Owners(HashMap<WorkloadId, BTreeSet<WorkloadId>>);

impl Owners {
    pub fn add(&mut self, kind: &str, labels: SeriesLabels) {
        let SeriesLabels { namespace, object, owner_kind, owner_name, .. } = labels;
        let owner = WorkloadId { namespace: namespace.clone(), kind: owner_kind, name: owner_name };
        let owners = self.0.entry(WorkloadId { namespace, kind: kind.to_owned(), name: object }).or_default();
        // A node owns its static pods.
        owners.extend((!["", "<none>", "Node"].contains(&owner.kind.as_str())).then_some(owner));
    }

    /// By the pod's namespace and name.
    pub fn workloads(&self) -> HashMap<(&str, &str), Vec<WorkloadId>> {
        let known: HashSet<&WorkloadId> = self.0.values().flatten().collect();
        let above = |owner: &WorkloadId| match self.0.get(owner) {
            Some(owners) if !owners.is_empty() => owners.iter().cloned().collect(),
            Some(_) => vec![owner.clone()],
            None => vec![by_name(owner, &known).unwrap_or_else(|| owner.clone())],
        };
        let pods = self.0.iter().filter(|(object, _)| object.kind == "Pod");
        let each = pods.map(|(pod, owners)| {
            let workloads = owners.iter().flat_map(above).filter(|it| it.runs() != PodSchedule::Once);
            ((pod.namespace.as_str(), pod.name.as_str()), workloads.collect())
        });
        each.collect()
    }
}

/// For a ReplicaSet or Job whose own series is missing. They are called `DEPLOYMENT-HASH` and `CRONJOB-MINUTE`.
fn by_name(owner: &WorkloadId, known: &HashSet<&WorkloadId>) -> Option<WorkloadId> {
    let (name, suffix) = owner.name.rsplit_once('-')?;
    let is_minute = suffix.len() >= 8 && suffix.parse::<u64>().is_ok();
    let creators = SHAPES.iter().filter(|shape| shape.creates == Some(owner.kind.as_str()));
    let creators = creators.filter(|shape| shape.runs != PodSchedule::OnSchedule || is_minute);
    let id =
        |kind: &str| WorkloadId { namespace: owner.namespace.clone(), kind: kind.to_owned(), name: name.to_owned() };
    creators.map(|shape| id(shape.kind)).min_by_key(|id| !known.contains(id))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pod_belongs_to_the_workload_at_the_top() {
        let mut owners = Owners::default();
        let rows = [
            "Pod a ReplicaSet web-1a",
            "ReplicaSet web-1a Rollout web",
            "Pod b ReplicaSet web-2b",
            "Pod c ReplicaSet web-api-3c",
            "Pod d Job report-29000000",
            "Pod e Job migrate-2",
            "Pod f StatefulSet db",
            "Pod g Node one",
            "Pod h <none> <none>",
        ];
        for row in rows {
            let [kind, object, owner_kind, owner_name] =
                row.split(' ').map(String::from).collect::<Vec<_>>().try_into().unwrap();
            owners.add(&kind, SeriesLabels { object, owner_kind, owner_name, ..SeriesLabels::default() });
        }
        let workloads = owners.workloads();
        let found = ["a", "b", "c", "d", "e", "f", "g", "h"]
            .map(|pod| String::from_iter(workloads[&("", pod)].iter().map(ToString::to_string)));
        assert_eq!(
            found,
            ["Rollout web", "Rollout web", "Deployment web-api", "CronJob report", "", "StatefulSet db", "", ""]
        );
    }
}
