//! Which fields each transformer acts on: kustomize's own list, and what `configurations` adds to it.

use std::sync::{Arc, LazyLock};

use serde_json::Value;

use super::budget::Budget;
use super::decode::decode;
use super::defaults;
use super::error::Result;
use super::field_lists::Config;
use super::fields::{self, FieldSpec};
use super::files::Directory;

static STANDARD: LazyLock<Arc<Config>> = LazyLock::new(|| Arc::new(defaults::config().sorted()));

impl Config {
    pub fn standard() -> Arc<Self> {
        STANDARD.clone()
    }

    /// The standard fields, and those in the files of one kustomization's `configurations`.
    pub fn read(directory: &Directory, names: &[String]) -> Result<Arc<Self>> {
        if names.is_empty() {
            return Ok(Self::standard());
        }
        let (mut own, budget) = (Self::default(), &directory.reader.budget);
        for name in names {
            let file = directory.file(name)?;
            for document in directory.reader.settings(&file)?.iter().filter(|document| **document != Value::Null) {
                let merged = decode::<Self>(document).and_then(|added| own.merged(&added.sorted(), budget));
                own = merged.map_err(|error| error.within(&file))?;
            }
        }
        Self::clone(&STANDARD).merged(&own, budget).map(Arc::new)
    }

    pub fn combine(present: Option<&Arc<Self>>, added: &Arc<Self>, budget: &Budget) -> Result<Arc<Self>> {
        // Every kustomization's config holds the standard one, so that adds nothing.
        if Arc::ptr_eq(added, &STANDARD) {
            return Ok(present.unwrap_or(added).clone());
        }
        present.map(|present| Self::clone(present)).unwrap_or_default().merged(added, budget).map(Arc::new)
    }

    fn merged(mut self, added: &Self, budget: &Budget) -> Result<Self> {
        let mut added = added.clone();
        // Each added spec is compared with all before it.
        let compare = |known: usize, more: usize| budget.steps((known + more).saturating_mul(more));
        compare(self.name_reference.len(), added.name_reference.len())?;
        for (specs, more) in self.lists().into_iter().zip(added.lists()) {
            compare(specs.len(), more.len())?;
            fields::extend(specs, more)?;
        }
        for referrers in added.name_reference {
            match self.name_reference.iter_mut().find(|known| known.target == referrers.target) {
                Some(known) => {
                    compare(known.fields.len(), referrers.fields.len())?;
                    fields::extend(&mut known.fields, &referrers.fields)?;
                }
                None => self.name_reference.push(referrers),
            }
        }
        Ok(self.sorted())
    }

    fn sorted(mut self) -> Self {
        for specs in self.lists() {
            specs.sort_by_cached_key(|spec| spec.types.order());
        }
        self.name_reference.sort_by_cached_key(|referrers| referrers.target.order());
        self
    }

    fn lists(&mut self) -> [&mut Vec<FieldSpec>; 10] {
        [
            &mut self.name_prefix,
            &mut self.name_suffix,
            &mut self.namespace,
            &mut self.common_labels,
            &mut self.labels,
            &mut self.template_labels,
            &mut self.common_annotations,
            &mut self.var_reference,
            &mut self.images,
            &mut self.replicas,
        ]
    }
}
