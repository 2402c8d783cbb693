//! Gives each subject the live workloads that an operator or Flagger makes from it.

use std::collections::BTreeSet;

use crate::model::{Cluster, Owners};
use crate::sizing::Subject;

pub fn link(subjects: &mut [Subject], clusters: &[Cluster]) {
    let owners = Vec::from_iter(clusters.iter().map(|cluster| Owners::new(&cluster.objects)));
    for subject in subjects {
        let made = subject.clusters.iter().flat_map(|&cluster| owners[cluster].made_from(&subject.workload));
        subject.made = Vec::from_iter(BTreeSet::from_iter(made));
    }
}
