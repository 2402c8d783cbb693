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

    pub fn fields(&self, names: &[&str]) -> Self {
        self.join(names.iter().map(|name| Key::Field((*name).to_owned())))
    }

    pub fn index(&self, index: usize) -> Self {
        self.join([Key::Index(index)])
    }

    pub fn embedded(&self, document: usize) -> Self {
        self.join([Key::Embedded(document)])
    }

    /// The place that a JSON pointer with no escapes leads to from here.
    pub fn pointer(&self, pointer: &str) -> Self {
        let key = |name: &str| name.parse().map_or_else(|_| Key::Field(name.to_owned()), Key::Index);
        self.join(pointer.split('/').skip(1).map(key))
    }

    pub fn join(&self, keys: impl IntoIterator<Item = Key>) -> Self {
        Self { document: self.document, path: self.path.iter().cloned().chain(keys).collect() }
    }

    /// `None` for a document's root.
    pub fn parent(&self) -> Option<Self> {
        let (_, path) = self.path.split_last()?;
        Some(Self { document: self.document, path: path.to_vec() })
    }

    /// Its last key, if that is a field.
    pub fn name(&self) -> Option<&str> {
        if let Some(Key::Field(name)) = self.path.last() { Some(name) } else { None }
    }

    /// Takes this field out of a document, and each mapping on the way to it that is then empty.
    pub fn remove_from(&self, document: &mut Value) {
        remove(document, &self.path);
    }

    /// The value here, among the `documents` of a file.
    pub fn get(&self, documents: &[Value]) -> Option<Value> {
        follow(documents.get(self.document)?, &self.path)
    }
}

fn remove(parent: &mut Value, path: &[Key]) {
    match (path.split_first(), parent) {
        (Some((Key::Index(index), rest)), parent) => {
            parent.get_mut(index).into_iter().for_each(|item| remove(item, rest))
        }
        (Some((Key::Field(name), rest)), Value::Object(entries)) => {
            let Some(child) = entries.get_mut(name) else { return };
            remove(child, rest);
            if rest.is_empty() || child.as_object().is_some_and(serde_json::Map::is_empty) {
                entries.shift_remove(name);
            }
        }
        _ => {}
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
