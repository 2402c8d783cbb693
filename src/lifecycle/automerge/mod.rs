//! Whether a pull request may merge with no person's approval. A dry run prints this decision, and a real one acts on it.

#[cfg(test)]
mod property;
#[cfg(test)]
mod tests;

use crate::config::Automerge;
use crate::model::{
    Change, Cluster, Code, Engine, Field, Finding, LimitRule, Plan, Quantity, Resource, Sizes, Topic, Workload,
};
use crate::sizing::Subject;

const MORE_THAN_RISES: &str = "it holds more than rises";
const BELOW_LIVE: &str = "deploying it would leave a running container with less";
const UNREAD: &str = "what runs could not be read, so a rise may be a cut";
/// The findings that bar the workload that they are about.
const WARNING_SIGNS: [(Code, &str); 2] =
    [(Code::Leak, "its memory looks like a leak"), (Code::UndoesRaise, "it undoes a person's raise")];

/// All that the decision on one pull request depends on.
#[derive(Clone, Copy)]
pub struct Facts<'a> {
    pub mode: Automerge,
    /// Its proven content.
    pub plan: &'a Plan,
    /// Those of the run that belong to no decision.
    pub findings: &'a [Finding],
    /// Every workload of the apps that it changes.
    pub subjects: &'a [&'a Subject],
    pub clusters: &'a [Cluster],
    /// Why its values need a person, whatever their proof shows.
    pub needs_person: Option<&'static str>,
    pub is_draft: bool,
    /// It holds a cut that another run found against.
    pub is_disputed: bool,
    /// A person turned the forge's auto-merge off.
    pub is_cancelled: bool,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Permission {
    Off,
    Allowed,
    /// The config asks for it, but this pull request needs a person.
    Barred(Bar),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Bar {
    pub rule: &'static str,
    /// Plain text that names the case. It may differ from run to run while the rule stays the same.
    pub detail: Option<String>,
}

pub fn decide(facts: &Facts<'_>) -> Permission {
    if facts.mode == Automerge::Off {
        return Permission::Off;
    }
    let proofs = &facts.plan.proofs;
    let is_unproven = proofs.is_empty() || proofs.iter().any(|proof| proof.renderer == Engine::BuiltIn);
    // A shared key or a yield changes one with no decision, and so with no caution.
    let mut operated = facts.subjects.iter().filter(|subject| subject.workload.operated.is_some());
    let is_operated = operated.any(|subject| facts.plan.changes.iter().any(|change| is_to(change, subject)));
    let others = [
        is_operated.then_some("it changes an operator's object"),
        is_unproven.then_some("only the built-in reader proved it; put `kustomize` on PATH"),
        facts.is_draft.then_some("it is a draft"),
        facts.is_disputed.then_some("another run found against its cut"),
        facts.needs_person,
        facts.is_cancelled.then_some("a person turned it off"),
    ];
    unused_config(facts)
        .or_else(|| unread_deployer(facts))
        .or_else(|| warning_sign(facts))
        .or_else(|| caution(facts))
        .or_else(|| (facts.mode == Automerge::Rises).then(|| more_than_rises(facts))?)
        .or_else(|| others.into_iter().flatten().next().map(Bar::new))
        .map_or(Permission::Allowed, Permission::Barred)
}

/// That environment's settings may have been meant for this pull request.
fn unused_config(facts: &Facts<'_>) -> Option<Bar> {
    let unused = facts.findings.iter().find(|finding| finding.code == Code::UnusedConfig)?;
    let detail = unused.environment.as_ref().map(|name| format!("`{name}`"));
    Some(Bar { rule: "an environment in the config matches nothing", detail })
}

/// An app that such a file defines may read the edited lines too.
fn unread_deployer(facts: &Facts<'_>) -> Option<Bar> {
    let is_of_no_app = |it: &&Finding| it.code == Code::RenderFailed && it.app.is_none() && it.environment.is_none();
    let detail = Some(facts.findings.iter().find(is_of_no_app)?.message.clone());
    Some(Bar { rule: "a file that may deploy the same lines elsewhere could not be read", detail })
}

fn warning_sign(facts: &Facts<'_>) -> Option<Bar> {
    WARNING_SIGNS.into_iter().find_map(|(code, rule)| facts.findings_on_changes(code).next().map(|_| Bar::new(rule)))
}

/// Any in its plan counts, since a side effect may fall on a workload whose sizes do not change.
fn caution(facts: &Facts<'_>) -> Option<Bar> {
    let in_plan = facts.plan.findings.iter().filter(|finding| finding.code == Code::Caution);
    let finding = in_plan.chain(facts.findings_on_changes(Code::Caution)).next()?;
    let about = finding.workload.as_ref().map(|workload| format!("{workload}: ")).unwrap_or_default();
    Some(Bar { rule: "it has a side effect or may not arrive", detail: Some(format!("{about}{}", finding.message)) })
}

impl Facts<'_> {
    /// Those of this code that are about a workload of the pull request, or about all of its app.
    fn findings_on_changes(&self, code: Code) -> impl Iterator<Item = &Finding> {
        let plan = self.plan;
        plan.findings.iter().chain(self.findings).filter(move |finding| finding.code == code).filter(move |finding| {
            let changed = plan.changes.iter().map(|it| (&it.environment, &it.app, &it.workload));
            let pruned = plan.pruned.iter().map(|it| (&it.environment, &it.app, &it.workload));
            changed.chain(pruned).any(|(environment, app, workload)| {
                let is_of_app = finding.app.as_ref().is_none_or(|it| it == app);
                finding.environment.as_ref().is_none_or(|it| it == environment)
                    && finding.workload.as_ref().map_or(is_of_app, |it| it == workload)
            })
        })
    }
}

impl Bar {
    fn new(rule: &'static str) -> Self {
        Self { rule, detail: None }
    }
}

impl std::fmt::Display for Bar {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match &self.detail {
            Some(detail) => write!(f, "{} ({})", self.rule, detail.trim_end_matches('.')),
            None => f.write_str(self.rule),
        }
    }
}

/// Under `rises`, no container may end up with less than git gives it, or than it runs with.
///
/// A deploy applies all of an app, and so undoes a raise by hand of any field. Every workload of the app is compared.
fn more_than_rises(facts: &Facts<'_>) -> Option<Bar> {
    let has_subject = |change: &Change| facts.subjects.iter().any(|subject| is_to(change, subject));
    let is_plain_rise = |change: &Change| change.from.is_some() && change.to > change.from;
    let mut changes = facts.plan.changes.iter();
    if !facts.plan.pruned.is_empty() || !changes.all(|change| has_subject(change) || is_plain_rise(change)) {
        return Some(Bar::new(MORE_THAN_RISES));
    }
    let workloads = facts.subjects.iter().map(|subject| BeforeAndAfter {
        subject,
        changes: facts.plan.changes.iter().filter(|change| is_to(change, subject)).collect(),
        clusters: subject.clusters.iter().filter_map(|&index| facts.clusters.get(index)).collect(),
    });
    let workloads = Vec::from_iter(workloads);
    let has_unread_values = facts.findings_on_changes(Code::SecretValues).next().is_some();
    (workloads.iter().find_map(BeforeAndAfter::below_git))
        .or_else(|| workloads.iter().find_map(BeforeAndAfter::below_live))
        .or_else(|| workloads.iter().find_map(|workload| workload.unread(has_unread_values)))
}

fn is_to(change: &Change, subject: &Subject) -> bool {
    change.app == subject.app
        && change.workload == subject.workload.id
        && subject.workload.pod.container(&change.container).is_some()
}

struct BeforeAndAfter<'a> {
    subject: &'a Subject,
    changes: Vec<&'a Change>,
    clusters: Vec<&'a Cluster>,
}

impl BeforeAndAfter<'_> {
    /// Each container's name, and its sizes in git before and after the merge.
    fn containers(&self) -> impl Iterator<Item = (&str, Sizes, Sizes)> {
        self.subject.workload.pod.containers.iter().map(|container| {
            let (mut before, mut after) = (container.sizes, container.sizes);
            for change in self.changes.iter().filter(|change| change.container == container.name) {
                (before[change.field], after[change.field]) = (change.from, change.to);
            }
            (container.name.as_str(), before, after)
        })
    }

    fn below_git(&self) -> Option<Bar> {
        let falls = self.containers().any(|(_, before, after)| self.fall(before, after).is_some());
        falls.then(|| Bar::new(MORE_THAN_RISES))
    }

    fn below_live(&self) -> Option<Bar> {
        let id = &self.subject.workload.id;
        self.live().find_map(|live| {
            self.containers().find_map(|(name, _, after)| {
                let field = self.fall(live.pod.container(name)?.sizes, after)?;
                Some(Bar { rule: BELOW_LIVE, detail: Some(format!("`{field}` of `{name}` in {id}")) })
            })
        })
    }

    fn unread(&self, has_unread_values: bool) -> Option<Bar> {
        let id = &self.subject.workload.id;
        let lacks = |topic| self.clusters.iter().any(|cluster| cluster.unreadable(topic, &id.namespace).is_some());
        let leaves_a_default = self.changes.iter().any(|change| change.from.is_none() || change.to.is_none());
        let what = if let Some(cluster) = self.subject.unread.first().filter(|_| !self.changes.is_empty()) {
            format!("cluster `{cluster}`")
        } else if lacks(Topic::Workloads) || !self.clusters.iter().all(|cluster| cluster.covers(&id.namespace)) {
            format!("the live {id}")
        } else if leaves_a_default && lacks(Topic::LimitRanges) {
            format!("the LimitRanges of `{}`", id.namespace)
        } else if has_unread_values && !self.changes.is_empty() && self.live().next().is_none() {
            format!("a source of the values of {id}")
        } else {
            return None;
        };
        Some(Bar { rule: UNREAD, detail: Some(what) })
    }

    fn live(&self) -> impl Iterator<Item = &Workload> {
        let all = self.clusters.iter().flat_map(|cluster| &cluster.objects.workloads);
        all.filter(|live| live.id == self.subject.workload.id)
    }

    /// A field in which a pod gets less. Which LimitRange supplies a default is not defined, so each is tried, and none.
    fn fall(&self, before: Sizes, after: Sizes) -> Option<Field> {
        if before == after {
            return None;
        }
        let live = self.clusters.iter().map(|cluster| &cluster.objects);
        let ranges = live.chain(self.subject.declared.iter().map(|each| &**each)).flat_map(|each| &each.limit_ranges);
        let namespace = &self.subject.workload.id.namespace;
        let rules = ranges.filter(|range| range.namespace == *namespace).flat_map(|range| &range.container);
        let none = LimitRule::default();
        rules.chain([&none]).find_map(|rule| {
            Resource::ALL.into_iter().find_map(|resource| {
                let (old, new) = (granted(before, rule, resource), granted(after, rule, resource));
                let request = (new.0 < old.0).then_some(Field::request(resource));
                request.or((new.1 < old.1).then_some(Field::limit(resource)))
            })
        })
    }
}

/// The request and the limit that a pod is admitted with.
fn granted(sizes: Sizes, rule: &LimitRule, resource: Resource) -> (Quantity, Quantity) {
    // The API server rounds every amount up to a thousandth.
    let stored = |amount: Quantity| amount.round_up_to(Quantity::millis(1));
    let request = sizes.effective_request(resource).or(rule.default_request[resource]);
    let limit = sizes.limits[resource].or(rule.default_limit[resource]).filter(|limit| *limit != Quantity::ZERO);
    (request.map_or(Quantity::ZERO, stored), limit.map_or(Quantity::MAX, stored))
}
