//! The file's line in the kustomization's `transformers`.

use anyhow::{Context, Result};
use serde_json::Value;

use crate::model::{App, RepoPath};
use crate::render;
use crate::tree::{Edits, Tree};
use crate::yaml::{self, Place};

const NAME: &str = "rightsized.yaml";

pub fn overrides_path(directory: &RepoPath) -> RepoPath {
    directory.child(NAME)
}

/// The app's `rightsized.yaml`, if it is there. This reads no file.
pub fn overrides_file(tree: &Tree, app: &App) -> Option<RepoPath> {
    Some(overrides_path(&app.source.directory()?.path)).filter(|file| tree.is_file(file))
}

/// The tree as it would be if the directory had no overrides.
pub fn without_overrides(tree: &Tree, directory: &RepoPath) -> Result<Tree> {
    Ok(tree.with(&unlist(tree, directory)?))
}

/// Takes the file out of a kustomization that names it although it is not there.
pub fn unlist_if_missing(tree: &Tree, directory: &RepoPath) -> Result<Edits> {
    if tree.is_file(&overrides_path(directory)) { Ok(Edits::new()) } else { unlist(tree, directory) }
}

fn unlist(tree: &Tree, directory: &RepoPath) -> Result<Edits> {
    Listing::read(tree, directory)?.map_or(Ok(Edits::new()), |listing| listing.edit(tree, false))
}

pub struct Listing {
    pub file: RepoPath,
    place: Place,
    length: usize,
    /// Where it names the overrides.
    pub index: Option<usize>,
}

impl Listing {
    pub fn read(tree: &Tree, directory: &RepoPath) -> Result<Option<Self>> {
        let Some(file) = render::kustomization_file(tree, directory) else { return Ok(None) };
        let documents = tree.documents(&file)?;
        let document = documents.iter().position(|document| !document.is_null()).unwrap_or(0);
        let listed = documents.get(document).map_or(&[][..], |each| yaml::list(&each["transformers"]));
        let ours = Some(overrides_path(directory));
        let index = listed.iter().map(Value::as_str).position(|item| item.and_then(|it| directory.join(it)) == ours);
        Ok(Some(Self { file, place: Place::root(document).field("transformers"), length: listed.len(), index }))
    }

    pub fn edit(&self, tree: &Tree, listed: bool) -> Result<Edits> {
        let text = || tree.text(&self.file);
        let edited = match (self.index, listed) {
            (None, true) => yaml::append(&text()?, &self.place, &NAME.into()),
            (Some(_), false) if self.length == 1 => yaml::remove(&text()?, &self.place),
            (Some(index), false) => yaml::remove(&text()?, &self.place.index(index)),
            _ => return Ok(Edits::new()),
        };
        let file = tree.real(&self.file);
        Ok(Edits::from([(file, Some(edited.with_context(|| self.file.to_string())?))]))
    }
}
