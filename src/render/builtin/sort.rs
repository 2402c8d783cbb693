//! The order in which objects are printed.

use serde::Deserialize;

use super::error::{Result, decline};
use super::kinds::{or, rank, type_key};
use super::resource::Resource;

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct SortOptions {
    order: String,
}

pub fn sort(resources: &mut [Resource], options: Option<&SortOptions>) -> Result<()> {
    match options.map(|options| options.order.as_str()) {
        Some("fifo") => {}
        Some("legacy") | None => resources.sort_by_cached_key(|Resource { id, .. }| {
            // A custom kind that is also called Namespace comes after the real one.
            let is_namesake = id.kind == "Namespace" && !id.group.is_empty();
            let place = format!("{}|{}", or(&id.namespace, "~X"), id.name);
            (rank(&id.kind), is_namesake, type_key(&id.group, &id.version, &id.kind), place)
        }),
        Some(_) => return decline("uses an unknown `sortOptions.order`"),
    }
    Ok(())
}
