//! An autoscaler that divides usage by the request and a bot that sets the request from usage chase each other.
//! Only a move that `autoscaled` has worked out passes.

use super::change::{Move, Objection};
use crate::config::HpaPolicy;
use crate::model::{Code, Note, Role, Utilization};

pub(super) fn scaled_by_utilization(change: &Move) -> Option<Objection> {
    let Move { facts, draft, .. } = change;
    if facts.policy.hpa == HpaPolicy::Ignore || draft.container.role == Role::Init || draft.reasoning.is_autoscaled {
        return None;
    }
    let divides = |metric: &Utilization| metric.resource == draft.resource && metric.covers(draft.name());
    let scaler = facts.scalers().find(|scaler| scaler.utilization.iter().any(divides))?;
    let cause = format!(
        "{} `{}` scales on {} utilization, so another request would change the number of replicas. \
         Scale on `AverageValue` to have it sized.",
        scaler.kind, scaler.name, draft.resource
    );
    change.hold(Note::new(Code::Hpa, cause).setting("policy.hpa"))
}
