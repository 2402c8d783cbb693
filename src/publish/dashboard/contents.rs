//! What the dashboard says of a run, the most pressing first. Pure.
//!
//! The words follow from how things stand after the run, never from what it did, or each run would edit the issue.

use std::collections::{BTreeMap, BTreeSet};

use super::section::{Row, Section};
use crate::config::Config;
use crate::forge::PullRequest;
use crate::lifecycle::{Ask, Marker, Operation, Tick, Ticks, branch_of};
use crate::model::{Code, Decision, Finding, Role, Severity, WorkloadId, WorkloadKey};
use crate::publish::outcome::{BranchStatus, Published};
use crate::publish::prepare::{Prepared, Task};
use crate::report::{self, HeldRow, Shift, Totals, code, coverage, escape, prose};

const NAMES_IN_A_ROW: usize = 8;
const MAX_MESSAGE_CHARS: usize = 400;

pub struct Contents<'a> {
    config: &'a Config,
    prepared: &'a Prepared,
    outcomes: &'a [Published],
    decisions: BTreeMap<WorkloadKey, &'a Decision>,
}

impl<'a> Contents<'a> {
    /// `outcomes` has one for each task.
    pub fn new(config: &'a Config, prepared: &'a Prepared, outcomes: &'a [Published]) -> Self {
        let decisions = prepared.plan.decisions.iter().map(|decision| (WorkloadKey::of(decision), decision)).collect();
        Self { config, prepared, outcomes, decisions }
    }

    pub fn sections(&self, ticks: &Ticks, merged: Vec<Shift>) -> Vec<Section> {
        let [open, edited, waiting] = self.groups();
        vec![
            self.needs_you(ticks),
            open,
            edited,
            waiting,
            self.refused(),
            self.soaking(),
            self.held(),
            self.coverage(),
            self.freed(merged),
        ]
    }

    fn tasks(&self) -> impl Iterator<Item = (&'a Task, &'a Published)> {
        self.prepared.tasks.iter().zip(self.outcomes)
    }

    /// Without a forge, a branch stands for a pull request.
    fn is_open(task: &Task, outcome: &Published) -> bool {
        outcome.is_open()
            || (task.built.is_some()
                && matches!(outcome.action, BranchStatus::Pushed | BranchStatus::Updated | BranchStatus::Unchanged))
    }

    fn needs_you(&self, ticks: &Ticks) -> Section {
        let urgent = self.tasks().filter(|(task, outcome)| Self::is_open(task, outcome) && is_urgent(task));
        let mut rows =
            Vec::from_iter(urgent.map(|(task, outcome)| format!("**Urgent:** {}", self.group(task, outcome))));
        rows.sort();
        let is_pressing =
            |it: &&Finding| it.severity == Severity::Error || matches!(it.code, Code::Regressed | Code::NotDeployed);
        let findings = self.prepared.plan.findings.iter().filter(is_pressing).map(|finding| {
            let about =
                finding.environment.iter().cloned().chain([report::subject(finding)]).filter(|it| !it.is_empty());
            let about = Vec::from_iter(about.map(|words| format!(" {}", escape(&words)))).join(",");
            let message: String = finding.message.chars().take(MAX_MESSAGE_CHARS).collect();
            (finding.code != Code::Regressed, format!("{}{about}: {}", code(finding.code.name()), prose(&message)))
        });
        rows.extend(BTreeSet::from_iter(findings).into_iter().map(|(_, text)| text));
        // Its box stays, so that the next run obeys a tick which this one could not.
        let failed = self.tasks().filter(|(_, it)| it.action == BranchStatus::Failed).map(|(task, outcome)| Row {
            text: format!("**Failed:** {}. The job's log says why.", self.group(task, outcome)),
            tick: ticks.0.iter().find(|tick| tick.branch == outcome.branch).cloned(),
        });
        let rows = Vec::from_iter(failed.chain(plain(rows)));
        let summary = if rows.is_empty() { "Nothing is urgent." } else { "" }.to_owned();
        Section { heading: "Needs you", summary, rows, is_pressing: true }
    }

    /// What is open, what was edited, and what waits in the order in which it gets a place.
    fn groups(&self) -> [Section; 3] {
        let (mut open, mut edited, mut waiting) = (Vec::new(), Vec::new(), Vec::new());
        for (task, outcome) in self.tasks() {
            let row = |ask: Option<Ask>| Row {
                text: self.group(task, outcome),
                tick: ask.map(|ask| Tick { ask, branch: outcome.branch.clone() }),
            };
            match outcome.action {
                BranchStatus::Edited => edited.push(row(Some(Ask::HandBack))),
                BranchStatus::Waiting => waiting.push(row(Some(Ask::Open))),
                _ if Self::is_open(task, outcome) && !is_urgent(task) => open.push((outcome.number, row(None))),
                _ => {}
            }
        }
        open.sort_by_key(|(number, _)| *number);
        let hand_back =
            "Tick one to hand it back. The edits are saved under `refs/rightsizer/saved/`, and then replaced.";
        [
            list(
                "Open",
                "Merge one to take its values, or close it to refuse them.",
                open.into_iter().map(|it| it.1).collect(),
            ),
            list("Edited by hand", hand_back, edited),
            list("Waiting for a place", "Tick one to open it now.", waiting),
        ]
    }

    fn refused(&self) -> Section {
        let row = |(pull, values): &(PullRequest, Marker)| {
            let environment = values.targets().first().map(|target| target.environment.clone()).unwrap_or_default();
            let text = format!("{} in {}", link(pull.number, &pull.url), self.values(&environment, values));
            Row { text, tick: Some(Tick { ask: Ask::Retry, branch: pull.branch.clone() }) }
        };
        list("Refused", "Tick one to have it proposed again.", self.prepared.refusals.iter().map(row).collect())
    }

    fn soaking(&self) -> Section {
        let mut days: BTreeMap<_, (BTreeSet<WorkloadId>, Vec<Shift>)> = BTreeMap::new();
        for cut in report::soaking(&self.prepared.plan.decisions) {
            let (workloads, shifts) = days.entry((cut.opens, cut.environment)).or_default();
            workloads.insert(cut.workload);
            shifts.push(cut.shift);
        }
        let rows = days.into_iter().map(|((day, environment), (workloads, shifts))| {
            format!("From {day} in {}: {}{}", code(&environment), names(&workloads), self.worth(shifts))
        });
        list("Soaking", "These cuts wait until a full cycle of load has been seen.", plain(rows))
    }

    /// The largest first.
    fn held(&self) -> Section {
        let plan = &self.prepared.plan;
        let mut workloads: BTreeMap<Code, Vec<&WorkloadId>> = BTreeMap::new();
        for finding in &plan.findings {
            workloads.entry(finding.code).or_default().extend(&finding.workload);
        }
        let rows = report::held_rows(plan, self.config.prices.as_ref()).into_iter().map(
            |HeldRow { code: by, totals, .. }| {
                format!(
                    "{}: {}{}",
                    code(by.name()),
                    names(workloads.remove(&by).unwrap_or_default()),
                    in_brackets(&totals)
                )
            },
        );
        let advice = "In brackets is what releasing each would do. `rightsizer explain NAMESPACE/NAME` says how.";
        list("Held", advice, plain(rows))
    }

    fn coverage(&self) -> Section {
        let counts = &self.prepared.plan.coverage;
        let summary =
            Vec::from_iter(coverage::looked_at(counts).into_iter().chain(coverage::reached(counts))).join(" ");
        let rows = plain(coverage::unreached(counts).iter().map(|cause| escape(cause)));
        Section { heading: "Coverage", summary, rows, is_pressing: false }
    }

    fn freed(&self, merged: Vec<Shift>) -> Section {
        let summary = match Totals::of(merged, self.config.prices.as_ref()).phrase() {
            Some(phrase) => {
                format!("What rightsizer has had merged in the last year, rises included, {}.", escape(&phrase))
            }
            None => "Nothing that rightsizer has had merged in the last year changes the total.".to_owned(),
        };
        Section { heading: "Freed", summary, ..Section::default() }
    }

    /// Such as ``[Pull request 3](…) in `prod`: `shop/web` (frees 2 cores)``.
    fn group(&self, task: &Task, outcome: &Published) -> String {
        let values = match marker(task).filter(|marker| !marker.is_empty()) {
            Some(marker) => self.values(&outcome.environment, marker),
            None => {
                let is_in_it = |it: &&WorkloadKey| branch_of(self.config, it) == outcome.branch;
                let changing = self.decisions.iter().filter(|(_, it)| it.changes_anything()).map(|(target, _)| target);
                format!("{}: {}", code(&outcome.environment), names(changing.filter(is_in_it).map(|it| &it.workload)))
            }
        };
        match (outcome.number.zip(outcome.url.as_ref()), outcome.action) {
            (Some((number, url)), _) => format!("{} in {values}", link(number, url)),
            (None, BranchStatus::Waiting) => format!("In {values}"),
            (None, _) => format!("Branch {} in {values}", code(&outcome.branch)),
        }
    }

    fn values(&self, environment: &str, marker: &Marker) -> String {
        let shifts = marker.values.iter().filter(|(_, value)| !value.unwritten).filter_map(|(key, value)| {
            let decision = self.decisions.get(&key.target)?;
            let runs = decision.container(&key.container)?.role != Role::Init;
            runs.then(|| Shift::new(&decision.workload, decision.replicas, key.resource, value.shift()))
        });
        let workloads = marker.targets().into_iter().map(|target| &target.workload);
        format!("{}: {}{}", code(environment), names(workloads), self.worth(shifts))
    }

    /// To follow the names.
    fn worth(&self, shifts: impl IntoIterator<Item = Shift>) -> String {
        in_brackets(&Totals::of(shifts, self.config.prices.as_ref()))
    }
}

fn in_brackets(totals: &Totals) -> String {
    let words = Vec::from_iter(totals.effect().into_iter().chain(totals.cost())).join("; ");
    if words.is_empty() { words } else { format!(" ({})", escape(&words)) }
}

fn marker(task: &Task) -> Option<&Marker> {
    match &task.step.action {
        Operation::Wait(content, _) => Some(&content.marker),
        _ => task.built.as_ref().map(|built| &built.marker).or(task.marker.as_ref()),
    }
}

fn is_urgent(task: &Task) -> bool {
    marker(task).is_some_and(Marker::is_urgent)
}

fn list(heading: &'static str, advice: &str, rows: Vec<Row>) -> Section {
    let summary = if rows.is_empty() { "" } else { advice }.to_owned();
    Section { heading, summary, rows, is_pressing: false }
}

fn plain(texts: impl IntoIterator<Item = String>) -> Vec<Row> {
    texts.into_iter().map(|text| Row { text, tick: None }).collect()
}

fn link(number: u64, url: &str) -> String {
    url::Url::parse(url)
        .map_or_else(|_| format!("Pull request {number}"), |url| format!("[Pull request {number}](<{url}>)"))
}

fn names<'w>(workloads: impl IntoIterator<Item = &'w WorkloadId>) -> String {
    let all = BTreeSet::from_iter(workloads.into_iter().map(|id| format!("{}/{}", id.namespace, id.name)));
    let shown =
        Vec::from_iter(all.iter().take(NAMES_IN_A_ROW).map(|name| code(name.trim_start_matches('/')))).join(", ");
    match all.len().saturating_sub(NAMES_IN_A_ROW) {
        0 => shown,
        more => format!("{shown} and {more} more"),
    }
}
