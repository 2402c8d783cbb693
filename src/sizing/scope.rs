//! Step 2: what the VPAs' container policies allow to be changed.

use super::case::{Case, Site};
use super::slot::{Note, Slot};
use crate::model::{Code, ContainerPolicy, ControlledValues, Resource, Vpa};

/// The VPAs of one resource of one container.
pub struct Scope<'c, 'a> {
    /// Those that control it.
    pub sources: Vec<Source<'c, 'a>>,
    /// Why the others do not. Their pods' need is unknown, so they stop a fall.
    pub exclusions: Vec<Note>,
}

pub struct Source<'c, 'a> {
    pub site: &'c Site<'a>,
    pub vpa: &'a Vpa,
    pub policy: Option<&'a ContainerPolicy>,
    /// The policies that were sent to the cluster: git's, then the last-applied annotation's.
    written: [Option<&'a ContainerPolicy>; 2],
}

/// `None` if every VPA leaves the slot alone.
pub fn of<'c, 'a>(case: &'c Case<'a>, slot: &mut Slot) -> Option<Scope<'c, 'a>> {
    let all = case.vpas().map(|(site, vpa)| Source::new(case, site, vpa, slot.name()));
    let (sources, excluded): (Vec<_>, Vec<_>) = all.partition(|source| source.controls(slot.resource));
    if let (true, Some(first)) = (sources.is_empty(), excluded.first()) {
        slot.leave_alone(first.exclusion(slot.resource));
        if !first.is_off() && first.policy.is_none_or(|live| live.controlled_resources.is_none()) {
            slot.report(first.drift("controlledResources"));
        }
        return None;
    }
    // One VPA for CPU and another for memory is a division of labour, and no disagreement.
    let is_delegated = |other: &Source| {
        let takes_it = |source: &Source| source.site.index == other.site.index && source.resources().is_some();
        !other.is_off() && sources.iter().any(takes_it)
    };
    let exclusions = excluded.iter().filter(|other| !is_delegated(other)).map(|other| other.exclusion(slot.resource));
    Some(Scope { exclusions: exclusions.collect(), sources })
}

impl<'c, 'a> Source<'c, 'a> {
    fn new(case: &Case<'a>, site: &'c Site<'a>, vpa: &'a Vpa, container: &str) -> Self {
        let in_git =
            case.declared.target(&vpa.target).and_then(|target| target.vpas.iter().find(|v| v.name == vpa.name));
        let written = [
            in_git.and_then(|declared| ContainerPolicy::select(&declared.policies, container)),
            ContainerPolicy::select(&vpa.applied_policies, container),
        ];
        Self { site, vpa, policy: ContainerPolicy::select(&vpa.policies, container), written }
    }

    /// Such as ``VPA `web` in cluster `eu` ``.
    pub fn label(&self) -> String {
        format!("VPA `{}`{}", self.vpa.name, self.site.place())
    }

    /// An old CRD drops the fields that it does not know, so the written policies fill the live one's gaps.
    fn policies(&self) -> impl Iterator<Item = &'a ContainerPolicy> {
        self.policy.into_iter().chain(self.written.into_iter().flatten())
    }

    fn is_off(&self) -> bool {
        self.policy.is_some_and(|policy| policy.off)
    }

    fn resources(&self) -> Option<&'a [Resource]> {
        self.policies().find_map(|policy| policy.controlled_resources.as_deref())
    }

    fn controls(&self, resource: Resource) -> bool {
        !self.is_off() && self.resources().is_none_or(|listed| listed.contains(&resource))
    }

    pub fn requests_only(&self) -> bool {
        self.policies().find_map(|policy| policy.controlled_values) == Some(ControlledValues::RequestsOnly)
    }

    /// The finding for a `RequestsOnly` that the live object lacks.
    pub fn requests_only_drift(&self) -> Option<Note> {
        let dropped = self.requests_only() && self.policy.is_none_or(|live| live.controlled_values.is_none());
        dropped.then(|| self.drift("controlledValues"))
    }

    /// The update mode, if this VPA rewrites pods.
    pub fn mutates(&self) -> Option<&'a str> {
        Some(self.vpa.update_mode.as_deref().unwrap_or("Recreate")).filter(|mode| *mode != "Off")
    }

    fn exclusion(&self, resource: Resource) -> Note {
        let (message, setting) = if self.is_off() {
            (format!("{} has mode `Off` for this container.", self.label()), "mode")
        } else {
            (format!("{} leaves {resource} out of its `controlledResources`.", self.label()), "controlledResources")
        };
        Note::new(Code::NotControlled, message).setting(format!("VPA containerPolicies[].{setting}"))
    }

    fn drift(&self, field: &str) -> Note {
        let message = format!(
            "{} was written with `{field}`, but the live object lacks it. The written value is obeyed. \
             Upgrade the VPA CRD, which drops fields that it does not know, and apply the VPA again.",
            self.label()
        );
        Note::new(Code::PolicyDrift, message).setting(format!("VPA containerPolicies[].{field}"))
    }
}
