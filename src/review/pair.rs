//! Pairs each workload with what it was.

use std::collections::BTreeMap;

use super::context::ReviewContext;
use super::namespaces::{DeclaredRules, NamespaceRules};
use super::version::{AppPair, AppWorkload, Version};
use crate::model::{Container, WorkloadId};
use crate::sizing::Rules;

/// A workload of one environment, on each side where it exists.
pub struct WorkloadPair<'a> {
    pub environment: String,
    pub before: Option<AppWorkload<'a>>,
    pub after: Option<AppWorkload<'a>>,
    /// `after`, or else `before`.
    pub latest: AppWorkload<'a>,
    /// What governs it, before and after.
    pub namespace: [NamespaceRules<'a>; 2],
    /// The LimitRanges that apply once the change is deployed.
    pub rules: Rules,
}

impl<'a> WorkloadPair<'a> {
    pub fn old_container(&self, name: &str) -> Option<&'a Container> {
        self.before?.workload.pod.container(name)
    }

    pub fn new_container(&self, name: &str) -> Option<&'a Container> {
        self.after?.workload.pod.container(name)
    }
}

/// An app that does not render on one side says nothing about what changes, so it is left out.
pub fn workloads<'a>(
    context: &'a ReviewContext,
    comparisons: &'a [AppPair],
    namespaces: &'a DeclaredRules,
) -> Vec<WorkloadPair<'a>> {
    let failed = |version: &Option<Version>| version.as_ref().is_some_and(|version| version.failure.is_some());
    let broken: Vec<_> = comparisons.iter().filter(|it| failed(&it.before) || failed(&it.after)).collect();
    let in_broken_directory = |version: &Version| {
        let mut directories = broken.iter().filter_map(|it| it.after.as_ref()?.app.source.directory());
        directories.any(|directory| Some(directory) == version.app.source.directory())
    };
    // A HelmRelease is missing from the side on which its directory does not render.
    let is_known = |it: &&AppPair| match (&it.before, &it.after) {
        (Some(only), None) | (None, Some(only)) => only.failure.is_none() && !in_broken_directory(only),
        (before, after) => !failed(before) && !failed(after),
    };

    let mut namesakes: BTreeMap<(String, &WorkloadId), [Vec<AppWorkload>; 2]> = BTreeMap::new();
    for comparison in comparisons.iter().filter(is_known) {
        for (side, version) in [&comparison.before, &comparison.after].into_iter().enumerate() {
            let Some(version) = version else { continue };
            for workload in &version.contents.workloads {
                let environment = context.environments.name_of(&version.app, &workload.id);
                let scope = &context.environments.scope;
                if scope.has_environment(&environment) && context.environments.has_namespace(&workload.id.namespace) {
                    namesakes.entry((environment, &workload.id)).or_default()[side]
                        .push(AppWorkload { version, workload });
                }
            }
        }
    }
    let mut pairs = Vec::new();
    for ((environment, _), [before, after]) in namesakes {
        for (before, after) in match_up(before, after) {
            let Some(latest) = after.or(before) else { continue };
            let namespace = namespaces.around(context, &environment, before.unwrap_or(latest), latest);
            let (environment, rules) = (environment.clone(), namespace[1].rules());
            pairs.push(WorkloadPair { environment, before, after, latest, namespace, rules });
        }
    }
    pairs
}

/// Namesakes pair by app. Those left over pair in order, since a workload that moves to another app is not new.
fn match_up<'a>(
    mut before: Vec<AppWorkload<'a>>,
    after: Vec<AppWorkload<'a>>,
) -> Vec<(Option<AppWorkload<'a>>, Option<AppWorkload<'a>>)> {
    let by_app = |new: AppWorkload<'a>| {
        let same_app = before.iter().position(|old| old.version.app.id == new.version.app.id);
        (same_app.map(|at| before.remove(at)), Some(new))
    };
    let mut pairs: Vec<_> = after.into_iter().map(by_app).collect();
    let mut moved = before.into_iter();
    pairs.iter_mut().filter(|(old, _)| old.is_none()).for_each(|(old, _)| *old = moved.next());
    pairs.extend(moved.map(|old| (Some(old), None)));
    pairs
}
