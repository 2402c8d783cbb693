//! What the scheduler knows of its runs, as health and as Prometheus metrics. Pure.

use std::collections::BTreeMap;

use jiff::{SignedDuration, Timestamp};

use crate::model::Code;

/// What one run came to.
#[derive(Clone, Debug, Default)]
pub struct Summary {
    /// Whether a single `run` would have exited 0.
    pub succeeded: bool,
    pub changes: usize,
    pub findings: BTreeMap<Code, usize>,
    pub open_pull_requests: usize,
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
        let plain = |value: Option<f64>| value.map(|value| (String::new(), value)).into_iter().collect::<Vec<_>>();
        let seconds = |time: Option<Timestamp>| plain(Some(time.map_or(0, Timestamp::as_second) as f64));
        let summary = self.last_summary.as_ref();
        let runs = [("success", self.successes), ("failure", self.failures)];
        let runs = runs.map(|(result, count)| (format!("{{result=\"{result}\"}}"), count as f64)).to_vec();
        // Every code is given, so that a series falls to zero instead of ending.
        let findings = Code::ALL.iter().filter_map(|code| {
            let count = summary?.findings.get(code).copied().unwrap_or_default();
            Some((format!("{{code=\"{}\"}}", code.name()), count as f64))
        });
        let duration = plain(self.last_duration.map(|duration| duration.as_secs_f64()));
        let changes = plain(summary.map(|summary| summary.changes as f64));
        let open = plain(summary.map(|summary| summary.open_pull_requests as f64));
        [
            family("runs_total", "Runs that have ended.", runs),
            family("running", "1 during a run.", plain(Some(u8::from(self.running_since.is_some()).into()))),
            family("last_success_timestamp_seconds", "When a run last succeeded, or 0.", seconds(self.last_success)),
            family("next_run_timestamp_seconds", "When the next run is due.", seconds(self.next_run)),
            family("last_run_duration_seconds", "How long the last run took.", duration),
            family("changes", "Changes in the last plan.", changes),
            family("findings", "Findings in the last plan.", findings.collect()),
            family("open_pull_requests", "The bot's open pull requests after the last plan.", open),
        ]
        .concat()
    }
}

fn family(name: &str, help: &str, samples: Vec<(String, f64)>) -> String {
    let kind = if name.ends_with("_total") { "counter" } else { "gauge" };
    let samples: String =
        samples.iter().map(|(labels, value)| format!("rightsizer_{name}{labels} {value}\n")).collect();
    format!("# HELP rightsizer_{name} {help}\n# TYPE rightsizer_{name} {kind}\n{samples}")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn at(second: i64) -> Timestamp {
        Timestamp::from_second(second).unwrap()
    }

    #[test]
    fn a_failed_run_leaves_the_last_success_and_plan() {
        let mut status = Status { running_since: Some(at(100)), ..Status::default() };
        let findings = [(Code::Ignored, 2)].into();
        status.finish(Some(Summary { succeeded: true, changes: 3, findings, open_pull_requests: 1 }), at(110));
        status.running_since = Some(at(200));
        status.finish(None, at(202));
        let metrics = status.metrics();
        for sample in [
            "runs_total{result=\"success\"} 1",
            "runs_total{result=\"failure\"} 1",
            "last_success_timestamp_seconds 110",
            "last_run_duration_seconds 2",
            "changes 3",
            "findings{code=\"ignored\"} 2",
            "findings{code=\"ambiguous\"} 0",
            "open_pull_requests 1",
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
