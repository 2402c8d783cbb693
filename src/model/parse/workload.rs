//! Workloads and their pod templates.

use serde_json::Value;

use super::autopilot::{self, AUTOPILOT_ANNOTATION};
use super::deployer::{deployers_of, skipped_by_flux};
use super::fields::{self, KubeObject, count, text};
use super::heap::{ConfigMaps, heaps};
use super::update::{surge, update, update_hold};
use crate::model::{
    BadQuantity, Container, CpuVariable, Field, Labels, OptOut, Placement, PodTemplate, Quantity, Requirement,
    Resource, Role, Sizes, Toleration, Workload,
};
use crate::shapes::{self, PodSchedule, Shape, UpdateStrategy, field};
use crate::yaml::{list, word};

pub const IGNORE_ANNOTATION: &str = "rightsizer.dev/ignore";
pub const KNATIVE_SERVICE_LABEL: &str = "serving.knative.dev/service";

pub fn sizes_of(container: &Value) -> Result<Sizes, BadQuantity> {
    let resources = fields::mapping(&container["resources"])?;
    Ok(Sizes {
        requests: fields::resource_list(&resources["requests"])?,
        limits: fields::resource_list(&resources["limits"])?,
    })
}

/// `None` for the ReplicaSets and Jobs that another workload stamps out.
pub fn workload(object: &KubeObject, shape: &Shape, config_maps: &ConfigMaps) -> Result<Option<Workload>, String> {
    let KubeObject { id, value } = object;
    let controller = object.controller();
    if controller.as_ref().is_some_and(|owner| shapes::named(&owner.kind).and_then(|it| it.creates) == Some(shape.kind))
    {
        return Ok(None);
    }
    let reference = &value["spec"]["workloadRef"];
    let workload_ref = (id.kind == "Rollout" && reference.is_object()).then(|| object.referent(reference));
    let pod = if workload_ref.is_some() { PodTemplate::default() } else { pod(object, shape, config_maps)? };
    // Many charts let only the pods be annotated.
    let on_pods = &field(value, shape.pod_template())["metadata"]["annotations"][IGNORE_ANNOTATION];
    let ignore = Some(object.annotation(IGNORE_ANNOTATION)).filter(|it| !it.is_null()).unwrap_or(on_pods);
    Ok(Some(Workload {
        id: id.clone(),
        api_version: text(&value["apiVersion"]),
        replicas: count(field(value, shape.replicas)),
        surge: surge(shape.strategy, &value["spec"]),
        update: update(shape.strategy, &value["spec"]),
        update_hold: update_hold(shape.strategy, &value["spec"]),
        flux_skip: skipped_by_flux(value),
        selector: selector(&value["spec"]["selector"], shape, &pod.labels),
        pod,
        workload_ref,
        opt_out: opt_out(ignore),
        deployers: deployers_of(value, Some(&id.namespace)),
        knative_service: knative_service(object),
        controller,
        first_owner: object.first_owner(),
        ..Workload::default()
    }))
}

/// A revision is called after its Service unless someone names it.
fn knative_service(object: &KubeObject) -> Option<String> {
    let revision = object.controller().filter(|owner| owner.kind == "Revision")?;
    let by_name = || revision.name.rsplit_once('-').map_or(revision.name.as_str(), |(service, _)| service).to_owned();
    Some(word(&object.value["metadata"]["labels"][KNATIVE_SERVICE_LABEL]).unwrap_or_else(by_name))
}

fn selector(selector: &Value, shape: &Shape, labels: &Labels) -> Vec<Requirement> {
    let labels = match shape.strategy {
        _ if shape.runs == PodSchedule::OnSchedule => labels.clone(),
        UpdateStrategy::DeploymentConfig => fields::labels(selector),
        _ => fields::labels(&selector["matchLabels"]),
    };
    let equals = |(key, value)| Requirement { key, operator: "In".to_owned(), values: vec![value] };
    let expressions = list(&selector["matchExpressions"]).iter().map(|value| fields::requirement(value, "key"));
    labels.into_iter().map(equals).chain(expressions).collect()
}

pub fn opt_out(annotation: &Value) -> OptOut {
    match text(annotation).trim().to_ascii_lowercase().as_str() {
        _ if annotation.is_null() => OptOut::No,
        "false" => OptOut::No,
        "true" => OptOut::Workload,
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

/// Each container of a pod spec, init containers first, with its name, role and sizes.
pub fn containers(spec: &Value) -> impl Iterator<Item = Result<(Container, &Value), String>> {
    let init_role = |value: &Value| if value["restartPolicy"] == "Always" { Role::Sidecar } else { Role::Init };
    let init = list(&spec["initContainers"]).iter().map(move |value| (value, init_role(value)));
    let apps = list(&spec["containers"]).iter().map(|value| (value, Role::App));
    init.chain(apps).map(|(value, role)| container(text(&value["name"]), role, value))
}

fn container(name: String, role: Role, value: &Value) -> Result<(Container, &Value), String> {
    let sizes = sizes_of(value).map_err(|cause| format!("container {name}: {cause}"))?;
    Ok((Container { name, role, sizes, ..Container::default() }, value))
}

fn pod(workload: &KubeObject, shape: &Shape, config_maps: &ConfigMaps) -> Result<PodTemplate, String> {
    let (template, spec) = (field(workload.value, shape.pod_template()), field(workload.value, shape.pod_spec));
    let adjustment = fields::embedded(workload.annotation(AUTOPILOT_ANNOTATION));
    let complete = |(container, value): (Container, &Value)| Container {
        submitted: autopilot::submitted(&adjustment, &container),
        heaps: heaps(value, spec, &workload.id.namespace, config_maps),
        cpu_variables: list(&value["env"]).iter().filter_map(|it| cpu_variable(it, &container.name)).collect(),
        is_pause: is_pause(fields::image_name(value)),
        ..container
    };
    Ok(PodTemplate {
        containers: containers(spec).map(|read| read.map(complete)).collect::<Result<_, _>>()?,
        labels: fields::labels(&template["metadata"]["labels"]),
        has_pod_resources: sizes_of(spec) != Ok(Sizes::default()),
        overhead: fields::amounts(spec, "overhead")?,
        priority_class: word(&spec["priorityClassName"]),
        has_deadline: !spec["activeDeadlineSeconds"].is_null(),
        placement: placement(spec),
    })
}

fn cpu_variable(variable: &Value, own_container: &str) -> Option<CpuVariable> {
    let reference = &variable["valueFrom"]["resourceFieldRef"];
    let field = Field::from_name(reference["resource"].as_str()?).filter(|field| field.resource == Resource::Cpu)?;
    let divisor = fields::quantity(&reference["divisor"]).ok()?.filter(|divisor| *divisor > Quantity::ZERO);
    Some(CpuVariable {
        name: text(&variable["name"]),
        container: word(&reference["containerName"]).unwrap_or_else(|| own_container.to_owned()),
        side: field.side,
        divisor: divisor.unwrap_or(Quantity::units(1)),
    })
}

/// Also as mirrors and old builds name it, such as `mirrored-pause` and `pause-amd64`.
fn is_pause(image: &str) -> bool {
    matches!(image, "pause" | "pause-amd64" | "pause-arm64" | "pause-arm") || image.ends_with("mirrored-pause")
}

pub fn placement(spec: &Value) -> Placement {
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
        node_name: word(&spec["nodeName"]),
        node_selector: fields::labels(&spec["nodeSelector"]),
        affinity: list(&required["nodeSelectorTerms"]).iter().map(term).collect(),
        tolerations: list(&spec["tolerations"]).iter().map(toleration).collect(),
    }
}
