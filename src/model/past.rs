//! What git and the ledger remember about a workload.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use jiff::civil::Date;

use super::{Allowance, Amounts, PerResource, PodTemplate, Quantity, Resource, Sizes};

#[derive(Clone, Debug, Default)]
pub struct Past {
    /// By container name.
    pub containers: BTreeMap<String, ContainerPast>,
    pub history_gap: Option<HistoryGap>,
    /// What the jobs of clusters that this run does not read have lately recorded, by cluster and then by container.
    pub allowances: BTreeMap<String, BTreeMap<String, Allowance>>,
    /// The CPU requests that the pod has had in git, each by container name.
    pub cpu_requests: BTreeSet<BTreeMap<String, Quantity>>,
}

impl Past {
    pub fn remember(&mut self, pod: &PodTemplate) {
        let requests = pod.containers.iter().map(|it| (it, it.sizes.effective_request(Resource::Cpu)));
        self.cpu_requests.insert(requests.filter_map(|(it, request)| Some((it.name.clone(), request?))).collect());
    }
}

/// Git's history could not be read. Falls are held for as long as a rise in the gap would hold them.
#[derive(Clone, Debug)]
pub struct HistoryGap {
    /// Everything after this is known.
    pub until: Timestamp,
    /// The cause, and what to do.
    pub reason: String,
}

#[derive(Clone, Debug, Default)]
pub struct ContainerPast {
    /// Rises of the effective request in git, newest first.
    pub rises: PerResource<Vec<Rise>>,
    /// Every commit that changed one of its sizes, newest first.
    pub changes: Vec<SizeChange>,
    /// The ledger's highest recommendation per UTC day, over the environment's clusters.
    pub daily_peaks: BTreeMap<Date, Amounts>,
    /// The day since which the ledger of every one of those clusters has recorded this container.
    pub recorded_since: Option<Date>,
    /// The ledger's OOM kills, each with the memory limit of the time.
    pub oom_kills: Vec<(Timestamp, Option<Quantity>)>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Rise {
    pub at: Timestamp,
    pub from: Quantity,
    pub to: Quantity,
    /// `None` for a rise that is not committed yet, such as a yield.
    pub commit: Option<String>,
    pub by_bot: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub struct SizeChange {
    pub at: Timestamp,
    pub from: Sizes,
    pub to: Sizes,
    pub commit: String,
}
