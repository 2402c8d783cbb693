//! Changes and soaking cuts, each with what a reader needs beside it.

use jiff::civil::Date;
use serde::Serialize;

use super::totals::{Decisions, Shift};
use super::words::{decimal, rounded, sparkline};
use crate::model::units::date;
use crate::model::{
    Cause, Change, Decision, Evidence, Field, Quantity, RepoPath, Resource, Side, SourceKind, WorkloadId,
};

#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct ChangeRow {
    pub environment: String,
    pub app: String,
    #[serde(flatten)]
    pub workload: WorkloadId,
    pub container: String,
    pub field: Field,
    pub from: Option<String>,
    /// What stood in for a request that was unset: the limit, or a default.
    pub implied_from: Option<String>,
    pub to: Option<String>,
    pub file: RepoPath,
    /// `None` where either value is unset with nothing implied, or the old one is zero.
    pub percent: Option<f64>,
    pub replicas: u32,
    pub cause: Cause,
    pub urgent: bool,
    /// It undoes a cut that did harm.
    pub regressed: bool,
    pub inherited_from: Option<String>,
    /// Only beside a request.
    pub evidence: Option<EvidenceRow>,
}

#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct EvidenceRow {
    pub source: SourceKind,
    pub vpa: String,
    pub cluster: Option<String>,
    pub target: String,
    pub lower_bound: Option<String>,
    pub upper_bound: Option<String>,
    pub history_days: i64,
    pub sparkline: String,
}

#[derive(Clone, Debug, Serialize)]
pub struct SoakingRow {
    pub environment: String,
    pub app: String,
    #[serde(flatten)]
    pub workload: WorkloadId,
    pub container: String,
    pub field: Field,
    pub from: String,
    pub to: String,
    pub opens: Date,
    #[serde(skip)]
    pub shift: Shift,
}

pub fn changes<'a>(changes: &'a [Change], decisions: &Decisions<'a>) -> Vec<ChangeRow> {
    let mut ordered: Vec<&Change> = changes.iter().collect();
    ordered.sort_by_key(|change| (&change.environment, &change.app, &change.workload, &change.container, change.field));
    ordered.into_iter().map(|change| ChangeRow::new(change, decisions.behind(change))).collect()
}

impl ChangeRow {
    fn new(change: &Change, decision: Option<&Decision>) -> Self {
        let resource = change.field.resource;
        let container = decision.and_then(|decision| decision.container(&change.container));
        let reasoning = container.map(|container| &container.reasoning[resource]);
        let evidence = reasoning.and_then(|reasoning| reasoning.evidence.as_ref());
        let is_first_request = change.field.side == Side::Requests && change.from.is_none();
        let implied = container.filter(|_| is_first_request).and_then(|it| it.reserved(it.current, resource));
        Self {
            environment: change.environment.clone(),
            app: change.app.clone(),
            workload: change.workload.clone(),
            container: change.container.clone(),
            field: change.field,
            from: change.from.map(|amount| amount.canonical(resource)),
            implied_from: implied.map(|amount| amount.canonical(resource)),
            to: change.to.map(|amount| amount.canonical(resource)),
            file: change.file.clone(),
            percent: change.from.or(implied).zip(change.to).and_then(|(from, to)| percent(from, to)),
            replicas: decision.map_or(1, |decision| decision.replicas),
            cause: change.cause,
            urgent: reasoning.is_some_and(|reasoning| reasoning.urgent),
            regressed: reasoning.is_some_and(|reasoning| reasoning.regressed),
            inherited_from: reasoning.and_then(|reasoning| reasoning.inherited_from.clone()),
            evidence: evidence.filter(|_| change.field.side == Side::Requests).map(|it| EvidenceRow::new(it, resource)),
        }
    }

    /// `+20%`, `-50%`, `new` or `removed`.
    pub fn delta(&self) -> String {
        match (self.percent, &self.to) {
            (Some(percent), _) if percent.abs() < 1.0 || (-100.0..-99.0).contains(&percent) => format!("{percent:+}%"),
            (Some(percent), _) => format!("{percent:+.0}%"),
            (None, Some(_)) => "new".to_owned(),
            (None, None) => "removed".to_owned(),
        }
    }

    /// What the values alone do not say.
    pub fn note(&self) -> Option<String> {
        let implied = self.implied_from.as_ref().map(|amount| format!("unset meant {amount}"));
        implied.into_iter().chain(self.reason()).reduce(|first, second| format!("{first}; {second}"))
    }

    /// Why it changes, where that is not simply VPA's recommendation.
    fn reason(&self) -> Option<String> {
        match (self.cause, &self.inherited_from) {
            (Cause::Yield, _) => Some("yields to a raise beneath".to_owned()),
            (Cause::SharedKey, _) => Some("shares a chart key".to_owned()),
            _ if self.regressed => Some("undoes a cut".to_owned()),
            _ if self.urgent => Some("OOM kill".to_owned()),
            (_, Some(environment)) => Some(format!("as in {environment}")),
            (_, None) => None,
        }
    }
}

pub fn percent(from: Quantity, to: Quantity) -> Option<f64> {
    (from > Quantity::ZERO).then(|| decimal((to - from).as_f64() / from.as_f64() * 100.0, 1))
}

impl EvidenceRow {
    pub fn new(evidence: &Evidence, resource: Resource) -> Self {
        // A run records today's recommendation only after it has decided.
        let mut days = evidence.recent_days.clone();
        if let Some(today) = days.last_mut().filter(|_| evidence.source == SourceKind::Vpa) {
            *today = (*today).max(Some(evidence.target));
        }
        Self {
            source: evidence.source,
            vpa: evidence.vpa.clone(),
            cluster: evidence.cluster.clone(),
            target: rounded(evidence.target, resource),
            lower_bound: evidence.lower_bound.map(|bound| rounded(bound, resource)),
            upper_bound: evidence.upper_bound.map(|bound| rounded(bound, resource)),
            history_days: evidence.history.as_hours().max(0) / 24,
            sparkline: sparkline(&days),
        }
    }

    /// `200m–400m`, where VPA gives a range.
    pub fn range(&self) -> Option<String> {
        let (low, high) = self.lower_bound.as_ref().zip(self.upper_bound.as_ref())?;
        (low != high).then(|| format!("{low}–{high}"))
    }

    /// `240m (200m–400m)`.
    pub fn estimate(&self) -> String {
        self.range().map_or_else(|| self.target.clone(), |range| format!("{} ({range})", self.target))
    }

    pub fn history(&self) -> String {
        if self.history_days == 0 { "<1d".to_owned() } else { format!("{}d", self.history_days) }
    }
}

/// The soonest to open first.
pub fn soaking(decisions: &[Decision]) -> Vec<SoakingRow> {
    let mut rows = Vec::new();
    for decision in decisions {
        for container in &decision.containers {
            for resource in Resource::ALL {
                let waiting = container.reasoning[resource].soaking.zip(container.reserved(container.new, resource));
                let Some((cut, from)) = waiting.filter(|(cut, from)| cut.to < *from) else { continue };
                rows.push(SoakingRow {
                    environment: decision.environment.clone(),
                    app: decision.app.clone(),
                    workload: decision.workload.clone(),
                    container: container.name.clone(),
                    field: Field::request(resource),
                    from: from.canonical(resource),
                    to: cut.to.canonical(resource),
                    opens: date(cut.opens),
                    shift: Shift::new(&decision.workload, decision.replicas, resource, cut.to - from),
                });
            }
        }
    }
    rows.sort_by_key(|row| row.opens);
    rows
}
