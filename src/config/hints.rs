//! What to try in place of a key or a word that the config does not have.

use std::collections::VecDeque;

use serde_json::Value;

/// A key may stand at several depths. The shallowest are the usual ones.
const SHOWN_PLACES: usize = 2;

/// `schema` is the JSON Schema of the whole file.
pub(super) fn unknown_key(key: &str, valid: &[&str], schema: &Value) -> String {
    let places = places_of(key, schema);
    // In an environment, `namespace` is more likely short of a letter than meant for an app.
    if places.is_empty() || valid.iter().any(|other| strsim::damerau_levenshtein(key, other) == 1) {
        return unknown("key", key, valid);
    }
    format!("`{key}` does not go here; did you mean `{}`? Valid here: {}", places.join("` or `"), valid.join(", "))
}

pub(super) fn unknown(what: &str, name: &str, valid: &[&str]) -> String {
    let is_alike = |other: &&str| {
        let (name, other) = (name.to_lowercase(), other.to_lowercase());
        strsim::normalized_damerau_levenshtein(&name, &other) >= 0.5 || other.contains(&name) || name.contains(&other)
    };
    let hint = match nearest(name, valid.iter().copied().filter(is_alike)) {
        Some(closest) => format!("; did you mean `{closest}`?"),
        None => ".".to_owned(),
    };
    format!("unknown {what} `{name}`{hint} Valid here: {}", valid.join(", "))
}

/// The valid name that is closest to a misspelt one.
pub fn nearest<'a>(name: &str, valid: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let similarity = |candidate: &str| strsim::jaro_winkler(&name.to_lowercase(), &candidate.to_lowercase());
    valid.into_iter().max_by(|a, b| similarity(a).total_cmp(&similarity(b)))
}

/// Where the key is valid, such as `environments.NAME.automerge`. No type of the config holds itself, so this ends.
fn places_of(key: &str, schema: &Value) -> Vec<String> {
    let (mut places, mut pending) = (Vec::new(), VecDeque::from([(String::new(), schema)]));
    while let Some((path, node)) = pending.pop_front() {
        let referred = node["$ref"].as_str().and_then(|to| schema.pointer(to.trim_start_matches('#')));
        let parts = ["allOf", "anyOf"].into_iter().filter_map(|list| node[list].as_array()).flatten();
        pending.extend(parts.chain(referred).map(|part| (path.clone(), part)));
        pending.extend(node.get("items").map(|item| (format!("{path}[]"), item)));
        pending.extend(node.get("additionalProperties").map(|entry| (format!("{path}.NAME"), entry)));
        for (name, child) in node["properties"].as_object().into_iter().flatten() {
            let path = if path.is_empty() { name.clone() } else { format!("{path}.{name}") };
            places.extend((name == key).then(|| path.clone()));
            pending.push_back((path, child));
        }
    }
    places.sort_by_key(|path| path.matches('.').count());
    places.truncate(SHOWN_PLACES);
    places
}
