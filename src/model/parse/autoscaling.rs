//! VPAs, their checkpoints, and the objects that scale replicas.

use serde_json::Value;

use super::fields::{KubeObject, amounts, count, embedded, list, optional, text, time};
use crate::model::{Checkpoint, ContainerPolicy, Recommendation, Resource, Scaler, Vpa};

/// Where an autoscaling/v1 HPA keeps every metric but CPU utilization.
pub const HPA_METRICS_ANNOTATION: &str = "autoscaling.alpha.kubernetes.io/metrics";
pub const LAST_APPLIED_ANNOTATION: &str = "kubectl.kubernetes.io/last-applied-configuration";

pub fn vpa(object: &KubeObject) -> Result<Vpa, String> {
    let (spec, status) = (&object.value["spec"], &object.value["status"]);
    let recommendations = list(&status["recommendation"]["containerRecommendations"]);
    // YAML 1.1 reads an unquoted `True` as a boolean.
    let holds = |condition: &&Value| text(&condition["status"]).eq_ignore_ascii_case("true");
    Ok(Vpa {
        name: object.id.name.clone(),
        target: object.referent(&spec["targetRef"]),
        created: time(&object.value["metadata"]["creationTimestamp"])?,
        update_mode: mode(&spec["updatePolicy"]["updateMode"]),
        policies: policies(spec)?,
        applied_policies: policies(&embedded(object.annotation(LAST_APPLIED_ANNOTATION))["spec"]).unwrap_or_default(),
        recommendations: recommendations.iter().map(recommendation).collect::<Result<_, _>>()?,
        conditions: list(&status["conditions"]).iter().filter(holds).map(|held| text(&held["type"])).collect(),
    })
}

/// YAML 1.1 reads an unquoted `Off` as false.
fn mode(value: &Value) -> Option<String> {
    if *value == false { Some("Off".to_owned()) } else { optional(value) }
}

fn resource(name: &Value) -> Option<Resource> {
    Resource::ALL.into_iter().find(|resource| name == resource.name())
}

fn policies(spec: &Value) -> Result<Vec<ContainerPolicy>, String> {
    let policy = |value: &Value| {
        Ok(ContainerPolicy {
            container: text(&value["containerName"]),
            off: mode(&value["mode"]).is_some_and(|mode| mode == "Off"),
            min_allowed: amounts(value, "minAllowed")?,
            max_allowed: amounts(value, "maxAllowed")?,
            controlled_resources: value["controlledResources"]
                .as_array()
                .map(|names| names.iter().filter_map(resource).collect()),
            requests_only: value["controlledValues"].as_str().map(|values| values == "RequestsOnly"),
        })
    };
    list(&spec["resourcePolicy"]["containerPolicies"]).iter().map(policy).collect()
}

fn recommendation(value: &Value) -> Result<Recommendation, String> {
    Ok(Recommendation {
        container: text(&value["containerName"]),
        target: amounts(value, "target")?,
        lower_bound: amounts(value, "lowerBound")?,
        upper_bound: amounts(value, "upperBound")?,
        uncapped_target: amounts(value, "uncappedTarget")?,
    })
}

pub fn checkpoint(object: &KubeObject) -> Result<Checkpoint, String> {
    let (spec, status) = (&object.value["spec"], &object.value["status"]);
    Ok(Checkpoint {
        namespace: object.id.namespace.clone(),
        vpa: text(&spec["vpaObjectName"]),
        container: text(&spec["containerName"]),
        first_sample: time(&status["firstSampleStart"])?,
        last_sample: time(&status["lastSampleStart"])?,
        updated: time(&status["lastUpdateTime"])?,
    })
}

type Utilization = (Resource, Option<String>);

pub fn scaler(object: &KubeObject) -> Scaler {
    let spec = &object.value["spec"];
    let (min_replicas, utilization) = if object.id.kind == "ScaledObject" {
        let triggers = list(&spec["triggers"]).iter().filter_map(trigger).collect();
        (count(&spec["minReplicaCount"]), triggers)
    } else {
        (count(&spec["minReplicas"]), hpa_utilization(object))
    };
    Scaler {
        kind: object.id.kind.clone(),
        name: object.id.name.clone(),
        target: object.referent(&spec["scaleTargetRef"]),
        min_replicas,
        utilization,
    }
}

fn hpa_utilization(hpa: &KubeObject) -> Vec<Utilization> {
    let spec = &hpa.value["spec"];
    let annotated = embedded(hpa.annotation(HPA_METRICS_ANNOTATION));
    let metrics: Vec<&Value> = list(&spec["metrics"]).iter().chain(list(&annotated)).collect();
    // With no metric at all, Kubernetes scales on CPU utilization.
    let on_cpu = metrics.is_empty() || !spec["targetCPUUtilizationPercentage"].is_null();
    on_cpu.then_some((Resource::Cpu, None)).into_iter().chain(metrics.into_iter().filter_map(metric)).collect()
}

fn metric(metric: &Value) -> Option<Utilization> {
    let source = metric.get("containerResource").filter(|source| source.is_object()).unwrap_or(&metric["resource"]);
    let target = &source["target"];
    // The controller goes by which amount is set, whatever `type` says.
    let by_utilization = target["averageValue"].is_null()
        && (target["type"] == "Utilization"
            || !target["averageUtilization"].is_null()
            || !source["targetAverageUtilization"].is_null());
    by_utilization.then_some((resource(&source["name"])?, optional(&source["container"])))
}

fn trigger(trigger: &Value) -> Option<Utilization> {
    let metadata = &trigger["metadata"];
    // Before KEDA 2.7 the metric's type was part of the metadata.
    let metric_type = optional(&trigger["metricType"]).or_else(|| optional(&metadata["type"]));
    let by_utilization = metric_type.is_none_or(|name| name == "Utilization");
    by_utilization.then_some((resource(&trigger["type"])?, optional(&metadata["containerName"])))
}
