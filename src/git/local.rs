//! Fetching from and pushing to a repository on this machine.
//!
//! libgit2's own local transport repacks the whole history, takes no repository that has a working tree, and moves a
//! ref without checking it. Here the clone borrows the other's objects, and refs move under git's lock.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use anyhow::{Context, Result, bail};
use git2::{ErrorCode, ObjectType, Odb, Oid, Repository};

use super::remote::{Pushed, RefListing};

/// Lets the clone at `clone` read every object of `remote`.
pub fn borrow_objects(clone: &Path, remote: &Path) -> Result<()> {
    let objects = remote.join("objects");
    fs::write(clone.join("objects/info/alternates"), [objects.as_os_str().as_encoded_bytes(), b"\n"].concat())?;
    if remote.join("shallow").exists() {
        fs::copy(remote.join("shallow"), clone.join("shallow"))?;
    }
    Ok(())
}

pub fn list(remote: &Path) -> Result<RefListing> {
    let repository = open(remote)?;
    let mut refs = BTreeMap::new();
    for reference in repository.references()?.flatten() {
        if let (Ok(name), Some(target)) = (reference.name(), reference.target()) {
            refs.insert(name.to_owned(), target);
        }
    }
    let head = repository.find_reference("HEAD")?.symbolic_target()?.map(str::to_owned);
    Ok(RefListing { refs, head })
}

pub fn push(clone: &Repository, remote: &Path, name: &str, expected: Option<Oid>, new: Option<Oid>) -> Result<Pushed> {
    let repository = open(remote)?;
    if is_checked_out(&repository, name)? {
        bail!("{name} is checked out in {}; switch to another branch there", remote.display());
    }
    let update = || {
        if let Some(new) = new {
            copy(clone, &repository.odb()?, new)?;
        }
        let mut transaction = repository.transaction()?;
        transaction.lock_ref(name)?;
        if repository.refname_to_id(name).ok() != expected {
            return Ok(Pushed::Overtaken);
        }
        match new {
            Some(new) => transaction.set_target(name, new, None, "rightsizer")?,
            None => transaction.remove(name)?,
        }
        transaction.commit().map(|()| Pushed::Done)
    };
    match update() {
        Err(error) if error.code() == ErrorCode::Locked && moves_soon(&repository, name, expected) => {
            Ok(Pushed::Overtaken)
        }
        result => result.with_context(|| format!("cannot update {name} in {}", remote.display())),
    }
}

/// Tells another run's lock, which is held for an instant, from one that a crash has left.
fn moves_soon(repository: &Repository, name: &str, from: Option<Oid>) -> bool {
    (0..20).any(|_| {
        std::thread::sleep(std::time::Duration::from_millis(50));
        repository.refname_to_id(name).ok() != from
    })
}

fn open(remote: &Path) -> Result<Repository> {
    Repository::open(remote).with_context(|| format!("cannot open {}", remote.display()))
}

fn is_checked_out(repository: &Repository, name: &str) -> Result<bool> {
    let is_on =
        |checkout: &Repository| !checkout.is_bare() && checkout.head().is_ok_and(|head| head.name() == Ok(name));
    let names = repository.worktrees()?;
    let worktrees = names.iter().flatten().flatten().filter_map(|name| repository.find_worktree(name).ok());
    let mut linked = worktrees.filter_map(|worktree| Repository::open_from_worktree(&worktree).ok());
    Ok(is_on(repository) || linked.any(|checkout| is_on(&checkout)))
}

/// Copies an object after all that it refers to. A commit's parent came from the other side, and is there already.
fn copy(from: &Repository, to: &Odb<'_>, id: Oid) -> Result<(), git2::Error> {
    if to.exists(id) {
        return Ok(());
    }
    let object = from.find_object(id, None)?;
    if let Some(commit) = object.as_commit() {
        copy(from, to, commit.tree_id())?;
    }
    // An entry that is a commit is a submodule.
    for entry in object.as_tree().into_iter().flatten().filter(|entry| entry.kind() != Some(ObjectType::Commit)) {
        copy(from, to, entry.id())?;
    }
    let store = from.odb()?;
    let raw = store.read(id)?;
    to.write(raw.kind(), raw.data()).map(drop)
}
