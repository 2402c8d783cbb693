//! Cuts a render down to names and quantities: the fields that a snapshot may hold, and two that only git is asked for.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use crate::cluster::allowed_fields;
use crate::model::{Container, CpuVariable, Field, Inventory, Resource, Topic, WorkloadId, topic_of};
use crate::shapes;

/// `None` unless the result reads exactly as the render does, and nothing else is made from the render.
pub fn objects(objects: &[Value]) -> Option<Vec<Value>> {
    let (whole, problems) = Inventory::from_objects(objects, None);
    if !problems.is_empty() || objects.iter().any(is_deployer) {
        return None;
    }
    let reduced = Vec::from_iter(objects.iter().filter_map(|object| reduce(object, &whole)));
    // An object that names no namespace may land in another's, and only there meets its ConfigMap or its Canary.
    let namespaces = BTreeSet::from_iter(objects.iter().map(|it| it["metadata"]["namespace"].as_str()).chain([None]));
    let read = |objects: &[Value], namespace| format!("{:?}", Inventory::from_objects(objects, namespace).0);
    namespaces.into_iter().all(|it| read(&reduced, it) == read(objects, it)).then_some(reduced)
}

/// Such an object leads to further apps, and its values may hold anything.
fn is_deployer(object: &Value) -> bool {
    topic_of(object) == Some(Topic::GitOps) || object["kind"] == "ApplicationSet"
}

fn reduce(object: &Value, whole: &Inventory) -> Option<Value> {
    let (id, mut read) = (WorkloadId::of(object, None), Inventory::default());
    read.add(object, None).ok()?;
    // Only the whole render shows a heap that a ConfigMap sets.
    read.workloads = whole.workloads.iter().filter(|workload| workload.id == id).cloned().collect();
    let mut kept = allowed_fields(object, &read)?;
    for container in shapes::container_lists(&mut kept).flatten() {
        let name = container["name"].as_str().unwrap_or_default();
        if let Some(Container { is_pause, cpu_variables, .. }) = read.workloads.first()?.pod.container(name) {
            container["image"] = is_pause.then_some("pause").into();
            container["env"] = cpu_variables.iter().map(variable).collect();
        }
    }
    Some(kept)
}

fn variable(CpuVariable { name, container, side, divisor }: &CpuVariable) -> Value {
    let (field, divisor) = (Field { side: *side, resource: Resource::Cpu }, divisor.canonical(Resource::Cpu));
    let reference = json!({"containerName": container, "resource": field, "divisor": divisor});
    json!({"name": name, "valueFrom": {"resourceFieldRef": reference}})
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::yaml;

    const RENDER: &str = "
{apiVersion: v1, kind: Secret, metadata: {name: login}, stringData: {password: hunter2}}
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: java}, data: {JAVA_OPTS: -Xmx512m -Dkey=hunter2}}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: web, annotations: {note: hunter2}}
spec:
  template:
    spec:
      containers:
        - name: app
          image: hunter2/app
          args: [--key=hunter2]
          envFrom: [{configMapRef: {name: java}}]
          env:
            - {name: KEY, value: hunter2}
            - {name: GOMAXPROCS, valueFrom: {resourceFieldRef: {resource: limits.cpu}}}
          resources: {requests: {cpu: 1, memory: 1Gi}}
        - {name: room, image: hunter2/pause}
";

    #[test]
    fn what_sizing_reads_stays_and_no_other_text() {
        let reduced = objects(&yaml::values(RENDER).unwrap()).unwrap();
        assert!(!json!(reduced).to_string().contains("hunter2"));
        let containers = Inventory::from_objects(&reduced, None).0.workloads.remove(0).pod.containers;
        assert_eq!(
            (containers[0].heaps.len(), containers[0].cpu_variables.len(), containers[1].is_pause),
            (1, 1, true)
        );
    }

    #[test]
    fn what_a_workload_meets_only_in_its_namespace_is_not_lost() {
        let canary = "---\n{apiVersion: flagger.app/v1beta1, kind: Canary, metadata: {name: web, namespace: prod}, \
                      spec: {targetRef: {kind: Deployment, name: web}}}";
        let heap = RENDER.replace("metadata: {name: java}", "metadata: {name: java, namespace: prod}");
        for text in [heap, format!("{RENDER}{canary}")] {
            let whole = yaml::values(&text).unwrap();
            let read = |objects: &[Value]| Inventory::from_objects(objects, Some("prod")).0.workloads;
            assert_eq!(read(objects(&whole).as_ref().unwrap_or(&whole)), read(&whole));
        }
    }

    #[test]
    fn a_render_with_a_deployer_or_a_fault_is_not_reduced() {
        let application = format!("{RENDER}---\n{{apiVersion: argoproj.io/v1alpha1, kind: Application}}");
        for text in [application, RENDER.replace("1Gi", "lots")] {
            assert_eq!(objects(&yaml::values(&text).unwrap()), None);
        }
    }
}
