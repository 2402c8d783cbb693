//! Reads a cluster through its API server: one paged list per kind, or per kind and named namespace.

mod api;
mod capabilities;
mod connect;
mod kinds;

use std::collections::BTreeSet;

use anyhow::{Context, Result, bail};
use futures::{StreamExt, TryStreamExt, stream};
use serde_json::Value;

use super::collector::Collector;
use super::items;
use crate::log;
use crate::model::{self, Cluster, Topic, Unreadable};
use api::{ApiClient, ApiFailure};
use kinds::Served;

pub use connect::context_names;

/// Hides the round trips, and stays well inside one client's share of the server.
const LISTS_AT_ONCE: usize = 4;

/// OpenShift gives it to each pod of a DeploymentConfig.
const DEPLOYMENT_CONFIG_ANNOTATION: &str = "openshift.io/deployment-config.name";

const NO_CRD: &str = "the cluster has no VerticalPodAutoscaler CRD; install VPA's CRDs and its recommender \
    (https://github.com/kubernetes/autoscaler/tree/master/vertical-pod-autoscaler), or size from usage history with `--prometheus`";

/// What must be readable for a cluster to count as read.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Required {
    Vpas,
    /// For one of several clusters, which may be a hub that only runs Argo CD.
    VpasOrArgoCd,
    /// For setting up, which comes before VPA is installed.
    Anything,
    /// Beside Prometheus, a cluster need never have VPA.
    NoVpas,
}

pub(super) fn read<S: Collector>(context: Option<&str>, namespaces: &[String], need: Required) -> Result<(Cluster, S)> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let result = runtime.block_on(async {
        let api = connect::connect(context).await?;
        let namespaces = namespaces.iter().cloned().collect();
        let read = read_all(&api, namespaces, need).await;
        let (cluster, objects) = read.with_context(|| format!("the API server at {}", api.server))?;
        anyhow::Ok((Cluster { capabilities: capabilities::read(&api).await, ..cluster }, objects))
    });
    // Dropping the runtime would wait for a credential plugin that hangs.
    runtime.shutdown_background();
    result
}

/// One list to make. No namespace means the whole cluster.
type ListRequest = (Served, Option<String>);

/// The outcome of any number of lists.
#[derive(Default)]
struct Listed<S> {
    objects: S,
    gaps: Vec<Unreadable>,
    /// Each kind that is wanted on demand, with its namespace if it has one.
    referenced: BTreeSet<(String, Option<String>)>,
    /// The same, of the kinds that only a pod refers to.
    running: BTreeSet<(String, Option<String>)>,
}

async fn read_all<S: Collector>(api: &ApiClient, namespaces: BTreeSet<String>, need: Required) -> Result<(Cluster, S)> {
    let served = kinds::discover(api).await?;
    let (vpas, others): (Vec<_>, Vec<_>) = served.into_iter().partition(|served| served.kind.topic == Topic::Vpas);
    let mut listed = Listed::<S>::default();
    let jobs =
        |kinds: &[Served]| kinds.iter().flat_map(|served| scopes(served, &namespaces)).collect::<Vec<ListRequest>>();

    listed.run(api, jobs(&vpas)).await?;
    let is_hub = need == Required::VpasOrArgoCd && others.iter().any(|served| served.kind.kind == "Application");
    if vpas.is_empty() && need != Required::NoVpas && !is_hub {
        listed.gaps.push(Unreadable { topic: Topic::Vpas, namespace: None, reason: NO_CRD.into(), forbidden: false });
    }
    if let Some(gap) = listed.gaps.iter_mut().find(|gap| gap.forbidden && gap.namespace.is_none()) {
        gap.reason += ", or name the namespaces to read with `--namespace`";
    }
    if let Some(gap) =
        listed.lacks_all_vpas(&namespaces).filter(|_| matches!(need, Required::Vpas | Required::VpasOrArgoCd))
    {
        bail!("{}", gap.reason);
    }
    listed.run(api, jobs(&others)).await?;
    listed.run(api, listed.follow_ups(need)).await?;

    let namespaces = (!namespaces.is_empty()).then_some(namespaces);
    Ok((
        Cluster { server: Some(api.url.clone()), unreadable: listed.gaps, namespaces, ..Cluster::default() },
        listed.objects,
    ))
}

/// Argo CD's and Flux's objects live in namespaces of their own, so they are always asked for everywhere.
fn scopes(served: &Served, namespaces: &BTreeSet<String>) -> Vec<ListRequest> {
    if namespaces.is_empty() || matches!(served.kind.topic, Topic::Nodes | Topic::GitOps) {
        return vec![(served.clone(), None)];
    }
    namespaces.iter().map(|namespace| (served.clone(), Some(namespace.clone()))).collect()
}

impl<S: Collector> Listed<S> {
    async fn run(&mut self, api: &ApiClient, jobs: Vec<ListRequest>) -> Result<(), ApiFailure> {
        let progress = log::progress("Reading the cluster", jobs.len());
        let mut lists = stream::iter(&jobs).map(|job| Self::list(api, job)).buffered(LISTS_AT_ONCE);
        while let Some(mut list) = lists.try_next().await? {
            self.objects.append(list.objects);
            self.gaps.append(&mut list.gaps);
            self.referenced.append(&mut list.referenced);
            self.running.append(&mut list.running);
            progress.inc(1);
        }
        Ok(())
    }

    /// Part of a list would pass for all of it, so a list that fails yields a gap and no objects.
    async fn list(api: &ApiClient, (served, namespace): &ListRequest) -> Result<Self, ApiFailure> {
        let take = |listed: &mut Self, item| {
            listed.take(served.kind.topic, &items::typed(item, &served.api_version, served.kind.kind));
        };
        match api.list(&served.path(namespace.as_deref()), take).await {
            Err(failure) if !failure.is_general() => {
                Ok(Self { gaps: vec![gap(served, namespace.as_deref(), &failure)], ..Self::default() })
            }
            done => done,
        }
    }

    fn take(&mut self, topic: Topic, object: &Value) {
        let namespace = object["metadata"]["namespace"].as_str().map(str::to_owned);
        if let (Some(kind), Some(namespace)) = (object["spec"]["workloadRef"]["kind"].as_str(), &namespace) {
            self.referenced.insert((kind.to_owned(), Some(namespace.clone())));
        }
        if object["spec"]["targetRef"]["kind"] == "DeploymentConfig" && namespace.is_some() {
            self.referenced.insert(("DeploymentConfig".to_owned(), namespace.clone()));
        }
        if topic == Topic::Pods && object["metadata"]["annotations"][DEPLOYMENT_CONFIG_ANNOTATION].is_string() {
            self.running.insert(("DeploymentConfig".to_owned(), namespace.clone()));
        }
        let selected = object["spec"]["scopeSelector"]["matchExpressions"].as_array().into_iter().flatten();
        let listed = object["spec"]["scopes"].as_array().into_iter().flatten();
        if selected.map(|scope| &scope["scopeName"]).chain(listed).any(|scope| scope == "PriorityClass") {
            self.referenced.insert(("PriorityClass".to_owned(), None));
        }
        if let Err(reason) = self.objects.take(object) {
            self.gaps.push(Unreadable { topic, namespace, reason, forbidden: false });
        }
    }

    /// Without any VPA list, there is nothing to plan from.
    fn lacks_all_vpas(&self, namespaces: &BTreeSet<String>) -> Option<&Unreadable> {
        let lacks = |namespace: Option<&String>| self.gaps.iter().find(|gap| gap.namespace.as_ref() == namespace);
        let lacks_each = namespaces.iter().all(|namespace| lacks(Some(namespace)).is_some());
        lacks(None).or(lacks(namespaces.first()).filter(|_| lacks_each))
    }

    fn follow_ups(&self, need: Required) -> Vec<ListRequest> {
        let job = |(name, namespace): &(String, Option<String>)| {
            Some((Served::builtin(model::kinds().find(|it| !it.is_listed && it.kind == name)?)?, namespace.clone()))
        };
        // Usage history sizes whatever runs, with no VPA to name it.
        let running = self.running.iter().filter(|it| need == Required::NoVpas && !self.referenced.contains(*it));
        self.referenced.iter().chain(running).filter_map(job).collect()
    }
}

fn gap(served: &Served, namespace: Option<&str>, failure: &ApiFailure) -> Unreadable {
    let place = namespace.map_or("across the cluster".to_owned(), |namespace| format!("in namespace `{namespace}`"));
    let reason = match failure {
        ApiFailure::Forbidden(user) => format!(
            "{} may not list `{served}` {place}; grant it `list` on `{}` in API group `\"{}\"` with a {}",
            user.as_ref().map_or("this account".to_owned(), |user| format!("`{user}`")),
            served.plural,
            served.kind.group,
            if namespace.is_some() { "Role" } else { "ClusterRole" },
        ),
        other => format!("the server did not list `{served}` {place}: {other}"),
    };
    let forbidden = matches!(failure, ApiFailure::Forbidden(_));
    Unreadable { topic: served.kind.topic, namespace: namespace.map(str::to_owned), reason, forbidden }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::model::Inventory;

    #[test]
    fn beside_prometheus_a_pod_has_its_deployment_config_listed() {
        let metadata =
            json!({"name": "web-1-a", "namespace": "shop", "annotations": {DEPLOYMENT_CONFIG_ANNOTATION: "web"}});
        let mut listed = Listed::<Inventory>::default();
        listed.take(Topic::Pods, &json!({"apiVersion": "v1", "kind": "Pod", "metadata": metadata}));
        let paths =
            |need| Vec::from_iter(listed.follow_ups(need).iter().map(|(it, within)| it.path(within.as_deref())));
        assert_eq!(paths(Required::NoVpas), ["/apis/apps.openshift.io/v1/namespaces/shop/deploymentconfigs"]);
        assert!(paths(Required::Vpas).is_empty());
    }
}
