//! One cluster's records, and how long they are kept.

use std::collections::{BTreeMap, BTreeSet};

use jiff::civil::Date;
use jiff::{SignedDuration, Timestamp};

use crate::evidence::Recommenders;
use crate::model::{Allowance, Amounts, Cluster, PerResource, Quantity, WorkloadId, units};

/// A longer pause between two records starts the soak again. A weekly schedule just fits.
pub const MAX_PAUSE: SignedDuration = SignedDuration::from_hours(8 * 24);
/// Days outlive the soak by this much, so that a record from before its start is still there to show that it is over.
const MARGIN: SignedDuration = SignedDuration::from_hours(10 * 24);

/// One cluster's entries, by the workload that a VPA targets and then by container.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Book(pub BTreeMap<WorkloadId, BTreeMap<String, Records>>);

/// By workload and container.
pub type Allowances = BTreeMap<(WorkloadId, String), Allowance>;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Records {
    pub days: BTreeMap<Date, Amounts>,
    pub oom_kills: BTreeSet<(Timestamp, Option<Quantity>)>,
    /// Only where the workload also runs on a cluster that this cluster's job does not read.
    pub allowance: Option<Allowance>,
}

impl Book {
    pub fn record(
        &mut self,
        cluster: &Cluster,
        ours: &dyn Fn(&WorkloadId) -> bool,
        now: Timestamp,
        soak: SignedDuration,
    ) {
        let recommenders = Recommenders::new(cluster);
        // With no pods, the recommendation is a leftover and says nothing of today.
        for source in recommenders.all().filter(|it| ours(it.target()) && !it.is_idle()) {
            for advice in source.recommendations().iter().filter(|advice| advice.target != Amounts::default()) {
                raise(
                    self.entry(source.target(), &advice.container).days.entry(units::date(now)).or_default(),
                    &advice.target,
                );
            }
        }
        for kill in &cluster.objects.oom_kills {
            for owner in kill.owners.iter().filter(|owner| ours(owner)) {
                self.entry(owner, &kill.container).oom_kills.insert((kill.at, kill.limit));
            }
        }
        self.forget(ours, now.checked_sub(soak.saturating_add(MARGIN)).unwrap_or(Timestamp::MIN));
    }

    /// Replaces all that `ours` had, since an earlier run's word must not outlive a later one's.
    pub fn allow(&mut self, ours: &dyn Fn(&WorkloadId) -> bool, allowances: &Allowances) {
        let own = self.0.iter_mut().filter(|(workload, _)| ours(workload));
        own.flat_map(|(_, containers)| containers.values_mut()).for_each(|entry| entry.allowance = None);
        for ((workload, container), allowance) in allowances.iter().filter(|((workload, _), _)| ours(workload)) {
            self.entry(workload, container).allowance = Some(allowance.clone());
        }
    }

    pub fn entry(&mut self, workload: &WorkloadId, container: &str) -> &mut Records {
        self.0.entry(workload.clone()).or_default().entry(container.to_owned()).or_default()
    }

    /// Another shard's entry stays exactly as it is, unless all of it is old: then its workload is gone.
    fn forget(&mut self, ours: &dyn Fn(&WorkloadId) -> bool, before: Timestamp) {
        let first_day = units::date(before);
        self.0.retain(|workload, containers| {
            containers.retain(|_, entry| {
                if ours(workload) {
                    entry.days.retain(|day, _| *day >= first_day);
                    entry.oom_kills.retain(|(at, _)| *at >= before);
                }
                entry.days.keys().chain(entry.allowance.iter().map(|it| &it.day)).any(|day| *day >= first_day)
                    || entry.oom_kills.iter().any(|(at, _)| *at >= before)
            });
            !containers.is_empty()
        });
    }
}

impl Records {
    pub fn merge(&mut self, other: &Self) {
        for (day, amounts) in &other.days {
            raise(self.days.entry(*day).or_default(), amounts);
        }
        self.oom_kills.extend(&other.oom_kills);
    }

    /// The first day of the latest stretch of records with no long pause in it.
    pub fn unbroken_since(&self) -> Option<Date> {
        let join = |since: Date, earlier: Date| if since.duration_since(earlier) > MAX_PAUSE { since } else { earlier };
        self.days.keys().rev().copied().reduce(join)
    }
}

pub fn raise(peak: &mut Amounts, seen: &Amounts) {
    *peak = PerResource::from_fn(|resource| peak[resource].max(seen[resource]));
}
