//! What the scheduler knows of its runs, as health and as Prometheus metrics. Pure.

use std::collections::BTreeMap;
use std::sync::atomic::AtomicU64;

use jiff::{SignedDuration, Timestamp};
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::{ConstGauge, Gauge};
use prometheus_client::registry::Registry;

use crate::model::{Code, Coverage, Resource};
use crate::report::Totals;

/// What one run came to.
#[derive(Clone, Debug, Default)]
pub struct Summary {
    /// Whether a single `run` would have exited 0.
    pub succeeded: bool,
    pub changes: usize,
    pub findings: BTreeMap<Code, usize>,
    pub open_pull_requests: usize,
    pub urgent_pull_requests: usize,
    /// The workloads in which a cut has done harm.
    pub regressions: usize,
    pub coverage: Coverage,
    /// What the changes that each finding holds are worth.
    pub held: BTreeMap<Code, Totals>,
}

#[derive(Default)]
pub struct Status {
    pub next_run: Option<Timestamp>,
    pub running_since: Option<Timestamp>,
    successes: u64,
    failures: u64,
    last_success: Option<Timestamp>,
    last_duration: Option<SignedDuration>,
    /// Of the last run that got as far as a plan. A run that did not says nothing about what is open.
    last_summary: Option<Summary>,
}

impl Status {
    pub fn finish(&mut self, summary: Option<Summary>, now: Timestamp) {
        self.last_duration = self.running_since.take().map(|start| start.duration_until(now));
        if summary.as_ref().is_some_and(|summary| summary.succeeded) {
            self.successes += 1;
            self.last_success = Some(now);
        } else {
            self.failures += 1;
        }
        self.last_summary = summary.or(self.last_summary.take());
    }

    /// A failed run is not ill health, since a restart would not cure it. A run that hangs is.
    pub fn is_healthy(&self, deadline: SignedDuration, now: Timestamp) -> bool {
        self.running_since.is_none_or(|start| start.duration_until(now) <= deadline)
    }

    pub fn metrics(&self) -> String {
        let mut registry = Registry::with_prefix("rightsizer");
        let runs = Family::<Label, Counter>::default();
        runs.get_or_create(&[("result", "success")]).inc_by(self.successes);
        runs.get_or_create(&[("result", "failure")]).inc_by(self.failures);
        registry.register("runs", "Runs that have ended", runs);
        let mut gauge = |name, help, value: i64| registry.register(name, help, ConstGauge::new(value));
        let seconds = |time: Option<Timestamp>| time.map_or(0, Timestamp::as_second);
        gauge("running", "1 during a run", self.running_since.is_some().into());
        gauge("last_success_timestamp_seconds", "When a run last succeeded, or 0", seconds(self.last_success));
        gauge("next_run_timestamp_seconds", "When the next run is due", seconds(self.next_run));
        if let Some(duration) = self.last_duration {
            let duration = ConstGauge::new(duration.as_secs_f64());
            registry.register("last_run_duration_seconds", "How long the last run took", duration);
        }
        if let Some(summary) = &self.last_summary {
            summary.register(&mut registry);
        }
        let mut text = String::new();
        // Writing to a string cannot fail.
        let _ = prometheus_client::encoding::text::encode(&mut text, &registry);
        text
    }
}

type Label = [(&'static str, &'static str); 1];

impl Summary {
    fn register(&self, registry: &mut Registry) {
        let mut gauge = |name, help, count: usize| registry.register(name, help, ConstGauge::new(count as i64));
        gauge("changes", "Changes in the last plan", self.changes);
        gauge("open_pull_requests", "The bot's open pull requests after the last plan", self.open_pull_requests);
        gauge("urgent_pull_requests", "Those that answer an OOM kill or undo a cut", self.urgent_pull_requests);
        gauge("regressions", "Workloads with a recent cut that has done harm and still stands", self.regressions);
        gauge("reached_workloads", "Workloads with a recommendation that can be written to", self.coverage.reached);
        let unreached = Family::<Label, Gauge>::default();
        for (code, count) in &self.coverage.unreached {
            unreached.get_or_create(&[("code", code.name())]).set(*count as i64);
        }
        registry.register("unreached_workloads", "Those that cannot, by cause", unreached);
        // Every code is given, so that a series falls to zero instead of ending.
        let findings = Family::<Label, Gauge>::default();
        for code in Code::ALL {
            findings.get_or_create(&[("code", code.name())]).set(self.findings.get(code).map_or(0, |it| *it as i64));
        }
        registry.register("findings", "Findings in the last plan", findings);
        self.register_held(registry);
    }

    fn register_held(&self, registry: &mut Registry) {
        for (name, resource) in [("held_cores", Resource::Cpu), ("held_bytes", Resource::Memory)] {
            let amounts = Family::<[(&str, &str); 2], Gauge<f64, AtomicU64>>::default();
            for (code, totals) in &self.held {
                for (direction, amount) in ["added", "freed"].into_iter().zip(totals.added_and_freed(resource)) {
                    amounts.get_or_create(&[("code", code.name()), ("direction", direction)]).set(amount);
                }
            }
            registry.register(name, "Requests that the held changes would add or free, across replicas", amounts);
        }
        let costs = Family::<Label, Gauge<f64, AtomicU64>>::default();
        for (code, cost) in self.held.iter().filter_map(|(code, totals)| Some((code, totals.monthly_cost()?))) {
            costs.get_or_create(&[("code", code.name())]).set(cost);
        }
        registry.register("held_monthly_cost", "What the held changes would cost; negative for a saving", costs);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::config::Prices;
    use crate::model::{Quantity, WorkloadId};
    use crate::report::Shift;

    fn at(second: i64) -> Timestamp {
        Timestamp::from_second(second).unwrap()
    }

    #[test]
    fn a_failed_run_leaves_the_last_success_and_plan() {
        let mut status = Status { running_since: Some(at(100)), ..Status::default() };
        let findings = [(Code::Ignored, 2)].into();
        let cut = Shift::new(&WorkloadId::default(), 3, Resource::Cpu, Quantity::millis(-500));
        let prices = Prices { per_core_month: 20.0, per_gib_month: 2.0, currency: "USD".into() };
        let held = [(Code::Hpa, Totals::of([cut], Some(&prices)))].into();
        status.finish(
            Some(Summary {
                succeeded: true,
                changes: 3,
                findings,
                open_pull_requests: 1,
                regressions: 4,
                held,
                ..Summary::default()
            }),
            at(110),
        );
        status.running_since = Some(at(200));
        status.finish(None, at(202));
        let metrics = status.metrics();
        for sample in [
            "runs_total{result=\"success\"} 1",
            "runs_total{result=\"failure\"} 1",
            "last_success_timestamp_seconds 110",
            "last_run_duration_seconds 2.0",
            "changes 3",
            "findings{code=\"ignored\"} 2",
            "findings{code=\"ambiguous\"} 0",
            "open_pull_requests 1",
            "regressions 4",
            "held_cores{code=\"hpa\",direction=\"freed\"} 1.5",
            "held_monthly_cost{code=\"hpa\"} -30.0",
        ] {
            assert!(metrics.contains(&format!("\nrightsizer_{sample}\n")), "no {sample} in\n{metrics}");
        }
    }

    #[test]
    fn only_a_run_past_its_deadline_is_unhealthy() {
        let (mut status, deadline) = (Status::default(), SignedDuration::from_secs(60));
        status.running_since = Some(at(0));
        assert!(status.is_healthy(deadline, at(60)) && !status.is_healthy(deadline, at(61)));
        status.finish(None, at(70));
        assert!(status.is_healthy(deadline, at(1000)));
    }
}
