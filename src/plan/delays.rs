//! Cautions for changes that are sound in git, and that their deployer may not apply.

use std::collections::BTreeSet;

use crate::locate::Located;
use crate::model::{Change, Code, Finding, WorkloadId};

/// One for each changed workload and cause.
pub fn cautions(located: &Located, changes: &[Change]) -> Vec<Finding> {
    let mut delayed = BTreeSet::new();
    for change in changes {
        let deliveries =
            located.app.deliveries.iter().filter_map(|each| each.delay(&change.workload, &change.container));
        let marks = located.skipped.iter().filter(|(id, _)| *id == change.workload);
        let causes = deliveries.chain(marks.map(|(_, mark)| format!("it has `{mark}`, so Flux never updates it")));
        delayed.extend(causes.map(|cause| (&change.environment, &change.workload, cause)));
    }
    let mut findings = Vec::new();
    for (environment, workload, cause) in delayed {
        let message = format!("Merging this may not change the cluster: {cause}. Check that the new sizes arrive.");
        findings.push(
            Finding::new(Code::Caution, message).environment(environment).app(&located.app.id).workload(workload),
        );
    }
    findings
}

/// Whether someone has told its deployer to apply no change to it.
pub fn is_suspended(located: &Located, workload: &WorkloadId) -> bool {
    located.app.deliveries.iter().any(|each| each.suspended.is_some())
        || located.skipped.iter().any(|(id, _)| id == workload)
}
