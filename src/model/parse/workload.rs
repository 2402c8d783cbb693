//! Workloads and their pod templates.

use serde_json::Value;

use super::deployer::deployers_of;
use super::fields::{self, Object, count, list, optional, text};
use super::heap::{ConfigMaps, heaps};
use crate::model::{BadQuantity, Container, OptOut, Placement, PodTemplate, Role, Sizes, Surge, Toleration, Workload};

pub const IGNORE_ANNOTATION: &str = "rightsizer.dev/ignore";

/// Where a workload's pod spec is, or `None` for any other kind.
pub fn pod_spec_path(object: &Value) -> Option<&'static [&'static str]> {
    match fields::group_and_kind(object) {
        ("apps" | "extensions", "Deployment" | "StatefulSet" | "DaemonSet" | "ReplicaSet")
        | ("batch", "Job")
        | ("argoproj.io", "Rollout") => Some(&["spec", "template", "spec"]),
        ("batch", "CronJob") => Some(&["spec", "jobTemplate", "spec", "template", "spec"]),
        ("", "PodTemplate") => Some(&["template", "spec"]),
        _ => None,
    }
}

pub fn sizes_of(container: &Value) -> Result<Sizes, BadQuantity> {
    let resources = fields::mapping(&container["resources"])?;
    Ok(Sizes {
        requests: fields::resource_list(&resources["requests"])?,
        limits: fields::resource_list(&resources["limits"])?,
    })
}

/// `None` for the ReplicaSets and Jobs that another workload stamps out.
pub fn workload(object: &Object, config_maps: &ConfigMaps) -> Result<Option<Workload>, String> {
    let Object { id, value } = object;
    let controller = object.controller();
    let kinds = (id.kind.as_str(), controller.as_ref().map(|owner| owner.kind.as_str()));
    if matches!(kinds, ("ReplicaSet", Some("Deployment" | "Rollout")) | ("Job", Some("CronJob"))) {
        return Ok(None);
    }
    let reference = &value["spec"]["workloadRef"];
    let workload_ref = (id.kind == "Rollout" && reference.is_object()).then(|| object.referent(reference));
    let spec = pod_spec_path(value).unwrap_or_default().iter().fold(*value, |parent, key| &parent[key]);
    Ok(Some(Workload {
        id: id.clone(),
        api_version: text(&value["apiVersion"]),
        replicas: replicas(&id.kind, value),
        surge: surge(&id.kind, &value["spec"]),
        pod: if workload_ref.is_some() { PodTemplate::default() } else { pod(spec, &id.namespace, config_maps)? },
        workload_ref,
        opt_out: opt_out(&text(object.annotation(IGNORE_ANNOTATION))),
        deployers: deployers_of(value, Some(&id.namespace)),
        controller,
    }))
}

fn replicas(kind: &str, object: &Value) -> Option<u32> {
    count(match kind {
        "DaemonSet" => &object["status"]["desiredNumberScheduled"],
        "CronJob" => &object["spec"]["jobTemplate"]["spec"]["parallelism"],
        "Job" => &object["spec"]["parallelism"],
        _ => &object["spec"]["replicas"],
    })
}

fn surge(kind: &str, spec: &Value) -> Surge {
    const DEFAULT: Surge = Surge::Percent(25);
    let strategy = &spec["strategy"];
    let canary = &strategy["canary"];
    match kind {
        "Deployment" if strategy["type"] == "Recreate" => Surge::None,
        "Deployment" => max_surge(&strategy["rollingUpdate"]).unwrap_or(DEFAULT),
        "DaemonSet" => max_surge(&spec["updateStrategy"]["rollingUpdate"]).unwrap_or_default(),
        "Rollout" if strategy["blueGreen"].is_object() => Surge::Percent(100),
        // With traffic routing, the stable pods all stay until the canary is complete.
        "Rollout" if canary["trafficRouting"].is_object() && canary["dynamicStableScale"] != true => {
            Surge::Percent(100)
        }
        "Rollout" => max_surge(canary).unwrap_or(DEFAULT),
        _ => Surge::None,
    }
}

fn max_surge(update: &Value) -> Option<Surge> {
    let spelled = text(&update["maxSurge"]);
    let number = spelled.trim_end_matches('%').parse().ok()?;
    Some(match number {
        0 => Surge::None,
        _ if spelled.ends_with('%') => Surge::Percent(number),
        _ => Surge::Pods(number),
    })
}

fn opt_out(annotation: &str) -> OptOut {
    match annotation.trim().to_ascii_lowercase().as_str() {
        "" | "false" | "no" => OptOut::No,
        "true" | "yes" | "*" => OptOut::Workload,
        // Whatever parts the names: commas, spaces, or the punctuation of a JSON list.
        names => OptOut::Containers(
            names
                .split(|c: char| !c.is_ascii_alphanumeric() && c != '-')
                .filter(|name| !name.trim_matches('-').is_empty())
                .map(str::to_owned)
                .collect(),
        ),
    }
}

fn pod(spec: &Value, namespace: &str, config_maps: &ConfigMaps) -> Result<PodTemplate, String> {
    let init_role = |value: &Value| if value["restartPolicy"] == "Always" { Role::Sidecar } else { Role::Init };
    let init = list(&spec["initContainers"]).iter().map(|value| (value, init_role(value)));
    let apps = list(&spec["containers"]).iter().map(|value| (value, Role::App));
    let containers = init.chain(apps).map(|(value, role)| {
        let name = text(&value["name"]);
        let sizes = sizes_of(value).map_err(|cause| format!("container {name}: {cause}"))?;
        Ok(Container { name, role, sizes, heaps: heaps(value, namespace, config_maps) })
    });
    Ok(PodTemplate {
        containers: containers.collect::<Result<_, String>>()?,
        has_pod_resources: sizes_of(spec) != Ok(Sizes::default()),
        overhead: fields::amounts(spec, "overhead")?,
        priority_class: optional(&spec["priorityClassName"]),
        has_deadline: !spec["activeDeadlineSeconds"].is_null(),
        placement: placement(spec),
    })
}

fn placement(spec: &Value) -> Placement {
    let required = &spec["affinity"]["nodeAffinity"]["requiredDuringSchedulingIgnoredDuringExecution"];
    let term = |term: &Value| {
        let all = list(&term["matchExpressions"]).iter().chain(list(&term["matchFields"]));
        all.map(|value| fields::requirement(value, "key")).collect()
    };
    let toleration = |value: &Value| Toleration {
        key: text(&value["key"]),
        operator: text(&value["operator"]),
        value: text(&value["value"]),
        effect: text(&value["effect"]),
    };
    Placement {
        node_name: optional(&spec["nodeName"]),
        node_selector: fields::labels(&spec["nodeSelector"]),
        affinity: list(&required["nodeSelectorTerms"]).iter().map(term).collect(),
        tolerations: list(&spec["tolerations"]).iter().map(toleration).collect(),
    }
}
