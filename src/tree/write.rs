//! Writes edits to a working directory: all of them, or none.

use std::fs::{self, Permissions};
use std::io::{ErrorKind, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use tempfile::{Builder, TempPath};

use super::store::is_ordinary;
use super::{Edits, Tree};
use crate::model::RepoPath;
use crate::shutdown;

const STAGED_PREFIX: &str = ".rightsizer-";
const STAGED_SUFFIX: &str = ".staged";

/// Whether it is a file that [`write`] renames or removes before it returns.
pub fn is_staged(file: &RepoPath) -> bool {
    file.file_name().starts_with(STAGED_PREFIX) && file.file_name().ends_with(STAGED_SUFFIX)
}

/// One edit, with all that is needed to make or undo it by a rename.
struct Staged {
    path: RepoPath,
    destination: PathBuf,
    new: Option<TempPath>,
    old: Option<TempPath>,
}

/// Files keep their modes. An edit to a link changes the file that it points to, which must be inside `root`.
pub fn write(root: &Path, edits: &Edits) -> Result<()> {
    shutdown::uninterrupted(|| write_or_undo(root, edits))
}

fn write_or_undo(root: &Path, edits: &Edits) -> Result<()> {
    let tree = Tree::working(root)?;
    let mut new_directories = Vec::new();
    let staged = edits.iter().map(|(path, text)| {
        let real = tree.inside(path)?;
        stage(root, real, text.as_deref(), &mut new_directories).with_context(|| cannot_write(path))
    });
    let outcome = staged.collect::<Result<Vec<_>>>().and_then(put_in_place);
    if outcome.is_err() {
        for directory in new_directories.iter().rev() {
            // An empty directory that stays behind is no change to git.
            let _ = fs::remove_dir(directory);
        }
    }
    outcome
}

fn cannot_write(path: &RepoPath) -> String {
    format!("cannot write {path}, so the files that go with it are unchanged too")
}

fn stage(root: &Path, path: RepoPath, text: Option<&str>, new_directories: &mut Vec<PathBuf>) -> Result<Staged> {
    ensure!(path.parts().all(is_ordinary), "it is inside .git");
    let (directory, destination) = (root.join(path.parent().as_str()), root.join(path.as_str()));
    let mode = match fs::metadata(&destination) {
        Ok(found) => {
            ensure!(found.is_file(), "it is not a file");
            ensure!(!found.permissions().readonly(), "it is read-only; make it writable");
            Some(found.permissions())
        }
        Err(error) if error.kind() == ErrorKind::NotFound => None,
        Err(error) => return Err(error.into()),
    };
    if text.is_some() {
        let missing: Vec<&Path> = directory.ancestors().take_while(|ancestor| !ancestor.exists()).collect();
        new_directories.extend(missing.into_iter().rev().map(Path::to_owned));
        fs::create_dir_all(&directory)?;
    }
    let new = text.map(|text| temporary(&directory, text.as_bytes(), mode.as_ref())).transpose()?;
    let old = mode.map(|mode| temporary(&directory, &fs::read(&destination)?, Some(&mode))).transpose()?;
    Ok(Staged { path, destination, new, old })
}

fn temporary(directory: &Path, bytes: &[u8], mode: Option<&Permissions>) -> std::io::Result<TempPath> {
    // The umask narrows this, as for any new file.
    let mut builder = Builder::new();
    builder.prefix(STAGED_PREFIX).suffix(STAGED_SUFFIX).permissions(Permissions::from_mode(0o666));
    let mut file = builder.tempfile_in(directory)?;
    if let Some(mode) = mode {
        file.as_file().set_permissions(mode.clone())?;
    }
    file.write_all(bytes)?;
    Ok(file.into_temp_path())
}

fn put_in_place(mut staged: Vec<Staged>) -> Result<()> {
    // New files first and removals last, so that wherever SIGKILL falls, no kustomization names a missing file.
    staged.sort_by_key(|edit| (edit.new.is_none(), edit.old.is_some()));
    let mut done: Vec<Staged> = Vec::new();
    for mut edit in staged {
        if let Err(cause) = replace(&edit.destination, edit.new.take()) {
            for undone in done.into_iter().rev() {
                replace(&undone.destination, undone.old).with_context(|| {
                    format!("cannot write {} ({cause}), nor put {} back; restore it with git", edit.path, undone.path)
                })?;
            }
            return Err(cause).with_context(|| cannot_write(&edit.path));
        }
        done.push(edit);
    }
    Ok(())
}

fn replace(destination: &Path, content: Option<TempPath>) -> std::io::Result<()> {
    match content {
        Some(content) => Ok(content.persist(destination)?),
        None if destination.exists() => fs::remove_file(destination),
        None => Ok(()),
    }
}
