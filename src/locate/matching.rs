//! Matches the workload behind each recommender to exactly one app.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use super::unmatched::{self, ambiguous};
use super::{Located, Lookalikes};
use crate::deployers::Unwritable;
use crate::evidence::{Recommender, Recommenders};
use crate::model::{App, Cluster, Deployer, Finding, Origin, Owners, Workload, WorkloadId};

/// What one cluster's recommenders target, by the workload whose template is sized.
#[derive(Debug, Default)]
pub struct Matches {
    pub targets: HashSet<WorkloadId>,
    /// Those that no app renders, or several do. A finding says which.
    pub unmatched: BTreeMap<WorkloadId, Finding>,
}

/// Each app is told what it matches. `runs_here` says whether an app may be deployed to this cluster at all.
pub fn match_cluster(
    apps: &mut [Located],
    cluster: &Cluster,
    unwritable: &[Unwritable],
    lookalikes: &Lookalikes,
    runs_here: impl Fn(&App) -> bool,
) -> Matches {
    let live: HashMap<&WorkloadId, &Workload> = cluster.objects.workloads.iter().map(|w| (&w.id, w)).collect();
    let mut rendered: HashMap<&WorkloadId, Vec<(usize, &Workload)>> = HashMap::new();
    for (index, located) in apps.iter().enumerate().filter(|(_, located)| runs_here(&located.app)) {
        for workload in located.workloads() {
            rendered.entry(&workload.id).or_default().push((index, workload));
        }
    }
    let candidates = |id: &WorkloadId| rendered.get(id).into_iter().flatten().copied();

    let mut sources = Owners::new(&cluster.objects).sources(rendered.values().flatten().map(|(_, workload)| *workload));
    sources.retain(|made, _| !rendered.contains_key(made));
    let recommenders = Recommenders::new(cluster);
    let mut targets: BTreeMap<WorkloadId, Vec<&dyn Recommender>> = BTreeMap::new();
    for recommender in recommenders.all() {
        let target = recommender.target();
        let rollouts = candidates(target).map(|(_, workload)| workload);
        let borrowed = rollouts.chain(live.get(target).copied()).find_map(|w| w.workload_ref.as_ref());
        targets.entry(borrowed.or(sources.get(target)).unwrap_or(target).clone()).or_default().push(recommender);
    }

    let (mut matches, mut matched) = (Matches::default(), Vec::new());
    for (id, recommenders) in targets {
        matches.targets.insert(id.clone());
        let live = live.get(&id).copied();
        let rendering = candidates(&id).map(|(index, _)| index);
        let broken = rendering.clone().flat_map(|index| lookalikes.of(index)).copied();
        let all = BTreeSet::from_iter(rendering.chain(broken.filter(|&index| runs_here(&apps[index].app))));
        let likeliest = narrow(apps, unwritable, Vec::from_iter(all), live, cluster.label());
        let is_rendered = |index: &usize| apps[*index].contents.is_some();
        let finding = match likeliest[..] {
            [only] if is_rendered(&only) => {
                matched.push((only, id));
                continue;
            }
            [] => unmatched::explain(&id, live, apps, unwritable, lookalikes.suspect(&id)),
            [broken] => unmatched::not_rendered(&apps[broken], "It may come"),
            _ => {
                let cause = match likeliest.iter().all(is_rendered) {
                    true => "Several apps render it",
                    false => "Several apps may deploy it, and not all of them render",
                };
                ambiguous(likeliest.iter().map(|&index| &apps[index].app), cause)
            }
        };
        matches.unmatched.insert(id.clone(), unmatched::with_recommendation(finding, &recommenders).workload(&id));
    }
    for (index, id) in matched {
        apps[index].in_use = true;
        apps[index].app.seen_on.insert(cluster.label().to_owned());
        apps[index].matched.insert((cluster.label().to_owned(), id));
    }
    matches
}

/// The live workload's own labels decide first, and then how sure it is that an app is deployed.
fn narrow(
    apps: &[Located],
    unwritable: &[Unwritable],
    mut candidates: Vec<usize>,
    live: Option<&Workload>,
    cluster: &str,
) -> Vec<usize> {
    let labels = live.map_or(&[][..], |workload| &workload.deployers);
    let app = |index: usize| &apps[index].app;
    if candidates.iter().any(|&index| Deployer::overlap(labels, &app(index).deployers)) {
        candidates.retain(|&index| Deployer::overlap(labels, &app(index).deployers));
    } else if !labels.is_empty() {
        // It comes from somewhere else that is known, so a directory that a scan found only looks like it.
        let known = apps.iter().flat_map(|each| &each.app.deployers);
        let mut known = known.chain(unwritable.iter().map(|each| &each.deployer));
        if known.any(|deployer| labels.iter().any(|label| label.is_same(deployer))) {
            candidates.retain(|&index| matches!(app(index).origin, Origin::Configured(_)));
        }
    }
    let best = candidates.iter().map(|&index| rank(app(index), cluster)).min();
    candidates.retain(|&index| Some(rank(app(index), cluster)) == best);
    // Of an Application's sources, the last one that has an object gives all of it.
    let is_replaced = |index: usize| candidates.iter().any(|&other| app(index).is_earlier_source_than(app(other)));
    candidates.iter().copied().filter(|&index| !is_replaced(index)).collect()
}

/// An app that is live only on another cluster is no likelier here than one that git declares.
fn rank(app: &App, cluster: &str) -> (u8, bool, bool) {
    let certainty = match app.origin {
        Origin::Configured(_) => 0,
        Origin::Live | Origin::Declared => 1,
        Origin::Scanned => 2,
    };
    (certainty, app.live_on().all(|label| label != cluster), !app.cluster_names().contains(cluster))
}
