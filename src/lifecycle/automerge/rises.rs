//! What `automerge: rises` covers: no container may end up with less than git gives it, or than it runs with.
//!
//! A deploy applies all of an app, and so undoes a raise by hand of any field. Every workload of the app is compared.

use super::{Bar, Facts};
use crate::model::{Change, Cluster, Code, Field, LimitRule, Quantity, Resource, Sizes, Topic};
use crate::sizing::Subject;

const MORE_THAN_RISES: &str = "it holds more than rises";
const BELOW_LIVE: &str = "deploying it would leave a running container with less";
const UNREAD: &str = "what runs could not be read, so a rise may be a cut";

pub fn bar(facts: &Facts<'_>) -> Option<Bar> {
    let has_subject = |change: &Change| facts.subjects.iter().any(|subject| is_to(change, subject));
    let is_plain_rise = |change: &Change| change.from.is_some() && change.to > change.from;
    let mut changes = facts.plan.changes.iter();
    if !facts.plan.pruned.is_empty() || !changes.all(|change| has_subject(change) || is_plain_rise(change)) {
        return Some(Bar::new(MORE_THAN_RISES));
    }
    let workloads = facts.subjects.iter().map(|subject| Workload {
        subject,
        changes: facts.plan.changes.iter().filter(|change| is_to(change, subject)).collect(),
        clusters: subject.clusters.iter().filter_map(|&index| facts.clusters.get(index)).collect(),
    });
    let workloads = Vec::from_iter(workloads);
    let has_unread_values = facts.findings_on_changes(Code::SecretValues).next().is_some();
    (workloads.iter().find_map(Workload::below_git))
        .or_else(|| workloads.iter().find_map(Workload::below_live))
        .or_else(|| workloads.iter().find_map(|workload| workload.unread(has_unread_values)))
}

fn is_to(change: &Change, subject: &Subject) -> bool {
    change.app == subject.app
        && change.workload == subject.workload.id
        && subject.workload.pod.container(&change.container).is_some()
}

struct Workload<'a> {
    subject: &'a Subject,
    changes: Vec<&'a Change>,
    clusters: Vec<&'a Cluster>,
}

impl Workload<'_> {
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

    fn live(&self) -> impl Iterator<Item = &crate::model::Workload> {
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
