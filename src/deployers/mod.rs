//! What each Argo CD or Flux object deploys, by that deployer's own rules.
//!
//! A deployer is one file with an [`Expander`], and one line in [`EXPANDERS`]. `locate` finds the objects and follows
//! them; no app is rendered here. An ApplicationSet stands for further deployers, which [`generate`] makes.

mod application_set;
mod argo;
mod argo_values;
mod artifact;
mod clusters;
mod delays;
mod expander;
mod flux;
mod identity;
mod objects;
mod release;
#[cfg(test)]
mod tests;

pub use self::application_set::{Generation, MAX_APPS, generate};
pub use self::argo::APPS_CHART;
pub use self::clusters::Clusters;
pub use self::clusters::SECRET_TYPE_LABEL;
pub use self::delays::why_not_updated;
use self::expander::Expander;
pub use self::expander::{Candidate, ExpandContext, Expansion, GitSource, Unwritable, WrittenApplications};
pub use self::flux::split;
pub use self::identity::Identity;
use self::identity::Tracking;
pub use self::objects::{Found, Known, ObjectKind, nearness};
pub use self::release::releases;
use crate::shapes::group_and_kind;

const EXPANDERS: &[&dyn Expander] = &[
    &argo::ArgoCd,
    &flux::Flux,
    #[cfg(test)]
    &tests::Bundles,
];

fn kinds() -> impl Iterator<Item = (&'static str, &'static str)> {
    EXPANDERS.iter().flat_map(|expander| expander.kinds()).copied()
}

/// Whether it is an object that deploys something.
pub fn deploys(object: &serde_json::Value) -> bool {
    kinds().any(|kind| kind == group_and_kind(object))
}

/// Whether a file may hold such an object, or a source or a cluster that one refers to.
pub fn is_mentioned(text: &str) -> bool {
    text.contains(".fluxcd.io/v")
        || text.contains(SECRET_TYPE_LABEL)
        || kinds().any(|(group, kind)| text.contains(kind) && text.contains(&format!("{group}/v")))
}

pub fn may_be_rendered_from(template: &str) -> bool {
    EXPANDERS.iter().any(|expander| expander.may_be_rendered_from(template))
}

pub fn expand(context: ExpandContext, found: &Found) -> Vec<Expansion> {
    EXPANDERS.iter().flat_map(|expander| expander.expand(context, found)).collect()
}

pub fn git_sources(found: &Found) -> Vec<GitSource> {
    EXPANDERS.iter().flat_map(|expander| expander.git_sources(found)).collect()
}

/// Indexes the objects, and settles which branch of `repository` they follow.
pub fn index(all: Vec<Found>, repository: &Identity, clusters: &Clusters) -> Known {
    let followed = all.iter().flat_map(git_sources).map(|source| (source.url, source.revision));
    let tracking = Tracking::new(repository, followed);
    Known::new(all, tracking, clusters.clone())
}
