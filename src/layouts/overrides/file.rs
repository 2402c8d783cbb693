//! The file itself.

use anyhow::{Context, Result, bail};

use super::beneath::BeneathObject;
use super::entry::{OverrideEntry, PatchTarget};
use super::listing::{Listing, overrides_path};
use crate::model::RepoPath;
use crate::tree::{Edits, Tree};
use crate::yaml;

const HEADER: &str = "\
# This file wins over the base and every patch: in an emergency, edit the sizes here.
# rightsizer keeps it up to date. Each `beneath` records the value that a size replaced;
# once someone raises that above both, rightsizer removes its own value.
";

pub struct Overrides {
    pub path: RepoPath,
    listing: Option<Listing>,
    /// The text, cut before each `---`.
    parts: Vec<Part>,
    line_end: &'static str,
}

struct Part {
    text: String,
    entry: Option<OverrideEntry>,
    /// Whether it holds more than comments.
    has_content: bool,
}

impl Overrides {
    /// A file that is missing, or that the kustomization does not list, has no entries.
    pub fn open(tree: &Tree, directory: &RepoPath) -> Result<Self> {
        let (path, listing) = (overrides_path(directory), Listing::read(tree, directory)?);
        let listed = listing.as_ref().is_some_and(|listing| listing.index.is_some());
        let existing = tree.is_file(&path).then(|| tree.text(&path)).transpose()?;
        if !listed && existing.as_ref().is_some_and(|text| !text.contains("rightsizer")) {
            bail!("{path} is someone else's file; rename it, since overrides go there");
        }
        let sample = match (&existing, &listing) {
            (Some(text), _) => text.clone(),
            (None, Some(listing)) => tree.text(&listing.file)?,
            (None, None) => String::new(),
        };
        let line_end = if sample.contains("\r\n") { "\r\n" } else { "\n" };
        let text = existing.filter(|_| listed).unwrap_or_else(|| HEADER.replace('\n', line_end));
        let parts =
            split(&text).into_iter().map(Part::parse).collect::<Result<_>>().with_context(|| path.to_string())?;
        Ok(Self { path, listing, parts, line_end })
    }

    pub fn entries(&self) -> impl Iterator<Item = &OverrideEntry> {
        self.parts.iter().filter_map(|part| part.entry.as_ref())
    }

    /// The entry that has the last word on an object.
    pub fn entry_for(&self, object: &BeneathObject) -> Option<&OverrideEntry> {
        self.entries().filter(|entry| entry.target.selects(&object.target)).last()
    }

    /// Replaces the entry with the same target, or adds one.
    pub fn put(&mut self, entry: OverrideEntry) -> Result<()> {
        let same = |part: &&mut Part| part.entry.as_ref().is_some_and(|old| old.target == entry.target);
        if let Some(Part { text, entry: Some(old), .. }) = self.parts.iter_mut().rev().find(same) {
            *text = entry.update_text(old, text).with_context(|| self.path.to_string())?;
            *old = entry;
        } else {
            let text = entry.to_text().replace('\n', self.line_end);
            self.parts.push(Part { text, entry: Some(entry), has_content: true });
        }
        Ok(())
    }

    pub fn remove(&mut self, target: &PatchTarget) {
        for (index, part) in self.parts.iter_mut().enumerate() {
            if part.entry.as_ref().is_some_and(|entry| entry.target == *target) {
                // A formatter may have joined the header to the first entry.
                let header = part
                    .text
                    .split_inclusive('\n')
                    .take_while(|line| index == 0 && line.trim_start_matches('\u{feff}').starts_with('#'));
                *part = Part { text: header.collect(), entry: None, has_content: false };
            }
        }
    }

    /// The file and its line in the kustomization. With the last entry, both go.
    pub fn edits(&self, tree: &Tree) -> Result<Edits> {
        let listing = self.listing.as_ref().with_context(|| format!("{} has no kustomization", self.path.parent()))?;
        let needed = self.parts.iter().any(|part| part.has_content);
        let mut text = String::new();
        for part in self.parts.iter().filter(|part| !part.text.is_empty()) {
            if !text.trim_start_matches('\u{feff}').is_empty() && !text.ends_with('\n') {
                text += self.line_end;
            }
            text += &part.text;
        }
        let mut edits = listing.edit(tree, needed)?;
        edits.insert(self.path.clone(), needed.then_some(text));
        Ok(edits)
    }
}

impl Part {
    fn parse(text: String) -> Result<Self> {
        let documents = yaml::values(&text)?;
        let entry = documents.first().map(OverrideEntry::parse).transpose()?.flatten();
        Ok(Self { has_content: documents.iter().any(|document| !document.is_null()), text, entry })
    }
}

fn split(text: &str) -> Vec<String> {
    let mut parts: Vec<String> = Vec::new();
    for line in text.split_inclusive('\n') {
        let starts_document =
            line.strip_prefix("---").is_some_and(|rest| rest.is_empty() || rest.starts_with(char::is_whitespace));
        match parts.last_mut() {
            Some(part) if !starts_document => *part += line,
            _ => parts.push(line.to_owned()),
        }
    }
    parts
}
