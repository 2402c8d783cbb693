//! The `images` transformer.

use serde::Deserialize;
use serde_json::Value;

use super::budget::Budget;
use super::error::{Result, decline};
use super::fields::{self, FieldSpec, Leaf};
use super::pattern::{self, Pattern};
use super::resource::Resource;
use super::scalar;

#[derive(Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct Image {
    name: String,
    new_name: String,
    new_tag: String,
    tag_suffix: String,
    digest: String,
}

/// Kustomize changes every container that it can find, and then the specs' fields. So a suffix is often added twice.
pub fn apply(resources: &mut [Resource], image: &Image, specs: &[FieldSpec], budget: &Budget) -> Result<()> {
    const WORD: &str = "[a-zA-Z0-9_.{}-]*";
    let pattern = Pattern::new(&image.name, budget, || format!("^{}(:{WORD})?(@sha256:{WORD})?$", image.name))?;
    let mut update = |value: &mut Value| {
        if scalar::is_collection(value) {
            return decline("an image is not a string");
        }
        let old = scalar::text(value);
        if names(&pattern, &old) {
            *value = image.rewrite(&old).into();
            budget.value(value, 0)?;
        }
        Ok(())
    };
    for Resource { value, id, .. } in resources.iter_mut().filter(|r| r.id.kind != "CustomResourceDefinition") {
        each_container_image(value, &mut update).map_err(|error| error.within(&id))?;
        fields::visit_all(value, id, specs, Leaf::Existing, &mut update)?;
    }
    Ok(())
}

fn each_container_image(value: &mut Value, update: &mut fields::Visitor) -> Result<()> {
    let fields = match value {
        Value::Array(items) => return items.iter_mut().try_for_each(|item| each_container_image(item, update)),
        Value::Object(fields) => fields,
        _ => return Ok(()),
    };
    for (name, field) in fields {
        each_container_image(field, update)?;
        let containers = field.as_array_mut().filter(|_| name == "containers" || name == "initContainers");
        for container in containers.into_iter().flatten() {
            match container {
                Value::Object(container) => container.get_mut("image").map_or(Ok(()), &mut *update)?,
                Value::Null => {}
                _ => return decline(format!("an item of `{name}` is not a mapping")),
            }
        }
    }
    Ok(())
}

/// Whether the reference is the pattern's name, with or without a tag and a digest.
fn names(pattern: &Pattern, reference: &str) -> bool {
    let Pattern::Plain(name) = pattern else { return pattern.matches(reference) };
    let Some(rest) = pattern::after(name, reference) else { return false };
    let is_word = |text: &str| text.chars().all(|c| c.is_ascii_alphanumeric() || "_.{}-".contains(c));
    let (tag, digest) = rest.split_once("@sha256:").unwrap_or((rest, ""));
    is_word(digest) && (tag.is_empty() || tag.strip_prefix(':').is_some_and(is_word))
}

impl Image {
    fn rewrite(&self, reference: &str) -> String {
        // A colon before the first slash belongs to the registry's port.
        let (registry, path) = reference.split_at(reference.find('/').unwrap_or(0));
        let (path, digest) = path.split_once('@').unwrap_or((path, ""));
        let (path, tag) = path.split_once(':').unwrap_or((path, ""));
        let (tag, digest) = if !self.new_tag.is_empty() || !self.digest.is_empty() {
            (self.new_tag.clone(), self.digest.as_str())
        } else if !self.tag_suffix.is_empty() {
            (format!("{tag}{}", self.tag_suffix), "")
        } else {
            (tag.into(), digest)
        };
        let mut new = if self.new_name.is_empty() { format!("{registry}{path}") } else { self.new_name.clone() };
        for (mark, part) in [(':', tag.as_str()), ('@', digest)].into_iter().filter(|(_, part)| !part.is_empty()) {
            new.push(mark);
            new.push_str(part);
        }
        new
    }
}
