//! Copies part of a tree to a scratch directory, for another program to read.

use std::borrow::Borrow;
use std::collections::BTreeSet;
use std::fs;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use super::Tree;
use crate::model::RepoPath;

impl Tree {
    /// Each path keeps its place beneath `into`. A directory brings all that it holds, and a path with nothing at it
    /// is left out, for the program to report. Links stay links, since kustomize judges a file by where it really is.
    pub fn export(&self, paths: impl IntoIterator<Item = impl Borrow<RepoPath>>, into: &Path) -> Result<()> {
        let mut written = BTreeSet::new();
        for path in paths {
            let path = path.borrow();
            let files = if self.is_dir(path) { self.walk(path) } else { vec![path.clone()] };
            for file in files {
                self.export_file(&file, into, &mut written)?;
            }
        }
        Ok(())
    }

    fn export_file(&self, path: &RepoPath, into: &Path, written: &mut BTreeSet<RepoPath>) -> Result<()> {
        let real = self.inside(path)?;
        if !self.is_file(&real) {
            return Ok(());
        }
        let failed = || format!("cannot copy {path} to a temporary directory");
        let mut links = Vec::new();
        self.follow(path, &mut links);
        for (link, target) in links.iter().filter(|(link, _)| written.insert(link.clone())) {
            let relative = format!("{}{target}", "../".repeat(link.parent().parts().count()));
            place(into, link).and_then(|at| symlink(relative, at)).with_context(failed)?;
        }
        if written.insert(real.clone()) {
            let bytes = self.bytes(&real)?;
            place(into, &real).and_then(|at| fs::write(at, bytes)).with_context(failed)?;
        }
        Ok(())
    }
}

fn place(into: &Path, path: &RepoPath) -> std::io::Result<PathBuf> {
    fs::create_dir_all(into.join(path.parent().as_str()))?;
    Ok(into.join(path.as_str()))
}
