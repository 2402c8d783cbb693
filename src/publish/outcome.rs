//! What a run did, as text, Markdown and JSON: the plan's report, and then the pull requests.

use anyhow::Result;
use serde::Serialize;
use serde_json::{Value, json};

use super::pass::Pass;
use super::prepare::Task;
use crate::config::Prices;
use crate::lifecycle::automerge::Permission;
use crate::lifecycle::{HandsOff, OpenLimit, Operation};
use crate::model::Plan;
use crate::report::{self, HeldRow, PullRequestText, Report, ReportPurpose, Table, Templates};

pub struct Run {
    /// Its changes are those of the open pull requests. A group that waits is not proven, so it has none yet.
    pub plan: Plan,
    pub pull_requests: Vec<Published>,
    /// The writes that failed. The caller logs them.
    pub errors: Vec<String>,
    /// This job's part of the dashboard as Markdown, if the config asks for one.
    pub dashboard: Option<String>,
    pub(super) prices: Option<Prices>,
    pub(super) dry_run: bool,
}

/// What became of one group.
#[derive(Clone, Debug, Serialize)]
pub struct Published {
    pub action: BranchStatus,
    pub environment: String,
    pub branch: String,
    pub number: Option<u64>,
    pub url: Option<String>,
    pub urgent: bool,
    pub reason: Option<String>,
    /// For a group that was proven in this run.
    #[serde(skip)]
    pub text: Option<PullRequestText>,
    /// As `git diff` prints it, likewise.
    #[serde(skip)]
    pub diff: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum BranchStatus {
    Opened,
    /// A new branch, where there is no forge.
    Pushed,
    Updated,
    Unchanged,
    Merged,
    Closed,
    /// A branch with no open pull request.
    Deleted,
    Waiting,
    Refused,
    Edited,
    Skipped,
    Failed,
}

impl BranchStatus {
    pub fn name(self) -> String {
        format!("{self:?}").to_lowercase()
    }

    pub(super) fn writes(self) -> bool {
        matches!(self, Self::Opened | Self::Pushed | Self::Updated | Self::Closed | Self::Deleted)
    }
}

impl Published {
    /// As it is if the step succeeds.
    pub(super) fn of(pass: &Pass<'_>, Task { step, built, seen, is_handed_back, .. }: &Task) -> Self {
        let (built, has_forge) = (built.as_ref(), pass.forge.is_some());
        let (action, reason) = match &step.action {
            Operation::Open(_) => (if has_forge { BranchStatus::Opened } else { BranchStatus::Pushed }, None),
            Operation::Update(_, reason) if built.is_some_and(|built| !built.is_pushed) => {
                (BranchStatus::Updated, Some(if *is_handed_back { "it was handed back" } else { reason }.to_owned()))
            }
            Operation::Keep(_) | Operation::Update(..) => (BranchStatus::Unchanged, None),
            Operation::Close(reason) => {
                (if has_forge { BranchStatus::Closed } else { BranchStatus::Deleted }, Some(reason.clone()))
            }
            Operation::Delete => (BranchStatus::Deleted, Some("the branch is no longer needed".to_owned())),
            Operation::Wait(content, limit) => {
                let (key, most) = match limit {
                    OpenLimit::MaxOpen(most) => ("maxOpen", most),
                    OpenLimit::MaxOpenTotal(most) => ("maxOpenTotal", most),
                };
                let values = content.marker.values.len();
                (BranchStatus::Waiting, Some(format!("`{key}` is {most}; values to change: {values}")))
            }
            Operation::Refused(number) => {
                (BranchStatus::Refused, Some(format!("a person closed pull request {number}")))
            }
            Operation::HandsOff(HandsOff::Edited) if seen.head.is_some() => {
                (BranchStatus::Edited, Some("a person has changed the branch; merge it or delete it".to_owned()))
            }
            Operation::HandsOff(reason) => (BranchStatus::Skipped, Some(hands_off(*reason).to_owned())),
            Operation::Leave(reason) => (BranchStatus::Skipped, Some(reason.clone())),
        };
        let mut outcome = Self {
            action,
            environment: step.environment.clone(),
            branch: step.branch.clone(),
            number: seen.pull.as_ref().map(|pull| pull.number),
            url: seen.pull.as_ref().map(|pull| pull.url.clone()),
            urgent: built.is_some_and(|built| built.marker.is_urgent()),
            reason,
            text: built.map(|built| built.text.clone()),
            diff: built.and_then(|built| pass.mirror.patch(pass.base.head, built.tree).ok()),
        };
        step.caveat.iter().for_each(|caveat| outcome.remark(&format!("nothing is lowered, since {caveat}")));
        step.objection.iter().for_each(|objection| outcome.remark(&format!("do not merge its cut, since {objection}")));
        // A dry run must not hide that a real one may merge.
        match built.filter(|_| pass.settings.dry_run).map(|built| &built.automerge) {
            None | Some(Permission::Off) => {}
            Some(Permission::Barred(bar)) => outcome.remark(&format!("no automerge: {bar}")),
            Some(Permission::Allowed) if pass.config.pull_requests.merge_directly => {
                outcome.remark("automerge is allowed, at once if the base requires no check or review");
            }
            Some(Permission::Allowed) => outcome.remark("automerge is allowed"),
        }
        outcome
    }

    /// Whether its pull request is open after the run.
    pub fn is_open(&self) -> bool {
        self.number.is_some() && !matches!(self.action, BranchStatus::Merged | BranchStatus::Closed)
    }

    pub(super) fn turn(&mut self, action: BranchStatus, reason: &str) {
        (self.action, self.reason) = (action, Some(reason.to_owned()));
    }

    pub(super) fn remark(&mut self, remark: &str) {
        self.reason = Some(self.reason.take().map_or(remark.to_owned(), |reason| format!("{reason}; {remark}")));
    }

    fn note(&self) -> String {
        let parts = self.urgent.then_some("urgent").into_iter().chain(self.reason.as_deref());
        parts.collect::<Vec<_>>().join("; ")
    }
}

fn hands_off(reason: HandsOff) -> &'static str {
    match reason {
        HandsOff::Edited => "its branch is gone; close the pull request",
        HandsOff::OtherAuthor => "another account opened its pull request",
        HandsOff::OtherBase => "the branch is meant for another base",
        HandsOff::OtherShard => "it belongs to another shard",
        HandsOff::OutOfScope => "it holds values outside this run's --env or --namespace",
        HandsOff::NewerRelease => "a later release of rightsizer wrote it",
    }
}

impl Run {
    /// Whether the program should exit 1.
    pub fn has_failed(&self) -> bool {
        self.plan.has_errors() || !self.errors.is_empty()
    }

    pub fn report(&self) -> Report {
        let is_held = |one: &Published| {
            matches!(
                one.action,
                BranchStatus::Waiting | BranchStatus::Refused | BranchStatus::Edited | BranchStatus::Skipped
            )
        };
        let purpose =
            if self.pull_requests.iter().any(is_held) { ReportPurpose::HeldBack } else { ReportPurpose::Plan };
        Report::for_purpose(purpose, &self.plan, self.prices.as_ref())
    }

    pub fn held(&self) -> Vec<HeldRow> {
        report::held_rows(&self.plan, self.prices.as_ref())
    }

    pub fn json(&self) -> Value {
        let mut json = self.report().json();
        json["dryRun"] = json!(self.dry_run);
        json["pullRequests"] = json!(self.pull_requests);
        json["errors"] = json!(self.errors);
        json
    }

    /// What follows the report's text.
    pub fn table(&self) -> String {
        let mut table = Table::new(&["ACTION", "BRANCH", "PULL REQUEST", "NOTE"]);
        for one in &self.pull_requests {
            table.row([one.action.name(), one.branch.clone(), one.url.clone().unwrap_or_default(), one.note()]);
        }
        let rows = if self.pull_requests.is_empty() { String::new() } else { table.render() };
        format!("{}\n{rows}", self.heading())
    }

    pub fn markdown(&self) -> Result<String> {
        let mut text = format!("{}\n**{}**\n", self.report().markdown(&Templates::builtin())?, self.heading());
        if !self.pull_requests.is_empty() {
            text += "\n| Operation | Branch | Pull request | Note |\n|---|---|---|---|\n";
        }
        for one in &self.pull_requests {
            let url = one.url.as_deref().and_then(|url| url::Url::parse(url).ok());
            let link = one.number.zip(url).map(|(number, url)| format!("[{number}](<{url}>)")).unwrap_or_default();
            let (branch, note) = (report::escape(&one.branch), report::prose(&one.note()));
            text += &format!("| {} | {branch} | {link} | {note} |\n", one.action.name());
        }
        Ok(text)
    }

    fn heading(&self) -> &'static str {
        match (self.pull_requests.is_empty(), self.dry_run) {
            (true, _) => "No pull request is needed.",
            (false, true) => "Dry run: nothing was written. A real run would give:",
            (false, false) => "Pull requests:",
        }
    }
}
