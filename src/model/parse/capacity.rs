//! What bounds a pod's size: LimitRanges, ResourceQuotas and nodes.

use serde_json::Value;

use super::fields::{self, KubeObject, amounts, text};
use crate::model::{Amounts, Field, LimitRange, LimitRule, Node, Quota, Requirement, Side, Sizes, Taint};
use crate::yaml::list;

pub fn limit_range(object: &KubeObject) -> Result<LimitRange, String> {
    let items = list(&object.value["spec"]["limits"]);
    let of_type = |name: &'static str| items.iter().filter(move |item| item["type"] == name).map(rule);
    Ok(LimitRange {
        namespace: object.id.namespace.clone(),
        name: object.id.name.clone(),
        container: of_type("Container").map(|rule| rule.map(with_defaults)).collect::<Result<_, _>>()?,
        pod: of_type("Pod").collect::<Result<_, _>>()?,
    })
}

fn rule(item: &Value) -> Result<LimitRule, String> {
    Ok(LimitRule {
        min: amounts(item, "min")?,
        max: amounts(item, "max")?,
        default_limit: amounts(item, "default")?,
        default_request: amounts(item, "defaultRequest")?,
        max_ratio: amounts(item, "maxLimitRequestRatio")?,
    })
}

/// What the API server fills in, so that a LimitRange in git reads as it will once applied.
fn with_defaults(rule: LimitRule) -> LimitRule {
    let default_limit = Amounts::from_fn(|resource| rule.default_limit[resource].or(rule.max[resource]));
    let default_request =
        Amounts::from_fn(|resource| rule.default_request[resource].or(default_limit[resource]).or(rule.min[resource]));
    LimitRule { default_limit, default_request, ..rule }
}

pub fn quota(object: &KubeObject) -> Result<Quota, String> {
    let (spec, status) = (&object.value["spec"], &object.value["status"]);
    let hard = if spec["hard"].is_object() { &spec["hard"] } else { &status["hard"] };
    let exists = |scope| Requirement { key: text(scope), operator: "Exists".to_owned(), values: Vec::new() };
    let selected = list(&spec["scopeSelector"]["matchExpressions"]).iter();
    let selected = selected.map(|expression| fields::requirement(expression, "scopeName"));
    Ok(Quota {
        namespace: object.id.namespace.clone(),
        name: object.id.name.clone(),
        hard: totals(hard)?,
        used: status["used"].is_object().then(|| totals(&status["used"])).transpose()?,
        scopes: list(&spec["scopes"]).iter().map(exists).chain(selected).collect(),
    })
}

fn totals(list: &Value) -> Result<Sizes, String> {
    let read = |key: &str| fields::quantity(&list[key]).map_err(|cause| format!("{key}: {cause}"));
    let mut sizes = Sizes::default();
    for field in Field::ALL {
        // `cpu` is another name for `requests.cpu`, and both are enforced.
        let alias = if field.side == Side::Requests { read(field.resource.name())? } else { None };
        sizes[field] = read(&field.to_string())?.into_iter().chain(alias).min();
    }
    Ok(sizes)
}

pub fn default_priority(class: &KubeObject) -> Option<(i64, String)> {
    let value = class.value["value"].as_i64().unwrap_or_default();
    (class.value["globalDefault"] == true).then(|| (value, class.id.name.clone()))
}

pub fn node(object: &KubeObject) -> Result<Node, String> {
    let taint = |value: &Value| Taint {
        key: text(&value["key"]),
        value: text(&value["value"]),
        effect: text(&value["effect"]),
    };
    Ok(Node {
        name: object.id.name.clone(),
        labels: fields::labels(&object.value["metadata"]["labels"]),
        taints: list(&object.value["spec"]["taints"]).iter().map(taint).collect(),
        allocatable: amounts(&object.value["status"], "allocatable")?,
    })
}
