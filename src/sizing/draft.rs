//! One resource of one container on its way through the steps. Every change to it leaves a line in its trace.

use std::cmp::Ordering;

use jiff::SignedDuration;

use super::admission::{Pair, Rules};
use super::facts::WorkloadFacts;
use super::limit::Limit;
use crate::config::ResourcePolicy;
use crate::model::{
    Container, ExplainStep, Finding, HeldMove, Note, PerResource, Quantity, Reasoning, Resource, Sizes, units,
};

/// A draft per container, in the pod's order, for each resource.
pub type PodDraft<'a> = PerResource<Vec<ResourceDraft<'a>>>;

pub struct ResourceDraft<'a> {
    /// The container's position in the pod.
    pub at: usize,
    pub container: &'a Container,
    pub resource: Resource,
    pub policy: &'a ResourcePolicy,
    pub rules: &'a Rules,
    /// The request in git, or else the limit or the default that stands in for it.
    pub current: Option<Quantity>,
    /// The request so far.
    pub request: Option<Quantity>,
    pub limit: Limit,
    /// `None` where nothing may change, not even after an OOM kill.
    pub basis: Option<Basis>,
    pub reasoning: Reasoning,
    pub findings: Vec<Finding>,
}

/// What steps 2 to 4 found, for the steps that follow.
#[derive(Clone, Copy, Default)]
pub struct Basis {
    /// The request that the recommendation or the other environment calls for.
    pub need: Option<Quantity>,
    /// The largest need of any recommender, before a maximum caps it.
    pub uncapped: Option<Quantity>,
    /// The lowest of `maxAllowed` and `max`.
    pub ceiling: Option<Quantity>,
    /// The highest of the recommenders' upper bounds.
    pub upper_bound: Option<Quantity>,
    /// The shortest history, where every need comes from windows of use that take the place of the soak.
    pub windowed: Option<SignedDuration>,
    pub may_fall: bool,
    pub inherited: bool,
    pub inherited_limit: Option<Quantity>,
}

impl<'a> ResourceDraft<'a> {
    pub fn new(facts: &'a WorkloadFacts<'a>, at: usize, resource: Resource) -> Self {
        let container = &facts.subject.workload.pod.containers[at];
        let current =
            container.sizes.effective_request(resource).or_else(|| facts.default_request(&container.name, resource));
        Self {
            at,
            container,
            resource,
            rules: &facts.rules,
            policy: &facts.policy.resources[resource],
            current,
            request: current,
            limit: Limit::default(),
            basis: None,
            reasoning: Reasoning::default(),
            findings: Vec::new(),
        }
    }

    pub fn name(&self) -> &'a str {
        &self.container.name
    }

    pub fn is_among(&self, list: &[(String, Resource)]) -> bool {
        list.iter().any(|(name, resource)| name == self.name() && *resource == self.resource)
    }

    pub fn current_limit(&self) -> Option<Quantity> {
        self.container.sizes.limits[self.resource]
    }

    pub fn new_limit(&self) -> Option<Quantity> {
        self.limit.at(self.resource, Pair { request: self.current, limit: self.current_limit() }, self.request)
    }

    /// As it stands, with the defaults that the API server fills in.
    pub fn admitted(&self) -> Pair {
        self.rules.with_defaults(self.resource, Pair { request: self.request, limit: self.new_limit() })
    }

    /// Setting a request that nothing stood in for is a rise.
    pub fn direction(&self) -> Ordering {
        self.request.cmp(&self.current)
    }

    pub fn moves(&self) -> bool {
        self.request != self.current
    }

    pub fn changes(&self) -> bool {
        self.moves() || self.new_limit() != self.current_limit()
    }

    /// Whether the request or the limit takes more room than it does in git.
    pub fn grows(&self) -> bool {
        self.direction().is_gt() || self.new_limit() > self.current_limit()
    }

    pub fn show(&self, amount: impl Into<Option<Quantity>>) -> String {
        amount.into().map_or_else(|| "unset".to_owned(), |amount| units::show(amount, self.resource))
    }

    /// Such as `The cpu request stays at 1 instead of 250m`.
    pub fn stays(&self, wanted: impl Into<Option<Quantity>>) -> String {
        self.ends_at(self.current, wanted)
    }

    /// The same of the request that it has so far, or of the limit where only that moves.
    pub fn stays_whole(&self) -> String {
        if self.moves() {
            return self.stays(self.request);
        }
        let (old, new) = (self.show(self.current_limit()), self.show(self.new_limit()));
        let after_kill = if self.limit.killed.is_some() { ", although it was OOM-killed there" } else { "" };
        format!("The {} limit stays at {old} instead of {new}{after_kill}", self.resource)
    }

    /// The start of a message about a rule that leaves the request at `value`.
    pub fn ends_at(&self, value: Option<Quantity>, wanted: impl Into<Option<Quantity>>) -> String {
        let wanted = wanted.into();
        let verb = match value {
            None => "stays",
            _ if value == self.current => "stays at",
            // A later rule may still hold it, so this promises no move.
            _ if value.cmp(&self.current) == wanted.cmp(&value) => "can go only to",
            _ => "goes to",
        };
        format!("The {} request {verb} {} instead of {}", self.resource, self.show(value), self.show(wanted))
    }

    /// The config key of this resource, such as `policy.cpu.minChange`.
    pub fn key(&self, name: &str) -> String {
        format!("policy.{}.{name}", self.resource)
    }

    /// A line of the trace that is no finding.
    pub fn trace(&mut self, rule: &'static str, reason: String, setting: Option<String>) {
        self.reasoning.steps.push(ExplainStep { rule, value: self.request, reason, setting });
    }

    pub fn report(&mut self, note: Note) {
        self.trace(note.code.name(), note.message.clone(), note.setting.clone());
        self.find(note);
    }

    /// A finding of what the trace already says.
    pub fn find(&mut self, note: Note) {
        let finding = Finding::new(note.code, note.message).severity(note.severity);
        self.findings.push(finding.container(self.name()).resource(self.resource));
    }

    /// Moves the request because of a rule, which holds it if that is where git has it.
    pub fn set(&mut self, request: Option<Quantity>, note: Note) {
        let wanted = std::mem::replace(&mut self.request, request);
        if wanted != request && wanted.cmp(&request) == wanted.cmp(&self.current) {
            let amount = wanted.unwrap_or_default() - request.unwrap_or_default();
            self.reasoning.held_moves.push(HeldMove { code: note.code, amount, setting: note.setting.clone() });
        }
        if !self.moves() && self.reasoning.held_by.is_none() {
            self.reasoning.held_by = Some(note.code);
        }
        self.report(note);
    }

    /// Keeps the request as it is in git.
    pub fn hold(&mut self, note: Note) {
        self.set(self.current, note);
    }

    /// Keeps the request and the limit as they are in git.
    pub fn freeze(&mut self, note: Note) {
        self.limit = Limit::default();
        self.hold(note);
    }

    /// For want of room for the request. The limit takes none of that, so it still answers an OOM kill.
    pub fn hold_for_room(&mut self, note: Note) {
        match self.limit.killed {
            Some(_) if self.direction().is_gt() => self.hold(note),
            Some(_) => {}
            None => self.freeze(note),
        }
    }

    /// Takes it out of sizing altogether.
    pub fn leave_alone(&mut self, note: Note) {
        self.reasoning.pinned = true;
        self.reasoning.fall_barred_by = Some(note.code);
        self.freeze(note);
    }
}

impl<'a> PodDraft<'a> {
    pub fn all(&self) -> impl Iterator<Item = &ResourceDraft<'a>> {
        self.cpu.iter().chain(&self.memory)
    }

    pub fn all_mut(&mut self) -> impl Iterator<Item = &mut ResourceDraft<'a>> {
        self.cpu.iter_mut().chain(&mut self.memory)
    }

    /// The container's sizes as git will spell them.
    pub fn sizes(&self, at: usize) -> Sizes {
        let request = |draft: &ResourceDraft| {
            let spelled = draft.container.sizes.requests[draft.resource];
            // A request that was only implied by its limit stays so while they still agree and it was not itself sized.
            let implied = draft.request == draft.new_limit() && (!draft.moves() || draft.limit.carries_request);
            let defaulted =
                !draft.moves() && draft.container.sizes.limits[draft.resource].or(draft.new_limit()).is_none();
            if spelled.is_none() && (implied || defaulted) { None } else { draft.request }
        };
        Sizes {
            requests: PerResource::from_fn(|resource| request(&self[resource][at])),
            limits: PerResource::from_fn(|resource| self[resource][at].new_limit()),
        }
    }
}
