//! What changes add up to across replicas, in cores, GiB and money.

use std::collections::BTreeMap;

use serde::Serialize;

use super::words::{decimal, money};
use crate::config::Prices;
use crate::model::{Amounts, Change, Decision, PerResource, Quantity, Resource, Role, Sizes, WorkloadId};
use crate::shapes::PodSchedule;

const GIBIBYTE: f64 = (1_u64 << 30) as f64;

/// Finds the decision behind a change.
pub struct Decisions<'a>(BTreeMap<(&'a str, &'a str, &'a WorkloadId), &'a Decision>);

impl<'a> Decisions<'a> {
    pub fn new(decisions: &'a [Decision]) -> Self {
        Self(decisions.iter().map(|one| ((one.environment.as_str(), one.app.as_str(), &one.workload), one)).collect())
    }

    pub fn behind(&self, change: &'a Change) -> Option<&'a Decision> {
        self.0.get(&(change.environment.as_str(), change.app.as_str(), &change.workload)).copied()
    }
}

/// How far one container's request moves, over all of its pods.
#[derive(Clone, Copy, Debug)]
pub struct Shift {
    resource: Resource,
    amount: Quantity,
    /// A job holds its requests for an unknown part of the month, so it has no price.
    runs_always: bool,
}

impl Shift {
    pub fn new(workload: &WorkloadId, replicas: u32, resource: Resource, each: Quantity) -> Self {
        Self {
            resource,
            amount: each.times(replicas),
            runs_always: !matches!(workload.runs(), PodSchedule::OnSchedule | PodSchedule::Once),
        }
    }
}

/// Compares what the scheduler reserves, so a first request counts from the limit or default that stood in for it.
pub fn shifts<'a>(changes: &'a [Change], decisions: &Decisions<'a>) -> Vec<Shift> {
    let mut containers: BTreeMap<_, (u32, Amounts, Sizes, Sizes)> = BTreeMap::new();
    for change in changes {
        let key = (&change.environment, &change.app, &change.workload, &change.container);
        let (_, _, before, after) = containers.entry(key).or_insert_with(|| {
            let decision = decisions.behind(change);
            let container = decision.and_then(|decision| decision.container(&change.container));
            let sizes = container.map(|container| container.current).unwrap_or_default();
            // An init container has ended by the time that the others run.
            let runs = container.is_none_or(|container| container.role != Role::Init);
            let defaults = container.map(|container| container.default_requests).unwrap_or_default();
            (if runs { decision.map_or(1, |decision| decision.replicas) } else { 0 }, defaults, sizes, sizes)
        });
        before[change.field] = change.from;
        after[change.field] = change.to;
    }
    let each = containers.into_iter().flat_map(|((_, _, workload, _), (replicas, defaults, before, after))| {
        Resource::ALL.map(|resource| {
            let reserved = |sizes: Sizes| sizes.effective_request(resource).or(defaults[resource]).unwrap_or_default();
            Shift::new(workload, replicas, resource, reserved(after) - reserved(before))
        })
    });
    each.collect()
}

#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Totals {
    cores: Balance,
    gibibytes: Balance,
    /// Negative for a saving. `None` without prices.
    monthly_cost: Option<f64>,
    currency: Option<String>,
    #[serde(skip)]
    has_jobs: bool,
    /// Not rounded, so that mebibytes come out exact.
    #[serde(skip)]
    net_gibibytes: f64,
}

#[derive(Clone, Copy, Debug, Serialize)]
struct Balance {
    added: f64,
    freed: f64,
    net: f64,
}

impl Totals {
    pub fn of(shifts: impl IntoIterator<Item = Shift>, prices: Option<&Prices>) -> Self {
        let shifts: Vec<Shift> = shifts.into_iter().filter(|shift| shift.amount != Quantity::ZERO).collect();
        let sum = |counts: fn(&Shift) -> bool| {
            let total = |resource| -> Quantity {
                shifts.iter().filter(|shift| shift.resource == resource && counts(shift)).map(|it| it.amount).sum()
            };
            PerResource { cpu: total(Resource::Cpu).as_f64(), memory: total(Resource::Memory).as_f64() / GIBIBYTE }
        };
        let (added, freed) = (sum(|it| it.amount > Quantity::ZERO), sum(|it| it.amount < Quantity::ZERO));
        let balance = |resource: Resource| Balance {
            added: decimal(added[resource], 3),
            freed: decimal(-freed[resource], 3),
            net: decimal(added[resource] + freed[resource], 3),
        };
        let billed = sum(|shift| shift.runs_always);
        Self {
            cores: balance(Resource::Cpu),
            gibibytes: balance(Resource::Memory),
            monthly_cost: prices
                .map(|it| decimal(billed.cpu * it.per_core_month + billed.memory * it.per_gib_month, 2)),
            currency: prices.map(|prices| prices.currency.clone()),
            net_gibibytes: added.memory + freed.memory,
            has_jobs: shifts.iter().any(|shift| !shift.runs_always),
        }
    }

    /// How much moves in either direction, for ordering. Without prices, a core counts as much as 8 GiB.
    pub fn weight(&self, prices: Option<&Prices>) -> f64 {
        let (core, gibibyte) = prices.map_or((8.0, 1.0), |it| (it.per_core_month, it.per_gib_month));
        (self.cores.added + self.cores.freed) * core + (self.gibibytes.added + self.gibibytes.freed) * gibibyte
    }

    /// What is added and what is freed, in cores or in bytes.
    pub fn added_and_freed(&self, resource: Resource) -> [f64; 2] {
        let (balance, unit) = if resource == Resource::Cpu { (self.cores, 1.0) } else { (self.gibibytes, GIBIBYTE) };
        [balance.added * unit, balance.freed * unit]
    }

    pub fn monthly_cost(&self) -> Option<f64> {
        self.monthly_cost
    }

    /// `frees 1.5 cores and adds 512 MiB`; `None` where the requests add up to what they were.
    pub fn effect(&self) -> Option<String> {
        let verb = |net: f64| if net < 0.0 { "frees" } else { "adds" };
        let (cpu, memory) = (self.cores.net, self.gibibytes.net);
        let cores = match decimal(cpu.abs(), if cpu.abs() < 10.0 { 3 } else { 1 }) {
            1.0 => "1 core".to_owned(),
            cores => format!("{cores} cores"),
        };
        let bytes = match self.net_gibibytes.abs() {
            small if small < 1.0 => format!("{:.0} MiB", small * 1024.0),
            large => format!("{} GiB", decimal(large, 1)),
        };
        match (cpu != 0.0, memory != 0.0) {
            (true, true) if verb(cpu) == verb(memory) => Some(format!("{} {cores} and {bytes}", verb(cpu))),
            (true, true) => Some(format!("{} {cores} and {} {bytes}", verb(cpu), verb(memory))),
            (true, false) => Some(format!("{} {cores}", verb(cpu))),
            (false, true) => Some(format!("{} {bytes}", verb(memory))),
            (false, false) => None,
        }
    }

    /// `saves about 45.20 USD a month`.
    pub fn cost(&self) -> Option<String> {
        let (amount, currency) = self.monthly_cost.filter(|amount| *amount != 0.0).zip(self.currency.as_ref())?;
        let jobs = if self.has_jobs { ", not counting jobs" } else { "" };
        Some(match amount < 0.0 {
            true => format!("saves about {} {currency} a month{jobs}", money(-amount)),
            false => format!("costs about {} {currency} a month more{jobs}", money(amount)),
        })
    }

    /// `frees 2 cores across all replicas, which saves about 45.20 USD a month`.
    pub fn phrase(&self) -> Option<String> {
        let cost = self.cost().map(|cost| format!(", which {cost}")).unwrap_or_default();
        Some(format!("{} across all replicas{cost}", self.effect()?))
    }
}
