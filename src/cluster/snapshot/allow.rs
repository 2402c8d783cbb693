//! The fields that a snapshot may hold. Whatever is not named here is left out.
//!
//! A mask is a tree of keys: `true` or null keeps a field whole, and a mask applies to each item of a list.

use std::collections::HashSet;

use serde_json::{Map, Value, json};

use crate::model::{
    AUTOPILOT_ANNOTATION, DEPLOYER_ANNOTATIONS, DEPLOYER_LABELS, HEAPS_FIELD, HPA_METRICS_ANNOTATION,
    IGNORE_ANNOTATION, Inventory, KNATIVE_SERVICE_LABEL, LAST_APPLIED_ANNOTATION, PAUSE_ANNOTATIONS, Topic,
    WITHHELD_ANNOTATION, saved_spec, topic_of,
};
use crate::shapes::{self, FieldPath, Shape};
use crate::yaml::extended;

/// `read` is what was read from this one object. `None` if that is nothing, as for a pod that ended well.
pub fn fields(object: &Value, read: &Inventory) -> Option<Value> {
    let topic = topic_of(object)?;
    let body = match topic {
        Topic::Vpas => vpa(),
        Topic::Checkpoints => json!({
            "spec": keys(&["vpaObjectName", "containerName"]),
            "status": keys(&["firstSampleStart", "lastSampleStart", "lastUpdateTime"]),
        }),
        Topic::Workloads => read.workloads.first().and(shapes::of(object)).map(workload)?,
        Topic::Pods if !read.evictions.is_empty() => evicted_pod(),
        Topic::Pods => (!read.pods.is_empty() || !read.oom_kills.is_empty()).then(pod)?,
        Topic::Scalers => scaler(),
        Topic::LimitRanges => json!({"spec": keys(&["limits"])}),
        Topic::Quotas => json!({"spec": keys(&["hard", "scopes", "scopeSelector"]), "status": keys(&["hard", "used"])}),
        Topic::PriorityClasses => read.default_priorities.first().map(|_| keys(&["value", "globalDefault"]))?,
        Topic::Nodes => {
            json!({"spec": {"taints": keys(&["key", "value", "effect"])}, "status": {"allocatable": amounts()}})
        }
        Topic::GitOps => json!({"spec": saved_spec(object)?, "status": keys(&["controllerNamespace"])}),
        Topic::Usage | Topic::Unknown => return None,
    };
    let mask = extended(json!({"apiVersion": true, "kind": true, "metadata": metadata(topic)}), body);
    let mut kept = pick(object, &mask)?;
    match topic {
        Topic::Vpas => keep_embedded(object, &mut kept, LAST_APPLIED_ANNOTATION, &json!({"spec": policies()})),
        Topic::Scalers => {
            keep_embedded(object, &mut kept, HPA_METRICS_ANNOTATION, &metrics());
            drop_other_triggers_values(&mut kept);
        }
        Topic::Workloads => {
            keep_embedded(object, &mut kept, AUTOPILOT_ANNOTATION, &adjustment());
            add_settings(&mut kept, read);
        }
        _ => {}
    }
    Some(kept)
}

/// Of the pod templates' labels, only those that some selector asks for are of use.
pub fn drop_unselected_labels(items: &mut [Value]) {
    let workloads = Inventory::from_objects(items, None).0.workloads;
    let selected: HashSet<&String> = workloads.iter().flat_map(|it| &it.selector).map(|rule| &rule.key).collect();
    for item in items {
        let template = shapes::of(item).and_then(|shape| shapes::field_mut(item, shape.pod_template()));
        if let Some(Value::Object(labels)) = template.and_then(|template| template.pointer_mut("/metadata/labels")) {
            labels.retain(|key, _| selected.contains(key));
        }
    }
}

fn pick(value: &Value, mask: &Value) -> Option<Value> {
    match (value, mask) {
        (Value::Null, _) => None,
        (_, Value::Bool(true) | Value::Null) => Some(value.clone()),
        (Value::Array(items), _) => Some(items.iter().filter_map(|item| pick(item, mask)).collect()),
        (Value::Object(_), Value::Object(wanted)) => {
            let fields = wanted.iter().filter_map(|(key, mask)| Some((key.clone(), pick(&value[key], mask)?)));
            Some(Value::Object(fields.collect()))
        }
        _ => None,
    }
}

fn keys(names: &[&str]) -> Value {
    Value::Object(names.iter().map(|name| (name.to_string(), Value::Bool(true))).collect::<Map<_, _>>())
}

/// Keeps part of the JSON that an annotation holds.
fn keep_embedded(object: &Value, kept: &mut Value, annotation: &str, mask: &Value) {
    let embedded = object["metadata"]["annotations"][annotation].as_str().map(serde_json::from_str);
    if let Some(part) = embedded.and_then(Result::ok).and_then(|embedded| pick(&embedded, mask)) {
        kept["metadata"]["annotations"][annotation] = part.to_string().into();
    }
}

/// Variables and arguments are where secrets sit, so only the heaps and recommender's floors in them are saved.
fn add_settings(kept: &mut Value, inventory: &Inventory) {
    let Some(workload) = inventory.workloads.first() else { return };
    for container in shapes::container_lists(kept).flatten() {
        if let Some(recommender) = inventory.recommenders.iter().find(|it| container["name"] == *it.container) {
            container["args"] = recommender.to_saved();
        }
        let read = container["name"].as_str().and_then(|name| workload.pod.container(name));
        if let Some(read) = read.filter(|read| !read.heaps.is_empty()) {
            container[HEAPS_FIELD] = read.heaps.iter().filter_map(|heap| heap.to_saved()).collect();
        }
    }
}

fn metadata(topic: Topic) -> Value {
    let owners = keys(&["apiVersion", "kind", "name", "controller"]);
    let more = match topic {
        Topic::Vpas => keys(&["creationTimestamp"]),
        Topic::Pods => json!({"creationTimestamp": true, "ownerReferences": owners}),
        Topic::Scalers => json!({"creationTimestamp": true, "annotations": keys(PAUSE_ANNOTATIONS)}),
        Topic::Nodes => keys(&["labels"]),
        Topic::Workloads | Topic::GitOps => json!({
            "labels": keys(&[DEPLOYER_LABELS, &[KNATIVE_SERVICE_LABEL]].concat()),
            "annotations": keys(&[DEPLOYER_ANNOTATIONS, &[IGNORE_ANNOTATION, WITHHELD_ANNOTATION]].concat()),
            "ownerReferences": owners,
        }),
        _ => Value::Null,
    };
    extended(keys(&["name", "namespace"]), more)
}

fn amounts() -> Value {
    keys(&["cpu", "memory"])
}

fn sizes() -> Value {
    json!({"requests": amounts(), "limits": amounts()})
}

fn adjustment() -> Value {
    let container = extended(keys(&["name"]), sizes());
    let pod = json!({"initContainers": container, "containers": container});
    json!({"input": pod, "output": pod})
}

fn reference() -> Value {
    keys(&["apiVersion", "kind", "name", "namespace"])
}

fn policies() -> Value {
    let policy =
        keys(&["containerName", "mode", "minAllowed", "maxAllowed", "controlledResources", "controlledValues"]);
    json!({"resourcePolicy": {"containerPolicies": policy}})
}

fn vpa() -> Value {
    let recommendation = keys(&["containerName", "target", "lowerBound", "upperBound", "uncappedTarget"]);
    json!({
        "spec": extended(json!({"targetRef": reference(), "updatePolicy": keys(&["updateMode"])}), policies()),
        "status": {"conditions": keys(&["type", "status"]), "recommendation": {"containerRecommendations": recommendation}},
    })
}

fn workload(shape: &Shape) -> Value {
    let container = json!({"name": true, "restartPolicy": true, "resources": sizes()});
    let pod = extended(
        json!({
            "initContainers": container,
            "containers": container,
            "resources": sizes(),
            "affinity": {"nodeAffinity": keys(&["requiredDuringSchedulingIgnoredDuringExecution"])},
        }),
        keys(&["overhead", "priorityClassName", "activeDeadlineSeconds", "nodeName", "nodeSelector", "tolerations"]),
    );
    let rolling = keys(&["maxSurge", "maxUnavailable", "partition"]);
    let canary = json!({"maxSurge": true, "maxUnavailable": true, "dynamicStableScale": true, "trafficRouting": {}});
    let mut allowed = json!({"spec": {
        "strategy": {"type": true, "rollingUpdate": rolling, "rollingParams": rolling, "blueGreen": {}, "canary": canary},
        "selector": keys(&["matchLabels", "matchExpressions"]),
        "updateStrategy": {"type": true, "rollingUpdate": rolling},
        "workloadRef": reference(),
        "triggers": keys(&["type"]),
        "paused": true,
    }});
    let mut allow = |path: FieldPath, part| *path.iter().fold(&mut allowed, |parent, key| &mut parent[key]) = part;
    allow(shape.replicas, true.into());
    allow(shape.pod_template(), json!({"metadata": keys(&["labels"])}));
    allow(shape.pod_spec, pod);
    allowed
}

fn pod() -> Value {
    let container = json!({"name": true, "restartPolicy": true, "resources": sizes()});
    let state =
        json!({"waiting": keys(&["reason"]), "terminated": keys(&["reason", "exitCode", "startedAt", "finishedAt"])});
    let status = json!({"resources": sizes(), "state": state, "lastState": state});
    let status = extended(keys(&["name", "ready", "restartCount"]), status);
    let spec = json!({"initContainers": container, "containers": container, "overhead": amounts()});
    json!({
        "spec": extended(spec, keys(&["nodeName", "priorityClassName"])),
        "status": {"phase": true, "initContainerStatuses": status, "containerStatuses": status},
    })
}

fn evicted_pod() -> Value {
    let mut pod = pod();
    pod["status"] = extended(pod["status"].take(), keys(&["reason", "message", "startTime"]));
    pod["status"]["conditions"] = keys(&["type", "lastTransitionTime"]);
    pod
}

fn metrics() -> Value {
    keys(&["type", "resource", "containerResource"])
}

fn scaler() -> Value {
    let counts = ["minReplicas", "maxReplicas", "minReplicaCount", "maxReplicaCount", "targetCPUUtilizationPercentage"];
    let triggers = json!({"type": true, "metricType": true, "metadata": keys(&["type", "containerName", "value"])});
    let status = json!({"conditions": keys(&["type", "status"]), "currentMetrics": metrics()});
    let behavior = json!({"scaleUp": keys(&["selectPolicy"])});
    let spec = json!({"scaleTargetRef": reference(), "metrics": metrics(), "triggers": triggers, "behavior": behavior});
    json!({
        "spec": extended(spec, keys(&counts)),
        "status": extended(keys(&["currentReplicas", "desiredReplicas", "lastScaleTime"]), status),
    })
}

/// Only for CPU and memory is a trigger's `value` known to be a mere number.
fn drop_other_triggers_values(kept: &mut Value) {
    let triggers = kept.pointer_mut("/spec/triggers").and_then(Value::as_array_mut).into_iter().flatten();
    for trigger in triggers.filter(|it| it["type"] != "cpu" && it["type"] != "memory") {
        if let Some(Value::Object(metadata)) = trigger.get_mut("metadata") {
            metadata.shift_remove("value");
        }
    }
}
