//! Reads a JSON list one item at a time. As a tree, a page of pods would take many times its size in bytes.

use std::fmt;

use serde::Deserializer;
use serde::de::{DeserializeSeed, Error, MapAccess, SeqAccess, Visitor};
use serde_json::{Map, Value};

/// Hands each of the object's `items` to `each`, and returns the object with `items` emptied.
pub fn stream(json: &[u8], each: &mut dyn FnMut(Value)) -> serde_json::Result<Value> {
    let mut deserializer = serde_json::Deserializer::from_slice(json);
    let rest = (&mut deserializer).deserialize_map(List(each))?;
    deserializer.end()?;
    Ok(rest)
}

/// The items of a typed list, such as a PodList, may leave out what the list says for them.
pub fn typed(mut item: Value, api_version: &str, kind: &str) -> Value {
    if let Value::Object(fields) = &mut item {
        fields.entry("apiVersion").or_insert_with(|| api_version.into());
        fields.entry("kind").or_insert_with(|| kind.into());
    }
    item
}

struct List<'a>(&'a mut dyn FnMut(Value));

impl<'de> Visitor<'de> for List<'_> {
    type Value = Value;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("a Kubernetes object")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut fields: A) -> Result<Value, A::Error> {
        let mut rest = Map::new();
        while let Some(key) = fields.next_key::<String>()? {
            let value = if key == "items" { fields.next_value_seed(Items(self.0))? } else { fields.next_value()? };
            rest.insert(key, value);
        }
        Ok(Value::Object(rest))
    }
}

struct Items<'a>(&'a mut dyn FnMut(Value));

impl<'de> DeserializeSeed<'de> for Items<'_> {
    type Value = Value;

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<Value, D::Error> {
        deserializer.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for Items<'_> {
    type Value = Value;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("a list of objects")
    }

    /// Go writes an empty list as null.
    fn visit_unit<E: Error>(self) -> Result<Value, E> {
        Ok(Value::Array(Vec::new()))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<Value, A::Error> {
        while let Some(item) = items.next_element()? {
            (self.0)(item);
        }
        self.visit_unit()
    }
}
