//! What a run has decided, and the proposals that can be made from it.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use anyhow::Result;
use rayon::prelude::*;

use super::environments::Environments;
use super::order::{self, OpenChange, Precedent};
use super::request::Request;
use super::subjects::{self, Live};
use super::upkeep::Upkeeps;
use super::{apps, coverage, inherit, made, other_jobs, past};
use crate::config::Policy;
use crate::history::{Allowances, OwnChanges};
use crate::layouts::{self, Context};
use crate::locate::{Catalog, Located};
use crate::model::{
    App, AppKey, Cluster, ContainerDecision, Coverage, Decision, Field, Finding, Location, Plan, RepoPath, Resource,
    Sizes, Topic, Workload, WorkloadId, WorkloadKey, id_stems,
};
use crate::render::{self, Renderer};
use crate::sizing::{self, Subject};
use crate::tree::{Edits, Tree};
use crate::write::{self, Order};

pub struct Survey<'a> {
    /// One for each workload in scope, changed or not. None is proven yet.
    pub decisions: Vec<Decision>,
    pub upkeep: Vec<WorkloadKey>,
    /// Those that belong to no decision.
    pub findings: Vec<Finding>,
    pub coverage: Coverage,
    /// Of the environments that others come `after`, also where they are out of scope.
    pub precedents: Vec<Precedent>,
    request: Request<'a>,
    renderer: Renderer,
    environments: Environments<'a>,
    catalog: Catalog,
    upkeeps: Upkeeps,
    subjects: Vec<Subject>,
}

#[derive(Debug, Default)]
pub struct Proposal {
    pub plan: Plan,
    /// Each is applied whole or not at all. No file is in two.
    pub edits: Vec<Edits>,
}

pub fn survey(request: Request<'_>) -> Result<Survey<'_>> {
    survey_with(request, true)
}

/// For its coverage alone. Reading history may deepen a shallow clone.
pub fn survey_without_history(request: Request<'_>) -> Result<Survey<'_>> {
    survey_with(request, false)
}

fn survey_with(request: Request<'_>, reads_history: bool) -> Result<Survey<'_>> {
    let Request { tree, config, clusters, mode, .. } = request;
    let renderer = Renderer::configured(config);
    let environments = Environments::new(config, clusters, request.scope.clone())?;
    let (mut catalog, doubts, findings) = apps::read(&request, &renderer, &environments)?;
    let upkeeps = Upkeeps::apply(&renderer, tree, &mut catalog, &environments);
    let matches = apps::match_all(&mut catalog, &doubts, &environments);

    let live = Live::new(&environments, &matches);
    let mut subjects = subjects::gather(&catalog.apps, &live);
    made::link(&mut subjects, clusters);
    inherit::pair(&mut subjects, &catalog, &upkeeps, &renderer, tree, config);
    past::recall_ledger(&mut subjects, &catalog, &upkeeps, &request);
    other_jobs::recall(&mut subjects, config, clusters, request.ledger, mode.now);
    let mut decisions = sizing::decide(&subjects, clusters, mode);
    // Git's history is dear, so it is read just for what would change, and for what a recent commit may have harmed.
    if reads_history && past::recall_history(&mut subjects, &decisions, &catalog, &environments, &renderer, &request) {
        decisions = sizing::decide(&subjects, clusters, mode);
    }
    let precedents = order::precedents(&subjects, &decisions, config);
    decisions.retain(|each| environments.is_reported(&each.environment, &each.app, &each.workload));

    let (mut coverage, no_vpa) = live.coverage(&catalog.apps);
    let mut findings = apps::findings_in_scope(findings, &catalog, &matches, &environments);
    findings.extend(environments.findings().into_iter().chain(sizing::data_gaps(&subjects, clusters)).chain(no_vpa));
    other_jobs::reword(&mut findings, &subjects);
    coverage::count(&mut coverage, &subjects, &decisions, &findings, clusters);
    let upkeep = upkeeps.due(&catalog, &environments);
    let mut survey = Survey {
        decisions,
        upkeep,
        findings,
        coverage,
        precedents,
        request,
        renderer,
        environments,
        catalog,
        upkeeps,
        subjects,
    };
    survey.order(&[], |_, _, _, _| false);
    Ok(survey)
}

impl Survey<'_> {
    /// Writes and proves everything.
    pub fn propose_all(&self) -> Proposal {
        let mut proposal = self.propose(&self.decisions, &self.upkeep);
        proposal.plan.findings.splice(0..0, self.findings.iter().cloned());
        proposal
    }

    /// Writes and proves just these. An app's upkeep goes with any change to it, since its sizes build on that.
    pub fn propose(&self, decisions: &[Decision], upkeep: &[WorkloadKey]) -> Proposal {
        let mut wanted: BTreeMap<AppKey, (&Located, Vec<&Decision>)> = BTreeMap::new();
        let changing =
            decisions.iter().filter(|it| it.changes_anything()).map(|it| (&it.environment, &it.app, Some(it)));
        for (environment, id, decision) in changing.chain(upkeep.iter().map(|it| (&it.environment, &it.app, None))) {
            if let Some(located) = self.catalog.find(environment, id) {
                wanted.entry(located.app.key()).or_insert((located, Vec::new())).1.extend(decision);
            }
        }
        let mut decided: HashMap<&String, Vec<&Decision>> = HashMap::new();
        self.decisions.iter().for_each(|each| decided.entry(&each.app).or_default().push(each));
        let environment_of = |app: &App, workload: &WorkloadId| self.environments.name_of(app, workload);
        let mut orders = Vec::new();
        for (Located { app, .. }, wanted) in wanted.values() {
            let siblings = decided.get(&app.id).into_iter().flatten().copied();
            let siblings = siblings.filter(|each| app.environment.as_ref().is_none_or(|it| *it == each.environment));
            // The wanted ones are as the caller gave them.
            let siblings =
                siblings.map(|each| wanted.iter().find(|it| it.workload == each.workload).map_or(each, |it| *it));
            let (siblings, wanted, upkeep) = (siblings.collect(), wanted.clone(), self.upkeeps.pruning(app));
            orders.push(Order { app, siblings, wanted, upkeep, environment_of: &environment_of });
        }
        let (written, edits) = write::write_all(self.context(), self.request.tree, &orders);

        let findings = decisions.iter().flat_map(|decision| decision.findings.iter().cloned()).collect();
        let (coverage, provisional) = (self.coverage.clone(), self.request.mode.preview);
        let mut plan = Plan { findings, decisions: decisions.to_vec(), coverage, provisional, ..Plan::default() };
        for ((located, _), each) in wanted.values().zip(written) {
            // Automerge reads these from the plan.
            plan.findings.extend(self.catalog.cautions(located, &each.changes));
            plan.changes.extend(each.changes);
            plan.pruned.extend(each.pruned);
            plan.findings.extend(each.findings);
            plan.proofs.extend(each.proof);
        }
        // The order must not depend on which file took a change, or on the order in which a renderer lists objects.
        plan.changes.sort_by_cached_key(|each| {
            (each.environment.clone(), each.app.clone(), each.workload.clone(), each.container.clone(), each.field)
        });
        plan.reach = coverage::reach(&plan.changes, &self.subjects, self.request.clusters);
        Proposal { plan, edits }
    }

    /// The decisions as they are if these resources of these containers may not change.
    pub fn decide_without(&self, withheld: impl Fn(&Decision, &str, Resource) -> bool) -> Vec<Decision> {
        let mut subjects = self.subjects.clone();
        let is_reported = |it: &&mut Subject| self.environments.is_reported(&it.environment, &it.app, &it.workload.id);
        for (subject, decision) in subjects.iter_mut().filter(is_reported).zip(&self.decisions) {
            let all = decision.values().map(|(container, resource)| (container.name.clone(), resource));
            subject.withheld.extend(all.filter(|(container, resource)| withheld(decision, container, *resource)));
        }
        let mut decisions = sizing::decide(&subjects, self.request.clusters, self.request.mode);
        decisions.retain(|each| self.environments.is_reported(&each.environment, &each.app, &each.workload));
        decisions
    }

    /// Decides again where `is_own` knows better than git whether a raise was the bot's or a person's.
    pub fn attribute_rises(&mut self, is_own: impl Fn(&str) -> Option<bool>) {
        if past::attribute(&mut self.subjects, is_own) {
            self.decisions = self.decide_without(|_, _, _| false);
        }
    }

    /// Holds the cuts that come `after` another environment's. Only a forge knows what is `open` or was refused there.
    pub fn order(
        &mut self,
        open: &[OpenChange],
        is_refused: impl Fn(&Decision, &ContainerDecision, Resource, &Policy) -> bool,
    ) {
        if order::apply(&mut self.subjects, self.request.config, &self.precedents, open, is_refused) {
            self.decisions = self.decide_without(|_, _, _| false);
        }
    }

    /// What the bot's commits did to each decision's containers: the name, and the sizes before and after.
    pub fn own_changes(&self, commits: &OwnChanges) -> Vec<(&Decision, String, [Sizes; 2])> {
        let is_reported = |it: &&Subject| self.environments.is_reported(&it.environment, &it.app, &it.workload.id);
        let mut apps: BTreeMap<_, (Vec<&Workload>, Vec<&Decision>)> = BTreeMap::new();
        for (subject, decision) in self.subjects.iter().filter(is_reported).zip(&self.decisions) {
            let (workloads, decisions) = apps.entry((&decision.environment, &decision.app)).or_default();
            workloads.push(&subject.workload);
            decisions.push(decision);
        }
        let follow = |tree: &Tree, app: &App| self.catalog.source_in(&self.renderer, tree, app);
        let changes = apps.into_par_iter().flat_map_iter(|((environment, app), (workloads, decisions))| {
            let changes =
                self.catalog.find(environment, app).map(|it| commits.of(&self.renderer, &it.app, &follow, &workloads));
            changes.into_iter().flatten().map(move |(at, container, sizes)| (decisions[at], container, sizes))
        });
        changes.collect()
    }

    pub fn policy(&self, decision: &Decision) -> Policy {
        let located = self.catalog.find(&decision.environment, &decision.app);
        self.environments.policy(&decision.environment, located.map(|located| &located.app))
    }

    /// The environment's clusters that were given, and the names of those that were not.
    pub fn clusters(&self, environment: &str) -> (Vec<&Cluster>, Vec<String>) {
        let (read, mut unread) = self.environments.clusters_of(environment);
        // A deployer or a ledger may show a cluster that the config only has a pattern for.
        let own = self.subjects.iter().filter(|subject| subject.environment == environment);
        let is_given = |name: &&String| self.request.clusters.iter().any(|cluster| cluster.label() == *name);
        unread.extend(own.flat_map(|subject| &subject.unread).filter(|name| !is_given(name)).cloned());
        let unread = Vec::from_iter(BTreeSet::from_iter(unread));
        (read.into_iter().map(|index| &self.request.clusters[index]).collect(), unread)
    }

    /// What this cluster's ledger is to tell the jobs of other clusters.
    pub fn allowances(&self, cluster: &Cluster) -> Allowances {
        other_jobs::allowances(&self.subjects, self.request.clusters, cluster, self.request.mode)
    }

    /// The apps that have workloads on this cluster.
    pub fn apps_on(&self, cluster: &Cluster) -> Vec<&App> {
        let is_it = |index: &usize| self.request.clusters.get(*index).is_some_and(|it| it.label() == cluster.label());
        let own = self.subjects.iter().filter(|subject| subject.clusters.iter().any(is_it));
        own.filter_map(|subject| Some(&self.catalog.find(&subject.environment, &subject.app)?.app)).collect()
    }

    /// What sizing knew of each workload of these apps, and the clusters that their indices refer to.
    pub fn subjects(&self, environment: &str, apps: &BTreeSet<&String>) -> (Vec<&Subject>, &[Cluster]) {
        let subjects = self.subjects.iter();
        let ours = subjects.filter(|subject| subject.environment == environment && apps.contains(&subject.app));
        (ours.collect(), self.request.clusters)
    }

    /// Also those that are there only to inherit from, so that their indices of each other hold.
    pub fn all_subjects(&self) -> &[Subject] {
        &self.subjects
    }

    /// Each workload in git, with each live one that an operator or Flagger makes from it.
    pub fn made(&self) -> impl Iterator<Item = (&WorkloadId, &WorkloadId)> {
        self.subjects.iter().flat_map(|it| it.made.iter().map(move |made| (&it.workload.id, made)))
    }

    /// The file and line that set each of the workload's values today.
    pub fn origins(&self, decision: &Decision) -> BTreeMap<(String, Field), Location> {
        let Some(Located { app, .. }) = self.catalog.find(&decision.environment, &decision.app) else {
            return BTreeMap::new();
        };
        let all = layouts::origins(&self.renderer, &self.request.tree.with(&self.upkeeps.of(app).edits), app);
        all.into_iter()
            .filter(|(field_id, _)| field_id.workload == decision.workload)
            .map(|(field_id, at)| ((field_id.container, field_id.field), at))
            .collect()
    }

    /// Every file that the app's render may read.
    pub fn inputs(&self, environment: &str, app: &str) -> BTreeSet<RepoPath> {
        let located = self.catalog.find(environment, app);
        let inputs = located.and_then(|located| render::inputs(self.request.tree, &located.app.source).ok());
        inputs.map(|inputs| inputs.files).unwrap_or_default()
    }

    /// True only where it is certain: the app rendered and lacks the workload, or is gone with nothing to hide it.
    pub fn has_left_git(&self, environment: &str, app: &str, workload: &WorkloadId) -> bool {
        if let Some(located) = self.catalog.find(environment, app) {
            let may_be_it = |id: &WorkloadId| id == workload || id.namespace.is_empty();
            return located.contents.is_some() && !located.workloads().iter().any(|each| may_be_it(&each.id));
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
        &self.catalog
    }

    fn context(&self) -> Context<'_> {
        Context { renderer: &self.renderer, catalog: self.catalog(), read_only: &self.request.config.read_only }
    }
}
