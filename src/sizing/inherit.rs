//! A container with no usable recommendation starts from another environment's values.

use std::collections::{BTreeMap, HashMap};

use super::draft::{Basis, ResourceDraft};
use super::facts::WorkloadFacts;
use super::scope::Control;
use super::subject::Subject;
use super::value::Rounded;
use crate::model::{Code, Decision, Note};

/// The subjects' indices in groups, each after the groups that it inherits from.
/// An environment is never split, since its workloads share quotas.
pub fn generations(subjects: &[Subject]) -> Vec<Vec<usize>> {
    let link = |child: &'_ Subject| Some(subjects.get(child.inherits?)?.environment.as_str());
    let parents: HashMap<&str, &str> =
        subjects.iter().filter_map(|child| Some((child.environment.as_str(), link(child)?))).collect();
    let mut by_depth: BTreeMap<usize, Vec<usize>> = BTreeMap::new();
    for (at, subject) in subjects.iter().enumerate() {
        let line = std::iter::successors(Some(subject.environment.as_str()), |child| parents.get(child).copied());
        // The bound ends a cycle, whose members then find no finished parent.
        by_depth.entry(line.take(parents.len() + 1).count()).or_default().push(at);
    }
    by_depth.into_values().collect()
}

/// Whether the draft took its value from `parent`.
pub fn apply(facts: &WorkloadFacts, draft: &mut ResourceDraft, control: &Control, parent: Option<&Decision>) -> bool {
    let Some(parent) = parent else { return false };
    let Some(sizes) = parent.container(draft.name()).map(|container| container.new) else { return false };
    let Some(request) = sizes.effective_request(draft.resource) else { return false };
    let (environment, setting) = (&parent.environment, format!("environments.{}.inherit", facts.subject.environment));
    // Where nothing was read, a recommendation of its own may well exist.
    if !facts.views.iter().any(|view| view.cluster.covers(facts.namespace())) {
        return false;
    }
    if draft.is_among(&facts.subject.hand_sized) {
        let reason = format!("A person gave it a value in this environment, so it takes none from `{environment}`.");
        draft.trace("inherit", reason, Some(setting));
        return false;
    }
    draft.request = Some(request);
    let reason = format!("It has no usable recommendation, so it starts from the value in `{environment}`.");
    draft.trace("inherit", reason, Some(setting));
    let caps = control.policies().map(|policy| policy.caps.as_slice()).find(|caps| !caps.is_empty());
    let value = Rounded::capped(draft, request, caps.unwrap_or_default());
    // The same amount in both environments is no change, even if it is not a whole one.
    if draft.moves() || value.is_capped() {
        draft.request = Some(value.request);
        value.report_cap(draft, None);
    }
    draft.reasoning.inherited_from = Some(environment.clone());
    draft.basis = Some(Basis {
        need: draft.request,
        uncapped: None,
        ceiling: value.ceiling,
        upper_bound: None,
        windowed: None,
        may_fall: true,
        inherited: true,
        inherited_limit: sizes.limits[draft.resource],
    });
    true
}

pub fn report(draft: &mut ResourceDraft) {
    let Some(environment) = draft.reasoning.inherited_from.as_ref().filter(|_| draft.changes()) else { return };
    let message = format!(
        "It has no usable recommendation of its own, so it takes the values of environment `{environment}` until it has."
    );
    draft.find(Note::new(Code::Inherited, message));
}
