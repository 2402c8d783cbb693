//! Says why a container does not get exactly what was decided for it.

use super::containers::{ContainerId, container_of, slot_in};
use super::home::Homes;
use super::settle::{Party, Settlement};
use super::trace::{MAX_RENDERS, Traced};
use crate::locate::trace::Slot;
use crate::model::{Code, Field, Finding, Quantity, Resource, Severity};
use crate::render::helm::Install;
use crate::write::draft::Job;

/// How many other containers a message names.
const NAMED: usize = 4;

/// One finding for each container and resource that ends elsewhere than intended. `traced` has all keys, writable or
/// not.
pub fn explain(job: &Job, install: &Install, settlement: &Settlement, traced: &Traced, homes: &Homes) -> Vec<Finding> {
    let Some((first, _)) = job.wanted.first() else { return Vec::new() };
    let case = Case { install, settlement, traced, homes };
    let mut findings = Vec::new();
    for (id @ (workload, container), party) in &settlement.parties {
        for resource in Resource::ALL {
            let environment = &party.decision.unwrap_or(first).environment;
            findings.extend(case.finding(id, party, resource).map(|finding| {
                finding
                    .environment(environment)
                    .app(&job.app.id)
                    .workload(workload)
                    .container(container)
                    .resource(resource)
            }));
        }
    }
    findings
}

struct Case<'a> {
    install: &'a Install,
    settlement: &'a Settlement<'a>,
    traced: &'a Traced,
    homes: &'a Homes,
}

impl Case<'_> {
    fn finding(&self, id: &ContainerId, party: &Party, resource: Resource) -> Option<Finding> {
        let slots = [Field::request(resource), Field::limit(resource)].map(|field| slot_in(id, field));
        let intended = if party.is_wanted { party.goal } else { party.current };
        let missed = slots.iter().find(|slot| self.settlement.outcome(slot) != intended[slot.field])?;
        let (field, outcome) = (missed.field, self.settlement.outcome(missed));
        let verb = if outcome == party.current[field] { "stays" } else { "becomes" };
        let mut effect = format!("`{field}` {verb} {}", show(outcome, field));
        if party.goal[field] != party.current[field] && party.goal[field] != outcome {
            effect += &format!(" where {} is recommended", show(party.goal[field], field));
        }

        let changing = || slots.iter().filter(|slot| intended[slot.field] != party.current[slot.field]);
        let (code, cause) = changing()
            .find_map(|slot| self.obstacle(slot, party.goal[slot.field]))
            .or_else(|| [missed].into_iter().chain(&slots).find_map(|slot| self.sharing(slot)))?;
        let falls_short = party.is_wanted && outcome < party.goal[field] && party.goal[field] > party.current[field];
        let is_plain_sharing = code == Code::Shared && !falls_short && self.settlement.keys.contains_key(missed);
        let severity = if is_plain_sharing || code == Code::Heap { Severity::Info } else { Severity::Warning };
        Some(Finding::new(code, format!("{effect}: {cause}.")).severity(severity))
    }

    /// Why the field cannot be written at all.
    fn obstacle(&self, slot: &Slot, goal: Option<Quantity>) -> Option<(Code, String)> {
        let (field, value) = (slot.field, show(goal, slot.field));
        let Some(key) = self.traced.keys.get(slot) else {
            let patches = serde_json::to_string(&self.install.post_renderers).unwrap_or_default();
            return Some(if patches.contains(field.resource.name()) && patches.contains("resources") {
                (
                    Code::Overridden,
                    format!("one of the release's `postRenderers` has the last word. Set `{field}` to {value} there"),
                )
            } else if self.traced.is_incomplete {
                let cause = format!(
                    "the search for its key stopped after {MAX_RENDERS} renders, since the chart refuses trial values in \
                     many keys. Set `{field}` to {value} by hand"
                );
                (Code::NoSetting, cause)
            } else {
                (
                    Code::NoSetting,
                    format!(
                        "no value of the chart sets `{field}`. Add one to the chart, or set it to {value} in its template"
                    ),
                )
            });
        };
        let obstacle = self.homes.get(key)?.as_ref().err()?;
        Some((obstacle.code, format!("{} `{key}: {value}`", obstacle.reason)))
    }

    fn sharing(&self, slot: &Slot) -> Option<(Code, String)> {
        let key = self.settlement.keys.get(slot)?;
        let others: Vec<&Slot> = self.settlement.feeders(key).filter(|other| *other != slot).collect();
        let name = |other: &&Slot| match container_of(other) == container_of(slot) {
            true => format!("its `{}`", other.field),
            false => format!("`{}` of {} `{}`", other.container, other.workload.kind, other.workload.name),
        };
        let mut names: Vec<String> = others.iter().take(NAMED).map(name).collect();
        names.extend((others.len() > NAMED).then(|| format!("{} more", others.len() - NAMED)));
        let rule = match others.iter().find(|other| self.settlement.reasoning(other).is_some_and(|each| each.pinned)) {
            Some(pinned) => format!("{} must stay as it is", name(pinned)),
            None => "it takes the largest need, within each one's limit".to_owned(),
        };
        let cause = format!(
            "`{key}` also sizes {}, and {rule}. To size them apart, give each its own key in the chart",
            names.join(", ")
        );
        (!others.is_empty()).then_some((Code::Shared, cause))
    }
}

fn show(value: Option<Quantity>, field: Field) -> String {
    value.map_or("unset".to_owned(), |value| value.canonical(field.resource))
}
