//! A serde reader that knows where it is, so that every error has a place.
//!
//! It reads a value whose aliases and merge keys are already resolved, and treats an empty key as a missing one.

use serde::de::value::SeqDeserializer;
use serde::de::{DeserializeOwned, DeserializeSeed, Deserializer, Error, IntoDeserializer, MapAccess, Visitor};
use serde_json::Value;

use super::hints::{unknown, unknown_key};
use super::{Config, Problem};
use crate::yaml::Place;

pub(super) fn deserialize<T: DeserializeOwned>(value: &Value) -> Result<T, Problem> {
    T::deserialize(Node { value, place: Place::root(0) })
}

impl Error for Problem {
    fn custom<T: std::fmt::Display>(message: T) -> Self {
        Self { message: message.to_string(), place: None, other: None }
    }

    fn missing_field(field: &'static str) -> Self {
        Self::custom(format!("the key `{field}` is missing"))
    }
}

struct Node<'a> {
    value: &'a Value,
    place: Place,
}

impl<'a> Node<'a> {
    /// Gives an error from serde this place, unless it has a deeper one.
    fn locate<T>(&self, result: Result<T, Problem>) -> Result<T, Problem> {
        result.map_err(|problem| Problem { place: problem.place.or_else(|| Some(self.place.clone())), ..problem })
    }

    fn expected(&self, what: &str) -> Problem {
        let found = match self.value {
            Value::Null => "nothing".to_owned(),
            Value::Array(_) => "a list".to_owned(),
            Value::Object(_) => "keys".to_owned(),
            Value::String(text) if text.parse::<f64>().is_ok() => format!("`{text}` in quotes"),
            Value::String(text) => format!("`{}`", text.chars().take(40).collect::<String>()),
            other => format!("`{other}`"),
        };
        Problem::new(self.place.clone(), format!("expected {what}, but found {found}"))
    }

    fn entries(&self) -> Result<Vec<(&'a str, Node<'a>)>, Problem> {
        let child = |key: &'a String, value| (key.as_str(), Node { value, place: self.place.field(key) });
        match self.value {
            Value::Null => Ok(Vec::new()),
            Value::Object(entries) => Ok(entries.iter().map(|(key, value)| child(key, value)).collect()),
            _ => Err(self.expected("keys with values")),
        }
    }
}

/// A quantity is refused after its text has been read, so its error gets its place here.
struct Entries<'a> {
    rest: std::vec::IntoIter<(&'a str, Node<'a>)>,
    current: Option<Node<'a>>,
}

impl<'de> MapAccess<'de> for Entries<'_> {
    type Error = Problem;

    fn next_key_seed<K: DeserializeSeed<'de>>(&mut self, seed: K) -> Result<Option<K::Value>, Problem> {
        let Some((key, node)) = self.rest.next() else { return Ok(None) };
        self.current = Some(node);
        seed.deserialize(key.into_deserializer()).map(Some)
    }

    fn next_value_seed<V: DeserializeSeed<'de>>(&mut self, seed: V) -> Result<V::Value, Problem> {
        let node = self.current.take().ok_or_else(|| Problem::custom("a value has no key"))?;
        node.locate(seed.deserialize(Node { value: node.value, place: node.place.clone() }))
    }
}

impl<'de> IntoDeserializer<'de, Problem> for Node<'_> {
    type Deserializer = Self;

    fn into_deserializer(self) -> Self {
        self
    }
}

impl<'de> Deserializer<'de> for Node<'_> {
    type Error = Problem;

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Problem> {
        match self.value {
            Value::Array(_) | Value::Object(_) => Err(self.expected("a single value")),
            scalar => self.locate(scalar.clone().deserialize_any(visitor).map_err(Problem::custom)),
        }
    }

    fn deserialize_bool<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Problem> {
        visitor.visit_bool(self.value.as_bool().ok_or_else(|| self.expected("true or false"))?)
    }

    fn deserialize_u64<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Problem> {
        visitor.visit_u64(self.value.as_u64().ok_or_else(|| self.expected("a whole number"))?)
    }

    fn deserialize_f64<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Problem> {
        visitor.visit_f64(self.value.as_f64().ok_or_else(|| self.expected("a number"))?)
    }

    fn deserialize_string<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Problem> {
        match self.value {
            Value::String(text) => visitor.visit_str(text),
            Value::Number(number) if number.is_u64() => visitor.visit_string(number.to_string()),
            // By now `1.10` is 1.1, so the text that was meant is lost.
            Value::Number(_) | Value::Bool(_) => Err(self.expected("text in quotes")),
            _ => Err(self.expected("text")),
        }
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Problem> {
        if self.value.is_null() { visitor.visit_none() } else { visitor.visit_some(self) }
    }

    fn deserialize_seq<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Problem> {
        let items = self.value.as_array().ok_or_else(|| self.expected("a list, like [a, b]"))?;
        let nodes = items.iter().enumerate().map(|(at, value)| Node { value, place: self.place.index(at) });
        visitor.visit_seq(SeqDeserializer::new(nodes))
    }

    fn deserialize_map<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Problem> {
        visitor.visit_map(Entries { rest: self.entries()?.into_iter(), current: None })
    }

    fn deserialize_struct<V: Visitor<'de>>(
        self,
        _name: &'static str,
        keys: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Problem> {
        let example = |key: &&str| format!("keys with values, like `{key}: …`");
        let mut entries = self.entries().map_err(|it| keys.first().map_or(it, |key| self.expected(&example(key))))?;
        if let Some((key, node)) = entries.iter().find(|(key, _)| !keys.contains(key)) {
            let schema = schemars::schema_for!(Config).to_value();
            return Err(Problem::new(node.place.clone(), unknown_key(key, keys, &schema)));
        }
        entries.retain(|(_, node)| !node.value.is_null());
        self.locate(visitor.visit_map(Entries { rest: entries.into_iter(), current: None }))
    }

    fn deserialize_enum<V: Visitor<'de>>(
        self,
        _name: &'static str,
        words: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Problem> {
        let word = self.value.as_str().ok_or_else(|| self.expected(&format!("one of {}", words.join(", "))))?;
        if !words.contains(&word) {
            return Err(Problem::new(self.place, unknown("value", word, words)));
        }
        visitor.visit_enum(word.into_deserializer())
    }

    serde::forward_to_deserialize_any! {
        i8 i16 i32 i64 i128 u8 u16 u32 u128 f32 char str bytes byte_buf unit unit_struct newtype_struct tuple
        tuple_struct identifier ignored_any
    }
}
