//! The variables that templates get, and how a long report is made to fit.

use std::collections::BTreeSet;

use anyhow::Result;
use serde::Serialize;
use serde_json::{Value, json};

use super::coverage::{self, SHORT_LIST};
use super::document::Report;
use super::rows::ChangeRow;
use super::templates::{self, Templates};
use super::totals::Totals;
use super::words::{self, count};
use crate::inert;
use crate::model::{Code, Field, Finding, Pruned, Severity};
use crate::yaml::extended;

pub(super) const PROVISIONAL: &str = "These values are provisional: --preview ignores how young the evidence is.";

/// Findings of these codes say how a value came about. Other information says why one was left alone.
const REMARKS: [Code; 8] = [
    Code::NoData,
    Code::Capped,
    Code::Inherited,
    Code::AtLimit,
    Code::VpaOverrides,
    Code::Shared,
    Code::Guaranteed,
    Code::QosChange,
];
const MAX_MESSAGE_CHARS: usize = 1500;
/// Forges refuse a title of 256.
const MAX_TITLE_CHARS: usize = 200;
const MAX_COMMIT_ROWS: usize = 100;
/// Background is cut down to this many rows before a change is dropped.
const FEW: usize = 10;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct PullRequestText {
    pub title: String,
    pub body: String,
    pub commit_message: String,
}

/// The most rows of each list: of changes and warnings, and of everything else.
#[derive(Clone, Copy)]
struct Room {
    main: usize,
    background: usize,
}

impl Room {
    const ALL: Self = Self::even(usize::MAX);

    const fn even(rows: usize) -> Self {
        Self { main: rows, background: rows }
    }
}

impl Report {
    pub fn markdown(&self, templates: &Templates) -> Result<String> {
        let summed_up = (self.findings.len() > SHORT_LIST).then(|| self.summed_up());
        templates.render("report.md", &summed_up.as_ref().unwrap_or(self).variables("", Room::ALL))
    }

    /// A review's comment or job summary.
    pub fn review_markdown(&self, templates: &Templates, max_bytes: usize) -> Result<String> {
        self.fit(max_bytes, |room| templates.render("review.md", &self.variables("", room)))
    }

    /// `group` names what the pull request covers; the title uses it where there are too many workloads to name.
    pub fn pull_request(&self, templates: &Templates, group: &str, max_bytes: usize) -> Result<PullRequestText> {
        let variables = self.variables(group, Room::even(MAX_COMMIT_ROWS));
        let title = shorten(&inert::line(&templates.render(templates::TITLE, &variables)?), MAX_TITLE_CHARS);
        anyhow::ensure!(!title.is_empty(), "the template in pullRequests.templates.title gives an empty title");
        let variables = extended(variables, json!({ "title": title }));
        Ok(PullRequestText {
            commit_message: templates.render(templates::COMMIT_MESSAGE, &variables)?,
            body: self.fit(max_bytes, |room| templates.render(templates::BODY, &self.variables(group, room)))?,
            title,
        })
    }

    /// Drops whole rows until the text fits: background first, then changes.
    fn fit(&self, max_bytes: usize, render: impl Fn(Room) -> Result<String>) -> Result<String> {
        let whole = render(Room::ALL)?;
        if whole.len() <= max_bytes {
            return Ok(whole);
        }
        let lists = [self.changes.len(), self.pruned.len(), self.findings.len(), self.soaking.len(), self.proofs.len()];
        let longest = lists.into_iter().max().unwrap_or_default();
        let fewer_changes = (0..longest).map(|main| Room { main, background: main.min(FEW) });
        let less_background = (FEW..longest).map(|background| Room { main: usize::MAX, background });
        let growing: Vec<Room> = fewer_changes.chain(less_background).collect();
        let fitting = growing.partition_point(|room| render(*room).is_ok_and(|text| text.len() <= max_bytes));
        let text = render(growing.get(fitting.saturating_sub(1)).copied().unwrap_or(Room::even(0)))?;
        // A user's template may be too long with no rows at all.
        let mut length = 0;
        let fits = |line: &&str| {
            length += line.len();
            length <= max_bytes
        };
        Ok(text.split_inclusive('\n').take_while(fits).collect())
    }

    /// The JSON report with its lists cut to `room`, and wording added. `docs/reference/output.md` lists these.
    fn variables(&self, group: &str, room: Room) -> Value {
        let (info, alerts): (Vec<&Finding>, _) = self.findings_to_show().partition(|it| it.severity == Severity::Info);
        let (remarks, left_alone): (Vec<&Finding>, _) = info.into_iter().partition(|it| self.is_remark(it));
        let mut changes: Vec<&ChangeRow> = self.changes.iter().collect();
        changes.sort_by_key(|row| !row.urgent);
        let environments = self.environments();
        let lists = [
            ("changes", rows(&changes, room.main, |row| change(row))),
            ("pruned", rows(&self.pruned, room.main, pruned)),
            ("findings", rows(&self.findings, room.background, finding)),
            ("alerts", rows(&alerts, room.main, |it| finding(it))),
            ("leftAlone", rows(&left_alone, room.background, |it| finding(it))),
            ("remarks", rows(&remarks, room.background, |it| finding(it))),
            ("soaking", rows(&self.soaking, room.background, |row| json!({ "workload": row.workload.to_string() }))),
            ("proofs", rows(&self.proofs, room.background, |_| json!({}))),
        ];
        let worded = |totals: &Totals| with(totals, json!({ "effect": totals.effect(), "cost": totals.cost() }));
        let mut variables = json!({
            "version": self.version,
            "group": group,
            "subject": self.subject(group),
            "environment": environments.first().filter(|_| environments.len() == 1),
            "summary": self.summary,
            "urgent": self.changes.iter().any(|row| row.urgent),
            "regressed": self.changes.iter().any(|row| row.regressed),
            "provisional": self.provisional,
            "proof": self.proof_sentence(),
            "totals": worded(&self.totals),
            "soakingTotals": worded(&self.soaking_totals),
            "heldTotals": self.held_totals,
            "held": self.held,
            "coverage": self.coverage,
            "reached": coverage::reached(&self.coverage),
            "unreached": coverage::unreached(&self.coverage),
            "clusters": self.reach.clusters,
            "cluster": self.cluster(),
        });
        for (name, (shown, omitted)) in lists {
            variables[name] = shown;
            variables["omitted"][name] = omitted.into();
        }
        variables
    }

    /// `hpa` says either why a request stays, or what to expect of its change.
    fn is_remark(&self, finding: &Finding) -> bool {
        let is_its_change = |row: &ChangeRow| {
            (Some(&row.environment), Some(&row.workload), Some(&row.container))
                == (finding.environment.as_ref(), finding.workload.as_ref(), finding.container.as_ref())
                && Some(row.field) == finding.resource.map(Field::request)
        };
        REMARKS.contains(&finding.code) || (finding.code == Code::Hpa && self.changes.iter().any(is_its_change))
    }

    fn environments(&self) -> BTreeSet<&str> {
        let changed = self.changes.iter().map(|row| row.environment.as_str());
        changed.chain(self.pruned.iter().map(|entry| entry.environment.as_str())).collect()
    }

    /// `eu`, `eu and us` or `eu and 2 more`, where the environment has other clusters and its name does not say which.
    fn cluster(&self) -> Option<String> {
        let is_said =
            |cluster: &String| self.environments().iter().all(|name| name.starts_with(&format!("{cluster}-")));
        match self.reach.clusters.as_slice() {
            all if !self.reach.is_partial || all.iter().all(is_said) => None,
            all @ ([] | [_] | [_, _]) => Some(all.join(" and ")),
            [first, rest @ ..] => Some(format!("{first} and {} more", rest.len())),
        }
    }

    /// `web`, `api and web`, or `5 workloads of apps/shop`.
    fn subject(&self, group: &str) -> String {
        let changed: BTreeSet<&str> = match self.changes.is_empty() {
            true => self.pruned.iter().map(|entry| entry.workload.name.as_str()).collect(),
            false => self.changes.iter().map(|row| row.workload.name.as_str()).collect(),
        };
        match Vec::from_iter(changed).as_slice() {
            names @ ([_] | [_, _]) => names.join(" and "),
            names if group.is_empty() || self.environments().contains(group) => count(names.len(), "workload"),
            names => format!("{} of {group}", count(names.len(), "workload")),
        }
    }
}

/// Those that there is room for, and how many are left out.
fn rows<T: Serialize>(items: &[T], room: usize, extra: impl Fn(&T) -> Value) -> (Value, usize) {
    (items.iter().take(room).map(|item| with(item, extra(item))).collect(), items.len().saturating_sub(room))
}

fn with(item: &impl Serialize, extra: Value) -> Value {
    extended(json!(item), extra)
}

fn change(row: &ChangeRow) -> Value {
    let evidence = row.evidence.as_ref();
    json!({
        "workload": row.workload.to_string(),
        "delta": row.delta(),
        "note": row.note(),
        "evidence": evidence.map(|it| with(it, json!({ "estimate": it.estimate(), "history": it.history() }))),
    })
}

fn pruned(entry: &Pruned) -> Value {
    json!({ "workload": entry.workload.to_string(), "why": words::why_pruned(entry) })
}

fn finding(finding: &Finding) -> Value {
    json!({
        "subject": words::subject(finding),
        "location": finding.location.as_ref().map(ToString::to_string),
        "message": shorten(&finding.message, MAX_MESSAGE_CHARS),
    })
}

fn shorten(text: &str, max_chars: usize) -> String {
    match text.chars().count() > max_chars {
        true => text.chars().take(max_chars - 1).chain(['…']).collect(),
        false => text.to_owned(),
    }
}
