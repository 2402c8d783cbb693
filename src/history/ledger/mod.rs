//! The ledger: each container's highest recommendation per day, and its OOM kills.
//!
//! VPA's history has a half-life of a day, so by Sunday it has forgotten Monday's peak. The ledger has not.

mod format;
mod store;
#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, BTreeSet};

use jiff::civil::Date;
use jiff::tz::Offset;
use jiff::{SignedDuration, Timestamp};

use crate::evidence::{self, Recommenders};
use crate::model::{Amounts, Cluster, Past, PerResource, Quantity, WorkloadId};

/// A longer pause between two records starts the soak again. A weekly schedule just fits.
const MAX_PAUSE: SignedDuration = SignedDuration::from_hours(8 * 24);
/// Days outlive the soak by this much, so that a record from before its start is still there to show that it is over.
const MARGIN: SignedDuration = SignedDuration::from_hours(10 * 24);

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Ledger {
    /// By the cluster's label.
    books: BTreeMap<String, Book>,
}

/// One cluster's entries, by the workload that a VPA targets and then by container.
#[derive(Clone, Debug, Default, PartialEq)]
struct Book(BTreeMap<WorkloadId, BTreeMap<String, Entry>>);

#[derive(Clone, Debug, Default, PartialEq)]
struct Entry {
    days: BTreeMap<Date, Amounts>,
    oom_kills: BTreeSet<(Timestamp, Option<Quantity>)>,
}

impl Ledger {
    /// Does in memory what [`Self::publish`] does to a remote.
    #[cfg(test)]
    pub fn record(
        &mut self,
        cluster: &Cluster,
        ours: impl Fn(&WorkloadId) -> bool,
        now: Timestamp,
        soak: SignedDuration,
    ) {
        self.books.entry(cluster.label().to_owned()).or_default().record(cluster, &ours, now, soak);
    }

    /// The labels of the clusters that it has records of.
    pub fn clusters(&self) -> impl Iterator<Item = &str> {
        self.books.keys().map(String::as_str)
    }

    /// Adds what is recorded of `targets`, which are a workload and the Rollouts that borrow its template.
    pub fn fill(&self, past: &mut Past, clusters: &[&Cluster], targets: &[&WorkloadId]) {
        let mut starts: BTreeMap<String, Vec<Date>> = BTreeMap::new();
        let mut running = 0;
        for cluster in clusters {
            let book = self.books.get(cluster.label());
            let mut entries: BTreeMap<&String, Entry> = BTreeMap::new();
            for (name, entry) in targets.iter().filter_map(|target| book?.0.get(target)).flatten() {
                entries.entry(name).or_default().merge(entry);
            }
            // A cluster that has no VPA for the workload has nothing to record, and must not hold the soak for ever.
            let runs_it = clusters.len() == 1 || evidence::targets(cluster).any(|target| targets.contains(&target));
            running += usize::from(runs_it);
            for (name, entry) in entries {
                let container = past.containers.entry(name.clone()).or_default();
                for (day, amounts) in &entry.days {
                    raise(container.daily_peaks.entry(*day).or_default(), amounts);
                }
                container.oom_kills.extend(&entry.oom_kills);
                starts.entry(name.clone()).or_default().extend(entry.unbroken_since().filter(|_| runs_it));
            }
        }
        for (name, days) in starts {
            let everywhere = days.len() == running;
            past.containers.entry(name).or_default().recorded_since = days.into_iter().max().filter(|_| everywhere);
        }
    }

    /// Starts the soak again for containers whose records ended long before `now`, with an empty day that follows the pause.
    pub fn note_pauses(&mut self, now: Timestamp) {
        let today = day_of(now);
        for entry in self.books.values_mut().flat_map(|book| book.0.values_mut()).flat_map(BTreeMap::values_mut) {
            if entry.days.last_key_value().is_some_and(|(last, _)| today.duration_since(*last) > MAX_PAUSE) {
                entry.days.insert(today, Amounts::default());
            }
        }
    }
}

impl Book {
    fn record(&mut self, cluster: &Cluster, ours: &dyn Fn(&WorkloadId) -> bool, now: Timestamp, soak: SignedDuration) {
        let recommenders = Recommenders::new(cluster);
        // With no pods, the recommendation is a leftover and says nothing of today.
        for source in recommenders.all().filter(|it| ours(it.target()) && !it.is_idle()) {
            for advice in source.recommendations().iter().filter(|advice| advice.target != Amounts::default()) {
                raise(
                    self.entry(source.target(), &advice.container).days.entry(day_of(now)).or_default(),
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

    fn entry(&mut self, workload: &WorkloadId, container: &str) -> &mut Entry {
        self.0.entry(workload.clone()).or_default().entry(container.to_owned()).or_default()
    }

    /// Another shard's entry stays exactly as it is, unless all of it is old: then its workload is gone.
    fn forget(&mut self, ours: &dyn Fn(&WorkloadId) -> bool, before: Timestamp) {
        let first_day = day_of(before);
        self.0.retain(|workload, containers| {
            containers.retain(|_, entry| {
                if ours(workload) {
                    entry.days.retain(|day, _| *day >= first_day);
                    entry.oom_kills.retain(|(at, _)| *at >= before);
                }
                entry.days.keys().any(|day| *day >= first_day) || entry.oom_kills.iter().any(|(at, _)| *at >= before)
            });
            !containers.is_empty()
        });
    }
}

impl Entry {
    fn merge(&mut self, other: &Self) {
        for (day, amounts) in &other.days {
            raise(self.days.entry(*day).or_default(), amounts);
        }
        self.oom_kills.extend(&other.oom_kills);
    }

    /// The first day of the latest stretch of records with no long pause in it.
    fn unbroken_since(&self) -> Option<Date> {
        let join = |since: Date, earlier: Date| if since.duration_since(earlier) > MAX_PAUSE { since } else { earlier };
        self.days.keys().rev().copied().reduce(join)
    }
}

fn raise(peak: &mut Amounts, seen: &Amounts) {
    *peak = PerResource::from_fn(|resource| peak[resource].max(seen[resource]));
}

fn day_of(time: Timestamp) -> Date {
    Offset::UTC.to_datetime(time).date()
}
