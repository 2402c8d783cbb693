//! Quantities, percentages, durations and globs, as the config spells them.

use std::borrow::Cow;
use std::fmt;
use std::str::FromStr;

use jiff::SignedDuration;
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::de::Error;
use serde::{Deserialize, Deserializer};
use serde_json::Value;

use super::globs::{NameGlob, PathGlob};
use crate::model::Quantity;

/// A share, in hundredths of a per cent.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Percent(u32);

impl Percent {
    pub const fn whole(percent: u16) -> Self {
        Self(percent as u32 * 100)
    }

    /// This share of an amount, rounded up.
    pub fn of(self, amount: Quantity) -> Quantity {
        amount.scale(self.0.into(), 10_000)
    }
}

impl fmt::Display for Percent {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}%", f64::from(self.0) / 100.0)
    }
}

impl FromStr for Percent {
    type Err = String;

    /// The sign is required, since a bare 0.5 could mean a half or half a per cent.
    fn from_str(text: &str) -> Result<Self, String> {
        let number = if text == "0" { Some(text) } else { text.strip_suffix('%') };
        match number.and_then(|number| number.trim().parse::<f64>().ok()) {
            Some(percent) if (0.0..=100_000.0).contains(&percent) => Ok(Self((percent * 100.0).round() as u32)),
            _ => Err(format!("`{text}` is not a percentage; write it like 15%")),
        }
    }
}

/// A quantity that is not negative.
#[derive(Clone, Copy, Debug)]
pub(super) struct Amount(pub Quantity);

impl FromStr for Amount {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        match text.parse::<Quantity>() {
            Ok(amount) if amount < Quantity::ZERO => Err(format!("`{text}` is negative")),
            Ok(amount) => Ok(Self(amount)),
            Err(error) => Err(error.to_string()),
        }
    }
}

impl From<Amount> for Quantity {
    fn from(amount: Amount) -> Self {
        amount.0
    }
}

impl From<Amount> for Option<Quantity> {
    fn from(amount: Amount) -> Self {
        Some(amount.0)
    }
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Duration(SignedDuration);

impl FromStr for Duration {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        // Adding a span this long to today's date cannot overflow.
        const TEN_YEARS: f64 = 3650.0 * 86_400.0;
        let parts = text.split_inclusive(|c: char| c.is_ascii_alphabetic());
        let seconds = if text == "0" { Some(0.0) } else { parts.map(seconds_in).sum() };
        match seconds.filter(|_| !text.is_empty()) {
            Some(seconds) if seconds <= TEN_YEARS => Ok(Self(SignedDuration::from_secs(seconds as i64))),
            Some(_) => Err(format!("`{text}` is longer than ten years")),
            None => Err(format!("`{text}` is not a duration; write it like 14d, 36h, 1d12h or 0s")),
        }
    }
}

fn seconds_in(part: &str) -> Option<f64> {
    const UNITS: [(char, f64); 5] = [('s', 1.0), ('m', 60.0), ('h', 3600.0), ('d', 86_400.0), ('w', 604_800.0)];
    let (number, unit) = UNITS.iter().find_map(|&(letter, unit)| Some((part.strip_suffix(letter)?, unit)))?;
    number.trim().parse::<f64>().ok().filter(|count| *count >= 0.0).map(|count| count * unit)
}

impl From<Duration> for SignedDuration {
    fn from(duration: Duration) -> Self {
        duration.0
    }
}

/// Reads a type from a YAML string or number, and gives it a schema.
macro_rules! scalar {
    ($type:ty, $name:literal, $schema:tt) => {
        impl<'de> Deserialize<'de> for $type {
            fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                match Value::deserialize(deserializer)? {
                    Value::String(text) => text.trim().parse(),
                    other => other.to_string().parse(),
                }
                .map_err(D::Error::custom)
            }
        }

        impl JsonSchema for $type {
            fn schema_name() -> Cow<'static, str> {
                $name.into()
            }

            fn json_schema(_: &mut SchemaGenerator) -> Schema {
                json_schema!($schema)
            }
        }
    };
}

scalar!(Percent, "Percent", {
    "description": "A percentage, such as 15%.",
    "type": ["string", "integer"], "pattern": r"^(0|[0-9.]+ ?%)$", "minimum": 0, "maximum": 0
});
scalar!(Amount, "Quantity", {
    "description": "A Kubernetes quantity, such as 250m, 2 or 512Mi.",
    "type": ["string", "number"], "pattern": r"^\+?[0-9.]+([KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9]+)?$", "minimum": 0
});
scalar!(Duration, "Duration", {
    "description": "A span of time in s, m, h, d or w, such as 14d or 1d12h.",
    "type": ["string", "integer"], "pattern": r"^(0|( ?[0-9.]+[smhdw])+)$", "minimum": 0, "maximum": 0
});
scalar!(NameGlob, "NameGlob", {"description": "A name, or a glob such as prod-*.", "type": "string"});
scalar!(PathGlob, "PathGlob", {
    "description": "A glob from the repository's root, such as **/deploy.yaml. A directory stands for all in it.",
    "type": "string"
});
