//! What sizing decided for a workload, and each step on the way.

use jiff::{SignedDuration, Timestamp};

use super::{Amounts, Code, Finding, PerResource, Quantity, Resource, Role, Severity, Sizes, SourceKind, WorkloadId};

#[derive(Clone, Debug, Default)]
pub struct Decision {
    pub environment: String,
    /// The id of the app that renders the workload.
    pub app: String,
    pub workload: WorkloadId,
    /// Pods over all of the environment's clusters, for totals.
    pub replicas: u32,
    /// Every container that git has, changed or not.
    pub containers: Vec<ContainerDecision>,
    pub findings: Vec<Finding>,
}

impl Decision {
    pub fn changes_anything(&self) -> bool {
        self.containers.iter().any(|container| container.new != container.current)
    }

    pub fn has_evidence(&self) -> bool {
        self.containers.iter().any(|it| it.reasoning.cpu.evidence.is_some() || it.reasoning.memory.evidence.is_some())
    }

    pub fn container(&self, name: &str) -> Option<&ContainerDecision> {
        self.containers.iter().find(|container| container.name == name)
    }
}

#[derive(Clone, Debug, Default)]
pub struct ContainerDecision {
    pub name: String,
    pub role: Role,
    pub current: Sizes,
    pub new: Sizes,
    /// What a LimitRange, GKE Autopilot or an operator gives it where it has neither a request nor a limit.
    pub default_requests: Amounts,
    /// `new` repeats sizes that an operator filled in, which would be lost if only some of it were written.
    pub is_restated: bool,
    pub reasoning: PerResource<Reasoning>,
}

impl ContainerDecision {
    /// What the scheduler reserves for it under these sizes.
    pub fn reserved(&self, sizes: Sizes, resource: Resource) -> Option<Quantity> {
        sizes.effective_request(resource).or(self.default_requests[resource])
    }

    /// Whether the request or the limit falls. No limit is the highest one.
    pub fn is_cut(&self, resource: Resource) -> bool {
        let ceiling = |sizes: Sizes| sizes.ceiling(resource).unwrap_or(Quantity::MAX);
        self.reserved(self.new, resource) < self.reserved(self.current, resource)
            || ceiling(self.new) < ceiling(self.current)
    }
}

/// How one resource of one container got its value.
#[derive(Clone, Debug, Default)]
pub struct Reasoning {
    /// `None` where there is no recommendation.
    pub evidence: Option<Evidence>,
    pub steps: Vec<ExplainStep>,
    /// The rule that kept the request where it is, if one did.
    pub held_by: Option<Code>,
    /// What each rule kept from happening, be it all of the move or a part.
    pub held_moves: Vec<HeldMove>,
    /// A rule that forbids any fall whatever VPA recommends, even if it recommends nothing.
    pub fall_barred_by: Option<Code>,
    /// Whether someone else's change to a shared key must leave this value exactly as it is.
    pub pinned: bool,
    /// An HPA divides by this request, and the move was worked out to suit it.
    pub is_autoscaled: bool,
    /// The change answers an OOM kill, or undoes a cut.
    pub urgent: bool,
    /// A recent cut in git has done harm. Any change undoes it.
    pub regressed: bool,
    /// The last cut in git, while it has not proven itself.
    pub merged_cut: Option<MergedCut>,
    /// The cluster shows something that a recent commit may be the cause of.
    pub wants_history: bool,
    /// The environment whose value was taken.
    pub inherited_from: Option<String>,
    /// The request that was wanted, where `small-change` held it.
    pub too_near: Option<Quantity>,
    /// A cut that waits only for the soak.
    pub soaking: Option<PendingCut>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum MergedCut {
    /// It has done harm, or was undone a short while ago.
    Regressed,
    Undeployed,
    /// It counts as proven from this time on.
    NewUntil(Timestamp),
}

#[derive(Clone, Debug)]
pub struct HeldMove {
    pub code: Code,
    /// From the request that the rule left to the one that was wanted. It is negative for a cut.
    pub amount: Quantity,
    /// The config key or VPA field that would release it.
    pub setting: Option<String>,
}

/// The recommendation that won.
#[derive(Clone, Debug, Default)]
pub struct Evidence {
    pub source: SourceKind,
    /// Empty where Prometheus gives the need and no VPA stands beside it.
    pub vpa: String,
    pub cluster: Option<String>,
    pub target: Quantity,
    pub lower_bound: Option<Quantity>,
    pub upper_bound: Option<Quantity>,
    pub history: SignedDuration,
    /// The ledger's daily peaks, or each day's use by Prometheus, up to today; `None` for a day with no record.
    pub recent_days: Vec<Option<Quantity>>,
}

/// Why a rule acted. It becomes a finding and a line of `explain`.
#[derive(Clone, Debug)]
pub struct Note {
    pub code: Code,
    pub severity: Severity,
    pub message: String,
    pub setting: Option<String>,
}

impl Note {
    pub fn new(code: Code, message: impl Into<String>) -> Self {
        Self { code, severity: code.severity(), message: message.into(), setting: None }
    }

    pub fn setting(self, setting: impl Into<String>) -> Self {
        Self { setting: Some(setting.into()), ..self }
    }

    pub fn severity(self, severity: Severity) -> Self {
        Self { severity, ..self }
    }
}

/// One line of `explain`.
#[derive(Clone, Debug)]
pub struct ExplainStep {
    /// A short name for the rule, such as `headroom`, or the code of its finding.
    pub rule: &'static str,
    /// The request after this step.
    pub value: Option<Quantity>,
    pub reason: String,
    /// The config key or VPA field that would change the outcome.
    pub setting: Option<String>,
}

#[derive(Clone, Copy, Debug)]
pub struct PendingCut {
    pub to: Quantity,
    pub opens: Timestamp,
}
