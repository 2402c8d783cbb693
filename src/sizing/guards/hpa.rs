//! An autoscaler that divides usage by the request and a bot that sets the request from usage chase each other.

use super::change::{Move, Objection};
use crate::config::HpaPolicy;
use crate::model::{Code, Note, Role};

pub(super) fn scaled_by_utilization(change: &Move) -> Option<Objection> {
    let Move { facts, draft, .. } = change;
    if facts.policy.hpa == HpaPolicy::Ignore || draft.container.role == Role::Init {
        return None;
    }
    let scaler = facts.scalers().find(|scaler| {
        let mut metrics = scaler.utilization.iter();
        metrics.any(|(resource, only)| {
            *resource == draft.resource && only.as_ref().is_none_or(|name| name == draft.name())
        })
    })?;
    let cause = format!(
        "{} `{}` scales on {} utilization, so another request would change the number of replicas. \
         Scale on `AverageValue` to have it sized.",
        scaler.kind, scaler.name, draft.resource
    );
    change.hold(Note::new(Code::Hpa, cause).setting("policy.hpa"))
}
