//! A pod that keeps crashing serves nothing, so its usage is low whatever it needs.

use jiff::SignedDuration;

use super::change::{Move, Objection};
use crate::model::{Code, Note};

/// The kubelet's longest back-off, and then a run that is too short to reset it.
const LONGEST_ROUND: SignedDuration = SignedDuration::from_mins(15);

pub(super) fn crash_loop(change: &Move) -> Option<Objection> {
    let facts = change.falls().then_some(change.facts)?;
    // A container with no readiness probe is ready for as long as each of its runs lasts.
    let container = facts.live_pods().find_map(|pod| {
        let recent = pod.short_runs.iter().filter(|(_, end)| facts.age_of(*end) < LONGEST_ROUND);
        pod.crashing.iter().chain(recent.map(|(name, _)| name)).next()
    })?;
    let cause = format!("container `{container}` is in a crash loop, so the pod's usage says nothing. Mend the crash.");
    change.hold(Note::new(Code::Crashing, cause))
}
