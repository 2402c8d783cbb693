//! Which guards a snapshot left without data.

use std::collections::BTreeSet;

use super::subject::Subject;
use crate::model::{Cluster, Code, Finding, Topic};

/// Each topic that a guard uses, and what a snapshot calls it. `docs/reference/clusters.md` says what each is for.
const TOPICS: [(Topic, &str); 7] = [
    (Topic::Checkpoints, "checkpoints"),
    (Topic::Workloads, "workloads"),
    (Topic::Pods, "pods"),
    (Topic::Scalers, "autoscalers"),
    (Topic::LimitRanges, "LimitRanges"),
    (Topic::Quotas, "quotas"),
    (Topic::Nodes, "nodes"),
];

/// At most one finding.
pub fn data_gaps(subjects: &[Subject], clusters: &[Cluster]) -> Vec<Finding> {
    let used: BTreeSet<usize> = subjects.iter().flat_map(|subject| subject.clusters.iter().copied()).collect();
    let is_absent =
        |topic| used.iter().filter_map(|&at| clusters.get(at)).any(|cluster| cluster.absent.contains(topic));
    let lacking: Vec<&str> = TOPICS.iter().filter(|(topic, _)| is_absent(topic)).map(|(_, name)| *name).collect();
    let what = match lacking.len() {
        0 => return Vec::new(),
        count if count == TOPICS.len() => "only VPAs".to_owned(),
        _ => format!("no {}", lacking.join(", ")),
    };
    let message = format!("The snapshot has {what}, so some guards are skipped. `rightsizer snapshot` saves more.");
    vec![Finding::new(Code::NoData, message)]
}
