//! One cluster's ledger as a file: JSON, with a line for each container.

use std::collections::BTreeMap;

use jiff::Timestamp;
use jiff::civil::Date;
use serde::{Deserialize, Serialize};

use super::book::Book;
use crate::model::{Allowance, Code, Floor, PerResource, Quantity, Resource, WorkloadId};

const VERSION: u32 = 1;

#[derive(Debug, PartialEq, Eq)]
pub enum LedgerFault {
    /// Written by a later release, whose records must not be lost.
    Newer,
    Damaged,
}

#[derive(Deserialize)]
struct LedgerHeader {
    version: u32,
}

#[derive(Deserialize)]
struct LedgerFile {
    cluster: String,
    containers: Vec<LedgerLine>,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct LedgerLine {
    #[serde(flatten)]
    workload: WorkloadId,
    container: String,
    /// CPU, then memory.
    days: BTreeMap<Date, (Option<String>, Option<String>)>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    oom_kills: Vec<StoredKill>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    allows: Option<StoredAllowance>,
}

#[derive(Serialize, Deserialize)]
struct StoredAllowance {
    day: Date,
    replicas: u32,
    cpu: StoredFloor,
    memory: StoredFloor,
}

#[derive(Serialize, Deserialize)]
#[serde(untagged, rename_all_fields = "camelCase")]
enum StoredFloor {
    Held { held_by: String },
    At { request: String, limit: Option<String> },
}

impl StoredAllowance {
    fn of(Allowance { day, replicas, floors }: &Allowance) -> Self {
        let PerResource { cpu, memory } = PerResource::from_fn(|resource| match floors[resource] {
            Floor::Held(code) => StoredFloor::Held { held_by: code.name().to_owned() },
            Floor::At { request, limit } => {
                StoredFloor::At { request: request.canonical(resource), limit: limit.map(|it| it.canonical(resource)) }
            }
        });
        Self { day: *day, replicas: *replicas, cpu, memory }
    }

    fn read(self) -> Option<Allowance> {
        let floor = |stored| match stored {
            // A later release may have a rule that this one lacks. It holds all the same.
            StoredFloor::Held { held_by } => Some(Floor::Held(
                Code::ALL.iter().copied().find(|it| it.name() == held_by).unwrap_or(Code::UnreadCluster),
            )),
            StoredFloor::At { request, limit } => {
                Some(Floor::At { request: request.parse().ok()?, limit: limit.map(|it| it.parse()).transpose().ok()? })
            }
        };
        let floors = PerResource { cpu: floor(self.cpu)?, memory: floor(self.memory)? };
        Some(Allowance { day: self.day, replicas: self.replicas, floors })
    }
}

#[derive(Serialize, Deserialize)]
struct StoredKill {
    at: Timestamp,
    limit: Option<String>,
}

pub fn write(cluster: &str, book: &Book) -> serde_json::Result<String> {
    let spell = |amount: Option<Quantity>, resource| amount.map(|amount| amount.canonical(resource));
    let mut lines = Vec::new();
    for (workload, containers) in &book.0 {
        for (container, entry) in containers {
            let days = entry.days.iter();
            let kills = entry.oom_kills.iter();
            lines.push(serde_json::to_string(&LedgerLine {
                workload: workload.clone(),
                container: container.clone(),
                days: days
                    .map(|(day, peak)| (*day, (spell(peak.cpu, Resource::Cpu), spell(peak.memory, Resource::Memory))))
                    .collect(),
                oom_kills: kills.map(|&(at, limit)| StoredKill { at, limit: spell(limit, Resource::Memory) }).collect(),
                allows: entry.allowance.as_ref().map(StoredAllowance::of),
            })?);
        }
    }
    let (cluster, lines) = (serde_json::to_string(cluster)?, lines.join(",\n"));
    Ok(format!("{{\"version\":{VERSION},\"cluster\":{cluster},\"containers\":[\n{lines}\n]}}\n"))
}

/// The cluster's label, and its entries.
pub fn read(bytes: &[u8]) -> Result<(String, Book), LedgerFault> {
    if serde_json::from_slice::<LedgerHeader>(bytes).map_err(|_| LedgerFault::Damaged)?.version > VERSION {
        return Err(LedgerFault::Newer);
    }
    let file: LedgerFile = serde_json::from_slice(bytes).map_err(|_| LedgerFault::Damaged)?;
    let amount = |text: Option<String>| text.map(|text| text.parse()).transpose().map_err(|_| LedgerFault::Damaged);
    let mut book = Book::default();
    for line in file.containers {
        let entry = book.entry(&line.workload, &line.container);
        for (day, (cpu, memory)) in line.days {
            entry.days.insert(day, PerResource { cpu: amount(cpu)?, memory: amount(memory)? });
        }
        entry.allowance = line.allows.and_then(StoredAllowance::read);
        for kill in line.oom_kills {
            entry.oom_kills.insert((kill.at, amount(kill.limit)?));
        }
    }
    Ok((file.cluster, book))
}
