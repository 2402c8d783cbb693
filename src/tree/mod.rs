//! The files of a working directory or a commit, with edits laid over them.
//!
//! Nothing outside the tree can be reached through it: links are followed only while they stay inside, and `.git`
//! is not part of it. Directories are listed once, when first needed, so open a new tree after writing.

mod cache;
mod export;
mod ignore;
mod store;
#[cfg(test)]
mod tests;
mod write;

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, OnceLock};

use anyhow::{Context, Result, anyhow, bail};
use serde_json::Value;

use self::cache::Parsed;
pub use self::ignore::Ignored;
pub use self::store::Refused;
use self::store::{DirEntry, Store};
pub use self::write::{is_staged, write};
use crate::model::RepoPath;
use crate::yaml;

/// As many as Linux follows in one path.
const MAX_LINKS: usize = 40;

/// The new text of each file. `None` deletes it.
pub type Edits = BTreeMap<RepoPath, Option<String>>;

/// Cheap to clone.
#[derive(Clone)]
pub struct Tree {
    store: Arc<Store>,
    /// Later ones win.
    layers: Arc<[Arc<EditedFiles>]>,
    /// Tells these layers from all others. It is 0 for none.
    serial: u64,
    files: Arc<OnceLock<Vec<RepoPath>>>,
}

/// Keyed by paths with no link in them.
type EditedFiles = BTreeMap<RepoPath, Option<Edited>>;

struct Edited {
    text: String,
    parsed: OnceLock<Parsed>,
}

impl Default for Tree {
    fn default() -> Self {
        Self::over(Store::empty())
    }
}

impl Tree {
    /// The directory need not be a git repository, and may lie inside one.
    pub fn working(root: &Path) -> Result<Self> {
        Store::directory(root).map(Self::over)
    }

    /// The id may also be that of one of a commit's directories.
    pub fn commit(git_dir: &Path, commit: git2::Oid) -> Result<Self> {
        Store::commit(git_dir, commit).map(Self::over)
    }

    /// Another commit of this commit's repository. A file that is the same in both is parsed once.
    pub fn at(&self, commit: git2::Oid) -> Result<Self> {
        self.store.at(commit).map(Self::over)
    }

    #[cfg(test)]
    pub fn memory(files: impl IntoIterator<Item = (impl AsRef<str>, impl AsRef<str>)>) -> Self {
        let edits = files
            .into_iter()
            .map(|(path, text)| (RepoPath::new(path.as_ref()).unwrap(), Some(text.as_ref().to_owned())));
        Self::default().with(&edits.collect())
    }

    fn over(store: Store) -> Self {
        Self { store: Arc::new(store), layers: Arc::new([]), serial: 0, files: Arc::default() }
    }

    /// An edit to a link changes the file that it points to, as [`write`] does.
    pub fn with(&self, edits: &Edits) -> Self {
        if edits.is_empty() {
            return self.clone();
        }
        let edited = |text: &String| Edited { text: text.clone(), parsed: OnceLock::new() };
        let layer = edits.iter().filter_map(|(path, text)| Some((self.resolve(path)?, text.as_ref().map(edited))));
        let layers = self.layers.iter().cloned().chain([Arc::new(layer.collect())]).collect();
        static NEXT: AtomicU64 = AtomicU64::new(1);
        Self { store: self.store.clone(), layers, serial: NEXT.fetch_add(1, Ordering::Relaxed), files: Arc::default() }
    }

    /// The same place by a path with no link in it, whether or not anything is there. `None` if a link leaves the
    /// tree or goes in a circle.
    pub fn resolve(&self, path: &RepoPath) -> Option<RepoPath> {
        self.follow(path, &mut Vec::new())
    }

    /// Adds each link on the way to `links`, with the place that it names.
    fn follow(&self, path: &RepoPath, links: &mut Vec<(RepoPath, RepoPath)>) -> Option<RepoPath> {
        let mut path = path.clone();
        while let Some((link, target)) = self.store.first_link(&path) {
            if links.len() == MAX_LINKS {
                return None;
            }
            let target = link.parent().join(&target)?;
            path = target.join(path.relative_to(&link))?;
            links.push((link, target));
        }
        Some(path)
    }

    /// [`Self::resolve`], with the reason for a refusal.
    pub fn inside(&self, path: &RepoPath) -> Result<RepoPath, Refused> {
        self.resolve(path).ok_or_else(|| {
            Refused(format!("{path} goes through a link that leaves the repository or loops; commit the file itself"))
        })
    }

    fn edit(&self, real: &RepoPath) -> Option<&Option<Edited>> {
        self.layers.iter().rev().find_map(|layer| layer.get(real))
    }

    /// The files that edits put beneath a directory.
    fn edited_within<'a>(&'a self, real: &RepoPath) -> impl Iterator<Item = &'a RepoPath> {
        let beneath = self.layers.iter().flat_map(move |layer| {
            let sharing_prefix = layer.range(real.clone()..).map(|(path, _)| path);
            sharing_prefix.take_while(move |path| path.as_str().starts_with(real.as_str()))
        });
        beneath.filter(move |path| *path != real && path.is_within(real) && matches!(self.edit(path), Some(Some(_))))
    }

    pub fn is_file(&self, path: &RepoPath) -> bool {
        self.resolve(path).is_some_and(|real| match self.edit(&real) {
            Some(edit) => edit.is_some(),
            None => matches!(self.store.entry(&real), Ok(Some(DirEntry::File(_)))),
        })
    }

    pub fn is_chart(&self, directory: &RepoPath) -> bool {
        self.is_file(&directory.child("Chart.yaml"))
    }

    /// Whether it is a chart's own `values.yaml`.
    pub fn is_chart_defaults(&self, file: &RepoPath) -> bool {
        file.file_name() == "values.yaml" && self.is_chart(&file.parent())
    }

    /// Where its links lead, or the path itself if that is nowhere in the repository.
    pub fn real(&self, path: &RepoPath) -> RepoPath {
        self.resolve(path).unwrap_or_else(|| path.clone())
    }

    pub fn is_dir(&self, path: &RepoPath) -> bool {
        self.resolve(path).is_some_and(|real| {
            real.is_root()
                || matches!(self.store.entry(&real), Ok(Some(DirEntry::Directory(_))))
                || self.edited_within(&real).next().is_some()
        })
    }

    /// The files, directories and links directly in a directory, sorted. Git-ignored ones are among them.
    pub fn list(&self, directory: &RepoPath) -> Vec<RepoPath> {
        let Some(real) = self.resolve(directory) else { return Vec::new() };
        let listing = self.store.listing(&real).ok().flatten().unwrap_or_default();
        let stored =
            listing.keys().map(|name| &**name).filter(|name| !matches!(self.edit(&real.child(name)), Some(None)));
        let depth = real.parts().count();
        let names: BTreeSet<&str> =
            stored.chain(self.edited_within(&real).filter_map(|path| path.parts().nth(depth))).collect();
        names.into_iter().map(|name| directory.child(name)).collect()
    }

    /// Every file beneath a directory, git-ignored or not, by its path through any links. A link that leaves the
    /// tree is listed as a file, so that reading it says so. A directory is entered once.
    pub fn walk(&self, directory: &RepoPath) -> Vec<RepoPath> {
        let (mut files, mut entered, mut pending) = (Vec::new(), BTreeSet::new(), vec![directory.clone()]);
        while let Some(directory) = pending.pop() {
            if !entered.insert(self.resolve(&directory)) {
                continue;
            }
            for path in self.list(&directory) {
                if self.is_dir(&path) {
                    pending.push(path);
                } else if self.is_file(&path) || self.resolve(&path).is_none() {
                    files.push(path);
                }
            }
        }
        files.sort();
        files
    }

    /// Every file, sorted, except git-ignored ones and those of nested repositories. Links to directories are not
    /// entered.
    pub fn files(&self) -> &[RepoPath] {
        self.files.get_or_init(|| {
            let edited = self.layers.iter().flat_map(|layer| layer.keys());
            let mut files: Vec<RepoPath> =
                self.store.files().iter().chain(edited).filter(|path| self.is_file(path)).cloned().collect();
            files.sort();
            files.dedup();
            files
        })
    }

    pub fn bytes(&self, path: &RepoPath) -> Result<Vec<u8>> {
        let real = self.inside(path)?;
        match self.edit(&real) {
            Some(Some(edited)) => Ok(edited.text.clone().into_bytes()),
            Some(None) => bail!("{path} does not exist"),
            None => self.store.read(&real),
        }
    }

    /// With its byte order mark and line ends as they are.
    pub fn text(&self, path: &RepoPath) -> Result<String> {
        String::from_utf8(self.bytes(path)?).ok().with_context(|| format!("{path} is not UTF-8 text; save it as UTF-8"))
    }

    /// The file's YAML or JSON documents, as [`yaml::values`] gives them.
    pub fn documents(&self, path: &RepoPath) -> Result<Arc<[Value]>> {
        self.documents_and_ambiguity(path).map(|(documents, _)| documents)
    }

    /// What `make` makes of this tree, kept for a while beside the parsed files. `name` stands for all else that it
    /// depends on.
    pub fn derived<E>(&self, name: String, make: impl FnOnce() -> Result<Vec<Value>, E>) -> Result<Arc<[Value]>, E> {
        let kept = self.store.derived(self.serial, name, || Ok(Ok((make()?.into(), None))))?;
        Ok(kept.map(|(values, _)| values).unwrap_or_default())
    }

    pub fn documents_and_ambiguity(&self, path: &RepoPath) -> Result<(Arc<[Value]>, Option<yaml::Ambiguity>)> {
        let real = self.inside(path)?;
        let parsed = match self.edit(&real) {
            Some(Some(edited)) => edited.parsed.get_or_init(|| cache::parse(&edited.text)).clone(),
            Some(None) => bail!("{path} does not exist"),
            None => self.store.parsed(&real, || self.text(&real))?,
        };
        parsed.map_err(|error| describe(path, &error))
    }
}

fn describe(path: &RepoPath, error: &yaml::Error) -> anyhow::Error {
    let message = format!("{path}:{}: {}", error.line, error.message);
    if error.is_limit() { Refused(message).into() } else { anyhow!(message) }
}
