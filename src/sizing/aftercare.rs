//! What became of the sizes that were merged: whether they run, and whether a cut has proven itself.

use jiff::SignedDuration;

use super::facts::{ClusterView, WorkloadFacts};
use super::timeline::{Level, TIME_TO_DEPLOY, Timeline};
use crate::model::units::{date, days, later, show};
use crate::model::{Code, ContainerDecision, Decision, Finding, MergedCut, Quantity, Resource, Scaler, ScalerStatus};

/// How long a cut holds those of the environments that come after its own.
const TIME_TO_PROVE: SignedDuration = days(2);

pub fn add(facts: &WorkloadFacts, mut decision: Decision) -> Decision {
    let Decision { environment, app, workload, containers, findings, .. } = &mut decision;
    for container in containers {
        for resource in Resource::ALL {
            let value = MergedValue::new(facts, container, resource);
            let (merged_cut, wants_history) = (value.merged_cut(), value.wants_history());
            findings.extend(value.not_deployed().into_iter().chain(value.scaled_up_since_cut()).map(|finding| {
                finding
                    .environment(environment)
                    .app(app)
                    .workload(workload)
                    .container(&container.name)
                    .resource(resource)
            }));
            let reasoning = &mut container.reasoning[resource];
            (reasoning.merged_cut, reasoning.wants_history) = (merged_cut, wants_history);
        }
    }
    decision
}

/// One resource of one container.
struct MergedValue<'v> {
    facts: &'v WorkloadFacts<'v>,
    container: &'v ContainerDecision,
    resource: Resource,
    timeline: Timeline<'v>,
    git: Level,
}

impl<'v> MergedValue<'v> {
    fn new(facts: &'v WorkloadFacts<'v>, container: &'v ContainerDecision, resource: Resource) -> Self {
        let timeline = Timeline::of(facts, &container.name, resource);
        Self { facts, container, resource, timeline, git: timeline.level(container.current) }
    }

    /// What each cluster's template has.
    fn live(&self) -> impl Iterator<Item = (&'v ClusterView<'v>, Level)> {
        self.facts.views.iter().filter_map(|view| {
            let live = self.facts.templates(view).find_map(|it| it.pod.container(&self.container.name))?;
            Some((view, self.timeline.level(live.submitted.unwrap_or(live.sizes))))
        })
    }

    /// Whether it is sized at all. What people have opted out is not looked after either.
    fn is_looked_after(&self) -> bool {
        let excluded = [Code::Ignored, Code::Placeholder, Code::Unsupported, Code::NotControlled].map(Some);
        self.facts.has_recommender() && !excluded.contains(&self.container.reasoning[self.resource].held_by)
    }

    fn wants_history(&self) -> bool {
        let Self { facts, container, .. } = self;
        let evidence = container.reasoning[self.resource].evidence.as_ref();
        self.is_looked_after()
            && (self.live().any(|(_, live)| live != self.git)
                || evidence.is_some_and(|evidence| evidence.lower_bound > self.git.request)
                || self.busy_hpa().is_some()
                || facts.last_kill(&container.name).or_else(|| facts.last_eviction()).is_some()
                || facts.live_pods().any(|pod| pod.crashing.contains(&container.name)))
    }

    fn merged_cut(&self) -> Option<MergedCut> {
        let (policy, cut) = (self.facts.policy, self.timeline.cuts().next()?);
        let undoing = self.timeline.undone_cut().map(|(_, undoing)| self.facts.age_of(undoing.at));
        if self.container.reasoning[self.resource].regressed
            || undoing.is_some_and(|age| age < policy.cooldown.max(policy.soak))
        {
            Some(MergedCut::Regressed)
        } else if self.live().any(|(_, live)| self.git.is_below(live)) {
            Some(MergedCut::Undeployed)
        } else {
            (self.facts.age_of(cut.at) < TIME_TO_PROVE).then(|| MergedCut::NewUntil(later(cut.at, TIME_TO_PROVE)))
        }
    }

    /// One that scales on this value, and has had more than its fewest replicas for a day.
    fn busy_hpa(&self) -> Option<&'v Scaler> {
        let is_busy = |hpa: &Scaler, status: ScalerStatus| {
            status.replicas > hpa.min_replicas.unwrap_or(1)
                && status.steady_since.is_some_and(|since| self.facts.age_of(since) >= days(1))
        };
        self.facts.scalers().find(|hpa| {
            hpa.utilization.iter().any(|it| it.resource == self.resource && it.covers(&self.container.name))
                && hpa.status.is_some_and(|status| is_busy(hpa, status))
        })
    }

    /// That may be traffic, so nothing is undone.
    fn scaled_up_since_cut(&self) -> Option<Finding> {
        let (cut, hpa) = (self.timeline.cuts().next()?, self.busy_hpa()?);
        let is_watched = (days(1)..self.facts.policy.watch).contains(&self.facts.age_of(cut.at));
        let stands = self.git.request < self.timeline.level(cut.from).request;
        let message = format!(
            "Commit {:.12} cut the {} request on {}, and HPA `{}` has been above its minimum for a day since. \
             If that is not more traffic, raise the request again.",
            cut.commit,
            self.resource,
            date(cut.at),
            hpa.name
        );
        let is_news = self.is_looked_after() && !self.container.reasoning[self.resource].regressed;
        (is_watched && stands && is_news).then(|| Finding::new(Code::Regressed, message))
    }

    /// The cluster should run the last change that has had its time, or a later one.
    fn not_deployed(&self) -> Option<Finding> {
        if self.facts.subject.is_suspended || !self.is_looked_after() {
            return None;
        }
        let due = self.timeline.changes().find(|change| self.facts.age_of(change.at) >= TIME_TO_DEPLOY)?;
        let expected = || self.timeline.changes().take_while(|change| change.at >= due.at);
        let is_behind = |live: Level| live != self.git && expected().all(|it| self.timeline.level(it.to) != live);
        let (view, live) = self.live().find(|(_, live)| is_behind(*live))?;
        let merged = self.timeline.level(due.to);
        let (side, merged, live) = match merged.request == live.request {
            true => ("limit", Some(merged.limit), Some(live.limit)),
            false => ("request", merged.request, live.request),
        };
        let [merged, live] = [merged, live].map(|amount| {
            amount.filter(|it| *it != Quantity::MAX).map_or_else(|| "none".to_owned(), |it| show(it, self.resource))
        });
        let message = format!(
            "Commit {:.12} set the {} {side} to {merged} on {}, but the live workload{} has {live}. \
             Check that its deployer syncs, and that nothing else sets this value.",
            due.commit,
            self.resource,
            date(due.at),
            view.cluster.place()
        );
        Some(Finding::new(Code::NotDeployed, message))
    }
}
