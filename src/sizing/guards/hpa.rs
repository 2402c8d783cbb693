//! An autoscaler that divides usage by the request and a bot that sets the request from usage chase each other.

use super::change::{Move, Objection};
use crate::config::HpaPolicy;
use crate::model::{Code, Note, Role};

pub(super) fn scaled_by_utilization(change: &Move) -> Option<Objection> {
    let Move { case, slot, .. } = change;
    if case.policy.hpa == HpaPolicy::Ignore || slot.container.role == Role::Init {
        return None;
    }
    let scaler = case.scalers().find(|scaler| {
        let mut metrics = scaler.utilization.iter();
        metrics
            .any(|(resource, only)| *resource == slot.resource && only.as_ref().is_none_or(|name| name == slot.name()))
    })?;
    let cause = format!(
        "{} `{}` scales on {} utilization, so another request would change the number of replicas. \
         Scale on `AverageValue` to have it sized.",
        scaler.kind, scaler.name, slot.resource
    );
    change.hold(Note::new(Code::Hpa, cause).setting("policy.hpa"))
}
