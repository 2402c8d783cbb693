//! The scheduler's hard rules for which nodes a pod may run on.

use crate::model::{Node, Requirement, Taint, Toleration, Workload};
use crate::shapes::PodSchedule;

pub fn may_run_on(workload: &Workload, node: &Node) -> bool {
    let placement = &workload.pod.placement;
    let value_of = |key: &str| if key == "metadata.name" { Some(&node.name) } else { node.labels.get(key) };
    // A term with no requirement matches no node.
    let holds =
        |term: &Vec<Requirement>| !term.is_empty() && term.iter().all(|rule| satisfies(rule, value_of(&rule.key)));
    let is_tolerated = |taint: &Taint| {
        // The DaemonSet controller adds tolerations for the node conditions.
        let built_in = workload.id.runs() == PodSchedule::OnEachNode && taint.key.starts_with("node.kubernetes.io/");
        taint.effect == "PreferNoSchedule"
            || built_in
            || placement.tolerations.iter().any(|rule| tolerates(rule, taint))
    };
    if let Some(name) = &placement.node_name {
        return *name == node.name;
    }
    placement.node_selector.iter().all(|(key, value)| node.labels.get(key) == Some(value))
        && (placement.affinity.is_empty() || placement.affinity.iter().any(holds))
        && node.taints.iter().all(is_tolerated)
}

pub fn satisfies(requirement: &Requirement, value: Option<&String>) -> bool {
    let listed = value.is_some_and(|value| requirement.values.contains(value));
    let number = |text: Option<&String>| text?.parse::<i64>().ok();
    let numbers = || number(value).zip(number(requirement.values.first()));
    match requirement.operator.as_str() {
        "In" => listed,
        "NotIn" => !listed,
        "Exists" => value.is_some(),
        "DoesNotExist" => value.is_none(),
        "Gt" => numbers().is_some_and(|(value, bound)| value > bound),
        "Lt" => numbers().is_some_and(|(value, bound)| value < bound),
        _ => false,
    }
}

fn tolerates(toleration: &Toleration, taint: &Taint) -> bool {
    (toleration.effect.is_empty() || toleration.effect == taint.effect)
        && (toleration.key.is_empty() || toleration.key == taint.key)
        && (toleration.operator == "Exists" || toleration.value == taint.value)
}
