//! Limits on one build, which keep it within seconds and well under a gigabyte whatever the repository holds.

use std::cell::Cell;

use serde_json::Value;

use super::error::{Error, Result};

/// Of a chain of bases.
pub const MAX_DEPTH: usize = 50;
/// kustomize builds a base anew each time that it is included.
pub const MAX_BUILDS: usize = 20_000;

/// What a build may read and add, in units of [`weight`].
pub const MAX_VALUES: usize = 1_500_000;
/// A step is one look at one value.
pub const MAX_STEPS: usize = 100_000_000;
/// For values that patches and replacements put inside one another.
const MAX_NESTING: usize = 256;
/// Comparing or selecting an object takes about as long as this many steps.
const STEPS_PER_OBJECT: usize = 8;
const BYTES_PER_VALUE: usize = 128;

/// What one build has used.
#[derive(Default)]
pub struct Budget {
    kustomizations: Cell<usize>,
    values: Cell<usize>,
    steps: Cell<usize>,
}

impl Budget {
    pub fn kustomization(&self) -> Result<()> {
        spend(&self.kustomizations, 1, MAX_BUILDS, "included kustomizations")
    }

    /// For a value that is put `depth` levels into an object.
    pub fn value(&self, value: &Value, depth: usize) -> Result<()> {
        if depth > 0 && depth + self::depth(value) > MAX_NESTING {
            return Err(Error::PastLimit(format!("a value is nested past the limit of {MAX_NESTING} levels")));
        }
        spend(&self.values, weight(value), MAX_VALUES, "values")
    }

    pub fn text(&self, text: impl AsRef<[u8]>) -> Result<()> {
        spend(&self.values, 1 + text.as_ref().len() / BYTES_PER_VALUE, MAX_VALUES, "values")
    }

    /// For a look at the identity of each of some objects.
    pub fn search(&self, objects: usize) -> Result<()> {
        self.steps(objects.saturating_mul(STEPS_PER_OBJECT))
    }

    /// For going through all of a value several times.
    pub fn walk(&self, value: &Value, times: usize) -> Result<()> {
        self.steps(weight(value).saturating_mul(times))
    }

    /// For one side of a merge, in which each item of a list is compared with the others.
    pub fn merge(&self, value: &Value) -> Result<()> {
        self.steps(sum(value, &|value| 2 + value.as_array().map_or(0, |items| items.len().saturating_pow(2) / 3)))
    }

    pub fn steps(&self, count: usize) -> Result<()> {
        spend(&self.steps, count, MAX_STEPS, "steps")
    }
}

fn spend(used: &Cell<usize>, amount: usize, limit: usize, what: &str) -> Result<()> {
    used.set(used.get().saturating_add(amount));
    if used.get() > limit {
        let reason = format!("the build passes the limit of {limit} {what}; split it into smaller apps");
        return Err(Error::PastLimit(reason));
    }
    Ok(())
}

/// Roughly the memory that a value takes, in units of one small field.
fn weight(value: &Value) -> usize {
    sum(value, &|value| match value {
        Value::String(text) => 1 + text.len() / BYTES_PER_VALUE,
        Value::Object(fields) => 2 + fields.keys().map(String::len).sum::<usize>() / BYTES_PER_VALUE,
        _ => 1,
    })
}

/// Adds up a measure of the value and of every value inside it.
fn sum(value: &Value, measure: &impl Fn(&Value) -> usize) -> usize {
    measure(value)
        + match value {
            Value::Array(items) => items.iter().map(|item| sum(item, measure)).sum(),
            Value::Object(fields) => fields.values().map(|field| sum(field, measure)).sum(),
            _ => 0,
        }
}

fn depth(value: &Value) -> usize {
    match value {
        Value::Array(items) => 1 + items.iter().map(depth).max().unwrap_or(0),
        Value::Object(fields) => 1 + fields.values().map(depth).max().unwrap_or(0),
        _ => 0,
    }
}
