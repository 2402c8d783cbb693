//! One file for each render. Nothing here fails: what cannot be read or written is only rendered again.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::PathBuf;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::SystemTime;

use serde_json::Value;
use sha2::{Digest, Sha256};

const MAX_BYTES: u64 = 64 << 20;
/// What the smallest file takes on a disk.
const BLOCK_BYTES: u64 = 4096;

/// A folder of the user's cache. It may not exist yet.
pub fn user_directory(name: &str) -> Option<PathBuf> {
    let variable = |name| std::env::var_os(name).map(PathBuf::from).filter(|path| path.is_absolute());
    let base = variable("XDG_CACHE_HOME").or_else(|| Some(variable("HOME")?.join(".cache")))?;
    Some(base.join("rightsizer").join(name))
}

pub struct RenderStore {
    directory: PathBuf,
    max_bytes: u64,
    /// What may still be written before the folder is measured again.
    room: AtomicU64,
}

impl RenderStore {
    pub fn open() -> Option<Self> {
        Some(Self { directory: user_directory("renders")?, max_bytes: MAX_BYTES, room: AtomicU64::new(0) })
    }

    pub fn get(&self, key: &str) -> Option<Vec<Value>> {
        let path = self.directory.join(key);
        path.metadata().ok().filter(|found| found.is_file() && found.len() <= self.max_bytes)?;
        let file = File::open(path).ok()?;
        let text = io::read_to_string(&file).ok()?;
        let (_, json) = text.split_once('\n').filter(|(sum, json)| *sum == checksum(key, json))?;
        // Its time says when it was last used, unless the cache is read-only.
        let _ = file.set_modified(SystemTime::now());
        serde_json::from_str(json).ok()
    }

    pub fn put(&self, key: &str, objects: &[Value]) {
        if let Err(error) = self.write(key, objects) {
            tracing::debug!("a render is not kept in {}: {error}", self.directory.display());
        }
    }

    /// An entry appears by one rename, so that no other run sees half of one.
    fn write(&self, key: &str, objects: &[Value]) -> io::Result<()> {
        let json = serde_json::to_string(objects)?;
        let text = format!("{}\n{json}", checksum(key, &json));
        let (bytes, margin) = (on_disk(text.len() as u64), self.max_bytes / 8);
        let spare = margin.checked_sub(bytes).ok_or(io::ErrorKind::FileTooLarge)?;
        fs::create_dir_all(&self.directory)?;
        if self.room.try_update(Ordering::Relaxed, Ordering::Relaxed, |room| room.checked_sub(bytes)).is_err() {
            self.room.store(spare, Ordering::Relaxed);
            self.shrink_to(self.max_bytes - margin)?;
        }
        let mut file = tempfile::NamedTempFile::new_in(&self.directory)?;
        file.write_all(text.as_bytes())?;
        file.persist(self.directory.join(key))?;
        Ok(())
    }

    /// Removes what was used longest ago. So does a file that a killed run left go in the end.
    fn shrink_to(&self, mut bytes: u64) -> io::Result<()> {
        let measure = |entry: fs::DirEntry| {
            let found = entry.metadata().ok()?;
            Some((found.modified().ok()?, on_disk(found.len()), entry.path()))
        };
        let mut files = Vec::from_iter(fs::read_dir(&self.directory)?.flatten().filter_map(measure));
        files.sort();
        for (_, size, path) in files.into_iter().rev() {
            match bytes.checked_sub(size) {
                Some(left) => bytes = left,
                // Another run may have been first.
                None => drop(fs::remove_file(path)),
            }
        }
        Ok(())
    }
}

fn on_disk(length: u64) -> u64 {
    length.max(1).next_multiple_of(BLOCK_BYTES)
}

fn checksum(key: &str, json: &str) -> String {
    format!("{:x}", Sha256::new().chain_update(key).chain_update(json).finalize())
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use serde_json::json;
    use tempfile::TempDir;

    use super::*;

    /// With room for sixteen small entries.
    fn store(root: &TempDir) -> RenderStore {
        RenderStore { directory: root.path().join("renders"), max_bytes: 16 * BLOCK_BYTES, room: AtomicU64::new(0) }
    }

    #[test]
    fn a_damaged_or_misplaced_entry_is_missing() {
        let root = TempDir::new().unwrap();
        let (store, objects) = (store(&root), vec![json!({"cpu": "100m"})]);
        store.put("a", &objects);
        assert_eq!(store.get("a"), Some(objects));
        let text = fs::read_to_string(store.directory.join("a")).unwrap();
        for (key, text) in [("b", text.as_str()), ("a", &text.replace("100m", "900m")), ("a", &text[..70]), ("a", "")] {
            fs::write(store.directory.join(key), text).unwrap();
            assert_eq!(store.get(key), None);
        }
    }

    #[test]
    fn it_stays_within_its_limit_and_keeps_what_is_used() {
        let root = TempDir::new().unwrap();
        let store = store(&root);
        store.put("used", &[]);
        for index in 0..50 {
            store.put(&index.to_string(), &[]);
            let written = File::open(store.directory.join(index.to_string())).unwrap();
            written.set_modified(SystemTime::UNIX_EPOCH + Duration::from_secs(index)).unwrap();
            assert!(store.get("used").is_some() && fs::read_dir(&store.directory).unwrap().count() <= 16);
        }
        assert!(store.get("0").is_none() && store.get("49").is_some());
    }

    #[test]
    fn parallel_runs_see_whole_entries() {
        let (root, objects) = (TempDir::new().unwrap(), vec![json!("x".repeat(5000))]);
        let run = || {
            let store = store(&root);
            for _ in 0..50 {
                store.put("a", &objects);
                assert_eq!(store.get("a").as_ref(), Some(&objects));
            }
        };
        std::thread::scope(|scope| (0..3).for_each(|_| drop(scope.spawn(run))));
    }
}
