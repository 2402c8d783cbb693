//! Patterns for paths of the repository, and for names.

use std::str::FromStr;

use globset::{GlobBuilder, GlobMatcher};

use crate::model::RepoPath;

#[derive(Clone, Debug)]
pub struct PathGlob(GlobMatcher);

impl PathGlob {
    /// Whether it matches the path, or a directory that holds it.
    pub fn covers(&self, path: &RepoPath) -> bool {
        path.ancestors().take_while(|path| !path.is_root()).any(|path| self.0.is_match(path.as_str()))
    }

    /// Whether it covers a directory, or all that is in it, as `vendor/**` does for `vendor`.
    pub fn holds(&self, directory: &RepoPath) -> bool {
        self.covers(directory) || self.0.glob().glob().ends_with("**") && self.covers(&directory.child("any"))
    }
}

impl FromStr for PathGlob {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let path = RepoPath::new(text).filter(|path| !path.is_root());
        let path =
            path.ok_or_else(|| format!("`{text}` is no path in the repository; write it like **/deploy.yaml"))?;
        let glob = GlobBuilder::new(path.as_str()).literal_separator(true).build();
        Ok(Self(glob.map_err(|error| error.to_string())?.compile_matcher()))
    }
}

/// `*` also matches the `/` and `:` in a kube context's name.
#[derive(Clone, Debug)]
pub struct NameGlob(GlobMatcher);

impl NameGlob {
    pub fn matches(&self, name: &str) -> bool {
        self.0.is_match(name)
    }

    pub fn as_str(&self) -> &str {
        self.0.glob().glob()
    }

    /// The name, unless it is a pattern.
    pub fn literal(&self) -> Option<&str> {
        Some(self.as_str()).filter(|text| !text.contains(['*', '?', '[', '{']))
    }
}

impl FromStr for NameGlob {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        Ok(Self(GlobBuilder::new(text).build().map_err(|error| error.to_string())?.compile_matcher()))
    }
}
