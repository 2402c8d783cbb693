//! VPAs, their checkpoints, and the objects that scale replicas.

use serde_json::Value;

use super::fields::{KubeObject, amounts, count, embedded, text, time};
use crate::model::{Checkpoint, ContainerPolicy, Recommendation, Resource, Scaler, ScalerStatus, Utilization, Vpa};
use crate::yaml::{list, word};

/// Where an autoscaling/v1 HPA keeps every metric but CPU utilization.
pub const HPA_METRICS_ANNOTATION: &str = "autoscaling.alpha.kubernetes.io/metrics";
/// Each stops KEDA from scaling, in one direction or both.
pub const PAUSE_ANNOTATIONS: &[&str] = &[
    "autoscaling.keda.sh/paused",
    "autoscaling.keda.sh/paused-replicas",
    "autoscaling.keda.sh/paused-scale-in",
    "autoscaling.keda.sh/paused-scale-out",
];
/// What an HPA with no metric aims at.
const DEFAULT_CPU_TARGET: u32 = 80;
const KEDA_MAX_REPLICAS: u32 = 100;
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
    if *value == false { Some("Off".to_owned()) } else { word(value) }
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

pub fn scaler(object: &KubeObject) -> Scaler {
    let spec = &object.value["spec"];
    let (min_replicas, max_replicas, utilization) = if object.id.kind == "ScaledObject" {
        let triggers = list(&spec["triggers"]).iter().filter_map(trigger).collect();
        (count(&spec["minReplicaCount"]), count(&spec["maxReplicaCount"]).or(Some(KEDA_MAX_REPLICAS)), triggers)
    } else {
        (count(&spec["minReplicas"]), count(&spec["maxReplicas"]), hpa_utilization(object))
    };
    let pauses = |key: &&str| word(object.annotation(key)).is_some_and(|value| !value.eq_ignore_ascii_case("false"));
    Scaler {
        kind: object.id.kind.clone(),
        name: object.id.name.clone(),
        target: object.referent(&spec["scaleTargetRef"]),
        min_replicas,
        max_replicas,
        utilization,
        is_paused: PAUSE_ANNOTATIONS.iter().any(pauses) || spec["behavior"]["scaleUp"]["selectPolicy"] == "Disabled",
        status: scaler_status(object.value),
    }
}

fn scaler_status(hpa: &Value) -> Option<ScalerStatus> {
    let status = &hpa["status"];
    let replicas = count(&status["currentReplicas"])?;
    let is = |name: &str, wanted: &str| {
        list(&status["conditions"])
            .iter()
            .any(|it| it["type"] == name && text(&it["status"]).eq_ignore_ascii_case(wanted))
    };
    let since = Some(&status["lastScaleTime"]).filter(|it| !it.is_null());
    Some(ScalerStatus {
        is_active: is("ScalingActive", "true") && !is("AbleToScale", "false"),
        replicas,
        desired_replicas: count(&status["desiredReplicas"]).unwrap_or(replicas),
        steady_since: time(since.unwrap_or(&hpa["metadata"]["creationTimestamp"])).ok().flatten(),
    })
}

fn hpa_utilization(hpa: &KubeObject) -> Vec<Utilization> {
    let spec = &hpa.value["spec"];
    let annotated = embedded(hpa.annotation(HPA_METRICS_ANNOTATION));
    let metrics: Vec<&Value> = list(&spec["metrics"]).iter().chain(list(&annotated)).collect();
    let on_cpu = match &spec["targetCPUUtilizationPercentage"] {
        Value::Null => metrics.is_empty().then_some(Some(DEFAULT_CPU_TARGET)),
        target => Some(count(target)),
    };
    let on_cpu = on_cpu.map(|target| Utilization { resource: Resource::Cpu, container: None, target, current: None });
    let measured = |metric: Utilization| {
        let mut sources = list(&hpa.value["status"]["currentMetrics"]).iter().map(source);
        let own = sources.find(|it| it["name"] == metric.resource.name() && word(&it["container"]) == metric.container);
        Utilization { current: own.and_then(|it| count(&it["current"]["averageUtilization"])), ..metric }
    };
    on_cpu.into_iter().chain(metrics.into_iter().filter_map(metric)).map(measured).collect()
}

fn source(metric: &Value) -> &Value {
    metric.get("containerResource").filter(|source| source.is_object()).unwrap_or(&metric["resource"])
}

fn metric(metric: &Value) -> Option<Utilization> {
    let source = source(metric);
    let target = &source["target"];
    let percent =
        [&target["averageUtilization"], &source["targetAverageUtilization"]].into_iter().find(|it| !it.is_null());
    // The controller goes by which amount is set, whatever `type` says.
    let by_utilization = target["averageValue"].is_null() && (target["type"] == "Utilization" || percent.is_some());
    by_utilization.then_some(Utilization {
        resource: resource(&source["name"])?,
        container: word(&source["container"]),
        target: percent.and_then(count),
        current: None,
    })
}

fn trigger(trigger: &Value) -> Option<Utilization> {
    let metadata = &trigger["metadata"];
    // Before KEDA 2.7 the metric's type was part of the metadata.
    let metric_type = word(&trigger["metricType"]).or_else(|| word(&metadata["type"]));
    metric_type.is_none_or(|name| name == "Utilization").then_some(Utilization {
        resource: resource(&trigger["type"])?,
        container: word(&metadata["containerName"]),
        target: count(&metadata["value"]),
        current: None,
    })
}
