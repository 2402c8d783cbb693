//! The part of a repository that one run is about.

use std::fmt;
use std::str::FromStr;

use sha2::{Digest, Sha256};

use crate::config::GroupBy;
use crate::model::WorkloadId;

/// An empty list is no restriction.
#[derive(Clone, Debug, Default)]
pub struct Scope {
    pub environments: Vec<String>,
    pub namespaces: Vec<String>,
    pub shard: Option<Shard>,
}

impl Scope {
    /// Whether only some environments or namespaces were asked for.
    pub fn is_narrowed(&self) -> bool {
        !self.environments.is_empty() || !self.namespaces.is_empty()
    }

    pub fn has_environment(&self, name: &str) -> bool {
        self.environments.is_empty() || self.environments.iter().any(|each| each == name)
    }

    pub fn has_namespace(&self, name: &str) -> bool {
        self.namespaces.is_empty() || self.namespaces.iter().any(|each| each == name)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Shard {
    /// Counted from 0, as an Indexed Job counts.
    pub index: u32,
    pub count: u32,
}

impl Shard {
    /// Whether this shard has the workload. All of a pull request's group falls to one shard.
    pub fn holds(&self, group_by: GroupBy, environment: &str, app: &str, workload: &WorkloadId) -> bool {
        let key = match group_by {
            GroupBy::Environment => environment.to_owned(),
            GroupBy::Namespace => format!("{environment}\n{}", workload.namespace),
            GroupBy::App | GroupBy::Workload => app.to_owned(),
        };
        // Shards of different releases may run side by side, so this hash must never change.
        let hash = Sha256::digest(key).iter().take(4).fold(0_u32, |hash, &byte| hash << 8 | u32::from(byte));
        hash.checked_rem(self.count) == Some(self.index)
    }
}

impl FromStr for Shard {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let parsed = text
            .split_once('/')
            .and_then(|(index, count)| Some(Self { index: index.parse().ok()?, count: count.parse().ok()? }));
        parsed
            .filter(|shard| shard.index < shard.count)
            .ok_or_else(|| "write I/N, with I from 0 to N-1, such as 0/4".to_owned())
    }
}

impl fmt::Display for Shard {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.index, self.count)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_hash_is_stable_and_picks_one_shard() {
        let holder =
            |app| {
                Vec::from_iter((0..4).filter(|&index| {
                    Shard { index, count: 4 }.holds(GroupBy::App, "prod", app, &WorkloadId::default())
                }))
            };
        // SHA-256 of "abc" starts with ba7816bf.
        assert_eq!(holder("abc"), [0xba78_16bf_u32 % 4]);
    }

    #[test]
    fn the_index_is_below_the_count() {
        assert_eq!("0/4".parse(), Ok(Shard { index: 0, count: 4 }));
        for text in ["4/4", "0/0", "1", "-1/2"] {
            assert!(text.parse::<Shard>().is_err(), "{text}");
        }
    }
}
