//! Gives each subject its past: the ledger's days, and the rises in git.

use std::collections::{BTreeMap, BTreeSet};

use super::environments::Environments;
use super::order;
use super::request::Request;
use super::upkeep::Upkeeps;
use crate::history::{self, RiseQuery};
use crate::locate::Catalog;
use crate::model::units::later;
use crate::model::{App, AppKey, Cluster, Decision, Resource, Rise, Side, WorkloadId};
use crate::render::Renderer;
use crate::sizing::{self, Subject};
use crate::tree::Tree;

pub fn recall_ledger(subjects: &mut [Subject], catalog: &Catalog, upkeeps: &Upkeeps, request: &Request) {
    for subject in subjects {
        let clusters: Vec<&Cluster> = subject.clusters.iter().map(|&index| &request.clusters[index]).collect();
        let targets: Vec<WorkloadId> = subject.evidence_targets().cloned().collect();
        request.ledger.fill(&mut subject.past, &clusters, &Vec::from_iter(&targets));

        // A yield is a rise that git does not show yet.
        let located = catalog.find(&subject.environment, &subject.app);
        let yields = located.iter().flat_map(|located| &upkeeps.of(&located.app).yields);
        for each in yields.filter(|it| it.id.workload == subject.workload.id && it.id.field.side == Side::Requests) {
            let (from, to) = (each.from.unwrap_or_default(), each.to.unwrap_or_default());
            let rises = &mut subject.past.containers.entry(each.id.container.clone()).or_default().rises;
            rises[each.id.field.resource] = vec![Rise { at: request.mode.now, from, to, commit: None, by_bot: false }];
        }
    }
}

/// Whether history adds anything, so that the decisions must be made again.
pub fn recall_history(
    subjects: &mut [Subject],
    decisions: &[Decision],
    catalog: &Catalog,
    environments: &Environments,
    renderer: &Renderer,
    request: &Request,
) -> bool {
    let Some(checkout) = &request.checkout else { return false };
    let mut by_app: BTreeMap<AppKey, (&App, BTreeSet<usize>)> = BTreeMap::new();
    let mut wanted = order::counterparts(subjects, request.config, |index| is_moving(&decisions[index]));
    let reported = decisions.iter().enumerate();
    for (index, _) in reported.filter(|(_, it)| environments.is_reported(&it.environment, &it.app, &it.workload)) {
        let lineage = std::iter::successors(Some(index), |&heir| subjects[heir].inherits).take(decisions.len());
        if lineage.clone().any(|each| is_moving(&decisions[each])) {
            wanted.extend(lineage);
        }
    }
    for index in wanted {
        let Some(located) = catalog.find(&subjects[index].environment, &subjects[index].app) else { continue };
        by_app.entry(located.app.key()).or_insert((&located.app, BTreeSet::new())).1.insert(index);
    }

    let follow = |tree: &Tree, app: &App| catalog.source_in(renderer, tree, app);
    let query = |&(app, ref indices): &(_, BTreeSet<usize>)| {
        let needed = |&index: &usize| sizing::history_needed(&subjects[index], &decisions[index]);
        let span = indices.iter().map(needed).max().unwrap_or_default();
        let subjects = || indices.iter().map(|&index| &subjects[index]);
        let since = request.mode.now.checked_sub(span).unwrap_or(jiff::Timestamp::MIN);
        RiseQuery {
            app,
            workloads: subjects().map(|subject| &subject.workload).collect(),
            since,
            follow: &follow,
            bot_email: request.config.pull_requests.author.as_ref().map(|author| author.email.as_str()),
        }
    };
    let queries: Vec<RiseQuery> = by_app.values().map(query).collect();
    let found =
        history::rises(&checkout.git_dir, checkout.head, &checkout.within, renderer, &queries, request.mode.now);

    let mut adds_anything = false;
    for (&index, from_git) in by_app.values().flat_map(|(_, indices)| indices).zip(found.into_iter().flatten()) {
        adds_anything |= from_git.history_gap.is_some() || !from_git.containers.is_empty();
        adds_anything |= decisions[index].containers.iter().any(|it| it.reasoning.cpu.is_autoscaled);
        let since = later(request.mode.now, -sizing::look_back(&subjects[index].policy));
        let past = &mut subjects[index].past;
        (past.history_gap, past.cpu_requests) = (from_git.history_gap, from_git.cpu_requests);
        for (name, mut container) in from_git.containers {
            Resource::ALL.into_iter().for_each(|resource| container.rises[resource].retain(|rise| rise.at >= since));
            let known = past.containers.entry(name).or_default();
            known.changes = container.changes.into_iter().filter(|change| change.at >= since).collect();
            for resource in Resource::ALL.into_iter().filter(|&resource| !container.rises[resource].is_empty()) {
                known.rises[resource].clone_from(&container.rises[resource]);
            }
        }
    }
    adds_anything
}

/// Corrects whose each rise is, where `is_own` knows its commit. Whether that changed anything.
pub fn attribute(subjects: &mut [Subject], is_own: impl Fn(&str) -> Option<bool>) -> bool {
    let containers = subjects.iter_mut().flat_map(|subject| subject.past.containers.values_mut());
    let (mut answers, mut has_changed) = (BTreeMap::new(), false);
    for rise in containers.flat_map(|past| past.rises.cpu.iter_mut().chain(&mut past.rises.memory)) {
        let Some(commit) = &rise.commit else { continue };
        let by_bot = answers.entry(commit.clone()).or_insert_with(|| is_own(commit)).unwrap_or(rise.by_bot);
        has_changed |= std::mem::replace(&mut rise.by_bot, by_bot) != by_bot;
    }
    has_changed
}

fn is_moving(decision: &Decision) -> bool {
    let mut reasons = decision.containers.iter().flat_map(|each| [&each.reasoning.cpu, &each.reasoning.memory]);
    reasons.any(|reason| reason.soaking.is_some() || reason.wants_history) || decision.changes_anything()
}
