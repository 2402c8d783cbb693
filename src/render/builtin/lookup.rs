//! The dotted field paths of replacements and vars, such as `spec.containers.[name=app].image`.

use serde_json::{Map, Value};

use super::error::{Result, decline, invalid};
use super::{fields, pattern, scalar};

#[derive(Debug, PartialEq)]
pub enum Step {
    Field(String),
    Index(usize),
    /// The items whose field has a value, or with no field, that are the value.
    Items {
        field: String,
        value: String,
    },
    Every,
}

pub fn parse(path: &str) -> Result<Vec<Step>> {
    let mut parts = fields::split(path, '.').into_iter();
    let mut steps = Vec::new();
    while let Some(mut part) = parts.next() {
        // Brackets keep the dots inside them.
        let is_joined = part.starts_with('[') && !part.ends_with(']');
        while is_joined
            && !part.ends_with(']')
            && let Some(next) = parts.next()
        {
            part = format!("{part}.{next}");
        }
        let inner = part.strip_prefix('[').and_then(|rest| rest.strip_suffix(']'));
        steps.push(match (inner, inner.and_then(|inner| inner.split_once('='))) {
            (_, Some((field, value))) => Step::Items { field: field.into(), value: value.into() },
            (Some(name), None) if is_joined => Step::Field(name.into()),
            (None, _) if part == "*" => Step::Every,
            (None, _) if let Ok(index) = part.parse() => Step::Index(index),
            (None, _) if !part.is_empty() && !part.starts_with(['-', '[']) && part.trim() == part => Step::Field(part),
            _ => return decline(format!("`{path}` is not a field path that the reader understands")),
        });
    }
    Ok(steps)
}

/// The one value at a path. Items are matched exactly.
pub fn find<'a>(object: &'a Value, steps: &[Step]) -> Option<&'a Value> {
    steps.iter().try_fold(object, |value, step| match step {
        Step::Field(name) => value.get(name),
        Step::Index(index) => value.get(index),
        Step::Items { field, value: wanted } => {
            value.as_array()?.iter().find(|item| key_of(item, field).is_some_and(|key| scalar::text(key) == *wanted))
        }
        Step::Every => None,
    })
}

fn key_of<'a>(item: &'a Value, field: &str) -> Option<&'a Value> {
    if field.is_empty() { Some(item) } else { item.get(field) }
}

/// Visits the values at a path in a replacement's target.
pub struct Writer<'a> {
    pub create: bool,
    /// Also told whether the value has just been created, in which case it is null.
    pub write: &'a mut dyn FnMut(&mut Value, bool) -> Result<()>,
}

impl Writer<'_> {
    /// Returns how many values there were.
    pub fn visit(&mut self, value: &mut Value, steps: &[Step], is_new: bool) -> Result<usize> {
        let Some((step, rest)) = steps.split_first() else { return (self.write)(value, is_new).map(|()| 1) };
        if is_new {
            *value =
                if matches!(step, Step::Field(_) | Step::Every) { Map::new().into() } else { Value::Array(Vec::new()) };
        }
        match (step, value) {
            (Step::Field(name), Value::Object(fields)) => match fields.get_mut(name) {
                Some(field) => self.visit(field, rest, false),
                None if self.create => self.visit(fields.entry(name).or_insert(Value::Null), rest, true),
                None => Ok(0),
            },
            (Step::Index(index), Value::Array(items)) => {
                let is_new = self.create && *index == items.len();
                items.extend(is_new.then_some(Value::Null));
                match items.get_mut(*index) {
                    Some(item) => self.visit(item, rest, is_new),
                    None => invalid(format!("a list has no item {index}")),
                }
            }
            (Step::Every, Value::Array(items)) => items.iter_mut().map(|item| self.visit(item, rest, false)).sum(),
            (Step::Items { field, value }, Value::Array(items)) => self.visit_items(items, field, value, rest),
            _ => decline("the path leads into a string, or through a value of another shape"),
        }
    }

    /// In a target, the value is a regular expression that may match any part of an item's key.
    fn visit_items(&mut self, items: &mut Vec<Value>, field: &str, wanted: &str, rest: &[Step]) -> Result<usize> {
        // It is matched against the key as it is written, so what could match a quote is left to kustomize.
        if !pattern::is_plain(wanted) || wanted.contains(['"', '\'']) || wanted.is_empty() {
            return decline("items are matched by a regular expression");
        }
        let holds = |key: &str| key.char_indices().any(|(at, _)| pattern::after(wanted, key.split_at(at).1).is_some());
        let (mut matched, mut count) = (false, 0);
        for item in items.iter_mut() {
            match key_of(item, field) {
                Some(key) if scalar::is_collection(key) => return decline("items are matched by a list or a mapping"),
                Some(key) if holds(&scalar::text(key)) => {
                    matched = true;
                    count += self.visit(item, if field.is_empty() { &[] } else { rest }, false)?;
                }
                _ => {}
            }
        }
        if count > 0 || !self.create {
            return Ok(count);
        }
        if matched || field.is_empty() {
            return decline("the path creates an item that the reader cannot reproduce");
        }
        let mut item = Value::Object(Map::from_iter([(field.into(), wanted.into())]));
        let count = self.visit(&mut item, rest, false)?;
        items.push(item);
        Ok(count)
    }
}
