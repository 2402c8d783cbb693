//! The editing operations. Each returns the new text only after reading it back and finding exactly the intended
//! values.

use std::collections::BTreeMap;

use serde_json::{Map, Value};

use super::reconcile::reconcile;
use super::splice::Manner;
use super::{Error, Key, Place, find, spans, values};

#[derive(Clone, Copy)]
enum Operation<'a> {
    Set(&'a Value),
    Append(&'a Value),
    Remove,
}

/// Sets one value, and makes its missing parents. Whatever shared it through an anchor keeps the old value.
pub fn set(text: &str, place: &Place, value: &Value) -> Result<String, Error> {
    edit(text, vec![(place.clone(), Operation::Set(value))])
}

/// `set` for many values, in one pass.
pub fn set_all(text: &str, settings: &[(Place, Value)]) -> Result<String, Error> {
    edit(text, settings.iter().map(|(place, value)| (place.clone(), Operation::Set(value))).collect())
}

/// Removes a key or an item. One that is not there is no error.
pub fn remove(text: &str, place: &Place) -> Result<String, Error> {
    edit(text, vec![(place.clone(), Operation::Remove)])
}

pub fn remove_all<'a>(text: &str, places: impl Iterator<Item = &'a Place>) -> Result<String, Error> {
    edit(text, places.map(|place| (place.clone(), Operation::Remove)).collect())
}

/// Adds an item to a list that may be missing, null or empty.
pub fn append(text: &str, place: &Place, value: &Value) -> Result<String, Error> {
    edit(text, vec![(place.clone(), Operation::Append(value))])
}

fn edit(text: &str, changes: Vec<(Place, Operation)>) -> Result<String, Error> {
    let Some(first) = changes.first().map(|(place, _)| place.clone()) else { return Ok(text.to_owned()) };
    let fail = |place: &Place, cause: &str| {
        Error::new(find::line(text, place).unwrap_or(1), format!("cannot edit `{place}`: {cause}"))
    };
    let (file, mut wanted) = spans::parse(text)?;

    let mut embedded: BTreeMap<Place, Vec<(Place, Operation)>> = BTreeMap::new();
    for (place, change) in changes {
        match split_at_string(&place) {
            Some((outer, inner)) => embedded.entry(outer).or_default().push((inner, change)),
            None => apply(&mut wanted, &place, change).map_err(|cause| fail(&place, cause))?,
        }
    }
    for (place, changes) in embedded {
        let old = place.get(&wanted).filter(|value| !value.is_null()).unwrap_or_else(|| "".into());
        let old = old.as_str().ok_or_else(|| fail(&place, "it is not a string"))?;
        let new = edit(old, changes).map_err(|error| fail(&place, &error.message))?;
        if new != old {
            apply(&mut wanted, &place, Operation::Set(&new.into())).map_err(|cause| fail(&place, cause))?;
        }
    }

    [Manner::Minimal, Manner::Rewrite, Manner::Quote]
        .into_iter()
        .filter_map(|manner| reconcile(&file, &wanted, manner))
        .find(|new| values(new).is_ok_and(|read| read == wanted))
        .ok_or_else(|| fail(&first, "other values would change with it; write this part in plain block style"))
}

/// The place of the first string that `place` leads into, and the place within it.
fn split_at_string(place: &Place) -> Option<(Place, Place)> {
    let (at, document) = place.path.iter().enumerate().find_map(|(at, key)| match key {
        Key::Embedded(document) => Some((at, *document)),
        _ => None,
    })?;
    let outer = Place::root(place.document).join(place.path.iter().take(at).cloned());
    Some((outer, Place::root(document).join(place.path.iter().skip(at + 1).cloned())))
}

fn apply(documents: &mut Vec<Value>, place: &Place, change: Operation) -> Result<(), &'static str> {
    match change {
        Operation::Set(value) => *reach(documents, place)? = value.clone(),
        Operation::Append(value) => list(reach(documents, place)?)?.push(value.clone()),
        Operation::Remove if place.get(documents).is_none() => {}
        Operation::Remove => {
            let parent = place.parent().ok_or("a document cannot be removed")?;
            match (reach(documents, &parent)?, place.path.last()) {
                (Value::Object(entries), Some(Key::Field(name))) => drop(entries.shift_remove(name)),
                (Value::Array(items), Some(Key::Index(index))) => drop(items.remove(*index)),
                _ => {}
            }
        }
    }
    Ok(())
}

/// The value at `place`, which is made null if it is missing.
fn reach<'a>(documents: &'a mut Vec<Value>, place: &Place) -> Result<&'a mut Value, &'static str> {
    let root = item(documents, place.document).ok_or("the file has no such document")?;
    place.path.iter().try_fold(root, |value, key| match key {
        Key::Field(name) => Ok(mapping(value)?.entry(name).or_insert(Value::Null)),
        Key::Index(index) => item(list(value)?, *index).ok_or("the list has no such item"),
        Key::Embedded(_) => Err("it is not a string"),
    })
}

/// An existing item, or a new last one.
fn item(items: &mut Vec<Value>, index: usize) -> Option<&mut Value> {
    if index == items.len() {
        items.push(Value::Null);
    }
    items.get_mut(index)
}

fn mapping(value: &mut Value) -> Result<&mut Map<String, Value>, &'static str> {
    if value.is_null() {
        *value = Map::new().into();
    }
    value.as_object_mut().ok_or("a mapping was expected on the way to it")
}

fn list(value: &mut Value) -> Result<&mut Vec<Value>, &'static str> {
    if value.is_null() {
        *value = Value::Array(Vec::new());
    }
    value.as_array_mut().ok_or("a list was expected there")
}
