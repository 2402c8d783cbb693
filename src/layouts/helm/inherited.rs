//! Tells a value that was inherited from another environment from one that a person chose. Values have no room for
//! a record, so a comment on the line repeats it: `cpu: 250m # rightsizer: inherited 250m`. An edit by hand breaks
//! the match, and the value is then that person's.

use super::new_values::NewValues;
use crate::layouts::site::Sites;
use crate::model::{Location, Quantity};
use crate::tree::{Edits, Tree};
use crate::yaml::{self, Place};

const COMMENT: &str = " # rightsizer: inherited";

/// Whether the line at `location` says that `value` was inherited.
pub fn is_marked_inherited(tree: &Tree, location: &Location, value: Quantity) -> bool {
    let text = tree.text(&location.file).unwrap_or_default();
    let line = location.line.and_then(|line| text.lines().nth(line.checked_sub(1)?));
    let words = line.and_then(|line| line.split_once(COMMENT)).map_or("", |(_, words)| words);
    words.split_whitespace().any(|word| word.parse::<Quantity>().ok() == Some(value))
}

/// Brings the comment on each edited line up to date.
pub fn mark(values: &NewValues, sites: &Sites<Place>, edits: &mut Edits) {
    for (key, site) in sites {
        let (Some(id), Some(Some(text))) = (values.fields_of(key).next(), edits.get_mut(&site.file)) else {
            continue;
        };
        let is_inherited = |id| values.reasoning(id).is_some_and(|each| each.inherited_from.is_some());
        let new = values.outcome(id).filter(|_| values.fields_of(key).any(is_inherited));
        let old = values.container(id).and_then(|container| container.current[id.field]);
        if let Some(marked) = with_comment(text, &site.place, old, new.map(|new| new.canonical(id.field.resource))) {
            *text = marked;
        }
    }
}

/// `None` where nothing changes, or where a comment cannot stand, as in JSON.
fn with_comment(text: &str, place: &Place, old: Option<Quantity>, new: Option<String>) -> Option<String> {
    if new.is_none() && !text.contains(COMMENT) {
        return None;
    }
    let mut lines: Vec<&str> = text.split_inclusive('\n').collect();
    let line = lines.get_mut(yaml::line(text, place)?.checked_sub(1)?).filter(|line| !line.contains("\":"))?;
    let (content, line_end) = line.split_at(line.trim_end_matches(['\r', '\n']).len());
    let (content, words) = content.split_once(COMMENT).unwrap_or((content, ""));
    let words: String = words
        .split_whitespace()
        .filter(|word| word.parse().ok() != old)
        .chain(new.as_deref())
        .flat_map(|word| [" ", word])
        .collect();
    let rewritten = [content, if words.is_empty() { "" } else { COMMENT }, &words, line_end].concat();
    *line = &rewritten;
    let marked = lines.concat();
    let value = |text: &str| place.get(&yaml::values(text).ok()?);
    (value(&marked) == value(text)).then_some(marked)
}
