//! An operator's object, as the workloads and the HPAs that it stands for.

use serde_json::{Value, json};

use super::deployer::deployers_of;
use super::fields::{KubeObject, count, text};
use super::heap::{ConfigMaps, heaps};
use super::workload::{IGNORE_ANNOTATION, opt_out, placement, sizes_of};
use crate::model::{
    Amounts, Container, Heap, Operated, PodTemplate, Quantity, Resource, Scaler, Sizes, Utilization, Workload,
};
use crate::shapes::{self, OperatorHeap, Part, PartContainer};
use crate::yaml::word;

pub fn workloads(object: &KubeObject, config_maps: &ConfigMaps) -> Result<Vec<(Workload, Option<Scaler>)>, String> {
    let mut found = Vec::new();
    for part in shapes::parts(object.value) {
        let workload = workload(object, &part, config_maps)?;
        let scaler = scaler(&part, &workload);
        found.extend((!workload.pod.containers.is_empty()).then_some((workload, scaler)));
    }
    Ok(found)
}

fn workload(object: &KubeObject, part: &Part, config_maps: &ConfigMaps) -> Result<Workload, String> {
    let (KubeObject { id, value }, row) = (object, &part.row);
    let mut operated = Operated {
        object: id.clone(),
        makes: row.makes.iter().map(|(kind, name)| object.neighbour(kind, &part.fill(name))).collect(),
        has_twin_parts: row.each.is_some(),
        vpa_target: row.vpa_target,
        has_defaults: row.has_defaults,
        default_requests: Amounts { cpu: None, memory: row.default_memory.as_ref().and_then(|it| it.parse().ok()) },
        caution: row.caution.clone(),
        ..Operated::default()
    };
    let mut containers = Vec::new();
    for PartContainer { name, block, resources, beneath, entry } in part.containers() {
        let read = |resources: &Value| -> Result<Sizes, String> {
            sizes_of(&json!({"resources": resources})).map_err(|cause| format!("container {name}: {cause}"))
        };
        let sizes = read(resources)?;
        operated.beneath.extend(beneath.first().copied().map(read).transpose()?.map(|it| (name.clone(), it)));
        operated.unlisted.extend(block.err().map(|path| (name.clone(), path)));
        let mut heaps = heaps(entry, &Value::Null, &id.namespace, config_maps);
        if !heaps.iter().any(|it| matches!(it, Heap::Fixed { .. })) {
            heaps.extend(heap(part));
        }
        containers.push(Container { name, sizes, heaps, ..Container::default() });
    }
    let spec = &value["spec"];
    Ok(Workload {
        id: object.neighbour(&id.kind, &part.name()),
        api_version: text(&value["apiVersion"]),
        replicas: row.replicas.iter().filter_map(|path| count(part.get(path))).reduce(u32::saturating_mul),
        pod: PodTemplate {
            containers,
            priority_class: word(&spec["priorityClassName"]),
            placement: placement(spec),
            ..PodTemplate::default()
        },
        opt_out: opt_out(object.annotation(IGNORE_ANNOTATION)),
        deployers: deployers_of(value, Some(&id.namespace)),
        controller: object.controller(),
        operated: Some(Box::new(operated)),
        ..Workload::default()
    })
}

fn heap(part: &Part) -> Option<Heap> {
    match part.row.heap.as_ref()? {
        OperatorHeap::Share => Some(Heap::ShareOfLimit { setting: "the operator" }),
        OperatorHeap::Xmx(path) => Some(match size(&text(part.get(path)), 1) {
            Some(size) => Heap::Fixed { setting: "jvmOptions.-Xmx", size },
            None => Heap::ShareOfLimit { setting: "the operator" },
        }),
        OperatorHeap::SharedBuffers(path) => {
            Some(Heap::Fixed { setting: Heap::SHARED_BUFFERS, size: size(&text(part.get(path)), 8192)? })
        }
    }
}

/// Such as `2g` or `256MB`, in powers of 1024. A bare number counts blocks of `block` bytes.
fn size(spelled: &str, block: u32) -> Option<Quantity> {
    let (digits, unit) = spelled.split_at(spelled.find(char::is_alphabetic).unwrap_or(spelled.len()));
    match unit.to_ascii_uppercase().chars().next() {
        None => digits.trim().parse().ok().map(|blocks: Quantity| blocks.times(block)),
        Some('B') => digits.trim().parse().ok(),
        Some(prefix) => format!("{}{prefix}i", digits.trim()).parse().ok(),
    }
}

/// Its HPA is not in git, so this holds the request until the live one is seen.
fn scaler(part: &Part, workload: &Workload) -> Option<Scaler> {
    let on = |(resource, path): (Resource, &Option<String>)| {
        let switch = part.get(path.as_ref()?);
        (!switch.is_null() && *switch != false).then_some(Utilization {
            resource,
            container: None,
            target: None,
            current: None,
        })
    };
    let switches = [(Resource::Cpu, &part.row.autoscaler), (Resource::Memory, &part.row.memory_autoscaler)];
    let utilization = Vec::from_iter(switches.into_iter().filter_map(on));
    let (kind, name, target) = (workload.id.kind.clone(), workload.id.name.clone(), workload.id.clone());
    (!utilization.is_empty()).then(|| Scaler { kind, name, target, utilization, ..Scaler::default() })
}
