//! What a chart may derive from a size: a checksum annotation, or a variable or flag that repeats the size.

use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;

use super::compare::{Comparison, Difference};
use crate::layouts::containers::CONTAINER_LISTS;
use crate::model::{FieldId, Quantity, Resource};
use crate::shapes;
use crate::yaml;

#[derive(Debug, PartialEq)]
pub enum Derived {
    Checksum,
    /// It repeats this size.
    Repeat(FieldId),
}

/// `None` for anything that is not on the list.
pub fn classify(difference: &Difference, before: &[Value], after: &[Value], sizes: &Comparison) -> Option<Derived> {
    let (old, new) = (text_at(before, difference)?, text_at(after, difference)?);
    let path = Vec::from_iter(difference.path.iter().map(String::as_str));
    let is_setting = match path[..] {
        [.., "metadata", "annotations", name] => return is_checksum(name, &old, &new).then_some(Derived::Checksum),
        [.., list, _, "env", _, "value"] | [.., list, _, "args" | "command", _] => CONTAINER_LISTS.contains(&list),
        ["data" | "stringData", key] => is_variable(after.get(difference.position)?, key, after),
        _ => false,
    };
    let moves = sizes.sizes.iter().flat_map(|(container, (from, to))| {
        from.differences(to).filter_map(move |field| Some((FieldId::new(container, field), from[field]?, to[field]?)))
    });
    let all = Vec::from_iter(moves.filter(|_| is_setting));
    let sources = changed_numbers(&old, &new)?.into_iter().map(|numbers| {
        let repeated = all.iter().filter(|(id, from, to)| repeats(numbers, (*from, *to), id.field.resource));
        let is_own = |id: &FieldId| difference.object == format!("{} {}", id.workload.kind, id.workload.name);
        repeated.map(|(id, ..)| id).min_by_key(|id| !is_own(id))
    });
    sources.collect::<Option<Vec<_>>>()?.first().map(|&id| Derived::Repeat(id.clone()))
}

fn text_at(objects: &[Value], difference: &Difference) -> Option<String> {
    let object = objects.get(difference.position).filter(|_| difference.is_scalar)?;
    let value = difference.path.iter().try_fold(object, |value, key| match value {
        Value::Array(items) => items.get(key.parse::<usize>().ok()?),
        _ => value.get(key),
    })?;
    Some(yaml::spelled(value))
}

/// A short one, such as Adler-32's, must say in its name what it is.
fn is_checksum(name: &str, old: &str, new: &str) -> bool {
    let is_named = ["checksum", "hash", "digest"].iter().any(|word| name.to_lowercase().contains(word));
    let is_digest = |text: &&str| text.len() >= 32 && text.chars().all(|c| c.is_ascii_hexdigit());
    // A setting such as `upstream-hash-by` has the word too.
    let is_short_digest = |text: &&str| {
        // Templates often leave the line break after one.
        let text = text.trim();
        let is_encoded = text.chars().all(|c| c.is_ascii_alphanumeric() || "+/=:-_".contains(c));
        (is_encoded && text.contains(|c: char| c.is_ascii_digit())) || text.chars().all(|c| c.is_ascii_hexdigit())
    };
    (is_named && [old, new].iter().all(is_short_digest)) || [old, new].iter().all(is_digest)
}

/// Whether a container takes this entry of a ConfigMap or Secret as a variable.
fn is_variable(holder: &Value, key: &str, objects: &[Value]) -> bool {
    let (whole, single) = match holder["kind"].as_str() {
        Some("ConfigMap") => ("configMapRef", "configMapKeyRef"),
        Some("Secret") => ("secretRef", "secretKeyRef"),
        _ => return false,
    };
    let is_holder = |reference: &Value| reference["name"] == holder["metadata"]["name"];
    let pods = objects.iter().filter_map(|it| Some(shapes::field(it, shapes::pod_spec_path(it)?)));
    pods.flat_map(|pod| CONTAINER_LISTS.iter().flat_map(move |list| yaml::list(&pod[list]))).any(|container| {
        let mut singles = yaml::list(&container["env"]).iter().map(|variable| &variable["valueFrom"][single]);
        yaml::list(&container["envFrom"]).iter().any(|source| is_holder(&source[whole]))
            || singles.any(|reference| is_holder(reference) && reference["key"] == key)
    })
}

/// The numbers that differ, each with its unit. `None` if anything else differs.
fn changed_numbers<'a>(old: &'a str, new: &'a str) -> Option<Vec<(&'a str, &'a str)>> {
    static NUMBER: LazyLock<Option<Regex>> = LazyLock::new(|| Regex::new(r"[0-9]+(\.[0-9]+)?[A-Za-z]*").ok());
    let number = NUMBER.as_ref().filter(|number| number.split(old).eq(number.split(new)))?;
    let pairs = number.find_iter(old).zip(number.find_iter(new)).map(|(old, new)| (old.as_str(), new.as_str()));
    Some(pairs.filter(|(old, new)| old != new).collect())
}

/// Both numbers must be read the same way: a template that strips `Mi` turns `512` into `1Gi`.
fn repeats((old, new): (&str, &str), (from, to): (Quantity, Quantity), resource: Resource) -> bool {
    let spells =
        |old: &str, new: &str| old.parse::<Quantity>().ok() == Some(from) && new.parse::<Quantity>().ok() == Some(to);
    let (old_digits, old_unit) = split_unit(old);
    let (new_digits, new_unit) = split_unit(new);
    // Runtimes write these as `g`, `MB`, `MiB` and the like.
    let binary = |digits: &str, unit: &str| format!("{digits}{}i", unit.get(..1).unwrap_or_default().to_uppercase());
    let in_unit = |unit: &&str| spells(&format!("{old}{unit}"), &format!("{new}{unit}"));
    spells(old, new)
        || match resource {
            Resource::Cpu => in_unit(&"m"),
            Resource::Memory => {
                ["Ki", "Mi", "Gi"].iter().any(in_unit)
                    || spells(&binary(old_digits, old_unit), &binary(new_digits, new_unit))
            }
        }
}

fn split_unit(number: &str) -> (&str, &str) {
    number.split_at(number.find(|c: char| c.is_ascii_alphabetic()).unwrap_or(number.len()))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::write::compare::{Intent, compare};

    /// Memory goes from 512Mi to 1Gi, and the text at `pointer` from `old` to `new`.
    fn kind_of(pointer: &str, old: &str, new: &str) -> &'static str {
        let render = |memory: &str, text: &str| {
            let container = json!({
                "name": "app", "image": "", "args": [""], "resources": {"requests": {"memory": memory}},
                "env": [{"name": "A", "value": ""}, {"valueFrom": {"configMapKeyRef": {"name": "m", "key": "taken"}}}],
            });
            let mut objects = json!([
                {"apiVersion": "apps/v1", "kind": "Deployment",
                 "metadata": {"name": "web", "annotations": {"checksum": "", "other": ""}, "labels": {"checksum": ""}},
                 "spec": {"replicas": "", "template": {"spec": {"containers": [container]}}}},
                {"kind": "ConfigMap", "metadata": {"name": "m"}, "data": {"taken": "", "file": ""}},
            ]);
            *objects.pointer_mut(&pointer.replace("/app", "/0/spec/template/spec/containers/0")).unwrap() = text.into();
            yaml::list(&objects).to_vec()
        };
        let (before, after) = (render("512Mi", old), render("1Gi", new));
        let comparison = compare(&before, &after, None, &Intent::new());
        match classify(&comparison.others[0], &before, &after, &comparison) {
            Some(Derived::Checksum) => "checksum",
            Some(Derived::Repeat(_)) => "repeat",
            None => "refused",
        }
    }

    #[test]
    fn a_checksum_is_an_annotation() {
        assert_eq!(kind_of("/0/metadata/annotations/checksum", "12", "34"), "checksum");
        assert_eq!(kind_of("/0/metadata/annotations/other", &"a".repeat(64), &"b".repeat(64)), "checksum");
        assert_eq!(kind_of("/0/metadata/annotations/other", "512Mi", "1Gi"), "refused");
        assert_eq!(kind_of("/0/metadata/annotations/checksum", "$request_uri", "$host"), "refused");
        assert_eq!(kind_of("/0/metadata/labels/checksum", "12", "34"), "refused");
    }

    #[test]
    fn only_a_variable_or_a_flag_may_repeat_a_size() {
        for pointer in ["/app/env/0/value", "/app/args/0", "/1/data/taken"] {
            assert_eq!(kind_of(pointer, "512Mi", "1Gi"), "repeat", "{pointer}");
        }
        for pointer in ["/0/spec/replicas", "/app/image", "/app/env/0/name", "/1/data/file"] {
            assert_eq!(kind_of(pointer, "512Mi", "1Gi"), "refused", "{pointer}");
        }
    }

    #[test]
    fn a_repeat_is_the_same_size_in_any_unit() {
        for (old, new) in [("--mb=512 -p80", "--mb=1024 -p80"), ("512m", "1g"), ("536870912", "1073741824")] {
            assert_eq!(kind_of("/app/args/0", old, new), "repeat", "{new}");
        }
        for (old, new) in [("512", "1Gi"), ("512", "1"), ("384m", "768m"), ("a 512Mi", "b 1Gi"), ("512Mi 2", "1Gi 4")] {
            assert_eq!(kind_of("/app/args/0", old, new), "refused", "{new}");
        }
    }
}
