//! The reader beside the real kustomize: on written cases, on generated trees, and on any repository.

mod cases;
mod corpus;
mod generated;
mod limits;
mod objects;

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;
use std::process::Command;

use serde_json::Value;

use super::{Error, Result, scalar};
use crate::yaml;

type Files = BTreeMap<String, String>;

fn write(root: &Path, files: &Files) {
    for (name, text) in files {
        let path = root.join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text).unwrap();
    }
}

/// The objects, or kustomize's complaint.
fn kustomize(directory: &Path, unrestricted: bool) -> std::result::Result<Vec<Value>, String> {
    let flag = unrestricted.then_some("--load-restrictor=LoadRestrictionsNone");
    let output = Command::new("kustomize").arg("build").args(flag).arg(directory).output().expect("kustomize on PATH");
    if !output.status.success() {
        return Err(String::from_utf8_lossy(&output.stderr).lines().filter(|line| !line.starts_with('#')).collect());
    }
    let mut objects = yaml::large_values(std::str::from_utf8(&output.stdout).unwrap()).unwrap();
    objects.retain(Value::is_object);
    Ok(objects)
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Verdict {
    /// Every field of every object is equal, and so is their order.
    Same,
    /// As `Same`, but for quotes that kustomize puts on a number or boolean, or blank lines that it adds to a string.
    SameButForSpelling,
    BothRefuse,
    Declined,
}

/// `Err` is a disagreement. What the reader declines never reaches kustomize, so nothing is fetched.
fn judge(ours: &Result<Vec<Value>>, directory: &Path, unrestricted: bool) -> std::result::Result<Verdict, String> {
    if let Err(Error::Declined(_)) = ours {
        return Ok(Verdict::Declined);
    }
    match (ours, kustomize(directory, unrestricted)) {
        (Ok(ours), Ok(theirs)) => {
            let (ours, theirs) = (Value::from(ours.clone()), Value::from(theirs));
            match (difference(&ours, &theirs, false), difference(&ours, &theirs, true)) {
                (None, _) => Ok(Verdict::Same),
                (Some(_), None) => Ok(Verdict::SameButForSpelling),
                (_, Some(difference)) => Err(difference),
            }
        }
        (Ok(_), Err(complaint)) => Err(format!("only kustomize refuses it: {complaint}")),
        (Err(error), Ok(_)) => Err(format!("only the reader refuses it: {error}")),
        (Err(_), Err(_)) => Ok(Verdict::BothRefuse),
    }
}

fn difference(ours: &Value, theirs: &Value, lenient: bool) -> Option<String> {
    let inside = |step: &dyn std::fmt::Display, ours: Option<&Value>, theirs: Option<&Value>| match (ours, theirs) {
        (Some(ours), Some(theirs)) => difference(ours, theirs, lenient).map(|rest| format!("/{step}{rest}")),
        _ => Some(format!("/{step}: the reader has {ours:.300?}, kustomize {theirs:.300?}")),
    };
    match (ours, theirs) {
        (Value::Object(ours), Value::Object(theirs)) => ours
            .keys()
            .chain(theirs.keys().filter(|key| !ours.contains_key(*key)))
            .find_map(|key| inside(key, ours.get(key), theirs.get(key))),
        (Value::Array(ours), Value::Array(theirs)) => {
            (0..ours.len().max(theirs.len())).find_map(|index| inside(&index, ours.get(index), theirs.get(index)))
        }
        // Go prints 1.0 as 1.
        (Value::Number(ours), Value::Number(theirs)) if ours.as_f64() == theirs.as_f64() => None,
        (Value::Number(_) | Value::Bool(_), Value::String(text)) if lenient && scalar::text(ours) == *text => None,
        (Value::String(ours), Value::String(theirs)) if lenient && filled_lines(ours).eq(filled_lines(theirs)) => None,
        _ => (ours != theirs).then(|| format!(": the reader has {ours}, kustomize {theirs}")),
    }
}

fn filled_lines(text: &str) -> impl Iterator<Item = &str> {
    text.split_inclusive('\n').filter(|line| *line != "\n")
}

fn tally(verdicts: impl IntoIterator<Item = Verdict>) -> BTreeMap<Verdict, usize> {
    let mut counts = BTreeMap::new();
    verdicts.into_iter().for_each(|verdict| *counts.entry(verdict).or_default() += 1);
    counts
}
