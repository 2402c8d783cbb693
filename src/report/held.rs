//! What the changes that were not made are worth, by cause.

use std::collections::{BTreeMap, BTreeSet};

use console::style;
use serde::Serialize;

use super::table::Table;
use super::totals::{Shift, Totals};
use crate::config::Prices;
use crate::model::{Code, Decision, Plan, Resource, Role};

/// The findings with which a decided change is left unwritten.
const UNWRITTEN: [Code; 8] = [
    Code::Refused,
    Code::Deferred,
    Code::Unwritable,
    Code::Unverified,
    Code::Overridden,
    Code::NoSetting,
    Code::Shared,
    Code::Heap,
];

#[derive(Clone, Debug, Serialize)]
pub struct HeldRow {
    pub code: Code,
    pub workloads: usize,
    /// Such as `frees 2 cores, which saves about 45.20 USD a month`.
    pub worth: String,
    /// The config keys and VPA fields that would release it.
    pub settings: BTreeSet<String>,
    #[serde(skip)]
    pub totals: Totals,
}

struct Hold<'a> {
    decision: &'a Decision,
    shift: Shift,
    setting: Option<&'a String>,
}

/// The largest first.
pub fn rows(plan: &Plan, prices: Option<&Prices>) -> Vec<HeldRow> {
    let row = |(code, holds): (Code, Vec<Hold>)| {
        let totals = Totals::of(holds.iter().map(|it| it.shift), prices);
        let cost = totals.cost().map(|cost| format!(", which {cost}")).unwrap_or_default();
        HeldRow {
            code,
            workloads: BTreeSet::from_iter(holds.iter().map(|it| (&it.decision.environment, &it.decision.workload)))
                .len(),
            worth: totals.effect().map_or_else(|| "evens out".to_owned(), |effect| effect + &cost),
            settings: holds.iter().filter_map(|it| it.setting.cloned()).collect(),
            totals,
        }
    };
    let mut rows = Vec::from_iter(holds(plan).into_iter().map(row).filter(|row| row.totals.weight(None) > 0.0));
    rows.sort_by(|a, b| b.totals.weight(prices).total_cmp(&a.totals.weight(prices)));
    rows
}

fn holds(plan: &Plan) -> BTreeMap<Code, Vec<Hold<'_>>> {
    let written = plan.changes.iter().map(|it| (&it.environment, &it.workload, &it.container, it.field.resource));
    let written = BTreeSet::from_iter(written);
    let mut declined: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for finding in plan.findings.iter().filter(|it| UNWRITTEN.contains(&it.code)) {
        declined.entry((finding.environment.as_ref(), finding.workload.as_ref())).or_default().push(finding);
    }
    let mut holds: BTreeMap<Code, Vec<Hold>> = BTreeMap::new();
    for decision in &plan.decisions {
        let Decision { environment, workload, .. } = decision;
        let running = decision.containers.iter().filter(|it| it.role != Role::Init);
        for (container, resource) in running.flat_map(|it| Resource::ALL.map(|resource| (it, resource))) {
            let [from, to] = [container.current, container.new].map(|it| container.reserved(it, resource));
            let is_written = written.contains(&(environment, workload, &container.name, resource));
            let unwritten = to.filter(|_| from != to && !is_written).and_then(|to| {
                let mut findings = declined.get(&(Some(environment), Some(workload)))?.iter();
                let finding = findings.find(|it| {
                    it.resource.is_none_or(|own| own == resource)
                        && it.container.as_ref().is_none_or(|own| *own == container.name)
                })?;
                Some((finding.code, to - from.unwrap_or_default(), None))
            });
            let by_rules = container.reasoning[resource].held_moves.iter();
            for (code, amount, setting) in by_rules.map(|it| (it.code, it.amount, it.setting.as_ref())).chain(unwritten)
            {
                let shift = Shift::new(workload, decision.replicas, resource, amount);
                holds.entry(code).or_default().push(Hold { decision, shift, setting });
            }
        }
    }
    holds
}

pub fn text(rows: &[HeldRow]) -> String {
    if rows.is_empty() {
        return String::new();
    }
    let mut table = Table::new(&["HELD BY", ">WORKLOADS", "RELEASING IT", "SETTING"]);
    for row in rows {
        let settings = Vec::from_iter(row.settings.iter().map(String::as_str)).join(", ");
        table.row([row.code.to_string(), row.workloads.to_string(), row.worth.clone(), settings]);
    }
    format!("{}\n{}", style("What is held, largest first").bold(), table.render())
}
