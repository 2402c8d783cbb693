//! The ledger: each container's highest recommendation per day, and its OOM kills.
//!
//! VPA's history has a half-life of a day, so by Sunday it has forgotten Monday's peak. The ledger has not.
//! In git, each cluster has a ref that holds one commit with one file.

mod book;
mod format;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::{Result, bail};
use jiff::civil::Date;
use jiff::{SignedDuration, Timestamp};

use crate::evidence;
use crate::git::{self, Author, Mirror, Pushed};
use crate::model::{Allowance, Amounts, Cluster, LEDGER_PREFIX, Past, RepoPath, WorkloadId, ref_part, units};
pub use book::Allowances;
use book::{Book, MAX_PAUSE, Records, raise};
use format::LedgerFault;

const FILE: &str = "ledger.json";
/// Each lost race is another run's success, so this many shards can all finish at the same instant.
const ATTEMPTS: usize = 64;
/// An allowance counts on its own day and on the two that follow.
const ALLOWANCE_LIFETIME: SignedDuration = SignedDuration::from_hours(2 * 24);

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Ledger {
    /// By the cluster's label.
    books: BTreeMap<String, Book>,
}

impl Ledger {
    /// Reads the refs that are already in a repository. A ledger that cannot be read counts as empty.
    pub fn local(git_dir: &Path) -> Self {
        let files = git::read_files(git_dir, &format!("{LEDGER_PREFIX}*"), FILE).unwrap_or_default();
        let books = files
            .into_iter()
            .filter_map(|(name, (_, bytes))| format::read(&bytes).ok().filter(|(cluster, _)| ref_of(cluster) == name));
        let mut ledger = Self { books: books.collect() };
        ledger.note_pauses(Timestamp::now());
        ledger
    }

    /// Adds what `cluster` says now of the workloads that are `ours`, and drops the days that `soak` no longer needs.
    /// After a lost race it records again, on the winner's ledger.
    pub fn publish(
        mirror: &Mirror,
        author: &Author,
        cluster: &Cluster,
        ours: impl Fn(&WorkloadId) -> bool,
        allowances: &Allowances,
        now: Timestamp,
        soak: SignedDuration,
    ) -> Result<()> {
        let name = ref_of(cluster.label());
        for _ in 0..ATTEMPTS {
            let stored = git::read_files(mirror.git_dir(), &name, FILE)?.remove(&name);
            let before = match stored.as_ref().map(|(_, bytes)| format::read(bytes)) {
                None => Book::default(),
                Some(Ok((_, book))) => book,
                Some(Err(LedgerFault::Newer)) => bail!("a later release of rightsizer wrote {name}; upgrade this one"),
                Some(Err(LedgerFault::Damaged)) => {
                    tracing::warn!("{name} is damaged, so it is replaced and the soak starts again");
                    Book::default()
                }
            };
            let mut book = before.clone();
            book.allow(&ours, allowances);
            book.record(cluster, &ours, now, soak);
            if book == before {
                return Ok(());
            }
            let file = (RepoPath::root().child(FILE), Some(format::write(cluster.label(), &book)?));
            let tree = mirror.tree_with(None, &BTreeMap::from([file]))?;
            let commit = mirror.commit(tree, None, "Record recommendations", "ledger", author, now)?;
            if mirror.push(&name, stored.map(|(id, _)| id), Some(commit))? == Pushed::Done {
                return Ok(());
            }
            mirror.fetch(&name)?;
        }
        bail!("other runs kept changing {name}; the next run records today's values")
    }

    /// Does in memory what [`Self::publish`] does to a remote.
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

    /// What the cluster's job has lately allowed for each of the workload's containers.
    pub fn allowances(&self, cluster: &str, workload: &WorkloadId, now: Timestamp) -> BTreeMap<String, Allowance> {
        let is_fresh = |it: &Allowance| units::date(now).duration_since(it.day).abs() <= ALLOWANCE_LIFETIME;
        let entries = self.entries(cluster, workload);
        entries.filter_map(|(name, entry)| Some((name.clone(), entry.allowance.clone().filter(is_fresh)?))).collect()
    }

    /// Whether the cluster's job has seen the workload, with no long pause since.
    pub fn has_seen(&self, cluster: &str, workload: &WorkloadId, now: Timestamp) -> bool {
        self.entries(cluster, workload).any(|(_, entry)| {
            let recorded = entry.days.iter().filter(|(_, peak)| **peak != Amounts::default()).map(|(day, _)| day);
            recorded
                .chain(entry.allowance.iter().map(|it| &it.day))
                .any(|day| units::date(now).duration_since(*day) <= MAX_PAUSE)
        })
    }

    fn entries(&self, cluster: &str, workload: &WorkloadId) -> impl Iterator<Item = (&String, &Records)> {
        self.books.get(cluster).and_then(|book| book.0.get(workload)).into_iter().flatten()
    }

    /// Adds what is recorded of `targets`, which are a workload and the Rollouts that borrow its template.
    pub fn fill(&self, past: &mut Past, clusters: &[&Cluster], targets: &[&WorkloadId]) {
        let mut starts: BTreeMap<String, Vec<Date>> = BTreeMap::new();
        let mut running = 0;
        for cluster in clusters {
            let book = self.books.get(cluster.label());
            let mut entries: BTreeMap<&String, Records> = BTreeMap::new();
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
        let today = units::date(now);
        for entry in self.books.values_mut().flat_map(|book| book.0.values_mut()).flat_map(BTreeMap::values_mut) {
            if entry.days.last_key_value().is_some_and(|(last, _)| today.duration_since(*last) > MAX_PAUSE) {
                entry.days.insert(today, Amounts::default());
            }
        }
    }
}

fn ref_of(cluster: &str) -> String {
    format!("{LEDGER_PREFIX}{}", ref_part(cluster))
}
