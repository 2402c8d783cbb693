//! A container with no usable recommendation starts from another environment's values.

use std::collections::{BTreeMap, HashMap};

use super::case::Case;
use super::scope::Control;
use super::slot::{Basis, Slot};
use super::subject::Subject;
use super::value::Value;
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

/// Whether the slot took its value from `parent`.
pub fn apply(case: &Case, slot: &mut Slot, control: &Control, parent: Option<&Decision>) -> bool {
    let Some(parent) = parent else { return false };
    let Some(sizes) = parent.container(slot.name()).map(|container| container.new) else { return false };
    let Some(request) = sizes.effective_request(slot.resource) else { return false };
    let (environment, setting) = (&parent.environment, format!("environments.{}.inherit", case.subject.environment));
    // Where nothing was read, a recommendation of its own may well exist.
    if !case.sites.iter().any(|site| site.cluster.covers(case.namespace())) {
        return false;
    }
    if slot.is_among(&case.subject.hand_sized) {
        let reason = format!("A person gave it a value in this environment, so it takes none from `{environment}`.");
        slot.trace("inherit", reason, Some(setting));
        return false;
    }
    slot.request = Some(request);
    let reason = format!("It has no usable recommendation, so it starts from the value in `{environment}`.");
    slot.trace("inherit", reason, Some(setting));
    let caps = control.policies().map(|policy| policy.caps.as_slice()).find(|caps| !caps.is_empty());
    let value = Value::capped(slot, request, caps.unwrap_or_default());
    // The same amount in both environments is no change, even if it is not a whole one.
    if slot.moves() || value.is_capped() {
        slot.request = Some(value.request);
        value.report_cap(slot, None);
    }
    slot.reasoning.inherited_from = Some(environment.clone());
    slot.basis = Some(Basis {
        need: slot.request,
        ceiling: value.ceiling,
        upper_bound: None,
        may_fall: true,
        inherited: true,
        inherited_limit: sizes.limits[slot.resource],
    });
    true
}

pub fn report(slot: &mut Slot) {
    let Some(environment) = slot.reasoning.inherited_from.as_ref().filter(|_| slot.changes()) else { return };
    let message = format!(
        "It has no usable recommendation of its own, so it takes the values of environment `{environment}` until it has."
    );
    slot.find(Note::new(Code::Inherited, message));
}
