//! Which live workloads an operator or Flagger makes from a workload in git.

use std::collections::HashMap;

use super::{Inventory, Resource, Workload, WorkloadId};
use crate::shapes::VpaTarget;

/// The workloads of one cluster. Owner references decide, and names stand in for a workload that was not read.
pub struct Owners<'a> {
    by_id: HashMap<&'a WorkloadId, &'a Workload>,
    by_owner: HashMap<&'a WorkloadId, Vec<&'a Workload>>,
}

impl<'a> Owners<'a> {
    pub fn new(live: &'a Inventory) -> Self {
        let mut by_owner: HashMap<_, Vec<_>> = HashMap::new();
        for workload in &live.workloads {
            workload.owner().into_iter().for_each(|owner| by_owner.entry(owner).or_default().push(workload));
        }
        Self { by_id: live.workloads.iter().map(|it| (&it.id, it)).collect(), by_owner }
    }

    /// Those that run its pods in its place.
    pub fn made_from(&self, git: &Workload) -> Vec<WorkloadId> {
        let Some(operated) = &git.operated else {
            let primary = git.primary();
            let is_flaggers = |live: &&Workload| live.controller.as_ref().is_some_and(|owner| owner.kind == "Canary");
            return Vec::from_iter(self.by_id.get(&primary).map_or(git.has_canary, is_flaggers).then_some(primary));
        };
        let is_its_own =
            |id: &&WorkloadId| self.by_id.get(id).is_none_or(|live| live.owner() == Some(&operated.object));
        let mut made = Vec::from_iter(operated.makes.iter().filter(is_its_own).cloned());
        for live in self.by_owner.get(&operated.object).into_iter().flatten() {
            let runs_it = git.pod.containers.iter().any(|it| live.pod.container(&it.name).is_some());
            if runs_it
                && !operated.has_twin_parts
                && !made.contains(&live.id)
                && crate::shapes::is_resizable(&live.id.kind)
            {
                made.push(live.id.clone());
            }
        }
        made
    }

    /// For each live workload that is made from another object, that object.
    pub fn sources<'w>(&self, git: impl Iterator<Item = &'w Workload>) -> HashMap<WorkloadId, WorkloadId> {
        let service = |live: &&Workload| {
            let service =
                WorkloadId { kind: "Service".to_owned(), name: live.knative_service.clone()?, ..live.id.clone() };
            Some((live.id.clone(), service))
        };
        let made = git.flat_map(|git| self.made_from(git).into_iter().map(move |id| (id, git.id.clone())));
        self.by_id.values().filter_map(service).chain(made).collect()
    }
}

impl Workload {
    fn owner(&self) -> Option<&WorkloadId> {
        self.controller.as_ref().or(self.first_owner.as_ref())
    }

    /// Whether an operator gives a container that has no size for this resource one of its own.
    pub fn gets_default(&self, resource: Resource) -> bool {
        self.operated.as_ref().is_some_and(|it| it.has_defaults || it.default_requests[resource].is_some())
    }

    /// What Flagger calls its copy of this workload.
    pub fn primary(&self) -> WorkloadId {
        WorkloadId { name: format!("{}-primary", self.id.name), ..self.id.clone() }
    }

    /// What a VPA has to target in order to see its pods, with that object's API version.
    pub fn vpa_target(&self) -> Option<(WorkloadId, &str)> {
        let Some(operated) = &self.operated else {
            return Some((if self.has_canary { self.primary() } else { self.id.clone() }, &self.api_version));
        };
        match operated.vpa_target {
            VpaTarget::Object => Some((operated.object.clone(), &self.api_version)),
            VpaTarget::Workload => Some((operated.makes.first()?.clone(), "apps/v1")),
            VpaTarget::None => None,
        }
    }
}
