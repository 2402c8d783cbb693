//! Apps that read no changed file, but meet the change in a namespace: they have a LimitRange or a quota for a pod
//! that it resizes, or a pod under one that it edits.

use std::collections::BTreeSet;

use rayon::prelude::*;

use super::context::ReviewContext;
use super::namespaces::governed_by;
use super::reach::{Reached, Unreached};
use super::version::AppPair;

/// A configured environment, and a namespace.
type EnvironmentNamespace<'a> = (&'a Option<String>, &'a str);

pub fn among(context: &ReviewContext, unreached: Vec<Unreached>, comparisons: &[AppPair]) -> Vec<Reached> {
    let (mut resized, mut ruled) = (BTreeSet::<EnvironmentNamespace>::new(), BTreeSet::<EnvironmentNamespace>::new());
    for AppPair { before, after, .. } in comparisons {
        let Some(after) = after else { continue };
        let (old, new) = (before.as_ref().map(|before| &before.contents), &after.contents);
        let environment = &after.app.environment;
        for workload in &new.workloads {
            let mut known = old.iter().flat_map(|old| &old.workloads);
            if !known.any(|it| it.id == workload.id && it.pod.containers == workload.pod.containers) {
                resized.insert((environment, &workload.id.namespace));
            }
        }
        if old.is_none_or(|old| (&old.limit_ranges, &old.quotas) != (&new.limit_ranges, &new.quotas)) {
            ruled.extend(governed_by(new).into_iter().map(|namespace| (environment, namespace)));
        }
    }
    if resized.is_empty() && ruled.is_empty() {
        return Vec::new();
    }
    let neighbours = unreached.into_par_iter().filter(|it| may_meet(context, it, &resized, &ruled)).map(|it| it.app);
    neighbours.map(|app| Reached { before: Some(app.clone()), after: Some(app), touched: false }).collect()
}

/// Goes by the text of its files, which is far cheaper than a render.
fn may_meet(
    context: &ReviewContext,
    unreached: &Unreached,
    resized: &BTreeSet<EnvironmentNamespace>,
    ruled: &BTreeSet<EnvironmentNamespace>,
) -> bool {
    let Unreached { app, files } = unreached;
    let texts: Vec<_> = files.iter().filter_map(|file| context.revisions.head.text(file).ok()).collect();
    let mentions = |word: &str| texts.iter().any(|text| text.contains(word));
    let is_there = |&(environment, namespace): &EnvironmentNamespace| {
        *environment == app.environment && (app.namespace.as_deref() == Some(namespace) || mentions(namespace))
    };
    ruled.iter().any(is_there)
        || ((mentions("LimitRange") || mentions("ResourceQuota")) && resized.iter().any(is_there))
}
