//! A value that holds `resources` as a block of text. Such text goes through `tpl`, and is often no YAML before that, so
//! it is edited by lines.
//!
//! A field in it has a key like any other, with an embedded step: `resources`, the text, `requests`, `cpu`.

use std::collections::BTreeMap;

use serde_json::Value;

use crate::layouts::containers::field_in;
use crate::model::{Field, Quantity, Side};
use crate::render::helm::keys;
use crate::yaml::{Key, Place};

/// The keys of the sizes that the text at `key` spells out, or with `missing` of those that could be added to it.
pub fn fields(key: &Place, value: &Value, missing: bool) -> Vec<Place> {
    let lines = Vec::from_iter(value.as_str().into_iter().flat_map(str::lines));
    if !Side::ALL.iter().any(|side| section(&lines, *side).is_some()) {
        return Vec::new();
    }
    let is_wanted = |field: &Field| match line_of(&lines, *field) {
        Some(at) => !missing && lines[at][value_span(lines[at])].parse::<Quantity>().is_ok(),
        None => missing && set(value.as_str().unwrap_or_default(), *field, Some("1")).is_some(),
    };
    Field::ALL.into_iter().filter(is_wanted).map(|field| field_in(&key.embedded(0), field)).collect()
}

/// The key that a layer of values has: that of the text, for a field in one.
pub fn outer(key: &Place) -> Place {
    Place::root(0).join(key.path.iter().take_while(|step| !matches!(step, Key::Embedded(_))).cloned())
}

pub fn is_inside(key: &Place) -> bool {
    key.path.iter().any(|step| matches!(step, Key::Embedded(_)))
}

/// With one write of the whole text in the place of those to its fields.
pub fn whole(writes: &BTreeMap<Place, Value>, values: &Value) -> BTreeMap<Place, Value> {
    let mut whole = BTreeMap::new();
    for (key, value) in writes {
        if !is_inside(key) {
            whole.insert(key.clone(), value.clone());
            continue;
        }
        let outer = outer(key);
        let field = Field::ALL.into_iter().find(|field| field_in(&outer.embedded(0), *field) == *key);
        let text = whole.get(&outer).or_else(|| keys::get(values, &outer)).and_then(Value::as_str);
        if let Some(text) = text.zip(field).and_then(|(text, field)| set(text, field, value.as_str())) {
            whole.insert(outer, text.into());
        }
    }
    whole
}

/// `None` where the side is written in a way that takes no new line.
fn set(text: &str, field: Field, value: Option<&str>) -> Option<String> {
    let old = Vec::from_iter(text.lines());
    let mut lines = Vec::from_iter(old.iter().map(|line| (*line).to_owned()));
    let (side, resource) = (field.side.name(), field.resource.name());
    let base = Side::ALL.iter().find_map(|side| section(&old, *side)).map(|(at, _)| indent(old[at]))?;
    match (line_of(&old, field), section(&old, field.side), value) {
        (Some(at), _, Some(value)) => lines[at].replace_range(value_span(old[at]), value),
        (Some(at), _, None) => drop(lines.remove(at)),
        (None, _, None) => {}
        (None, Some((at, end)), Some(value)) => {
            let inner = old[at + 1..end].iter().find(|line| is_content(line)).map_or(base + 2, |line| indent(line));
            lines.insert(at + 1, format!("{:inner$}{resource}: {value}", ""));
        }
        (None, None, Some(_)) if old.iter().any(|line| line.contains(side) && is_content(line)) => return None,
        (None, None, Some(value)) => {
            lines.extend([format!("{:base$}{side}:", ""), format!("{:base$}  {resource}: {value}", "")])
        }
    }
    Some(lines.join("\n") + if text.ends_with('\n') { "\n" } else { "" })
}

fn indent(line: &str) -> usize {
    line.len() - line.trim_start().len()
}

/// Neither blank, a comment nor a template's action.
fn is_content(line: &str) -> bool {
    let line = line.trim();
    !line.is_empty() && !line.starts_with('#') && !line.starts_with("{{")
}

/// The line that opens a side, and the first that is no longer part of it.
fn section(lines: &[&str], side: Side) -> Option<(usize, usize)> {
    let opens = |line: &&str| line.split(" #").next().and_then(|it| it.trim().strip_suffix(':')) == Some(side.name());
    let at = lines.iter().position(opens)?;
    let ends = |line: &&str| is_content(line) && indent(line) <= indent(lines[at]);
    Some((at, lines[at + 1..].iter().position(ends).map_or(lines.len(), |length| at + 1 + length)))
}

fn line_of(lines: &[&str], field: Field) -> Option<usize> {
    let (at, end) = section(lines, field.side)?;
    (at + 1..end).find(|&at| lines[at].split_once(':').is_some_and(|(key, _)| key.trim() == field.resource.name()))
}

/// Without its quotes, and what follows it.
fn value_span(line: &str) -> std::ops::Range<usize> {
    let rest = line.split_once(':').map_or("", |(_, rest)| rest).trim_start().trim_start_matches(['"', '\'']);
    let start = line.len() - rest.len();
    start..start + rest.find([' ', '\t', '"', '\'']).unwrap_or(rest.len())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_value_changes() {
        let edit = |text, field, value| set(text, Field::from_name(field).unwrap(), value);
        let text = "requests:  # usual\n    cpu: '1' # tested\nlimits:\n    memory: {{ .Values.most }}\n";
        assert_eq!(edit(text, "requests.cpu", Some("2")), Some(text.replace("'1'", "'2'")));
        assert_eq!(edit(text, "limits.cpu", Some("2")), Some(text.replace("limits:\n", "limits:\n    cpu: 2\n")));
        assert_eq!(edit(text, "requests.cpu", None), Some(text.replace("    cpu: '1' # tested\n", "")));
        assert_eq!(
            edit("limits:\n  cpu: 1", "requests.cpu", Some("2")).unwrap(),
            "limits:\n  cpu: 1\nrequests:\n  cpu: 2"
        );
        assert_eq!(edit("limits:\n  cpu: 1\nrequests: {cpu: 1}", "requests.cpu", Some("2")), None);
        let spelled = fields(&Place::root(0).field("resources"), &text.into(), false);
        assert_eq!(Vec::from_iter(spelled.iter().map(Place::to_string)), ["resources.requests.cpu"]);
    }
}
