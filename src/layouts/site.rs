//! A place in a file that holds, or could hold, a size.

use std::collections::BTreeMap;

use anyhow::{Context, Result};
use serde_json::Value;

use crate::model::{FieldId, Location, RepoPath};
use crate::tree::{Edits, Tree};
use crate::yaml::{self, Key, Place};

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Site {
    pub file: RepoPath,
    pub place: Place,
}

pub type Sites<K = FieldId> = BTreeMap<K, Site>;

impl Site {
    pub fn new(file: &RepoPath, place: Place) -> Self {
        Self { file: file.clone(), place }
    }

    /// Where `key` goes in the values that start here.
    pub fn under(&self, key: &Place) -> Self {
        Self::new(&self.file, self.place.join(key.path.clone()))
    }

    /// Where the values start in which this is `key`.
    pub fn root_of(&self, key: &Place) -> Option<Self> {
        let path = self.place.path.strip_suffix(key.path.as_slice())?.to_vec();
        Some(Self::new(&self.file, Place { document: self.place.document, path }))
    }

    /// Whether the list items on the way to it exist.
    pub fn has_list(&self, tree: &Tree) -> bool {
        let length = self.place.path.iter().rposition(|step| matches!(step, Key::Index(_))).map_or(0, |last| last + 1);
        let item = Place::root(self.place.document).join(self.place.path.iter().take(length).cloned());
        tree.documents(&self.file).is_ok_and(|documents| item.get(&documents).is_some())
    }
}

/// So that each file is parsed once, however many sites it has.
pub fn by_file<T>(all: impl IntoIterator<Item = (Site, T)>) -> BTreeMap<RepoPath, Vec<(Place, T)>> {
    let mut files: BTreeMap<RepoPath, Vec<_>> = BTreeMap::new();
    for (Site { file, place }, item) in all {
        files.entry(file).or_default().push((place, item));
    }
    files
}

pub fn locations(tree: &Tree, sites: Sites) -> BTreeMap<FieldId, Location> {
    let mut found = BTreeMap::new();
    for (file, places) in by_file(sites.into_iter().map(|(id, site)| (site, id))) {
        let lines = yaml::lines(&tree.text(&file).unwrap_or_default(), places.iter().map(|(place, _)| place));
        found.extend(places.into_iter().zip(lines).map(|((_, id), line)| (id, Location { file: file.clone(), line })));
    }
    found
}

/// Sets each site, or removes it where there is no value. A file that is missing is made.
pub fn edit(tree: &Tree, values: impl IntoIterator<Item = (Site, Option<Value>)>) -> Result<Edits> {
    let mut edits = Edits::new();
    for (file, values) in by_file(values) {
        let settings = Vec::from_iter(values.iter().filter_map(|(place, value)| Some((place.clone(), value.clone()?))));
        let removals = values.iter().filter(|(_, value)| value.is_none()).map(|(place, _)| place);
        let text = if tree.is_file(&file) { tree.text(&file)? } else { String::new() };
        let text = yaml::set_all(&text, &settings).and_then(|text| yaml::remove_all(&text, removals));
        edits.insert(file.clone(), Some(text.with_context(|| file.to_string())?));
    }
    Ok(edits)
}
