//! Keeps overrides from trapping anyone: what has left git is pruned, and a value yields to a raise beneath it.

use std::collections::{BTreeMap, BTreeSet};

use super::settings::Setting;
use crate::model::{Field, FieldId, Gone, Quantity, RepoPath, Side, WorkloadId};
use crate::tree::Edits;

/// What may be removed. Yielding is always allowed, since it only raises.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Pruning {
    Nothing,
    /// An entry that matches no workload here may be another app's, on the same directory.
    Containers,
    Everything,
}

/// An app's overrides, as they should be.
#[derive(Clone, Debug, Default)]
pub struct OverrideUpkeep {
    pub file: RepoPath,
    /// Empty if the file is fine as it is.
    pub edits: Edits,
    pub yields: Vec<Yield>,
    pub stale: Vec<Stale>,
    /// The values that stay.
    pub kept: BTreeMap<FieldId, Setting>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Yield {
    pub id: FieldId,
    pub from: Option<Quantity>,
    pub to: Option<Quantity>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Stale {
    pub workload: WorkloadId,
    pub container: Option<String>,
    pub gone: Gone,
}

impl OverrideUpkeep {
    pub fn workloads(&self) -> BTreeSet<&WorkloadId> {
        self.yields.iter().map(|each| &each.id.workload).chain(self.stale.iter().map(|each| &each.workload)).collect()
    }
}

/// One value of an entry.
pub struct OverriddenValue<K> {
    pub key: K,
    /// Those that it sets and that still exist.
    pub fields: Vec<FieldId>,
    pub setting: Setting,
    /// The largest value that those have without the entry.
    pub beneath: Option<Quantity>,
}

impl<K> OverriddenValue<K> {
    /// Whether someone has raised the value beneath past both its record and this value.
    fn is_raised(&self) -> bool {
        self.setting.beneath.is_some_and(|recorded| self.beneath > recorded) && self.is_below(self.beneath)
    }

    fn is_below(&self, other: Option<Quantity>) -> bool {
        self.setting.value.is_some() && self.setting.value < other
    }
}

pub fn yielding<K>(values: &[OverriddenValue<K>]) -> Vec<&OverriddenValue<K>> {
    // A limit cannot stay below a request that has given way.
    let is_outgrown = |limit: &OverriddenValue<K>| {
        let is_capped = |id: &FieldId| {
            id.field.side == Side::Requests && limit.fields.contains(&id.with(Field::limit(id.field.resource)))
        };
        values.iter().any(|it| it.is_raised() && it.fields.iter().any(is_capped) && limit.is_below(it.beneath))
    };
    values.iter().filter(|each| each.is_raised() || is_outgrown(each)).collect()
}
