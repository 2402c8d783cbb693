//! Keeps downloaded charts between runs, unpacked or as a bare git repository, each with a digest of its files.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use crate::render::cache::user_directory;
use crate::render::error::Error;
use crate::render::outputs::digest;
use crate::shutdown::TemporaryDirectory;

/// What an entry holds.
const CHART: &str = "chart";
const DIGEST: &str = "sha256";

pub struct Cache {
    directory: PathBuf,
    _removed_on_drop: Option<TemporaryDirectory>,
}

impl Cache {
    /// The user's cache, or else one that lasts for this run.
    pub fn open() -> Option<Self> {
        let lasting = || {
            let directory = user_directory("charts-v2")?;
            fs::create_dir_all(&directory).and_then(|()| TemporaryDirectory::new_in(&directory, "probe-")).ok()?;
            Some(Self { directory, _removed_on_drop: None })
        };
        lasting().or_else(|| {
            let temporary = TemporaryDirectory::new("rightsizer-").ok()?;
            Some(Self { directory: temporary.path().to_owned(), _removed_on_drop: Some(temporary) })
        })
    }

    /// The chart's directory. Unless a whole copy is kept for this period, `pull` unpacks one into the directory that
    /// it is given. An entry appears by one rename, so that no run sees half of one.
    pub fn chart(
        &self,
        (key, period): (String, u64),
        pull: impl FnOnce(&Path) -> Result<(), Error>,
    ) -> Result<PathBuf, Error> {
        let entry = self.directory.join(&key).join(period.to_string());
        if !is_whole(&entry) {
            let failed = || format!("cannot keep a chart in {}; set XDG_CACHE_HOME", self.directory.display());
            let incoming = TemporaryDirectory::new_in(&self.directory, "incoming-").with_context(failed)?;
            pull(incoming.path())?;
            admit(incoming.path(), &entry).with_context(failed)?;
            forget_old_periods(&self.directory.join(key), period);
        }
        Ok(entry.join(CHART))
    }
}

fn admit(incoming: &Path, entry: &Path) -> Result<()> {
    let mut unpacked = fs::read_dir(incoming)?.flatten().map(|each| each.path());
    let is_content = |path: &PathBuf| ["Chart.yaml", "HEAD"].iter().any(|name| path.join(name).is_file());
    let chart = unpacked.find(is_content).context("the archive has no Chart.yaml")?;
    let new = tempfile::tempdir_in(incoming)?;
    fs::rename(chart, new.path().join(CHART))?;
    fs::write(new.path().join(DIGEST), digest(&new.path().join(CHART))?)?;
    fs::create_dir_all(entry.parent().unwrap_or(entry))?;
    // Another run may have been first, or may come between any two of these steps.
    if !is_whole(entry) {
        let _ = fs::rename(entry, incoming.join(".damaged"));
        fs::rename(new.path(), entry).or_else(|error| if is_whole(entry) { Ok(()) } else { Err(error) })?;
    }
    Ok(())
}

fn is_whole(entry: &Path) -> bool {
    let recorded = fs::read_to_string(entry.join(DIGEST));
    recorded.is_ok_and(|recorded| digest(&entry.join(CHART)).is_ok_and(|found| found == recorded))
}

/// The period before this one stays, since a run that began in it may still be reading.
fn forget_old_periods(directory: &Path, period: u64) {
    for entry in fs::read_dir(directory).into_iter().flatten().flatten() {
        if entry.file_name().to_str().and_then(|name| name.parse::<u64>().ok()).is_some_and(|old| old + 1 < period) {
            // What cannot be removed only takes up room.
            let _ = fs::remove_dir_all(entry.path());
        }
    }
}
