//! Generated ConfigMaps and Secrets, and the hash at the end of their names.

use std::collections::BTreeMap;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde::Deserialize;
use serde_json::{Map, Value, json};
use sha2::{Digest, Sha256};

use super::budget::Budget;
use super::decode::Pairs;
use super::error::{Result, decline, invalid};
use super::files::Directory;
use super::resource::Resource;
use super::scalar;

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Generator {
    name: String,
    namespace: String,
    behavior: String,
    literals: Vec<String>,
    files: Vec<String>,
    envs: Vec<String>,
    env: Option<String>,
    options: GeneratorOptions,
    #[serde(rename = "type")]
    secret_type: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct GeneratorOptions {
    labels: Pairs,
    annotations: Pairs,
    disable_name_suffix_hash: bool,
    immutable: bool,
}

pub fn run(
    resources: &mut Vec<Resource>,
    directory: &Directory,
    config_maps: &[Generator],
    secrets: &[Generator],
    options: &GeneratorOptions,
) -> Result<()> {
    for (kind, generators) in [("ConfigMap", config_maps), ("Secret", secrets)] {
        for generator in generators {
            directory.reader.budget.search(resources.len())?;
            generator
                .generate(kind, directory, options)
                .and_then(|generated| absorb(resources, generated, &generator.behavior))
                .map_err(|error| error.within(format_args!("the generator of {kind} {}", generator.name)))?;
        }
    }
    Ok(())
}

impl Generator {
    fn generate(&self, kind: &str, directory: &Directory, shared: &GeneratorOptions) -> Result<Resource> {
        let mut object = Map::from_iter([("apiVersion".into(), "v1".into()), ("kind".into(), kind.into())]);
        let mut metadata = Map::from_iter([("name".into(), self.name.as_str().into())]);
        let own = &self.options;
        for (field, pairs) in
            [("labels", [&shared.labels, &own.labels]), ("annotations", [&shared.annotations, &own.annotations])]
        {
            let pairs = pairs.into_iter().flatten().map(|(key, value)| (key.clone(), value.as_str().into()));
            insert_unless_empty(&mut metadata, field, pairs.collect());
        }
        object.insert("metadata".into(), metadata.into());
        let (mut data, mut binary) = (Map::new(), Map::new());
        for (key, bytes) in self.entries(directory)? {
            match String::from_utf8(bytes) {
                Ok(text) if kind == "ConfigMap" => data.insert(key, text.into()),
                Err(error) if kind == "ConfigMap" => binary.insert(key, wrapped_base64(error.as_bytes()).into()),
                Ok(text) => data.insert(key, wrapped_base64(text.as_bytes()).into()),
                Err(error) => data.insert(key, wrapped_base64(error.as_bytes()).into()),
            };
        }
        if kind == "Secret" {
            object.insert(
                "type".into(),
                self.secret_type.as_deref().filter(|t| !t.is_empty()).unwrap_or("Opaque").into(),
            );
            object.insert("data".into(), data.into());
        } else if self.secret_type.is_some() {
            return invalid("only a Secret has a `type`");
        } else {
            insert_unless_empty(&mut object, "data", data);
            insert_unless_empty(&mut object, "binaryData", binary);
        }
        if own.immutable || shared.immutable {
            object.insert("immutable".into(), true.into());
        }
        let mut resource = Resource::new(object.into(), &directory.file)?;
        directory.reader.budget.value(&resource.value, 0)?;
        resource.set_metadata("namespace", &self.namespace);
        resource.record.is_generated = true;
        resource.record.needs_hash = !own.disable_name_suffix_hash && !shared.disable_name_suffix_hash;
        resource.ensure_annotations();
        resource.refresh().map(|()| resource)
    }

    fn entries(&self, directory: &Directory) -> Result<BTreeMap<String, Vec<u8>>> {
        let reader = directory.reader;
        let mut entries = BTreeMap::new();
        let mut add = |key: &str, value: Vec<u8>| {
            reader.budget.text(&value)?;
            if !scalar::is_plain_string(key) {
                return decline(format!("YAML does not read the key {key} as a string"));
            }
            match entries.insert(key.to_owned(), value) {
                Some(_) => invalid(format!("the key {key} is given twice")),
                None => Ok(()),
            }
        };
        for name in self.envs.iter().chain(self.env.iter().filter(|name| !name.is_empty())) {
            let text = reader.text(&directory.file(name)?)?;
            env_lines(&text)?.into_iter().try_for_each(|(key, value)| add(key, value.into()))?;
        }
        for literal in &self.literals {
            let Some((key, value)) = literal.split_once('=').filter(|(key, _)| !key.is_empty()) else {
                return invalid("a literal is not of the form key=value");
            };
            let unquoted = ['"', '\''].into_iter().find_map(|quote| value.strip_prefix(quote)?.strip_suffix(quote));
            add(key, unquoted.unwrap_or(value).into())?;
        }
        for source in &self.files {
            let (key, name) = source.split_once('=').unwrap_or((source.rsplit('/').next().unwrap_or(source), source));
            if key.is_empty() || name.is_empty() || name.contains('=') {
                return decline("a file is not of the form path or key=path");
            }
            add(key, reader.bytes(&directory.file(name)?)?)?;
        }
        Ok(entries)
    }
}

fn env_lines(text: &str) -> Result<Vec<(&str, &str)>> {
    // Kustomize stops reading at a longer line, and says nothing.
    const LONGEST: usize = 65_000;
    let lines = text.strip_prefix('\u{feff}').unwrap_or(text).split('\n');
    if lines.clone().any(|line| line.len() > LONGEST) {
        return decline("an env file has a very long line");
    }
    let lines = lines.map(|line| line.strip_suffix('\r').unwrap_or(line).trim_start());
    let pairs = lines.filter(|line| !line.starts_with('#')).map(|line| line.split_once('=').unwrap_or((line, "")));
    Ok(pairs.filter(|(key, _)| !key.is_empty()).collect())
}

/// Kustomize breaks long base64 into lines, which the hash then covers.
fn wrapped_base64(bytes: &[u8]) -> String {
    const WIDTH: usize = 70;
    let encoded = STANDARD.encode(bytes);
    if encoded.len() < WIDTH {
        return encoded;
    }
    encoded.as_bytes().chunks(WIDTH).flat_map(|line| line.iter().copied().map(char::from).chain(['\n'])).collect()
}

fn insert_unless_empty(fields: &mut Map<String, Value>, name: &str, pairs: Map<String, Value>) {
    if pairs.is_empty() {
        fields.swap_remove(name);
    } else {
        fields.insert(name.into(), pairs.into());
    }
}

fn absorb(resources: &mut Vec<Resource>, mut new: Resource, behavior: &str) -> Result<()> {
    let changes = behavior == "merge" || behavior == "replace";
    let mut matches = resources.iter_mut().filter(|old| old.is_or_was(&new.id));
    let old = match (matches.next(), matches.next()) {
        (None, _) if changes => return invalid(format!("there is nothing to {behavior}; remove `behavior`")),
        (None, _) => {
            resources.push(new);
            return Ok(());
        }
        (Some(old), None) if changes => old,
        (Some(_), None) => return invalid("it exists already; set `behavior` to merge or replace"),
        (Some(_), Some(_)) => return invalid("several objects have that name"),
    };
    let old_metadata = old.value.get("metadata").unwrap_or(&Value::Null);
    if let Some(metadata) = new.metadata_mut() {
        ["labels", "annotations"].into_iter().try_for_each(|field| inherit(metadata, old_metadata, field))?;
    }
    if let (Value::Object(fields), "merge") = (&mut new.value, behavior) {
        ["data", "binaryData"].into_iter().try_for_each(|field| inherit(fields, &old.value, field))?;
    }
    new.set_metadata("name", &old.id.name);
    new.set_metadata("namespace", &old.id.namespace);
    old.record.needs_hash &= new.record.needs_hash;
    new.record = std::mem::take(&mut old.record);
    if new.has_record() {
        new.ensure_annotations();
    }
    *old = new;
    old.refresh()
}

/// Lays the new pairs of a field over the old object's.
fn inherit(new: &mut Map<String, Value>, old: &Value, field: &str) -> Result<()> {
    let mut pairs = Map::new();
    for (key, value) in [old.get(field), new.get(field)].into_iter().flatten().filter_map(Value::as_object).flatten() {
        if value.is_null() || value.is_f64() {
            return decline(format!("`{field}.{key}` is not a string"));
        }
        pairs.insert(key.clone(), scalar::text(value).into());
    }
    insert_unless_empty(new, field, pairs);
    Ok(())
}

pub fn add_hashes(resources: &mut [Resource], budget: &Budget) -> Result<()> {
    for resource in resources.iter_mut().filter(|resource| resource.record.needs_hash) {
        let name = format!("{}-{}", resource.id.name, hash(resource).map_err(|error| error.within(&resource.id))?);
        resource.remember(budget)?;
        resource.set_metadata("name", &name);
        resource.refresh()?;
    }
    Ok(())
}

fn hash(resource: &Resource) -> Result<String> {
    let object = &resource.value;
    let (kind, optional) = match resource.id.kind.as_str() {
        kind @ "ConfigMap" => (kind, "binaryData"),
        kind @ "Secret" => (kind, "stringData"),
        _ => return decline("a generated object has changed its kind"),
    };
    let data = object.get("data").cloned().unwrap_or_else(|| "".into());
    let mut hashed = json!({"kind": kind, "name": "", "data": data});
    if let Value::Object(fields) = &mut hashed {
        fields.extend(object.get(optional).filter(|data| data.is_object()).map(|data| (optional.into(), data.clone())));
        fields.extend((kind == "Secret").then(|| ("type".into(), scalar::field(object, "type").into())));
    }
    if scalar::any(&hashed, &|value| !value.is_string() && !value.is_object()) {
        return decline("its data is not all strings");
    }
    hashed.sort_all_objects();
    // Go escapes these in JSON.
    let escape = |json: String, c: char| json.replace(c, &format!("\\u{:04x}", u32::from(c)));
    let json = ['<', '>', '&', '\u{2028}', '\u{2029}'].into_iter().fold(hashed.to_string(), escape);
    // Hexadecimal without the digits that could spell a word.
    let digit = |half: u8| "gh2k456789mbcdtf".chars().nth(half.into());
    Ok(Sha256::digest(json).iter().take(5).flat_map(|byte| [byte >> 4, byte & 15]).filter_map(digit).collect())
}
