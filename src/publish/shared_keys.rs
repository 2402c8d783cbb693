//! Finds the workloads that one chart key sizes, though `groupBy` would give each a pull request of its own.

use std::collections::{BTreeMap, BTreeSet};

use rayon::prelude::*;

use crate::config::Config;
use crate::lifecycle::branch_of;
use crate::model::{Cause, Decision, Source, WorkloadKey};
use crate::plan::Survey;

/// Each set is a workload that changes, and those that its edit changes with it. Only a trial edit shows that.
pub fn find(survey: &Survey<'_>, config: &Config) -> Vec<BTreeSet<WorkloadKey>> {
    let apps = survey.catalog().apps.iter().map(|each| &each.app);
    let charts: BTreeSet<&String> =
        apps.filter(|app| !matches!(app.source, Source::Directory(_))).map(|app| &app.id).collect();
    let mut releases: BTreeMap<(&String, &String), Vec<&Decision>> = BTreeMap::new();
    for decision in survey.decisions.iter().filter(|each| each.changes_anything() && charts.contains(&each.app)) {
        releases.entry((&decision.environment, &decision.app)).or_default().push(decision);
    }
    let is_split = |decisions: &Vec<&Decision>| {
        BTreeSet::from_iter(decisions.iter().map(|each| branch_of(config, &WorkloadKey::of(each)))).len() > 1
    };
    let changed_by = |decision: &Decision| -> BTreeSet<WorkloadKey> {
        let changes = survey.propose(std::slice::from_ref(decision), &[]).plan.changes.into_iter();
        let own = changes.filter(|change| change.cause != Cause::Yield && change.environment == decision.environment);
        own.map(|change| WorkloadKey { workload: change.workload, ..WorkloadKey::of(decision) }).collect()
    };
    let candidates: Vec<&Decision> = releases.into_values().filter(is_split).flatten().collect();
    candidates.into_par_iter().map(changed_by).filter(|targets| targets.len() > 1).collect()
}
