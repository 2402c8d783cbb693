//! Where a tree's files are kept: on disk or in a commit. Paths here have no link in them.

use std::collections::{BTreeMap, HashMap};
use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError, RwLock};

use anyhow::{Context, Result, bail};
use git2::{FileMode, Oid, Repository};

use super::cache::{FileKey, Parsed, ParsedFiles, parse};
use super::ignore::Ignored;
use crate::model::{BadInput, RepoPath};

pub const MAX_FILE_BYTES: u64 = 32 << 20;

/// Input that must not be handed to another program either: it is past a limit, or leaves the tree.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{0}")]
pub struct Refused(pub String);

/// Ids are those of a commit's objects.
#[derive(Clone)]
pub enum DirEntry {
    File(Option<Oid>),
    Directory(Option<Oid>),
    Link(Arc<str>),
}

type DirListing = BTreeMap<Box<str>, DirEntry>;

enum Backend {
    Empty,
    Disk(PathBuf),
    Commit { repository: Arc<Mutex<Repository>>, root: Oid },
}

pub struct Store {
    backend: Backend,
    listings: RwLock<HashMap<Box<str>, Arc<DirListing>>>,
    files: OnceLock<Vec<RepoPath>>,
    cache: Arc<ParsedFiles>,
}

impl Store {
    fn new(backend: Backend) -> Self {
        Self { backend, listings: RwLock::default(), files: OnceLock::new(), cache: Arc::default() }
    }

    pub fn empty() -> Self {
        Self::new(Backend::Empty)
    }

    pub fn directory(root: &Path) -> Result<Self> {
        let opened = root.read_dir().and_then(|_| root.canonicalize());
        let root =
            opened.map_err(|cause| BadInput(format!("cannot read the directory {}: {cause}", root.display())))?;
        Ok(Self::new(Backend::Disk(root)))
    }

    pub fn commit(git_dir: &Path, commit: Oid) -> Result<Self> {
        let repository = Repository::open(git_dir)
            .with_context(|| format!("cannot open the git repository at {}", git_dir.display()))?;
        Self::of_commit(Arc::new(Mutex::new(repository)), commit)
    }

    pub fn at(&self, commit: Oid) -> Result<Self> {
        let Backend::Commit { repository, .. } = &self.backend else { bail!("a working directory has no commits") };
        Ok(Self { cache: self.cache.clone(), ..Self::of_commit(repository.clone(), commit)? })
    }

    fn of_commit(repository: Arc<Mutex<Repository>>, commit: Oid) -> Result<Self> {
        let tree_of =
            |repository: &Repository| Ok::<_, git2::Error>(repository.find_object(commit, None)?.peel_to_tree()?.id());
        let root = tree_of(&lock(&repository)).with_context(|| format!("cannot read commit {commit}"))?;
        Ok(Self::new(Backend::Commit { repository, root }))
    }

    pub fn listing(&self, directory: &RepoPath) -> Result<Option<Arc<DirListing>>> {
        self.listing_at(directory.as_str())
    }

    /// `None` unless there is a directory, reached through directories alone.
    fn listing_at(&self, directory: &str) -> Result<Option<Arc<DirListing>>> {
        if let Some(known) = self.listed(directory) {
            return Ok(Some(known));
        }
        let mut listing = self.load("", None)?;
        let mut end = 0;
        for name in directory.split('/').filter(|name| !name.is_empty()) {
            let Some(&DirEntry::Directory(id)) = listing.get(name) else { return Ok(None) };
            end += name.len();
            listing = self.load(directory.get(..end).unwrap_or(directory), id)?;
            end += 1;
        }
        Ok(Some(listing))
    }

    fn listed(&self, directory: &str) -> Option<Arc<DirListing>> {
        self.listings.read().unwrap_or_else(PoisonError::into_inner).get(directory).cloned()
    }

    fn load(&self, directory: &str, id: Option<Oid>) -> Result<Arc<DirListing>> {
        if let Some(known) = self.listed(directory) {
            return Ok(known);
        }
        let listing = match (&self.backend, id) {
            (Backend::Disk(root), _) => list_disk(&root.join(directory)),
            (Backend::Commit { repository, root }, None) if directory.is_empty() => list_git(&lock(repository), *root),
            (Backend::Commit { repository, .. }, Some(id)) => list_git(&lock(repository), id),
            _ => Ok(DirListing::new()),
        };
        let mut listing = listing.with_context(|| format!("cannot list the directory {directory}/"))?;
        listing.retain(|name, _| is_ordinary(name));
        let listing = Arc::new(listing);
        self.listings.write().unwrap_or_else(PoisonError::into_inner).insert(directory.into(), listing.clone());
        Ok(listing)
    }

    pub fn entry(&self, path: &RepoPath) -> Result<Option<DirEntry>> {
        let (parent, name) = split(path.as_str());
        Ok(self.listing_at(parent)?.and_then(|listing| listing.get(name).cloned()))
    }

    /// The first link on the way to `path`, and its text.
    pub fn first_link(&self, path: &RepoPath) -> Option<(RepoPath, Arc<str>)> {
        let mut prefix = path.as_str();
        loop {
            let (parent, name) = split(prefix);
            match self.listing_at(parent).ok()? {
                None => prefix = parent,
                Some(listing) => {
                    let DirEntry::Link(target) = listing.get(name)? else { return None };
                    return Some((RepoPath::new(prefix)?, target.clone()));
                }
            }
        }
    }

    /// Files and links, in no order.
    pub fn files(&self) -> &[RepoPath] {
        self.files.get_or_init(|| {
            let ignored = match &self.backend {
                Backend::Disk(root) => Some(Ignored::open(root)),
                _ => None,
            };
            let (mut files, mut pending) = (Vec::new(), vec![RepoPath::root()]);
            while let Some(directory) = pending.pop() {
                let listing = self.listing(&directory).unwrap_or_else(|error| {
                    tracing::warn!("{error:#}; it is not searched for apps");
                    None
                });
                for (name, entry) in listing.iter().flat_map(|listing| listing.iter()) {
                    let (path, is_directory) = (directory.child(name), matches!(entry, DirEntry::Directory(_)));
                    if !ignored.as_ref().is_some_and(|ignored| ignored.contains(&path, is_directory)) {
                        (if is_directory { &mut pending } else { &mut files }).push(path);
                    }
                }
            }
            files
        })
    }

    pub fn read(&self, path: &RepoPath) -> Result<Vec<u8>> {
        let bytes = match (self.entry(path)?, &self.backend) {
            (Some(DirEntry::File(Some(id))), Backend::Commit { repository, .. }) => read_git(&lock(repository), id),
            (Some(DirEntry::File(_)), Backend::Disk(root)) => read_disk(&root.join(path.as_str())),
            (Some(DirEntry::Directory(_)), _) => bail!("{path} is a directory, not a file"),
            _ => bail!("{path} does not exist"),
        };
        let too_large =
            || Refused(format!("{path} is larger than the limit of {} MiB for a file", MAX_FILE_BYTES >> 20));
        Ok(bytes.with_context(|| format!("cannot read {path}"))?.ok_or_else(too_large)?)
    }

    pub fn parsed(&self, path: &RepoPath, text: impl FnOnce() -> Result<String>) -> Result<Parsed> {
        let key = match self.entry(path)? {
            Some(DirEntry::File(Some(id))) => FileKey::Blob(id),
            _ => FileKey::Path(path.clone()),
        };
        self.cache.get_or(key, || Ok(parse(&text()?)))
    }

    pub fn derived<E>(&self, edits: u64, name: String, make: impl FnOnce() -> Result<Parsed, E>) -> Result<Parsed, E> {
        let root = if let Backend::Commit { root, .. } = self.backend { Some(root) } else { None };
        self.cache.get_or(FileKey::Derived(root, edits, name), make)
    }
}

/// `.git` holds credentials and hooks, and a commit made by hand can hold names that no directory can.
pub fn is_ordinary(name: &str) -> bool {
    !name.eq_ignore_ascii_case(".git") && !matches!(name, "" | "." | "..") && !name.contains('/')
}

fn split(path: &str) -> (&str, &str) {
    path.rsplit_once('/').unwrap_or(("", path))
}

fn lock(repository: &Mutex<Repository>) -> MutexGuard<'_, Repository> {
    repository.lock().unwrap_or_else(PoisonError::into_inner)
}

fn list_disk(directory: &Path) -> Result<DirListing> {
    let mut listing = DirListing::new();
    for item in directory.read_dir()? {
        let item = item?;
        let entry = match item.file_type()? {
            kind if kind.is_file() => DirEntry::File(None),
            kind if kind.is_dir() => DirEntry::Directory(None),
            kind if kind.is_symlink() => DirEntry::Link(item.path().read_link()?.to_string_lossy().into()),
            _ => continue,
        };
        // YAML is UTF-8, so nothing can refer to any other name.
        if let Ok(name) = item.file_name().into_string() {
            listing.insert(name.into(), entry);
        }
    }
    Ok(listing)
}

fn list_git(repository: &Repository, tree: Oid) -> Result<DirListing> {
    let mut listing = DirListing::new();
    for item in &repository.find_tree(tree)? {
        let entry = match item.filemode() {
            mode if mode == i32::from(FileMode::Tree) => DirEntry::Directory(Some(item.id())),
            // A submodule is an empty directory, as in a fresh clone.
            mode if mode == i32::from(FileMode::Commit) => DirEntry::Directory(None),
            mode if mode == i32::from(FileMode::Link) => {
                DirEntry::Link(String::from_utf8_lossy(&read_git(repository, item.id())?.unwrap_or_default()).into())
            }
            _ => DirEntry::File(Some(item.id())),
        };
        if let Ok(name) = item.name() {
            listing.insert(name.into(), entry);
        }
    }
    Ok(listing)
}

/// `None` if the file is too large.
fn read_disk(file: &Path) -> Result<Option<Vec<u8>>> {
    let file = std::fs::File::open(file)?;
    let size = file.metadata()?.len();
    if size > MAX_FILE_BYTES {
        return Ok(None);
    }
    let mut bytes = Vec::with_capacity(size as usize + 1);
    file.take(MAX_FILE_BYTES).read_to_end(&mut bytes)?;
    Ok(Some(bytes))
}

/// `None` if the file is too large.
fn read_git(repository: &Repository, blob: Oid) -> Result<Option<Vec<u8>>> {
    if repository.odb()?.read_header(blob)?.0 as u64 > MAX_FILE_BYTES {
        return Ok(None);
    }
    Ok(Some(repository.find_blob(blob)?.content().to_vec()))
}
