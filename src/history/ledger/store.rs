//! The ledger in git: for each cluster, a ref that holds one commit with one file.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::{Result, bail};
use jiff::{SignedDuration, Timestamp};

use super::format::{self, Unreadable};
use super::{Book, Ledger};
use crate::git::{self, Author, Mirror, Pushed};
use crate::log;
use crate::model::{Cluster, LEDGER_PREFIX, RepoPath, WorkloadId, ref_part};

const FILE: &str = "ledger.json";
/// Each lost race is another run's success, so this many shards can all finish at the same instant.
const ATTEMPTS: usize = 64;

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
        now: Timestamp,
        soak: SignedDuration,
    ) -> Result<()> {
        let name = ref_of(cluster.label());
        for _ in 0..ATTEMPTS {
            let stored = git::read_files(mirror.git_dir(), &name, FILE)?.remove(&name);
            let before = match stored.as_ref().map(|(_, bytes)| format::read(bytes)) {
                None => Book::default(),
                Some(Ok((_, book))) => book,
                Some(Err(Unreadable::Newer)) => bail!("a later release of rightsizer wrote {name}; upgrade this one"),
                Some(Err(Unreadable::Damaged)) => {
                    log::warn(&format!("{name} is damaged, so it is replaced and the soak starts again"));
                    Book::default()
                }
            };
            let mut book = before.clone();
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
}

fn ref_of(cluster: &str) -> String {
    format!("{LEDGER_PREFIX}{}", ref_part(cluster))
}
