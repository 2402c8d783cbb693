//! Scores a container's requests against what it then used.

use jiff::Timestamp;
use serde::Serialize;

use crate::model::units::{days, later, unit};
use crate::model::{Amounts, Resource};
use crate::prometheus::{ContainerSeries, Sample};

/// A container's samples from the first midnight to the last, with the highest of its clusters.
pub fn used(clusters: &[&ContainerSeries], resource: Resource, (from, to): (Timestamp, Timestamp)) -> Vec<Sample> {
    let each = clusters.iter().map(|series| match resource {
        Resource::Cpu => &series.millicores,
        Resource::Memory => &series.mebibytes,
    });
    let each = each.map(|samples| samples.before(to.as_second(), to.duration_since(from)).to_vec());
    each.reduce(|most, next| most.into_iter().zip(next).map(|(a, b)| a.max(b)).collect()).unwrap_or_default()
}

/// The request on each day, in the unit of the samples. One that is unset reserves nothing.
pub fn daily(steps: &[(Timestamp, Amounts)], resource: Resource, (from, to): (Timestamp, Timestamp)) -> Vec<f64> {
    let on = |day: i64| {
        let request = steps.iter().rfind(|(at, _)| *at <= later(from, days(day))).and_then(|(_, it)| it[resource]);
        request.unwrap_or_default().nanos() as f64 / unit(resource).nanos() as f64
    };
    (0..to.duration_since(from).as_hours() / 24).map(on).collect()
}

/// What one way of setting requests comes to, over any number of containers.
#[derive(Clone, Copy, Default)]
pub struct Score {
    millicores: f64,
    mebibytes: f64,
    /// Those above the request, and all of them.
    cpu_samples: (usize, usize),
    memory_days: (usize, usize),
}

#[derive(Clone, Copy, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Figures {
    /// Averages over the days, for all replicas.
    pub cores: f64,
    pub gibibytes: f64,
    pub cpu_over_percent: f64,
    pub memory_over_percent: f64,
}

impl Score {
    pub fn add(&mut self, resource: Resource, used: &[Sample], requests: &[f64], replicas: u32) {
        let count = requests.len().max(1);
        let reserved = requests.iter().sum::<f64>() / count as f64 * f64::from(replicas);
        *(if resource == Resource::Cpu { &mut self.millicores } else { &mut self.mebibytes }) += reserved;
        for (day, request) in used.chunks((used.len() / count).max(1)).zip(requests) {
            let over = day.iter().flatten().filter(|it| f64::from(it.get()) > *request).count();
            let all = day.iter().flatten().count();
            match resource {
                Resource::Cpu => self.cpu_samples = (self.cpu_samples.0 + over, self.cpu_samples.1 + all),
                Resource::Memory => {
                    self.memory_days = (self.memory_days.0 + over.min(1), self.memory_days.1 + all.min(1))
                }
            }
        }
    }

    pub fn figures(self) -> Figures {
        let rounded = |number: f64| (number * 100.0).round() / 100.0;
        let percent = |(over, all): (usize, usize)| rounded(100.0 * over as f64 / all.max(1) as f64);
        Figures {
            cores: rounded(self.millicores / 1000.0),
            gibibytes: rounded(self.mebibytes / 1024.0),
            cpu_over_percent: percent(self.cpu_samples),
            memory_over_percent: percent(self.memory_days),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::Quantity;

    #[test]
    fn a_request_counts_from_its_midnight_and_a_day_without_samples_is_not_judged() {
        let day = |count| Timestamp::UNIX_EPOCH + days(count);
        let request = |millis| Amounts { cpu: Some(Quantity::millis(millis)), memory: None };
        let steps = [(day(0), request(900)), (day(1), request(300)), (day(3), request(1))];
        let requests = daily(&steps, Resource::Cpu, (day(0), day(3)));
        assert_eq!(requests, [900.0, 300.0, 300.0]);

        let (mut score, used) = (Score::default(), [400, 400, 300, 400, 0, 0].map(std::num::NonZeroU32::new));
        Resource::ALL.into_iter().for_each(|resource| score.add(resource, &used, &requests, 2));
        let Figures { cores, gibibytes, cpu_over_percent, memory_over_percent } = score.figures();
        assert_eq!([cores, gibibytes, cpu_over_percent, memory_over_percent], [1.0, 0.98, 25.0, 50.0]);
    }
}
