//! Reads usage history through Prometheus's query API. It only ever reads.

mod answer;
mod client;
mod flags;
mod owners;
mod query;
mod series;

use jiff::{SignedDuration, Timestamp};

use crate::model::{Cluster, Topic, Unreadable};

pub use flags::{PrometheusFlags, PrometheusServer};
pub use query::{Queried, query};
pub use series::{ClusterSeries, ContainerSeries, Sample, percentile};

/// Gives the cluster its history, in place of any that a snapshot had. A fault becomes a gap, which holds every fall.
pub fn observe(server: &PrometheusServer, cluster: &mut Cluster, namespaces: &[String], now: Timestamp) {
    let read = Vec::from_iter(cluster.namespaces.iter().flatten().cloned());
    let namespaces = if namespaces.is_empty() { &read[..] } else { namespaces };
    let (usage, fault) = match query(server, namespaces, now, SignedDuration::ZERO) {
        Ok(Queried { series, incomplete }) => (series.summary(now), incomplete),
        Err(error) => (Vec::new(), Some(format!("{error:#}"))),
    };
    cluster.usage = usage;
    cluster.unreadable.retain(|gap| gap.topic != Topic::Usage);
    let gap = |reason| Unreadable { topic: Topic::Usage, namespace: None, reason, forbidden: false };
    cluster.unreadable.extend(fault.map(gap));
}
