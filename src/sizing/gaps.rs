//! Which guards a snapshot left without data.

use std::collections::BTreeSet;

use super::subject::Subject;
use crate::model::{Cluster, Code, Finding, Topic};

/// Each topic, what a snapshot calls it, and what sizing does without it.
const CONSEQUENCES: [(Topic, &str, &str); 7] = [
    (Topic::Checkpoints, "checkpoints", "`young` goes by each VPA's age and `stale` is not checked"),
    (Topic::Workloads, "workloads", "`live-drift` is not checked"),
    (Topic::Pods, "pods", "`oom` sees no new kill, and `crashing` is not checked"),
    (Topic::Scalers, "autoscalers", "`hpa` knows only those in git"),
    (Topic::LimitRanges, "LimitRanges", "`capped` knows only those in git"),
    (Topic::Quotas, "ResourceQuotas", "`quota` knows only those in git"),
    (Topic::Nodes, "nodes", "only `maxPod` bounds a pod"),
];

/// At most one finding.
pub fn data_gaps(subjects: &[Subject], clusters: &[Cluster]) -> Vec<Finding> {
    let used: BTreeSet<usize> = subjects.iter().flat_map(|subject| subject.clusters.iter().copied()).collect();
    let is_absent =
        |topic| used.iter().filter_map(|&at| clusters.get(at)).any(|cluster| cluster.absent.contains(topic));
    let lacking = CONSEQUENCES.iter().filter(|(topic, ..)| is_absent(topic));
    let parts: Vec<String> = lacking.map(|(_, what, so)| format!("no {what} ({so})")).collect();
    if parts.is_empty() {
        return Vec::new();
    }
    let message = format!("The snapshot has {}. `rightsizer snapshot` saves all of these.", parts.join(", "));
    vec![Finding::new(Code::NoData, message)]
}
