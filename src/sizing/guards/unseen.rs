//! What could not be read is not known to be harmless.

use super::change::{Move, Objection};
use crate::config::HpaPolicy;
use crate::model::{Code, Note, Topic};

pub(super) fn unreadable(change: &Move) -> Option<Objection> {
    let protected = [
        (Topic::Scalers, change.facts.policy.hpa != HpaPolicy::Ignore, "the autoscalers, which may scale on it"),
        (Topic::Vpas, change.falls(), "one cluster's VPAs, which a fall needs"),
        (Topic::Usage, change.falls(), "the usage history, which a fall needs"),
        (Topic::Workloads, change.falls(), "the live workloads, which show a raise made by hand"),
        (Topic::Pods, change.memory_falls(), "the pods, which show OOM kills"),
    ];
    let mut applying = protected.into_iter().filter(|(_, applies, _)| *applies);
    let (gap, what) = applying.find_map(|(topic, _, what)| Some((change.facts.unreadable(topic)?, what)))?;
    change.hold(Note::new(Code::Unreadable, format!("{what}, could not be read: {}", gap.reason)))
}

pub(super) fn unread_namespace(change: &Move) -> Option<Objection> {
    let facts = change.facts;
    let view = facts.views.iter().find(|view| change.falls() && !view.cluster.covers(facts.namespace()))?;
    let cause =
        format!("namespace `{}` was not read{}, and may need more there.", facts.namespace(), view.cluster.place());
    let setting = format!("environments.{}.clusters", facts.subject.environment);
    change.hold(Note::new(Code::UnreadCluster, cause).setting(setting))
}
