//! What people and scripts are shown of a plan: a terminal table, JSON, Markdown and a pull request's text.

pub mod coverage;
mod document;
mod escape;
mod explain;
mod held;
mod markdown;
mod rows;
mod table;
mod templates;
#[cfg(test)]
mod tests;
mod text;
mod totals;
mod words;

pub use document::{Report, ReportPurpose};
pub use escape::{code, escape, prose};
pub use explain::Explanation;
pub use held::{HeldRow, rows as held_rows};
pub use markdown::PullRequestText;
pub use rows::soaking;
pub use table::{Table, paragraph};
pub use templates::Templates;
pub use totals::{Shift, Totals};
pub use words::subject;
