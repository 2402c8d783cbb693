//! `invalid`: pods that the API server would refuse, and would not have refused before.

use super::blame;
use super::context::ReviewContext;
use super::namespaces::NamespaceRules;
use super::pair::WorkloadPair;
use super::version::AppPair;
use crate::model::{Code, Field, Finding, Quantity, Resource, Workload};
use crate::sizing::{Bounds, Pair};
use crate::yaml::Scalar;

/// What is wrong with a pod apart from its sizes.
pub fn of_app(context: &ReviewContext, comparison: &AppPair) -> Vec<Finding> {
    let Some(after) = &comparison.after else { return Vec::new() };
    let known = match &comparison.before {
        Some(before) if before.failure.is_some() => return Vec::new(),
        Some(before) => before.defects.as_slice(),
        None => &[],
    };
    let new = after.defects.iter().filter(|defect| !known.contains(defect));
    new.map(|defect| {
        let is_quoted = |scalar: &Scalar| defect.message.starts_with(&format!("`{}`", scalar.text));
        let location = blame::value(context, after, is_quoted)
            .unwrap_or_else(|| blame::container(context, after, &defect.workload.name, &defect.container));
        context.about(refused(&defect.message), &after.app, &defect.workload).container(&defect.container).at(location)
    })
    .collect()
}

fn refused(reason: &str) -> Finding {
    Finding::new(Code::Invalid, format!("The API server would refuse this pod. {reason}"))
}

#[derive(PartialEq)]
struct Refusal {
    /// `None` for the pod as a whole.
    container: Option<String>,
    resource: Resource,
    reason: String,
}

/// What is wrong with a pod's sizes.
pub fn of_workload(context: &ReviewContext, pair: &WorkloadPair) -> Vec<Finding> {
    let Some(after) = pair.after else { return Vec::new() };
    let [old, new] = &pair.namespace;
    let known = pair.before.map(|before| refusals(old, before.workload)).unwrap_or_default();
    let finding = |refusal: Refusal| {
        let fields = [Field::request(refusal.resource), Field::limit(refusal.resource)];
        let moved = after.workload.pod.containers.iter().find(|new| pair.old_container(&new.name) != Some(new));
        let culprit = refusal.container.as_deref().or(moved.map(|it| it.name.as_str())).unwrap_or_default();
        // A pod that is as it was is refused by a rule that the change brings.
        let rule = moved.is_none().then(|| blame::edited(context, refusal.resource, None)).flatten();
        let location = rule.unwrap_or_else(|| blame::size(context, pair, culprit, &fields));
        let finding = refused(&refusal.reason).resource(refusal.resource).at(location);
        Finding { container: refusal.container, ..context.about(finding, &after.version.app, &after.workload.id) }
    };
    refusals(new, after.workload).into_iter().filter(|it| !known.contains(it)).map(finding).collect()
}

fn refusals(namespace: &NamespaceRules, workload: &Workload) -> Vec<Refusal> {
    let (rules, containers) = (namespace.rules(), &workload.pod.containers);
    let mut refusals = Vec::new();
    // What an operator fills in is not known here.
    let is_known = |resource: &Resource| {
        !workload.gets_default(*resource) || containers.iter().all(|it| it.sizes.effective_request(*resource).is_some())
    };
    for resource in Resource::ALL.into_iter().filter(|_| !containers.is_empty()).filter(is_known) {
        let own: Vec<_> = containers.iter().map(|it| Pair::of(it.sizes, resource)).collect();
        let admitted: Vec<_> = own.iter().map(|own| rules.with_defaults(resource, *own)).collect();
        for ((container, own), admitted) in containers.iter().zip(own).zip(&admitted) {
            let reason = contradiction(own, *admitted, resource, &rules.label)
                .or_else(|| breach(*admitted, rules.container[resource], resource, &rules.label, "container"))
                .or_else(|| {
                    missing_for_quota(namespace, *admitted, resource).filter(|_| !workload.pod.has_pod_resources)
                });
            refusals.extend(reason.map(|reason| Refusal { container: Some(container.name.clone()), resource, reason }));
        }
        let total = Pair::total(containers, |at| admitted.get(at).copied().unwrap_or_default());
        let reason = breach(total, rules.pod[resource], resource, &rules.label, "pod");
        let reason = reason.filter(|_| !workload.pod.has_pod_resources);
        refusals.extend(reason.map(|reason| Refusal { container: None, resource, reason }));
    }
    refusals
}

fn missing_for_quota(namespace: &NamespaceRules, admitted: Pair, resource: Resource) -> Option<String> {
    let fields = [(Field::request(resource), admitted.request), (Field::limit(resource), admitted.limit)];
    fields.into_iter().filter(|(_, value)| value.is_none()).find_map(|(field, _)| {
        let name = &namespace.quotas.values().find(|quota| quota.hard[field].is_some())?.name;
        Some(format!("ResourceQuota `{name}` counts {field}, so every container must set it."))
    })
}

fn contradiction(own: Pair, admitted: Pair, resource: Resource, ranges: &str) -> Option<String> {
    if [own.request, own.limit].into_iter().flatten().any(|amount| amount < Quantity::ZERO) {
        return Some(format!("Its {resource} is negative. Set it to zero or more."));
    }
    let (request, limit) = admitted.request.zip(admitted.limit).filter(|(request, limit)| request > limit)?;
    let (request, limit) = (request.canonical(resource), limit.canonical(resource));
    Some(match own.limit {
        Some(_) => format!(
            "Its {resource} request of {request} is above its limit of {limit}. Raise the limit, or lower the request."
        ),
        None => format!(
            "Its {resource} request of {request} is above the default limit of {limit} in {ranges}. Set a limit."
        ),
    })
}

fn breach(pair: Pair, bounds: Bounds, resource: Resource, ranges: &str, unit: &str) -> Option<String> {
    let show = |amount: Option<Quantity>| amount.map_or_else(|| "unset".to_owned(), |it| it.canonical(resource));
    let breaches = bounds.breaches(pair);
    let rule = match bounds.max_ratio {
        _ if breaches.min => format!("a request of at least {}", show(bounds.min)),
        _ if breaches.max => format!("a limit of at most {}", show(bounds.max)),
        Some(ratio) if breaches.ratio => format!("a limit of at most {} times its request", ratio.as_f64()),
        _ => return None,
    };
    let (request, limit) = (show(pair.request), show(pair.limit));
    Some(format!("The {unit}'s {resource} request is {request} and its limit {limit}, but {ranges} demands {rule}."))
}
