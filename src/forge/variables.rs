//! The environment variables that hold tokens and say where a CI job runs.

use std::collections::BTreeMap;

use crate::model::BadInput;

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

    /// The variable `name`, or else the file that `name_FILE` names.
    pub fn secret(&self, name: &str) -> Result<Option<String>, BadInput> {
        match (self.get(name), self.get(&format!("{name}_FILE"))) {
            (Some(secret), _) => Ok(Some(secret.to_owned())),
            // The path is not shown: it may be the secret itself, put in the wrong variable.
            (None, file) => (file.map(std::fs::read_to_string).transpose())
                .map_err(|error| BadInput(format!("cannot read the file that {name}_FILE names: {error}"))),
        }
    }
}
