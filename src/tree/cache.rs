//! Parsed files, within a memory budget, so that a base that many overlays share is parsed once.

use std::collections::HashMap;
use std::mem;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use serde_json::Value;

use crate::model::RepoPath;
use crate::yaml;

/// The cache holds two generations of about this size.
const GENERATION_BYTES: usize = 24 << 20;

/// A failure is kept too: one that is past a limit takes long to find.
pub type Parsed = Result<(Arc<[Value]>, Option<yaml::Ambiguity>), Arc<yaml::Error>>;

pub fn parse(text: &str) -> Parsed {
    yaml::values_and_ambiguity(text).map(|(documents, ambiguity)| (documents.into(), ambiguity)).map_err(Arc::new)
}

#[derive(PartialEq, Eq, Hash)]
pub enum FileKey {
    Path(RepoPath),
    Blob(git2::Oid),
    /// A commit's directory, the number of the edits over it, and the name of what was made from those.
    Derived(Option<git2::Oid>, u64, String),
}

/// What is used moves to the young generation. When that is full it becomes the old one, and the old one is dropped.
#[derive(Default)]
pub struct ParsedFiles(Mutex<Generations>);

#[derive(Default)]
struct Generations {
    young: Generation,
    young_bytes: usize,
    old: Generation,
}

type Generation = HashMap<FileKey, (Parsed, usize)>;

impl ParsedFiles {
    pub fn get_or<E>(&self, key: FileKey, make: impl FnOnce() -> Result<Parsed, E>) -> Result<Parsed, E> {
        let aged = {
            let mut generations = self.lock();
            if let Some((parsed, _)) = generations.young.get(&key) {
                return Ok(parsed.clone());
            }
            generations.old.remove(&key)
        };
        let (parsed, bytes) = match aged {
            Some(known) => known,
            None => {
                let parsed = make()?;
                let bytes = parsed.iter().flat_map(|(documents, _)| documents.iter()).map(weight).sum();
                (parsed, bytes)
            }
        };
        // Freed after the lock is released.
        let _evicted = self.lock().insert(key, parsed.clone(), bytes);
        Ok(parsed)
    }

    fn lock(&self) -> MutexGuard<'_, Generations> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Generations {
    /// Returns what no longer fits.
    fn insert(&mut self, key: FileKey, parsed: Parsed, bytes: usize) -> Generation {
        let mut evicted = Generation::new();
        if self.young_bytes + bytes > GENERATION_BYTES {
            evicted = mem::replace(&mut self.old, mem::take(&mut self.young));
            self.young_bytes = 0;
        }
        self.young_bytes += bytes;
        self.young.insert(key, (parsed, bytes));
        evicted
    }
}

/// Roughly the memory that a value takes, with the allocator's overhead and a map's spare room.
fn weight(value: &Value) -> usize {
    size_of::<Value>()
        + match value {
            Value::String(text) => text.len() + 16,
            Value::Array(items) => items.iter().map(weight).sum::<usize>() + 64,
            Value::Object(fields) => {
                fields.iter().map(|(key, value)| key.len() + 96 + weight(value)).sum::<usize>() + 192
            }
            _ => 0,
        }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn keeps_what_is_in_use_and_drops_the_rest() {
        let cache = ParsedFiles::default();
        let reads = std::cell::Cell::new(0);
        let key = |name: &str| FileKey::Path(RepoPath::new(name).unwrap());
        let read = |name: &str| {
            let text = || {
                reads.set(reads.get() + 1);
                Ok::<_, ()>(parse("a: 1"))
            };
            cache.get_or(key(name), text).unwrap().unwrap();
        };
        read("once");
        for round in 0..8 {
            read("base");
            cache.lock().insert(key(&round.to_string()), parse(""), GENERATION_BYTES / 2);
        }
        assert_eq!(reads.get(), 2);
        read("once");
        assert_eq!(reads.get(), 3);
    }
}
