//! Observes clusters, through their API servers or from snapshot files. It only ever reads.

mod collector;
mod items;
mod live;
mod select;
mod snapshot;

use anyhow::{Context, Result, anyhow};
use jiff::Timestamp;

use crate::evidence;
use crate::model::{BadInput, Cluster, Inventory, is_same_server};
use crate::prometheus::{self, PrometheusServer};
use collector::Collector;
use select::{ClusterChoice, ReadFrom};

pub use live::Required;
pub use select::{Access, is_among};
pub use snapshot::allowed_fields;

/// One cluster's outcome.
pub struct Attempt {
    pub name: Option<String>,
    /// Its context or files, for messages.
    pub source: String,
    pub is_live: bool,
    pub result: Result<Cluster>,
}

/// Every cluster that `access` selects. One that is down comes back as [`Cluster::down`], unless all are.
pub fn observe(access: &Access) -> Result<Vec<Cluster>> {
    let attempts = attempt(access, Required::Vpas)?;
    let any_read = attempts.iter().any(|attempt| attempt.result.is_ok());
    let mut clusters = Vec::new();
    let mut failures = Vec::new();
    for Attempt { name, source, is_live, result } in attempts {
        match result {
            Ok(cluster) => clusters.push(cluster),
            Err(error) if !is_live => return Err(error),
            Err(error) if any_read => clusters.push(Cluster::down(name, &format!("{source}: {error:#}"))),
            Err(error) => failures.push(error.context(format!("cannot read {source}"))),
        }
    }
    match failures.len() {
        0 => Ok(clusters),
        1 => Err(failures.remove(0)),
        _ => Err(anyhow!(failures.iter().map(|error| format!("{error:#}")).collect::<Vec<_>>().join("\n"))),
    }
}

/// Reads the clusters side by side, and tells how each went.
pub fn attempt(access: &Access, need: Required) -> Result<Vec<Attempt>> {
    let targets = select::targets(access, live::context_names)?;
    let servers = servers(access, &targets)?;
    let need = if need == Required::Vpas && targets.len() > 1 { Required::VpasOrArgoCd } else { need };
    // Threads of their own: they mostly wait, and each blocks on a runtime, which the caller's thread may not allow.
    Ok(std::thread::scope(|scope| {
        let spawn = |(target, server)| scope.spawn(move || read::<Inventory>(target, server, &access.namespaces, need));
        let readers: Vec<_> = targets.iter().zip(servers.iter().map(Option::as_ref)).map(spawn).collect();
        let results = readers.into_iter().map(|reader| reader.join().unwrap_or_else(|_| Err(anyhow!("it crashed"))));
        let attempts = targets.iter().zip(results).map(|(target, result)| {
            let server = result.as_ref().ok().and_then(|(cluster, _)| cluster.server.as_deref());
            let is_it = |url: &String| server.is_some_and(|own| is_same_server(own, url));
            let described = access.described.iter().find(|(_, url)| url.as_ref().is_some_and(is_it));
            let name = target.name.clone().or_else(|| described.map(|(name, _)| name.clone()));
            Attempt {
                source: target.source.to_string(),
                is_live: matches!(target.source, ReadFrom::Context(_)),
                result: result.map(|(cluster, objects)| {
                    let mut cluster = Cluster { name: name.clone(), objects, ..cluster };
                    evidence::forget_deleted(&mut cluster);
                    cluster
                }),
                name,
            }
        });
        attempts.collect()
    }))
}

/// A snapshot of the one cluster that `access` selects.
pub fn save(access: &Access, now: Timestamp) -> Result<snapshot::SavedSnapshot> {
    let targets = select::targets(access, live::context_names)?;
    let server = servers(access, &targets)?.pop().flatten();
    let save = |target| {
        read(target, server.as_ref(), &access.namespaces, Required::Vpas)
            .map(|(seen, items)| snapshot::save(seen, items, now))
    };
    match targets.as_slice() {
        [target @ ClusterChoice { source: ReadFrom::Files(_), .. }] => save(target),
        [target] => save(target).with_context(|| format!("cannot read {}", target.source)),
        several => {
            let names: Vec<&str> = several.iter().filter_map(|target| target.name.as_deref()).collect();
            let names = names.join(", ");
            Err(BadInput(format!("a snapshot holds one cluster; pick one of {names} with `--context`")).into())
        }
    }
}

/// The clusters that have a Prometheus, with nothing but their history.
pub fn history_only(access: &Access) -> Result<Vec<Cluster>> {
    let names = access.prometheus.clusters(access.cluster.as_deref())?;
    let observe = |(server, name): (Option<PrometheusServer>, Option<String>)| {
        let mut cluster = Cluster::unseen(name);
        prometheus::observe(&server?, &mut cluster, &access.namespaces, Timestamp::now());
        Some(cluster)
    };
    Ok(access.prometheus.servers(&names)?.into_iter().zip(names).filter_map(observe).collect())
}

fn servers(access: &Access, targets: &[ClusterChoice]) -> Result<Vec<Option<PrometheusServer>>> {
    access.prometheus.servers(&Vec::from_iter(targets.iter().map(|target| target.name.clone())))
}

/// What was and was not seen, and apart from that the objects.
fn read<S: Collector>(
    target: &ClusterChoice,
    server: Option<&PrometheusServer>,
    namespaces: &[String],
    need: Required,
) -> Result<(Cluster, S)> {
    let need = if server.is_some() { Required::NoVpas } else { need };
    let (mut cluster, objects) = match &target.source {
        ReadFrom::Files(paths) => snapshot::read(paths)?,
        ReadFrom::Context(context) => live::read(context.as_deref(), namespaces, need)?,
    };
    if let Some(server) = server {
        prometheus::observe(server, &mut cluster, namespaces, Timestamp::now());
    }
    let context = if let ReadFrom::Context(context) = &target.source { context.clone() } else { None };
    Ok((Cluster { name: target.name.clone(), context, ..cluster }, objects))
}
