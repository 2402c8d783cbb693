//! The checks that were asked for with a cluster, and not made for want of its data.

use std::collections::BTreeSet;

use super::context::ReviewContext;
use crate::model::{Change, Code, Finding, Severity, Topic, Unreadable};

pub fn read_failed(context: &ReviewContext) -> bool {
    unreadable(context).any(|(gap, _)| gap.is_failure())
}

/// Never errors, which would blame the change.
pub fn findings(context: &ReviewContext, changes: &[Change]) -> Vec<Finding> {
    let gaps = unreadable(context).filter(|(gap, _)| gap.is_failure() || !changes.is_empty());
    let gaps = gaps.map(|(gap, check)| Finding::new(Code::Unreadable, format!("{check}: {}", gap.reason)));

    let was_given_clusters = !context.environments.clusters.is_empty();
    let changed: BTreeSet<&str> = changes.iter().map(|change| change.environment.as_str()).collect();
    let unread = changed.into_iter().filter(|_| was_given_clusters).filter_map(|environment| {
        let (_, names) = context.environments.clusters_of(environment);
        let message = format!(
            "Sizes were not compared with their use on {}. Give each cluster with `--context NAME` or \
             `--snapshot NAME=FILE`.",
            names.join(", ")
        );
        let finding = Finding::new(Code::UnreadCluster, message).severity(Severity::Info).environment(environment);
        (!names.is_empty()).then_some(finding)
    });
    gaps.chain(unread).collect()
}

/// Each gap that matters here, with what it costs.
fn unreadable<'a>(context: &'a ReviewContext) -> impl Iterator<Item = (&'a Unreadable, &'static str)> {
    let all = context.environments.clusters.iter().flat_map(|cluster| &cluster.unreadable);
    all.filter_map(|gap| match gap.topic {
        Topic::Vpas | Topic::Usage => Some((gap, "Not every cut was compared with use")),
        Topic::LimitRanges | Topic::Quotas => Some((gap, "Not every pod was checked against its namespace's rules")),
        _ => None,
    })
}
