//! Matches the workload behind each live VPA to exactly one app.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use super::unmatched::{self, ambiguous, names_any};
use super::{Located, Lookalikes};
use crate::deployers::Unwritable;
use crate::model::{App, Cluster, Finding, Origin, Vpa, Workload, WorkloadId};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verdict {
    /// An index into the apps.
    App(usize),
    /// No app, or several; a finding says which.
    Unmatched,
}

/// The verdicts for one cluster, by the workload whose template is sized.
#[derive(Debug, Default)]
pub struct Matches {
    pub verdicts: HashMap<WorkloadId, Verdict>,
    pub findings: Vec<Finding>,
}

pub struct Matcher<'a> {
    apps: &'a [Located],
    unwritable: &'a [Unwritable],
    lookalikes: &'a Lookalikes,
    rendered: HashMap<&'a WorkloadId, Vec<(usize, &'a Workload)>>,
}

impl<'a> Matcher<'a> {
    pub fn new(apps: &'a [Located], unwritable: &'a [Unwritable], lookalikes: &'a Lookalikes) -> Self {
        let mut rendered: HashMap<&WorkloadId, Vec<(usize, &Workload)>> = HashMap::new();
        for (index, located) in apps.iter().enumerate() {
            for workload in located.workloads() {
                rendered.entry(&workload.id).or_default().push((index, workload));
            }
        }
        Self { apps, unwritable, lookalikes, rendered }
    }

    /// `runs_here` says whether an app may be deployed to this cluster at all.
    pub fn match_cluster(&self, (place, cluster): (usize, &Cluster), runs_here: impl Fn(&App) -> bool) -> Matches {
        let live: HashMap<&WorkloadId, &Workload> = cluster.objects.workloads.iter().map(|w| (&w.id, w)).collect();
        let candidates = |id: &WorkloadId| -> Vec<(usize, &Workload)> {
            let all = self.rendered.get(id).into_iter().flatten().copied();
            all.filter(|&(index, _)| runs_here(&self.apps[index].app)).collect()
        };

        let mut targets: BTreeMap<WorkloadId, Vec<&Vpa>> = BTreeMap::new();
        for vpa in &cluster.objects.vpas {
            let rollouts = candidates(&vpa.target).into_iter().map(|(_, workload)| workload);
            let borrowed = rollouts.chain(live.get(&vpa.target).copied()).find_map(|w| w.workload_ref.as_ref());
            targets.entry(borrowed.unwrap_or(&vpa.target).clone()).or_default().push(vpa);
        }

        let mut matches = Matches::default();
        for (id, vpas) in targets {
            let live = live.get(&id).copied();
            let mut apps = BTreeSet::from_iter(candidates(&id).into_iter().map(|(index, _)| index));
            let broken = apps.iter().flat_map(|&index| self.lookalikes.of(index)).copied();
            apps.extend(Vec::from_iter(broken.filter(|&index| runs_here(&self.apps[index].app))));
            let apps = self.narrow(Vec::from_iter(apps), live, place);
            let is_rendered = |index: &usize| self.apps[*index].contents.is_some();
            let verdict = match apps[..] {
                [only] if is_rendered(&only) => Verdict::App(only),
                _ => Verdict::Unmatched,
            };
            if verdict == Verdict::Unmatched {
                let finding = match apps[..] {
                    [] => unmatched::explain(&id, live, self.apps, self.unwritable),
                    [broken] => unmatched::not_rendered(&self.apps[broken], "It may come"),
                    _ => {
                        let cause = match apps.iter().all(is_rendered) {
                            true => "Several apps render it",
                            false => "Several apps may deploy it, and not all of them render",
                        };
                        ambiguous(apps.iter().map(|&index| &self.apps[index].app), cause)
                    }
                };
                matches.findings.push(unmatched::with_recommendation(finding, &vpas).workload(&id));
            }
            matches.verdicts.insert(id, verdict);
        }
        matches
    }

    /// The live workload's own labels decide first, and then how sure it is that an app is deployed.
    fn narrow(&self, mut candidates: Vec<usize>, live: Option<&Workload>, cluster: usize) -> Vec<usize> {
        let labels = live.map_or(&[][..], |workload| &workload.deployers);
        let app = |index: usize| &self.apps[index].app;
        if candidates.iter().any(|&index| names_any(labels, &app(index).deployers)) {
            candidates.retain(|&index| names_any(labels, &app(index).deployers));
        } else if !labels.is_empty() {
            // It comes from somewhere else that is known, so a directory that a scan found only looks like it.
            let known = self
                .apps
                .iter()
                .flat_map(|each| &each.app.deployers)
                .chain(self.unwritable.iter().map(|each| &each.deployer));
            if known.into_iter().any(|deployer| labels.iter().any(|label| label.is_same(deployer))) {
                candidates.retain(|&index| matches!(app(index).origin, Origin::Configured(_)));
            }
        }
        let best = candidates.iter().map(|&index| rank(app(index), cluster)).min();
        candidates.retain(|&index| Some(rank(app(index), cluster)) == best);
        // Of an Application's sources, the last one that has an object gives all of it.
        let is_replaced = |index: usize| candidates.iter().any(|&other| app(index).is_earlier_source_than(app(other)));
        candidates.iter().copied().filter(|&index| !is_replaced(index)).collect()
    }
}

/// An app that is live only on another cluster is no likelier here than one that git declares.
fn rank(app: &App, cluster: usize) -> (u8, bool) {
    let certainty = match app.origin {
        Origin::Configured(_) => 0,
        Origin::Live | Origin::Declared => 1,
        Origin::Scanned => 2,
    };
    (certainty, !app.whereabouts.live_on.contains(&cluster))
}
