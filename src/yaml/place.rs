//! Addresses of values in a file.

use std::fmt;

use serde_json::Value;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Key {
    Field(String),
    Index(usize),
    /// That document of the YAML or JSON which this string holds.
    Embedded(usize),
}

/// A value as a reader sees it, after aliases and merge keys.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Place {
    /// From 0; empty documents count.
    pub document: usize,
    pub path: Vec<Key>,
}

impl Place {
    pub fn root(document: usize) -> Self {
        Self { document, path: Vec::new() }
    }

    pub fn field(&self, name: impl Into<String>) -> Self {
        self.join([Key::Field(name.into())])
    }

    pub fn index(&self, index: usize) -> Self {
        self.join([Key::Index(index)])
    }

    pub fn embedded(&self, document: usize) -> Self {
        self.join([Key::Embedded(document)])
    }

    pub fn join(&self, keys: impl IntoIterator<Item = Key>) -> Self {
        Self { document: self.document, path: self.path.iter().cloned().chain(keys).collect() }
    }

    /// `None` for a document's root.
    pub fn parent(&self) -> Option<Self> {
        let (_, path) = self.path.split_last()?;
        Some(Self { document: self.document, path: path.to_vec() })
    }

    /// The value here, among the `documents` of a file.
    pub fn get(&self, documents: &[Value]) -> Option<Value> {
        follow(documents.get(self.document)?, &self.path)
    }
}

fn follow(value: &Value, path: &[Key]) -> Option<Value> {
    let Some((key, rest)) = path.split_first() else { return Some(value.clone()) };
    match key {
        Key::Field(name) => follow(value.get(name)?, rest),
        Key::Index(index) => follow(value.get(index)?, rest),
        Key::Embedded(document) => follow(super::values(value.as_str()?).ok()?.get(*document)?, rest),
    }
}

/// The path alone, as in `spec.containers[0].name`.
impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (position, key) in self.path.iter().enumerate() {
            match key {
                Key::Field(name) if position == 0 => f.write_str(name)?,
                Key::Field(name) => write!(f, ".{name}")?,
                Key::Index(index) => write!(f, "[{index}]")?,
                Key::Embedded(_) => {}
            }
        }
        Ok(())
    }
}
