//! Strategic merge, as kustomize does it.
//!
//! It walks the whole object, not only what the patch names. So any patch removes repeated items from merged lists,
//! and the items that a patch names move to the front.

use std::borrow::Cow;

use serde_json::{Map, Value};

use super::error::{Result, decline, invalid};
use super::scalar;
use super::schema::Schema;
use crate::yaml::Key;

const DIRECTIVE: &str = "$patch";

#[derive(Clone, Copy)]
enum Patch<'a> {
    /// The patch says nothing of this value.
    Silent,
    /// The value came from the patch, and still holds its directives and nulls.
    Itself,
    With(&'a Value),
}

#[derive(Clone, Copy, PartialEq)]
pub enum Outcome {
    Kept,
    Deleted,
}

#[derive(Clone, Copy, PartialEq)]
enum Directive {
    Merge,
    Replace,
    Delete,
}

impl Directive {
    fn of(mapping: &Value) -> Result<Option<Self>> {
        match mapping.get(DIRECTIVE).map(Value::as_str) {
            None => Ok(None),
            Some(Some("merge")) => Ok(Some(Self::Merge)),
            Some(Some("replace")) => Ok(Some(Self::Replace)),
            Some(Some("delete")) => Ok(Some(Self::Delete)),
            Some(_) => decline("`$patch` is not merge, replace or delete"),
        }
    }
}

pub fn apply(object: &mut Value, patch: &Value) -> Result<Outcome> {
    // Kustomize works out the replacement of a whole object, and then drops it.
    if Directive::of(patch)? == Some(Directive::Replace) {
        return Ok(Outcome::Kept);
    }
    merge(object, Patch::With(patch), Schema::Unknown)
}

/// Removes a null at a path, if a merge would come to it.
pub fn remove_null(value: &mut Value, path: &[Key], schema: Schema) {
    let schema = schema.or_of(value);
    match (value, path, schema) {
        (Value::Object(fields), [Key::Field(name)], _) if fields.get(name) == Some(&Value::Null) => {
            fields.swap_remove(name);
        }
        (Value::Object(fields), [Key::Field(name), rest @ ..], _) => {
            fields.get_mut(name).into_iter().for_each(|field| remove_null(field, rest, schema.field(name)));
        }
        (Value::Array(items), [Key::Index(index), rest @ ..], Schema::Merged(_, item_schema)) => {
            items.get_mut(*index).into_iter().for_each(|item| remove_null(item, rest, *item_schema));
        }
        _ => {}
    }
}

fn merge(value: &mut Value, patch: Patch, schema: Schema) -> Result<Outcome> {
    let given = match patch {
        Patch::With(Value::Null) => return Ok(Outcome::Deleted),
        Patch::With(given) => given,
        Patch::Itself if value.is_null() => return Ok(Outcome::Deleted),
        Patch::Itself | Patch::Silent => return settle(value, patch, schema),
    };
    let schema = schema.or_of(value).or_of(given);
    match (&mut *value, given, schema) {
        (Value::Null, ..) => adopt(value, given, schema),
        (Value::Object(fields), Value::Object(changes), _) => match Directive::of(given)? {
            Some(Directive::Delete) => Ok(Outcome::Deleted),
            Some(Directive::Replace) => adopt(value, given, schema),
            Some(Directive::Merge) | None => merge_fields(fields, changes, schema),
        },
        (Value::Array(items), Value::Array(changes), Schema::Merged(keys, item_schema)) => {
            let (directive, changes) = list_directive(changes)?;
            match directive {
                Directive::Delete => return Ok(Outcome::Deleted),
                Directive::Replace => {
                    *items = changes.into_iter().cloned().collect();
                    merge_items(items, &[], Patch::Itself, keys, *item_schema)?;
                }
                Directive::Merge => merge_items(items, &changes, Patch::Silent, keys, *item_schema)?,
            }
            Ok(Outcome::Kept)
        }
        (Value::Array(_), Value::Array(_), _) => adopt(value, given, schema),
        (Value::Array(_) | Value::Object(_), ..) | (_, Value::Array(_) | Value::Object(_), _) => {
            invalid("the patch and the object disagree on whether it is a list, a mapping or a single value")
        }
        (old, ..) => {
            scalar::overwrite(old, given);
            Ok(Outcome::Kept)
        }
    }
}

fn adopt(value: &mut Value, given: &Value, schema: Schema) -> Result<Outcome> {
    *value = given.clone();
    // Kustomize looks for no directive in a list that the object lacks, and then mistakes it for an item.
    if let (Schema::Merged(..), Value::Array(items)) = (schema, given)
        && items.iter().any(|item| item.get(DIRECTIVE).is_some() && is_alone(item))
    {
        return decline("`$patch` is given for a list that the object lacks");
    }
    settle(value, Patch::Itself, schema)
}

/// Walks a value that has no other to be merged with.
fn settle(value: &mut Value, patch: Patch, schema: Schema) -> Result<Outcome> {
    let is_own = matches!(patch, Patch::Itself);
    if is_own && Directive::of(value)? == Some(Directive::Delete) {
        return Ok(Outcome::Deleted);
    }
    let schema = schema.or_of(value);
    match (value, schema) {
        (Value::Object(fields), _) => {
            if is_own {
                fields.swap_remove(DIRECTIVE);
            }
            each_field(fields, schema, |_| patch)?;
        }
        (Value::Array(items), Schema::Merged(keys, item_schema)) => {
            if is_own {
                let (directive, rest) = list_directive(items)?;
                if directive == Directive::Delete {
                    return Ok(Outcome::Deleted);
                }
                *items = rest.into_iter().cloned().collect();
            }
            merge_items(items, &[], patch, keys, *item_schema)?;
        }
        _ => {}
    }
    Ok(Outcome::Kept)
}

fn merge_fields(fields: &mut Map<String, Value>, changes: &Map<String, Value>, schema: Schema) -> Result<Outcome> {
    for name in changes.keys().filter(|name| *name != DIRECTIVE) {
        if !fields.contains_key(name) {
            fields.insert(name.clone(), Value::Null);
        }
    }
    each_field(fields, schema, |name| changes.get(name).map_or(Patch::Silent, Patch::With))?;
    Ok(Outcome::Kept)
}

fn each_field<'a>(fields: &mut Map<String, Value>, schema: Schema, patch: impl Fn(&str) -> Patch<'a>) -> Result<()> {
    let mut deleted = Vec::new();
    for (name, field) in fields.iter_mut() {
        if merge(field, patch(name), schema.field(name)).map_err(|error| error.within(name))? == Outcome::Deleted {
            deleted.push(name.clone());
        }
    }
    for name in deleted {
        fields.swap_remove(&name);
    }
    Ok(())
}

fn is_alone(item: &Value) -> bool {
    item.as_object().is_some_and(|fields| fields.len() == 1)
}

/// The directive for a whole list, and the items without it. Only the first item with a directive can be that one.
fn list_directive(items: &[Value]) -> Result<(Directive, Vec<&Value>)> {
    let Some(marker) = items.iter().find(|item| item.get(DIRECTIVE).is_some()).filter(|item| is_alone(item)) else {
        return Ok((Directive::Merge, items.iter().collect()));
    };
    let rest = items.iter().filter(|item| item.get(DIRECTIVE) != marker.get(DIRECTIVE)).collect();
    Ok((Directive::of(marker)?.unwrap_or(Directive::Merge), rest))
}

/// An item's keys, such as a port and its protocol. The second is empty if it is missing or the list has none.
#[derive(Clone, PartialEq)]
struct ItemKey {
    first: String,
    second: String,
}

impl ItemKey {
    fn of(item: &Value, keys: &[&str]) -> Result<Self> {
        let part = |index: usize| keys.get(index).map(|key| scalar::field(item, key)).map(Cow::into_owned);
        let first = part(0).unwrap_or_else(|| scalar::text(item).into_owned());
        let has_blank_key = keys.iter().filter_map(|key| item.get(key)).any(|key| scalar::text(key).is_empty());
        if first.is_empty() || has_blank_key {
            return decline("an item of a merged list lacks its key");
        }
        Ok(Self { first, second: part(1).unwrap_or_default() })
    }

    /// Whether an item is found by this key, for which a missing second part does not matter.
    fn finds(&self, item: &Self) -> bool {
        self.first == item.first && (self.second.is_empty() || self.second == item.second)
    }
}

/// `unnamed` is the patch for the items that `changes` does not name.
fn merge_items(
    items: &mut Vec<Value>,
    changes: &[&Value],
    unnamed: Patch,
    keys: &[&str],
    schema: Schema,
) -> Result<()> {
    let mut present: Vec<(ItemKey, Value)> =
        items.drain(..).map(|item| Ok((ItemKey::of(&item, keys)?, item))).collect::<Result<_>>()?;
    let changes: Vec<(ItemKey, &Value)> =
        changes.iter().map(|change| Ok((ItemKey::of(change, keys)?, *change))).collect::<Result<_>>()?;
    let wanted = distinct(changes.iter().map(|(key, _)| key).chain(present.iter().map(|(key, _)| key)))?;
    let uses_second = wanted.iter().any(|key| !key.second.is_empty());
    let has_directives = matches!(unnamed, Patch::Itself) || changes.iter().any(|(_, c)| c.get(DIRECTIVE).is_some());

    // The object's own items are merged where they are, and leave a gap in `merged` that they fill afterwards.
    let mut merged: Vec<(ItemKey, Value)> = Vec::with_capacity(wanted.len());
    for (position, key) in wanted.iter().enumerate() {
        if uses_second && wanted.iter().take(position).any(|earlier| earlier == key) {
            if has_directives {
                return decline("a list's items differ only in whether they give their second key");
            }
            continue;
        }
        let change = changes.iter().find(|(other, _)| key.finds(other)).map(|(_, change)| *change);
        let mut added = Value::Null;
        let outcome = match (present.iter_mut().find(|(other, _)| key.finds(other)), change) {
            // The object's item takes the place of its replacement below, so that only moves it.
            (Some(_), Some(change)) if Directive::of(change)? == Some(Directive::Replace) => Outcome::Kept,
            (Some((_, item)), _) => merge(item, change.map_or(unnamed, Patch::With), schema)?,
            (None, Some(change)) => merge(&mut added, Patch::With(change), schema)?,
            (None, None) => return decline("an item of a merged list cannot be told from another"),
        };
        match outcome {
            Outcome::Kept => merged.push((key.clone(), added)),
            Outcome::Deleted if uses_second && key.second.is_empty() => {
                return decline("an item is deleted without its second key");
            }
            Outcome::Deleted => present.retain(|(other, _)| other != key),
        }
    }
    for (key, item) in present {
        if uses_second {
            merged.retain(|(other, _)| !key.finds(other));
        }
        match merged.iter_mut().find(|(other, _)| *other == key) {
            Some((_, place)) => *place = item,
            None => merged.push((key, item)),
        }
    }
    items.extend(merged.into_iter().map(|(_, item)| item));
    Ok(())
}

/// Each key once, in order. One that lacks its second part borrows it from another with the same first part.
fn distinct<'a>(keys: impl Iterator<Item = &'a ItemKey>) -> Result<Vec<ItemKey>> {
    let mut distinct: Vec<ItemKey> = Vec::new();
    for key in keys {
        if !distinct.contains(key) {
            distinct.push(key.clone());
        }
    }
    let complete: Vec<ItemKey> = distinct.iter().filter(|key| !key.second.is_empty()).cloned().collect();
    for key in distinct.iter_mut().filter(|key| key.second.is_empty()) {
        let mut lenders = complete.iter().filter(|other| other.first == key.first);
        match (lenders.next(), lenders.next()) {
            (Some(lender), None) => key.second.clone_from(&lender.second),
            (Some(_), Some(_)) => return decline("an item without its second key matches several others"),
            (None, _) => {}
        }
    }
    Ok(distinct)
}
