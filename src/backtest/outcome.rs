//! What a backtest found, as JSON, text, Markdown and a page.

use anyhow::Result;
use jiff::Timestamp;
use jiff::civil::Date;
use minijinja::value::Serde;
use minijinja::{AutoEscape, Environment};
use serde::Serialize;
use serde_json::{Value, json};

use super::chart::UsageChart;
use super::days::{MergedPullRequest, Replayed, ReplayedWorkload};
use super::figures::{self, Figures, Score};
use crate::model::units::date;
use crate::model::{Amounts, Code, Finding, Resource, WorkloadId};
use crate::prometheus::ClusterSeries;
use crate::report::{Table, escape, paragraph};

const PAGE: &str = include_str!("../../templates/backtest.html");

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Backtest {
    version: u32,
    from: Date,
    to: Date,
    totals: Comparison,
    pull_requests: Vec<MergedPullRequest>,
    pub(super) containers: Vec<ContainerRow>,
    pub findings: Vec<Finding>,
}

#[derive(Serialize)]
struct Comparison {
    /// With git's sizes left alone.
    git: Figures,
    rightsizer: Figures,
}

#[derive(Serialize)]
pub(super) struct ContainerRow {
    environment: String,
    app: String,
    #[serde(flatten)]
    workload: WorkloadId,
    container: String,
    replicas: u32,
    steps: Vec<StepRow>,
    totals: Comparison,
    #[serde(skip)]
    charts: Vec<UsageChart>,
}

#[derive(Serialize)]
struct StepRow {
    at: Timestamp,
    cpu: Option<String>,
    memory: Option<String>,
}

impl Comparison {
    fn of([git, rightsizer]: [Score; 2]) -> Self {
        Self { git: git.figures(), rightsizer: rightsizer.figures() }
    }
}

impl StepRow {
    fn new((at, requests): &(Timestamp, Amounts)) -> Self {
        let [cpu, memory] = Resource::ALL.map(|resource| requests[resource].map(|it| it.canonical(resource)));
        Self { at: *at, cpu, memory }
    }

    fn words(&self) -> String {
        [&self.cpu, &self.memory].map(|it| it.as_deref().unwrap_or("unset")).join("/")
    }
}

impl Backtest {
    pub(super) fn new(
        replayed: Replayed,
        histories: &[(Option<String>, ClusterSeries)],
        span: (Timestamp, Timestamp),
        findings: Vec<Finding>,
    ) -> Self {
        let (mut totals, mut containers) = ([Score::default(); 2], Vec::new());
        for ReplayedWorkload { key, replicas, clusters, pod_owners, steps } in replayed.workloads {
            for (container, steps) in steps {
                let histories = clusters.iter().filter_map(|&index| histories.get(index));
                let owned = histories.flat_map(|(_, series)| pod_owners.iter().filter_map(|owner| series.0.get(owner)));
                let series = Vec::from_iter(owned.filter_map(|containers| containers.get(&container)));
                let used = Resource::ALL.map(|resource| figures::used(&series, resource, span));
                if used.iter().flatten().all(Option::is_none) {
                    continue;
                }
                let (mut own, mut charts) = ([Score::default(); 2], Vec::new());
                for (resource, used) in Resource::ALL.into_iter().zip(&used) {
                    let requests = [&steps[..1], &steps[..]].map(|steps| figures::daily(steps, resource, span));
                    for (score, requests) in own.iter_mut().zip(&requests).chain(totals.iter_mut().zip(&requests)) {
                        score.add(resource, used, requests, replicas);
                    }
                    charts.push(UsageChart::new(resource, used, &requests[0], &requests[1]));
                }
                containers.push(ContainerRow {
                    environment: key.environment.clone(),
                    app: key.app.clone(),
                    workload: key.workload.clone(),
                    container,
                    replicas,
                    steps: steps.iter().map(StepRow::new).collect(),
                    totals: Comparison::of(own),
                    charts,
                });
            }
        }
        let (from, to, totals) = (date(span.0), date(span.1), Comparison::of(totals));
        Self { version: 1, from, to, totals, pull_requests: replayed.pull_requests, containers, findings }
    }

    pub fn json(&self) -> Value {
        json!(self)
    }

    pub fn text(&self) -> String {
        let mut totals = Table::new(&["ON AVERAGE", ">GIT LEFT ALONE", ">RIGHTSIZER"]);
        self.total_rows().into_iter().for_each(|row| totals.row(row));
        let mut containers = Table::new(&["ENVIRONMENT", "WORKLOAD", "CONTAINER", ">FROM", ">TO", ">CHANGES"]);
        self.container_rows().for_each(|row| containers.row(row));
        let notes = String::from_iter(self.notes().iter().map(|note| format!("\n{}", paragraph(note, 0))));
        format!("{}\n{}\n{}{notes}", paragraph(&self.opening(), 0), containers.render(), totals.render())
    }

    pub fn markdown(&self) -> String {
        let row = |cells: &[String]| format!("| {} |\n", Vec::from_iter(cells.iter().map(|it| escape(it))).join(" | "));
        format!(
            "{}\n\n| On average | Git left alone | rightsizer |\n|---|--:|--:|\n{}\n\
             | Environment | Workload | Container | From | To | Changes |\n|---|---|---|--:|--:|--:|\n{}{}",
            self.opening(),
            String::from_iter(self.total_rows().iter().map(|cells| row(cells))),
            String::from_iter(self.container_rows().map(|cells| row(&cells))),
            String::from_iter(self.notes().iter().map(|note| format!("\n{}\n", escape(note)))),
        )
    }

    /// One page that needs no other file, and has no script.
    pub fn html(&self) -> Result<String> {
        let mut environment = Environment::new();
        environment.set_auto_escape_callback(|_| AutoEscape::Html);
        let charts = Vec::from_iter(self.containers.iter().map(|row| &row.charts));
        let (opening, rows, notes) = (self.opening(), self.total_rows(), self.notes());
        let variables = json!({"backtest": self, "charts": charts, "opening": opening, "rows": rows, "notes": notes});
        Ok(environment.render_str(PAGE, Serde(&variables))?)
    }

    fn opening(&self) -> String {
        format!(
            "One run at each midnight UTC from {} to {}, starting from today's sizes in git, with every pull request \
             merged at once. OOM kills, live autoscalers, quotas and nodes are not seen.",
            self.from, self.to
        )
    }

    fn total_rows(&self) -> Vec<[String; 3]> {
        let Comparison { git, rightsizer } = self.totals;
        let row = |name: &str, of: fn(Figures) -> String| [name.to_owned(), of(git), of(rightsizer)];
        vec![
            row("Cores reserved", |it| format!("{:.2}", it.cores)),
            row("GiB reserved", |it| format!("{:.2}", it.gibibytes)),
            row("Time with CPU above the request", |it| format!("{:.1}%", it.cpu_over_percent)),
            row("Days with memory above the request", |it| format!("{:.1}%", it.memory_over_percent)),
            ["Pull requests, in all".to_owned(), "0".to_owned(), self.pull_requests.len().to_string()],
        ]
    }

    fn container_rows(&self) -> impl Iterator<Item = [String; 6]> {
        self.containers.iter().map(|row| {
            let [from, to] = [row.steps.first(), row.steps.last()].map(|it| it.map(StepRow::words).unwrap_or_default());
            let changes = (row.steps.len() - 1).to_string();
            [row.environment.clone(), row.workload.to_string(), row.container.clone(), from, to, changes]
        })
    }

    /// A server knows many workloads that are not in the repository, so those are only counted.
    fn notes(&self) -> Vec<String> {
        let (foreign, others): (Vec<_>, Vec<_>) = self.findings.iter().partition(|it| it.code == Code::NotInGit);
        let note = |it: &Finding| {
            let subject = it.workload.as_ref().map(ToString::to_string).or(it.app.clone()).or(it.environment.clone());
            format!("{}: {}{}", it.code, subject.map(|it| format!("{it}: ")).unwrap_or_default(), it.message)
        };
        let count = format!("Workloads with history that no app here renders: {}.", foreign.len());
        others.into_iter().map(note).chain((!foreign.is_empty()).then_some(count)).collect()
    }
}
