//! One workload's numbers, step by step. It shows the decision's own trace, and calculates nothing.

use std::collections::BTreeMap;

use anyhow::Result;
use console::style;
use serde::Serialize;
use serde_json::{Value, json};

use super::document::{VERSION, sorted};
use super::rows::EvidenceRow;
use super::table::paragraph;
use super::templates::Templates;
use super::text;
use super::words::rounded;
use crate::inert;
use crate::model::{
    Code, ContainerDecision, Decision, Evidence, Field, Finding, Location, Quantity, RepoPath, Resource, Severity,
    SourceKind, WorkloadId,
};

/// Where today's values are set, by container and field.
pub type Origins = BTreeMap<(String, Field), Location>;

const CHART_WIDTH: usize = 40;

#[derive(Debug, Serialize)]
pub struct Explanation {
    version: u32,
    provisional: bool,
    workloads: Vec<WorkloadTrace>,
    /// Those that belong to none of `workloads`.
    findings: Vec<Finding>,
}

#[derive(Debug, Serialize)]
struct WorkloadTrace {
    environment: String,
    app: String,
    #[serde(flatten)]
    workload: WorkloadId,
    replicas: u32,
    containers: Vec<ContainerTrace>,
    findings: Vec<Finding>,
}

#[derive(Debug, Serialize)]
struct ContainerTrace {
    name: String,
    resources: Vec<ResourceTrace>,
}

#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
struct ResourceTrace {
    resource: Resource,
    request: SizeRow,
    limit: SizeRow,
    held_by: Option<Code>,
    evidence: Option<EvidenceRow>,
    steps: Vec<StepRow>,
    /// Lines of bars and quantities; no one else's text.
    chart: Vec<String>,
}

#[derive(Debug, Serialize)]
struct SizeRow {
    from: Option<String>,
    to: Option<String>,
    file: Option<RepoPath>,
    line: Option<usize>,
}

#[derive(Debug, Serialize)]
struct StepRow {
    rule: &'static str,
    value: Option<String>,
    reason: String,
    setting: Option<String>,
}

impl Explanation {
    /// `findings` are all that concern these workloads, those of their decisions included.
    pub fn new(decisions: &[(Decision, Origins)], findings: &[Finding], provisional: bool) -> Self {
        let mut rest = sorted(findings);
        let trace = |(decision, origins): &(Decision, Origins)| {
            let is_its_own = |finding: &mut Finding| {
                finding.workload.as_ref() == Some(&decision.workload)
                    && finding.environment.as_ref() == Some(&decision.environment)
            };
            let container = |container: &ContainerDecision| ContainerTrace {
                name: container.name.clone(),
                resources: Resource::ALL.map(|resource| ResourceTrace::new(container, resource, origins)).into(),
            };
            WorkloadTrace {
                environment: decision.environment.clone(),
                app: decision.app.clone(),
                workload: decision.workload.clone(),
                replicas: decision.replicas,
                containers: decision.containers.iter().map(container).collect(),
                findings: rest.extract_if(.., is_its_own).collect(),
            }
        };
        let workloads = decisions.iter().map(trace).collect();
        Self { version: VERSION, provisional, workloads, findings: rest }
    }

    pub fn json(&self) -> Value {
        json!(self)
    }

    pub fn markdown(&self, templates: &Templates) -> Result<String> {
        templates.render("explain.md", self)
    }

    pub fn text(&self) -> String {
        let mut sections = Vec::new();
        for workload in &self.workloads {
            let title = inert::line(&format!("{} in {}", workload.workload, workload.environment));
            sections.push(format!("{}, from {}\n", style(title).bold(), inert::line(&workload.app)));
            for container in &workload.containers {
                sections.extend(container.resources.iter().map(|resource| resource.text(&container.name)));
            }
            sections.push(text::findings(&workload.further_findings(), true));
        }
        sections.push(text::findings(&Vec::from_iter(&self.findings), true));
        if self.provisional {
            sections.push(paragraph(super::markdown::PROVISIONAL, 0));
        }
        sections.retain(|section| !section.is_empty());
        sections.join("\n")
    }
}

impl WorkloadTrace {
    /// Leaves out information that a step has just given in the same words.
    fn further_findings(&self) -> Vec<&Finding> {
        let steps = || self.containers.iter().flat_map(|it| &it.resources).flat_map(|it| &it.steps);
        let is_news = |it: &&Finding| it.severity > Severity::Info || steps().all(|step| step.reason != it.message);
        self.findings.iter().filter(is_news).collect()
    }
}

impl ResourceTrace {
    fn new(container: &ContainerDecision, resource: Resource, origins: &Origins) -> Self {
        let reasoning = &container.reasoning[resource];
        let spell = |amount: Option<Quantity>| amount.map(|amount| amount.canonical(resource));
        let size = |field: Field| {
            let origin = origins.get(&(container.name.clone(), field));
            SizeRow {
                from: spell(container.current[field]),
                to: spell(container.new[field]),
                file: origin.map(|origin| origin.file.clone()),
                line: origin.and_then(|origin| origin.line),
            }
        };
        let steps = reasoning.steps.iter().map(|step| StepRow {
            rule: step.rule,
            value: step.value.map(|value| rounded(value, resource)),
            reason: step.reason.clone(),
            setting: step.setting.clone(),
        });
        Self {
            resource,
            request: size(Field::request(resource)),
            limit: size(Field::limit(resource)),
            held_by: reasoning.held_by,
            evidence: reasoning.evidence.as_ref().map(|evidence| EvidenceRow::new(evidence, resource)),
            steps: steps.collect(),
            chart: reasoning.evidence.as_ref().map(|it| chart(it, container, resource)).unwrap_or_default(),
        }
    }

    fn text(&self, container: &str) -> String {
        let held = self.held_by.map(|code| format!(": held by {code}")).unwrap_or_default();
        let mut text = format!("{}{held}\n", style(format!("{}, {}", inert::line(container), self.resource)).bold());
        text += &format!("  request  {}\n  limit    {}\n", self.request.text(), self.limit.text());
        if !self.chart.is_empty() {
            text.push('\n');
            text.extend(self.chart.iter().map(|line| format!("  {line}\n")));
        }
        if !self.steps.is_empty() {
            text.push('\n');
        }
        let rule_width = self.steps.iter().map(|step| step.rule.len()).max().unwrap_or_default();
        let value_width = self.steps.iter().filter_map(|step| Some(step.value.as_ref()?.len())).max().unwrap_or(0);
        let indent = rule_width + value_width + 6;
        for step in &self.steps {
            let (rule, value) = (style(step.rule).cyan(), step.value.as_deref().unwrap_or_default());
            let reason = paragraph(&inert::line(&step.reason), indent);
            text += &format!("  {rule:rule_width$}  {value:>value_width$}  {}\n", reason.trim());
            if let Some(setting) = &step.setting {
                text += &format!("{:indent$}{}\n", "", style(format!("setting: {}", inert::line(setting))).dim());
            }
        }
        text
    }
}

impl SizeRow {
    fn text(&self) -> String {
        let (from, to) = (self.from.as_deref().unwrap_or("unset"), self.to.as_deref().unwrap_or("unset"));
        let value = if from == to { from.to_owned() } else { format!("{from} -> {}", style(to).bold()) };
        match self.file.clone().map(|file| Location { file, line: self.line }) {
            Some(origin) => format!("{value}  {}", style(inert::line(&format!("(set at {origin})"))).dim()),
            None => value,
        }
    }
}

/// VPA's range, with the current and the new request beneath it on the same scale.
fn chart(evidence: &Evidence, container: &ContainerDecision, resource: Resource) -> Vec<String> {
    let (now, new) = (container.reserved(container.current, resource), container.reserved(container.new, resource));
    let target = evidence.target;
    let (lower, upper) = (evidence.lower_bound.unwrap_or(target), evidence.upper_bound.unwrap_or(target));
    // A young VPA's upper bound is thousands of times its target, and would flatten everything else.
    let largest = now.max(new).unwrap_or_default().max(target);
    let scale = upper.clamp(largest, largest.times(2).max(largest));
    let cells = |amount: Quantity| (amount.as_f64() / scale.as_f64() * CHART_WIDTH as f64).ceil().max(1.0) as usize;
    let mark = |cell: usize| match cell {
        _ if cell == cells(target) => '●',
        CHART_WIDTH if upper > scale => '>',
        _ if cell == cells(lower) => '├',
        _ if cell == cells(upper) => '┤',
        _ if (cells(lower)..cells(upper)).contains(&cell) => '─',
        _ => ' ',
    };
    let range: String = (1..=CHART_WIDTH).map(mark).collect();
    let bar = |name: &str, amount: Option<Quantity>| {
        let filled = "█".repeat(amount.filter(|it| *it > Quantity::ZERO).map_or(0, cells).min(CHART_WIDTH));
        let value = amount.map_or_else(|| "unset".to_owned(), |amount| amount.canonical(resource));
        format!("{name}  {filled:·<CHART_WIDTH$}  {value}")
    };
    let row = EvidenceRow::new(evidence, resource);
    let (source, days) = match (evidence.source, resource) {
        (SourceKind::Vpa, _) => ("VPA", "the highest recommendation"),
        (SourceKind::Prometheus, Resource::Cpu) => ("use", "the 95th percentile of use"),
        (SourceKind::Prometheus, Resource::Memory) => ("use", "the peak of use"),
    };
    let mut lines = vec![format!("{source}  {range}  {}, {} of history", row.estimate(), row.history())];
    lines.extend([bar("now", now), bar("new", new)]);
    lines.extend((!row.sparkline.is_empty()).then(|| format!("day  {}  {days}", row.sparkline)));
    lines
}
