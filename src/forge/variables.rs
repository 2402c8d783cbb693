//! The environment variables that hold tokens and say where a CI job runs.

use std::collections::BTreeMap;

pub struct EnvVariables(BTreeMap<String, String>);

impl EnvVariables {
    pub fn from_env() -> Self {
        Self::of(std::env::vars_os().filter_map(|(name, value)| name.into_string().ok().zip(value.into_string().ok())))
    }

    pub fn of(pairs: impl IntoIterator<Item = (impl Into<String>, impl Into<String>)>) -> Self {
        Self(pairs.into_iter().map(|(name, value)| (name.into(), value.into())).collect())
    }

    /// A variable that is set and not blank. Workflows pass an input that was not given as an empty string, and a
    /// Secret made from a file ends in a newline.
    pub fn get(&self, name: &str) -> Option<&str> {
        self.0.get(name).map(|value| value.trim()).filter(|value| !value.is_empty())
    }
}
