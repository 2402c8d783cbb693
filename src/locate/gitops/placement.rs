//! Which cluster and which environment each candidate is for, so far as that is known before any is rendered.

use std::collections::{BTreeSet, HashMap, HashSet};

use crate::config::Config;
use crate::deployers::Candidate;
use crate::model::{App, Cluster, Deployer, Destination, RepoPath};

/// Each candidate comes with whether it is live.
pub fn place(candidates: &mut [(bool, Candidate)], config: &Config, clusters: &[Cluster]) {
    mark_other_clusters(candidates, &rooted_environments(config, clusters));
    name_homes(candidates, clusters);
    for (_, Candidate { app, environment, .. }) in candidates {
        let clusters = Vec::from_iter(app.cluster_names());
        // A root may also deploy to a cluster that is not its environment's.
        let is_within = |name: &&String| {
            let settings = config.environments.get(*name).filter(|each| !each.clusters.is_empty());
            settings.is_none_or(|settings| clusters.iter().all(|cluster| settings.has_cluster(cluster)))
        };
        let of_root = app.chains.iter().find_map(|chain| chain.root_of.as_ref()).filter(is_within).cloned();
        let selected = || config.environment_of(&clusters, app.namespace.as_deref(), &app.paths()).cloned();
        *environment = of_root.clone().or_else(selected);
        app.environment = of_root;
    }
}

fn is_declared((is_live, candidate): &(bool, Candidate)) -> bool {
    !is_live && candidate.app.chains.iter().all(|chain| chain.root_of.is_none())
}

/// Those whose roots are installed on the clusters that were read. There are none unless each cluster has one.
fn rooted_environments<'a>(config: &'a Config, clusters: &'a [Cluster]) -> BTreeSet<&'a String> {
    let of = |cluster: &'a Cluster| {
        let rooted = config.environments_on(cluster.label()).filter(|(_, it)| !it.roots.is_empty());
        let own = Vec::from_iter(rooted.map(|(name, _)| name));
        (!own.is_empty()).then_some(own)
    };
    clusters.iter().map(of).collect::<Option<Vec<_>>>().into_iter().flatten().flatten().collect()
}

/// Each cluster runs its own Flux, and their objects share names. Where a Kustomization that is live, or comes from a
/// root of a `rooted` environment, has another path than its namesake in git, that one and all that is declared with it
/// belong to another cluster.
fn mark_other_clusters(candidates: &mut [(bool, Candidate)], rooted: &BTreeSet<&String>) {
    let is_rooted = |app: &App| app.chains.iter().flat_map(|chain| &chain.root_of).any(|name| rooted.contains(name));
    let mut live: HashMap<&Deployer, HashSet<&str>> = HashMap::new();
    for (_, Candidate { app, .. }) in candidates.iter().filter(|(is_live, each)| *is_live || is_rooted(&each.app)) {
        for deployer in app.deployers.iter().filter(|each| each.kind_and_name().0 == Deployer::FLUX_KUSTOMIZATION) {
            live.entry(deployer).or_default().insert(&app.id);
        }
    }
    let is_contradicted =
        |app: &App| app.deployers.iter().any(|each| live.get(each).is_some_and(|ids| !ids.contains(app.id.as_str())));
    let contradicted = candidates.iter().filter(|(_, each)| is_contradicted(&each.app));
    let homes: HashSet<RepoPath> = contradicted.map(|(_, each)| each.home()).collect();
    for each in candidates {
        each.1.is_for_another_cluster = is_declared(each) && homes.contains(&each.1.home());
    }
}

/// A directory describes a cluster if that cluster, and no other, runs a deployer that only this directory declares.
fn name_homes(candidates: &mut [(bool, Candidate)], clusters: &[Cluster]) {
    let mut homes: HashMap<_, BTreeSet<RepoPath>> = HashMap::new();
    for (_, each) in candidates.iter().filter(|each| is_declared(each)) {
        homes.entry((&each.app.deployers, &each.app.id)).or_default().insert(each.home());
    }
    let mut claims: HashMap<RepoPath, BTreeSet<String>> = HashMap::new();
    for (_, Candidate { app, .. }) in candidates.iter() {
        let home = homes.get(&(&app.deployers, &app.id)).filter(|all| all.len() == 1).and_then(BTreeSet::first);
        let named = app.live_on().filter(|label| clusters.iter().any(|each| each.name.as_deref() == Some(*label)));
        if let Some(home) = home {
            claims.entry(home.clone()).or_default().extend(named.map(str::to_owned));
        }
    }
    for chain in candidates.iter_mut().filter(|each| is_declared(each)).flat_map(|(_, each)| &mut each.app.chains) {
        if let ([Destination::Own(name @ None)], Some(claims)) = (&mut chain.destinations[..], claims.get(&chain.home))
        {
            *name = claims.first().filter(|_| claims.len() == 1).cloned();
        }
    }
}
