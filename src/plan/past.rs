//! Gives each subject its past: the ledger's days, and the rises in git.

use std::collections::{BTreeMap, BTreeSet};

use super::Request;
use super::apps::Apps;
use super::order;
use super::subjects::Roster;
use crate::history::{self, RiseQuery};
use crate::model::{Cluster, Decision, Resource, Rise, Side, WorkloadId};
use crate::render::Renderer;
use crate::sizing;

pub fn recall_ledger(roster: &mut Roster, apps: &Apps, request: &Request) {
    for (subject, seat) in roster.subjects.iter_mut().zip(&roster.seats) {
        let clusters: Vec<&Cluster> = subject.clusters.iter().map(|&index| &request.clusters[index]).collect();
        let targets: Vec<&WorkloadId> =
            [&subject.workload].into_iter().chain(&subject.rollouts).map(|each| &each.id).collect();
        request.ledger.fill(&mut subject.past, &clusters, &targets);

        // A yield is a rise that git does not show yet.
        let yields = apps.upkeep[seat.app].1.yields.iter().filter(|each| each.id.workload == subject.workload.id);
        for each in yields.filter(|each| each.id.field.side == Side::Requests) {
            let (from, to) = (each.from.unwrap_or_default(), each.to.unwrap_or_default());
            let rises = &mut subject.past.containers.entry(each.id.container.clone()).or_default().rises;
            rises[each.id.field.resource] = vec![Rise { at: request.mode.now, from, to, commit: None, by_bot: false }];
        }
    }
}

/// Whether any history was read, so that the decisions must be made again.
pub fn recall_history(
    roster: &mut Roster,
    decisions: &[Decision],
    apps: &Apps,
    renderer: &Renderer,
    request: &Request,
) -> bool {
    let Some(checkout) = &request.checkout else { return false };
    let mut by_app: BTreeMap<usize, BTreeSet<usize>> = BTreeMap::new();
    for index in (0..decisions.len()).filter(|&index| roster.seats[index].reported) {
        let lineage = std::iter::successors(Some(index), |&heir| roster.subjects[heir].inherits).take(decisions.len());
        let lineage: Vec<usize> = lineage.collect();
        if lineage.iter().any(|&each| is_moving(&decisions[each])) {
            for each in lineage {
                by_app.entry(roster.seats[each].app).or_default().insert(each);
            }
        }
    }
    for index in order::counterparts(&roster.subjects, request.config, |index| is_moving(&decisions[index])) {
        by_app.entry(roster.seats[index].app).or_default().insert(index);
    }
    if by_app.is_empty() {
        return false;
    }

    let query = |(&app, indices): (&usize, &BTreeSet<usize>)| {
        let subjects = || indices.iter().map(|&index| &roster.subjects[index]);
        let span = subjects().map(|subject| sizing::look_back(&subject.policy)).max().unwrap_or_default();
        let since = request.mode.now.checked_sub(span).unwrap_or(jiff::Timestamp::MIN);
        RiseQuery {
            app: &apps.catalog.apps[app].app,
            workloads: subjects().map(|subject| &subject.workload).collect(),
            since,
            bot_email: request.config.pull_requests.author.as_ref().map(|author| author.email.as_str()),
        }
    };
    let queries: Vec<RiseQuery> = by_app.iter().map(query).collect();
    let found =
        history::rises(&checkout.git_dir, checkout.head, &checkout.within, renderer, &queries, request.mode.now);

    for (&index, from_git) in by_app.values().flatten().zip(found.into_iter().flatten()) {
        let past = &mut roster.subjects[index].past;
        past.history_gap = from_git.history_gap;
        for (name, container) in from_git.containers {
            let known = past.containers.entry(name).or_default();
            known.changes = container.changes;
            for resource in Resource::ALL.into_iter().filter(|&resource| !container.rises[resource].is_empty()) {
                known.rises[resource].clone_from(&container.rises[resource]);
            }
        }
    }
    true
}

/// Marks the rises whose commit `is_own` as the bot's. Whether any of them was taken for a person's.
pub fn attribute_to_bot(roster: &mut Roster, is_own: impl Fn(&str) -> bool) -> bool {
    let containers = roster.subjects.iter_mut().flat_map(|subject| subject.past.containers.values_mut());
    let rises = containers.flat_map(|past| past.rises.cpu.iter_mut().chain(&mut past.rises.memory));
    let mut answers = BTreeMap::new();
    for rise in rises.filter(|rise| !rise.by_bot) {
        if let Some(commit) = &rise.commit {
            rise.by_bot = *answers.entry(commit.clone()).or_insert_with(|| is_own(commit));
        }
    }
    answers.into_values().any(|is_own| is_own)
}

fn is_moving(decision: &Decision) -> bool {
    let mut reasons = decision.containers.iter().flat_map(|each| [&each.reasoning.cpu, &each.reasoning.memory]);
    reasons.any(|reason| reason.soaking.is_some() || reason.wants_history) || decision.changes_anything()
}
