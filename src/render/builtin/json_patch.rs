//! JSON patches (RFC 6902), with the liberties that kustomize takes: `replace` adds a missing key, a missing key
//! equals null, and a negative index counts from the end.

use serde_json::Value;

use super::budget::Budget;
use super::error::{Error, Result, decline, invalid};
use super::scalar;

pub fn apply(object: &mut Value, operations: &[Value], budget: &Budget) -> Result<()> {
    operations.iter().try_for_each(|operation| perform(object, operation, budget))
}

fn perform(object: &mut Value, operation: &Value, budget: &Budget) -> Result<()> {
    let (op, path) = (scalar::field(operation, "op"), scalar::field(operation, "path"));
    let (from, value) = (scalar::field(operation, "from"), operation.get("value").unwrap_or(&Value::Null));
    let depth = path.matches('/').count();
    // Kustomize's own records are among the annotations, where they would be seen.
    let is_read_whole = |path: &str| ["", "/metadata", "/metadata/annotations"].contains(&path);
    // An item that comes or goes moves all those after it.
    for changed in [&path, &from] {
        budget.steps(parent(object, changed).and_then(|(list, _)| list.as_array()).map_or(0, Vec::len))?;
    }
    let done = match &*op {
        _ if path.is_empty() => return decline("a JSON patch has an operation with no path"),
        "test" if is_read_whole(&path) => return decline(format!("a JSON patch tests {path}")),
        "move" | "copy" if is_read_whole(&from) => return decline(format!("a JSON patch reads all of `{from}`")),
        "add" => {
            budget.value(value, depth)?;
            add(object, &path, value.clone())
        }
        "replace" => {
            budget.value(value, depth)?;
            replace(object, &path, value.clone())
        }
        "remove" => remove(object, &path).map(drop),
        "move" | "copy" => {
            let taken = if op == "move" { remove(object, &from) } else { get(object, &from).cloned() };
            let taken = taken.ok_or_else(|| missing(&op, &from))?;
            budget.value(&taken, depth)?;
            add(object, &path, taken)
        }
        "test" => match get(object, &path) {
            Some(found) if found == value => Some(()),
            // How Go compares numbers and escaped characters depends on their spelling.
            Some(found) if scalar::any(found, &Value::is_f64) || scalar::any(value, &Value::is_f64) => {
                return decline(format!("a JSON patch tests a fraction at {path}"));
            }
            Some(_) => return invalid(format!("the JSON patch's test of {path} fails; update or remove the patch")),
            None => None,
        },
        _ => return invalid("a JSON patch has an `op` that is not add, remove, replace, move, copy or test"),
    };
    done.ok_or_else(|| missing(&op, &path))
}

fn missing(op: &str, path: &str) -> Error {
    Error::Invalid(format!("the JSON patch cannot {op} {path}, which the object lacks; update or remove the patch"))
}

/// The mapping or list that holds the path's last step, and that step.
fn parent<'a>(object: &'a mut Value, path: &str) -> Option<(&'a mut Value, String)> {
    let mut steps = path.split('/').skip(1).map(|step| step.replace("~1", "/").replace("~0", "~")).collect::<Vec<_>>();
    let last = steps.pop()?;
    let parent = steps.iter().try_fold(object, |value, step| match value {
        Value::Object(fields) => fields.get_mut(step),
        Value::Array(items) => index(step, items.len()).and_then(|index| items.get_mut(index)),
        _ => None,
    })?;
    Some((parent, last))
}

fn index(step: &str, length: usize) -> Option<usize> {
    let index: isize = step.parse().ok()?;
    usize::try_from(index).ok().or_else(|| length.checked_add_signed(index)).filter(|index| *index < length)
}

fn get<'a>(object: &'a mut Value, path: &str) -> Option<&'a Value> {
    match parent(object, path)? {
        (Value::Object(fields), key) => Some(fields.get(&key).unwrap_or(&Value::Null)),
        (Value::Array(items), step) => items.get(index(&step, items.len())?),
        _ => None,
    }
}

fn add(object: &mut Value, path: &str, value: Value) -> Option<()> {
    match parent(object, path)? {
        (Value::Object(fields), key) => drop(fields.insert(key, value)),
        (Value::Array(items), step) if step == "-" => items.push(value),
        (Value::Array(items), step) => items.insert(index(&step, items.len() + 1)?, value),
        _ => return None,
    }
    Some(())
}

fn replace(object: &mut Value, path: &str, value: Value) -> Option<()> {
    match parent(object, path)? {
        (Value::Object(fields), key) => drop(fields.insert(key, value)),
        (Value::Array(items), step) => {
            let index = index(&step, items.len())?;
            *items.get_mut(index)? = value;
        }
        _ => return None,
    }
    Some(())
}

fn remove(object: &mut Value, path: &str) -> Option<Value> {
    match parent(object, path)? {
        (Value::Object(fields), key) => fields.swap_remove(&key),
        (Value::Array(items), step) => Some(items.remove(index(&step, items.len())?)),
        _ => None,
    }
}
