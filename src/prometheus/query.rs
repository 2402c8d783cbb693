//! The queries for one cluster's history. They are split by time, so their number does not depend on the workloads.

use std::collections::HashMap;
use std::sync::{Mutex, PoisonError};

use anyhow::{Context, Result, bail};
use jiff::{SignedDuration, Timestamp};
use rayon::prelude::*;

use super::answer::{Measured, TimeSeries};
use super::client::{Query, QueryClient};
use super::flags::PrometheusServer;
use super::owners::{OWNER_SERIES, Owners};
use super::series::{ClusterSeries, ContainerSeries, DAY, Samples, end_of_hour};
use crate::log;
use crate::model::{MEMORY_WINDOW, WEEK, WorkloadId};

/// Keeps the server busy while an answer is parsed, and leaves it room for dashboards and alerts.
const QUERIES_AT_ONCE: usize = 2;
const WORKING_SET: &str = "container_memory_working_set_bytes";

/// One of cAdvisor's measurements.
struct UsageMetric {
    /// `{}` stands for the label matchers.
    expression: &'static str,
    samples: fn(&mut ContainerSeries) -> &mut Samples,
    /// From Prometheus's unit to that of the samples.
    convert: fn(f64) -> f64,
    days_per_query: i64,
}

const METRICS: [UsageMetric; 3] = [
    UsageMetric {
        expression: "rate(container_cpu_usage_seconds_total{}[5m])",
        samples: |series| &mut series.millicores,
        convert: |cores| (cores * 1e3).round(),
        days_per_query: 1,
    },
    UsageMetric {
        // A bare gauge would skip the samples between two steps.
        expression: "max_over_time(container_memory_working_set_bytes{}[1h])",
        samples: |series| &mut series.mebibytes,
        convert: |bytes| (bytes / 1_048_576.0).ceil(),
        days_per_query: 7,
    },
    UsageMetric {
        expression: "rate(container_cpu_cfs_throttled_periods_total{}[1h]) \
                     / (rate(container_cpu_cfs_periods_total{}[1h]) > 0) > 0",
        samples: |series| &mut series.throttled_percent,
        convert: |share| (share * 100.0).round(),
        days_per_query: 7,
    },
];

pub struct Queried {
    pub series: ClusterSeries,
    /// Why samples may be missing, and what to try.
    pub incomplete: Option<String>,
}

/// Enough for a summary at `until`, and at any time in the `earlier` span before it. No namespaces means all.
pub fn query(
    server: &PrometheusServer,
    namespaces: &[String],
    until: Timestamp,
    earlier: SignedDuration,
) -> Result<Queried> {
    let read = || -> Result<Queried> {
        let client = QueryClient::new(server)?;
        let reader = SeriesReader { client: &client, server, namespaces, end: end_of_hour(until), earlier };
        let series = rayon::ThreadPoolBuilder::new().num_threads(QUERIES_AT_ONCE).build()?.install(|| reader.read())?;
        let words = |cause| format!("{server} may have left samples out: {cause}; check the stores behind it");
        Ok(Queried { series, incomplete: client.incomplete.get().map(words) })
    };
    read().with_context(|| format!("cannot read {server}"))
}

struct SeriesReader<'a> {
    client: &'a QueryClient<'a>,
    server: &'a PrometheusServer,
    namespaces: &'a [String],
    end: i64,
    earlier: SignedDuration,
}

/// What the answers so far add up to.
#[derive(Default)]
struct Gathered {
    series: ClusterSeries,
    has_use: bool,
    /// Of a pod whose owner is known.
    has_owned_use: bool,
}

impl SeriesReader<'_> {
    fn read(&self) -> Result<ClusterSeries> {
        let owners = self.owners()?;
        let workloads = owners.workloads();
        let queries: Vec<_> = METRICS.iter().flat_map(|it| self.queries(it).map(move |query| (it, query))).collect();
        let (gathered, progress) =
            (Mutex::new(Gathered::default()), log::progress("Reading Prometheus", queries.len()));
        queries.par_iter().try_for_each(|(metric, query)| {
            let answer = self.client.ask(query)?;
            progress.inc(1);
            let mut gathered = gathered.lock().unwrap_or_else(PoisonError::into_inner);
            answer.into_iter().try_for_each(|series| self.add(&mut gathered, &workloads, metric, series))
        })?;
        let Gathered { series, has_use, has_owned_use } = gathered.into_inner().unwrap_or_else(PoisonError::into_inner);
        if has_use && !has_owned_use {
            bail!("it has no `kube_pod_owner` for any pod's use; have it scrape kube-state-metrics");
        }
        if !has_use && (self.namespaces.is_empty() || !self.has_any_use()?) {
            bail!("it has no `{WORKING_SET}`; check the selector and the tenant, and that it scrapes the kubelets");
        }
        Ok(series)
    }

    /// Over the whole span, since each rollout renames the pods.
    fn owners(&self) -> Result<Owners> {
        let matchers = self.matchers("owner_is_controller!=\"false\"");
        let mut queries = Vec::new();
        for (start, end) in self.spans(self.end - (MEMORY_WINDOW + self.earlier).as_secs(), WEEK.as_secs()) {
            for (kind, metric, label) in OWNER_SERIES {
                let seen = format!("max_over_time({metric}{matchers}[{}s])", end - start);
                let expression = format!("max by (namespace, {label}, owner_kind, owner_name) ({seen})");
                queries.push((kind, Query { expression, end, range: None }));
            }
        }
        let owners = Mutex::new(Owners::default());
        queries.par_iter().try_for_each(|(kind, query)| {
            let answer = self.client.ask(query)?;
            let mut owners = owners.lock().unwrap_or_else(PoisonError::into_inner);
            answer.into_iter().for_each(|series| owners.add(kind, series.metric));
            anyhow::Ok(())
        })?;
        Ok(owners.into_inner().unwrap_or_else(PoisonError::into_inner))
    }

    fn queries(&self, metric: &UsageMetric) -> impl Iterator<Item = Query> + use<> {
        // No container is the whole pod, and `POD` is its sandbox.
        let each = metric.expression.replace("{}", &self.matchers("container!=\"\",container!=\"POD\""));
        // A sum would count a kubelet that is scraped twice as double the use.
        let expression = format!("max by (namespace, pod, container) ({each})");
        let mut empty = ContainerSeries::new(self.end, self.earlier);
        let &mut Samples { start, step, .. } = (metric.samples)(&mut empty);
        let spans = self.spans(start, metric.days_per_query * DAY);
        spans.map(move |(start, end)| Query { expression: expression.clone(), end, range: Some((start + step, step)) })
    }

    /// From `start` to the end, in pieces of at most `length`.
    fn spans(&self, start: i64, length: i64) -> impl Iterator<Item = (i64, i64)> + use<> {
        let end = self.end;
        (start..end).step_by(length as usize).map(move |start| (start, (start + length).min(end)))
    }

    fn matchers(&self, own: &str) -> String {
        let namespaces = (!self.namespaces.is_empty()).then(|| format!("namespace=~{:?}", self.namespaces.join("|")));
        let all = [own.to_owned()].into_iter().chain(namespaces).chain(self.server.matchers.iter().cloned());
        format!("{{{}}}", Vec::from_iter(all).join(","))
    }

    /// An empty namespace is no fault, but a selector that matches nothing is.
    fn has_any_use(&self) -> Result<bool> {
        let expression = format!("count(max_over_time({WORKING_SET}{{{}}}[2h]))", self.server.matchers.join(","));
        Ok(!self.client.ask(&Query { expression, end: self.end, range: None })?.is_empty())
    }

    fn add(
        &self,
        gathered: &mut Gathered,
        workloads: &HashMap<(&str, &str), Vec<WorkloadId>>,
        metric: &UsageMetric,
        TimeSeries { metric: labels, values }: TimeSeries,
    ) -> Result<()> {
        if let Some((_, Measured(wrong))) = values.iter().find(|(_, it)| it.0 < 0.0 || it.0.is_infinite()) {
            bail!(
                "it gives {wrong} as a use of pod `{}/{}`; check what writes its series",
                labels.namespace,
                labels.object
            );
        }
        gathered.has_use = true;
        let Some(workloads) = workloads.get(&(labels.namespace.as_str(), labels.object.as_str())) else {
            return Ok(());
        };
        gathered.has_owned_use = true;
        for workload in workloads {
            let containers = gathered.series.0.entry(workload.clone()).or_default();
            let series = containers.entry(labels.container.clone());
            let samples = (metric.samples)(series.or_insert_with(|| ContainerSeries::new(self.end, self.earlier)));
            for (time, Measured(amount)) in values.iter().filter(|(_, it)| !it.0.is_nan()) {
                samples.raise(*time as i64, (metric.convert)(*amount) as u32);
            }
        }
        Ok(())
    }
}
