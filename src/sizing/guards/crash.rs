//! A pod that keeps crashing serves nothing, so its usage is low whatever it needs.

use super::change::{Move, Objection};
use crate::model::{Code, Note};

pub(super) fn crash_loop(change: &Move) -> Option<Objection> {
    let container = change.falls().then(|| change.facts.live_pods().find_map(|pod| pod.crashing.first()))??;
    let cause = format!("container `{container}` is in a crash loop, so the pod's usage says nothing. Mend the crash.");
    change.hold(Note::new(Code::Crashing, cause))
}
