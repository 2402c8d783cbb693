//! What a run has decided, and the proposals that can be made from it.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use super::Request;
use super::apps::Apps;
use super::delays;
use super::environments::Environments;
use super::order::{self, OpenChange, Precedent};
use super::subjects::Roster;
use crate::config::Policy;
use crate::layouts::{self, Context};
use crate::locate::{Catalog, Located};
use crate::model::{
    App, Cluster, Code, ContainerDecision, Coverage, Decision, Field, Finding, Location, Origin, Plan, RepoPath,
    Resource, Topic, WorkloadId, id_stems,
};
use crate::render::{self, Renderer};
use crate::sizing;
use crate::tree::Edits;
use crate::write::{self, Order};

pub struct Survey<'a> {
    /// One for each workload in scope, changed or not. None is proven yet.
    pub decisions: Vec<Decision>,
    pub upkeep: Vec<Upkeep>,
    /// Those that belong to no decision.
    pub findings: Vec<Finding>,
    pub coverage: Coverage,
    /// Of the environments that others come `after`, also where they are out of scope.
    pub precedents: Vec<Precedent>,
    request: Request<'a>,
    renderer: Renderer,
    environments: Environments<'a>,
    apps: Apps,
    roster: Roster,
    /// The catalog's indices for each app id, and the roster's for each app.
    apps_by_id: HashMap<String, Vec<usize>>,
    decisions_by_app: HashMap<usize, Vec<(usize, usize)>>,
}

/// A workload with an override to prune or to yield.
#[derive(Clone, Debug, PartialEq)]
pub struct Upkeep {
    pub environment: String,
    pub app: String,
    pub workload: WorkloadId,
}

#[derive(Debug, Default)]
pub struct Proposal {
    pub plan: Plan,
    /// Each is applied whole or not at all. No file is in two.
    pub edits: Vec<Edits>,
}

impl<'a> Survey<'a> {
    pub(super) fn new(
        request: Request<'a>,
        renderer: Renderer,
        environments: Environments<'a>,
        apps: Apps,
        roster: Roster,
        decisions: Vec<Decision>,
        mut findings: Vec<Finding>,
    ) -> Self {
        let mut apps_by_id: HashMap<String, Vec<usize>> = HashMap::new();
        for (index, located) in apps.catalog.apps.iter().enumerate() {
            apps_by_id.entry(located.app.id.clone()).or_default().push(index);
        }
        let mut decisions_by_app: HashMap<usize, Vec<(usize, usize)>> = HashMap::new();
        for (decision, (subject, seat)) in roster.seats.iter().enumerate().filter(|(_, seat)| seat.reported).enumerate()
        {
            decisions_by_app.entry(seat.app).or_default().push((decision, subject));
        }
        let precedents = order::precedents(&roster.subjects, &decisions, request.config);
        findings.extend(unwatched(&roster.unwatched));
        let (decisions, upkeep, coverage) =
            (reported(&roster, decisions), due_upkeep(&apps, &environments), roster.coverage);
        Self {
            decisions,
            upkeep,
            findings,
            coverage,
            precedents,
            request,
            renderer,
            environments,
            apps,
            roster,
            apps_by_id,
            decisions_by_app,
        }
    }

    /// Writes and proves everything.
    pub fn propose_all(&self) -> Proposal {
        let mut proposal = self.propose(&self.decisions, &self.upkeep);
        proposal.plan.findings.splice(0..0, self.findings.iter().cloned());
        proposal
    }

    /// Writes and proves just these. An app's upkeep goes with any change to it, since its sizes build on that.
    pub fn propose(&self, decisions: &[Decision], upkeep: &[Upkeep]) -> Proposal {
        let mut wanted: BTreeMap<usize, Vec<&Decision>> = BTreeMap::new();
        for decision in decisions.iter().filter(|decision| decision.changes_anything()) {
            if let Some(app) = self.find_app(&decision.environment, &decision.app, Some(&decision.workload)) {
                wanted.entry(app).or_default().push(decision);
            }
        }
        for app in upkeep.iter().filter_map(|each| self.find_app(&each.environment, &each.app, None)) {
            wanted.entry(app).or_default();
        }
        let environment_of = |app: &App, workload: &WorkloadId| self.environments.name_of(app, workload);
        let order = |(app, wanted): (usize, Vec<_>)| {
            let (pruning, upkeep) = &self.apps.upkeep[app];
            let upkeep = (!upkeep.edits.is_empty()).then_some(*pruning);
            Order {
                app: &self.apps.catalog.apps[app].app,
                siblings: self.siblings(app, &wanted),
                wanted,
                upkeep,
                environment_of: &environment_of,
            }
        };
        let apps: Vec<usize> = wanted.keys().copied().collect();
        let orders: Vec<Order> = wanted.into_iter().map(order).collect();
        let (written, edits) = write::write_all(self.context(), self.request.tree, &orders);

        let findings = decisions.iter().flat_map(|decision| decision.findings.iter().cloned()).collect();
        let (coverage, provisional) = (self.coverage, self.request.mode.preview);
        let mut plan = Plan { findings, decisions: decisions.to_vec(), coverage, provisional, ..Plan::default() };
        for (app, each) in apps.into_iter().zip(written) {
            plan.findings.extend(delays::cautions(self.located(app), &each.changes));
            plan.changes.extend(each.changes);
            plan.pruned.extend(each.pruned);
            plan.findings.extend(each.findings);
            plan.proofs.extend(each.proof);
        }
        // The order must not depend on which file took a change, or on the order in which a renderer lists objects.
        plan.changes.sort_by_cached_key(|each| {
            (each.environment.clone(), each.app.clone(), each.workload.clone(), each.container.clone(), each.field)
        });
        Proposal { plan, edits }
    }

    /// The decisions as they are if these resources of these containers may not change.
    pub fn decide_without(&self, withheld: impl Fn(&Decision, &str, Resource) -> bool) -> Vec<Decision> {
        let mut subjects = self.roster.subjects.clone();
        for &(decision, subject) in self.decisions_by_app.values().flatten() {
            let decision = &self.decisions[decision];
            let all =
                decision.containers.iter().flat_map(|each| Resource::ALL.map(|resource| (each.name.clone(), resource)));
            subjects[subject]
                .withheld
                .extend(all.filter(|(container, resource)| withheld(decision, container, *resource)));
        }
        reported(&self.roster, sizing::decide(&subjects, self.request.clusters, self.request.mode))
    }

    /// Decides again if a commit that git shows as a person's raise `is_own`.
    pub fn attribute_to_bot(&mut self, is_own: impl Fn(&str) -> bool) {
        if super::past::attribute_to_bot(&mut self.roster, is_own) {
            self.decisions = self.decide_without(|_, _, _| false);
        }
    }

    /// Holds the cuts that come `after` another environment's. Only a forge knows what is `open` or was refused there.
    pub fn order(
        &mut self,
        open: &[OpenChange],
        is_refused: impl Fn(&Decision, &ContainerDecision, Resource, &Policy) -> bool,
    ) {
        if order::apply(&mut self.roster.subjects, self.request.config, &self.precedents, open, is_refused) {
            self.decisions = self.decide_without(|_, _, _| false);
        }
    }

    pub fn policy(&self, decision: &Decision) -> Policy {
        let app = self
            .find_app(&decision.environment, &decision.app, Some(&decision.workload))
            .map(|index| self.located(index).app.origin);
        let entry = if let Some(Origin::Configured(entry)) = app { Some(entry) } else { None };
        self.request.config.policy(&decision.environment, entry)
    }

    /// The environment's clusters that were given, and the names of those that were not.
    pub fn clusters(&self, environment: &str) -> (Vec<&Cluster>, Vec<String>) {
        let (read, unread) = self.environments.clusters_of(environment);
        (read.into_iter().map(|index| &self.request.clusters[index]).collect(), unread)
    }

    /// What sizing knew of each workload of these apps, and the clusters that their indices refer to.
    pub fn subjects(&self, environment: &str, apps: &BTreeSet<&String>) -> (Vec<&sizing::Subject>, &[Cluster]) {
        let subjects = self.roster.subjects.iter();
        let ours = subjects.filter(|subject| subject.environment == environment && apps.contains(&subject.app));
        (ours.collect(), self.request.clusters)
    }

    /// The file and line that set each of the workload's values today.
    pub fn origins(&self, decision: &Decision) -> BTreeMap<(String, Field), Location> {
        let Some(app) = self.find_app(&decision.environment, &decision.app, Some(&decision.workload)) else {
            return BTreeMap::new();
        };
        let all = layouts::origins(
            &self.renderer,
            &self.request.tree.with(&self.apps.upkeep[app].1.edits),
            &self.located(app).app,
        );
        all.into_iter()
            .filter(|(slot, _)| slot.workload == decision.workload)
            .map(|(slot, at)| ((slot.container, slot.field), at))
            .collect()
    }

    /// Every file that the app's render may read.
    pub fn inputs(&self, environment: &str, app: &str) -> BTreeSet<RepoPath> {
        let inputs = self
            .find_app(environment, app, None)
            .and_then(|app| render::inputs(self.request.tree, &self.located(app).app.source).ok());
        inputs.map(|inputs| inputs.files).unwrap_or_default()
    }

    /// True only where it is certain: the app rendered and lacks the workload, or is gone with nothing to hide it.
    pub fn has_left_git(&self, environment: &str, app: &str, workload: &WorkloadId) -> bool {
        let lacks = |located: &Located| {
            located.contents.is_some()
                && !located.workloads().iter().any(|each| each.id == *workload || each.id.namespace.is_empty())
        };
        if let Some(index) = self.find_app(environment, app, Some(workload)) {
            return lacks(self.located(index));
        }
        let may_hide = |located: &Located| located.contents.is_none() && located.app.is_behind(app);
        let blind = |cluster: &Cluster| cluster.unreadable.iter().any(|gap| gap.topic == Topic::GitOps);
        // A discovered app may have been named only by a live object, whose loss says nothing about git.
        let mut directories = id_stems(app).filter_map(RepoPath::new);
        let lingers = !self.environments.lists_apps() && directories.any(|path| self.request.tree.is_dir(&path));
        let has_moved =
            || self.decisions.iter().any(|each| each.environment == environment && each.workload == *workload);
        self.environments.is_active(environment)
            && (!lingers || has_moved())
            && !self.catalog().apps.iter().any(may_hide)
            && (self.environments.lists_apps() || !self.catalog().has_bystander(app))
            && !self.request.clusters.iter().any(blind)
    }

    pub fn catalog(&self) -> &Catalog {
        &self.apps.catalog
    }

    fn context(&self) -> Context<'_> {
        Context { renderer: &self.renderer, catalog: self.catalog(), read_only: &self.request.config.read_only }
    }

    fn located(&self, index: usize) -> &Located {
        &self.catalog().apps[index]
    }

    fn find_app(&self, environment: &str, id: &str, workload: Option<&WorkloadId>) -> Option<usize> {
        let namesakes = self.apps_by_id.get(id)?.iter().copied();
        let in_environment = namesakes
            .filter(|&index| self.located(index).app.environment.as_deref().is_none_or(|name| name == environment));
        let has_decision = |index: &usize| {
            let mut decisions =
                self.decisions_by_app.get(index).into_iter().flatten().map(|&(decision, _)| &self.decisions[decision]);
            decisions.any(|each| each.environment == environment && workload.is_none_or(|id| each.workload == *id))
        };
        in_environment.min_by_key(|index| !has_decision(index))
    }

    /// Every decision about the app, with the wanted ones as the caller gave them.
    fn siblings<'s>(&'s self, app: usize, wanted: &[&'s Decision]) -> Vec<&'s Decision> {
        let decided =
            self.decisions_by_app.get(&app).into_iter().flatten().map(|&(decision, _)| &self.decisions[decision]);
        decided
            .map(|each| wanted.iter().copied().find(|given| given.workload == each.workload).unwrap_or(each))
            .collect()
    }
}

fn reported(roster: &Roster, decisions: Vec<Decision>) -> Vec<Decision> {
    decisions.into_iter().zip(&roster.seats).filter(|(_, seat)| seat.reported).map(|(decision, _)| decision).collect()
}

fn due_upkeep(apps: &Apps, environments: &Environments) -> Vec<Upkeep> {
    let mut due = Vec::new();
    for (Located { app, .. }, (_, upkeep)) in apps.catalog.apps.iter().zip(&apps.upkeep) {
        for workload in upkeep.workloads() {
            let environment = environments.name_of(app, workload);
            let group_by = environments.config.routing(&environment).group_by;
            let in_shard =
                environments.scope.shard.is_none_or(|shard| shard.holds(group_by, &environment, &app.id, workload));
            if in_shard && environments.is_in_scope(&environment, workload) {
                due.push(Upkeep { environment, app: app.id.clone(), workload: workload.clone() });
            }
        }
    }
    due
}

fn unwatched(workloads: &[WorkloadId]) -> Option<Finding> {
    const SHOWN: usize = 5;
    let names: Vec<String> = workloads.iter().take(SHOWN).map(WorkloadId::to_string).collect();
    let more = if workloads.len() > SHOWN { ", …" } else { "" };
    let subject = match workloads.len() {
        0 => return None,
        1 => "1 workload has".to_owned(),
        count => format!("{count} workloads have"),
    };
    let message = format!(
        "{subject} no VPA ({}{more}). `rightsizer init --with-vpas` adds one in `Off` mode for each.",
        names.join(", ")
    );
    Some(Finding::new(Code::NoVpa, message))
}
