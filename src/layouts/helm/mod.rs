//! A chart's values.
//!
//! `probe` learns which key sizes each container, `chart` or `release` where each key may be written, and `new_values`
//! what a key that feeds several containers becomes. `block` then restates whatever those keys would displace.

mod block;
mod candidates;
mod chart;
mod draft;
mod findings;
mod heap;
mod inherited;
mod key_edit;
mod new_values;
mod parent;
mod patch;
mod probe;
mod release;
mod text_block;
mod upkeep;

pub use self::chart::ChartValues;
pub use self::inherited::is_marked_inherited;
pub use self::release::{ReleaseValues, values_from};
