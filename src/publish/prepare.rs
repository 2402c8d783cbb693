//! Settles on the actions, and proves the groups that they publish and no others. It writes only to the clone.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use rayon::prelude::*;

use super::build::{Built, build};
use super::observe::{Observed, Seen};
use super::pass::Pass;
use super::shared_keys;
use crate::config::Policy;
use crate::forge::PullRequest;
use crate::lifecycle::{
    self, Branch, BranchStep, HandsOff, Joins, Marker, Operation, Reading, ResizeKey, RunState, Ticks, Withheld,
};
use crate::model::{Code, Decision, Plan, WorkloadKey};
use crate::plan::{OpenChange, Survey};
use crate::report::Templates;

/// All that there is to do about one branch.
pub struct Task {
    pub step: BranchStep,
    /// Its proven content, if it publishes any.
    pub built: Option<Built>,
    pub seen: Seen,
    /// What the bot last put on the branch.
    pub marker: Option<Marker>,
    /// A person has asked the bot to take over their edits.
    pub is_handed_back: bool,
}

pub struct Prepared {
    pub tasks: Vec<Task>,
    /// It has every decision and finding, and the changes that were proven.
    pub plan: Plan,
    /// Each closed pull request that keeps something out, with what that is.
    pub refusals: Vec<(PullRequest, Marker)>,
    /// Those whose refusal a tick takes back.
    pub retried: Vec<PullRequest>,
    /// The commits that merged the bot's pull requests.
    pub merges: BTreeSet<String>,
}

/// `ticks` is `None` without a dashboard.
pub fn prepare(
    pass: &Pass<'_>,
    survey: &mut Survey<'_>,
    mut seen: BTreeMap<String, Seen>,
    templates: &Templates,
    ticks: Option<&Ticks>,
) -> Result<Prepared> {
    let upkeep = upkeep(survey);
    // A cut that waits may be freed below, by a refusal in the environment that it waits for.
    let may_change = |it: &&Decision| it.changes_anything() || it.findings.iter().any(|it| it.code == Code::WaitingOn);
    let earlier = survey.precedents.iter().map(|precedent| &precedent.decision);
    // A dashboard also tells what every group has had merged.
    let changing = survey.decisions.iter().chain(earlier).filter(|it| ticks.is_some() || may_change(it));
    let (changing, ticks) = (changing.map(WorkloadKey::of), ticks.cloned().unwrap_or_default());
    let linked = shared_keys::find(survey, pass.config);
    let targets = changing.chain(upkeep.iter().chain(linked.iter().flatten()).cloned());
    let observed =
        Observed::read(pass, &seen, &targets.map(|target| lifecycle::branch_of(pass.config, &target)).collect())?;
    survey.attribute_rises(|commit| observed.is_own_merge(commit));
    let (mut branches, mut ended) = (observed.branches(), observed.ended()?);
    let handed_back = ticks.hand_back(&mut branches);
    let retried = ticks.take_refusals_back(&mut ended).into_iter().filter_map(|it| observed.closed(it)).collect();
    survey.order(&open_changes(&branches), lifecycle::refusal_test(&ended));
    let survey = &*survey;

    let policies: Vec<Policy> = survey.decisions.iter().map(|decision| survey.policy(decision)).collect();
    let failures =
        survey.findings.iter().filter(|finding| matches!(finding.code, Code::RenderFailed | Code::RemoteHost));
    let state = RunState {
        config: pass.config,
        base: &pass.base.branch,
        decisions: survey.decisions.iter().zip(&policies).collect(),
        joins: Joins::new(pass.config, &linked, &branches, &survey.decisions),
        gone: gone(survey, &branches),
        failed_apps: failures.filter_map(|finding| finding.app.clone()).collect(),
        readings: readings(survey, &upkeep, &branches),
        upkeep,
        branches: &branches,
        ended: &ended,
        setbacks: BTreeMap::new(),
    };
    let withheld = lifecycle::withheld(&state);
    let redecided = (!withheld.values.is_empty()).then(|| decide_without(survey, &withheld));
    let decisions = redecided.as_ref().unwrap_or(&survey.decisions);
    let state = RunState { decisions: decisions.iter().zip(&policies).collect(), ..state };

    let prove = |step: &BranchStep, content: &_| build(pass, survey, templates, content, seen.get(&step.branch));
    let (steps, mut built) = settle(state, &withheld, &ticks, prove)?;
    let refusals = withheld.by_refusal().into_iter().filter_map(|(it, values)| Some((observed.closed(it)?, values)));
    let (refusals, merges) = (refusals.collect(), observed.merges());
    let mut markers: BTreeMap<&String, _> = branches.iter().map(|branch| (&branch.name, &branch.marker)).collect();
    let plan = whole_plan(survey, decisions, &built);
    let task = |step: BranchStep| {
        let built = built.remove(&step.branch).filter(|_| step.action.to_prove().is_some());
        let (marker, is_handed_back) =
            (markers.remove(&step.branch).cloned().flatten(), handed_back.contains(&step.branch));
        Task { built, seen: seen.remove(&step.branch).unwrap_or_default(), marker, is_handed_back, step }
    };
    Ok(Prepared { tasks: steps.into_iter().map(task).collect(), plan, refusals, retried, merges })
}

/// Of every job's pull requests, since an earlier environment may have a job of its own.
fn open_changes(branches: &[Branch]) -> Vec<OpenChange> {
    let of_this_base = branches.iter().filter(|branch| branch.hands_off != Some(HandsOff::OtherBase));
    let values = of_this_base.filter_map(Branch::open_marker).flat_map(|marker| &marker.values);
    let unproven = values.filter(|(_, value)| !value.unwritten && (value.is_cut() || value.undoes));
    let change = |(WorkloadKey { environment, workload, .. }, undoes)| OpenChange { environment, workload, undoes };
    unproven.map(|(key, value)| (key.target.clone(), value.undoes)).map(change).collect()
}

fn decide_without(survey: &Survey<'_>, withheld: &Withheld) -> Vec<Decision> {
    let mut decisions = survey
        .decide_without(|decision, container, resource| withheld.holds(&ResizeKey::of(decision, container, resource)));
    decisions.iter_mut().for_each(|decision| withheld.explain(decision));
    decisions
}

/// Asks for the steps until all of them are proven. It ends because a branch's setback only ever gets worse.
fn settle(
    mut state: RunState<'_>,
    withheld: &Withheld,
    ticks: &Ticks,
    prove: impl Fn(&BranchStep, &lifecycle::Content) -> Result<Built> + Sync,
) -> Result<(Vec<BranchStep>, BTreeMap<String, Built>)> {
    let mut built: BTreeMap<String, Built> = BTreeMap::new();
    loop {
        let steps = Vec::from_iter(lifecycle::steps(&state, withheld).into_iter().map(|step| ticks.admit(step)));
        let contents = steps.iter().filter_map(|step| Some((step, step.action.to_prove()?)));
        let is_built = |step: &BranchStep, asked| built.get(&step.branch).is_some_and(|built| built.asked == asked);
        let due: Vec<_> = contents.filter(|(step, content)| !is_built(step, content.marker.clone())).collect();
        let proven = due.into_par_iter().map(|(step, content)| Ok((step, prove(step, content)?)));
        let mut settled = true;
        for (step, proven) in proven.collect::<Result<Vec<_>>>()? {
            let (is_new, is_kept) =
                (matches!(step.action, Operation::Open(_)), matches!(step.action, Operation::Keep(_)));
            if let Some(setback) = proven.setback(!is_new, is_kept) {
                state.setbacks.insert(step.branch.clone(), setback);
                settled = false;
            }
            built.insert(step.branch.clone(), proven);
        }
        if settled {
            return Ok((steps, built));
        }
    }
}

/// An app's upkeep is written whole, so one of its workloads stands for all, and no two groups are opened for it.
fn upkeep(survey: &Survey<'_>) -> BTreeSet<WorkloadKey> {
    let mut apps = BTreeSet::new();
    survey.upkeep.iter().filter(|due| apps.insert((&due.environment, &due.app))).cloned().collect()
}

fn gone(survey: &Survey<'_>, branches: &[Branch]) -> BTreeSet<WorkloadKey> {
    let targets = branches.iter().filter_map(|branch| branch.marker.as_ref()).flat_map(|marker| marker.targets());
    targets.filter(|target| survey.has_left_git(&target.environment, &target.app, &target.workload)).cloned().collect()
}

fn readings<'a>(
    survey: &'a Survey<'_>,
    upkeep: &BTreeSet<WorkloadKey>,
    branches: &[Branch],
) -> BTreeMap<String, Reading<'a>> {
    let mut names: BTreeSet<&String> = survey.decisions.iter().map(|decision| &decision.environment).collect();
    names.extend(upkeep.iter().map(|target| &target.environment));
    names.extend(branches.iter().filter_map(|branch| Some(&branch.marker.as_ref()?.environment)));
    let reading = |name: &String| {
        let (read, unread) = survey.clusters(name);
        (name.clone(), Reading { read, unread })
    };
    names.into_iter().map(reading).collect()
}

fn whole_plan(survey: &Survey<'_>, decisions: &[Decision], built: &BTreeMap<String, Built>) -> Plan {
    let mut plan = Plan { findings: survey.findings.clone(), coverage: survey.coverage.clone(), ..Plan::default() };
    for part in built.values().map(|built| built.plan.clone()) {
        plan.changes.extend(part.changes);
        plan.pruned.extend(part.pruned);
        plan.findings.extend(part.findings);
        plan.decisions.extend(part.decisions);
        plan.proofs.extend(part.proofs);
    }
    let proven: BTreeSet<WorkloadKey> = plan.decisions.iter().map(WorkloadKey::of).collect();
    for decision in decisions.iter().filter(|decision| !proven.contains(&WorkloadKey::of(decision))) {
        plan.findings.extend(decision.findings.iter().cloned());
        plan.decisions.push(decision.clone());
    }
    // Each pull request of one app carries that app's upkeep and proof.
    let (mut changes, mut pruned, mut proofs) = (BTreeSet::new(), BTreeSet::new(), BTreeSet::new());
    plan.changes
        .retain(|it| changes.insert((it.environment.clone(), it.workload.clone(), it.container.clone(), it.field)));
    plan.pruned.retain(|it| pruned.insert((it.file.clone(), it.workload.clone(), it.container.clone())));
    plan.proofs.retain(|it| proofs.insert(it.app.clone()));
    plan
}
