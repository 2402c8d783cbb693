//! Paths inside a repository.

use std::fmt;
use std::sync::Arc;

use serde::{Serialize, Serializer};

/// A normalised, `/`-separated path from the repository's root. It cannot leave the repository.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct RepoPath(Arc<str>);

impl RepoPath {
    pub fn root() -> Self {
        Self::default()
    }

    /// `None` if the path is absolute or climbs out of the repository.
    pub fn new(path: &str) -> Option<Self> {
        Self::root().join(path)
    }

    /// A path as Argo CD and Flux read it: a leading `/` is the repository's root.
    pub fn from_root(path: &str) -> Option<Self> {
        Self::new(path.trim_start_matches('/'))
    }

    /// `None` if `relative` is absolute or climbs out of the repository.
    pub fn join(&self, relative: &str) -> Option<Self> {
        if relative.starts_with('/') {
            return None;
        }
        let mut parts: Vec<&str> = self.parts().collect();
        for part in relative.split('/') {
            match part {
                "" | "." => {}
                ".." => drop(parts.pop()?),
                name => parts.push(name),
            }
        }
        Some(Self(parts.join("/").into()))
    }

    /// The entry called `name` in this directory. `name` is one plain file name.
    pub fn child(&self, name: &str) -> Self {
        self.join(name).unwrap_or_else(|| self.clone())
    }

    /// The root is its own parent.
    pub fn parent(&self) -> Self {
        Self(self.0.rsplit_once('/').map_or("", |(parent, _)| parent).into())
    }

    /// Itself and each directory that holds it, up to the root.
    pub fn ancestors(&self) -> impl Iterator<Item = Self> + use<> {
        std::iter::successors(Some(self.clone()), |path| (!path.is_root()).then(|| path.parent()))
    }

    /// What follows `directory`, which must hold it.
    pub fn relative_to(&self, directory: &Self) -> &str {
        self.0.strip_prefix(&*directory.0).unwrap_or_default().trim_start_matches('/')
    }

    pub fn file_name(&self) -> &str {
        self.0.rsplit('/').next().unwrap_or_default()
    }

    pub fn extension(&self) -> Option<&str> {
        self.file_name().rsplit_once('.').map(|(_, extension)| extension)
    }

    pub fn parts(&self) -> impl Iterator<Item = &str> {
        self.0.split('/').filter(|part| !part.is_empty())
    }

    pub fn is_root(&self) -> bool {
        self.0.is_empty()
    }

    /// Whether this is `directory` or lies beneath it.
    pub fn is_within(&self, directory: &Self) -> bool {
        let rest = self.0.strip_prefix(&*directory.0);
        directory.is_root() || rest.is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
    }

    /// Empty for the root.
    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl fmt::Display for RepoPath {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(if self.is_root() { "." } else { &self.0 })
    }
}

impl Serialize for RepoPath {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

/// A place for a person to look.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct Location {
    pub file: RepoPath,
    /// Counted from 1.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub line: Option<usize>,
}

impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.line {
            Some(line) => write!(f, "{}:{line}", self.file),
            None => self.file.fmt(f),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn joins_and_normalises() {
        let prod = RepoPath::new("./overlays//prod/").unwrap();
        assert_eq!(prod.join("../../base").unwrap().as_str(), "base");
        assert_eq!(prod.join("../..").unwrap().to_string(), ".");
    }

    #[test]
    fn cannot_leave_the_repository() {
        assert_eq!(RepoPath::new("a/../../b"), None);
        assert_eq!(RepoPath::new("/etc"), None);
    }

    #[test]
    fn a_sibling_with_a_longer_name_is_not_within() {
        let prod = RepoPath::new("overlays/prod").unwrap();
        assert!(prod.child("size.yaml").is_within(&prod));
        assert!(prod.is_within(&RepoPath::root()));
        assert!(!RepoPath::new("overlays/prod-us").unwrap().is_within(&prod));
    }
}
