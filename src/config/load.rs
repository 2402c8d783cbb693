//! Finding and reading the config, with errors that name the line.

use std::path::Path;

use anyhow::Result;
use serde_json::Value;

use super::{Config, check, read};
use crate::model::{BadInput, RepoPath};
use crate::tree::Tree;
use crate::yaml::{self, Place};

pub const FILE_NAME: &str = ".rightsizer.yaml";
const OTHER_FILE_NAME: &str = ".rightsizer.yml";
pub const FILE_NAMES: [&str; 2] = [FILE_NAME, OTHER_FILE_NAME];

/// Reads `file` from disk, or else the repository's own config. With neither, the defaults apply.
pub fn load(tree: &Tree, file: Option<&Path>) -> Result<Config> {
    if let Some(file) = file {
        let text = std::fs::read_to_string(file)
            .map_err(|error| BadInput(format!("cannot read the config {}: {error}", file.display())))?;
        return parse(&text, &file.display().to_string());
    }
    match find(tree)? {
        Some(file) => load_from(tree, &file),
        None => {
            warn_of_missing_dot(tree);
            Ok(Config::default())
        }
    }
}

/// The defaults would apply without a word. A manifest of that name is no config, and gives no warning.
fn warn_of_missing_dot(tree: &Tree) {
    for name in FILE_NAMES {
        let file = RepoPath::root().child(name.trim_start_matches('.'));
        if tree.is_file(&file) && load_from(tree, &file).is_ok() {
            tracing::warn!("{file} is not read, so the defaults apply; rename it to {name}, or pass `--config {file}`");
        }
    }
}

/// Reads a config that is a file of the tree.
pub fn load_from(tree: &Tree, file: &RepoPath) -> Result<Config> {
    let text = tree.text(file).map_err(|error| BadInput(format!("cannot read the config {file}: {error:#}")))?;
    parse(&text, file.as_str())
}

/// The config at the repository's root, under either of its names.
pub fn find(tree: &Tree) -> Result<Option<RepoPath>> {
    let names = FILE_NAMES.map(|name| RepoPath::root().child(name));
    let mut present = names.into_iter().filter(|file| tree.is_file(file));
    match (present.next(), present.next()) {
        (Some(_), Some(_)) => {
            Err(BadInput(format!("both {FILE_NAME} and {OTHER_FILE_NAME} exist; keep one of them")).into())
        }
        (file, _) => Ok(file),
    }
}

/// `file_name` is only for errors, which are `BadInput`.
pub fn parse(text: &str, file_name: &str) -> Result<Config> {
    let documents =
        yaml::values(text).map_err(|error| BadInput(format!("{file_name}:{}: {}", error.line, error.message)))?;
    let mut written = documents.into_iter().enumerate().filter(|(_, document)| !document.is_null());
    let Some((document, mut value)) = written.next() else { return Ok(Config::default()) };
    if let Some((second, _)) = written.next() {
        let at = ConfigText { text, file_name, document: second }.position(&Place::root(0));
        return Err(BadInput(format!("{at}: the config is one YAML document; remove the `---` above")).into());
    }
    refuse_repeated_keys(text, file_name)?;
    if let Value::Object(keys) = &mut value {
        // As in Compose files, such keys hold anchors.
        keys.retain(|key, _| !key.starts_with("x-"));
    }
    let source = ConfigText { text, file_name, document };
    let config: Config = read::deserialize(&value).map_err(|problem| source.describe(&problem))?;
    check::check(&config).map_err(|problem| source.describe(&problem))?;
    Ok(config)
}

/// In a manifest the last of two equal keys wins. Here that would drop a person's setting without a word.
fn refuse_repeated_keys(text: &str, file_name: &str) -> Result<(), BadInput> {
    match serde_yaml::from_str::<serde_yaml::Value>(text.trim_start_matches('\u{feff}')) {
        Err(error) if error.to_string().contains("duplicate entry") => {
            Err(BadInput(format!("{file_name}: {error}; merge the two")))
        }
        _ => Ok(()),
    }
}

/// What is wrong, and where. A contradiction has a second place.
#[derive(Debug, thiserror::Error)]
#[error("{message}")]
pub(super) struct Problem {
    pub message: String,
    pub place: Option<Place>,
    pub other: Option<Place>,
}

impl Problem {
    pub fn new(place: Place, message: impl Into<String>) -> Self {
        Self { message: message.into(), place: Some(place), other: None }
    }

    pub fn against(self, other: Place) -> Self {
        Self { other: Some(other), ..self }
    }
}

struct ConfigText<'a> {
    text: &'a str,
    file_name: &'a str,
    document: usize,
}

impl ConfigText<'_> {
    fn describe(&self, problem: &Problem) -> BadInput {
        let root = Place::root(0);
        let place = problem.place.as_ref().unwrap_or(&root);
        let mut text = match place.to_string().as_str() {
            "" => format!("{}: {problem}", self.position(place)),
            key => format!("{}: {key}: {problem}", self.position(place)),
        };
        if let Some(other) = &problem.other {
            text += &format!("\n  {}: see {other}", self.position(other));
        }
        BadInput(text)
    }

    fn position(&self, place: &Place) -> String {
        let place = Place { document: self.document, path: place.path.clone() };
        match yaml::line(self.text, &place) {
            Some(line) => format!("{}:{line}", self.file_name),
            None => self.file_name.to_owned(),
        }
    }
}
