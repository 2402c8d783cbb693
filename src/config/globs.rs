//! Patterns for paths of the repository.

use std::str::FromStr;

use globset::{GlobBuilder, GlobMatcher};

use crate::model::RepoPath;

#[derive(Clone, Debug)]
pub struct PathGlob(GlobMatcher);

impl PathGlob {
    /// Whether it matches the path, or a directory that holds it.
    pub fn covers(&self, path: &RepoPath) -> bool {
        let ancestors = std::iter::successors(Some(path.clone()), |path| Some(path.parent()));
        ancestors.take_while(|path| !path.is_root()).any(|path| self.0.is_match(path.as_str()))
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
