//! Says why a container does not get exactly what was decided for it.

use super::key_edit::KeyEdits;
use super::new_values::{NewValues, SizedContainer};
use super::probe::{KeyTrace, MAX_RENDERS};
use crate::layouts::layout::Job;
use crate::model::{Code, ContainerId, Field, FieldId, Finding, Quantity, Resource, Severity};
use crate::render::helm::Install;

/// How many other containers a message names.
const NAMED: usize = 4;

/// One finding for each container and resource that ends elsewhere than intended. `trace` has all keys, writable or not.
pub fn explain(job: &Job, install: &Install, new: &NewValues, trace: &KeyTrace, key_edits: &KeyEdits) -> Vec<Finding> {
    let Some(first) = job.decisions().next() else { return Vec::new() };
    let (report, mut findings) = (KeyReport { install, new, trace, key_edits }, Vec::new());
    for (id, container) in &new.containers {
        let environment = &container.decision.unwrap_or(first).environment;
        let own = Resource::ALL.into_iter().filter_map(|resource| report.finding(id, container, resource));
        findings.extend(own.map(|finding| finding.environment(environment).app(&job.app.id)));
    }
    findings
}

struct KeyReport<'a> {
    install: &'a Install,
    new: &'a NewValues<'a>,
    trace: &'a KeyTrace,
    key_edits: &'a KeyEdits,
}

impl KeyReport<'_> {
    fn finding(&self, id: &ContainerId, container: &SizedContainer, resource: Resource) -> Option<Finding> {
        let fields = [Field::request(resource), Field::limit(resource)].map(|field| FieldId::new(id, field));
        let intended = if container.is_wanted { container.goal } else { container.current };
        let missed = fields.iter().find(|id| self.new.outcome(id) != intended[id.field])?;
        let (field, outcome) = (missed.field, self.new.outcome(missed));
        let verb = if outcome == container.current[field] { "stays" } else { "becomes" };
        let mut effect = format!("`{field}` {verb} {}", field.spell(outcome));
        if container.goal[field] != container.current[field] && container.goal[field] != outcome {
            effect += &format!(" where {} is recommended", field.spell(container.goal[field]));
        }

        let changing = || fields.iter().filter(|id| intended[id.field] != container.current[id.field]);
        let (code, cause) = changing()
            .find_map(|id| self.why_unwritable(id, container.goal[id.field]))
            .or_else(|| [missed].into_iter().chain(&fields).find_map(|id| self.sharing(id)))?;
        let falls_short =
            container.is_wanted && outcome < container.goal[field] && container.goal[field] > container.current[field];
        let is_plain_sharing = code == Code::Shared && !falls_short && self.new.keys.contains_key(missed);
        let severity = if is_plain_sharing || code == Code::Heap { Severity::Info } else { Severity::Warning };
        Some(Finding::new(code, format!("{effect}: {cause}.")).severity(severity).field(missed))
    }

    /// Why the field cannot be written at all.
    fn why_unwritable(&self, id: &FieldId, goal: Option<Quantity>) -> Option<(Code, String)> {
        let (field, value) = (id.field, id.field.spell(goal));
        let Some(key) = self.trace.found.get(id) else {
            let patches = serde_json::to_string(&self.install.post_renderers).unwrap_or_default();
            return Some(if patches.contains(field.resource.name()) && patches.contains("resources") {
                let cause =
                    format!("one of the release's `postRenderers` has the last word. Set `{field}` to {value} there");
                (Code::Overridden, cause)
            } else if self.trace.is_incomplete {
                let cause = format!(
                    "the search for its key stopped after {MAX_RENDERS} renders, since the chart refuses trial values in \
                     many keys. Set `{field}` to {value} by hand"
                );
                (Code::NoSetting, cause)
            } else {
                let cause = format!(
                    "no value of the chart sets `{field}`. Add one to the chart, or set it to {value} in its template"
                );
                (Code::NoSetting, cause)
            });
        };
        let failure = self.key_edits.get(key)?.as_ref().err()?;
        Some((failure.code, format!("{} `{key}: {value}`", failure.reason)))
    }

    fn sharing(&self, id: &FieldId) -> Option<(Code, String)> {
        let key = self.new.keys.get(id)?;
        let others: Vec<&FieldId> = self.new.fields_of(key).filter(|other| *other != id).collect();
        let name = |other: &&FieldId| match other.container_id() == id.container_id() {
            true => format!("its `{}`", other.field),
            false => format!("`{}` of {} `{}`", other.container, other.workload.kind, other.workload.name),
        };
        let mut names: Vec<String> = others.iter().take(NAMED).map(name).collect();
        names.extend((others.len() > NAMED).then(|| format!("{} more", others.len() - NAMED)));
        let rule = match others.iter().find(|other| self.new.is_pinned(other)) {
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
