//! Reads Kubernetes objects, live or rendered, into an [`Inventory`].

mod autopilot;
mod autoscaling;
mod capacity;
mod deployer;
mod fields;
mod heap;
mod kinds;
mod operated;
mod pod;
mod recommender;
#[cfg(test)]
mod tests;
mod update;
mod workload;

use serde_json::{Value, json};

use self::fields::{KubeObject, text};
use self::heap::ConfigMaps;
use super::{Inventory, Topic};
use crate::shapes;

pub use autopilot::AUTOPILOT_ANNOTATION;
pub use autoscaling::{HPA_METRICS_ANNOTATION, LAST_APPLIED_ANNOTATION, PAUSE_ANNOTATIONS};
pub use deployer::{
    DEPLOYER_ANNOTATIONS, DEPLOYER_LABELS, SKIP_ANNOTATIONS, SKIP_RECONCILE_ANNOTATION, deployers_of, skipped_by_flux,
};
pub use heap::HEAPS_FIELD;
pub use kinds::{GroupKind, kinds, saved_spec, topic_of};
pub use workload::{IGNORE_ANNOTATION, KNATIVE_SERVICE_LABEL, sizes_of};

/// Marks an Argo CD or Flux object from which a saved snapshot withheld text, so that it may not render as it does live.
pub const WITHHELD_ANNOTATION: &str = "rightsizer.dev/withheld";

impl Inventory {
    /// Also returns each object that could not be read, and why. A heap may be set in a ConfigMap among `objects`.
    pub fn from_objects(objects: &[Value], default_namespace: Option<&str>) -> (Self, Vec<String>) {
        let config_maps = ConfigMaps::among(objects, default_namespace);
        let mut inventory = Self::default();
        let results = objects.iter().map(|object| inventory.read(object, default_namespace, &config_maps));
        let problems = results.filter_map(Result::err).collect();
        for canary in objects.iter().filter(|it| shapes::group_and_kind(it) == ("flagger.app", "Canary")) {
            let target = KubeObject::new(canary, default_namespace).referent(&canary["spec"]["targetRef"]);
            inventory.workloads.iter_mut().filter(|it| it.id == target).for_each(|it| it.has_canary = true);
        }
        (inventory, problems)
    }

    /// Adds an object whole or not at all. Kinds that say nothing about sizes are passed over.
    pub fn add(&mut self, object: &Value, default_namespace: Option<&str>) -> Result<(), String> {
        self.read(object, default_namespace, &ConfigMaps::default())
    }

    pub fn extend(&mut self, other: Self) {
        let Self {
            workloads,
            vpas,
            checkpoints,
            recommenders,
            pods,
            oom_kills,
            evictions,
            scalers,
            limit_ranges,
            quotas,
            default_priorities,
            nodes,
            gitops,
        } = other;
        self.workloads.extend(workloads);
        self.vpas.extend(vpas);
        self.checkpoints.extend(checkpoints);
        self.recommenders.extend(recommenders);
        self.pods.extend(pods);
        self.oom_kills.extend(oom_kills);
        self.evictions.extend(evictions);
        self.scalers.extend(scalers);
        self.limit_ranges.extend(limit_ranges);
        self.quotas.extend(quotas);
        self.default_priorities.extend(default_priorities);
        self.nodes.extend(nodes);
        self.gitops.extend(gitops);
    }

    fn read(&mut self, value: &Value, default_namespace: Option<&str>, maps: &ConfigMaps) -> Result<(), String> {
        let Some(topic) = topic_of(value) else { return Ok(()) };
        let object = KubeObject::new(value, default_namespace);
        self.push(topic, &object, maps).map_err(|cause| format!("{}: {cause}", object.id))
    }

    fn push(&mut self, topic: Topic, object: &KubeObject, config_maps: &ConfigMaps) -> Result<(), String> {
        match topic {
            Topic::Vpas => self.vpas.push(autoscaling::vpa(object)?),
            Topic::Checkpoints => self.checkpoints.push(autoscaling::checkpoint(object)?),
            Topic::Workloads if shapes::of(object.value).is_none() => {
                for (workload, scaler) in operated::workloads(object, config_maps)? {
                    self.workloads.push(workload);
                    self.scalers.extend(scaler);
                }
            }
            Topic::Workloads => {
                let read = shapes::of(object.value).map(|shape| workload::workload(object, shape, config_maps));
                self.workloads.extend(read.transpose()?.flatten());
                self.recommenders.extend(recommender::recommenders(object));
            }
            Topic::Pods => {
                let (running, kills) = (pod::running(object)?, pod::oom_kills(object)?);
                self.pods.extend(running);
                self.oom_kills.extend(kills);
                self.evictions.extend(pod::eviction(object));
            }
            Topic::Scalers => self.scalers.push(autoscaling::scaler(object)),
            Topic::LimitRanges => self.limit_ranges.push(capacity::limit_range(object)?),
            Topic::Quotas => self.quotas.push(capacity::quota(object)?),
            Topic::PriorityClasses => self.default_priorities.extend(capacity::default_priority(object)),
            Topic::Nodes => self.nodes.push(capacity::node(object)?),
            Topic::GitOps => self.gitops.push(gitops(object)),
            Topic::Usage | Topic::Unknown => {}
        }
        Ok(())
    }
}

/// Drops nearly all of the status, and the bookkeeping, which are most of such an object's size.
fn gitops(object: &KubeObject) -> Value {
    let KubeObject { id, value } = object;
    let mut metadata = json!({"name": id.name});
    if !id.namespace.is_empty() {
        metadata["namespace"] = json!(id.namespace);
    }
    let annotations = [DEPLOYER_ANNOTATIONS, &[WITHHELD_ANNOTATION]].concat();
    for (field, keys) in [("labels", DEPLOYER_LABELS), ("annotations", &annotations)] {
        for key in keys {
            if let Some(entry) = value["metadata"][field].get(key) {
                metadata[field][key] = entry.clone();
            }
        }
    }
    if let Some(owners) = value["metadata"].get("ownerReferences") {
        metadata["ownerReferences"] = owners.clone();
    }
    let mut kept =
        json!({"apiVersion": text(&value["apiVersion"]), "kind": id.kind, "metadata": metadata, "spec": value["spec"]});
    if let Some(namespace) = value["status"].get("controllerNamespace") {
        kept["status"] = json!({"controllerNamespace": namespace});
    }
    kept
}
