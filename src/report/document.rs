//! A `Report` is the JSON document. The other forms are drawn from it, so they cannot disagree.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;
use serde_json::{Value, json};

use super::held::{self, HeldRow};
use super::rows::{self, ChangeRow, SoakingRow};
use super::totals::{self, Decisions, Totals};
use super::words::{self, count};
use crate::config::Prices;
use crate::model::{Code, Coverage, Decision, Finding, Plan, Proof, Pruned, Reach, Severity};

/// The version of the JSON, and of the variables that templates get.
pub const VERSION: u32 = 1;

/// Information that leaves a request far from its need.
const HOLDS: [Code; 10] = [
    Code::Operator,
    Code::Capped,
    Code::WaitingOn,
    Code::Hpa,
    Code::Cooldown,
    Code::ShortLived,
    Code::Heap,
    Code::Guaranteed,
    Code::EqualLimit,
    Code::AtLimit,
];

#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Report {
    pub(super) version: u32,
    /// One sentence on the outcome.
    pub(super) summary: String,
    pub(super) provisional: bool,
    pub(super) changes: Vec<ChangeRow>,
    pub(super) pruned: Vec<Pruned>,
    /// The most pressing first.
    pub(super) findings: Vec<Finding>,
    pub(super) totals: Totals,
    pub(super) soaking: Vec<SoakingRow>,
    pub(super) soaking_totals: Totals,
    pub(super) held_totals: BTreeMap<Code, Totals>,
    #[serde(skip)]
    pub(super) held: Vec<HeldRow>,
    pub(super) proofs: Vec<Proof>,
    pub(super) coverage: Coverage,
    #[serde(skip)]
    pub(super) reach: Reach,
}

/// Why a report is made, which decides how its outcome is worded.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ReportPurpose {
    Plan,
    /// Pruning and yielding alone, with no cluster.
    Upkeep,
    /// A run in which some group waits, or is not the bot's to change.
    HeldBack,
    Review,
    /// Of some environments or namespaces only.
    NarrowedReview,
}

impl Report {
    pub fn new(plan: &Plan, prices: Option<&Prices>) -> Self {
        Self::for_purpose(ReportPurpose::Plan, plan, prices)
    }

    pub fn for_purpose(purpose: ReportPurpose, plan: &Plan, prices: Option<&Prices>) -> Self {
        let decisions = Decisions::new(&plan.decisions);
        let soaking = rows::soaking(&plan.decisions);
        let held = held::rows(plan, prices);
        let mut report = Self {
            version: VERSION,
            summary: String::new(),
            provisional: plan.provisional,
            changes: rows::changes(&plan.changes, &decisions),
            pruned: plan.pruned.clone(),
            findings: sorted(&plan.findings),
            totals: Totals::of(totals::shifts(&plan.changes, &decisions), prices),
            soaking_totals: Totals::of(soaking.iter().map(|row| row.shift), prices),
            soaking,
            held_totals: held.iter().map(|row| (row.code, row.totals.clone())).collect(),
            held,
            proofs: plan.proofs.clone(),
            coverage: plan.proven_coverage(),
            reach: plan.reach.clone(),
        };
        report.summary = report.summarise(purpose, plan);
        report
    }

    pub fn json(&self) -> Value {
        json!(self)
    }

    /// A soaking cut has a row of its own, which says all that its finding does.
    pub(super) fn findings_to_show(&self) -> impl Iterator<Item = &Finding> {
        let listed: BTreeSet<_> = self
            .soaking
            .iter()
            .map(|row| (Some(&row.environment), Some(&row.workload), Some(&row.container), Some(row.field.resource)))
            .collect();
        self.findings.iter().filter(move |it| {
            let about = (it.environment.as_ref(), it.workload.as_ref(), it.container.as_ref(), it.resource);
            it.code != Code::Soaking || !listed.contains(&about)
        })
    }

    /// The same report, in which one finding stands for many that have its cause.
    pub(super) fn summed_up(&self) -> Self {
        Self { findings: super::coverage::summed_up(&Vec::from_iter(&self.findings)), ..self.clone() }
    }

    pub(super) fn proof_sentence(&self) -> Option<String> {
        let renderers: BTreeSet<&str> = self.proofs.iter().map(|proof| words::renderer(proof.renderer)).collect();
        let objects = count(self.proofs.iter().map(|proof| proof.objects).sum(), "object");
        let (apps, renderers) = (count(self.proofs.len(), "app"), Vec::from_iter(renderers).join(" and "));
        let derived = self.proofs.iter().any(|proof| !proof.derived.is_empty());
        let differs = if derived { "these values and what a chart derives from them" } else { "these values" };
        let sentence =
            format!("Rendered before and after with {renderers}: only {differs} differ ({apps}, {objects}).");
        (!self.proofs.is_empty()).then_some(sentence)
    }

    fn summarise(&self, purpose: ReportPurpose, plan: &Plan) -> String {
        let workloads: BTreeSet<_> = self.changes.iter().map(|row| (&row.environment, &row.workload)).collect();
        let changes = format!("{} to {}", count(self.changes.len(), "change"), count(workloads.len(), "workload"));
        let pruned = format!("{} pruned", count(self.pruned.len(), "stale override"));
        match (self.changes.is_empty(), self.pruned.is_empty()) {
            (false, true) => format!("{changes}."),
            (false, false) => format!("{changes}, and {pruned}."),
            (true, false) => format!("{pruned}."),
            (true, true) => self.why_nothing(purpose, plan).to_owned(),
        }
    }

    /// "Nothing to change" is good news, so it is said only when the sizes were really judged.
    fn why_nothing(&self, purpose: ReportPurpose, plan: &Plan) -> &'static str {
        let has = |code| self.findings.iter().any(|finding| finding.code == code);
        let failed = self.findings.iter().any(|finding| finding.severity == Severity::Error);
        let has_no_source = self.coverage.vpas == 0 && !has_evidence(plan);
        let skipped = [Code::RenderFailed, Code::RemoteHost, Code::Unwritable].into_iter().any(has);
        match purpose {
            ReportPurpose::Review | ReportPurpose::NarrowedReview if skipped => {
                "No size changes in the apps that render."
            }
            ReportPurpose::NarrowedReview => "No size changes in the selected environments and namespaces.",
            ReportPurpose::Review => "No size changes in any environment.",
            ReportPurpose::HeldBack => "No changes were proposed in this run; its pull requests say why.",
            ReportPurpose::Upkeep if failed => "No override to prune or yield in the apps that could be read.",
            ReportPurpose::Upkeep => "No override needs to be pruned or to yield.",
            ReportPurpose::Plan if has_no_source && has(Code::Unreadable) => {
                "No VerticalPodAutoscalers could be read, nor any usage history, so no size was judged."
            }
            ReportPurpose::Plan if has_no_source && self.coverage.workloads == 0 && self.coverage.apps > 0 => {
                "No VerticalPodAutoscalers were found, nor any of this repository's workloads, so no size was judged. \
                 Check the kube context or the snapshot, and `--namespace`."
            }
            ReportPurpose::Plan if has_no_source => {
                "No VerticalPodAutoscalers were found, so no size was judged. \
                 Add them with `rightsizer init --with-vpas`, or pass `--prometheus`."
            }
            ReportPurpose::Plan if failed => "No changes in the apps that could be read.",
            ReportPurpose::Plan if self.coverage.workloads == 0 && has(Code::UnreadCluster) => {
                "No size was judged, since the config names other clusters than this run read. \
                 Say which one this is with `--cluster NAME` or `--snapshot NAME=FILE`."
            }
            ReportPurpose::Plan if self.coverage.apps == 0 => {
                "No apps were found in this repository, so no size was judged. List them in .rightsizer.yaml."
            }
            ReportPurpose::Plan if self.coverage.workloads <= self.coverage.workloads_without_vpa => {
                "No VerticalPodAutoscaler matches a workload that can be sized here, so no size was judged."
            }
            ReportPurpose::Plan if has(Code::NoRecommendation) && !has_evidence(plan) => {
                "No VerticalPodAutoscaler has a recommendation to go by, so no size was judged."
            }
            ReportPurpose::Plan if has(Code::Young) && !self.provisional => {
                "No changes yet: some recommendations are too young. --preview shows provisional values."
            }
            ReportPurpose::Plan if !self.soaking.is_empty() => "No changes yet: cuts are still soaking.",
            ReportPurpose::Plan if self.findings.iter().any(|finding| finding.severity == Severity::Warning) => {
                "No changes, but there are warnings."
            }
            ReportPurpose::Plan if HOLDS.into_iter().any(has) => {
                "No changes: what would change is held, as the findings say."
            }
            ReportPurpose::Plan => "Nothing to change.",
        }
    }
}

fn has_evidence(plan: &Plan) -> bool {
    plan.decisions.iter().any(Decision::has_evidence)
}

pub fn sorted(findings: &[Finding]) -> Vec<Finding> {
    let mut findings = findings.to_vec();
    findings.sort_by_cached_key(|finding| {
        let pressing = [Code::Regressed, Code::Oom, Code::Leak, Code::UndoesRaise, Code::Caution]
            .iter()
            .position(|code| *code == finding.code);
        let rank = (std::cmp::Reverse(finding.severity), pressing.unwrap_or(usize::MAX), finding.code);
        (rank, finding.environment.clone(), finding.workload.clone(), finding.container.clone())
    });
    findings
}
